"""All that is learnt from the whole recording before any of it is cleaned: clocks, owners, and the delays of a call."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from unbabble.bleed.evidence import Evidence, Timeline
from unbabble.bleed.owners import find_owners
from unbabble.dsp.source import Source
from unbabble.sync.alignment import Alignment, synchronise
from unbabble.sync.clock import Clock
from unbabble.sync.whitening import whiten

ROUND_TRIP = 0.08  # seconds there and back, 14 m of air each way, from which two tracks are the ends of a call
NO_DRIFT = 1  # parts per million, under which two such tracks that start together are on one clock


@dataclass(frozen=True, eq=False)
class Findings:
    """Tracks are counted from 0. The last two sets are complete once the blocks are used up."""

    alignments: list[Alignment]
    mixes: set[int] = field(default_factory=set)  # mix-downs of other tracks, which are left as they are
    ownerless: set[int] = field(default_factory=set)  # as are microphones that are nobody's own, such as a camera's
    second_microphones: dict[int, int] = field(default_factory=dict)  # each with its person's first track
    delays: dict[tuple[int, int], float] = field(default_factory=dict)  # seconds into one track from another
    hardly_speaking: set[int] = field(default_factory=set)
    without_bleed: set[int] = field(default_factory=set)  # of those that share sound with another

    @property
    def clocks(self) -> list[Clock]:
        return [alignment.clock for alignment in self.alignments]

    def person(self, track: int) -> int | None:
        """The track that speaks for this one's owner, or None if it has no owner."""
        original = self.alignments[track].copy_of
        track = track if original is None else original
        return None if track in self.mixes | self.ownerless else self.second_microphones.get(track, track)


def plan(tracks: Sequence[Source]) -> Findings:
    """Read each track once."""
    whitened = [whiten(track) for track in tracks]
    findings = Findings(alignments := synchronise(whitened))
    for reference in {alignment.reference for alignment in alignments}:
        group = {
            k: w
            for k, w in enumerate(whitened)
            if (alignments[k].reference, alignments[k].copy_of) == (reference, None)
        }
        if len(group) < 2:
            continue
        owners = find_owners(Timeline(group, dict(enumerate(findings.clocks))), list(group))
        findings.mixes.update(owners.mixes)
        findings.ownerless.update(owners.ownerless)
        findings.second_microphones.update(owners.second_microphones)
        delays = _delays(owners.owned)
        moves = {k: _centring(alignments[k].clock, delays, k, reference) for k in owners.owned}
        for k in range(len(tracks)):
            if (person := findings.person(k)) is not None and (move := moves.get(person)):
                clock = alignments[k].clock
                drift = clock.drift if clock.offset + move or abs(clock.drift) > NO_DRIFT else 0.0
                alignments[k] = replace(alignments[k], clock=replace(clock, offset=clock.offset + move, drift=drift))
        findings.delays.update({(i, j): delay + moves[i] - moves[j] for (i, j), delay in delays.items()})
    for k, alignment in enumerate(alignments):
        for kind in (findings.mixes, findings.ownerless):
            if alignment.copy_of in kind:
                kind.add(k)
    return findings


def _delays(owned: Mapping[int, Evidence]) -> dict[tuple[int, int], float]:
    return {(i, j): echo.delay for j, each in owned.items() for i, echo in each.echoes.items() if echo.found}


def _centring(clock: Clock, delays: Mapping[tuple[int, int], float], track: int, reference: int) -> float:
    """What to add to the offset of a call's far end, whose clock was found from the echo in one direction.

    Any offset is possible at which both echoes follow their voices. That is 0 if it can be, as on one recorder.
    """
    there, back = delays.get((track, reference)), delays.get((reference, track))
    if there is None or back is None or there + back < ROUND_TRIP:
        return 0.0
    return -clock.offset if -back <= clock.offset <= there else (back - there) / 2
