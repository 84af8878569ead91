"""Views of recordings that jobs hand to the algorithms."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from unbabble import media
from unbabble.dsp.arrays import MAX_CHANNELS, Floats
from unbabble.dsp.resample import resample_blocks
from unbabble.dsp.source import BLOCK, Follower, Source, spans
from unbabble.errors import UnbabbleError
from unbabble.jobs.report import PathLike, Progress
from unbabble.media import Recording


def open_input(path: PathLike, progress: Progress | None, track: int | None = None) -> Recording:
    """One sound track of a file, counted from 0, or else its default one."""
    return media.open_recording(path, _reading(progress), track=track)


def open_tracks(path: PathLike, progress: Progress | None, tracks: Sequence[int] | None = None) -> list[Recording]:
    """These sound tracks of a file, or else all of them."""
    return media.open_tracks(path, _reading(progress), tracks=tracks)


def open_microphones(path: PathLike, progress: Progress | None, tracks: Sequence[int] | None = None) -> Recording:
    """The channels of a file's sound tracks, as one recording."""
    return as_microphones(open_tracks(path, progress, tracks))


def as_microphones(tracks: Sequence[Recording]) -> Recording:
    """Tracks of one file as the channels of one recording, each at its place on the file's timeline."""
    if len(tracks) == 1:
        return tracks[0]
    first, channels = min(tracks, key=lambda track: track.start), sum(track.channels for track in tracks)
    if channels > MAX_CHANNELS:
        raise UnbabbleError(f"the tracks of {first.path} hold {channels} channels; choose at most {MAX_CHANNELS}")
    rate = max(track.rate for track in tracks)
    delays = [round((track.start - first.start) * rate) for track in tracks]
    samples = max(delay + round(track.seconds * rate) for track, delay in zip(tracks, delays, strict=True))
    cuts = [*range(0, samples, BLOCK), samples]

    def placed(track: Recording, delay: int) -> Iterator[Floats]:
        bounds = ((start - delay, stop - delay) for start, stop in itertools.pairwise(cuts))
        return spans(resample_blocks(track.blocks(), track.channels, track.rate, rate), bounds)

    return replace(
        first.sound_only(),
        name=first.path.name,
        rate=rate,
        channels=channels,
        samples=samples,
        peak=max(track.peak for track in tracks),
        powers=tuple(power for track in tracks for power in track.powers),
        layout=f"{channels} channels",
        notes=[note for track in tracks for note in track.notes],
        decode=lambda: map(np.concatenate, zip(*map(placed, tracks, delays), strict=True)),
    )


def _reading(progress: Progress | None) -> Callable[[float], None] | None:
    return (lambda share: progress("Reading", share)) if progress else None


def describe(source: Source) -> dict[str, Any]:
    return {"rate": source.rate, "channels": source.channels, "seconds": source.samples / source.rate}


@dataclass(frozen=True, eq=False)
class _View:
    source: Source

    @property
    def rate(self) -> int:
        return self.source.rate

    @property
    def channels(self) -> int:
        return self.source.channels

    @property
    def samples(self) -> int:
        return self.source.samples


@dataclass(frozen=True, eq=False)
class Watched(_View):
    """Tells `progress` how far each pass has come, which also lets it cancel the pass."""

    progress: Progress | None

    def blocks(self, stage: str = "") -> Iterator[Floats]:
        done = 0
        for block in self.source.blocks(stage):
            done += block.shape[1]
            if self.progress and stage:
                self.progress(stage, min(done / self.samples, 1))
            yield block


@dataclass(frozen=True, eq=False)
class Excerpt(_View):
    """Samples `start` to `stop`. Silence lies past the end."""

    start: int
    stop: int

    @property
    def samples(self) -> int:
        return self.stop - self.start

    def blocks(self, stage: str = "") -> Iterator[Floats]:
        cuts = [*range(self.start, self.stop, BLOCK), self.stop]
        return spans(self.source.blocks(stage), itertools.pairwise(cuts))


@dataclass(frozen=True, eq=False)
class Channel(_View):
    """One channel."""

    index: int

    @property
    def channels(self) -> int:
        return 1

    def blocks(self, stage: str = "") -> Iterator[Floats]:
        return (block[self.index : self.index + 1] for block in self.source.blocks(stage))


@dataclass(frozen=True, eq=False)
class Stacked(_View):
    """The channels of `source`, then those of others at the same rate, cut or padded to its length."""

    others: Sequence[Source]

    @property
    def channels(self) -> int:
        return self.source.channels + sum(other.channels for other in self.others)

    def blocks(self, stage: str = "") -> Iterator[Floats]:
        followers = [Follower(other) for other in self.others]
        for block in self.source.blocks(stage):
            yield np.concatenate([block, *(follower.take(block.shape[1]) for follower in followers)])
