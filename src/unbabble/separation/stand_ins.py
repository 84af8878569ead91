"""Carries the voices on through the parts of a recording in which some microphones are dead.

The parts in which all are live are separated as a recording of their own. The pieces of it in which each voice is
clearest then say who is who elsewhere: by place where two microphones are left, and by sound where only one is.
"""

import functools
import heapq
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from unbabble.dsp.arrays import Floats
from unbabble.dsp.resample import resample
from unbabble.dsp.source import Source, spans
from unbabble.models.guided.features import framing, guide_of, share_out
from unbabble.separation.microphones import RATE, Microphones
from unbabble.separation.outages import Plan
from unbabble.separation.room.anchors import FRAMES, HOP
from unbabble.separation.room.onsets import Onsets
from unbabble.separation.room.recording import by_full_rank, follow_voices
from unbabble.separation.splicing import Channels, Spliced, in_order
from unbabble.separation.split import Blocks
from unbabble.separation.stretches import by_stretches

PIECES = 8  # for each voice, of 1.5 s each
CLEAR = 0.2  # a piece's merit, against the microphone's mean power, from which no better one is looked for
KEPT_SAMPLES = 20_000_000  # a result up to this size is held, as it is needed twice
STRETCH_SECONDS = 16


@dataclass(frozen=True, eq=False)
class _Examples:
    """The clearest pieces of every voice, end to end at `RATE`."""

    recording: Floats  # every channel
    voices: Floats
    samples: list[Floats]  # each voice in its own pieces


def through_outages(
    source: Source, plan: Plan, main: Microphones, mixture: Source, count: int, blocks: Blocks
) -> Blocks:
    """Blocks of `count` voices for all of `source`, from `blocks` of those in `main`."""
    if count * main.samples <= KEPT_SAMPLES:
        blocks = _kept(blocks)
    examples = functools.cache(lambda: _find_examples(main, count, blocks()))
    # All the parts that have a single channel go one way, from the mixture.
    parts = [part if len(part.channels) > 1 else replace(part, channels=()) for part in plan.parts]

    def voices(channels: Channels) -> Iterator[Floats]:
        own = [part for part in parts if part.channels == channels]
        rows = [row for row, channel in enumerate(main.chosen) if channel in channels]
        if channels == plan.main:
            yield from blocks()
        elif count == 1:
            yield from Spliced(mixture, own).blocks()
        elif len(rows) > 1:
            yield from _by_place(replace(main, source=Spliced(source, own)), rows, examples())
        else:
            yield from _by_sound(Spliced(mixture, own), examples())

    return lambda: in_order(parts, source.rate, {part.channels: voices(part.channels) for part in parts})


def _kept(blocks: Blocks) -> Blocks:
    held = functools.cache(lambda: list(blocks()))
    return lambda: iter(held())


def _find_examples(main: Microphones, count: int, blocks: Iterator[Floats]) -> _Examples:
    """Reads only as far as it must."""
    size = min(FRAMES * HOP * main.rate // RATE, main.samples)
    bounds = [(start, start + size) for start in range(0, main.samples - size + 1, size)]
    best: list[list[tuple[float, int, Floats]]] = [[] for _ in range(count)]
    for index, both in enumerate(zip(spans(main.source.blocks(), bounds), spans(blocks, bounds), strict=True)):
        powers = np.square(both[1] / main.levels[0]).mean(axis=1) + 1e-12
        piece = resample(np.concatenate(both), main.rate, RATE)
        piece = np.pad(piece, ((0, 0), (0, FRAMES * HOP)), "edge")[:, : FRAMES * HOP].copy()
        for heap, merit in zip(best, powers**2 / powers.sum(), strict=True):
            (heapq.heappush if len(heap) < PIECES else heapq.heappushpop)(heap, (float(merit), index, piece))
        if index >= PIECES and min(heap[0][0] for heap in best) > CLEAR:
            break
    pieces = {index: piece for heap in best for _, index, piece in heap}
    audio = np.concatenate([pieces[index] for index in sorted(pieces)], axis=1)
    samples = [np.concatenate([piece[voice - count] for *_, piece in heap]) for voice, heap in enumerate(best)]
    return _Examples(audio[:-count], audio[-count:], samples)


def _by_place(mics: Microphones, rows: list[int], examples: _Examples) -> Iterator[Floats]:
    """From some of the microphones, at the level that the first of all would have."""
    chosen = [mics.chosen[row] for row in rows]
    left = replace(
        mics, chosen=chosen, offsets=mics.offsets[rows], levels=mics.levels[rows], excerpts=examples.recording
    )
    activity = Onsets(left.sample).activity_of(examples.voices)
    return follow_voices(left, mics.levels[0], left.sample, activity, by_full_rank)


def _by_sound(mixture: Source, examples: _Examples) -> Iterator[Floats]:
    guides = [guide_of(sample, RATE) for sample in examples.samples]

    def shared(mix: Floats, rate: int) -> Floats:
        stft = framing(rate, lookahead=True)
        return stft.inverse(share_out(stft.forward(mix - mix.mean()), guides), len(mix))

    return by_stretches(
        mixture, len(guides), STRETCH_SECONDS, lambda mix, rate: functools.partial(shared, mix[0], rate)
    )
