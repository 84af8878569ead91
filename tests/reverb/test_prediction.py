"""The kernels of WPE against the plain equations, and against nara-wpe."""

import numpy as np
import pytest
from nara_wpe.wpe import wpe

from unbabble.dsp.kernels.lanes import WIDTH
from unbabble.dsp.kernels.packed import pack, power, unpack
from unbabble.reverb.prediction import fit, margin, subtract_echo

DELAY, FRAMES = 3, 200


def echoing(channels, taps):
    """Spectra (channels, frames, WIDTH) with a decaying echo, and the same packed between silent margins."""
    rng, edge = np.random.default_rng(channels), margin(DELAY, taps)
    dry = rng.standard_normal((FRAMES, WIDTH, 2)) @ (1, 1j) * rng.uniform(0.2, 2, (FRAMES, 1))
    spectra = 0.1 * (rng.standard_normal((channels, FRAMES, WIDTH, 2)) @ (1, 1j))
    for lag in range(12):
        spectra[:, lag:] += 0.8**lag * (rng.standard_normal((channels, 1, WIDTH, 2)) @ (1, 1j)) * dry[: FRAMES - lag]
    spectra, packed = spectra.astype(np.complex64), np.zeros((1, FRAMES + 2 * edge, 2, channels, WIDTH), np.float32)
    pack(spectra, packed, 0, edge)
    return spectra, packed, edge


def dried(packed, weights, shares, precision, loading):
    out, channels = np.empty_like(packed), packed.shape[3]
    subtract_echo(packed, fit(packed, weights, shares, DELAY, precision, loading), shares, DELAY, out)
    spectra = np.empty((channels, FRAMES, WIDTH), np.complex64)
    unpack(out, spectra, 0, margin(DELAY, len(precision)))
    return spectra, out


@pytest.mark.parametrize(("channels", "taps"), [(1, 1), (1, 11), (2, 7), (3, 6), (4, 2)])
def test_each_path_gets_the_filter_of_its_own_normal_equations(channels, taps):
    spectra, packed, edge = echoing(channels, taps)
    weights = np.random.default_rng(0).uniform(0.1, 2, (1, packed.shape[1], WIDTH)).astype(np.float32)
    time, precision = np.arange(FRAMES), 1.5 ** np.arange(taps, dtype=np.float32)
    shares = np.float32([np.interp(time, (40, 50), (1, 0)), np.interp(time, (40, 50, 60, 170, 171), (0, 1, 0, 0, 1))])
    found, _ = dried(packed, weights, np.pad(shares, ((0, 0), (edge, edge))), precision, 1e-3)

    for f in range(WIDTH):
        x = spectra[:, :, f].astype(complex)
        past = np.concatenate([np.pad(x, ((0, 0), (DELAY + k, 0)))[:, :FRAMES] for k in range(taps)])
        expected = x.copy()
        for share in shares:
            weighted = past * share * weights[0, edge:-edge, f]
            covariance = weighted @ past.conj().T
            covariance += np.diag(precision.repeat(channels) + 1e-3 * covariance.diagonal())
            expected -= share * (np.linalg.solve(covariance, weighted @ x.conj().T).conj().T @ past)
        np.testing.assert_allclose(found[:, :, f], expected, atol=2e-3)


@pytest.mark.parametrize("channels", [1, 2])
def test_with_no_prior_it_is_nara_wpe(channels):
    taps = 8
    spectra, packed, edge = echoing(channels, taps)
    shares, dry = np.pad(np.ones((1, FRAMES), np.float32), ((0, 0), (edge, edge))), packed
    for _ in range(2):
        weights = 1 / (power(dry).mean(axis=2) + np.float32(1e-9))
        found, dry = dried(packed, weights, shares, np.full(taps, 1e-6, np.float32), 0)
    expected = wpe(spectra.transpose(2, 0, 1).astype(complex), taps, DELAY, iterations=2).transpose(1, 2, 0)
    assert np.linalg.norm(found - expected) < 0.01 * np.linalg.norm(spectra - expected)
