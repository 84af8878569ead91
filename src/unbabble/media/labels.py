"""What a recorder or an editor stored beside the sound, in the file's own terms: iXML, markers, regions, ID3."""

import io
import re
import struct
from dataclasses import dataclass, replace
from typing import BinaryIO, Self

from unbabble.media import id3
from unbabble.media.chunks import LAYOUTS, chunks_of
from unbabble.media.stored import read_at

# Chunks that describe the old samples (their coding, peaks, checksum or drawn waveform), or only take up room.
STALE = {
    *(b"fmt ", b"fact", b"data", b"ds64", b"mext", b"COMM", b"FVER", b"SSND", b"CHAN", b"RIFF"),
    *(b"PEAK", b"levl", b"MD5 ", b"ovwf", b"DGDA", b"minf", b"elm1", b"elmo"),
    *(b"JUNK", b"junk", b"PAD ", b"FLLR"),
}
PLACES = {b"cue ", b"plst", b"smpl", b"r64m", b"regn", b"MARK", b"INST"}  # these count in samples
CHANNELS = {b"chna", b"axml", b"dbmd"}
TIME_REFERENCE, VERSION, LOUDNESS = slice(338, 346), slice(346, 348), slice(412, 422)  # in bext: EBU Tech 3285
MOST_BYTES = 256 << 20  # in all chunks
PLACEHOLDERS = {"wav": (b"LIST", 21), "aiff": (b"ANNO", 8)}  # FFmpeg's chunk for a comment, and the bytes that it adds
LEAST_ROOM = 22  # bytes that FFmpeg can be made to leave


@dataclass(frozen=True)
class Labels:
    """They go whole into a file of the same `family`. For any other, FFmpeg translates the tags that it knows."""

    family: str = ""  # FFmpeg's name for the muxer
    chunks: tuple[tuple[bytes, bytes], ...] = ()  # name and body
    leader: bytes = b""  # an MP3's tags
    trailer: bytes = b""

    def head(self) -> bytes:
        """All that goes before the sound."""
        header = LAYOUTS[b"FORM" if self.family == "aiff" else b"RIFF"].header
        head = b"".join(header.pack(name, len(body)) + body + bytes(len(body) % 2) for name, body in self.chunks)
        if 0 < len(head) < LEAST_ROOM:
            head += header.pack(b"JUNK", LEAST_ROOM) + bytes(LEAST_ROOM)
        return head + self.leader * (len(self.leader) >= LEAST_ROOM)

    def room(self) -> tuple[dict[str, str], dict[str, str]]:
        """The tags and options for which FFmpeg writes just as many bytes as `put_into` then replaces."""
        size = len(self.head())
        if self.family == "mp3":
            return {}, {"metadata_header_padding": str(size - id3.HEADER)}
        return {"comment": " " * (size - PLACEHOLDERS[self.family][1])}, {}

    def put_into(self, file: BinaryIO) -> None:
        """Complete a file that was written with `room`."""
        if head := self.head():
            start, size = 0, id3.tag_size(read_at(file, 0, id3.HEADER))
            if found := chunks_of(file):
                placeholder = next(chunk for chunk in found.chunks if chunk.name == PLACEHOLDERS[self.family][0])
                start, size = placeholder.start - 8, placeholder.size + 8
            if size != len(head):
                raise RuntimeError(f"FFmpeg left {size} bytes for tags of {len(head)}")
            file.seek(start)
            file.write(head)
        file.seek(0, io.SEEK_END)
        file.write(self.trailer)

    def for_other_channels(self) -> Self:
        """Without the names and places of the old channels."""
        return self._without(CHANNELS, rb"TRACK_LIST")

    def on_timeline_of(self, first: "Labels", time_reference: int | None) -> Self:
        """For sound that was moved onto another recording's timeline, where its own markers would point wrong."""
        own = self._without(PLACES, rb"SPEED|SYNC_POINT_LIST|BWF_TIME_REFERENCE_(?:LOW|HIGH)")
        chunks = [
            (name, body) for name, body in own.chunks if (name, body[:4]) != (b"LIST", b"adtl") and name != b"bext"
        ]
        if time_reference is not None:
            bext = bytearray((dict(self.chunks).get(b"bext") or dict(first.chunks).get(b"bext", b"")).ljust(602, b"\0"))
            bext[TIME_REFERENCE] = time_reference.to_bytes(8, "little")
            chunks.insert(0, (b"bext", bytes(bext)))
        return replace(own, chunks=tuple(chunks)) if self.family in ("wav", "aiff") and chunks else type(self)()

    def _without(self, names: set[bytes], elements: bytes) -> Self:
        element = re.compile(rb"<(%b)>.*?</\1>" % elements, re.DOTALL)
        kept = ((name, element.sub(b"", body) if name == b"iXML" else body) for name, body in self.chunks)
        return replace(self, chunks=tuple(chunk for chunk in kept if chunk[0] not in names))


def labels_of(file: BinaryIO, demuxer: str) -> Labels:
    if demuxer == "mp3":
        leader, trailer = id3.tags_around(file)
        return Labels("mp3", leader=leader, trailer=trailer) if leader or trailer else Labels()
    if demuxer not in ("wav", "aiff") or (found := chunks_of(file)) is None:
        return Labels()
    wanted = [chunk for chunk in found.chunks if chunk.name not in STALE]
    if not wanted or sum(chunk.size for chunk in wanted) > MOST_BYTES:
        return Labels()
    return Labels(demuxer, tuple((name, _fresh(name, read_at(file, start, size))) for name, start, size in wanted))


def _fresh(name: bytes, body: bytes) -> bytes:
    if name.lower() == b"id3 ":
        return id3.without_stale(body)
    if name == b"bext" and int.from_bytes(body[VERSION], "little") >= 2 and any(body[LOUDNESS]):
        return body[: LOUDNESS.start] + struct.pack("<h", 0x7FFF) * 5 + body[LOUDNESS.stop :]  # "not measured"
    return body
