"""What the yardstick leaves out of `extract`: poor enrolments, strangers, interviews, damaged speech, and streams.

python benchmarks/extraction_quality.py [enrolments] [strangers] [interviews] [damage] [streams]
"""

import functools
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import soxr
from common import AUDIO, print_table, yardstick
from scipy.signal import butter, fftconvolve, sosfilt

import unbabble
from unbabble.dsp.source import ArraySource, collect
from unbabble.extraction import extract_source

scenes, measures = yardstick("scenes"), yardstick("measures")
RATE = scenes.RATE
Row = list[object]


def echoed(audio: np.ndarray, room: str = "office_12cm") -> np.ndarray:
    return scenes.at_level(fftconvolve(audio, np.load(AUDIO / f"rooms/{room}.npz")["rir"][1, 0])[: len(audio)])


def elsewhere(enrolment: np.ndarray) -> np.ndarray:
    """Ten seconds through a thin microphone in a measured room."""
    return scenes.at_level(
        sosfilt(butter(1, (250, 5000), "bandpass", fs=RATE, output="sos"), echoed(enrolment[: 10 * RATE]))
    )


def noisy(audio: np.ndarray) -> np.ndarray:
    return audio + scenes.at_level(scenes.load(AUDIO / "noise/street_2.flac", seconds=len(audio) / RATE), 15)


ENROLMENTS: dict[str, Callable[[np.ndarray], unbabble.Voice | None]] = {
    "none": lambda audio: None,
    "56 s, same sitting": lambda audio: unbabble.enroll(audio, RATE),
    "10 s, other microphone and room": lambda audio: unbabble.enroll(elsewhere(audio), RATE),
    "the same, with noise 15 dB down": lambda audio: unbabble.enroll(noisy(elsewhere(audio)), RATE),
    "the same, noisy and at 8 kHz": lambda audio: unbabble.enroll(
        soxr.resample(noisy(elsewhere(audio)), RATE, 8000), 8000
    ),
}


@functools.cache
def suite(name: str) -> list:
    return list(scenes.SUITES[name](AUDIO))


def enrolments() -> Iterator[Row]:
    """Enrolment | `noise` SI-SDR | Worst scene, against none | `talker` SI-SDR"""

    def scores(name: str, enrol: Callable) -> np.ndarray:
        results = (unbabble.extract(scene.mix, RATE, enrol(scene.enrolment)) for scene in suite(name))
        return np.array(
            [measures.si_sdr(scene.truth, result) for scene, result in zip(suite(name), results, strict=True)]
        )

    unguided = scores("noise", ENROLMENTS["none"])
    for name, enrol in ENROLMENTS.items():
        guided = scores("noise", enrol)
        yield [name, guided.mean(), (guided - unguided).min(), scores("talker", enrol).mean()]


def strangers() -> Iterator[Row]:
    """Stranger, 10 s alone | Mean reduction, dB | Median | 15 dB or more | Reported as not the voice"""
    people = scenes.speakers(AUDIO)
    voices = [unbabble.enroll(scenes.load(person / "enrol.flac"), RATE) for person in people]
    for group, steps in (("other sex", (1, 3)), ("same sex", (2, 4))):
        reductions, missing = [], []
        for k, voice in enumerate(voices):
            for step in steps:
                speech = scenes.load(people[(k + step) % len(people)] / "test.flac", seconds=10)
                extraction = extract_source(ArraySource(speech[None], RATE), voice)
                left = collect(extraction.tracks[0].blocks(), 1, len(speech))
                reductions.append(min(40, 20 * np.log10(speech.std() / (left.std() + 1e-12))))
                missing.append(extraction.findings.voice_missing)
        counts = (f"{sum(flags)} of {len(flags)}" for flags in (np.array(reductions) >= 15, missing))
        yield [group, np.mean(reductions), np.median(reductions), *counts]


def interviews() -> Iterator[Row]:
    """Turns of 5 s, the guest 15 dB down, noise 10 dB under the guest | Host's SNR | Guest's SNR"""
    people, turn = scenes.speakers(AUDIO), np.arange(20 * RATE) // (5 * RATE) % 2 == 0
    rows: dict[str, list] = {}
    for k, (host, guest) in enumerate(zip(people, people[3:] + people[:3], strict=True)):
        first, second = (scenes.load(person / "test.flac", seconds=20) for person in (host, guest))
        truth = np.where(turn, scenes.at_level(first), scenes.at_level(second, 15))
        mix = truth + scenes.at_level(scenes.load(sorted(AUDIO.glob("noise/*_1.flac"))[k % 8], seconds=20), 25)
        both = [unbabble.enroll(scenes.load(person / "enrol.flac"), RATE) for person in (host, guest)]
        results = {
            "input": mix,
            "no voice": unbabble.extract(mix, RATE),
            "both voices": unbabble.extract(mix, RATE, both),
        }
        for name, result in results.items():
            rows.setdefault(name, []).append([measures.snr(truth[part], result[part]) for part in (turn, ~turn)])
    yield from ([name, *np.mean(values, axis=0)] for name, values in rows.items())


def as_mp3(audio: np.ndarray) -> np.ndarray:
    with tempfile.TemporaryDirectory() as folder:
        unbabble.write(Path(folder, "coded.mp3"), audio, RATE)
        return np.resize(unbabble.read(Path(folder, "coded.mp3"))[0][0], len(audio))


def damage() -> Iterator[Row]:
    """Speech that is | Input SI-SDR | Output"""
    changes = {
        "as recorded": lambda audio: audio,
        "echoing": lambda audio: echoed(audio, "head_stairway"),
        "clipped at twice its RMS": lambda audio: np.clip(audio, -2 * audio.std(), 2 * audio.std()),
        "MP3-coded": as_mp3,
        "cut below 150 Hz": lambda audio: sosfilt(butter(4, 150, "highpass", fs=RATE, output="sos"), audio),
        "in the telephone band": lambda audio: sosfilt(
            butter(6, (300, 3400), "bandpass", fs=RATE, output="sos"), audio
        ),
    }
    for name, change in changes.items():
        pairs = []
        for scene in suite("noise")[1::3]:
            truth = scenes.at_level(change(scene.truth))
            mix = truth + scene.mix - scene.truth
            result = unbabble.extract(mix, RATE, unbabble.enroll(scene.enrolment, RATE))
            pairs.append([measures.si_sdr(truth, audio) for audio in (mix, result)])
        yield [name, *np.mean(pairs, axis=0)]


def streamed(scene, voice: unbabble.Voice | None) -> np.ndarray:
    stream, block = unbabble.ExtractStream(scene.rate, voice), scene.rate // 100
    out = [stream.process(scene.mix[start : start + block]) for start in range(0, len(scene.mix), block)]
    return np.concatenate([*out, stream.flush()])[stream.latency :]


def streams() -> Iterator[Row]:
    """`ExtractStream`, 10 ms blocks | SI-SDR with the voice | With none"""
    for name in ("noise", "talker", "clean", "fullband"):
        voices = [unbabble.enroll(scene.enrolment, scene.rate) for scene in suite(name)]
        runs = (zip(suite(name), given, strict=True) for given in (voices, [None] * len(voices)))
        yield [name, *(np.mean([measures.si_sdr(s.truth, streamed(s, voice)) for s, voice in run]) for run in runs)]


if __name__ == "__main__":
    tables = {table.__name__: table for table in (enrolments, strangers, interviews, damage, streams)}
    for chosen in sys.argv[1:] or tables:
        print_table(tables[chosen].__doc__.split(" | "), tables[chosen]())
