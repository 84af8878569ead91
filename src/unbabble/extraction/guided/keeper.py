"""From spectra to the sound that is kept: the network for each voice, the voices joined, the treble restored."""

import numpy as np
from numpy.typing import NDArray

from unbabble.dsp.arrays import Floats, Spectra
from unbabble.extraction.guided.enrolled import Enrolled
from unbabble.extraction.guided.judge import Judge
from unbabble.extraction.guided.treble import treble_state, with_treble
from unbabble.models.guided.layout import BINS, SPEECH, widened
from unbabble.models.guided.network import Filter, Front, Trunk
from unbabble.models.guided.weights import Weights

RUMBLE_BINS = 2  # up to 30 Hz, where nobody speaks
# The share of the doubt that is heeded even once the voice is certain, since guidance can take a sibilant for someone
# else's. A stream does without, as it costs a second trunk.
HEDGE = 1 / 3


class Keeper:
    """One run over one recording."""

    def __init__(self, weights: Weights, voices: list[Enrolled], bins: int) -> None:
        self._front, self._everyone, self._lookahead = Front(weights), Trunk(weights, None), weights.lookahead
        self._hedge = HEDGE * weights.lookahead
        self._judges = [Judge(weights, voice) for voice in voices]
        self._filters, self._treble = [Filter(weights) for _ in range(max(1, len(voices)))], treble_state(bins)

    def __call__(self, spectra: Spectra, first: int = 0) -> tuple[Spectra, list[NDArray[np.bool_]]]:
        """What is kept of each frame from `first` on, and the frames in which anyone, then each voice, speaks."""
        heard = self._front(widened(spectra), first)
        rulings, outputs = [judge(heard) for judge in self._judges], []
        heeded = [np.float32(self._hedge if judge.sure else 1) for judge in self._judges]
        unguided = not rulings or any(heeded)
        everyone, found = self._everyone(heard) if unguided else (rulings[0].verdict, rulings[0].detectors)
        speaks = [found[:, SPEECH] > 0, *(ruling.speaks for ruling in rulings)]
        for ruling, heed, carry_out in zip(rulings, heeded, self._filters, strict=False):
            verdict = ruling.verdict + heed * ruling.doubt * (everyone - ruling.verdict) if unguided else ruling.verdict
            outputs.append(carry_out(heard, verdict) * ruling.gains)
        if not outputs:
            outputs.append(self._filters[0](heard, everyone))
            outputs[0][:, :, :RUMBLE_BINS] = 0
        kept = outputs[0]
        for other in outputs[1:]:  # not a sum, since two voices may both claim one sound
            kept = np.where(_power(other) > _power(kept), other, kept)
        if spectra.shape[2] <= BINS:
            return kept[:, :, : spectra.shape[2]], speaks
        return with_treble(spectra, first, kept, found, self._treble, self._lookahead), speaks


def _power(spectra: Spectra) -> Floats:
    power: Floats = np.square(np.abs(spectra)).sum(axis=0)
    return power
