"""Separates a recording of a room: finds the voices in a sample of it, then filters it a stretch at a time."""

import functools
from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from unbabble.dsp.arrays import Floats
from unbabble.dsp.kernels.lanes import WIDTH
from unbabble.dsp.resample import resample
from unbabble.dsp.stft import Stft, fast_size
from unbabble.separation.bands import Bands
from unbabble.separation.full_rank import BLOCK, refit
from unbabble.separation.microphones import RATE, SAMPLE_SECONDS, Microphones
from unbabble.separation.room.anchors import Anchors
from unbabble.separation.room.clustering import split_by_masks
from unbabble.separation.room.counting import count_voices
from unbabble.separation.room.onsets import BANDS, find_activity, proportions
from unbabble.separation.stretches import Blocks, by_stretches

STRETCH_SECONDS = 30
MASK_BANDS = Bands.whole(2048, 1024, power=1)

Refiner = Callable[[Floats, Floats], Floats]  # a mixture and a guess at its voices in, the voices out


def separate_room(
    mics: Microphones, speakers: int | None, refine: Refiner, *, quick: bool = False
) -> tuple[int, Blocks]:
    """The number of voices, and blocks of them as the first microphone hears them, in the order that they start."""
    sample = _padded(mics.sample, max(RATE, mics.sample.shape[1]))
    activity = _in_order_of_entry(find_activity(sample, speakers, quick=quick) if speakers else count_voices(sample))

    def follow(anchors: Anchors | None, mix: Floats, rate: int) -> Callable[[], Floats]:
        low = sample if anchors is None else resample(mix, rate, RATE)
        found = anchors.follow(low) if anchors else (low, activity, np.ones(activity.shape[1], bool))
        return functools.partial(separate, mix, rate, low, *found)

    def separate(
        mix: Floats, rate: int, low: Floats, led: Floats, active: Floats, present: NDArray[np.bool_]
    ) -> Floats:
        guess = split_by_masks(MASK_BANDS, led, proportions(active[:, present]), BANDS.centres(len(active)))
        voices = np.zeros((len(present), low.shape[1]), np.float32)
        voices[present] = refine(led, guess)[:, -low.shape[1] :]
        whole = _padded(resample(voices, RATE, rate), mix.shape[1])
        if rate != RATE:
            whole += _treble(mix - _padded(resample(low, RATE, rate), mix.shape[1]), rate, voices)
        whole *= mics.levels[0]
        return whole

    def blocks() -> Iterator[Floats]:
        anchors = None if mics.sampled_whole else Anchors(sample, activity)
        seconds = SAMPLE_SECONDS + 1 if anchors is None else STRETCH_SECONDS
        return by_stretches(mics, activity.shape[1], seconds, functools.partial(follow, anchors))

    return activity.shape[1], blocks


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
