"""The second pass on a single frame, compiled: at that size NumPy's calls cost more than the sums."""

import numpy as np

from unbabble.dsp.arrays import Floats
from unbabble.dsp.kernels.compiled import kernel
from unbabble.extraction.nmf import FLOOR


@kernel
def fit_frame(
    frame: Floats,
    weights: Floats,
    bases: Floats,
    steady: Floats,
    iterations: int,
    stride: np.float32,
    sparsity: np.float32,
    steadiness: np.float32,
) -> None:
    """`stages.refine` in place, with the noise's weights (the last ones) pulled towards `steady`."""
    count, bands = bases.shape
    rank = count - len(steady)
    ratios = np.empty(bands, np.float32)
    for _ in range(iterations):
        for f in range(bands):
            ratios[f] = 0
        for k in range(count):
            weight = weights[k]
            for f in range(bands):
                ratios[f] += weight * bases[k, f]
        for f in range(bands):
            ratios[f] = frame[f] / ratios[f]
        total = sharp = np.float32(0)
        for k in range(count):
            gain = np.float32(0)
            for f in range(bands):
                gain += ratios[f] * bases[k, f]
            if k < rank:
                weight = max(weights[k] * gain**stride, FLOOR)
                weights[k] = weight * weight**sparsity
                total += weight
                sharp += weights[k]
            else:
                weight = max(weights[k] * gain, FLOOR)
                weights[k] = weight + steadiness * (steady[k - rank] - weight)
        for k in range(rank):
            weights[k] *= total / sharp
