import numpy as np
import pytest

from unbabble.bleed.filters import LEAD, LOADING, put_back, refit
from unbabble.dsp.kernels.lanes import WIDTH

TAPS, FRAMES = 4, 50


def split(values, axis=-2):
    return np.ascontiguousarray(np.stack([values.real, values.imag], axis), np.float32)


@pytest.mark.parametrize("wander", [0, 1e12])
def test_refit_solves_the_weighted_normal_equations(wander):
    """Chunks that cannot wander share one filter, and chunks that wander freely each get their own."""
    rng = np.random.default_rng(0)
    source, target = rng.standard_normal((2, 1, FRAMES, WIDTH, 2)) @ (1, 1j)
    prior = rng.standard_normal((1, TAPS, WIDTH, 2)) @ (1, 1j)
    weights, variance = rng.uniform(0.1, 2, (1, FRAMES, WIDTH)).astype(np.float32), np.float32([0.5, 1, 0.2, 0.1])
    frames, edges = np.r_[4:20, 25:48], np.array([0, 12, 25, 39])
    error, filters = split(target), np.empty((1, 3, 2, TAPS, WIDTH), np.float32)
    bleed, work = np.empty((1, 39, 2, WIDTH), np.float32), np.empty((2, 3, TAPS + 2, TAPS, WIDTH), np.float32)
    wanders = np.full((1, 3, WIDTH), wander, np.float32)
    refit(split(source), error, weights, frames, edges, wanders, variance, split(prior, 1), filters, bleed, work)

    for chunk, f in np.ndindex(3, WIDTH):
        used = frames[edges[chunk] : edges[chunk + 1]] if wander else frames
        rows = source[0, used[:, None] + LEAD - np.arange(TAPS), f]
        weighted = rows.conj().T * weights[0, used, f]
        precision = 1 / variance + LOADING * np.diag(weighted @ rows).real
        sides = weighted @ rows + np.diag(precision), weighted @ target[0, used, f] + precision * prior[0, :, f]
        expected = np.linalg.solve(*sides)
        np.testing.assert_allclose(filters[0, chunk, :, :, f], split(expected, 0), atol=1e-4)
        if not wander:
            np.testing.assert_allclose(bleed[0, :, :, f], split(rows @ expected, 1), atol=1e-4)
    put_back(bleed, frames, error)
    np.testing.assert_allclose(error, split(target), atol=1e-5)
