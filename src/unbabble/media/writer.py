"""Sound files written block by block, in the format that their name asks for, without clipping."""

import contextlib
import os
import shutil
import tempfile
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from types import TracebackType
from typing import BinaryIO, Self

import av
import numpy as np
import soxr
from numpy.typing import ArrayLike

from unbabble.dsp.arrays import Floats, as_array, as_channels, check_rate
from unbabble.dsp.atomic import atomic_path, writing
from unbabble.dsp.limiter import Limiter
from unbabble.dsp.source import BLOCK, ArraySource, Source
from unbabble.errors import UnbabbleError
from unbabble.media.coding import choose_coding
from unbabble.media.encode import FfmpegEncoder, VorbisEncoder
from unbabble.media.formats import DEPTHS, Depth, format_of
from unbabble.media.labels import Labels
from unbabble.media.recording import Recording

MOST_LIMITING = 1.5  # sound that peaks higher over the ceiling is turned down as a whole


class Writer:
    """Writes into `file` what the name `path` asks for. Use it in a `with`, and call `finish` when all is written.

    Args:
        depth: Kept where the format allows.
        peak: The highest peak to expect.
        like: The recording that this sound replaces. Its coding, tags, cover art, picture and other tracks are kept.
        others: New sound for other tracks of the same file. Each is read in step with what is written.
        tags: Replace those of `like` with the same names.
        cover: A JPEG or PNG file, to replace the cover art.
        lead: Seconds of sound that come before the start of `like`, such as an intro.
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
        others: Sequence[tuple[Source, Recording]] = (),
        tags: Mapping[str, str] | None = None,
        cover: Path | None = None,
        lead: float = 0.0,
    ) -> None:
        self.path = path
        form = format_of(path)
        if others and not (form.tracks and like):
            raise UnbabbleError(f"cannot write {path}: the format holds only one sound track; write a .mka or a .m4a")
        self._tracks = [_Fitter(path, rate, channels, depth, peak, like)]
        self._tracks += [_Fitter(path, each.rate, each.channels, old.depth, old.peak, old) for each, old in others]
        self._others = {k: _read_late(source) for k, (source, _) in enumerate(others, 1)}
        coding, labels = self._tracks[0].coding, Labels()
        if like and like.labels.family == form.muxer and not (tags or cover or lead) and like.rate == rate:
            labels = like.labels if like.channels == channels else like.labels.for_other_channels()
        replaced = {key.lower() for key in tags or {}}
        all_tags = {key: value for key, value in (like.tags if like else {}).items() if key.lower() not in replaced}
        all_tags |= tags or {}
        with self._explained(), contextlib.ExitStack() as stack:
            tracks = [(track.coding, track.like) for track in self._tracks]
            self._encoder = (
                VorbisEncoder(stack, file, coding, all_tags)
                if coding.codec == "vorbis"
                else FfmpegEncoder(stack, file, form, tracks, all_tags, labels, cover, lead)
            )
            self._stack = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        self._stack.close()

    def write(self, block: Floats) -> None:
        """Add (channels, samples)."""
        for piece in _pieces(block):
            self._encode(0, self._tracks[0].push(piece))
            self._follow(self._tracks[0].time)

    def finish(self) -> list[str]:
        """Complete the file, and return what a user should know of it."""
        self._encode(0, self._tracks[0].flush())
        self._follow(np.inf)
        notes = dict.fromkeys(note for track in self._tracks for note in track.notes)
        with self._explained():
            return [*notes, *self._encoder.finish()]

    def _follow(self, time: float) -> None:
        """Bring the other tracks up to this time, which keeps the file interleaved and memory flat."""
        while self._others and self._tracks[k := min(self._others, key=lambda k: self._tracks[k].time)].time < time:
            if (block := next(self._others[k], None)) is None:
                del self._others[k]
            self._encode(k, self._tracks[k].flush() if block is None else self._tracks[k].push(block))

    def _encode(self, track: int, block: Floats) -> None:
        if block.size:
            with self._explained():
                self._encoder.write(track, block)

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


class _Fitter:
    """Fits one track's sound to its coding: the rate, and a level that does not clip."""

    def __init__(self, path: Path, rate: int, channels: int, depth: Depth, peak: float, like: Recording | None) -> None:
        self.like, self.notes, self._path, self._rate = like, list[str](), path, rate
        self.time = like.start if like else 0.0  # of the next sample, on the old file's clock
        self.coding = coding = choose_coding(path, format_of(path), rate, channels, depth, like)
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

    def push(self, block: Floats, last: bool = False) -> Floats:
        with np.errstate(over="ignore"):
            block = block.astype(np.float32, copy=False)
        if not np.isfinite(block).all():
            raise UnbabbleError(
                f"cannot write {self._path}: the result holds samples that are not finite; try another method"
            )
        self.time += block.shape[1] / self._rate
        if self._gain != 1:
            block = block * np.float32(self._gain)
        if self._resampler:
            block = self._resampler.resample_chunk(np.ascontiguousarray(block.T), last).T
        return self._limiter.push(block) if self._limiter else block

    def flush(self) -> Floats:
        block = self.push(np.zeros((self.coding.channels, 0), np.float32), last=True)
        if not self._limiter:
            return block
        block = np.hstack([block, self._limiter.flush()])
        if (eased := -20 * np.log10(self._limiter.least_gain)) >= 0.1:
            self.notes.append(f"Peaks in {self._path.name} were eased by up to {eased:.1f} dB, so as not to clip.")
        return block


