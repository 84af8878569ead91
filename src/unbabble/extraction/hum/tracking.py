"""The drifting phase and the amplitudes of a set of harmonics, from phasors that speech covers much of the time.

Arrays are (tones, frames). Each phasor is weighed by the inverse power of the other sound in it, so the fit rests on
the moments when a tone is bare. Harmonics share one phase, so any that is bare steers them all.
"""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Reals = NDArray[np.float64]
Phasors = NDArray[np.complex128]
Orders = NDArray[np.intp]

SEGMENT, OFFSETS = 32, 61  # frames and trial frequencies of the first search
PHASE_KNOT, AMPLITUDE_KNOT = 12, 64  # frames
DRIFTS = np.array([2e-6, 2e-5, 2e-4, 2e-3])  # changes of frequency in a second, as a share of it; the likeliest is used
SWELL = 0.1  # how far an amplitude is expected to stray from its mean
ITERATIONS = 2
# A tone's coherent power over what chance gives. A lone tone's phase is fitted to it alone, which flatters it.
SIGNIFICANT, SIGNIFICANT_ALONE = 9.0, 15.0


@dataclass(frozen=True, eq=False)
class Hum:
    """Tones that share one drifting phase."""

    fundamental: float  # Hz, on average
    harmonics: Orders
    phase: Reals  # (frames,): of the fundamental, in radians
    amplitudes: Phasors
    observed: Phasors
    noise: Reals  # (tones,): the power beside each tone where it is bare
    drift: float  # radians per frame per frame

    @property
    def hertz(self) -> Reals:
        return np.asarray(self.fundamental * self.harmonics, float)

    @property
    def phasors(self) -> Phasors:
        return np.asarray(self.amplitudes * turned(self.harmonics[:, None] * self.phase))

    @property
    def power(self) -> Reals:
        """(frames,)."""
        power: Reals = squared(self.amplitudes).sum(axis=0) / 2
        return power


