"""The jobs that take one recording at a time, and so can run on many. A new one needs only a row here."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

from unbabble.dsp.arrays import check_method, check_strength
from unbabble.errors import UnbabbleError
from unbabble.jobs import names
from unbabble.jobs.report import Options, Report
from unbabble.jobs.turns import asked_extension
from unbabble.jobs.voices import Voices, by_file, by_person
from unbabble.media import format_of


@dataclass(frozen=True)
class Job:
    """How a batch names and runs one job. A result is a path, whose name any further outputs begin with."""

    function: str  # in `unbabble.jobs`
    extension: Callable[[Path, Options], str]  # of an input's result
    check: Callable[[Options, Mapping[str, Any]], object]  # refuses what would fail for every file
    beside: str = ""  # added to the name of a result that lies beside its input
    name_voices: Callable[[Voices], Mapping[str, Any]] = by_person
    many_inputs: bool = False  # it takes a list of files
    many_results: bool = False  # it takes a folder and a name

    def run(self, source: Path, result: Path, **settings: Any) -> Report:
        function: Callable[..., Report] = getattr(import_module("unbabble.jobs"), self.function)
        inputs = [source] if self.many_inputs else source
        if self.many_results:
            return function(inputs, result.parent, name=result.stem, **settings)
        return function(inputs, result, **settings)


def _sound_check(package: str | None = None) -> Callable[[Options, Mapping[str, Any]], None]:
    def check(options: Options, settings: Mapping[str, Any]) -> None:
        format_of(Path("NAME" + names.lossless_kind(Path("NAME.wav"), options)))
        check_strength(settings.get("strength", 1.0))
        if package:
            check_method(settings.get("method", "auto"), import_module(package).METHODS)

    return check


def _turns_kind(source: Path, options: Options) -> str:
    return asked_extension(options)


JOBS = {
    "extract": Job("extract_file", names.same_kind, _sound_check("unbabble.extraction"), ".clean", by_file),
    "dereverb": Job("dereverb_file", names.same_kind, _sound_check(), ".clean"),
    "diarize": Job("diarize_files", _turns_kind, lambda options, _: asked_extension(options), many_inputs=True),
    "separate": Job(
        "separate_files", names.lossless_kind, _sound_check("unbabble.separation"), many_inputs=True, many_results=True
    ),
}


def job_named(name: str) -> Job:
    if name not in JOBS:
        raise UnbabbleError(f"{name!r} cannot run on each of many files; choose one of {', '.join(JOBS)}")
    return JOBS[name]
