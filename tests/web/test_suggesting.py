from dataclasses import replace

import numpy as np
import pytest
import soxr
from recordings import RATE, speech
from scipy.signal import fftconvolve

import unbabble
from unbabble.media import open_recording
from unbabble.web.previews import make_preview
from unbabble.web.suggesting import suggest


@pytest.fixture
def preview(tmp_path):
    def make(audio, rate=RATE, suffix=".wav"):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}{suffix}"
        unbabble.write(path, audio, rate)
        return make_preview(open_recording(path), path.with_name(f"{path.name}-copy"))

    return make


def at_table(names, microphones):
    """What microphones some way apart hear of people in a room that echoes for 0.3 s."""
    rng, taps = np.random.default_rng(0), RATE * 3 // 10
    paths = 0.03 * rng.standard_normal((microphones, len(names), taps)) * 10 ** (-3 * np.arange(taps) / taps)
    paths[..., :80] = 0
    np.put_along_axis(paths, rng.integers(40, size=(microphones, len(names), 1)), 1, axis=-1)
    heard = fftconvolve(np.stack([speech(8, name) for name in names])[None], paths, axes=-1).sum(axis=1)
    return heard + 1e-3 * rng.standard_normal(heard.shape)


def test_each_example_gets_its_own_job(examples, preview):
    for job in ("extract", "separate", "debleed"):
        assert suggest([preview(*unbabble.read(path)) for path in examples[job].inputs]).job == job


def test_one_person_is_no_case_for_splitting(preview):
    voice = speech(4)
    for audio in [voice, voice * [[1], [-0.3]], voice * [[0], [1]], at_table(["first"], 2)]:
        assert suggest([preview(audio)]).job == "extract"
    assert "debleed" not in suggest([preview(voice)]).possible


def test_table_microphones_are_known_however_they_were_trimmed(preview):
    heard = at_table(["first", "second"], 4)
    others = [preview(each) for each in heard[1:]]
    for first in [preview(heard[0, RATE // 10 :]), preview(soxr.resample(heard[0, :-RATE], RATE, 44_100), 44_100)]:
        suggestion = suggest([first, *others])
        assert (suggestion.job, suggestion.apart) == ("separate", ())
    assert suggest([preview(heard[:2], suffix=".m4a")]).job == "extract"


def test_close_microphones_are_known_at_any_gain_and_start(examples, preview):
    (host, guest), rate = examples["debleed"].heard, 24_000
    assert suggest([preview(host, rate), preview(0.05 * guest[3 * rate :], rate)]).job == "debleed"
    six = preview(np.tile([host, guest], (3, 1)), rate)
    assert [suggest([each]).job for each in (six, replace(six, video=True))] == ["debleed", "extract"]


def test_a_sample_of_a_voice_is_no_track(examples, preview):
    sample, tracks = preview(speech(6, "first_enrol")), [preview(each, 24_000) for each in examples["debleed"].heard]
    alone, among = suggest([sample, preview(speech(12))]), suggest([*tracks, sample])
    assert (alone.job, alone.apart, among.job, among.apart) == ("extract", (0,), "debleed", (2,))


def test_the_ends_of_a_call_are_an_episode(preview):
    first, second, pause = speech(12), speech(12, "second"), np.zeros(12 * RATE)
    ends = [preview(np.r_[first, pause]), preview(np.r_[pause, second[:-RATE]])]
    takes = [preview(np.r_[first, second]), preview(np.r_[speech(12, "first_enrol"), speech(12, "second_enrol")])]
    assert [suggest(each).job for each in (ends, takes)] == ["mix", "extract"]
