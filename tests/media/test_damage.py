"""Files that crashed recorders, bad cards and broken downloads leave: all their sound comes out, in time."""

import os
import struct
import warnings

import numpy as np
import pytest
import soundfile
from recordings import RATE, ffmpeg, lag, load, needs_ffmpeg, noisy, save

import unbabble

# The sound chunk's name, and its size field's distance from that name and layout.
SIZES = {
    "WAV": (b"data", 4, "<I"),
    "WAVEX": (b"data", 4, "<I"),
    "RF64": (b"ds64", 16, "<Q"),
    "W64": (b"data", 16, "<Q"),
    "AIFF": (b"SSND", 4, ">I"),
    "CAF": (b"data", 4, ">Q"),
}


def stored(tmp_path, kind, subtype="PCM_16"):
    path = tmp_path / "take"
    soundfile.write(path, np.stack([noisy(2), noisy(2, 1)]).T, RATE, subtype, format=kind)
    return path, load(path)


def heard(path):
    with warnings.catch_warnings(record=True, action="always") as caught:
        return unbabble.read(path)[0], " ".join(str(warning.message) for warning in caught)


@pytest.mark.parametrize("kind", SIZES)
@pytest.mark.parametrize(("subtype", "stated"), [("PCM_16", 40_000), ("PCM_24", 36_001), ("PCM_16", 0)])
def test_sound_past_a_stale_header_is_read(tmp_path, kind, subtype, stated):
    (path, whole), (name, distance, layout) = stored(tmp_path, kind, subtype), SIZES[kind]
    data = bytearray(path.read_bytes())
    struct.pack_into(layout, data, data.index(name) + distance, stated + 24 * (kind == "W64"))
    if kind in ("WAV", "AIFF"):
        struct.pack_into(layout, data, 4, data.index(name) + stated)
    path.write_bytes(data)
    audio, notes = heard(path)
    np.testing.assert_array_equal(audio, whole)
    assert "more sound than its header says" in notes


@pytest.mark.parametrize(
    "tail",
    [
        bytes(5000),
        b"ID3\3\0\0\0\0\x10\0" + bytes(range(256)) * 8,
        b"LIST" + struct.pack("<I", 2048) + bytes(range(256)) * 8,
        b"APETAGEX" + bytes(range(256)) * 8,
        b"<html><body>Thank you for your download</body></html>\n" * 40,
        b"\xab" * 100,
    ],
    ids=["padding", "ID3", "chunk", "APE", "text", "junk"],
)
def test_what_programs_append_is_not_taken_for_sound(tmp_path, tail):
    path, whole = stored(tmp_path, "WAV")
    path.write_bytes(path.read_bytes() + tail)
    audio, notes = heard(path)
    np.testing.assert_array_equal(audio, whole)
    assert not notes


@pytest.mark.parametrize("kind", SIZES)
def test_a_cut_off_file_says_so_and_a_whole_one_does_not(tmp_path, kind):
    path, whole = stored(tmp_path, kind)
    assert not heard(path)[1]
    os.truncate(path, path.stat().st_size - 4000)
    audio, notes = heard(path)
    np.testing.assert_array_equal(audio, whole[:, :-1000])
    assert "cut off" in notes


CODINGS = {
    "constant.mp3": "-ar 44100",
    "bare.mp3": "-ar 22050 -write_xing 0",
    "variable.mp3": "-ar 48000 -q:a 4",
    "layer.mp2": "-ar 48000",
    "adts.aac": "-ar 48000 -aac_coder fast",
    "dolby.ac3": "-ar 44100",
    "dolby.eac3": "-ar 48000",
    "mp3.mkv": "-ar 48000 -c:a libmp3lame -cluster_time_limit 200",
    "ac3.mts": "-ar 48000 -c:a ac3",
    "aac.m4a": "-ar 48000 -aac_coder fast",
}


@pytest.fixture(scope="module")
def coded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("coded")
    ffmpeg("-i", save(folder / "a.wav", noisy(6)), *(x for k, v in CODINGS.items() for x in (*v.split(), folder / k)))
    return folder


