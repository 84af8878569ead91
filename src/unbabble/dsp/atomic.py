"""Files that appear whole or not at all."""

import contextlib
import errno
import os
import secrets
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from unbabble.errors import UnbabbleError

REMEDIES = {
    errno.ENOSPC: "the disk is full; free some space or write to another disk",
    errno.EDQUOT: "your disk quota is used up; free some space or write to another disk",
    errno.EFBIG: "the file is larger than this disk or account allows; write to another disk, or as FLAC",
    errno.ENOENT: "its folder does not exist; make it first",
    errno.EACCES: "it is protected, or open in another program; close it there, or choose another place",
    errno.ENAMETOOLONG: "the name is too long; choose a shorter one",
}


@contextlib.contextmanager
def writing(path: Path | str) -> Iterator[None]:
    """Turn the system's errors into one that names `path` and a remedy."""
    try:
        yield
    except OSError as error:
        remedy = REMEDIES.get(error.errno or 0, f"{(error.strerror or str(error)).lower()}; choose another place")
        raise UnbabbleError(f"cannot write {path}: {remedy}") from error


class Draft:
    """An empty file, `file`, that `publish` turns into `path`. Its own name has no useful extension."""

    def __init__(self, path: Path, cleanup: contextlib.ExitStack) -> None:
        self.path = path
        with writing(path):
            self._target = target = Path(os.path.realpath(path))
            if target.exists() and not target.is_file():
                raise UnbabbleError(f"cannot write {path}: it is a folder or a device; give the name of a file")
            self._hidden = target.with_name(f".unbabble-{secrets.token_hex(8)}.part")
            try:
                # Linux offers files with no name, of which even kill -9 leaves nothing.
                self._descriptor = os.open(target.parent, os.O_TMPFILE | os.O_RDWR, 0o666)
                cleanup.callback(os.close, self._descriptor)
                self.file = Path(f"/proc/self/fd/{self._descriptor}")
                self.file.touch()
            except (AttributeError, OSError):
                self.file = self._hidden
                self.file.touch(exist_ok=False)
        cleanup.callback(self._hidden.unlink, missing_ok=True)

    def put_in_place(self) -> None:
        with writing(self.path):
            if self._target.exists():
                shutil.copymode(self._target, self.file)
            if self.file != self._hidden:  # any dir_fd makes Python follow the /proc link
                os.link(self.file, self._hidden, src_dir_fd=self._descriptor)
            self._hidden.replace(self._target)

    @contextlib.contextmanager
    def undoable(self) -> Iterator[None]:
        """If the block fails, what was at `path` before is there again."""
        target, old = self._target, self._hidden.with_suffix(".old")
        existed = target.exists()
        try:
            if existed:
                with writing(self.path):
                    _set_aside(target, old)
            yield
        except BaseException:
            if not existed:
                target.unlink(missing_ok=True)
            elif old.exists() and not (target.exists() and target.samefile(old)):
                old.replace(target)
            old.unlink(missing_ok=True)
            raise
        with contextlib.suppress(OSError):
            old.unlink()


def _set_aside(file: Path, aside: Path) -> None:
    """Give a file a second name or, where that cannot be, move it. Windows could not delete a link to an open file."""
    if os.name != "nt":
        with contextlib.suppress(OSError):
            os.link(file, aside)
            return
    file.rename(aside)


def publish(drafts: Sequence[Draft]) -> None:
    """Put all the drafts in place, in order. If one cannot be, the others are taken back."""
    with contextlib.ExitStack() as undo:
        for draft in drafts:
            if draft is not drafts[-1]:
                undo.enter_context(draft.undoable())
            draft.put_in_place()


@contextlib.contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield an empty file that becomes `path` if the block ends well."""
    with writing(Path(path)), contextlib.ExitStack() as cleanup:
        draft = Draft(Path(path), cleanup)
        yield draft.file
        draft.put_in_place()
