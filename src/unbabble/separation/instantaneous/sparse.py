"""An instantaneous mixture that no matrix can undo: too few channels, or too much noise.

Few voices sound at any one point of the spectrogram. With the mixing matrix known, the full-rank model finds their
variances there, and its Wiener filter changes from point to point.
"""

import numpy as np

from unbabble.dsp.arrays import Floats
from unbabble.dsp.kernels.lanes import WIDTH
from unbabble.dsp.kernels.packed import power, smooth
from unbabble.dsp.stft import fast_size
from unbabble.separation.bands import Bands, identities
from unbabble.separation.full_rank import LEAST_SPREAD, Model
from unbabble.separation.microphones import Doubles

WINDOW_SECONDS = 0.08
ROUNDS = 24
NOISE_VARIANCE = 0.1


def unmix(mix: Floats, rate: int, mixing: Doubles) -> Floats:
    """The (voices, samples) s of which `mix` is `mixing @ s` plus steady noise."""
    mics = len(mixing)
    # Whitened so that the columns lie far apart, and turned so that the first channel hears every one of them.
    columns = mixing / np.linalg.norm(mixing, axis=0)
    strengths, axes = np.linalg.eigh(columns @ columns.T)
    whitener = (axes / np.sqrt(np.abs(strengths) + 1e-4)).T
    units = whitener @ mixing / np.linalg.norm(whitener @ mixing, axis=0)
    turns = np.linalg.qr(np.random.default_rng(0).standard_normal((64, mics, mics)))[0]
    turn = turns[np.abs(turns[:, 0] @ units).min(axis=1).argmax()]
    whitener, units = turn @ whitener, (turn @ units).T
    known = np.triu(units[:, :, None] * units[:, None]) + LEAST_SPREAD * np.eye(mics)
    size = 2 * WIDTH * fast_size(rate * WINDOW_SECONDS / (2 * WIDTH))
    bands = Bands.whole(size, size // 4)
    heard = bands.inverse(_filtered(bands.forward(whitener.astype(np.float32) @ mix), known), mix.shape[1])
    heard /= (whitener[0] @ mixing)[:, None].astype(np.float32)
    return heard


def _filtered(x: Floats, known: Doubles) -> Floats:
    voices, powers = len(known), power(x).mean(axis=2, keepdims=True)
    usual = powers.mean(axis=1, keepdims=True) + np.float32(1e-12)
    scale = np.sqrt(usual)[:, :, None]
    x /= scale
    model = Model(x, np.repeat(powers / usual + np.float32(1e-6), voices + 1, axis=2), identities(x, voices + 1))
    model.covariances[:, :voices] = known[..., None]
    model.variances[:, :, -1] = NOISE_VARIANCE
    for _ in range(ROUNDS):
        wanted = smooth(np.sqrt(model.improve(voices) * model.variances))
        model.variances = wanted * np.float32(0.5) + np.float32(1e-6)
        wanted *= np.float32(0.25)
        model.variances[:, 1:] += wanted[:, :-1]
        model.variances[:, :-1] += wanted[:, 1:]
        model.variances[:, :, -1] = NOISE_VARIANCE
    spectra: Floats = model.voices()[0] * scale
    return spectra