def late_by(whole, audio, rate):
    """Seconds by which the last second but one has moved."""
    return lag(whole[0, -2 * rate : -rate], audio[0, whole.shape[1] - 2 * rate : whole.shape[1] - rate]) / rate


@needs_ffmpeg
@pytest.mark.parametrize("name", CODINGS)
@pytest.mark.parametrize("filling", ["zeros", "noise", "erased flash"])
def test_a_hole_becomes_silence_and_the_rest_stays_in_time(coded, tmp_path, name, filling):
    data, (whole, rate) = bytearray((coded / name).read_bytes()), unbabble.read(coded / name)
    noise = np.random.default_rng(0).bytes
    for start, count in ((len(data) // 5, len(data) // 40), (2 * len(data) // 5, len(data) // 8)):
        data[start : start + count] = {"zeros": bytes, "noise": noise, "erased flash": b"\xff".__mul__}[filling](count)
    (tmp_path / name).write_bytes(data)
    audio, notes = heard(tmp_path / name)
    slack = 0.03 if name == "adts.aac" else 0.001  # its frames vary in size, and nothing counts them
    assert abs(audio.shape[1] - whole.shape[1]) / rate <= slack
    assert abs(late_by(whole, audio, rate)) <= slack
    assert "missing or damaged" in notes and "cut off" not in notes and "changes" not in notes
    assert np.abs(audio).max() < 1  # no burst of noise


@needs_ffmpeg
@pytest.mark.parametrize("name", ["constant.mp3", "variable.mp3"])
@pytest.mark.parametrize("change", ["dropped", "inserted"])
def test_an_mp3_s_own_count_tells_how_much_is_lost(coded, tmp_path, name, change):
    data, (whole, rate) = bytearray((coded / name).read_bytes()), unbabble.read(coded / name)
    data[20_000 : 20_000 + 5001 * (change == "dropped")] = bytes(5001 * (change == "inserted"))
    (tmp_path / name).write_bytes(data)
    audio, _ = heard(tmp_path / name)
    assert (audio.shape, late_by(whole, audio, rate)) == (whole.shape, 0)


@needs_ffmpeg
def test_a_cut_off_mp3_says_so(coded, tmp_path):
    (tmp_path / "a.mp3").write_bytes((coded / "variable.mp3").read_bytes()[:20_000])
    assert "cut off" in heard(tmp_path / "a.mp3")[1]


@needs_ffmpeg
def test_a_tag_between_joined_mp3s_is_no_hole(coded, tmp_path):
    part = (coded / "bare.mp3").read_bytes()
    picture = b"ID3\3\0\0\0\2\0\0" + np.random.default_rng(0).bytes(1 << 15)
    (tmp_path / "a.mp3").write_bytes(part + b"TAG".ljust(128, b"\0") + picture + part)
    audio, notes = heard(tmp_path / "a.mp3")
    assert (audio.shape[1], notes) == (2 * unbabble.read(coded / "bare.mp3")[0].shape[1], "")


@pytest.mark.parametrize("length", ["stated", "unknown"])
def test_an_old_flac_with_blocks_of_many_sizes_keeps_its_length(shared, tmp_path, length):
    path = shared / "audio/files/variable_blocks.flac"
    data = bytearray(path.read_bytes())
    if length == "unknown":
        data[22:26] = bytes(4)
    (tmp_path / "a.flac").write_bytes(data)
    audio, notes = heard(tmp_path / "a.flac")
    np.testing.assert_array_equal(audio, load(path))
    assert not notes


@needs_ffmpeg
@pytest.mark.parametrize(("suffix", "options"), [(".opus", []), (".ogg", []), (".mts", ["-output_ts_offset", 300])])
def test_files_that_were_joined_end_to_end_read_as_one(tmp_path, suffix, options):
    clip, parts = save(tmp_path / "a.wav", noisy(2)), [tmp_path / f"{k}{suffix}" for k in range(2)]
    ffmpeg("-i", clip, "-ar", 48_000, parts[0], "-ar", 48_000, *options, parts[1])
    (tmp_path / f"a{suffix}").write_bytes(b"".join(part.read_bytes() for part in parts))
    assert heard(tmp_path / f"a{suffix}")[0].shape[1] / 48_000 == pytest.approx(4, abs=0.06)
