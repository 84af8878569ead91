"""Steady room tone, to lie under speech from which all noise was taken: noise with the spectrum of the real floor."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from unbabble.dsp.arrays import Floats
from unbabble.dsp.result import Shape
from unbabble.dsp.source import BLOCK, Source, spans
from unbabble.dsp.stft import fast_size

FRAME = 0.064  # seconds
MOST_FRAMES = 1000
QUIETEST = 0.1  # of the frames, which are taken as the floor
LOWEST = 60.0  # Hz; rumble is not missed
BANDS_PER_OCTAVE = 2  # wide enough for a median to pass over hum and whine
LOOP = 20.0  # seconds before the tone repeats, which no ear follows in noise


@dataclass(frozen=True, eq=False)
class Floor:
    """A recording's steady noise."""

    hertz: Floats
    density: Floats  # power per Hz


def find_floor(source: Source) -> Floor | None:
    """From the quietest frames all through the recording. None where they are digital silence, as in a gated call."""
    size = fast_size(FRAME * source.rate)
    starts = range(0, source.samples - size, max(size, source.samples // MOST_FRAMES))
    if not starts:
        return None
    window = np.hanning(size).astype(np.float32)
    frames = spans(source.blocks("Finding room tone"), ((start, start + size) for start in starts))
    powers = np.array([np.square(np.abs(np.fft.rfft((each[0] - each[0].mean()) * window))) for each in frames])
    hertz = np.fft.rfftfreq(size, 1 / source.rate)
    order = np.argsort(powers[:, hertz > LOWEST].sum(axis=1))
    quiet = powers[order[: max(round(QUIETEST * len(order)), 1)]].mean(axis=0) * 2 / (source.rate * window @ window)
    octaves = np.log2(np.maximum(hertz, 1) / LOWEST)
    bands = np.floor(BANDS_PER_OCTAVE * octaves)
    members = [bands == band for band in np.unique(bands[bands >= 0])]
    density = np.array([np.median(quiet[each]) for each in members], np.float32)
    return Floor(np.array([hertz[each].mean() for each in members], np.float32), density) if density.all() else None


@dataclass(frozen=True, eq=False)
class _Looped(Shape):
    loop: Floats

    def blocks(self, stage: str = "") -> Iterator[Floats]:
        twice = np.tile(self.loop, 2)
        for start in range(0, self.samples, BLOCK):
            part = twice[start % len(self.loop) :][: min(BLOCK, self.samples - start)]
            yield np.broadcast_to(part, (self.channels, len(part)))


def room_tone(floor: Floor, shape: Shape, gain: float, most: float, seed: int) -> Source:
    """The floor at `gain` dB, or at an RMS of `most` dBFS where that is quieter."""
    size = max(fast_size(LOOP * shape.rate), BLOCK)
    hertz = np.fft.rfftfreq(size, 1 / shape.rate)
    density = np.exp(np.interp(hertz, floor.hertz, np.log(floor.density))) * (hertz >= LOWEST)
    density[hertz > floor.hertz[-1] * 2 ** (0.5 / BANDS_PER_OCTAVE)] = 0  # the recording has nothing up there
    phases = np.exp(2j * np.pi * np.random.default_rng(seed).random(len(hertz)))
    loop = np.fft.irfft(np.sqrt(density * shape.rate * size / 2) * phases, size)
    loop *= min(10 ** (gain / 20), 10 ** (most / 20) / loop.std())
    return _Looped(shape.rate, shape.channels, shape.samples, loop.astype(np.float32))
