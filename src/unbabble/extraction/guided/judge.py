"""Decides when a voice's guidance is followed.

Erasing the wanted speech is the worst failure, and an enrolment from another microphone can make the network doubt
the right person. So until the voice has been clearly recognised, guidance counts only where the detectors find someone
else, talking at once or alone, and it takes strong evidence to call a lone talker a stranger.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from unbabble.dsp.arrays import Floats
from unbabble.dsp.kernels.compiled import kernel
from unbabble.extraction.guided.enrolled import MICROPHONES, Enrolled
from unbabble.models.guided.layers import ONE, running_mean, sigmoid
from unbabble.models.guided.layout import OVERLAP, SPEECH, STRANGER, VOICE
from unbabble.models.guided.network import Heard, Trunk
from unbabble.models.guided.weights import Weights

RECENT_FRAMES, LASTING_FRAMES = 50, 1000
# Of speech whose logit of being a stranger's is under SURELY_OWN:
SURE_FRAMES, SURE_SHARE, RECOGNISED_SHARE = 60, 0.5, 0.2
SURELY_OWN, LIKELY_OWN = -5.0, -1.5
STRANGER_FROM, UNRECOGNISED_FROM, THIN_FROM = -0.3, 2.7, 9.0
OVERLAP_FROM = -0.5
STEEPNESS = 4.0


@dataclass(frozen=True, eq=False)
class Ruling:
    verdict: Floats  # (frames, WIDTH), for the filter
    detectors: Floats
    doubt: Floats  # (frames, 1): how far to move the verdict towards the one for no voice
    gains: Floats  # (frames, 1), for the filter's output
    speaks: NDArray[np.bool_]


class _Trial:
    """The enrolment through one microphone."""

    def __init__(self, weights: Weights, voice: Enrolled, microphone: int) -> None:
        self._trunk, self._lookahead = Trunk(weights, voice.through(microphone)), weights.lookahead
        self._recent, self._lasting = np.zeros(4, np.float32), np.zeros(4, np.float32)
        self._wary = THIN_FROM if voice.thin else UNRECOGNISED_FROM  # missing bass cannot be put back

    def __call__(self, heard: Heard) -> Ruling:
        verdict, detectors = self._trunk(heard)
        state = self._recent, self._lasting, self._wary, self._lookahead
        return Ruling(verdict, detectors, *_rule(detectors, *state))

    @property
    def recognised(self) -> bool:
        return bool(self._lasting[1] > SURE_FRAMES)

    @property
    def sure(self) -> bool:
        return self.recognised and bool(self._lasting[1] > SURE_SHARE * self._lasting[0])

    @property
    def strangeness(self) -> float:
        return float(self._lasting[2] / self._lasting[0])


class Judge:
    """Follows one voice through one recording, by whichever microphone fits best."""

    def __init__(self, weights: Weights, voice: Enrolled) -> None:
        self._weights, self._voice = weights, voice
        self._trials = [_Trial(weights, voice, 0)]
        self._settled = False  # on the enrolment as it is
        self.sure = False  # so sure that little doubt need be heeded from here on

    def __call__(self, heard: Heard) -> Ruling:
        ruling = self._trials[0](heard)
        self._settled = self._settled or self._trials[0].recognised
        self.sure = self.sure or self._trials[0].sure
        if self._settled:
            return ruling
        self._trials += [_Trial(self._weights, self._voice, k) for k in range(len(self._trials), len(MICROPHONES))]
        rulings = [ruling, *(trial(heard) for trial in self._trials[1:])]
        best = min(range(len(rulings)), key=lambda k: self._trials[k].strangeness)
        return rulings[best] if self._trials[best].strangeness < LIKELY_OWN else ruling


@kernel
def _rule(
    detectors: Floats,
    recent_state: Floats,
    lasting_state: Floats,
    wary: float,
    lookahead: bool,
) -> tuple[Floats, Floats, NDArray[np.bool_]]:
    """A ruling's doubt, gains, and the frames in which the voice speaks."""
    frames = len(detectors)
    recent, lasting = np.empty((frames, 3), np.float32), np.empty((frames, 3), np.float32)
    for t in range(frames):
        recent[t, 0] = lasting[t, 0] = weight = sigmoid(detectors[t, SPEECH]) + np.float32(1e-3)
        recent[t, 1], lasting[t, 1] = weight * detectors[t, OVERLAP], weight * (detectors[t, STRANGER] < SURELY_OWN)
        recent[t, 2] = lasting[t, 2] = weight * detectors[t, STRANGER]
    recent = running_mean(recent, recent_state, RECENT_FRAMES, lookahead)
    lasting = running_mean(lasting, lasting_state, LASTING_FRAMES, lookahead)
    doubt, gains = np.empty((frames, 1), np.float32), np.empty((frames, 1), np.float32)
    speaks = np.empty(frames, np.bool_)
    for t in range(frames):
        recognised = min(1.0, lasting[t, 1] / lasting[t, 0] / RECOGNISED_SHARE)
        stranger = _above(recent[t, 2] / recent[t, 0], wary + recognised * (STRANGER_FROM - wary))
        overlap = _above(max(recent[t, 1] / recent[t, 0], detectors[t, OVERLAP] - 1), OVERLAP_FROM)
        doubt[t, 0] = ONE - max(overlap, stranger)
        gains[t, 0] = ONE - stranger * _above(detectors[t, STRANGER], LIKELY_OWN)
        speaks[t] = gains[t, 0] > 0.5 and detectors[t, VOICE if recognised == 1 or doubt[t, 0] < 0.5 else SPEECH] > 0
    return doubt, gains, speaks


@kernel
def _above(logit: float, threshold: float) -> np.float32:
    return sigmoid(np.float32(STEEPNESS * (logit - threshold)))
