"""All that touches numba's internals: the decorators and their cache, vectors, dense layers and small solvers."""
