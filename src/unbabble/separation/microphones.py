"""Picks the channels that are worth using, evens them out, and keeps a bounded sample of them to learn from."""

import functools
from collections.abc import Iterator, Sequence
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
LEVEL_FRAMES, LEVEL_SAMPLES = 30, 100  # an excerpt's length holds so many frames, each measured at so many samples
OVER_BACKGROUND = 4  # times the power of the quietest tenth, from which a frame is no pause
PAUSE_WEIGHT = 0.05  # how much less likely a pause is to be learnt from than speech, where speech is scarce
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
    envelopes: Floats  # (every channel, frames): the power of the whole recording, in even frames of 50 ms or less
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

    def frames(self, size: int, most: int) -> tuple[Floats, NDArray[np.intp]]:
        """(channels, frames, size) spread over the sample's sound, and where each starts.

        They are `most`, or fewer if they would overlap by over half. Few are spent on pauses.
        """
        excerpts = self.excerpts
        if excerpts.shape[1] < size:
            excerpts = np.resize(excerpts.T, (size, len(excerpts))).T
        frames = np.lib.stride_tricks.sliding_window_view(excerpts, size, axis=1)
        starts = np.linspace(0, frames.shape[1] - 1, min(most, 2 * excerpts.shape[1] // size)).astype(int)
        slopes = np.diff(frames[self.chosen, ::size, :: size // 32]) / self.levels[..., None]
        powers = np.einsum("ctn,ctn->t", slopes, slopes)
        sounding = powers > OVER_BACKGROUND * np.partition(powers, len(powers) // 10)[len(powers) // 10]
        if len(powers) > most and sounding.mean() < 0.5:
            weights = np.cumsum(np.where(sounding, 1, PAUSE_WEIGHT))
            starts = size * np.unique(np.searchsorted(weights, (np.arange(most) + 0.5) * (weights[-1] / most)))
        picked = self._evened(frames[:, starts].reshape(len(frames), -1))
        return picked.reshape(self.channels, -1, size), starts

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


def find_microphones(source: Source, among: Sequence[int] = ()) -> Microphones:
    """Read the recording once. Chooses `among` some channels or all, and none where they are silent."""
    means, covariance, sample, envelopes = _measure(source)
    powers, liveliness = covariance.diagonal(), _liveliness(sample)
    levels = np.sqrt(powers.clip(1e-40))
    likeness = covariance / np.outer(levels, levels)
    silent = powers <= 1e-11 * means**2 + 1e-24
    steady = liveliness < min(0.1, liveliness[~silent].max(initial=0) / 5)  # hiss or hum, while another hears voices
    chosen: list[int] = []
    unused, panned = [], False
    for channel in among or range(source.channels):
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
    return Microphones(source, chosen, offsets, gains, sample, envelopes, panned, unused)


def _measure(source: Source) -> tuple[Doubles, Doubles, Floats, Floats]:
    """Each channel's mean, their covariance, the sample, and the envelopes.

    The sample holds, from each equal stretch, one piece that is likely to be speech.
    """
    length, count = int(EXCERPT_SECONDS * source.rate), int(SAMPLE_SECONDS / EXCERPT_SECONDS)
    whole = source.samples <= SAMPLE_SECONDS * source.rate
    sums, products = np.zeros(source.channels), np.zeros((source.channels, source.channels))
    rng, kept = np.random.default_rng(0), dict[int, tuple[float, Floats]]()
    envelopes = []
    for index, window in enumerate(windows(source, length, stage="Checking the microphones")):
        centre = window.audio.mean(axis=1, keepdims=True)
        piece, exact = window.audio - centre, centre.astype(np.float64)  # float32 would lose a voice under an offset
        sums += piece.shape[1] * exact[:, 0]
        products += np.vecdot(piece[:, None], piece) + piece.shape[1] * exact * exact.T
        envelopes.append(_envelopes(window.audio))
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
    return means, products / source.samples - np.outer(means, means), sample, np.concatenate(envelopes, axis=1)


def _envelopes(audio: Floats) -> Floats:
    """The power in each of `LEVEL_FRAMES` frames. It is taken from differences, which hold no offset."""
    size = audio.shape[1] // LEVEL_FRAMES
    frames = audio[:, : size * LEVEL_FRAMES].reshape(len(audio), LEVEL_FRAMES, size)[..., :: 1 + size // LEVEL_SAMPLES]
    slopes = frames[..., 1:] - frames[..., :-1]
    return np.asarray(np.vecdot(slopes, slopes))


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
