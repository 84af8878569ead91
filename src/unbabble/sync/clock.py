"""A recorder's clock, and moving sound between it and the timeline: the first track's clock."""

import functools
import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from unbabble.dsp.arrays import Floats
from unbabble.dsp.kernels.compiled import kernel
from unbabble.dsp.pool import ordered_map, side_by_side
from unbabble.dsp.source import BLOCK, Source, spans

TAPS = 64  # of the interpolating sinc, at the lower rate: flat to 91 % of the band, with errors 90 dB down
PHASES = 512
PART = 1 << 17  # samples that one thread interpolates at a time
MARGIN = 0.01  # seconds that cover half the sinc at any rate


@dataclass(frozen=True)
class Clock:
    """How a track's time relates to the first track's."""

    offset: float = 0.0  # seconds by which it started later
    drift: float = 0.0  # parts per million by which it runs fast
    related: bool = False  # whether it shares sound with any other track; if not, the rest is unknown and left at 0
    dropouts: tuple[tuple[float, float], ...] = ()  # (when, seconds lost), in its own time; negative if it gained

    @property
    def speed(self) -> float:
        return 1 + self.drift * 1e-6

    def pieces(self) -> Iterator[tuple[float, float, float]]:
        """(start, stop, offset) of each stretch of own time in which timeline = offset + own / speed."""
        start, offset = -math.inf, self.offset
        for when, lost in self.dropouts:
            yield start, when, offset
            start, offset = when + max(0.0, -lost) * self.speed, offset + lost
        yield start, math.inf, offset

    def to_timeline(self, own: ArrayLike) -> NDArray[np.float64]:
        own = np.asarray(own, np.float64)
        return np.asarray(self.offset + own / self.speed + sum(lost * (own >= when) for when, lost in self.dropouts))

    def to_own(self, time: float) -> float:
        """The own time of a moment on the timeline. It stands still during a dropout."""
        return next(
            max(start, own) for start, stop, offset in self.pieces() if (own := (time - offset) * self.speed) < stop
        )


@dataclass(frozen=True)
class Placement:
    """A track of `rate` laid on a timeline of `timeline_rate`. All positions are in samples."""

    clock: Clock
    rate: int
    timeline_rate: int

    def own(self, position: int) -> int:
        return round(self.clock.to_own(position / self.timeline_rate) * self.rate)

    def reach(self, start: int, stop: int) -> tuple[int, int]:
        """The own samples needed to fill this part of the timeline."""
        margin = math.ceil(MARGIN * self.rate)
        return self.own(start) - margin, self.own(stop) + margin

    def onto_timeline(self, audio: Floats, start: int, stop: int) -> Floats:
        """Turn the samples that `reach` names into that part of the timeline."""
        out = np.zeros((len(audio), stop - start), np.float32)
        first, speed = self.reach(start, stop)[0], self.clock.speed
        for low, high, offset in self.clock.pieces():
            a, b = (round(min(max((offset + t / speed) * self.timeline_rate, start), stop)) for t in (low, high))
            position = (a / self.timeline_rate - offset) * speed * self.rate - first
            _read(audio, position, speed * self.rate / self.timeline_rate, out[:, a - start : b - start])
        return out

    def off_timeline(self, audio: Floats, first: int, start: int, stop: int) -> Floats:
        """Own samples `start` to `stop` of sound that lies on the timeline from `first` on."""
        out = np.zeros((len(audio), stop - start), np.float32)
        speed = self.clock.speed
        for low, high, offset in self.clock.pieces():
            a, b = (round(min(max(t * self.rate, start), stop)) for t in (low, high))
            position = (offset + a / self.rate / speed) * self.timeline_rate - first
            _read(audio, position, self.timeline_rate / self.rate / speed, out[:, a - start : b - start])
        return out


@dataclass(frozen=True, eq=False)
class _Aligned:
    track: Source
    clock: Clock
    rate: int
    samples: int

    @property
    def channels(self) -> int:
        return self.track.channels

    def blocks(self, stage: str = "") -> Iterator[Floats]:
        place = Placement(self.clock, self.track.rate, self.rate)
        bounds = [(start, min(start + BLOCK, self.samples)) for start in range(0, self.samples, BLOCK)]
        reached = spans(self.track.blocks(stage), (place.reach(*bound) for bound in bounds))
        yield from ordered_map(lambda part: place.onto_timeline(part[0], *part[1]), zip(reached, bounds, strict=True))


def on_first_clock(track: Source, clock: Clock, first: Source) -> Source:
    """`track` at the rate, length and timing of `first`, with silence where it was not recording.

    A track that is on that clock already keeps its samples exactly.
    """
    return _Aligned(track, clock, first.rate, first.samples)


def _read(audio: Floats, position: float, step: float, out: Floats) -> None:
    """Fill `out` with `audio` at `position`, `position + step` and so on; silence lies past both ends."""
    whole = round(position)
    if step == 1 and abs(position - whole) < 1e-4:
        low, high = max(whole, 0), min(whole + out.shape[1], audio.shape[1])
        if low < high:
            out[:, low - whole : high - whole] = audio[:, low:high]
        return
    table = _sinc_table(round(max(step, 1.0), 2))
    audio = np.ascontiguousarray(audio)

    def fill(part: tuple[int, int]) -> None:
        channel, start = part
        _interpolate(audio[channel], position + start * step, step, table, out[channel, start : start + PART])

    side_by_side(fill, list(itertools.product(range(len(audio)), range(0, out.shape[1], PART))))


@functools.cache
def _sinc_table(stretch: float) -> Floats:
    """(phases + 1, taps) of a Kaiser-windowed sinc whose band is 1 / `stretch` of the full one."""
    half = 8 * math.ceil(TAPS * stretch / 16)
    distance = np.arange(1 - half, half + 1) - np.linspace(0, 1, PHASES + 1)[:, None]
    window = np.i0(9 * np.sqrt(1 - (distance / half) ** 2)) / np.i0(9)
    band = 1.0 if stretch == 1 else 0.96 / stretch
    table: Floats = (band * np.sinc(band * distance) * window).astype(np.float32)
    return table


@kernel
def _interpolate(audio: Floats, position: float, step: float, table: Floats, out: Floats) -> None:
    taps = table.shape[1]
    for n in range(len(out)):
        at = position + n * step
        whole = math.floor(at)
        first = whole + 1 - taps // 2
        if first < 0 or first + taps > len(audio):
            continue
        fine = (at - whole) * PHASES
        phase = min(int(fine), PHASES - 1)
        share = np.float32(fine - phase)
        total: Any = np.float32(0)
        for k in range(taps):
            below = table[phase, k]
            total += audio[np.uint64(first + k)] * (below + share * (table[phase + 1, k] - below))
        out[n] = total
