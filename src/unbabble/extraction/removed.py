"""Finds when loud sound, such as a jingle, was removed, so that a report can point to it."""

import numpy as np

from unbabble.dsp.arrays import Floats, Spectra, bridged, moving_mean, runs
from unbabble.extraction.findings import Span

BINS = slice(5, 192)  # 100 Hz to 4 kHz
SMOOTHING, SHORTEST, LONGEST_GAP = 0.25, 0.6, 1.0  # seconds
FALLEN, LOUD, STANDS_OUT = 30, 10, 10  # ratios of power: to the result, under its loud moments, over steady noise


class Removals:
    def __init__(self) -> None:
        self._levels: list[Floats] = []

    @staticmethod
    def levels(before: Spectra, after: Spectra) -> Floats:
        """Power of each frame, (2, frames)."""
        pairs = (np.ascontiguousarray(x[:, :, BINS]).view(np.float32) for x in (before, after))
        return np.stack([np.einsum("ctk,ctk->t", x, x) for x in pairs])

    def add(self, levels: Floats) -> None:
        self._levels.append(levels)

    def spans(self, hop_seconds: float) -> list[Span]:
        """Steady noise is not listed, however loud: it would be every pause."""
        radius = round(SMOOTHING / hop_seconds / 2)
        levels = np.concatenate(self._levels, axis=1)
        if not levels.size:
            return []
        before, after = (moving_mean(power, radius) for power in levels)
        least = max(np.percentile(after, 90) / LOUD, STANDS_OUT * np.percentile(before, 5))
        gone = bridged((before > least) & (before > FALLEN * after), LONGEST_GAP / hop_seconds)
        spans = runs(gone) * hop_seconds
        return [(start, end) for start, end in spans.round(2).tolist() if end - start >= SHORTEST]
