"""Gated blocks with their weights and their memory of earlier frames."""

import numpy as np

from unbabble.dsp.arrays import Floats
from unbabble.models import layers
from unbabble.models.weights import Weights


def frame_offsets(dilation: int, lookahead: bool) -> tuple[int, int, int]:
    """The three frames that a filter in time reads. Only the last depends on whether it may look ahead."""
    return 0, -dilation, dilation if lookahead else -2 * dilation


class Block:
    """Changes its input in place, which keeps a stretch's arrays few and in cache."""

    def __init__(self, weights: Weights, name: str, dilation: int, bands: int = 1) -> None:
        taps = weights.arrays[f"{name}.taps"]
        ahead = frame_offsets(dilation, weights.lookahead)[2]
        self._settings = dilation, ahead, taps, weights.layers[f"{name}.up"], weights.layers[f"{name}.down"]
        self._past, self._now, self._bands = np.zeros((2 * dilation, bands, taps.shape[2]), np.float32), 0, bands

    def __call__(self, x: Floats) -> Floats:
        layers.block(x, self._past, self._now, *self._settings)
        self._now += len(x) // self._bands
        return x


class BandBlocks:
    """All the blocks under one name, over (frames * bands, width)."""

    def __init__(self, weights: Weights, name: str, bands: int) -> None:
        count = sum(key.startswith(f"{name}.") for key in weights.arrays)
        self._blocks = [Block(weights, f"{name}.{k}", 1, bands) for k in range(count)]

    def __call__(self, x: Floats) -> Floats:
        for block in self._blocks:
            x = block(x)
        return x
