"""Cuts a recording into parts that go different ways, and puts the results back in order."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from unbabble.dsp.arrays import Floats
from unbabble.dsp.source import BLOCK, Source, Window, joined, spans

FADE_SECONDS = 0.01

Channels = tuple[int, ...]


@dataclass(frozen=True)
class Part:
    """Samples `start` to `stop`, and the channels to use for them, with the one that is listened to first."""

    start: int
    stop: int
    channels: Channels

    def pieces(self, rate: int) -> Iterator[tuple[int, int, int]]:
        """Blocks' start, stop, and the samples that they run on for, so that the next part can fade in."""
        for start, stop in itertools.pairwise([*range(self.start, self.stop, BLOCK), self.stop]):
            yield start, stop, int(FADE_SECONDS * rate) * (stop == self.stop)


@dataclass(frozen=True, eq=False)
class Spliced:
    """Some parts of a source, end to end."""

    source: Source
    parts: Sequence[Part]

    @property
    def rate(self) -> int:
        return self.source.rate

    @property
    def channels(self) -> int:
        return self.source.channels

    @property
    def samples(self) -> int:
        return sum(stop + more - start for start, stop, more in _pieces(self.parts, self.rate))

    def blocks(self, stage: str = "") -> Iterator[Floats]:
        bounds = ((start, stop + more) for start, stop, more in _pieces(self.parts, self.rate))
        return spans(self.source.blocks(stage), bounds)


@dataclass(frozen=True, eq=False)
class Mixdown:
    """A weighted sum of a source's channels."""

    source: Source
    weights: Mapping[int, float]
    channels: int = 1

    @property
    def rate(self) -> int:
        return self.source.rate

    @property
    def samples(self) -> int:
        return self.source.samples

    def blocks(self, stage: str = "") -> Iterator[Floats]:
        weights = np.array([list(self.weights.values())], np.float32)
        return (np.dot(weights, block[list(self.weights)]) for block in self.source.blocks(stage))


@dataclass(frozen=True, eq=False)
class Switched:
    """In each part, its first channel, at that channel's gain."""

    source: Source
    parts: Sequence[Part]
    gains: Mapping[int, float]
    channels: int = 1

    @property
    def rate(self) -> int:
        return self.source.rate

    @property
    def samples(self) -> int:
        return self.source.samples

    def blocks(self, stage: str = "") -> Iterator[Floats]:
        picks = (part.channels[0] for part in self.parts for _ in part.pieces(self.rate))
        pieces = zip(Spliced(self.source, self.parts).blocks(stage), picks, strict=True)
        return _faded(self.parts, self.rate, (block[[k]] * np.float32(self.gains[k]) for block, k in pieces))


def in_order(parts: Sequence[Part], rate: int, results: Mapping[Channels, Iterable[Floats]]) -> Iterator[Floats]:
    """Undo `Spliced`. Each of `results` is made from the parts that have its channels."""

    def cut(channels: Channels) -> Iterator[Floats]:
        own = _pieces([part for part in parts if part.channels == channels], rate)
        ends = itertools.accumulate((stop + more - start for start, stop, more in own), initial=0)
        return spans(results[channels], itertools.pairwise(ends))

    streams = {channels: cut(channels) for channels in results}
    return _faded(parts, rate, (next(streams[part.channels]) for part in parts for _ in part.pieces(rate)))


def _pieces(parts: Iterable[Part], rate: int) -> Iterator[tuple[int, int, int]]:
    return (piece for part in parts for piece in part.pieces(rate))


def _faded(parts: Sequence[Part], rate: int, blocks: Iterable[Floats]) -> Iterator[Floats]:
    pieces = zip(_pieces(parts, rate), blocks, strict=True)
    windows = (Window(block, start, slice(0, stop - start)) for (start, stop, _), block in pieces)
    return joined(windows, int(FADE_SECONDS * rate))
