"""Loudness and true peaks by ITU-R BS.1770-4, and the stage that brings sound to a loudness."""

import itertools
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from unbabble.dsp.arrays import Floats
from unbabble.dsp.limiter import CONTEXT, HOP_SECONDS, limiting_gains
from unbabble.dsp.pool import ordered_map
from unbabble.dsp.result import Result, Shape
from unbabble.dsp.source import Source

Powers = NDArray[np.float64]

STEP = 0.1  # seconds; the standard's blocks are four of these
GATE = -70.0  # LUFS; the standard counts nothing quieter
RELATIVE_GATE = -10.0  # LU under the mean of what passed the first gate
OFFSET = -0.691  # dB; makes a 997 Hz tone read its own level
TOLERANCE, MOST_STEPS = 0.02, 20  # LU; tries at a gain
MOST_EXTRA = 9.0  # dB of gain that may go to make up for the limiter


class Meter:
    """The K-weighted power of each `step` seconds of (channels, samples) blocks, with all channels weighted alike."""

    def __init__(self, rate: int, channels: int, step: float = STEP) -> None:
        from unbabble.dsp.kernels import metering  # numba is slow to import, and the rest of this module needs none

        self.hop, self._add = round(rate * step), metering.add_weighted_squares
        self._filters, self._states = metering.k_weighting(rate), np.zeros((channels, 4))
        self._done, self._open, self._filled = [np.zeros(0)], 0.0, 0

    def push(self, block: Floats) -> None:
        sums = np.zeros((self._filled + block.shape[1]) // self.hop + 1)
        sums[0] = self._open
        for channel, state in zip(block, self._states, strict=True):
            self._add(np.array(channel), self._filters, state, self.hop, self._filled, sums)
        self._done.append(sums[:-1] / self.hop)
        self._open, self._filled = sums[-1], (self._filled + block.shape[1]) % self.hop

    @property
    def powers(self) -> Powers:
        """One for each whole step so far."""
        return np.concatenate(self._done)


def lufs(power: float) -> float:
    return OFFSET + 10 * math.log10(power)


def integrated(powers: Powers) -> float | None:
    """The gated loudness, in LUFS, of a meter's powers. None for silence, or for under 0.4 s."""
    blocks = (powers[:-3] + powers[1:-2] + powers[2:-1] + powers[3:]) / 4
    blocks = blocks[blocks > 10 ** ((GATE - OFFSET) / 10)]
    return lufs(blocks[blocks > blocks.mean() * 10 ** (RELATIVE_GATE / 10)].mean()) if len(blocks) else None


def measure(blocks: Iterable[Floats], rate: int, channels: int) -> float | None:
    """The integrated loudness of some blocks, in LUFS."""
    meter = Meter(rate, channels)
    for block in blocks:
        meter.push(block)
    return integrated(meter.powers)


@dataclass(frozen=True, eq=False)
class Profile:
    """The K-weighted power and the true peak of each of a limiter's hops: all that choosing a gain needs."""

    source: Source
    hop: int
    powers: Powers
    peaks: Floats

    @classmethod
    def of(cls, source: Source, stage: str = "Measuring loudness") -> Self:
        from unbabble.dsp.kernels import metering

        meter, margin = Meter(source.rate, source.channels, HOP_SECONDS), metering.TAPS // 2

        def whole_hops() -> Iterator[Floats]:
            held, end = (np.zeros((source.channels, size), np.float32) for size in (margin, margin + meter.hop - 1))
            for block in itertools.chain(source.blocks(stage), [end]):
                held = np.ascontiguousarray(np.concatenate([held, block], axis=1))
                if (size := (held.shape[1] - 2 * margin) // meter.hop * meter.hop) > 0:
                    meter.push(held[:, margin : margin + size])
                    yield held[:, : size + 2 * margin]
                    held = held[:, size:]

        def true_peaks(audio: Floats) -> Floats:
            peaks = np.zeros((audio.shape[1] - 2 * margin) // meter.hop, np.float32)
            for channel in audio:
                metering.raise_to_true_peaks(channel, meter.hop, metering.interpolator(), peaks)
            return peaks

        peaks = np.concatenate(list(ordered_map(true_peaks, whole_hops())))
        return cls(source, meter.hop, meter.powers, peaks)

    @property
    def true_peak(self) -> float:
        """In dBTP."""
        return 20 * math.log10(max(float(self.peaks.max()), 1e-10))

    def loudness(self, gains: Powers | float = 1.0) -> float | None:
        """The integrated loudness in LUFS, with these factors on the hops."""
        hops = round(STEP / HOP_SECONDS)
        powers = (self.powers * np.square(gains))[: len(self.powers) // hops * hops]
        return integrated(powers.reshape(-1, hops).mean(axis=1))


@dataclass(frozen=True)
class Findings:
    gain: float  # dB
    loudness: float | None  # LUFS of the result; None where the source was too quiet or short, and got no gain


def at_loudness(profile: Profile, target: float, ceiling: float) -> Result[Findings]:
    """The sound at the one gain that makes it `target` LUFS, with true peaks eased under `ceiling` dBTP."""
    source, hop, peaks = profile.source, profile.hop, np.pad(profile.peaks, CONTEXT)

    def limited(gain: float) -> Powers:
        return 10 ** (gain / 20) * limiting_gains(peaks, 10 ** ((ceiling - gain) / 20))

    gain, reached, edges = 0.0, profile.loudness(), limited(0.0)
    if reached is not None:
        most = target - reached + MOST_EXTRA
        for _ in range(MOST_STEPS):  # the limiter takes some loudness away, and the gate lets more in
            edges = limited(gain := min(gain + target - reached, most))
            reached = profile.loudness((edges[:-1] + edges[1:]) / 2) or GATE
            if abs(reached - target) <= TOLERANCE or gain == most:
                break

    def blocks() -> Iterator[Floats]:
        return gliding(source.blocks("Writing"), edges, hop)

    return Result.single(Shape.of(source), blocks, Findings(gain, reached))


def gliding(blocks: Iterable[Floats], factors: Powers, hop: int, first: float = 0.0) -> Iterator[Floats]:
    """Blocks times a gain that moves in straight lines through `factors`, one each `hop` samples from `first` on."""
    at = 0
    for block in blocks:
        start, at = at, at + block.shape[1]
        low = min(max(start // hop - 1, 0), len(factors) - 1)
        near = factors[low : at // hop + 2]
        if np.ptp(near):
            places = first + hop * np.arange(low, low + len(near))
            yield block * np.interp(np.arange(start, at), places, near).astype(np.float32)
        else:
            yield block * np.float32(near[0])
