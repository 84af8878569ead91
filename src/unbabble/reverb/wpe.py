"""Weighted prediction error: the late echo is what the past predicts, so it is predicted and subtracted.

Yoshioka and Nakatani, "Generalization of multi-channel linear prediction methods for blind MIMO impulse response
shortening", IEEE TASLP 2012. Here the filters have a prior that decays as a room does, and there is one for each path.
"""

import itertools

import numpy as np

from unbabble.dsp.arrays import Floats, Spectra
from unbabble.dsp.kernels.lanes import WIDTH
from unbabble.dsp.kernels.packed import pack, power, smooth, unpack
from unbabble.dsp.pool import side_by_side
from unbabble.reverb.framing import DELAY
from unbabble.reverb.prediction import fit, margin, subtract_echo

TAPS = {1: 33, 2: 24, 3: 18, 4: 15}  # by the number of microphones: with more, a shorter past holds the same echo
MAX_MICROPHONES = max(TAPS)
BAND = 128  # bins, 2.7 kHz
TOP = 9 * BAND  # 24 kHz; what lies above is left as it is
TREBLE = ((BAND, 4 * BAND), (1.0, 0.4))  # the share of the taps, by a band's first bin: the treble dies away sooner
ITERATIONS = (2, 3)  # for one microphone, where a third gains nothing, and for several
PRECISION, GROWTH = 1.0, 1.2  # of the first tap's prior, and its factor from each tap to the next
LOADING = 5e-5  # of the diagonal, to outweigh float32's rounding
LEAST_VARIANCE = 2e-3  # of a bin's mean power, so that a few near-silent frames do not decide the filter
MUTED = 1e-9  # of the same: a gate or an edit, which says nothing of the room
LOUDEST = 2.0  # the most power that may come out, over what went in


def remove_late_echo(spectra: Spectra, shares: Floats) -> None:
    """Dry (microphones, frames, bins) in place. `shares` is (paths, frames); a frame on no path is left as it is."""
    top = min(spectra.shape[2] // WIDTH * WIDTH, TOP)
    side_by_side(lambda bins: _dry_band(spectra, shares, *bins), list(itertools.pairwise([*range(0, top, BAND), top])))


def _dry_band(spectra: Spectra, shares: Floats, low: int, high: int) -> None:
    microphones, frames, _ = spectra.shape
    taps = round(TAPS[microphones] * np.interp(low, *TREBLE))
    edge = margin(DELAY, taps)
    x = np.zeros(((high - low) // WIDTH, frames + 2 * edge, 2, microphones, WIDTH), np.float32)
    pack(spectra, x, low, edge)
    scale = np.sqrt(power(x).mean(axis=1, keepdims=True))[:, :, None] + np.float32(1e-18)  # so that gains do not matter
    x /= scale
    shares, precision = np.pad(shares, ((0, 0), (edge, edge))), PRECISION * GROWTH ** np.arange(taps, dtype=np.float32)
    heard = variance = _variance(x)
    present, dry = heard > MUTED, np.empty_like(x)
    for _ in range(ITERATIONS[microphones > 1]):
        filters = fit(x, present / (variance + np.float32(LEAST_VARIANCE)), shares, DELAY, precision, LOADING)
        subtract_echo(x, filters, shares, DELAY, dry)
        variance = _variance(dry)
    # A filter goes on predicting echo where it has been cut off, or where somebody else has begun to speak.
    dry *= np.sqrt(np.minimum(LOUDEST * heard / (variance + np.float32(1e-20)), 1))[:, :, None, None]
    dry *= scale
    unpack(dry, spectra, low, edge)


def _variance(packed: Floats) -> Floats:
    """The power, (steps, frames, WIDTH), averaged over the microphones and over neighbouring bins."""
    return smooth(power(packed).mean(axis=2))
