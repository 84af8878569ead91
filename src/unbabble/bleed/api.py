"""Tracks in, the same tracks out with only their owners on them."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike

from unbabble.bleed.plan import Findings, plan
from unbabble.bleed.room import STAGE, Room
from unbabble.dsp.arrays import Floats, as_channels, check_rate, check_strength
from unbabble.dsp.result import Result, Shape
from unbabble.dsp.source import ArraySource, Source
from unbabble.errors import UnbabbleError

MAX_CHANNELS = 32  # over all tracks; time and memory grow with the square of the people
MAX_TRACKS = 16
SELDOM = 0.05  # of the time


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
    findings = plan(tracks)
    return Result([Shape.of(t) for t in tracks], lambda: _clean(tracks, findings, strength), findings)


def _clean(tracks: Sequence[Source], findings: Findings, strength: float) -> Iterator[tuple[int, Floats]]:
    for first in sorted({alignment.reference for alignment in findings.alignments}):
        group = [k for k, alignment in enumerate(findings.alignments) if alignment.reference == first]
        people = {k: person for k in group if (person := findings.person(k)) is not None}
        if not strength or len(set(people.values())) < 2:
            people = {}
        yield from ((k, block) for k in group if k not in people for block in tracks[k].blocks(STAGE))
        if not people:
            continue
        room = Room({k: tracks[k] for k in people}, people, findings)
        yield from room.clean(strength)
        talked = room.canceller.frames_talked
        for k, hears, frames in zip(room.people, room.canceller.hears, talked, strict=True):
            if frames < SELDOM * talked.sum():
                findings.hardly_speaking.add(k)
            if not hears.any():
                findings.without_bleed.add(k)
