"""A track's timestamps against the count of its samples: gaps, drift, and clocks that start again."""

import statistics
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

LEAST_GAP = 0.015  # seconds; timestamps that jump by less are only jittering
LONGEST_GAP = 600.0  # seconds of gaps in all; timestamps that claim more are damaged
LONGEST_OVERLAP = 0.5  # seconds; a clock that goes back further has started again
LONGEST_DROPOUT = 10.0  # seconds; in MPEG-TS, a clock that leaps further has started again, as FFmpeg also takes it
LEAST_DRIFT = 0.003  # seconds; Matroska rounds each timestamp to a millisecond


@dataclass(frozen=True, eq=False)
class Drift:
    """When each moment of a track is played. Both are in seconds from its first sample."""

    counted: NDArray[np.float64]
    late: NDArray[np.float64]

    def at(self, seconds: float) -> float:
        return float(np.interp(seconds, self.counted, self.late))


class Timeline:
    def __init__(self, longest_gap: float = LONGEST_GAP) -> None:
        self.origins: list[float] = []  # the timestamp that the first sample would have, on each of the clocks
        self._longest_gap, self._gaps = longest_gap, 0.0
        self._counted = self._late = 0.0
        self._recent: list[float] = []
        self._knots = [(0.0, 0.0)]
        self._next_knot = 1.0

    def advance(self, time: float | None, seconds: float) -> float:
        """Count `seconds` of sound that are stamped `time`, and return the seconds that are missing before them."""
        gap = 0.0
        if time is not None:
            if not self.origins:
                self.origins.append(time - self._counted)
            late = time - self.origins[-1] - self._counted
            jump = late - self._late
            if not -LONGEST_OVERLAP < jump < min(self._longest_gap, LONGEST_GAP - self._gaps + LEAST_GAP):
                self.origins.append(self.origins[-1] + jump)
            elif min(jump, late) > LEAST_GAP:  # jitter and drift show in only one of the two
                gap = min(jump, late)
                self._gaps, self._late = self._gaps + gap, late - gap
            else:
                self._late = late
            self._recent.append(self._late)
        self._counted += gap + seconds
        if self._counted >= self._next_knot and self._recent:
            self._knots.append(
                (self._counted - (self._counted - self._next_knot + 1) / 2, statistics.median(self._recent))
            )
            self._recent, self._next_knot = [], self._counted + 1
        return gap

    def drift(self) -> Drift | None:
        counted, late = np.array([*self._knots, (self._counted, self._late)]).T
        if np.abs(late[:-1]).max() <= LEAST_DRIFT:
            return None
        # However the timestamps fall behind, time must go forward.
        return Drift(counted, np.maximum.accumulate(late + counted / 2) - counted / 2)
