"""Separation by a full-rank Gaussian model (Duong, Vincent and Gribonval, 2010), for any number of voices.

In each bin the microphones have the covariance Σ(t) = Σₙ vₙ(t) Rₙ: voice n's variance times its spatial covariance.
The last class is steady noise. Each voice is then the output of a multichannel Wiener filter.
"""

import functools
from dataclasses import dataclass

import numpy as np

from unbabble.dsp.arrays import Floats
from unbabble.dsp.kernels.compiled import inlined, kernel
from unbabble.dsp.kernels.hermitian import add, clear, column, dot, factor, inner, invert, outer, solve, times, trace
from unbabble.dsp.kernels.lanes import WIDTH, Lanes, lanes, larger, scratch, splat
from unbabble.dsp.kernels.packed import power, smooth
from unbabble.separation.bands import Bands, by_frames, identities, in_parts, size_of, whiten

LEAST_VARIANCE = 3e-5  # of a voice, relative to its bin's mean power
NOISE_VARIANCE = 0.02
LEAST_SPREAD = 1e-5  # added to each R's diagonal, relative to its trace, so that float32 can invert Σ
# Where a channel is silent or a copy for a while, A + B is singular, and rounding can leave it a negative pivot.
LOADING = 1e-5  # the least pivot, relative to its place on the diagonal
ROUNDING = 3e-7  # of K R Kᴴ, relative to the sizes of K and R; added to the diagonal, it keeps the product positive
BLOCK = 4  # bins
ROUNDS, ROUNDS_ON_THE_GUESS = 20, 8


@dataclass(eq=False)
class Model:
    """The model of some spectra, all in the layout of `bands`."""

    x: Floats
    variances: Floats  # (blocks of bins, frames, classes, WIDTH)
    covariances: Floats  # (steps, classes, mics, mics, WIDTH), packed

    def improve(self, known: int = 0) -> Floats:
        """Update all but the first `known` covariances in place, and return the variances that the spectra ask for."""
        wanted = np.empty_like(self.variances)
        in_parts(_improve, (self.x, self.variances, self.covariances, wanted), known, size_of(self.x))
        return wanted

    def voices(self) -> tuple[Floats, Floats]:
        """Each voice's spectra at the first microphone, and the power of their expected error, per block of bins."""
        voices = self.variances.shape[2] - 1
        spectra = np.empty((*self.x.shape[:3], voices, WIDTH), np.float32)
        errors = np.zeros((*self.variances.shape[:2], voices, WIDTH), np.float32)
        in_parts(_filter, (self.x, self.variances, self.covariances, spectra, errors), size_of(self.x))
        return spectra, errors


