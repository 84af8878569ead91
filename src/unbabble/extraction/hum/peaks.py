"""Where tones may be: the peaks that a recording's quietest moments have in common."""

import numpy as np
from numpy.typing import NDArray

from unbabble.dsp.arrays import Floats
from unbabble.dsp.stft import fast_size

Reals = NDArray[np.float64]

FRAME_HOPS = 6  # about 0.2 s: bins 5 Hz apart, and short enough for a pause
MOST_FRAMES = 16
SIDE = 4  # bins from a peak to the floor that it is held against, short of the mains' next harmonic
PROMINENCE = 6.0  # dB
FLICKER = 4.5  # dB from a peak's usual height to its low ones; the notes of music come and go
LOWEST, LEAST_GAP = 45.0, 35.0  # Hz
MOST_TONES = 48
MAINS, MAINS_RANGE = np.array([50.0, 60.0]), 0.02
RANGE = 10 ** (-30 / 10)  # of the strongest peak; fainter ones are too often its multiples by chance
FILLED_TO = 1500.0  # Hz; up to here speech can hide a harmonic even from the quietest frames


def spectral_peaks(hops: Floats, powers: Reals, rate: int) -> tuple[Reals, Reals]:
    """The frequency and power of each, the strongest first. `hops` is (hops, samples), and `powers` their power."""
    loudness = np.convolve(powers, np.hanning(FRAME_HOPS + 2)[1:-1], "valid")
    loudness[np.convolve(powers == 0, np.ones(FRAME_HOPS), "valid") > 0] = np.inf  # digital silence hides any hum
    parts = np.array_split(np.arange(len(loudness)), min(MOST_FRAMES, len(loudness) // (2 * FRAME_HOPS)))
    starts = np.array([part[loudness[part].argmin()] for part in parts])
    starts = starts[np.isfinite(loudness[starts])]
    if len(starts) < len(parts) / 2:
        return np.zeros(0), np.zeros(0)
    size = fast_size(FRAME_HOPS * hops.shape[1])
    frames = hops[starts[:, None] + np.arange(FRAME_HOPS)].reshape(len(starts), -1)[:, :size]
    frames *= np.square(np.sin(np.arange(size, dtype=np.float32) * np.float32(np.pi / size)))
    each = 20 * np.log10(np.abs(np.fft.rfft(frames, norm="ortho")) + np.float32(1e-20))
    decibels = each.mean(axis=0).astype(float)
    floor = np.convolve(decibels, np.ones(3) / 3, "same")
    bins = np.arange(SIDE + 1, len(decibels) - SIDE - 2)
    bins = bins[decibels[bins] > (floor[bins - SIDE] + floor[bins + SIDE]) / 2 + PROMINENCE]
    bins = bins[(decibels[bins] > decibels[bins - 1]) & (decibels[bins] >= decibels[bins + 1])]
    heights = np.sort(np.maximum.reduce([each[:, bins + k] for k in (-1, 0, 1)]), axis=0)
    steady = heights[len(each) // 2] - heights[len(each) // 8] < FLICKER
    below, peak, above = decibels[bins - 1], decibels[bins], decibels[bins + 1]
    hertz = (bins + (above - below) / (2 * (2 * peak - above - below))) * rate / size
    if not _has_mains(hertz):  # which may swell, as someone moves near a cable
        hertz, peak = hertz[steady], peak[steady]
    chosen: list[int] = []
    for k in np.argsort(-peak)[: 2 * MOST_TONES]:
        if hertz[k] > LOWEST and len(chosen) < MOST_TONES and (np.abs(hertz[chosen] - hertz[k]) > LEAST_GAP).all():
            chosen.append(k)
    return hertz[chosen], 10 ** (peak[chosen] / 10) * 8 / size


def _has_mains(hertz: Reals) -> bool:
    """At least three of the first six harmonics are there."""
    harmonics = np.outer(MAINS, np.arange(1, 7))[..., None]
    return bool((np.abs(hertz - harmonics) < 1 + 0.005 * harmonics).sum(axis=(1, 2)).max() >= 3)


def harmonic_series(peaks: Reals, levels: Reals) -> tuple[float, NDArray[np.intp]]:
    """The series through the first peak that explains most of the others: its fundamental, and harmonics to try."""
    peaks = peaks[levels > RANGE * levels[0]]
    divisors = np.arange(1, peaks[0] // LOWEST + 1)
    trials = ((peaks[0] + np.linspace(-1.5, 1.5, 31)) / divisors[:, None]).reshape(-1, 1)
    harmonics, tolerance = np.rint(peaks / trials), 2 + 0.001 * peaks  # drift blurs the higher peaks
    fits = np.maximum(1 - np.square((peaks - harmonics * trials) / tolerance), 0)
    by_chance = 2 * tolerance.sum() / trials[:, 0]
    best = (fits.sum(axis=1) - by_chance - 0.7 * (harmonics[:, 0] > 1)).argmax()
    members = fits[best] > 0
    found = harmonics[best, members]
    fundamental = float(found @ peaks[members] / (found @ found))
    hidden = np.arange(1, min(1.5 * found.max(), FILLED_TO / fundamental) if len(found) > 2 else 1)
    return fundamental, np.union1d(found, hidden).astype(np.intp)
