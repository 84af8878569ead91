import functools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.signal import butter, sosfiltfilt
from synthetic import decibels, in_hiss, spoken

import unbabble
from unbabble.dsp.source import ArraySource, collect
from unbabble.extraction import extract_source
from unbabble.extraction.findings import total

RATE = 16_000
METHODS = pytest.mark.parametrize("method", ["guided", "two-step"])


@functools.cache
def voice(name="first", rate=RATE):
    return unbabble.enroll(spoken(f"{name}_enrol", rate), rate)


def run(audio, voices):
    extraction = extract_source(ArraySource(audio[None], RATE), voices)
    return collect(extraction.tracks[0].blocks(), 1, len(audio))[0], extraction.findings


@pytest.mark.parametrize("rate", [8000, 11_025, 16_000, 44_100, 96_000])
@pytest.mark.parametrize("enrolled_at", [None, 8000, 48_000])
def test_noise_goes_at_any_rate(rate, enrolled_at):
    speech, mix = in_hiss(rate=rate)
    kept = unbabble.extract(mix, rate, enrolled_at and voice(rate=enrolled_at))
    assert decibels(speech, kept) > decibels(speech, mix) + 6


@pytest.mark.parametrize("name", ["first", "second"])
def test_the_given_voice_is_kept_from_two(name):
    mix = spoken("first")[: 8 * RATE] + spoken("second")[: 8 * RATE]
    assert decibels(spoken(name)[: 8 * RATE], unbabble.extract(mix, RATE, voice(name))) > 7


def test_a_stranger_alone_is_removed_and_reported():
    kept, findings = run(spoken("second"), [voice("first")])
    assert kept.std() < spoken("second").std() * 10 ** (-15 / 20)
    assert findings.voice_missing
    with pytest.warns(UserWarning, match="none by the given voice"):
        unbabble.extract(spoken("second"), RATE, voice("first"))


def test_two_voices_are_both_kept_and_timed():
    turns = np.concatenate([spoken("first")[: 9 * RATE], spoken("second")[: 5 * RATE]])
    kept, findings = run(turns, [voice("first"), voice("second")])
    assert decibels(turns, kept) > 20
    assert findings.voice_seconds == pytest.approx([9, 5], abs=2)
    assert total(findings.speech) + total(findings.noise) == pytest.approx(14, abs=0.5)


def test_noise_alone_is_not_called_a_missing_voice():
    speech, mix = in_hiss()
    kept, findings = run(mix - speech, [voice()])
    assert kept.std() < 0.001
    assert not findings.voice_missing


def test_the_quiet_half_of_an_interview_stays():
    guest = spoken("second")[: 5 * RATE] * 0.12
    mix = np.concatenate([spoken("first")[: 5 * RATE], guest])
    mix += 0.001 * np.random.default_rng(0).standard_normal(len(mix), np.float32)
    assert decibels(guest, unbabble.extract(mix, RATE)[5 * RATE :]) > 15


def test_the_treble_of_clean_speech_stays():
    speech, high = spoken("first", 48_000), butter(8, 8200, "highpass", fs=48_000, output="sos")
    assert decibels(sosfiltfilt(high, speech), sosfiltfilt(high, unbabble.extract(speech, 48_000))) > 20


@METHODS
@pytest.mark.parametrize("gain", [1e-4, 30_000])
def test_the_level_does_not_matter(method, gain):
    mix = in_hiss()[1]
    usual, scaled = (unbabble.extract(mix * g, RATE, voice(), method) / g for g in (1, gain))
    assert decibels(usual, scaled) > 40


@METHODS
def test_the_stereo_image_stays_even_in_opposite_polarity(method):
    mix = in_hiss()[1]
    left, right = unbabble.extract(np.stack([mix, -0.5 * mix]), RATE, method=method)
    assert decibels(left, -2 * right) > 80
    assert decibels(unbabble.extract(mix, RATE, method=method), left) > 40


