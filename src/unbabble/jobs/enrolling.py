"""`enroll`, from file to file."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from unbabble.dsp.source import Source
from unbabble.errors import UnbabbleError
from unbabble.extraction import enroll_sources
from unbabble.jobs import names
from unbabble.jobs.inputs import open_channels
from unbabble.jobs.outputs import outputs
from unbabble.jobs.report import Finding, Options, PathLike, Progress, Report, damage
from unbabble.jobs.sources import Excerpt, Watched, open_input


def enroll_files(
    inputs: Sequence[PathLike],
    output: PathLike | None = None,
    *,
    start: float | None = None,
    end: float | None = None,
    spans: Sequence[tuple[float, float]] = (),
    track: int | None = None,
    channel: int | None = None,
    force: bool = False,
    progress: Progress | None = None,
) -> Report:
    """Save a `.voice` from recordings of one person, or from parts of one recording.

    Those are `start` to `end` seconds, or each (start, end) of `spans`. `track` and `channel` are counted from 1.
    """
    paths, stretches = [Path(path) for path in inputs], list[tuple[float, float | None]](spans)
    if (start, end) != (None, None):
        stretches.append((start or 0.0, end))
    if not paths:
        raise UnbabbleError("there is nothing to learn a voice from; give one or more recordings")
    if len(paths) > 1 and stretches:
        raise UnbabbleError("times mark stretches of one recording; give only one")
    target = paths[0].parent if output is None else Path(output)
    if output is None or names.is_folder(output):
        target /= f"{names.stem(paths[0])}.voice"
    if target.suffix.lower() != ".voice":
        raise UnbabbleError(f"{target} is no name for a voice; end it in .voice")
    options = Options(
        force=force, track=() if track is None else (track,), channel=() if channel is None else (channel,)
    )
    with outputs(paths, options) as files:
        file = files.file(target, "voice")
        recordings = [
            open_channels(path, options, progress) if track or channel else open_input(path, progress) for path in paths
        ]
        parts = _excerpts(recordings[0], stretches) if stretches else recordings
        voice = enroll_sources([Watched(part, progress) for part in parts])
        file.write_bytes(voice.to_bytes())
    found = {"seconds": voice.seconds}
    enrolled = Finding("enrolled", f"Enrolled {voice.seconds:.1f} s of speech.", found)
    return Report("enroll", paths, files.written, [*damage(recordings), enrolled], found)


def _excerpts(source: Source, stretches: Sequence[tuple[float, float | None]]) -> Iterator[Source]:
    """In order, and with no sample twice."""
    seconds, bounds = source.samples / source.rate, list[list[int]]()
    for start, end in sorted(stretches, key=lambda stretch: stretch[0]):
        if not 0 <= start < (last := seconds if end is None else min(end, seconds)):
            raise UnbabbleError(
                f"there is nothing from {start:g} s to {seconds if end is None else end:g} s in a recording of "
                f"{seconds:.1f} s; give a start before the end, within it"
            )
        first = int(start * source.rate)
        stop = max(round(last * source.rate), first + 1)
        if bounds and first <= bounds[-1][1]:
            bounds[-1][1] = max(bounds[-1][1], stop)
        else:
            bounds.append([first, stop])
    return (Excerpt(source, first, stop) for first, stop in bounds)
