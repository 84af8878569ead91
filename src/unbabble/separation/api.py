"""The public calls for recordings."""

from collections.abc import Iterator
from dataclasses import replace
from numbers import Integral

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

METHODS = ("auto", "iva", "kurtosis")


def separate(audio: ArrayLike, rate: int, speakers: int | None = None, method: str = "auto") -> Floats:
    """Split (microphones, samples) into (speakers, samples), each voice as the first live microphone hears it.

    Args:
        audio: Two or more channels that each hear everybody.
        rate: Samples per second.
        speakers: How many voices there are, up to 8. Left out, they are counted.
        method: "auto" is the best for any mixture. "iva" is quicker in rooms, and needs a microphone per voice.
            "kurtosis" is De Leon and Ma's, for instantaneous mixtures whose gains may change.
    """
    source = ArraySource(as_channels(audio), check_rate(rate))
    return voices_of(separate_source(source, speakers, method))


def voices_of(result: Result[Findings]) -> Floats:
    """The (voices, samples) of a result."""
    voices, done = np.empty((len(result.shapes), result.shapes[0].samples), np.float32), [0] * len(result.shapes)
    for voice, block in result.render():
        voices[voice, done[voice] : done[voice] + block.shape[1]] = block[0]
        done[voice] += block.shape[1]
    return voices


def separate_source(source: Source, speakers: int | None = None, method: str = "auto") -> Result[Findings]:
    """`separate` for a recording of any length: one mono track per voice, whose blocks come in step."""
    check_method(method, METHODS)
    speakers = check_speakers(speakers)
    if source.channels < 2:
        raise one_microphone_error("this recording is mono")
    with serial_blas():
        setup = find_setup(source, speakers)
        return _by_place(setup, speakers, method) if setup.mics.channels > 1 else _nothing_to_split(setup, speakers)


def count_talkers(source: Source) -> int:
    """From how many places people speak. One microphone, or copies of it, gives 1."""
    with serial_blas():
        setup = find_setup(source, None)
        return split(setup.mics, setup.patches, None, "auto")[1].count if setup.mics.channels > 1 else 1


def check_speakers(speakers: int | None) -> int | None:
    """Return the number of voices as an integer, or refuse it."""
    if speakers is not None and (not isinstance(speakers, Integral) or not 1 <= speakers <= MAX_SPEAKERS):
        raise UnbabbleError(f"the number of speakers is {speakers!r}; give a whole number from 1 to {MAX_SPEAKERS}")
    return None if speakers is None else int(speakers)


def one_microphone_error(cause: str) -> UnbabbleError:
    return UnbabbleError(
        f"separate needs two or more microphones, and {cause}; to take a voice out of one, use extract"
    )


def _tracks(count: int, blocks: Blocks, findings: Findings) -> Result[Findings]:
    """One mono track for each row of the blocks."""

    def render() -> Iterator[tuple[int, Floats]]:
        return ((voice, block[voice : voice + 1]) for block in blocks() for voice in range(count))

    return Result([Shape.of(findings.mixture)] * count, render, findings)


def _nothing_to_split(setup: Setup, speakers: int | None) -> Result[Findings]:
    mics, count, findings = setup.mics, speakers or 1, setup.findings("instantaneous")
    if not mics.chosen:
        return _tracks(count, lambda: (np.zeros((count, b.shape[1]), np.float32) for b in mics.blocks(STAGE)), findings)
    if not mics.panned or count > 1:
        raise one_microphone_error(f"only channel {mics.chosen[0] + 1} of this recording has a sound of its own")
    return _tracks(1, lambda: (block * mics.levels for block in mics.blocks(STAGE)), findings)


def _by_place(setup: Setup, speakers: int | None, method: str) -> Result[Findings]:
    kind, voices = split(setup.mics, setup.patches, speakers, method)
    findings = replace(setup.findings(kind), panned_away=voices.panned_away, other_sources=voices.other_sources)
    blocks = voices.blocks
    if setup.plan:
        from unbabble.separation.stand_ins import through_outages

        blocks = through_outages(setup.source, setup.plan, setup.mics, findings.mixture, voices.count, blocks)
    return _tracks(voices.count, blocks, findings)
