import json
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import soxr
from recordings import RATE, ffmpeg, lag, listing, load, needs_ffmpeg, probe, save, speech
from synthetic import decibels

import unbabble
from unbabble import UnbabbleError, jobs
from unbabble.cli import main
from unbabble.dsp.loudness import measure
from unbabble.jobs import Options, Stages

ONLY_LEVEL = Stages(align=False, debleed=False, denoise=False, dereverb=False)
LATE, INTRO = 0.5, 2  # seconds


def loudness(audio):
    return measure([np.atleast_2d(audio)], RATE, len(np.atleast_2d(audio)))


def chords(seconds, level=0.1):
    time = np.arange(seconds * RATE) / RATE
    return (level * sum(np.sin(2 * np.pi * hertz * time) for hertz in (220, 277, 330))).astype(np.float32)


@pytest.fixture(scope="module")
def dry():
    """The host speaks from 1 to 7 s, and the guest from 11 to 17 s."""
    voices = np.zeros((2, 18 * RATE), np.float32)
    voices[0, RATE : 7 * RATE], voices[1, 11 * RATE : 17 * RATE] = speech(6), speech(6, "second")
    return voices


@pytest.fixture(scope="module")
def episode(tmp_path_factory, dry):
    folder, shares = tmp_path_factory.mktemp("episode"), []
    heard = dry + 0.2 * np.roll(dry[::-1], 50, axis=1) + np.random.default_rng(0).normal(0, 0.002, dry.shape)
    host = save(folder / "host.wav", heard[0, round(LATE * RATE) :], subtype="FLOAT")
    guest = save(folder / "guest.flac", soxr.resample(heard[1] / 6, RATE, 12_000), 12_000, "PCM_24")
    pieces = {"intro": chords(INTRO), "outro": chords(1, 0.01)}
    pieces = {role: save(folder / f"{role}.wav", sound, subtype="FLOAT") for role, sound in pieces.items()}
    report = jobs.mix_files(
        [host, guest],
        folder / "out/episode.wav",
        stems=True,
        options=Options(loudness=-20, plot=folder / "out/episode.png"),
        progress=lambda stage, share: shares.append(share),
        **pieces,
    )
    stems = {path.stem: load(path)[0] for path in report.paths("stem")}
    return SimpleNamespace(report=report, mix=load(report.paths()[0])[0], stems=stems, shares=shares)


def test_people_come_out_aligned_clean_and_equally_loud(episode, dry):
    assert len(episode.mix) == pytest.approx((INTRO + 18 + 1) * RATE, abs=0.004 * RATE)
    assert loudness(episode.mix) == pytest.approx(-20, abs=0.1)
    for name, truth in zip(("host", "guest"), dry, strict=True):
        stem = episode.stems[name]
        assert loudness(stem) == pytest.approx(-20, abs=1)
        assert abs(lag(truth, stem) - INTRO * RATE) <= 0.004 * RATE
        others = stem[INTRO * RATE :][: len(truth)][np.roll(truth != 0, 10 * RATE if name == "host" else -10 * RATE)]
        assert others.std() < stem.std() / 30
    assert lag(load(episode.report.inputs[0])[0], episode.stems["host"]) == round(
        episode.report.found["tracks"][0]["offset"] * RATE
    )


def test_the_stems_add_up_and_the_labels_say_who_speaks(episode):
    total = sum(episode.stems.values())
    assert list(episode.stems) == ["host", "guest", "music"]
    assert np.mean(np.abs(total - episode.mix) < 1e-5) > 0.95
    assert decibels(total, episode.mix) > 25
    rows = [line.split("\t") for line in episode.report.paths("turns")[0].read_text().splitlines()]
    for name, expected in (("host", [3, 9]), ("guest", [13, 19])):
        times = [float(time) for *span, who in rows if who == name for time in span]
        assert [min(times), max(times)] == pytest.approx(expected, abs=0.5)
    assert len(json.loads(json.dumps(episode.report.to_json()))["turns"]) == len(rows)


