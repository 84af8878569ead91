"""A finished result at another strength or in another format, without doing the job again."""

import shutil
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from unbabble.dsp.arrays import Floats
from unbabble.dsp.atomic import writing
from unbabble.dsp.source import Follower
from unbabble.errors import UnbabbleError
from unbabble.jobs import Finding, Progress
from unbabble.jobs.sources import Watched, open_input, open_tracks
from unbabble.jobs.turns import turns_text
from unbabble.media import Recording, Writer, format_of
from unbabble.web.files import File
from unbabble.web.sound_tracks import as_tracks

CHUNK = 1 << 22  # bytes


def export_sound(file: File, output: Path, strength: float, channel: int | None, progress: Progress) -> list[Finding]:
    """Write a file as it is heard at `strength`. A result gets its original's coding, tags, picture and tracks."""
    file.sound.check_channel(channel)
    if file.original is None and strength != 1:
        raise UnbabbleError(f"{file.name} has no strength to set; only what was cleaned from one recording has one")
    if file.original is None and file.role != "recording" and channel is None and output.suffix == f".{file.format}":
        with writing(output):
            shutil.copyfile(file.path, output)  # a lossy episode must not be coded twice
        return []
    model = file.original if file.original and file.role == "result" else file
    parts = [(file, strength)] if model is file else [(model, 1 - strength), (file, strength)]
    sound = _weighted_sum([(open_input(each.path, progress), gain) for each, gain in parts])
    if channel is not None:
        tracks = [sound.pick([channel]).sound_only()]
    elif model.container and format_of(output).tracks:
        tracks = as_tracks(sound, open_tracks(model.container, progress))
    else:
        tracks = [sound]
    return [Finding("coding", note) for note in write_tracks(tracks, output, progress)]


def write_tracks(tracks: Sequence[Recording], output: Path, progress: Progress) -> list[str]:
    """Write each track as the file that it came from had it, and return what a user should know of that."""
    first, others = tracks[0], [(each, each) for each in tracks[1:]]
    with writing(output):
        output.touch()
    shape = first.rate, first.channels
    with Writer(output, output, *shape, depth=first.depth, peak=first.peak, like=first, others=others) as writer:
        for block in Watched(first, progress).blocks("Writing"):
            writer.write(block)
        return writer.finish()


def export_turns(file: File, output: Path, names: Mapping[str, str]) -> None:
    """Write who speaks when, with the people in `names` renamed."""
    turns = [(start, end, names.get(speaker, speaker)) for start, end, speaker in file.turns]
    with writing(output):
        output.write_text(turns_text(turns, output.suffix, file.stem.removesuffix(".turns")), encoding="utf-8")


def _weighted_sum(parts: Sequence[tuple[Recording, float]]) -> Recording:
    """Of recordings of one shape. All but its sound is the first's."""
    (first, first_gain), *rest = parts

    def decode() -> Iterator[Floats]:
        followers = [(Follower(each), gain) for each, gain in rest]
        for block in first.blocks():
            yield sum((gain * each.take(block.shape[1]) for each, gain in followers), first_gain * block)

    return replace(first, peak=sum(gain * each.peak for each, gain in parts), decode=decode)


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
