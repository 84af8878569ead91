"""Small Hermitian matrices, for use inside kernels.

A matrix is packed into (size, size) reals: for i <= j, `h[i, j]` is the real part of element (i, j), and for i < j,
`h[j, i]` is its imaginary part. A complex vector is (2, size): real parts, then imaginary parts.
A kernel that gets `size` as the length of a tuple has it as a constant, so that these loops unroll.
There are two solvers: `invert` where the inverse itself is wanted, and `factor` with `solve` for least squares.
"""

from unbabble.dsp.kernels.compiled import inlined
from unbabble.dsp.kernels.lanes import Lanes, larger, root, splat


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


@inlined
def factor(h: Lanes, loading: Lanes, size: int) -> None:
    """Cholesky's method in place: h + diag(loading) = uᴴ u. The diagonal gets the reciprocals of u's.

    No pivot can be less than its loading, and none is let to by rounding.
    """
    for k in range(size):
        pivot = h[k, k] + loading[k]
        for m in range(k):
            real, imaginary = h[m, k], h[k, m]
            for n in range(m):
                real -= h[n, m] * h[n, k] + h[m, n] * h[k, n]
                imaginary -= h[n, m] * h[k, n] - h[m, n] * h[n, k]
            real, imaginary = real * h[m, m], imaginary * h[m, m]
            h[m, k], h[k, m] = real, imaginary
            pivot -= real * real + imaginary * imaginary
        h[k, k] = 1 / root(larger(pivot, loading[k]))


@inlined
def solve(u: Lanes, x: Lanes, size: int) -> None:
    """x = h⁻¹ x, where `u` is what `factor` made of h."""
    for k in range(size):
        real, imaginary = x[0, k], x[1, k]
        for m in range(k):
            real -= u[m, k] * x[0, m] + u[k, m] * x[1, m]
            imaginary -= u[m, k] * x[1, m] - u[k, m] * x[0, m]
        x[0, k], x[1, k] = real * u[k, k], imaginary * u[k, k]
    for k in range(size - 1, -1, -1):
        real, imaginary = x[0, k], x[1, k]
        for m in range(k + 1, size):
            real -= u[k, m] * x[0, m] - u[m, k] * x[1, m]
            imaginary -= u[k, m] * x[1, m] + u[m, k] * x[0, m]
        x[0, k], x[1, k] = real * u[k, k], imaginary * u[k, k]
