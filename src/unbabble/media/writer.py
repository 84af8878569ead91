"""Sound files written block by block, in the format that their name asks for, without clipping."""

import contextlib
import os
import warnings
from collections.abc import Iterator
from pathlib import Path
from types import TracebackType
from typing import Self

import av
import numpy as np
import soxr
from numpy.typing import ArrayLike

from unbabble.dsp.arrays import Floats, as_channels, check_rate
from unbabble.dsp.atomic import atomic_path, writing
from unbabble.dsp.limiter import Limiter
from unbabble.dsp.source import BLOCK, ArraySource
from unbabble.errors import UnbabbleError
from unbabble.media.encode import FfmpegEncoder, VorbisEncoder, choose_coding
from unbabble.media.formats import DEPTHS, Depth, format_of
from unbabble.media.reader import Recording

MOST_LIMITING = 1.5  # sound that peaks higher over the ceiling is turned down as a whole


class Writer:
    """Writes into `file` what the name `path` asks for. Use it in a `with`, and call `finish` when all is written.

    Args:
        depth: Kept where the format allows.
        peak: The highest peak to expect.
        like: The recording whose coding, tags, cover art and picture to keep.
    """

    def __init__(
        self,
        path: Path,
        file: Path,
        rate: int,
        channels: int,
        *,
        depth: Depth = "s16",
        peak: float = 1.0,
        like: Recording | None = None,
    ) -> None:
        self.path, self.notes = path, list[str]()
        form = format_of(path)
        self._coding = coding = choose_coding(path, form, rate, channels, depth, like)
        self._resampler = None
        if coding.rate != rate:
            self._resampler = soxr.ResampleStream(rate, coding.rate, channels)
            self.notes.append(f"{path.name} is at {coding.rate} Hz, as {coding.codec.upper()} has no {rate} Hz.")
        self._gain, self._limiter = 1.0, None
        if coding.ceiling is not None:
            self._limiter = Limiter(coding.rate, channels, coding.ceiling)
            if peak > MOST_LIMITING * coding.ceiling:
                self._gain = coding.ceiling / peak
                self.notes.append(f"{path.name} is {-20 * np.log10(self._gain):.1f} dB quieter, so as not to clip.")
        with self._explained(), contextlib.ExitStack() as stack:
            self._encoder = (
                VorbisEncoder(stack, file, coding, like)
                if coding.codec == "vorbis"
                else FfmpegEncoder(stack, file, form, coding, like)
            )
            self._stack = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        self._stack.close()

    def write(self, block: Floats) -> None:
        """Add (channels, samples)."""
        for start in range(0, block.shape[1], BLOCK):
            self._push(block[:, start : start + BLOCK])

    def finish(self) -> list[str]:
        """Complete the file, and return what a user should know of it."""
        self._push(np.zeros((self._coding.channels, 0), np.float32), last=True)
        if self._limiter:
            self._encode(self._limiter.flush())
            if (eased := -20 * np.log10(self._limiter.least_gain)) >= 0.1:
                self.notes.append(f"Peaks in {self.path.name} were eased by up to {eased:.1f} dB, so as not to clip.")
        with self._explained():
            return self.notes + self._encoder.finish()

    def _push(self, block: Floats, last: bool = False) -> None:
        if self._gain != 1:
            block = block * np.float32(self._gain)
        if self._resampler:
            block = self._resampler.resample_chunk(np.ascontiguousarray(block.T), last).T
        self._encode(self._limiter.push(block) if self._limiter else block)

    def _encode(self, block: Floats) -> None:
        if block.size:
            with self._explained():
                self._encoder.write(block)

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            with writing(self.path):
                yield
        except av.FFmpegError as error:
            raise UnbabbleError(
                f"cannot write {self.path}: the format cannot hold this recording ({error.strerror}); "
                "write a .wav, or a .mkv for video"
            ) from error


def write(path: str | os.PathLike[str], audio: ArrayLike, rate: int, *, depth: Depth | None = None) -> None:
    """Write (samples,) or (channels, samples) in the format that the extension names, replacing any file there.

    `depth` is one of u8, s16, s24, s32, f32 and f64. By default it is the nearest that the format has to the array's:
    16 bits for int16, and otherwise float in WAV and 24 bits in FLAC. What would clip is turned down, with a warning.
    """
    source = ArraySource(as_channels(audio), check_rate(rate))
    if depth is None:
        depth = "s16" if np.asarray(audio).dtype == np.int16 else "f32"
    if depth not in DEPTHS:
        raise UnbabbleError(f"there is no depth {depth!r}; choose one of {', '.join(DEPTHS)}")
    peak = float(max(source.audio.max(), -source.audio.min()))
    with (
        atomic_path(path) as file,
        Writer(Path(path), file, source.rate, source.channels, depth=depth, peak=peak) as writer,
    ):
        writer.write(source.audio)
        notes = writer.finish()
    for note in notes:
        warnings.warn(note, stacklevel=2)
