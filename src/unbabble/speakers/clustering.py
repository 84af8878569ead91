"""Groups segments into people, by agglomerative clustering with average linkage."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from unbabble.dsp.arrays import Floats
from unbabble.speakers.embedders import SpeakerModel
from unbabble.speakers.hearing import STEP_SECONDS, Segment

BLOCK = 300  # clusters compared at once, so that time grows in step with a recording's length
LEAST_SECONDS, LEAST_SHARE = 2.5, 0.004  # of speech; less is no person of their own
BRIEF_SHARE = 0.4  # of that, for a voice that is like nobody else
AMPLE = 28.0  # seconds; a person's moods differ by as much as chance does in so much speech
# In a long recording a person's odd moments recur, and add up to much speech. So seconds count as a share of this,
# and of a little less in the longest.
USUAL_TOTAL, LEAST_COUNTED = 80.0, 1.5
SENTENCE_STEPS = 28
MOST_COHERENCE = 1.1  # more comes only from the same sound twice
NEIGHBOURS, PRIOR_WEIGHT = 3, 30  # a small cluster's coherence leans on that of all segments with their likest few


@dataclass(frozen=True, eq=False)
class Cluster:
    """Each embedding is scaled so that the product of two is the cosine that endless speech would give."""

    segments: list[Segment]
    total: Floats  # of the embeddings, each weighted by its seconds
    seconds: float
    own_products: float = 0.0  # the weighted sum of the products between its different segments
    own_weight: float = 0.0

    @property
    def mean(self) -> Floats:
        return self.total / np.float32(self.seconds)

    def __add__(self, other: "Cluster") -> "Cluster":
        return Cluster(
            self.segments + other.segments,
            self.total + other.total,
            self.seconds + other.seconds,
            self.own_products + other.own_products + 2 * float(self.total @ other.total),
            self.own_weight + other.own_weight + 2 * self.seconds * other.seconds,
        )


def cluster(segments: Sequence[Segment], model: SpeakerModel, count: int | None) -> list[Cluster]:
    """The people, or `count` of them if there are that many segments."""
    if not segments:
        return []
    reliability = model.reliability(np.array([segment.seconds for segment in segments], np.float32))
    clusters = [
        Cluster([segment], segment.embedding * (seconds := len(segment.steps) * STEP_SECONDS) / sure, seconds)
        for segment, sure in zip(segments, reliability, strict=True)
    ]
    total = sum(each.seconds for each in clusters)
    least, usual = max(LEAST_SECONDS, LEAST_SHARE * total), _usual(clusters[:BLOCK])
    while len(clusters) > BLOCK:
        blocks = [clusters[k : k + BLOCK] for k in range(0, len(clusters), BLOCK)]
        clusters = [each for block in blocks for each in _merged(block, usual, BLOCK // 6)]
    found = _merged(clusters, usual, 1, model.thresholds["same"])
    if not count:
        scale = min(1, USUAL_TOTAL / total * (0.6 + 0.4 * USUAL_TOTAL / total))
        found = _merged(found, usual, 1, model.thresholds["same"], model.thresholds["chance"], scale)
    while count and len(_large(found, least)) < count and len(found) < min(len(clusters), 3 * count + 6):
        found = _merged(clusters, usual, len(found) + 1)
    if not count and total > 2 * USUAL_TOTAL:  # scraps and overlaps pile up too, but a person has whole sentences
        found = [each for each in found if max(len(one.steps) for one in each.segments) >= SENTENCE_STEPS] or found
    large = _large(found, least)
    if len(large) < (count or 1):
        large = sorted(found, key=lambda each: -each.seconds)[: count or 1]
    if count:
        return _merged(large, usual, count)
    for each in sorted(found, key=lambda each: -each.seconds)[len(large) :]:
        if each.seconds >= least * BRIEF_SHARE and all(
            each.mean @ other.mean < model.thresholds["distinct"] * usual for other in large
        ):
            large.append(each)
    return large


def _large(clusters: list[Cluster], least: float) -> list[Cluster]:
    return [each for each in clusters if each.seconds >= least]


def _usual(singles: Sequence[Cluster]) -> float:
    """How alike one person's segments are in this recording. Too few to tell leave it near that of clean speech."""
    means, seconds = np.stack([each.mean for each in singles]), np.array([each.seconds for each in singles])
    if len(singles) <= 2 * NEIGHBOURS:
        return 0.9
    likest = np.sort(means @ means.T - 9 * np.eye(len(means)), axis=1)[:, -NEIGHBOURS:]
    return max(0.3, float(likest.mean(axis=1) @ seconds / seconds.sum()))


def _merged(
    clusters: Sequence[Cluster], usual: float, fewest: int, apart: float = -np.inf, chance: float = 0, scale: float = 1
) -> list[Cluster]:
    """Join the likest two until `fewest` are left, or no two are as alike as `apart`.

    Likeness is the mean product between two clusters over that within each, so that noise and echo, which lower both,
    do not split a person. Brief speech differs by `chance` as well, so that much over the root of its seconds is added.
    """

    def direction(each: Cluster) -> Floats:
        coherence = (each.own_products + PRIOR_WEIGHT * usual) / (each.own_weight + PRIOR_WEIGHT)
        return each.mean / np.float32(min(MOST_COHERENCE, max(0.3, coherence)) ** 0.5)

    def brevity_of(each: Cluster) -> float:
        return 1 / min(AMPLE, max(scale * each.seconds, min(each.seconds, LEAST_COUNTED)))

    live, directions = dict(enumerate(clusters)), np.stack([direction(each) for each in clusters])
    brevity, gone = np.array([brevity_of(each) for each in clusters]), np.zeros(len(clusters), bool)
    likeness = directions @ directions.T + chance * np.sqrt(brevity + brevity[:, None])
    np.fill_diagonal(likeness, -np.inf)
    while len(live) > fewest and likeness.max() >= apart:
        a, b = sorted(map(int, np.unravel_index(likeness.argmax(), likeness.shape)))
        live[a] += live.pop(b)
        directions[a], brevity[a], gone[b] = direction(live[a]), brevity_of(live[a]), True
        row = directions @ directions[a] + chance * np.sqrt(brevity + brevity[a])
        likeness[a] = likeness[:, a] = np.where(gone, -np.inf, row)
        likeness[a, a] = likeness[b] = likeness[:, b] = -np.inf
    return list(live.values())
