"""The one pass over a recording: where there is speech, how it sounds, and short segments of one person each."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from unbabble.dsp.arrays import Floats, dilated, moving_mean
from unbabble.dsp.pool import ordered_map
from unbabble.dsp.resample import resample_blocks
from unbabble.dsp.source import Source, spans
from unbabble.models import pretrained
from unbabble.models.speaker import network
from unbabble.models.speaker.layout import EMBEDDING, FRAME, RATE
from unbabble.speakers.embedders import Models, gathered, unit

Steps = NDArray[np.intp]

STEP = 2 * FRAME  # samples at `RATE`: 64 ms, the grid of all that follows
STEP_SECONDS = STEP / RATE
CHUNK = pretrained.SEGMENTATION_SAMPLES // STEP  # steps that the segmentation model hears at once
STRETCH, CONTEXT = 3 * CHUNK, 16

SHORTEST, LONGEST, EMBEDDED = 10, 80, 44  # steps in a segment, and those of them that a pretrained model hears
CHANGE_STEPS, CHANGE = 14, 0.55  # the voice has changed where so many steps to each side are this far apart
SEGMENTATION_SHARE = 0.7  # of the verdict on speech and overlap
LAUGH_RADIUS, LAUGH_FROM = 5, 0.6
# For speech, overlap and wordless sound. Training had far more of the last two than conversations hold.
DETECTOR_BIAS = np.array([0, -1, -1.5], np.float32)


@dataclass(frozen=True, eq=False)
class Segment:
    steps: Steps  # pauses and overlap left out
    embedding: Floats  # by the speaker model
    seconds: float  # that the model heard


@dataclass(frozen=True, eq=False)
class Hearing:
    """Arrays have a row per step."""

    models: Models
    embeddings: Floats  # by the built-in network
    speech: Floats  # probabilities
    overlap: Floats
    wordless: Floats
    power: Floats
    segments: list[Segment]

    @property
    def laughing(self) -> NDArray[np.bool_]:
        """Where someone laughs, sings or the like, for longer than a breath."""
        return dilated(moving_mean(self.wordless, LAUGH_RADIUS) > LAUGH_FROM, LAUGH_RADIUS // 2)


def hear(source: Source, models: Models) -> Hearing:
    count = int(np.ceil(source.samples / source.rate / STEP_SECONDS))
    cores = [(first, min(count, first + STRETCH)) for first in range(0, count, STRETCH)]
    bounds = [(max(0, first - CONTEXT), min(count, stop + CONTEXT)) for first, stop in cores]
    if len(bounds) > 1:  # a brief last stretch reaches back, so that it fills a chunk
        bounds[-1] = min(bounds[-1][0], count - CHUNK), count
    stretches = spans(_mono(source), [(first * STEP, stop * STEP) for first, stop in bounds])
    embeddings, per_step = np.empty((count, EMBEDDING), np.float32), np.empty((4, count), np.float32)
    segments = []

    def work(item: tuple[Floats, tuple[int, int], tuple[int, int]]) -> Hearing:
        audio, (origin, _), (first, stop) = item
        return _hear_stretch(audio[0], origin, slice(first - origin, stop - origin), models)

    for (first, stop), part in zip(cores, ordered_map(work, zip(stretches, bounds, cores, strict=True)), strict=True):
        embeddings[first:stop] = part.embeddings
        per_step[:, first:stop] = part.speech, part.overlap, part.wordless, part.power
        segments += part.segments
    return Hearing(models, embeddings, per_step[0], per_step[1], per_step[2], per_step[3], segments)


def _mono(source: Source) -> Iterator[Floats]:
    """The sum of the channels at `RATE`, each turned to the polarity of the first so that none cancels another."""

    def summed() -> Iterator[Floats]:
        agreement = np.zeros(source.channels)
        for block in source.blocks("Listening"):
            if source.channels > 1:
                agreement += block @ block[0]
                block = (np.where(agreement < 0, np.float32(-1), np.float32(1)) @ block)[None]
            yield block

    return resample_blocks(summed(), 1, source.rate, RATE)


def _hear_stretch(audio: Floats, origin: int, core: slice, models: Models) -> Hearing:
    by_step = audio.reshape(-1, STEP)
    audio = audio - np.repeat(by_step.mean(axis=1), STEP) if abs(audio.mean()) > audio.std() else audio  # an offset
    frames, logits = network.frames_of(audio)
    logits = logits + DETECTOR_BIAS
    embeddings = frames[0::2] + frames[1::2]
    speech, overlap, wordless = 0.5 + 0.5 * np.tanh((logits[0::2] + logits[1::2]).T / 4)
    power = np.diff(by_step).var(axis=1)  # of the difference, which leaves out rumble
    chunks = []
    if models.segmentation:
        for first in range(core.start, core.stop, CHUNK):
            start = max(0, min(first, len(by_step) - CHUNK))
            classes = _segmented(models, audio[start * STEP : (start + CHUNK) * STEP])[first - start :]
            own = slice(first, first + len(classes))
            speech[own] += SEGMENTATION_SHARE * (1 - classes[:, 0] - speech[own])
            overlap[own] += SEGMENTATION_SHARE * (classes[:, 4:].sum(axis=1) - overlap[own])
            chunks.append((first, (classes @ pretrained.POWERSET)[: core.stop - first]))
    speech[power == 0] = overlap[power == 0] = wordless[power == 0] = 0
    alone = core.start + np.flatnonzero(((speech > 0.5) & (overlap < 0.5) & (wordless < 0.5))[core])
    segments = []
    for steps in _cut(alone, _changes(embeddings, alone, chunks)):
        heard = steps[max(0, (len(steps) - EMBEDDED) // 2) :][:EMBEDDED] if models.speaker.campplus else steps
        embedding = models.speaker.embed(gathered(audio, heard, STEP), embeddings[heard])
        segments.append(Segment(steps + origin, embedding, len(heard) * STEP_SECONDS))
    return Hearing(models, embeddings[core], speech[core], overlap[core], wordless[core], power[core], segments)


def _segmented(models: Models, audio: Floats) -> Floats:
    """The segmentation model's classes, on the grid of steps."""
    assert models.segmentation
    classes = pretrained.segmentation(models.segmentation, np.pad(audio, (0, CHUNK * STEP - len(audio))))
    centres = pretrained.SEGMENTATION_LEAD + pretrained.SEGMENTATION_HOP * np.arange(len(classes))
    starts = np.searchsorted(centres, np.arange(len(audio) // STEP) * STEP)
    return np.asarray(sum(classes.take(starts + k, axis=0, mode="clip") for k in range(4)) / 4, np.float32)


def _changes(embeddings: Floats, steps: Steps, chunks: list[tuple[int, Floats]]) -> Floats:
    """How much the voice seems to change before each of these steps, from 0 to about 1.

    A chunk is a first step, and the activity from there of up to three people who have no lasting number.
    """

    def contrast(vectors: Floats, reach: int) -> Floats:
        sums, at = np.cumsum(np.pad(vectors, ((1, 0), (0, 0))), axis=0), np.arange(len(vectors))
        before, after = sums[at] - sums[np.maximum(0, at - reach)], sums[np.minimum(len(at), at + reach)] - sums[at]
        return np.asarray((1 - (unit(before) * unit(after)).sum(axis=1)) * (at > 0), np.float32)

    change = contrast(embeddings[steps], CHANGE_STEPS)
    for first, activity in chunks:
        inside = (steps >= first) & (steps < first + len(activity))
        change[inside] += 0.4 * contrast(activity[steps[inside] - first], 6)
    return change + np.minimum(0.15, 0.02 * np.diff(steps, prepend=steps[:1]), dtype=np.float32)  # likeliest at a pause


def _cut(steps: Steps, change: Floats) -> Iterator[Steps]:
    """Cut at the clearest change, again and again, until the parts are short and hold none."""
    if len(steps) >= 2 * SHORTEST:
        at = SHORTEST + int(change[SHORTEST : len(steps) - SHORTEST + 1].argmax())
        if change[at] > CHANGE or len(steps) > LONGEST:
            yield from _cut(steps[:at], change[:at])
            yield from _cut(steps[at:], change[at:])
            return
    if len(steps) >= SHORTEST // 2:
        yield steps
