"""The network, in three parts: `Front`, then `Trunk`, then `Filter`.

An instance serves one recording. With look-ahead it is called once on a stretch; without, on each frame as it comes.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from unbabble.dsp.arrays import Floats, Spectra, dilated
from unbabble.dsp.kernels.dense import NORMED, PLAIN, dense
from unbabble.models import layers
from unbabble.models.blocks import BandBlocks, Block, frame_offsets
from unbabble.models.guided import layout, spectral
from unbabble.models.guided.layout import BAND_SUMMARY, BANDS, BINS, SLOTS
from unbabble.models.weights import Weights

SILENT, SHUT, PAUSE_MARGIN = -0.5, -5.5, 10  # logits of speech and of the mask; frames


class _Stage:
    def __init__(self, weights: Weights, number: int) -> None:
        name = f"stages.{number}"
        self._blocks = [Block(weights, f"{name}.blocks.{k}", d) for k, d in enumerate(layout.TRUNK_DILATIONS)]
        state = np.zeros(2 * layout.MEMORY_WIDTH + 1, np.float32)
        up, down = weights.layers[f"{name}.memory.up"], weights.layers[f"{name}.memory.down"]
        self._memory = state, layout.MEMORY_FRAMES[number], weights.lookahead, up, down

    def __call__(self, x: Floats) -> Floats:
        first, second, third = self._blocks
        return third(layers.memory(second(first(x)), *self._memory))


class _Ear:
    """The first stage, which hears a recording and an enrolment alike."""

    def __init__(self, weights: Weights) -> None:
        self._weights, self._stage = weights, _Stage(weights, 0)
        self._state = np.zeros(2, np.float32), np.zeros(BINS + 1, np.float32)

    def __call__(self, spectra: Spectra, first: int) -> tuple[Floats, Floats]:
        levels = spectral.level_maps(spectra, first, *self._state, self._weights.lookahead)
        return self._stage(dense(levels, self._weights.layers["project"], PLAIN)), levels


def speaker_embeddings(weights: Weights, spectra: Spectra) -> Floats:
    """Who each frame sounds like, (frames, VOICE_WIDTH). One person's frames point the same way, on average."""
    return dense(_Ear(weights)(spectra, 0)[0], weights.layers["describe"], NORMED)


Guidance = list[Floats]  # what an enrolment tells each later stage: a table, (SLOTS, 2 * WIDTH)


def guidance(weights: Weights, spectra: Spectra) -> Guidance:
    """Describe an enrolment, (1, frames, BINS): on average, and in each of the slots that its sounds fall into."""
    x = layers.norm(_Ear(weights)(spectra, 0)[0])
    assigned, described = dense(x, weights.layers["assign"], PLAIN), dense(x, weights.layers["describe"], PLAIN)
    weight = 0.5 + 0.5 * np.tanh(assigned[:, SLOTS, None] / 2)
    voice = (weight * described).sum(axis=0, keepdims=True) / (weight.sum() + np.float32(0.01))
    shares = (layers.softmax(assigned, SLOTS) * weight).T
    slots = (shares @ described + voice) / (shares.sum(axis=1, keepdims=True) + 1)
    both = np.hstack([layers.norm(slots), layers.norm(voice).repeat(SLOTS, axis=0)])
    return [dense(both, weights.layers[f"guides.{k}.table"], PLAIN) for k in range(len(layout.MEMORY_FRAMES) - 1)]


@dataclass(frozen=True, eq=False)
class Heard:
    spectra: Spectra
    first: int
    levels: Floats
    trunk: Floats  # (frames, WIDTH)
    bands: Floats  # (frames * BANDS, BAND_WIDTH)

    def only(self, frames: NDArray[np.bool_]) -> "Heard":
        """These frames, end to end, of a stretch that has no history."""
        spectra = np.compress(frames, self.spectra, axis=1)
        return Heard(spectra, 0, self.levels[frames], self.trunk[frames], self.bands[frames.repeat(BANDS)])


class Front:
    """The part that needs no voice."""

    def __init__(self, weights: Weights) -> None:
        self._weights, self._ear, self._early = weights, _Ear(weights), BandBlocks(weights, "early", BANDS)

    def __call__(self, spectra: Spectra, first: int = 0) -> Heard:
        """Hear (channels, frames, at least BINS), whose frames before `first` are history."""
        named = self._weights.layers
        x, levels = self._ear(spectra, first)
        bands = dense(spectral.band_maps(spectra, first, levels), named["fine_input.project"], PLAIN)
        bands.reshape(len(x), BANDS, -1)[...] += self._weights.arrays["fine_input.place"]
        bands = self._early(bands)
        summary = np.ascontiguousarray(dense(bands, named["summarise"], PLAIN)[:, :BAND_SUMMARY])
        x += dense(summary.reshape(len(x), -1), named["gather"], PLAIN)
        return Heard(spectra, first, levels, x, bands)


class Trunk:
    """Decides what to keep: one voice, or with no guidance everyone who speaks."""

    def __init__(self, weights: Weights, guide: Guidance | None) -> None:
        self._layers, self._guide = weights.layers, guide
        self._stages = [_Stage(weights, number) for number in range(1, len(layout.MEMORY_FRAMES))]

    def __call__(self, heard: Heard) -> tuple[Floats, Floats]:
        """Its verdict, (frames, WIDTH), and logits whose first columns are the `layout.DETECTORS`."""
        x, named = heard.trunk if self._guide else heard.trunk.copy(), self._layers  # stages work in place; guides copy
        for k, stage in enumerate(self._stages):
            x = stage(layers.guide(x, named[f"guides.{k}.pick"], self._guide[k]) if self._guide else x)
        x = layers.norm(x)
        return x, dense(x, named["detect"], PLAIN)


class Filter:
    """Carries out a trunk's verdict, bin by bin."""

    def __init__(self, weights: Weights) -> None:
        self._layers, self._late = weights.layers, BandBlocks(weights, "late", BANDS)
        self._ahead = frame_offsets(1, weights.lookahead)[2]

    def __call__(self, heard: Heard, verdict: Floats, speech: Floats | None = None) -> Spectra:
        """The sound that is kept, (channels, frames, BINS).

        Given a stretch's logits of `speech`, the pauses in which the mask is shut are silenced without the band blocks.
        """
        named = self._layers
        logits, hints = spectral.coarse_mask(
            dense(verdict, named["mask"], PLAIN), heard.levels, dense(verdict, named["hint"], PLAIN)
        )
        if speech is not None:
            busy = dilated((speech > SILENT) | (logits[:, layout.FINE_BINS :].mean(axis=1) > SHUT), PAUSE_MARGIN)
            if not busy.all():
                kept = np.zeros((len(heard.spectra), len(busy), BINS), np.complex64)
                if busy.any():
                    kept[:, busy] = self(heard.only(busy), verdict[busy])
                return kept
        hinted = dense(hints, named["spread"], PLAIN)
        hinted += heard.bands
        terms = dense(self._late(hinted), named["fine_output.project"], NORMED)
        return spectral.filtered(heard.spectra, heard.first, logits, terms, self._ahead)
