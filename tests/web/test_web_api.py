import io
import logging
import re
import threading
import time
import zipfile
from pathlib import Path
from urllib.parse import unquote

import av
import numpy as np
import pytest
from recordings import RATE, ffmpeg, needs_ffmpeg, probe, save, speech
from synthetic import decibels
from web.browsing import until

import unbabble
from unbabble import jobs
from unbabble.extraction.findings import Findings
from unbabble.web.desk import MAX_UNFINISHED


def exported(client, folder, file, **order):
    [export] = client.run("export", file=file["id"], **order)["files"]
    path = folder / export["name"]
    path.write_bytes(client.get(f"/api/files/{export['id']}").content)
    return path


def sound(path):
    return unbabble.read(path)[0]


@pytest.fixture
def endless(monkeypatch):
    """Makes `extract` report progress until it is cancelled. The event says that one has begun."""
    begun = threading.Event()

    def extract_file(source, output, *, progress, **settings):
        (output / "part").write_text("half a result")
        while True:
            progress("Cleaning", 0.25)
            begun.set()
            time.sleep(0.01)

    monkeypatch.setattr(jobs, "extract_file", extract_file)
    return begun


def test_extract_at_a_strength_is_what_the_library_gives(client, examples, tmp_path):
    example = examples["extract"]
    [voice] = client.run("enroll", files=[client.upload(example.voice)["id"]])["files"]
    job = client.run("extract", files=[client.upload(example.inputs[0])["id"]], voices=[voice["id"]])
    result, residual = job["files"]
    assert (result["name"], residual["name"]) == ("noisy.clean.wav", "noisy.residual.wav")
    (heard,) = job["found"]["tracks"][0]["voices"]
    assert heard["name"] == "voice-sample.voice"
    assert sum(end - start for start, end in heard["spans"]) == pytest.approx(heard["seconds"])
    audio, rate = unbabble.read(example.inputs[0])
    wanted = unbabble.extract(audio, rate, jobs.load_voice(example.voice), strength=0.6)
    kept, removed = (sound(exported(client, tmp_path, file, strength=0.6)) for file in (result, residual))
    np.testing.assert_allclose(kept, wanted, atol=1e-4)
    np.testing.assert_allclose(kept + removed, audio, atol=2e-4)


def test_debleed_of_one_multitrack_file_at_a_strength_is_what_the_library_gives(client, examples, tmp_path):
    tracks = examples["debleed"].heard
    unbabble.write(tmp_path / "show.flac", tracks, 24_000)
    job = client.run("debleed", files=[client.upload(tmp_path / "show.flac")["id"]])
    path = exported(client, tmp_path, job["files"][0], strength=0.5)
    assert path.name == "show.clean.flac"
    wanted = unbabble.debleed(sound(tmp_path / "show.flac"), 24_000, strength=0.5)
    np.testing.assert_allclose(sound(path), wanted, atol=1e-4)


def test_an_archive_holds_each_export_under_a_name_of_its_own(client, sounds, root):
    key = client.upload(sounds.show)["id"]
    parts = [{"channel": 1}, {"name": "../Ann"}, {"name": "ann"}, {"format": "flac"}]
    job = client.run("archive", name="all", exports=[{"file": key, **part} for part in parts])
    [file] = job["files"]
    with zipfile.ZipFile(io.BytesIO(client.get(f"/api/files/{file['id']}").content)) as archive:
        assert [file["name"], *archive.namelist()] == [
            "all.zip",
            "show.channel-2.wav",
            "Ann.wav",
            "ann (2).wav",
            "show.flac",
        ]
        np.testing.assert_array_equal(
            sound(Path(archive.extract("show.channel-2.wav", root.parent))), sound(sounds.show)[1:]
        )
    assert len(list((root / job["id"]).iterdir())) == 1
    assert "no channel 2" in client.run("export", file=key, channel=2)["error"]


def test_a_name_that_looks_like_an_id_is_kept(client, sounds, tmp_path):
    name = f"{'0f' * 16}.wav"
    job = client.run("debleed", files=[client.upload(save(tmp_path / name, sounds.turns))["id"]])
    assert job["files"][0]["unchanged"]
    assert f"Nothing was removed from {name}: the result is the same as the recording." in job["notes"]


