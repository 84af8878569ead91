"""Who speaks when."""

import functools
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from unbabble.dsp.arrays import Floats, bridged, dilated, runs
from unbabble.dsp.pool import serial_blas
from unbabble.dsp.source import Source
from unbabble.errors import UnbabbleError
from unbabble.speakers.clustering import Cluster, cluster
from unbabble.speakers.decoding import decode
from unbabble.speakers.embedders import Sample, best_models
from unbabble.speakers.hearing import STEP_SECONDS, Hearing, hear
from unbabble.speakers.verification import Match, likeness, match

Flags = NDArray[np.bool_]

MAX_SPEAKERS = 32
SPEECH_FROM, OVERLAP_FROM = 0.5, 0.35
LONGEST_PAUSE, SHORTEST_TURN = 7, 3  # steps
LONGEST_SILENCE = 12  # steps within a turn, if nobody else speaks; the segmentation model spans these by itself
NEIGHBOUR_STEPS, NEIGHBOUR_BONUS = 8, 0.05  # an overlap is likeliest to be with whoever speaks just before or after
LAUGH_STEPS = 12  # from speech, within which a laugh or a breath is part of a turn
LEAST_TO_MATCH = 1.0  # seconds
CROWDED = 0.35  # the share of speech that is overlap


class Turn(NamedTuple):
    """One person speaks from `start` to `end`, in seconds."""

    start: float
    end: float
    speaker: str


@dataclass(frozen=True, eq=False)
class Diarization:
    """People are numbered in the order in which they first speak. Arrays have a column per step of `STEP_SECONDS`."""

    seconds: float
    hearing: Hearing
    people: list[Cluster]
    active: Flags  # (people, steps)
    nearest: NDArray[np.intp]  # the main speaker or, in a pause, the one nearest in time
    lead: Floats  # (people, steps): each person's evidence, less that of the main speaker
    matches: dict[str, Match] = field(default_factory=dict)  # by the name of each voice given

    @property
    def model(self) -> str:
        """The name of the speaker model."""
        return self.hearing.models.speaker.name

    @functools.cached_property
    def names(self) -> list[str]:
        """The name of the voice that each person was found to be, or else `speaker_1` and so on."""
        known = {found.person: name for name, found in self.matches.items()}
        spare = (name for k in itertools.count(1) if (name := f"speaker_{k}") not in self.matches)
        return [known[k] if k in known else next(spare) for k in range(len(self.people))]

    @property
    def turns(self) -> list[Turn]:
        spoken = zip(self.names, self.active, strict=True)
        return sorted(Turn(start, end, name) for name, flags in spoken for start, end in self.spans(flags))

    def spans(self, flags: Flags) -> list[tuple[float, float]]:
        """The runs of these steps, in seconds."""
        return [(start, end) for start, end in np.minimum(runs(flags) * STEP_SECONDS, self.seconds).round(3).tolist()]

    def any_of(self, people: Sequence[int]) -> Flags:
        """The steps in which one of these people speaks."""
        return np.asarray(self.active[list(people)].any(axis=0))

    def any_but(self, people: Sequence[int]) -> Flags:
        return self.any_of([k for k in range(len(self.people)) if k not in people])

    def alone(self, person: int, seconds: float) -> list[tuple[float, float]]:
        """Up to about so many seconds in which only this person speaks, from their longest such stretches."""
        others = dilated(self.any_but([person]), 2)
        found = self.spans(self.active[person] & ~others & ~self.hearing.laughing)
        found.sort(key=lambda span: span[0] - span[1])
        before = itertools.accumulate((end - start for start, end in found), initial=0.0)
        return sorted(
            (a, min(b, a + seconds - sum)) for (a, b), sum in zip(found, before, strict=False) if sum < seconds
        )

    @property
    def crowded(self) -> bool:
        """Whether people speak at once so much that few are heard alone."""
        return bool(self.hearing.overlap.sum() > CROWDED * self.hearing.speech.sum() + 1)

    @property
    def alike(self) -> bool:
        """Whether the people are as good as one, as they may be where their number was given."""
        return len(cluster(self.hearing.segments, self.hearing.models.speaker, None)) == 1

    @property
    def changes(self) -> Floats:
        """How often the floor passes between each two people, either way."""
        order = self.nearest[self.active.any(axis=0)]
        changes = np.zeros((len(self.people),) * 2, np.float32)
        np.add.at(changes, (order[:-1], order[1:]), order[:-1] != order[1:])
        return changes + changes.T

    def match(self, sample: Sample) -> Match:
        """Which of the people this is."""
        model = self.hearing.models.speaker
        found = match(likeness(sample, self.people, model), self.changes, model, crowded=self.crowded)
        return (
            replace(found, verdict="unsure") if found.verdict == "absent" and self.resembling(sample).any() else found
        )

    def resembling(self, sample: Sample) -> Flags:
        """The steps of segments that match by themselves: someone who says little may have joined another's cluster."""
        model, flags = self.hearing.models.speaker, np.zeros(self.active.shape[1], bool)
        segments = [segment for segment in self.hearing.segments if segment.seconds >= LEAST_TO_MATCH]
        if segments:
            cosines = (model.of_sample(sample) @ np.stack([segment.embedding for segment in segments]).T).max(axis=0)
            for segment in itertools.compress(segments, cosines >= model.thresholds["found"]):
                flags[segment.steps] = True
        return bridged(flags, LONGEST_PAUSE)


