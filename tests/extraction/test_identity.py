"""Keeping the right person, and only them."""

import functools

import numpy as np
import pytest
import soundfile
from scipy.signal import butter, sosfilt
from synthetic import decibels, dialogue, notes, spoken

import unbabble
from unbabble.dsp.source import ArraySource, collect
from unbabble.extraction import extract_source

RATE = 16_000
TELEPHONE, MUFFLED = (butter(4, band, "bandpass", fs=RATE, output="sos") for band in ((300, 3400), (60, 2000)))


@functools.cache
def voice(name="first"):
    return unbabble.enroll(spoken(f"{name}_enrol"), RATE)


def from_file(audio, voices):
    return unbabble.extract(audio, RATE, voices)


def live(audio, voices):
    stream = unbabble.ExtractStream(RATE, voices)
    return np.concatenate([stream.process(audio), stream.flush()])[stream.latency :]


def erased(before, after):
    """The share of audible tenths of a second that fell by over 10 dB."""
    before, after = (np.square(x[: len(x) // 1600 * 1600]).reshape(-1, 1600).mean(axis=1) for x in (before, after))
    return np.mean((after < before / 10)[before > np.percentile(before, 90) / 30])


def findings_of(audio, voices):
    result = extract_source(ArraySource(audio[None].astype(np.float32), RATE), voices)
    collect(result.tracks[0].blocks(), 1, len(audio))
    return result.findings


@pytest.mark.parametrize(("way", "least"), [(from_file, 15), (live, 6)])
def test_the_other_person_goes_from_a_dialogue(way, least):
    own, other = dialogue()
    assert decibels(own, way(own + other, voice())) > least


@pytest.mark.parametrize("way", [from_file, live])
@pytest.mark.parametrize("microphone", [TELEPHONE, MUFFLED], ids=["telephone", "muffled"])
def test_the_right_person_survives_a_change_of_microphone(way, microphone):
    speech = np.concatenate([spoken("first")[: 6 * RATE], sosfilt(microphone, spoken("first")[-6 * RATE :])])
    assert erased(speech, way(speech, voice())) < 0.03


@pytest.mark.parametrize("models", ["built-in", "CAM++"])
def test_each_voice_gets_a_verdict_and_the_model_is_named(models, request):
    if models == "CAM++":
        request.getfixturevalue("pretrained")
    findings = findings_of(spoken("second"), [voice("first"), voice("second")])
    assert [match.verdict for match in findings.matches] == ["absent", "found"]
    assert findings.matches[0].score < findings.matches[1].score <= 1
    assert (findings.model, findings.voices[0], findings.voice_missing) == (models, [], False)


def test_the_right_person_survives_a_fall_of_30_db():
    speech = np.concatenate([spoken("first_enrol"), spoken("first"), spoken("first_enrol")])
    gains = np.where(np.arange(len(speech)) < len(spoken("first_enrol")), 1, 0.03)
    assert erased(speech, from_file(speech * gains, voice()) / gains) < 0.03


def test_someone_who_says_little_is_not_called_absent():
    remark = spoken("first")[RATE // 3 : 2 * RATE + RATE // 3]
    audio = np.concatenate([spoken("second"), remark, spoken("second_enrol")])
    assert findings_of(audio, [voice()]).matches[0].verdict != "absent"
    assert erased(remark, from_file(audio, voice())[len(spoken("second")) :][: len(remark)]) < 0.15


def test_someone_who_is_not_among_two_talkers_is_never_found():
    slower = np.interp(np.arange(0, 7 * RATE, 0.8), np.arange(7 * RATE), spoken("second_enrol")[: 7 * RATE])
    findings = findings_of(spoken("second")[: 8 * RATE] + slower[: 8 * RATE], [voice("first")])
    assert findings.matches[0].verdict != "found"


@pytest.mark.parametrize("front", ["first", "second"])
def test_the_main_voice_needs_no_sample(front):
    own = spoken(front)[: 9 * RATE]
    mix = own + 0.4 * spoken("first" if front == "second" else "second")[: 9 * RATE]
    assert decibels(own, unbabble.extract(mix, RATE, main_voice=True)) > decibels(own, mix) + 3


def test_the_main_voice_of_silence_is_silence_and_excludes_a_voice():
    assert not unbabble.extract(np.zeros(RATE), RATE, main_voice=True).any()
    with pytest.raises(unbabble.UnbabbleError, match="one of them"):
        unbabble.extract(spoken("first"), RATE, voice(), main_voice=True)


def test_a_sample_of_two_people_or_of_music_is_refused():
    with pytest.raises(unbabble.UnbabbleError, match="two or more people"):
        unbabble.enroll(dialogue().sum(axis=0), RATE)
    with pytest.raises(unbabble.UnbabbleError, match="music"):
        unbabble.enroll(notes(10), RATE)


def test_a_jingle_goes_and_its_times_are_reported():
    audio = np.concatenate([spoken("first")[: 4 * RATE], notes(3), spoken("first")[4 * RATE : 8 * RATE]])
    assert findings_of(audio, None).removed == [pytest.approx((4, 7), abs=0.4)]
    assert findings_of(spoken("first"), None).removed == []


@pytest.mark.parametrize(("way", "most"), [(from_file, 0.06), (live, 0.15)])
@pytest.mark.parametrize("kind", ["laugh", "song", "cry", "whisper"])
def test_what_people_do_besides_speak_stays(shared, way, most, kind):
    lost = []
    for k, path in enumerate(sorted(shared.glob(f"audio/human/{kind}_*"))):
        sound = unbabble.read(path, rate=RATE)[0][0, : 4 * RATE]
        audio = np.concatenate([spoken("first")[: 3 * RATE], sound * (0.05 / sound.std())])
        audio += 0.002 * np.random.default_rng(k).standard_normal(len(audio), np.float32)
        lost.append(erased(audio[3 * RATE :], way(audio, voice() if k % 2 else None)[3 * RATE :]))
    assert np.mean(lost) < most * (2.5 if kind == "whisper" else 1)  # the one whisper is close to the hiss


def test_a_person_of_a_real_meeting_is_found_in_another_and_not_in_a_third(shared, pretrained):
    def excerpt(name):
        rows = map(str.split, (shared / f"audio/meetings/{name}.tsv").read_text().splitlines())
        return soundfile.read(shared / f"audio/meetings/{name}.flac", dtype="float32")[0], list(rows)

    audio, rows = excerpt("ami_dev00")
    start, end, _ = max(rows, key=lambda row: float(row[1]) - float(row[0]))
    sample = unbabble.enroll(audio[int(float(start) * RATE) : int(float(end) * RATE)], RATE)
    verdicts = [findings_of(excerpt(name)[0], [sample]).matches[0].verdict for name in ("ami_dev01", "ami_trn03")]
    assert verdicts == ["found", "absent"]


@pytest.mark.parametrize(("other", "floor"), [("noise/street_1.flac", 10), ("noise/music_1.flac", 11), (None, 8)])
def test_real_speech_keeps_its_floor_against_noise_and_a_talker(shared, other, floor):
    def clip(path):
        audio = unbabble.read(path, rate=RATE)[0][0, : 8 * RATE]
        return audio * (0.04 / audio.std())

    woman, man = (min(shared.glob(f"audio/speech/libri_{sex}*")) for sex in "fm")
    speech, rest = (
        clip(woman / "test.flac"),
        0.56 * clip(shared / "audio" / other) if other else clip(man / "test.flac"),
    )
    assert decibels(speech, unbabble.extract(speech + rest, RATE, woman / "enrol.flac")) > floor
