"""A first guess at who speaks in which frame, by spectral clustering of the frames' directions."""

import numpy as np

from unbabble.dsp.arrays import Floats
from unbabble.separation.bands import in_parts

STARTS = 8  # of k-means, of which the best is kept
ROUNDS = 8


def seed_activity(x: Floats, onsets: Floats, count: int) -> Floats:
    """(frames, count), from 0 to 1, for whitened spectra and each point's weight, in the layout of `bands`."""
    return _spherical_k_means(_spectral_embedding(x, onsets, count - 1), count)


def outer_products(x: Floats) -> Floats:
    """Each point's direction, (steps, frames, mics², WIDTH): x xᴴ at a trace of 1, less what diffuse sound gives."""
    products = np.empty((*x.shape[:2], x.shape[3] ** 2, x.shape[4]), np.float32)
    in_parts(_fill_products, (x, products))
    return products


def _fill_products(x: Floats, products: Floats) -> None:
    mics, (real, imaginary) = x.shape[3], x.transpose(2, 3, 0, 1, 4)
    scale = 1 / (np.einsum("stpml,stpml->stl", x, x) + np.float32(1e-12))
    for k, (i, j) in enumerate(np.ndindex(mics, mics)):
        if i <= j:
            part = real[i] * real[j] + imaginary[i] * imaginary[j]
        else:
            part = real[i] * imaginary[j] - real[j] * imaginary[i]
        products[:, :, k] = part * scale - np.float32(1 / mics) if i == j else part * scale * np.float32(2**0.5)


def _spectral_embedding(x: Floats, onsets: Floats, dimensions: int) -> Floats:
    """A point per frame, such that frames which agree on their directions lie the same way from the origin.

    These are the leading eigenvectors of the frames' spatial correlation (Laufer-Goldshtein, Talmon and Gannot,
    2018), found by subspace iteration. A frame's correlation with itself is mostly noise, and is left out.
    """
    frames, weights = x.shape[1], onsets[:, :, None]
    features = outer_products(x)
    features *= weights
    features -= weights / (weights.sum(axis=1, keepdims=True) + np.float32(1e-9)) * features.sum(axis=1, keepdims=True)
    features = features.swapaxes(0, 1).reshape(frames, -1)
    own = np.einsum("td,td->t", features, features)[:, None]
    image = np.random.default_rng(0).standard_normal((frames, 2 * dimensions + 4), np.float32)
    for _ in range(ROUNDS):
        basis = np.linalg.qr(image)[0]
        image = features @ (features.T @ basis) - own * basis
    values, vectors = np.linalg.eigh(basis.T @ image)
    points: Floats = (basis @ vectors * np.sqrt(np.abs(values)))[:, -dimensions:]
    return points


def _spherical_k_means(points: Floats, count: int) -> Floats:
    """How far each point lies along the centre of its own class, from 0 to 1."""
    rng, lengths = np.random.default_rng(0), np.linalg.norm(points, axis=1).astype(np.float64) + 1e-12
    units, trials = points / lengths[:, None], []
    for _ in range(STARTS):
        centres = np.zeros((0, points.shape[1]))
        for _ in range(count):
            chance = lengths * (1.001 - (units @ centres.T).max(axis=1, initial=0)) ** 2
            centres = np.vstack([centres, units[rng.choice(len(units), p=chance / chance.sum())]])
        for _ in range(ROUNDS):
            owned = np.eye(count)[(points @ centres.T).argmax(axis=1)]
            centres = owned.T @ points
            centres /= np.linalg.norm(centres, axis=1, keepdims=True) + 1e-12
        trials.append(owned * (points @ centres.T).clip(0))
    best = max(trials, key=np.sum)
    activity: Floats = np.minimum(best / (np.quantile(best, 0.98, axis=0) + 1e-9), 1).astype(np.float32)
    return activity