def test_a_video_comes_back_with_its_picture(client, examples, tmp_path):
    def picture(path):
        with av.open(path) as container:
            return [bytes(packet) for packet in container.demux(video=0)]

    with av.open(tmp_path / "clip.mkv", "w") as container:
        video = container.add_stream("mpeg4", 5, width=32, height=32)
        audio = container.add_stream("pcm_f32le", 24_000, layout="mono")
        for shade in range(20):
            container.mux(video.encode(av.VideoFrame.from_ndarray(np.full((32, 32, 3), 9 * shade, np.uint8))))
        frame = av.AudioFrame.from_ndarray(examples["extract"].heard[:, :96_000].copy(), "flt", "mono")
        frame.sample_rate = 24_000
        container.mux([*audio.encode(frame), *audio.encode(None), *video.encode(None)])
    result = client.run("extract", files=[client.upload(tmp_path / "clip.mkv")["id"]])["files"][0]
    path = exported(client, tmp_path, result)
    assert path.name == "clip.clean.mkv"
    assert picture(path) == picture(tmp_path / "clip.mkv")
    np.testing.assert_allclose(sound(path), sound(exported(client, tmp_path, result, format="wav")), atol=1e-6)


@needs_ffmpeg
def test_every_sound_track_of_a_video_is_cleaned_and_put_back(client, sounds, tmp_path):
    clip = tmp_path / "clip.mkv"
    inputs = ["-f", "lavfi", "-i", "color=s=32x32:d=3", "-i", sounds.street, "-itsoffset", 0.5, "-i", sounds.cafe]
    ffmpeg(*inputs, "-map", 0, "-map", 1, "-map", 2, "-c:v", "mpeg4", "-c:a", "flac", "-ar:a:0", 48_000, clip)
    recording = client.upload(clip)
    assert (recording["channels"], recording["video"]) == (2, True)
    path = exported(client, tmp_path, client.run("extract", files=[recording["id"]])["files"][0])
    facts = [[each.get(key) for key in ("codec_name", "sample_rate", "start_time")] for each in probe(path)["streams"]]
    assert facts == [["mpeg4", None, "0.000000"], ["flac", "48000", "0.000000"], ["flac", "16000", "0.500000"]]
    for track in (0, 1):
        heard = np.frombuffer(ffmpeg("-i", path, "-map", f"a:{track}", "-ar", RATE, "-f", "f32le", "-"), np.float32)
        assert decibels(speech(2), heard) > decibels(speech(2), sound(sounds.street)) + 3


def test_an_episode_is_coded_once_at_its_loudness(client, sounds, tmp_path):
    order = {"files": [client.upload(sounds.show)["id"]], "loudness": -23, "without": ["denoise", "dereverb"]}
    job = client.run("mix", **order)
    episode, turns = job["files"]
    path = exported(client, tmp_path, episode)
    assert path.read_bytes() == client.get(f"/api/files/{episode['id']}").content
    assert job["found"]["loudness"] == {"show.mix.mp3": pytest.approx(-23, abs=0.5)}
    labels = exported(client, tmp_path, turns, format="rttm", people={"show-2": "Bob"}).read_text()
    assert {tuple(line.split()[1::6]) for line in labels.splitlines()} == {("show", "show-1"), ("show", "Bob")}
    assert "is no cover" in client.run("mix", **order, cover=episode["id"])["error"]


def test_news_of_a_model_is_shown_at_once_and_kept(client, sounds, monkeypatch):
    news, seen, extract_file = "Fetching a model (28 MB), once.", threading.Event(), jobs.extract_file

    def fetching_first(*args, **settings):
        logging.getLogger("unbabble.models").info(news)
        assert seen.wait(30)
        return extract_file(*args, **settings)

    monkeypatch.setattr(jobs, "extract_file", fetching_first)
    started = client.post("/api/jobs", json={"job": "extract", "files": [client.upload(sounds.street)["id"]]})
    until(lambda: client.get(f"/api/jobs/{started.json()['id']}").json()["stage"] == news)
    seen.set()
    assert news in client.finished(started)["notes"]


