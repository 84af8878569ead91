"""A small whitened copy of a track, in which the same sound can be found whatever its level and colour."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from unbabble.dsp.arrays import Floats
from unbabble.dsp.pool import ordered_map
from unbabble.dsp.resample import resample
from unbabble.dsp.source import Source, spans
from unbabble.dsp.stft import Stft

RATE = 4_000
STFT = Stft.hann(256, 128, power=0.5)
STRETCH = 20  # seconds whitened at a time; a whole number of hops
LOWEST_BIN = 6  # below about 100 Hz lie rumble and hum
SCALE = 32  # of the 8-bit samples
SILENCE = 1e-6  # a peak of -120 dBFS


@dataclass(frozen=True, eq=False)
class Whitened:
    """One byte a sample at `RATE`: 14 MB an hour."""

    phases: NDArray[np.int8]  # whitened sound, so that a plain correlation is the phase transform (GCC-PHAT)
    powers: Floats  # of each hop before whitening
    channel: int  # the loudest one
    silent: bool

    def __len__(self) -> int:
        return len(self.phases)

    def cut(self, start: int, length: int) -> Floats:
        """Whitened samples, with silence past both ends."""
        out = np.zeros(length, np.float32)
        low, high = max(start, 0), min(start + length, len(self))
        if low < high:
            out[low - start : high - start] = self.phases[low:high]
        return out

    def level(self, start: int, length: int) -> float:
        """In decibels."""
        powers = self.powers[max(start, 0) // STFT.hop : max(start + length, 0) // STFT.hop + 1]
        return float(10 * np.log10(powers.sum(dtype=np.float64) + 1e-30))


def whiten(track: Source) -> Whitened:
    """Read a track once. Each stretch comes from its loudest channel so far, as a mix of channels can cancel."""
    phases, length = np.zeros(-(-track.samples * RATE // track.rate), np.int8), STRETCH * track.rate
    energies, peaks = np.zeros(track.channels), []

    def stretches() -> Iterator[tuple[Floats, NDArray[np.int8]]]:
        # A margin of whole seconds keeps every stretch on the same grid at any pair of rates.
        starts = range(0, track.samples, length)
        bounds = ((start - track.rate, min(start + length, track.samples) + track.rate) for start in starts)
        for k, audio in enumerate(spans(track.blocks("Listening to the tracks"), bounds)):
            peaks.append(float(np.ptp(audio[:, track.rate : -track.rate], axis=1).max()) / 2)
            energies[:] += np.vecdot(audio, audio)
            yield audio[energies.argmax()], phases[k * STRETCH * RATE :][: STRETCH * RATE]

    powers = list(ordered_map(lambda stretch: _whiten_stretch(*stretch, track.rate), stretches()))
    return Whitened(phases, np.concatenate(powers), int(energies.argmax()), max(peaks) < SILENCE)


def _whiten_stretch(audio: Floats, out: NDArray[np.int8], rate: int) -> Floats:
    """Fill `out` from sound that has a second to spare at both ends, and return the power of each hop."""
    margin = RATE // 4
    low = resample(audio, rate, RATE)[RATE - margin : RATE + len(out) + margin]
    spectra = STFT.forward(low)
    spectra[:, :LOWEST_BIN] = 0
    size = np.abs(spectra)
    floor = np.quantile(size[::4], 0.2, axis=0)
    spectra *= 1 / (size + (3 * floor + 1e-4 * size.mean() + 1e-20).astype(np.float32))
    out[:] = np.clip(np.rint(SCALE * STFT.inverse(spectra, len(low))[margin : margin + len(out)]), -127, 127)
    powers: Floats = np.square(size[margin // STFT.hop + 1 :][: STRETCH * RATE // STFT.hop]).sum(axis=1)
    return powers
