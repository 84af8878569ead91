import io
import warnings

import numpy as np
import pytest
import soundfile
import soxr
from recordings import RATE, ffmpeg, lag, listing, load, needs_ffmpeg, probe, rewrite, save, speech
from synthetic import decibels

import unbabble
from unbabble import UnbabbleError, jobs
from unbabble.dsp.limiter import Limiter
from unbabble.dsp.loudness import measure
from unbabble.media import FORMATS, Writer, encode


def tags_in(path):
    found = probe(path)
    return {k.lower(): v for each in (found["format"], found["streams"][0]) for k, v in each.get("tags", {}).items()}


def copy(source, target):
    return jobs.extract_file(source, target, strength=0)


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize(("rate", "channels"), [(48_000, 2), (44_100, 1), (8000, 1), (96_000, 2)])
def test_each_format_keeps_length_timing_and_level(tmp_path, suffix, rate, channels):
    audio = np.stack([speech(2.0137, name, rate) for name in ("first", "second")[:channels]])
    with warnings.catch_warnings(record=True, action="always") as caught:
        unbabble.write(tmp_path / f"a{suffix}", audio, rate)
    back, new_rate = unbabble.read(tmp_path / f"a{suffix}")
    assert bool(caught) == (new_rate != rate)
    assert new_rate == rate or suffix in (".opus", ".webm", ".mp3")
    expected = soxr.resample(audio.T, rate, new_rate).T
    assert 0 <= back.shape[1] - expected.shape[1] <= (46 if suffix == ".mp3" else 0)
    assert decibels(expected, back[:, : expected.shape[1]]) > (100 if FORMATS[suffix].lossless else 12)


@pytest.mark.parametrize("suffix", [".wav", ".flac", ".aiff", ".m4a", ".opus"])
@pytest.mark.parametrize("samples", [1, 10, 1500])
def test_a_few_samples_survive(tmp_path, suffix, samples):
    unbabble.write(tmp_path / f"a{suffix}", np.full(samples, 0.1), 48_000)
    assert unbabble.read(tmp_path / f"a{suffix}")[0].shape == (1, samples)


@pytest.mark.parametrize(
    ("suffix", "subtype"),
    [(".wav", kind) for kind in ("PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE")]
    + [(".flac", "PCM_16"), (".flac", "PCM_24"), (".aiff", "PCM_24"), (".caf", "PCM_16"), (".w64", "PCM_24")],
)
def test_no_change_gives_the_same_depth_and_samples_even_at_full_scale(tmp_path, suffix, subtype):
    source = save(tmp_path / f"a{suffix}", np.clip(speech(1) * [[30], [1], [-30]], -1, 1), subtype=subtype)
    assert not copy(source, tmp_path / f"b{suffix}").notes
    assert soundfile.info(tmp_path / f"b{suffix}").subtype == subtype
    np.testing.assert_allclose(load(tmp_path / f"b{suffix}"), load(source), rtol=0, atol=1e-7)


def test_sound_over_full_scale_stays_in_float_and_is_turned_down_whole_elsewhere(tmp_path):
    loud = 20 * speech(1)
    unbabble.write(tmp_path / "a.wav", loud, RATE)
    np.testing.assert_array_equal(load(tmp_path / "a.wav")[0], loud)
    with pytest.warns(UserWarning, match="quieter"):
        unbabble.write(tmp_path / "a.flac", loud, RATE)
    assert decibels(loud / np.abs(loud).max(), load(tmp_path / "a.flac")[0]) > 80


def test_a_lone_peak_is_eased_and_the_rest_untouched(tmp_path):
    audio = np.sin(np.arange(RATE) / 9) * (0.5 + 0.8 * np.exp(-(((np.arange(RATE) - 8000) / 200) ** 2)))
    with pytest.warns(UserWarning, match="eased"):
        unbabble.write(tmp_path / "a.wav", audio, RATE, depth="s16")
    back = load(tmp_path / "a.wav")[0]
    assert np.sum(np.abs(back) > 0.999) < 5 < np.sum(np.abs(audio) > 1)
    assert decibels(audio[:6000], back[:6000]) > 80


@pytest.mark.parametrize("seed", range(12))
def test_the_limiter_holds_its_ceiling_however_the_sound_is_cut(seed):
    rng = np.random.default_rng(seed)
    rate, samples = rng.choice([8000, 11_025, 48_000]), rng.integers(1, 20_000)
    audio = (rng.standard_t(2, (2, samples)) * 10 ** rng.uniform(-2, 0)).astype(np.float32)
    results = []
    for cuts in ([], np.sort(rng.integers(0, samples, 30))):
        limiter = Limiter(rate, 2, 0.9)
        results.append(np.hstack([*map(limiter.push, np.split(audio, cuts, axis=1)), limiter.flush()]))
    assert results[0].shape == audio.shape
    assert np.abs(results[0]).max() <= 0.900001
    np.testing.assert_allclose(*results, atol=1e-6)


