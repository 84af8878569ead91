"""Opening a file: its damage is found and mended, and each track that is wanted is checked and measured."""

import contextlib
import functools
import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

import numpy as np
from av.container import InputContainer

from unbabble.dsp.arrays import MAX_PEAK, Floats, check_rate
from unbabble.dsp.resample import resample_blocks
from unbabble.dsp.source import collect
from unbabble.errors import UnbabbleError
from unbabble.media.chunks import WAV, chunks_of, sound_alone, true_size
from unbabble.media.decode import Decoder, NoSound, default_track
from unbabble.media.formats import READABLE, depth_of
from unbabble.media.holes import SYNTAXES, Holes, find_holes
from unbabble.media.labels import Labels, labels_of
from unbabble.media.recording import Recording
from unbabble.media.short_wav import read_short_wav
from unbabble.media.stored import Stored
from unbabble.media.tags import codec_of, is_picture, tags_of

KEPT_BYTES = 32 << 20  # a file that decodes to less stays in memory, and is decoded only once
MOST_PADDING = 2048  # samples that AAC adds to fill its last frame

Progress = Callable[[float], None]


def open_recording(
    path: str | os.PathLike[str],
    progress: Progress | None = None,
    *,
    track: int | None = None,
    keep: float = KEPT_BYTES,
) -> Recording:
    """Check and measure a sound track (from 0, or else the default one), keeping at most `keep` bytes of it.

    `progress` is told the share that has been read.
    """
    with _inspected(Stored(Path(path))) as file:
        return file.measure(track, keep, progress)


@contextlib.contextmanager
def decoding(path: Path, track: int) -> Iterator[Decoder]:
    """For a single pass over a sound track that needs no checking."""
    with _inspected(Stored(path)) as file, file.decoder(track) as decoder:
        yield decoder


def open_tracks(
    path: str | os.PathLike[str], progress: Progress | None = None, *, tracks: Sequence[int] | None = None
) -> list[Recording]:
    """These sound tracks, or else all that hold sound."""
    with _inspected(Stored(Path(path))) as file:
        wanted = range(file.tracks) if tracks is None else tracks
        recordings, refusals = [], []
        for k, track in enumerate(wanted):
            report = functools.partial(_report_part, progress, k, len(wanted)) if progress else None
            try:
                recordings.append(file.measure(track, KEPT_BYTES / len(wanted), report))
            except NoSound as error:
                refusals.append((track, error))
    if refusals and (tracks is not None or not recordings):
        raise refusals[0][1]
    if recordings:
        recordings[0].notes.extend(f"{file.name(k)} holds no sound that can be decoded." for k, _ in refusals)
    return recordings


def read(path: str | os.PathLike[str] | BinaryIO, rate: int | None = None) -> tuple[Floats, int]:
    """Return the sound of an audio or video file as float32 (channels, samples), and its rate.

    `path` is a name, or a binary file object that is read from where it stands. Given a `rate`, the sound is
    resampled to it. Full scale is 1. Damaged stretches become silence, with a warning.
    """
    stored = _stored(path)
    wanted = None if rate is None else check_rate(rate)
    with stored.open() as opened:
        short = read_short_wav(opened)
    if short:
        if wanted in (None, short[1]):
            return short
        blocks, channels, own = iter([short[0]]), len(short[0]), short[1]
    else:
        with _inspected(stored) as inspected:
            recording = inspected.measure(None, 8 * KEPT_BYTES, weigh=False)
        for note in recording.notes:
            warnings.warn(note, stacklevel=2)
        blocks, channels, own = recording.blocks(), recording.channels, recording.rate
        if wanted in (None, own):
            return collect(blocks, channels, recording.samples), own
    assert wanted is not None
    return np.ascontiguousarray(np.hstack(list(resample_blocks(blocks, channels, own, wanted)))), wanted


def is_recording(path: Path) -> bool:
    """Whether a file is meant as sound or video: by its extension or, where it has none, by its contents."""
    if path.suffix:
        return path.suffix.lower() in READABLE
    with contextlib.suppress(UnbabbleError), Stored(path).container():
        return True
    return False


def _stored(file: str | os.PathLike[str] | BinaryIO) -> Stored:
    if isinstance(file, str | os.PathLike):
        return Stored(Path(file))
    try:
        data = file.read()
    except (AttributeError, OSError, ValueError) as error:
        raise UnbabbleError(
            f"cannot read from this {type(file).__name__} ({error}); give a file's name, or a file opened with 'rb'"
        ) from error
    if not isinstance(data, bytes):
        raise UnbabbleError("the file is open as text; open it with 'rb'")
    if not data:
        raise UnbabbleError("the file object has nothing left to read; if you just wrote it, call seek(0) first")
    name = getattr(file, "name", None)
    return Stored(Path(name if isinstance(name, str) else "the file"), data)


def _report_part(progress: Progress, part: int, parts: int, share: float) -> None:
    progress((part + share) / parts)


