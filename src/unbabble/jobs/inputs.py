"""A file's sound, as `Options.track` and `Options.channel` choose it."""

from collections.abc import Sequence

from unbabble.errors import UnbabbleError
from unbabble.jobs.report import Options, PathLike, Progress
from unbabble.jobs.sources import as_microphones, open_tracks
from unbabble.media import Recording


def open_sound(path: PathLike, options: Options, progress: Progress | None) -> list[Recording]:
    """The chosen sound tracks, or else all, each with the chosen channels."""
    return [_picked(track, options.channel) for track in _tracks(path, options, progress)]


def open_channels(path: PathLike, options: Options, progress: Progress | None) -> Recording:
    """The chosen sound tracks as one recording, through which the chosen channels are counted."""
    return _picked(as_microphones(_tracks(path, options, progress)), options.channel)


def _tracks(path: PathLike, options: Options, progress: Progress | None) -> list[Recording]:
    return open_tracks(path, progress, [number - 1 for number in options.track] or None)


def _picked(recording: Recording, numbers: Sequence[int]) -> Recording:
    if numbers and max(numbers) > recording.channels:
        raise UnbabbleError(
            f"{recording.name} has no channel {max(numbers)}, since it has {recording.channels}; choose one that it has"
        )
    return recording.pick([number - 1 for number in numbers]) if numbers else recording
