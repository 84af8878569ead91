"""Delayed linear prediction by weighted least squares: the two steps of WPE that take the time.

Spectra are in the layout of `dsp.kernels.packed`. A frame's past is the vector y whose element k * channels + c is
channel c, `delay + k` frames earlier. Each path has a filter g for each channel, and predicts the late echo as gᴴ y.
`shares`, (paths, frames), says how much of each frame belongs to each path. It must be 0 in the first
`margin(delay, taps)` frames, and in as many at the end. A name that ends in an underscore is yet to be viewed as lanes.
"""

import numpy as np

from unbabble.dsp.arrays import Floats
from unbabble.dsp.kernels.compiled import inlined, kernel
from unbabble.dsp.kernels.hermitian import clear, factor, solve
from unbabble.dsp.kernels.lanes import WIDTH, Lanes, lanes, scratch, splat

RUN = 64  # frames whose products stay in the first cache
ABSURD = 1e3  # a tap this large, or not finite, means that rounding has spoilt the filter, which is then dropped
TILE = 3  # taps summed at once; more would not fit in the registers of AVX2


def margin(delay: int, taps: int) -> int:
    return delay + taps + TILE


def fit(x: Floats, weights: Floats, shares: Floats, delay: int, precision: Floats, loading: float) -> Floats:
    """The filters, (steps, paths, channels, 2, taps * channels, WIDTH), that leave the least weighted error.

    `weights` is (steps, frames, WIDTH). `precision`, (taps,), is the inverse of each tap's prior variance, and the
    share `loading` of the covariance's diagonal is added to it.
    """
    steps, frames, _, channels, _ = x.shape
    size = len(precision) * channels
    filters = np.zeros((steps, len(shares), channels, 2, size, WIDTH), np.float32)
    covariance, masked = np.empty((size, size, WIDTH), np.float32), np.empty((frames, WIDTH), np.float32)
    _fit(x, weights, shares, delay, precision, np.float32(loading), filters, covariance, masked)
    return np.where(np.abs(filters).max(axis=(3, 4), keepdims=True) < ABSURD, filters, np.float32(0))


