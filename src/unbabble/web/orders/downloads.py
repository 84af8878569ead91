"""Orders for files to take away."""

import shutil
import zipfile
from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import Field

from unbabble.dsp.atomic import writing
from unbabble.jobs import turns
from unbabble.media import FORMATS
from unbabble.web.desk import Job
from unbabble.web.export import export_sound, export_turns, move_into
from unbabble.web.files import File
from unbabble.web.orders.base import Name, Strict, suffix_of

MAX_EXPORTS = 128


class Part(Strict):
    """One file to download."""

    file: str
    strength: Annotated[float, Field(ge=0, le=1)] = 1.0
    format: str | None = None
    channel: int | None = None
    name: Name | None = None
    people: dict[str, str] = Field(default_factory=dict)

    def make(self, job: Job, file: File) -> File:
        if file.role == "voice":
            path = job.new_path(name := f"{self.name or file.stem}.voice", ".voice")
            with writing(path):
                shutil.copyfile(file.path, path)
            return File(path.stem, name, "voice", path, file.seconds)
        stem, usual = file.stem, file.format
        if self.channel is not None:
            stem, usual = f"{stem}.channel-{self.channel + 1}", "wav"
        suffix = suffix_of(self.format or usual, turns.FORMATS if file.role == "turns" else FORMATS)
        path = job.new_path(name := (self.name or stem) + suffix, suffix)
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


class Archive(Strict):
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
