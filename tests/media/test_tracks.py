"""Files with several sound tracks."""

import numpy as np
import pytest
from films import RATE, against_picture, film, packets
from recordings import ffmpeg, lag, needs_ffmpeg, probe, rewrite, save, speech
from synthetic import decibels

import unbabble
from unbabble import UnbabbleError
from unbabble.dsp.source import ArraySource
from unbabble.jobs.sources import open_microphones
from unbabble.media import open_recording, open_tracks, suffix_for

pytestmark = needs_ffmpeg


def sound(recording):
    return np.hstack(list(recording.blocks()))


def two_tracks(folder, suffix, *options, late=0.0):
    """A mono track of 2 s at 48 kHz, and a stereo one of 3 s at 16 kHz."""
    first, second = (
        save(folder / "0.wav", speech(2, rate=RATE), RATE),
        save(folder / "1.wav", [[1], [0.5]] * speech(3, "second")),
    )
    names = ["-metadata:s:a:0", "language=eng", "-metadata:s:a:1", "language=fra"]
    ffmpeg(
        "-i", first, "-itsoffset", late, "-i", second, "-map", 0, "-map", 1, *names, *options, folder / f"two{suffix}"
    )
    return folder / f"two{suffix}"


@pytest.mark.parametrize(
    ("suffix", "codec"), [(".m4a", "aac"), (".m4a", "alac"), (".mka", "flac"), (".mov", "pcm_s24le")]
)
def test_each_track_gets_its_own_new_sound(tmp_path, suffix, codec):
    first, second = open_tracks(two_tracks(tmp_path, suffix, "-c:a", codec))
    target = rewrite(second, tmp_path / f"b{suffix}", others=[(ArraySource(-sound(first), RATE), first)])
    new = open_tracks(target)
    assert [(each.rate, each.channels, each.samples) for each in new] == [(RATE, 1, 2 * RATE), (16_000, 2, 48_000)]
    assert min(decibels(-sound(first), sound(new[0])), decibels(sound(second), sound(new[1]))) > 15
    assert [stream["tags"]["language"] for stream in probe(target)["streams"]] == ["eng", "fra"]


@pytest.mark.parametrize("suffix", [".m4a", ".mka"])
def test_a_track_that_is_not_replaced_is_copied(tmp_path, suffix):
    source = two_tracks(tmp_path, suffix, "-c:a", "aac")
    target = rewrite(open_recording(source, track=1), tmp_path / f"b{suffix}")
    assert [data for data, _ in packets(target, 0)] == [data for data, _ in packets(source, 0)]
    assert len(probe(rewrite(open_recording(source).sound_only(), tmp_path / f"c{suffix}"))["streams"]) == 1


def test_tracks_that_start_apart_stay_in_sync_with_the_picture(tmp_path):
    late = ["-itsoffset", 0.7, "-i", tmp_path / "sound.wav", "-map", 0, "-map", 1, "-map", 2]
    source = film(tmp_path, ".mkv", *late, "-c:a", "flac")
    target = rewrite(source, tmp_path / "b.mp4")
    assert max(abs(lag(against_picture(source, k), against_picture(target, k))) for k in range(2)) <= RATE // 1000


@pytest.mark.parametrize(("marks", "default"), [("11", 0), ("00", 0), ("01", 1)])
def test_the_default_track_is_the_first_that_is_marked_whatever_its_bit_rate(tmp_path, marks, default):
    flags = [part for k, mark in enumerate(marks) for part in (f"-disposition:a:{k}", ["0", "default"][int(mark)])]
    source = two_tracks(tmp_path, ".mka", "-c:a", "ac3", "-ar", RATE, "-b:a:0", "64k", "-b:a:1", "448k", *flags)
    assert (open_recording(source).track, len(unbabble.read(source)[0])) == (default, default + 1)


def test_tracks_serve_as_microphones_at_their_places_on_the_timeline(tmp_path):
    microphones = open_microphones(two_tracks(tmp_path, ".mka", "-c:a", "flac", late=0.5), None)
    audio = sound(microphones)
    assert (
        (microphones.rate, *audio.shape) == (RATE, microphones.channels, microphones.samples) == (RATE, 3, 3.5 * RATE)
    )
    assert decibels(speech(2, rate=RATE), audio[0, : 2 * RATE]) > 50
    assert decibels(speech(3, "second", RATE), audio[1, RATE // 2 :]) > 20


def test_a_camera_s_mxf_gives_a_track_for_each_microphone(tmp_path):
    picture = ["-f", "lavfi", "-i", "testsrc=s=64x48:r=25:d=2.48"]
    source = film(
        tmp_path,
        ".mxf",
        "-map",
        0,
        *["-map", 1] * 4,
        "-c:a",
        "pcm_s24le",
        picture=picture,
        video=["-c:v", "mpeg2video"],
    )
    tracks = open_tracks(rewrite(source, tmp_path / f"b{suffix_for(source)}"))
    assert [(each.codec, each.has_picture, each.notes) for each in tracks] == [("pcm_s24le", True, [])] * 4
    np.testing.assert_array_equal(sound(tracks[3]), sound(open_recording(source, track=3)))


def test_a_track_in_an_unknown_coding_does_not_stop_the_others(tmp_path):
    source = two_tracks(tmp_path, ".mka", "-c:a:0", "ac3", "-c:a:1", "flac", "-write_crc32", 0)
    source.write_bytes(source.read_bytes().replace(b"A_AC3", b"A_NEW"))
    (only,) = open_tracks(source)
    assert (only.track, open_recording(source).track) == (1, 1)
    assert only.notes == ["two.mka, track 1 holds no sound that can be decoded."]
    with pytest.raises(UnbabbleError, match=r"track 1 .*unknown coding"):
        open_tracks(source, tracks=[0])


def test_a_track_that_is_not_there_and_a_format_for_one_are_refused(tmp_path):
    source = two_tracks(tmp_path, ".m4a")
    with pytest.raises(UnbabbleError, match="no sound track 3; it has 2"):
        open_recording(source, track=2)
    with pytest.raises(UnbabbleError, match="only one sound track"):
        rewrite(source, tmp_path / "b.wav")
