"""One sound file of a job, written as its blocks come or, where it must be heard whole first, at the end."""

import contextlib
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from unbabble.dsp.arrays import Floats
from unbabble.dsp.result import Result, Shape
from unbabble.dsp.source import Source
from unbabble.jobs.report import Finding, Progress
from unbabble.jobs.sources import Excerpt, Watched
from unbabble.jobs.spool import Spool
from unbabble.media import Recording, Writer, decoding, format_of

TRUE_PEAK = -1.0  # dBTP; the most that EBU R 128 and podcast hosts allow
METER_MARGIN = 0.1  # dB by which true-peak meters differ
CODING_MARGIN = 0.9  # dB by which lossy coding commonly raises the highest peak of limited speech
CLOSE_ENOUGH = 0.25  # LU
RETRY_MARGIN = 0.3  # dB; another coding has its highest peak elsewhere
MOST_CODINGS = 5
REHEARSAL = 15  # seconds
FAR_QUIETER, GONE = 20.0, 60.0  # dB under the input
DEAD_CHANNEL = 1e-4  # of the strongest channel's power


class Track:
    """Takes the blocks of one sound, which replaces `like`. With a spool, they can be read back."""

    def __init__(self, shape: Source, like: Recording | None, spool: Spool | None) -> None:
        self.shape, self.like = shape, like
        self.sink: Writer | Spool | None = spool
        self._samples, self._sums, self._squares = 0, np.zeros(shape.channels), np.zeros(shape.channels)

    def write(self, block: Floats) -> None:
        assert self.sink is not None
        self.sink.write(block)
        self._samples += block.shape[1]
        self._sums += block.sum(axis=1)
        self._squares += np.einsum("cn,cn->c", block, block)

    @property
    def sound(self) -> Spool:
        assert isinstance(self.sink, Spool)
        return self.sink

    def losses(self, name: str) -> Iterator[Finding]:
        """Says so if the sound, or a channel of it, is far quieter than the recording that it came from."""
        assert self.like is not None
        before, samples = np.array(self.like.powers), max(self._samples, 1)
        after = self._squares / samples - np.square(self._sums / samples)
        if not before.any():
            yield Finding("silent_result", f"{name} is silent, as its input is.", {"name": name}, warning=True)
            return
        parts: list[tuple[str, int | None, float]] = [(name, None, after.mean() / before.mean())]
        if len(after) == len(before) and parts[0][2] > 10 ** (-FAR_QUIETER / 10):
            live = np.flatnonzero(before > DEAD_CHANNEL * before.max()).tolist()
            parts = [(f"Channel {k + 1} of {name}", k, after[k] / before[k]) for k in live]
        for part, channel, share in parts:
            loss, values = -10 * math.log10(max(share, 1e-20)), {"name": name, "channel": channel}
            if loss >= GONE:
                yield Finding("silent_result", f"{part} is silent, and its input is not.", values, warning=True)
            elif loss >= FAR_QUIETER:
                text = f"{part} is {loss:.0f} dB quieter than its input."
                yield Finding("far_quieter", text, {**values, "decibels": loss}, warning=True)


@dataclass
class Mastering:
    """How one track is brought to a loudness. Lossy coding moves loudness and peaks, so it may take several tries."""

    ceiling: float  # dBTP of the limiter
    loss: float = 0.0  # LU that the coding takes
    gain: float = 0.0  # dB, as the finished file plays
    loudness: float | None = None  # LUFS, likewise
    peak: float = -math.inf  # dBTP, where it had to be measured

    def learn(self, loudness: float | None, peak: float) -> bool:
        """Take what the coded file measures, and say whether that will do. If not, the next try is set."""
        loss = self.loudness - loudness if self.loudness and loudness else 0.0
        excess = peak + METER_MARGIN - TRUE_PEAK
        right = excess <= 0 and abs(loss - self.loss) <= CLOSE_ENOUGH
        self.gain, self.loudness, self.peak, self.loss = self.gain - loss, loudness, peak, loss
        if excess > 0:
            self.ceiling -= excess + RETRY_MARGIN
        return right


