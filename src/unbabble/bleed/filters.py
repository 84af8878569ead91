"""Weighted least squares for a filter that runs along each bin's frames and may change with time.

Spectra are (2, groups, frames, WIDTH): real and imaginary parts, with the bins in groups that a kernel takes at once.
Tap k weighs the source's frame t + LEAD - k. A name that ends in an underscore is an array yet to be viewed as lanes.
"""

import numpy as np
from numpy.typing import NDArray

from unbabble.dsp.arrays import Floats
from unbabble.dsp.kernels.compiled import kernel
from unbabble.dsp.kernels.lanes import Lanes, lanes, larger, root, scratch, splat

Indices = NDArray[np.int64]

LEAD = 1  # frames overlap, so even a causal path needs the next one
CHUNK = 28  # the most frames, 1.8 s, that share one filter
PAUSE = 16  # frames without the source, in which its owner may have moved
LOADING = 2e-5  # of the diagonal, to outweigh float32's rounding


@kernel
def refit(
    source_: Floats,
    error_: Floats,
    weights_: Floats,
    frames: Indices,
    edges: Indices,
    wander_: Floats,
    variance: Floats,
    prior_: Floats,
    filters_: Floats,
    bleed_: Floats,
    work_: Floats,
) -> None:
    """Fit the path from `source` to `error`, and move what it explains from `error` to `bleed`.

    Only `frames` are used, and `bleed` holds only those; none may lie within the filter's length of an end. `edges`
    cuts them into chunks, each with a filter of its own in `filters`, (groups, chunks, 2, taps). A filter has the
    mean `prior`, (groups, 2, taps), and a `variance` for each tap, and moves by `wander`, (groups, chunks), times
    that variance from one chunk to the next. `work` is (2, chunks, taps + 2, taps).
    """
    source, error, weights, wander = lanes(source_), lanes(error_), lanes(weights_), lanes(wander_)
    prior, filters, bleed, work = lanes(prior_), lanes(filters_), lanes(bleed_), lanes(work_)
    chunks, taps = len(edges) - 1, len(variance)
    weighted = scratch(2, CHUNK)
    for g in range(len(weights)):
        # work[0, c] gets chunk c's normal equations: the real parts on and under the diagonal, the imaginary
        # parts above it, and the right-hand side in the last two rows.
        for c in range(chunks):
            first, count = np.uint64(edges[c]), np.uint64(edges[c + 1] - edges[c])
            for k in range(taps):
                power, real, imag = splat(0), splat(0), splat(0)
                for n in range(count):
                    t, a = np.uint64(frames[first + n]), np.uint64(frames[first + n] + LEAD - k)
                    ur, ui = weights[g, t] * source[0, g, a], weights[g, t] * source[1, g, a]
                    weighted[0, n], weighted[1, n] = ur, ui
                    power += ur * source[0, g, a] + ui * source[1, g, a]
                    real += ur * error[0, g, t] + ui * error[1, g, t]
                    imag += ur * error[1, g, t] - ui * error[0, g, t]
                work[0, c, k, k], work[0, c, taps, k], work[0, c, taps + 1, k] = power, real, imag
                for m in range(k):
                    rr, ii, ri, ir = splat(0), splat(0), splat(0), splat(0)
                    for n in range(count):
                        a = np.uint64(frames[first + n] + LEAD - m)
                        rr += weighted[0, n] * source[0, g, a]
                        ii += weighted[1, n] * source[1, g, a]
                        ri += weighted[0, n] * source[1, g, a]
                        ir += weighted[1, n] * source[0, g, a]
                    work[0, c, k, m], work[0, c, m, k] = rr + ii, ri - ir

        # work[1, c] gets what the earlier chunks say of chunk c, and work[0, c] then what it and the later ones say.
        # Evidence fades as under a random walk: the more there is, the larger the share that is lost.
        for c in range(chunks):
            before, evidence = max(c - 1, 0), splat(0)
            for k in range(taps if c else 0):
                evidence += (work[0, before, k, k] + work[1, before, k, k]) * variance[k]
            kept = 1 / (1 + evidence * wander[g, before])
            for row in range(taps + 2):
                for k in range(taps):
                    work[1, c, row, k] = kept * (work[0, before, row, k] + work[1, before, row, k]) if c else splat(0)
        kept = splat(0)
        for c in range(chunks - 1, -1, -1):
            after, evidence = min(c + 1, chunks - 1), splat(0)
            for row in range(taps + 2):
                for k in range(taps):
                    work[0, c, row, k] += kept * work[0, after, row, k]
                    work[1, c, row, k] += work[0, c, row, k]
            for k in range(taps):
                evidence += work[0, c, k, k] * variance[k]
            kept = 1 / (1 + evidence * wander[g, max(c - 1, 0)])
            _solve(work[1, c], variance, prior[g], filters[g, c])

        # The filter glides from one chunk's middle to the next, except over a pause.
        for c in range(chunks):
            before = c - 1 if c and frames[edges[c]] - frames[edges[c] - 1] <= PAUSE else c
            after = c + 1 if c + 1 < chunks and frames[edges[c + 1]] - frames[edges[c + 1] - 1] <= PAUSE else c
            for i in range(edges[c], edges[c + 1]):
                at = (i + 0.5 - edges[c]) / (edges[c + 1] - edges[c]) - 0.5
                d, share = after if at > 0 else before, splat(abs(at))
                real, imag = splat(0), splat(0)
                for k in range(taps):
                    a = np.uint64(frames[i] + LEAD - k)
                    hr = filters[g, c, 0, k] + share * (filters[g, d, 0, k] - filters[g, c, 0, k])
                    hi = filters[g, c, 1, k] + share * (filters[g, d, 1, k] - filters[g, c, 1, k])
                    real += hr * source[0, g, a] - hi * source[1, g, a]
                    imag += hr * source[1, g, a] + hi * source[0, g, a]
                bleed[0, g, i], bleed[1, g, i] = real, imag
                error[0, g, frames[i]] -= real
                error[1, g, frames[i]] -= imag


