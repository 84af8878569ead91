"""Tells which of the sources that were counted hold no speech, such as a loudspeaker or a panned instrument."""

import numpy as np
from numpy.typing import NDArray

from unbabble.dsp.arrays import Floats
from unbabble.separation.microphones import EXCERPT_SECONDS, RATE

PIECES = 4  # of each source, where it is clearest
# Of the share that the network keeps of the best source. It keeps a fifth of that of a voice in a crowd.
LEAST_SPEECH = 0.1
ANY_SPEECH = 0.3  # what it must keep of the best, for there to be speech to compare with
FRAME, SYLLABLE_DB = 1024, 5  # the level of speech usually changes by more than this in two frames


def has_syllables(audio: Floats) -> bool:
    """Whether a cleanly separated source rises and falls as speech does, which spares asking the network."""
    powers = audio[: len(audio) // FRAME * FRAME].reshape(-1, FRAME).var(axis=1) + 1e-20
    changes = np.abs(10 * np.log10(powers[2:] / powers[:-2]))
    audible = changes[np.maximum(powers[2:], powers[:-2]) > powers.sum() / (100 * len(powers) + 1)]
    return bool(len(audible) == 0 or np.median(audible) > SYLLABLE_DB)


def are_speechless(sources: Floats) -> NDArray[np.bool_]:
    """For each of roughly separated (sources, samples) at `RATE`. Never true of all."""
    from unbabble.extraction import extract  # which takes longer to load than a matrix takes to run

    size = min(int(EXCERPT_SECONDS * RATE), sources.shape[1])
    pieces = sources[:, : sources.shape[1] // size * size].reshape(len(sources), -1, size)
    powers = pieces.var(axis=2) + 1e-20
    clearest = np.sort(np.argsort(-powers * (powers / powers.sum(axis=0)))[:, :PIECES])
    heard = [own[picked].ravel() for own, picked in zip(pieces, clearest, strict=True)]
    kept = np.array([extract(each, RATE).var() / (each.var() + 1e-20) for each in heard])
    return np.asarray((kept < LEAST_SPEECH * kept.max()) & (kept.max() > ANY_SPEECH))
