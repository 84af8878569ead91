"""Orders that make voices, and that clean or split recordings."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Annotated, Any, Literal

from pydantic import Field

from unbabble import jobs
from unbabble.web.desk import Job
from unbabble.web.files import File
from unbabble.web.keeping import keep_cleaned, keep_sound, keep_voice
from unbabble.web.orders.base import MAX_FILES, Name, OnFiles, Strict, paths_of

# Results are kept whole and lossless, so that any strength and format can be made from them.
OPTIONS = jobs.Options(residual=True, format="wav")


class Example(Strict):
    job: Literal["example"]
    of: str = "extract"

    def ids(self) -> list[str]:
        return []

    def run(self, job: Job, files: Sequence[File]) -> None:
        example = jobs.make_example(self.of, job.folder)
        for path in example.inputs:
            keep_sound(job, path, path.name, "recording")
        if example.voice:
            keep_voice(job, [example.voice], "example.voice")


class Enroll(OnFiles):
    job: Literal["enroll"]
    start: float | None = None
    end: float | None = None
    name: Name | None = None

    def run(self, job: Job, files: Sequence[File]) -> None:
        keep_voice(job, paths_of(files), f"{self.name or files[0].stem}.voice", self.start, self.end)


class _MayDry(OnFiles):
    dereverb: bool = False

    @property
    def options(self) -> jobs.Options:
        return replace(OPTIONS, dereverb=self.dereverb)


class Extract(_MayDry):
    job: Literal["extract"]
    voices: Annotated[tuple[str, ...], Field(max_length=MAX_FILES)] = ()
    method: str = "auto"

    def ids(self) -> list[str]:
        return [*self.files, *self.voices]

    def run(self, job: Job, files: Sequence[File]) -> None:
        recordings, voices = files[: len(self.files)], [file.path for file in files[len(self.files) :]]
        _clean_each(job, recordings, jobs.extract_file, voices=voices, method=self.method, options=self.options)


class Dereverb(OnFiles):
    job: Literal["dereverb"]

    def run(self, job: Job, files: Sequence[File]) -> None:
        _clean_each(job, files, jobs.dereverb_file, options=OPTIONS)


class Separate(_MayDry):
    job: Literal["separate"]
    speakers: Annotated[int, Field(ge=1)] | None = None
    method: str = "auto"

    def run(self, job: Job, files: Sequence[File]) -> None:
        report = jobs.separate_files(
            paths_of(files),
            job.folder,
            speakers=self.speakers,
            method=self.method,
            options=self.options,
            progress=job.progress,
        )
        job.findings += report.findings
        job.found = report.found
        if len(report.paths()) == 1:
            job.findings.append(
                jobs.Finding("one_voice", "There is only one voice, so nothing was split.", warning=True)
            )
        for k, path in enumerate(report.paths()):
            keep_sound(job, path, f"{files[0].stem}.voice-{k + 1}.wav", "result", person=f"Voice {k + 1}")
        keep_sound(job, report.paths("residual")[0], f"{files[0].stem}.residual.wav", "residual")


class Debleed(_MayDry):
    job: Literal["debleed"]

    def run(self, job: Job, files: Sequence[File]) -> None:
        report = jobs.debleed_files(paths_of(files), job.folder, options=self.options, progress=job.progress)
        job.found = report.found
        keep_cleaned(job, report, files)


def _clean_each(job: Job, files: Sequence[File], clean: Callable[..., jobs.Report], **settings: Any) -> None:
    job.found["tracks"] = []
    for file, path in zip(files, paths_of(files), strict=True):
        report = clean(path, job.folder, **settings, progress=job.progress)
        job.found["tracks"].append(report.found)
        keep_cleaned(job, report, [file])
