"""The network with look-ahead, over a recording of any length: overlapping stretches, on the package's threads."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from unbabble.dsp.arrays import Floats
from unbabble.dsp.pool import ordered_map
from unbabble.dsp.source import Source, Window, joined, windows
from unbabble.extraction.findings import Findings, add_spans
from unbabble.extraction.guided.enrolled import enrolled
from unbabble.extraction.guided.keeper import Keeper
from unbabble.extraction.voice import Voice
from unbabble.models.guided.layout import framing
from unbabble.models.guided.weights import shipped

LONGEST, SHORTEST, CONTEXT, FADE = 16.0, 4.0, 1.0, 0.1  # seconds
STRETCH_SAMPLES = 1_000_000  # over all channels; keeps memory level at high rates
STRETCHES_AT_ONCE = 4  # each needs about 60 MB


def extract_blocks(source: Source, voices: Sequence[Voice], findings: Findings) -> Iterator[Floats]:
    """Yield these voices, or all foreground speech if none is given, and fill in who speaks when."""
    weights, stft, rate = shipped(lookahead=True), framing(source.rate, lookahead=True), source.rate
    guides = [enrolled(weights, voice) for voice in voices]

    def clean(window: Window) -> tuple[Window, list[NDArray[np.bool_]]]:
        kept, active = Keeper(weights, guides, stft.bins)(stft.forward(window.audio))
        return Window(stft.inverse(kept, window.audio.shape[1]), window.start, window.core), active

    def cleaned() -> Iterator[Window]:
        findings.speech, findings.voices = [], [[] for _ in voices]
        length = int(np.clip(STRETCH_SAMPLES / source.channels, SHORTEST * rate, LONGEST * rate))
        stretches = windows(source, length, int(CONTEXT * rate), stage="Extracting")
        for window, active in ordered_map(clean, stretches, STRETCHES_AT_ONCE):
            for k, spans in enumerate([findings.speech, *findings.voices]):
                add_spans(spans, active[k], window, stft, rate)
            add_spans(findings.noise, np.sum(active, axis=0) == 0, window, stft, rate)
            yield window

    return joined(cleaned(), int(FADE * rate))
