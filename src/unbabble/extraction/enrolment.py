"""Making a voice: find the speech in some recordings, and keep a bounded share of each."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from unbabble.dsp.arrays import Floats, as_channels, bridged, check_rate, dilated, runs
from unbabble.dsp.resample import resample
from unbabble.dsp.source import ArraySource, Source, spans
from unbabble.dsp.stft import Analyser, Stft, fast_size
from unbabble.errors import UnbabbleError
from unbabble.extraction.voice import MAX_SECONDS, MAX_VOICE_RATE, Voice

Flags = NDArray[np.bool_]

LEAST_SECONDS = 5.0
LEAD_SECONDS = 0.9  # five seconds of reading may start late and end early by this much
LEAST_SOUNDING = 1.5  # seconds, pauses left out
LONGEST_PAUSE = 1.5  # seconds; a shorter one counts as part of speaking
MARGIN = 0.2  # seconds kept on both sides of speech
FRAME = 0.02
BAND = (200, 3500)  # Hz; above rumble, below hiss
LEAST_RANGE = 5.0  # dB by which speech rises over what lies between its words


@dataclass(frozen=True)
class Speech:
    """Where one recording holds speech."""

    channel: int
    hop: int  # samples per flag
    sounding: Flags


def enroll(audio: ArrayLike, rate: int) -> Voice:
    """Make a voice from 5 s or more of one person's speech, (samples,) or (channels, samples). Silence is skipped."""
    return enroll_sources([ArraySource(as_channels(audio), check_rate(rate))])


def enroll_sources(sources: Sequence[Source]) -> Voice:
    """Make a voice from recordings of any rate and length. They share the minute that a voice can hold."""
    found = [(source, speech) for source in sources if (speech := find_speech(source)).sounding.any()]
    if not found:
        raise UnbabbleError("there is only silence or steady noise to learn a voice from; give 5 s or more of speech")
    spoken = sum(
        bridged(speech.sounding, LONGEST_PAUSE / FRAME).sum() * speech.hop / source.rate for source, speech in found
    )
    sounding = sum(speech.sounding.sum() * speech.hop / source.rate for source, speech in found)
    recorded = sum(source.samples / source.rate for source, _ in found)
    if sounding < LEAST_SOUNDING or spoken < LEAST_SECONDS - LEAD_SECONDS or recorded < LEAST_SECONDS - FRAME:
        seconds = sounding if sounding < LEAST_SOUNDING else min(spoken, recorded, LEAST_SECONDS - 0.1)
        raise UnbabbleError(
            f"there is only {seconds:.1f} s of speech to learn a voice from; give 5 s or more (30 s is better)"
        )

    rate = min(max(source.rate for source, _ in found), MAX_VOICE_RATE)
    kept = [dilated(speech.sounding, round(MARGIN / FRAME)) for _, speech in found]
    lengths = [flags.sum() * speech.hop / source.rate for flags, (source, speech) in zip(kept, found, strict=True)]
    longest = _fair_share(lengths, MAX_SECONDS)
    parts = []
    for (source, speech), flags in zip(found, kept, strict=True):
        flags &= np.cumsum(flags) <= max(1, longest * source.rate / speech.hop)
        parts.append(_gather(source, speech.channel, runs(flags) * speech.hop, rate))
    # A quiet recording must weigh as much as a loud one.
    levels = [float(np.std(part, dtype=np.float64)) for part in parts]
    audio = np.concatenate([part * (levels[0] / level) for part, level in zip(parts, levels, strict=True) if level])
    voice = Voice(audio[: MAX_SECONDS * rate], rate)
    from unbabble.speakers.sample import check_one_person  # numba takes most of a second to import

    check_one_person(voice)
    return voice


def find_speech(source: Source) -> Speech:
    """Mark the frames that stand out from the recording's own floor, in the channel whose level moves most.

    One channel is taken, since a mix of them can cancel.
    """
    hop = fast_size(FRAME * source.rate)
    analyser = Analyser(Stft.hann(2 * hop, hop, power=1), (source.channels,))
    band = slice(*(round(edge * 2 * hop / source.rate) for edge in BAND))
    levels = np.concatenate(
        [np.linalg.norm(analyser.push(block)[..., band], axis=-1) for block in source.blocks("Finding speech")], axis=1
    )[:, 1:]  # the first frame is half empty
    second = round(1 / FRAME)
    if levels.shape[1] < second // 4 or not levels.any():
        return Speech(0, hop, np.zeros(0, bool))
    channel = int(levels.std(axis=1, dtype=np.float64).argmax())
    decibels = 20 * np.log10(levels[channel] + np.float32(1e-30))
    heard = np.sort(decibels[decibels > decibels.max() - 120])  # digital silence says nothing of the floor
    floor, peak = heard[len(heard) // 10], heard[-1 - min(second // 2, len(heard) // 10)]
    threshold = floor + max(LEAST_RANGE / 2, (peak - floor) / 4) if peak - floor >= LEAST_RANGE else np.inf
    return Speech(channel, hop, decibels > max(threshold, peak - 45))


def _fair_share(lengths: Sequence[float], budget: float) -> float:
    """The cap on each length at which their sum fits the budget."""
    for taken, length in enumerate(sorted(lengths)):
        if length * (len(lengths) - taken) > budget:
            return budget / (len(lengths) - taken)
        budget -= length
    return np.inf


def _gather(source: Source, channel: int, bounds: NDArray[np.intp], rate: int) -> Floats:
    """These stretches of one channel."""
    blocks = (block[channel : channel + 1] for block in source.blocks("Reading speech"))
    return joined_smoothly([resample(span[0], source.rate, rate) for span in spans(blocks, bounds.tolist())], rate)


def joined_smoothly(pieces: Sequence[Floats], rate: int) -> Floats:
    """End to end, without clicks. The pieces are changed."""
    fade = np.linspace(0, 1, rate // 200, dtype=np.float32)
    for piece in pieces:
        piece[: len(fade)] *= fade[: len(piece)]
        piece[-len(fade) :] *= fade[: len(piece)][::-1]
    return np.concatenate(pieces)
