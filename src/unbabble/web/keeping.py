"""Takes what a client sent, or what a job wrote, among the server's files."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from unbabble import jobs
from unbabble.jobs.report import damage
from unbabble.jobs.sources import open_input
from unbabble.web.desk import Job
from unbabble.web.files import File, Role
from unbabble.web.previews import make_preview
from unbabble.web.wording import how_little


def keep_upload(job: Job, path: Path) -> None:
    """Check an upload. Its contents say what it is, never its name."""
    name = job.names[path.stem]
    with path.open("rb") as file:
        is_archive = file.read(4) == b"PK\x03\x04"
    if is_archive:
        path = path.rename(path.with_suffix(".voice"))
        job.files.append(File(path.stem, name, "voice", path, jobs.load_voice(path).seconds))
    else:
        keep_sound(job, path, name, "recording")


def keep_sound(job: Job, made: Path, name: str, role: Role, original: File | None = None) -> File:
    """Add a sound file to the job's own, ready to be heard and drawn."""
    path = made.rename(job.new_path(name))
    recording = open_input(path, job.progress)
    preview = make_preview(recording, job.new_path(f"a playable copy of {name}"), job.progress)
    job.findings += damage([recording])
    job.files.append(File(path.stem, name, role, path, preview.seconds, preview, original))
    return job.files[-1]


def keep_cleaned(job: Job, report: jobs.Report, originals: Sequence[File], ending: str = "clean") -> None:
    """A result and a residual for each original."""
    job.findings += report.findings
    for original, result, residual in zip(originals, report.paths(), report.paths("residual"), strict=True):
        kept = keep_sound(job, result, f"{original.stem}.{ending}.wav", "result", original)
        removed = keep_sound(job, residual, f"{original.stem}.residual.wav", "residual", original)
        if finding := how_little(original, removed):
            job.findings.append(finding)
            job.files[-2] = replace(kept, unchanged=finding.kind == "unchanged")


def keep_voice(job: Job, paths: list[Path], name: str, start: float | None = None, end: float | None = None) -> None:
    path = job.new_path(name, ".voice")
    report = jobs.enroll_files(paths, path, start=start, end=end, progress=job.progress)
    job.files.append(File(path.stem, name, "voice", path, report.found["seconds"]))
