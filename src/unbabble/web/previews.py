"""A recording that can be heard and drawn at any place at once, however long it is."""

import contextlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from unbabble.dsp.arrays import Floats
from unbabble.dsp.atomic import writing
from unbabble.dsp.source import BLOCK, ArraySource
from unbabble.dsp.stft import fast_size
from unbabble.errors import UnbabbleError
from unbabble.jobs.report import Progress
from unbabble.jobs.sources import Excerpt, Watched
from unbabble.media import Recording, Writer
from unbabble.media.formats import LOSSLESS

CELL = 256  # samples per stored peak
FILL = 0.9  # of 16 bits that a decoded copy uses, however quiet or loud the recording
BANDS = 96
LOWEST, HIGHEST, KNEE = 40, 16_000, 700  # Hz; bands are even below the knee and widen above it, as the mel scale's do
WINDOW = 0.032  # seconds
LOOKS = 4  # frames per column at most, which is why a long stretch costs no more than a short one


@dataclass(frozen=True, eq=False)
class Preview:
    """A PCM file that can seek, and its peaks. Make one with `make_preview`."""

    path: Path
    rate: int
    channels: int
    samples: int
    video: bool
    lossy: bool
    scale: float  # brings the file's samples back to the recording's level
    peaks: Floats  # (channels, cells)

    @property
    def seconds(self) -> float:
        return self.samples / self.rate

    def sound(self, start: int, count: int, channel: int | None = None) -> Floats:
        """(1 or 2, count) samples for a loudspeaker, with silence past the end."""
        with soundfile.SoundFile(self.path) as file:
            block = self._read(file, start, count)[self._chosen(channel)]
        return block if len(block) <= 2 else block.mean(axis=0, keepdims=True)

    def excerpt(self, start: float, seconds: float) -> ArraySource:
        """Every channel of a stretch."""
        with soundfile.SoundFile(self.path) as file:
            return ArraySource(self._read(file, round(start * self.rate), round(seconds * self.rate)), self.rate)

    def levels(self, step: float) -> NDArray[np.float64]:
        """(channels, steps): the peak in every `step` seconds."""
        edges = np.arange(0, self.seconds + step, step) * self.rate / CELL
        return np.array([_pooled(peaks, edges) for peaks in self.peaks], float)

    def check_channel(self, channel: int | None) -> None:
        if channel is not None and not 0 <= channel < self.channels:
            raise UnbabbleError(f"there is no channel {channel}; give one from 0 to {self.channels - 1}")

    def picture(self, start: float, end: float, columns: int, channel: int | None = None) -> Floats:
        """(columns, 1 + BANDS) for a stretch in seconds: the peak, then the magnitudes from bass to treble."""
        chosen, size = self._chosen(channel), fast_size(WINDOW * self.rate)
        edges = np.linspace(start * self.rate, end * self.rate, columns + 1)
        step = edges[1] - edges[0]
        looks = int(np.clip(step // size + 1, 1, LOOKS))
        firsts = (edges[:-1, None] + step * (np.arange(looks) + 0.5) / looks - size / 2).clip(0).astype(int)
        window = np.hanning(size).astype(np.float32)
        power = np.empty((columns, size // 2 + 1), np.float32)
        batch = max(1, BLOCK // (size * self.channels))
        with soundfile.SoundFile(self.path) as file:
            for column in range(0, columns, batch):
                frames = self._frames(file, firsts[column : column + batch], size)[..., chosen, :]
                spectra = np.fft.rfft(frames * window, norm="ortho")
                power[column : column + batch] = (spectra.real**2 + spectra.imag**2).mean(axis=(1, 2))
            if step < CELL:
                near = self._read(file, int(edges[0]), int(edges[-1] - edges[0]) + 1)
                peaks = _pooled(np.abs(near[chosen]).max(axis=0), edges - edges[0])
            else:
                peaks = _pooled(self.peaks[chosen].max(axis=0), edges / CELL)
        hertz = np.geomspace(LOWEST + KNEE, min(HIGHEST, self.rate / 2) + KNEE, BANDS + 1) - KNEE
        bins = np.rint(hertz * size / self.rate).astype(int)
        bands = np.add.reduceat(power, bins, axis=1)[:, :-1] / np.maximum(np.diff(bins), 1)
        return np.column_stack([peaks, np.sqrt(bands)]).astype(np.float32)

    def _chosen(self, channel: int | None) -> slice:
        self.check_channel(channel)
        return slice(None) if channel is None else slice(channel, channel + 1)

    def _frames(self, file: soundfile.SoundFile, firsts: NDArray[np.int_], size: int) -> Floats:
        """(*firsts.shape, channels, size), in one read where the frames lie close together."""
        low, length = int(firsts.min()), int(np.ptp(firsts)) + size
        if length <= 4 * firsts.size * size:
            return np.moveaxis(sliding_window_view(self._read(file, low, length), size, axis=1)[:, firsts - low], 0, -2)
        return np.array([[self._read(file, at, size) for at in places] for places in firsts.tolist()])

    def _read(self, file: soundfile.SoundFile, start: int, count: int) -> Floats:
        file.seek(min(start, self.samples))
        block: Floats = file.read(count, "float32", always_2d=True, fill_value=0)
        return block.T * np.float32(self.scale)


def make_preview(recording: Recording, copy: Path, progress: Progress | None = None) -> Preview:
    """Measure the peaks. A recording that is no plain WAV file is also decoded into `copy`, at 16 bits."""
    plain, scale = _is_plain(recording), recording.peak / FILL or 1.0
    whole = Excerpt(recording, 0, -(-recording.samples // BLOCK) * BLOCK)  # in blocks that cells divide
    peaks = []
    with contextlib.ExitStack() as stack:
        writer = None
        if not plain:
            with writing(copy):
                copy.touch()
            writer = stack.enter_context(Writer(copy.with_suffix(".wav"), copy, recording.rate, recording.channels))
        for block in Watched(whole, progress).blocks("Drawing"):
            peaks.append(np.abs(block).reshape(len(block), -1, CELL).max(axis=2))
            if writer:
                writer.write(block / scale)
        if writer:
            writer.finish()
    path, scale = (recording.path, 1.0) if plain else (copy, scale)
    shape = recording.rate, recording.channels, recording.samples
    return Preview(path, *shape, recording.has_picture, recording.codec not in LOSSLESS, scale, np.hstack(peaks))


def _is_plain(recording: Recording) -> bool:
    """Whether libsndfile finds the very samples that FFmpeg did."""
    if not recording.codec.startswith("pcm_"):
        return False
    try:
        info = soundfile.info(recording.path)
    except soundfile.LibsndfileError:
        return False
    return bool(info.format in ("WAV", "WAVEX", "RF64") and info.frames == recording.samples)


def _pooled(values: Floats, edges: NDArray[np.float64]) -> Floats:
    """The largest value between each two edges, and 0 past the end."""
    pooled: Floats = np.maximum.reduceat(np.append(values, np.float32(0)), edges.clip(0, len(values)).astype(int))
    return pooled[:-1]
