"""Weighted least squares for a filter that runs along each bin's frames and may change with time.

Spectra are one channel in the layout of `dsp.kernels.packed`: (steps, frames, 2, WIDTH).
Tap k weighs the source's frame t + LEAD - k. A name that ends in an underscore is an array yet to be viewed as lanes.
"""

import numpy as np
from numpy.typing import NDArray

from unbabble.dsp.arrays import Floats
from unbabble.dsp.kernels.compiled import kernel
from unbabble.dsp.kernels.hermitian import factor, solve
from unbabble.dsp.kernels.lanes import lanes, scratch, splat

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
    process_noise_: Floats,
    variance: Floats,
    prior_: Floats,
    filters_: Floats,
    bleed_: Floats,
    work_: Floats,
) -> None:
    """Fit the path from `source` to `error`, and move what it explains from `error` to `bleed`.

    Only `frames` are used, and `bleed` holds only those; none may lie within the filter's length of an end. `edges`
    cuts them into chunks, each with a filter of its own in `filters`, (steps, chunks, 2, taps). A filter has the
    mean `prior`, (steps, 2, taps), and a `variance` for each tap, and moves by `process_noise`, (steps, chunks),
    times that variance from one chunk to the next. `work` is (2, chunks, taps + 2, taps).
    """
    source, error, weights, process_noise = lanes(source_), lanes(error_), lanes(weights_), lanes(process_noise_)
    prior, filters, bleed, work = lanes(prior_), lanes(filters_), lanes(bleed_), lanes(work_)
    chunks, taps = len(edges) - 1, len(variance)
    weighted, precision = scratch(2, CHUNK), scratch(taps)
    for g in range(len(weights)):
        # work[0, c] gets chunk c's normal equations: a packed Hermitian matrix, then the right-hand side.
        for c in range(chunks):
            first, count = np.uint64(edges[c]), np.uint64(edges[c + 1] - edges[c])
            for k in range(taps):
                power, real, imag = splat(0), splat(0), splat(0)
                for n in range(count):
                    t, a = np.uint64(frames[first + n]), np.uint64(frames[first + n] + LEAD - k)
                    ur, ui = weights[g, t] * source[g, a, 0], weights[g, t] * source[g, a, 1]
                    weighted[0, n], weighted[1, n] = ur, ui
                    power += ur * source[g, a, 0] + ui * source[g, a, 1]
                    real += ur * error[g, t, 0] + ui * error[g, t, 1]
                    imag += ur * error[g, t, 1] - ui * error[g, t, 0]
                work[0, c, k, k], work[0, c, taps, k], work[0, c, taps + 1, k] = power, real, imag
                for m in range(k):
                    rr, ii, ri, ir = splat(0), splat(0), splat(0), splat(0)
                    for n in range(count):
                        a = np.uint64(frames[first + n] + LEAD - m)
                        rr += weighted[0, n] * source[g, a, 0]
                        ii += weighted[1, n] * source[g, a, 1]
                        ri += weighted[0, n] * source[g, a, 1]
                        ir += weighted[1, n] * source[g, a, 0]
                    work[0, c, m, k], work[0, c, k, m] = rr + ii, ir - ri

        # work[1, c] gets what the earlier chunks say of chunk c, and work[0, c] then what it and the later ones say.
        # Evidence fades as under a random walk: the more there is, the larger the share that is lost.
        for c in range(chunks):
            before, evidence = max(c - 1, 0), splat(0)
            for k in range(taps if c else 0):
                evidence += (work[0, before, k, k] + work[1, before, k, k]) * variance[k]
            kept = 1 / (1 + evidence * process_noise[g, before])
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
            kept = 1 / (1 + evidence * process_noise[g, max(c - 1, 0)])
            for k in range(taps):
                precision[k] = splat(1 / variance[k]) + LOADING * work[1, c, k, k]
                for part in range(2):
                    filters[g, c, part, k] = work[1, c, taps + part, k] + precision[k] * prior[g, part, k]
            factor(work[1, c], precision, taps)
            solve(work[1, c], filters[g, c], taps)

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
                    real += hr * source[g, a, 0] - hi * source[g, a, 1]
                    imag += hr * source[g, a, 1] + hi * source[g, a, 0]
                bleed[g, i, 0], bleed[g, i, 1] = real, imag
                error[g, frames[i], 0] -= real
                error[g, frames[i], 1] -= imag


@kernel
def put_back(bleed_: Floats, frames: Indices, error_: Floats) -> None:
    """Undo `refit`."""
    bleed, error = lanes(bleed_), lanes(error_)
    for g in range(len(error)):
        for i in range(len(frames)):
            for part in range(2):
                error[g, frames[i], part] += bleed[g, i, part]
