import numpy as np
import pytest
import soxr
from scipy.signal import lfilter
from synthetic import spoken

from unbabble.dsp.loudness import Meter, Profile, at_loudness, measure
from unbabble.dsp.source import ArraySource, collect


def true_peak(audio, rate):
    padded = np.pad(audio, ((0, 0), (100, 100)))
    return 20 * np.log10(np.abs(soxr.resample(padded.T, rate, 16 * rate, "VHQ")).max())


def test_the_meter_is_the_standard_s_two_filters_however_the_sound_is_cut():
    """The coefficients are those of BS.1770-4's tables 1 and 2."""
    rng = np.random.default_rng(0)
    audio = rng.standard_normal((2, 24_000)).cumsum(axis=1).astype(np.float32) / 1000
    shelf = lfilter(
        [1.53512485958697, -2.69169618940638, 1.19839281085285], [1, -1.69065929318241, 0.73248077421585], audio
    )
    weighted = lfilter([1, -2, 1], [1, -1.99004745483398, 0.99007225036621], shelf)
    meter = Meter(48_000, 2)
    for block in np.split(audio, np.sort(rng.integers(0, 24_000, 9)), axis=1):
        meter.push(block)
    np.testing.assert_allclose(meter.powers, np.square(weighted).sum(axis=0).reshape(-1, 4800).mean(axis=1), rtol=1e-5)


def test_the_gates_leave_out_what_is_quiet():
    """EBU Tech 3341, case 4, shortened: stretches at -72 and -36 dBFS around one at -23 read -23."""
    levels = np.repeat([-72, -36, -23, -36, -72], np.array([2, 2, 30, 2, 2]) * 8000)
    tone = (10 ** (levels / 20) * np.sin(2 * np.pi * np.arange(len(levels)) / 8)).astype(np.float32)
    assert measure([np.stack([tone, tone])], 8000, 2) == pytest.approx(-23, abs=0.15)


def test_a_peak_between_samples_is_found():
    """EBU Tech 3341, case 16: a quarter of the rate, sampled 45 degrees off its crests."""
    tone = np.sin(np.pi * np.arange(4800) / 2 + np.pi / 4) * np.hanning(4800) / 2
    assert Profile.of(ArraySource(tone[None].astype(np.float32), 48_000)).true_peak == pytest.approx(-6.02, abs=0.05)


@pytest.mark.parametrize("seed", range(6))
def test_any_sound_reaches_its_loudness_under_the_ceiling(seed):
    rng = np.random.default_rng(seed)
    rate, target = int(rng.choice([8000, 22_050, 44_100])), rng.uniform(-19, -16)
    voices = [
        spoken("first", 8000)[8000 * (seed + k) :][:24_000] * 10 ** rng.uniform(-1.5, 1)
        for k in range(rng.integers(1, 3))
    ]
    audio = np.ascontiguousarray(soxr.resample(np.transpose(voices), 8000, rate).T, np.float32)
    result = at_loudness(Profile.of(ArraySource(audio, rate)), target, -3)
    louder = collect(result.tracks[0].blocks(), *audio.shape)
    assert measure([louder], rate, len(audio)) == pytest.approx(target, abs=0.2)
    assert true_peak(louder, rate) <= -2.9
    untouched = np.isclose(louder, audio * 10 ** (result.findings.gain / 20), rtol=1e-4)
    assert untouched.mean() > 0.2
