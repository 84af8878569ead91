"""Finds when each microphone is dead, and plans which to use when.

A battery runs out, a radio link drops, or a recorder starts late. The channel then holds nothing, or steady hiss, while
the others go on hearing speech.
"""

import itertools
from collections import Counter
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from unbabble.dsp.arrays import Floats, runs
from unbabble.separation.findings import Outage
from unbabble.separation.microphones import Microphones
from unbabble.separation.splicing import Channels, Part

# Lengths are in frames of `Microphones.envelopes`: 50 ms, or a little less.
SILENT = 1e-9  # of a channel's mean power
AUDIBLE = 1e-2  # the same, for what the others hear meanwhile
STEADY_FRAMES, STEADY = 40, 5  # hiss keeps within this ratio of powers for so long
SPEECH, SPEECH_FRAMES = 30, 10  # while another channel rises to this many times its least, so often
MARGIN, SHORTEST_RETURN = 2, 20  # a microphone is not trusted at an outage's edges, nor briefly between two
LEAST_FRAMES = 50  # from which a set of microphones can be learnt
WORTH_KEEPING = 1 / 3  # of the time that the best pair is live; a microphone that would leave less is only a stand-in
MOST_SUBSETS = 2  # that are separated by place, as each holds stretches of its own in memory

Flags = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Plan:
    main: Channels  # the microphones that the voices are learnt from, the reference first
    parts: list[Part]  # cover the recording; each has `main`, some of it, or one channel
    gains: dict[int, float]  # bring each channel to the reference's level
    outages: list[Outage]


def plan_outages(mics: Microphones) -> Plan | None:
    """None where no microphone dies, or no two are live together for long enough to learn from."""
    envelopes = mics.envelopes[mics.chosen]
    usual = envelopes.mean(axis=1, keepdims=True) + np.float32(1e-30)
    envelopes = envelopes / usual
    if envelopes.shape[1] < LEAST_FRAMES or (live := ~_dead(envelopes)).all() or not (main := _main(live)):
        return None
    edges = np.arange(live.shape[1] + 1) * mics.samples // live.shape[1]
    parts: list[Part] = []
    for start, stop, rows in _choices(live, envelopes, main):
        channels = tuple(mics.chosen[k] for k in rows)
        begin = parts.pop().start if parts and parts[-1].channels == channels else int(edges[start])
        parts.append(Part(begin, int(edges[stop]), channels))
    powers, gains = envelopes * usual * (live & live[main[0]]), {}
    for k, channel in enumerate(mics.chosen):
        gains[channel] = float(np.sqrt(powers[main[0], live[k]].sum() / powers[k].sum())) if powers[k].any() else 1.0
    outages = [
        Outage(channel, *(edges[run] / mics.rate).round(2).tolist())
        for channel, flags in zip(mics.chosen, live, strict=True)
        for run in runs(~flags)
    ]
    return Plan(tuple(mics.chosen[k] for k in main), parts, gains, outages)


def _dead(envelopes: Floats) -> Flags:
    """(channels, frames), from powers whose mean is 1."""
    dead = np.zeros(envelopes.shape, bool)
    # Every other frame says as much, at a quarter of the cost.
    spells = np.lib.stride_tricks.sliding_window_view(envelopes, STEADY_FRAMES, axis=1)[:, ::2, ::2]
    steady, silent = spells.max(axis=2) < STEADY * spells.min(axis=2), envelopes < SILENT
    for k in np.flatnonzero(steady.any(axis=1) | silent.any(axis=1)):
        for start, stop in runs(silent[k]):
            if envelopes[:, start:stop].max() > AUDIBLE:
                dead[k, max(0, start - MARGIN) : stop + MARGIN] = True
        for start, stop in 2 * runs(steady[k]) + (0, STEADY_FRAMES - 2):
            heard = envelopes[:, start:stop]
            speech = heard > np.maximum(SPEECH * heard.min(axis=1, keepdims=True), AUDIBLE)
            if speech.sum(axis=1).max() >= SPEECH_FRAMES:
                dead[k, max(0, start - MARGIN) : stop + MARGIN] = True
        for start, stop in runs(~dead[k]):
            dead[k, start:stop] = stop - start < SHORTEST_RETURN
    return dead


def _main(live: Flags) -> Channels:
    """The pair that is live together for longest, and then each microphone that does not shorten that too much."""
    main = list(max(itertools.combinations(range(len(live)), 2), key=lambda pair: live[list(pair)].all(axis=0).sum()))
    longest = live[main].all(axis=0).sum()
    for k in np.argsort(-live.sum(axis=1), kind="stable").tolist():
        if k not in main and live[[*main, k]].all(axis=0).sum() >= max(WORTH_KEEPING * longest, LEAST_FRAMES):
            main.append(k)
    return tuple(sorted(main)) if longest >= LEAST_FRAMES else ()


def _choices(live: Flags, envelopes: Floats, main: Channels) -> list[tuple[int, int, Channels]]:
    """Each run of frames in which the same microphones are live, and those to use in it."""
    changes = np.flatnonzero(np.diff(live).any(axis=0)) + 1
    spells = list(itertools.pairwise([0, *changes.tolist(), live.shape[1]]))
    totals: Counter[Channels] = Counter()
    for start, stop in spells:
        totals[tuple(k for k in main if live[k, start])] += stop - start
    subsets = [rows for rows, frames in totals.most_common() if 2 <= len(rows) < len(main) and frames >= LEAST_FRAMES]
    by_place = sorted([main, *subsets[:MOST_SUBSETS]], key=len, reverse=True)
    sets = [*by_place, *((k,) for k in (*main, *range(len(live))))]

    def best(start: int, stop: int) -> Channels:
        loudest = int(envelopes[:, start:stop].sum(axis=1).argmax())
        return next((rows for rows in sets if live[list(rows), start].all()), (loudest,))

    return [(start, stop, best(start, stop)) for start, stop in spells]