def refit(bands: Bands, mix: Floats, guess: Floats) -> tuple[Floats, Floats]:
    """Fit the model from a guess at the voices' spectra, and return `Model.voices`.

    A variance is shared by `BLOCK` bins and smoothed over several such blocks. That stops it from following the
    voice's own errors, and ties the bins together.
    """
    x = bands.forward(mix)
    scale = whiten(x)
    variances = np.full((len(x) // BLOCK, x.shape[1], guess.shape[3] + 1, WIDTH), NOISE_VARIANCE, np.float32)
    model = Model(x, variances, identities(x, guess.shape[3] + 1))

    def start(part: slice) -> None:
        variances[:, part, :-1] = smooth(power(guess[:, part] / scale, BLOCK)) + np.float32(LEAST_VARIANCE)

    def update(wanted: Floats, part: slice) -> None:
        np.add(smooth(wanted[:, part]), np.float32(LEAST_VARIANCE), out=variances[:, part])
        variances[:, part, -1] = NOISE_VARIANCE

    by_frames(start, x.shape[1], guess[:, 0].size)
    for iteration in range(ROUNDS):
        wanted = model.improve()
        if iteration >= ROUNDS_ON_THE_GUESS:
            by_frames(functools.partial(update, wanted), x.shape[1], variances[:, 0].size)
    spectra, errors = model.voices()
    in_parts(np.multiply, (spectra, scale, spectra))
    errors *= np.square(scale).reshape(len(errors), BLOCK, 1, 1, WIDTH).mean(axis=1)
    return spectra, errors


@inlined
def _precision(variances: Lanes, covariances: Lanes, out: Lanes, work: Lanes, mics: int) -> None:
    """out = Σ⁻¹."""
    clear(out, mics)
    for n in range(len(variances)):
        add(out, variances[n], covariances[n], mics)
    invert(out, work, mics)


@kernel
def _improve(
    packed: Floats, variances: Floats, covariances: Floats, wanted: Floats, known: int, size: tuple[int, ...]
) -> None:
    """One multiplicative step of the likelihood.

    With z = Σ⁻¹x, the gradient in Rₙ is A - B, where A = Σₜ vₙ z zᴴ and B = Σₜ vₙ Σ⁻¹. The step is R ← K R Kᴴ with
    K = I + (A + B)⁻¹(A - B). It keeps R positive, and unlike EM it turns a nearly singular R as fast as any other.
    """
    x, variance, covariance, want = lanes(packed), lanes(variances), lanes(covariances), lanes(wanted)
    mics, classes, frames, block = len(size), covariance.shape[1], x.shape[1], len(x) // len(variance)
    old, seen, expected = scratch(classes, mics, mics), scratch(classes, mics, mics), scratch(classes, mics, mics)
    precision, point, z, work = scratch(mics, mics), scratch(mics, mics), scratch(2, mics), scratch(2, mics)
    heap = np.zeros((frames, classes, 2, WIDTH), np.float32)  # too large for a thread's stack
    turn, sums = scratch(mics, 2, mics), lanes(heap)
    loading = scratch(mics)
    for step in range(len(x)):
        v, keep = variance[step // block], splat(1.0 if step % block else 0.0)
        for n in range(classes):
            clear(seen[n], mics)
            clear(expected[n], mics)
            clear(old[n], mics)
            add(old[n], splat(1.0), covariance[step, n], mics)
        for t in range(frames):
            _precision(v[t], old, precision, work, mics)
            times(precision, x[step, t], z, mics)
            outer(z, point, mics)
            for n in range(classes):
                above = inner(old[n], point, mics) + keep * sums[t, n, 0]
                below = inner(old[n], precision, mics) + keep * sums[t, n, 1]
                sums[t, n, 0], sums[t, n, 1] = above, below
                if step % block == block - 1:
                    want[step // block, t, n] = v[t, n] * larger(above, splat(0.0)) / larger(below, splat(1e-12))
                add(seen[n], v[t, n], point, mics)
                add(expected[n], v[t, n], precision, mics)
        for n in range(known, classes):
            add(expected[n], splat(1.0), seen[n], mics)  # now A + B, and K = 2 (A + B)⁻¹ A
            for i in range(mics):
                loading[i] = LOADING * expected[n, i, i] + 1e-12
            factor(expected[n], loading, mics)
            for i in range(mics):
                for j in range(mics):
                    work[0, j], work[1, j] = splat(1.0 if j == i else 0.0), splat(0.0)
                solve(expected[n], work, mics)
                times(seen[n], work, turn[i], mics)  # column i of Kᴴ / 2
            new = covariance[step, n]
            for j in range(mics):
                times(old[n], turn[j], z, mics)
                for i in range(j + 1):
                    real, imaginary = dot(turn[i], z, mics)
                    new[j, i] = 4.0 * imaginary
                    new[i, j] = 4.0 * real
            spread = LEAST_SPREAD * (larger(trace(new, mics), splat(0.0)) + 1e-3)
            rounding = 4.0 * ROUNDING * trace(old[n], mics)
            for i in range(mics):
                new[i, i] += spread + rounding * dot(turn[i], turn[i], mics)[0]


@kernel
def _filter(
    packed: Floats, variances: Floats, covariances: Floats, spectra: Floats, errors: Floats, size: tuple[int, ...]
) -> None:
    """The mean and variance of each voice at the first microphone, given the mixture."""
    x, variance, covariance = lanes(packed), lanes(variances), lanes(covariances)
    spectrum, error = lanes(spectra), lanes(errors)
    mics, block = len(size), len(x) // len(variance)
    precision, weights, work = scratch(mics, mics), scratch(2, mics), scratch(2, mics)
    for step in range(len(x)):
        for t in range(x.shape[1]):
            v = variance[step // block, t]
            _precision(v, covariance[step], precision, work, mics)
            for n in range(error.shape[2]):
                column(covariance[step, n], 0, work, mics)
                times(precision, work, weights, mics)
                real, imaginary = dot(weights, x[step, t], mics)
                spectrum[step, t, 0, n], spectrum[step, t, 1, n] = v[n] * real, v[n] * imaginary
                residue = work[0, 0] - v[n] * dot(weights, work, mics)[0]
                error[step // block, t, n] += larger(v[n] * residue, splat(0.0)) / block
