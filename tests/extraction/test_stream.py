import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from synthetic import decibels, in_hiss, spoken

import unbabble
from unbabble import ExtractStream

RATE = 16_000
METHODS = pytest.mark.parametrize("method", ["guided", "two-step"])


def through(stream, audio, cuts=()):
    return np.concatenate([*map(stream.process, np.split(audio, cuts, axis=-1)), stream.flush()], axis=-1)


@pytest.mark.parametrize("rate", [8000, 16_000, 44_100, 48_000])
def test_noise_goes_within_32_ms(rate):
    (speech, mix), stream = in_hiss(rate=rate), ExtractStream(rate)
    assert stream.latency <= 0.032 * rate
    assert decibels(speech, through(stream, mix)[stream.latency :]) > decibels(speech, mix) + 5


def test_the_given_voice_is_kept_from_two():
    speech, stream = spoken("first")[: 8 * RATE], ExtractStream(RATE, unbabble.enroll(spoken("first_enrol"), RATE))
    assert decibels(speech, through(stream, speech + spoken("second")[: 8 * RATE])[stream.latency :]) > 5


@METHODS
@pytest.mark.parametrize("rate", [16_000, 48_000])
def test_an_impulse_comes_out_after_the_latency(method, rate):
    impulse, stream = np.eye(1, 6000, 2345)[0], ExtractStream(rate, method=method)
    assert abs(through(stream, impulse)).argmax() == 2345 + stream.latency


@METHODS
def test_the_cut_does_not_matter_and_streams_are_independent(method):
    mix = in_hiss(seconds=2)[1]
    cuts = [(), np.arange(1, 3000), *np.sort(np.random.default_rng(0).integers(0, len(mix), (2, 200)))]
    with ThreadPoolExecutor(4) as pool:
        whole, *others = pool.map(lambda at: through(ExtractStream(RATE, method=method), mix, at), cuts)
    np.testing.assert_array_equal(others, [whole] * 3)


@METHODS
def test_a_refused_block_leaves_the_stream_as_it_was(method):
    mix, stream = in_hiss(seconds=1)[1], ExtractStream(RATE, method=method)
    head = stream.process(mix[:5000])
    for bad in (np.full(160, np.nan), np.zeros((2, 160))):
        with pytest.raises(unbabble.UnbabbleError):
            stream.process(bad)
    expected = through(ExtractStream(RATE, method=method), mix)
    np.testing.assert_array_equal(np.concatenate([head, through(stream, mix[5000:])]), expected)


def test_minutes_of_silence_change_nothing():
    (speech, mix), stream = in_hiss(rate=8000), ExtractStream(8000)
    fresh = decibels(speech, through(stream, mix)[stream.latency :])
    assert not stream.process(np.zeros(130 * 8000))[8000:].any()
    assert decibels(speech, through(stream, mix)[stream.latency :]) > fresh - 1


def test_strength_and_channels():
    mix = np.stack([in_hiss(seconds=1)[1]] * 2)
    none, half, full = (through(ExtractStream(RATE, strength=s, channels=2), mix, [99, 100]) for s in (0, 0.5, 1))
    np.testing.assert_array_equal(none[:, -RATE:], mix)
    np.testing.assert_allclose(half, (none + full) / 2, atol=1e-6)


@METHODS
@pytest.mark.parametrize("cut", [1300, 1600, 1900, 9001])  # the first three fall within a lesson of two-step's
def test_a_copy_goes_on_as_its_original_does(method, cut):
    mix, stream = (
        in_hiss(seconds=1)[1],
        ExtractStream(RATE, unbabble.enroll(spoken("first_enrol"), RATE), method=method),
    )
    stream.process(mix[:cut])
    copies = [copy.copy(stream), copy.deepcopy(stream), pickle.loads(pickle.dumps(stream))]
    expected = through(stream, mix[cut:])
    np.testing.assert_array_equal([through(each, mix[cut:]) for each in copies], [expected] * 3)
