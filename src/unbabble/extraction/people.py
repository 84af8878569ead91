"""Voices made from the people found in a recording, so that nobody needs to find a sample."""

from collections.abc import Iterable, Sequence

import numpy as np

from unbabble.dsp.arrays import Floats, dilated, runs
from unbabble.dsp.resample import resample
from unbabble.dsp.source import Source, spans
from unbabble.extraction.enrolment import joined_smoothly
from unbabble.extraction.findings import Span
from unbabble.extraction.voice import MAX_VOICE_RATE, Voice
from unbabble.speakers import Diarization, diarize_source
from unbabble.speakers.hearing import STEP_SECONDS

LEAST_SECONDS = 1.5
USUAL_SECONDS = 30
SHARE_WEIGHT = 0.5  # in choosing the main voice, ten times the speech counts as 5 dB


def voices_of(
    source: Source, found: Diarization, people: Iterable[int], seconds: float = USUAL_SECONDS
) -> dict[int | None, Voice]:
    """A voice for each of these people who speaks alone for long enough, from one pass over the recording."""
    wanted = {person: found.alone(person, seconds) for person in people}
    enough = {person: own for person, own in wanted.items() if sum(end - start for start, end in own) >= LEAST_SECONDS}
    made = dict(zip(enough, _cut(source, list(enough.values())), strict=True))
    return {person: voice for person, voice in made.items() if voice}


def main_voice_of(source: Source) -> Voice | None:
    """The person in front: who is loudest, and speaks most. None if nobody speaks."""
    found = diarize_source(source)
    hearing, speech = found.hearing, found.hearing.speech > 0.5
    if found.people and not found.crowded:
        levels = [hearing.power[own].mean() * own.sum() ** SHARE_WEIGHT for own in found.active]
        person = int(np.argmax(levels))
        if voice := voices_of(source, found, [person]).get(person):
            return voice
    if not speech.any():
        return None
    # Where others talk all the while, the loudest moments are the purest.
    loud = dilated(speech & (hearing.power >= np.percentile(hearing.power[speech], 70)), 1)
    loud &= np.cumsum(loud) * STEP_SECONDS <= USUAL_SECONDS
    return _cut(source, [(runs(loud) * STEP_SECONDS).tolist()])[0]


def _cut(source: Source, spans_of_each: Sequence[Sequence[Span]]) -> list[Voice | None]:
    """One channel is taken, the loudest, since a mix of them can cancel."""
    times = sorted((span, k) for k, own in enumerate(spans_of_each) for span in own)
    bounds = [(round(start * source.rate), round(end * source.rate)) for (start, end), _ in times]
    pieces: list[list[Floats]] = [[] for _ in spans_of_each]
    if bounds:
        for (_, k), piece in zip(times, spans(source.blocks("Reading speech"), bounds), strict=True):
            pieces[k].append(piece)
    rate, voices = min(source.rate, MAX_VOICE_RATE), []
    for own in pieces:
        channel = int(np.sum([piece.var(axis=1) * piece.shape[1] for piece in own], axis=0).argmax())
        audio = joined_smoothly([resample(piece[channel], source.rate, rate) for piece in own], rate)
        voices.append(Voice(audio, rate) if len(audio) >= rate and audio.any() else None)
    return voices
