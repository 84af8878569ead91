"""Orders that find the people in a recording."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal

from pydantic import Field

from unbabble import jobs
from unbabble.web.desk import Job
from unbabble.web.files import File
from unbabble.web.keeping import keep_sound, keep_turns
from unbabble.web.orders.base import MayDry, WithVoices, paths_of

Count = Annotated[int, Field(ge=1)]


class Separate(WithVoices, MayDry):
    job: Literal["separate"]
    speakers: Count | None = None
    save_voices: bool = False
    method: str = "auto"

    def run(self, job: Job, files: Sequence[File]) -> None:
        recordings, voices = self.split(files)
        report = jobs.separate_files(
            paths_of(recordings),
            job.folder,
            speakers=self.speakers,
            voices=[voice.path for voice in voices],
            save_voices=self.save_voices,
            method=self.method,
            options=self.options,
            progress=job.progress,
        )
        known, stem = {voice.id: voice.stem for voice in voices}, files[0].stem
        people = {name: known.get(name, f"Voice {k + 1}") for k, name in enumerate(report.found["names"])}
        job.findings += [finding for finding in report.findings if finding.kind != "voice_not_saved"]
        job.found = _with_names(report.found, people)
        if len(people) == 1:
            job.findings.append(
                jobs.Finding("one_voice", "There is only one voice, so nothing was split.", warning=True)
            )
        for path, (name, person) in zip(report.paths(), people.items(), strict=True):
            keep_sound(job, path, f"{stem}.{known.get(name, name)}.wav", "result", person=person)
        keep_sound(job, report.paths("residual")[0], f"{stem}.residual.wav", "residual")
        keep_turns(job, files[0], job.found["turns"])
        for output in report.outputs:
            if output.role == "voice":
                person = job.found["names"][output.track]
                path = output.path.rename(job.new_path(name := f"{person}.voice", ".voice"))
                job.files.append(File(path.stem, name, "voice", path, jobs.load_voice(path).seconds, person=person))


class Diarize(WithVoices):
    job: Literal["diarize"]
    speakers: Count | None = None

    def run(self, job: Job, files: Sequence[File]) -> None:
        recordings, voices = self.split(files)
        paths = [voice.path for voice in voices]
        report = jobs.diarize_files(
            paths_of(recordings), job.folder, speakers=self.speakers, voices=paths, progress=job.progress
        )
        job.findings += report.findings
        job.found = _with_names(report.found, {voice.id: voice.stem for voice in voices})
        keep_turns(job, files[0], job.found["turns"])


def _with_names(found: Mapping[str, Any], people: Mapping[str, str]) -> dict[str, Any]:
    """A job names a known person for their voice's file, which on the server has only an id."""
    turns = [{**turn, "speaker": people.get(turn["speaker"], turn["speaker"])} for turn in found["turns"]]
    return {**found, "names": [people.get(name, name) for name in found["names"]], "turns": turns}