def diarize_source(
    source: Source, speakers: int | None = None, voices: Mapping[str, Sample] | None = None
) -> Diarization:
    """By sound alone, for a recording of any length."""
    if speakers is not None and speakers not in range(1, MAX_SPEAKERS + 1):
        raise UnbabbleError(f"the number of speakers is {speakers!r}; give a whole number from 1 to {MAX_SPEAKERS}")
    with serial_blas():
        hearing = hear(source, best_models())
        return with_matches(arrange(hearing, source.samples / source.rate, speakers and int(speakers)), voices)


def with_matches(found: Diarization, voices: Mapping[str, Sample] | None) -> Diarization:
    return replace(found, matches=_one_each({name: found.match(voice) for name, voice in (voices or {}).items()}))


def arrange(hearing: Hearing, seconds: float, count: int | None) -> Diarization:
    """From what was heard to people and their turns."""
    people, length = cluster(hearing.segments, hearing.models.speaker, count), len(hearing.speech)
    speech = hearing.speech > SPEECH_FROM
    steps = np.flatnonzero(speech | hearing.laughing & dilated(speech, LAUGH_STEPS))
    if not people:
        nobody = np.zeros((0, length), np.float32)
        return Diarization(seconds, hearing, [], nobody > 0, np.zeros(length, np.intp), nobody)
    main, evidence = decode(hearing, people, steps)
    order = list(dict.fromkeys(main.tolist()))  # by first turn; decoding may have left someone with none
    people, main, evidence = (
        [people[k] for k in order],
        np.argsort(order)[np.unique_inverse(main)[1]],
        evidence[:, order],
    )
    active, lead = np.zeros((len(people), length), bool), np.zeros((len(people), length), np.float32)
    active[main, steps], lead[:, steps] = True, evidence.T - evidence[np.arange(len(steps)), main]
    nearest = main[np.searchsorted((steps[1:] + steps[:-1]) / 2, np.arange(length))]
    if len(people) > 1:
        _add_second_speakers(active, lead, runs((hearing.overlap > OVERLAP_FROM) & active.any(axis=0)))
    if not hearing.models.segmentation:
        for start, stop in runs(np.asarray(~active.any(axis=0))).tolist():
            if start and stop < length and stop - start <= LONGEST_SILENCE:
                active[:, start:stop] = (active[:, start - 1] & active[:, stop])[:, None]
    return Diarization(seconds, hearing, people, np.stack([whole_turns(flags) for flags in active]), nearest, lead)


def _add_second_speakers(active: Flags, lead: Floats, overlaps: Sequence[Sequence[int]] | NDArray[np.intp]) -> None:
    mains = active.copy()
    for start, stop in overlaps:
        beside = mains[:, max(0, start - NEIGHBOUR_STEPS) : stop + NEIGHBOUR_STEPS].any(axis=1)
        odds = lead[:, start:stop].mean(axis=1) + NEIGHBOUR_BONUS * beside
        active[np.where(mains[:, start:stop], -np.inf, odds[:, None]).argmax(axis=0), np.arange(start, stop)] = True


def whole_turns(flags: Flags) -> Flags:
    """With short pauses filled in, and then the briefest turns left out, unless that is all there is."""
    whole = bridged(flags, LONGEST_PAUSE)
    for start, stop in runs(whole):
        whole[start:stop] = stop - start >= SHORTEST_TURN
    return whole if whole.any() else flags


def _one_each(matches: dict[str, Match]) -> dict[str, Match]:
    """A person whom two voices claim goes to the likest."""
    claims = {found.person: name for name, found in sorted(matches.items(), key=lambda item: item[1].score)}
    return {
        name: found
        if found.person is None or claims[found.person] == name
        else replace(found, verdict="unsure", person=None)
        for name, found in matches.items()
    }
