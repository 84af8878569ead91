"""The gain of music that plays under speech, in dB for each step of the loudness meter."""

import numpy as np

from unbabble.dsp.arrays import bridged
from unbabble.dsp.loudness import STEP
from unbabble.mixing.activity import Decibels, Flags, around, moving_mean

UNDER_SPEECH = -18.0  # dB against the speech
ALONE = -3.0  # dB, while nobody speaks
LEAST_BREAK = 3.0  # seconds of no speech in which the music comes up
RAMP = 1.0  # seconds; it ends as the speech begins
FADE_OUT = 2.0  # seconds
GONE = -60.0  # dB


def ducking(speech: Flags, *, fade_out: bool) -> Decibels:
    """For music that is as loud as the speech. With `fade_out`, it goes on past the last step and must not be cut."""
    reach = round(RAMP / STEP / 2)
    gains = np.where(bridged(speech, LEAST_BREAK / STEP), UNDER_SPEECH, ALONE)
    gains = moving_mean(around(gains, reach + 1).min(axis=1), reach)
    if fade_out:
        gains += GONE * np.clip(1 - np.arange(len(gains))[::-1] * STEP / FADE_OUT, 0, 1) ** 2
    return gains
