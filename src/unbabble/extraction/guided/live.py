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
    # A throwaway frame loads the kernels now, and not during the first block.
    _Step(Keeper(weights, guides, stft.bins), channels, stft.bins)(np.zeros((channels, stft.bins), np.complex64))
    return FrameStream(stft, channels, channels, _Step(Keeper(weights, guides, stft.bins), channels, stft.bins))


class _Step:
    def __init__(self, keeper: Keeper, channels: int, bins: int) -> None:
        self._keeper, self._recent = keeper, np.zeros((channels, HISTORY + 1, bins), np.complex64)

    def __call__(self, frame: Spectra) -> Spectra:
        self._recent[:, :HISTORY], self._recent[:, HISTORY] = self._recent[:, 1:], frame
        return self._keeper(self._recent, HISTORY)[0][:, 0]
