"""The commands that work on files. Their docstrings are their help."""

import contextlib
import sys
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from unbabble import jobs as work
from unbabble.cli.display import progress_display, say, show, show_json
from unbabble.cli.wording import worded
from unbabble.errors import UnbabbleError
from unbabble.jobs.report import DEFAULTS, Options

# Text, since a Path would lose the slash that marks a folder.
Output = Annotated[str | None, Parameter(name=["--output", "-o"])]
Json = Annotated[bool, Parameter(help="Print what was found and written as JSON.")]
Force = Annotated[bool, Parameter(help="Replace outputs that exist.")]
Common = Annotated[Options, Parameter(name="*", parse=r"^(?!resume$)")]
Voices = Annotated[
    list[Path] | None,
    Parameter(
        help="A .voice file or a recording of a person to keep. Repeat it for several. Without it, all are kept."
    ),
]
Strength = Annotated[float, Parameter(help="How much to remove, from 0 (nothing) to 1 (the default).")]
Jobs = Annotated[int | None, Parameter(help="For a folder: files at a time. By default, one for each core.")]
Scheduler = Annotated[str | None, Parameter(help="For a folder: the address of a Dask cluster to run on.")]


def demo(
    job: Literal["extract", "separate", "debleed"] | None = None,
    /,
    *,
    output: Output = None,
    force: Force = False,
    json: Json = False,
) -> None:
    """Mix two synthetic voices with noise and echo, clean them up, and print the gain.

    Args:
        job: The one example to run. By default, extract and separate.
        output: The folder for the sound before and after. By default a new one, unbabble-demo.
    """
    from unbabble.jobs.demo import fresh_folder

    folder = fresh_folder() if output is None else Path(output)
    reports = {}
    for name in [job] if job else ("extract", "separate"):
        with progress_display() as progress:
            reports[name] = work.run_demo(name, folder, force=force, progress=progress)
        if not json:
            say(f"{name.capitalize()}, on synthetic voices:", sys.stdout)
            show(reports[name], as_json=False)
    if json:
        show_json({name: report.to_json() for name, report in reports.items()})


def enroll(
    recordings: list[Path],
    /,
    *,
    output: Output = None,
    start: float | None = None,
    end: float | None = None,
    force: Force = False,
    json: Json = False,
) -> None:
    """Save a person's voice from 5 s or more of their speech.

    Args:
        recordings: Recordings of that person alone. Silence is skipped.
        output: The .voice file, which holds their speech. By default, named after the first recording.
        start: Use the recording from this many seconds on.
        end: Use the recording up to this many seconds.
    """
    with progress_display() as progress:
        report = work.enroll_files(recordings, output, start=start, end=end, force=force, progress=progress)
    show(report, json)


def extract(
    recording: Path,
    /,
    *,
    output: Output = None,
    voice: Voices = None,
    strength: Strength = 1.0,
    method: str = "auto",
    options: Common = DEFAULTS,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    json: Json = False,
) -> int:
    """Keep a voice, and remove noise and other talkers.

    Args:
        recording: A sound or video file, or a folder of them.
        output: A file, whose extension sets the format, or a folder. By default, NAME.clean.EXT beside the input.
        method: auto (the best), guided, or two-step.
    """
    settings: dict[str, Any] = {"voices": voice or [], "method": method, "strength": strength, "options": options}
    if recording.is_dir():
        return _folder("extract", recording, output, jobs, scheduler, json, settings)
    _refuse_cluster(scheduler)
    with progress_display() as progress:
        report = work.extract_file(recording, output, progress=progress, **settings)
    show(report, json)
    return 0


