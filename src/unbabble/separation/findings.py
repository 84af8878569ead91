"""What `separate` learns about a recording, as data. Channels and voices count from 0."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

Kind = Literal["instantaneous", "room"]


@dataclass(frozen=True)
class Unused:
    """A channel that was left out. A surplus one is sound, but others differ more."""

    channel: int
    reason: Literal["silent", "steady noise", "copy", "surplus"]
    original: int | None = None  # of a copy


@dataclass(frozen=True, eq=False)
class Findings:
    kind: Kind  # how the voices were mixed
    reference: int  # the channel whose level and timing the voices have
    unused: Sequence[Unused] = ()
    panned_away: Mapping[int, int] = field(default_factory=dict)  # voice -> the other channel whose level it has
