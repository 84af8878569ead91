"""Made-up sound for tests that must run without recordings."""

import functools
from importlib.resources import files

import numpy as np
import soundfile
import soxr
from scipy.signal import lfilter


def babbler(seconds, rate=16_000, pitch=120.0, seed=0):
    """Speech-like float32 sound: buzzing syllables with moving pitch, formants and pauses, at an RMS of 0.05."""
    rng = np.random.default_rng(seed)
    pieces, wanted = [], int(seconds * rate)
    while sum(map(len, pieces)) < wanted:
        length = int(rng.uniform(0.12, 0.35) * rate)
        phase = np.cumsum(np.linspace(*pitch * rng.uniform(0.8, 1.25, 2), length)) / rate
        sound = lfilter([1], [1, -0.9], np.diff(np.floor(phase), prepend=0) - pitch / rate)
        sound += 0.01 * rng.standard_normal(length)
        for formant in rng.uniform((300, 900, 2200), (800, 2000, 3200)):
            radius = np.exp(-np.pi * 110 / rate)
            sound = lfilter([1], [1, -2 * radius * np.cos(2 * np.pi * formant / rate), radius**2], sound)
        pieces.append(sound / sound.std() * np.hanning(length) * rng.uniform(0.4, 1))
        pieces.append(np.zeros(int(rng.choice([0.01, 0.03, 0.08, 0.4], p=[0.4, 0.3, 0.15, 0.15]) * rate)))
    audio = np.concatenate(pieces)[:wanted]
    return (0.05 * audio / audio.std()).astype(np.float32)


def decibels(truth, estimate):
    """Plain signal-to-error ratio."""
    power, error = (np.sum(np.square(x, dtype=np.float64)) for x in (truth, estimate - truth))
    return 10 * np.log10(power / (error + 1e-30))


@functools.cache
def spoken(name, rate=16_000):
    """A bundled synthetic clip (`first`, `first_enrol`, `second` or `second_enrol`), at an RMS of 0.05."""
    audio, native = soundfile.read(files("unbabble") / f"jobs/demo_clips/{name}.opus", dtype="float32")
    audio = soxr.resample(audio, native, rate)
    audio *= 0.05 / audio.std()
    audio.flags.writeable = False
    return audio


def in_hiss(seconds=4, rate=16_000):
    """The start of `first`, and the same in white noise about 5 dB down."""
    speech = spoken("first", rate)[: seconds * rate]
    return speech, speech + 0.028 * np.random.default_rng(0).standard_normal(len(speech), np.float32)


DIALOGUE = [(0, 4, "first"), (4.3, 8.3, "second"), (7.5, 12, "first"), (12.2, 16.2, "second")]


def dialogue(rate=16_000):
    """The two bundled voices, (2, samples), in the turns of `DIALOGUE`."""
    tracks, said = np.zeros((2, int(16.5 * rate)), np.float32), {"first": 0, "second": 0}
    for start, end, who in DIALOGUE:
        piece = spoken(who, rate)[said[who] :][: int((end - start) * rate)]
        tracks[int(who == "second"), int(start * rate) :][: len(piece)] = piece
        said[who] += len(piece)
    return tracks


def notes(seconds, rate=16_000):
    """A jingle: plucked chords, four a second, at an RMS of 0.05."""
    time, rng = np.arange(rate // 4) / rate, np.random.default_rng(0)
    roots = 220 * 2 ** (rng.integers(0, 13, 4 * seconds) / 12)
    partials = np.outer([1, 1.26, 1.5], [1, 2, 3]).ravel()
    audio = np.concatenate(
        [np.sin(2 * np.pi * root * np.outer(partials, time)).sum(0) * np.exp(-9 * time) for root in roots]
    )
    return (0.05 * audio / audio.std()).astype(np.float32)
