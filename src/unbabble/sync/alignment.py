"""Which tracks share sound, and on what clocks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from unbabble.dsp.pool import ordered_map
from unbabble.dsp.source import Source
from unbabble.sync.clock import Clock
from unbabble.sync.lags import fit_clock
from unbabble.sync.matching import is_copy, match
from unbabble.sync.sketch import RATE, sketch


@dataclass(frozen=True)
class Standing:
    """What listening to a track revealed."""

    clock: Clock
    room: int  # the first track of those that share sound with it
    channel: int  # its loudest
    silent: bool
    copy_of: int | None = None


def find_clocks(tracks: Sequence[Source]) -> list[Clock]:
    """Each track's clock, relative to the first. Tracks from one recorder get an offset and drift of exactly 0."""
    return [standing.clock for standing in survey(tracks)]


def survey(tracks: Sequence[Source]) -> list[Standing]:
    """Read each track once, and place it beside the first other track in which its sound is found."""
    sketches = [sketch(track, "Listening to the tracks") for track in tracks]
    standings = [Standing(Clock(), k, s.channel, s.silent) for k, s in enumerate(sketches)]
    waiting = [k for k, s in enumerate(sketches) if not s.silent]
    while waiting:
        placed = [waiting.pop(0)]
        for known in placed:  # grows, so that a track is also found through one placed after the first
            pairs = [(sketches[k], sketches[known]) for k in waiting]
            for k, matches in zip(list(waiting), ordered_map(lambda pair: match(*pair), pairs), strict=True):
                if matches:
                    waiting.remove(k)
                    placed.append(k)
                    standings[known] = replace(standings[known], clock=replace(standings[known].clock, related=True))
                    clock = fit_clock(matches, sketches[k], sketches[known], standings[known].clock)
                    standings[k] = replace(standings[k], clock=clock, room=placed[0])
        for n, k in enumerate(placed):
            lags = {m: round((standings[k].clock.offset - standings[m].clock.offset) * RATE) for m in placed[:n]}
            originals = (m for m in lags if standings[m].copy_of is None and is_copy(sketches[k], sketches[m], lags[m]))
            standings[k] = replace(standings[k], copy_of=next(originals, None))
    return standings
