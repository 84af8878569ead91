import os
import shutil
import struct
import subprocess
import sys
import warnings

import numpy as np
import pytest
import soxr
from recordings import RATE, ffmpeg, lag, load, needs_ffmpeg, noisy, rewrite, save, speech
from synthetic import decibels

import unbabble
from unbabble import UnbabbleError, jobs
from unbabble.media import open_recording

BAD = {
    "cut-before-index.m4a": "cut off",
    "empty.wav": "empty",
    "folder.wav": "folder",
    "header-only.wav": "no samples",
    "nan.wav": "NaN at 0.023 s",
    "playlist-named.wav": "playlist",
    "playlist.m3u8": "playlist",
    "text.wav": "not sound",
    "video-without-audio.mp4": "no sound track",
}


@needs_ffmpeg
@pytest.mark.skipif(not shutil.which("sox"), reason="sox is not installed")
def test_every_ordinary_file_is_processed_and_every_bad_one_refused(shared, tmp_path):
    clean = speech(2)
    subprocess.run([shared / "tools/audio-variants", save(tmp_path / "clip.flac", clean), tmp_path], check=True)
    good = sorted((tmp_path / "good").iterdir())
    assert len(good) >= 56
    for path in good:
        audio, rate = unbabble.read(path)
        heard = soxr.resample(audio[np.abs(audio).max(axis=1).argmax()], rate, RATE)
        assert abs(len(heard) - len(clean)) < 0.1 * RATE, path
        assert np.abs(np.correlate(heard, clean[2000:-2000])).max() > 0.6 * np.linalg.norm(heard) * np.linalg.norm(
            clean[2000:-2000]
        ), path
        result, new_rate = unbabble.read(
            jobs.extract_file(path, tmp_path / "out", options=jobs.Options(force=True)).paths()[0]
        )
        assert (result.shape, new_rate) == (audio.shape, rate), path
        assert 0.5 < np.sum(result * audio) / np.sum(audio**2) < 1.05, path
    assert sorted(path.name for path in (tmp_path / "bad").iterdir()) == sorted(BAD)
    for name, cause in BAD.items():
        with pytest.raises(UnbabbleError, match=f"{name} .*{cause}"):
            unbabble.read(tmp_path / "bad" / name)


@pytest.mark.parametrize("subtype", ["PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ULAW"])
@pytest.mark.parametrize("channels", [1, 3, 12])
def test_samples_equal_libsndfile_s(tmp_path, subtype, channels):
    path = save(tmp_path / "a.wav", np.random.default_rng(0).uniform(-1, 1, (channels, 70_001)), subtype=subtype)
    audio, rate = unbabble.read(path)
    assert (rate, audio.dtype) == (RATE, np.float32)
    np.testing.assert_allclose(audio, load(path), atol=1e-7)
    np.testing.assert_array_equal(np.hstack(list(open_recording(path).blocks())), audio)  # short files skip FFmpeg


def test_a_long_file_is_decoded_again_for_each_pass_and_must_not_shrink(tmp_path):
    path = save(tmp_path / "a.flac", noisy(10))
    recording = open_recording(path, keep=1000)
    for _ in range(2):
        np.testing.assert_array_equal(np.hstack(list(recording.blocks())), load(path))
    save(path, noisy(1))
    with pytest.raises(UnbabbleError, match="changed while"):
        list(recording.blocks())


