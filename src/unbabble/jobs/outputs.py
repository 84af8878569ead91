"""The files of one job: checked before the work, and put in place together after it."""

import contextlib
import filecmp
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from unbabble.dsp.atomic import Draft, publish, writing
from unbabble.dsp.result import Result
from unbabble.dsp.source import Source
from unbabble.errors import UnbabbleError
from unbabble.jobs import names
from unbabble.jobs.report import Finding, Options, Output, Progress, Role
from unbabble.jobs.sound_file import SoundFile, Track
from unbabble.jobs.spool import Spool
from unbabble.media import Recording, format_of


class Outputs:
    """Hands out temporary files. Make one with `outputs`."""

    def __init__(
        self, inputs: Sequence[Path], options: Options, progress: Progress | None, stack: contextlib.ExitStack
    ) -> None:
        self.written: list[Output] = []
        self.findings: list[Finding] = []  # complete when the job has ended
        self.loudness: dict[str, float | None] = {}
        self._inputs, self._options, self._progress, self._stack = inputs, options, progress, stack
        self._drafts: list[Draft] = []
        self._sounds: list[tuple[SoundFile, Path, bool]] = []

    def check(self, path: Path) -> None:
        """Refuse a path that would lose something."""
        if path.parts[:1] == ("-",):
            raise UnbabbleError("only `unbabble live` writes to stdout; give a file or a folder as the output")
        with writing(path):
            if not path.exists():
                return
            # A batch that resumes may find its own unlisted results among the originals; `finish` tells them apart.
            if _is_among(path, [*self._inputs, *(() if self._options.resume else self._options.originals)]):
                raise _overwrites_input(path)
        if not self._options.force and not self._options.resume:
            raise _exists(path)

    def file(self, path: Path, role: Role, track: int = 0) -> Path:
        """A temporary file that becomes `path` when the job ends well. The first one asked for appears last."""
        self.check(path)
        if any(os.path.realpath(path).casefold() == os.path.realpath(out.path).casefold() for out in self.written):
            raise UnbabbleError(f"two outputs would be named {path}; rename one of the inputs or outputs")
        for folder in reversed(path.absolute().parents):
            if not folder.exists():
                with writing(path):
                    folder.mkdir(exist_ok=True)
                self._stack.callback(_remove_if_empty, folder)
        self._drafts.append(Draft(path, self._stack))
        self.written.append(Output(path, role, track))
        return self._drafts[-1].file

    def track(
        self, path: Path, role: Role, shape: Source, like: Recording, *, track: int = 0, keep: bool = False
    ) -> Track:
        """A sound file with the rate and channels of `shape`. With `keep`, or a plot, it can be read back."""
        return self.sound_file(path, role, [(shape, like)], track=track, keep=keep).tracks[0]

    def tracks(
        self, path: Path, role: Role, recordings: Sequence[Recording], *, first: int = 0, keep: bool = False
    ) -> list[Track]:
        """New sound for these tracks of one file. If `path` cannot hold them, each but the default is NAME.track-N.

        Residuals are always a file each, and are named after the results at `path`.
        """
        if role != "residual" and format_of(path).tracks:
            return list(
                self.sound_file(path, role, [(each, each) for each in recordings], track=first, keep=keep).tracks
            )
        main = max(recordings, key=lambda each: each.is_default)
        paths = [path if each is main else path.with_stem(f"{path.stem}.track-{each.track + 1}") for each in recordings]
        if role == "residual":
            paths, recordings = list(map(names.residual_name, paths)), [each.sound_only() for each in recordings]
        pairs = enumerate(zip(paths, recordings, strict=True), first)
        return [self.track(name, role, each, each, track=k, keep=keep) for k, (name, each) in pairs]

    def sound_file(
        self,
        path: Path,
        role: Role,
        sounds: Sequence[tuple[Source, Recording | None]],
        *,
        track: int = 0,
        keep: bool = False,
        compare: bool = True,
        **settings: Any,
    ) -> SoundFile:
        """A file with a track for each (shape, recording that it replaces). `settings` go to its `Writer`.

        With `compare`, a result that is far quieter than its recording is reported.
        """
        loudness = self._options.loudness if role in ("result", "aligned") else None
        file = self.file(path, role, track)
        keep |= len(sounds) > 1 or loudness is not None or (self._options.plot is not None and role == "result")
        tracks = [Track(shape, like, self.spool(path, shape) if keep else None) for shape, like in sounds]
        sound = self._stack.enter_context(contextlib.closing(SoundFile(path, file, tracks, loudness, settings)))
        self._sounds.append((sound, path, compare and role == "result"))
        return sound

    def spool(self, beside: Path, shape: Source) -> Spool:
        """Room on disk for sound with the rate and channels of `shape`, until the job ends."""
        return self._stack.enter_context(contextlib.closing(Spool(beside, shape.rate, shape.channels)))

    def store(self, result: Result[Any], beside: Path | None = None) -> list[Spool]:
        """Compute a result once, and keep its tracks for the next stage, by default beside the first output."""
        place = (beside or self.written[0].path).absolute()
        place = next(folder for folder in place.parents if folder.exists()) / place.name
        spools = [self.spool(place, track) for track in result.tracks]
        for k, block in result.render():
            spools[k].write(block)
        return spools

    def finish(self) -> None:
        """Complete every file, and put them all in place."""
        for sound, path, compare in self._sounds:
            for track in sound.tracks if compare else ():
                several = len(sound.tracks) > 1 and track.like
                self.findings += track.losses(f"{path.name}, track {several.track + 1}," if several else path.name)
            self.findings += sound.finish(self._progress)
            if sound.mastering:
                self.loudness[str(path)] = sound.mastering[0].loudness
        drafts = []
        for draft in reversed(self._drafts):  # meanwhile, another job may have made the file or removed its folder
            self.check(draft.path)
            with writing(draft.path):
                draft.path.parent.mkdir(parents=True, exist_ok=True)
                original = _is_among(draft.path, self._options.originals)
                if not draft.path.exists() or (self._options.force and not original):
                    drafts.append(draft)
                elif not filecmp.cmp(draft.file, draft.path, shallow=False):
                    detail = ", and was not made from this recording with these settings"
                    raise _overwrites_input(draft.path) if original else _exists(draft.path, detail)
        publish(drafts)


@contextlib.contextmanager
def outputs(inputs: Sequence[Path], options: Options, progress: Progress | None = None) -> Iterator[Outputs]:
    """If the block ends well, all the files appear; if not, none does, nor any folder made for them."""
    with contextlib.ExitStack() as stack:
        files = Outputs(inputs, options, progress, stack)
        yield files
        files.finish()


def _is_among(path: Path, files: Sequence[Path]) -> bool:
    return path.exists() and any(file.exists() and path.samefile(file) for file in files)


def _overwrites_input(path: Path) -> UnbabbleError:
    return UnbabbleError(f"{path} is an input, which is never overwritten; choose another output")


def _exists(path: Path, detail: str = "") -> UnbabbleError:
    return UnbabbleError(f"{path} already exists{detail}; add --force to replace it, or choose another output")


def _remove_if_empty(folder: Path) -> None:
    with contextlib.suppress(OSError):
        folder.rmdir()
