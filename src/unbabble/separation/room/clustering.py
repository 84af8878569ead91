"""Sorts the points of a spectrogram by where their sound comes from.

Each bin is a mixture of complex angular central Gaussians, one per voice (Ito, Araki and Nakatani, 2016). The bins
share each voice's activity over time, which is what keeps a voice in the same class at every frequency.
"""

import numpy as np

from unbabble.dsp.arrays import Floats
from unbabble.dsp.kernels.compiled import kernel
from unbabble.dsp.kernels.hermitian import add, clear, inner, invert, outer, trace
from unbabble.dsp.kernels.lanes import WIDTH, lanes, larger, scratch, splat
from unbabble.dsp.kernels.packed import smooth
from unbabble.separation.bands import Bands, by_frames, identities, in_parts, size_of, whiten
from unbabble.separation.microphones import FIRST_MICS

ROUNDS = 14
BY_FRAME, BY_BAND, BY_BIN = 2, 5, 8  # the rounds from which the priors are learnt at each fineness
SPEECH_BANDS = 10  # up to 5 kHz; the bands above say little of who speaks


def split_by_masks(bands: Bands, mix: Floats, activity: Floats, times: Floats) -> Floats:
    """A first guess at (voices, samples), from each voice's share, (times, voices), at some sample times."""
    x = bands.forward(mix[:FIRST_MICS])
    scale, weights = whiten(x), np.ones((*x.shape[:2], WIDTH), np.float32)
    covariances, likelihoods = identities(x, activity.shape[1]), np.empty_like(weights)
    masks = np.zeros((*x.shape[:2], activity.shape[1], WIDTH), np.float32)
    shares = np.stack([np.interp(bands.centres(x.shape[1]), times, share) for share in activity.T], 1, dtype=np.float32)
    priors = np.repeat(shares[None, ..., None], WIDTH, axis=-1)
    # The priors start as one curve for all bins, and are given more and more freedom.
    for iteration in range(ROUNDS):
        in_parts(cluster, (x, weights, priors, covariances, masks, likelihoods), 1e-3, size_of(x))
        if BY_FRAME <= iteration < ROUNDS - 1:
            priors = _learnt_priors(masks, iteration)
    voices = np.empty((*x.shape[:3], *masks.shape[2:]), np.float32)
    in_parts(
        lambda out, mask, x, scale: np.multiply(mask[:, :, None], x[:, :, :, :1] * scale, out),
        (voices, masks, x, scale),
    )
    return bands.inverse(voices, mix.shape[1])


def _learnt_priors(masks: Floats, iteration: int) -> Floats:
    # A voice with nothing in a bin, such as a high one under a low one's pitch, must be free to leave it.
    presence = np.empty((len(masks), *masks.shape[2:]), np.float32)
    in_parts(lambda some, out: np.einsum("stnl->snl", some, out=out), (masks, presence))
    presence = smooth(presence)
    presence = (presence[::2] + presence[1::2]) / (presence.mean(axis=(0, 2), keepdims=True) + np.float32(1e-9))
    priors = np.empty((len(presence), *masks.shape[1:]), np.float32)

    def fill(part: slice) -> None:
        per_band = masks[:, part].mean(axis=0, keepdims=True)
        shares = per_band[..., :SPEECH_BANDS].mean(axis=-1, keepdims=True) + np.float32(1e-3)
        shares = shares + per_band * np.float32(iteration >= BY_BAND)
        if iteration >= BY_BIN:
            shares = shares + smooth(smooth(masks[::2, part] + masks[1::2, part]))
        np.multiply(shares, presence[:, None] + np.float32(1e-6), out=priors[:, part])

    by_frames(fill, masks.shape[1], masks[:, 0].size)
    return priors


@kernel
def cluster(
    packed: Floats,
    weights: Floats,
    priors: Floats,
    covariances: Floats,
    shares: Floats,
    likelihoods: Floats,
    floor: float,
    size: tuple[int, ...],
) -> None:
    """One round of expectation and maximisation, in the layout of `bands`.

    The classes' spatial `covariances`, up to scale, are updated. Each point's weight is split among the classes into
    `shares`, which may be summed over blocks of bins, as `priors` may be shared by them.
    """
    x, weight, prior, covariance = lanes(packed), lanes(weights), lanes(priors), lanes(covariances)
    share, likelihood = lanes(shares), lanes(likelihoods)
    mics, classes = len(size), covariance.shape[1]
    inverse, fresh = scratch(classes, mics, mics), scratch(classes, mics, mics)
    point, work = scratch(mics, mics), scratch(2, mics)
    height, closeness, odds = scratch(classes), scratch(classes), scratch(classes)
    for step in range(len(x)):
        for n in range(classes):
            clear(fresh[n], mics)
            clear(inverse[n], mics)
            add(inverse[n], mics / (trace(covariance[step, n], mics) + 1e-20), covariance[step, n], mics)
            for i in range(mics):
                inverse[n, i, i] += floor
            height[n] = 1.0 / invert(inverse[n], work, mics)
        given, found = prior[step * len(prior) // len(x)], share[step * len(share) // len(x)]
        keep = splat(1.0 if step % (len(x) // len(share)) else 0.0)
        for t in range(x.shape[1]):
            outer(x[step, t], point, mics)
            energy, total = trace(point, mics) + 1e-12, splat(1e-20)
            for n in range(classes):
                closeness[n] = 1.0 / larger(inner(inverse[n], point, mics), energy * (0.5 / mics))
                density = height[n] * given[t, n]
                for _ in range(mics):
                    density *= closeness[n] * energy
                odds[n] = density
                total += density
            likelihood[step, t] = total
            for n in range(classes):
                part = odds[n] * (weight[step, t] / total)
                found[t, n] = keep * found[t, n] + part
                add(fresh[n], part * closeness[n], point, mics)
        for n in range(classes):
            clear(covariance[step, n], mics)
            add(covariance[step, n], splat(1.0), fresh[n], mics)