class SoundFile:
    """Writes into `file` what the name `path` asks for. A format that cannot hold the sound is refused at once.

    `settings` go to the `Writer`. With several tracks, or a loudness, each track needs a spool.
    """

    def __init__(
        self, path: Path, file: Path, tracks: Sequence[Track], loudness: float | None, settings: Mapping[str, Any]
    ) -> None:
        self.tracks, self.mastering = tracks, list[Mastering]()
        self._path, self._file, self._loudness, self._settings = path, file, loudness, settings
        self._stack = contextlib.ExitStack()
        self._findings: list[Finding] | None = None
        self._writer = self._open([track.shape for track in tracks])
        self._direct = tracks[0].sink is None
        if self._direct:
            tracks[0].sink = self._writer

    def close(self) -> None:
        self._stack.close()

    def finish(self, progress: Progress | None) -> list[Finding]:
        """Complete the file, if that has not been done, and say what a user should know of it."""
        if self._findings is None:
            sounds = [] if self._direct else [Watched(track.sound, progress) for track in self.tracks]
            self._findings = self._write(sounds) if self._loudness is None else self._master(sounds, progress)
        return self._findings

    def _open(self, sounds: Sequence[Source]) -> Writer:
        self.close()
        like, settings = self.tracks[0].like, dict(self._settings)
        if like:
            settings = {"depth": like.depth, "peak": like.peak, **settings}
        if self._loudness is not None:
            settings["peak"] = 1.0
        others = [(sound, track.like) for sound, track in zip(sounds[1:], self.tracks[1:], strict=True) if track.like]
        writer = Writer(
            self._path, self._file, sounds[0].rate, sounds[0].channels, like=like, others=others, **settings
        )
        return self._stack.enter_context(writer)

    def _write(self, sounds: Sequence[Source]) -> list[Finding]:
        if sounds:
            self._writer = self._open(sounds)
            for block in sounds[0].blocks("Writing"):
                self._writer.write(block)
        return [Finding("coding", note) for note in self._writer.finish()]

    def _master(self, sounds: Sequence[Source], progress: Progress | None) -> list[Finding]:
        """Write, read a lossy file back, and write it again if it is off."""
        from unbabble.dsp.loudness import Profile, at_loudness

        assert self._loudness is not None
        target, form, profiles = self._loudness, format_of(self._path), [Profile.of(sound) for sound in sounds]
        self.mastering = [Mastering(TRUE_PEAK - METER_MARGIN - CODING_MARGIN * (not form.lossless)) for _ in sounds]
        for track, each, profile in zip(self.tracks, self.mastering, profiles, strict=True):
            if not form.lossless and track.sound.samples > 4 * REHEARSAL * track.sound.rate:
                each.loss = self._rehearse(track, int(profile.powers.argmax()) * profile.hop, target, each.ceiling)
        for _ in range(MOST_CODINGS):
            pairs = zip(profiles, self.mastering, strict=True)
            results = [at_loudness(profile, target + each.loss, each.ceiling) for profile, each in pairs]
            findings, right = self._write([result.tracks[0] for result in results]), True
            for track, each, result in zip(self.tracks, self.mastering, results, strict=True):
                each.gain, each.loudness = result.findings.gain, result.findings.loudness
                if not form.lossless and each.loudness is not None:
                    number = track.like.track if track.like and track.like.tracks > 1 and form.tracks else 0
                    right &= each.learn(*self._as_coded(number, track.sound.samples / track.sound.rate, progress))
            if right:
                break
        return findings + [finding for each in self.mastering for finding in _shortfalls(self._path.name, each, target)]

    def _rehearse(self, track: Track, loudest: int, target: float, ceiling: float) -> float:
        """The LU that coding takes from an excerpt, which saves coding a long file twice. LAME takes 0.4."""
        from unbabble.dsp.loudness import Profile, at_loudness

        self.close()
        sound, like = track.sound, track.like and track.like.sound_only()
        start = max(loudest - REHEARSAL * sound.rate // 2, 0)
        result = at_loudness(Profile.of(Excerpt(sound, start, start + REHEARSAL * sound.rate)), target, ceiling)
        with Writer(self._path, self._file, sound.rate, sound.channels, like=like) as writer:
            for block in result.tracks[0].blocks():
                writer.write(block)
            writer.finish()
        planned, (coded, _) = result.findings.loudness, self._as_coded(0, REHEARSAL, None)
        return planned - coded if planned and coded else 0.0

    def _as_coded(self, track: int, seconds: float, progress: Progress | None) -> tuple[float | None, float]:
        """The loudness and true peak of a track of the written file, which lasts about so long."""
        from unbabble.dsp.loudness import Profile

        with decoding(self._file, track) as decoder:
            sound = Result.single(
                Shape(decoder.rate, decoder.channels, round(seconds * decoder.rate)), decoder.blocks, None
            )
            coded = Profile.of(Watched(sound.tracks[0], progress), "Checking")
        return coded.loudness(), coded.true_peak


def _shortfalls(name: str, mastering: Mastering, target: float) -> Iterator[Finding]:
    if mastering.loudness is None:
        yield Finding("level_kept", f"{name} is too quiet or too short to measure, so its level was kept.")
    elif abs(mastering.loudness - target) > 0.5:
        text = f"{name} reaches {mastering.loudness:.1f} LUFS; more would crush its peaks."
        yield Finding("loudness_short", text, {"loudness": mastering.loudness})
    if mastering.peak > TRUE_PEAK:
        text = f"Coding raised the true peak of {name} to {mastering.peak:.1f} dBTP."
        yield Finding("true_peak", text, {"peak": mastering.peak}, warning=True)
