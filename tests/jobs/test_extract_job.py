import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import soundfile
from recordings import RATE, listing, load, noisy, save, speech
from synthetic import decibels

import unbabble
from unbabble import UnbabbleError, jobs
from unbabble.dsp.loudness import measure
from unbabble.dsp.result import Result, Shape
from unbabble.extraction import Findings
from unbabble.jobs import Options, extracting
from unbabble.speakers import Match


@pytest.fixture
def street(tmp_path):
    return save(tmp_path / "street.wav", noisy(4), subtype="FLOAT")


@pytest.fixture
def me(tmp_path):
    return save(tmp_path / "me.wav", speech(8, "first_enrol"))


def test_a_file_gets_what_an_array_gets_and_the_parts_add_up(tmp_path, street, me):
    voice = jobs.enroll_files([me]).paths("voice")[0]
    report = jobs.extract_file(street, voices=[voice], options=Options(residual=True))
    assert listing(tmp_path) == ["me.voice", "me.wav", "street.clean.residual.wav", "street.clean.wav", "street.wav"]
    clean, rest = load(report.paths()[0]), load(report.paths("residual")[0])
    np.testing.assert_allclose(clean, unbabble.extract(load(street), RATE, unbabble.Voice.load(voice)), atol=1e-6)
    np.testing.assert_allclose(clean + rest, load(street), atol=1e-6)
    assert decibels(speech(4), clean[0]) > decibels(speech(4), noisy(4)) + 4
    assert json.loads(json.dumps(report.to_json()))["voices"][0]["name"] == "me.voice"
    from_recording = jobs.extract_file(street, tmp_path / "again.wav", voices=[me])
    np.testing.assert_array_equal(load(from_recording.paths()[0]), clean)


@pytest.mark.parametrize("level", [-26, -41, -56])
def test_quiet_16_bit_speech_keeps_its_level(tmp_path, level):
    quiet = speech(4) * 10 ** (level / 20) / 0.05
    clean = load(jobs.extract_file(save(tmp_path / "a.wav", quiet)).paths()[0])[0]
    assert abs(20 * np.log10(clean.std() / quiet.std())) < 1


def test_clipped_input_neither_wraps_nor_gets_louder(tmp_path):
    clipped = np.clip(15 * noisy(4), -1, 1)
    clean = load(jobs.extract_file(save(tmp_path / "a.wav", clipped)).paths()[0])[0]
    assert clean.std() < clipped.std()
    assert np.mean(np.abs(clean) > 0.999) < 0.001 < 0.1 < np.mean(np.abs(clipped) > 0.999)
    assert np.abs(clean - clipped).max() < 1.5


@pytest.mark.parametrize("seed", range(10))
def test_any_length_rate_depth_and_level_comes_back_in_kind(tmp_path, seed):
    rng = np.random.default_rng(seed)
    rate, subtype = rng.choice([8000, 11_025, 22_050, 44_100, 96_000]), rng.choice(["PCM_16", "PCM_24", "FLOAT"])
    audio = noisy(1, rate=int(rate))[: int(rate ** rng.random())] * rng.choice([0, 1e-4, 1], (rng.integers(1, 4), 1))
    source = save(tmp_path / "a.wav", audio, rate, str(subtype))
    old, new = soundfile.info(source), soundfile.info(result := jobs.extract_file(source).paths()[0])
    assert all(getattr(old, key) == getattr(new, key) for key in ("samplerate", "frames", "channels", "subtype"))
    assert np.linalg.norm(load(result)) <= 1.05 * np.linalg.norm(load(source))


