import json

import numpy as np
import pytest
import soundfile
import soxr
from recordings import RATE, lag, listing, load, noisy, save, speech
from synthetic import decibels

import unbabble
from unbabble import UnbabbleError, jobs
from unbabble.jobs import Options

EXAMPLE_RATE = 24_000


@pytest.fixture(scope="module")
def podcast(tmp_path_factory):
    return jobs.make_example("debleed", tmp_path_factory.mktemp("podcast"))


@pytest.fixture(scope="module")
def desk():
    """Two voices, and two channels that each hold both."""
    voices = np.stack([speech(6, "first"), speech(6, "second")])
    return voices, np.array([[1, 0.6], [0.4, 1]], np.float32) @ voices


@pytest.mark.parametrize(
    ("job", "least"), [("extract", 5), ("separate", 10), ("debleed", 15), ("dereverb", 1), ("mix", 5)]
)
def test_the_demo_s_gain_is_that_of_its_files(tmp_path, job, least):
    report = jobs.run_demo(job, tmp_path)
    truth = jobs.make_example(job, tmp_path / "again").truth
    results = np.concatenate([load(path) for path in report.paths()])
    if job == "mix":  # the one job that changes the level
        results *= truth.std() / results.std()
    best = [max(decibels(voice, result) for result in results) for voice in truth]
    assert report.found["after"] == pytest.approx(np.mean(best), abs=1)
    assert report.found["gain"] > least


def test_voices_and_residual_add_up_to_the_microphone(tmp_path, desk):
    voices, mixture = desk
    source = save(tmp_path / "table.flac", mixture, subtype="PCM_24")
    options = Options(residual=True, plot=tmp_path / "table.png")
    report = jobs.separate_files([source], tmp_path / "out", speakers=2, options=options)
    assert listing(tmp_path / "out") == ["table.residual.flac", "table.voice-1.flac", "table.voice-2.flac"]
    assert {soundfile.info(path).subtype for path in report.paths()} == {"PCM_24"}
    parts = np.concatenate([load(path) for path in report.paths() + report.paths("residual")])
    np.testing.assert_allclose(parts.sum(axis=0), mixture[0], atol=1e-6)
    assert max(decibels(voices[0], part) for part in parts) > 12
    assert (tmp_path / "table.png").read_bytes().startswith(b"\x89PNG")
    assert json.loads(json.dumps(report.to_json()))["speakers"] == 2


def test_the_count_is_told_and_a_voice_left_from_an_earlier_run_is_named(tmp_path, desk):
    source = save(tmp_path / "table.wav", desk[1])
    (tmp_path / "table.voice-3.wav").touch()
    notes = " ".join(jobs.separate_files([source]).notes)
    assert "Counted 2 voices" in notes
    assert "table.voice-3.wav is from an earlier run" in notes


def test_separate_says_when_each_voice_speaks(tmp_path, desk):
    time = np.arange(desk[0].shape[1]) / RATE
    voices = desk[0] * [time < 3.5, time > 2.5]
    found = jobs.separate_files([save(tmp_path / "a.wav", [[1, 0.6], [0.4, 1]] @ voices)], speakers=2).found
    times = [
        [row[end] for row in found["turns"] if row["speaker"] == name for end in ("start", "end")]
        for name in found["names"]
    ]
    np.testing.assert_allclose(sorted((min(each), max(each)) for each in times), [(0, 3.5), (2.5, 6)], atol=0.4)


def test_one_file_per_microphone_equals_one_file_for_all(tmp_path, desk):
    together = jobs.separate_files([save(tmp_path / "both.wav", desk[1])], speakers=2)
    apart = jobs.separate_files([save(tmp_path / f"{k}.wav", desk[1][k]) for k in range(2)], speakers=2)
    assert [path.read_bytes() for path in together.paths()] == [path.read_bytes() for path in apart.paths()]


def test_microphones_on_separate_recorders_are_aligned_before_separating(tmp_path, podcast):
    late = soxr.resample(load(podcast.inputs[1])[0, EXAMPLE_RATE:], EXAMPLE_RATE, 32_000)
    report = jobs.separate_files([podcast.inputs[0], save(tmp_path / "b.flac", late, 32_000)], tmp_path, speakers=2)
    assert "b.flac was moved onto the clock of host.wav, by +1.000" in report.notes[0]
    assert max(decibels(podcast.truth[0], load(path)[0]) for path in report.paths()) > 14


