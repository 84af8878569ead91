"""Several sound tracks, chosen channels, drying as a second stage, and results that lost their sound."""

import re
import subprocess

import numpy as np
import pytest
from recordings import RATE, ffmpeg, listing, load, needs_ffmpeg, noisy, probe, save, speech
from scipy.signal import oaconvolve
from synthetic import decibels

import unbabble
from unbabble import UnbabbleError, jobs
from unbabble.cli import main
from unbabble.dsp.result import Result, Shape
from unbabble.jobs import Options
from unbabble.jobs.cleaning import Summary, clean_file


@pytest.fixture
def two(tmp_path):
    """A file with two sound tracks, and what they hold."""
    tracks = [noisy(2), speech(2, "second") + noisy(2, seed=1) - speech(2)]
    first, second = (save(tmp_path / f"parts/{k}.wav", track) for k, track in enumerate(tracks))
    ffmpeg("-i", first, "-i", second, "-map", 0, "-map", 1, "-c", "copy", tmp_path / "two.mka")
    return tmp_path / "two.mka", [load(first)[0], load(second)[0]]


def track_of(path, number):
    return np.frombuffer(ffmpeg("-i", path, "-map", f"0:a:{number}", "-f", "f32le", "-"), np.float32)


@needs_ffmpeg
@pytest.mark.parametrize("chosen", [(), (2,)])
def test_every_sound_track_is_kept_and_those_chosen_are_cleaned(two, chosen):
    path, tracks = two
    report = jobs.extract_file(path, options=Options(track=chosen, residual=True))
    assert len(probe(report.paths()[0])["streams"]) == 2
    rests = iter(report.paths("residual"))
    for k, track in enumerate(tracks):
        cleaned, result = k + 1 in (chosen or (1, 2)), track_of(report.paths()[0], k)
        np.testing.assert_allclose(result, unbabble.extract(track, RATE) if cleaned else track, atol=1e-4)
        if cleaned:
            np.testing.assert_allclose(result + track_of(next(rests), 0), track, atol=1e-4)


@needs_ffmpeg
def test_a_format_of_one_track_gets_a_file_for_each(two, tmp_path):
    jobs.extract_file(two[0], tmp_path / "out/a.wav", strength=0)
    assert listing(tmp_path / "out") == ["a.track-2.wav", "a.wav"]
    np.testing.assert_array_equal(load(tmp_path / "out/a.track-2.wav")[0], two[1][1])


def ebur128(path, track=0):
    """FFmpeg's (LUFS, dBTP)."""
    command = [
        "ffmpeg",
        "-i",
        path,
        "-map",
        f"0:a:{track}",
        "-af",
        "ebur128=peak=true:framelog=verbose",
        "-f",
        "null",
        "-",
    ]
    summary = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    return [float(re.search(rf"{key}: +(\S+)", summary)[1]) for key in ("  I", "Peak")]


@needs_ffmpeg
@pytest.mark.parametrize("name", ["a.wav", "a.mp3", "a.m4a", "a.opus", "a.ogg"])
def test_loudness_and_true_peak_hold_after_coding(tmp_path, name):
    audio = np.diff(speech(4, rate=24_000), prepend=0)  # bright, so that peaks lie between samples
    source = save(tmp_path / "in.wav", audio, 24_000, "FLOAT")
    report = jobs.extract_file(source, tmp_path / name, strength=0, options=Options(loudness=-20))
    loudness, peak = ebur128(tmp_path / name)
    assert loudness == pytest.approx(-20, abs=0.4)
    assert report.found["loudness"][str(tmp_path / name)] == pytest.approx(loudness, abs=0.15)
    assert -4 < peak <= -1


@needs_ffmpeg
def test_each_sound_track_gets_the_loudness(two, tmp_path):
    jobs.extract_file(two[0], tmp_path / "a.m4a", strength=0, options=Options(loudness=-20))
    assert [ebur128(tmp_path / "a.m4a", k)[0] for k in range(2)] == pytest.approx([-20, -20], abs=0.4)


def test_a_chosen_channel_is_cleaned_as_if_alone(tmp_path, capsys):
    source = save(tmp_path / "a.wav", np.stack([noisy(2, seed=1) - speech(2), noisy(2)]), subtype="FLOAT")
    assert main(["extract", str(source), "--channel", "2"]) == 0
    np.testing.assert_allclose(load(tmp_path / "a.clean.wav")[0], unbabble.extract(noisy(2), RATE), atol=1e-6)
    for option, number in (("--channel", "3"), ("--channel", "0"), ("--track", "2")):
        assert main(["extract", str(source), option, number, "--force"]) == 1
        assert f"{option[2:]} {number}" in capsys.readouterr().err


def test_drying_follows_the_job_and_the_residual_still_adds_up(tmp_path):
    time = np.arange(RATE // 2) / RATE
    room = np.random.default_rng(0).standard_normal(len(time)) * 0.04 * 10 ** (-3 * time / 0.7)
    room[0] = 1
    wet = oaconvolve(speech(8), room)[: 8 * RATE].astype(np.float32)
    report = jobs.extract_file(
        save(tmp_path / "a.wav", wet, subtype="FLOAT"), options=Options(dereverb=True, residual=True)
    )
    result, denoised = load(report.paths()[0])[0], unbabble.extract(wet, RATE)
    np.testing.assert_allclose(result, unbabble.dereverb(denoised, RATE), atol=1e-5)
    np.testing.assert_allclose(result + load(report.paths("residual")[0])[0], wet, atol=1e-6)
    assert decibels(denoised, result) < 30
    assert "echo" in [finding.kind for finding in report.findings]


def scaled(tmp_path, gains):
    def stage(source):
        return Result.single(Shape.of(source), lambda: (np.float32(gains)[:, None] * b for b in source.blocks()), None)

    source = save(tmp_path / "a.wav", np.stack([speech(1), speech(1, "second")]) + 0.2)
    return clean_file("test", source, None, stage, lambda *_: Summary(), Options(), None)


@pytest.mark.parametrize(
    ("gains", "notes"),
    [
        ([0.5, 0.2], []),
        ([0.01, 0.01], ["a.clean.wav is 40 dB quieter than its input."]),
        ([1, 0.01], ["Channel 2 of a.clean.wav is 40 dB quieter than its input."]),
        ([0, 0], ["a.clean.wav is silent, and its input is not."]),
    ],
)
def test_a_result_that_lost_its_sound_is_reported(tmp_path, gains, notes):
    assert scaled(tmp_path, gains).notes == notes


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_no_sample_that_is_not_finite_is_written(tmp_path, value):
    with pytest.raises(UnbabbleError, match=r"a\.clean\.wav"):
        scaled(tmp_path, [1, value])
    assert listing(tmp_path) == ["a.wav"]


def test_the_command_warns_of_a_result_with_no_speech(tmp_path, capsys):
    assert main(["extract", str(save(tmp_path / "fan.wav", noisy(3) - speech(3)))]) == 0
    assert "Warning: No speech was found in fan.wav." in capsys.readouterr().out


@needs_ffmpeg
def test_the_plain_name_goes_to_the_default_track(two, tmp_path):
    flags = "-disposition:a:0", 0, "-disposition:a:1", "default"
    ffmpeg("-i", two[0], "-map", 0, "-c", "copy", *flags, tmp_path / "second.mka")
    jobs.extract_file(tmp_path / "second.mka", tmp_path / "out/a.wav", strength=0)
    assert listing(tmp_path / "out") == ["a.track-1.wav", "a.wav"]
    np.testing.assert_array_equal(load(tmp_path / "out/a.wav")[0], two[1][1])
