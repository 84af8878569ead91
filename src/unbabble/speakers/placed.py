"""A diarization whose turns are known from elsewhere, such as the tracks of several microphones."""

import functools
import operator
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from unbabble.dsp.arrays import dilated
from unbabble.speakers.clustering import cluster
from unbabble.speakers.diarization import LONGEST_PAUSE, Diarization, Flags, whole_turns, with_matches
from unbabble.speakers.embedders import Sample
from unbabble.speakers.hearing import STEP_SECONDS


def with_turns(found: Diarization, sounds: Flags, step: float, voices: Mapping[str, Sample] | None) -> Diarization:
    """`found`, but with a person for each row of `sounds` that holds speech. Its columns are `step` seconds long."""
    hearing, steps = found.hearing, np.arange(len(found.hearing.speech))
    columns = np.minimum(((steps + 0.5) * STEP_SECONDS / step).astype(int), sounds.shape[1] - 1)
    spoken = sounds[:, columns] & dilated(np.asarray(found.active.any(axis=0)), LONGEST_PAUSE // 2)
    rows = sorted((whole_turns(flags) for flags in spoken if flags.any()), key=lambda flags: int(flags.argmax()))
    if not rows:
        return found
    active = np.stack(rows)
    shares = active / np.maximum(active.sum(axis=0), 1)
    held = np.stack([shares[:, segment.steps].mean(axis=1) for segment in hearing.segments], axis=1)
    people = []
    for own in held:  # someone who is never heard alone is known by the segment that is most theirs
        segments = [hearing.segments[k] for k in np.flatnonzero((own > 0.5) | (own == own.max()))]
        people.append(
            functools.reduce(operator.add, (cluster([each], hearing.models.speaker, 1)[0] for each in segments))
        )
    heard = np.flatnonzero(active.any(axis=0))
    nearest = active[:, heard].argmax(axis=0)[np.searchsorted((heard[1:] + heard[:-1]) / 2, steps)]
    lead = active.astype(np.float32) - np.float32(1)
    return with_matches(replace(found, people=people, active=active, nearest=nearest, lead=lead), voices)
