"""Small Hermitian matrices, for use inside kernels.

A matrix is packed into (size, size) reals: for i <= j, `h[i, j]` is the real part of element (i, j), and for i < j,
`h[j, i]` is its imaginary part. A complex vector is (2, size): real parts, then imaginary parts.
Kernels get `size` as the length of a tuple, which makes it a constant, so that these loops unroll.
"""

from unbabble.dsp.kernels.compiled import inlined
from unbabble.dsp.kernels.lanes import Lanes, larger, splat


@inlined
def clear(h: Lanes, size: int) -> None:
    for i in range(size):
        for j in range(size):
            h[i, j] = splat(0.0)


@inlined
def add(h: Lanes, weight: Lanes, other: Lanes, size: int) -> None:
    """h += weight * other."""
    for i in range(size):
        for j in range(size):
            h[i, j] += weight * other[i, j]


@inlined
def trace(h: Lanes, size: int) -> Lanes:
    total = h[0, 0]
    for i in range(1, size):
        total += h[i, i]
    return total


@inlined
def inner(first: Lanes, second: Lanes, size: int) -> Lanes:
    """The trace of the product."""
    diagonal = real = imaginary = splat(0.0)
    for i in range(size):
        diagonal += first[i, i] * second[i, i]
        for j in range(i):
            real += first[j, i] * second[j, i]
            imaginary += first[i, j] * second[i, j]
    return diagonal + 2.0 * (real + imaginary)


@inlined
def outer(x: Lanes, out: Lanes, size: int) -> None:
    """out = x xᴴ."""
    for i in range(size):
        out[i, i] = x[0, i] * x[0, i] + x[1, i] * x[1, i]
        for j in range(i):
            out[j, i] = x[0, j] * x[0, i] + x[1, j] * x[1, i]
            out[i, j] = x[1, j] * x[0, i] - x[0, j] * x[1, i]


@inlined
def dot(x: Lanes, y: Lanes, size: int) -> tuple[Lanes, Lanes]:
    """The real and imaginary parts of xᴴ y."""
    real = imaginary = splat(0.0)
    for i in range(size):
        real += x[0, i] * y[0, i] + x[1, i] * y[1, i]
        imaginary += x[0, i] * y[1, i] - x[1, i] * y[0, i]
    return real, imaginary


@inlined
def times(h: Lanes, x: Lanes, out: Lanes, size: int) -> None:
    """out = h x."""
    for i in range(size):
        real, imaginary = h[i, i] * x[0, i], h[i, i] * x[1, i]
        for j in range(size):
            if j != i:
                a, b = (h[i, j], h[j, i]) if i < j else (h[j, i], -h[i, j])
                real += a * x[0, j] - b * x[1, j]
                imaginary += a * x[1, j] + b * x[0, j]
        out[0, i], out[1, i] = real, imaginary


@inlined
def column(h: Lanes, k: int, out: Lanes, size: int) -> None:
    """Unpack column k."""
    for i in range(size):
        out[0, i], out[1, i] = (h[i, k], h[k, i]) if i < k else (h[k, i], -h[i, k])
    out[1, k] = splat(0.0)


@inlined
def invert(h: Lanes, work: Lanes, size: int) -> Lanes:
    """Invert a positive definite matrix in place by the sweep operator, and return its determinant."""
    determinant = splat(1.0)
    for k in range(size):
        pivot = larger(h[k, k], splat(1e-12))
        determinant *= pivot
        scale = 1.0 / pivot
        column(h, k, work, size)
        for i in range(size):
            a, b = work[0, i] * scale, work[1, i] * scale
            h[i, i] -= a * work[0, i] + b * work[1, i]
            for j in range(size):
                if j > i:
                    h[i, j] -= a * work[0, j] + b * work[1, j]
                    h[j, i] -= b * work[0, j] - a * work[1, j]
        for i in range(size):
            a, b = work[0, i] * scale, work[1, i] * scale
            if i < k:
                h[i, k], h[k, i] = a, b
            else:
                h[k, i], h[i, k] = a, -b
        h[k, k] = -scale
    for i in range(size):
        for j in range(size):
            h[i, j] = -h[i, j]
    return determinant
