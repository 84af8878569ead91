"""A result held on disk, for work that must see all of it before writing any."""

import contextlib
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np

from unbabble.dsp.arrays import Floats
from unbabble.dsp.atomic import writing
from unbabble.dsp.result import Result
from unbabble.dsp.source import BLOCK
from unbabble.jobs.report import Progress
from unbabble.jobs.sources import Watched

Findings = TypeVar("Findings")


class Spool:
    """A source that is filled with `write`. It lies beside the output, since /tmp is often memory."""

    def __init__(self, beside: Path, rate: int, channels: int) -> None:
        self.rate, self.channels, self.samples = rate, channels, 0
        self._beside = beside
        with writing(beside):
            self._file = tempfile.TemporaryFile(dir=beside.parent)  # noqa: SIM115

    def write(self, block: Floats) -> None:
        with writing(self._beside):
            self._file.write(block.T.tobytes())
            self._file.flush()
        self.samples += block.shape[1]

    def blocks(self, stage: str = "") -> Iterator[Floats]:
        size = 4 * self.channels
        for start in range(0, self.samples, BLOCK):
            self._file.seek(start * size)
            yield np.frombuffer(self._file.read(BLOCK * size), np.float32).reshape(-1, self.channels).T

    def close(self) -> None:
        with contextlib.suppress(OSError):  # a full disk has been reported by `write`
            self._file.close()


def replayed(result: Result[Findings], tracks: Sequence[Spool], progress: Progress | None) -> Result[Findings]:
    """A result with stored tracks in place of its own. Those of one length come in step."""

    def render() -> Iterator[tuple[int, Floats]]:
        readers = dict(enumerate(Watched(track, progress).blocks("Writing") for track in tracks))
        while readers:
            for k, reader in list(readers.items()):
                if (block := next(reader, None)) is None:
                    del readers[k]
                else:
                    yield k, block

    return Result(result.shapes, render, result.findings)
