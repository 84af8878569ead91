"""The bleed in a stretch of tracks that share a clock, band by band."""

import itertools
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from unbabble.bleed.band import Band
from unbabble.bleed.talkers import who_talks
from unbabble.dsp.arrays import Floats
from unbabble.dsp.kernels.lanes import WIDTH
from unbabble.dsp.pool import serial_blas, side_by_side
from unbabble.dsp.stft import Stft, fast_size

HOP = 0.064  # seconds; frames are four times as long, so bins lie about 4 Hz apart at any rate
BAND = 256  # bins. The lowest band, which holds most of the power, is halved.
SPEECH = slice(64, 768)  # the bins that say who is talking: 250 Hz to 3 kHz


class Canceller:
    """Takes one window after another, and remembers the room in between.

    `owners` names each channel's person, and `voices` the channel that speaks for each person. Person j's voice
    reaches person i's track `delays[i, j]` seconds late.
    """

    def __init__(self, rate: int, owners: Sequence[int], voices: Sequence[int], delays: NDArray[np.float64]) -> None:
        hop = fast_size(rate * HOP)
        self._stft, self._voices = Stft.hann(4 * hop, hop, power=1.25), voices
        self._lags = np.rint(delays / HOP).astype(np.int64)  # in whole frames; the filters take care of the rest
        self._top = self._stft.bins // WIDTH * WIDTH
        edges = sorted({BAND // 2, *range(0, self._top, BAND), self._top})
        self._bands = [Band(slice(*bins), owners, voices, self._lags) for bins in itertools.pairwise(edges)]
        self._lines = np.full((len(voices), len(voices)), np.nan, np.float32)
        self.hears = np.zeros((len(voices), len(voices)), bool)  # whether i's microphone ever picked up j
        self.frames_talked = np.zeros(len(voices), int)

    @serial_blas()
    def keep_bleed(self, audio: Sequence[Floats]) -> None:
        """Overwrite each channel with its bleed."""
        spectra = side_by_side(self._stft.forward, audio)
        speech = slice(SPEECH.start, min(SPEECH.stop, self._top))
        talk = who_talks([spectra[c][:, speech] for c in self._voices], self._lines, self._lags)
        self.hears |= talk.hears
        self.frames_talked += np.bincount(talk.talker + 1, minlength=len(self._voices) + 1)[1:]
        side_by_side(lambda band: band.keep_bleed(spectra, talk), self._bands)

        def restore(c: int) -> None:
            spectra[c][:, self._top :] = 0
            audio[c][:] = self._stft.inverse(spectra[c], len(audio[c]))

        side_by_side(restore, range(len(audio)))