@kernel
def put_back(bleed_: Floats, frames: Indices, error_: Floats) -> None:
    """Undo `refit`."""
    bleed, error = lanes(bleed_), lanes(error_)
    for part in range(2):
        for g in range(error.shape[1]):
            for i in range(len(frames)):
                error[part, g, frames[i]] += bleed[part, g, i]


@kernel
def _solve(sums: Lanes, variance: Floats, prior: Lanes, out: Lanes) -> None:
    """Solve one chunk's normal equations, with the prior added, by Cholesky's method. Overwrites `sums`."""
    taps = len(variance)
    for k in range(taps):
        precision = splat(1 / variance[k]) + LOADING * sums[k, k]
        pivot = sums[k, k] + precision
        xr, xi = sums[taps, k] + precision * prior[0, k], sums[taps + 1, k] + precision * prior[1, k]
        for m in range(k):
            real, imag = sums[k, m], sums[m, k]
            for n in range(m):
                real -= sums[k, n] * sums[m, n] + sums[n, k] * sums[n, m]
                imag -= sums[n, k] * sums[m, n] - sums[k, n] * sums[n, m]
            real, imag = real * sums[m, m], imag * sums[m, m]
            sums[k, m], sums[m, k] = real, imag
            pivot -= real * real + imag * imag
            xr -= real * out[0, m] - imag * out[1, m]
            xi -= real * out[1, m] + imag * out[0, m]
        sums[k, k] = 1 / root(larger(pivot, precision))
        out[0, k], out[1, k] = xr * sums[k, k], xi * sums[k, k]
    for k in range(taps - 1, -1, -1):
        xr, xi = out[0, k], out[1, k]
        for m in range(k + 1, taps):
            xr -= sums[m, k] * out[0, m] + sums[k, m] * out[1, m]
            xi -= sums[m, k] * out[1, m] - sums[k, m] * out[0, m]
        out[0, k], out[1, k] = xr * sums[k, k], xi * sums[k, k]
