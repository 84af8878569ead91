"""The filters of ITU-R BS.1770-4: K-weighting, and the interpolator that finds true peaks."""

import functools
import math

import numpy as np
from numpy.typing import NDArray

from unbabble.dsp.arrays import Floats
from unbabble.dsp.kernels.compiled import kernel

Powers = NDArray[np.float64]

PHASES, TAPS = 8, 32  # of the interpolator that finds peaks between samples
NEAR_PEAK = 0.5  # of a true peak, the least that a sample beside it has in any sound but a test signal


def k_weighting(rate: int) -> NDArray[np.float64]:
    """(b0, b1, b2, a1, a2) of the shelf and the high-pass, from analogue filters that give the standard's at 48 kHz."""
    sections = []
    for hertz, quality, high in ((1681.9745, 0.70717524, 10 ** (3.99984385 / 20)), (38.135471, 0.50032704, None)):
        k = math.tan(math.pi * hertz / rate)
        a0 = 1 + k / quality + k * k
        if high is None:
            b = [a0, -2 * a0, a0]
        else:
            middle = high**0.49966677 * k / quality
            b = [high + middle + k * k, 2 * (k * k - high), high - middle + k * k]
        sections.append(np.array([*b, 2 * (k * k - 1), 1 - k / quality + k * k]) / a0)
    return np.array(sections)


@functools.cache
def interpolator() -> Floats:
    """(phases, taps) of a Kaiser-windowed sinc, for the points from one sample up to the next."""
    distance = np.arange(1 - TAPS // 2, TAPS // 2 + 1) - np.arange(PHASES)[:, None] / PHASES
    window = np.i0(6 * np.sqrt(1 - (2 * distance / TAPS) ** 2)) / np.i0(6)
    table: Floats = (np.sinc(distance) * window).astype(np.float32)
    return table


@kernel
def add_weighted_squares(audio: Floats, filters: Powers, state: Powers, hop: int, filled: int, sums: Powers) -> None:
    b0, b1, b2, a1, a2 = filters[0]
    d0, d1, d2, c1, c2 = filters[1]
    s0, s1, s2, s3 = state
    for step in range(len(sums)):
        total = 0.0
        for n in range(max(step * hop - filled, 0), min((step + 1) * hop - filled, len(audio))):
            x = audio[n] + 1e-20  # in digital silence the states would decay into slow denormal numbers
            y = b0 * x + s0
            s0, s1 = b1 * x - a1 * y + s1, b2 * x - a2 * y
            z = d0 * y + s2
            s2, s3 = d1 * y - c1 * z + s3, d2 * y - c2 * z
            total += z * z
        sums[step] += total
    state[0], state[1], state[2], state[3] = s0, s1, s2, s3


@kernel
def raise_to_true_peaks(audio: Floats, hop: int, table: Floats, peaks: Floats) -> None:
    """Raise each hop's peak to that of the wave between its samples. `audio` has half of `TAPS` more on both sides."""
    for k in range(len(peaks)):
        first, peak = k * hop + TAPS // 2, peaks[k]
        for n in range(first, first + hop):
            peak = max(peak, abs(audio[np.uint64(n)]))
        for n in range(first, first + hop):
            before, here = audio[np.uint64(n - 1)], audio[np.uint64(n)]
            after, later = audio[np.uint64(n + 1)], audio[np.uint64(n + 2)]
            # A crest lies beside a sample at which the wave turns.
            turns = (here - before) * (after - here) <= 0 or (after - here) * (later - after) <= 0
            if turns and max(abs(here), abs(after)) > NEAR_PEAK * peak:
                for phase in range(1, PHASES):
                    value = np.float32(0)
                    for tap in range(TAPS):
                        value += audio[np.uint64(n + 1 - TAPS // 2 + tap)] * table[phase, tap]
                    peak = max(peak, abs(value))
        peaks[k] = peak
