"""The short-time Fourier transform, whole or block by block.

Frame t ends at sample (t + 1) * hop, so a stream has each frame as early as it can be had.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from unbabble.dsp.arrays import Floats, Spectra
from unbabble.dsp.pool import side_by_side

TILE = 1 << 16  # samples transformed at a time, to stay in cache


def fast_size(size: float) -> int:
    """The largest even length, at most `size`, whose prime factors are all small."""
    return next(n for n in range(int(size) // 2 * 2, 0, -2) if pow(2 * 3 * 5 * 7 * 11, 32, n) == 0)


@dataclass(frozen=True, eq=False)
class Stft:
    """A pair of windows that reconstructs exactly. `synthesis` covers the end of the frame, or all of it."""

    analysis: Floats
    synthesis: Floats
    hop: int

    @classmethod
    def hann(cls, size: int, hop: int, *, power: float = 1.0) -> Self:
        """A Hann window raised to `power` (0.5 gives the sine window), and its least-squares inverse."""
        window = np.sin(np.pi * (np.arange(size) + 0.5) / size) ** (2 * power)
        phase = np.arange(size) % hop
        overlap = np.bincount(phase, window**2)[phase]
        return cls(window.astype(np.float32), (window / overlap).astype(np.float32), hop)

    @classmethod
    def low_delay(cls, size: int, hop: int) -> Self:
        """An asymmetric pair that delays by two hops, whatever the size (Mauler and Martin, 2007)."""
        short = np.sin(np.pi * (np.arange(2 * hop) + 0.5) / (2 * hop))
        rise = np.sin(np.pi * (np.arange(size - hop) + 0.5) / (2 * (size - hop)))
        window = np.concatenate([rise, short[hop:]])
        return cls(window.astype(np.float32), (short**2 / window[-2 * hop :]).astype(np.float32), hop)

    @property
    def size(self) -> int:
        return len(self.analysis)

    @property
    def bins(self) -> int:
        return self.size // 2 + 1

    @property
    def latency(self) -> int:
        """The least delay, in samples, at which a stream can return a sample for each one that it gets."""
        return len(self.synthesis) - 1

    def centres(self, frames: int) -> NDArray[np.float64]:
        """The sample at the middle of each frame."""
        return (np.arange(frames, dtype=np.float64) + 1) * self.hop - self.size / 2

    def frames(self, audio: Floats) -> Floats:
        """A view (..., frames, size) of the plain samples of every frame that touches (..., samples)."""
        samples, lead = audio.shape[-1], self.size - self.hop
        padded = np.zeros((*audio.shape[:-1], -(-(samples + lead) // self.hop) * self.hop + lead), np.float32)
        padded[..., lead : lead + samples] = audio
        return self._cut(padded)

    def forward(self, audio: Floats) -> Spectra:
        """Spectra (..., frames, bins) of (..., samples)."""
        return self.transform(self.frames(audio))

    def inverse(self, spectra: Spectra, samples: int) -> Floats:
        """The (..., samples) that `forward` would turn into `spectra`."""
        return Synthesiser(self, spectra.shape[:-2]).push(spectra)[..., :samples]

    def _cut(self, audio: Floats) -> Floats:
        count = max(0, (audio.shape[-1] - self.size) // self.hop + 1)
        strides = (*audio.strides[:-1], self.hop * audio.itemsize, audio.itemsize)
        return np.ndarray((*audio.shape[:-1], count, self.size), np.float32, audio, 0, strides)

    def transform(self, frames: Floats) -> Spectra:
        """Spectra (..., frames, bins) of plain frames (..., frames, size)."""
        spectra = np.empty((*frames.shape[:-1], self.bins), np.complex64)
        step = max(1, TILE // self.size)

        def fill(t: int) -> None:
            tile: Any = spectra[..., t : t + step, :]  # NumPy's stubs know only a complex128 `out`
            # "ortho" is the only norm under which NumPy keeps to its float32 code
            np.fft.rfft(frames[..., t : t + step, :] * self.analysis, norm="ortho", out=tile)

        side_by_side(fill, range(0, frames.shape[-2], step))
        return spectra


class Analyser:
    """`Stft.forward` for sound that arrives in blocks. `shape` is the blocks' leading axes."""

    def __init__(self, stft: Stft, shape: tuple[int, ...]) -> None:
        self.stft = stft
        self._held = np.zeros((*shape, stft.size - stft.hop), np.float32)

    def push(self, block: Floats) -> Spectra:
        """The frames, perhaps none, that this block completes."""
        audio = np.ascontiguousarray(np.concatenate([self._held, block], axis=-1))
        frames = self.stft._cut(audio)
        self._held = audio[..., frames.shape[-2] * self.stft.hop :]
        return self.stft.transform(frames)

    def flush(self) -> Spectra:
        """The remaining frames, as if silence followed."""
        hop, held = self.stft.hop, self._held.shape[-1]
        missing = -(-held // hop) * hop + self.stft.size - hop - held
        return self.push(np.zeros((*self._held.shape[:-1], missing), np.float32))


class Synthesiser:
    """`Stft.inverse` for frames that arrive in blocks. Its first sample is the recording's first."""

    def __init__(self, stft: Stft, shape: tuple[int, ...]) -> None:
        self.stft = stft
        self._lead = len(stft.synthesis) - stft.hop
        self._tail = np.zeros((*shape, (-(-len(stft.synthesis) // stft.hop) - 1), stft.hop), np.float32)

    def push(self, spectra: Spectra) -> Floats:
        """The samples that these frames complete. After the last frame they run past the recording's end."""
        stft, count, shape = self.stft, spectra.shape[-2], spectra.shape[:-2]
        overlaps = self._tail.shape[-2]
        hops = np.zeros((*shape, count + overlaps, stft.hop), np.float32)
        hops[..., :overlaps, :] = self._tail
        step = max(1, TILE // stft.size)
        for t in range(0, count, step):
            frames = np.fft.irfft(spectra[..., t : t + step, :], stft.size, norm="ortho")[..., -len(stft.synthesis) :]
            frames *= stft.synthesis
            for k in range(overlaps + 1):
                part = frames[..., k * stft.hop : (k + 1) * stft.hop]
                hops[..., t + k : t + k + part.shape[-2], : part.shape[-1]] += part
        self._tail = hops[..., count:, :].copy()
        done = hops[..., :count, :].reshape(*shape, count * stft.hop)
        skipped = min(self._lead, done.shape[-1])
        self._lead -= skipped
        return done[..., skipped:]
