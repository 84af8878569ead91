"""Recordings as sources of blocks, so that arrays and files of any length take one path in flat memory."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from unbabble.dsp.arrays import Floats

BLOCK = 1 << 16


class Source(Protocol):
    """A finite recording that can be read from its start any number of times."""

    @property
    def rate(self) -> int: ...

    @property
    def channels(self) -> int: ...

    @property
    def samples(self) -> int: ...

    def blocks(self, stage: str = "") -> Iterator[Floats]:
        """Yield read-only (channels, any length) blocks. `stage` names this pass for a progress display."""
        ...


@dataclass(frozen=True, eq=False)
class ArraySource:
    """A checked (channels, samples) array as a source."""

    audio: Floats
    rate: int

    @property
    def channels(self) -> int:
        return len(self.audio)

    @property
    def samples(self) -> int:
        return int(self.audio.shape[1])

    def blocks(self, stage: str = "") -> Iterator[Floats]:
        for start in range(0, self.samples, BLOCK):
            yield self.audio[:, start : start + BLOCK]


@dataclass(frozen=True, eq=False)
class Window:
    """A stretch of a recording, with context on both sides where the recording has any."""

    audio: Floats  # (channels, samples), context included
    start: int  # where `audio` begins in the recording
    core: slice  # the part of `audio` that no other window's core covers


def spans(blocks: Iterable[Floats], bounds: Iterable[tuple[int, int]]) -> Iterator[Floats]:
    """Yield a new array for each (start, stop), in one pass. Starts must not go back; silence lies past both ends."""
    blocks = iter(blocks)
    held = [next(blocks)]
    channels, first, end = len(held[0]), 0, held[0].shape[1]
    for start, stop in bounds:
        while True:
            while held and first + held[0].shape[1] <= start:
                first += held.pop(0).shape[1]
            if end >= stop or (block := next(blocks, None)) is None:
                break
            held.append(block)
            end += block.shape[1]
        span = np.zeros((channels, stop - start), np.float32)
        at = first
        for block in held:
            low, high = max(at, start), min(at + block.shape[1], stop)
            if low < high:
                span[:, low - start : high - start] = block[:, low - at : high - at]
            at += block.shape[1]
        yield span


def windows(source: Source, length: int, context: int = 0, *, stage: str = "") -> Iterator[Window]:
    """Cut a source into near-equal cores of at most `length` samples, each with `context` samples around it."""
    count = -(-source.samples // length)
    cores = [(source.samples * k // count, source.samples * (k + 1) // count) for k in range(count)]
    bounds = [(max(0, start - context), min(source.samples, stop + context)) for start, stop in cores]
    for (start, stop), (first, _), audio in zip(cores, bounds, spans(source.blocks(stage), bounds), strict=True):
        yield Window(audio, first, slice(start - first, stop - first))


def fade_from(earlier: Floats, block: Floats) -> None:
    """Let the start of `block` take over from another version of the same samples, in place."""
    head = block[:, : earlier.shape[1]]
    head += (earlier - head) * np.linspace(1, 0, earlier.shape[1], dtype=np.float32)


def joined(results: Iterable[Window], fade: int) -> Iterator[Floats]:
    """The cores of processed windows, each faded in over `fade` samples of the context of the one before."""
    overhang = None
    for window in results:
        block = window.audio[:, window.core]
        if overhang is not None:
            fade_from(overhang, block)
        overhang = window.audio[:, window.core.stop :][:, :fade].copy()
        yield block


class Follower:
    """Reads a source in step with blocks that come from elsewhere."""

    def __init__(self, source: Source) -> None:
        self._at = 0
        self._wanted: deque[tuple[int, int]] = deque()
        self._spans = spans(source.blocks(), iter(self._wanted.popleft, None))

    def take(self, samples: int) -> Floats:
        """The next (channels, samples)."""
        self._wanted.append((self._at, self._at + samples))
        self._at += samples
        return next(self._spans)


def collect(blocks: Iterable[Floats], channels: int, samples: int) -> Floats:
    """Join blocks into one (channels, samples) array, without holding them twice."""
    whole = np.empty((channels, samples), np.float32)
    at = 0
    for block in blocks:
        whole[:, at : at + block.shape[1]] = block
        at += block.shape[1]
    if at != samples:
        raise RuntimeError(f"expected {samples} samples, got {at}")
    return whole
