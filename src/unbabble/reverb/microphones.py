"""Which channels hear the same sound, and so can predict each other's echo."""

import numpy as np

from unbabble.dsp.arrays import Spectra
from unbabble.reverb.wpe import MAX_MICROPHONES

BAND = 8  # bins whose power is added, to even out the room's comb
TOGETHER = 0.75  # the correlation of two channels' levels; the two sides of a call have about 0


def group_microphones(spectra: Spectra) -> list[list[int]]:
    """Share out the channels of (channels, frames, bins). One that is dead or hears something else is left alone."""
    channels, frames, bins = spectra.shape
    if channels == 1:
        return [[0]]
    powers = np.square(np.abs(spectra[:, :, : bins // BAND * BAND])).reshape(channels, frames, -1, BAND).sum(axis=3)
    levels = np.log(powers + 1e-2 * powers.mean(axis=1, keepdims=True) + np.float32(1e-30), dtype=np.float64)
    levels = (levels - levels.mean(axis=1, keepdims=True)).reshape(channels, -1)
    levels /= np.linalg.norm(levels, axis=1, keepdims=True) + 1e-3
    together = (levels @ levels.T > TOGETHER) | np.eye(channels, dtype=bool)
    groups, waiting = [], list(range(channels))
    while waiting:
        group = [c for c in waiting if together[waiting[0], c]]
        waiting = [c for c in waiting if c not in group]
        groups += [part.tolist() for part in np.array_split(group, -(-len(group) // MAX_MICROPHONES))]
    return groups
