import numpy as np
import pytest

from unbabble.dsp.loudness import integrated
from unbabble.mixing.activity import find_activity
from unbabble.mixing.levelling import level_people, level_tracks

TIME = np.arange(1200) / 10
FLOOR = 1e-9


def talk(seed, level=0.0, turn=None):
    """The powers of syllables that differ by 5 dB, with short pauses. `turn` is a person's place among three."""
    rng = np.random.default_rng(seed)
    powers = 10 ** ((level - 30 + np.repeat(rng.normal(0, 5, 600), 2).clip(max=7)) / 10) * (rng.random(1200) > 0.15)
    return powers * (turn is None or turn == TIME // 6 % 3)


def gains_of(*tracks):
    powers = np.array(tracks) + FLOOR
    return level_tracks(powers, find_activity(powers, np.ones(powers.shape, bool)), -16)


@pytest.mark.parametrize("seed", range(5))
def test_steady_people_get_one_gain_each_whatever_leaks_in(seed):
    own = np.array([talk(3 * seed + k, 0, k) for k in range(3)])
    trims = np.array([[1], [0.025], [0.2]])
    gains = gains_of(*(own + 0.03 * own.sum(axis=0)) * trims)
    assert np.ptp(gains, axis=1).max() < 1e-9
    assert [integrated(each) for each in own * trims * 10 ** (gains / 10)] == pytest.approx([-16] * 3, abs=1)


@pytest.mark.parametrize("seed", range(5))
def test_someone_who_leans_away_is_followed_slowly_and_without_overshoot(seed):
    away = (TIME > 40) & (TIME < 60)
    gains = gains_of(talk(seed) * np.where(away, 0.1, 1))[0]
    gains -= gains[0]
    assert np.abs(gains[450:560] - 10).max() < 2
    assert np.abs(gains[(TIME < 39) | (TIME > 61)]).max() < 2
    assert np.abs(np.diff(gains)).max() < 0.5


@pytest.mark.parametrize("start", [0, 50, 116])
def test_a_laugh_keeps_its_size(start):
    powers = talk(0)
    powers[10 * start : 10 * start + 40] = 10 * powers.mean()
    assert np.ptp(gains_of(powers)) < 1e-9


def test_a_pause_is_never_lifted():
    powers = talk(0) * np.select([TIME < 40, TIME < 60], [0.1, 0], 1) + 1e-7
    gains = gains_of(powers)[0]
    assert gains[405:600].max() == pytest.approx(gains[-1])
    assert gains[0] - gains[-1] == pytest.approx(10, abs=1.5)


@pytest.mark.parametrize("share", [0.001, 1.0])
def test_a_track_with_no_owner_stays_in_the_background(share):
    """What is left of the others on a silent guest's track, or a camera's sound."""
    own = np.array([talk(k, -8 * k, k) for k in range(3)])
    tracks = np.vstack([share * (own * 10 ** (0.8 * np.arange(3))[:, None]).sum(axis=0), own])
    levels = [integrated(each) for each in tracks * 10 ** (gains_of(*tracks) / 10)]
    assert levels[0] < -29
    assert levels[1:] == pytest.approx([-16] * 3, abs=1)


def test_people_on_one_track_are_levelled_turn_by_turn():
    own = np.array([talk(k, -8 * k, k) for k in range(3)])
    gains = level_people(own.sum(axis=0) + FLOOR, np.arange(3)[:, None] == TIME // 6 % 3, -16)
    assert [integrated(each) for each in own * 10 ** (gains / 10)] == pytest.approx([-16] * 3, abs=1.5)
