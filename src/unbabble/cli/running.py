"""Running a job from the command: once, on each of several files, or on a folder."""

import contextlib
import functools
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from unbabble import jobs as work
from unbabble.cli.display import progress_display, say, show, show_json
from unbabble.cli.wording import worded
from unbabble.errors import UnbabbleError


def run(job: Callable[..., work.Report], *arguments: Any, json: bool, **settings: Any) -> work.Report:
    """Run one job with its progress shown, and print its report."""
    with progress_display() as progress:
        report = job(*arguments, progress=progress, **settings)
    show(report, json)
    return report


def run_each(
    name: str,
    paths: Sequence[Path],
    output: str | None,
    jobs: int | None,
    scheduler: str | None,
    json: bool,
    settings: dict[str, Any],
    *,
    together: Callable[..., work.Report] | None = None,
    alone: Callable[..., work.Report] | None = None,
) -> int:
    """Run a job on a folder or on files, and return the exit code.

    A job has either a function that takes all the files `together`, or one that takes each `alone`.
    """
    if len(paths) == 1 and paths[0].is_dir():
        if output is None:
            raise UnbabbleError(f"{paths[0]} is a folder; name another for the results, with -o")
        batch = functools.partial(work.run_folder, name, paths[0], output)
    elif scheduler:
        raise UnbabbleError("--scheduler shares out the files of a folder; give a folder, or leave it out")
    elif together:
        run(together, paths, output, json=json, **settings)
        return 0
    elif alone and len(paths) == 1:
        run(alone, paths[0], output, json=json, **settings)
        return 0
    else:
        batch = functools.partial(work.run_files, name, paths, output)
    from unbabble.jobs.batch import dask_executor

    with (
        dask_executor(scheduler) if scheduler else contextlib.nullcontext() as executor,
        progress_display() as progress,
    ):
        report = batch(jobs=jobs, executor=executor, progress=progress, **settings)
    if json:
        show_json(report.to_json())
    else:
        _show_batch(report, output if len(paths) == 1 else None)
    for path, error in report.failed.items():
        say(f"unbabble: {error}" if str(path) in error else f"unbabble: {path}: {error}")
    return int(bool(report.failed))


def _show_batch(batch: "work.BatchReport", folder: str | None) -> None:
    """A folder's files are many, so only a list's are named as they are written."""
    for report in batch.done:
        for output in () if folder else report.outputs:
            say(f"Wrote {output.path}", sys.stdout)
        for finding in report.findings:
            say(f"{report.inputs[0]}: {worded(finding)}", sys.stdout)
    if batch.ignored:
        say(f"{len(batch.ignored)} other file(s) were left out, such as {batch.ignored[0]}", sys.stdout)
    skipped = f", {len(batch.skipped)} there already (--force does them again)" if batch.skipped else ""
    place = f" Results are in {folder}" if folder else ""
    say(f"{len(batch.done)} done{skipped}, {len(batch.failed)} failed.{place}", sys.stdout)
