"""The speaker network's sizes and input, which training and inference share. `docs/model.md` draws it."""

import numpy as np

from unbabble.dsp.arrays import Floats
from unbabble.dsp.stft import Stft

RATE = 16_000
STFT = Stft.hann(640, 256)
HOPS = 2  # per frame of the network
FRAME = HOPS * STFT.hop  # samples: 32 ms

BANDS, BAND_MELS = 32, 3
MAPS = 2  # log power against the running level, and against the running spectrum
LEVEL_HOPS = 100  # time constant of both
RELATIVE_FLOOR = 1e-5  # the network sees 50 dB below the running level, and so is blind to a codec's silence
BAND_BLOCKS, BAND_SUMMARY = 3, 16
DILATIONS = (1, 2, 4, 1, 2, 4)
REACH = BAND_BLOCKS + sum(DILATIONS)  # frames to each side
EMBEDDING = 128

# Someone speaks; two speak at once; someone laughs, sings or the like.
DETECTORS = SPEECH, OVERLAP, WORDLESS = range(3)
PERSON = OVERLAP  # in the small form: any sound of a person


def mel_bank() -> Floats:
    """(bins, mels): triangles from 60 Hz to 7.6 kHz."""
    mels = np.log1p(np.linspace(0, RATE / 2, STFT.bins) / 700)
    centres, step = np.linspace(np.log1p(60 / 700), np.log1p(7600 / 700), BANDS * BAND_MELS, retstep=True)
    return np.maximum(0, 1 - np.abs(mels[:, None] - centres) / (1.2 * step)).astype(np.float32)
