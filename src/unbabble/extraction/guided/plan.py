"""Before a recording is cleaned: which of its people are the wanted voices, and when only the others speak."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from unbabble.dsp.arrays import Floats, dilated, moving_mean
from unbabble.dsp.source import Source
from unbabble.extraction.findings import Findings
from unbabble.extraction.guided.enrolled import enrolled
from unbabble.extraction.people import voices_of
from unbabble.extraction.voice import Voice
from unbabble.models.guided.features import Guidance
from unbabble.speakers import Diarization, diarize_source
from unbabble.speakers.hearing import STEP_SECONDS

TAIL_STEPS = 24  # a stranger's breath and echo, to each side of their speech
GUARD_STEPS = 1  # kept to each side of a wanted person's speech
DOUBT_STEPS, DOUBT = 4, -0.05  # a wanted person whose evidence comes this near the speaker's may be the speaker
OVERLAP_WEIGHT = 0.5  # of the speaker models' word on overlap, beside the network's own
SONG_STEPS, SONG_FROM = 24, 0.1  # a song has words, so it is wordless only now and then
OWN_SECONDS = 12  # of a person's turns, to guide the network with


@dataclass(frozen=True, eq=False)
class Plan:
    """Arrays have an entry per step of `STEP_SECONDS`."""

    guides: list[Guidance]
    unwanted: Floats  # 1 where only strangers speak
    overlap: Floats  # the logit that two speak at once
    veto: float  # nothing is silenced where the guided network's logit of a stranger is lower

    def at(self, seconds: NDArray[np.float64]) -> tuple[Floats, Floats]:
        """`unwanted` and `overlap` at these times."""
        first, last = (int(time / STEP_SECONDS) for time in (seconds[0], seconds[-1]))
        near = slice(max(0, min(first, len(self.unwanted)) - 1), last + 2)
        steps = np.arange(len(self.unwanted))[near] + 0.5
        one, other = (np.interp(seconds / STEP_SECONDS, steps, x[near]) for x in (self.unwanted, self.overlap))
        return one.astype(np.float32), other.astype(np.float32)


def make_plan(source: Source, voices: Sequence[Voice], findings: Findings) -> Plan:
    found = diarize_source(source)
    findings.model, findings.matches = found.model, [found.match(voice) for voice in voices]
    theirs = [
        found.any_of(match.maybe) | found.resembling(voice)
        for voice, match in zip(voices, findings.matches, strict=True)
    ]
    findings.voices = [found.spans(steps) for steps in theirs]
    sure = [match.person for match in findings.matches if match.person is not None and len(found.people) > 1]
    own = voices_of(
        source, found, [] if found.crowded else sure, OWN_SECONDS
    )  # same microphone, same room: a better guide than any sample
    guides = [
        enrolled(own.get(match.person) or voice, lookahead=True)
        for voice, match in zip(voices, findings.matches, strict=True)
    ]
    wanted = sorted({person for match in findings.matches for person in match.maybe})
    overlap = np.clip(found.hearing.overlap, 0.02, 0.98)
    return Plan(
        guides,
        _unwanted(found, wanted, np.logical_or.reduce(theirs)),
        OVERLAP_WEIGHT * np.log(overlap / (1 - overlap)),
        found.hearing.models.speaker.thresholds["veto"],
    )


def _unwanted(found: Diarization, wanted: list[int], keep: NDArray[np.bool_]) -> Floats:
    # A laugh or a song tells little of whose it is.
    keep = keep | found.hearing.laughing | (moving_mean(found.hearing.wordless, SONG_STEPS) > SONG_FROM)
    if wanted:
        nearness = np.where(found.active.any(axis=0), found.lead[wanted].max(axis=0), -0.3)
        keep |= moving_mean(nearness + np.float32(0.3), DOUBT_STEPS) - 0.3 > DOUBT
    theirs = dilated(found.any_but(wanted), TAIL_STEPS) & ~np.isin(found.nearest, wanted)
    return (theirs & ~dilated(keep, GUARD_STEPS)).astype(np.float32)
