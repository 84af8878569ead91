import numpy as np
import pytest
from mixtures import PAPER, RATE, in_room, on_desk, voices, worst

import unbabble
from unbabble.dsp.source import ArraySource
from unbabble.separation import separate_source
from unbabble.separation.kurtosis import Kurtosis, sir
from unbabble.separation.kurtosis.ascent import FIRST_CORRELATION


def transcription(mix, w, mu, lam, normalised):
    """Equations 6 to 8 and 14 to 17, as printed."""
    r, outputs = FIRST_CORRELATION * np.eye(len(mix)), []
    for x in mix.T.astype(np.float64):
        y = w @ x
        r = lam * r + (1 - lam) * np.outer(x, x)
        q = w @ r
        p = np.diag(q @ w.T)
        c = 4 * (np.outer(y**3 * p, x) - y[:, None] ** 4 * q) / p[:, None] ** 3
        w = w + mu * c / (np.linalg.eigvalsh(c @ c.T)[-1] if normalised else 1)
        outputs.append(y)
    return np.transpose(outputs), w


@pytest.mark.parametrize(("rule", "step"), [("plain", 1e-7), ("normalised", 1e-8)])
@pytest.mark.parametrize("shape", [(3, 3), (2, 3), (3, 2)])
def test_the_papers_rules_follow_its_equations(rule, step, shape):
    rng = np.random.default_rng(0)
    mix, start = rng.laplace(size=(shape[1], 400)).astype(np.float32), np.eye(*shape) + 0.3
    kurtosis = Kurtosis(RATE, shape[1], shape[0], rule=rule, step=step, forgetting=0.99, start=start)
    outputs, w = transcription(mix, start, step, 0.99, rule == "normalised")
    np.testing.assert_allclose(kurtosis.process(mix), outputs, rtol=1e-4, atol=1e-5)
    np.testing.assert_allclose(kurtosis.matrix - start, w - start, rtol=1e-4)


@pytest.mark.parametrize("rule", ["plain", "normalised"])
def test_the_papers_rules_stay_finite(rule):
    mix = np.pad(PAPER @ voices(3, 10), ((0, 0), (RATE, RATE)))
    assert np.isfinite(Kurtosis(RATE, 3, 3, rule=rule, step=1.0).process(mix)).all()


def test_sir_by_both_definitions():
    product = [[10, 1, 0.1], [1, -100, 1]]
    np.testing.assert_allclose(sir(product, np.eye(3), as_in_paper=True), [40, 40])
    np.testing.assert_allclose(sir(product, np.eye(3)), 10 * np.log10([100 / 1.01, 5000]))


@pytest.mark.parametrize(("rate", "level"), [(RATE, 1), (8000, 1e-5), (48_000, 1e4)])
@pytest.mark.parametrize("matrix", [PAPER, PAPER[:, :2]])
def test_it_converges_at_any_level_and_rate(matrix, rate, level):
    dry = voices(matrix.shape[1], 10, rate)
    w = Kurtosis(rate, 3, len(dry)).history(level * matrix @ dry, rate)
    assert w.shape == (10, len(dry), 3)
    assert sir(w[-1], matrix).min() > 30
    assert len(set(np.abs(w[-1] @ matrix).argmax(axis=1))) == len(dry)


def test_equal_starting_rows_end_on_different_voices():
    kurtosis = Kurtosis(RATE, 2, 2, start=[[1, 0], [1, 0]])
    kurtosis.process(PAPER[:2, :2] @ voices(2, 10))
    assert set(np.abs(kurtosis.matrix @ PAPER[:2, :2]).argmax(axis=1)) == {0, 1}
    assert sir(kurtosis.matrix, PAPER[:2, :2]).min() > 30


def test_it_follows_a_jump():
    dry, kurtosis, moved = voices(2, 10), Kurtosis(RATE, 2, 2), [[0.4, 0.9], [0.8, -0.5]]
    kurtosis.process(PAPER[:2, :2] @ dry)
    kurtosis.process(moved @ dry[:, : 3 * RATE])
    assert sir(kurtosis.matrix, moved).min() > 20


@pytest.mark.parametrize("noise", [0, 3e-4])
def test_it_holds_through_silence_and_a_monologue(noise):
    dry, kurtosis, matrix = voices(2, 10), Kurtosis(RATE, 2, 2), PAPER[:2, :2]
    kurtosis.process(matrix @ dry)
    before = np.abs(kurtosis.matrix @ matrix).argmax(axis=1)
    for speaking in ([0, 0], [0, 0], [1, 0], [1, 0], [0, 1]):
        kurtosis.process(matrix * speaking @ dry + noise * np.random.default_rng(0).standard_normal(dry.shape))
        assert sir(kurtosis.matrix, matrix).min() > 25
    np.testing.assert_array_equal(np.abs(kurtosis.matrix @ matrix).argmax(axis=1), before)


def test_a_recording_is_separated_from_its_start_at_the_first_channels_level():
    mix, truth = on_desk(voices(3, 10), PAPER)
    assert worst(truth, unbabble.separate(mix, RATE, method="kurtosis")) > 25


def test_a_room_is_reported_as_one():
    assert separate_source(ArraySource(in_room(voices(2, 6), 2)[0], RATE), 2, "kurtosis").findings.kind == "room"


@pytest.mark.parametrize("options", [{"rule": "x"}, {"step": -1}, {"forgetting": 1}, {"start": np.eye(3)}])
def test_bad_settings_are_refused(options):
    with pytest.raises(unbabble.UnbabbleError):
        Kurtosis(RATE, 2, 2, **options)
