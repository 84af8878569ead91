"""The jobs that tell people apart. How well they do so is tested in tests/speakers."""

import json

import numpy as np
import pytest
from recordings import RATE, listing, load, save, speech
from synthetic import DIALOGUE, decibels, dialogue

import unbabble
from unbabble import UnbabbleError, jobs
from unbabble.cli import main
from unbabble.dsp.loudness import measure
from unbabble.models import fetch


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(tmp_path / "in/call.wav", dialogue().sum(axis=0), subtype="FLOAT")
    unbabble.Voice(speech(10, "second_enrol"), RATE).save(tmp_path / "Bo Lee.voice")
    return tmp_path


def speaker_at(rows, time):
    return [row["speaker"] for row in rows if row["start"] < time < row["end"]]


def test_diarize_names_a_known_voice_and_saves_everyone_s(folder, capsys):
    words = ["diarize", "in/call.wav", "-o", "t.json", "--speakers", "2", "--voice", "Bo Lee.voice", "--save-voices"]
    assert main(words) == 0
    assert "Found Bo Lee (score 0." in capsys.readouterr().out
    rows = json.loads((folder / "t.json").read_text())["turns"]
    expected = [["speaker_1" if who == "first" else "Bo Lee"] for _, _, who in DIALOGUE]
    assert [speaker_at(rows, (start + end) / 2) for start, end, _ in DIALOGUE] == expected
    (folder / "t.speaker_1.voice").rename("Al.voice")
    again = jobs.diarize_files(["in/call.wav"], speakers=2, voices=["Al.voice", "t.Bo Lee.voice"])
    assert again.found["names"] == ["Al", "t.Bo Lee"]
    assert (folder / "in/call.rttm").read_text().startswith("SPEAKER call 1 ")


def test_diarize_takes_a_folder_and_warns_of_silence(folder):
    save(folder / "in/x/silence.wav", np.zeros(RATE))
    settings = {"speakers": 2, "voices": ["Bo Lee.voice"], "options": jobs.Options(format="csv")}
    batch = jobs.run_folder("diarize", "in", "out", **settings)
    assert "Bo Lee" in (folder / "out/call.csv").read_text()
    assert (folder / "out/x/silence.csv").read_text() == "start,end,speaker\n"
    assert "no_speech" in [finding.kind for finding in batch.done[1].findings]
    assert len(jobs.run_folder("diarize", "in", "out", **settings).skipped) == 2


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"output": "a.wav"}, r"\.rttm"),
        ({"voices": ["a/Bo.voice", "b/bo.wav"]}, "two voices are named"),
        ({"voices": {"../x": "Bo Lee.voice"}}, "no slash"),
    ],
)
def test_what_diarize_cannot_write_is_refused(folder, settings, cause):
    with pytest.raises(UnbabbleError, match=cause):
        jobs.diarize_files(["in/call.wav"], **settings)
    assert listing(folder) == ["Bo Lee.voice", "in", "in/call.wav"]


@pytest.mark.parametrize("mixing", [[[1, 0.6], [0.4, 1]], [[1, 1]]])
def test_separate_names_the_file_of_a_known_voice(folder, mixing):
    source = save(folder / "table.wav", mixing @ dialogue(), subtype="FLOAT")
    report = jobs.separate_files([source], "out", speakers=2, voices=["Bo Lee.voice"], save_voices=True)
    assert decibels(mixing[0][1] * dialogue()[1], load(folder / "out/table.Bo Lee.wav")[0]) > 8
    assert [path.with_suffix(".voice") for path in report.paths()] == report.paths("voice")
    assert speaker_at(report.found["turns"], 14) == ["Bo Lee"]
    assert report.found["voices"][0]["verdict"] == "found"


def test_the_main_voice_is_kept_with_no_sample(folder):
    voices = dialogue() * np.float32([[1], [0.3]])
    assert main(["extract", str(save(folder / "a.wav", voices.sum(axis=0))), "--main-voice"]) == 0
    kept = load(folder / "a.clean.wav")[0]
    assert decibels(voices[0], kept) > decibels(voices[0], voices.sum(axis=0)) + 3


def test_the_people_in_one_mixed_file_are_levelled(folder):
    source = save(folder / "a.wav", np.float32([1, 0.2]) @ dialogue(), subtype="FLOAT")
    report = jobs.mix_files([source], stages=jobs.Stages(denoise=False, dereverb=False))
    mix = load(report.paths()[0])
    first, second = (measure([mix[:, start * RATE : end * RATE]], RATE, 1) for start, end in ((0, 4), (12, 16)))
    assert abs(first - second) < 3
    assert {row["speaker"] for row in report.found["turns"]} == {"speaker_1", "speaker_2"}


def test_models_says_what_is_here_and_fetches_nothing_offline(folder, monkeypatch, capsys):
    (folder / fetch.MODELS[0].file).touch()
    monkeypatch.setenv("UNBABBLE_MODELS", str(folder))
    monkeypatch.setattr(fetch, "fetch", lambda model: pytest.fail("fetched"))
    assert main(["models", "--no-compile"]) == 0
    first, second, _ = capsys.readouterr().out.splitlines()
    assert first.endswith(f"is here: {folder / fetch.MODELS[0].file}")
    assert second.endswith("is not here, and HF_HUB_OFFLINE is set")


def test_models_fetches_each_and_fails_if_one_cannot_be_had(folder, monkeypatch, capsys):
    def only_the_second(model):
        if model is fetch.MODELS[0]:
            raise UnbabbleError("cannot fetch it")
        return folder / model.file

    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
    monkeypatch.setattr(fetch, "fetch", only_the_second)
    assert main(["models", "--no-compile", "--json"]) == 1
    rows = json.loads(capsys.readouterr().out)["models"]
    assert [(bool(row["path"]), row["error"]) for row in rows] == [(False, "cannot fetch it"), (True, None)]
