"""Runs each job here and with another system's Python, and compares the files that they write.

python .ci/same_jobs.py wine python.exe
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import unbabble
from unbabble.media import is_recording

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from synthetic import decibels, dialogue, spoken

RATE = 16_000
LEAST_DB = 40  # the two systems round differently, and the iterative methods magnify that
LEAST_LOSSY_DB = 20  # a lossy coder also makes other choices
COMMANDS = [
    "enroll me.wav -o out/me.voice",
    "extract street.wav --voice out/me.voice --residual -o out/street.flac",
    "extract street.wav --method two-step -o out/two-step.wav",
    "extract réunion-会議.m4a -o out/",
    "separate room.wav --speakers 2 -o out/",
    "separate call.wav -o out/",
    "diarize call.wav -o out/call.csv",
    "debleed tracks/*.wav -o out/",  # Windows' shells leave the star to the program
    "dereverb room.wav -o out/dry.wav",
    "mix tracks/host.wav tracks/guest.wav -o out/episode.mp3",
    "extract tracks -o out/folder",
]
# One process runs them all, as starting one is slow under an emulator.
RUNNER = """
import glob, json, os, sys
from unbabble.cli import main
for words in json.loads(sys.stdin.read()):
    if os.name != "nt":
        words = [name for word in words for name in (sorted(glob.glob(word)) if "*" in word else [word])]
    if main(words):
        sys.exit(f"failed: {ascii(words)}")
"""


def make_inputs(folder: Path) -> None:
    both = np.stack([spoken(name)[: 8 * RATE] for name in ("first", "second")])
    hiss = 0.01 * np.random.default_rng(0).standard_normal(both.shape)
    desk = [[1, 0.5], [0.4, 1]] @ both
    tracks = both + 0.2 * np.roll(both[::-1], 50, 1) + hiss / 10
    sounds = {
        "me.wav": spoken("first_enrol"),
        "street.wav": both[0] + hiss[0],
        "réunion-会議.m4a": both[1] + hiss[1],
        "room.wav": desk + 0.5 * np.roll(desk[::-1], 37, 1) + 0.3 * np.roll(desk, 401, 1) + hiss / 10,
        "call.wav": dialogue().sum(axis=0),
        "tracks/host.wav": tracks[0],
        "tracks/guest.wav": tracks[1],
    }
    (folder / "tracks").mkdir(parents=True)
    for name, audio in sounds.items():
        unbabble.write(folder / name, audio / 2, RATE)


def differs(ours: Path, theirs: Path) -> bool:
    """Says how alike two sound files are."""
    (expected, rate), (found, their_rate) = unbabble.read(ours), unbabble.read(theirs)
    if (expected.shape, rate) != (found.shape, their_rate):
        print(f"{ours.name}: {found.shape} at {their_rate} Hz, and here {expected.shape} at {rate} Hz")
        return True
    agreement = np.inf if np.array_equal(expected, found) else decibels(expected, found)
    print(f"{ours.name}: the same to {agreement:.0f} dB")
    return not agreement >= (LEAST_LOSSY_DB if ours.suffix in (".mp3", ".m4a") else LEAST_DB)


def main() -> None:
    with tempfile.TemporaryDirectory() as work:
        here, there = Path(work, "here"), Path(work, "there")
        make_inputs(here)
        shutil.copytree(here, there)
        # Both use the built-in models, and neither reaches a model hub.
        settings = {name: value for name, value in os.environ.items() if not name.startswith(("HF_", "UNBABBLE_"))}
        settings |= {"HF_HUB_OFFLINE": "1", "HF_HOME": "none", "LC_ALL": "C.UTF-8"}
        for folder, python in ((here, [sys.executable]), (there, sys.argv[1:])):
            commands = json.dumps([command.split() for command in COMMANDS]).encode()
            done = subprocess.run(
                [*python, "-c", RUNNER], input=commands, cwd=folder, env=settings, capture_output=True
            )
            if done.returncode:
                sys.exit((done.stdout + done.stderr).decode(errors="replace"))
        ours, theirs = (
            sorted(path.relative_to(folder) for path in folder.glob("out/**/*")) for folder in (here, there)
        )
        if ours != theirs:
            sys.exit(f"only one system wrote {sorted(map(str, set(ours) ^ set(theirs)))}")
        wrong = [str(name) for name in ours if is_recording(here / name) and differs(here / name, there / name)]
        wrong += ["call.csv"] * (len({(folder / "out/call.csv").read_bytes() for folder in (here, there)}) > 1)
        sys.exit(f"these differ: {', '.join(wrong)}" if wrong else 0)


if __name__ == "__main__":
    main()
