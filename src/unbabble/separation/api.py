"""The public calls for recordings. Each method is imported when it is needed, as most of them load numba."""

import functools
from collections.abc import Iterator
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from unbabble.dsp.arrays import Floats, as_channels, check_method, check_rate
from unbabble.dsp.pool import serial_blas
from unbabble.dsp.result import Result, Shape
from unbabble.dsp.source import ArraySource, Source
from unbabble.errors import UnbabbleError
from unbabble.separation.findings import Findings, Kind
from unbabble.separation.instantaneous.directions import ALL_FRAMES, FEW_FRAMES, MAX_SPEAKERS, Patches, is_instantaneous
from unbabble.separation.instantaneous.recording import separate_instantaneous
from unbabble.separation.microphones import Microphones, find_microphones
from unbabble.separation.stretches import STAGE, Blocks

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
    return as_array(separate_source(source, speakers, method))


def as_array(result: Result[Findings]) -> Floats:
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
        mics = find_microphones(source)
        return _separate(mics, speakers, method) if mics.channels > 1 else _nothing_to_split(mics, speakers)


def check_speakers(speakers: int | None) -> int | None:
    """Return the number of voices as an integer, or refuse it."""
    if speakers is not None and (not isinstance(speakers, Integral) or not 1 <= speakers <= MAX_SPEAKERS):
        raise UnbabbleError(f"the number of speakers is {speakers!r}; give a whole number from 1 to {MAX_SPEAKERS}")
    return None if speakers is None else int(speakers)


def check_enough_microphones(method: str, speakers: int, mics: int) -> None:
    """Refuse a job that a demixing matrix cannot do."""
    if speakers > mics:
        raise UnbabbleError(
            f"{method} needs a microphone for each voice, and has {mics} for {speakers}; "
            "check the number of speakers, or separate a recording with the method auto, which needs only two"
        )


def one_microphone_error(cause: str) -> UnbabbleError:
    return UnbabbleError(
        f"separate needs two or more microphones, and {cause}; to take a voice out of one, use extract"
    )


def _tracks(source: Source, count: int, blocks: Blocks, findings: Findings) -> Result[Findings]:
    """One mono track for each row of the blocks."""

    def render() -> Iterator[tuple[int, Floats]]:
        return ((voice, block[voice : voice + 1]) for block in blocks() for voice in range(count))

    return Result([Shape(source.rate, 1, source.samples)] * count, render, findings)


def _nothing_to_split(mics: Microphones, speakers: int | None) -> Result[Findings]:
    source, count = mics.source, speakers or 1
    if not mics.chosen:

        def silence() -> Iterator[Floats]:
            return (np.zeros((count, block.shape[1]), np.float32) for block in source.blocks(STAGE))

        return _tracks(source, count, silence, Findings("instantaneous", 0, mics.unused))
    if not mics.panned or count > 1:
        raise one_microphone_error(f"only channel {mics.chosen[0] + 1} of this recording has a sound of its own")
    findings = Findings("instantaneous", mics.chosen[0], mics.unused)
    return _tracks(source, 1, lambda: (block * mics.levels for block in mics.blocks(STAGE)), findings)


def _separate(mics: Microphones, speakers: int | None, method: str) -> Result[Findings]:
    patches, panned_away = Patches(mics, FEW_FRAMES), dict[int, int]()
    kind: Kind = "instantaneous" if is_instantaneous(mics, patches) else "room"
    blocks: Blocks
    if method == "kurtosis":
        from unbabble.separation.kurtosis import separate_by_kurtosis

        count = speakers or (mics.channels if kind == "room" else Patches(mics, ALL_FRAMES).peaks(None).shape[1])
        blocks = functools.partial(separate_by_kurtosis, mics, count)
    elif method == "iva":
        from unbabble.separation.room.iva import demix
        from unbabble.separation.room.recording import separate_room

        check_enough_microphones(method, speakers or 1, mics.channels)
        count, blocks = separate_room(mics, speakers, demix, quick=mics.sampled_whole)
        check_enough_microphones(method, count, mics.channels)
    elif kind == "room":
        from unbabble.separation.room.recording import separate_room
        from unbabble.separation.room.refinement import refine

        count, blocks = separate_room(mics, speakers, refine)
    else:
        count, blocks, panned_away = separate_instantaneous(mics, patches, speakers)
    return _tracks(mics, count, blocks, Findings(kind, mics.chosen[0], mics.unused, panned_away))
