"""What other parts of the product may take from the guided network, without knowing its insides."""

import functools
import hashlib
from collections.abc import Sequence

import numpy as np

from unbabble.dsp.arrays import Floats, Spectra, dilated
from unbabble.dsp.pool import serial_blas, side_by_side
from unbabble.models.guided.layout import framing, widened
from unbabble.models.guided.network import Filter, Front, Guidance, Trunk, guidance, speaker_embeddings
from unbabble.models.guided.treble import at_full_width, treble_state
from unbabble.models.guided.weights import shipped, weights_path

__all__ = ["Guidance", "embedding_hash", "frame_embeddings", "framing", "guide_of", "share_out"]

LONGEST_SAMPLE = 30  # seconds; more adds nothing
STRETCH_FRAMES, CONTEXT_FRAMES = 1000, 40


def frame_embeddings(audio: Floats, rate: int) -> Floats:
    """Who each 16 ms frame of (samples,) sounds like, (frames, width). One person's point the same way, on average."""
    spectra = widened(framing(rate, lookahead=True).forward(audio[None]))

    def stretch(first: int) -> Floats:
        lead = min(first, CONTEXT_FRAMES)
        heard = spectra[:, first - lead : first + STRETCH_FRAMES + CONTEXT_FRAMES]
        return speaker_embeddings(shipped(lookahead=True), np.ascontiguousarray(heard))[lead:][:STRETCH_FRAMES]

    return np.concatenate(side_by_side(stretch, range(0, spectra.shape[1], STRETCH_FRAMES)))


def guide_of(sample: Floats, rate: int, lookahead: bool = True) -> Guidance:
    """What the network needs to follow the person in (samples,)."""
    with serial_blas():
        spectra = framing(rate, lookahead).forward(sample[None, : LONGEST_SAMPLE * rate])
        return guidance(shipped(lookahead), widened(spectra))


def share_out(spectra: Spectra, guides: Sequence[Guidance], odds: Floats | None = None) -> Spectra:
    """Split (frames, bins), framed as `framing` does, into (voices, frames, bins) that add up to it.

    Each voice gets what the network keeps for it, and a like share of what is left. `odds`, (voices, frames), says how
    likely each is to speak, with 1 for the likeliest. The network hears only the frames near those that are contested.
    """
    weights, odds = shipped(lookahead=True), np.ones((len(guides), len(spectra)), np.float32) if odds is None else odds
    parts, contested = spectra * (odds > 0)[..., None], np.count_nonzero(odds, axis=0) > 1
    if not contested.any():
        return parts
    near = dilated(contested, CONTEXT_FRAMES)
    heard = Front(weights)(widened(spectra[None, near]))
    for part, guide, own in zip(parts, guides, (odds > 0) & contested, strict=True):
        if own.any():
            frames = dilated(own, CONTEXT_FRAMES)
            some = heard.only(frames[near])
            verdict, detectors = Trunk(weights, guide)(some)
            kept, treble = Filter(weights)(some, verdict), treble_state(spectra.shape[1])
            part[own] = at_full_width(spectra[None, frames], 0, kept, detectors, treble, True)[0, own[frames]]
    kept, likely = parts[:, contested], odds[:, contested, None]
    power = np.square(np.abs(kept))
    power = likely * (power + np.float32(1e-4) * power.mean(axis=2, keepdims=True) + np.float32(1e-30))
    kept *= np.square(likely)
    parts[:, contested] = kept + power / power.sum(axis=0) * (spectra[contested] - kept.sum(axis=0))
    return parts


@functools.cache
def embedding_hash() -> str:
    """Names the weights behind `frame_embeddings`, so that what was fitted to those can tell when it is out of date."""
    with np.load(weights_path("lookahead")) as stored:
        names = sorted(name for name in stored if name.startswith(("project.", "stages.0.", "describe.")))
        return hashlib.sha256(b"".join(stored[name].tobytes() for name in names if "levels" in name)).hexdigest()
