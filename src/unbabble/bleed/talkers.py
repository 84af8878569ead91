"""A first guess at who talks when, and whose voice reaches which track, whatever the gains."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from unbabble.dsp.arrays import Floats, Spectra
from unbabble.dsp.pool import side_by_side

Flags = NDArray[np.bool_]
Number = TypeVar("Number", bound=np.generic)

POOLED = 8  # bins whose power is added, to even out the room's comb
APART = 7.0  # decibels between the extremes of a level difference, from which two people are taken to talk
MARGIN = 5.0  # decibels by which a listener must rise above a lone talker's bleed to be heard
DRIER = 0.6  # decibels a frame by which a voice swings more in its own microphone, where that is beyond doubt
SURE = 0.2  # the weight of evidence, on the scale of DRIER, from which a lone voice is given an owner
COHERENT = 0.03  # the least agreement of phases that counts as bleed
CHANCE = 8  # standard deviations of that agreement; so many, since neighbouring bins are not independent
GAPS = (2, 3, 4)  # frames between phases that are compared: nearer ones overlap, and over longer gaps people move
FLOOR_QUANTILE = 0.05  # of a band's levels, taken as its noise floor
ABOVE_NOISE = (6, 20)  # decibels over the floor from which a band has a say, and the most say that it gets
WELL_CLEAR = 10  # the say from which a band's phase is trusted
ONE_SIDED = 0.02  # the say of a band that is clear in one track alone, so that a track without bleed is judged too
FIRM = 0.2  # of the weight of the firmest onsets, from which a frame counts towards the extremes
ONSET = 0.25  # the share of a frame's weight that must be rising for it to start a sound
MOST_SWING = 2  # decibels; one click must not decide which track is drier
# Evidence for a lone voice's owner, on the scale of DRIER, for each decibel up to MOST_DECIBELS.
BY_LEVEL = 0.02  # of a plain level difference, which gains can fake
BY_SNR = 0.04  # of a difference in height over the noise, which they cannot
BY_KNOWN_LINE = 0.06  # of a level difference past the line that held while both people talked
MOST_DECIBELS = 12


@dataclass(frozen=True, eq=False)
class Talk:
    """What the levels say of a window."""

    talker: NDArray[np.int64]  # the person who dominates each frame, or -1
    lines: Floats  # i, not j, is talking where i's level exceeds j's by more than lines[i, j] decibels
    hears: Flags  # whether i's microphone picks up j


def who_talks(spectra: Sequence[Spectra], known: Floats, lags: NDArray[np.int64]) -> Talk:
    """Judge the speech band of everyone's track, (frames, bins).

    `known` holds the lines last found while both of a pair talked, or NaN, and is kept up to date.
    Person j reaches track i `lags[i, j]` frames late.
    """
    people, frames = len(spectra), len(spectra[0])
    levels, floors, clear = zip(*side_by_side(_levels, spectra), strict=True)

    def compare(pair: tuple[int, int]) -> list[tuple[Floats, list[float], list[float]]]:
        """In a call the two voices line up with their echoes at different lags, so each gets its own comparison."""
        i, j = pair
        both = lags[i, j], -lags[j, i]
        views = {lag: _compare(_pair(levels, i, j, lag), _pair(clear, i, j, lag), people) for lag in set(both)}
        return [views[lag] for lag in both]

    def hears(pair: tuple[int, int]) -> bool:
        i, j = pair
        chosen = np.flatnonzero(talker == j)[::2]
        heard = (chosen + lags[i, j]) % frames
        theirs = (levels[j][chosen] - levels[i][heard] > lines[j, i]) & (clear[j][chosen] > WELL_CLEAR)
        return _coherent(spectra[i][heard] * spectra[j][chosen].conj() * theirs.repeat(POOLED, axis=1))

    lead = np.full((people, people, frames), np.inf, np.float32)
    lines, pairs = np.zeros((people, people), np.float32), list(itertools.combinations(range(people), 2))
    for (i, j), views in zip(pairs, side_by_side(compare, pairs), strict=True):
        (over_j, (drier_low, _), (low, _)), (under_i, (_, drier_high), (_, high)) = views
        drier = drier_low, drier_high
        if high - low > APART and min(drier) < DRIER and max(drier) > -DRIER:
            known[i, j] = above = below = (low + high) / 2
        else:
            # One voice fills both tracks. While it is in doubt whose, it goes to neither: a wrong guess erases it.
            noisier = float(np.median(floors[i] - floors[j]))
            evidence = _first_owns((low + high) / 2, sum(drier) / 2, noisier, float(known[i, j]))
            above = low - MARGIN if evidence > SURE else high + MARGIN
            below = high + MARGIN if evidence < -SURE else low - MARGIN
        lines[i, j], lines[j, i] = above, -below
        lead[i, j], lead[j, i] = over_j - above, below - delayed(under_i, lags[j, i])
    least = lead.min(axis=1)
    talker = np.where(least.max(axis=0) > 0, least.argmax(axis=0), -1)
    heard, pairs = np.zeros((people, people), bool), list(itertools.permutations(range(people), 2))
    heard[*np.transpose(pairs)] = side_by_side(hears, pairs)
    return Talk(talker, lines, heard)


def _levels(spectra: Spectra) -> tuple[Floats, Floats, Floats]:
    """The decibels of pooled bins, (frames, bands); their noise floors; and how much say each level has."""
    pooled = np.square(np.abs(spectra)).reshape(len(spectra), -1, POOLED) @ np.ones(POOLED, np.float32)
    levels = 10 * np.log10(pooled + 1e-7 * pooled.mean() + 1e-30)
    floors = np.quantile(levels, FLOOR_QUANTILE, axis=0)
    return levels, floors, np.clip(levels - floors - ABOVE_NOISE[0], 0, ABOVE_NOISE[1])


def delayed(values: NDArray[Number], lag: int, axis: int = 0) -> NDArray[Number]:
    """`values`, `lag` frames later. What wraps round lands in the window's context."""
    return np.roll(values, lag, axis) if lag else values


