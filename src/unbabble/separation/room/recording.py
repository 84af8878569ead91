"""Separates a recording of a room: finds the voices in a sample of it, then filters it a stretch at a time."""

import functools
from collections.abc import Callable, Iterator

import numpy as np

from unbabble.dsp.arrays import Floats
from unbabble.dsp.kernels.lanes import WIDTH
from unbabble.dsp.resample import resample
from unbabble.dsp.source import Source
from unbabble.dsp.stft import Stft, fast_size
from unbabble.separation.bands import Bands
from unbabble.separation.full_rank import BLOCK, refit
from unbabble.separation.microphones import RATE, SAMPLE_SECONDS, Microphones
from unbabble.separation.room.anchors import Anchors, Stretch
from unbabble.separation.room.clustering import split_by_masks
from unbabble.separation.room.counting import count_voices
from unbabble.separation.room.iva import demix
from unbabble.separation.room.moves import split_by_place
from unbabble.separation.room.onsets import BANDS, find_activity, proportions
from unbabble.separation.room.pitch import sort_fundamentals
from unbabble.separation.room.refinement import refine
from unbabble.separation.speechless import are_speechless
from unbabble.separation.split import Split
from unbabble.separation.stretches import by_stretches

STRETCH_SECONDS = 30
MASK_BANDS = Bands.whole(2048, 1024, power=1)

# (mics, samples) at `RATE`, its activity and its leading samples that are anchors in, the voices out.
Separator = Callable[[Floats, Floats, int], Floats]


def by_full_rank(mix: Floats, activity: Floats, anchors: int) -> Floats:
    """The best that there is."""
    # Anchors may be from someone's earlier place, and a second place for one voice then draws in part of another.
    shares, owners = (
        (proportions(activity), list(range(activity.shape[1]))) if anchors else split_by_place(mix, activity)
    )
    guess = _masked(mix, shares)
    places = refine(mix, guess if activity.shape[1] < len(mix) else sort_fundamentals(mix, guess))
    return (
        places if len(owners) == activity.shape[1] else np.eye(activity.shape[1], dtype=np.float32)[owners].T @ places
    )


def by_iva(mix: Floats, activity: Floats, anchors: int) -> Floats:
    """Quicker, for no more voices than microphones."""
    return demix(mix, _masked(mix, proportions(activity)))


def separate_room(mics: Microphones, speakers: int | None, separator: Separator, *, quick: bool = False) -> Split:
    """The voices as the first microphone hears them, in the order that they start."""
    sample = _padded(mics.sample, max(RATE, mics.sample.shape[1]))
    activity = _in_order_of_entry(find_activity(sample, speakers, quick=quick) if speakers else count_voices(sample))
    count = activity.shape[1]
    if mics.sampled_whole:
        voices = Split(count, functools.partial(_at_once, mics, sample, activity, separator))
    else:
        voices = Split(count, functools.partial(follow_voices, mics, mics.levels[0], sample, activity, separator))
    return voices if speakers or count == 1 else voices.without(are_speechless(_masked(sample, proportions(activity))))


def _masked(mix: Floats, shares: Floats) -> Floats:
    return split_by_masks(MASK_BANDS, mix, shares, BANDS.centres(len(shares)))


def follow_voices(
    mics: Source, level: Floats, sample: Floats, activity: Floats, separator: Separator
) -> Iterator[Floats]:
    """Blocks of the voices that have this activity in a sample, at `level` times the first channel's."""
    anchors = Anchors(sample, activity)

    def method(mix: Floats, rate: int) -> Callable[[], Floats]:
        low = resample(mix, rate, RATE)
        stretch = anchors.follow(low)
        return lambda: level * _separate(mix, rate, low, stretch, separator)

    return by_stretches(mics, activity.shape[1], STRETCH_SECONDS, method)


def _at_once(mics: Microphones, sample: Floats, activity: Floats, separator: Separator) -> Iterator[Floats]:
    stretch = Stretch(sample, activity, np.ones(activity.shape[1], bool))

    def method(mix: Floats, rate: int) -> Callable[[], Floats]:
        return lambda: mics.levels[0] * _separate(mix, rate, sample, stretch, separator)

    return by_stretches(mics, activity.shape[1], SAMPLE_SECONDS + 1, method)


def _separate(mix: Floats, rate: int, low: Floats, stretch: Stretch, separator: Separator) -> Floats:
    """The voices of `mix`, which is `low` at `RATE`."""
    voices = np.zeros((len(stretch.present), low.shape[1]), np.float32)
    anchors = stretch.audio.shape[1] - low.shape[1]
    voices[stretch.present] = separator(stretch.audio, stretch.activity[:, stretch.present], anchors)[:, anchors:]
    whole = _padded(resample(voices, RATE, rate), mix.shape[1])
    if rate != RATE:
        whole += _treble(mix - _padded(resample(low, RATE, rate), mix.shape[1]), rate, voices)
    return whole


def _padded(audio: Floats, samples: int) -> Floats:
    return audio[:, :samples] if audio.shape[1] >= samples else np.pad(audio, ((0, 0), (0, samples - audio.shape[1])))


def _in_order_of_entry(activity: Floats) -> Floats:
    spoken = np.cumsum(activity * proportions(activity) ** 4, axis=0)
    return activity[:, np.argsort((spoken < 0.05 * spoken[-1]).sum(axis=0), kind="stable")]


def _treble(rest: Floats, rate: int, voices: Floats) -> Floats:
    """Separate what the change of rate left out, starting from who speaks in the octave below it.

    Echoes are short and voices are weak up there, so one short window does.
    """
    stft = Stft.hann(size := 2 * fast_size(rate * 0.064), size // 2, power=0.5)
    top = min(rate, RATE) / 2
    steps = BLOCK * int(np.ceil(size * (0.5 - 0.88 * top / rate) / (BLOCK * WIDTH)))
    bands = Bands(stft, steps, stft.bins - steps * WIDTH)
    spectra = BANDS.stft.forward(voices)[..., int(top / RATE * 512) : int(top / RATE * 1024)]
    powers = np.square(np.abs(spectra)) + np.float32(1e-12)
    shares = (powers / powers.sum(axis=0)).mean(axis=2).T
    guess = bands.forward(split_by_masks(bands, rest, shares, BANDS.centres(len(shares)) * (rate / RATE)))
    return bands.inverse(refit(bands, rest, guess)[0], rest.shape[1])
