"""What goes into every job, and what comes out."""

import os
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from unbabble.errors import UnbabbleError

if TYPE_CHECKING:
    from unbabble.media import Recording

PathLike = str | os.PathLike[str]
Progress = Callable[[str, float], None]  # a stage in plain words, and the share of that stage that is done
Role = Literal["result", "residual", "aligned", "stem", "turns", "voice", "plot", "example"]

LOUDNESS_RANGE = (-50, -5)


class Cancelled(Exception):
    """Raise this from a progress callback to stop a job. Nothing is written."""


@dataclass(frozen=True, kw_only=True)
class Options:
    """What the jobs on sound have in common.

    Args:
        dereverb: Also remove the room's echo.
        track: Take only this sound track of a file with several, counted from 1. Repeat it for more.
        channel: Take only this channel, counted from 1. Repeat it for more.
        residual: Also write what was removed, as NAME.residual.EXT.
        loudness: Bring each result to this many LUFS, such as -16. By default the level is kept.
        plot: Also draw what was done, as a PNG, SVG or PDF file.
        format: The extension for files that are named for you, such as wav. By default it follows the input.
        force: Replace outputs that exist. An input is never replaced.
        resume: Leave an output that exists as it is, if it is the very file that the job would write.
        originals: Files that are never replaced, as the inputs are not.
    """

    dereverb: bool = False
    track: tuple[int, ...] = ()
    channel: tuple[int, ...] = ()
    residual: bool = False
    loudness: float | None = None
    plot: Path | None = None
    format: str | None = None
    force: bool = False
    resume: bool = False
    originals: tuple[Path, ...] = ()

    def __post_init__(self) -> None:
        for name in ("track", "channel"):
            numbers = getattr(self, name)
            numbers = tuple(dict.fromkeys(numbers if isinstance(numbers, Iterable) else [numbers]))
            if not all(isinstance(number, Integral) and int(number) >= 1 for number in numbers):
                raise UnbabbleError(f"there is no {name} {min(numbers)}; {name}s are counted from 1")
            object.__setattr__(self, name, numbers)
        low, high = LOUDNESS_RANGE
        if self.loudness is not None and not low <= self.loudness <= high:
            raise UnbabbleError(f"the loudness is {self.loudness:g}; give LUFS from {low} to {high}, such as -16")


@dataclass(frozen=True, kw_only=True)
class Stages:
    """The stages of `mix`, each of which can be turned off.

    Args:
        align: Put the recorders on one clock. Without it, all tracks start together.
        debleed: Remove each person from the others' tracks.
        denoise: Remove noise.
        dereverb: Remove the echo of a room that has one.
        level: Make people equally loud.
        room_tone: Leave a little steady room tone where noise was removed.
    """

    align: bool = True
    debleed: bool = True
    denoise: bool = True
    dereverb: bool = True
    level: bool = True
    room_tone: bool = True


DEFAULTS, ALL_STAGES = Options(), Stages()


@dataclass(frozen=True)
class Output:
    """A file that was written. `track` counts, from 0, the input or the voice that it belongs to."""

    path: Path
    role: Role
    track: int = 0


@dataclass(frozen=True)
class Finding:
    """Something that a job found or did. A front end may word it anew from `kind` and `values`."""

    kind: str
    text: str  # one sentence, which names no option or command
    values: dict[str, Any] = field(default_factory=dict)
    warning: bool = False  # the result may not be what was wanted


def clock_time(seconds: float) -> str:
    """As a player shows it: 0:07, or 1:02:03."""
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{rest:02}" if minutes >= 60 else f"{minutes}:{rest:02}"


def damage(recordings: Iterable["Recording"]) -> list[Finding]:
    """What was wrong with the inputs."""
    notes = dict.fromkeys(note for each in recordings for note in each.notes)
    return [Finding("damage", note, warning=True) for note in notes]


@dataclass(frozen=True)
class Report:
    """What a job read, found and wrote."""

    job: str
    inputs: list[Path]
    outputs: list[Output] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    found: dict[str, Any] = field(default_factory=dict)  # the job's measurements, for scripts

    @property
    def notes(self) -> list[str]:
        """The findings, one plain line each."""
        return [finding.text for finding in self.findings]

    def paths(self, role: Role = "result") -> list[Path]:
        """The files of one role, in the order of their tracks."""
        return [output.path for output in self.outputs if output.role == role]

    def to_json(self) -> dict[str, Any]:
        """The report in the types that `json.dumps` takes."""
        return {
            "job": self.job,
            "inputs": [str(path) for path in self.inputs],
            "outputs": [{"path": str(out.path), "role": out.role, "track": out.track} for out in self.outputs],
            "notes": self.notes,
            "findings": [asdict(finding) for finding in self.findings],
            **self.found,
        }
