"""A file with several sound tracks. The page works on them as the channels of one recording, and puts them back."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import replace

from unbabble.dsp.arrays import Floats
from unbabble.dsp.resample import resample_blocks
from unbabble.dsp.source import BLOCK, spans
from unbabble.media import Recording


def as_tracks(joined: Recording, tracks: Sequence[Recording]) -> list[Recording]:
    """Undo `jobs.sources.as_microphones`: the tracks, with their own rates and times, and the sound of `joined`."""
    zero = min(track.start for track in tracks)

    def decode(track: Recording, first: int) -> Iterator[Floats]:
        own = joined.pick(range(first, first + track.channels)).blocks()
        delay = round((track.start - zero) * track.rate)
        bounds = ((at, at + BLOCK) for at in range(delay, delay + track.samples, BLOCK))
        return spans(resample_blocks(own, track.channels, joined.rate, track.rate), bounds)

    firsts = [sum(track.channels for track in tracks[:k]) for k in range(len(tracks))]
    return [
        replace(track, peak=joined.peak, decode=functools.partial(decode, track, first))
        for track, first in zip(tracks, firsts, strict=True)
    ]
