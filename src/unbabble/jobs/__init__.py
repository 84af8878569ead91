"""Jobs from file to file: all that the command and the page share.

Each job takes paths, `Options` and a `progress` callback, and returns a `Report`. It writes all of its files or none.
To cancel a job, raise from the callback; `Cancelled` is there for that. Names load on first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from unbabble.jobs.report import Cancelled, Finding, Options, Output, Progress, Report, Stages

if TYPE_CHECKING:
    from unbabble.jobs.batch import BatchReport, run_files, run_folder
    from unbabble.jobs.debleeding import debleed_files
    from unbabble.jobs.demo import Example, make_example, run_demo
    from unbabble.jobs.dereverbing import dereverb_file
    from unbabble.jobs.diarizing import diarize_files
    from unbabble.jobs.enrolling import enroll_files
    from unbabble.jobs.extracting import extract_file
    from unbabble.jobs.mixing import mix_files
    from unbabble.jobs.scoring import score_files
    from unbabble.jobs.separating import separate_files
    from unbabble.jobs.voices import load_voice

__all__ = [
    "BatchReport",
    "Cancelled",
    "Example",
    "Finding",
    "Options",
    "Output",
    "Progress",
    "Report",
    "Stages",
    "debleed_files",
    "dereverb_file",
    "diarize_files",
    "enroll_files",
    "extract_file",
    "load_voice",
    "make_example",
    "mix_files",
    "run_demo",
    "run_files",
    "run_folder",
    "score_files",
    "separate_files",
]

_HOMES = {
    "BatchReport": "batch",
    "Example": "demo",
    "debleed_files": "debleeding",
    "dereverb_file": "dereverbing",
    "diarize_files": "diarizing",
    "enroll_files": "enrolling",
    "extract_file": "extracting",
    "load_voice": "voices",
    "make_example": "demo",
    "mix_files": "mixing",
    "run_demo": "demo",
    "run_files": "batch",
    "run_folder": "batch",
    "score_files": "scoring",
    "separate_files": "separating",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