def separate(
    recordings: list[Path],
    /,
    *,
    output: Output = None,
    speakers: int | None = None,
    method: str = "auto",
    options: Common = DEFAULTS,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    json: Json = False,
) -> int:
    """Split a recording from several microphones into one file per voice.

    Args:
        recordings: One file with a channel per microphone, one file per microphone, or a folder of recordings.
        output: The folder for NAME.voice-1.EXT and so on. By default, the input's.
        speakers: How many people speak. By default they are counted.
        method: auto (the best), iva (quick, for rooms), or kurtosis.
    """
    settings: dict[str, Any] = {"speakers": speakers, "method": method, "options": options}
    if len(recordings) == 1 and recordings[0].is_dir():
        return _folder("separate", recordings[0], output, jobs, scheduler, json, settings)
    _refuse_cluster(scheduler)
    with progress_display() as progress:
        report = work.separate_files(recordings, output, progress=progress, **settings)
    show(report, json)
    return 0


def debleed(
    tracks: list[Path],
    /,
    *,
    output: Output = None,
    strength: Strength = 1.0,
    align: bool = False,
    options: Common = DEFAULTS,
    json: Json = False,
) -> None:
    """Leave only its owner on each person's track.

    Args:
        tracks: One file per person, from any recorders, or one file with a channel per person.
        output: The folder for the cleaned tracks, which keep their names. By default, NAME.clean.EXT beside each.
        align: Also write every track on the first one's clock, in the subfolder aligned.
    """
    with progress_display() as progress:
        report = work.debleed_files(tracks, output, strength=strength, align=align, options=options, progress=progress)
    show(report, json)


def score(
    results: list[Path],
    /,
    *,
    reference: Annotated[list[Path], Parameter(consume_multiple=True)],
    json: Json = False,
) -> None:
    """Measure results against the true sound: SI-SDR, SDR, SIR and SAR, in dB.

    Args:
        results: The files to score. Each channel counts as one sound.
        reference: The true sounds, in any order.
    """
    with progress_display() as progress:
        report = work.score_files(results, reference, progress=progress)
    show(report, json)
    if not json:
        say(" SI-SDR     SDR     SIR     SAR", sys.stdout)
        for row in report.found["scores"]:
            figures = " ".join(f"{row[measure]:7.2f}" for measure in ("si_sdr", "sdr", "sir", "sar"))
            say(f"{figures}  {row['estimate']} against {row['reference']}", sys.stdout)


def serve(*, port: int = 8765, browser: Annotated[bool, Parameter(negative="--no-browser")] = True) -> None:
    """Do the same jobs on a page in your browser. Nothing leaves this computer.

    Args:
        port: Where to listen, 8765 by default. With 0, any free port.
        browser: Whether to open the page.
    """
    if not 0 <= port < 1 << 16:
        raise UnbabbleError(f"there is no port {port}; give a number from 0 to 65535")
    from unbabble import web

    web.serve(port=port, open_browser=browser)


def _refuse_cluster(scheduler: str | None) -> None:
    if scheduler:
        raise UnbabbleError("--scheduler shares out the files of a folder; give a folder, or leave it out")


def _folder(
    job: Literal["extract", "separate"],
    folder: Path,
    output: str | None,
    jobs: int | None,
    scheduler: str | None,
    json: bool,
    settings: dict[str, Any],
) -> int:
    from unbabble.jobs.batch import dask_executor

    if output is None:
        raise UnbabbleError(f"{folder} is a folder; name another for the results, with -o")
    with (
        dask_executor(scheduler) if scheduler else contextlib.nullcontext() as executor,
        progress_display() as progress,
    ):
        batch = work.run_folder(job, folder, output, jobs=jobs, executor=executor, progress=progress, **settings)
    if json:
        show_json(batch.to_json())
    else:
        for report in batch.done:
            for note in map(worded, report.findings):
                say(f"{report.inputs[0]}: {note}", sys.stdout)
        skipped = f", {len(batch.skipped)} there already (--force does them again)" if batch.skipped else ""
        if batch.ignored:
            say(f"{len(batch.ignored)} other file(s) were left out, such as {batch.ignored[0]}", sys.stdout)
        say(f"{len(batch.done)} done{skipped}, {len(batch.failed)} failed. Results are in {output}", sys.stdout)
    for path, error in batch.failed.items():
        say(f"unbabble: {error}" if str(path) in error else f"unbabble: {path}: {error}")
    return int(bool(batch.failed))
