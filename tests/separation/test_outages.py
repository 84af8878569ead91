"""Microphones that die, start late or drop out."""

import numpy as np
import pytest
from mixtures import PAPER, RATE, in_room, matched, on_desk, talkers, voices
from recordings import load, save
from synthetic import decibels

from unbabble import jobs
from unbabble.dsp.source import ArraySource, collect
from unbabble.separation import separate_source
from unbabble.separation.api import voices_of
from unbabble.separation.room.refinement import refine
from unbabble.separation.splicing import Part, Spliced, in_order

EARLY, LATE = slice(7 * RATE), slice(9 * RATE, None)


def in_turns():
    """16 s in which the two change over every 2 s."""
    return talkers(2, 16) * (np.arange(16 * RATE) // (2 * RATE) % 2 == [[0], [1]])


def owners(truth, found):
    """Each track's share of each voice's power. The voices take turns, so their timing says which is which."""
    turns = np.square(truth) > 0
    powers = np.square(found) @ turns.T
    return powers / powers.sum(axis=0)


@pytest.mark.parametrize(("dead", "late", "left"), [(0, False, 0), (1, True, 0.3), (0, True, "hiss")])
def test_the_last_live_microphone_carries_every_voice_on(dead, late, left):
    dry = in_turns()
    mix, truth = in_room(dry, 2)
    gone, (both, alone) = slice(8 * RATE) if late else slice(8 * RATE, None), (LATE, EARLY) if late else (EARLY, LATE)
    mix[dead, gone] = 1e-3 * np.random.default_rng(0).standard_normal(8 * RATE) if left == "hiss" else left
    result = separate_source(ArraySource(mix, RATE), 2)
    found = matched(truth, voices_of(result))
    (outage,) = result.findings.outages
    assert (outage.channel, outage.start, outage.end) == pytest.approx((dead, 8 - 8 * late, 16 - 8 * late), abs=0.3)
    assert min(map(decibels, truth[:, both], found[:, both])) > 15
    assert found[:, alone].sum(axis=0).std() == pytest.approx(truth[:, alone].sum(axis=0).std(), rel=0.3)
    assert owners(dry[:, alone], found[:, alone]).diagonal().min() > 0.85
    assert decibels(collect(result.findings.mixture.blocks(), 1, mix.shape[1])[0], found.sum(axis=0)) > 20


def test_two_microphones_that_are_left_still_separate_by_place():
    mix, truth = in_room(voices(2, 16), 3)
    mix[1, 8 * RATE :] = 0
    result = separate_source(ArraySource(mix, RATE), 2)
    assert result.findings.one_microphone_seconds == 0
    assert min(map(decibels, truth[:, LATE], matched(truth, voices_of(result))[:, LATE])) > 12


def test_a_dropout_of_the_first_channel_leaves_no_hole():
    mix = on_desk(talkers(2, 8), PAPER[:2, :2])[0]
    hole, gain = slice(3 * RATE, 3 * RATE + 4800), mix[0].std() / mix[1].std()
    mix[0, hole] = 0
    found = voices_of(separate_source(ArraySource(mix, RATE)))
    assert len(found) == 2
    assert decibels(gain * mix[1, hole], found.sum(axis=0)[hole]) > 15


@pytest.mark.parametrize("matrix", [[[1, 0], [0, 1]], [[1, 0], [0.5, 0.8]]])
def test_the_turns_of_a_voice_panned_hard_are_no_outage(matrix):
    result = separate_source(ArraySource(on_desk(in_turns(), matrix)[0], RATE))
    assert not result.findings.outages
    assert owners(in_turns(), voices_of(result)).diagonal().min() > 0.999


@pytest.mark.parametrize("seed", range(4))
def test_the_model_stays_finite_where_a_channel_is_dead_for_a_while(seed):
    mix, truth = in_room(talkers(2, 8), 2, seed=seed)
    mix[seed % 2, 3 * RATE :] = 0
    assert np.abs(refine(20 * mix, 20 * truth.astype(np.float32))).max() < 60 * np.abs(mix).max()


@pytest.mark.parametrize("seed", range(5))
def test_spliced_parts_go_back_where_they_were(seed):
    rng = np.random.default_rng(seed)
    cuts = np.r_[0, np.cumsum(rng.integers(500, 100_000, 7))].tolist()
    source = ArraySource(rng.standard_normal((2, cuts[-1]), np.float32), RATE)
    parts = [Part(cuts[k], cuts[k + 1], (k % 3,)) for k in range(7)]
    results = {(k,): Spliced(source, parts[k::3]).blocks() for k in range(3)}
    np.testing.assert_array_equal(collect(in_order(parts, RATE, results), 2, cuts[-1]), source.audio)


def test_the_files_cover_the_whole_time_that_any_recorder_ran(tmp_path):
    mix = in_room(in_turns(), 2)[0]
    inputs = [save(tmp_path / "a.wav", mix[0, 2 * RATE : 12 * RATE]), save(tmp_path / "b.wav", mix[1])]
    report = jobs.separate_files(inputs, speakers=2, options=jobs.Options(residual=True))
    found = np.concatenate([load(path) for path in report.paths()])
    assert report.found["start"] == pytest.approx(-2, abs=0.01)
    assert found.shape[1] == pytest.approx(16 * RATE, abs=100)
    assert np.sort(owners(in_turns()[:, :-100], found[:, : 16 * RATE - 100]).max(axis=0)).min() > 0.9
    for part in (slice(2 * RATE), slice(12 * RATE, None)):
        assert found.sum(axis=0)[part].std() == pytest.approx(mix[0, part].std(), rel=0.3)
    assert load(report.paths("residual")[0]).std() < 0.1 * mix.std()
    assert "Nothing came from a.wav 2 times" in " ".join(report.notes)
