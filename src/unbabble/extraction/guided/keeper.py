"""From spectra to the sound that is kept: the network for each voice, the voices joined, the treble restored.

Guidance towards a voice counts only where someone else speaks at the same time, or the network is sure of the voice.
Elsewhere the sound is cleaned as if no voice were given, so that a poor sample cannot erase the right person. A
stranger who speaks alone is for the caller to silence, by what `unbabble.speakers` knows.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from unbabble.dsp.arrays import Floats, Spectra
from unbabble.dsp.kernels.compiled import kernel
from unbabble.extraction.guided.rescue import Rescue
from unbabble.models.guided.layout import OVERLAP, SPEECH, STRANGER, widened
from unbabble.models.guided.network import Filter, Front, Guidance, Trunk
from unbabble.models.guided.treble import at_full_width, treble_state
from unbabble.models.layers import running_mean, sigmoid
from unbabble.models.weights import Weights

RUMBLE_BINS = 2  # up to 30 Hz, where nobody speaks
RECENT_FRAMES = 50
STEEPNESS = 4.0
CLEAN = (-50, -44)  # dB removed, against what is kept: all of that stays, and none
SURE_SHARE = 2 / 3  # of the guidance, where the voice is beyond doubt; all of it would cost some sibilants


@dataclass(frozen=True, eq=False)
class Kept:
    """All but `spectra` have a row per frame."""

    spectra: Spectra
    speech: Floats  # the logit that anyone is heard
    detectors: list[Floats]  # for each voice
    crowding: list[Floats]  # for each voice, (frames, 1): how surely someone else speaks at the same time
    strangeness: list[Floats]  # for each voice, (frames, 1): the recent logit that a stranger speaks alone


class Keeper:
    """One run over one recording."""

    def __init__(self, weights: Weights, guides: Sequence[Guidance], bins: int) -> None:
        self._front, self._everyone, self._lookahead = Front(weights), Trunk(weights, None), weights.lookahead
        self._trunks, self._recent = [Trunk(weights, guide) for guide in guides], np.zeros((len(guides), 4), np.float32)
        self._filters, self._treble = [Filter(weights) for _ in range(max(1, len(guides)))], treble_state(bins)
        self._limits, self._rescue = weights.thresholds, Rescue(weights.lookahead)

    def __call__(self, spectra: Spectra, first: int = 0, overlap: Floats | None = None) -> Kept:
        """What is kept of each frame from `first` on. `overlap` is another's logit that two speak, for each frame."""
        heard = self._front(widened(spectra), first)
        guided = [trunk(heard) for trunk in self._trunks]
        bias = (np.zeros(len(heard.trunk), np.float32) if overlap is None else overlap) - np.float32(
            self._limits["overlap"]
        )
        detectors = [own for _, own in guided]
        weighed = [
            _weigh(own, bias, recent, self._lookahead) for own, recent in zip(detectors, self._recent, strict=True)
        ]
        crowding, strangeness = [each[0] for each in weighed], [each[1] for each in weighed]
        if not self._lookahead and len(guided) == 1 and strangeness[0].max() < self._limits["surely_own"]:
            found, outputs = detectors[0], [self._filters[0](heard, guided[0][0])]  # a stream saves the second trunk
        else:
            (everyone, found), outputs = self._everyone(heard), []
            for (verdict, _), (crowded, strange), carry_out in zip(guided, weighed, self._filters, strict=False):
                sure = SURE_SHARE * np.minimum(1, self._limits["surely_own"] + 0.5 - strange)
                outputs.append(carry_out(heard, everyone + np.maximum(crowded, sure) * (verdict - everyone)))
        if not outputs:
            outputs.append(self._filters[0](heard, everyone, found[:, SPEECH] if self._lookahead else None))
            outputs[0][:, :, :RUMBLE_BINS] = 0
        kept = outputs[0]
        for other in outputs[1:]:  # not a sum, since two voices may both claim one sound
            kept = np.where(_power(other) > _power(kept), other, kept)
        removing = np.min(crowding, axis=0)[:, 0] if crowding else np.zeros(len(found), np.float32)
        self._rescue(np.ascontiguousarray(heard.spectra[:, first:]), kept, found[:, SPEECH].copy(), removing)
        if self._lookahead:
            _leave_clean(heard.spectra, kept)
        whole = at_full_width(spectra, first, kept, found, self._treble, self._lookahead)
        return Kept(whole, found[:, SPEECH], detectors, crowding, strangeness)


@kernel
def _weigh(detectors: Floats, bias: Floats, state: Floats, lookahead: bool) -> tuple[Floats, Floats]:
    frames = len(detectors)
    recent = np.empty((frames, 3), np.float32)
    for t in range(frames):
        recent[t, 0] = weight = sigmoid(detectors[t, SPEECH]) + np.float32(1e-3)
        recent[t, 1], recent[t, 2] = weight * detectors[t, OVERLAP], weight * detectors[t, STRANGER]
    recent = running_mean(recent, state, RECENT_FRAMES, lookahead)
    followed, strangeness = np.empty((frames, 1), np.float32), np.empty((frames, 1), np.float32)
    for t in range(frames):
        overlap = max(recent[t, 1] / recent[t, 0], detectors[t, OVERLAP] - np.float32(1)) + bias[t]
        followed[t, 0], strangeness[t, 0] = sigmoid(np.float32(STEEPNESS * overlap)), recent[t, 2] / recent[t, 0]
    return followed, strangeness


def _leave_clean(spectra: Spectra, kept: Spectra) -> None:
    """Where a whole stretch had next to nothing to remove, take that back too, so that clean speech stays as it is."""
    rest = spectra[:, :, : kept.shape[2]] - kept
    removed = 10 * np.log10((np.vdot(rest, rest).real + 1e-30) / (np.vdot(kept, kept).real + 1e-30))
    if removed < CLEAN[1]:
        kept += rest * np.float32(np.interp(removed, CLEAN, (1, 0)))


def _power(spectra: Spectra) -> Floats:
    power: Floats = np.square(np.abs(spectra)).sum(axis=0)
    return power
