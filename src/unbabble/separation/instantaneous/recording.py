"""Separates a recording by one matrix where that will do, and point by point where not."""

import functools
from collections.abc import Callable

import numpy as np

from unbabble.dsp.arrays import Floats
from unbabble.separation.instantaneous.directions import ALL_FRAMES, Patches
from unbabble.separation.microphones import Doubles, Microphones
from unbabble.separation.speechless import are_speechless, has_syllables
from unbabble.separation.split import Split
from unbabble.separation.stretches import STAGE, by_stretches

STRETCH_SECONDS = 15
UNHEARD = 0.03  # the reference hears a voice this much weaker than another channel does


def separate_instantaneous(mics: Microphones, patches: Patches, speakers: int | None) -> Split:
    """The voices, from the reference's side to the other."""
    many = functools.cache(lambda: Patches(mics, ALL_FRAMES))
    peaks = functools.cache(lambda: many().peaks(speakers))
    count = speakers or peaks().shape[1]
    axes = patches.independent_axes(count) if count <= patches.rank else None
    mixing = axes[0] if axes else peaks()
    order, gains, panned_away = _levels(mics, mixing)

    def method(mix: Floats, rate: int) -> Callable[[], Floats]:
        from unbabble.separation.instantaneous.sparse import unmix  # numba takes longer to load than a matrix to run

        return lambda: gains[order, None].astype(np.float32) * unmix(mix, rate, mixing[:, order])

    if axes:
        voices = Split(count, functools.partial(mics.mixed, (gains[:, None] * axes[1])[order], STAGE), panned_away)
    else:
        voices = Split(count, functools.partial(by_stretches, mics, count, STRETCH_SECONDS, method), panned_away)
    if speakers or count == 1:
        return voices
    rough = axes[1][order].astype(np.float32) @ mics.sample if axes else many().masked(mics.sample, mixing[:, order])
    return voices if axes and all(map(has_syllables, rough)) else voices.without(are_speechless(rough))


def _levels(mics: Microphones, mixing: Doubles) -> tuple[list[int], Doubles, dict[int, int]]:
    """The voices' order and gains. One that is panned away from the reference would be lost at its level there."""
    sizes = np.abs(mixing) / np.abs(mixing).max(axis=0)
    heard = np.where(sizes[0] < UNHEARD, sizes.argmax(axis=0), 0)
    order = np.argsort(-sizes[0] / np.linalg.norm(sizes, axis=0)).tolist()
    panned_away = {place: mics.chosen[heard[voice]] for place, voice in enumerate(order) if heard[voice]}
    return order, mixing[heard, range(len(heard))] * mics.levels[heard, 0], panned_away
