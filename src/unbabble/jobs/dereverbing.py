"""`dereverb`, from file to file."""

import functools

from unbabble.dsp.arrays import check_strength
from unbabble.jobs.cleaning import Summary, clean_file
from unbabble.jobs.report import DEFAULTS, Finding, Options, PathLike, Progress, Report
from unbabble.media import Recording
from unbabble.reverb import Findings, dereverb_source


def dereverb_file(
    source: PathLike,
    output: PathLike | None = None,
    *,
    strength: float = 1.0,
    options: Options = DEFAULTS,
    progress: Progress | None = None,
) -> Report:
    """Remove a room's echo. `output` is a file or a folder; by default, NAME.clean.EXT."""
    stage = functools.partial(dereverb_source, strength=check_strength(strength))
    return clean_file("dereverb", source, output, stage, _summary, options, progress)


def echo_findings(findings: Findings, label: str) -> list[Finding]:
    """What was measured in the sound that the user knows as `label`."""
    if findings.dry:
        return [Finding("no_echo", f"No echo was found in {label}, so none was removed.")]
    if (seconds := findings.decay_time) is None:
        return [Finding("echo", f"The room's decay time could not be measured in {label}.", {"decay_time": None})]
    return [Finding("echo", f"The room in {label} has a decay time of about {seconds:.1f} s.", {"decay_time": seconds})]


def _summary(findings: Findings, recording: Recording) -> Summary:
    found = {"dry": findings.dry, "decay_time": findings.decay_time}
    return Summary(echo_findings(findings, recording.path.name), found)
