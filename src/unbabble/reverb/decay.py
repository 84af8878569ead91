"""The decay time (RT60), from the sound alone. Nothing dies away faster than the room lets it, so the steepest of the
lasting falls in level are the room's.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from unbabble.dsp.arrays import Spectra
from unbabble.reverb.framing import HOP

LOWEST = 8  # bins of the speech band that are left out: under 330 Hz a room rings in single modes
BAND = 22  # bins, 460 Hz, whose power is added to even out the echo's own ripple
LENGTHS = (8, 12, 18, 27, 40)  # frames over which a fall is measured: the shortest that gives FALL
FALL = 18  # decibels
RANGE = 0.4  # of the way from the peaks down to the noise, if that is less: noise flattens a longer fall
LEAD = 3  # frames before those, in which the direct sound ends
FLOOR_QUANTILE, ABOVE_FLOOR = 0.03, 3  # a fall must end so many decibels over the noise
STEEPEST = 0.03  # the share of the falls that are taken to be free decay
LEAST_FALLS = 30


def decay_time(spectra: Spectra) -> float | None:
    """Seconds for the sound to fall by 60 dB, from (frames, bins) of the speech band. None if it seldom falls.

    Speech itself takes about 0.2 s to end, so less than that cannot be measured.
    """
    bands = (spectra.shape[1] - LOWEST) // BAND
    powers = np.square(np.abs(spectra[:, LOWEST : LOWEST + bands * BAND]))
    powers /= np.median(powers[::4], axis=0) + 1e-4 * powers.mean(axis=0) + np.float32(1e-30)
    levels = 10 * np.log10(powers.reshape(len(powers), bands, BAND).mean(axis=2) + 1e-9)
    floors, slope = np.quantile(levels, FLOOR_QUANTILE, axis=0), 0.0
    wanted = min(FALL, RANGE * float(np.max(np.quantile(levels, 0.95, axis=0) - floors)))
    for length in (length for length in LENGTHS if LEAD + length <= len(levels)):
        stretches, time = sliding_window_view(levels, LEAD + length, axis=0), np.arange(length) - (length - 1) / 2
        falls = stretches[(stretches[..., LEAD] < stretches[..., 0]) & (stretches[..., -1] > floors + ABOVE_FLOOR)]
        if len(falls) < LEAST_FALLS:
            break
        slope = -float(np.quantile(falls[:, LEAD:] @ time / (time @ time), STEEPEST))
        if slope * length > wanted:
            break
    return 60 * HOP / slope if slope * LENGTHS[-1] > FALL / 4 else None
