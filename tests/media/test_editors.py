"""A video comes back as the editor knew it."""

import struct

import numpy as np
import pytest
from films import RATE, against_picture, film, frames, packets
from recordings import ffmpeg, lag, needs_ffmpeg, probe, rewrite

from unbabble.media import open_recording, open_tracks, suffix_for

pytestmark = needs_ffmpeg

X265 = "libx265 -x265-params log-level=none -preset ultrafast -pix_fmt yuv420p"


def picture(rate=25, size="256x120", seconds=0.4):
    return ["-f", "lavfi", "-i", f"testsrc=s={size}:r={rate}:d={seconds}"]


def in_sync(source, target, part=slice(None), **options):
    old, new = (against_picture(path, **options)[part] for path in (source, target))
    return old.any() and abs(lag(old, new)) <= RATE // 200


@pytest.mark.parametrize(
    ("old", "new", "coding", "rate", "timecode"),
    [
        (".mov", ".mov", "prores_ks -profile:v 0", 25, "10:00:00:00"),
        (".mov", ".mov", "prores_ks -profile:v 4 -flags +ildct -top 1", "30000/1001", "01:00:00;02"),
        (".mov", ".mov", "dnxhd -profile:v dnxhr_lb -pix_fmt yuv422p", "24000/1001", "10:00:00:23"),
        (".mov", ".mov", "mjpeg", 50, "10:00:00:49"),
        (".mov", ".mov", "v210", 25, "10:00:00:00"),
        (".mp4", ".mp4", f"{X265} -tag:v hvc1 -color_primaries bt2020 -color_trc arib-std-b67", 25, "10:00:00:00"),
        (".mxf", ".mov", "mpeg2video", 25, "10:00:00:00"),
    ],
)
def test_profile_pixel_aspect_and_timecode_are_kept(tmp_path, old, new, coding, rate, timecode):
    video = ["-c:v", *coding.split(), "-aspect", "16:9", "-timecode", timecode]
    source = film(tmp_path, old, "-t", 0.4, picture=picture(rate), video=video)
    assert suffix_for(source) == new
    before, after = (probe(path)["streams"][0] for path in (source, rewrite(source, tmp_path / f"clean{new}")))
    keys = ["profile", "sample_aspect_ratio", "r_frame_rate", "color_primaries", "color_transfer", "pix_fmt"]
    keys += ["codec_tag_string", "field_order"] * (old == new)
    assert [after.get(key) for key in keys] == [before.get(key) for key in keys]
    assert after["tags"]["timecode"] == timecode


@pytest.mark.parametrize(
    ("suffix", "video", "sound", "default"),
    [
        (".mts", "libx264 -pix_fmt yuv420p -output_ts_offset 3600", "ac3", ".mp4"),
        (".m2ts", "libx264 -pix_fmt yuv420p", "pcm_bluray", ".mov"),
        (".mpg", "mpeg2video -bf 2", "mp2", ".mov"),
        (".flv", "libx264 -pix_fmt yuv420p", "aac", ".mp4"),
        (".avi", "mjpeg", "pcm_s16le", ".avi"),
        (".avi", "mpeg4 -bf 2 -tag:v XVID", "libmp3lame", ".avi"),
        (".avi", "libx264 -pix_fmt yuv420p", "pcm_s16le", ".avi"),
        (".avi", "rawvideo -pix_fmt bgr24", "pcm_s16le", ".avi"),
        (".wmv", "wmv2", "wmav2", ".wmv"),
        (".asf", "wmv2", "wmav2", ".wmv"),
    ],
)
def test_by_default_the_picture_is_kept_in_sync_and_starts_at_once(tmp_path, suffix, video, sound, default):
    source = film(tmp_path, suffix, "-c:a", sound, picture=picture(25, "64x48", 2), video=["-c:v", *video.split()])
    assert suffix_for(source) == default
    target = rewrite(source, tmp_path / f"clean{default}")
    assert frames(target) == frames(source)
    assert float(probe(target)["format"]["start_time"]) < 0.1
    assert in_sync(source, target)


def test_camcorder_clips_joined_end_to_end_play_on(tmp_path):
    clip = film(tmp_path, ".mts", "-c:a", "ac3", "-t", 2)
    (tmp_path / "both.mts").write_bytes(2 * clip.read_bytes())
    target = rewrite(tmp_path / "both.mts", tmp_path / "clean.mp4")
    pictures, times = zip(*frames(target), strict=True)
    assert pictures == 2 * next(zip(*frames(clip), strict=True))
    second = round(times[20] * RATE)
    heard = against_picture(target)[second + RATE + 4800 : second + 2 * RATE]
    assert abs(lag(against_picture(clip)[RATE + 4800 : 2 * RATE], heard)) <= RATE // 100