def test_music_is_joined_on_untouched_but_for_its_level(episode):
    for heard in (episode.mix[: INTRO * RATE], episode.mix[-RATE:]):
        tune = chords(len(heard) // RATE)
        assert decibels(tune * (heard @ tune) / (tune @ tune), heard) > 60
        assert loudness(heard) == pytest.approx(-20, abs=1)


def test_a_pause_holds_a_little_steady_room_tone(episode):
    levels = 20 * np.log10(episode.mix[10 * RATE : 12 * RATE].reshape(8, -1).std(axis=1))
    assert -72 < levels.min() < levels.max() < min(-62, levels.min() + 3)


def test_progress_covers_the_whole_chain(episode):
    assert episode.shares == sorted(episode.shares)
    assert episode.shares[0] < 0.05 and episode.shares[-1] > 0.95
    assert np.diff(episode.shares).max() < 0.3


def test_music_is_lowered_under_speech_and_fades_with_the_talk(tmp_path, dry):
    tracks = [save(tmp_path / f"{k}.wav", voice) for k, voice in enumerate(dry)]
    bed = save(tmp_path / "bed.wav", np.stack([chords(30), -chords(30)]))
    report = jobs.mix_files(tracks, music=bed, stems=True, stages=ONLY_LEVEL, options=Options(loudness=-23))
    host, _, music = (load(path) for path in report.paths("stem"))
    assert music.shape == load(tmp_path / "0.mix.wav").shape == (2, 18 * RATE)
    under, alone = (loudness(music[:, a * RATE : b * RATE]) - loudness(host) for a, b in ((2, 6), (9, 10)))
    assert (under, alone) == pytest.approx((-18, -3), abs=1.5)
    assert np.abs(music[:, -100:]).max() < 1e-3
    assert "music_cut" in [finding.kind for finding in report.findings]


def test_channels_that_are_microphones_are_people_and_a_mix_down_is_left_out(tmp_path, dry):
    heard = (dry + 0.1 * np.roll(dry[::-1], 50, axis=1)) * [[1], [0.2]]
    heard += np.random.default_rng(0).normal(0, 1e-4, dry.shape)
    inputs = [save(tmp_path / "zoom.wav", np.vstack([heard, 0 * heard[:1]]), subtype="PCM_24")]
    inputs.append(save(tmp_path / "LR.wav", heard.sum(axis=0), subtype="PCM_24"))
    report = jobs.mix_files(inputs, stems=True, stages=Stages(debleed=False, denoise=False, dereverb=False))
    assert [path.name for path in report.paths("stem")] == ["zoom-1.wav", "zoom-2.wav"]
    assert [row["left_out"] for row in report.found["tracks"]] == [None, None, "mix"]
    assert np.ptp([loudness(load(path)) for path in report.paths("stem")]) < 1.5


@needs_ffmpeg
def test_a_video_keeps_its_picture_in_step_behind_an_intro(tmp_path, dry):
    sound, intro = save(tmp_path / "a.wav", dry[0, : 4 * RATE]), save(tmp_path / "intro.wav", chords(1))
    ffmpeg("-f", "lavfi", "-i", "testsrc=d=4:s=32x32:r=10", "-i", sound, "-c:a", "pcm_s16le", tmp_path / "a.mkv")
    result = jobs.mix_files([tmp_path / "a.mkv"], intro=intro, stages=ONLY_LEVEL).paths()[0]
    starts = {stream["codec_type"]: float(stream["start_time"]) for stream in probe(result)["streams"]}
    assert starts["video"] - starts["audio"] == pytest.approx(
        lag(dry[0], unbabble.read(result)[0][0]) / RATE, abs=0.002
    )


@needs_ffmpeg
def test_the_command_tags_the_file_and_turns_stages_off(tmp_path, dry, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    save(tmp_path / "a.wav", dry[0, : 4 * RATE])
    ffmpeg("-f", "lavfi", "-i", "testsrc=s=32x32", "-frames", 1, "art.png")
    words = "mix a.wav -o a.mp3 --title Één --artist Us --cover art.png --no-denoise --no-dereverb --no-level"
    assert main(words.split()) == 0
    assert "removed" not in capsys.readouterr().out
    found = probe("a.mp3")
    assert (found["format"]["tags"]["title"], found["format"]["tags"]["artist"]) == ("Één", "Us")
    assert found["streams"][1]["disposition"]["attached_pic"] == 1


@pytest.mark.parametrize("samples", [1, 3000, 2 * RATE])
def test_silence_and_scraps_give_a_file_and_a_warning(tmp_path, samples):
    tracks = [save(tmp_path / f"{k}.wav", np.zeros(samples)) for k in range(2)]
    report = jobs.mix_files(tracks, stems=True)
    np.testing.assert_array_equal(load(report.paths()[0]), np.zeros((1, samples)))
    assert "no_speech" in [finding.kind for finding in report.findings]


@pytest.mark.parametrize(
    ("settings", "free", "cause"),
    [({}, 10_000, "needs about 1 MB"), ({"outro": "no.wav"}, 1e9, "no such file"), ({"cover": "a.wav"}, 1e9, "JPEG")],
)
def test_what_cannot_work_is_refused_before_the_long_work(tmp_path, monkeypatch, dry, settings, free, cause):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=free))
    stages = set()
    with pytest.raises(UnbabbleError, match=cause):
        source = save(tmp_path / "a.wav", dry[0, : 6 * RATE])
        jobs.mix_files([source], "out/a.mp3", progress=lambda stage, _: stages.add(stage), **settings)
    assert stages == {"Reading"}
    assert listing(tmp_path) == ["a.wav"]
