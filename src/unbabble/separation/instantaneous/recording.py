"""Separates a recording by one matrix where that will do, and point by point where not."""

import functools
from collections.abc import Callable

import numpy as np

from unbabble.dsp.arrays import Floats
from unbabble.separation.instantaneous.directions import ALL_FRAMES, Patches
from unbabble.separation.microphones import Doubles, Microphones
from unbabble.separation.stretches import STAGE, Blocks, by_stretches

STRETCH_SECONDS = 15
UNHEARD = 0.03  # the reference hears a voice this much weaker than another channel does


def separate_instantaneous(
    mics: Microphones, patches: Patches, speakers: int | None
) -> tuple[int, Blocks, dict[int, int]]:
    """The number of voices, blocks of them from the reference's side to the other, and `Findings.panned_away`."""
    peaks = functools.cache(lambda: Patches(mics, ALL_FRAMES).peaks(speakers))
    count = speakers or peaks().shape[1]
    if count <= patches.rank and (axes := patches.independent_axes(count)):
        order, gains, panned_away = _levels(mics, axes[0])
        return count, functools.partial(mics.mixed, (gains[:, None] * axes[1])[order], STAGE), panned_away

    from unbabble.separation.instantaneous.sparse import (
        unmix,
    )  # it needs numba, which takes longer to load than the above to run

    mixing = peaks()
    order, gains, panned_away = _levels(mics, mixing)
    scale = gains[order, None].astype(np.float32)

    def method(mix: Floats, rate: int) -> Callable[[], Floats]:
        return lambda: scale * unmix(mix, rate, mixing[:, order])

    return count, functools.partial(by_stretches, mics, count, STRETCH_SECONDS, method), panned_away


def _levels(mics: Microphones, mixing: Doubles) -> tuple[list[int], Doubles, dict[int, int]]:
    """The voices' order and gains. One that is panned away from the reference would be lost at its level there."""
    sizes = np.abs(mixing) / np.abs(mixing).max(axis=0)
    heard = np.where(sizes[0] < UNHEARD, sizes.argmax(axis=0), 0)
    order = np.argsort(-sizes[0] / np.linalg.norm(sizes, axis=0)).tolist()
    panned_away = {place: mics.chosen[heard[voice]] for place, voice in enumerate(order) if heard[voice]}
    return order, mixing[heard, range(len(heard))] * mics.levels[heard, 0], panned_away
