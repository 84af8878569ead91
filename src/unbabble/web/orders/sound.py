"""Orders that make voices, and that clean recordings."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

from unbabble import jobs
from unbabble.errors import UnbabbleError
from unbabble.web.desk import Job
from unbabble.web.files import File
from unbabble.web.keeping import keep_cleaned, keep_sound, keep_voice
from unbabble.web.orders.base import OPTIONS, MayDry, Name, OnFiles, Strict, WithVoices, paths_of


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
        if len(files) > 1 and (self.start, self.end) != (None, None):
            raise UnbabbleError("a start and an end mark a stretch of one recording; give only one")
        keep_voice(job, paths_of(files), f"{self.name or files[0].stem}.voice", self.start, self.end)


class Extract(WithVoices, MayDry):
    job: Literal["extract"]
    main_voice: bool = False
    method: str = "auto"

    def run(self, job: Job, files: Sequence[File]) -> None:
        recordings, voices = self.split(files)
        settings = {"voices": [voice.path for voice in voices], "main_voice": self.main_voice, "method": self.method}
        _clean_each(job, recordings, jobs.extract_file, **settings, options=self.options)


class Dereverb(OnFiles):
    job: Literal["dereverb"]

    def run(self, job: Job, files: Sequence[File]) -> None:
        _clean_each(job, files, jobs.dereverb_file, options=OPTIONS)


class Debleed(MayDry):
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
