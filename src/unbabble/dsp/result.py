"""What every job returns: tracks, and what was found. A track can be the next job's source."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Generic, Self, TypeVar

from unbabble.dsp.arrays import Floats
from unbabble.dsp.source import Source

Findings = TypeVar("Findings")


@dataclass(frozen=True)
class Shape:
    rate: int
    channels: int
    samples: int

    @classmethod
    def of(cls, source: Source) -> Self:
        return cls(source.rate, source.channels, source.samples)


@dataclass(frozen=True, eq=False)
class Result(Generic[Findings]):
    """Sound is computed as it is read, so a result of any length takes flat memory.

    Each reading does the work again. To read one twice, or several tracks apart, store it first.
    """

    shapes: Sequence[Shape]
    render: Callable[[], Iterable[tuple[int, Floats]]]  # one pass over all tracks: (track, block), each in order
    findings: Findings  # complete after one pass

    @classmethod
    def single(cls, shape: Shape, blocks: Callable[[], Iterable[Floats]], findings: Findings) -> Self:
        """A result of one track."""
        return cls([shape], lambda: ((0, block) for block in blocks()), findings)

    @property
    def tracks(self) -> list[Source]:
        return [_Track(s.rate, s.channels, s.samples, self.render, k) for k, s in enumerate(self.shapes)]


@dataclass(frozen=True)
class _Track(Shape):
    render: Callable[[], Iterable[tuple[int, Floats]]]
    number: int

    def blocks(self, stage: str = "") -> Iterator[Floats]:
        return (block for track, block in self.render() if track == self.number)
