"""ID3 tags, carried frame by frame. FFmpeg would rewrite comments and lyrics, and drop what podcasts add."""

import re
from typing import BinaryIO

from unbabble.media.stored import read_at, size_of

HEADER = 10
UNSYNCHRONISED, EXTENDED, FOOTER = 0x80, 0x40, 0x10
# Frames that describe the old coding's length, level or byte positions. Version 2.2 has names of three letters.
STALE = {b"TLEN", b"TSIZ", b"RVA2", b"RVAD", b"RGAD", b"MLLT", b"ASPI", b"SEEK", b"TLE", b"TSI", b"RVA", b"MLL"}
DESCRIBED = {b"TXXX": 1, b"TXX": 1, b"COMM": 4, b"COM": 4}  # and the bytes before their description
STALE_DESCRIPTION = re.compile(rb"replaygain_|mp3gain_|itunnorm|itunsmpb", re.IGNORECASE)


def tag_size(header: bytes) -> int:
    """The bytes of the version 2 tag that begins so, or 0."""
    if len(header) < HEADER or not header.startswith(b"ID3"):
        return 0
    return HEADER + _from_septets(header[6:10]) + HEADER * bool(header[5] & FOOTER)


def tags_around(file: BinaryIO) -> tuple[bytes, bytes]:
    """The version 2 tag that begins an MP3 and the version 1 tag that ends it. Either may be empty."""
    last = read_at(file, max(0, size_of(file) - 128), 128)
    return without_stale(read_at(file, 0, tag_size(read_at(file, 0, HEADER)))), last if last[:3] == b"TAG" else b""


def without_stale(tag: bytes) -> bytes:
    """A version 2 tag less the frames that would be untrue of new sound. Whatever cannot be parsed stays."""
    if not tag_size(tag):
        return tag
    version, flags, body = tag[3], tag[5], tag[HEADER : HEADER + _from_septets(tag[6:10])]
    if version < 4 and flags & UNSYNCHRONISED:
        body, flags = body.replace(b"\xff\0", b"\xff"), flags & ~UNSYNCHRONISED
    at = 0
    if version > 2 and flags & EXTENDED:  # which holds a checksum of the old frames
        at, flags = _from_septets(body[:4]) if version == 4 else 4 + int.from_bytes(body[:4]), flags & ~EXTENDED
    width, header = (3, 6) if version == 2 else (4, HEADER)
    kept = []
    while (name := body[at : at + width]).isalnum():
        size = (_from_septets if version == 4 else int.from_bytes)(body[at + width : at + 2 * width])
        frame, at = body[at : at + header + size], at + header + size
        if name == b"CHAP" and len(frame) >= (times := frame.find(b"\0", header) + 1) + 16 > header:
            frame = frame[: times + 8] + b"\xff" * 8 + frame[times + 16 :]  # players then go by time, not by byte
        if not _is_stale(name, frame[header:]):
            kept.append(frame)
    body = b"".join([*kept, body[at:]])
    return tag[:5] + bytes([flags & ~FOOTER, *(len(body) >> shift & 127 for shift in (21, 14, 7, 0))]) + body


def _is_stale(name: bytes, body: bytes) -> bool:
    if name not in DESCRIBED:
        return name in STALE
    letters = body[DESCRIBED[name] :][:64].translate(None, b"\0\xfe\xff")  # the same in every encoding
    return bool(STALE_DESCRIPTION.match(letters))


def _from_septets(data: bytes) -> int:
    return sum((byte & 127) << 7 * place for place, byte in enumerate(reversed(data)))
