"""The network's sizes and framing, which training and inference share. `docs/model.md` draws it."""

import numpy as np

from unbabble.dsp.arrays import Spectra
from unbabble.dsp.stft import Stft, fast_size

HOP_SECONDS = 0.016
HOPS_PER_FRAME = 3
BINS = 384  # up to 8 kHz, at any sample rate
POWER_FLOOR = 1e-20  # digital silence, kept clear of denormal numbers
RELATIVE_FLOOR = 1e-7  # the network sees 70 dB below the running level
LEVEL_FRAMES = 100  # time constant of the running level and the running spectrum

WIDTH, HIDDEN = 256, 384
TRUNK_DILATIONS = (1, 3, 9)  # one stage of the trunk
MEMORY_FRAMES = (125, 30, 190)  # time constant of each stage's memory; the first stage also hears the enrolment
MEMORY_WIDTH = 128
SLOTS, VOICE_WIDTH = 32, 128

BANDS, BAND_BINS = 32, 5  # the fine stage covers the lowest 3.3 kHz
FINE_BINS = BANDS * BAND_BINS
BAND_WIDTH = 64
BAND_MAPS = 6  # per bin: two of level, and the turn of phase from the last frame and to the next bin
BAND_SUMMARY, BAND_HINT = 8, 16  # numbers per band that go to the trunk, and come back
FILTER_TERMS = 10  # per bin: the mask, a quarter turn, and four complex neighbours

# Anyone speaks; the voice speaks; someone else speaks alone; two speak at once.
DETECTORS = SPEECH, VOICE, STRANGER, OVERLAP = range(4)


def framing(rate: int, lookahead: bool) -> Stft:
    """An STFT at the recording's own rate whose bins and frames fall where the network expects them."""
    hop = fast_size(rate * HOP_SECONDS)
    size = HOPS_PER_FRAME * hop
    return Stft.hann(size, hop, power=0.5) if lookahead else Stft.low_delay(size, hop)


def widened(spectra: Spectra) -> Spectra:
    """With silence up to 8 kHz, where the recording's rate is too low to reach it."""
    if spectra.shape[2] >= BINS:
        return spectra
    wide = np.zeros((*spectra.shape[:2], BINS), np.complex64)
    wide[:, :, : spectra.shape[2]] = spectra
    return wide
