"""`dereverb`, for arrays and for any source of blocks."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike

from unbabble.dsp.arrays import Floats, as_array, as_channels, check_rate, check_strength
from unbabble.dsp.pool import ordered_map
from unbabble.dsp.result import Result, Shape
from unbabble.dsp.source import ArraySource, Source, Window, collect, joined, windows
from unbabble.reverb.stretch import CONTEXT, FADE, Room, dry_stretch

LONGEST, SHORTEST = 40.0, 8.0  # seconds
STRETCH_SAMPLES = 3_000_000  # over all channels; keeps memory level at high rates
STRETCHES_AT_ONCE = 2  # each needs about 150 MB, and shares its work out if there are more threads


@dataclass
class Findings:
    """Complete once the blocks are used up."""

    rooms: list[Room] = field(default_factory=list)  # one for each stretch and group of microphones

    @property
    def dry(self) -> bool:
        """Whether there was no echo to remove, so that the sound came back as it was."""
        return not any(room.echoes for room in self.rooms)

    @property
    def decay_time(self) -> float | None:
        """The seconds in which the room's sound falls by 60 dB (RT60), where they could be measured."""
        times = [room.decay_time for room in self.rooms if room.decay_time is not None]
        return round(float(np.median(times)), 2) if times else None


def dereverb(audio: ArrayLike, rate: int, strength: float = 1.0) -> Floats:
    """Remove a room's echo, and keep the direct sound with the 50 ms that follow it.

    Args:
        audio: (samples,) or (channels, samples). The result has the same shape and timing.
        rate: Samples per second.
        strength: The share of the echo to remove, from 0 to 1.
    """
    source = ArraySource(as_channels(array := as_array(audio)), check_rate(rate))
    blocks = dereverb_source(source, strength).tracks[0].blocks()
    return collect(blocks, source.channels, source.samples).reshape(array.shape)


def dereverb_source(source: Source, strength: float = 1.0) -> Result[Findings]:
    """`dereverb` for a recording of any length, in flat memory."""
    strength, findings, rate = check_strength(strength), Findings(), source.rate

    def dry(window: Window) -> tuple[Window, list[Room]]:
        audio, rooms = dry_stretch(window.audio, rate, strength)
        return replace(window, audio=audio), rooms

    def dried() -> Iterator[Window]:
        findings.rooms = []
        length = int(min(max(STRETCH_SAMPLES / source.channels, SHORTEST * rate), LONGEST * rate))
        stretches = windows(source, length, int(CONTEXT * rate), stage="Removing echo")
        for window, rooms in ordered_map(dry, stretches, STRETCHES_AT_ONCE):
            findings.rooms += rooms
            yield window

    return Result.single(Shape.of(source), lambda: joined(dried(), int(FADE * rate)), findings)
