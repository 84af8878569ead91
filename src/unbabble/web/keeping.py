"""Takes what a client sent, or what a job wrote, among the server's files."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from unbabble import jobs
from unbabble.errors import UnbabbleError
from unbabble.jobs.report import damage
from unbabble.jobs.sources import as_microphones, open_input, open_tracks
from unbabble.media import FORMATS, Recording, suffix_for
from unbabble.media.covers import cover_from
from unbabble.web.desk import Job
from unbabble.web.export import export_turns, write_tracks
from unbabble.web.files import File, Role
from unbabble.web.previews import make_preview
from unbabble.web.wording import how_little

MAX_COVER = 16 * 10**6  # bytes; FLAC holds no more


def keep_upload(job: Job, path: Path) -> None:
    """Check an upload. Its contents say what it is, never its name."""
    name = job.names[path.stem]
    with path.open("rb") as file:
        is_archive = file.read(4) == b"PK\x03\x04"
    if is_archive:
        path = path.rename(path.with_suffix(".voice"))
        job.files.append(File(path.stem, name, "voice", path, jobs.load_voice(path).seconds))
        return
    tracks = open_tracks(path, job.progress)
    job.findings += damage(tracks)
    if len(tracks) == 1:
        _add(job, tracks[0], name, "recording")
        return
    joined, as_wav = as_microphones(tracks), job.new_path(name, ".wav")
    write_tracks([replace(joined, depth="f32")], as_wav, job.progress)
    job.findings.append(
        jobs.Finding("tracks", f"Its {len(tracks)} sound tracks are taken as {joined.channels} channels.")
    )
    kept = keep_sound(job, as_wav, name, "recording", container=path)
    job.files[-1] = replace(kept, preview=replace(kept.sound, video=tracks[0].has_picture))


def keep_cover(job: Job, path: Path) -> None:
    """Check a picture for an episode."""
    if path.stat().st_size > MAX_COVER:
        raise UnbabbleError(f"{path} is too large for a cover; give a JPEG or PNG of at most {MAX_COVER // 10**6} MB")
    with contextlib.ExitStack() as stack:
        cover_from(stack, path)
    job.files.append(File(path.stem, job.names[path.stem], "cover", path, 0.0))


def keep_sound(job: Job, made: Path, name: str, role: Role, **facts: Any) -> File:
    """Add a sound file to the job's own. `facts` are further fields of `File`."""
    return _add(job, open_input(made.rename(job.new_path(name)), job.progress), name, role, **facts)


def keep_cleaned(job: Job, report: jobs.Report, originals: Sequence[File]) -> None:
    """A result and a residual for each original."""
    job.findings += report.findings
    for original, result, residual in zip(originals, report.paths(), report.paths("residual"), strict=True):
        kept = keep_sound(
            job, result, f"{original.stem}.clean.wav", "result", original=original, format=same_format(original)
        )
        removed = keep_sound(job, residual, f"{original.stem}.residual.wav", "residual", original=original)
        if finding := how_little(original, removed):
            job.findings.append(finding)
            job.files[-2] = replace(kept, unchanged=finding.kind == "unchanged")


def keep_turns(job: Job, recording: File, rows: Sequence[Mapping[str, Any]]) -> None:
    """Who speaks when, as Audacity's labels until it is exported as something else."""
    turns = [(row["start"], row["end"], row["speaker"]) for row in rows]
    path = job.new_path(name := f"{recording.stem}.turns.txt", ".txt")
    job.files.append(File(path.stem, name, "turns", path, recording.seconds, format="txt", turns=turns))
    export_turns(job.files[-1], path, {})


def keep_voice(job: Job, paths: list[Path], name: str, start: float | None = None, end: float | None = None) -> None:
    path = job.new_path(name, ".voice")
    report = jobs.enroll_files(paths, path, start=start, end=end, progress=job.progress)
    job.files.append(File(path.stem, name, "voice", path, report.found["seconds"]))


def same_format(upload: File) -> str:
    """The format in which a result can take an upload's place, as from the command."""
    suffix = Path(upload.name).suffix.lower()
    return (suffix if suffix in FORMATS else suffix_for(upload.container or upload.path))[1:]


def _add(job: Job, recording: Recording, name: str, role: Role, **facts: Any) -> File:
    preview = make_preview(recording, job.new_path(f"a playable copy of {name}"), job.progress)
    job.files.append(File(recording.path.stem, name, role, recording.path, preview.seconds, preview, **facts))
    return job.files[-1]
