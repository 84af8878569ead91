"""A live stream between two ends, each a sound device or a pipe of raw samples."""

import contextlib
import functools
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from io import BufferedIOBase
from typing import Literal, Protocol

import numpy as np

from unbabble.dsp.arrays import MAX_CHANNELS, MAX_PEAK, Floats, as_block
from unbabble.dsp.atomic import writing
from unbabble.errors import UnbabbleError
from unbabble.jobs.pipes import to_pipe
from unbabble.jobs.report import PathLike
from unbabble.media.coding import quantise
from unbabble.media.formats import Depth

Encoding = Literal["s16le", "s32le", "f32le"]

TYPES: dict[Encoding, tuple[str, Depth]] = {"s16le": ("<i2", "s16"), "s32le": ("<i4", "s32"), "f32le": ("<f4", "f32")}
PIPE_BYTES = 1 << 16


class Stream(Protocol):
    @property
    def latency(self) -> int: ...

    def process(self, block: Floats) -> Floats: ...

    def flush(self) -> Floats: ...


@dataclass
class Meter:
    """How a live run is going."""

    samples: int = 0
    dropped: int = 0  # blocks lost at a device, or refused
    peak_in: float = 0.0  # since the display last reset it
    peak_out: float = 0.0


def stream_maker(
    rate: int,
    channels: int,
    voices: Sequence[PathLike],
    method: str,
    strength: float,
    separate: bool,
    speakers: int | None,
) -> Callable[[], Stream]:
    """A function that makes a new stream for extraction or separation."""
    if not 1 <= channels <= MAX_CHANNELS:
        raise UnbabbleError(f"there cannot be {channels} channels; give from 1 to {MAX_CHANNELS}")
    if separate:
        if voices or strength != 1:
            raise UnbabbleError("--voice and --strength belong to extraction; leave them out with --separate")
        from unbabble.separation import SeparateStream

        return functools.partial(SeparateStream, rate, channels, speakers, method=method)
    from unbabble.extraction import ExtractStream
    from unbabble.jobs.voices import load_voice

    wanted = [load_voice(voice) for voice in voices]
    return functools.partial(ExtractStream, rate, wanted, method=method, strength=strength, channels=channels)


def warm_up(make_stream: Callable[[], Stream], rate: int, channels: int) -> int:
    """Load every kernel on a stream of its own, so that the real one never stalls. Returns its output channels."""
    noise = np.random.default_rng(0).normal(0, 0.05, (channels, rate // 2)).astype(np.float32)
    return len(np.atleast_2d(make_stream().process(noise)))


def read_pipe(pipe: BufferedIOBase, channels: int, encoding: Encoding, meter: Meter) -> Iterator[Floats]:
    """Yield whatever has arrived, without waiting for more."""
    kind = np.dtype(TYPES[encoding][0])
    held = b""
    while data := pipe.read1(PIPE_BYTES):
        held += data
        whole = len(held) // (kind.itemsize * channels)
        samples = np.frombuffer(held, kind, whole * channels).reshape(whole, channels).T
        held = held[samples.nbytes :]
        if not (sound := np.abs(samples.astype(np.float32)) <= MAX_PEAK).all():
            meter.dropped += 1
            samples = np.where(sound, samples, 0)  # silence in their place keeps the timing
        if whole:
            yield as_block(samples)


def pipe_writer(descriptor: int, encoding: Encoding) -> Callable[[Floats], None]:
    """A function that writes a block at once, and raises EOFError when nobody reads any more."""
    kind, depth = TYPES[encoding]

    def write(block: Floats) -> None:
        data = quantise(block, depth)[0].astype(kind, copy=False).tobytes()
        with writing("the output"):
            try:
                with to_pipe():
                    while data:
                        data = data[os.write(descriptor, data) :]
            except BrokenPipeError:
                raise EOFError from None

    return write


def pump(
    stream: Stream,
    blocks: Iterator[Floats],
    write: Callable[[Floats], None],
    meter: Meter,
    tick: Callable[[], None],
    *,
    trim: bool,
) -> None:
    """Run until either end closes. With `trim`, the output has the input's timing and length, and no delay."""
    skip = stream.latency if trim else 0

    def emit(block: Floats) -> None:
        nonlocal skip
        block, skip = np.atleast_2d(block)[:, skip:], max(0, skip - block.shape[-1])
        if block.size:
            meter.peak_out = max(meter.peak_out, float(np.abs(block).max()))
            write(block)

    with contextlib.suppress(EOFError):
        for block in blocks:
            meter.samples += block.shape[1]
            meter.peak_in = max(meter.peak_in, float(np.abs(block).max()))
            emit(stream.process(block))
            tick()
        emit(stream.flush())
