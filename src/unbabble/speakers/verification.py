"""Asks which of the people found in a recording is the person in a sample."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from unbabble.dsp.arrays import Floats
from unbabble.speakers.clustering import Cluster
from unbabble.speakers.embedders import Sample, SpeakerModel, unit

Verdict = Literal["found", "unsure", "absent"]

LEAST_CHANGES = 2  # of speaker between two voices, before they count as talking to each other


@dataclass(frozen=True)
class Match:
    verdict: Verdict
    score: float  # the cosine between the sample and the likest person
    person: int | None = None  # who that is, if found
    maybe: tuple[int, ...] = ()  # everyone who cannot be ruled out


def likeness(sample: Sample, people: Sequence[Cluster], model: SpeakerModel) -> Floats:
    """A cosine for each person, with the shortness of their speech allowed for."""
    if not people:
        return np.zeros(0, np.float32)
    seconds = np.array([person.seconds for person in people], np.float32)
    cosines = (model.of_sample(sample) @ unit(np.stack([person.mean for person in people])).T).max(axis=0)
    return np.asarray(np.minimum(1, cosines / model.reliability(seconds)), np.float32)


def match(scores: Floats, changes: Floats, model: SpeakerModel, *, crowded: bool) -> Match:
    """`changes` counts how often the floor passes between each two. In a `crowded` recording few are heard alone.

    Someone who takes turns with a far better match is someone else. A voice that only comes before or after that match
    may be the same person on another microphone, so it is judged on its own.
    """
    if not len(scores):
        return Match("unsure" if crowded else "absent", 0.0)
    limits, best = model.thresholds, int(scores.argmax())
    conversing = changes[best] >= LEAST_CHANGES
    outdone = conversing & (scores < min(limits["found"], scores[best] - limits["lead"]))
    maybe = tuple(np.flatnonzero((scores >= limits["absent"]) & ~outdone).tolist())
    if scores[best] >= limits["found"]:
        return Match("found", float(scores[best]), best, maybe)
    if not maybe and not crowded:
        return Match("absent", float(scores[best]))
    return Match("unsure", float(scores[best]), None, maybe or (best,))
