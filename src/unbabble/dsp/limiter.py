"""A look-ahead limiter: it turns the level down smoothly around peaks, and touches nothing else."""

from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from unbabble.dsp.arrays import Floats

HOP_SECONDS = 0.005
REACH = 4  # hops over which the gain falls, and for which it holds
CONTEXT = 2 * REACH


def sample_peaks(audio: Floats, hop: int, floor: float) -> Floats:
    """The highest sample in each hop of (channels, a whole number of hops), or `floor` if that is higher."""
    if max(audio.max(), -audio.min()) <= floor:
        return np.full(audio.shape[1] // hop, floor, np.float32)
    peaks: Floats = np.maximum(np.abs(audio).max(axis=0).reshape(-1, hop).max(axis=1), floor)
    return peaks


class Limiter:
    """Keeps (channels, samples) blocks within `ceiling`. The output is not delayed, only returned late."""

    def __init__(
        self, rate: int, channels: int, ceiling: float, detector: Callable[[Floats, int, float], Floats] = sample_peaks
    ) -> None:
        self.ceiling, self._detector = ceiling, detector
        self.least_gain = 1.0
        self._hop = round(rate * HOP_SECONDS)
        self._held = np.zeros((channels, CONTEXT * self._hop), np.float32)

    def push(self, block: Floats) -> Floats:
        """The samples, perhaps none, whose gain is now known."""
        audio, hop = np.concatenate([self._held, block], axis=1), self._hop
        hops = max(0, audio.shape[1] // hop - 2 * CONTEXT)
        self._held = audio[:, hops * hop :].copy()
        done = audio[:, CONTEXT * hop : (CONTEXT + hops) * hop]
        if not hops:
            return done
        ceiling = np.float32(self.ceiling)
        allowed = ceiling / self._detector(audio[:, : (hops + 2 * CONTEXT) * hop], hop, float(ceiling)).astype(float)
        if allowed.min() == 1:
            return done
        # Every term of an edge's mean is a minimum that covers the hops on both sides of that edge.
        held = sliding_window_view(allowed, 2 * REACH).min(axis=1)
        edges = sliding_window_view(held, 2 * REACH - 1).mean(axis=1)[1:-1]
        self.least_gain = min(self.least_gain, float(edges.min()))
        gains: Floats = np.interp(np.arange(hops * hop) / hop, np.arange(hops + 1), edges).astype(np.float32)
        return done * gains

    def flush(self) -> Floats:
        """The remaining samples."""
        left = self._held.shape[1] - CONTEXT * self._hop
        return self.push(np.zeros((len(self._held), (CONTEXT + 1) * self._hop), np.float32))[:, :left]
