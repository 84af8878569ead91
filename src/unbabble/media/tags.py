"""Tags that travel from a recording to what is made from it."""

import re

from av.container import InputContainer
from av.stream import Disposition, Stream

# These describe the old coding, length or level, and would mislead a player.
STALE = re.compile(
    r"encoder|major_brand|minor_version|compatible_brands|vendor_id|itunsmpb|itunnorm|tlen"
    r"|(duration|bps|number_of_|_statistics_|replaygain_|r128_).*",
    re.IGNORECASE,
)
# FFmpeg reads these fields of a broadcast WAV under the first name, and writes them under the second.
BROADCAST = {
    "comment": "description",
    "encoded_by": "originator",
    "date": "origination_date",
    "creation_time": "origination_time",
}


def codec_of(stream: Stream) -> str:
    """FFmpeg's name for a track's coding, or "" if it has no decoder for it."""
    return stream.codec_context.codec.canonical_name if stream.codec_context else ""


def is_cover(stream: Stream) -> bool:
    return stream.type == "video" and bool(stream.disposition & Disposition.attached_pic)


def is_picture(stream: Stream) -> bool:
    return stream.type == "video" and not is_cover(stream)


def fresh(tags: dict[str, str]) -> dict[str, str]:
    """The tags that stay true of new sound."""
    return {key: value for key, value in tags.items() if not STALE.fullmatch(key)}


def tags_of(container: InputContainer, sound: Stream) -> dict[str, str]:
    """A file's tags. Ogg keeps them on the track."""
    return fresh(sound.metadata if container.format.name == "ogg" else container.metadata)


def broadcast_tags(tags: dict[str, str]) -> dict[str, str]:
    """The tags of a broadcast WAV, named for FFmpeg's writer."""
    return {BROADCAST.get(key, key): value for key, value in tags.items()}
