"""What an extraction found in the recording."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from unbabble.dsp.arrays import runs
from unbabble.dsp.source import Window
from unbabble.dsp.stft import Stft

if TYPE_CHECKING:
    from unbabble.speakers import Match

Span = tuple[float, float]  # start and end, in seconds

LEAST_SPEECH = 1.0  # seconds; less than this says nothing of whose speech it is
SAME_HUM = 0.02  # of the frequency


@dataclass
class Findings:
    """Filled in as the blocks of an extraction are used. A method leaves None what it cannot tell."""

    method: str = "guided"  # never "auto"
    speech: list[Span] | None = None  # anyone speaks
    voices: list[list[Span]] | None = None  # each given voice speaks, or may
    matches: "list[Match]" = field(default_factory=list)  # whether each given voice is there at all
    model: str | None = None  # the speaker model that said so
    removed: list[Span] = field(default_factory=list)  # loud sound, such as a jingle, was taken out
    noise: list[Span] = field(default_factory=list)  # taken as noise alone
    groups: list[tuple[int, ...]] = field(default_factory=list)  # channels, from 0, that were cleaned together
    hum: list[float] = field(default_factory=list)  # Hz: the fundamental of each hum or whine that was subtracted
    rumble: bool = False  # an offset or rumble outweighed the rest, and was subtracted

    @property
    def voice_seconds(self) -> list[float] | None:
        """How long each given voice speaks."""
        return None if self.voices is None else [total(spans) for spans in self.voices]

    @property
    def voice_missing(self) -> bool:
        """True where voices were given and there is speech, but none of it is theirs."""
        absent = [match.verdict == "absent" for match in self.matches]
        return bool(absent) and all(absent) and total(self.speech or []) >= LEAST_SPEECH

    def add_hum(self, hertz: float) -> None:
        """Note a hum, unless it is a known one that has drifted."""
        if all(abs(hertz - known) > SAME_HUM * known for known in self.hum):
            self.hum = sorted([*self.hum, round(hertz, 1)])

    def merge(self, parts: Sequence["Findings"]) -> None:
        """Take what a method found in each group of channels. Someone speaks if they do in any."""
        if parts[0].speech is not None:
            self.speech = covered([part.speech or [] for part in parts])
        if parts[0].voices is not None:
            self.voices = [covered(each) for each in zip(*(part.voices or [] for part in parts), strict=True)]
        self.matches = [
            min(each, key=lambda match: (match.verdict == "absent", -match.score))
            for each in zip(*(part.matches for part in parts), strict=False)
        ]
        self.model, self.removed = parts[0].model, covered([part.removed for part in parts])
        self.noise = covered([part.noise for part in parts], len(parts))


def covered(lists: Sequence[list[Span]], times: int = 1) -> list[Span]:
    """The spans that at least `times` of these lists cover."""
    starts, ends = np.sort(np.reshape([span for spans in lists for span in spans], (-1, 2)), axis=0).T
    edges = np.union1d(starts, ends)
    depth = np.searchsorted(starts, edges, "right") - np.searchsorted(ends, edges, "right")
    return [(start, end) for start, end in edges[runs(depth >= times)].tolist()]


def total(spans: list[Span]) -> float:
    """The summed length of spans, in seconds."""
    return sum(end - start for start, end in spans)


def add_spans(spans: list[Span], frames: NDArray[np.bool_], window: Window, stft: Stft, rate: int) -> None:
    """Add each run of a window's marked frames, as far as it lies in the core, to the recording's spans."""
    samples = np.clip(runs(frames) * stft.hop - (stft.size - stft.hop) // 2, window.core.start, window.core.stop)
    for start, end in ((window.start + samples) / rate).tolist():
        if start < end:
            spans.append((spans.pop()[0] if spans and spans[-1][1] == start else start, end))
