"""What each file extension means: its container, and the coding that best keeps a given recording."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from unbabble.errors import UnbabbleError

Depth = Literal["u8", "s16", "s24", "s32", "f32", "f64"]

PCM = ("pcm_u8", "pcm_s16le", "pcm_s24le", "pcm_s32le", "pcm_f32le", "pcm_f64le")
BIG_ENDIAN_PCM = ("pcm_s8", "pcm_s16be", "pcm_s24be", "pcm_s32be", "pcm_f32be", "pcm_f64be")
DEPTHS: tuple[Depth, ...] = ("u8", "s16", "s24", "s32", "f32", "f64")
LOSSLESS = (*PCM, *BIG_ENDIAN_PCM, "flac", "alac")


@dataclass(frozen=True)
class Format:
    """A container. A recording keeps its coding if that is among `codecs`, and otherwise gets the first."""

    muxer: str
    codecs: tuple[str, ...]
    video: bool = False
    cover: bool = False

    @property
    def lossless(self) -> bool:
        return self.codecs[0] in LOSSLESS and not self.video

    @property
    def tracks(self) -> bool:
        """Whether it holds several sound tracks."""
        return self.video or self.muxer in ("mp4", "matroska")

    def codec_for(self, codec: str, depth: Depth) -> str:
        if self.codecs in (PCM, BIG_ENDIAN_PCM):
            return self.codecs[DEPTHS.index(depth)]
        plain = PCM[DEPTHS.index(depth)] if codec.startswith("pcm_") else ""  # such as a camcorder's pcm_bluray
        return next(each for each in (codec, plain, self.codecs[0]) if each in self.codecs)


MP4 = Format("mp4", ("aac", "alac", "flac", "opus", *PCM[1:5], *BIG_ENDIAN_PCM[1:5]), True, True)
MATROSKA = ("flac", "aac", "opus", *PCM)
FORMATS = {
    ".wav": Format("wav", PCM),
    ".w64": Format("w64", PCM),
    ".aiff": Format("aiff", BIG_ENDIAN_PCM),
    ".aif": Format("aiff", BIG_ENDIAN_PCM),
    ".caf": Format("caf", BIG_ENDIAN_PCM),
    ".flac": Format("flac", ("flac",), cover=True),
    ".mp3": Format("mp3", ("mp3",), cover=True),
    ".m4a": Format("mp4", ("aac", "alac"), cover=True),
    ".opus": Format("opus", ("opus",)),
    ".ogg": Format("ogg", ("vorbis", "opus")),
    ".mka": Format("matroska", MATROSKA),
    ".mp4": MP4,
    ".m4v": MP4,
    ".3gp": Format("3gp", ("aac",), video=True),
    ".mov": Format("mov", ("aac", "alac", *PCM, *BIG_ENDIAN_PCM), video=True),
    ".mkv": Format("matroska", MATROSKA, video=True),
    ".webm": Format("webm", ("opus",), video=True),
    ".avi": Format("avi", PCM[1:3], video=True),
    ".wmv": Format("asf", PCM[1:3], video=True),
}
MOV_FAMILY = ("mp4", "mov", "3gp")
# Video that is read but not written.
OTHER_VIDEO = (".asf", ".dv", ".flv", ".m2t", ".m2ts", ".mpeg", ".mpg", ".mts", ".mxf", ".ts", ".vob")
READABLE = frozenset(FORMATS) | {
    *(".aac", ".ac3", ".aifc", ".amr", ".au", ".bwf", ".eac3", ".m4b", ".mp2", ".oga", ".rf64", ".weba", ".wma", ".wv"),
    *OTHER_VIDEO,
}


def format_of(path: Path) -> Format:
    """The format that a name asks for."""
    if path.suffix.lower() not in FORMATS:
        raise UnbabbleError(f"cannot tell how to write {path}; end its name in one of {' '.join(FORMATS)}")
    return FORMATS[path.suffix.lower()]


def depth_of(codec: str, sample_format: str) -> Depth:
    """The depth that holds what a decoder gives. Lossy sound has none of its own, and counts as 16-bit."""
    for family in (PCM, BIG_ENDIAN_PCM):
        if codec in family:
            return DEPTHS[family.index(codec)]
    return "s24" if sample_format.startswith("s32") else "s16"
