"""A track for each person from one microphone.

Whoever speaks alone gets the cleaned sound whole. Where two speak at once, or it is in doubt who speaks, the guided
network shares it out, having learned each person from their own turns. The tracks add up to the cleaned sound.
"""

from collections.abc import Iterator, Mapping

import numpy as np

from unbabble.dsp.arrays import Floats, dilated, moving_mean
from unbabble.dsp.pool import ordered_map
from unbabble.dsp.result import Result, Shape
from unbabble.dsp.source import Source, Window, joined, windows
from unbabble.extraction import Voice, extract_source
from unbabble.extraction.people import voices_of
from unbabble.models.guided.features import Guidance, framing, guide_of, share_out
from unbabble.speakers import Diarization, diarize_source
from unbabble.speakers.hearing import STEP_SECONDS

STRETCH, CONTEXT, FADE = 12.0, 1.0, 0.1  # seconds
# The logit that a person speaks in a step adds up from these.
LEAD_WEIGHT, LEAD_STEPS = 7.5, 2  # how their voice fits, against the main speaker's
NEARBY, NEARBY_STEPS = 2.0, 6  # a turn of theirs is near
MAIN, OTHER, OVERLAP_WEIGHT = 1.0, -0.5, 0.3  # they are the main speaker; or not, and then overlap counts
LEAST_ODDS = 0.08  # against the likeliest person
MOST_AT_ONCE = 4
OWN_SECONDS = 15


def separate_one_microphone(
    source: Source, speakers: int | None = None, voices: Mapping[str, Voice] | None = None
) -> Result[Diarization]:
    """Of a mono source. Where nobody speaks there is one track all the same, of what `extract` keeps."""
    found = diarize_source(source, speakers, voices)
    cleaned, count = extract_source(source).tracks[0], len(found.people)
    if count < 2:
        return Result.single(Shape.of(source), cleaned.blocks, found)
    samples = voices_of(source, found, range(count), OWN_SECONDS)
    guides = {k: guide_of(voice.audio, voice.rate) for k, voice in samples.items() if k is not None}
    odds = _odds(found, list(guides))

    def render() -> Iterator[tuple[int, Floats]]:
        stretches = windows(cleaned, int(STRETCH * source.rate), int(CONTEXT * source.rate))
        shared = ordered_map(lambda window: _share_out(window, source.rate, odds, guides), stretches, 2)
        for block in joined(shared, int(FADE * source.rate)):
            yield from ((k, track[None]) for k, track in enumerate(block))

    return Result([Shape.of(source)] * count, render, found)


def _odds(found: Diarization, guided: list[int]) -> Floats:
    """(people, steps): how likely each is to be heard, with 1 for the likeliest. Only the `guided` can share a step."""
    main, overlap = found.nearest == np.arange(len(found.people))[:, None], np.clip(found.hearing.overlap, 0.02, 0.98)
    logits = np.where(main, MAIN, OTHER + OVERLAP_WEIGHT * np.log(overlap / (1 - overlap)))
    for logit, lead, turns in zip(logits, found.lead, found.active, strict=True):
        logit += LEAD_WEIGHT * moving_mean(lead, LEAD_STEPS) + NEARBY * dilated(turns, NEARBY_STEPS)
    shares = np.isin(np.arange(len(main)), guided)[:, None] & np.isin(found.nearest, guided)
    odds = (main | shares & dilated(np.asarray(found.active.any(axis=0)), NEARBY_STEPS)) / (1 + np.exp(-logits))
    odds /= odds.max(axis=0)
    least = np.maximum(LEAST_ODDS, np.sort(odds, axis=0)[-min(MOST_AT_ONCE, len(odds))])
    return np.where(odds >= least, odds, 0).astype(np.float32)


def _share_out(window: Window, rate: int, odds: Floats, guides: dict[int, Guidance]) -> Window:
    stft, (audio,) = framing(rate, lookahead=True), window.audio
    spectra = stft.forward(audio)
    centres = window.start + stft.centres(len(spectra))
    odds = odds[:, np.clip(centres / rate / STEP_SECONDS, 0, odds.shape[1] - 1).astype(int)]
    present, tracks = np.flatnonzero(odds.any(axis=1)), np.zeros((len(odds), len(audio)), np.float32)
    parts = share_out(spectra, [guides.get(k, []) for k in present.tolist()], odds[present])
    tracks[present] = stft.inverse(parts, len(audio))
    return Window(tracks, window.start, window.core)