def _pieces(block: Floats) -> Iterator[Floats]:
    return (block[:, start : start + BLOCK] for start in range(0, block.shape[1], BLOCK))


def _read_late(source: Source) -> Iterator[Floats]:
    """Its blocks, not asked for until the first is needed: by then, a source that was being stored is complete."""
    for block in source.blocks():
        yield from _pieces(block)


def write(
    path: str | os.PathLike[str] | BinaryIO,
    audio: ArrayLike,
    rate: int,
    *,
    depth: Depth | None = None,
    format: str | None = None,
) -> None:
    """Write (samples,) or (channels, samples) to a name, replacing any file there, or to a binary file object.

    `format` is an extension such as "flac". By default it is the name's, or WAV for a file object without one.
    `depth` is one of u8, s16, s24, s32, f32 and f64. By default it is the nearest that the format has to the array's:
    16 bits for int16, and otherwise float in WAV and 24 bits in FLAC. What would clip is turned down, with a warning.
    """
    array = as_array(audio)
    source = ArraySource(as_channels(array), check_rate(rate))
    if depth is None:
        depth = "s16" if array.dtype == np.int16 else "f32"
    if depth not in DEPTHS:
        raise UnbabbleError(f"there is no depth {depth!r}; choose one of {', '.join(DEPTHS)}")
    peak = float(max(source.audio.max(), -source.audio.min()))
    if isinstance(path, str | os.PathLike):
        name, target = Path(path), atomic_path(path)
    else:
        own = getattr(path, "name", None)
        name, target = Path(own if isinstance(own, str) and Path(own).suffix else "audio.wav"), _copied_into(path)
    if format:
        name = name.parent / f"{name.stem}.{format.lstrip('.')}"
    with target as file, Writer(name, file, source.rate, source.channels, depth=depth, peak=peak) as writer:
        writer.write(source.audio)
        notes = writer.finish()
    for note in notes:
        warnings.warn(note, stacklevel=2)


@contextlib.contextmanager
def _copied_into(file: BinaryIO) -> Iterator[Path]:
    """A temporary file, since headers are written last and a pipe or a socket cannot go back."""
    with writing("to the file object"), tempfile.TemporaryDirectory() as folder:
        yield Path(folder, "sound")
        with Path(folder, "sound").open("rb") as whole:
            try:
                shutil.copyfileobj(whole, file)
            except (AttributeError, TypeError, ValueError) as error:
                raise UnbabbleError(
                    f"cannot write to this {type(file).__name__} ({error}); give a name, or a file opened with 'wb'"
                ) from error
