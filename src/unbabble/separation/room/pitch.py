"""Sorts the lowest harmonics by the pitch of the higher ones.

Under 500 Hz microphones hardly tell places apart, like voices crowd into the same few bins, and most of their power
lies there. Above it the masks are sound. The envelope of a voice's upper harmonics beats at its pitch, so the
envelope's spectrum says in which low bins that voice lies at each moment.
"""

from typing import cast

import numpy as np

from unbabble.dsp.arrays import Floats, Spectra
from unbabble.dsp.kernels.lanes import WIDTH
from unbabble.dsp.kernels.packed import power
from unbabble.dsp.pool import side_by_side
from unbabble.dsp.stft import Stft
from unbabble.separation.bands import Bands, identities, in_parts, size_of, whiten
from unbabble.separation.microphones import FIRST_MICS
from unbabble.separation.room.clustering import cluster

STFT = Stft.hann(2048, 512)
LOW = Bands(STFT, steps=4, first=8)  # 60 to 560 Hz
UPPER = slice(58, 384)  # 450 Hz to 3 kHz
ENVELOPE_SIZE = 512  # samples of the envelope in each frame
LEAST_PRIOR = 0.02
ROUNDS = 8


def sort_fundamentals(mix: Floats, guess: Floats) -> Floats:
    """`guess`, (voices, samples) at 16 kHz, with its lowest bins shared out anew."""
    spectra = STFT.forward(guess)
    beats = np.concatenate(side_by_side(_beats, list(spectra)), axis=2)
    priors = beats / beats.sum(axis=2, keepdims=True) + np.float32(LEAST_PRIOR)
    x = LOW.forward(mix[:FIRST_MICS])
    scale, weights = whiten(x), np.ones((*x.shape[:2], WIDTH), np.float32)
    covariances, masks, likelihoods = identities(x, len(guess)), np.zeros_like(priors), np.empty_like(weights)
    for _ in range(ROUNDS):
        in_parts(cluster, (x, weights, priors, covariances, masks, likelihoods), 1e-3, size_of(x))
    change = masks[:, :, None] * (x[:, :, :, :1] * scale) - LOW.packed(spectra)
    return guess + LOW.inverse(change, mix.shape[1])


def _beats(spectra: Spectra) -> Floats:
    """The spectrum of one voice's envelope. The frames are windowed already, and so their envelopes are."""
    envelopes = np.abs(np.fft.ifft(spectra[None, :, UPPER], ENVELOPE_SIZE, norm="ortho"))
    return np.sqrt(power(LOW.packed(cast(Spectra, np.fft.rfft(envelopes, norm="ortho"))))) + np.float32(1e-12)
