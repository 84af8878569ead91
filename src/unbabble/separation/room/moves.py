"""Finds when someone has moved, so that each of their places gets a spatial covariance of its own.

A move of 20 cm changes every echo, and one covariance for both places lets that voice leak into the others.
"""

import itertools

import numpy as np
from numpy.typing import NDArray

from unbabble.dsp.arrays import Floats
from unbabble.separation.room.onsets import Onsets, proportions

BLOCK_FRAMES = 16  # half a second, which is how closely a move is timed
MOVED = 0.92  # cosine between the covariances before and after: over 0.94 for someone still, 0.3 after 20 cm
LEAST_SHARE, LEAST_BLOCKS = 0.08, 2.5  # of a voice's onsets, and of blocks' worth of them, to know a place by
MOST_MOVES = 6  # in one stretch; each costs as much time as another voice
ELSEWHERE = 1e-4  # a place's share of a frame while its voice is at another


def split_by_place(mix: Floats, activity: Floats) -> tuple[Floats, list[int]]:
    """Each place's share of each frame, (frames, places), and the voice that each belongs to."""
    shares, blocks = proportions(activity), len(activity) // BLOCK_FRAMES
    if activity.shape[1] == 1 or blocks < 2 * LEAST_BLOCKS:
        return shares, list(range(activity.shape[1]))
    products = [_block_products(*each) for each in zip(*Onsets(mix).block_sums(activity, BLOCK_FRAMES), strict=True)]
    cuts = [[0, blocks] for _ in products]
    for _ in range(MOST_MOVES):
        cosine, at, voice = min(
            (*_likeliest_move(*products[voice], start, stop), voice)
            for voice, own in enumerate(cuts)
            for start, stop in itertools.pairwise(own)
        )
        if cosine > MOVED:
            break
        cuts[voice] = sorted([*cuts[voice], at])
    block = np.minimum(np.arange(len(activity)) // BLOCK_FRAMES, blocks - 1)
    places = [(voice, *span) for voice, own in enumerate(cuts) for span in itertools.pairwise(own)]
    columns = [
        np.where((start <= block) & (block < stop), shares[:, voice], ELSEWHERE) for voice, start, stop in places
    ]
    return np.stack(columns, axis=1), [voice for voice, _, _ in places]


def _block_products(sums: Floats, weights: Floats) -> tuple[Floats, Floats, Floats]:
    """For each two blocks, the inner product of their covariances and its weight; and each block's own weight.

    A block's product with itself is mostly noise, and is left out.
    """
    others = 1 - np.eye(len(sums), dtype=np.float32)
    return sums @ sums.T * others, weights @ weights.T * others, weights.sum(axis=1)


def _likeliest_move(products: Floats, weights: Floats, masses: Floats, start: int, stop: int) -> tuple[float, int]:
    """The least cosine between the covariances on two sides of a block from `start` to `stop`, and that block."""
    before = (np.arange(start, stop) < np.arange(start, stop)[:, None]).astype(np.float32)  # (cuts, blocks)
    after, own = 1 - before, slice(start, stop)

    def mean(first: Floats, second: Floats) -> Floats:
        total, weight = (np.vecdot(first @ each[own, own], second) for each in (products, weights))
        return np.asarray(total / (weight + 1e-20))

    def enough(side: Floats) -> NDArray[np.bool_]:
        mass = side @ masses[own]
        return np.asarray((mass > LEAST_SHARE * masses.sum()) & (mass**2 > LEAST_BLOCKS * side @ masses[own] ** 2))

    within = np.sqrt(np.abs(mean(before, before) * mean(after, after))) + 1e-20
    cosines = np.where(enough(before) & enough(after), mean(before, after) / within, np.inf)
    return float(cosines.min()), start + int(cosines.argmin())
