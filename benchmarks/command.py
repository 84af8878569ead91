"""What the command adds around the algorithms: start-up, folders, memory on long files, reading and writing.

python benchmarks/command.py [startup] [folder] [files] [memory] [--method NAME]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import soundfile
from common import best_time, print_table

import unbabble
from unbabble.dsp.resample import resample
from unbabble.jobs.demo import CLIPS

RATE = 48_000
# The child reads its own peak, since the one that Linux reports to a parent includes the parent's.
MEASURED = """
from unbabble.cli import main
code = main()
print(open("/proc/self/status").read().partition("VmHWM:")[2].split()[0])
raise SystemExit(code)
"""


def clip(name: str) -> np.ndarray:
    audio, rate = unbabble.read(CLIPS / f"{name}.opus")
    return resample(audio[0], rate, RATE)


def record(path: Path, seconds: int, channels: int = 1, seed: int = 0) -> Path:
    """Write noisy 16-bit speech, a little at a time."""
    rng, speech = np.random.default_rng(seed), clip("first")
    with soundfile.SoundFile(path, "w", RATE, channels, "PCM_16") as file:
        for _ in range(seconds // 5):
            start = rng.integers(len(speech) - 5 * RATE)
            file.write(0.5 * speech[start : start + 5 * RATE, None] + rng.normal(0, 0.02, (5 * RATE, channels)))
    return path


def run(*arguments: object) -> tuple[float, float, float]:
    """The command's wall seconds, processor seconds and peak MB."""
    began = time.perf_counter()
    before = sum(os.times()[2:4])
    done = subprocess.run([sys.executable, "-c", MEASURED, *map(str, arguments)], stdout=subprocess.PIPE, check=True)
    return time.perf_counter() - began, sum(os.times()[2:4]) - before, int(done.stdout.split()[-1]) / 1024


def startup(work: Path, settings: list[object]) -> None:
    extract = ("extract", record(work / "ten.wav", 10), *settings, "--force")
    cases = {"--help": ("--help",), "extract, 10 s": extract}
    rows = ((name, *min(run(*arguments) for _ in range(5))[:2]) for name, arguments in cases.items())
    print_table(["Command", "Wall s", "Processor s"], rows)


def folder(work: Path, settings: list[object]) -> None:
    (work / "clips").mkdir()
    for k in range(200):
        record(work / f"clips/{k}.wav", 5, seed=k)
    whole = run("extract", record(work / "whole.wav", 1000), *settings)
    clips = run("extract", work / "clips", *settings, "-o", work / "clean")
    rows = [("One file of 1,000 s", *whole), ("200 clips of 5 s", *clips), ("Ratio", *np.divide(clips, whole))]
    print_table(["Input", "Wall s", "Processor s", "Peak MB"], rows)


def files(work: Path, settings: list[object]) -> None:
    audio = soundfile.read(record(work / "minute.wav", 60, 2), dtype="float32")[0]

    def times(path: Path) -> tuple[object, ...]:
        subtype = "PCM_16" if path.suffix in (".wav", ".flac") else None
        theirs = best_time(lambda: soundfile.write(path, audio, RATE, subtype))
        ours = best_time(lambda: unbabble.write(path, audio.T, RATE, depth="s16"))
        reads = best_time(lambda: unbabble.read(path)), best_time(lambda: soundfile.read(path, dtype="float32"))
        return path.suffix, *(1000 * seconds for seconds in (*reads, ours, theirs))

    header = ["60 s of 48 kHz stereo", "read ms", "soundfile ms", "write ms", "soundfile ms"]
    print_table(header, (times(work / f"copy{suffix}") for suffix in (".wav", ".flac", ".mp3")))

    def short_times(rate: int, channels: int, subtype: str) -> tuple[object, ...]:
        soundfile.write(path := work / "short.wav", audio[: 3 * rate, :channels], rate, subtype)
        readers = unbabble.read, lambda path: soundfile.read(path, dtype="float32")
        seconds = (best_time(lambda read=read: [read(path)[1] for _ in range(100)]) for read in readers)
        return f"{rate} Hz, {channels} channel(s), {subtype}", *(10 * each for each in seconds)

    kinds = (16_000, 1, "PCM_16"), (48_000, 2, "PCM_24"), (48_000, 1, "FLOAT")
    print_table(["A WAV of 3 s", "read ms", "soundfile ms"], (short_times(*kind) for kind in kinds))


def memory(work: Path, settings: list[object]) -> None:
    rows = (
        (f"{minutes} minutes", *run("extract", record(work / f"{minutes}.wav", 60 * minutes, 2), *settings))
        for minutes in (6, 60)
    )
    print_table(["48 kHz stereo", "Wall s", "Processor s", "Peak MB"], rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (startup, folder, files, memory)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--method", default="auto")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        me = Path(temporary, "me.voice")
        unbabble.enroll(clip("first_enrol"), RATE).save(me)
        settings = ["--voice", me, "--method", given.method]
        run("extract", record(Path(temporary, "warm.wav"), 5), *settings)  # compiles
        for name in given.parts:
            parts[name](Path(temporary), settings)
