"""Tracks in, the same tracks out with only their owners on them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from unbabble.bleed.mixdown import find_mixes
from unbabble.bleed.room import STAGE, Room
from unbabble.dsp.arrays import Floats, as_channels, check_rate, check_strength
from unbabble.dsp.result import Result, Shape
from unbabble.dsp.source import ArraySource, Source
from unbabble.errors import UnbabbleError
from unbabble.sync.alignment import Standing, survey
from unbabble.sync.clock import Clock

MAX_CHANNELS = 32  # over all tracks; time and memory grow with the square of the people
MAX_TRACKS = 16
SELDOM = 0.05  # of the time


@dataclass(frozen=True, eq=False)
class Findings:
    clocks: list[Clock]
    notes: list[str]  # complete once the blocks are used up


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
    standings = [replace(s, copy_of=None) if s.copy_of in mixes else s for s in survey(tracks)]
    notes = [note for k, standing in enumerate(standings) if k not in mixes for note in _describe(k, standing)]
    notes += [
        f"Track {k + 1} is a mix of other tracks, so it has no owner and is left as it is." for k in sorted(mixes)
    ]
    findings = Findings([s.clock for s in standings], notes)
    return Result([Shape.of(t) for t in tracks], lambda: _clean(tracks, standings, mixes, strength, notes), findings)


def _describe(k: int, standing: Standing) -> Iterator[str]:
    name, clock = f"Track {k + 1}", standing.clock
    if standing.silent:
        yield f"{name} is silent, and is left as it is."
    elif not clock.related:
        yield f"{name} shares no sound with the others, so it has no bleed and is left as it is."
    elif standing.copy_of is not None:
        yield f"{name} is a copy of track {standing.copy_of + 1}, so neither is removed from the other."
    if clock.offset or clock.drift:
        start = f"{abs(clock.offset):.4f} s {'after' if clock.offset > 0 else 'before'} track {standing.room + 1}"
        pace = f"{abs(clock.drift):.1f} ppm {'fast' if clock.drift >= 0 else 'slow'}"
        yield f"{name} starts {start}, and its clock runs {pace}."
    for when, lost in clock.dropouts:
        verb = "skips ahead" if lost > 0 else "falls behind"
        yield f"{name} {verb} by {abs(lost) * 1000:.0f} ms at {when // 60:.0f}:{when % 60:04.1f}."


def _clean(
    tracks: Sequence[Source], standings: list[Standing], mixes: set[int], strength: float, notes: list[str]
) -> Iterator[tuple[int, Floats]]:
    yield from ((k, block) for k in sorted(mixes) for block in tracks[k].blocks(STAGE))
    for first in sorted({standing.room for standing in standings}):
        members = {k: standing for k, standing in enumerate(standings) if standing.room == first and k not in mixes}
        if not strength or sum(standing.copy_of is None for standing in members.values()) < 2:
            yield from ((k, block) for k in members for block in tracks[k].blocks(STAGE))
            continue
        room = Room({k: tracks[k] for k in members}, members)
        yield from room.clean(strength)
        talked = room.canceller.frames_talked
        for k, hears, frames in zip(room.people, room.canceller.hears, talked, strict=True):
            if frames < SELDOM * talked.sum():
                notes.append(f"The owner of track {k + 1} hardly speaks.")
            if not hears.any():
                notes.append(f"No bleed was found in track {k + 1}, so it is left as it is.")
