import copy

import numpy as np
import pytest
from synthetic import decibels, spoken

import unbabble
from unbabble.dsp.source import ArraySource, collect
from unbabble.extraction import extract_source
from unbabble.extraction.hum import subtract_hum

RATE = 16_000
HUMS = {"50 Hz": (50, 12, 0.05), "60 Hz": (60, 20, 0.03), "rectifier": (120, 5, 0.03), "whine": (3150, 1, 1)}


def tones(fundamental, harmonics, drift, seconds=8, rate=RATE):
    """At an RMS of 1, and up to `drift` Hz off."""
    phase = 2 * np.pi * np.cumsum(fundamental + drift * np.sin(0.6 * np.arange(seconds * rate) / rate)) / rate
    sound = sum(np.sin(k * phase + k**2) / k for k in range(1, harmonics + 1))
    return (sound / sound.std()).astype(np.float32)


def speech(seconds=8, rate=RATE):
    words = np.resize(spoken("first", rate), seconds * rate)
    return words + np.random.default_rng(0).normal(0, 3e-4, len(words)).astype(np.float32)


def without_hum(audio, rate=RATE):
    audio = audio.astype(np.float32)
    subtract_hum(audio, rate)
    return audio


@pytest.mark.parametrize("name", HUMS)
@pytest.mark.parametrize("rate", [8000, 44_100])
def test_drifting_hum_is_subtracted_from_under_speech(name, rate):
    words = speech(rate=rate)
    assert decibels(words, without_hum(words + 0.005 * tones(*HUMS[name], rate=rate), rate)) > 38


def test_hum_and_whine_together_at_any_level():
    audio = speech() + 0.005 * (tones(*HUMS["60 Hz"]) + tones(*HUMS["whine"]))
    for gain in (1e-6, 1e8):
        assert decibels(speech(), without_hum(audio * gain) / gain) > 35


@pytest.mark.parametrize("method", ["guided", "two-step"])
def test_extract_gives_what_it_would_without_the_hum_and_reports_it(method):
    result = extract_source(ArraySource((speech(18) + 0.005 * tones(50, 12, 0.05, 18))[None], RATE), method=method)
    kept = collect(result.tracks[0].blocks(), 1, 18 * RATE)[0]
    assert decibels(unbabble.extract(speech(18), RATE, method=method), kept) > (35 if method == "guided" else 30)
    assert result.findings.hum == pytest.approx([50], abs=0.1)


def test_speech_noise_and_silence_are_untouched():
    noise = np.random.default_rng(0).normal(0, 0.05, 8 * RATE).astype(np.float32)
    for audio in (speech(), spoken("second"), speech() + noise, noise, 0 * noise):
        np.testing.assert_array_equal(without_hum(audio), audio)


@pytest.mark.parametrize("pitch", [100, 120, 220, 440])
@pytest.mark.parametrize("seconds", [3, 7, 8])
def test_a_held_note_is_untouched_even_if_perfectly_steady(pitch, seconds):
    audio = speech()
    audio[: seconds * RATE] = 0.05 * tones(pitch, 8, 0, seconds)
    np.testing.assert_array_equal(without_hum(audio), audio)


def test_a_note_held_over_hum_stays():
    audio = speech()
    audio[2 * RATE : 5 * RATE] = 0.05 * tones(200, 8, 0.5, 3)
    assert decibels(audio, without_hum(audio + 0.005 * tones(*HUMS["50 Hz"]))) > 35


def test_mains_hum_that_swells_is_followed():
    swell = 1 + 0.3 * np.sin(0.5 * np.arange(16 * RATE) / RATE)
    assert decibels(speech(16), without_hum(speech(16) + 0.005 * swell * tones(*HUMS["50 Hz"], 16))) > 33


def test_no_hum_is_added_where_it_was_cut_out():
    audio = speech() + 0.005 * tones(*HUMS["50 Hz"])
    audio[3 * RATE : 4 * RATE] = 0
    cleaned = without_hum(audio)
    assert not cleaned[round(3.2 * RATE) : round(3.8 * RATE)].any()
    assert decibels(speech()[5 * RATE :], cleaned[5 * RATE :]) > 35


def test_live_hum_goes_within_seconds_however_the_sound_is_cut():
    audio, stream = speech() + 0.005 * tones(*HUMS["60 Hz"]), unbabble.ExtractStream(RATE)
    stream.process(audio[: 4 * RATE])
    twin, kept = copy.deepcopy(stream), stream.process(audio[4 * RATE :])
    assert decibels(unbabble.ExtractStream(RATE).process(speech())[5 * RATE :], kept[RATE:]) > 33
    np.testing.assert_array_equal(np.hstack([*map(twin.process, np.array_split(audio[4 * RATE :], 333))]), kept)
    assert not stream.process(np.zeros(RATE))[RATE // 2 :].any()
