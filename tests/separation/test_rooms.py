import numpy as np
import pytest
from mixtures import RATE, in_room, matched, talkers, voices, worst
from scipy.signal import butter, sosfilt, sosfiltfilt
from synthetic import decibels

import unbabble
from unbabble.dsp.source import ArraySource
from unbabble.separation import separate_source
from unbabble.separation.api import voices_of
from unbabble.separation.instantaneous.directions import is_instantaneous
from unbabble.separation.room.pitch import sort_fundamentals
from unbabble.separation.setup import find_setup


@pytest.mark.parametrize(("count", "mics", "least"), [(1, 2, 25), (2, 2, 20), (3, 2, 8), (3, 3, 15)])
def test_voices_are_counted_and_separated(count, mics, least):
    mix, truth = in_room(talkers(count, 10), mics)
    result = separate_source(ArraySource(mix, RATE))
    assert (len(result.tracks), result.findings.kind) == (count, "room")
    found = voices_of(result)
    assert worst(truth, found) > least
    assert decibels(mix[0], found.sum(axis=0)) > 25


def test_a_loud_noise_takes_no_voice_s_place():
    noise = np.random.default_rng(0).standard_normal(10 * RATE) * (np.arange(10 * RATE) % 5000 < 2000)
    dry = talkers(2, 10) * [[1], [0.5]]
    mix, truth = in_room(np.vstack([dry, 0.04 * noise]), 3)
    found = unbabble.separate(mix, RATE, 2)
    shares = matched(truth[:2], found) @ truth[:2].T / np.sum(truth[:2] ** 2, axis=1)
    np.testing.assert_allclose(shares, np.eye(2), atol=0.2)


def test_spare_microphones_help():
    mix, truth = in_room(voices(3, 10), 5)
    scores = [worst(truth, unbabble.separate(mix[:mics], RATE, 3)) for mics in (2, 3, 5)]
    assert np.diff(scores).min() > 2


@pytest.mark.parametrize("mics", [2, 3])
def test_iva(mics):
    mix, truth = in_room(voices(2, 10), mics)
    assert worst(truth, unbabble.separate(mix, RATE, 2, "iva")) > 14


@pytest.mark.parametrize("speakers", [3, None])
def test_iva_refuses_more_voices_than_microphones(speakers):
    with pytest.raises(unbabble.UnbabbleError, match=r"has 2 for 3.*auto"):
        unbabble.separate(in_room(talkers(3, 10), 2)[0], RATE, speakers, "iva")


@pytest.mark.parametrize("rate", [8000, 22_050, 48_000, 96_000])
def test_any_rate_keeps_its_treble(rate):
    dry = voices(2, 6, rate)
    hiss = np.random.default_rng(0).standard_normal(dry.shape) * np.abs(dry) / 3
    mix, truth = in_room(dry + sosfilt(butter(8, min(18_000, 0.49 * rate), fs=rate, output="sos"), hiss), 2, rate)
    found = matched(truth, unbabble.separate(mix, rate, 2))
    high = butter(8, min(9000, 0.45 * rate), "highpass", fs=rate, output="sos")
    assert worst(truth, found) > 14
    assert decibels(sosfilt(high, truth), sosfilt(high, found)) > 8


def test_voices_come_in_the_order_that_they_start():
    for first in (0, 1):
        dry = voices(2, 8).copy()
        dry[1 - first, : 3 * RATE] = 0
        mix, truth = in_room(dry, 2)
        assert decibels(truth[first], unbabble.separate(mix, RATE, 2)[0]) > 15


