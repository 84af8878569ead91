"""What a client may ask for, and the calls into `jobs` that do it."""

import zipfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from unbabble import jobs
from unbabble.dsp.atomic import writing
from unbabble.errors import UnbabbleError
from unbabble.jobs import turns
from unbabble.jobs.dereverbing import dereverb_file
from unbabble.media import FORMATS
from unbabble.web.desk import Job
from unbabble.web.export import export_sound, export_turns, move_into
from unbabble.web.files import File, shown_name
from unbabble.web.keeping import keep_cleaned, keep_sound, keep_voice

MAX_FILES = 32
MAX_EXPORTS = 128
# Results are kept whole and lossless, so that any strength and format can be made from them.
OPTIONS = jobs.Options(residual=True, format="wav")

Ids = Annotated[list[str], Field(min_length=1, max_length=MAX_FILES)]
Name = Annotated[str, AfterValidator(shown_name)]


class _Order(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Example(_Order):
    job: Literal["example"]
    of: Literal["extract", "separate", "debleed"] = "extract"

    def ids(self) -> list[str]:
        return []

    def run(self, job: Job, files: Sequence[File]) -> None:
        example = jobs.make_example(self.of, job.folder)
        for path in example.inputs:
            keep_sound(job, path, path.name, "recording")
        if example.voice:
            keep_voice(job, [example.voice], "example.voice")


class _OnFiles(_Order):
    files: Ids

    def ids(self) -> list[str]:
        return self.files


class Enroll(_OnFiles):
    job: Literal["enroll"]
    start: float | None = None
    end: float | None = None
    name: Name | None = None

    def run(self, job: Job, files: Sequence[File]) -> None:
        keep_voice(job, _paths(files), f"{self.name or files[0].stem}.voice", self.start, self.end)


class Extract(_OnFiles):
    job: Literal["extract"]
    voices: Annotated[list[str], Field(max_length=MAX_FILES)] = []
    method: str = "auto"

    def ids(self) -> list[str]:
        return self.files + self.voices

    def run(self, job: Job, files: Sequence[File]) -> None:
        recordings, voices = files[: len(self.files)], [file.path for file in files[len(self.files) :]]
        _clean_each(job, recordings, jobs.extract_file, voices=voices, method=self.method)


class Dereverb(_OnFiles):
    job: Literal["dereverb"]

    def run(self, job: Job, files: Sequence[File]) -> None:
        _clean_each(job, files, dereverb_file)


class Separate(_OnFiles):
    job: Literal["separate"]
    speakers: Annotated[int, Field(ge=1)] | None = None
    method: str = "auto"

    def run(self, job: Job, files: Sequence[File]) -> None:
        report = jobs.separate_files(
            _paths(files),
            job.folder,
            speakers=self.speakers,
            method=self.method,
            options=OPTIONS,
            progress=job.progress,
        )
        job.findings, job.found = list(report.findings), report.found
        if len(report.paths()) == 1:
            job.findings.append(
                jobs.Finding("one_voice", "There is only one voice, so nothing was split.", warning=True)
            )
        for k, path in enumerate(report.paths()):
            keep_sound(job, path, f"{files[0].stem}.voice-{k + 1}.wav", "result")
        keep_sound(job, report.paths("residual")[0], f"{files[0].stem}.residual.wav", "residual")


class Debleed(_OnFiles):
    job: Literal["debleed"]

    def run(self, job: Job, files: Sequence[File]) -> None:
        report = jobs.debleed_files(_paths(files), job.folder, options=OPTIONS, progress=job.progress)
        job.found = report.found
        keep_cleaned(job, report, files)


class Part(_Order):
    """One file to download."""

    file: str
    strength: Annotated[float, Field(ge=0, le=1)] = 1.0
    format: str | None = None
    channel: int | None = None
    name: Name | None = None
    people: dict[str, str] = {}

    def make(self, job: Job, file: File) -> File:
        suffix = f".{self.format or (file.format if self.channel is None else 'wav')}"
        if suffix not in (known := turns.FORMATS if file.role == "turns" else FORMATS):
            raise UnbabbleError(f"there is no format {self.format!r}; choose from {' '.join(s[1:] for s in known)}")
        stem = file.stem if self.channel is None else f"{file.stem}.channel-{self.channel + 1}"
        name = (self.name or stem) + suffix
        path = job.new_path(name, suffix)
        if file.role == "turns":
            export_turns(file, path, self.people)
        else:
            job.findings += export_sound(file, path, self.strength, self.channel, job.progress)
        return File(path.stem, name, "export", path, file.seconds)


class Export(Part):
    job: Literal["export"]

    def ids(self) -> list[str]:
        return [self.file]

    def run(self, job: Job, files: Sequence[File]) -> None:
        job.files.append(self.make(job, files[0]))


class Archive(_Order):
    job: Literal["archive"]
    exports: Annotated[list[Part], Field(min_length=1, max_length=MAX_EXPORTS)]
    name: Name = "unbabble"

    def ids(self) -> list[str]:
        return [part.file for part in self.exports]

    def run(self, job: Job, files: Sequence[File]) -> None:
        path = job.new_path(name := f"{self.name}.zip", ".zip")
        with writing(path), zipfile.ZipFile(path, "w") as archive:
            for part, file in zip(self.exports, files, strict=True):
                move_into(archive, part.make(job, file), job.progress)
        job.files.append(File(path.stem, name, "export", path, max(file.seconds for file in files)))


Order = Annotated[
    Example | Enroll | Extract | Separate | Debleed | Dereverb | Export | Archive, Field(discriminator="job")
]


def _clean_each(job: Job, files: Sequence[File], clean: Callable[..., jobs.Report], **settings: Any) -> None:
    job.found["tracks"] = []
    for file, path in zip(files, _paths(files), strict=True):
        report = clean(path, job.folder, **settings, options=OPTIONS, progress=job.progress)
        job.found["tracks"].append(report.found)
        keep_cleaned(job, report, [file])


def _paths(files: Sequence[File]) -> list[Path]:
    """Where recordings are. Asking for `sound` refuses any other file."""
    return [file.path for file in files if file.sound]
