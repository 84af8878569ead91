"""Sources moved, faded and summed. Each is computed as it is read."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from unbabble.dsp.arrays import Floats
from unbabble.dsp.loudness import STEP, gliding
from unbabble.dsp.resample import resample_blocks
from unbabble.dsp.result import Shape
from unbabble.dsp.source import BLOCK, Follower, Source, spans
from unbabble.mixing.activity import Decibels


@dataclass(frozen=True, eq=False)
class Placed(Shape):
    """A mono or stereo source, from sample `start` of a timeline with this shape. Silence lies around it."""

    source: Source
    start: int = 0

    def blocks(self, stage: str = "") -> Iterator[Floats]:
        source = self.source
        blocks = resample_blocks(source.blocks(stage), source.channels, source.rate, self.rate)
        bounds = ((at - self.start, min(at + BLOCK, self.samples) - self.start) for at in range(0, self.samples, BLOCK))
        return (np.broadcast_to(block, (self.channels, block.shape[1])) for block in spans(blocks, bounds))


@dataclass(frozen=True, eq=False)
class Faded(Shape):
    """A source times gains, in dB for each step of the loudness meter, between which it glides."""

    source: Source
    gains: Decibels

    def blocks(self, stage: str = "") -> Iterator[Floats]:
        hop = round(self.rate * STEP)
        return gliding(self.source.blocks(stage), 10 ** (self.gains / 20), hop, hop / 2)


@dataclass(frozen=True, eq=False)
class Summed(Shape):
    sources: Sequence[Source]

    def blocks(self, stage: str = "") -> Iterator[Floats]:
        others = [Follower(source) for source in self.sources[1:]]
        for block in self.sources[0].blocks(stage):
            yield sum((other.take(block.shape[1]) for other in others), block)


def placed(source: Source, shape: Shape, start: int = 0) -> Source:
    return source if (Shape.of(source), start) == (shape, 0) else Placed(**vars(shape), source=source, start=start)


def faded(source: Source, gains: Decibels | float) -> Source:
    return Faded(source.rate, source.channels, source.samples, source, np.atleast_1d(gains))


def summed(sources: Sequence[Source]) -> Source:
    """Of sources of one shape."""
    return Summed(sources[0].rate, sources[0].channels, sources[0].samples, sources)
