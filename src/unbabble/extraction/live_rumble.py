"""Offset and rumble as the sound arrives.

A filter with no delay shifts the phase of speech. So the filters always run, but are heard only while what they remove
outweighs the loudest recent speech.
"""

import numpy as np
from numpy.typing import NDArray

from unbabble.dsp.arrays import Floats
from unbabble.dsp.kernels.compiled import kernel

# Sections of a high-pass, as (Hz, damping): one for offset and drift, then a sixth-order Butterworth for rumble.
SECTIONS = np.array([(2.0, 1.414), (80.0, 1.932), (80.0, 1.414), (80.0, 0.518)])
CENTRE_FROM, CUT_FROM = 10.0, 40.0  # times the peak power of the rest; the network bears less than that well
ATTACK, STEADY, RELEASE = 0.02, 0.3, 10.0  # seconds


class LiveRumble:
    def __init__(self, rate: int, channels: int) -> None:
        self._rate, self._tunings = float(rate), np.tan(np.pi * SECTIONS[:, 0] / rate)
        self._filters, self._levels = np.zeros((channels, len(SECTIONS), 2)), np.zeros((channels, 6))
        self.process(np.zeros((channels, 0), np.float32))  # loads the kernel now, and not in the first block

    def process(self, block: Floats) -> Floats:
        """A new (channels, samples)."""
        out = block.copy()
        _filter(out, self._rate, self._tunings, self._filters, self._levels)
        return out


@kernel
def _filter(
    audio: Floats, rate: float, tunings: NDArray[np.float64], filters: NDArray[np.float64], levels: NDArray[np.float64]
) -> None:
    """State-variable filters (Zavalishin, "The Art of VA Filter Design"), which stay exact at 2 Hz."""
    attack, steady, release = 1 / (ATTACK * rate), 1 / (STEADY * rate), 1 - 1 / (RELEASE * rate)
    scales = np.empty(len(SECTIONS))
    for k in range(len(SECTIONS)):
        scales[k] = 1 / (1 + tunings[k] * (tunings[k] + SECTIONS[k, 1]))
    for channel in range(len(audio)):
        state, level = filters[channel], levels[channel]
        whole, centred, speech, peak, centring, cutting = level[0], level[1], level[2], level[3], level[4], level[5]
        for t in range(audio.shape[1]):
            sample = np.float64(audio[channel, t])
            if whole == 0:  # an offset that is there from the start is no step
                state[0, 1] = sample
            high = first = sample + 1e-30  # keeps silence clear of the slow denormal numbers
            for k in range(len(SECTIONS)):
                high = (high - (SECTIONS[k, 1] + tunings[k]) * state[k, 0] - state[k, 1]) * scales[k] + 1e-30
                band = tunings[k] * high + state[k, 0]
                state[k, 0], state[k, 1] = band + tunings[k] * high, state[k, 1] + 2 * tunings[k] * band
                first = high if k == 0 else first
            whole += steady * (sample * sample + 1e-50 - whole)
            centred += steady * (first * first - centred)
            speech += attack * (high * high - speech)
            peak = max(speech, release * peak, 1e-40)
            centring = min(1.0, max(0.0, centring + (attack if whole > CENTRE_FROM * peak else -attack)))
            cutting = min(1.0, max(0.0, cutting + (attack if centred > CUT_FROM * peak else -attack)))
            sample += centring * (first - sample)
            audio[channel, t] = sample + cutting * (high - sample)
        level[0], level[1], level[2], level[3], level[4], level[5] = whole, centred, speech, peak, centring, cutting
