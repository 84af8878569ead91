"""The training recordings, held on the training device and read at any speed."""

import csv
import zlib
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import soundfile
import soxr
import torch
from torch import Tensor

RATE = 16_000
STORED_RATE = 32_000  # twice the rate, so that cubic interpolation is clean
HELD_OUT = 20  # one person or noise in this many is for validation
SCARCE = ("babble", "siren", "laugh", "breath", "whisper", "song")  # too few to hold any out
LEAST_CONTRAST = 31  # dB from the quietest moments to the mean; a noisier person is no answer for a denoiser
WORDLESS_ODDS = {"laugh": 2.5, "song": 3, "shout": 2.5, "cry": 2, "breath": 1, "whisper": 0.5}
TALK = ("child", "emotion", "plain")  # the kinds of expressive recording that are speech
LONGEST_DECAY = 1.3  # seconds; churches are shortened to this


@dataclass(frozen=True)
class Pool:
    """Recordings laid end to end, each at unit RMS."""

    samples: Tensor
    starts: Tensor
    lengths: Tensor
    cumulative_odds: Tensor

    def draw(self, count: int) -> Tensor:
        chance = torch.rand(count, device=self.samples.device)
        return torch.searchsorted(self.cumulative_odds, chance).clamp(max=len(self.starts) - 1)

    def read(self, files: Tensor, first: Tensor, length: Tensor, speed: Tensor) -> Tensor:
        """Loop over `length` stored samples from `first`, at `speed` (clips, samples), wrapping at the file's end."""
        position = (speed.double() * (STORED_RATE / RATE)).cumsum(1)
        return _interpolate(self.samples, self.starts[files], self.lengths[files], first, length, position)

    def anywhere(self, speed: Tensor) -> Tensor:
        """A random stretch of a random recording for each row of `speed`."""
        files = self.draw(len(speed))
        return self.read(files, (torch.rand(len(speed)) * self.lengths[files]).long(), self.lengths[files], speed)


@torch.compile(dynamic=False)
def _interpolate(samples: Tensor, start: Tensor, size: Tensor, first: Tensor, length: Tensor, at: Tensor) -> Tensor:
    index, t = at.long(), at.frac().float()
    index = (index % length[:, None] + first[:, None]) % (size[:, None] - 3) + start[:, None]
    a, b, c, d = (samples[index + k].float() for k in range(4))
    return (t + 1) * t * ((t - 1) * d / 6 - (t - 2) * c / 2) + (t - 1) * (t - 2) * ((t + 1) * b / 2 - t * a / 6)


@dataclass(frozen=True)
class Corpus:
    people: Pool  # one recording per person, with all their sittings
    answers: Pool  # the same, drawn only from those who are free of noise
    wordless: Pool  # laughs, song, shouts, cries, breath and whispers
    noise: Pool
    tails: Pool  # measured rooms, without their direct sound


def load(folder: Path, device: str, *, validation: bool) -> Corpus:
    """One side of the split. Validation's people are never trained on."""
    sittings: dict[str, list[Path]] = defaultdict(list)
    wordless = []
    for part in ("speech", "speakers", "expressive"):
        for row in _sources(folder / part):
            kind, path = row.get("kind", "plain"), folder / part / row["file"]
            person = f"{path.stem.split('_')[part == 'expressive'].split('-')[0]} {row['speaker']}"
            if _held_out(kind, person) == validation:
                (sittings[person] if kind in TALK else wordless).append(path)
    noises = [
        path
        for path in sorted((folder / "noise").glob("*.opus"))
        if _held_out(_kind(path), path.stem) == validation and "snoring" not in path.stem  # a person's sound
    ]
    with ThreadPoolExecutor() as threads:
        people = list(threads.map(lambda paths: np.concatenate([_decode(path) for path in paths]), sittings.values()))
        clean = np.array(list(threads.map(_contrast, people))) > LEAST_CONTRAST
        sounds = list(threads.map(lambda path: _decode(path, 20_000), wordless))
        noise = list(threads.map(lambda path: _decode(path, 20_000), noises))
    odds = np.sqrt([len(clip) for clip in people]) * [0.5 if name.startswith("an4") else 1 for name in sittings]
    everyone = _pool(people, odds, device)  # AN4 is mostly spelled letters
    tails = [_tail(folder / "rooms" / row["file"], float(row["rt60"])) for row in _sources(folder / "rooms")]
    kinds = Counter(map(_kind, noises))  # rare kinds of noise matter as much to users as common ones
    return Corpus(
        everyone,
        replace(everyone, cumulative_odds=_cumulative(odds * clean, device)),
        _pool(sounds, _by_kind(sounds, wordless), device),
        _pool(noise, np.sqrt([len(x) / kinds[_kind(path)] for x, path in zip(noise, noises, strict=True)]), device),
        _pool(tails, np.ones(len(tails)), device),
    )


def _sources(folder: Path) -> list[dict[str, str]]:
    with (folder / "SOURCES.tsv").open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def _kind(path: Path) -> str:
    return path.stem.split("_")[0]


def _held_out(kind: str, name: str) -> bool:
    return kind not in SCARCE and zlib.crc32(name.encode()) % HELD_OUT == 0


def _decode(path: Path, bandwidth_rate: int = RATE) -> np.ndarray:
    audio, rate = soundfile.read(path, dtype="float32")
    audio = soxr.resample(soxr.resample(audio, rate, bandwidth_rate), bandwidth_rate, STORED_RATE)
    return (audio / audio.std()).astype(np.float16)


def _contrast(clip: np.ndarray) -> float:
    frame = STORED_RATE // 25
    power = np.square(clip[: len(clip) // frame * frame].astype(np.float32)).reshape(-1, frame).mean(1)
    return float(-10 * np.log10(np.percentile(power, 6) + 1e-9))


def _tail(path: Path, decay_time: float) -> np.ndarray:
    response, rate = soundfile.read(path, dtype="float32")
    response = response[np.abs(response).argmax() :][: 2 * rate]
    time = np.arange(len(response)) / rate
    response *= (time > 0.0015) * np.exp(-6.9 * time * max(0, 1 / LONGEST_DECAY - 1 / decay_time))
    response = soxr.resample(np.pad(response, (0, 2 * rate - len(response))), rate, STORED_RATE)
    return (response / response.std()).astype(np.float16)


def _by_kind(clips: list[np.ndarray], paths: list[Path]) -> np.ndarray:
    kinds, odds = np.array(list(map(_kind, paths))), np.sqrt([len(clip) for clip in clips])
    return np.array([WORDLESS_ODDS[kind] / odds[kinds == kind].sum() for kind in kinds]) * odds


def _cumulative(odds: np.ndarray, device: str) -> Tensor:
    return torch.from_numpy((odds.cumsum() / odds.sum()).astype("f4")).to(device)


def _pool(clips: list[np.ndarray], odds: np.ndarray, device: str) -> Pool:
    lengths = np.array([len(clip) for clip in clips])
    fields = (torch.from_numpy(x).to(device) for x in (np.concatenate(clips), lengths.cumsum() - lengths, lengths))
    return Pool(*fields, _cumulative(odds, device))
