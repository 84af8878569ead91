"""A look-ahead limiter: it turns the level down smoothly around peaks, and touches nothing else."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from unbabble.dsp.arrays import Floats

HOP_SECONDS = 0.005
REACH = 4  # hops over which the gain falls, and for which it holds
CONTEXT = 2 * REACH


def limiting_gains(peaks: Floats, ceiling: float) -> NDArray[np.float64]:
    """The gain at each edge of some hops, from their peaks and those of `CONTEXT` hops on both sides."""
    allowed = ceiling / np.maximum(peaks, ceiling, dtype=np.float64)
    # Every term of an edge's mean is a minimum that covers the hops on both sides of that edge.
    held = sliding_window_view(allowed, 2 * REACH).min(axis=1)
    return np.asarray(sliding_window_view(held, 2 * REACH - 1).mean(axis=1)[1:-1])


class Limiter:
    """Keeps (channels, samples) blocks within `ceiling`. The output is not delayed, only returned late."""

    def __init__(self, rate: int, channels: int, ceiling: float) -> None:
        self.ceiling = ceiling
        self.least_gain = 1.0
        self._hop = round(rate * HOP_SECONDS)
        self._held = np.zeros((channels, CONTEXT * self._hop), np.float32)

    def push(self, block: Floats) -> Floats:
        """The samples, perhaps none, whose gain is now known."""
        audio, hop = np.concatenate([self._held, block], axis=1), self._hop
        hops = max(0, audio.shape[1] // hop - 2 * CONTEXT)
        self._held = audio[:, hops * hop :].copy()
        done = audio[:, CONTEXT * hop : (CONTEXT + hops) * hop]
        if not hops or max(audio.max(), -audio.min()) <= self.ceiling:
            return done
        peaks = np.abs(audio[:, : (hops + 2 * CONTEXT) * hop]).max(axis=0).reshape(-1, hop).max(axis=1)
        edges = limiting_gains(peaks, self.ceiling)
        self.least_gain = min(self.least_gain, float(edges.min()))
        gains: Floats = np.interp(np.arange(hops * hop) / hop, np.arange(hops + 1), edges).astype(np.float32)
        return done * gains

    def flush(self) -> Floats:
        """The remaining samples."""
        left = self._held.shape[1] - CONTEXT * self._hop
        return self.push(np.zeros((len(self._held), (CONTEXT + 1) * self._hop), np.float32))[:, :left]
