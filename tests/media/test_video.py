from fractions import Fraction

import av
import numpy as np
import pytest
from films import PICTURE, RATE, against_picture, film, packets
from recordings import ffmpeg, lag, listing, needs_ffmpeg, noisy, probe, rewrite, save

from unbabble import UnbabbleError, jobs

pytestmark = needs_ffmpeg


@pytest.mark.parametrize("late", [0, 0.4173])
@pytest.mark.parametrize(
    ("suffix", "codec"),
    [
        (".mp4", "aac"),
        (".mp4", "libmp3lame"),
        (".mov", "aac"),
        (".mov", "pcm_s24le"),
        (".mkv", "aac"),
        (".mkv", "ac3"),
        (".mkv", "libopus"),
        (".mkv", "libvorbis"),
        (".webm", "libopus"),
        (".webm", "libvorbis"),
    ],
)
def test_the_picture_is_copied_and_the_sound_stays_in_sync(tmp_path, suffix, codec, late):
    source, target = film(tmp_path, suffix, "-c:a", codec, late=late), tmp_path / f"clean{suffix}"
    rewrite(source, target)
    assert packets(target, 0) == packets(source, 0)
    assert abs(lag(against_picture(source), against_picture(target))) <= RATE // 1000


def test_sound_after_a_gap_stays_in_sync(tmp_path):
    source = film(tmp_path, ".mkv", "-af", "aselect='not(between(t,0.5,0.8))'", "-c:a", "pcm_f32le")
    rewrite(source, tmp_path / "clean.mkv")
    old, new = against_picture(source), against_picture(tmp_path / "clean.mkv")
    assert abs(lag(old[2 * RATE :], new[2 * RATE :])) <= RATE // 1000


@pytest.mark.parametrize(("suffix", "subtitles"), [(".mp4", "mov_text"), (".mov", "mov_text"), (".mkv", "srt")])
def test_other_tracks_chapters_and_tags_are_kept(tmp_path, suffix, subtitles):
    (tmp_path / "words.srt").write_text("1\n00:00:00,500 --> 00:00:01,500\nHello\n")
    (tmp_path / "meta").write_text(";FFMETADATA1\ntitle=Talk\n[CHAPTER]\nTIMEBASE=1/10\nSTART=0\nEND=20\ntitle=One\n")
    source = film(
        tmp_path,
        suffix,
        *("-i", tmp_path / "words.srt", "-i", tmp_path / "meta", "-map_metadata", 3),
        *("-map", 0, "-map", 1, "-map", 1, "-map", 2, "-c:a", "aac", "-c:s", subtitles, "-timecode", "01:02:03:04"),
        *("-disposition:a:0", 0, "-disposition:a:1", "default", "-metadata:s:a:1", "language=fra"),
    )
    target = tmp_path / f"clean{suffix}"
    report = jobs.extract_file(source, target, options=jobs.Options(residual=True, track=(2,)))
    assert not report.notes
    assert report.paths("residual") == [tmp_path / "clean.residual.wav"]
    assert [packets(target, k) == packets(source, k) for k in range(4)] == [True, True, False, True]

    def outline(path):
        found = probe(path)
        streams = [
            (s["codec_type"], s["disposition"]["default"], *map(s.get("tags", {}).get, ("language", "timecode")))
            for s in found["streams"]
        ]
        return streams[:4], found["format"]["tags"]["title"], [each["tags"]["title"] for each in found["chapters"]]

    assert outline(target) == outline(source)


def test_a_phone_s_rotation_and_hevc_tag_are_kept(tmp_path):
    upright, source, target = (tmp_path / name for name in ("upright.mov", "phone.mov", "clean.mov"))
    hevc = ["-c:v", "libx265", "-x265-params", "log-level=none", "-pix_fmt", "yuv420p", "-tag:v", "hvc1"]
    ffmpeg(*PICTURE, "-i", save(tmp_path / "sound.wav", noisy()), *hevc, upright)
    data = bytearray(upright.read_bytes())
    at = data.index(b"tkhd") + 44  # the picture's matrix, turned by a quarter
    data[at : at + 20] = np.array([0, 1 << 16, 0, -(1 << 16), 0], ">i4").tobytes()
    source.write_bytes(data)
    rewrite(source, target)
    picture = probe(target)["streams"][0]
    assert (picture["codec_tag_string"], picture["side_data_list"][0]["rotation"]) == ("hvc1", -90)


def test_a_picture_that_does_not_fit_is_refused_and_sound_alone_can_be_had(tmp_path):
    source = film(tmp_path, ".mp4")
    with pytest.raises(UnbabbleError, match=r"picture .*\.mp4"):
        jobs.extract_file(source, tmp_path / "out/clean.webm")
    assert listing(tmp_path) == ["film.mp4", "sound.wav"]
    jobs.extract_file(source, tmp_path / "clean.m4a", strength=0)
    assert [stream["codec_type"] for stream in probe(tmp_path / "clean.m4a")["streams"]] == ["audio"]


@pytest.mark.parametrize(("handler", "kept"), [("GoPro MET", True), ("Other", False)])
def test_a_camera_s_data_track_is_kept_or_named(tmp_path, handler, kept):
    source = tmp_path / "camera.mp4"
    with av.open(film(tmp_path, ".mp4")) as plain, av.open(source, "w") as camera:
        tracks = [camera.add_stream_from_template(stream) for stream in plain.streams]
        data = av.Packet(bytes(range(200)))
        data.stream = camera.add_data_stream("bin_data")
        data.stream.metadata["handler_name"] = handler
        data.pts, data.dts, data.duration, data.time_base = 0, 0, 1, Fraction(1)
        camera.mux(data)
        for packet in plain.demux():
            packet.stream = tracks[packet.stream.index]
            camera.mux([packet] if packet.size else [])
    report = jobs.extract_file(source, tmp_path / "clean.mp4", strength=0)
    if kept:
        assert packets(tmp_path / "clean.mp4", 2) == packets(source, 2)
    assert report.notes == ["Track 3 of camera.mp4 (data) could not be carried over."] * (not kept)


@pytest.mark.parametrize(("old", "new"), [(".mkv", ".mp4"), (".mp4", ".mkv"), (".mts", ".mp4"), (".webm", ".mp4")])
def test_a_picture_can_move_to_another_container(tmp_path, old, new):
    source, target = film(tmp_path, old), tmp_path / f"clean{new}"
    rewrite(source, target)
    old_frames, new_frames = (
        ffmpeg("-i", path, "-an", "-vsync", "passthrough", "-f", "rawvideo", "-") for path in (source, target)
    )
    assert old_frames == new_frames
    assert abs(lag(against_picture(source), against_picture(target))) <= RATE // 1000
