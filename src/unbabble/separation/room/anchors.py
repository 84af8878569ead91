"""Keeps each voice on its track through a long recording, which is separated a stretch at a time.

A few seconds in which each voice is clearest are put in front of every stretch. They say which voice is which, and
they hold the place of one that says little. Most are renewed whenever the voice speaks, which follows people who
shift in their seats; one is kept for good, so that a mistake cannot last.
"""

import itertools
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from unbabble.dsp.arrays import Floats
from unbabble.separation.room.onsets import BANDS, Classes, Onsets, unit
from unbabble.separation.room.speech import speaker_embeddings

FRAMES = 48  # 1.5 s
PER_VOICE = 3
CLEAR, ABSENT = 0.4, 0.03  # a stretch's best merits, as shares of the first anchor's
ALIKE = 0.3  # mean phases whose product is lower have nothing to do with each other
LOYALTY = 0.1  # added to the likeness of a class to its own voice, which so wins a tie
SOUND_WEIGHT = 1.0  # of how a voice sounds, against where it is
HOP = BANDS.stft.hop


@dataclass(frozen=True, eq=False)
class Anchor:
    audio: Floats  # (mics, FRAMES * HOP)
    activity: Floats  # (FRAMES, voices)
    merit: float  # the voice's onsets, times its share of all onsets


@dataclass(frozen=True, eq=False)
class Stretch:
    audio: Floats  # (mics, samples), led by the anchors of voices that say little in it
    activity: Floats  # (frames, voices)
    present: NDArray[np.bool_]  # of each voice


class Anchors:
    """Starts from a sample of the recording and its activity, as `find_activity` gives it."""

    def __init__(self, sample: Floats, activity: Floats) -> None:
        self._held = [_clearest(sample, activity, voice) for voice in range(activity.shape[1])]

    def follow(self, mix: Floats) -> Stretch:
        """Find who speaks when in the next stretch."""
        anchors = [anchor for held in self._held for anchor in held]
        audio = np.concatenate([*(anchor.audio for anchor in anchors), mix], axis=1)
        onsets = Onsets(audio)
        classes = onsets.start(np.concatenate([anchor.activity for anchor in anchors]))
        classes = onsets.improve(onsets.improve(classes, 4, refit=False), 3)
        known, lead = len(anchors) * FRAMES, []
        activity = _by_owner(onsets, classes, speaker_embeddings(audio[0], onsets.frames), known)
        fresh = [_clearest(mix, activity, voice) for voice in range(len(classes))]
        best = np.array([new[0].merit / (held[0].merit + 1e-9) for new, held in zip(fresh, self._held, strict=True)])
        present = best >= ABSENT * min(best.max(), 1)
        for new, held in itertools.compress(zip(fresh, self._held, strict=True), present):
            if new[-1].merit > CLEAR * held[0].merit:
                held[1:] = new[:-1]
            else:
                lead += held
        led = np.concatenate([*(anchor.audio for anchor in lead), mix], axis=1)
        return Stretch(led, np.concatenate([*(anchor.activity for anchor in lead), activity]), present)


def _by_owner(onsets: Onsets, classes: Classes, embeddings: Floats, known: int) -> Floats:
    """The activity after the anchors' `known` frames, with each class given to the voice that it resembles.

    A voice that has moved fits its old echo no longer, and may fall to a silent voice's class.
    """
    activity, dominant, eye = classes.activity, classes.dominant, np.eye(len(classes), dtype=np.float32)
    place = unit(onsets.mean_phases(activity[known:], known)) @ unit(onsets.mean_phases(activity[:known])).T
    sound = unit(dominant[known:].T @ embeddings[known:]) @ unit(dominant[:known].T @ embeddings[:known]).T
    owners = (np.where(eye, (place + LOYALTY).clip(ALIKE), place) + SOUND_WEIGHT * sound).argmax(axis=1)
    return np.asarray(activity[known:] @ eye[owners])


def _clearest(mix: Floats, activity: Floats, voice: int) -> list[Anchor]:
    count = mix.shape[1] // (FRAMES * HOP)
    pieces = activity[: count * FRAMES].reshape(count, FRAMES, -1)
    merits = pieces[..., voice].sum(axis=1) ** 2 / (pieces.sum(axis=(1, 2)) + 1e-9)
    audio = mix[:, : count * FRAMES * HOP].reshape(len(mix), count, -1)
    return [Anchor(audio[:, k].copy(), pieces[k], float(merits[k])) for k in np.argsort(-merits)[:PER_VOICE]]