@pytest.mark.parametrize(("people", "late", "method"), [(voices, 0, "auto"), (talkers, 1, "auto"), (talkers, 1, "iva")])
def test_voices_keep_their_tracks_through_a_long_pause_and_a_shift(people, late, method):
    dry, parts = people(2, 20), []
    for part, second_speaks in enumerate([1, 0, 0, 0, 1]):
        parts.append(in_room(dry * [[1], [second_speaks]], 2, seed=part // 3, late=late * (part // 3)))
    mix, truth = (np.concatenate(each, axis=1) for each in zip(*parts, strict=True))
    found = matched(truth, unbabble.separate(mix, RATE, 2, method))
    for part in (slice(20 * RATE), slice(80 * RATE, None)):
        assert min(map(decibels, truth[:, part], found[:, part])) > 12
    pause = slice(22 * RATE, 78 * RATE)
    assert found[1, pause].std() < {"auto": 0.03, "iva": 0.05}[method] * found[0, pause].std()


def test_someone_who_takes_a_silent_person_s_place_keeps_their_own_track():
    dry = talkers(2, 40)
    (both, truth), (moved, alone) = in_room(dry, 2), in_room(dry[::-1] * [[0], [1]], 2, seed=1)
    found = unbabble.separate(np.concatenate([both, both, moved[:, : 15 * RATE], moved], axis=1), RATE, 2)
    first = np.argmax(found[:, : truth.shape[1]] @ truth[0])
    assert decibels(alone[1, 10 * RATE :], found[first, -30 * RATE :]) > 12


@pytest.mark.parametrize("seconds", [10, 65])
def test_the_result_depends_on_neither_threads_nor_global_random_state(monkeypatch, seconds):
    mix, results = in_room(voices(2, seconds), 2)[0], []
    for threads in ("1", "3"):
        monkeypatch.setenv("UNBABBLE_THREADS", threads)
        np.random.seed(int(threads))  # noqa: NPY002
        results.append(unbabble.separate(mix, RATE, 2))
    np.testing.assert_array_equal(*results)


def test_real_voices_in_a_measured_room(shared):
    from scipy.signal import fftconvolve

    people = sorted(shared.glob("audio/speech/libri_*/enrol.flac"))[3:6]
    dry = np.stack([unbabble.read(path)[0][0, : 15 * RATE] for path in people])
    responses = np.load(shared / "audio/rooms/head_room.npz")["rir"][2:]
    images = fftconvolve(dry[:, None] / dry.std(axis=1)[:, None, None], responses, axes=-1)[..., : dry.shape[1]]
    assert worst(images[:, 0], unbabble.separate(images.sum(axis=0), RATE)) > 7


@pytest.mark.parametrize("seconds", [3, 7, 20, 31, 47, 120])
def test_people_who_take_turns_from_opposite_sides_are_in_a_room(seconds):
    dry = np.tile(voices(2, 10), 12)[:, : seconds * RATE]
    for turn in (0.1, 0.2, 0.5):  # of the recording
        mix = in_room(dry * (np.arange(dry.shape[1]) // int(turn * dry.shape[1]) % 2 == [[0], [1]]), 2)[0]
        setup = find_setup(ArraySource(mix, RATE), 2)
        assert not is_instantaneous(setup.mics, setup.patches)


@pytest.mark.parametrize("places", [[0, 1], [0, 1, 2]])
def test_a_move_within_a_stretch_costs_little(places):
    dry = voices(2, 18)
    mix, truth = in_room(dry * [[0], [1]], 2)
    for place in places:
        heard, own = in_room(
            dry * [[1], [0]] * (np.arange(18 * RATE) * len(places) // (18 * RATE) == place), 2, seed=place
        )
        mix, truth = mix + heard, truth + own
    assert worst(truth, unbabble.separate(mix, RATE, 2)) > 12


def test_low_harmonics_go_back_to_the_voice_whose_pitch_they_have():
    mix, truth = in_room(talkers(2, 8), 2)
    low = sosfiltfilt(butter(8, 350, fs=RATE, output="sos"), truth)
    traded = (truth - low + low[::-1]).astype(np.float32)
    assert max(map(decibels, truth, traded)) < 3
    assert min(map(decibels, truth, sort_fundamentals(mix, traded))) > 8
