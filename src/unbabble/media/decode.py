"""One pass of FFmpeg over a sound track, with damage and gaps turned into silence so that timing holds."""

import itertools
from collections.abc import Iterator, Sequence

import av
import numpy as np
from av.container import InputContainer
from av.stream import Discard, Disposition

from unbabble.dsp.arrays import MAX_CHANNELS, MAX_RATE, MIN_RATE, Floats
from unbabble.dsp.source import BLOCK, collect
from unbabble.errors import UnbabbleError
from unbabble.media.tags import codec_of
from unbabble.media.timeline import LONGEST_DROPOUT, Timeline

RESTARTING = ("mpegts", "mpeg")  # files of these kinds are joined end to end, each with its own clock


class NoSound(UnbabbleError):
    """A track that is empty or cannot be decoded. The file's other tracks may still serve."""


def default_track(container: InputContainer) -> int:
    """The first sound track that is marked as the default, or else the first, among those in a known coding."""
    ranks = [(s.codec_context is None, not s.disposition & Disposition.default) for s in container.streams.audio]
    return min(range(len(ranks)), key=ranks.__getitem__, default=0)


class Decoder:
    """A sound track of an open file. The first frame settles the rate and the channels.

    `fillers` are bytes that stand for lost sound. `name` is for messages.
    """

    def __init__(self, name: str, container: InputContainer, track: int, fillers: Sequence[range] = ()) -> None:
        self.name, self.container, self._fillers = name, container, fillers
        self.stream = stream = container.streams.audio[track]
        if stream.codec_context is None:
            raise NoSound(f"{name} holds sound in an unknown coding; convert it to WAV or FLAC")
        for other in container.streams:
            if other is not stream:
                other.discard = Discard.all  # so that the picture is not even read
        self.timeline = Timeline(LONGEST_DROPOUT) if container.format.name in RESTARTING else Timeline()
        self.position = 0  # bytes into the file
        self.lost = 0.0  # seconds that could not be decoded
        self.cut_short = False
        self.changes = False  # the rate or the channels change along the file
        if stream.codec_context.channels and stream.codec_context.rate:
            self._check(stream.codec_context.rate, stream.codec_context.channels)
        pieces = self._pieces()
        lead = 0.0
        for piece in pieces:
            if isinstance(piece, av.AudioFrame):
                break
            lead += piece
        else:
            what = "no sound that can be decoded" if self.lost else "a header but no samples"
            raise NoSound(f"{name} holds {what}; record or copy it again")
        self.first = piece
        self.rate, self.channels = piece.sample_rate, piece.layout.nb_channels
        self._rest: Iterator[av.AudioFrame | float] = itertools.chain([lead, piece], pieces)

    def blocks(self) -> Iterator[Floats]:
        """Yield (channels, about BLOCK) arrays."""
        held: list[Floats] = []
        count = 0
        for samples in self._samples():
            held.append(samples.T)
            count += len(samples)
            if count >= BLOCK:
                yield collect(held, self.channels, count)
                held, count = [], 0
        if count:
            yield collect(held, self.channels, count)

    def _check(self, rate: int, channels: int) -> None:
        if not MIN_RATE <= rate <= MAX_RATE:
            raise UnbabbleError(f"{self.name} claims a rate of {rate} Hz; it must be from {MIN_RATE} to {MAX_RATE}")
        if channels > MAX_CHANNELS:
            raise UnbabbleError(f"{self.name} claims {channels} channels; export at most {MAX_CHANNELS}")

    def _packets(self) -> Iterator[av.Packet]:  # type: ignore[type-arg]
        try:
            for packet in self.container.demux(self.stream):
                self.position = packet.pos or self.position
                yield packet
        except OSError as error:
            raise UnbabbleError(f"cannot read {self.name}: {str(error.strerror).lower()}; copy it again") from error
        except av.FFmpegError:
            self.cut_short = True

    def _decode(self, packet: av.Packet, fillers: list[range]) -> list[av.AudioFrame] | None:  # type: ignore[type-arg]
        """None for a packet whose sound is lost. `fillers` are those still to come, the next one last."""
        while fillers and self.position >= fillers[-1].stop:
            fillers.pop()
            self.stream.codec_context.flush_buffers()  # an MP3 frame may lean on the bytes before it
        if fillers and self.position in fillers[-1]:
            return None
        try:
            return self.stream.decode(packet)
        except av.FFmpegError:
            return None

    def _pieces(self) -> Iterator[av.AudioFrame | float]:
        """Frames, and the seconds of silence that belong between them."""
        fillers, stamped = list(reversed(self._fillers)), True
        for count, packet in enumerate(self._packets()):
            if not count:
                stamped = not _is_old_flac(self.stream, packet)
            if (frames := self._decode(packet, fillers)) is None:
                seconds = min(float((packet.duration or 0) * (packet.time_base or 0)), 1.0)
                if not codec_of(self.stream).startswith("amr"):  # whose decoder rejects pauses
                    self.lost += seconds
                self.timeline.advance(None, seconds)
                yield seconds
                continue
            for frame in frames:
                rate = frame.sample_rate
                self._check(rate, frame.layout.nb_channels)
                if gap := self.timeline.advance(frame.time if stamped else None, frame.samples / rate):
                    self.lost += gap
                    yield gap
                yield frame

    def _samples(self) -> Iterator[Floats]:
        """(samples, channels) arrays at the first frame's rate."""
        form, converter = None, av.AudioResampler()
        for piece in self._rest:
            if isinstance(piece, float):
                silent = round(piece * self.rate)
                for done in range(0, silent, BLOCK):
                    yield np.zeros((min(BLOCK, silent - done), self.channels), np.float32)
                continue
            if form != (new := (piece.format.name, piece.sample_rate, piece.layout)):
                yield from map(self._array, converter.resample(None))
                self.changes |= (piece.sample_rate, piece.layout.nb_channels) != (self.rate, self.channels)
                form, converter = new, av.AudioResampler("flt", rate=self.rate, threads=1)
            yield from map(self._array, converter.resample(piece))
        yield from map(self._array, converter.resample(None))

    def _array(self, frame: av.AudioFrame) -> Floats:
        channels = frame.layout.nb_channels
        samples = np.frombuffer(memoryview(frame.planes[0]), np.float32, frame.samples * channels).reshape(-1, channels)
        return samples if channels == self.channels else samples.mean(axis=1, keepdims=True).repeat(self.channels, 1)


def _is_old_flac(stream: av.AudioStream, first: av.Packet) -> bool:  # type: ignore[type-arg]
    """Whether blocks vary in size though the frames deny it (RFC 9639, B.1). FFmpeg then takes their sample numbers
    for frame numbers."""
    if codec_of(stream) != "flac":
        return False
    info = stream.codec_context.extradata or b""
    return info[:2] != info[2:4] and bytes(first)[:2] == b"\xff\xf8"
