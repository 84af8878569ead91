import numpy as np
import pytest
from mixtures import PAPER, RATE, on_desk, voices, worst

import unbabble
from unbabble.dsp.source import ArraySource
from unbabble.separation import separate_source
from unbabble.separation.api import voices_of

THREE_FROM_TWO = [[0.95, 0.7, 0.3], [0.25, 0.7, 0.9]]
FOUR_FROM_TWO = [[0.97, 0.81, 0.54, 0.22], [0.24, 0.59, 0.84, 0.97]]


@pytest.mark.parametrize(
    ("matrix", "least"),
    [
        (PAPER[:2, :2], 55),
        (PAPER, 55),
        (PAPER[:, :2], 55),
        (THREE_FROM_TWO, 12),
        (FOUR_FROM_TWO, 8),
        ([[1, 1], [0.5, -1]], 55),
    ],
)
def test_voices_are_counted_and_separated(matrix, least):
    mix, truth = on_desk(voices(len(matrix[0]), 8), matrix)
    result = separate_source(ArraySource(mix, RATE))
    assert (len(result.tracks), result.findings.kind, result.findings.reference) == (len(truth), "instantaneous", 0)
    assert worst(truth, voices_of(result)) > least


def test_noise_is_not_amplified():
    mix, truth = on_desk(voices(2, 8), [[1, 0.9], [0.85, 1]])
    mix += np.float32(2e-3) * np.random.default_rng(0).standard_normal(mix.shape, np.float32)
    inverted = (np.array([[1], [0.9]]) * np.linalg.solve([[1, 0.9], [0.85, 1]], mix)).astype(np.float32)
    assert worst(truth, unbabble.separate(mix, RATE, 2)) > worst(truth, inverted) + 5


def test_a_voice_panned_hard_away_from_the_first_channel_is_not_lost():
    dry = voices(2, 5)
    result = separate_source(ArraySource(on_desk(dry, [[1, 0], [0.5, 0.8]])[0], RATE))
    assert worst(dry * [[1], [0.8]], voices_of(result)) > 50
    assert result.findings.panned_away == {1: 1}


def test_one_panned_voice_is_one_track():
    mix, truth = on_desk(voices(1, 3), [[0.9], [0.4]])
    assert worst(truth, unbabble.separate(mix, RATE)) > 30


@pytest.mark.parametrize("rate", [8000, 44_100, 96_000])
def test_more_voices_than_channels_at_any_rate(rate):
    mix, truth = on_desk(voices(3, 4, rate), THREE_FROM_TWO)
    assert worst(truth, unbabble.separate(mix, rate, 3)) > 10


def test_stretches_join_without_a_seam():
    mix, truth = on_desk(np.tile(voices(3, 8), 2), THREE_FROM_TWO)
    seam = slice(8 * RATE - 800, 8 * RATE + 8000)
    assert worst(truth[:, seam], unbabble.separate(mix, RATE, 3)[:, seam]) > 8