@pytest.mark.parametrize(
    "name",
    [
        "two  spaces",
        "take [final]",
        "take 12:30",
        "http:x",
        "会議",
        "-dash",
        "50%d",
        os.fsdecode(b"caf\xe9"),
        "x" * 240,
    ],
)
def test_any_name_works(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    save(tmp_path / f"{name}.wav", noisy(0.2))
    jobs.extract_file(f"{name}.wav", "out", strength=0, options=Options(format="m4a"))
    assert unbabble.read(f"out/{name}.m4a")[0].shape == (1, RATE // 5)


def test_nothing_is_overwritten_without_force_and_an_input_never(tmp_path, street, me):
    (tmp_path / "out.residual.wav").write_text("mine")
    with pytest.raises(UnbabbleError, match=r"out\.residual\.wav already exists.*--force"):
        jobs.extract_file(street, tmp_path / "out.wav", options=Options(residual=True))
    assert (tmp_path / "out.residual.wav").read_text() == "mine"
    assert not (tmp_path / "out.wav").exists()
    jobs.extract_file(street, tmp_path / "out.wav", strength=0, options=Options(residual=True, force=True))
    assert not load(tmp_path / "out.residual.wav").any()
    (tmp_path / "soft.wav").symlink_to(street)
    (tmp_path / "hard.wav").hardlink_to(street)
    for output in (street, tmp_path, me, tmp_path / "soft.wav", tmp_path / "hard.wav", tmp_path / "new/../street.wav"):
        with pytest.raises(UnbabbleError, match="is an input"):
            jobs.extract_file(street, output, voices=[me], options=Options(force=True))


def test_a_file_that_appears_during_the_job_is_not_overwritten(tmp_path, street):
    with pytest.raises(UnbabbleError, match="already exists"):
        target = tmp_path / "out.wav"
        jobs.extract_file(street, target, progress=lambda stage, _: stage == "Reading" or target.write_text("theirs"))
    assert target.read_text() == "theirs"


def test_cancelling_at_any_moment_leaves_nothing(tmp_path, street):
    options, calls = Options(residual=True, loudness=-20), []
    jobs.extract_file(street, tmp_path / "whole", options=options, progress=lambda *call: calls.append(call))
    assert all(stage and 0 <= share <= 1 for stage, share in calls)
    before = listing(tmp_path)
    for stage in dict(calls):

        def cancel(now, share, stage=stage):
            if now == stage:
                raise jobs.Cancelled

        with pytest.raises(jobs.Cancelled):
            jobs.extract_file(street, tmp_path / "new/deep/out.wav", options=options, progress=cancel)
        assert listing(tmp_path) == before


@pytest.mark.parametrize(
    ("verdict", "note"),
    [
        ("found", "Found 2.5 s of me.wav (score 0.25, by the X model)."),
        (
            "unsure",
            "Unsure whether me.wav speaks (score 0.25, by the X model), so the 2.5 s that may be theirs were kept.",
        ),
        ("absent", None),
    ],
)
def test_the_verdict_on_a_voice_is_told_and_an_absent_one_writes_nothing(
    tmp_path, street, me, monkeypatch, verdict, note
):
    findings = Findings(speech=[(0.0, 4.0)], voices=[[(1.0, 3.5)]], matches=[Match(verdict, 0.25)], model="X")
    findings.removed = [(0.2, 61.5)]
    monkeypatch.setattr(
        extracting, "extract_source", lambda source, *_, **__: Result.single(Shape.of(source), source.blocks, findings)
    )
    if note:
        report = jobs.extract_file(street, voices=[me])
        assert report.notes == [note, "Loud sound was removed from street.wav at 0:00-1:02."]
        assert (report.found["voices"][0]["verdict"], report.found["model"]) == (verdict, "X")
    else:
        with pytest.raises(
            UnbabbleError, match=r"4 s of speech, but none by me\.wav \(absent, with score 0.25, by the X model"
        ):
            jobs.extract_file(street, voices=[me])
    assert (tmp_path / "street.clean.wav").exists() == bool(note)


@pytest.mark.parametrize(("gain", "target", "suffix"), [(0.02, -16, ".wav"), (3, -23, ".flac"), (1, -16, ".mp3")])
def test_loudness_is_reached_without_clipping(tmp_path, gain, target, suffix):
    source = save(tmp_path / "a.wav", gain * speech(6, rate=48_000), 48_000)
    jobs.extract_file(source, tmp_path / f"b{suffix}", strength=0, options=Options(loudness=target))
    audio, rate = unbabble.read(tmp_path / f"b{suffix}")
    assert measure([audio], rate, 1) == pytest.approx(target, abs=0.5)
    assert np.abs(audio).max() < 0.95


def test_silence_is_not_made_loud(tmp_path):
    report = jobs.extract_file(save(tmp_path / "a.wav", np.zeros(RATE)), options=Options(loudness=-16))
    assert not load(report.paths()[0]).any()
    assert [finding.kind for finding in report.findings] == ["no_speech", "silent_result", "level_kept"]


def test_a_missing_extra_is_named_before_the_work(tmp_path, street, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    monkeypatch.delitem(sys.modules, "unbabble.evaluation.plots", raising=False)
    monkeypatch.delitem(vars(unbabble.evaluation), "plots", raising=False)
    with pytest.raises(UnbabbleError, match=r"pip install '\.\[plot\]'"):
        jobs.extract_file(street, options=Options(plot=tmp_path / "a.png"))
    assert listing(tmp_path) == ["street.wav"]


def test_eight_threads_get_what_one_gets(tmp_path, street):
    with ThreadPoolExecutor(8) as pool:
        reports = list(pool.map(lambda k: jobs.extract_file(street, tmp_path / f"out/{k}.flac"), range(8)))
    alone = jobs.extract_file(street, tmp_path / "alone.flac").paths()[0].read_bytes()
    assert all(report.paths()[0].read_bytes() == alone for report in reports)


def test_enrolling_a_stretch_takes_only_that_stretch(tmp_path):
    both = save(tmp_path / "both.wav", np.concatenate([speech(6, "second"), speech(7, "first"), speech(3, "second")]))
    jobs.enroll_files([both], tmp_path / "a.voice", start=6, end=13)
    expected = unbabble.enroll(load(both)[:, 6 * RATE : 13 * RATE], RATE)
    assert (tmp_path / "a.voice").read_bytes() == expected.to_bytes()


def test_enrolling_adds_up_several_files(tmp_path):
    parts = [save(tmp_path / f"{name}.wav", speech(4, name)) for name in ("first", "first_enrol")]
    with pytest.raises(UnbabbleError, match="5 s or more"):
        jobs.enroll_files(parts[:1])
    assert jobs.enroll_files(parts).found["seconds"] > 6


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"start": 20}, "nothing from 20 s"),
        ({"start": 3, "end": 2}, "before the end"),
        ({"start": float("nan")}, "nothing from"),
        ({"output": "me.mp3"}, r"end it in \.voice"),
    ],
)
def test_bad_enrolments_are_refused(me, settings, cause):
    with pytest.raises(UnbabbleError, match=cause):
        jobs.enroll_files([me], **settings)
