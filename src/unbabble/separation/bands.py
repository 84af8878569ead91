"""Spectra in the packed layout of `dsp.kernels.packed`, and what the methods all do with them.

Complex values are (steps, frames, 2, channels, WIDTH), real ones (steps, frames, count, WIDTH). Something that is
smooth in frequency has fewer steps, and each stands for a block of bins.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from unbabble.dsp.arrays import Floats, Spectra
from unbabble.dsp.kernels.compiled import kernel
from unbabble.dsp.kernels.lanes import WIDTH, lanes, root, splat
from unbabble.dsp.kernels.packed import pack, power, smooth, unpack
from unbabble.dsp.pool import side_by_side, thread_count
from unbabble.dsp.stft import Stft, Synthesiser

SAMPLES_AT_ONCE = 1 << 18  # keeps each piece of a spectrogram in cache
WORTH_A_THREAD = 1 << 18  # floats of spectrum


@dataclass(frozen=True, eq=False)
class Bands:
    """`WIDTH * steps` bins of an STFT, from bin `first` up."""

    stft: Stft
    steps: int
    first: int = 0

    @classmethod
    def whole(cls, size: int, hop: int, power: float = 0.5) -> "Bands":
        """Every bin but the highest. `size` is a multiple of `2 * WIDTH`."""
        return cls(Stft.hann(size, hop, power=power), size // (2 * WIDTH))

    def forward(self, audio: Floats) -> Floats:
        """The spectra of (channels, samples)."""
        return self.transform(self.stft.frames(audio))

    def transform(self, frames: Floats) -> Floats:
        """The spectra of (channels, frames, size) plain samples."""
        packed = np.empty((self.steps, frames.shape[1], 2, len(frames), WIDTH), np.float32)

        def fill(part: slice) -> None:
            pack(self.stft.transform(frames[:, part]), packed, self.first, part.start)

        by_frames(fill, frames.shape[1], self.stft.size)
        return packed

    def packed(self, spectra: Spectra) -> Floats:
        """These bins of (channels, frames, bins)."""
        packed = np.empty((self.steps, spectra.shape[1], 2, len(spectra), WIDTH), np.float32)
        pack(spectra, packed, self.first)
        return packed

    def inverse(self, packed: Floats, samples: int) -> Floats:
        """The (channels, samples) that have these spectra, and silence in the other bins."""
        _, frames, _, channels, _ = packed.shape
        audio, hop = np.empty((channels, frames * self.stft.hop), np.float32), self.stft.hop
        overlaps = self.stft.size // hop - 1

        def fill(part: slice) -> None:
            count = min(part.stop + overlaps, frames) - part.start
            spectra = np.zeros((channels, count, self.stft.bins), np.complex64)
            unpack(packed, spectra, self.first, part.start)
            audio[:, part.start * hop : part.stop * hop] = Synthesiser(self.stft, (channels,)).push(spectra)

        by_frames(fill, frames - overlaps, min(self.stft.size, SAMPLES_AT_ONCE // (16 * overlaps)))
        return audio[:, :samples]

    def centres(self, frames: int) -> Floats:
        """The sample in the middle of each frame."""
        return (np.arange(1, frames + 1) * self.stft.hop - self.stft.size / 2).astype(np.float32)


def size_of(packed: Floats) -> tuple[int, ...]:
    """A tuple with one item per channel, from which a kernel learns their number as it compiles."""
    return (0,) * int(packed.shape[3])


def identities(packed: Floats, count: int) -> Floats:
    """`count` packed identity matrices for each bin: (steps, count, channels, channels, WIDTH)."""
    channels = packed.shape[3]
    matrices = np.zeros((len(packed), count, channels, channels, WIDTH), np.float32)
    matrices[:, :, range(channels), range(channels)] = 1
    return matrices


def whiten(packed: Floats, floor: float = 1e-6) -> Floats:
    """Make each bin's channels uncorrelated and of unit power, in place. The first channel is only scaled.

    Returns what it was divided by, (steps, 1, 1, 1, WIDTH). What is `floor` times weaker than its channel stays weak.
    """
    scale = np.empty((len(packed), WIDTH), np.float32)
    in_parts(_whiten, (packed, scale), floor)
    return scale[:, None, None, None]


def by_frames(work: Callable[[slice], None], frames: int, size: int) -> None:
    """Run `work` on the package's threads, on runs of frames that each hold `size` values."""
    run = max(1, SAMPLES_AT_ONCE // size)
    side_by_side(work, [slice(start, min(start + run, frames)) for start in range(0, frames, run)])


def smoothed_power(packed: Floats, block: int = 1) -> Floats:
    """`smooth` of `power`."""
    powers = np.empty((len(packed) // block, packed.shape[1], *packed.shape[3:]), np.float32)

    def fill(part: slice) -> None:
        powers[:, part] = smooth(power(packed[:, part], block))

    by_frames(fill, packed.shape[1], packed[:, 0].size // 2)
    return powers


def in_parts(work: Callable[..., object], arrays: tuple[Floats, ...], *shared: object) -> None:
    """Run a kernel whose bins are independent on the package's threads, cutting each array along its steps.

    An array of one step is shared whole.
    """
    parts = min(thread_count(), 1 + arrays[0].size // WORTH_A_THREAD)
    blocks = min((len(array) for array in arrays if len(array) > 1), default=1)

    def run(part: int) -> None:
        start, stop = blocks * part // parts, blocks * (part + 1) // parts
        if stop > start:
            work(
                *(a if len(a) == 1 else a[len(a) // blocks * start : len(a) // blocks * stop] for a in arrays), *shared
            )

    side_by_side(run, range(parts))


@kernel
def _whiten(packed: Floats, scales: Floats, floor: float) -> None:
    """Gram-Schmidt over time."""
    spectra, scale = lanes(packed), lanes(scales)
    frames = spectra.shape[1]
    for step in range(len(spectra)):
        x = spectra[step]
        for i in range(x.shape[2]):
            removed = left = splat(0.0)
            for j in range(i):
                real = imaginary = splat(0.0)
                for t in range(frames):
                    real += x[t, 0, i] * x[t, 0, j] + x[t, 1, i] * x[t, 1, j]
                    imaginary += x[t, 1, i] * x[t, 0, j] - x[t, 0, i] * x[t, 1, j]
                real, imaginary = real / frames, imaginary / frames
                removed += real * real + imaginary * imaginary
                for t in range(frames):
                    x[t, 0, i] -= real * x[t, 0, j] - imaginary * x[t, 1, j]
                    x[t, 1, i] -= real * x[t, 1, j] + imaginary * x[t, 0, j]
            for t in range(frames):
                left += x[t, 0, i] * x[t, 0, i] + x[t, 1, i] * x[t, 1, i]
            size = root(left / frames + floor * removed + 1e-12)
            for t in range(frames):
                x[t, 0, i] *= 1.0 / size
                x[t, 1, i] *= 1.0 / size
            if i == 0:
                scale[step] = size
