"""Which stretches of a recording came by the same path through the room.

A filter fits one talker in one place. Each path leaves its own pattern of phases between a bin and its past. Over
thousands of bins and lags, that fingerprint is alike in stretches on one path, and unrelated in others or in dry sound.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from unbabble.dsp.arrays import Floats, Spectra
from unbabble.reverb.framing import DELAY

Labels = NDArray[np.intp]  # each block's path, or -1

BLOCK = 16  # frames, 0.24 s, that give one fingerprint
LAGS = 12  # frames, from DELAY on
FALLEN = 2.0  # the factor by which a bin's power must have fallen for it to count
APART = 3  # blocks; nearer ones can be alike because they hold the same note
SEED = 8  # blocks that start as one path
SAME_PATH = 0.55  # the correlation of two fingerprints from which one filter for both is better than two
LEAST_LIKENESS = 0.02  # between a path's blocks. Dry speech gives under 0.016, and a room of 0.3 s over 0.03.
NEIGHBOURS_LIKENESS = 0.025  # dry speech gives up to 0.02, and a slow walk through a room 0.045
CHANCE = 0.1  # over the root of the pairs of blocks: four times the likeness that chance gives
LEAST_BLOCKS = 8  # a filter that is fitted to less takes more voice than echo
HELPS = 0.35  # of a path's usual likeness, from which its filter takes more echo out of a block than it adds
SWITCH = 0.15  # the cost of changing paths, about half of what a block on the right one earns
FADE = 5  # frames


@dataclass(frozen=True, eq=False)
class Paths:
    shares: Floats  # (paths, frames), adding up to 1 at most
    passing: bool  # whether neighbouring blocks are alike, as they are even for somebody who walks


def find_paths(spectra: Spectra) -> Paths:
    """From (frames, bins) of the speech band."""
    prints, heard = _fingerprints(spectra)
    blocks = np.arange(len(prints))
    pairs = (np.abs(blocks[:, None] - blocks) >= APART) * np.outer(heard, heard)  # how much each pair counts
    likeness = prints @ prints.T * pairs
    labels = np.unique(blocks * max(len(blocks) // SEED, 1) // len(blocks), return_inverse=True)[1]
    for _ in range(2):
        labels = _reassigned(_merged(labels, likeness, pairs), likeness, pairs, heard)
    members, _ = _believed(labels, likeness, pairs)
    frames = members.repeat(BLOCK, axis=1)
    padded = np.pad(frames, ((0, 0), (FADE // 2, FADE // 2)), "edge")
    shares = sum(padded[:, k : k + len(spectra)] for k in range(FADE)) / np.float32(FADE)
    neighbours = heard[1:] * heard[:-1]
    passing = np.vecdot(prints[1:], prints[:-1]) @ neighbours > NEIGHBOURS_LIKENESS * (neighbours.sum() + LEAST_BLOCKS)
    return Paths(np.asarray(shares, np.float32), bool(passing))


def _fingerprints(spectra: Spectra) -> tuple[Floats, Floats]:
    """A unit vector for each block, and how far the block stands out of the quiet, from 0 to 1."""
    frames, bins = spectra.shape
    count, lead = -(-frames // BLOCK), DELAY + LAGS
    powers = np.square(np.abs(spectra))
    quiet = 1e-3 * powers.mean(axis=0) + np.float32(1e-30)
    phases = np.zeros((lead + count * BLOCK, bins), np.complex64)
    phases[lead : lead + frames] = spectra * (1 / np.sqrt(powers + quiet))
    heard = np.square(np.abs(phases[lead:])).reshape(count, -1).mean(axis=1)
    # A hum or a held note is as predictable as an echo, but only an echo is weaker than what went before.
    past = np.pad(powers, ((2 * DELAY, 0), (0, 0)))
    now, prints = phases[lead:].conj(), np.empty((count, LAGS, bins), np.complex64)
    now[:frames] *= FALLEN * powers < np.maximum(past[:frames], past[DELAY:][:frames])
    now = now.reshape(count, BLOCK, bins)
    for k in range(LAGS):
        np.sum(now * phases[LAGS - k :][: count * BLOCK].reshape(now.shape), axis=1, out=prints[:, k])
    vectors = prints.reshape(count, -1).view(np.float32)
    return vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + np.float32(1e-12)), heard / (heard.max() + 1e-9)


def _members(labels: Labels) -> Floats:
    return np.asarray(labels == np.unique(labels[labels >= 0])[:, None], np.float32)


def _merged(labels: Labels, likeness: Floats, pairs: Floats) -> Labels:
    """Join the two paths whose fingerprints agree best, for as long as any two agree."""
    labels = labels.copy()
    while len(members := _members(labels)) > 1:
        means = members @ likeness @ members.T / (members @ pairs @ members.T + 1)
        own = np.sqrt(np.maximum(means.diagonal(), LEAST_LIKENESS))
        correlations = np.triu(means / np.outer(own, own), 1)
        first, second = divmod(int(correlations.argmax()), len(members))
        if correlations[first, second] < SAME_PATH:
            break
        labels[members[second] > 0] = labels[members[first].argmax()]
    return labels


def _believed(labels: Labels, likeness: Floats, pairs: Floats) -> tuple[Floats, Floats]:
    """The blocks, (paths, blocks), and the mean likeness of those paths that are long and clear enough to use."""
    members = _members(labels)
    counts = np.vecdot(members @ pairs, members) + np.float32(1e-9)
    own = np.vecdot(members @ likeness, members) / counts
    kept = (own > np.maximum(LEAST_LIKENESS, CHANCE / np.sqrt(counts / 2))) & (members.sum(axis=1) >= LEAST_BLOCKS)
    return members[kept], own[kept]


def _reassigned(labels: Labels, likeness: Floats, pairs: Floats, heard: Floats) -> Labels:
    """Each block's best path or none, by Viterbi's method. A pause stays on the path that it is on."""
    members, own = _believed(labels, likeness, pairs)
    fits = likeness @ members.T / (pairs @ members.T + np.float32(1e-9))
    gains = np.pad(heard[:, None] * (fits - HELPS * own) / np.sqrt(own), ((0, 0), (1, 0)))  # the first is no path
    totals = gains.astype(np.float64)
    for block in range(1, len(totals)):
        totals[block] += np.maximum(totals[block - 1], totals[block - 1].max() - SWITCH)
    states = np.empty(len(totals), np.intp)
    state = totals[-1].argmax()
    for block in reversed(range(len(totals))):
        if totals[block, state] < totals[block].max() - SWITCH:
            state = totals[block].argmax()
        states[block] = state
    return states - 1
