"""Multi-resolution refinement: refits the full-rank model at ever longer windows, for as long as that helps.

Short windows find the voices, and long ones hold the room's echo. Which length is best depends on the room, the
recording's length and how still people sit. The model's own estimate of its error tracks the true error closely, so
it chooses, band by band.
"""

import numpy as np
from numpy.typing import NDArray

from unbabble.dsp.arrays import Floats
from unbabble.separation.bands import Bands, in_parts, smoothed_power
from unbabble.separation.full_rank import refit
from unbabble.separation.microphones import FIRST_MICS

SIZES = (2048, 4096, 8192, 16384)  # at 16 kHz
OPTIMISM = 1.5  # the estimate is too low by exp(OPTIMISM * mics / frames that do not overlap)
SWITCH = 8  # the power of the ratio of errors by which a band goes over to the better window
NOISE_QUANTILE, OVER_NOISE, LEAST_GAIN = 0.02, 4, 0.2  # steady noise is 4 times the quietest frames, and falls 14 dB
SHORT = Bands.whole(1024, 256)


def refine(mix: Floats, guess: Floats) -> Floats:
    """The voices of (mics, samples) at 16 kHz, from a rough guess at them."""
    voices, samples = refine(mix[:FIRST_MICS], guess) if len(mix) > FIRST_MICS else guess, mix.shape[1]
    least, best = np.inf, None
    for size in SIZES:
        bands = Bands.whole(size, size // 4)
        old = bands.forward(voices)
        new, errors = refit(bands, mix, old)
        optimism = np.exp(min(OPTIMISM * len(mix) * size / samples, 20))
        risk = errors.sum(axis=(0, 1, 2), dtype=np.float64) * optimism + 1e-30
        in_parts(_blend, (new, old), (1 / (1 + np.minimum(risk / least, 100) ** SWITCH)).astype(np.float32))
        voices = bands.inverse(new, samples)
        if risk.sum() > np.sum(least):
            break
        least, best = np.minimum(least, risk), (bands, errors)
    assert best is not None
    return _post_filter(voices, *best)


def _blend(new: Floats, old: Floats, weights: Floats) -> None:
    new -= old
    new *= weights
    new += old


def _post_filter(voices: Floats, bands: Bands, errors: Floats) -> Floats:
    """Hand what lies under a voice's expected error to the voices that sound there.

    A long window smears its errors over the gaps between syllables, where they are heard as another talker.
    """
    spectra = SHORT.forward(voices)
    frames = np.interp(SHORT.centres(spectra.shape[1]), bands.centres(errors.shape[1]), np.arange(errors.shape[1]))
    errors = errors.reshape(SHORT.steps, -1, *errors.shape[1:]).mean(axis=1) if len(errors) > SHORT.steps else errors
    errors = errors.repeat(SHORT.steps // len(errors), axis=0)
    in_parts(_hand_over, (spectra, smoothed_power(spectra), errors), frames.round().astype(int))
    return SHORT.inverse(spectra, voices.shape[1])


def _hand_over(all_spectra: Floats, all_powers: Floats, all_errors: Floats, frames: NDArray[np.intp]) -> None:
    for spectra, powers, errors in zip(all_spectra, all_powers, all_errors, strict=True):  # one step stays in cache
        powers[1:-1] += (powers[:-2] + powers[2:]) / 2
        powers += np.float32(1e-12)
        total = np.einsum("tnl->tl", powers)[:, None]
        uncertain = spectra / (1 + np.square(powers / (errors[frames] + 1e-6 * powers)))[:, None]
        spectra -= uncertain
        spectra += np.einsum("tpnl->tpl", uncertain)[:, :, None] * (powers / total)[:, None]
        # Steady noise that comes from a voice's direction passes its filter. Turn it down where nobody speaks.
        noise = OVER_NOISE * np.quantile(total[::4], NOISE_QUANTILE, axis=0).astype(np.float32)
        spectra *= np.maximum(1 / (1 + np.square(noise / (total + 1e-3 * noise))), LEAST_GAIN)[:, None]
