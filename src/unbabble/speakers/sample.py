"""Refuses a sample that is plainly not one person. In doubt it is accepted."""

import itertools

import numpy as np

from unbabble.dsp.pool import serial_blas
from unbabble.dsp.source import ArraySource
from unbabble.errors import UnbabbleError
from unbabble.speakers.diarization import arrange
from unbabble.speakers.embedders import Models, Sample, SpeakerModel
from unbabble.speakers.hearing import hear
from unbabble.speakers.verification import LEAST_CHANGES

LEAST_VOCAL = 0.2  # the share of the sample in which a person is heard
LEAST_SHARE = 0.2  # of the speech, for a second person to count


def check_one_person(sample: Sample) -> None:
    """By the built-in model, which needs no download."""
    model = SpeakerModel()
    with serial_blas():
        hearing = hear(ArraySource(sample.audio[None], sample.rate), Models(model, None))
        found = arrange(hearing, len(sample.audio) / sample.rate, None)
    if np.maximum(hearing.speech, hearing.wordless).mean() < LEAST_VOCAL:
        raise UnbabbleError("the sample is music or some other sound, not speech; give 5 s or more of one person")
    seconds = np.array([person.seconds for person in found.people])
    for a, b in itertools.combinations(np.flatnonzero(seconds >= LEAST_SHARE * seconds.sum()), 2):
        likeness = found.people[a].mean @ found.people[b].mean
        if likeness < model.thresholds["two_people"] and found.changes[a, b] >= LEAST_CHANGES:
            raise UnbabbleError("two or more people speak in the sample; give a stretch in which only one does")
