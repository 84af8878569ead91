"""Tracks in, the same tracks out with only their owners on them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike

from unbabble.bleed.mixdown import find_mixes
from unbabble.bleed.room import STAGE, Room
from unbabble.dsp.arrays import Floats, as_channels, check_rate, check_strength
from unbabble.dsp.result import Result, Shape
from unbabble.dsp.source import ArraySource, Source
from unbabble.errors import UnbabbleError
from unbabble.sync.alignment import Alignment, synchronise
from unbabble.sync.clock import Clock

MAX_CHANNELS = 32  # over all tracks; time and memory grow with the square of the people
MAX_TRACKS = 16
SELDOM = 0.05  # of the time


@dataclass(frozen=True, eq=False)
class Findings:
    """Tracks are counted from 0. The last two sets are complete once the blocks are used up."""

    alignments: list[Alignment]
    mixes: set[int]  # mix-downs of other tracks, which are left as they are
    hardly_speaking: set[int] = field(default_factory=set)
    without_bleed: set[int] = field(default_factory=set)  # of those that share sound with another

    @property
    def clocks(self) -> list[Clock]:
        return [alignment.clock for alignment in self.alignments]


def debleed(audio: ArrayLike, rate: int, *, strength: float = 1.0) -> Floats:
    """Return (tracks, samples) with only its owner left on each track. The tracks may be on separate clocks.

    Args:
        audio: One track per person, (tracks, samples).
        rate: Samples a second.
        strength: The share of the bleed to remove, from 0 (no change) to 1.
    """
    tracks, rate = as_channels(audio), check_rate(rate)
    cleaned, done = np.empty_like(tracks), [0] * len(tracks)
    for k, block in debleed_sources([ArraySource(track[None], rate) for track in tracks], strength).render():
        cleaned[k, done[k] : done[k] + block.shape[1]] = block[0]
        done[k] += block.shape[1]
    return cleaned


def debleed_sources(tracks: Sequence[Source], strength: float = 1.0) -> Result[Findings]:
    """`debleed` for one source per person. They may differ in rate, length and channels."""
    strength = check_strength(strength)
    if len(tracks) < 2:
        raise UnbabbleError(
            "removing bleed needs one track per person, and there is only one; "
            "give two or more, or use extract on a single recording"
        )
    channels = sum(track.channels for track in tracks)
    if len(tracks) > MAX_TRACKS or channels > MAX_CHANNELS:
        raise UnbabbleError(
            f"there are {len(tracks)} tracks with {channels} channels, and the limits are {MAX_TRACKS} and "
            f"{MAX_CHANNELS}; give one mono or stereo track per person"
        )
    mixes = find_mixes(tracks)
    alignments = [replace(s, copy_of=None) if s.copy_of in mixes else s for s in synchronise(tracks)]
    findings = Findings(alignments, mixes)
    return Result([Shape.of(t) for t in tracks], lambda: _clean(tracks, findings, strength), findings)


def _clean(tracks: Sequence[Source], findings: Findings, strength: float) -> Iterator[tuple[int, Floats]]:
    alignments, mixes = findings.alignments, findings.mixes
    yield from ((k, block) for k in sorted(mixes) for block in tracks[k].blocks(STAGE))
    for first in sorted({alignment.reference for alignment in alignments}):
        members = {
            k: alignment for k, alignment in enumerate(alignments) if alignment.reference == first and k not in mixes
        }
        if not strength or sum(alignment.copy_of is None for alignment in members.values()) < 2:
            yield from ((k, block) for k in members for block in tracks[k].blocks(STAGE))
            continue
        room = Room({k: tracks[k] for k in members}, members)
        yield from room.clean(strength)
        talked = room.canceller.frames_talked
        for k, hears, frames in zip(room.people, room.canceller.hears, talked, strict=True):
            if frames < SELDOM * talked.sum():
                findings.hardly_speaking.add(k)
            if not hears.any():
                findings.without_bleed.add(k)
