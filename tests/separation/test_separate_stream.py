import copy
import pickle

import numpy as np
import pytest
from mixtures import PAPER, RATE, in_room, matched, on_desk, voices, worst
from scipy.signal import butter, sosfilt
from synthetic import decibels

from unbabble import SeparateStream, UnbabbleError

METHODS = ["auto", "kurtosis"]


def through(stream, mix):
    return np.concatenate([stream.process(mix), stream.flush()], axis=1)[:, stream.latency :]


@pytest.mark.parametrize("method", METHODS)
def test_the_output_does_not_depend_on_the_blocks_or_on_a_refused_one(method):
    mix, stream = on_desk(voices(2, 3), PAPER[:2, :2])[0], SeparateStream(RATE, 2, method=method)
    blocks = np.split(mix, [0, 1, 2, *np.sort(np.random.default_rng(0).integers(3, mix.shape[1], 60))], axis=1)
    outputs = []
    for block in blocks:
        for bad in (np.full((2, 9), np.nan), np.zeros((3, 9))):
            with pytest.raises(UnbabbleError):
                stream.process(bad)
        outputs.append(stream.process(block))
        assert outputs[-1].shape == block.shape
    np.testing.assert_array_equal(np.concatenate(outputs, axis=1), SeparateStream(RATE, 2, method=method).process(mix))


@pytest.mark.parametrize("rate", [8000, 16_000, 44_100, 48_000])
@pytest.mark.parametrize("method", METHODS)
def test_latency_is_the_true_delay(method, rate):
    stream, impulse = SeparateStream(rate, 2, method=method), np.zeros((2, rate), np.float32)
    impulse[:, 100] = 1, 0.5
    assert stream.process(impulse).sum(axis=0).argmax() == 100 + stream.latency
    assert stream.latency <= (0 if method == "kurtosis" else 0.13 * rate)


@pytest.mark.parametrize(("rate", "mics", "level"), [(RATE, 2, 1), (RATE, 3, 1e-5), (44_100, 2, 1e4)])
def test_a_room_is_learnt(rate, mics, level):
    mix, truth = in_room(voices(2, 10, rate), mics, rate)
    found = through(SeparateStream(rate, mics, 2), mix * level)
    assert worst(truth[:, 6 * rate :] * level, found[:, 6 * rate :]) > 8


@pytest.mark.parametrize("method", METHODS)
def test_a_dead_first_channel_is_passed_over(method):
    mix, truth = on_desk(voices(2, 10), PAPER[:2, :2])
    found = through(SeparateStream(RATE, 3, 2, method=method), np.vstack([0 * mix[0], mix]))
    assert worst(truth[:, 6 * RATE :], found[:, 6 * RATE :]) > 12


def test_the_treble_is_separated_too():
    rate = 48_000
    dry = voices(2, 12, rate)
    mix, truth = in_room(dry + np.random.default_rng(0).standard_normal(dry.shape) * np.abs(dry) / 3, 2, rate)
    found, high = (
        matched(truth, through(SeparateStream(rate, 2), mix)),
        butter(8, 9000, "highpass", fs=rate, output="sos"),
    )
    assert decibels(*(sosfilt(high, each)[:, 8 * rate :] for each in (truth, found))) > 8


@pytest.mark.parametrize("clone", [copy.copy, copy.deepcopy, lambda stream: pickle.loads(pickle.dumps(stream))])
@pytest.mark.parametrize("method", METHODS)
def test_a_copy_goes_on_as_its_original_does(method, clone):
    first, rest = np.split(in_room(voices(2, 4), 3)[0], [40_001], axis=1)
    stream = SeparateStream(RATE, 3, 2, method=method)
    stream.process(first)
    other = clone(stream)
    np.testing.assert_array_equal(stream.process(rest), other.process(rest))


def test_learning_goes_on_after_a_bang():
    mix, truth = in_room(np.tile(voices(2, 10), 3), 2)
    mix[:, RATE] = 300
    assert worst(truth[:, 25 * RATE :], through(SeparateStream(RATE, 2), mix)[:, 25 * RATE :]) > 8


def test_voices_keep_their_outputs_through_pauses_and_a_move():
    dry = voices(2, 10)
    parts = [in_room(dry * np.array(speaking)[:, None], 2) for speaking in ([1, 1], [1, 0], [0, 0], [0, 1])]
    parts += [in_room(dry, 2, seed=1, late=1)] * 2
    mix, truth = (np.concatenate(each, axis=1) for each in zip(*parts, strict=True))
    found = matched(truth, through(SeparateStream(RATE, 2), mix))
    for part in (slice(6 * RATE, 10 * RATE), slice(50 * RATE, None)):
        assert min(map(decibels, truth[:, part], found[:, part])) > 8
    assert decibels(truth[1, 30 * RATE : 33 * RATE], found[1, 30 * RATE : 33 * RATE]) > 10


@pytest.mark.parametrize(("channels", "speakers", "message"), [(1, None, "extract"), (2, 3, "auto"), (9, 2, "2 to 8")])
def test_impossible_streams_are_refused(channels, speakers, message):
    with pytest.raises(UnbabbleError, match=message):
        SeparateStream(RATE, channels, speakers)
