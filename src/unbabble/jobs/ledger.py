"""Which recording each result in an output folder was made from, kept in a hidden file there.

Losing it loses only time: a result that it does not list is made again, and compared with the file that is there.
"""

import contextlib
import hashlib
import json
import threading
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path, PurePosixPath
from typing import Self

NAME = ".unbabble-made.jsonl"


@dataclass(frozen=True)
class Fingerprint:
    stamp: list[int]  # size and times; while they hold, the file need not be read
    sha256: str

    @classmethod
    def of(cls, path: Path) -> Self:
        stamp = _stamp(path)
        with path.open("rb") as file:
            return cls(stamp, hashlib.file_digest(file, "sha256").hexdigest())

    def matches(self, path: Path) -> bool:
        try:
            stamp = _stamp(path)
            return stamp == self.stamp or (stamp[:1] == self.stamp[:1] and self.of(path).sha256 == self.sha256)
        except OSError:
            return False


@dataclass(frozen=True)
class Entry:
    """One finished job. Its files lie in the output tree where `source` lies in the input's."""

    job: str
    source: str  # below the input folder
    fingerprint: Fingerprint
    result: str  # the name that was planned for it
    outputs: dict[str, Fingerprint]  # by name


class Ledger:
    def __init__(self, folder: Path) -> None:
        self._folder, self._lock = folder, threading.Lock()
        self.entries = list({(each.job, self.place(each, each.result)): each for each in self._read()}.values())
        self._by_source = defaultdict(list)
        for entry in self.entries:
            self._by_source[entry.job, entry.source].append(entry)

    def place(self, entry: Entry, name: str) -> Path:
        return self._folder / PurePosixPath(entry.source).parent / Path(name).name

    def find(self, job: str, name: str, source: Path, extension: str) -> Entry | None:
        """The result of this kind that was made from the very bytes of `source`."""
        entries = (entry for entry in self._by_source[job, name] if entry.result.endswith(extension))
        return next((entry for entry in entries if entry.fingerprint.matches(source)), None)

    def intact(self, entry: Entry) -> list[Path]:
        """The entry's files that are still as they were made."""
        return [path for name, made in entry.outputs.items() if made.matches(path := self.place(entry, name))]

    def names_in_use(self) -> list[Path]:
        """The planned names of the results of which any file is left."""
        left = (each for each in self.entries if any(self.place(each, name).exists() for name in each.outputs))
        return [self.place(entry, entry.result) for entry in left]

    def add(self, entry: Entry) -> None:
        with self._lock, contextlib.suppress(OSError), (self._folder / NAME).open("a", encoding="ascii") as file:
            file.write("\n" + json.dumps(asdict(entry)))  # a line that a crash cut short spoils no other

    def _read(self) -> Iterator[Entry]:
        with contextlib.suppress(OSError), (self._folder / NAME).open("rb") as file:
            for line in file:
                with contextlib.suppress(ValueError, KeyError, TypeError):
                    row = json.loads(line)
                    outputs = {name: Fingerprint(**made) for name, made in row["outputs"].items()}
                    yield Entry(row["job"], row["source"], Fingerprint(**row["fingerprint"]), row["result"], outputs)


def _stamp(path: Path) -> list[int]:
    status = path.stat()
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]
