"""What the command prints. Results go to stdout; progress and errors go to stderr."""

import contextlib
import json
import logging
import sys
import time
from collections.abc import Iterator
from typing import Any, TextIO

from unbabble.cli.wording import worded
from unbabble.jobs import Progress, Report
from unbabble.jobs.pipes import to_pipe

LOG_EVERY = 5.0  # seconds between lines of progress where there is no terminal to draw on


def say(line: str, stream: TextIO | None = None) -> None:
    """Print one line, by default to stderr. Control characters in names are spelled out, so they move no cursor."""
    stream = stream or sys.stderr
    plain = "".join(c if c.isprintable() or c in "\u00a0\u202f\u3000" else ascii(c)[1:-1] for c in line)
    encoding = stream.encoding or "utf-8"
    with to_pipe():
        print(plain.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)


def show_json(data: dict[str, Any]) -> None:
    with to_pipe():
        print(json.dumps(data, indent=2), flush=True)


def show(report: Report, as_json: bool) -> None:
    if as_json:
        show_json(report.to_json())
        return
    for line in (*(f"Wrote {output.path}" for output in report.outputs), *map(worded, report.findings)):
        say(line, sys.stdout)


@contextlib.contextmanager
def progress_display() -> Iterator[Progress]:
    """A bar on a terminal, and elsewhere a line now and then."""
    if not sys.stderr.isatty():
        last = time.monotonic()

        def log(stage: str, share: float) -> None:
            nonlocal last
            if time.monotonic() - last >= LOG_EVERY:
                last = time.monotonic()
                say(f"{stage}: {share:.0%}")

        yield log
        return

    from rich import progress
    from rich.console import Console

    columns = (
        progress.SpinnerColumn(),
        progress.TextColumn("{task.description}"),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
    )
    with progress.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("Starting", total=None)

        def draw(stage: str, share: float) -> None:
            if stage != bar.tasks[0].description:
                bar.reset(task, description=stage, total=1)
            bar.update(task, completed=min(share, 0.999))  # a finished task would stop its spinner

        yield draw


class _Sayer(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


@contextlib.contextmanager
def explain_waits() -> Iterator[None]:
    """Show the lines that say why a first run is slow, and which speaker model serves."""
    log, handler = logging.getLogger("unbabble"), _Sayer()
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)
