"""What other parts of the product may take from the guided network, without knowing its insides."""

import functools
import hashlib
from collections.abc import Sequence

import numpy as np

from unbabble.dsp.arrays import Floats
from unbabble.models.guided.layout import framing, widened
from unbabble.models.guided.network import Filter, Front, Trunk, guidance, speaker_embeddings
from unbabble.models.guided.weights import shipped, weights_path


def frame_embeddings(audio: Floats, rate: int) -> Floats:
    """Who each 16 ms frame of (samples,) sounds like, (frames, width). One person's point the same way, on average."""
    return speaker_embeddings(shipped(lookahead=True), widened(framing(rate, lookahead=True).forward(audio[None])))


def keep_each(audio: Floats, samples: Sequence[Floats]) -> Floats:
    """What the network keeps of (samples,) for each voice, (voices, samples), given a sample of each. All at 16 kHz."""
    weights, stft = shipped(lookahead=True), framing(16_000, lookahead=True)
    heard = Front(weights)(stft.forward(audio[None]))
    guides = (guidance(weights, stft.forward(sample[None])) for sample in samples)
    kept = [Filter(weights)(heard, Trunk(weights, guide)(heard)[0]) for guide in guides]
    return stft.inverse(np.concatenate(kept), len(audio))


@functools.cache
def network_hash() -> str:
    """Names the weights, so that whatever was fitted to their output can tell when it is out of date."""
    return hashlib.sha256(weights_path(lookahead=True).read_bytes()).hexdigest()
