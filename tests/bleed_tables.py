"""Made-up podcast tables, for the tests of `unbabble.bleed`."""

import numpy as np
import soxr
from scipy.signal import oaconvolve
from synthetic import babbler

RATE = 16_000
TONE = 2e-4


def turns(people, seconds, rate=RATE, seed=0):
    """Dry voices that take turns of 3 s, each overlapping the next by half a second."""
    time = np.arange(int(seconds * rate)) / rate
    dry = np.stack([babbler(seconds, rate, 100 + 35 * k, seed + k) for k in range(people)])
    into = (time - 3 * np.arange(people)[:, None]) % (3 * people)
    return (dry * np.clip(np.minimum(into, 3.5 - into) / 0.02, 0, 1)).astype(np.float32)


def leaks(dry, rate=RATE, below=12, seed=0):
    """What each microphone hears of the others: a direct path of 4 ms and the tail of a small room."""
    rng, leak = np.random.default_rng(seed), np.zeros_like(dry)
    time = np.arange(rate // 5) / rate
    for mic, who in np.ndindex(len(dry), len(dry)):
        if mic != who:
            tail = rng.standard_normal(len(time)) * 10 ** (-3 * time / 0.3) * (time > 0.006)
            path = 0.7 * tail / np.linalg.norm(tail)
            path[round(0.004 * rate)] = 0.7
            leak[mic] += oaconvolve(dry[who], 10 ** (-below / 20) * path.astype(np.float32))[: dry.shape[1]]
    return leak


def with_tone(dry, seed=0):
    return dry + TONE * np.random.default_rng(seed).standard_normal(dry.shape, np.float32)


def table(people=2, seconds=18, rate=RATE, below=12, seed=0):
    """(what should stay, what the microphones hear)"""
    dry = turns(people, seconds, rate, seed)
    own = with_tone(dry, seed)
    return own, own + leaks(dry, rate, below, seed)


def recorded(track, late=0.0, ppm=0.0, rate=RATE, new_rate=RATE):
    """A track as a recorder holds it that starts `late` seconds on and runs `ppm` fast."""
    start = round(late * rate)
    track = track[start:] if start >= 0 else np.pad(track, (-start, 0))
    return soxr.resample(track, rate, new_rate * (1 + ppm * 1e-6))


def late(track, seconds):
    return np.pad(track, (round(seconds * RATE), 0))[: len(track)]


def compressed(track):
    """3 to 1, from well under the level of speech."""
    envelope = np.sqrt(oaconvolve(track**2, np.ones(800) / 800, "same").clip(1e-10))
    return 3 * track * np.minimum(1, (envelope / 0.01) ** -0.7)
