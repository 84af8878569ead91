"""The method as users meet it, on the demo's synthetic speech."""

import functools
from importlib.resources import files

import numpy as np
import pytest
import soundfile
from scipy.signal import butter, lfilter, sosfiltfilt
from synthetic import decibels

from unbabble import ExtractStream, enroll, extract
from unbabble.dsp.resample import resample
from unbabble.dsp.source import ArraySource
from unbabble.extraction import extract_source

clean = functools.partial(extract, method="two-step")


@functools.cache
def clip(name, rate=16_000):
    audio, native = soundfile.read(files("unbabble.jobs") / "demo_clips" / f"{name}.opus", dtype="float32")
    return resample(audio, native, rate)


@functools.cache
def voice(name="first", rate=16_000):
    return enroll(clip(f"{name}_enrol", rate), rate)


def noise(samples, pole=0.8, level=0.04):
    sound = lfilter([1], [1, -pole], np.random.default_rng(0).standard_normal(samples))
    return (level * sound / sound.std()).astype(np.float32)


def band(audio, rate, edges, kind="highpass"):
    return sosfiltfilt(butter(8, edges, kind, fs=rate, output="sos"), audio).astype(np.float32)


def streamed(audio, rate, given=None, block=None):
    stream = ExtractStream(rate, given, method="two-step", channels=len(np.atleast_2d(audio)))
    block = block or rate // 100
    blocks = [stream.process(audio[..., at : at + block]) for at in range(0, audio.shape[-1], block)]
    assert stream.latency <= 0.032 * rate
    return np.concatenate([*blocks, stream.flush()], axis=-1)[..., stream.latency :]


both_paths = pytest.mark.parametrize("run", [clean, streamed], ids=["file", "live"])


@both_paths
@pytest.mark.parametrize(("rate", "enrolled_at"), [(8000, 48_000), (16_000, None), (44_100, 8000), (48_000, 22_050)])
def test_noise_goes_at_any_pair_of_rates(run, rate, enrolled_at):
    speech = clip("first", rate)
    mix = speech + noise(len(speech))
    assert decibels(speech, run(mix, rate, enrolled_at and voice(rate=enrolled_at))) > decibels(speech, mix) + 4


@both_paths
def test_treble_survives_an_enrolment_without_any(run):
    speech = clip("first", 48_000)
    kept = run(speech + noise(len(speech), 0.99, 0.01), 48_000, voice())
    assert decibels(band(speech, 48_000, 8000), band(kept, 48_000, 8000)) > 8


def test_a_telephone_enrolment_keeps_the_bass():
    speech = clip("second")
    kept = clean(
        speech + noise(len(speech), level=0.01),
        16_000,
        enroll(band(clip("second_enrol"), 16_000, (300, 3400), "band"), 16_000),
    )
    assert decibels(band(speech, 16_000, 250, "low"), band(kept, 16_000, 250, "low")) > 10


@both_paths
@pytest.mark.parametrize("gain", [1e-4, 1, 1e9])
def test_clean_speech_stays_at_any_level_and_after_silence(run, gain):
    speech = np.pad(clip("first"), (200_000, 0)) * np.float32(gain)
    assert decibels(speech, run(speech, 16_000, voice())) > 22


def test_a_lone_word_and_a_quiet_passage_are_not_taken_for_noise():
    word = clip("first")[10_000:17_000]
    assert decibels(word, clean(np.pad(word, 50_000), 16_000)[50_000:-50_000]) > 25
    speech = clip("first")[:160_000] * np.repeat(np.float32([1, 0.05]), 80_000)
    assert decibels(speech[88_000:], clean(speech, 16_000, voice())[88_000:]) > 22


@both_paths
def test_channels_share_one_mask(run):
    mix = clip("first")[:48_000] + noise(48_000)
    gains = np.float32([[1], [-1], [0], [0.5]])
    assert decibels(gains * run(mix, 16_000), run(gains * mix, 16_000)) > 50


def test_two_voices_are_both_kept():
    speech = np.concatenate([clip("first")[:80_000], clip("second")[:80_000]])
    mix = speech + noise(160_000)
    both = decibels(speech, clean(mix, 16_000, [voice(), voice("second")]))
    assert both > decibels(speech, mix) + 5
    assert both > decibels(speech, clean(mix, 16_000, voice()))


@both_paths
def test_noise_is_relearned_when_it_changes(run):
    speech, half = np.tile(clip("first"), 2), len(clip("first"))
    hum = 0.04 * np.sin(np.outer([0.11, 0.29, 0.4], np.arange(half))).sum(axis=0)
    mix = speech + np.concatenate([noise(half, -0.5), hum])
    late = slice(half + 80_000, None)
    assert decibels(speech[late], run(mix, 16_000, voice())[late]) > decibels(speech[late], mix[late]) + 8


def test_findings_mark_the_pause_and_threads_change_nothing(monkeypatch):
    speech = np.concatenate([clip("first"), np.zeros(48_000, np.float32), clip("first")])
    source, results = ArraySource((speech + noise(len(speech)))[None], 16_000), []
    for threads in "12":
        monkeypatch.setenv("UNBABBLE_THREADS", threads)
        extraction = extract_source(source, voice(), "two-step")
        results.append(np.concatenate(list(extraction.tracks[0].blocks()), axis=1))
    np.testing.assert_array_equal(*results)
    marked = np.zeros(len(speech), bool)
    for start, stop in extraction.findings.noise:
        marked[round(start * 16_000) : round(stop * 16_000)] = True
    assert marked[len(clip("first")) :][:48_000].mean() > 0.8
    assert speech[marked].std() < speech.std() / 3


def test_the_stream_ignores_how_its_input_is_cut():
    mix = clip("first")[:20_000] + noise(20_000)
    np.testing.assert_array_equal(streamed(mix, 16_000, block=7), streamed(mix, 16_000, block=9000))


@both_paths
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(24))
def test_odd_input_gives_a_finite_result_that_is_no_louder(run, seed):
    rng = np.random.default_rng(seed)
    rate, samples = int(rng.choice([4000, 11_025, 16_000, 50_001, 192_000])), int(10 ** rng.uniform(0, 4.8))
    time = np.arange(samples)
    kinds = [0 * time, 1 + 0 * time, time == samples // 2, np.sin(time), time % 2 - 0.5, np.sign(np.sin(time / 30))]
    kinds += [rng.uniform(-1, 1, samples) * envelope for envelope in (1, np.exp(-80 * abs(time / samples - 0.5)))]
    audio = (kinds[seed % 8] * 10 ** rng.uniform(-20, 9.9)).astype(np.float32)
    kept = run(audio, rate, voice() if seed % 3 else None)
    assert kept.shape == audio.shape
    assert np.sum(kept.astype(float) ** 2) <= 1.05 * np.sum(audio.astype(float) ** 2)
