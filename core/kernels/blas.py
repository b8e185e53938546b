"""Large matrix products for programs, by SciPy's BLAS.

BLAS's own threads spin while they wait for each other, which makes a product several times slower than on
one thread as soon as another process takes a core. So a run holds BLAS to one thread, and a product is cut
into one block for each of the run's threads. A block's sums are the same whichever thread takes it.
"""

from itertools import pairwise

import numpy as np
from numba.extending import get_cython_function_address

from .parallel import THREADS, side_by_side
from .program import Call, Foreign

_ALIGNMENT = 16
"""Blocks start at multiples of this, so that they fill whole vectors and share no cache line."""


def product(a: np.ndarray, b: np.ndarray, out: np.ndarray) -> Call:
    """Return the call that sets the float32 `out` to a @ b. `a` and `b` may be the `.T` of an array."""
    size, threads = max(out.shape), THREADS.get()
    edges = {size * i // threads // _ALIGNMENT * _ALIGNMENT for i in range(threads)}
    blocks = [slice(*ends) for ends in pairwise([*sorted(edges), size])]
    if size == len(out):
        return side_by_side([_gemm(a[block], b, out[block]) for block in blocks])
    return side_by_side([_gemm(a, b[:, block], out[:, block]) for block in blocks])


def _gemm(a: np.ndarray, b: np.ndarray, out: np.ndarray) -> Call:
    """BLAS reads matrices column by column, so it is asked for out.T = b.T @ a.T."""
    assert a.dtype == b.dtype == out.dtype == np.float32
    (a_order, a_step), (b_order, b_step), (out_order, out_step) = map(_layout, (a, b, out))
    assert out_order == b"N"
    sizes = (np.array(size, np.int32) for size in (b.shape[1], *a.shape))
    one, zero = np.ones((), np.float32), np.zeros((), np.float32)
    sgemm = get_cython_function_address("scipy.linalg.cython_blas", "sgemm")
    return Foreign(sgemm, b_order, a_order, *sizes, one, b, b_step, a, a_step, zero, out, out_step)


def _layout(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return BLAS's letter for a matrix that lies by rows or by columns, and the step between those."""
    (rows, columns), (down, across) = matrix.shape, (step // matrix.itemsize for step in matrix.strides)
    if columns == 1 or (across == 1 and (rows == 1 or down >= columns)):
        return np.array(b"N"), np.array(max(down, columns), np.int32)
    assert rows == 1 or down == 1
    return np.array(b"T"), np.array(max(across, rows), np.int32)
