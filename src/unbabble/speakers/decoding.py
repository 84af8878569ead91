"""Decides, step by step, which of the people found is speaking, and who else where two speak at once."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from unbabble.dsp.arrays import Floats
from unbabble.dsp.kernels.compiled import kernel
from unbabble.speakers.clustering import Cluster
from unbabble.speakers.embedders import unit
from unbabble.speakers.hearing import Hearing, Steps

ROUNDS = 3
SWITCH, SWITCH_AT_PAUSE, PAUSE_STEPS = 1.2, 0.5, 4  # what a change of speaker costs, in cosines summed over steps
SEGMENT_WEIGHT = 0.6  # of a pretrained model's evidence, against the built-in network's


def decode(hearing: Hearing, people: Sequence[Cluster], steps: Steps) -> tuple[NDArray[np.intp], Floats]:
    """The main speaker in each of these steps, and the evidence for each person there, (steps, people)."""
    count = len(hearing.speech)
    owners = np.full(count, -1)
    for k, person in enumerate(people):
        owners[np.concatenate([segment.steps for segment in person.segments])] = k
    prior = np.zeros((count, len(people)), np.float32)
    if hearing.models.speaker.campplus:
        centres = unit(np.stack([person.mean for person in people]))
        for segment in hearing.segments:
            prior[segment.steps] = SEGMENT_WEIGHT * (centres @ segment.embedding)
    alone = (hearing.speech > 0.5) & (hearing.overlap < 0.5) & (hearing.wordless < 0.5)
    scale = 1 / (np.sqrt(np.einsum("ij,ij->i", hearing.embeddings, hearing.embeddings)[steps].mean()) + 1e-9)
    costs = np.where(np.diff(steps, prepend=0) > PAUSE_STEPS, SWITCH_AT_PAUSE, SWITCH).astype(np.float32)
    seeds = owners.copy()
    for _ in range(ROUNDS):
        own = (np.where(alone & (owners >= 0), owners, seeds)[:, None] == np.arange(len(people))).astype(np.float32)
        own += 0.01 * (seeds[:, None] == np.arange(len(people)))  # so that nobody is left with no sound
        evidence = hearing.embeddings @ (unit(own.T @ hearing.embeddings).T * np.float32(scale)) + prior
        owners[steps] = viterbi(evidence[steps], costs)
    return owners[steps], evidence[steps]


@kernel
def viterbi(evidence: Floats, costs: Floats) -> NDArray[np.intp]:
    """The column of each row on the path with the most evidence, less `costs[t]` for a change before row t."""
    rows, columns = evidence.shape
    totals, leaders = np.zeros(columns, np.float32), np.empty(rows + 1, np.intp)
    changed = np.empty((rows, columns), np.bool_)
    leaders[0] = 0
    for t in range(rows):
        lead, leaders[t + 1] = totals[leaders[t]], 0
        for k in range(columns):
            changed[t, k] = totals[k] - lead < -costs[t]
            totals[k] = max(totals[k] - lead, -costs[t]) + evidence[t, k]
            if totals[k] > totals[leaders[t + 1]]:
                leaders[t + 1] = k
    path, at = np.empty(rows, np.intp), leaders[rows]
    for t in range(rows - 1, -1, -1):
        path[t] = at
        if changed[t, at]:
            at = leaders[t]
    return path