@kernel
def _fit(
    x_: Floats,
    weights_: Floats,
    shares: Floats,
    delay: int,
    precision: Floats,
    loading: np.float32,
    filters_: Floats,
    covariance_: Floats,
    masked_: Floats,
) -> None:
    x, weights, filters = lanes(x_), lanes(weights_), lanes(filters_)
    covariance, masked = lanes(covariance_), lanes(masked_)
    frames, channels, taps, size = x.shape[1], x.shape[3], len(precision), len(covariance)
    products, diagonal = scratch(RUN, 2), scratch(size)
    end = frames - delay - taps - TILE
    for step in range(len(x)):
        for path in range(len(shares)):
            for t in range(frames):
                masked[t] = weights[step, t] * shares[path, t]
            clear(covariance, size)
            for start in range(0, end, RUN):
                stop = min(start + RUN, end)
                if _any(shares[path], start + delay, stop + delay + taps):
                    _add_covariance(x[step], masked, start, stop, delay, taps, products, covariance)
                if _any(shares[path], start, stop):
                    _add_correlation(
                        x[step], masked, max(start, delay + taps), stop, delay, products, filters[step, path]
                    )
            for i in range(size):
                diagonal[i] = loading * covariance[i, i] + precision[i // channels]
            factor(covariance, diagonal, size)
            for channel in range(channels):
                solve(covariance, filters[step, path, channel], size)


@inlined
def _any(values: Floats, start: int, stop: int) -> bool:
    total = np.float32(0)
    for t in range(start, stop):
        total += values[np.uint64(t)]
    return bool(total > 0)


@inlined
def _add_covariance(
    x: Lanes, weights: Lanes, start: int, stop: int, delay: int, taps: int, products: Lanes, covariance: Lanes
) -> None:
    """Add to Σ w y yᴴ the terms whose later factor lies in these frames.

    All elements of a diagonal sum the same products, under weights that are shifted. That halves the multiplications.
    """
    channels = x.shape[2]
    for lag in range(taps):
        first = max(start, lag)
        count = np.uint64(max(stop - first, 0))
        for a in range(channels):
            for b in range(0 if lag else a, channels):
                for n in range(count):
                    t, u = np.uint64(first) + n, np.uint64(first - lag) + n
                    products[n, 0] = x[t, 0, a] * x[u, 0, b] + x[t, 1, a] * x[u, 1, b]
                    products[n, 1] = x[t, 1, a] * x[u, 0, b] - x[t, 0, a] * x[u, 1, b]
                for k in range(0, taps - lag, TILE):
                    r0 = i0 = r1 = i1 = r2 = i2 = splat(0)
                    for n in range(count):
                        real, imaginary, t = products[n, 0], products[n, 1], np.uint64(first + delay + k) + n
                        w0, w1, w2 = weights[t], weights[t + np.uint64(1)], weights[t + np.uint64(2)]
                        r0, i0 = r0 + w0 * real, i0 + w0 * imaginary
                        r1, i1 = r1 + w1 * real, i1 + w1 * imaginary
                        r2, i2 = r2 + w2 * real, i2 + w2 * imaginary
                    i, j = k * channels + a, (k + lag) * channels + b
                    _add(covariance, i, j, r0, i0)
                    _add(covariance, i + channels, j + channels, r1, i1)
                    _add(covariance, i + 2 * channels, j + 2 * channels, r2, i2)


@inlined
def _add(h: Lanes, i: int, j: int, real: Lanes, imaginary: Lanes) -> None:
    if j < len(h):
        h[i, j] += real
        if i < j:
            h[j, i] += imaginary


@inlined
def _add_correlation(x: Lanes, weights: Lanes, start: int, stop: int, delay: int, weighted: Lanes, out: Lanes) -> None:
    """Add these frames to Σ w y x*, for each channel's x."""
    channels, count = x.shape[2], np.uint64(max(stop - start, 0))
    for channel in range(channels):
        for n in range(count):
            t = np.uint64(start) + n
            weighted[n, 0], weighted[n, 1] = weights[t] * x[t, 0, channel], weights[t] * x[t, 1, channel]
        for k in range(out.shape[2] // channels):
            for a in range(channels):
                rr = ii = ir = ri = splat(0)
                for n in range(count):
                    u = np.uint64(start - delay - k) + n
                    rr, ii = rr + x[u, 0, a] * weighted[n, 0], ii + x[u, 1, a] * weighted[n, 1]
                    ir, ri = ir + x[u, 1, a] * weighted[n, 0], ri + x[u, 0, a] * weighted[n, 1]
                out[channel, 0, k * channels + a] += rr + ii
                out[channel, 1, k * channels + a] += ir - ri


@kernel
def subtract_echo(x_: Floats, filters_: Floats, shares: Floats, delay: int, out_: Floats) -> None:
    """out = x - gᴴ y, with each path's prediction taken by its share."""
    x, filters, out = lanes(x_), lanes(filters_), lanes(out_)
    channels = x.shape[3]
    for step in range(len(x)):
        for t in range(x.shape[1]):
            for channel in range(channels):
                real, imaginary = x[step, t, 0, channel], x[step, t, 1, channel]
                for path in range(len(shares)):
                    if shares[path, t] > 0:
                        g = filters[step, path, channel]
                        rr = ii = ri = ir = splat(0)
                        for a in range(channels):
                            for k in range(g.shape[1] // channels):
                                u, i = np.uint64(t - delay - k), np.uint64(k * channels + a)
                                rr, ii = rr + g[0, i] * x[step, u, 0, a], ii + g[1, i] * x[step, u, 1, a]
                                ri, ir = ri + g[0, i] * x[step, u, 1, a], ir + g[1, i] * x[step, u, 0, a]
                        real -= shares[path, t] * (rr + ii)
                        imaginary -= shares[path, t] * (ri - ir)
                out[step, t, 0, channel], out[step, t, 1, channel] = real, imaginary
