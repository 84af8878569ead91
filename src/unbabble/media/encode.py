"""Samples into a container: FFmpeg for every coding but Vorbis, for which its wheel has no sound encoder."""

import contextlib
import io
from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.container import OutputContainer

from unbabble.dsp.arrays import Floats
from unbabble.dsp.source import BLOCK
from unbabble.media.coding import ENCODERS, FULL_RANGE, SAMPLE_TYPES, Coding, quantise
from unbabble.media.formats import MOV_FAMILY, Format
from unbabble.media.labels import Labels
from unbabble.media.recording import Recording
from unbabble.media.remux import Companions
from unbabble.media.stored import ANY_TAGS
from unbabble.media.tags import broadcast_tags
from unbabble.media.timeline import Drift

AIFF_BITS = 8 * (2**31 - 2**20)  # its sizes are signed 32-bit numbers
STAMP_EVERY = 1024  # samples, where timestamps drift; PCM has one for each block


class FfmpegEncoder:
    """Writes sound tracks, each in the place of a recording's, with the rest of that file where the format has room.

    `labels` go in whole, in place of `tags` and the cover art.
    """

    def __init__(
        self,
        stack: contextlib.ExitStack,
        file: Path,
        form: Format,
        tracks: Sequence[tuple[Coding, Recording | None]],
        tags: dict[str, str],
        labels: Labels,
        cover: Path | None,
        lead: float,
    ) -> None:
        self._file, self._labels = file, labels
        options = {"fflags": "+bitexact"}  # no random identifiers, so that the same sound gives the same file
        if whole := bool(labels.head()):
            tags, room = labels.room()
            options |= room
        if form.muxer == "wav":
            options["rf64"] = "auto"
            if "time_reference" in tags:
                options["write_bext"], tags = "1", broadcast_tags(tags)
        elif form.muxer in MOV_FAMILY:
            options["movie_timescale"] = str(tracks[0][0].rate)  # lengths and offsets exact to the sample
            options["strict"] = "unofficial"  # or Dolby Vision's and 360° video's boxes are dropped
            if not form.video:
                options["brand"] = "M4A "
            elif any(key.startswith("com.") for key in tags):
                options["movflags"] = "use_metadata_tags"
        self.container = av.open(f"file:{file}", "w", form.muxer, container_options=options, **ANY_TAGS)
        stack.callback(self._abandon)
        self.container.metadata.update(tags)
        likes = [] if whole else [like for _, like in tracks if like]
        self._companions = Companions(stack, self.container, form, likes, lead)
        streams = self._companions.add_streams(lambda k: _add_sound(self.container, tracks[k][0]), cover)
        self._tracks = [
            _Track(self.container, stream, coding, *self._companions.timing(like))
            for stream, (coding, like) in zip(streams, tracks, strict=True)
        ]
        self.container.start_encoding()

    def write(self, track: int, block: Floats) -> None:
        sound = self._tracks[track]
        self._companions.copy_until((sound.position + block.shape[1]) / sound.coding.rate)
        sound.write(block)

    def finish(self) -> list[str]:
        for track in self._tracks:
            track.mux(None)
        self._companions.copy_until(np.inf)
        self.container.close()
        with self._file.open("r+b") as file:
            self._labels.put_into(file)
            self._companions.restore_edits(file)
        return self._companions.notes

    def _abandon(self) -> None:
        with contextlib.suppress(av.FFmpegError):  # an earlier error is the one to report
            self.container.close()


def _add_sound(container: OutputContainer, coding: Coding) -> av.AudioStream:
    stream = container.add_stream(ENCODERS.get(coding.codec, coding.codec), coding.rate)
    assert isinstance(stream, av.AudioStream)
    stream.time_base, encoder = Fraction(1, coding.rate), stream.codec_context
    encoder.layout, encoder.bit_rate = coding.layout, coding.bit_rate
    if coding.codec in ("flac", "alac"):
        encoder.format = SAMPLE_TYPES[coding.depth][0] + ("p" if coding.codec == "alac" else "")
    elif coding.codec in ("mp3", "opus"):
        encoder.format = "fltp" if coding.codec == "mp3" else "flt"
    if coding.codec == "opus" and coding.channels > 2:
        # FFmpeg's default swaps some of five channels. Family 255 has no layout, and so no subwoofer.
        encoder.options["mapping_family"] = "255" if coding.layout in FULL_RANGE.values() else "1"
    return stream


