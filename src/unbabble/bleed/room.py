"""Cleaning tracks that share sound, a window at a time.

The bleed is found on a common timeline and subtracted on each track's own, so no owner's voice is resampled.
"""

from collections.abc import Iterator, Mapping

import numpy as np

from unbabble.bleed.canceller import Canceller
from unbabble.bleed.plan import Findings
from unbabble.dsp.arrays import Floats, runs
from unbabble.dsp.pool import side_by_side
from unbabble.dsp.source import Source, fade_from, spans
from unbabble.sync.clock import Placement

STAGE = "Removing bleed"
MAX_RATE = 48_000  # sound above 24 kHz is left as it is
WINDOW = 64  # seconds learnt from at a time
LEAST_WINDOW = 16
WINDOW_SAMPLES = 8_000_000  # over all channels: many tracks get shorter windows, which bounds memory
CONTEXT = 2  # seconds on both sides of a window
FADE = 0.1  # seconds over which one window's result gives way to the next
MUTED = 64  # zeros in a row that mark a gate or an edit


class Room:
    """`people` gives, for each of `tracks`, the one that speaks for its owner. The keys are the tracks' numbers."""

    def __init__(self, tracks: Mapping[int, Source], people: Mapping[int, int], findings: Findings) -> None:
        self.tracks = tracks
        self.rate = min(max(track.rate for track in tracks.values()), MAX_RATE)
        self.places = {k: Placement(findings.clocks[k], track.rate, self.rate) for k, track in tracks.items()}
        self.people = sorted(set(people.values()))
        owners: list[int] = []
        voices = []
        for k, track in tracks.items():
            if people[k] == k:
                voices.append(len(owners) + findings.alignments[k].channel)
            owners += [self.people.index(people[k])] * track.channels
        delays = np.array([[findings.delays.get((i, j), 0.0) for j in self.people] for i in self.people])
        self.canceller = Canceller(self.rate, owners, voices, delays)

    def clean(self, strength: float) -> Iterator[tuple[int, Floats]]:
        """Yield (track, block), each track's blocks in order."""
        cuts, context, fade = self._cuts(), CONTEXT * self.rate, int(FADE * self.rate)
        first, last = cuts[0] - fade, cuts[-1] + fade
        bounds = [(max(cuts[n] - context, first), min(cuts[n + 1] + context, last)) for n in range(len(cuts) - 1)]
        readers = {
            k: spans(track.blocks(STAGE), [self.places[k].reach(*bound) for bound in bounds])
            for k, track in self.tracks.items()
        }
        done = dict.fromkeys(self.tracks, 0)
        tails: dict[int, Floats] = {}

        def finish(n: int, k: int, heard: Floats, bleed: Floats) -> Floats:
            (start, stop), place, samples = bounds[n], self.places[k], self.tracks[k].samples
            if n:
                fade_from(tails[k], bleed[:, cuts[n] - start :])
            tails[k] = bleed[:, cuts[n + 1] - start :][:, :fade].copy()
            low, high = done[k], samples if n == len(bounds) - 1 else min(place.own(cuts[n + 1]), samples)
            if low >= high:
                return heard[:, :0]
            own, done[k] = heard[:, low - place.reach(start, stop)[0] :][:, : high - low], high
            return _subtract(own, place.off_timeline(bleed, start, low, high), strength)

        def window(n: int) -> list[Floats]:
            heard = {k: next(reader) for k, reader in readers.items()}
            moved = side_by_side(lambda k: self.places[k].onto_timeline(heard[k], *bounds[n]), list(heard))
            self.canceller.keep_bleed([channel for bleed in moved for channel in bleed])
            bleeds = dict(zip(heard, moved, strict=True))
            del moved  # so that each is freed as soon as it is used
            return side_by_side(lambda k: finish(n, k, heard.pop(k), bleeds.pop(k)), list(heard))

        for n in range(len(bounds)):
            yield from ((k, block) for k, block in zip(self.tracks, window(n), strict=True) if block.size)

    def _cuts(self) -> list[int]:
        """Where the windows meet, on a timeline that spans every track."""
        ends = [self.places[k].clock.to_timeline([0, track.samples / track.rate]) for k, track in self.tracks.items()]
        begin, end = int(np.floor(np.min(ends) * self.rate)), int(np.ceil(np.max(ends) * self.rate))
        channels = sum(track.channels for track in self.tracks.values())
        count = -(-(end - begin) // min(WINDOW * self.rate, max(WINDOW_SAMPLES // channels, LEAST_WINDOW * self.rate)))
        return [begin + (end - begin) * n // count for n in range(count + 1)]


def _subtract(audio: Floats, bleed: Floats, strength: float) -> Floats:
    """`audio` less its bleed, with digital silence kept. Overwrites `bleed`."""
    for channel, removed in zip(audio, bleed, strict=True):
        edges = runs(channel == 0)
        for start, stop in edges[edges[:, 1] - edges[:, 0] >= MUTED]:
            removed[start:stop] = 0
    bleed *= np.float32(strength)
    return np.subtract(audio, bleed, out=bleed)
