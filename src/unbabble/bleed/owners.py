"""Which tracks have an owner: somebody who is nearer to that microphone than to any other.

A mix-down, a camera, a second microphone on one person and one that nobody uses have none. All that they hold would
count as bleed, so cleaning would empty them, and they would serve as a false voice in cleaning the others.
"""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from unbabble.bleed.evidence import OWN, Evidence, Timeline

DIRECT = 0.65  # the likeness from which a track may hold another's sound by wire; across a room it is 0.2 to 0.6
LESS_ALIKE = 0.1  # by which two parts of a mix are less like each other than like the mix
IN_STEP = 0.0006  # seconds, 20 cm of air
WETTER = 3  # standard deviations, from which one track surely has more of the room than another
CLEARER = 0.2  # in likeness: the talker's own track picks the moments in which the shared sound is clearest
LEAST_OWN = (1.5, 0.01)  # seconds, and share of the track, that sound which leaks nowhere must fill: a bump does not
SELECTIVE = 8  # decibels by which a second microphone hears its person over anybody else
LESS_SELECTIVE = 9  # and by which it may fall short of the first one in that
MOST_SELECTIVE = 30  # decibels that the first one is credited with, as it may have no bleed at all
DUPLICATE = 0.9  # the likeness of a track and a copy that has been compressed or equalised
NO_TRAVEL = 0.005  # seconds there and back, within which a reflection may be taken for the direct sound


@dataclass(frozen=True, eq=False)
class Owners:
    """Every track is in one of these."""

    owned: dict[int, Evidence] = field(default_factory=dict)
    second_microphones: dict[int, int] = field(default_factory=dict)  # each with the first one's track
    mixes: set[int] = field(default_factory=set)
    ownerless: set[int] = field(default_factory=set)


def find_owners(timeline: Timeline, tracks: Sequence[int]) -> Owners:
    """Set aside the least likely track, and judge the rest again, until each one that is left has an owner."""
    left, mixes, spare = list(tracks), set(), []
    while True:
        evidence = timeline.evidence(left, left) if len(left) > 1 else {}
        if found := [k for k in evidence if _is_mix(k, evidence)]:
            mixes.add(worst := min(found, key=lambda k: evidence[k].excess))
        elif found := [k for k in evidence if not _has_owner(k, evidence, timeline.seconds(k))]:
            distant = [k for k in found if any(e.found and e.wetter < -WETTER for e in evidence[k].echoes.values())]
            spare.append(worst := min(distant or found, key=lambda k: evidence[k].excess))
        else:
            break
        left.remove(worst)
    firsts = {k: _first_microphone(e, evidence, timeline) for k, e in timeline.evidence(spare, list(evidence)).items()}
    seconds = {k: first for k, first in firsts.items() if first is not None}
    return Owners(evidence, seconds, mixes, set(spare) - set(seconds))


def _same_sound(track: int, other: int, evidence: Mapping[int, Evidence]) -> bool:
    """Whether the track's best moments hold the other's talker. Two talkers would each reach the other's track late."""
    echo, back = evidence[track].echoes[other], evidence[other].echoes[track]
    drier_there = echo.wetter < -WETTER and abs(echo.delay + back.delay) < NO_TRAVEL
    return back.found and (drier_there or echo.peaks_at(-back.delay))


def _has_owner(track: int, evidence: Mapping[int, Evidence], seconds: float) -> bool:
    own = evidence[track]
    for other, echo in own.echoes.items():
        if _same_sound(track, other, evidence):
            back = evidence[other].echoes[track]
            by_wire = back.likeness > DIRECT
            nearer = (echo.wetter > WETTER and not by_wire) or echo.likeness > back.likeness + CLEARER
            farther = back.wetter > WETTER and not by_wire and abs(echo.delay + back.delay) < NO_TRAVEL
            # With no room between them, only levels can tell. A compressor lifts quiet moments, but not past loud ones.
            louder = own.excess > OWN and own.louder and not farther
            if not nearer and not louder:
                return False
    leaks = any(echo.found for echo in own.echoes.values())
    return leaks or own.own_seconds >= max(LEAST_OWN[0], LEAST_OWN[1] * seconds)


def _is_mix(track: int, evidence: Mapping[int, Evidence]) -> bool:
    """Whether it holds two tracks by wire that hold each other only through the air. It may have music of its own."""
    parts = {k: echo for k in evidence[track].echoes if (echo := evidence[k].echoes[track]).likeness > DIRECT}
    if all(evidence[track].echoes[k].found and not _same_sound(track, k, evidence) for k in parts):
        return False
    for j, k in itertools.combinations(parts, 2):
        between = evidence[j].echoes[k], evidence[k].echoes[j]
        clearest = max(DIRECT, min(parts[j].likeness, parts[k].likeness) - LESS_ALIKE)
        in_step = abs(parts[j].delay - parts[k].delay) < IN_STEP < min(echo.delay for echo in between)
        if in_step or max(echo.likeness for echo in between) < clearest:
            return True
    return False


def _first_microphone(spare: Evidence, owned: Mapping[int, Evidence], timeline: Timeline) -> int | None:
    """The track of the person at whom a spare microphone points, if it hears others about as little as that does."""
    if len(owned) < 2:
        return None
    *_, other, first = sorted(spare.levels, key=spare.levels.__getitem__)
    if spare.echoes[first].likeness > DUPLICATE > owned[other].echoes[first].likeness:
        return first
    selective, usual = (
        10 * np.log10((loud + 1e-30) / (quiet + 1e-30))
        for loud, quiet in (
            (spare.levels[first], spare.levels[other]),
            (timeline.loudest[first], owned[first].levels[other]),
        )
    )
    return first if selective > max(SELECTIVE, min(usual, MOST_SELECTIVE) - LESS_SELECTIVE) else None
