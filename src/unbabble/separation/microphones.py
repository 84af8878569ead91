"""Picks the channels that are worth using, evens them out, and keeps a bounded sample of them to learn from."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from unbabble.dsp.arrays import Floats
from unbabble.dsp.resample import resample
from unbabble.dsp.source import Source, windows
from unbabble.separation.findings import Unused

RATE = 16_000  # at which everything is learnt
MAX_MICS = 8
FIRST_MICS = 4  # find the voices; with more, a blind start overfits, so the rest only refine
SAMPLE_SECONDS = 60
EXCERPT_SECONDS = 1.5
SMALL_OFFSET = 0.2  # of a channel's level; this much may be a voice's own, and harms nothing
SAME_SOUND = 1e-5  # a channel is a copy where another explains all but this share of its power

Doubles = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Microphones:
    """The live, distinct channels of a recording as a source, each at unit power and with no large offset."""

    source: Source
    chosen: list[int]  # the reference first; the `FIRST_MICS` first lie well apart
    offsets: Floats  # (channels, 1)
    levels: Floats  # (channels, 1)
    excerpts: Floats  # of every channel, at `RATE`: the whole of a short recording, pieces of a long one
    panned: bool  # a channel was left out for being a louder or quieter copy
    unused: list[Unused]

    @property
    def rate(self) -> int:
        return self.source.rate

    @property
    def channels(self) -> int:
        return len(self.chosen)

    @property
    def samples(self) -> int:
        return self.source.samples

    @property
    def sampled_whole(self) -> bool:
        return self.samples <= SAMPLE_SECONDS * self.rate

    @functools.cached_property
    def sample(self) -> Floats:
        """The excerpts of the chosen channels, evened."""
        return self._evened(self.excerpts)

    def frames(self, size: int, most: int) -> Floats:
        """(channels, frames, size) spread over the sample: `most`, or fewer if they would overlap by over half."""
        excerpts = (
            self.excerpts
            if self.excerpts.shape[1] >= size
            else np.resize(self.excerpts.T, (size, self.source.channels)).T
        )
        starts = np.linspace(0, excerpts.shape[1] - size, min(most, 2 * excerpts.shape[1] // size)).astype(int)
        frames = np.lib.stride_tricks.sliding_window_view(excerpts, size, axis=1)[:, starts]
        return self._evened(frames.reshape(len(frames), -1)).reshape(self.channels, -1, size)

    def mixed(self, matrix: Doubles, stage: str) -> Iterator[Floats]:
        """`matrix` times each of `blocks`, in one step."""
        weights = np.zeros((len(matrix), self.source.channels), np.float32)
        weights[:, self.chosen] = matrix / self.levels.T
        for block in self.source.blocks(stage):
            yield weights @ block - weights[:, self.chosen] @ self.offsets if self.offsets.any() else weights @ block

    def blocks(self, stage: str = "") -> Iterator[Floats]:
        for block in self.source.blocks(stage):
            yield self._evened(block)

    def _evened(self, audio: Floats) -> Floats:
        picked = audio[self.chosen]
        picked -= self.offsets
        picked *= 1 / self.levels
        return picked


def find_microphones(source: Source) -> Microphones:
    """Read the recording once. No channel is chosen where all are silent."""
    means, covariance, sample = _measure(source)
    powers, liveliness = covariance.diagonal(), _liveliness(sample)
    levels = np.sqrt(powers.clip(1e-40))
    likeness = covariance / np.outer(levels, levels)
    silent = powers <= 1e-11 * means**2 + 1e-24
    steady = liveliness < min(0.1, liveliness[~silent].max(initial=0) / 5)  # hiss or hum, while another hears voices
    chosen: list[int] = []
    unused, panned = [], False
    for channel in range(source.channels):
        original = next((other for other in chosen if 1 - likeness[channel, other] ** 2 < SAME_SOUND), None)
        if silent[channel] or steady[channel]:
            unused.append(Unused(channel, "silent" if silent[channel] else "steady noise"))
        elif original is not None:
            unused.append(Unused(channel, "copy", original))
            panned |= not np.isclose(levels[channel], levels[original], rtol=0.01, atol=0)
        else:
            chosen.append(channel)
    if len(chosen) > FIRST_MICS:
        sound, chosen = chosen, _most_distinct(likeness, chosen)
        unused += [Unused(channel, "surplus") for channel in sound if channel not in chosen]
    if np.all(np.abs(means[chosen]) < SMALL_OFFSET * levels[chosen]):
        means = 0 * means
    offsets, gains = means[chosen, None].astype(np.float32), levels[chosen, None].astype(np.float32)
    return Microphones(source, chosen, offsets, gains, sample, panned, unused)


def _measure(source: Source) -> tuple[Doubles, Doubles, Floats]:
    """Each channel's mean, their covariance, and the sample: from each equal stretch, one piece likely to be speech."""
    length, count = int(EXCERPT_SECONDS * source.rate), int(SAMPLE_SECONDS / EXCERPT_SECONDS)
    whole = source.samples <= SAMPLE_SECONDS * source.rate
    sums, products = np.zeros(source.channels), np.zeros((source.channels, source.channels))
    rng, kept = np.random.default_rng(0), dict[int, tuple[float, Floats]]()
    for index, window in enumerate(windows(source, length, stage="Checking the microphones")):
        centre = window.audio.mean(axis=1, keepdims=True)
        piece, exact = window.audio - centre, centre.astype(np.float64)  # float32 would lose a voice under an offset
        sums += piece.shape[1] * exact[:, 0]
        products += np.vecdot(piece[:, None], piece) + piece.shape[1] * exact * exact.T
        stretch = index if whole else window.start * count // source.samples
        # Chance decides among pieces of speech, so that loud or choppy talkers are not favoured.
        merit = 0 if whole else min(_liveliness(window.audio, source.rate).max(), 0.4) + rng.uniform(0, 0.1)
        if stretch not in kept or merit > kept[stretch][0]:
            kept[stretch] = merit, window.audio
    means = sums / source.samples
    sample = np.concatenate([audio for _, audio in kept.values()], axis=1)
    if source.rate != RATE:  # an offset would ring at both ends
        offsets = means[:, None].astype(np.float32)
        sample = resample(sample - offsets, source.rate, RATE) + offsets
    return means, products / source.samples - np.outer(means, means), sample


def _liveliness(audio: Floats, rate: int = RATE) -> Doubles:
    """How much each channel's level varies: near 0 for steady noise, near 1 for speech."""
    size = rate // 16
    frames = audio[:, : audio.shape[1] // size * size].reshape(len(audio), -1, size)[..., : size // 2]
    frames = frames[:, :: 1 + frames.shape[1] // 100]
    if frames.shape[1] < 8:
        return np.ones(len(audio))
    slopes = np.diff(frames)
    levels = np.sqrt(np.vecdot(slopes, slopes), dtype=np.float64)
    liveliness: Doubles = levels.std(axis=1) / (levels.mean(axis=1) + 1e-30)
    return liveliness


def _most_distinct(likeness: Doubles, channels: list[int]) -> list[int]:
    """The first of `channels`, and then each time the one that those chosen explain least (pivoted Cholesky)."""
    left, chosen = likeness + 1e-9 * np.eye(len(likeness)), channels[:1]
    while len(chosen) < min(len(channels), MAX_MICS):
        left = left - np.outer(left[chosen[-1]], left[chosen[-1]]) / left[chosen[-1], chosen[-1]]
        chosen.append(max((k for k in channels if k not in chosen), key=left.diagonal().__getitem__))
    return chosen