def track(observed: Phasors, fundamental: float, harmonics: Orders, seconds: float) -> Hum | None:
    """Those of the harmonics that are really there, by reweighted least squares. Frames are `seconds` apart."""
    frames, orders, turn = observed.shape[1], harmonics[:, None], 2 * np.pi * fundamental * seconds
    carrier = turn * np.arange(frames)
    baseband = observed * turned(-orders * carrier)
    weights = first_weights = _first_weights(baseband)
    reach = 2 * np.pi * seconds * min(0.01 * fundamental + 2 / harmonics.sum(), 12 / np.median(harmonics))
    phase = _first_phase(baseband, weights, orders, reach)
    for _ in range(ITERATIONS):
        steady = baseband * turned(-orders * phase)
        mean = (weights * steady).sum(axis=1, keepdims=True) / weights.sum(axis=1, keepdims=True)
        # Gauss-Newton: an error in the phase shows at right angles to each amplitude.
        information = (weights * (orders**2 * squared(mean))).sum(axis=0) + 1e-9
        pull = (weights * (steady * (orders * mean.conj())).imag).sum(axis=0)
        phase, drift = _smooth_phase(phase + pull / information, information, DRIFTS * turn * seconds)
        steady = baseband * turned(-orders * phase)
        amplitudes = _amplitudes(steady, weights)
        weights, noise = _weights(squared(steady - amplitudes), squared(mean))
    # By the first weights, since the later ones favour whatever agrees with the fit.
    significance = squared((first_weights * steady).sum(axis=1)) / (squared(first_weights * steady).sum(axis=1) + 1e-30)
    real = significance > (SIGNIFICANT if (significance > SIGNIFICANT).sum() > 2 else SIGNIFICANT_ALONE)
    if not real.any():
        return None
    common = int(np.gcd.reduce(harmonics[real]))
    phase = common * (carrier + phase)
    hertz = float(phase[-1] - phase[0]) / (2 * np.pi * seconds * (frames - 1))
    amplitudes = _amplitudes(steady[real], weights[real])
    return Hum(hertz, harmonics[real] // common, phase, amplitudes, observed[real], noise[real], common * drift)


def _first_weights(baseband: Phasors) -> Reals:
    """With no model yet, other sound shows as a quick change, or as a level over the usual."""
    power = squared(baseband)
    level, change = _low_quantile(power), squared(np.diff(baseband, prepend=baseband[:, 1:2]))
    return _weights(change / 2 + np.square(np.sqrt(power) - np.sqrt(level)), level)[0]


def _weights(errors: Reals, power: Reals) -> tuple[Reals, Reals]:
    """The inverse power of other sound, and that power's floor, which keeps a lucky frame from outweighing all."""
    errors = moving_mean(errors, 3)
    floor = _low_quantile(errors) + 1e-4 * power + 1e-30
    return 1 / (errors + floor), floor[:, 0]


def _first_phase(baseband: Phasors, weights: Reals, orders: Orders, reach: float) -> Reals:
    """The likeliest path of frequency from segment to segment (Viterbi), within `reach` radians per frame."""
    frames, offsets = baseband.shape[1], np.linspace(-reach, reach, OFFSETS)
    starts = np.linspace(0, frames - SEGMENT, 2 * frames // SEGMENT).astype(int)
    cells, window = starts[:, None] + np.arange(SEGMENT), np.hanning(SEGMENT + 2)[1:-1]
    # (tones, SEGMENT, OFFSETS): a Fourier transform at each harmonic of each trial frequency.
    probes = turned(-np.arange(SEGMENT)[:, None] * (orders * offsets)[:, None])
    totals = np.sqrt(weights[:, cells] @ window**2)[..., None]
    segments = ((weights * baseband)[:, cells] * (window / totals)).astype(np.complex64)
    scores = np.log1p(squared(segments @ probes)).sum(axis=0)  # the logarithm keeps one vowel from leading
    jumps = np.abs(offsets[:, None] - offsets) * np.sqrt(np.square(orders).sum()) * SEGMENT / (2 * np.pi)
    best, origins = scores[0].astype(float), []
    for score in scores[1:]:
        arrivals = best - jumps
        origins.append(arrivals.argmax(axis=1))
        best = arrivals.max(axis=1) + score
    path = [best.argmax()]
    for origin in reversed(origins):
        path.append(origin[path[-1]])
    phase = np.cumsum(np.interp(np.arange(frames), starts + SEGMENT / 2, offsets[path[::-1]]))
    # What the grid left shows as a slow turn of every amplitude.
    splines = _splines(frames, SEGMENT // 2)
    local = (weights * baseband * turned(-orders * phase)) @ splines / np.sqrt(weights @ splines)
    steps = local[:, 1:] * local[:, :-1].conj()
    trust = orders**2 * np.minimum(squared(local[:, 1:]), squared(local[:, :-1])) + 1e-9
    turns = (trust * np.angle(steps) / orders).sum(axis=0) / trust.sum(axis=0)
    refined: Reals = phase + splines @ np.cumsum([0, *turns])
    return refined


def _smooth_phase(rough: Reals, information: Reals, drifts: Reals) -> tuple[Reals, float]:
    """A penalised spline through the phase, as stiff as makes it likeliest, and the drift that this assumes."""
    splines = _splines(len(rough), PHASE_KNOT)
    bends = np.diff(np.eye(splines.shape[1]), 2, axis=0)
    stiffness = np.minimum(1 / np.square(drifts * PHASE_KNOT**2), 1e9 * information.mean())
    normal = (splines.T * information) @ splines + stiffness[:, None, None] * (bends.T @ bends)
    knots = np.linalg.solve(normal, (information * rough) @ splines)
    phases = knots @ splines.T
    misfit = np.square(phases - rough) @ information + stiffness * np.square(knots @ bends.T).sum(axis=1)
    best = np.argmin(misfit + np.linalg.slogdet(normal)[1] - len(bends) * np.log(stiffness))
    return phases[best], float(drifts[best])


def _amplitudes(steady: Phasors, weights: Reals) -> Phasors:
    """Each tone's mean, and its slow swell as far as that is well measured."""
    splines = _splines(steady.shape[1], AMPLITUDE_KNOT)
    sums, totals = (weights * steady) @ splines, weights @ splines
    mean = sums.sum(axis=1, keepdims=True) / totals.sum(axis=1, keepdims=True)
    prior = 1 / (SWELL**2 * squared(mean) + 1e-30)
    amplitudes: Phasors = ((sums + prior * mean) / (totals + prior)) @ splines.T
    return amplitudes


def turned(angles: NDArray[Any]) -> NDArray[Any]:
    """exp(i * angles), by float32's much faster sine."""
    cycles = angles / (2 * np.pi)
    near = ((cycles - np.rint(cycles)) * (2 * np.pi)).astype(np.float32)
    phasors = np.empty(near.shape, np.complex64)
    phasors.real, phasors.imag = np.cos(near), np.sin(near)
    return phasors


def squared(phasors: Phasors) -> Reals:
    return np.square(phasors.real) + np.square(phasors.imag)


def moving_mean(values: Reals, width: int) -> Reals:
    """Along each row, over an odd number of frames."""
    frames, half = values.shape[1], width // 2
    padded = np.hstack([values[:, :half], values, values[:, -half:]])
    return np.asarray(sum(padded[:, k : k + frames] for k in range(width)) / width)


def _low_quantile(values: Reals) -> Reals:
    rank = values.shape[1] // 5
    return np.partition(values, rank)[:, rank, None]


@functools.lru_cache(maxsize=12)
def _splines(frames: int, knot: int) -> Reals:
    """(frames, knots): quadratic B-splines, about `knot` frames apart."""
    pieces = -(-frames // knot)
    distance = np.abs(np.linspace(0, pieces, frames)[:, None] + 0.5 - np.arange(pieces + 2))
    splines: Reals = np.where(distance < 0.5, 0.75 - distance**2, 0.5 * np.maximum(1.5 - distance, 0) ** 2)
    return splines
