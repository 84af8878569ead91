"""What other parts of the product may take from the guided network, without knowing its insides."""

import functools
import hashlib

from unbabble.dsp.arrays import Floats
from unbabble.models.guided.layout import framing, widened
from unbabble.models.guided.network import speaker_embeddings
from unbabble.models.guided.weights import shipped, weights_path


def frame_embeddings(audio: Floats, rate: int) -> Floats:
    """Who each 16 ms frame of (samples,) sounds like, (frames, width). One person's point the same way, on average."""
    return speaker_embeddings(shipped(lookahead=True), widened(framing(rate, lookahead=True).forward(audio[None])))


@functools.cache
def network_hash() -> str:
    """Names the weights, so that whatever was fitted to their output can tell when it is out of date."""
    return hashlib.sha256(weights_path(lookahead=True).read_bytes()).hexdigest()
