"""Edit lists of MP4 and MOV files. FFmpeg writes one that hides a track's start, but none that hides more.

A trimmed clip still holds the frames that those on view depend on. So its tracks are copied whole, and their edit
lists are then put into the new file. The boxes are those of ISO/IEC 14496-12.
"""

import io
import struct
from collections.abc import Iterator, Mapping
from fractions import Fraction
from typing import BinaryIO, NamedTuple

from unbabble.media.stored import read_at, size_of

ENTRIES = (struct.Struct(">Iii"), struct.Struct(">Qqi"))  # by version: length, start in the media, speed
EMPTY, NORMAL_SPEED = -1, 1 << 16


class Edit(NamedTuple):
    seconds: Fraction
    start: Fraction | None  # seconds into the media; None where nothing is shown
    speed: int = NORMAL_SPEED


class Track(NamedTuple):
    number: int
    handler: bytes  # b"vide", b"soun", b"tmcd" and so on
    edits: list[Edit]


def tracks_of(file: BinaryIO) -> list[Track]:
    movie = _movie(file)[1]
    scale, tracks = _timescale(_child(movie, b"mvhd")), []
    for track in (body for name, body in _children(movie) if name == b"trak"):
        listed, media = _child(track, b"edts", b"elst"), _timescale(_child(track, b"mdia", b"mdhd"))
        entry = ENTRIES[listed[:1] == b"\1"]
        count = min(int.from_bytes(listed[4:8]), len(listed[8:]) // entry.size)
        edits = [
            Edit(Fraction(length, scale), None if start == EMPTY else Fraction(start, media), speed)
            for length, start, speed in entry.iter_unpack(listed[8 : 8 + count * entry.size])
        ]
        tracks.append(Track(_after_dates(_child(track, b"tkhd")), _child(track, b"mdia", b"hdlr")[8:12], edits))
    return tracks


def replace_edits(file: BinaryIO, edits: Mapping[int, list[Edit]]) -> None:
    """Give the tracks with these numbers new edit lists, in a file whose last box is its index."""
    start, movie = _movie(file)
    boxes, header = _children(movie), _child(movie, b"mvhd")
    scale, longest = _timescale(header), 0
    for k, (name, track) in enumerate(boxes):
        if name == b"trak":
            if wanted := edits.get(_after_dates(_child(track, b"tkhd"))):
                track = _with_edits(track, wanted, scale)
                boxes[k] = name, track
            track_header = _child(track, b"tkhd")
            longest = max(longest, int.from_bytes(track_header[_length_field(track_header, 8)]))
    boxes = [(name, _with_length(body, 4, longest) if name == b"mvhd" else body) for name, body in boxes]
    file.seek(start)
    file.write(_box(b"moov", _joined(boxes)))
    file.truncate()


def _with_edits(track: bytes, edits: list[Edit], scale: int) -> bytes:
    media = _timescale(_child(track, b"mdia", b"mdhd"))
    # A length is rounded down, as a tick too many would show the next frame.
    entries = [(int(e.seconds * scale), EMPTY if e.start is None else round(e.start * media), e.speed) for e in edits]
    version = any(max(length, start) >= 1 << 31 for length, start, _ in entries)
    listed = struct.pack(">B3xI", version, len(entries)) + b"".join(ENTRIES[version].pack(*each) for each in entries)
    header = _with_length(_child(track, b"tkhd"), 8, sum(length for length, _, _ in entries))
    rest = [box for box in _children(track) if box[0] not in (b"tkhd", b"edts")]
    return _joined([(b"tkhd", header), (b"edts", _box(b"elst", listed)), *rest])


def _walk(file: BinaryIO) -> Iterator[tuple[bytes, int, int, int]]:
    """Each box's name, and where it begins, where its body begins and where it ends."""
    at, end = 0, size_of(file)
    while at + 8 <= end:
        header = read_at(file, at, 16)
        size, body = int.from_bytes(header[:4]) or end - at, at + 8
        if size == 1:
            size, body = int.from_bytes(header[8:]), at + 16
        if at + size < body:
            return
        yield header[4:8], at, body, min(at + size, end)
        at += size


def _movie(file: BinaryIO) -> tuple[int, bytes]:
    found = ((start, read_at(file, body, end - body)) for name, start, body, end in _walk(file) if name == b"moov")
    return next(found, (0, b""))


def _children(data: bytes) -> list[tuple[bytes, bytes]]:
    return [(name, data[body:end]) for name, _, body, end in _walk(io.BytesIO(data))]


def _child(data: bytes, *names: bytes) -> bytes:
    for name in names:
        data = dict(_children(data)).get(name, b"")
    return data


def _box(name: bytes, body: bytes) -> bytes:
    return struct.pack(">I4s", 8 + len(body), name) + body


def _joined(boxes: list[tuple[bytes, bytes]]) -> bytes:
    return b"".join(_box(*box) for box in boxes)


def _width(header: bytes) -> int:
    """The bytes of a header's dates and length, which go by its version."""
    return 8 if header[:1] == b"\1" else 4


def _after_dates(header: bytes) -> int:
    at = 4 + 2 * _width(header)
    return int.from_bytes(header[at : at + 4])


def _timescale(header: bytes) -> int:
    return _after_dates(header) or 1


def _length_field(header: bytes, past_dates: int) -> slice:
    at = 4 + 2 * _width(header) + past_dates
    return slice(at, at + _width(header))


def _with_length(header: bytes, past_dates: int, length: int) -> bytes:
    field, width = _length_field(header, past_dates), _width(header)
    return header[: field.start] + min(length, 256**width - 1).to_bytes(width) + header[field.stop :]