def test_integers_are_written_as_they_are(tmp_path):
    audio = np.array([-32768, -1, 0, 1, 32767] * 10, np.int16)
    unbabble.write(tmp_path / "a.wav", audio, RATE)
    np.testing.assert_array_equal(soundfile.read(tmp_path / "a.wav", dtype="int16")[0], audio)
    assert soundfile.info(tmp_path / "a.wav").subtype == "PCM_16"


@pytest.mark.parametrize("suffix", [".m4a", ".opus", ".ogg", ".flac"])
@pytest.mark.parametrize("channels", [3, 4, 5])
def test_tracks_keep_their_order_and_their_treble(tmp_path, suffix, channels):
    audio = 0.2 * np.sin(np.arange(24_000) * np.linspace(0.2, 0.6, channels)[:, None])
    unbabble.write(tmp_path / f"a{suffix}", audio, 48_000)
    back, _ = unbabble.read(tmp_path / f"a{suffix}")
    assert min(decibels(*pair) for pair in zip(audio, back, strict=True)) > 10


@needs_ffmpeg
@pytest.mark.parametrize("suffix", [".m4a", ".opus", ".flac", ".wav"])
@pytest.mark.parametrize("layout", ["5.1", "5.1(side)", "6.1", "7.1"])
def test_surround_sound_stays_in_its_channels(tmp_path, suffix, layout):
    tones = "|".join(
        f"0.2*sin(2*PI*{hertz}*t)" for hertz in (300, 400, 500, 50, 600, 700, 800, 900)[: int(layout[0]) + 1]
    )
    ffmpeg("-f", "lavfi", "-i", f"aevalsrc='{tones}':c={layout}:s=48000:d=0.5", tmp_path / "a.wav")
    rewrite(tmp_path / "a.wav", tmp_path / f"b{suffix}")
    back, _ = unbabble.read(tmp_path / f"b{suffix}")
    assert min(decibels(*pair) for pair in zip(load(tmp_path / "a.wav"), back, strict=True)) > 10


@needs_ffmpeg
@pytest.mark.parametrize("suffix", [".m4a", ".opus", ".webm"])
@pytest.mark.parametrize(("layout", "channels"), [("6.0", 6), ("hexagonal", 6), ("7.0", 7), ("octagonal", 8)])
def test_a_layout_without_a_subwoofer_keeps_the_treble_of_every_channel(tmp_path, suffix, layout, channels):
    tones = "|".join(f"0.2*sin(2*PI*{500 * (k + 1)}*t)" for k in range(channels))
    ffmpeg("-f", "lavfi", "-i", f"aevalsrc='{tones}':c={layout}:s=48000:d=0.2", tmp_path / "a.wav")
    audio, target = load(tmp_path / "a.wav"), rewrite(tmp_path / "a.wav", tmp_path / f"b{suffix}")
    theirs = np.frombuffer(ffmpeg("-i", target, "-f", "f32le", "-"), np.float32).reshape(-1, channels).T
    for back in (unbabble.read(target)[0], theirs[:, : audio.shape[1]]):
        assert min(decibels(*pair) for pair in zip(audio, back, strict=True)) > 10


@pytest.mark.parametrize("suffix", [".wav", ".flac", ".mp3", ".ogg"])
@pytest.mark.parametrize("value", [np.nan, np.inf, 1e300])
def test_no_sample_that_is_not_finite_is_ever_written(tmp_path, suffix, value):
    path = tmp_path / f"a{suffix}"
    with Writer(path, path, RATE, 1, depth="f32") as writer, pytest.raises(UnbabbleError, match="not finite"):
        writer.write(np.array([[0, value, 0]]))


@needs_ffmpeg
@pytest.mark.parametrize("suffix", [".mp3", ".m4a", ".flac", ".opus", ".mka"])
def test_new_tags_and_a_cover_replace_the_old(tmp_path, suffix):
    cover, source = tmp_path / "cover.png", tmp_path / f"a{suffix}"
    ffmpeg("-f", "lavfi", "-i", "testsrc=s=32x32", "-frames:v", 1, cover)
    ffmpeg("-i", save(tmp_path / "clip.wav", speech(0.3)), "-metadata", "title=Old", "-metadata", "artist=Ann", source)
    target = rewrite(source, tmp_path / f"b{suffix}", tags={"title": "New"}, cover=cover)
    tags = tags_in(target)
    assert (tags["title"], tags["artist"]) == ("New", "Ann")
    assert ffmpeg("-i", target, "-map", "0:v", "-c", "copy", "-f", "image2pipe", "-") == cover.read_bytes()
    with pytest.raises(UnbabbleError, match="not a JPEG or PNG"):
        rewrite(source, tmp_path / f"c{suffix}", cover=source)


@pytest.mark.parametrize("kind", [None, "flac", ".M4A", "ogg"])
def test_a_file_object_gets_the_bytes_that_a_name_would(tmp_path, kind):
    path, file = tmp_path / f"a.{(kind or 'wav').lstrip('.')}", io.BytesIO(b"before")
    file.seek(0, io.SEEK_END)
    unbabble.write(file, speech(0.5), RATE, format=kind)
    with path.open("wb") as named:
        unbabble.write(named, speech(0.5), RATE)
    with pytest.raises(UnbabbleError, match="seek"):
        unbabble.read(file)
    file.seek(len("before"))
    np.testing.assert_array_equal(unbabble.read(file)[0], unbabble.read(path)[0])
    assert file.getvalue()[6:10] == path.read_bytes()[:4]


