import numpy as np
import pytest

import unbabble
from unbabble.media import open_recording
from unbabble.web.previews import BANDS, HIGHEST, KNEE, LOWEST, make_preview
from unbabble.web.suggesting import suggest


def preview(path, audio=None, rate=24_000):
    if audio is not None:
        unbabble.write(path, audio, rate)
    return make_preview(open_recording(path), path.with_name(f"{path.name}-copy"))


@pytest.mark.parametrize("suffix", [".wav", ".flac", ".mp3", ".aiff"])
@pytest.mark.parametrize("level", [0.1, 1e-3])
def test_any_stretch_is_the_recordings_own(tmp_path, suffix, level):
    rng, path = np.random.default_rng(0), tmp_path / f"a{suffix}"
    made = preview(path, level * rng.standard_normal((2, 150_001)))
    audio = np.pad(unbabble.read(path)[0], [(0, 0), (0, 100_000)])
    for start in [0, made.samples - 7, made.samples + 80_000, *rng.integers(made.samples, size=5)]:
        np.testing.assert_allclose(made.sound(start, 999), audio[:, start : start + 999], atol=level * 2e-4)
    np.testing.assert_allclose(made.sound(5, 9, 1), audio[1:, 5:14], atol=level * 2e-4)
    assert (made.path == path) == (suffix == ".wav")


@pytest.mark.parametrize(("start", "end"), [(0, 60), (20, 50), (40.3, 40.8)])
def test_a_picture_shows_a_tone_at_its_pitch_and_misses_no_click(tmp_path, start, end):
    rate, columns = 48_000, 100
    audio = 0.1 * np.sin(2 * np.pi * 3000 * np.arange(60 * rate) / rate)
    audio[round(40.4525 * rate)] = 0.9
    picture = preview(tmp_path / "a.wav", audio, rate).picture(start, end, columns)
    assert picture[:, 0].argmax() == int((40.4525 - start) / (end - start) * columns)
    assert (picture[:, 0].max(), np.median(picture[:, 0])) == pytest.approx((0.9, 0.1))
    band = BANDS * np.log((3000 + KNEE) / (LOWEST + KNEE)) / np.log((HIGHEST + KNEE) / (LOWEST + KNEE))
    assert np.abs(picture[:, 1:].argmax(axis=1) + 0.5 - band).max() <= 1


@pytest.mark.parametrize("rate", [4000, 11_025, 192_000])
@pytest.mark.parametrize("samples", [1, 3000])
def test_silent_and_tiny_recordings_are_drawn(tmp_path, rate, samples):
    made = preview(tmp_path / "a.flac", np.zeros(samples), rate)
    for start, end in [(0, made.seconds), (5, 6), (0, 1e7)]:
        picture = made.picture(start, end, 50)
        assert picture.shape == (50, 1 + BANDS)
        assert not picture.any()
    assert suggest([made, made]).job == "extract"
