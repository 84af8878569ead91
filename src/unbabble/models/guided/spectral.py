"""Between spectra and the network: the maps that it reads, and the filter that it sets.

Spectra are (channels, frames, bins). The frames before `first` are history, read only as neighbours. Channels are
summed as powers and cross-products, so that their polarity does not matter, and all get the same filter.
"""

import numpy as np

from unbabble.dsp.arrays import Floats, Spectra
from unbabble.dsp.kernels.compiled import kernel
from unbabble.models.guided.layout import (
    BAND_BINS,
    BAND_HINT,
    BAND_MAPS,
    BANDS,
    BINS,
    FILTER_TERMS,
    FINE_BINS,
    HOPS_PER_FRAME,
    LEVEL_FRAMES,
    POWER_FLOOR,
    RELATIVE_FLOOR,
)
from unbabble.models.layers import ONE, running_mean, sigmoid

# Row k turns a frame k hops back to the phase that a steady tone in each bin has now.
TURNS = np.exp(2j * np.pi / HOPS_PER_FRAME * np.outer(range(HOPS_PER_FRAME), range(FINE_BINS))).astype(np.complex64)
LEARNED_HINT = BAND_HINT - BAND_BINS


@kernel
def level_maps(spectra: Spectra, first: int, level_state: Floats, mean_state: Floats, lookahead: bool) -> Floats:
    """(frames, 2 * BINS): log power against the running level, then against each bin's running mean."""
    frames = spectra.shape[1] - first
    absolute, loudness = np.zeros((frames, BINS), np.float32), np.empty((frames, 1), np.float32)
    for t in range(frames):
        for channel in range(len(spectra)):
            frame = spectra[channel, first + t]
            for k in range(BINS):
                absolute[t, k] += frame[k].real * frame[k].real + frame[k].imag * frame[k].imag
        total = np.float32(0)
        for k in range(BINS):
            absolute[t, k] += np.float32(POWER_FLOOR)
            total += absolute[t, k]
        loudness[t, 0] = np.sqrt(total / BINS)
    level = running_mean(loudness, level_state, LEVEL_FRAMES, lookahead)
    for t in range(frames):
        scale = ONE / (level[t, 0] * level[t, 0])
        for k in range(BINS):
            absolute[t, k] = np.log(absolute[t, k] * scale + np.float32(RELATIVE_FLOOR)) * np.float32(0.25) + ONE
    mean = running_mean(absolute, mean_state, LEVEL_FRAMES, lookahead)
    maps = np.empty((frames, 2 * BINS), np.float32)
    for t in range(frames):
        for k in range(BINS):
            maps[t, k], maps[t, BINS + k] = absolute[t, k], np.float32(1.5) * (absolute[t, k] - mean[t, k])
    return maps


@kernel
def band_maps(spectra: Spectra, first: int, levels: Floats) -> Floats:
    """(frames * BANDS, BAND_BINS * BAND_MAPS): the levels, and how phase turns in time and in frequency."""
    maps = np.empty((len(levels), FINE_BINS, BAND_MAPS), np.float32)
    for t in range(len(levels)):
        at = first + t
        for k in range(FINE_BINS):
            in_time = in_frequency = np.complex128(0)  # squares of squares overflow float32
            for channel in range(len(spectra)):
                own = np.conj(spectra[channel, at, k])
                in_frequency += spectra[channel, at, k + 1] * own
                if at:
                    in_time += spectra[channel, at - 1, k] * TURNS[1, k] * own
            maps[t, k, 0], maps[t, k, 1] = levels[t, k], levels[t, BINS + k]
            for column, turn in ((2, in_time), (4, in_frequency)):
                scale = 1 / (np.sqrt(turn.real * turn.real + turn.imag * turn.imag) + POWER_FLOOR)
                maps[t, k, column], maps[t, k, column + 1] = turn.real * scale, turn.imag * scale
    return maps.reshape(-1, BAND_BINS * BAND_MAPS)


@kernel
def coarse_mask(terms: Floats, levels: Floats, learned: Floats) -> tuple[Floats, Floats]:
    """The trunk's mask as logits, (frames, BINS), and what it tells each band, (frames * BANDS, BAND_HINT)."""
    logits, hints = np.empty((len(terms), BINS), np.float32), np.empty((len(terms), BANDS, BAND_HINT), np.float32)
    for t in range(len(terms)):
        for k in range(BINS):
            logits[t, k] = np.float32(2) * (terms[t, k] + terms[t, BINS + k] * levels[t, BINS + k])
        for band in range(BANDS):
            for k in range(LEARNED_HINT):
                hints[t, band, k] = learned[t, band * LEARNED_HINT + k]
            for k in range(BAND_BINS):
                hints[t, band, LEARNED_HINT + k] = logits[t, band * BAND_BINS + k] * np.float32(0.25)
    return logits, hints.reshape(-1, BAND_HINT)


@kernel
def filtered(spectra: Spectra, first: int, logits: Floats, terms: Floats, ahead: int) -> Spectra:
    """The kept sound, (channels, frames, BINS): a mask, and in the fine bins a complex filter over neighbours."""
    kept = np.empty((len(spectra), len(logits), BINS), np.complex64)
    turns_ahead = TURNS[-ahead % HOPS_PER_FRAME]
    for t in range(len(logits)):
        at = first + t
        for k in range(FINE_BINS):
            own = terms[t * BANDS + k // BAND_BINS, k % BAND_BINS * FILTER_TERMS :]
            mask = sigmoid(logits[t, k] + np.float32(2) * own[0])
            for channel in range(len(spectra)):
                change = spectra[channel, at, k] * complex(np.float32(0), own[1])
                change += spectra[channel, at, k + 1] * complex(own[6], own[7])
                if k:
                    change += spectra[channel, at, k - 1] * complex(own[8], own[9])
                if at:
                    change += spectra[channel, at - 1, k] * TURNS[1, k] * complex(own[2], own[3])
                if 0 <= at + ahead < spectra.shape[1]:
                    change += spectra[channel, at + ahead, k] * turns_ahead[k] * complex(own[4], own[5])
                kept[channel, t, k] = (spectra[channel, at, k] + (ONE - mask) * change) * mask
        for k in range(FINE_BINS, BINS):
            mask = sigmoid(logits[t, k])
            for channel in range(len(spectra)):
                kept[channel, t, k] = spectra[channel, at, k] * mask
    return kept
