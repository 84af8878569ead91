"""One sound track of a file, as a source of blocks and as the model for what is written from it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from unbabble.dsp.arrays import Floats
from unbabble.errors import UnbabbleError
from unbabble.media.formats import Depth
from unbabble.media.labels import Labels
from unbabble.media.stored import Stored
from unbabble.media.timeline import Drift


@dataclass(frozen=True, eq=False)
class Recording:
    """A track that was decoded to its end once, so that its length is exact and its samples are finite."""

    stored: Stored
    name: str  # "talk.wav", or "talk.mov, track 2" in a file with several
    track: int  # from 0, among the file's sound tracks
    tracks: int
    is_default: bool  # the track that a player starts with
    rate: int
    channels: int
    samples: int
    peak: float
    powers: tuple[float, ...]  # each channel's variance
    depth: Depth
    codec: str
    bit_rate: int  # 0 where unknown
    layout: str  # FFmpeg's name for the channels
    origins: Sequence[float]  # the first sample's time on the file's clock, and on each clock that follows it
    drift: Drift | None
    has_picture: bool  # video, as opposed to cover art
    tags: dict[str, str]
    labels: Labels = field(repr=False)
    notes: list[str]  # damage that was found
    decode: Callable[[], Iterator[Floats]] = field(repr=False)

    @property
    def path(self) -> Path:
        return self.stored.path

    @property
    def seconds(self) -> float:
        return self.samples / self.rate

    @property
    def start(self) -> float:
        """Seconds from the file's zero to the first sample."""
        return self.origins[0]

    def blocks(self, stage: str = "") -> Iterator[Floats]:
        """Yield read-only (channels, any length) blocks."""
        left = self.samples
        for block in self.decode():
            yield block[:, :left]
            left -= block.shape[1]
            if left <= 0:
                return
        raise UnbabbleError(f"{self.path} changed while it was being read; try again when it is complete")

    def pick(self, channels: Sequence[int]) -> Self:
        """Only these channels, counted from 0."""
        if (picked := list(channels)) == list(range(self.channels)):
            return self
        return replace(
            self,
            channels=len(picked),
            powers=tuple(self.powers[k] for k in picked),
            layout=f"{len(picked)} channels",
            bit_rate=self.bit_rate * len(picked) // self.channels,
            labels=self.labels.for_other_channels(),
            decode=lambda: (block[picked] for block in self.decode()),
        )

    def sound_only(self) -> Self:
        """The model for a file of new sound, which takes neither the picture nor the other tracks."""
        return replace(self, has_picture=False, tracks=1)

    def on_timeline_of(self, first: "Recording") -> Self:
        """The model for this sound once it is moved onto the clock of `first`. An editor places it by its tags."""
        if first is self:
            return self.sound_only()
        tags = {key: value for key, value in self.tags.items() if key != "time_reference"}
        reference = first.tags.get("time_reference", "")
        place = int(reference) % 2**64 if reference.isdecimal() else None
        if place is not None:
            tags["time_reference"] = reference
        labels = self.labels.on_timeline_of(first.labels, place)
        return replace(self.sound_only(), rate=first.rate, tags=tags, labels=labels)
