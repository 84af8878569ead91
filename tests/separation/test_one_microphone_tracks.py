import numpy as np
import pytest
from synthetic import decibels, dialogue, spoken

import unbabble
from unbabble.dsp.source import ArraySource, collect
from unbabble.extraction.people import voices_of
from unbabble.models.guided.features import framing, guide_of, share_out
from unbabble.separation.one_microphone import separate_one_microphone


def tracks_of(audio, rate):
    source = ArraySource(audio[None], rate)
    result = separate_one_microphone(source)
    return np.concatenate([collect(track.blocks(), 1, len(audio)) for track in result.tracks]), source, result.findings


@pytest.mark.parametrize("rate", [8000, 48_000])
def test_each_person_gets_a_track_and_the_tracks_add_up_to_the_cleaned_sound(rate):
    people = dialogue(rate)
    tracks, _, _ = tracks_of(people.sum(axis=0), rate)
    assert min(map(decibels, people, tracks)) > 14
    assert decibels(unbabble.extract(people.sum(axis=0), rate), tracks.sum(axis=0)) > 80


def test_one_person_gives_one_track_and_so_does_nobody():
    assert len(tracks_of(spoken("first"), 16_000)[0]) == len(tracks_of(np.zeros(9000, np.float32), 16_000)[0]) == 1


def test_a_person_who_was_found_serves_as_a_voice_elsewhere():
    _, source, found = tracks_of(dialogue().sum(axis=0), 16_000)
    saved = {str(person): voice for person, voice in voices_of(source, found, [0, 1]).items()}
    assert {turn.speaker for turn in unbabble.diarize(spoken("second_enrol"), 16_000, voices=saved)} == {"1"}


def test_voices_share_only_the_frames_that_their_odds_allow():
    stft, guides = framing(16_000, True), [guide_of(spoken(f"{name}_enrol"), 16_000) for name in ("first", "second")]
    first, second = (stft.forward(spoken(name)[: 6 * 16_000]) for name in ("first", "second"))
    odds = np.ones((2, len(first)), np.float32)
    odds[1, :100], odds[0, -100:] = 0, 0
    parts = share_out(first + second, guides, odds)
    np.testing.assert_allclose(parts.sum(axis=0), first + second, atol=1e-5)
    assert not parts[1, :100].any() and not parts[0, -100:].any()
    assert decibels(*(each[100:-100].view(np.float32) for each in (first, parts[0]))) > 8


def test_on_real_meetings_a_lone_talker_stays_on_one_track(shared):
    audio = unbabble.read(shared / "audio/meetings/ami_dev00.flac")[0][0]
    tracks = tracks_of(audio, 16_000)[0]
    powers = np.square(tracks[:, 2 * 16_000 : 12 * 16_000]).sum(axis=1)  # one man alone, by the corpus's labels
    assert powers.max() > 0.98 * powers.sum()
