"""The causal network, a frame at a time."""

from collections.abc import Sequence

import numpy as np

from unbabble.dsp.arrays import Spectra
from unbabble.dsp.stream import FrameStream
from unbabble.extraction.guided.enrolled import enrolled
from unbabble.extraction.guided.keeper import Keeper
from unbabble.extraction.voice import Voice
from unbabble.models.guided.layout import framing
from unbabble.models.guided.weights import shipped

HISTORY = 2  # frames that the filter reads back


def live(rate: int, voices: Sequence[Voice], channels: int) -> FrameStream:
    """A stream whose delay is two hops: 32 ms."""
    weights, stft = shipped(lookahead=False), framing(rate, lookahead=False)
    guides = [enrolled(weights, voice) for voice in voices]
    recent = np.zeros((channels, HISTORY + 1, stft.bins), np.complex64)
    Keeper(weights, guides, stft.bins)(recent, HISTORY)  # loads the kernels now, and not during the first block
    keeper = Keeper(weights, guides, stft.bins)

    def step(frame: Spectra) -> Spectra:
        recent[:, :HISTORY], recent[:, HISTORY] = recent[:, 1:], frame
        return keeper(recent, HISTORY)[0][:, 0]

    return FrameStream(stft, channels, channels, step)
