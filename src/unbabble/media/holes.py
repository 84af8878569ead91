"""Holes in MP3, AAC and AC-3 files. These have no timestamps, so FFmpeg skips a hole and the rest comes early.

The frames' headers chain from one to the next. Where the chain breaks, the damage is replaced by as many frames as
it must have held. Frame sizes are from ISO 11172-3 and 13818-3 (MP3), ISO 13818-7 (ADTS) and ATSC A/52 (AC-3).
"""

import functools
import itertools
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import BinaryIO, NamedTuple

from unbabble.media import id3
from unbabble.media.stored import Patch, read_at, size_of

HEADER = 6  # bytes that tell a frame's size
CHAIN = 3  # frames in a row that end a hole; noise can look like one or two
MOST_FRAMES = 30_000  # in all holes, or about ten minutes
TAGS = (b"ID3", b"TAG", b"APETAGEX", b"LYRICSBEGIN")  # which lie between files that were joined

MPEG_RATES = (44_100, 48_000, 32_000)
MPEG1_LAYER2 = (32, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 384)  # kbit/s
MPEG1_LAYER3 = (32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320)
MPEG2 = (8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160)
AC3_RATES = (48_000, 44_100, 32_000)
AC3_KILOBITS = (*MPEG1_LAYER3, 384, 448, 512, 576, 640)


def _mpeg_size(header: bytes) -> int:
    version, layer3 = header[1] >> 3 & 3, header[1] & 6 == 2
    kilobits, rate, padding = header[2] >> 4, header[2] >> 2 & 3, header[2] >> 1 & 1
    if not 0 < kilobits < 15 or rate == 3:
        return 0
    table = MPEG2 if version < 3 else MPEG1_LAYER3 if layer3 else MPEG1_LAYER2
    samples = 576 if layer3 and version < 3 else 1152
    return 125 * samples * table[kilobits - 1] // (MPEG_RATES[rate] // {3: 1, 2: 2, 0: 4}[version]) + padding


def _adts_size(header: bytes) -> int:
    return int.from_bytes(header[3:6]) >> 5 & 0x1FFF


def _ac3_size(header: bytes) -> int:
    if header[5] >> 3 > 10:  # E-AC-3
        return 2 * (int.from_bytes(header[2:4]) & 0x7FF) + 2
    rate, code = header[4] >> 6, header[4] & 63
    if rate == 3 or code >= 2 * len(AC3_KILOBITS):
        return 0
    return 2 * (96_000 * AC3_KILOBITS[code // 2] // AC3_RATES[rate] + (code % 2 if rate == 1 else 0))


class Syntax:
    def __init__(self, sync: bytes, size: Callable[[bytes], int]) -> None:
        self.sync, self._size = re.compile(sync), size
        self.frame_size = functools.lru_cache(4096)(self._frame_size)

    def _frame_size(self, header: bytes) -> int:
        """0 where no frame begins."""
        size = self._size(header) if len(header) == HEADER and self.sync.match(header) else 0
        return size if size > HEADER else 0


SYNTAXES = {
    "mp3": Syntax(rb"\xff[\xe2-\xe5\xf2-\xf5\xfa-\xfd]", _mpeg_size),
    "aac": Syntax(rb"\xff[\xf0\xf1\xf8\xf9]", _adts_size),
    **dict.fromkeys(("ac3", "eac3"), Syntax(rb"\x0b\x77", _ac3_size)),
}


class Run(NamedTuple):
    """Frames that follow each other."""

    start: int
    last: int  # where its last frame begins
    stop: int
    frames: int


@dataclass
class Holes:
    patches: list[Patch] = field(default_factory=list)
    fillers: list[range] = field(default_factory=list)  # the bytes of the patched file that stand for lost sound
    cut_off: bool = False


def find_holes(file: BinaryIO, syntax: Syntax) -> Holes:
    runs, holes = list(_runs(file, syntax)), Holes()
    if not runs:
        return holes
    found, stated = sum(run.frames for run in runs), _stated_frames(read_at(file, runs[0].start, 64))
    mean_size = sum(run.stop - run.start for run in runs) / found
    breaks = [(a, b, read_at(file, a.stop, 12).startswith(TAGS)) for a, b in itertools.pairwise(runs)]
    lost_bytes = sum(after.start - before.stop for before, after, tag in breaks if not tag)
    ends_well = runs[-1].stop == size_of(file) or read_at(file, runs[-1].stop, 12).startswith(TAGS)
    # A count in the header also tells of bytes that were dropped, and holds where the bit rate varies.
    counted = bool(lost_bytes) and ends_well and found <= stated
    frames_per_byte = (stated - found) / lost_bytes if counted else 1 / mean_size
    holes.cut_off = not counted and stated - found - lost_bytes * frames_per_byte > 1 + stated / 100
    shift = filled = skipped = 0
    for before, after, tag in breaks:
        patch = Patch(before.stop, after.start, b"")
        if not tag:
            skipped += after.start - before.stop
            frames = (
                round(skipped * frames_per_byte) - filled if counted else round((after.start - before.stop) / mean_size)
            )
            frames = min(frames, MOST_FRAMES - filled)
            filled += frames
            # The damage began inside the last frame, so that goes too.
            filler = read_at(file, after.start, syntax.frame_size(read_at(file, after.start, HEADER)))
            patch = Patch(before.last, after.start, filler * (frames + 1))
            holes.fillers.append(range(patch.start + shift, patch.start + shift + len(patch.data)))
        holes.patches.append(patch)
        shift += len(patch.data) - (patch.stop - patch.start)
    return holes


def _runs(file: BinaryIO, syntax: Syntax) -> Iterator[Run]:
    start = _find_chain(file, syntax, 0)
    while start is not None:
        at, last, frames = start, start, 0
        while size := syntax.frame_size(read_at(file, at, HEADER)):
            at, last, frames = at + size, at, frames + 1
        yield Run(start, last, at, frames)
        start = _find_chain(file, syntax, at)


def _find_chain(file: BinaryIO, syntax: Syntax, at: int) -> int | None:
    at += id3.tag_size(read_at(file, at, id3.HEADER))
    while len(block := read_at(file, at, 1 << 13)) > 1:
        for match in syntax.sync.finditer(block):
            start = end = at + match.start()
            for _ in range(CHAIN):
                if not (size := syntax.frame_size(read_at(file, end, HEADER))):
                    break
                end += size
            else:
                return start
        at += len(block) - 1
    return None


def _stated_frames(first: bytes) -> int:
    """The frames that an MP3's first one counts, itself included, or 0."""
    count = re.search(rb"(?:Xing|Info)\0\0\0[\1\3\5\7\x09\x0b\x0d\x0f](....)|VBRI.{10}(....)", first, re.DOTALL)
    return 1 + int.from_bytes(count[1] or count[2]) if count else 0
