"""Whatever users give gets a right result or a clear refusal."""

import functools

import numpy as np
import pytest
from mixtures import PAPER, RATE, in_room, on_desk, voices, worst
from synthetic import dialogue

import unbabble
from unbabble.dsp.source import ArraySource
from unbabble.separation import METHODS, separate_source
from unbabble.separation.api import voices_of

SCENES = {"desk": lambda: on_desk(voices(2, 6), PAPER[:2, :2]), "room": lambda: in_room(voices(2, 6), 2)}
FAULTS = {
    "dead": lambda a, b: [0 * a, a, b],
    "stuck": lambda a, b: [0 * a + 0.3, a, b],
    "hiss": lambda a, b: [1e-3 * np.random.default_rng(0).standard_normal(len(a)), a, b],
    "copied": lambda a, b: [a, a, b, b],
    "inverted": lambda a, b: [a, -a, -b],
    "quiet": lambda a, b: [a, 1e-4 * b],
    "offset": lambda a, b: [a + 0.2, b - 0.1],
}


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("scene", SCENES)
def test_a_faulty_channel_costs_nothing(scene, fault):
    mix, truth = SCENES[scene]()
    result = separate_source(ArraySource(np.array(FAULTS[fault](*mix), np.float32), RATE))
    assert result.findings.reference == (fault in ("dead", "stuck", "hiss"))
    assert bool(result.findings.unused) == (fault not in ("quiet", "offset"))
    usual = worst(truth, unbabble.separate(mix, RATE))
    assert worst(truth, voices_of(result)) > min(usual, 40) - 1


@pytest.mark.parametrize("level", [1e-6, 1e6])
@pytest.mark.parametrize("scene", SCENES)
def test_the_level_does_not_matter(scene, level):
    mix = SCENES[scene]()[0]
    assert worst(unbabble.separate(mix, RATE, 2) * level, unbabble.separate(mix * level, RATE, 2)) > 40


def test_of_many_channels_those_that_differ_are_used():
    matrix = np.vstack([np.linspace([1, 0.2, 0.5], [0.2, 1, 0.5], 11), [0.1, 0.1, 1]])
    mix, truth = on_desk(voices(3, 5), matrix)
    assert worst(truth, unbabble.separate(mix, RATE, 3)) > 45


@pytest.mark.parametrize("layout", [[1, 1], [1, -1], [0, 1], [1, 0.4]])
def test_copies_of_one_microphone_are_separated_as_it_is(layout):
    mix = dialogue().sum(axis=0)[: 9 * RATE]
    np.testing.assert_array_equal(unbabble.separate(np.outer(layout, mix), RATE, 2), one_microphone())


@functools.cache
def one_microphone():
    found = unbabble.separate(dialogue().sum(axis=0)[: 9 * RATE], RATE, 2)
    assert worst(dialogue()[:, : 9 * RATE], found) > 6
    return found


@pytest.mark.parametrize("method", ["iva", "kurtosis"])
def test_only_auto_takes_one_microphone(method):
    with pytest.raises(unbabble.UnbabbleError, match=r"two or more microphones.*auto"):
        unbabble.separate(voices(1, 2)[0], RATE, method=method)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [({"speakers": 0}, "1 to 8"), ({"speakers": 2.5}, "1 to 8"), ({"speakers": 9}, "1 to 8"), ({"method": "x"}, "iva")],
)
def test_bad_options_are_refused(arguments, message):
    with pytest.raises(unbabble.UnbabbleError, match=message):
        unbabble.separate(SCENES["desk"]()[0], RATE, **arguments)


def test_silence_gives_silence():
    np.testing.assert_array_equal(unbabble.separate(np.zeros((2, 5000)), RATE, 2), np.zeros((2, 5000)))


def odd_sound(rng, samples):
    time, noise = np.arange(samples), rng.standard_normal((2, samples))
    kinds = [
        noise,
        np.sin(0.1 * time + [[0], [1]]),
        noise * (rng.random((2, samples)) < 0.001) + (time == [[0], [1]]),
        in_room(voices(2, 6), 2)[0][:, :samples] * (time > 0.9 * samples),
        in_room(voices(2, 6), 2)[0][:, 4000 : 4000 + samples],
        np.sign(noise.cumsum(axis=1)) + (time == [[0], [1]]),
    ]
    return kinds[rng.integers(len(kinds))] * 10.0 ** rng.integers(-7, 7)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(30))
def test_odd_input_stays_finite_and_no_louder(seed):
    rng = np.random.default_rng(seed)
    mix = odd_sound(rng, int(np.exp(rng.uniform(np.log(20), np.log(40_000)))))
    rate, method = rng.choice([4000, 16_000, 44_100, 192_000]), METHODS[seed % 3]
    speakers = rng.choice([1, 2] if method == "iva" else [None, 1, 2, 5])
    found = unbabble.separate(mix, rate, speakers, method)
    assert found.shape == (speakers or len(found), mix.shape[1])
    assert np.abs(found).max() < 10 * np.abs(mix).max()
