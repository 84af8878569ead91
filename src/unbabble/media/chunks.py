"""The chunks of WAV, RF64, W64, AIFF and CAF. FFmpeg believes their sizes and drops what it does not know."""

import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO, NamedTuple

from unbabble.media.stored import Patch, read_at, size_of

UNKNOWN_SIZE = 0x7F000000  # a file that was piped states this many bytes or more
LEAST_TAIL = 512  # bytes; fewer after the stated end are junk
MOST_CHUNKS = 10_000
WAV_PACKET = 1 << 16  # bytes; with FFmpeg's smaller ones, Python's work for each outweighs the decoding
LONG_WAVS, LONG_SIZE = (b"RF64", b"BW64"), slice(28, 36)  # these state the size of their sound in a first chunk, ds64
NAME = re.compile(rb"[ -~]{4}")
NOT_SOUND = re.compile(rb"ID3[\2-\4]\0|TAG|APETAGEX|LYRICSBEGIN|[ -~\t\r\n]{64}")  # tags and text that programs append


@dataclass(frozen=True)
class Layout:
    family: str
    first: int  # where the first chunk begins
    header: struct.Struct  # a chunk's name and size
    align: int
    sound: bytes = b"data"
    counted: int = 0  # bytes of the header that its size includes


WAV = Layout("wav", 12, struct.Struct("<4sI"), 2)
LAYOUTS = {
    **dict.fromkeys((b"RIFF", *LONG_WAVS), WAV),
    b"FORM": Layout("aiff", 12, struct.Struct(">4sI"), 2, b"SSND"),
    b"riff": Layout("w64", 40, struct.Struct("<4s12xQ"), 8, counted=24),
    b"caff": Layout("caf", 8, struct.Struct(">4sQ"), 1),
}


class Chunk(NamedTuple):
    name: bytes
    start: int  # of its body
    size: int  # as stated


@dataclass(frozen=True)
class Chunked:
    """What the chunks of one file say."""

    layout: Layout
    chunks: list[Chunk]
    sound: Chunk
    cut_off: bool  # the file ends before its sound does
    outgrown: bool  # the sound goes on past its stated size, to the end of the file

    def options(self) -> dict[str, str]:
        """For FFmpeg's demuxer. A plain WAV past 4 GiB cannot be patched to state its size."""
        options = {"max_size": str(WAV_PACKET)} if self.layout.family in ("wav", "w64") else {}
        return options | {"ignore_length": "1"} if self.outgrown and self.layout is WAV else options


def chunks_of(file: BinaryIO) -> Chunked | None:
    """None for a file of another kind, or one without a sound chunk."""
    head, end = read_at(file, 0, 36), size_of(file)
    layout = LAYOUTS.get(head[:4])
    if layout is None or (layout is WAV and head[8:12] != b"WAVE"):
        return None
    chunks: list[Chunk] = []
    for sound in _walk(file, layout, layout.first):
        if sound.name == layout.sound:
            break
        chunks.append(sound)
    else:
        return None
    if head.startswith(LONG_WAVS):
        sound = sound._replace(size=int.from_bytes(head[LONG_SIZE], "little"))
    stop = sound.start + sound.size
    if stop > end:
        unknown = UNKNOWN_SIZE <= sound.size < 1 << 32 if layout.header.size == 8 else False
        return Chunked(layout, chunks, sound, stop - end > 8 and not unknown and sound.size < 1 << 62, False)
    after = _next_chunk(file, layout, stop, end)
    if after is None:
        return Chunked(layout, chunks, sound, False, _is_sound(file, stop, end))
    chunks += [chunk for chunk in _walk(file, layout, after) if chunk.start + chunk.size <= end]
    return Chunked(layout, chunks, sound, False, False)


def true_size(file: BinaryIO, found: Chunked) -> Patch:
    """A size for the sound chunk that reaches the end of the file, or as far as its field can."""
    header, sound = found.layout.header, found.sound
    size = size_of(file) - sound.start + found.layout.counted
    if read_at(file, 0, 4) in LONG_WAVS:
        return Patch(LONG_SIZE.start, LONG_SIZE.stop, size.to_bytes(8, "little"))
    width = min(header.size - 4, 8)
    return Patch(sound.start - width, sound.start, header.pack(b"", min(size, 256**width - 1))[-width:])


def sound_alone(file: BinaryIO, found: Chunked) -> list[Patch]:
    """Hides every chunk of a WAV that its sound can do without. FFmpeg refuses a file over one bad marker."""
    sound = found.sound
    before = [each for each in found.chunks if each.start < sound.start and each.name not in (b"fmt ", b"ds64")]
    end = size_of(file) if found.outgrown else min(sound.start + sound.size, size_of(file))
    return [*(Patch(each.start - 8, each.start - 4, b"JUNK") for each in before), Patch(end, size_of(file), b"")]


def _walk(file: BinaryIO, layout: Layout, at: int) -> Iterator[Chunk]:
    for _ in range(MOST_CHUNKS):
        chunk = _chunk_at(file, layout, at)
        if chunk is None:
            return
        yield chunk
        at = chunk.start + chunk.size
        if (padding := -chunk.size % layout.align) and not NAME.match(read_at(file, min(at, size_of(file)), 4)):
            at += padding  # which some programs leave out


def _chunk_at(file: BinaryIO, layout: Layout, at: int) -> Chunk | None:
    header = read_at(file, at, layout.header.size) if at < 1 << 62 else b""
    if len(header) < layout.header.size or not NAME.match(header):
        return None
    name, size = layout.header.unpack(header)
    return Chunk(name, at + len(header), max(0, size - layout.counted))


def _next_chunk(file: BinaryIO, layout: Layout, stop: int, end: int) -> int | None:
    """Where a chunk follows the sound. Samples can spell a name, but hardly a size that fits as well."""
    stated = 8 + layout.header.unpack(read_at(file, 0, layout.header.size))[1]
    for at in (stop + -stop % layout.align, stop):
        if (chunk := _chunk_at(file, layout, at)) and chunk.start + chunk.size <= max(
            end, stated * (stated < UNKNOWN_SIZE)
        ):
            return at
    return None


def _is_sound(file: BinaryIO, start: int, end: int) -> bool:
    """Whether the rest of the file is more than padding or a tag."""
    file.seek(start)
    while block := file.read(1 << 16):
        if rest := block.lstrip(b"\0"):
            return end - (file.tell() - len(rest)) >= LEAST_TAIL and not NOT_SOUND.match(rest)
    return False