def _pair(values: Sequence[Floats], first: int, second: int, lag: int) -> Floats:
    return np.stack([values[first], delayed(values[second], lag)])


def _first_owns(louder: float, drier: float, noisier: float, known: float) -> float:
    """The owner's track is the drier one, and stands higher over its noise. Level says little, as gains differ."""
    level, snr, past_line = np.clip([louder, louder - noisier, louder - known], -MOST_DECIBELS, MOST_DECIBELS)
    return float(drier + BY_SNR * snr + (BY_LEVEL * level if np.isnan(known) else BY_KNOWN_LINE * past_line))


def _compare(levels: Floats, clear: Floats, people: int) -> tuple[Floats, list[float], list[float]]:
    """How much louder the first of two tracks is in each frame; and how much drier and louder at both extremes."""
    slopes = np.gradient(levels, axis=1)
    shared = clear.min(axis=0) + ONE_SIDED * clear.max(axis=0)
    rising = shared * (slopes.sum(axis=0) > 0)  # in a sound's tail the farther microphone can be the louder
    weight = rising.sum(axis=1)
    difference = np.sum(rising * (levels[0] - levels[1]), axis=1) / (weight + 1e-9)
    # The room fills the gaps of speech, so its level swings most in the owner's track. What all bins
    # share is left out, so that no fader, gate or compressor changes that.
    within = shared / (shared.sum(axis=1, keepdims=True) + 1e-9)
    swings = np.abs(slopes - np.sum(within * slopes, axis=2, keepdims=True))
    swing = np.clip(np.sum(within * (swings[0] - swings[1]), axis=1), -MOST_SWING, MOST_SWING)
    solid = np.flatnonzero(weight >= FIRM * np.quantile(weight[weight >= min(1, weight.max())], 0.95))
    order, count = solid[np.argsort(difference[solid])], len(solid) // (3 * people) + 1
    ends = order[:count], order[-count:]
    fresh = weight > ONSET * shared.sum(axis=1)
    held = np.maximum.accumulate(np.arange(len(fresh)) * fresh)  # a tail belongs to whoever started the sound
    return difference[held], [2 * float(swing[e].mean()) for e in ends], [float(np.median(difference[e])) for e in ends]


def _coherent(cross: Spectra) -> bool:
    """Whether the phases of cross-spectra, (frames, bins) with 0 for unknown, hold still for more than chance."""
    phases = cross / (np.abs(cross) + np.float32(1e-30))
    agreement = pairs = 0.0
    for gap in GAPS:
        products = phases[gap:] * phases[:-gap].conj()
        agreement += float(products.real.sum())
        pairs += np.count_nonzero(products)
    return bool(agreement > COHERENT * pairs + CHANCE * pairs**0.5)
