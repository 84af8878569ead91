"""A finished result at another strength or in another format, without doing the job again."""

import zipfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from unbabble.dsp.atomic import writing
from unbabble.dsp.source import Follower, Source
from unbabble.errors import UnbabbleError
from unbabble.jobs import Finding, Options, Progress
from unbabble.jobs.outputs import outputs
from unbabble.jobs.sources import Channel, Watched, open_input
from unbabble.web.files import File

CHUNK = 1 << 22  # bytes


def export_sound(file: File, output: Path, strength: float, channel: int | None, progress: Progress) -> list[Finding]:
    """Write a file as it is heard at `strength`. A result gets its original's coding, tags and picture."""
    file.sound.check_channel(channel)
    if file.original is None and strength != 1:
        raise UnbabbleError(f"{file.name} has no strength to set; only what was cleaned from one recording has one")
    paths, gains = [file.path], [strength]
    if file.original and file.role == "result":
        paths, gains = [file.original.path, file.path], [1 - strength, strength]
    with outputs(paths, Options(), progress) as files:
        recordings = [open_input(path, progress) for path in paths]
        like = replace(recordings[0], peak=sum(gain * each.peak for gain, each in zip(gains, recordings, strict=True)))
        sounds: Sequence[Source] = recordings
        if channel is not None:
            sounds, like = [Channel(each, channel) for each in recordings], like.pick([channel]).sound_only()
        track = files.track(output, "result", sounds[0], like)
        followers = [Follower(each) for each in sounds[1:]]
        for block in Watched(sounds[0], progress).blocks("Writing"):
            mixed = gains[0] * block
            for gain, follower in zip(gains[1:], followers, strict=True):
                mixed += gain * follower.take(block.shape[1])
            track.write(mixed)
    return files.findings


def move_into(archive: zipfile.ZipFile, file: File, progress: Progress) -> None:
    """Put a file into an archive under a name that no other has, even where case does not count, and delete it."""
    taken, name = {each.casefold() for each in archive.namelist()}, Path(file.name)
    names = (f"{name.stem} ({k}){name.suffix}" if k > 1 else file.name for k in range(1, len(taken) + 2))
    entry = zipfile.ZipInfo.from_file(file.path, next(each for each in names if each.casefold() not in taken))
    size = entry.file_size
    with writing(file.path), file.path.open("rb") as source, archive.open(entry, "w") as target:
        while chunk := source.read(CHUNK):
            target.write(chunk)
            progress("Packing", source.tell() / size)
    file.path.unlink()
