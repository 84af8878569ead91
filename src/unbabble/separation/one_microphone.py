"""A track for each person from one microphone.

Whoever speaks alone gets the cleaned sound whole. Where two speak at once, the guided network shares it out, having
learned each person from their own turns. The tracks add up to the cleaned sound.
"""

from collections.abc import Iterator, Mapping

import numpy as np
from numpy.typing import NDArray

from unbabble.dsp.arrays import Floats, dilated, runs
from unbabble.dsp.pool import ordered_map
from unbabble.dsp.result import Result, Shape
from unbabble.dsp.source import Source, Window, joined, windows
from unbabble.extraction import Voice, extract_source
from unbabble.extraction.people import voices_of
from unbabble.models.guided.features import Guidance, framing, guide_of, share_out
from unbabble.speakers import Diarization, diarize_source
from unbabble.speakers.hearing import STEP_SECONDS

STRETCH, CONTEXT, FADE = 12.0, 1.0, 0.1  # seconds
SPREAD_STEPS = 4  # a person may still be heard this long after their turn, or before it
FAINT_OVERLAP = 0.12  # the probability from which a second person is looked for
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
    heard = _may_be_heard(found)

    def render() -> Iterator[tuple[int, Floats]]:
        stretches = windows(cleaned, int(STRETCH * source.rate), int(CONTEXT * source.rate))
        shared = ordered_map(lambda window: _share_out(window, source.rate, found, heard, guides), stretches, 2)
        for block in joined(shared, int(FADE * source.rate)):
            yield from ((k, track[None]) for k, track in enumerate(block))

    return Result([Shape.of(source)] * count, render, found)


def _may_be_heard(found: Diarization) -> NDArray[np.bool_]:
    """(people, steps). It is generous, since the guided network gives little to someone who is silent."""
    heard = np.stack([dilated(own, SPREAD_STEPS) for own in found.active])
    heard[found.nearest, np.arange(heard.shape[1])] = True
    for start, stop in runs(dilated(found.hearing.overlap > FAINT_OVERLAP, 2)):
        heard[np.argsort(-found.lead[:, start:stop].mean(axis=1))[:2], start:stop] = True
    return heard


def _share_out(
    window: Window, rate: int, found: Diarization, heard: NDArray[np.bool_], guides: dict[int, Guidance]
) -> Window:
    stft, (audio,) = framing(rate, lookahead=True), window.audio
    spectra = stft.forward(audio)
    centres = window.start + stft.centres(len(spectra))
    steps = np.clip(centres / rate / STEP_SECONDS, 0, heard.shape[1] - 1).astype(int)
    present = np.flatnonzero(heard[:, steps].any(axis=1))
    parts = spectra * (found.nearest[steps] == present[:, None])[..., None]
    guided = heard[present][:, steps] & np.isin(present, list(guides))[:, None]
    contested = (guided.sum(axis=0) > 1) & np.isin(found.nearest[steps], list(guides))
    context = round(CONTEXT * rate / stft.hop)
    for start, stop in runs(dilated(contested, context)):
        frames = start + np.flatnonzero(contested[start:stop])
        rivals = np.flatnonzero(guided[:, frames].any(axis=1))
        shares = share_out(spectra[start:stop], [guides[present[k]] for k in rivals], guided[rivals, start:stop])
        parts[:, frames] = 0
        parts[rivals[:, None], frames] = shares[:, frames - start]
    tracks = np.zeros((len(heard), len(audio)), np.float32)
    tracks[present] = stft.inverse(parts, len(audio))
    return Window(tracks, window.start, window.core)
