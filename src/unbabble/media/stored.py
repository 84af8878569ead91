"""A file's bytes, on disk or in memory, with the patches that make a damaged one readable."""

import bisect
import contextlib
import io
import itertools
import stat
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, cast

import av
from av.container import InputContainer

from unbabble.errors import UnbabbleError

# No playlist format is listed, so a file can never lead to another file or to the network.
DEMUXERS = "wav,w64,aiff,caf,au,flac,wv,mp3,aac,ac3,eac3,amr,ogg,mov,matroska,asf,avi,mpegts,mpeg,mxf,dv,flv"
OPTIONS = {
    "protocol_whitelist": "file",
    "format_whitelist": DEMUXERS,
    "max_probe_packets": "1",  # or FFmpeg searches 16-bit WAV for other codings, which is slow and can misfire
}
# Tags in Latin-1 and its like pass through unchanged. From version 19, PyAV does this unasked.
ANY_TAGS: dict[str, Any] = {"metadata_errors": "surrogateescape"} if av.__version__.startswith("18.") else {}


class Patch(NamedTuple):
    """Bytes `start` to `stop` are read as `data`, which may have another length."""

    start: int
    stop: int
    data: bytes


@dataclass(frozen=True)
class Stored:
    path: Path  # only a name, where there is `data`
    data: bytes | None = field(default=None, repr=False)
    patches: Sequence[Patch] = field(default=(), repr=False)  # in order
    options: dict[str, str] = field(default_factory=dict)  # for FFmpeg's demuxer

    @contextlib.contextmanager
    def open(self) -> Iterator[BinaryIO]:
        """The bytes as they are stored."""
        try:
            if self.data is None:
                kind = self.path.stat().st_mode
                if stat.S_ISDIR(kind):
                    raise UnbabbleError(f"{self.path} is a folder; give a sound or video file")
                if not stat.S_ISREG(kind):
                    raise UnbabbleError(
                        f"{self.path} is a pipe or a device; save the sound to a file, or use `unbabble live`"
                    )
            file = self.path.open("rb") if self.data is None else io.BytesIO(self.data)
        except OSError as error:
            raise self.unreadable(error) from error
        with file:
            yield file

    @contextlib.contextmanager
    def container(self, **options: str) -> Iterator[InputContainer]:
        """Open the patched bytes with FFmpeg, or say why they are not sound or video."""
        with self.open() as file:
            plain = self.data is None and not self.patches
            source = f"file:{self.path}" if plain else cast(BinaryIO, _Patched(file, self.patches))
            try:
                container = av.open(source, "r", container_options=OPTIONS | self.options | options, **ANY_TAGS)
            except OSError as error:
                raise self.unreadable(error) from error
            except av.FFmpegError as error:
                file.seek(0)
                raise UnbabbleError(f"{self.path} {_diagnose(file.read(12))}") from error
            with container:
                yield container

    def unreadable(self, error: OSError) -> UnbabbleError:
        return UnbabbleError(f"cannot read {self.path}: {str(error.strerror).lower()}; check the name and access")


def read_at(file: BinaryIO, start: int, count: int) -> bytes:
    file.seek(start)
    return file.read(count)


def size_of(file: BinaryIO) -> int:
    return file.seek(0, io.SEEK_END)


def _diagnose(head: bytes) -> str:
    if not head:
        return "is empty (0 bytes); record or copy it again"
    if head.startswith((b"#EXTM3U", b"ffconcat", b"[playlist]")):
        return "is a playlist, which is never followed; give the recording itself"
    if head[4:8] == b"ftyp":
        return "is cut off or damaged, and has no index; copy it again from the recorder"
    if head.startswith((b"RIFF", b"RF64", b"FORM", b"fLaC", b"OggS")):
        return "has a damaged or impossible header; copy it again from the recorder"
    return "is not sound or video in a known format; give a file such as WAV, FLAC, MP3, M4A or MP4"


class _Patched:
    """As much of a file object as FFmpeg needs."""

    def __init__(self, file: BinaryIO, patches: Sequence[Patch]) -> None:
        self._file, self._at = file, 0
        self._pieces: list[range | bytes] = []  # stretches of the stored file, and the patches between them
        done = 0
        for start, stop, data in patches:
            self._pieces += [range(done, start), data]
            done = stop
        self._pieces.append(range(done, size_of(file)))
        self._ends = list(itertools.accumulate(map(len, self._pieces)))

    def tell(self) -> int:
        return self._at

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._at = max(0, offset + (0, self._at, self._ends[-1])[whence])
        return self._at

    def read(self, count: int) -> bytes:
        k = bisect.bisect(self._ends, self._at)
        if k == len(self._pieces):
            return b""
        first = len(self._pieces[k]) - (self._ends[k] - self._at)
        part = self._pieces[k][first : first + count]
        data = read_at(self._file, part.start, len(part)) if isinstance(part, range) else part
        self._at += len(data)
        return data
