"""What `separate` learns about a recording, as data. Channels and voices count from 0."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from unbabble.dsp.source import Source

if TYPE_CHECKING:
    from unbabble.speakers import Diarization

Kind = Literal["instantaneous", "room", "one microphone"]


@dataclass(frozen=True)
class Unused:
    """A channel that was left out. A surplus one is sound, but others differ more. A brief one is mostly dead."""

    channel: int
    reason: Literal["silent", "steady noise", "copy", "surplus", "brief"]
    original: int | None = None  # of a copy


@dataclass(frozen=True)
class Outage:
    """A time, in seconds, in which a channel was dead while others heard sound."""

    channel: int
    start: float
    end: float


@dataclass(frozen=True, eq=False)
class Findings:
    kind: Kind  # how the voices were mixed
    reference: int  # the channel whose level and timing the voices have
    mixture: Source  # the mono sound that was split: the reference with its stand-ins, or the middle of stereo
    unused: Sequence[Unused] = ()
    panned_away: Mapping[int, int] = field(default_factory=dict)  # voice -> the other channel whose level it has
    other_sources: int = 0  # that were counted, but hold no speech and have no track
    outages: Sequence[Outage] = ()
    one_microphone_seconds: float = 0.0  # for which outages left the voices to be told apart by their sound alone
    diarization: "Diarization | None" = None  # of one microphone, with a person for each track
