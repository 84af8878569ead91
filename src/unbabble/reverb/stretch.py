"""One stretch of a recording: measure its room, and dry it if it needs that."""

from dataclasses import dataclass

import numpy as np

from unbabble.dsp.arrays import Floats
from unbabble.reverb.decay import decay_time
from unbabble.reverb.framing import SPEECH, framing
from unbabble.reverb.microphones import group_microphones
from unbabble.reverb.paths import find_paths
from unbabble.reverb.wpe import remove_late_echo


@dataclass(frozen=True)
class Room:
    """What a stretch says of the room that some channels are in."""

    echoes: bool
    decay_time: float | None  # seconds; known only if the echo was found to come from a room


def dry_stretch(audio: Floats, rate: int, strength: float) -> tuple[Floats, list[Room]]:
    """(channels, samples) less the share `strength` of its echo. Overwrites `audio`."""
    stft, offsets, rooms = framing(rate), audio.mean(axis=1, keepdims=True), []
    spectra = stft.forward(audio - offsets)
    for group in group_microphones(spectra[:, :, SPEECH]):
        speech = spectra[group[0], :, SPEECH]
        paths = find_paths(speech)
        echoes = len(paths.shares) > 0
        rooms.append(Room(echoes, decay_time(speech) if echoes else None))
        if echoes and strength:
            own = spectra if len(group) == len(spectra) else spectra[group]
            remove_late_echo(own, paths.shares)
            for c, channel in zip(group, own, strict=True):
                audio[c] += np.float32(strength) * (stft.inverse(channel, audio.shape[1]) + offsets[c] - audio[c])
    return audio, rooms
