import tracemalloc

import numpy as np
import pytest
import soxr
from recordings import load, save
from scipy.signal import butter, oaconvolve, sosfilt
from synthetic import babbler, decibels, spoken

from unbabble import UnbabbleError, dereverb
from unbabble.dsp.source import ArraySource
from unbabble.jobs.dereverbing import dereverb_file
from unbabble.jobs.report import Options
from unbabble.reverb import api, dereverb_source

RATE = 16_000


def voice(seconds=10, name="first", rate=RATE):
    return np.resize(np.r_[spoken(name, rate), spoken(f"{name}_enrol", rate)], seconds * rate)


def in_room(dry, decay=0.6, microphones=1, rate=RATE, seed=0):
    """What the microphones hear, and the direct sound with its first 50 ms. The tail is as loud as the direct sound."""
    time = np.arange(int(decay * rate)) / rate
    responses = np.random.default_rng(seed).standard_normal((microphones, len(time))) * 10 ** (-3 * time / decay)
    responses /= np.linalg.norm(responses, axis=1, keepdims=True)
    responses[:, 0] = 1
    both = (oaconvolve(dry[None], each, axes=1)[:, : len(dry)] for each in (responses, responses[:, : rate // 20]))
    return [each.astype(np.float32) for each in both]


def gain(heard, early, dried):
    return decibels(early, dried) - decibels(early, heard)


def findings(audio, rate=RATE):
    result = dereverb_source(ArraySource(np.atleast_2d(audio), rate))
    list(result.render())
    return result.findings


@pytest.fixture(scope="module")
def hall():
    return in_room(voice(8), microphones=2)


def test_spare_microphones_make_it_better():
    heard, early = in_room(voice(), microphones=6)
    one, two, six = (gain(heard[0], early[0], dereverb(heard[:count], RATE)[0]) for count in (1, 2, 6))
    assert one > 2.5 and min(two, six) > one + 3


@pytest.mark.parametrize("rate", [4_000, 8_000, 22_050, 44_100, 96_000])
def test_any_rate(rate):
    heard, early = in_room(voice(6, rate=rate), rate=rate)
    dried = dereverb(heard[0], rate)
    assert dried.shape == heard[0].shape and dried.dtype == np.float32
    assert gain(heard[0], early[0], dried) > 2


def test_the_treble_is_dried_too():
    rate, low = 48_000, voice(6, rate=48_000)
    dry = low + 0.3 * low * np.cos(2 * np.pi * 12_000 * np.arange(len(low)) / rate)
    heard, early = in_room(dry, 0.4, rate=rate)
    high = butter(8, 9_000, "highpass", fs=rate, output="sos")
    assert gain(*(sosfilt(high, x) for x in (heard, early, dereverb(heard, rate)))) > 1.5


@pytest.mark.parametrize("pan", [(1, 1), (0.9, 0.3), (1, -1), (0, 1)])
def test_the_stereo_image_is_kept_with_copied_or_dead_channels(hall, pan):
    pan, (heard, early) = np.float32(pan)[:, None], hall
    dried = dereverb(pan * heard[0], RATE)
    assert gain(pan * heard[0], pan * early[0], dried) > 2
    np.testing.assert_allclose(dried[0] * pan[1], dried[1] * pan[0], atol=2e-4)


def test_each_side_of_a_call_is_treated_as_if_alone(hall):
    close = voice(8, "second")
    dried = dereverb([close, hall[0][0]], RATE)
    np.testing.assert_array_equal(dried[0], close)
    np.testing.assert_allclose(dried[1], dereverb(hall[0][0], RATE), atol=1e-5)


@pytest.mark.parametrize("turn", [2, 8], ids=["people take turns", "a person moves"])
def test_each_path_is_followed(turn):
    """One filter for both paths would gain about half as much as each one does alone."""
    dry, first = voice(16), np.arange(16 * RATE) // (turn * RATE) % 2 == 0
    heard, early = np.add(in_room(dry * first, microphones=1), in_room(dry * ~first, microphones=1, seed=1))
    still = in_room(dry)
    assert gain(heard, early, dereverb(heard, RATE)) > gain(*still, dereverb(still[0], RATE)) - 0.8


@pytest.mark.parametrize("decay", [0.35, 0.7, 1.4])
def test_the_decay_time_is_measured(decay):
    found = findings(in_room(voice(14), decay)[0])
    assert not found.dry and found.decay_time == pytest.approx(decay, rel=0.25)


@pytest.mark.parametrize("hiss", [0, 0.01])
def test_dry_speech_comes_back_as_it_was(hiss):
    dry = voice(8) + hiss * np.random.default_rng(0).standard_normal(8 * RATE, np.float32)
    np.testing.assert_array_equal(dereverb(dry, RATE), dry)
    assert findings(dry).dry and findings(dry).decay_time is None


def test_a_hum_or_a_tune_is_not_taken_for_a_room():
    dry, time = voice(8), np.arange(8 * RATE) / RATE
    pitch = 220 * 2 ** (np.array([0, 2, 4, 0, 7, 5, 4, 9, 7, 2, 5, 0]) / 12)[(time * 1.5).astype(int)]
    tune = sum(np.sin(2 * np.pi * k * np.cumsum(pitch) / RATE) / k for k in range(1, 12))
    for sound in (dry + 0.01 * np.sin(2 * np.pi * 1000 * time), 0.05 * tune):
        sound = (sound + 1e-4 * np.random.default_rng(0).standard_normal(len(time))).astype(np.float32)
        np.testing.assert_array_equal(dereverb(sound, RATE), sound)


@pytest.mark.parametrize("level", [1e-5, 1e5])
def test_level_and_offset_do_not_matter(hall, level):
    heard = hall[0][0]
    assert decibels(dereverb(heard, RATE), dereverb((heard + 0.5) * level, RATE) / level - 0.5) > 35


def test_a_cut_stays_silent(hall):
    heard = hall[0].copy()
    heard[:, 4 * RATE : 5 * RATE] = 0
    assert np.abs(dereverb(heard, RATE)[:, 4 * RATE + 1600 : 5 * RATE - 1600]).max() < 1e-4


@pytest.mark.parametrize("samples", [1, 3, 500, 4_000, 20_000])
@pytest.mark.parametrize("rate", [4_000, RATE])
def test_silence_and_scraps(hall, samples, rate):
    silence, scrap = np.zeros((min(samples, 2), samples), np.float32), hall[0][0, RATE : RATE + samples]
    np.testing.assert_array_equal(dereverb(silence, rate), silence)
    assert decibels(scrap, dereverb(scrap, rate)) > 3


def test_stretches_join_and_threads_change_nothing(monkeypatch):
    heard, early = in_room(voice(12))
    whole, kept, results = dereverb(heard, RATE), heard.copy(), []
    monkeypatch.setattr(api, "LONGEST", 4)
    for threads in "13":
        monkeypatch.setenv("UNBABBLE_THREADS", threads)
        results.append(dereverb(heard, RATE))
    np.testing.assert_array_equal(*results)
    np.testing.assert_array_equal(heard, kept)
    assert gain(heard, early, results[0]) > gain(heard, early, whole) - 1


def test_memory_does_not_grow_with_length(monkeypatch):
    monkeypatch.setattr(api, "LONGEST", 4)
    monkeypatch.setenv("UNBABBLE_THREADS", "1")
    heard, peaks = in_room(soxr.resample(babbler(4), RATE, 4_000), rate=4_000)[0], []
    dereverb(heard, 4_000)
    for repeats in (4, 16):
        result = dereverb_source(ArraySource(np.tile(heard, repeats), 4_000))
        tracemalloc.start()
        assert sum(block.shape[1] for _, block in result.render()) == repeats * heard.shape[1]
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < peaks[0] + 4 * heard.nbytes


def test_strength_scales_what_is_removed(hall):
    heard = hall[0][0]
    np.testing.assert_array_equal(dereverb(heard, RATE, strength=0), heard)
    np.testing.assert_allclose(dereverb(heard, RATE, strength=0.5), (heard + dereverb(heard, RATE)) / 2, atol=1e-6)


@pytest.mark.parametrize(
    ("audio", "rate", "strength", "message"),
    [
        (np.zeros(0), RATE, 1, "no samples"),
        (np.zeros((RATE, 2)), RATE, 1, r"audio\.T"),
        (np.full(RATE, np.nan), RATE, 1, "finite"),
        (np.zeros(RATE), 16, 1, "sample rate"),
        (np.zeros(RATE), RATE, 2, "strength"),
    ],
)
def test_bad_input_is_refused(audio, rate, strength, message):
    with pytest.raises(UnbabbleError, match=message):
        dereverb(audio, rate, strength)


def test_the_job_writes_the_result_and_its_residual_and_reports_the_room(hall, tmp_path):
    heard, early = hall
    report = dereverb_file(save(tmp_path / "hall.wav", heard, subtype="FLOAT"), options=Options(residual=True))
    dried, echo = load(tmp_path / "hall.clean.wav"), load(report.paths("residual")[0])
    assert gain(heard, early, dried) > 5
    np.testing.assert_allclose(dried + echo, heard, atol=1e-6)
    assert report.to_json()["decay_time"] == pytest.approx(0.6, rel=0.25)
    assert "hall.wav has a decay time of about 0." in report.notes[0]
    assert dereverb_file(save(tmp_path / "booth.wav", voice(4))).findings[0].kind == "no_echo"


def test_long_silences_stay_silent_and_change_nothing_around_them():
    heard, early = in_room(np.r_[voice(5), np.zeros(RATE, np.float32)])
    apart = [np.tile(np.pad(each[0], (0, 4 * RATE)), 2) for each in (heard, early)]
    together = [np.tile(each[0], 2) for each in (heard, early)]
    dried = dereverb(apart[0], RATE)
    assert not dried[7 * RATE : 9 * RATE].any()
    assert gain(*apart, dried) == pytest.approx(gain(*together, dereverb(together[0], RATE)), abs=0.5)
