"""What other parts of the product may take from the guided network, without knowing its insides."""

import functools
import hashlib
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from unbabble.dsp.arrays import Floats, Spectra
from unbabble.dsp.pool import serial_blas
from unbabble.models.guided.layout import framing, widened
from unbabble.models.guided.network import Filter, Front, Guidance, Trunk, guidance, speaker_embeddings
from unbabble.models.guided.treble import at_full_width, treble_state
from unbabble.models.guided.weights import shipped, weights_path

__all__ = ["Guidance", "frame_embeddings", "framing", "guide_of", "network_hash", "share_out"]

LONGEST_SAMPLE = 30  # seconds; more adds nothing


def frame_embeddings(audio: Floats, rate: int) -> Floats:
    """Who each 16 ms frame of (samples,) sounds like, (frames, width). One person's point the same way, on average."""
    return speaker_embeddings(shipped(lookahead=True), widened(framing(rate, lookahead=True).forward(audio[None])))


def guide_of(sample: Floats, rate: int, lookahead: bool = True) -> Guidance:
    """What the network needs to follow the person in (samples,)."""
    with serial_blas():
        spectra = framing(rate, lookahead).forward(sample[None, : LONGEST_SAMPLE * rate])
        return guidance(shipped(lookahead), widened(spectra))


def share_out(spectra: Spectra, guides: Sequence[Guidance], present: NDArray[np.bool_] | None = None) -> Spectra:
    """Split (frames, bins), framed as `framing` does, into (voices, frames, bins) that add up to it.

    Each voice gets what the network keeps for it, and a like share of what is left. `present`, (voices, frames), says
    who may get any.
    """
    weights = shipped(lookahead=True)
    heard, kept = Front(weights)(widened(spectra[None])), np.empty((len(guides), *spectra.shape), np.complex64)
    for k, guide in enumerate(guides):
        verdict, detectors = Trunk(weights, guide)(heard)
        own = Filter(weights)(heard, verdict)
        kept[k] = at_full_width(spectra[None], 0, own, detectors, treble_state(spectra.shape[1]), True)[0]
    allowed = np.ones(kept.shape[:2], np.float32) if present is None else present.astype(np.float32)
    kept *= allowed[..., None]
    power = np.square(np.abs(kept))
    power += np.float32(1e-4) * power.mean(axis=2, keepdims=True) + np.float32(1e-30) * allowed[..., None]
    return np.asarray(
        kept + power / (power.sum(axis=0) + np.float32(1e-37)) * (spectra - kept.sum(axis=0)), np.complex64
    )


@functools.cache
def network_hash() -> str:
    """Names the weights, so that whatever was fitted to their output can tell when it is out of date."""
    with np.load(weights_path("lookahead")) as stored:
        return hashlib.sha256(
            b"".join(stored[name].tobytes() for name in sorted(stored) if name != "settings")
        ).hexdigest()
