"""What the guided network hears in a room's sound, frame by frame: how much is speech, and whose."""

from dataclasses import dataclass

import numpy as np

from unbabble.dsp.arrays import Floats
from unbabble.extraction import extract
from unbabble.models.guided.features import frame_embeddings
from unbabble.separation.bands import Bands, power, smooth
from unbabble.separation.microphones import RATE


@dataclass(frozen=True, eq=False)
class Impression:
    spoken: Floats  # each point's share of speech, in the layout of `bands`
    doubt: float  # the share to grant what seems no speech, since a crowd passes for noise
    timbres: Floats  # (frames, any): one person's point the same way, on average


def listen(heard: Floats, bands: Bands) -> Impression:
    """Of one microphone's (samples,) at `RATE`."""
    speech = extract(heard, RATE)
    kept, whole = np.moveaxis(smooth(power(bands.forward(np.stack([speech, heard])))), 2, 0)
    removed = 1 - min(1.0, float(kept.sum() / (whole.sum() + 1e-12)))
    spoken = np.minimum(kept / (whole + np.float32(1e-12)), 1)
    return Impression(spoken, 0.01 + 0.3 * removed**2, timbres_of(speech, kept.shape[1]))


def timbres_of(heard: Floats, frames: int) -> Floats:
    """`Impression.timbres` alone, at evenly spaced frames."""
    sounds = frame_embeddings(heard, RATE)
    return sounds.take(np.linspace(0, len(sounds) - 1, frames).astype(int), axis=0)
