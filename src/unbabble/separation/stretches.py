"""Runs a method over a recording one stretch at a time, so that memory does not grow with its length."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from unbabble.dsp.arrays import Floats
from unbabble.dsp.pool import ordered_map
from unbabble.dsp.resample import resample_blocks
from unbabble.dsp.source import Source, Window, joined, spans, windows

TOP_RATE = 48_000  # nothing above half of it is heard, and time and memory would grow with the rate
SAMPLES_AT_ONCE = 18_000_000  # of microphones and voices, over the stretches in hand; they need about 600 MB
STAGE = "Separating the voices"

# Called with each stretch and its rate, in order. What it returns does the heavy work, on any thread.
Method = Callable[[Floats, int], Callable[[], Floats]]


@dataclass(frozen=True, eq=False)
class _Slowed:
    """A source at `TOP_RATE`."""

    source: Source
    rate: int = TOP_RATE

    @property
    def channels(self) -> int:
        return self.source.channels

    @property
    def samples(self) -> int:
        return -(-self.source.samples * self.rate // self.source.rate)

    def blocks(self, stage: str = "") -> Iterator[Floats]:
        return resample_blocks(self.source.blocks(stage), self.channels, self.source.rate, self.rate)


def by_stretches(source: Source, voices: int, seconds: float, method: Method) -> Iterator[Floats]:
    """Yield (voices, samples) for stretches of at most `seconds`, faded into each other."""
    if source.rate <= TOP_RATE:
        return _faded(source, voices, seconds, method)
    blocks = resample_blocks(_faded(_Slowed(source), voices, seconds, method), voices, TOP_RATE, source.rate)
    starts = range(0, source.samples, source.rate)
    return spans(blocks, ((start, min(start + source.rate, source.samples)) for start in starts))


def _faded(source: Source, voices: int, seconds: float, method: Method) -> Iterator[Floats]:
    def separated(task: tuple[Window, Callable[[], Floats]]) -> Window:
        return replace(task[0], audio=task[1]())

    stretches = windows(source, int(seconds * source.rate), source.rate, stage=STAGE)
    tasks = ((window, method(window.audio, source.rate)) for window in stretches)
    at_once = max(1, int(SAMPLES_AT_ONCE / (seconds * max(source.rate, TOP_RATE / 2) * (source.channels + voices))))
    for core in joined(ordered_map(separated, tasks, at_once), source.rate // 10):
        yield from np.array_split(core, -(-core.shape[1] // source.rate), axis=1)
