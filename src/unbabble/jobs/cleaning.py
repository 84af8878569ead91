"""The part that every job from one file to one file shares: all of it but the stage that does the work."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from unbabble.dsp.result import Result
from unbabble.dsp.source import Follower, Source
from unbabble.errors import UnbabbleError
from unbabble.jobs import names
from unbabble.jobs.outputs import outputs
from unbabble.jobs.pictures import Picture
from unbabble.jobs.report import Finding, Options, PathLike, Progress, Report, damage
from unbabble.jobs.sources import Watched, describe, open_input
from unbabble.media import Recording

Findings = TypeVar("Findings")


@dataclass(frozen=True)
class Summary:
    """A stage's findings on one sound track, in the forms that a report and a plot take."""

    findings: Sequence[Finding] = ()
    found: Mapping[str, Any] = field(default_factory=dict)
    lanes: Mapping[str, Sequence[tuple[float, float]]] = field(default_factory=dict)
    refusal: str | None = None  # why the result is not worth writing


def clean_file(
    job: str,
    source: PathLike,
    output: PathLike | None,
    stage: Callable[[Source], Result[Findings]],
    summarise: Callable[[Findings, Recording], Summary],
    options: Options,
    progress: Progress | None,
    also_reads: Sequence[Path] = (),
) -> Report:
    """Put a file's sound through `stage`. `output` is a file or a folder; by default, NAME.clean.EXT."""
    path = Path(source)
    target = names.cleaned(path, output, options)
    with outputs([path, *also_reads], options, progress) as files:
        files.check(target)
        recording = open_input(path, progress)
        kept = files.track(target, "result", recording, recording)
        rest = files.track(names.residual_name(target), "residual", recording, recording) if options.residual else None
        picture = options.plot and Picture(files, options, progress)
        result, original = stage(Watched(recording, progress)), Follower(recording)
        for block in result.tracks[0].blocks():
            kept.write(block)
            if rest:
                rest.write(original.take(block.shape[1]) - block)
        summary = summarise(result.findings, recording)
        if summary.refusal:
            raise UnbabbleError(summary.refusal)
        if picture:
            picture.draw(path.name, [("Before", recording, 0.0), ("After", kept.sound, 0.0)], summary.lanes)
    found = {**describe(recording), **summary.found, "loudness": files.loudness}
    return Report(job, [path], files.written, [*damage([recording]), *summary.findings, *files.findings], found)
