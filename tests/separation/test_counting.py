import numpy as np
import pytest
from mixtures import RATE, in_room
from scipy.signal import fftconvolve, lfilter
from synthetic import spoken

import unbabble
from unbabble.dsp.source import ArraySource
from unbabble.models.guided.features import embedding_hash
from unbabble.separation import separate_source
from unbabble.separation.room.counting import log_chances, shipped_weights

SAMPLES = 12 * RATE


def count(mix):
    return len(separate_source(ArraySource(mix.astype(np.float32), RATE)).tracks)


def said(*names):
    return np.stack([np.resize(spoken(name), SAMPLES) for name in names])


@pytest.mark.parametrize("mics", [2, 4])
def test_a_machine_in_one_corner_is_no_voice(mics):
    hum = lfilter([1], [1, -0.8], np.random.default_rng(0).standard_normal(SAMPLES))
    hum *= 1 + 0.8 * np.sin(np.arange(SAMPLES) * (20 / RATE))
    assert count(in_room(np.stack([said("first")[0], 0.012 * hum / hum.std()]), mics)[0]) == 1


@pytest.mark.parametrize(("second_half", "voices"), [("first", 1), ("second", 2)])
def test_a_new_place_is_a_new_voice_only_if_it_sounds_like_one(second_half, voices):
    halves = [in_room(said(name), 2, seed=k, late=k)[0] for k, name in enumerate(["first_enrol", second_half])]
    assert count(np.concatenate(halves, axis=1)) == voices


def test_the_chances_of_the_counts_follow_from_each_voice_s_odds():
    weights = {"features": ["gain"], "inner": np.eye(1), "inner_bias": 0, "outer": np.array([3.0]), "outer_bias": 0}
    rows = [{"other": 7, "gain": gain} for gain in (0.9, 0.2, -0.5)]
    a, b, c = 1 / (1 + np.exp(-3 * np.tanh([0.9, 0.2, -0.5])))
    np.testing.assert_allclose(np.exp(log_chances(rows, weights)), [1 - a, a * (1 - b), a * b * (1 - c), a * b * c])


def test_the_counter_was_fitted_to_this_guided_network():
    assert shipped_weights()["network"] == embedding_hash(), "run python -m training.counting"


def test_a_measured_room_s_echo_is_no_voice(shared):
    people = sorted(shared.glob("audio/speech/libri_*/enrol.flac"))
    for k, room in enumerate(sorted(shared.glob("audio/rooms/*.npz")) * 2):
        dry = unbabble.read(people[k])[0][:, : 15 * RATE]
        assert count(fftconvolve(dry, np.load(room)["rir"][k % 3, [0, -1]], axes=-1)) == 1
