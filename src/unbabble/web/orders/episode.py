"""The order for a finished episode."""

from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import Field

from unbabble import jobs
from unbabble.errors import UnbabbleError
from unbabble.media import FORMATS
from unbabble.web.desk import Job
from unbabble.web.files import File, renamed
from unbabble.web.keeping import keep_sound, keep_turns, same_format
from unbabble.web.orders.base import OnFiles, suffix_of

Tag = Annotated[str, Field(max_length=500, pattern=r"^[^\x00-\x1f]*$")]


class Mix(OnFiles):
    """The episode is coded once, in its final format, since coding it again would move its loudness and its peaks."""

    job: Literal["mix"]
    intro: str | None = None
    outro: str | None = None
    music: str | None = None
    cover: str | None = None
    title: Tag | None = None
    artist: Tag | None = None
    loudness: float | None = None
    format: str | None = None
    stems: bool = False
    without: tuple[Literal["align", "debleed", "denoise", "dereverb", "level", "room_tone"], ...] = ()

    def ids(self) -> list[str]:
        return [*self.files, *filter(None, [self.intro, self.outro, self.music, self.cover])]

    def run(self, job: Job, files: Sequence[File]) -> None:
        given, first = {file.id: file for file in files}, files[0]
        if self.cover and given[self.cover].role != "cover":
            raise UnbabbleError(f"{given[self.cover].name} is no cover; give a JPEG or PNG picture")
        sounds = {file.id: file.container or file.path for file in files if file.id != self.cover and file.sound}
        suffix = suffix_of(self.format or (same_format(first) if first.sound.video else "mp3"), FORMATS)
        name = f"{first.stem}.mix{suffix}"
        report = jobs.mix_files(
            [sounds[key] for key in self.files],
            job.new_path(name, suffix),
            intro=self.intro and sounds[self.intro],
            outro=self.outro and sounds[self.outro],
            music=self.music and sounds[self.music],
            cover=self.cover and given[self.cover].path,
            title=self.title,
            artist=self.artist,
            stems=self.stems,
            stages=jobs.Stages(**dict.fromkeys(self.without, False)),
            options=jobs.Options(loudness=self.loudness),
            progress=job.progress,
        )
        people = {path.stem: given[key].stem for key, path in sounds.items()}  # the job names them for their files
        job.names |= {path.stem: given[key].name for key, path in sounds.items()}
        job.findings += report.findings
        keep_sound(job, report.paths()[0], name, "result", format=suffix[1:])
        for path in report.paths("stem"):
            person = renamed(path.stem, job.folder, people)
            keep_sound(job, path, f"{person}.stem.wav", "stem", person=person)
        starts = [
            next((row["offset"] for row in report.found["tracks"] if sounds[key].stem in row["name"]), None)
            for key in self.files
        ]
        job.found = {**report.found, "turns": renamed(report.found["turns"], job.folder, people), "starts": starts}
        keep_turns(job, first, job.found["turns"])
