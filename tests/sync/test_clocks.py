import numpy as np
import pytest
from bleed_tables import RATE, TONE, leaks, recorded, table, turns, with_tone
from synthetic import babbler, decibels

from unbabble.dsp.source import ArraySource, collect
from unbabble.sync import Clock, find_clocks, on_first_clock


def source(track, rate=RATE):
    return ArraySource(np.atleast_2d(track).astype(np.float32), rate)


def aligned(track, clock, first):
    moved = on_first_clock(track, clock, first)
    return collect(moved.blocks(), moved.channels, moved.samples)


@pytest.fixture(scope="module")
def mix():
    return table(2, 60)[1]


@pytest.mark.parametrize(
    ("late", "ppm", "rate"), [(1.3, 60, 44_100), (-20, -200, 8_000), (0, 30, RATE), (0.1, 0, RATE)]
)
def test_offset_and_drift_are_found(mix, late, ppm, rate):
    first, second = find_clocks([source(mix[0]), source(recorded(mix[1], late, ppm, new_rate=rate), rate)])
    assert first == Clock(related=True)
    assert second.related and not second.dropouts
    assert second.offset == pytest.approx(late, abs=2e-4)
    assert second.drift == pytest.approx(ppm, abs=0.5)


@pytest.mark.parametrize("sign", [1, -1])
def test_starts_may_lie_ten_minutes_apart(mix, sign):
    waiting = TONE * np.random.default_rng(0).standard_normal(600 * 4000)
    low = [recorded(track, new_rate=4000) for track in mix]
    tracks = [source(np.r_[waiting, low[0]], 4000), source(low[1], 4000)]
    assert find_clocks(tracks[::sign])[1].offset == pytest.approx(600 * sign, abs=1e-3)


@pytest.mark.parametrize("lost", [0.05, -0.05, 4.0, -4.0])
def test_a_dropout_is_found(mix, lost):
    tracks, gap = list(mix), slice(31 * RATE, round((31 + abs(lost)) * RATE))
    tracks[int(lost > 0)] = np.delete(tracks[int(lost > 0)], gap)
    clock = find_clocks([source(track) for track in tracks])[1]
    [(when, found)] = clock.dropouts
    assert (clock.offset, clock.drift) == (0, 0)
    assert when == pytest.approx(31, abs=0.4) and found == pytest.approx(lost, abs=1e-4)


@pytest.mark.parametrize("seconds", [0.01, 2, 6, 30])
@pytest.mark.parametrize("delays", [(0, 0), (3, -2), (60, 110), (-200, 150)])
def test_one_recorders_files_are_left_exactly_as_they_are(seconds, delays):
    dry = np.stack([babbler(seconds + 1, pitch=pitch, seed=pitch) for pitch in (110, 190)])
    dry = np.concatenate([turns(2, seconds / 2), dry[:, : int(seconds * RATE / 2)]], axis=1)
    microphones = with_tone(np.stack([dry.sum(axis=0), np.roll(dry[0], delays[0]) + np.roll(dry[1], delays[1])]))
    tracks = [source(track) for track in microphones + leaks(dry)]
    clock = find_clocks(tracks)[1]
    assert (clock.offset, clock.drift, clock.dropouts) == (0, 0, ())
    np.testing.assert_array_equal(aligned(tracks[1], clock, tracks[0]), tracks[1].audio)


def test_a_remote_guest_may_come_first(mix):
    tracks = [babbler(60, pitch=170, seed=9), mix[0], recorded(mix[1], 2.0, 50)]
    remote, host, guest = find_clocks([source(track) for track in tracks])
    assert remote == Clock() and host == Clock(related=True)
    assert guest.offset == pytest.approx(2, abs=2e-4)


def test_a_track_is_found_through_another():
    mix = table(3, 45)[1]
    tracks = [mix[0, : 18 * RATE], recorded(mix[2], 24, -40), recorded(mix[1], 3, 70)]
    clock = find_clocks([source(track) for track in tracks])[1]
    assert clock.offset == pytest.approx(24, abs=5e-3) and clock.drift == pytest.approx(-40, abs=5)


def test_a_sound_played_twice_is_no_dropout(mix):
    twice = np.r_[mix[1, : 30 * RATE], mix[1, : 30 * RATE]]
    assert find_clocks([source(mix[0]), source(twice)])[1] == Clock(related=True)


@pytest.mark.parametrize("rate", [8_000, 16_000, 44_100, 96_000])
def test_alignment_equals_the_sound_sampled_on_the_first_clock(rate):
    def sound(time):
        return np.sin(2 * np.pi * np.array([[440], [3333]]) * time)

    clock = Clock(0.25, 137.0, True, ((3.0, 0.05),))
    own = np.arange(6 * rate) / rate
    track = source(sound(0.25 + own / (1 + 137e-6) + 0.05 * (own >= 3)), rate)
    time = np.arange(7 * RATE) / RATE
    result = aligned(track, clock, source(time))
    covered = ((time > 0.26) & (time < 3.24)) | ((time > 3.31) & (time < 6.29))
    assert decibels(sound(time)[:, covered], result[:, covered]) > 80
    assert not result[:, (time < 0.24) | (abs(time - 3.275) < 0.024) | (time > 6.31)].any()
