"""A quick way to read the short WAV files of a data set, where starting FFmpeg would take most of the time."""

import struct
from typing import BinaryIO

import numpy as np

from unbabble.dsp.arrays import MAX_CHANNELS, MAX_PEAK, MAX_RATE, MIN_RATE, Floats
from unbabble.media.chunks import WAV, chunks_of
from unbabble.media.stored import read_at

MOST_BYTES = 4 << 20
FORMAT = struct.Struct("<HHI4xHH8xH")  # coding, channels, rate, bytes a frame, bits, and an extensible WAV's coding
INTEGER, FLOAT, EXTENSIBLE = 1, 3, 0xFFFE
TYPES = {(INTEGER, 16): "<i2", (INTEGER, 24): "<i4", (INTEGER, 32): "<i4", (FLOAT, 32): "<f4"}


def read_short_wav(file: BinaryIO) -> tuple[Floats, int] | None:
    """(channels, samples) and the rate. None for any file that is long, unusual or damaged."""
    found = chunks_of(file)
    if not found or found.layout is not WAV or found.outgrown or not 0 < found.sound.size <= MOST_BYTES:
        return None
    form = next((read_at(file, start, min(size, 40)) for name, start, size in found.chunks if name == b"fmt "), b"")
    coding, channels, rate, step, bits, inner = FORMAT.unpack_from(form.ljust(FORMAT.size, b"\0"))
    kind, width = TYPES.get((inner if coding == EXTENSIBLE else coding, bits)), bits // 8
    if not (kind and 0 < channels <= MAX_CHANNELS and MIN_RATE <= rate <= MAX_RATE and step == channels * width):
        return None
    spare = int(bits == 24)  # each is read as 32 bits, with the byte before it
    data = read_at(file, found.sound.start - spare, found.sound.size + spare)
    if len(data) - spare < found.sound.size or found.sound.size % step:
        return None
    samples = np.ndarray((channels, found.sound.size // step), kind, data, strides=(width, step))
    audio = (samples & -256 if spare else samples).astype(np.float32, order="C")
    if kind == "<f4":
        return (audio, rate) if -MAX_PEAK <= audio.min() <= audio.max() <= MAX_PEAK else None
    audio *= np.float32(2.0 ** (1 - 8 * samples.itemsize))
    return audio, rate