@pytest.mark.parametrize("file", [io.StringIO(), None, 3])
def test_what_is_no_binary_file_is_refused(file):
    with pytest.raises(UnbabbleError, match="'wb'"):
        unbabble.write(file, speech(0.1), RATE)
    with pytest.raises(UnbabbleError, match="'rb'"):
        unbabble.read(file)


@pytest.mark.parametrize(
    ("name", "audio", "cause"),
    [
        ("a.xyz", np.zeros(9), "end its name in"),
        ("a.mp3", np.zeros((3, 99)), "3 channels"),
        ("a.m4a", np.zeros((9, 99)), "9 channels"),
        ("a.flac", np.zeros((9, 99)), "9 channels"),
        ("a.wav", np.zeros((16_000, 2)), r"audio\.T"),
        ("a.wav", np.array([0, np.nan]), "nan"),
    ],
)
def test_what_cannot_be_written_is_refused(tmp_path, name, audio, cause):
    with pytest.raises(UnbabbleError, match=cause):
        unbabble.write(tmp_path / name, audio, RATE)
    assert listing(tmp_path) == []


def test_wav_has_room_to_become_rf64_and_aiff_refuses_to_overflow(tmp_path, monkeypatch):
    unbabble.write(tmp_path / "a.wav", speech(1), RATE)
    assert (tmp_path / "a.wav").read_bytes().count(b"JUNK\x1c\0\0\0") == 1  # the size of a ds64 chunk
    monkeypatch.setattr(encode, "AIFF_BITS", 32 * RATE // 2)
    with pytest.raises(UnbabbleError, match=r"2 GiB.*\.wav"):
        unbabble.write(tmp_path / "a.aiff", speech(1), RATE)


@needs_ffmpeg
@pytest.mark.parametrize("suffix", [".mp3", ".m4a", ".opus", ".ogg", ".flac"])
def test_another_decoder_hears_no_shift(tmp_path, suffix):
    audio = speech(1, rate=48_000)
    unbabble.write(tmp_path / f"a{suffix}", audio, 48_000)
    assert lag(audio, np.frombuffer(ffmpeg("-i", tmp_path / f"a{suffix}", "-f", "f32le", "-"), np.float32)) == 0


@needs_ffmpeg
@pytest.mark.parametrize("old", [".mp3", ".flac", ".m4a"])
@pytest.mark.parametrize("new", [".mp3", ".flac", ".m4a", ".opus"])
def test_tags_and_cover_art_survive(tmp_path, old, new):
    cover, source, target = tmp_path / "cover.jpg", tmp_path / f"a{old}", tmp_path / f"b{new}"
    ffmpeg("-f", "lavfi", "-i", "testsrc=s=32x32", "-frames:v", 1, cover)
    tags = ["-metadata", "title=Été [1] 会議", "-metadata", "replaygain_track_gain=-9 dB"]
    inputs = ["-i", save(tmp_path / "clip.wav", speech(1)), "-i", cover, "-map", 0, "-map", 1]
    ffmpeg(*inputs, "-c:v", "copy", "-disposition:v", "attached_pic", *tags, source)
    rewrite(source, target)
    tags = tags_in(target)
    assert tags["title"] == "Été [1] 会議"
    assert "replaygain_track_gain" not in tags
    assert ffmpeg("-i", target, "-map", "0:v", "-c", "copy", "-f", "image2pipe", "-") == cover.read_bytes()


@needs_ffmpeg
def test_a_broadcast_wav_keeps_its_timestamp(tmp_path):
    fields = {
        "time_reference": 5_000_000_000,
        "originator": "Zoom",
        "description": "sSCENE=4",
        "origination_date": "2024-05-06",
        "origination_time": "07:08:09",
    }
    options = [part for key, value in fields.items() for part in ("-metadata", f"{key}={value}")]
    ffmpeg("-i", save(tmp_path / "clip.wav", speech(1)), "-write_bext", 1, *options, tmp_path / "a.wav")
    rewrite(tmp_path / "a.wav", tmp_path / "b.wav")
    old, new = ((tmp_path / name).read_bytes().partition(b"bext")[2][4:350] for name in ("a.wav", "b.wav"))
    assert old == new
    assert int.from_bytes(new[338:346], "little") == 5_000_000_000


@pytest.mark.parametrize(("rate", "channels", "expected"), [(48_000, 2, -23.0), (16_000, 1, -26.0), (44_100, 6, -18.2)])
def test_loudness_of_the_standard_s_tone(rate, channels, expected):
    """EBU Tech 3341: a 1 kHz sine at -23 dBFS in both channels is -23 LUFS."""
    tone = (10 ** (-23 / 20) * np.sin(2 * np.pi * 1000 * np.arange(3 * rate) / rate)).astype(np.float32)
    blocks = np.array_split(np.tile(tone, (channels, 1)), 7, axis=1)
    assert measure(blocks, rate, channels) == pytest.approx(expected, abs=0.1)
