"""The kernels against plain NumPy."""

import numpy as np

from unbabble.dsp.kernels.packed import smooth
from unbabble.separation.bands import Bands, identities, size_of, whiten
from unbabble.separation.full_rank import Model
from unbabble.separation.room.clustering import cluster

STEPS, FRAMES, MICS, CLASSES = 2, 40, 3, 3


def draw(*shape):
    return np.random.default_rng(len(shape)).standard_normal(shape, np.float32)


def complex_of(packed):
    """(steps, lanes, frames, channels)."""
    return (packed[:, :, 0] + 1j * packed[:, :, 1]).transpose(0, 3, 1, 2).astype(complex)


def matrices_of(packed):
    """(steps, lanes, count, channels, channels)."""
    real = packed.transpose(0, 4, 1, 2, 3).astype(float)
    upper = np.triu(real, 1) + 1j * np.triu(real.mT, 1)
    return upper + upper.conj().mT + real * np.eye(real.shape[-1])


def fitted_model():
    x = draw(STEPS, FRAMES, 2, MICS, 16)
    model = Model(x, np.exp(draw(STEPS, FRAMES, CLASSES, 16)), identities(x, CLASSES))
    model.improve()
    return model


def parts(model):
    v, r = model.variances.transpose(0, 3, 1, 2), matrices_of(model.covariances)
    precision = np.linalg.inv(np.einsum("sltn,slnij->sltij", v, r))
    return v, r, precision, np.matvec(precision, complex_of(model.x))


def test_bands_hold_the_stft_in_order():
    bands, audio = Bands.whole(128, 32), draw(2, 1000)
    packed = bands.forward(audio)
    spectra = complex_of(packed).transpose(3, 2, 1, 0).reshape(2, -1, 64)
    np.testing.assert_array_equal(spectra, bands.stft.forward(audio)[..., :64])
    expected = bands.stft.inverse(np.pad(spectra, ((0, 0), (0, 0), (0, 1))).astype(np.complex64), 1000)
    np.testing.assert_allclose(bands.inverse(packed, 1000), expected, atol=1e-5)


def test_smoothing_crosses_the_edges_of_bands():
    values = draw(4, 1, 1, 16)
    expected = np.convolve(np.pad(values.T.ravel(), 1, "edge"), [0.25, 0.5, 0.25], "valid")
    np.testing.assert_allclose(smooth(values).T.ravel(), expected, atol=1e-6)


def test_whitening():
    x = draw(STEPS, FRAMES, 2, MICS, 16).cumsum(axis=3)
    first = x[:, :, :, :1].copy()
    np.testing.assert_allclose(whiten(x) * x[:, :, :, :1], first, atol=1e-5)
    assert np.abs(complex_of(x).mT @ complex_of(x).conj() / FRAMES - np.eye(MICS)).max() < 1e-4


def test_the_wiener_filter_and_its_error():
    model = fitted_model()
    (v, r, precision, z), (spectra, errors) = parts(model), model.voices()
    np.testing.assert_allclose(
        complex_of(spectra), (v * np.einsum("slnj,sltj->sltn", r[..., 0, :], z))[..., :2], atol=1e-4
    )
    explained = np.einsum("slni,sltij,slnj->sltn", r[..., 0, :], precision, r[..., 0]).real
    expected = v * r[:, :, None, :, 0, 0].real - v**2 * explained
    np.testing.assert_allclose(errors.transpose(0, 3, 1, 2), expected[..., :2], atol=1e-3)


def test_the_full_rank_step_is_as_documented_and_raises_the_likelihood():
    def likelihood():
        _, _, precision, z = parts(model)
        return np.sum(np.linalg.slogdet(precision)[1] - np.vecdot(complex_of(model.x), z).real)

    model = fitted_model()
    (v, r, precision, z), before = parts(model), likelihood()
    a, b = np.einsum("sltn,slti,sltj->slnij", v, z, z.conj()), np.einsum("sltn,sltij->slnij", v, precision)
    turn = np.eye(MICS) + np.linalg.solve(a + b, a - b)
    ratio = np.einsum("slti,slnij,sltj->sltn", z.conj(), r, z) / np.einsum("slnij,sltji->sltn", r, precision)
    np.testing.assert_allclose(model.improve().transpose(0, 3, 1, 2), v * ratio.real, rtol=1e-3)
    np.testing.assert_allclose(matrices_of(model.covariances), turn @ r @ turn.conj().mT, atol=1e-3)
    assert likelihood() > before


def test_clustering_gives_the_posterior_of_angular_gaussians():
    model = fitted_model()
    x, r, priors = complex_of(model.x), matrices_of(model.covariances), model.variances
    shares, weights = np.zeros_like(priors), np.ones((STEPS, FRAMES, 16), np.float32)
    cluster(model.x, weights, priors, model.covariances, shares, weights.copy(), 0.0, size_of(model.x))
    forms = np.einsum("slti,slnij,sltj->sltn", x.conj(), np.linalg.inv(r), x).real
    odds = priors.transpose(0, 3, 1, 2) / np.linalg.det(r).real[:, :, None] / forms**MICS
    np.testing.assert_allclose(shares.transpose(0, 3, 1, 2), odds / odds.sum(axis=-1, keepdims=True), atol=1e-4)
