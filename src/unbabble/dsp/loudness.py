"""Loudness and true peaks by ITU-R BS.1770-4, and the stage that brings sound to a loudness."""

import functools
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from unbabble.dsp.arrays import Floats
from unbabble.dsp.kernels.compiled import kernel
from unbabble.dsp.limiter import Limiter
from unbabble.dsp.result import Result, Shape
from unbabble.dsp.source import Source

Powers = NDArray[np.float64]

STEP = 0.1  # seconds; the standard's blocks are four of these
GATE = -70.0  # LUFS; the standard counts nothing quieter
RELATIVE_GATE = -10.0  # LU under the mean of what passed the first gate
OFFSET = -0.691  # dB; makes a 997 Hz tone read its own level
TOLERANCE = 0.1  # LU
MOST_EXTRA = 9.0  # dB of gain that may go to make up for the limiter
PHASES, TAPS = 8, 32  # of the interpolator that finds peaks between samples
NEAR_PEAK = 0.5  # of a true peak, the least that a sample beside it has in any sound but a test signal


class Meter:
    """The K-weighted power of each `step` seconds of (channels, samples) blocks, with all channels weighted alike."""

    def __init__(self, rate: int, channels: int, step: float = STEP) -> None:
        self.hop = round(rate * step)
        self._filters, self._states = _k_weighting(rate), np.zeros((channels, 4))
        self._done, self._open, self._filled = [np.zeros(0)], 0.0, 0

    def push(self, block: Floats) -> None:
        sums = np.zeros((self._filled + block.shape[1]) // self.hop + 1)
        sums[0] = self._open
        for channel, state in zip(block, self._states, strict=True):
            _add_weighted_squares(np.array(channel), self._filters, state, self.hop, self._filled, sums)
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


def measure_with_peak(source: Source, stage: str = "") -> tuple[float | None, float]:
    """The integrated loudness in LUFS, and the true peak in dBTP, in one pass."""
    meter, peak = Meter(source.rate, source.channels), 1e-10
    held = silence = np.zeros((source.channels, TAPS), np.float32)
    for block in source.blocks(stage):
        meter.push(block)
        audio = np.concatenate([held, block], axis=1)
        peak, held = float(true_peaks(audio, audio.shape[1], peak)[0]), audio[:, -TAPS:]
    peak = float(true_peaks(np.concatenate([held, silence], axis=1), 2 * TAPS, peak)[0])
    return integrated(meter.powers), 20 * math.log10(peak)


def true_peaks(audio: Floats, hop: int, floor: float) -> Floats:
    """`limiter.sample_peaks`, for the wave between the samples too. The outer half of `TAPS` is context only."""
    peaks = np.full(audio.shape[1] // hop, floor, np.float32)
    for channel in audio:
        _raise_to_true_peaks(np.array(channel), hop, _interpolator(), peaks)
    return peaks


@dataclass(frozen=True)
class Findings:
    gain: float  # dB
    loudness: float | None  # LUFS of the result; None where the source was too quiet or short, and got no gain


def at_loudness(source: Source, target: float, ceiling: float) -> Result[Findings]:
    """The sound at the one gain that makes it `target` LUFS, with true peaks eased under `ceiling` dBTP."""
    stage = "Measuring loudness"
    gain, reached = 0.0, measure(source.blocks(stage), source.rate, source.channels)
    if reached is not None:
        most = target - reached + MOST_EXTRA
        for _ in range(6):  # the limiter takes some loudness away, and the gate lets more in
            gain = min(gain + target - reached, most)
            reached = measure(_amplified(source, gain, ceiling, stage), source.rate, source.channels) or GATE
            if abs(reached - target) <= TOLERANCE or gain == most:
                break
    blocks = functools.partial(_amplified, source, gain, ceiling, "Writing")
    return Result.single(Shape.of(source), blocks, Findings(gain, reached))


def _amplified(source: Source, gain: float, ceiling: float, stage: str) -> Iterator[Floats]:
    limiter = Limiter(source.rate, source.channels, 10 ** (ceiling / 20), true_peaks)
    for block in source.blocks(stage):
        yield limiter.push(block * np.float32(10 ** (gain / 20)))
    yield limiter.flush()


def _k_weighting(rate: int) -> NDArray[np.float64]:
    """(b0, b1, b2, a1, a2) of the shelf and the high-pass, from analogue filters that give the standard's at 48 kHz."""
    sections = []
    for hertz, quality, high in ((1681.9745, 0.70717524, 10 ** (3.99984385 / 20)), (38.135471, 0.50032704, None)):
        k = math.tan(math.pi * hertz / rate)
        a0 = 1 + k / quality + k * k
        if high is None:
            b = [a0, -2 * a0, a0]
        else:
            middle = high**0.49966677 * k / quality
            b = [high + middle + k * k, 2 * (k * k - high), high - middle + k * k]
        sections.append(np.array([*b, 2 * (k * k - 1), 1 - k / quality + k * k]) / a0)
    return np.array(sections)


@functools.cache
def _interpolator() -> Floats:
    """(phases, taps) of a Kaiser-windowed sinc, for the points from one sample up to the next."""
    distance = np.arange(1 - TAPS // 2, TAPS // 2 + 1) - np.arange(PHASES)[:, None] / PHASES
    window = np.i0(6 * np.sqrt(1 - (2 * distance / TAPS) ** 2)) / np.i0(6)
    table: Floats = (np.sinc(distance) * window).astype(np.float32)
    return table


@kernel
def _add_weighted_squares(audio: Floats, filters: Powers, state: Powers, hop: int, filled: int, sums: Powers) -> None:
    b0, b1, b2, a1, a2 = filters[0]
    d0, d1, d2, c1, c2 = filters[1]
    s0, s1, s2, s3 = state
    for step in range(len(sums)):
        total = 0.0
        for n in range(max(step * hop - filled, 0), min((step + 1) * hop - filled, len(audio))):
            x = audio[n] + 1e-20  # in digital silence the states would decay into slow denormal numbers
            y = b0 * x + s0
            s0, s1 = b1 * x - a1 * y + s1, b2 * x - a2 * y
            z = d0 * y + s2
            s2, s3 = d1 * y - c1 * z + s3, d2 * y - c2 * z
            total += z * z
        sums[step] += total
    state[0], state[1], state[2], state[3] = s0, s1, s2, s3


@kernel
def _raise_to_true_peaks(audio: Floats, hop: int, table: Floats, peaks: Floats) -> None:
    for k in range(len(peaks)):
        peak = peaks[k]
        for n in range(max(k * hop, TAPS // 2 - 1), min((k + 1) * hop, len(audio) - TAPS // 2)):
            if max(abs(audio[n]), abs(audio[n + 1])) > NEAR_PEAK * peak:
                for phase in range(PHASES):
                    value = np.float32(0)
                    for tap in range(TAPS):
                        value += audio[np.uint64(n + 1 - TAPS // 2 + tap)] * table[phase, tap]
                    peak = max(peak, abs(value))
        peaks[k] = peak
