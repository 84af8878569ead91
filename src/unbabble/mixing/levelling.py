"""Gains that make people equally loud, in dB for each step of the loudness meter.

A compressor follows every syllable, and so pumps and flattens laughs. Here a person's speech is cut into a few
stretches of steady level, by a Viterbi search that pays for each cut, and each stretch gets one gain. Time passes only
while the person speaks, so a pause moves nothing.
"""

import itertools

import numpy as np

from unbabble.dsp.arrays import runs
from unbabble.dsp.loudness import STEP, Powers
from unbabble.mixing.activity import Activity, Decibels, Flags, around, decibels, gated, moving_mean

SMOOTHING = 0.4  # seconds on each side; evens out syllables
OUTLIER = 6.0  # dB; a moment that is further from its stretch's level, such as a laugh, counts as only this far
CUT_COST = 9.0  # dB times seconds; two cuts pay for themselves after about 5 s of speech that is 10 dB off
LEAST_CHANGE = 4.0  # dB; speech wanders by less than this of itself
MOST_CHANGE = 12.0  # dB by which a stretch's gain may differ from the person's usual one
LONGEST_LAUGH = 7.0  # seconds of sound; a louder stretch that is shorter keeps its size
BACKGROUND = 15.0  # dB under the people, at least, for a track with no owner; nearer, it would colour them
RAMP = 2.4  # seconds in which a track's gain moves
HANDOVER = 0.2  # seconds in which the gain of a mixed file moves from one person's to another's


def level_tracks(powers: Powers, activity: Activity, target: float) -> Decibels:
    """(tracks, steps) of gains that bring each track's owner to `target` LUFS."""
    gains = np.array([level_person(each, flags, target) for each, flags in zip(powers, activity.leads, strict=True)])
    owned = [k for k, flags in enumerate(activity.leads) if flags.any() and k not in activity.ownerless]
    least = min((float(np.median(gains[k])) for k in owned), default=0.0)
    for k in set(range(len(powers))) - set(owned):  # what is left of others' voices must not be lifted to their level
        gains[k] = min(least, target - BACKGROUND - gated(powers[k]))
    return gains


def level_people(powers: Powers, speaks: Flags, target: float) -> Decibels:
    """(steps,) of gains for one track on which several people speak, as `speaks` (people, steps) says."""
    alone = speaks & (speaks.sum(axis=0) == 1)
    gains = np.full(len(powers), np.inf)
    for flags, clear in zip(speaks, alone, strict=True):
        sounding = clear & (decibels(powers) > gated(powers[clear]) - 2 * MOST_CHANGE)
        if sounding.any():
            gains[flags] = np.minimum(gains, level_person(powers, sounding, target))[flags]
    known = np.isfinite(gains)
    return _eased(_held(gains[known], known), HANDOVER) if known.any() else np.zeros(len(powers))


def level_person(powers: Powers, speaks: Flags, target: float) -> Decibels:
    """(steps,) of gains that bring the steps in which one person speaks to `target` LUFS."""
    if not speaks.any():
        return np.zeros(len(powers))
    powers, speaks = moving_mean(powers, 1), speaks.copy()
    levels = _stretch_levels(powers[speaks])
    if (laughs := _bursts(levels)).any():
        speaks[speaks] = ~laughs
        levels = _stretch_levels(powers[speaks])
    usual = np.median(levels)
    return _eased(_held(target - np.clip(levels, usual - MOST_CHANGE, usual + MOST_CHANGE), speaks), RAMP)


def _stretch_levels(powers: Powers) -> Decibels:
    """For each step, the loudness of its stretch."""
    cuts = _merged(powers, _cuts(decibels(moving_mean(powers, round(SMOOTHING / STEP)))))
    return np.repeat([_level(powers[start:stop]) for start, stop in itertools.pairwise(cuts)], np.diff(cuts))


def _bursts(levels: Decibels) -> Flags:
    """The steps of stretches that are both brief and louder than usual."""
    bursts = levels >= np.median(levels) + LEAST_CHANGE
    for start, stop in runs(bursts):
        bursts[start:stop] = stop - start < LONGEST_LAUGH / STEP
    return bursts


def _level(powers: Powers) -> float:
    """The loudness of a stretch, with its laughs and shouts held down."""
    slow = moving_mean(powers, round(SMOOTHING / STEP))
    return gated(powers * np.minimum(1, np.median(slow) * 10 ** (OUTLIER / 10) / slow))


def _cuts(levels: Decibels) -> list[int]:
    """The bounds of the stretches whose steady levels best explain `levels`."""
    states = np.arange(np.floor(levels.min()), levels.max() + 1)
    # Starting or ending off the usual level costs a cut too, or a laugh at either end would be levelled.
    edge = CUT_COST * np.minimum(np.abs(states - np.median(levels)) / OUTLIER, 1) / 2
    total, began, before = edge.copy(), np.zeros(len(states), int), [0]
    for step, level in enumerate(levels):
        best = total.argmin()
        before.append(int(began[best]))  # where the stretch began that a cut at this step would end
        worse = total > total[best] + CUT_COST
        total[worse], began[worse] = total[best] + CUT_COST, step
        total += STEP * np.minimum(np.abs(states - level), OUTLIER)
    cuts = [len(levels), int(began[(total + edge).argmin()])]
    while cuts[-1]:
        cuts.append(before[cuts[-1] + 1])
    return cuts[::-1]


def _merged(powers: Powers, cuts: list[int]) -> list[int]:
    """Without the cuts across which the level hardly changes."""
    levels = [_level(powers[start:stop]) for start, stop in itertools.pairwise(cuts)]
    while len(levels) > 1 and (changes := np.abs(np.diff(levels))).min() < LEAST_CHANGE:
        k = int(changes.argmin())
        del cuts[k + 1], levels[k + 1]
        levels[k] = _level(powers[cuts[k] : cuts[k + 1]])
    return cuts


def _held(gains: Decibels, known: Flags) -> Decibels:
    """The gains of the known steps, spread over all. A pause takes the lower of its two sides."""
    count = np.cumsum(known)
    before, after = gains[np.maximum(count - 1, 0)], gains[np.minimum(count - known, len(gains) - 1)]
    return np.asarray(np.minimum(before, after))


def _eased(gains: Decibels, seconds: float) -> Decibels:
    """Each change as a ramp on its quiet side, so that the loud side never overshoots."""
    reach = round(seconds / STEP / 2)
    return moving_mean(around(gains, reach).min(axis=1), reach)
