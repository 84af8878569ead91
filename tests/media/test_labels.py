"""What recorders, editors and podcast tools store beside the sound comes through."""

import struct

import numpy as np
import pytest
import soundfile
import wavinfo
from mutagen import id3
from mutagen.aiff import AIFF
from recordings import RATE, load, rewrite, save, speech

import unbabble
from unbabble.media import open_recording

IXML = b"<BWFXML><SCENE>12A</SCENE><TRACK_LIST><TRACK><NAME>Boom</NAME></TRACK></TRACK_LIST></BWFXML>\n"
LABELS = b"adtl" + b"labl\x0a\0\0\0\1\0\0\0Cough\0" + b"ltxt\x14\0\0\0\1\0\0\0\x40\x1f\0\0rgn " + bytes(8)


def bext(reference, version=1, loudness=0):
    fields = b"sSCENE=4", b"Zoom", b"", b"2024-05-06", b"07:08:09", reference, version, b"umid", *[loudness] * 5
    return struct.pack("<256s32s32s10s8sQH64s5h180x", *fields) + b"A=PCM,F=16000\r\n\0"


def take(path, chunks, kind="WAV"):
    """Two channels, with these chunks after the sound."""
    soundfile.write(path, np.stack([speech(1), speech(1, "second")]).T, RATE, "PCM_24", format=kind)
    data = path.read_bytes() + b"".join(k + struct.pack("<I", len(v)) + v + bytes(len(v) % 2) for k, v in chunks)
    path.write_bytes(data[:4] + struct.pack("<I", len(data) - 8) + data[8:] if kind == "WAV" else data)
    return path


CHUNKS = [
    (b"bext", bext(5_000_000_000)),
    (b"iXML", IXML),
    (b"cue ", struct.pack("<III4sIII", 1, 1, 4000, b"data", 0, 0, 4000)),
    (b"LIST", LABELS),
    (b"LIST", b"INFOINAM\5\0\0\0caf\xe9\0\0"),
    (b"_PMX", b"<x:xmpmeta/>"),
    (b"Next", b"of a maker that nobody knows"),
]


@pytest.mark.parametrize("kind", ["WAV", "RF64"])
@pytest.mark.parametrize("chunks", [CHUNKS, [(b"tiny", b"!")]])
def test_every_descriptive_chunk_of_a_wav_is_kept_once(tmp_path, kind, chunks):
    source = take(tmp_path / "a.wav", [*chunks, (b"levl", b"the old waveform")], kind)
    data = rewrite(source, tmp_path / "b.wav").read_bytes()
    assert [data.count(name + struct.pack("<I", len(body)) + body) for name, body in chunks] == [1] * len(chunks)
    assert b"levl" not in data
    np.testing.assert_array_equal(load(tmp_path / "b.wav"), load(source))


def test_another_reader_finds_the_scene_the_marker_and_the_region(tmp_path):
    found = wavinfo.WavInfoReader(rewrite(take(tmp_path / "a.wav", CHUNKS), tmp_path / "b.wav"))
    assert (found.ixml.scene, found.bext.time_reference) == ("12A", 5_000_000_000)
    assert (list(found.cues.each_cue()), found.cues.label_and_note(1)[0]) == ([(1, 4000)], "Cough")
    assert found.cues.range(1) == 8000


def test_a_loudness_that_no_longer_holds_is_marked_unmeasured(tmp_path):
    source = take(tmp_path / "a.wav", [(b"bext", bext(7, 2, -2300))])
    assert bext(7, 2, 0x7FFF) in rewrite(source, tmp_path / "b.wav").read_bytes()


def test_one_channel_of_a_take_loses_only_the_list_of_tracks(tmp_path):
    data = rewrite(open_recording(take(tmp_path / "a.wav", CHUNKS)).pick([1]), tmp_path / "b.wav").read_bytes()
    assert (b"12A" in data, b"Cough" in data, b"Boom" in data) == (True, True, False)