def test_a_refusal_leaves_nothing(tmp_path):
    source = save(tmp_path / "a.wav", noisy(2))
    with pytest.raises(UnbabbleError, match="extract"):
        jobs.debleed_files([source], tmp_path / "out")
    with pytest.raises(UnbabbleError, match="two or more microphones"):
        jobs.separate_files([source], tmp_path / "out", method="iva")
    for job in (jobs.separate_files, jobs.debleed_files):
        with pytest.raises(UnbabbleError, match="give a folder"):
            job([source, source], tmp_path / "out.wav")
    assert listing(tmp_path) == ["a.wav"]


def test_tracks_keep_their_own_clocks_and_aligned_copies_take_the_first_s(tmp_path, podcast):
    late = soxr.resample(load(podcast.inputs[1])[0, 2 * EXAMPLE_RATE :], EXAMPLE_RATE, RATE)
    inputs = [podcast.inputs[0], save(tmp_path / "guest.flac", late, subtype="PCM_24")]
    options = Options(residual=True, plot=tmp_path / "offsets.svg")
    report = jobs.debleed_files(inputs, tmp_path / "out", align=True, options=options)
    assert [path.name for path in report.paths()] == ["host.wav", "guest.flac"]
    for source, result, rest in zip(inputs, report.paths(), report.paths("residual"), strict=True):
        assert soundfile.info(source).subtype == soundfile.info(result).subtype
        np.testing.assert_allclose(load(result) + load(rest), load(source), atol=1e-4)
    assert json.loads(json.dumps(report.to_json()))["tracks"][1]["offset"] == pytest.approx(2, abs=0.001)
    host, guest = (load(path)[0] for path in report.paths("aligned"))
    assert len(host) == len(guest)
    assert abs(lag(podcast.truth[1], guest)) <= EXAMPLE_RATE // 1000
    assert decibels(podcast.truth[0], host) > 20
    assert "offset +" in (tmp_path / "offsets.svg").read_text()


def test_a_multitrack_file_gets_what_an_array_gets(tmp_path, podcast):
    tracks = np.vstack([podcast.heard[:1], np.zeros_like(podcast.heard[:1]), podcast.heard[1:]])[:, 150_000:400_000]
    source = save(tmp_path / "show.wav", tracks, EXAMPLE_RATE, "FLOAT")
    report = jobs.debleed_files([source], tmp_path / "out")
    assert listing(tmp_path / "out") == ["show.wav"]
    np.testing.assert_allclose(load(report.paths()[0]), unbabble.debleed(tracks, EXAMPLE_RATE), atol=1e-6)


def test_tracks_of_one_name_get_outputs_of_their_own(tmp_path):
    inputs = [save(tmp_path / folder / "ZOOM0001.WAV", speech(1, folder)) for folder in ("first", "second")]
    report = jobs.debleed_files(inputs, tmp_path / "out", strength=0)
    assert listing(tmp_path / "out") == ["1-ZOOM0001.WAV", "2-ZOOM0001.WAV"]
    np.testing.assert_array_equal(load(report.paths()[1]), load(inputs[1]))
    with pytest.raises(UnbabbleError, match="two outputs"):
        jobs.debleed_files([inputs[0], inputs[0]])


def test_scores_pair_files_and_match_a_known_error(tmp_path, desk):
    voices = desk[0]
    hiss = np.random.default_rng(0).standard_normal(voices.shape) * voices.std(axis=1, keepdims=True) * [[0.1], [0.01]]
    guesses = [save(tmp_path / f"{k}.wav", (voices + hiss)[k], subtype="FLOAT") for k in (1, 0)]
    rows = jobs.score_files(guesses, [save(tmp_path / "truth.wav", voices, subtype="FLOAT")]).found["scores"]
    assert [row["estimate"] for row in rows] == [str(guesses[1]), str(guesses[0])]
    assert [row["si_sdr"] for row in rows] == pytest.approx([20, 40], abs=0.1)
    with pytest.raises(UnbabbleError, match="one rate and length"):
        jobs.score_files(guesses[:1], [save(tmp_path / "short.wav", voices[0, :RATE])])
