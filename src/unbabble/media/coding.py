"""The coding that keeps most of a recording in a given format, and the rounding of samples for it."""

from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np

from unbabble.dsp.arrays import Floats
from unbabble.errors import UnbabbleError
from unbabble.media.formats import LOSSLESS, MOV_FAMILY, Depth, Format, depth_of
from unbabble.media.recording import Recording

ENCODERS = {"mp3": "libmp3lame", "opus": "libopus"}
BITS_PER_CHANNEL = {"mp3": 96_000, "aac": 96_000, "opus": 64_000}
MOST_CHANNELS = {"mp3": 2, "aac": 8, "opus": 8, "flac": 8, "alac": 8, "vorbis": 2}
PLAIN_LAYOUTS = {1: "mono", 2: "stereo", 3: "3.0", 4: "4.0", 5: "5.0"}
# From six channels up, the usual layouts take the fourth for a subwoofer's, and lossy coders keep only its bass.
# Of the layouts without one, these are those whose order in AAC the decoders of FFmpeg 5 to 9 agree on.
SURROUND = {6: "5.1", 7: "6.1", 8: "7.1"}
FULL_RANGE = {6: "hexagonal", 7: "7.0", 8: "octagonal"}
ALAC_LAYOUTS = {**PLAIN_LAYOUTS, 6: "5.1", 7: "6.1(back)", 8: "7.1(wide)"}
SAMPLE_TYPES = {"u8": ("u8", 8), "s16": ("s16", 16), "s24": ("s32", 24), "s32": ("s32", 32)}


@dataclass(frozen=True)
class Coding:
    """How one sound track is stored."""

    codec: str
    rate: int
    channels: int
    layout: str
    depth: Depth
    bit_rate: int

    @property
    def ceiling(self) -> float | None:
        """The highest peak that it holds. Lossy decoders overshoot, so they get 1 dB to spare."""
        if self.codec not in LOSSLESS:
            return 0.89
        return None if self.depth in ("f32", "f64") else 1.0


def choose_coding(path: Path, form: Format, rate: int, channels: int, depth: Depth, like: Recording | None) -> Coding:
    """The coding in `form` that keeps most of a recording's rate, depth and channels."""
    codec = form.codec_for(like.codec if like else "", depth)
    if codec == "vorbis" and channels > 2:  # libsndfile and FFmpeg disagree on the order of its channels
        codec = "opus"
    if like and like.drift and form.video and form.muxer in MOV_FAMILY and codec.startswith("pcm_"):
        codec = "alac"  # PCM has no timestamps there
    if channels > MOST_CHANNELS.get(codec, channels):
        raise UnbabbleError(f"cannot write {path}: {codec.upper()} cannot hold these {channels} channels; write a .wav")
    layout = _layout(codec, channels, like.layout if like and like.channels == channels else "")
    depth = depth_of(codec, "s16" if depth in ("u8", "s16") else "s32") if codec in LOSSLESS else "f32"
    if codec != "vorbis" and (rates := av.Codec(ENCODERS.get(codec, codec), "w").audio_rates):
        rate = 48_000 if codec == "opus" else min((r for r in rates if r >= rate), default=max(rates))
    bit_rate = min(BITS_PER_CHANNEL.get(codec, 0), 4 * rate) * channels
    if bit_rate and like and like.codec == codec and like.channels == channels:
        bit_rate = max(bit_rate, min(like.bit_rate, 160_000 * channels))
    return Coding(codec, rate, channels, layout, depth, bit_rate)


def _layout(codec: str, channels: int, old: str) -> str:
    """The layout that `codec` has which is nearest the old one, and which filters no channel that was whole."""
    named = old if "channels" not in old else ""
    if codec == "alac":
        return ALAC_LAYOUTS[channels]
    if codec in LOSSLESS:
        return named or (PLAIN_LAYOUTS[channels] if channels <= 2 else f"{channels} channels")
    if channels in PLAIN_LAYOUTS:
        return "quad" if channels == 4 and (codec == "opus" or named == "quad") else PLAIN_LAYOUTS[channels]
    subwoofer = named and av.AudioLayout(named).channels[3].name == "LFE"
    if subwoofer and (codec, channels) == ("aac", 7):
        return "6.1(back)"  # FFmpeg 9 swaps the channels of a plain 6.1
    return (SURROUND if subwoofer else FULL_RANGE)[channels]


def quantise(block: Floats, depth: Depth) -> tuple[np.ndarray, str]:
    """Interleaved samples (samples, channels) rounded to `depth`, and FFmpeg's name for their type."""
    if depth not in SAMPLE_TYPES:
        return np.ascontiguousarray(block.T), "flt"
    name, bits = SAMPLE_TYPES[depth]
    scale = 2.0 ** (bits - 1)
    steps = np.multiply(block, scale, dtype=np.float64 if bits == 32 else np.float32)
    np.clip(np.rint(steps, out=steps), -scale, scale - 1, out=steps)
    if depth == "u8":
        return (steps.T + 128).astype(np.uint8, order="C"), name
    whole: np.ndarray = steps.T.astype(np.int16 if bits == 16 else np.int32, order="C")
    return whole << 8 if bits == 24 else whole, name
