"""Groups segments into people, by agglomerative clustering with average linkage."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from unbabble.dsp.arrays import Floats
from unbabble.speakers.embedders import SpeakerModel
from unbabble.speakers.hearing import STEP_SECONDS, Segment

BLOCK = 300  # clusters compared at once, so that time grows in step with a recording's length
LEAST_SECONDS, LEAST_SHARE = 2.5, 0.002  # of speech; less is no person of their own
CHANCE = 0.1  # the spread of a cosine between clusters, times the root of the seconds in the smaller


@dataclass(frozen=True, eq=False)
class Cluster:
    """`mean` is scaled so that the product of two is the cosine that endless speech would give."""

    segments: list[Segment]
    mean: Floats
    seconds: float

    def __add__(self, other: "Cluster") -> "Cluster":
        seconds = self.seconds + other.seconds
        mean = (self.mean * self.seconds + other.mean * other.seconds) / seconds
        return Cluster(self.segments + other.segments, mean, seconds)


def cluster(segments: Sequence[Segment], model: SpeakerModel, count: int | None) -> list[Cluster]:
    """The people, or `count` of them if there are that many segments."""
    if not segments:
        return []
    reliability = model.reliability(np.array([segment.seconds for segment in segments], np.float32))
    clusters = [
        Cluster([segment], segment.embedding / sure, len(segment.steps) * STEP_SECONDS)
        for segment, sure in zip(segments, reliability, strict=True)
    ]
    least = max(LEAST_SECONDS, LEAST_SHARE * sum(each.seconds for each in clusters))
    same = model.thresholds["same"]
    while len(clusters) > BLOCK:
        blocks = [clusters[k : k + BLOCK] for k in range(0, len(clusters), BLOCK)]
        clusters = [each for block in blocks for each in _merged(block, np.inf, max(count or 0, BLOCK // 6))]
    found = _merged(clusters, same, 1)
    while count and len(_large(found, least)) < count and len(found) < len(clusters):
        found = _merged(clusters, np.inf, len(found) + 1)
    large = _large(found, least)
    if len(large) < (count or 1):
        large = sorted(found, key=lambda each: -each.seconds)[: count or 1]
    return _merged(large, np.inf, count) if count else large


def _large(clusters: list[Cluster], least: float) -> list[Cluster]:
    return [each for each in clusters if each.seconds >= least]


def _merged(clusters: Sequence[Cluster], apart: float, fewest: int) -> list[Cluster]:
    """Join the likest two until `fewest` are left or, if `apart` is finite, no two are as alike as that."""
    live = dict(enumerate(clusters))
    means, seconds = np.stack([each.mean for each in clusters]), np.array([each.seconds for each in clusters])
    likeness = means @ means.T
    np.fill_diagonal(likeness, -np.inf)
    while len(live) > fewest:
        a, b = map(int, np.unravel_index(likeness.argmax(), likeness.shape))
        if likeness[a, b] < apart < np.inf:
            break
        live[a] += live.pop(b)
        likeness[a] = likeness[:, a] = (seconds[a] * likeness[a] + seconds[b] * likeness[b]) / live[a].seconds
        seconds[a], likeness[b], likeness[:, b] = live[a].seconds, -np.inf, -np.inf
    return list(live.values())
