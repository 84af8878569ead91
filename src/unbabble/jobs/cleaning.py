"""The part that every job from one file to one file shares: all of it but the stage that does the work."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from unbabble.dsp.result import Result
from unbabble.dsp.source import Follower, Source
from unbabble.errors import UnbabbleError
from unbabble.jobs import names
from unbabble.jobs.drying import dried
from unbabble.jobs.inputs import open_sound
from unbabble.jobs.outputs import outputs
from unbabble.jobs.pictures import Picture
from unbabble.jobs.report import Finding, Options, PathLike, Progress, Report, damage
from unbabble.jobs.sound_file import Track
from unbabble.jobs.sources import Watched, describe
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
    strength: float = 1.0,
) -> Report:
    """Put each sound track of a file through `stage`, and then, if the options say so, remove its echo at `strength`.

    `output` is a file or a folder; by default, NAME.clean.EXT.
    """
    path, summaries = Path(source), list[Summary]()
    target = names.cleaned(path, output, options)
    with outputs([path, *also_reads], options, progress) as files:
        files.check(target)
        recordings = open_sound(path, options, progress)
        kept = files.tracks(target, "result", recordings)
        rests = files.tracks(target, "residual", recordings) if options.residual else []
        picture = options.plot and Picture(files, options, progress)
        for k, recording in enumerate(recordings):
            result, original = stage(Watched(recording, progress)), Follower(recording)
            if options.dereverb:
                result = dried(result, [recording.name], files, progress, strength)
            for block in result.tracks[0].blocks():
                kept[k].write(block)
                if rests:
                    rests[k].write(original.take(block.shape[1]) - block)
            summaries.append(summarise(result.findings, recording))
        if all(summary.refusal for summary in summaries):
            raise UnbabbleError(summaries[0].refusal)
        if picture:
            _draw(picture, recordings, kept, summaries)
    tracks = [
        {"track": recording.track, **describe(recording), **summary.found}
        for recording, summary in zip(recordings, summaries, strict=True)
    ]
    findings = [*damage(recordings), *(finding for each in summaries for finding in each.findings), *files.findings]
    found = {**tracks[0], **({"tracks": tracks} if len(tracks) > 1 else {}), "loudness": files.loudness}
    return Report(job, [path], files.written, findings, found)


def _draw(picture: Picture, before: Sequence[Recording], after: Sequence[Track], summaries: Sequence[Summary]) -> None:
    sounds, lanes = list[tuple[str, Source, float]](), dict[str, Sequence[tuple[float, float]]]()
    for recording, track, summary in zip(before, after, summaries, strict=True):
        which = f", track {recording.track + 1}" if len(before) > 1 else ""
        sounds += [(f"Before{which}", recording, 0.0), (f"After{which}", track.sound, 0.0)]
        lanes |= {name + which: spans for name, spans in summary.lanes.items()}
    picture.draw(before[0].path.name, sounds, lanes)
