"""The two speaker models, behind one interface."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol
from weakref import WeakKeyDictionary

import numpy as np

from unbabble.dsp.arrays import Floats
from unbabble.dsp.pool import serial_blas
from unbabble.dsp.resample import resample
from unbabble.models import fetch, pretrained
from unbabble.models.speaker import network
from unbabble.models.speaker.layout import FRAME, RATE, SPEECH

BUILT_IN = "built-in"
LONGEST_SAMPLE = 12  # seconds of speech for CAM++, which gains little from more
# The built-in model partly takes a lost band for another person, so it also hears a sample muffled and by telephone.
NARROW_BANDS, NARROW_WORTH = ((60, 2000), (300, 3400)), np.float32(0.88)

# Cosines, with the shortness of the speech allowed for. The built-in model's are in its weights file.
CAMPPLUS_THRESHOLDS = {
    "half_seconds": 0.7,
    "same": 0.55,
    "chance": 0.4,
    "distinct": 0.12,
    "found": 0.45,
    "absent": 0.3,
    "lead": 0.2,
    "veto": -7.0,
}


class Sample(Protocol):
    """Some of one person's speech, such as a `Voice`. It never changes."""

    @property
    def audio(self) -> Floats: ...

    @property
    def rate(self) -> int: ...


@dataclass(frozen=True)
class SpeakerModel:
    """Turns speech into a unit vector that points to who is speaking."""

    campplus: Path | None = None  # with None, the built-in network

    @property
    def name(self) -> str:
        return fetch.CAMPPLUS.name if self.campplus else BUILT_IN

    @property
    def thresholds(self) -> Mapping[str, float]:
        """`same` joins two voices of one recording. `found` and `absent` judge a sample from elsewhere."""
        return CAMPPLUS_THRESHOLDS if self.campplus else network.shipped().thresholds

    def embed(self, speech: Floats, frames: Floats) -> Floats:
        """Of (samples,) at `RATE`, whose frames the built-in network has heard already."""
        if not self.campplus:
            return unit(frames.sum(axis=0))
        # Some exports of CAM++ end in a rectifier. Rectifying always, and centring, gives all of them one scale.
        rectified = np.maximum(pretrained.campplus(self.campplus, speech), 0)
        return unit(rectified - rectified.mean())

    def reliability(self, seconds: Floats) -> Floats:
        """The expected cosine between the embedding of so much speech and that of endless speech by the same person."""
        return np.sqrt(seconds / (seconds + np.float32(self.thresholds["half_seconds"])))

    def of_sample(self, sample: Sample) -> Floats:
        """(microphones, width): the sample as it is and, for the built-in model, as `NARROW_BANDS` would leave it.

        Made once for each sample, since a batch or a server uses one many times.
        """
        known = _samples.setdefault(sample, {})
        if self not in known:
            audio = resample(sample.audio[: 30 * sample.rate], sample.rate, RATE)
            with serial_blas():
                frames, detectors = network.frames_of(audio)
                spoken = np.flatnonzero(detectors[:, SPEECH] > min(0.0, float(np.median(detectors[:, SPEECH])) - 1e-3))
                some = gathered(audio, spoken[: LONGEST_SAMPLE * RATE // FRAME], FRAME)
                rows = [self.embed(some, frames[spoken])]
                for band in () if self.campplus else NARROW_BANDS:
                    rows.append(NARROW_WORTH * unit(network.frames_of(_band_passed(some, *band))[0].sum(axis=0)))
            known[self] = np.stack(rows)
        return known[self]


def _band_passed(audio: Floats, low: float, high: float) -> Floats:
    hertz = np.fft.rfftfreq(len(audio), 1 / RATE) + 1
    gains = ((1 + (low / hertz) ** 8) * (1 + (hertz / high) ** 8)) ** -0.5
    return np.fft.irfft(np.fft.rfft(audio) * gains, len(audio)).astype(np.float32)


_samples: WeakKeyDictionary[Sample, dict[SpeakerModel, Floats]] = WeakKeyDictionary()


@dataclass(frozen=True)
class Models:
    speaker: SpeakerModel
    segmentation: Path | None


def best_models() -> Models:
    """The pretrained models, fetched on first use, as far as they can be had."""
    campplus, segmentation = fetch.obtain([fetch.CAMPPLUS, fetch.SEGMENTATION])
    if not campplus:
        _say_built_in()
    return Models(SpeakerModel(campplus), segmentation)


@functools.cache
def _say_built_in() -> None:
    fetch.log.info("CAM++ is not here and cannot be fetched now, so the built-in speaker model serves.")


def unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + np.float32(1e-12)), np.float32)


def gathered(audio: Floats, steps: np.ndarray, length: int) -> Floats:
    """These stretches of `length` samples, end to end."""
    return np.asarray(audio.take((steps[:, None] * length + np.arange(length)).ravel(), mode="clip"))