def test_messages_name_the_users_files_and_no_command(client, sounds, tmp_path):
    host, guest, table = (client.upload(each)["id"] for each in (sounds.host, sounds.guest, sounds.table))
    hiss = client.upload(save(tmp_path / "hiss.wav", np.random.default_rng(0).normal(0, 0.03, 6 * RATE)))["id"]
    done = [
        client.run("debleed", files=[host, guest, hiss]),
        client.run("extract", files=[hiss]),
        client.run("separate", files=[table]),
    ]
    refused = [
        client.run("debleed", files=[host]),
        client.run("enroll", files=[hiss]),
        client.run("enroll", files=[host], end=2),
        client.run("enroll", files=[host, guest], end=2),
        client.send_file(b"PK\x03\x04 no more", "old.voice"),
    ]
    assert any("hiss.wav" in note for note in done[0]["notes"])
    assert any(note.startswith("The result for hiss.wav is") for note in done[1]["notes"])
    for text in [*(note for job in done for note in job["notes"]), *(job["error"] for job in refused)]:
        assert not re.search(r"--\w|\b(extract|enroll|debleed)\b|[Tt]rack \d|[0-9a-f]{32}", text), text


def test_diarize_names_a_known_person(client, sounds, tmp_path):
    voice = client.upload(sounds.bob, "Bob.wav")["id"]
    job = client.run("diarize", files=[client.upload(sounds.call)["id"]], voices=[voice], speakers=2)
    assert job["found"]["names"] == ["speaker_1", "Bob"]
    assert [(row["name"], row["verdict"]) for row in job["found"]["voices"]] == [("Bob.wav", "found")]
    rows = [line.split("\t") for line in client.get(f"/api/files/{job['files'][0]['id']}").text.splitlines()]
    assert [who for start, end, who in rows if float(start) < 5.3 < float(end)] == ["Bob"]


def test_a_voice_that_is_not_in_the_recording_gives_words_and_no_file(client, examples, root, monkeypatch):
    monkeypatch.setattr(Findings, "voice_missing", True)
    example = examples["extract"]
    voice = client.send_file(jobs.load_voice(example.voice).to_bytes(), "Ana.voice")["files"][0]
    job = client.run("extract", files=[client.upload(example.inputs[0], "talk.wav")["id"]], voices=[voice["id"]])
    assert job["state"] == "failed"
    assert job["error"].startswith("talk.wav holds")
    assert "none by Ana.voice" in job["error"]
    assert not (root / job["id"]).exists()


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("../../out.wav", "out.wav"),
        ("C:\\takes\\one.wav", "one.wav"),
        ('take 12:30 [final] "日本語" &1.wav', 'take 12:30 [final] "日本語" &1.wav'),
        ("two\r\nlines\0.wav", "twolines.wav"),
        ("", "recording"),
        ("n" * 999 + ".wav", "n" * 196 + ".wav"),
    ],
)
def test_a_name_is_only_ever_text(client, examples, root, tmp_path, name, shown):
    job = client.send_file(examples["extract"].voice.read_bytes(), name)
    [file] = job["files"]
    assert file["name"] == shown
    assert set(tmp_path.rglob("*")) == {root, root / job["id"], root / job["id"] / file["id"]}
    disposition = client.get(f"/api/files/{file['id']}").headers["content-disposition"]
    assert disposition.startswith("attachment")
    assert shown in unquote(disposition)


@pytest.mark.parametrize(
    ("contents", "words"),
    [(b"", "is empty"), (b"a letter, not a sound", "is not sound"), (b"PK\x03\x04 no more", "is damaged")],
)
def test_a_bad_file_is_refused_by_its_own_name(client, root, contents, words):
    job = client.send_file(contents, "my take.wav")
    assert job["state"] == "failed"
    assert job["error"].startswith(f"my take.wav {words}")
    assert not any(root.iterdir())