@pytest.mark.parametrize("suffix", [".wav", ".flac"])
def test_a_truncated_file_gives_what_it_has_and_says_so(tmp_path, suffix):
    path = save(tmp_path / f"a{suffix}", noisy(6))
    whole = load(path)
    os.truncate(path, path.stat().st_size // 2 + 1)
    with pytest.warns(UserWarning) as caught:
        audio, _ = unbabble.read(path)
    assert any("cut off" in str(warning.message) for warning in caught)
    assert 2.5 * RATE < audio.shape[1] < 3.5 * RATE
    np.testing.assert_array_equal(audio[:, : 2 * RATE], whole[:, : 2 * RATE])


@pytest.mark.parametrize("suffix", [".flac", ".m4a", ".opus"])
def test_damage_in_the_middle_keeps_the_timing_of_what_follows(tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    unbabble.write(path, noisy(8, rate=48_000), 48_000)
    whole, _ = unbabble.read(path)
    data = bytearray(path.read_bytes())
    data[len(data) // 2 : len(data) // 2 + 2000] = bytes(2000)
    path.write_bytes(data)
    with pytest.warns(UserWarning, match="damaged"):
        audio, _ = unbabble.read(path)
    assert audio.shape == whole.shape
    assert decibels(whole[:, -48_000:], audio[:, -48_000:]) > 20


@pytest.mark.parametrize("suffix", [".wav", ".flac", ".mp3", ".m4a", ".ogg", ".webm", ".aiff"])
def test_random_damage_gives_finite_sound_or_a_refusal(tmp_path, suffix):
    path, rng = tmp_path / f"a{suffix}", np.random.default_rng(1)
    unbabble.write(path, noisy(0.5, rate=48_000), 48_000)
    original = np.fromfile(path, np.uint8)
    for _ in range(40):
        data = original.copy()
        places = rng.integers(0, rng.choice([64, 600, len(data)]), 4) * rng.choice([1, -1])
        data[places] = rng.integers(0, 256, 4)
        data.tofile(path)
        with warnings.catch_warnings(action="ignore"):
            try:
                assert np.isfinite(unbabble.read(path)[0]).all()
            except UnbabbleError as error:
                assert path.name in str(error)


@pytest.mark.parametrize(
    ("channels", "rate", "cause"),
    [(100, 16_000, "100 channels"), (5000, 16_000, "channels|header"), (1, 2 * 10**9, "rate"), (1, 1, "rate")],
)
def test_an_absurd_header_is_refused(tmp_path, channels, rate, cause):
    path = save(tmp_path / "a.wav", noisy(1))
    data = bytearray(path.read_bytes())
    struct.pack_into("<HIIH", data, 22, channels, rate, 2 * rate * channels, 2 * channels)
    path.write_bytes(data)
    with pytest.raises(UnbabbleError, match=cause):
        unbabble.read(path)


@pytest.mark.parametrize("suffix", [".wav", ".flac"])
def test_a_rate_that_is_asked_for_gives_soxr_s_samples(tmp_path, suffix):
    path = save(tmp_path / f"a{suffix}", np.stack([noisy(5), noisy(5, 1)]))
    audio, rate = unbabble.read(path, rate=22_050)
    assert (rate, audio.dtype, audio.flags.c_contiguous, audio.flags.writeable) == (22_050, np.float32, True, True)
    np.testing.assert_allclose(audio, soxr.resample(load(path).T, RATE, 22_050).T, atol=1e-6)
    with pytest.raises(UnbabbleError, match="sample rate"):
        unbabble.read(path, rate=16)


@pytest.mark.parametrize("suffix", [".wav", ".m4a"])
def test_a_pipe_that_is_given_as_a_file_object_is_read(tmp_path, suffix):
    unbabble.write(path := tmp_path / f"a{suffix}", noisy(1), RATE)
    copy = [sys.executable, "-c", "import sys; sys.stdout.buffer.write(open(sys.argv[1], 'rb').read())", path]
    with subprocess.Popen(copy, stdout=subprocess.PIPE) as process:
        np.testing.assert_array_equal(unbabble.read(process.stdout)[0], unbabble.read(path)[0])


def test_each_channel_s_power_is_measured_without_its_offset(tmp_path):
    audio = np.stack([noisy(5), 0.5 + noisy(5) / 1000])
    recording = open_recording(save(tmp_path / "a.wav", audio, subtype="FLOAT"))
    assert recording.powers == pytest.approx(audio.var(axis=1, dtype=float), rel=1e-2)
    np.testing.assert_array_equal(np.hstack(list(recording.pick([1]).blocks())), audio[1:])


@needs_ffmpeg
def test_a_tag_in_latin_1_passes_through(tmp_path):
    ffmpeg("-i", save(tmp_path / "a.wav", noisy(0.2)), "-metadata", "title=cafe", "-write_crc32", 0, tmp_path / "a.mka")
    (tmp_path / "a.mka").write_bytes((tmp_path / "a.mka").read_bytes().replace(b"cafe", b"caf\xe9"))
    assert b"caf\xe9" in rewrite(tmp_path / "a.mka", tmp_path / "b.flac").read_bytes()


def test_missing_files_and_pipes_are_refused_without_waiting(tmp_path):
    os.mkfifo(tmp_path / "pipe.wav")
    with pytest.raises(UnbabbleError, match="pipe or a device"):
        unbabble.read(tmp_path / "pipe.wav")
    with pytest.raises(UnbabbleError, match="no such file"):
        unbabble.read(tmp_path / "none.wav")


@needs_ffmpeg
def test_joined_mp3s_of_different_rates_and_channels_read_as_one(tmp_path):
    clip = save(tmp_path / "clip.wav", speech(2))
    options = ["-write_xing", 0, "-id3v2_version", 0, "-f", "mp3", "-"]
    parts = [
        ffmpeg("-i", clip, "-ar", rate, "-ac", channels, *options) for rate, channels in [(32_000, 1), (44_100, 2)]
    ]
    (tmp_path / "joined.mp3").write_bytes(b"".join(parts))
    with pytest.warns(UserWarning, match="changes its rate"):
        audio, rate = unbabble.read(tmp_path / "joined.mp3")
    assert (rate, len(audio)) == (32_000, 1)
    assert 4 < audio.shape[1] / rate < 4.25
    assert abs(lag(audio[0, :64_000], audio[0, -64_000:])) < 0.1 * rate
