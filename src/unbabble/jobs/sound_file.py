"""One sound file of a job, written as its blocks come or, where it must be heard whole first, at the end."""

import contextlib
from pathlib import Path

from unbabble.dsp.arrays import Floats
from unbabble.dsp.source import Source
from unbabble.jobs.report import Finding, Progress
from unbabble.jobs.sources import Watched, open_input
from unbabble.jobs.spool import Spool
from unbabble.media import Recording, Writer, format_of

TRUE_PEAK = -1.0  # dBTP; the most that EBU R 128 and podcast hosts allow
METER_MARGIN = 0.1  # dB by which true-peak meters differ
CODING_MARGIN = 0.9  # dB by which lossy coding commonly raises the highest peak of limited speech
CLOSE_ENOUGH = 0.25  # LU
MOST_CODINGS = 5


class Track:
    """Takes the blocks of one sound. With a spool, they can be read back."""

    def __init__(self, sink: Writer | Spool) -> None:
        self._sink = sink

    def write(self, block: Floats) -> None:
        self._sink.write(block)

    @property
    def sound(self) -> Source:
        assert isinstance(self._sink, Spool)
        return self._sink


class SoundFile:
    """Writes into `file` what the name `path` asks for. A format that cannot hold the sound is refused at once."""

    def __init__(
        self, path: Path, file: Path, shape: Source, like: Recording, spool: Spool | None, loudness: float | None
    ) -> None:
        self.loudness = loudness
        self.reached: float | None = None
        self._path, self._file, self._shape, self._like = path, file, shape, like
        self._stack = contextlib.ExitStack()
        self._writer = self._open()
        self._spool = spool
        self.track = Track(spool or self._writer)

    def close(self) -> None:
        self._stack.close()

    def finish(self, progress: Progress | None) -> list[Finding]:
        if self._spool is None:
            return self._write(None)
        sound = Watched(self._spool, progress)
        return self._write(sound) if self.loudness is None else self._write_at(self.loudness, sound, progress)

    def _open(self) -> Writer:
        self.close()
        shape, like = self._shape, self._like
        peak = like.peak if self.loudness is None else 1.0
        writer = Writer(self._path, self._file, shape.rate, shape.channels, depth=like.depth, peak=peak, like=like)
        return self._stack.enter_context(writer)

    def _write(self, sound: Source | None) -> list[Finding]:
        for block in sound.blocks("Writing") if sound else ():
            self._writer.write(block)
        return [Finding("coding", note) for note in self._writer.finish()]

    def _write_at(self, target: float, sound: Source, progress: Progress | None) -> list[Finding]:
        """Lossy coding moves both loudness and peaks, so the file is read back, and coded again if it is off."""
        from unbabble.dsp.loudness import at_loudness, measure_with_peak

        name, exact = self._path.name, format_of(self._path).lossless
        aim, ceiling = target, TRUE_PEAK - METER_MARGIN - (0 if exact else CODING_MARGIN)
        for attempt in range(MOST_CODINGS):
            if attempt:
                self._writer = self._open()
            result = at_loudness(sound, aim, ceiling)
            findings, planned = self._write(result.tracks[0]), result.findings.loudness
            self.reached, excess = planned, 0.0
            if planned is None:
                text = f"{name} is too quiet or too short to measure, so its level was kept."
                return [*findings, Finding("level_kept", text)]
            if exact:
                break
            self.reached, peak = measure_with_peak(open_input(self._file, progress))
            loss, excess = planned - (self.reached or planned), peak + METER_MARGIN - TRUE_PEAK
            if excess <= 0 and abs(aim - loss - target) <= CLOSE_ENOUGH:
                break
            aim, ceiling = target + loss, ceiling - (excess + METER_MARGIN) * (excess > 0)
        if excess > METER_MARGIN:
            text = f"Coding raised the true peak of {name} to {peak:.1f} dBTP."
            findings.append(Finding("true_peak", text, {"peak": peak}, warning=True))
        if self.reached is not None and abs(self.reached - target) > 0.5:
            text = f"{name} reaches {self.reached:.1f} LUFS; more would crush its peaks."
            findings.append(Finding("loudness_short", text, {"loudness": self.reached}))
        return findings
