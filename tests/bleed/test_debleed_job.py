import numpy as np
import pytest
from bleed_tables import table
from recordings import ffmpeg, listing, load, needs_ffmpeg, save
from synthetic import decibels

from unbabble.jobs import Options, debleed_files


@pytest.fixture(scope="module")
def pair():
    return table(2, 12)


@needs_ffmpeg
def test_each_sound_track_of_a_file_is_a_person(tmp_path, pair):
    own, mix = pair
    first, second = (save(tmp_path / "in" / f"{k}.wav", track, subtype="PCM_24") for k, track in enumerate(mix))
    ffmpeg("-i", first, "-i", second, "-map", "0", "-map", "1", "-c", "copy", tmp_path / "call.mka")
    debleed_files([tmp_path / "call.mka"], tmp_path / "out" / "call.mka", align=True)
    assert listing(tmp_path / "out")[-1] == "call.mka" and len(listing(tmp_path / "out" / "aligned")) == 2
    for k in range(2):
        cleaned = ffmpeg("-i", tmp_path / "out" / "call.mka", "-map", f"0:a:{k}", "-f", "f32le", "-")
        assert decibels(own[k], np.frombuffer(cleaned, np.float32)) > 30


def test_chosen_channels_keep_their_numbers_and_the_echo_can_go_too(tmp_path, pair):
    own, mix = pair
    source = save(tmp_path / "desk.wav", [mix[0], mix[0] * 0, mix[1], mix.sum(axis=0)], subtype="FLOAT")
    report = debleed_files([source], options=Options(channel=(1, 3, 4), dereverb=True))
    assert decibels(own, load(report.paths()[0])[:2]) > 30
    assert [track["owner"] for track in report.found["tracks"]] == [0, 1, None]
    assert "Left channel 4 as it is, since it is a mix of other tracks." in report.notes
    assert "No echo was found in channel 3, so none was removed." in report.notes
