"""Who speaks when, by where people are as well as by how they sound."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from unbabble import speakers as by_sound
from unbabble.dsp.arrays import as_channels, check_rate
from unbabble.dsp.loudness import STEP
from unbabble.dsp.pool import serial_blas
from unbabble.dsp.source import ArraySource, Source
from unbabble.errors import UnbabbleError
from unbabble.mixing.activity import Levels, find_activity
from unbabble.separation.api import by_place
from unbabble.separation.instantaneous.directions import MAX_SPEAKERS
from unbabble.separation.setup import find_setup
from unbabble.speakers import Diarization, Turn
from unbabble.speakers.embedders import Sample
from unbabble.speakers.placed import with_turns


def diarize(
    audio: ArrayLike, rate: int, speakers: int | None = None, voices: Mapping[str, Sample] | None = None
) -> list[Turn]:
    """Say who speaks when. Turns come in the order of their starts, and may overlap.

    Args:
        audio: (samples,) or (channels, samples). With several microphones, people's places are used too.
        rate: Samples per second.
        speakers: How many people speak. They are counted if this is not given.
        voices: A `Voice` by name. The turns of a person who is found to be that voice carry the name.
    """
    for name, voice in (voices or {}).items() if isinstance(voices, Mapping | None) else [(None, None)]:
        if not isinstance(name, str) or not hasattr(voice, "audio"):
            raise UnbabbleError('voices must map names to voices; give, say, {"Ann": unbabble.Voice.load("ann.voice")}')
    return diarize_source(ArraySource(as_channels(audio), check_rate(rate)), speakers, voices).turns


def diarize_source(
    source: Source, speakers: int | None = None, voices: Mapping[str, Sample] | None = None
) -> Diarization:
    """`diarize` for a recording of any length, with all that was found."""
    found = by_sound.diarize_source(source, speakers, voices)
    if source.channels == 1 or not found.people or not 1 < (speakers or 2) <= MAX_SPEAKERS:
        return found
    with serial_blas():
        setup = find_setup(source, speakers)
        if not setup.has_places:
            return found
        separation = by_place(setup, None, "auto")
        places, room = len(separation.shapes), separation.findings.kind == "room"
        # Like voices that take turns seem to be one person who moves.
        if speakers and places != speakers and room and (places > 1 or found.alike):
            separation, places = by_place(setup, speakers, "auto"), speakers
        # A desk may put several people in one place, as a recorded call does with its far end.
        if places == 1 or places != (speakers or places) or (not room and len(found.people) > places):
            return found
        levels = [Levels(source.rate) for _ in range(places)]
        for k, block in separation.render():
            levels[k].push(block[0])
        powers = np.array([each.powers for each in levels])
        return with_turns(found, find_activity(powers, np.ones(powers.shape, bool)).speaks, STEP, voices)
