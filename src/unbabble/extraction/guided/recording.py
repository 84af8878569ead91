"""The network with look-ahead, over a recording of any length: overlapping stretches, on the package's threads."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from unbabble.dsp.arrays import Floats
from unbabble.dsp.pool import ordered_map
from unbabble.dsp.source import Source, Window, joined, windows
from unbabble.extraction.findings import Findings, add_spans
from unbabble.extraction.guided.keeper import Keeper, Kept
from unbabble.extraction.removed import Removals
from unbabble.extraction.voice import Voice
from unbabble.models.guided.layout import STRANGER, framing
from unbabble.models.guided.weights import shipped

if TYPE_CHECKING:
    from unbabble.extraction.guided.plan import Plan

LONGEST, SHORTEST, CONTEXT, FADE = 16.0, 4.0, 1.0, 0.1  # seconds
STRETCH_SAMPLES = 1_000_000  # over all channels; keeps memory level at high rates
STRETCHES_AT_ONCE = 4  # each needs about 60 MB
OVERLAP_WEIGHT = 0.5  # of the speaker models' word on overlap, beside the network's own


def extract_blocks(source: Source, voices: Sequence[Voice], findings: Findings) -> Iterator[Floats]:
    """Yield these voices, or all that people in the foreground utter if none is given, and fill in who speaks when."""
    weights, stft, rate = shipped(lookahead=True), framing(source.rate, lookahead=True), source.rate
    plan: Plan | None = None
    findings.speech, findings.voices, findings.noise = [], [], []
    if voices:
        from unbabble.extraction.guided.plan import make_plan  # jobs that need no identity load none of it

        plan = make_plan(source, voices, findings)

    def clean(window: Window) -> tuple[Window, NDArray[np.bool_], Floats]:
        spectra = stft.forward(window.audio)
        centres = window.start + (np.arange(spectra.shape[1]) + 1) * stft.hop - stft.size / 2
        unwanted, overlap = plan.at(centres / rate) if plan else (None, None)
        keeper = Keeper(weights, plan.guides if plan else [], stft.bins)
        kept = keeper(spectra, 0, None if overlap is None else OVERLAP_WEIGHT * overlap)
        levels = Removals.levels(spectra, kept.spectra)[
            :, (centres - window.start >= window.core.start) & (centres - window.start < window.core.stop)
        ]
        if unwanted is not None:
            kept.spectra[...] *= (1 - unwanted * _allowed(kept))[:, None]
        audio = stft.inverse(kept.spectra, window.audio.shape[1])
        return Window(audio, window.start, window.core), kept.speech > 0, levels

    def cleaned() -> Iterator[Window]:
        length, removals = int(np.clip(STRETCH_SAMPLES / source.channels, SHORTEST * rate, LONGEST * rate)), Removals()
        stretches = windows(source, length, int(CONTEXT * rate), stage="Extracting")
        for window, speech, levels in ordered_map(clean, stretches, STRETCHES_AT_ONCE):
            add_spans(findings.speech, speech, window, stft, rate)
            add_spans(findings.noise, ~speech, window, stft, rate)
            removals.add(levels)
            yield window
        findings.removed = removals.spans(stft.hop / rate)

    yield from joined(cleaned(), int(FADE * rate))


def _allowed(kept: Kept) -> Floats:
    """How far a stranger may be silenced: not where the network hears a wanted voice under theirs."""
    allowed = np.ones(len(kept.speech), np.float32)
    for detectors, crowding in zip(kept.detectors, kept.crowding, strict=True):
        allowed *= 1 - crowding[:, 0] * (0.5 - 0.5 * np.tanh(detectors[:, STRANGER] + 1.5))
    return allowed