class _Track:
    """One sound track that begins `start` seconds into the file, and is stamped with its original's drift."""

    def __init__(
        self, container: OutputContainer, stream: av.AudioStream, coding: Coding, start: float, drift: Drift | None
    ) -> None:
        self.coding, self.position = coding, round(start * coding.rate)
        self._container, self._stream, self._start, self._drift = container, stream, start, drift
        self._lead_in = 0
        self._aiff_bits = int(coding.depth[1:]) * coding.channels if container.format.name == "aiff" else 0  # a sample
        if container.format.name == "avi":  # which has no timestamps for sound
            self._lead_in, self.position, self._drift = self.position, 0, None

    def write(self, block: Floats) -> None:
        while self._lead_in > 0:
            self._encode(np.zeros((len(block), min(self._lead_in, BLOCK)), np.float32))
            self._lead_in -= BLOCK
        step = STAMP_EVERY if self._drift else block.shape[1]
        for start in range(0, block.shape[1], step):
            self._encode(block[:, start : start + step])

    def mux(self, frame: av.AudioFrame | None) -> None:
        for packet in self._stream.encode(frame):
            if self.coding.codec == "mp3":
                _state_whole_delay(packet)
            if self._drift and packet.pts is not None:
                late = self._drift.at(float(packet.pts * packet.time_base) - self._start)
                packet.pts = packet.dts = packet.pts + round(late / packet.time_base)
            self._container.mux(packet)

    def _encode(self, block: Floats) -> None:
        coding = self.coding
        samples, sample_format = quantise(block, coding.depth)
        frame = av.AudioFrame.from_ndarray(samples.reshape(1, -1), sample_format, coding.layout)
        frame.sample_rate, frame.time_base, frame.pts = coding.rate, Fraction(1, coding.rate), self.position
        self.position += len(samples)
        if self._aiff_bits * self.position > AIFF_BITS:
            raise av.FFmpegError(0, "AIFF ends at 2 GiB")
        self.mux(frame)


def _state_whole_delay(packet: Any) -> None:
    """FFmpeg 9 spreads LAME's delay over two packets below 32 kHz, but puts only the first's in the gapless header."""
    if packet.pts is not None and packet.pts < 0 and packet.has_sidedata("skip_samples"):
        skips = packet.get_sidedata("skip_samples")
        skips.update((-packet.pts).to_bytes(4, "little") + bytes(skips)[4:])
        packet.set_sidedata(skips)


class VorbisEncoder:
    """Writes Ogg Vorbis with libsndfile."""

    TAGS = ("title", "copyright", "artist", "comment", "date", "album", "genre")

    def __init__(self, stack: contextlib.ExitStack, file: Path, coding: Coding, tags: dict[str, str]) -> None:
        import soundfile

        self.file = stack.enter_context(file.open("wb"))
        # libsndfile ignores failed writes of Ogg pages, so they pass through memory and Python writes them.
        self.pages = io.BytesIO()
        self.sound = stack.enter_context(
            soundfile.SoundFile(
                self.pages, "w", coding.rate, coding.channels, "VORBIS", format="OGG", compression_level=0.4
            )
        )
        for key, value in tags.items():
            if key.lower() in self.TAGS and value:
                setattr(self.sound, key.lower(), value.encode(errors="replace").decode())

    def write(self, track: int, block: Floats) -> None:
        self.sound.write(block.T)
        self._drain()

    def finish(self) -> list[str]:
        self.sound.close()
        self._drain()
        self.file.close()
        return []

    def _drain(self) -> None:
        self.file.write(self.pages.getvalue())
        self.pages.seek(0)
        self.pages.truncate()