def with_edits(path, spans):
    """Make each track show only these (start, stop) seconds. The index must be the file's last box."""
    data, at = bytearray(path.read_bytes()), 0
    movie = data.rindex(b"moov") - 4
    while (at := data.find(b"elst", max(at + 4, movie))) > 0:
        size, (delay,) = int.from_bytes(data[at - 4 : at]), struct.unpack_from(">i", data, at + 16)
        (scale,) = struct.unpack_from(">I", data, data.index(b"mdhd", at) + 16)
        entries = [struct.pack(">Iii", round(1000 * (b - a)), delay + round(scale * a), 1 << 16) for a, b in spans]
        data[at + 8 : at - 4 + size] = struct.pack(">I", len(spans)) + b"".join(entries)
        for box in (at - 4, at - 12, data.rindex(b"trak", 0, at) - 4, movie):
            struct.pack_into(">I", data, box, int.from_bytes(data[box : box + 4]) + 16 + 12 * len(spans) - size)
    path.write_bytes(data)
    return path


@pytest.mark.parametrize("spans", [[(0.5, 2.4)], [(0, 1.3)], [(0.5, 1.7)], [(0.2, 0.9), (1.5, 2.2)]], ids=str)
@pytest.mark.parametrize(("suffix", "sound"), [(".mp4", "aac"), (".mov", "pcm_s16le")])
def test_footage_that_an_edit_list_hides_stays_hidden(tmp_path, suffix, sound, spans):
    whole = film(tmp_path, suffix, "-c:a", sound, "-g", 12, "-timecode", "01:00:00:00")
    all_sound = against_picture(whole)
    source, seconds = with_edits(whole, spans), sum(stop - start for start, stop in spans)
    target = rewrite(source, tmp_path / f"clean{suffix}")
    assert len(frames(source)) == round(10 * seconds)
    assert frames(target) == frames(source)
    assert float(probe(target)["format"]["duration"]) == pytest.approx(seconds, abs=0.025)
    end = round((1 + spans[-1][1]) * RATE), round((1 + seconds) * RATE)
    last_words = (
        sound[stop - RATE // 2 : stop] for sound, stop in zip((all_sound, against_picture(target)), end, strict=True)
    )
    assert abs(lag(*last_words)) <= RATE // 200


@pytest.mark.parametrize("speed", [1.01, 0.99])
@pytest.mark.parametrize(
    ("old", "sound", "new"),
    [
        (".mp4", "aac", ".mp4"),
        (".mkv", "libopus", ".mkv"),
        (".mkv", "pcm_s16le", ".mov"),
        (".mkv", "pcm_s16le", ".mkv"),
    ],
)
def test_sound_whose_timestamps_drift_stays_with_the_picture(tmp_path, old, sound, new, speed):
    source = tmp_path / f"drifting{old}"
    ffmpeg("-i", film(tmp_path, old, "-c:a", sound), "-c", "copy", "-bsf:a", f"setts=ts=TS*{speed}", source)
    target = rewrite(source, tmp_path / f"clean{new}")
    assert in_sync(source, target, slice(3 * RATE, round(3.4 * RATE)), slack=0.001)
    assert open_recording(target).seconds == pytest.approx(open_recording(source).seconds, abs=0.025)


def box(name, body):
    return struct.pack(">I4s", 8 + len(body), name) + body


def test_dolby_vision_and_360_degree_boxes_are_kept(tmp_path):
    source = film(tmp_path, ".mp4", "-t", 0.3, video=["-c:v", *X265.split(), "-tag:v", "hvc1"])
    projection = box(b"proj", box(b"prhd", bytes(16)) + box(b"equi", bytes(20)))
    added = box(b"dvvC", bytes([1, 0, 8 << 1, 4 << 3 | 5, 4 << 4, *bytes(19)])) + box(b"st3d", b"\0\0\0\0\1")
    added += box(b"sv3d", box(b"svhd", b"\0\0\0\0camera\0") + projection)
    data = bytearray(source.read_bytes())
    at = data.rindex(b"hvcC") - 4
    data[at:at] = added
    for name in (b"hvc1", b"stsd", b"stbl", b"minf", b"mdia", b"trak", b"moov"):
        start = data.rindex(name, 0, at) - 4
        struct.pack_into(">I", data, start, int.from_bytes(data[start : start + 4]) + len(added))
    source.write_bytes(data)
    old, new = (probe(path)["streams"][0]["side_data_list"] for path in (source, rewrite(source, tmp_path / "b.mp4")))
    assert len(old) == 3 and sorted(map(str, new)) == sorted(map(str, old))


def test_an_intro_moves_the_picture_and_the_other_tracks(tmp_path):
    source = film(tmp_path, ".mp4", "-map", 0, "-map", 1, "-map", 1)
    target = rewrite(open_tracks(source)[0], tmp_path / "clean.mp4", lead=1.5)
    assert [float(s["start_time"]) for s in probe(target)["streams"]] == pytest.approx([1.5, 0, 1.5], abs=0.025)
    assert packets(target, 0) == packets(source, 0)
    np.testing.assert_allclose(against_picture(target, 1)[RATE:], against_picture(source, 1)[RATE:], atol=0.03)
