import functools
import itertools

import numpy as np
import pytest
from pyannote.core import Annotation, Segment, Timeline
from pyannote.metrics.diarization import DiarizationErrorRate
from synthetic import DIALOGUE, dialogue, spoken

import unbabble
from unbabble.dsp.source import ArraySource
from unbabble.speakers import clustering, diarize_source, hearing
from unbabble.speakers.decoding import viterbi
from unbabble.speakers.embedders import SpeakerModel, unit

RATE = 16_000


def error(truth, turns):
    """DER in percent, by pyannote.metrics."""
    annotations = Annotation(), Annotation()
    for annotation, rows in zip(annotations, (truth, turns), strict=True):
        for k, (start, end, who) in enumerate(rows):
            annotation[Segment(start, end), k] = who
    whole = Timeline([Segment(0, max(end for _, end, _ in truth))])
    return 100 * DiarizationErrorRate(collar=0.5)(*annotations, uem=whole)


@functools.cache
def voice(name):
    return unbabble.enroll(spoken(f"{name}_enrol"), RATE)


@pytest.mark.parametrize(("rate", "gain"), [(16_000, 1), (8000, 1e-3), (44_100, 300)])
def test_two_people_are_counted_and_timed_in_whole_turns(rate, gain):
    turns = unbabble.diarize(dialogue(rate).sum(axis=0) * gain, rate)
    assert error(DIALOGUE, turns) < 12
    assert turns[0].speaker == "speaker_1"
    assert {turn.speaker for turn in turns} == {"speaker_1", "speaker_2"}
    assert len(turns) <= 2 * len(DIALOGUE)
    assert turns == sorted(turns)


def test_the_pretrained_models_serve_where_they_are_here(pretrained):
    found = diarize_source(ArraySource(dialogue().sum(axis=0, keepdims=True), RATE), voices={"Bo": voice("second")})
    assert (found.model, found.names) == ("CAM++", ["speaker_1", "Bo"])
    assert error(DIALOGUE, found.turns) < 12


def test_a_voice_names_its_turns_and_an_absent_one_names_none():
    assert unbabble.diarize(dialogue().sum(axis=0), RATE, voices={"Ann": voice("first")})[0].speaker == "Ann"
    alone = diarize_source(ArraySource(spoken("second")[None], RATE), voices={"Ann": voice("first")})
    assert (alone.names, alone.matches["Ann"].verdict) == (["speaker_1"], "absent")


def test_one_person_takes_one_name_though_two_voices_claim_them():
    voices = {"Ann": voice("first"), "speaker_1": unbabble.enroll(spoken("first"), RATE)}
    found = diarize_source(ArraySource(dialogue().sum(axis=0, keepdims=True), RATE), voices=voices)
    assert len(set(found.names)) == 2
    assert sorted(match.verdict for match in found.matches.values()) == ["found", "unsure"]


@pytest.mark.parametrize("count", [1, 2, 3])
def test_a_given_count_is_obeyed(count):
    assert len({turn.speaker for turn in unbabble.diarize(dialogue().sum(axis=0), RATE, count)}) == count


def test_channels_of_opposite_polarity_do_not_cancel():
    mix = dialogue().sum(axis=0)
    assert unbabble.diarize(np.stack([mix, -mix]), RATE) == unbabble.diarize(mix, RATE)


def test_a_latecomer_gets_a_name_of_their_own_on_any_number_of_threads(monkeypatch):
    audio = np.concatenate([spoken("first"), spoken("first_enrol")] * 2 + [spoken("second"), spoken("first")])
    monkeypatch.setenv("UNBABBLE_THREADS", "1")
    turns = unbabble.diarize(audio, RATE)
    assert [name for name, _ in itertools.groupby(turn.speaker for turn in turns)] == [
        "speaker_1",
        "speaker_2",
        "speaker_1",
    ]
    monkeypatch.setenv("UNBABBLE_THREADS", "3")
    assert unbabble.diarize(audio, RATE) == turns


@pytest.mark.parametrize("samples", [1, 700, 1025, 50_000, 480_000])
def test_silence_and_hiss_hold_no_turns(samples):
    assert unbabble.diarize(np.zeros(samples), RATE, 2) == []
    assert unbabble.diarize(np.random.default_rng(0).standard_normal(samples), RATE) == []


@pytest.mark.parametrize("mistake", [{"speakers": 0}, {"speakers": 2.5}, {"voices": ["a"]}, {"voices": {"Ann": 3}}])
def test_a_mistake_is_refused(mistake):
    with pytest.raises(unbabble.UnbabbleError, match="; give"):
        unbabble.diarize(spoken("first"), RATE, **mistake)


@pytest.mark.parametrize("seed", range(5))
def test_viterbi_finds_the_best_of_all_paths(seed):
    rng = np.random.default_rng(seed)
    evidence, costs = rng.standard_normal((7, 3), np.float32), rng.uniform(0, 1.5, 7).astype(np.float32)

    def worth(path):
        return evidence[range(7), path].sum() - costs[1:][np.diff(path) != 0].sum()

    assert tuple(viterbi(evidence, costs)) == max(itertools.product(range(3), repeat=7), key=worth)


def test_a_long_recording_has_no_more_people_than_a_short_one():
    audio = np.concatenate([dialogue().sum(axis=0), *map(spoken, ("first", "second", "first_enrol", "second_enrol"))])
    heard = diarize_source(ArraySource(audio[None], RATE)).hearing
    assert len(clustering.cluster(heard.segments * 60, SpeakerModel(), None)) == 2


def test_hours_of_segments_fall_into_the_right_people():
    rng = np.random.default_rng(0)
    people, who = unit(rng.standard_normal((6, 128), np.float32)), rng.integers(5, size=2000)
    who[-20:] = 5
    vectors = unit(people[who] + 0.05 * rng.standard_normal((len(who), 128), np.float32))
    segments = [hearing.Segment(np.arange(50) + 50 * k, vector, 3.2) for k, vector in enumerate(vectors)]
    found = clustering.cluster(segments, SpeakerModel(), None)
    assert sorted(sorted({who[segment.steps[0] // 50] for segment in each.segments}) for each in found) == [
        [k] for k in range(6)
    ]


def test_real_people_of_one_sex_are_mostly_told_apart_at_a_telephone_s_rate(shared):
    counts = []
    for sex in "fm":
        paths = sorted(shared.glob(f"audio/speech/libri_{sex}*/test.flac"))
        people = [unbabble.read(path, rate=8000)[0][0, : 25 * 8000].reshape(5, -1) for path in paths]
        for pair in itertools.pairwise(people):
            turns = unbabble.diarize(np.stack([each / each.std() for each in pair], axis=1).ravel(), 8000)
            counts.append(len({turn.speaker for turn in turns}))
    assert counts.count(2) >= 7
