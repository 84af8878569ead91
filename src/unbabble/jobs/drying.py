"""`Options.dereverb`: the stage that follows a job's own."""

from collections.abc import Sequence
from typing import TypeVar

from unbabble.dsp.result import Result
from unbabble.jobs.outputs import Outputs
from unbabble.jobs.report import Progress
from unbabble.jobs.sources import Watched
from unbabble.jobs.spool import replayed

Findings = TypeVar("Findings")


def dried(
    result: Result[Findings], labels: Sequence[str], files: Outputs, progress: Progress | None, strength: float = 1.0
) -> Result[Findings]:
    """The same result with each track's echo removed. Tracks of one length come in step. `files` gets the findings."""
    from unbabble.jobs.dereverbing import echo_findings
    from unbabble.reverb import dereverb_source

    tracks = []
    for wet, label in zip(files.store(result), labels, strict=True):
        drying = dereverb_source(Watched(wet, progress), strength)
        tracks += files.store(drying)
        files.findings += echo_findings(drying.findings, label)
        wet.close()
    return replayed(result, tracks, progress)
