"""What the guided network hears at one microphone, frame by frame: how much is speech, and whose."""

from dataclasses import dataclass

import numpy as np

from unbabble.dsp.arrays import Floats
from unbabble.extraction import extract
from unbabble.models.guided.features import frame_embeddings
from unbabble.separation.bands import Bands, smoothed_power
from unbabble.separation.microphones import RATE

# The network takes a crowd for noise. So the more it removes, the more weight is granted to what seems no speech.
LEAST_PRESENCE, PRESENCE_IN_A_CROWD = 0.01, 0.3


@dataclass(frozen=True, eq=False)
class SpeechFeatures:
    presence: Floats  # each point's share of speech, in the layout of `bands`
    floor: float  # the presence to grant every point
    embeddings: Floats  # (frames, any): one person's point the same way, on average


def speech_features(audio: Floats, bands: Bands) -> SpeechFeatures:
    """Of one microphone's (samples,) at `RATE`."""
    speech = extract(audio, RATE)
    kept, whole = np.moveaxis(smoothed_power(bands.forward(np.stack([speech, audio]))), 2, 0)
    removed = 1 - min(1.0, float(kept.sum() / (whole.sum() + 1e-12)))
    presence = np.minimum(kept / (whole + np.float32(1e-12)), 1)
    floor = LEAST_PRESENCE + PRESENCE_IN_A_CROWD * removed**2
    return SpeechFeatures(presence, floor, speaker_embeddings(speech, kept.shape[1]))


def speaker_embeddings(audio: Floats, frames: int) -> Floats:
    """`SpeechFeatures.embeddings` alone, at evenly spaced frames."""
    embeddings = frame_embeddings(audio, RATE)
    return embeddings.take(np.linspace(0, len(embeddings) - 1, frames).astype(int), axis=0)
