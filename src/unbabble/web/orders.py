"""What a client may ask for, and the calls into `jobs` that do it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from unbabble import jobs
from unbabble.errors import UnbabbleError
from unbabble.jobs.sources import open_input
from unbabble.media import FORMATS
from unbabble.web.desk import Job
from unbabble.web.export import export_file
from unbabble.web.files import File, Role
from unbabble.web.previews import make_preview

MAX_FILES = 32
# Results are kept whole and lossless, so that any strength and format can be made from them.
OPTIONS = jobs.Options(residual=True, format="wav")

Ids = Annotated[list[str], Field(min_length=1, max_length=MAX_FILES)]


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
            _keep_sound(job, path, path.name, "recording")
        if example.voice:
            _keep_voice(job, [example.voice], "example.voice")


class _OnFiles(_Order):
    files: Ids

    def ids(self) -> list[str]:
        return self.files


class Enroll(_OnFiles):
    job: Literal["enroll"]
    start: float | None = None
    end: float | None = None

    def run(self, job: Job, files: Sequence[File]) -> None:
        _keep_voice(job, _paths(files), f"{files[0].stem}.voice", self.start, self.end)


class Extract(_OnFiles):
    job: Literal["extract"]
    voices: Annotated[list[str], Field(max_length=MAX_FILES)] = []
    method: str = "auto"

    def ids(self) -> list[str]:
        return self.files + self.voices

    def run(self, job: Job, files: Sequence[File]) -> None:
        recordings, voices = files[: len(self.files)], [file.path for file in files[len(self.files) :]]
        job.found["tracks"] = []
        for file, path in zip(recordings, _paths(recordings), strict=True):
            report = jobs.extract_file(
                path, job.folder, voices=voices, method=self.method, options=OPTIONS, progress=job.progress
            )
            job.notes += report.notes
            job.found["tracks"].append(report.found)
            _keep_cleaned(job, report, [file])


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
        job.notes, job.found = report.notes, report.found
        for k, path in enumerate(report.paths()):
            _keep_sound(job, path, f"{files[0].stem}.voice-{k + 1}.wav", "result")
        _keep_sound(job, report.paths("residual")[0], f"{files[0].stem}.residual.wav", "residual")


class Debleed(_OnFiles):
    job: Literal["debleed"]

    def run(self, job: Job, files: Sequence[File]) -> None:
        report = jobs.debleed_files(_paths(files), job.folder, options=OPTIONS, progress=job.progress)
        job.notes, job.found = report.notes, report.found
        _keep_cleaned(job, report, files)


class Export(_Order):
    job: Literal["export"]
    file: str
    strength: Annotated[float, Field(ge=0, le=1)] = 1.0
    format: str | None = None

    def ids(self) -> list[str]:
        return [self.file]

    def run(self, job: Job, files: Sequence[File]) -> None:
        file, original = files[0], files[0].original
        parts, suffix = [(_paths(files)[0], self.strength)], f".{self.format or file.format}"
        if original is None and self.strength != 1:
            raise UnbabbleError(f"{file.name} has no strength to set; only results of extract and debleed have one")
        if original and file.role == "result":
            job.names[original.id] = original.name
            parts.insert(0, (original.path, 1 - self.strength))
        if suffix not in FORMATS:
            raise UnbabbleError(f"there is no format {self.format!r}; choose from {' '.join(s[1:] for s in FORMATS)}")
        name = file.stem + suffix
        path = job.new_path(name, suffix)
        job.notes = export_file(parts, path, progress=job.progress).notes
        job.files.append(File(path.stem, name, "export", path, file.seconds))


Order = Annotated[Example | Enroll | Extract | Separate | Debleed | Export, Field(discriminator="job")]


def open_upload(job: Job, path: Path) -> None:
    """Check an upload. Its contents say what it is, never its name."""
    name = job.names[path.stem]
    with path.open("rb") as file:
        is_archive = file.read(4) == b"PK\x03\x04"
    if is_archive:
        path = path.rename(path.with_suffix(".voice"))
        job.files.append(File(path.stem, name, "voice", path, jobs.load_voice(path).seconds))
    else:
        job.notes = _keep_sound(job, path, name, "recording")


def _paths(files: Sequence[File]) -> list[Path]:
    """Where recordings are. Asking for `sound` refuses any other file."""
    return [file.path for file in files if file.sound]


def _keep_sound(job: Job, made: Path, name: str, role: Role, original: File | None = None) -> list[str]:
    """Add a sound file to the job's own, and return what was found wrong with it."""
    path = made.rename(job.new_path(name))
    recording = open_input(path, job.progress)
    preview = make_preview(recording, job.new_path(f"a playable copy of {name}"), job.progress)
    job.files.append(File(path.stem, name, role, path, preview.seconds, preview, original))
    return recording.notes


def _keep_cleaned(job: Job, report: jobs.Report, originals: Sequence[File]) -> None:
    for original, result, residual in zip(originals, report.paths(), report.paths("residual"), strict=True):
        _keep_sound(job, result, f"{original.stem}.clean.wav", "result", original)
        _keep_sound(job, residual, f"{original.stem}.residual.wav", "residual", original)


def _keep_voice(job: Job, paths: list[Path], name: str, start: float | None = None, end: float | None = None) -> None:
    path = job.new_path(name, ".voice")
    report = jobs.enroll_files(paths, path, start=start, end=end, progress=job.progress)
    job.files.append(File(path.stem, name, "voice", path, report.found["seconds"]))
