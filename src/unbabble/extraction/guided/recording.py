"""The network with look-ahead, over a recording of any length: overlapping stretches, on the package's threads."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from unbabble.dsp.arrays import Floats, moving_mean
from unbabble.dsp.pool import ordered_map
from unbabble.dsp.source import Source, Window, joined, windows
from unbabble.extraction.findings import Findings, Span, add_spans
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
VETO_FRAMES, UNDER_STRANGER = 10, -2.5  # to each side; and the veto where two speak at once
AGREEMENT = 0.7  # the share of a recording's speech that must go, for a voice to be called absent


class _Cleaned(NamedTuple):
    window: Window
    speech: NDArray[np.bool_]
    levels: Floats
    strangers: Floats  # frames of speech that the plan would silence, and those that were


def extract_blocks(source: Source, voices: Sequence[Voice], findings: Findings) -> Iterator[Floats]:
    """Yield these voices, or all that people in the foreground utter if none is given, and fill in who speaks when."""
    weights, stft, rate = shipped(lookahead=True), framing(source.rate, lookahead=True), source.rate
    plan: Plan | None = None
    spoken: list[Span] = []
    findings.speech, findings.voices, findings.noise = spoken, [], []
    if voices:
        from unbabble.extraction.guided.plan import make_plan  # jobs that need no identity load none of it

        plan = make_plan(source, voices, findings)

    def clean(window: Window) -> _Cleaned:
        spectra = stft.forward(window.audio)
        centres = stft.centres(spectra.shape[1])
        core = (centres >= window.core.start) & (centres < window.core.stop)
        unwanted, overlap = plan.at((window.start + centres) / rate) if plan else (np.zeros(len(core)), None)
        kept = Keeper(weights, plan.guides if plan else [], stft.bins)(spectra, 0, overlap)
        levels, speech = Removals.levels(spectra, kept.spectra)[:, core], kept.speech > 0
        silenced = unwanted * _allowed(kept, plan.veto) if plan else unwanted
        if silenced.any():
            kept.spectra[...] *= (1 - silenced)[:, None]
        sound = Window(stft.inverse(kept.spectra, window.audio.shape[1]), window.start, window.core)
        return _Cleaned(sound, speech, levels, np.array([(speech & core) @ x for x in (unwanted, silenced)]))

    def cleaned() -> Iterator[Window]:
        length = int(np.clip(STRETCH_SAMPLES / source.channels, SHORTEST * rate, LONGEST * rate))
        stretches = windows(source, length, int(CONTEXT * rate), stage="Extracting")
        removals, strangers = Removals(), np.zeros(2)
        for part in ordered_map(clean, stretches, STRETCHES_AT_ONCE):
            add_spans(spoken, part.speech, part.window, stft, rate)
            add_spans(findings.noise, ~part.speech, part.window, stft, rate)
            removals.add(part.levels)
            strangers += part.strangers
            yield part.window
        findings.removed = removals.spans(stft.hop / rate)
        if findings.voice_missing and strangers[1] < AGREEMENT * strangers[0]:
            findings.matches = [replace(match, verdict="unsure") for match in findings.matches]
            findings.voices = [spoken for _ in voices]

    yield from joined(cleaned(), int(FADE * rate))


def _allowed(kept: Kept, veto: float) -> Floats:
    """How far a stranger may be silenced: not where the network hears a wanted voice, alone or under theirs."""
    allowed, heard = np.ones(len(kept.speech), np.float32), (0.501 + 0.5 * np.tanh(kept.speech / 2)).astype(np.float32)
    for detectors, crowding in zip(kept.detectors, kept.crowding, strict=True):
        stranger = np.divide(moving_mean(heard * detectors[:, STRANGER], VETO_FRAMES), moving_mean(heard, VETO_FRAMES))
        allowed *= np.clip(stranger - veto - (UNDER_STRANGER - veto) * crowding[:, 0] + 0.5, 0, 1)
    return allowed
