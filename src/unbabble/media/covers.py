"""Cover art, which each family of formats stores in its own way."""

import base64
import contextlib
import itertools
import struct
from pathlib import Path
from typing import Any

from av.container import OutputContainer
from av.stream import Disposition

from unbabble.errors import UnbabbleError
from unbabble.media.formats import Format
from unbabble.media.stored import Stored
from unbabble.media.tags import codec_of, is_cover

KINDS = {"mjpeg": "jpeg", "png": "png"}


def covers_in(stack: contextlib.ExitStack, stored: Stored) -> list[Any]:
    """The packets of a file's JPEG and PNG covers. They last as long as `stack`."""
    container = stack.enter_context(stored.container())
    streams = [s for s in container.streams if is_cover(s) and codec_of(s) in KINDS]
    return [packet for packet in itertools.islice(container.demux(tuple(streams)), len(streams)) if packet.size]


def cover_from(stack: contextlib.ExitStack, path: Path) -> Any:
    """A JPEG or PNG file as a packet."""
    stored = Stored(path)
    with stored.open() as file:
        data = file.read()
    with contextlib.suppress(UnbabbleError):
        container = stack.enter_context(Stored(path, data).container(format_whitelist="jpeg_pipe,png_pipe"))
        if container.streams.video[0].codec_context.width:
            container.streams.video[0].metadata["comment"] = "Cover (front)"
            return next(container.demux())
    raise UnbabbleError(f"{path} is not a JPEG or PNG picture; give one of those as the cover")


def add_cover(output: OutputContainer, form: Format, packet: Any) -> bool:
    """Add a cover to a file that is not begun. Returns whether `packet` is to be muxed once it is."""
    old, kind = packet.stream, KINDS[codec_of(packet.stream)]
    if form.cover:
        packet.stream = output.add_stream_from_template(old, opaque=True)
        packet.stream.metadata.update(old.metadata)
        packet.stream.disposition = Disposition.attached_pic
    elif form.muxer == "matroska":
        output.add_attachment(old.metadata.get("filename", f"cover.{kind}"), f"image/{kind}", bytes(packet))
    elif form.muxer in ("opus", "ogg"):  # a front cover, as FLAC's picture block
        mime = f"image/{kind}".encode()
        block = struct.pack(">II", 3, len(mime)) + mime + struct.pack(">20xI", packet.size) + bytes(packet)
        output.metadata["METADATA_BLOCK_PICTURE"] = base64.b64encode(block).decode()
    return form.cover
