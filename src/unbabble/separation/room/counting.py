"""How many voices a room holds.

A class of onsets may be a voice, but also a voice's echo, a noise, or someone who has moved. Directions cannot tell
these apart, so the features include what each class sounds like. A small network, which `training/counting.py` fits,
turns the features into odds.
"""

import functools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from unbabble.dsp.arrays import Floats
from unbabble.separation.microphones import FIRST_MICS, Doubles
from unbabble.separation.room.onsets import BANDS, Classes, Onsets, cosines, unit
from unbabble.separation.room.speech import speech_features

MOST_COUNTED = 6  # or as many as there are microphones
LONGEST_FRAMES = 940  # 30 s, as in the longest scenes that the weights know
LEAST_GAIN = 0.005  # of log likelihood per onset; less is chance
TIE = 0.25  # of log chance, within which the fewer voices win
SYLLABLE_FRAMES = 15
ECHO_FRAMES = 4  # by which an echo may follow its voice
WEIGHTS_PATH = Path(__file__).with_name("counting.npz")  # with the features' names, and the embeddings' hash

Features = Mapping[str, float]


def count_voices(mix: Floats) -> Floats:
    """`find_activity` for an unknown number of voices."""
    rising, features = gather_features(mix)
    chances = log_chances(features, shipped_weights())
    return rising[int(np.argmax(chances > chances.max() - TIE))].activity


def gather_features(mix: Floats) -> tuple[list[Classes], list[Features]]:
    """One class, two and so on; and the features that say whether each from the second on is a voice of its own."""
    speech = speech_features(mix[0], BANDS)
    onsets = Onsets(mix, speech)
    rising = list(onsets.merges(max(MOST_COUNTED, len(mix)) + 1))[::-1]
    gains = np.log(np.diff([classes.fit for classes in rising]).clip(LEAST_GAIN))
    ranked = np.sort(gains)[::-1]
    features: list[Features] = [
        {
            "largest_gain": ranked[0],
            "microphones": min(len(mix), FIRST_MICS),
            "log_frames": np.log(min(onsets.frames, LONGEST_FRAMES)),
            "is_second": k == 0,
            "classes_past_two": min(k, MOST_COUNTED - 2),
            "gain": gains[k],
            "ranked_gain": ranked[k],
            "next_ranked_gain": ranked[k + 1],
            **_class_features(onsets, classes, speech.presence),
        }
        for k, classes in enumerate(rising[1:-1])
    ]
    return rising, features


def log_chances(features: Sequence[Features], weights: Mapping[str, Any]) -> Doubles:
    """Of each count from 1 up: that every class up to it is a voice, and the next is none."""
    rows = np.array([[each[name] for name in weights["features"]] for each in features])
    odds = np.tanh(rows @ weights["inner"] + weights["inner_bias"]) @ weights["outer"] + weights["outer_bias"]
    return np.asarray(np.cumsum(np.r_[0, -np.logaddexp(0, -odds)]) - np.r_[np.logaddexp(0, odds), 0])


@functools.cache
def shipped_weights() -> dict[str, Any]:
    with np.load(WEIGHTS_PATH, allow_pickle=False) as stored:
        return dict(stored)


def _class_features(onsets: Onsets, classes: Classes, presence: Floats) -> dict[str, Any]:
    """How weak the weakest class is, and how alike the two most alike are, by several measures."""
    activity, pairs = classes.activity, np.triu_indices(len(classes), 1)
    mass = activity.sum(axis=0) + 1e-9
    covariances, sharpness, speech, levels = onsets.statistics(classes, presence, onsets.levels)
    phases, voices = onsets.mean_phases(activity), onsets.voice_similarity(classes)[pairs]
    directness = np.linalg.norm(phases, axis=1) + 1e-9
    overlap = classes.overlap(SYLLABLE_FRAMES)[pairs]
    swings = unit((activity - activity.mean(axis=0)).T)
    later = sum(swings[:, :-lag] @ swings[:, lag:].T for lag in range(1, ECHO_FRAMES + 1))
    ratios = {
        "log_sharpness_ratio": sharpness.min() / sharpness.max(),
        "log_least_mass": mass.min() / mass.mean(),
        "log_least_dominance": (classes.dominant.sum(axis=0) / mass).min(),
        "log_most_sharpness": sharpness.max(),
    }
    return {name: np.log(ratio + 1e-3) for name, ratio in ratios.items()} | {
        "speech_ratio": speech.min() / speech.max(),
        "directness_ratio": directness.min() / directness.max(),
        "level_range": np.ptp(levels),
        "least_level": levels.min(),
        "covariance_similarity": covariances[pairs].max(),
        "phase_similarity": cosines(phases)[pairs].max(),
        "voice_similarity": voices.max(),
        "voice_similarity_apart": (voices * (1 - overlap)).max(),
        "most_overlap": overlap.max(),
        "minus_least_overlap": -overlap.min(),
        "activity_correlation": cosines(swings)[pairs].max(),
        "echo_asymmetry": np.abs(later - np.transpose(later)).max(),
    }
