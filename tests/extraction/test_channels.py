import pickle

import numpy as np
import pytest
from synthetic import decibels, spoken

import unbabble
from unbabble.dsp.source import ArraySource, collect
from unbabble.extraction import extract_source
from unbabble.extraction.channels import find_groups
from unbabble.extraction.findings import covered, total

RATE = 16_000
SAMPLES = 8 * RATE
METHODS = pytest.mark.parametrize("method", ["guided", "two-step"])


def hiss(below, seed=0, channels=()):
    return np.random.default_rng(seed).normal(0, 0.05 * 10 ** (-below / 20), (*channels, SAMPLES)).astype("f4")


FIRST, SECOND = spoken("first")[:SAMPLES], spoken("second")[:SAMPLES]
CLEAN = FIRST + hiss(45)
OTHER_MICROPHONES = {
    "machine": hiss(-15, 1),
    "person": SECOND + hiss(45, 1),
    "noisy lavalier": np.roll(FIRST, 40) + hiss(5, 1),
    "noisy, quiet and in step": 0.03 * (FIRST + hiss(5, 1)),
}
IMAGES = {
    "copies": np.stack([CLEAN, -CLEAN]),
    "panned": np.outer([1, 0.3], FIRST) + hiss(20, 1, (2,)),
    "two panned": np.outer([0.9, 0.3], FIRST) + np.outer([0.3, 0.9], SECOND) + hiss(30, 1, (2,)),
    "spaced pair": np.stack([FIRST + 0.7 * np.roll(SECOND, 9), SECOND + 0.7 * np.roll(FIRST, 7)]) + hiss(20, 1, (2,)),
    "one side silent": np.outer([1, 0], CLEAN),
}


def groups(*channels):
    return find_groups(ArraySource(np.array(channels, np.float32), RATE))


def streamed(stream, audio, cuts=()):
    return np.hstack([*map(stream.process, np.split(audio, cuts, axis=-1)), stream.flush()])[..., stream.latency :]


@pytest.mark.parametrize("name", OTHER_MICROPHONES)
def test_separate_microphones_are_told_apart(name):
    assert groups(CLEAN, OTHER_MICROPHONES[name]) == [(0,), (1,)]


@pytest.mark.parametrize("name", IMAGES)
def test_an_image_is_one_group(name):
    assert groups(*IMAGES[name]) == [(0, 1)]


def test_a_brief_machine_in_a_long_recording_is_noticed():
    left = np.tile(CLEAN, 20)
    right = left.copy()
    right[15 * SAMPLES : 16 * SAMPLES] += hiss(-15, 1)
    assert groups(left, right) == [(0,), (1,)]


@METHODS
def test_each_group_comes_out_as_it_would_alone(method):
    audio = np.stack([CLEAN, hiss(-15, 1), 0.5 * CLEAN])
    result = extract_source(ArraySource(audio, RATE), method=method)
    kept = collect(result.tracks[0].blocks(), *audio.shape)
    assert result.findings.groups == [(0, 2), (1,)]
    for group in map(list, result.findings.groups):
        np.testing.assert_array_equal(kept[group], unbabble.extract(audio[group], RATE, method=method))
    assert total(result.findings.noise) < 4


def test_a_voice_on_one_microphone_is_not_missing():
    voice = unbabble.enroll(spoken("first_enrol"), RATE)
    result = extract_source(ArraySource(np.stack([SECOND, CLEAN]), RATE), voice)
    collect(result.tracks[0].blocks(), 2, SAMPLES)
    assert result.findings.voice_seconds[0] > 5


def test_spans_are_joined_and_intersected():
    lists = [[(0, 2), (5, 6)], [(1, 3), (3, 4)]]
    assert (covered(lists), covered(lists, 2), covered([[], []])) == ([(0, 4), (5, 6)], [(1, 2)], [])


def test_live_separate_microphones_come_out_as_they_would_alone():
    kept = streamed(unbabble.ExtractStream(RATE, channels=2), np.stack([CLEAN, hiss(-15, 1)]))
    np.testing.assert_array_equal(kept[0], streamed(unbabble.ExtractStream(RATE), CLEAN))


def test_live_an_image_is_joined_and_split_when_a_machine_starts():
    audio, stream = np.stack([CLEAN, 0.5 * CLEAN]), unbabble.ExtractStream(RATE, channels=2)
    audio[1, 5 * RATE :] += hiss(-15, 1)[5 * RATE :]
    head = stream.process(audio[:, : 5 * RATE])
    assert stream.groups == [(0, 1)]
    assert decibels(CLEAN[: 5 * RATE - stream.latency], head[0, stream.latency :]) > 25
    copy = pickle.loads(pickle.dumps(stream))
    tail = streamed(stream, audio[:, 5 * RATE :])
    assert stream.groups == [(0,), (1,)]
    assert decibels(CLEAN[-2 * RATE :], tail[0, -2 * RATE :]) > 20
    np.testing.assert_array_equal(streamed(copy, audio[:, 5 * RATE :], np.arange(0, 3 * RATE, 777)), tail)


def test_live_an_unused_input_needs_no_filter_until_it_wakes():
    audio, stream = np.stack([CLEAN, hiss(-15, 1)]), unbabble.ExtractStream(RATE, channels=2)
    audio[1, : 5 * RATE] = 0
    stream.process(audio[:, : 5 * RATE])
    assert stream.groups == [(0, 1)]
    stream.process(audio[:, 5 * RATE : 6 * RATE])
    assert stream.groups == [(0,), (1,)]


TIMES = np.arange(SAMPLES) / RATE
RUMBLES = {"offset": TIMES * 0 + 1, "drift": TIMES / 4 - 0.7, "rumble": np.sin(90 * TIMES) + np.sin(230 * TIMES)}


@METHODS
@pytest.mark.parametrize("name", RUMBLES)
def test_what_lies_under_the_voice_and_50_db_over_it_erases_nothing(name, method):
    kept = 1000 * unbabble.extract(CLEAN / 1000 + 0.016 * RUMBLES[name], RATE, method=method)
    assert decibels(FIRST[RATE:-RATE], kept[RATE:-RATE]) > 18


@pytest.mark.parametrize("name", RUMBLES)
def test_nor_does_it_live(name):
    kept = 1000 * streamed(unbabble.ExtractStream(RATE), CLEAN / 1000 + 0.016 * RUMBLES[name])
    before, after = (np.square(audio[RATE:-RATE]).reshape(12, -1).mean(axis=1) for audio in (FIRST, kept))
    assert np.abs(10 * np.log10(after / before))[before > before.max() / 30].max() < 3
