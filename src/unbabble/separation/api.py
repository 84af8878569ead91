"""The public calls for recordings."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from numbers import Integral
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from unbabble.dsp.arrays import Floats, as_channels, check_method, check_rate
from unbabble.dsp.pool import serial_blas
from unbabble.dsp.result import Result, Shape
from unbabble.dsp.source import ArraySource, Source
from unbabble.errors import UnbabbleError
from unbabble.separation.findings import Findings
from unbabble.separation.instantaneous.directions import MAX_SPEAKERS
from unbabble.separation.methods import split
from unbabble.separation.setup import Setup, find_setup
from unbabble.separation.split import Blocks
from unbabble.separation.stretches import STAGE

if TYPE_CHECKING:
    from unbabble.extraction import Voice

METHODS = ("auto", "iva", "kurtosis")
MOST_BY_SOUND = 32


def separate(audio: ArrayLike, rate: int, speakers: int | None = None, method: str = "auto") -> Floats:
    """Split a recording into (speakers, samples), each voice as the first live microphone hears it.

    Args:
        audio: (microphones, samples) that each hear everybody, or (samples,) from one.
        rate: Samples per second.
        speakers: How many voices there are: up to 8, or 32 on one microphone. Left out, they are counted.
        method: "auto" is the best for any mixture. "iva" is quicker in rooms, and needs a microphone per voice.
            "kurtosis" is De Leon and Ma's, for instantaneous mixtures whose gains may change.
    """
    voices = voices_of(separate_source(ArraySource(as_channels(audio), check_rate(rate)), speakers, method))
    return np.pad(voices, ((0, speakers - len(voices)), (0, 0))) if speakers and speakers > len(voices) else voices


def voices_of(result: Result[Findings]) -> Floats:
    """The (voices, samples) of a result."""
    voices, done = np.empty((len(result.shapes), result.shapes[0].samples), np.float32), [0] * len(result.shapes)
    for voice, block in result.render():
        voices[voice, done[voice] : done[voice] + block.shape[1]] = block[0]
        done[voice] += block.shape[1]
    return voices


def separate_source(
    source: Source, speakers: int | None = None, method: str = "auto", voices: "Mapping[str, Voice] | None" = None
) -> Result[Findings]:
    """`separate` for a recording of any length: one mono track per voice, whose blocks come in step.

    Where people are told apart by their sound, `Findings.diarization` says which of them are the `voices`.
    """
    check_method(method, METHODS)
    speakers = check_speakers(speakers, MOST_BY_SOUND)
    if source.channels == 1:
        return _by_sound(Findings("one microphone", 0, source), speakers, method, voices)
    with serial_blas():
        setup = find_setup(source, speakers)
        if not setup.mics.chosen:
            return _silence(setup, speakers or 1)
        if setup.mics.channels == 1 or (method == "auto" and setup.centred):
            return _by_sound(setup.findings("one microphone"), speakers, method, voices)
        return by_place(setup, check_speakers(speakers), method)


def count_talkers(source: Source) -> int:
    """From how many places people speak. One microphone, or copies of it, gives 1."""
    with serial_blas():
        setup = find_setup(source, None)
        return split(setup.mics, setup.patches, None, "auto")[1].count if setup.has_places else 1


def check_speakers(speakers: int | None, most: int = MAX_SPEAKERS) -> int | None:
    """Return the number of voices as an integer, or refuse it."""
    if speakers is not None and (not isinstance(speakers, Integral) or not 1 <= speakers <= most):
        raise UnbabbleError(
            f"the number of speakers is {speakers!r}; give a whole number from 1 to {MAX_SPEAKERS}, "
            f"or to {MOST_BY_SOUND} for a recording from one microphone"
        )
    return None if speakers is None else int(speakers)


def _tracks(count: int, blocks: Blocks, findings: Findings) -> Result[Findings]:
    """One mono track for each row of the blocks."""

    def render() -> Iterator[tuple[int, Floats]]:
        return ((voice, block[voice : voice + 1]) for block in blocks() for voice in range(count))

    return Result([Shape.of(findings.mixture)] * count, render, findings)


def _silence(setup: Setup, count: int) -> Result[Findings]:
    def blocks() -> Iterator[Floats]:
        return (np.zeros((count, block.shape[1]), np.float32) for block in setup.source.blocks(STAGE))

    return _tracks(count, blocks, setup.findings("instantaneous"))


def _by_sound(
    findings: Findings, speakers: int | None, method: str, voices: "Mapping[str, Voice] | None"
) -> Result[Findings]:
    if method != "auto":
        raise UnbabbleError(
            f"the method {method} needs two or more microphones, and this recording has the sound of one; "
            "leave the method at auto"
        )
    from unbabble.separation.one_microphone import separate_one_microphone

    result = separate_one_microphone(findings.mixture, speakers, voices)
    return Result(result.shapes, result.render, replace(findings, diarization=result.findings))


def by_place(setup: Setup, speakers: int | None, method: str) -> Result[Findings]:
    """Separate two or more microphones."""
    kind, voices = split(setup.mics, setup.patches, speakers, method)
    findings = replace(setup.findings(kind), panned_away=voices.panned_away, other_sources=voices.other_sources)
    blocks = voices.blocks
    if setup.plan:
        from unbabble.separation.stand_ins import through_outages

        blocks = through_outages(setup.source, setup.plan, setup.mics, findings.mixture, voices.count, blocks)
    return _tracks(voices.count, blocks, findings)
