"""A voice as the network needs it."""

from weakref import WeakKeyDictionary

import numpy as np

from unbabble.dsp.arrays import Floats
from unbabble.dsp.pool import serial_blas
from unbabble.extraction.voice import Voice
from unbabble.models.guided.layout import BINS, framing, widened
from unbabble.models.guided.network import Guidance, guidance
from unbabble.models.guided.weights import Weights

LONGEST = 30  # seconds; more adds nothing
HERTZ = (np.arange(BINS) + 1e-3) * 8000 / BINS
THIN_BASS = 0.02  # power under 250 Hz over that of the next octaves; voices lie from 0.1 to 1, a telephone under 0.01


def _band(low: float, high: float, order: int) -> Floats:
    gains = ((1 + (low / HERTZ) ** (2 * order)) * (1 + (HERTZ / high) ** (2 * order))) ** -0.5
    return np.asarray(gains, np.float32)


# The network takes a lack of bass for another person. So an enrolment is also tried as a laptop and a telephone
# would hear it, and with the bass back that a laptop would have taken.
LAPTOP = _band(190, np.inf, 4)
MICROPHONES = (np.ones(BINS, np.float32), LAPTOP, _band(300, 3400, 6), _band(80, np.inf, 4) / (LAPTOP + 0.1))


class Enrolled:
    def __init__(self, weights: Weights, voice: Voice) -> None:
        spectra = framing(voice.rate, weights.lookahead).forward(voice.audio[None, : LONGEST * voice.rate])
        self._weights, self._spectra = weights, widened(spectra)[:, :, :BINS].copy()
        power = np.square(np.abs(self._spectra[0])).sum(axis=0)
        self.thin = bool(power[(HERTZ > 80) & (HERTZ < 250)].sum() < THIN_BASS * power[(HERTZ > 350)].sum())
        self._guidance: dict[int, Guidance] = {}  # not functools.cache, which a stream could not pickle

    def through(self, microphone: int) -> Guidance:
        if microphone not in self._guidance:
            with serial_blas():
                self._guidance[microphone] = guidance(self._weights, self._spectra * MICROPHONES[microphone])
        return self._guidance[microphone]


_known: WeakKeyDictionary[Voice, dict[Weights, Enrolled]] = WeakKeyDictionary()


def enrolled(weights: Weights, voice: Voice) -> Enrolled:
    """Made once for each voice, since a batch or a server uses one many times."""
    forms = _known.setdefault(voice, {})
    if weights not in forms:
        forms[weights] = Enrolled(weights, voice)
        forms[weights].through(0)
    return forms[weights]
