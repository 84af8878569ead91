"""The causal network, a frame at a time."""

from collections.abc import Sequence

import numpy as np

from unbabble.dsp.arrays import Spectra
from unbabble.dsp.stream import FrameStream
from unbabble.extraction.guided.enrolled import enrolled
from unbabble.extraction.guided.keeper import Keeper, Kept
from unbabble.extraction.voice import Voice
from unbabble.models.guided.layout import BINS, STRANGER, framing
from unbabble.models.guided.weights import shipped
from unbabble.models.speaker.layout import RATE
from unbabble.speakers import watch

HISTORY = 2  # frames that the filter reads back
LOOK_FRAMES, IDLE_LOOK_FRAMES = 12, 100  # between two looks at who is speaking: under suspicion, and only to learn
OPENING, CLOSING = 0.6, 0.3  # the share of the way that the gate moves in a frame


def live(rate: int, voices: Sequence[Voice], channels: int) -> FrameStream:
    """A stream whose delay is two hops: 32 ms."""
    stft = framing(rate, lookahead=False)
    # A throwaway frame loads the kernels now, and not during the first block.
    _Step(voices, channels, stft.bins)(np.zeros((channels, stft.bins), np.complex64))
    return FrameStream(stft, channels, channels, _Step(voices, channels, stft.bins))


class _Step:
    def __init__(self, voices: Sequence[Voice], channels: int, bins: int) -> None:
        self._keeper = Keeper(shipped(lookahead=False), [enrolled(voice, lookahead=False) for voice in voices], bins)
        self._recent = np.zeros((channels, HISTORY + 1, bins), np.complex64)
        self._gate = _Gate(voices) if voices else None

    def __call__(self, frame: Spectra) -> Spectra:
        self._recent[:, :HISTORY], self._recent[:, HISTORY] = self._recent[:, 1:], frame
        kept = self._keeper(self._recent, HISTORY)
        return kept.spectra[:, 0] * np.float32(self._gate(frame, kept)) if self._gate else kept.spectra[:, 0]


class _Gate:
    """Silences a lone talker only while both the guided network and the speaker model take them for a stranger.

    The first is quick, and opens the gate at once. The second is not misled by another microphone or room.
    """

    def __init__(self, voices: Sequence[Voice]) -> None:
        self._watch, self._stft = watch.Watch(voices), framing(RATE, lookahead=False)
        self._frames = np.zeros((watch.WINDOW // self._stft.hop + 1, BINS), np.complex64)  # a ring
        self._count, self._age, self._stranger, self._gain = 0, 0, False, 1.0
        limits = shipped(lookahead=False).thresholds
        self._lately, self._now = limits["stranger_lately"], limits["stranger_now"]

    def __call__(self, frame: Spectra, kept: Kept) -> float:
        self._frames[self._count % len(self._frames), : frame.shape[1]] = frame[0, :BINS]
        self._count += 1
        suspect = all(
            lately[0, 0] > self._lately and detectors[0, STRANGER] > self._now
            for lately, detectors in zip(kept.strangeness, kept.detectors, strict=True)
        )
        self._age += 1
        if self._age >= (LOOK_FRAMES if suspect else IDLE_LOOK_FRAMES):
            audio = self._stft.inverse(np.roll(self._frames, -self._count, axis=0), watch.WINDOW)
            self._stranger, self._age = self._watch.hears_stranger(audio), 0
        shut = suspect and self._stranger
        self._gain = (1 - CLOSING) * self._gain + 1e-12 if shut else self._gain + OPENING * (1 - self._gain)
        return self._gain
