"""`extract`, for arrays and for any source of blocks."""

import os
import warnings
from collections.abc import Iterator, Sequence
from importlib import import_module
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from unbabble.dsp.arrays import Floats, as_channels, check_method, check_rate, check_strength
from unbabble.dsp.result import Result, Shape
from unbabble.dsp.source import ArraySource, Follower, Source, collect
from unbabble.dsp.stream import FrameStream
from unbabble.errors import UnbabbleError
from unbabble.extraction.enrolment import enroll
from unbabble.extraction.findings import Findings
from unbabble.extraction.recording import extract_groups
from unbabble.extraction.voice import Voice

METHODS = {"auto": "guided", "guided": "guided", "two-step": "two-step"}
MAX_VOICES = 8

VoiceOrPath = Voice | str | os.PathLike[str]
Voices = VoiceOrPath | Sequence[VoiceOrPath] | None


class Method(Protocol):
    """What the package of each method offers."""

    def extract_blocks(self, source: Source, voices: Sequence[Voice], findings: Findings) -> Iterator[Floats]: ...

    def live(self, rate: int, voices: Sequence[Voice], channels: int) -> FrameStream: ...


def load_method(name: str) -> Method:
    """Import a method when it is needed, since enrolling needs none."""
    check_method(name, METHODS)
    return import_module(f"unbabble.extraction.{METHODS[name].replace('-', '_')}")


def as_voices(voice: Voices) -> list[Voice]:
    given = [] if voice is None else list(voice) if isinstance(voice, list | tuple) else [voice]
    if len(given) > MAX_VOICES:
        raise UnbabbleError(f"{len(given)} voices were given; give at most {MAX_VOICES}, or none to keep everyone")
    return [as_voice(each) for each in given]


def as_voice(voice: object) -> Voice:
    """A voice as it is, from its `.voice` file, or enrolled from a recording's file."""
    if isinstance(voice, Voice):
        return voice
    if not isinstance(voice, str | os.PathLike):
        raise UnbabbleError(
            f"a voice must be a Voice or a path, not {type(voice).__name__}; get one from unbabble.enroll or Voice.load"
        )
    if Path(voice).suffix.lower() == ".voice":
        return Voice.load(voice)
    from unbabble.media import read  # PyAV is slow to import

    audio, rate = read(voice)
    try:
        return enroll(audio, rate)
    except UnbabbleError as error:
        raise UnbabbleError(f"{voice}: {error}") from error


def extract_source(
    source: Source, voices: Voices = None, method: str = "auto", strength: float = 1.0, *, main_voice: bool = False
) -> Result[Findings]:
    """`extract` for a recording of any length, in flat memory."""
    wanted, strength, chosen = as_voices(voices), check_strength(strength), load_method(method)
    if main_voice and wanted:
        raise UnbabbleError("both a voice and the main voice were asked for; ask for one of them")
    findings = Findings(METHODS[method])

    def run(group: Source, found: Findings) -> Iterator[Floats]:
        if main_voice:
            from unbabble.extraction.people import main_voice_of

            return chosen.extract_blocks(group, [voice] if (voice := main_voice_of(group)) else [], found)
        return chosen.extract_blocks(group, wanted, found)

    def blocks() -> Iterator[Floats]:
        kept = extract_groups(source, run, findings) if strength else source.blocks("Copying")
        return _blended(source, kept, strength) if 0 < strength < 1 else kept

    return Result.single(Shape.of(source), blocks, findings)


def _blended(source: Source, blocks: Iterator[Floats], strength: float) -> Iterator[Floats]:
    originals = Follower(source)
    for block in blocks:
        original = originals.take(block.shape[1])
        yield original + np.float32(strength) * (block - original)


def extract(
    audio: ArrayLike,
    rate: int,
    voice: Voices = None,
    method: str = "auto",
    strength: float = 1.0,
    *,
    main_voice: bool = False,
) -> Floats:
    """Keep a voice, or with none everyone who speaks in the foreground, and remove the rest.

    Args:
        audio: (samples,) or (channels, samples). The result has the same shape, timing and level.
        rate: Samples per second.
        voice: From `enroll`, or the path of a `.voice` file or of a recording. A list keeps each of its voices.
        method: "auto" or "guided" for the network; "two-step" for Wang and Wu's NMF.
        strength: The share of the unwanted sound to remove, from 0 to 1.
        main_voice: Keep only the person in front, who needs no sample.
    """
    source = ArraySource(as_channels(audio), check_rate(rate))
    extraction = extract_source(source, voice, method, strength, main_voice=main_voice)
    kept = collect(extraction.tracks[0].blocks(), source.channels, source.samples)
    if extraction.findings.voice_missing:
        warnings.warn("the audio holds speech, but none by the given voice, so all of it was removed", stacklevel=2)
    return kept.reshape(np.shape(audio))
