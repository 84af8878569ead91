"""The one layout of spectra for kernels: (steps, frames, 2, channels, WIDTH), real parts before imaginary ones.

A run of bins is cut into WIDTH equal bands, one per lane. Step s holds bin s of every band, so neighbouring bins are
neighbouring steps. Real values, such as powers, have the same first two axes and the same last one.
"""

import numpy as np

from unbabble.dsp.arrays import Floats, Spectra
from unbabble.dsp.kernels.compiled import kernel
from unbabble.dsp.kernels.lanes import WIDTH


def pack(spectra: Spectra, packed: Floats, first_bin: int = 0, first_frame: int = 0) -> None:
    """Copy (channels, frames, bins), from `first_bin` up, into `packed` from its frame `first_frame` on."""
    _copy(spectra.view(np.float32), packed, first_bin, first_frame, True)


def unpack(packed: Floats, spectra: Spectra, first_bin: int = 0, first_frame: int = 0) -> None:
    """The reverse of `pack`. The other bins of `spectra` are left as they are."""
    _copy(spectra.view(np.float32), packed, first_bin, first_frame, False)


def power(packed: Floats, block: int = 1) -> Floats:
    """The squared magnitudes, averaged over blocks of bins."""
    blocks = packed.reshape(len(packed) // block, block, packed.shape[1], 2, -1)
    total: Floats = np.einsum("sbtpc,sbtpc->stc", blocks, blocks) / np.float32(block)
    return total.reshape(*total.shape[:2], -1, WIDTH)


def smooth(values: Floats) -> Floats:
    """Average each step with its neighbours in frequency, by 1/4, 1/2, 1/4."""
    total = values + values
    total[1:] += values[:-1]
    total[:-1] += values[1:]
    total[0] += np.concatenate([values[0, ..., :1], values[-1, ..., :-1]], axis=-1)
    total[-1] += np.concatenate([values[0, ..., 1:], values[-1, ..., -1:]], axis=-1)
    total *= np.float32(0.25)
    return total


@kernel
def _copy(spectra: Floats, packed: Floats, first_bin: int, first_frame: int, to_packed: bool) -> None:
    steps = len(packed)
    for t in range(spectra.shape[1]):
        for channel in range(len(spectra)):
            row = spectra[channel, t]
            for step in range(steps):
                point = packed[step, first_frame + t]
                for lane in range(WIDTH):
                    at = np.uint64(2 * (first_bin + lane * steps + step))
                    if to_packed:
                        point[0, channel, lane], point[1, channel, lane] = row[at], row[at + np.uint64(1)]
                    else:
                        row[at], row[at + np.uint64(1)] = point[0, channel, lane], point[1, channel, lane]
