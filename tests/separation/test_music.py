"""Music under speech is no voice."""

import numpy as np
import pytest
from mixtures import RATE, in_room, on_desk, talkers, worst
from synthetic import decibels

from unbabble.dsp.source import ArraySource
from unbabble.separation import separate_source
from unbabble.separation.api import voices_of
from unbabble.separation.centre import shares_the_centre
from unbabble.separation.setup import find_setup
from unbabble.separation.speechless import are_speechless

SECONDS = 9


def music(seed):
    """Plucked chords, two a second."""
    rng, time = np.random.default_rng(seed), np.arange(RATE // 2) / RATE
    pitches = 110 * 2 ** (rng.integers(0, 30, (2 * SECONDS, 3, 1, 1)) / 12) * np.arange(1, 9)[:, None]
    notes = (np.sin(2 * np.pi * pitches * time) / np.arange(1, 9)[:, None]).sum(axis=(1, 2)) * np.exp(-2 * time)
    return 0.025 * notes.ravel() / notes.std()


def dialogue():
    return talkers(2, SECONDS) * (np.arange(SECONDS * RATE) // (3 * RATE) % 2 == [[0], [1]])


def test_panned_music_gets_no_track_and_stays_off_the_voice_s():
    mix, truth = on_desk(np.vstack([talkers(1, SECONDS), music(0)]), [[1, 0.5], [0.3, 1]])
    result = separate_source(ArraySource(mix, RATE))
    assert (len(result.tracks), result.findings.other_sources) == (1, 1)
    assert decibels(truth[0], voices_of(result)[0]) > 30


def test_loudspeakers_in_a_room_are_no_voices():
    mix = in_room(np.vstack([talkers(1, SECONDS), 2 * music(0), 2 * music(1)]), 3)[0]
    assert len(separate_source(ArraySource(mix, RATE)).tracks) == 1


def test_a_source_is_speechless_only_beside_one_with_speech():
    first, second = talkers(2, SECONDS)
    assert are_speechless(np.float32([first, music(0), second / 30])).tolist() == [False, True, False]
    assert not are_speechless(np.float32([music(0), music(1)])).any()


@pytest.mark.parametrize(
    ("speech", "centred"),
    [
        (lambda: dialogue().sum(axis=0), True),
        (lambda: np.array([[1, 1], [1, 0.5]]) @ dialogue(), False),
        (lambda: in_room(dialogue(), 2)[0], False),
        (lambda: 0, False),
    ],
)
def test_talkers_share_the_centre_only_if_all_of_them_do(speech, centred):
    setup = find_setup(ArraySource((speech() + np.stack([music(0), music(1)]) / 2).astype(np.float32), RATE), None)
    assert shares_the_centre(setup.mics, setup.patches) == centred


def test_a_mixed_show_is_separated_by_voice():
    show = dialogue().sum(axis=0) + np.stack([music(0), music(1)]) / 3
    result = separate_source(ArraySource(show.astype(np.float32), RATE), 2)
    assert result.findings.kind == "one microphone"
    assert worst(dialogue(), voices_of(result)) > 6