@dataclass(frozen=True)
class _File:
    """What all the tracks of a file share."""

    stored: Stored  # with its patches
    tracks: int
    default: int
    labels: Labels
    fillers: Sequence[range]
    cut_off: bool
    outgrown: bool
    unread: list[InputContainer]  # the one that was inspected, as opening takes much of a short file's time

    def name(self, track: int, *, whole: bool = False) -> str:
        name = str(self.stored.path) if whole else self.stored.path.name
        return f"{name}, track {track + 1}" if self.tracks > 1 else name

    @contextlib.contextmanager
    def decoder(self, track: int) -> Iterator[Decoder]:
        with self.unread.pop() if self.unread else self.stored.container() as container:
            if not 0 <= track < len(container.streams.audio):
                count = "only one" if self.tracks == 1 else self.tracks
                raise UnbabbleError(f"{self.stored.path} has no sound track {track + 1}; it has {count}")
            yield Decoder(self.name(track, whole=True), container, track, self.fillers)

    def decode(self, track: int, rate: int, channels: int) -> Iterator[Floats]:
        with self.decoder(track) as decoder:
            if (decoder.rate, decoder.channels) == (rate, channels):
                yield from decoder.blocks()

    def measure(
        self, track: int | None, keep: float, progress: Progress | None = None, weigh: bool = True
    ) -> Recording:
        track = self.default if track is None else track
        with self.decoder(track) as decoder:
            container, stream, meter = decoder.container, decoder.stream, _Meter(decoder, weigh)
            kept: list[Floats] = []
            for block in decoder.blocks():
                meter.add(block)
                block.flags.writeable = False
                kept.append(block)
                if meter.samples * decoder.channels * block.itemsize > keep:
                    kept.clear()
                if progress:
                    progress(min(decoder.position / (container.size or 1), 1.0))
            samples, stated = meter.samples, round((stream.duration or 0) * (stream.time_base or 0) * decoder.rate)
            drift = decoder.timeline.drift()
            if "mov" in container.format.name and stated > 0 and 0 < samples - stated <= MOST_PADDING and not drift:
                samples = stated
            again = functools.partial(self.decode, track, decoder.rate, decoder.channels)
            return Recording(
                stored=self.stored,
                name=self.name(track),
                track=track,
                tracks=self.tracks,
                is_default=track == self.default,
                rate=decoder.rate,
                channels=decoder.channels,
                samples=samples,
                peak=meter.peak,
                powers=meter.variances(),
                depth=depth_of(codec_of(stream), decoder.first.format.name),
                codec=codec_of(stream),
                bit_rate=stream.codec_context.bit_rate or 0,
                layout=decoder.first.layout.name,
                origins=decoder.timeline.origins or [0.0],
                drift=drift,
                has_picture=any(map(is_picture, container.streams)),
                tags=tags_of(container, stream),
                labels=self.labels,
                notes=self._damage(self.name(track), decoder, samples, stated),
                decode=kept.__iter__ if kept else again,
            )

    def _damage(self, name: str, decoder: Decoder, samples: int, stated: int) -> list[str]:
        seconds, notes = samples / decoder.rate, []
        if decoder.lost:
            notes.append(f"{name}: {decoder.lost:.2f} s are missing or damaged, and were taken as silence.")
        if self.outgrown:
            notes.append(f"{name} holds more sound than its header says; all {seconds:.2f} s were used.")
        drift = decoder.timeline.drift()
        missing = stated / decoder.rate - seconds - (drift.at(seconds) if drift else 0)
        exact = decoder.container.format.name.startswith(("flac", "mov", "mxf"))  # others estimate their length
        if decoder.cut_short or self.cut_off or (exact and missing > 0.25):
            notes.append(f"{name} is cut off or damaged after {seconds:.2f} s; the sound up to there was used.")
        if decoder.changes:
            notes.append(f"{name} changes its rate or channels midway; all of it was converted to those of its start.")
        return notes


@contextlib.contextmanager
def _inspected(stored: Stored) -> Iterator[_File]:
    with stored.open() as file, contextlib.ExitStack() as stack:
        found = chunks_of(file)
        outgrown, cut_off = (found.outgrown, found.cut_off) if found else (False, False)
        if found:
            stored = replace(stored, patches=[true_size(file, found)] if outgrown else [], options=found.options())
        try:
            container = stack.enter_context(stored.container())
        except UnbabbleError:
            if not found or found.layout is not WAV:
                raise
            stored = replace(stored, patches=sorted([*stored.patches, *sound_alone(file, found)]))
            container = stack.enter_context(stored.container())
        demuxer, tracks = container.format.name, len(container.streams.audio)
        if not tracks:
            raise UnbabbleError(f"{stored.path} has no sound track; give a recording with sound")
        holes = find_holes(file, SYNTAXES[demuxer]) if demuxer in SYNTAXES else Holes(cut_off=cut_off)
        stored, unread = (replace(stored, patches=holes.patches), []) if holes.patches else (stored, [container])
        labels = labels_of(file, demuxer)
        yield _File(stored, tracks, default_track(container), labels, holes.fillers, holes.cut_off, outgrown, unread)
        unread.clear()


class _Meter:
    """The length and peak of blocks, which must be sound, and with `weigh` each channel's variance."""

    def __init__(self, decoder: Decoder, weigh: bool) -> None:
        self.samples, self.peak = 0, 0.0
        self._decoder, self._weigh = decoder, weigh
        self._sums, self._squares = np.zeros((2, decoder.channels))

    def add(self, block: Floats) -> None:
        peak = float(np.maximum(block.max(), -block.min()))
        if not peak <= MAX_PEAK:
            sample, channel = np.argwhere(~(np.abs(block.T) <= MAX_PEAK))[0]
            value = "NaN" if np.isnan(block[channel, sample]) else f"the value {block[channel, sample]:g}"
            seconds = (self.samples + sample) / self._decoder.rate
            raise UnbabbleError(
                f"{self._decoder.name} holds {value} at {seconds:.3f} s, which is not sound; export it again"
            )
        if self._weigh:
            means, count = block.mean(axis=1), block.shape[1]
            centred = block - means[:, None]  # or a large offset would swamp quiet sound in float32
            self._sums += count * means.astype(float)
            self._squares += np.einsum("ct,ct->c", centred, centred) + count * means.astype(float) ** 2
        self.samples, self.peak = self.samples + block.shape[1], max(self.peak, peak)

    def variances(self) -> tuple[float, ...]:
        return tuple(np.maximum(self._squares / self.samples - (self._sums / self.samples) ** 2, 0).tolist())
