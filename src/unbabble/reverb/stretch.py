"""One stretch of a recording: measure its room, and dry it if it needs that."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from unbabble.dsp.arrays import Floats, dilated
from unbabble.dsp.pool import ordered_map
from unbabble.dsp.source import ArraySource, collect, joined, windows
from unbabble.models.guided.dry import dried
from unbabble.reverb.decay import decay_time
from unbabble.reverb.framing import SPEECH, framing
from unbabble.reverb.microphones import group_microphones
from unbabble.reverb.paths import find_paths
from unbabble.reverb.wpe import remove_late_echo

PART, CONTEXT, FADE = 15.0, 1.0, 0.1  # seconds
SILENT, SILENCE_STEP, SILENCE_MARGIN = 1e-6, 0.1, 3  # of the mean power; seconds; steps
ROOMS = (0.35, 1.2)  # decay times that prove a room without a path: dry speech seems to have less, and held notes more


@dataclass(frozen=True)
class Room:
    """What a stretch says of the room that some channels are in."""

    echoes: bool
    decay_time: float | None  # seconds; known only if the echo was found to come from a room


def dry_stretch(audio: Floats, rate: int, strength: float) -> tuple[Floats, list[Room]]:
    """(channels, samples) less the share `strength` of its echo. Overwrites `audio`."""
    heard = _sounding(audio, rate)
    if heard.all():
        return _dry(audio, rate, strength)
    audio[:, heard], rooms = _dry(np.compress(heard, audio, axis=1), rate, strength)
    return audio, rooms


def _sounding(audio: Floats, rate: int) -> NDArray[np.bool_]:
    """All samples but those of long silences, which are most of a podcaster's track once its noise is gone."""
    step = round(SILENCE_STEP * rate)
    if audio.shape[1] < step:
        return np.ones(audio.shape[1], bool)
    powers = audio[:, : audio.shape[1] // step * step].reshape(len(audio), -1, step).var(axis=2)
    loud = (powers > SILENT * powers.mean(axis=1, keepdims=True)).any(axis=0)
    return dilated(np.append(loud, True), SILENCE_MARGIN).repeat(step)[: audio.shape[1]]


def _dry(audio: Floats, rate: int, strength: float) -> tuple[Floats, list[Room]]:
    stft, offsets, rooms = framing(rate), audio.mean(axis=1, keepdims=True), []
    spectra = stft.forward(audio - offsets)
    for group in group_microphones(spectra[:, :, SPEECH]):
        speech = spectra[group[0], :, SPEECH]
        paths = find_paths(speech)
        seconds = decay_time(speech) if len(paths.shares) or paths.passing else None
        echoes = len(paths.shares) > 0 or ROOMS[0] < (seconds or 0) < ROOMS[1]
        rooms.append(Room(echoes, seconds if echoes else None))
        if echoes and strength:
            own = spectra if len(group) == len(spectra) else spectra[group]
            if len(paths.shares):
                remove_late_echo(own, paths.shares)
            result = _suppressed(stft.inverse(own, audio.shape[1]), rate)
            for c, channel in zip(group, result, strict=True):
                audio[c] += np.float32(strength) * (channel + offsets[c] - audio[c])
    return audio, rooms


def _suppressed(audio: Floats, rate: int) -> Floats:
    """The network turns down the echo that prediction leaves. One mask serves all channels, which keeps the image."""
    parts = windows(ArraySource(audio, rate), int(PART * rate), int(CONTEXT * rate))
    done = ordered_map(lambda part: replace(part, audio=dried(part.audio, rate)), parts)
    return collect(joined(done, int(FADE * rate)), *audio.shape)
