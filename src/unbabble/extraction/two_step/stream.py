"""The method live: the first step runs again and again on the last few seconds, and the second on each new frame."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from unbabble.dsp.arrays import Floats, Spectra
from unbabble.dsp.pool import serial_blas
from unbabble.dsp.stft import Stft
from unbabble.dsp.stream import FrameStream
from unbabble.extraction import nmf
from unbabble.extraction.two_step import method, stages
from unbabble.extraction.two_step.bands import Bands, Flags, bands_for, power_of
from unbabble.extraction.two_step.dictionary import speech_bases
from unbabble.extraction.two_step.settings import DEFAULT, Settings
from unbabble.extraction.voice import Voice

# Less work than for a file, since the first step runs five times over each moment.
LIVE = replace(
    DEFAULT,
    first_rank=8,
    first_iterations=4,
    noise_rank=16,
    iterations=4,
    second_iterations=5,
    stride=1.8,
    sparsity=0.3,
    caution=0.1,
    second_steadiness=0.3,
)
SKIP = 2  # the past keeps one frame in this many
PAST = 128  # frames kept: 4 s
PAUSE = 48  # frames from one lesson to the next, once the past has filled a little
SETTLING = 0.05  # how fast the noise's steady level follows each frame
RELEASE = 0.9  # how slowly the treble closes after speech
SILENT = 1e-12  # mean magnitude


class _Past(NamedTuple):
    """The last few seconds, as `method.divided` splits them."""

    part: Floats
    rest: Floats
    used: Flags
    power: Floats
    level: np.float32


@dataclass
class _Lesson:
    """What the first step learned. Levels are in the input's own units."""

    used: Flags
    bases: Floats  # speech, then noise
    steady: Floats  # the noise's weights of late
    floor: Floats  # of the bands that are not used
    noisiness: float


def live(rate: int, voices: Sequence[Voice], channels: int, settings: Settings = LIVE) -> FrameStream:
    """A stream that keeps these voices, or any speech if none is given, at a delay of at most 32 ms."""
    bands = bands_for(rate, settings.fine_below)
    stft = Stft.low_delay(bands.stft.size, bands.stft.hop)
    return FrameStream(stft, channels, channels, _Follower(bands, voices, settings).step)


class _Follower:
    def __init__(self, bands: Bands, voices: Sequence[Voice], settings: Settings) -> None:
        self._bands, self._settings = bands, settings
        with serial_blas():
            self._speech_bases, self._known = speech_bases(voices, bands, settings)
        self._rank = len(self._speech_bases)
        self._spectra: deque[Floats] = deque(maxlen=PAST)
        self._powers: deque[Floats] = deque(maxlen=PAST)
        self._voicing_bins = method.voicing_bins(bands)
        self._frames = 0
        self._lesson: _Lesson | None = None
        self._next_stage: Callable[[], None] | None = None
        self._due = 2 * SKIP
        self._presence = np.ones(1, np.float32)
        # Compile now, so that no block waits for it.
        self._fit(np.ones(1, np.float32), np.ones((self._rank + 1, 1), np.float32), np.ones(1, np.float32))

    def step(self, spectra: Spectra) -> Spectra:
        power = power_of(spectra).sum(axis=0)
        frame = self._bands.magnitudes(power)
        level = frame.mean()
        if level < SILENT:  # a muted microphone teaches nothing
            return spectra
        self._frames += 1
        if self._frames % SKIP == 0:
            self._spectra.append(frame)
            self._powers.append(power[: self._voicing_bins])
        if self._next_stage:
            self._next_stage()
        elif self._frames >= self._due:
            self._next_stage, self._due = self._gather, self._frames + min(PAUSE, self._frames // 4)
        if self._lesson is None:
            return spectra
        return spectra * self._bands.spread(self._mask(frame / level + np.float32(method.SILENCE), level, self._lesson))

    def _gather(self) -> None:
        """Begin the first step. It takes a stage to a frame, so that no block bears all of it."""
        spectrum = np.array(self._spectra)
        past = _Past(*method.divided(spectrum, self._bands, self._known), np.array(self._powers), spectrum.mean())
        self._next_stage = partial(self._first_pass, past)

    def _first_pass(self, past: _Past) -> None:
        with serial_blas():
            first = stages.first_pass(past.part, np.compress(past.used, self._speech_bases, axis=1), self._settings)
        self._next_stage = partial(self._learn, past, first)

    def _learn(self, past: _Past, first: stages.Split) -> None:
        settings, (part, rest, used, power, level) = self._settings, past
        with serial_blas():
            _, noise_frames = method.find_noise(first, power, self._bands, used, settings)
            noise = stages.learn_noise(part[noise_frames], settings) or nmf.Factors(
                first.weights[:, self._rank :], first.bases[self._rank :]
            )
        self._lesson = _Lesson(
            used,
            np.vstack([first.bases[: self._rank], noise.bases]),
            noise.weights.mean(axis=0) * level,
            method.noise_floor(rest, noise_frames) * level,
            stages.noise_to_speech(first),
        )
        self._next_stage = None

    def _mask(self, frame: Floats, level: np.float32, lesson: _Lesson) -> Floats:
        part = frame[lesson.used]
        weights = self._fit(part, lesson.bases, np.clip(lesson.steady / level, nmf.FLOOR, 1e6))
        speech, noise = weights[: self._rank], weights[self._rank :]
        lesson.steady += SETTLING * (noise * level - lesson.steady)
        self._presence = np.maximum(RELEASE * self._presence, method.presence(2 * np.log10(speech.sum() / noise.sum())))
        mask = np.empty_like(frame)
        split = stages.Split(weights[None], lesson.bases, self._rank)
        mask[lesson.used] = stages.wiener_mask(part[None], split, self._settings, lesson.noisiness)[0]
        mask[~lesson.used] = method.treble_mask(frame[~lesson.used], lesson.floor / level, self._presence)
        return mask

    def _fit(self, frame: Floats, bases: Floats, steady: Floats) -> Floats:
        from unbabble.extraction.two_step.frame_fit import fit_frame  # numba takes most of a second to import

        settings = self._settings
        weights = np.concatenate([np.full(self._rank, frame.sum() / (2 * self._rank)), steady])
        rates = np.array([settings.stride, settings.sparsity, settings.second_steadiness], np.float32)
        fit_frame(frame, weights, bases, steady, settings.second_iterations, *rates)
        return weights
