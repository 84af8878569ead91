"""Follows live sound, and says whether the last second may be the person in a sample.

It uses the built-in model alone, which is quick enough to run between two frames of a stream.
"""

from collections.abc import Sequence

import numpy as np

from unbabble.dsp.arrays import Floats
from unbabble.models.speaker import network
from unbabble.models.speaker.layout import FRAME, RATE, SPEECH, WORDLESS
from unbabble.speakers.embedders import Sample, SpeakerModel, unit

WINDOW = 40 * FRAME  # samples at `RATE` that each look takes in
LEAST_SECONDS = 0.45  # of speech, to judge by
MEMORY = 0.98  # per look at the person: what is left of how they sounded before


class Watch:
    def __init__(self, samples: Sequence[Sample]) -> None:
        self._model = SpeakerModel()
        self._samples = np.stack([self._model.of_sample(sample) for sample in samples])
        self._here = np.zeros_like(self._samples[:, 0])  # how each person has sounded on this microphone

    def hears_stranger(self, audio: Floats) -> bool:
        """Whether the latest `WINDOW` samples are clearly the speech of none of the people."""
        frames, logits = network.frames_of(audio)
        spoken = logits[:, SPEECH] > 0
        seconds = np.array(spoken.sum() * FRAME / RATE, np.float32)
        if seconds < LEAST_SECONDS or logits[-8:, WORDLESS].mean() > 0:
            return False
        limits, recency = self._model.thresholds, np.linspace(0.3, 1, len(frames), dtype=np.float32)
        voice = np.divide(unit((recency * spoken) @ frames), self._model.reliability(seconds))
        by_sample, by_here = (self._samples @ voice).max(axis=1), unit(self._here) @ voice
        own = by_sample >= limits["found"]
        self._here[own] = MEMORY * self._here[own] + voice
        return bool((by_sample < limits["live_absent"]).all() and (by_here < limits["live_same"]).all())
