"""Independent vector analysis: one demixing matrix per bin, for no more voices than microphones.

The rows after the voices' own model a steady background, so spare microphones cancel more (Scheibler and Ono, 2019).
The matrices are updated by iterative source steering (Scheibler and Ono, 2020), which needs no inverse.
"""

import numpy as np
from numpy.typing import NDArray

from unbabble.dsp.arrays import Floats
from unbabble.dsp.kernels.compiled import inlined, kernel
from unbabble.dsp.kernels.hermitian import add, clear, dot, invert, outer, times, trace
from unbabble.dsp.kernels.lanes import WIDTH, Lanes, lanes, larger, root, scratch, splat
from unbabble.dsp.kernels.packed import power, smooth
from unbabble.separation.bands import Bands, in_parts, size_of, whiten

BLOCK = 4  # bins that share a variance
LEAST_VARIANCE = 1e-3  # of an output, relative to its mean
ROUNDS = 6
SWEEPS = 3  # over the rows, for each pass over the frames


class Demixer:
    """Demixing matrices for spectra in the layout of `bands`."""

    def __init__(self, steps: int, mics: int, voices: int) -> None:
        self._rows = np.zeros((steps, mics, 2, mics, WIDTH), np.float32)  # output k is rows[k]ᴴ x
        self._rows[:, range(mics), 0, range(mics)] = 1
        self.filters = np.zeros((steps, voices, 2, mics, WIDTH), np.float32)  # the same, scaled to the reference

    def improve(self, x: Floats, variances: Floats, reference: int = 0) -> None:
        """Fit the matrices to the voices' variances, given per block of bins."""
        weights = 1 / (variances + np.float32(LEAST_VARIANCE))
        in_parts(_improve, (x, weights, self._rows, self.filters), reference, size_of(x))

    def powers(self, x: Floats) -> Floats:
        """The outputs' powers per block of bins. Their mean is 1 over the frames last fitted."""
        powers = np.zeros((len(x) // BLOCK, x.shape[1], self.filters.shape[1], WIDTH), np.float32)
        _powers(x, self._rows, powers, size_of(x))
        return powers

    def swap(self, first: int, second: int, blocks: NDArray[np.bool_]) -> None:
        """Exchange two outputs in the chosen blocks of bins, (blocks, WIDTH)."""
        chosen, rows = blocks.repeat(BLOCK, axis=0)[:, None, None, None], self._rows
        rows[:, [first, second]] = np.where(chosen, rows[:, [second, first]], rows[:, [first, second]])

    def apply(self, x: Floats) -> Floats:
        """The voices' spectra."""
        spectra = np.empty((*x.shape[:3], self.filters.shape[1], WIDTH), np.float32)
        _apply(x, self.filters, spectra, size_of(x))
        return spectra


def demix(mix: Floats, guess: Floats) -> Floats:
    """The voices of (mics, samples) at 16 kHz, from a rough guess at them."""
    size = 8192 if mix.shape[1] >= 48_000 * len(mix) else 4096  # each microphone needs some frames to itself
    bands = Bands.whole(size, size // 4)
    x = bands.forward(mix)
    scale = whiten(x)
    powers = power(bands.forward(guess) / scale, BLOCK)
    demixer = Demixer(len(x), len(mix), len(guess))
    for _ in range(ROUNDS):
        demixer.improve(x, smooth(powers))
        powers = demixer.powers(x)
    demixer.filters *= scale
    return bands.inverse(demixer.apply(x), mix.shape[1])


@inlined
def _subtract(row: Lanes, real: Lanes, imaginary: Lanes, other: Lanes, mics: int) -> None:
    for i in range(mics):
        row[0, i] -= real * other[0, i] - imaginary * other[1, i]
        row[1, i] -= real * other[1, i] + imaginary * other[0, i]


@kernel
def _improve(
    packed: Floats,
    weights: Floats,
    rows: Floats,
    filters: Floats,
    reference: int,
    size: tuple[int, ...],
) -> None:
    x, weight, demixing, scaled = lanes(packed), lanes(weights), lanes(rows), lanes(filters)
    mics, frames, voices = len(size), x.shape[1], weight.shape[2]
    weighted, point = scratch(voices + 1, mics, mics), scratch(mics, mics)
    work, heard, gains = scratch(2, mics), scratch(2, mics), scratch(2, mics)
    plain = weighted[voices]
    for step in range(len(x)):
        block, w = step // BLOCK, demixing[step]
        for k in range(voices + 1):
            clear(weighted[k], mics)
        for t in range(frames):
            outer(x[step, t], point, mics)
            add(plain, splat(1.0 / frames), point, mics)
            for k in range(voices):
                add(weighted[k], weight[block, t, k], point, mics)
        for k in range(voices + 1):  # keeps dead and copied channels invertible
            least = 1e-9 * trace(weighted[k], mics) + 1e-24
            for i in range(mics):
                weighted[k, i, i] = weighted[k, i, i] * 1.00001 + least
        for turn in range(SWEEPS * mics):
            k = turn % mics
            for m in range(mics):
                if m != k:
                    times(weighted[min(m, voices)], w[k], work, mics)
                    real, imaginary = dot(work, w[m], mics)
                    size_k = larger(dot(work, w[k], mics)[0], splat(1e-30))
                    _subtract(w[m], real / size_k, imaginary / size_k, w[k], mics)
        # Unit power for each output, then the gains with which they add up to the reference, by least squares.
        for k in range(mics):
            times(plain, w[k], work, mics)
            scale = 1.0 / root(larger(dot(work, w[k], mics)[0], splat(1e-30)))
            for i in range(mics):
                w[k, 0, i] *= scale
                w[k, 1, i] *= scale
            heard[0, k], heard[1, k] = scale * work[0, reference], -scale * work[1, reference]
            for j in range(k + 1):
                real, imaginary = dot(w[j], work, mics)
                point[k, j] = scale * imaginary
                point[j, k] = scale * real
            point[k, k] += 1e-5
        invert(point, work, mics)
        times(point, heard, gains, mics)
        for k in range(voices):
            for i in range(mics):
                scaled[step, k, 0, i] = scaled[step, k, 1, i] = splat(0.0)
            _subtract(scaled[step, k], -gains[0, k], -gains[1, k], w[k], mics)


@kernel
def _powers(packed: Floats, rows: Floats, powers: Floats, size: tuple[int, ...]) -> None:
    x, row, total = lanes(packed), lanes(rows), lanes(powers)
    for step in range(len(x)):
        for t in range(x.shape[1]):
            for k in range(total.shape[2]):
                real, imaginary = dot(row[step, k], x[step, t], len(size))
                total[step // BLOCK, t, k] += (real * real + imaginary * imaginary) * (1.0 / BLOCK)


@kernel
def _apply(packed: Floats, filters: Floats, spectra: Floats, size: tuple[int, ...]) -> None:
    x, row, y = lanes(packed), lanes(filters), lanes(spectra)
    for step in range(len(x)):
        for t in range(x.shape[1]):
            for k in range(row.shape[1]):
                y[step, t, 0, k], y[step, t, 1, k] = dot(row[step, k], x[step, t], len(size))
