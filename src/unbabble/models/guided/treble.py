"""The octaves above 8 kHz, which the network does not hear.

Its verdict on the octave below is carried up. A higher band's speech is a multiple of the speech there, and its noise
a multiple of the noise there. The multiples are learned from frames that are clearly one or the other.
"""

import numpy as np

from unbabble.dsp.arrays import Floats, Spectra
from unbabble.dsp.kernels.compiled import kernel
from unbabble.models.guided.layout import BINS, POWER_FLOOR, SPEECH
from unbabble.models.layers import ONE, running_mean, sigmoid

BELOW = BINS // 2  # 4 kHz
BAND_BINS = 24  # 500 Hz
MEMORY_FRAMES = 300
LEAST_WEIGHT = np.float32(1e-7)  # with no clear frames, the two multiples come out equal
SPEECH_BIAS = np.float32(6)  # a lost sibilant is worse than a little hiss
NOISE_MARGIN = np.float32(4)  # power beyond this many times the expected noise is taken for speech


def treble_state(bins: int) -> Floats:
    return np.zeros(2 * (-(-max(0, bins - BINS) // BAND_BINS) + 1) + 1, np.float32)


def at_full_width(
    spectra: Spectra, first: int, kept: Spectra, found: Floats, state: Floats, lookahead: bool
) -> Spectra:
    """`kept`, (channels, frames, BINS), with as many bins as `spectra` has. `found` holds the detectors."""
    if spectra.shape[2] <= BINS:
        return kept[:, :, : spectra.shape[2]]
    return _with_treble(spectra, first, kept, found, state, lookahead)


@kernel
def _power(spectra: Spectra, frame: int, low: int, high: int) -> np.float32:
    total = np.float32(POWER_FLOOR)
    for channel in range(len(spectra)):
        for k in range(np.uintp(low), np.uintp(min(high, spectra.shape[2]))):
            value = spectra[channel, frame, k]
            total += value.real * value.real + value.imag * value.imag
    return total


@kernel
def _with_treble(spectra: Spectra, first: int, kept: Spectra, found: Floats, state: Floats, lookahead: bool) -> Spectra:
    channels, frames, bins, bands = len(spectra), kept.shape[1], spectra.shape[2], len(state) // 2 - 1
    shares, heights = np.empty(frames, np.float32), np.empty((frames, bands), np.float32)
    evidence = np.empty((frames, 2 * bands + 2), np.float32)
    for t in range(frames):
        below, speaking = _power(spectra, first + t, BELOW, BINS), sigmoid(found[t, SPEECH])
        shares[t] = min(ONE, np.sqrt(_power(kept, t, BELOW, BINS) / below))
        evidence[t, -2] = (speaking * shares[t]) ** 4 + LEAST_WEIGHT
        evidence[t, -1] = ((ONE - speaking) * (ONE - shares[t])) ** 4 + LEAST_WEIGHT
        for band in range(bands):
            low = BINS + band * BAND_BINS
            heights[t, band] = _power(spectra, first + t, low, low + BAND_BINS) / below
            height = np.log(heights[t, band])
            evidence[t, 2 * band], evidence[t, 2 * band + 1] = evidence[t, -2] * height, evidence[t, -1] * height
    means = running_mean(evidence, state, MEMORY_FRAMES, lookahead)
    out = np.empty((channels, frames, bins), np.complex64)
    for t in range(frames):
        share = shares[t]
        for band in range(bands):
            noise = (ONE - share) * np.exp(means[t, 2 * band + 1] / means[t, -1])
            speech = SPEECH_BIAS * share * np.exp(means[t, 2 * band] / means[t, -2])
            speech = max(speech, (heights[t, band] - NOISE_MARGIN * noise) * np.sqrt(share))
            gain, low = max(share, speech / (speech + noise + np.float32(1e-37))), BINS + band * BAND_BINS
            for channel in range(channels):
                for k in range(np.uintp(low), np.uintp(min(bins, low + BAND_BINS))):
                    out[channel, t, k] = spectra[channel, first + t, k] * gain
        for channel in range(channels):
            for k in range(BINS):
                out[channel, t, k] = kept[channel, t, k]
    return out
