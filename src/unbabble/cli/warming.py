"""Compiling ahead of time. A kernel is compiled for the arrays that it meets, so each job is run on a little sound."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

import unbabble
from unbabble.dsp.arrays import Floats
from unbabble.dsp.loudness import Profile
from unbabble.dsp.resample import resample
from unbabble.dsp.source import ArraySource
from unbabble.jobs.demo import RATE, SAMPLE, scene
from unbabble.jobs.live import Stream
from unbabble.jobs.report import Progress

SECONDS = 5


def compile_everything(progress: Progress) -> None:
    runs = list(_runs())
    with warnings.catch_warnings(action="ignore"):  # they would be about the examples
        for k, run in enumerate(runs):
            progress("Compiling", k / len(runs))
            run()


def _runs() -> Iterator[Callable[[], object]]:
    noisy, table, podcast = scene("extract"), scene("separate"), scene("debleed")
    voice = unbabble.Voice(noisy.sounds[SAMPLE][0, : SECONDS * RATE], RATE)
    room, hall = table.sounds["table.wav"][:, : SECONDS * RATE], scene("dereverb").heard[:, : 2 * SECONDS * RATE]
    desk = np.array([[1, 0.5], [0.4, 1]], np.float32) @ table.truth[:, : SECONDS * RATE]
    for rate in (16_000, RATE):  # the treble has kernels of its own
        for sound in (noisy.heard[:, : SECONDS * RATE], room):
            audio = resample(sound, RATE, rate)
            for wanted in (None, voice):
                yield partial(unbabble.extract, audio, rate, wanted)
                yield partial(_stream, partial(unbabble.ExtractStream, rate, wanted, channels=len(audio)), audio)
    yield partial(_stream, partial(unbabble.ExtractStream, RATE, voice, method="two-step"), noisy.heard)
    yield partial(unbabble.diarize, podcast.heard.sum(axis=0), RATE)
    for audio in (room, desk):
        for method in ("auto", "iva", "kurtosis"):
            yield partial(unbabble.separate, audio, RATE, 2, method)
            yield partial(_stream, partial(unbabble.SeparateStream, RATE, 2, 2, method=method), audio)
        yield partial(unbabble.separate, audio, RATE)
    yield partial(unbabble.separate, podcast.heard.sum(axis=0), RATE, 2)
    drifting = resample(podcast.heard[1], RATE, RATE * 1.0002)[RATE // 3 :]
    yield partial(unbabble.debleed, np.stack([podcast.heard[0, : len(drifting)], drifting]), RATE)
    for audio in (hall, np.concatenate([hall, np.roll(hall, 9) / 2 + hall[:, ::-1] / 20])):
        yield partial(unbabble.dereverb, audio, RATE)
    yield partial(Profile.of, ArraySource(room, RATE))


def _stream(make: Callable[[], Stream], audio: Floats) -> None:
    stream = make()
    stream.process(audio[:, :RATE])
    stream.flush()