@METHODS
@pytest.mark.parametrize("seed", range(6))
def test_any_length_rate_and_level_gives_a_finite_result_no_louder_than_the_input(method, seed):
    rng = np.random.default_rng(seed)
    samples, rate, channels = int(10 ** (0.5 + 0.85 * seed)), int(rng.integers(4000, 100_000)), rng.integers(1, 4)
    audio = rng.standard_normal((channels, samples)) * 10 ** rng.uniform(-7, 4)
    kept = unbabble.extract(audio, rate, voice() if seed % 2 else None, method)
    assert (kept.shape, kept.dtype) == (audio.shape, np.float32)
    assert np.linalg.norm(kept) <= np.linalg.norm(audio) * 1.01


@METHODS
def test_silence_stays_silent_and_a_long_silent_start_costs_nothing(method):
    speech, mix = in_hiss()
    kept = unbabble.extract(np.pad(mix, (40 * RATE, 0)), RATE, voice(), method)
    assert not kept[: 39 * RATE].any()
    assert decibels(speech, kept[40 * RATE :]) > decibels(speech, unbabble.extract(mix, RATE, voice(), method)) - 1


@METHODS
def test_a_long_recording_has_no_seams_and_does_not_depend_on_threads(method, monkeypatch):
    speech, mix = (np.tile(audio, 9) for audio in in_hiss(8))
    monkeypatch.setenv("UNBABBLE_THREADS", "1")
    kept = unbabble.extract(mix, RATE, voice(), method)
    ratios = [decibels(*pair) for pair in zip(np.split(speech, 9), np.split(kept, 9), strict=True)]
    assert np.ptp(ratios) < 1
    monkeypatch.setenv("UNBABBLE_THREADS", "3")
    np.testing.assert_array_equal(unbabble.extract(mix, RATE, voice(), method), kept)


@METHODS
def test_eight_threads_at_once(method):
    mix, fresh = in_hiss(2)[1], unbabble.enroll(spoken("first_enrol"), RATE)
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda _: unbabble.extract(mix, RATE, fresh, method), range(8)))
    np.testing.assert_array_equal(results, [unbabble.extract(mix, RATE, voice(), method)] * 8)


def test_strength_blends_with_the_input():
    mix = np.tile(in_hiss()[1], 9)
    none, some, full = (unbabble.extract(mix, RATE, strength=strength) for strength in (0, 0.25, 1))
    np.testing.assert_array_equal(none, mix)
    np.testing.assert_allclose(some, 0.75 * mix + 0.25 * full, atol=1e-6)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"voice": 3}, "Voice.load"),
        ({"voice": "no.voice"}, "no.voice"),
        ({"method": "nmf"}, "two-step"),
        ({"strength": 2}, "from 0"),
    ],
)
def test_mistakes_name_their_remedy(options, cause):
    with pytest.raises(unbabble.UnbabbleError, match=cause):
        unbabble.extract(np.zeros(100), RATE, **options)


@pytest.mark.parametrize("name", ["first", "second"])
@pytest.mark.parametrize("band", [(150, 7000), (300, 3400)])
@pytest.mark.parametrize("thinned", ["recording", "enrolment"])
def test_a_microphone_without_bass_does_not_make_the_voice_a_stranger(name, band, thinned):
    sounds = {"recording": spoken(name)[: 6 * RATE], "enrolment": spoken(f"{name}_enrol")}
    sounds[thinned] = sosfiltfilt(butter(3, band, "bandpass", fs=RATE, output="sos"), sounds[thinned]).astype("f4")
    kept, findings = run(sounds["recording"], [unbabble.enroll(sounds["enrolment"], RATE)])
    assert decibels(sounds["recording"], kept) > 20
    assert not findings.voice_missing


def test_a_voice_may_be_the_path_of_its_file_or_of_a_recording(tmp_path):
    mix, recording = in_hiss(2)[1], tmp_path / "me.wav"
    unbabble.write(recording, spoken("first_enrol"), RATE)
    enrolled = unbabble.enroll(*unbabble.read(recording))
    enrolled.save(tmp_path / "me.voice")
    for path in (recording, str(tmp_path / "me.voice"), [tmp_path / "me.voice"]):
        np.testing.assert_array_equal(unbabble.extract(mix, RATE, path), unbabble.extract(mix, RATE, enrolled))