def test_bad_requests_are_told_why(client, examples):
    key = client.upload(examples["extract"].voice)["id"]
    voice = client.run("enroll", files=[key])["files"][0]["id"]
    for response, status, words in [
        (client.post("/api/jobs", json={"job": "extract", "files": ["none"]}), 404, "gone"),
        (client.post("/api/jobs", json={"job": "extract", "files": []}), 422, "files"),
        (client.post("/api/jobs", json={"job": "export", "file": key, "strength": 2}), 422, "strength"),
        (client.get(f"/api/files/{key}/samples?start=0&count=99999999"), 422, "count"),
        (client.get(f"/api/files/{key}/samples?start=0&count=9&channel=1"), 400, "no channel 1"),
        (client.get(f"/api/files/{key}/picture?start=2&end=1&columns=9"), 400, "start before"),
        (client.get(f"/api/files/{key}/picture?start=0&end=nan&columns=9"), 422, "end"),
        (client.get(f"/api/suggestion?files={voice}"), 400, "as a recording"),
    ]:
        assert response.status_code == status
        assert words in response.json()["detail"]
    assert "no format" in client.run("export", file=key, format="wav/../x.wav")["error"]
    assert "5 s or more" in client.run("enroll", files=[key], start=1, end=3)["error"]
    assert "as a recording" in client.run("extract", files=[voice])["error"]


def test_a_fault_of_ours_fails_one_job_only(client, examples, monkeypatch):
    monkeypatch.setattr(jobs, "extract_file", lambda *args, **settings: 1 / 0)
    key = client.upload(examples["extract"].voice)["id"]
    assert "terminal" in client.run("extract", files=[key])["error"]
    assert client.run("enroll", files=[key])["state"] == "done"


def test_the_queue_is_bounded_and_cancelling_deletes(client, examples, root, endless):
    upload = client.send_file(examples["extract"].voice.read_bytes(), "a.wav")
    order = {"job": "extract", "files": [upload["files"][0]["id"]]}
    keys = [client.post("/api/jobs", json=order).json()["id"] for _ in range(MAX_UNFINISHED)]
    assert endless.wait(30)
    first, second = (client.get(f"/api/jobs/{key}").json() for key in keys[:2])
    assert (first["state"], first["stage"], first["share"], second["state"]) == ("running", "Cleaning", 0.25, "waiting")
    assert client.post("/api/jobs", json=order).status_code == 429
    assert client.post("/api/files", content=b"more").status_code == 429
    for key in [*reversed(keys), upload["id"]]:
        assert client.delete(f"/api/jobs/{key}").status_code == 204
    until(lambda: not any(root.iterdir()))
    assert client.get(f"/api/files/{order['files'][0]}").status_code == 404
    assert client.upload(examples["extract"].voice)["role"] == "recording"


@pytest.mark.parametrize("chunked", [False, True])
def test_too_large_a_body_is_refused_and_leaves_nothing(client, root, chunked):
    body = bytes(5_000_001)
    assert client.post("/api/files", content=iter([body]) if chunked else body).status_code == 413
    assert client.post("/api/jobs", json={"job": "extract", "files": ["x" * 70_000]}).status_code == 413
    assert not any(root.iterdir())


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 202),
        ({"host": "localhost:9000", "origin": "http://localhost:9000", "sec-fetch-site": "same-origin"}, 202),
        ({"host": "other.invalid:8765", "origin": "http://other.invalid:8765"}, 400),
        ({"host": "127.0.0.1.other.invalid"}, 400),
        ({"origin": "http://other.invalid"}, 403),
        ({"origin": "http://127.0.0.1:3000"}, 403),
        ({"origin": "null"}, 403),
        ({"sec-fetch-site": "cross-site"}, 403),
    ],
)
def test_only_our_own_page_and_scripts_are_served(client, headers, status):
    assert client.post("/api/files", content=b"x", headers=headers).status_code == status


def test_the_page_may_load_nothing_from_elsewhere(client):
    page = client.get("/", headers={"sec-fetch-site": "cross-site"})
    assert page.status_code == 200
    assert page.headers["content-security-policy"].startswith("default-src 'self';")
    assert client.get("/docs").status_code == 404


def test_the_manual_names_every_route(client, pytestconfig):
    manual = (pytestconfig.rootpath / "docs" / "web-api.md").read_text()
    for path, methods in client.get("/openapi.json").json()["paths"].items():
        for method in methods:
            assert f"{method.upper()} {path.replace('{key}', 'ID')}" in manual
