"""Which tracks share sound, and on what clocks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from unbabble.dsp.pool import ordered_map
from unbabble.dsp.source import Source
from unbabble.sync.clock import Clock
from unbabble.sync.lags import fit_clock
from unbabble.sync.matching import is_copy, match
from unbabble.sync.whitening import RATE, Whitened, whiten


@dataclass(frozen=True)
class Alignment:
    """What listening to a track revealed."""

    clock: Clock
    reference: int  # the first track of those that share sound with it
    channel: int  # its loudest
    silent: bool
    copy_of: int | None = None


def find_clocks(tracks: Sequence[Source]) -> list[Clock]:
    """Each track's clock, relative to the first. Tracks from one recorder get an offset and drift of exactly 0."""
    return [alignment.clock for alignment in synchronise([whiten(track) for track in tracks])]


def synchronise(whitened: Sequence[Whitened]) -> list[Alignment]:
    """Place each track beside the first other track in which its sound is found."""
    alignments = [Alignment(Clock(), k, s.channel, s.silent) for k, s in enumerate(whitened)]
    waiting = [k for k, s in enumerate(whitened) if not s.silent]
    while waiting:
        placed = [waiting.pop(0)]
        for known in placed:  # grows, so that a track is also found through one placed after the first
            pairs = [(whitened[k], whitened[known]) for k in waiting]
            for k, matches in zip(list(waiting), ordered_map(lambda pair: match(*pair), pairs), strict=True):
                if matches:
                    waiting.remove(k)
                    placed.append(k)
                    alignments[known] = replace(alignments[known], clock=replace(alignments[known].clock, related=True))
                    clock = fit_clock(matches, whitened[k], whitened[known], alignments[known].clock)
                    alignments[k] = replace(alignments[k], clock=clock, reference=placed[0])
        for n, k in enumerate(placed):
            lags = {m: round((alignments[k].clock.offset - alignments[m].clock.offset) * RATE) for m in placed[:n]}
            originals = (
                m for m in lags if alignments[m].copy_of is None and is_copy(whitened[k], whitened[m], lags[m])
            )
            alignments[k] = replace(alignments[k], copy_of=next(originals, None))
    return alignments