def test_sound_moved_to_another_clock_takes_its_timestamp_and_loses_its_markers(tmp_path):
    own, first = take(tmp_path / "a.wav", CHUNKS), take(tmp_path / "first.wav", [(b"bext", bext(77))])
    data = rewrite(open_recording(own).on_timeline_of(open_recording(first)), tmp_path / "b.wav").read_bytes()
    assert (bext(77) in data, b"Boom" in data, b"Cough" in data, b"cue " in data) == (True, True, False, False)


def episode_frames():
    title = id3.TIT2(encoding=1, text="Été 会議")
    picture = id3.APIC(mime="image/png", type=3, data=b"\x89PNG\xff\0\xff\xe0" * 50)
    chapter = [title, id3.WXXX(desc="link", url="https://example.com/1"), picture]
    return [
        *(title, picture, id3.PCST(value=0), id3.TGID(text="guid"), id3.WFED(url="https://example.com/feed")),
        *(id3.COMM(lang="eng", text="Notes"), id3.USLT(lang="eng", text="Words"), id3.TXXX(desc="mine", text="1")),
        id3.CTOC(element_id="toc", flags=3, child_element_ids=["one"]),
        id3.CHAP(element_id="one", start_time=0, end_time=900, sub_frames=chapter),
    ]


@pytest.mark.parametrize("version", [3, 4])
def test_an_mp3_s_tag_is_kept_whole_but_for_what_is_now_untrue(tmp_path, version):
    source, tag = tmp_path / "a.mp3", id3.ID3()
    unbabble.write(source, speech(1), RATE)
    stale = [
        id3.TXXX(encoding=1, desc="REPLAYGAIN_TRACK_GAIN", text="-9 dB"),
        id3.COMM(lang="eng", desc="iTunSMPB", text="0"),
        id3.TLEN(text="1000"),
    ]
    for frame in episode_frames() + stale:
        tag.add(frame)
    tag.save(source, v1=2, v2_version=version)
    target = rewrite(source, tmp_path / "b.mp3")
    old, new = id3.ID3(source, load_v1=False), id3.ID3(target, load_v1=False)
    assert new.version == (2, version, 0)
    assert {key: repr(new[key]) for key in new} == {f.HashKey: repr(old[f.HashKey]) for f in episode_frames()}
    assert target.read_bytes()[-128:] == source.read_bytes()[-128:]
    assert unbabble.read(target)[0].shape == unbabble.read(source)[0].shape


def test_an_aiff_keeps_its_tag(tmp_path):
    tagged = AIFF(save(tmp_path / "a.aiff", speech(1)))
    tagged.add_tags()
    tagged.tags.add(id3.COMM(lang="eng", text="Notes"))
    tagged.save()
    target = rewrite(tmp_path / "a.aiff", tmp_path / "b.aiff")
    assert dict(AIFF(target).tags) == dict(tagged.tags)
    np.testing.assert_array_equal(load(target), load(tmp_path / "a.aiff"))


@pytest.mark.parametrize("suffix", [".wav", ".mp3"])
def test_damaged_labels_never_stop_a_file_from_being_written(tmp_path, suffix):
    source, rng = tmp_path / f"a{suffix}", np.random.default_rng(0)
    if suffix == ".wav":
        take(source, CHUNKS)
    else:
        unbabble.write(source, speech(0.3), RATE)
        tag = id3.ID3()
        for frame in episode_frames():
            tag.add(frame)
        tag.save(source, padding=lambda _: 0)
    original = np.fromfile(source, np.uint8)
    for _ in range(30):
        data = original.copy()
        data[rng.integers(10, 800, 20) * (-1 if suffix == ".wav" else 1)] = rng.integers(0, 256, 20)
        data.tofile(source)
        assert open_recording(rewrite(source, tmp_path / f"b{suffix}")).samples == open_recording(source).samples
