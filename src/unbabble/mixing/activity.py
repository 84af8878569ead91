"""Who speaks on which track, from the tracks' K-weighted powers. Arrays are (tracks, steps) or (steps,)."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from unbabble.dsp.arrays import Floats, bridged, runs
from unbabble.dsp.loudness import OFFSET, STEP, Powers

Flags = NDArray[np.bool_]
Decibels = NDArray[np.float64]

SILENCE = 1e-14  # power; stands in for 0
OVER_FLOOR = 6.0  # dB by which speech stands over a track's steady noise
RANGE = 25.0  # dB under a person's usual level at which they still count as speaking
BLEED = 10.0  # dB under another track, each against its owner's level, from which a sound is taken for bleed
ALONE = 6.0  # dB over all other tracks, likewise, from which it is surely the owner's
LEAST_ALONE = 1.0  # seconds of such sound that show that a track has an owner
SELDOM_ALONE = 0.1  # of a track's speech; two microphones on one person differ that much now and then
HEARS_AS_MUCH = 0.8  # of another track's speech
WIDEST_IMAGE = 18.0  # dB; bleed lies 9 dB or more under a close microphone's owner, in both directions
LONGEST_PAUSE, SHORTEST_TURN = 0.7, 0.2  # seconds


@dataclass(frozen=True, eq=False)
class Activity:
    speaks: Flags  # the owner speaks, perhaps with others
    leads: Flags  # and is the loudest, so that their level can be measured
    ownerless: frozenset[int]  # tracks that hold only what others hold too, such as a camera's


class Levels:
    """The plain power of each step of one channel. For telling who speaks it serves as well as a meter, and sooner."""

    def __init__(self, rate: int) -> None:
        self._hop, self._held, self._done = round(rate * STEP), np.zeros(0, np.float32), list[Floats]()

    def push(self, samples: Floats) -> None:
        audio = np.concatenate([self._held, samples])
        whole = len(audio) // self._hop * self._hop
        steps, self._held = audio[:whole].reshape(-1, self._hop), audio[whole:]
        self._done.append(np.einsum("sn,sn->s", steps, steps) / self._hop - np.square(steps.mean(axis=1)))

    @property
    def powers(self) -> Powers:
        last = float(self._held.var()) if len(self._held) else 0.0
        return np.concatenate([*self._done, [last]], dtype=np.float64).clip(min=0)


def find_activity(powers: Powers, speech: Flags, known: Iterable[int] = ()) -> Activity:
    """`speech` marks where a track may hold speech, whoever's it is. Some tracks may be `known` to have no owner."""
    levels = np.array([decibels(moving_mean(each, 1)) for each in powers])
    floors = np.quantile(decibels(powers), 0.05, axis=1, keepdims=True)
    heard = speech & (decibels(powers) > floors + OVER_FLOOR)
    speaks, leads, ownerless = heard.copy(), heard.copy(), set(known)
    while tracks := [k for k in range(len(powers)) if k not in ownerless and heard[k].any()]:
        usual = np.array([levels[k, heard[k]].max() for k in tracks])
        for _ in range(3):  # the loudest moment is a rough start, since it may be a laugh
            relative = levels[tracks] - usual[:, None]
            margins = relative - [np.delete(relative, n, 0).max(axis=0, initial=-1e3) for n in range(len(tracks))]
            speaks[tracks] = heard[tracks] & (relative > -RANGE) & (margins > -BLEED)
            leads[tracks] = speaks[tracks] & (margins > 0)
            usual = np.array([gated(powers[k, leads[k] if leads[k].any() else heard[k]]) for k in tracks])
        spoken = speaks[tracks].sum(axis=1)
        shared = (leads[tracks] & (margins > ALONE)).sum(axis=1) < np.maximum(
            np.minimum(LEAST_ALONE / STEP, spoken / 4), SELDOM_ALONE * spoken
        )
        if not shared.any():
            break
        # One such track hides the owners of all that it hears. It is the one that hears most, or else the faintest.
        shared &= spoken >= HEARS_AS_MUCH * spoken[shared].max()
        ownerless.add(tracks[int(np.where(shared, usual, np.inf).argmin())])
    return Activity(speaks, leads, frozenset(ownerless))


def are_close_microphones(powers: Powers) -> bool:
    """Whether the balance of some channels swings further from talker to talker than in any stereo image."""
    levels = np.array([decibels(moving_mean(each, 2)) for each in powers])
    loud = (levels > np.array([[gated(each)] for each in powers]) - 3).any(axis=0)
    if loud.sum() < 2 * LEAST_ALONE / STEP:
        return False
    low, high = np.quantile(levels[:, None, loud] - levels[None, :, loud], [0.03, 0.97], axis=-1)
    return bool((high - low).max() >= WIDEST_IMAGE)


def turns(speaks: Flags) -> list[tuple[float, float]]:
    """The (start, end) in seconds of each stretch of speech, with short pauses counted in."""
    spans = runs(bridged(speaks, LONGEST_PAUSE / STEP))
    return [(start * STEP, stop * STEP) for start, stop in spans.tolist() if stop - start >= SHORTEST_TURN / STEP]


def marked(spans: Iterable[tuple[float, float]], steps: int) -> Flags:
    """The steps that these (start, end) in seconds touch."""
    flags = np.zeros(steps, bool)
    for start, end in spans:
        flags[max(int(start / STEP), 0) : max(int(np.ceil(end / STEP)), 0)] = True
    return flags


def gated(powers: Powers) -> float:
    """The loudness of some steps, less those that lie over 10 dB under their mean, as BS.1770 has it."""
    return float(decibels(powers[powers >= powers.mean() / 10].mean() if len(powers) else 0.0))


def decibels(powers: Powers | float) -> Decibels:
    """Powers as LUFS."""
    return np.asarray(OFFSET + 10 * np.log10(np.add(powers, SILENCE)))


def around(values: Decibels, reach: int) -> Decibels:
    """(steps, 2 * reach + 1): each value with its neighbours. The first and last go on past the ends."""
    return sliding_window_view(np.pad(values, reach, "edge"), 2 * reach + 1)


def moving_mean(values: Decibels, reach: int) -> Decibels:
    return np.asarray(around(values, reach).mean(axis=1))
