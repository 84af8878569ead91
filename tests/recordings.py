"""Files for tests, and ways to read them that owe nothing to the package."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import soundfile
from synthetic import spoken

from unbabble import media

RATE = 16_000
COMMAND = [sys.executable, "-m", "unbabble"]

needs_ffmpeg = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="ffmpeg is not installed")


def speech(seconds=3.0, name="first", rate=RATE):
    return spoken(name, rate)[: round(seconds * rate)]


def noisy(seconds=3.0, seed=0, rate=RATE):
    clean = speech(seconds, rate=rate)
    return clean + np.random.default_rng(seed).normal(0, 0.03, len(clean)).astype(np.float32)


def save(path, audio, rate=RATE, subtype=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        soundfile.write(file, np.transpose(audio), rate, subtype, format=path.suffix[1:] or "WAV")
    return path


def load(path):
    """(channels, samples)."""
    with path.open("rb") as file:
        return soundfile.read(file, dtype="float32", always_2d=True)[0].T


def rewrite(source, target, **options):
    """Write a file, or one of its tracks, anew with its own sound, as a job would."""
    like, *others = [source] if isinstance(source, media.Recording) else media.open_tracks(source)
    options = {"others": [(each, each) for each in others], **options}
    with media.Writer(target, target, like.rate, like.channels, depth=like.depth, like=like, **options) as writer:
        for block in like.blocks():
            writer.write(block)
        writer.finish()
    return target


def listing(folder):
    """Everything under a folder, hidden files too."""
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*"))


def ffmpeg(*arguments):
    command = ["ffmpeg", "-nostdin", "-v", "error", "-y", *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout


def probe(path):
    command = ["ffprobe", "-v", "error", "-of", "json", "-show_format", "-show_streams", "-show_chapters", path]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def lag(reference, other):
    """The samples by which `other` is late."""
    size = 2 * max(len(reference), len(other))
    correlation = np.fft.irfft(np.fft.rfft(other, size) * np.fft.rfft(reference, size).conj())
    return (int(correlation.argmax()) + size // 2) % size - size // 2
