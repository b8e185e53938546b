"""Matrix products. BLAS takes the large ones, but would spend much of a small one on packing its operands."""

# pyright: reportArgumentType=false, reportAttributeAccessIssue=false, reportOptionalMemberAccess=false

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from ....core.kernels import blas, simd
from ....core.kernels.jit import intrinsic, lean_kernel
from ....core.kernels.program import Call, Prefix
from ....core.kernels.simd import LANES, aligned, transpose_block

LARGE = 2**24
"""The multiply-adds from which BLAS is as fast as `_matmul`. It can also use several threads."""

_DEPTH = 128
"""How many terms of each sum are added at a time, so that the rows of `b` that they read stay in cache."""
_WORD = ir.IntType(64)


class Patches(NamedTuple):
    """The matrix whose entry (i, k) is `values[rows[i] + columns[k]]`, which is how a convolution reads."""

    values: np.ndarray
    rows: np.ndarray
    columns: np.ndarray

    @property
    def T(self) -> "Patches":
        return Patches(self.values, self.columns, self.rows)


def matmul(a: np.ndarray | Patches, b: np.ndarray, out: np.ndarray) -> list[Call]:
    """Return the calls that set `out` to a @ b. Each of `a` and `b` is contiguous, or the `.T` of such.

    Both must be part of an `aligned` array, since a tile reads whole vectors.
    """
    if isinstance(a, np.ndarray):
        if a.size * b.shape[1] >= LARGE:
            return [blas.product(a, b, out)]
        if a.flags.c_contiguous and not b.flags.c_contiguous and b.size > 2 * (a.size + out.size):
            return _transposed_product(a, b.T, out)
        if out.shape[1] <= LANES // 2 and len(out) >= 2 * LANES:  # Such short rows would leave lanes idle.
            out_t = aligned(out.shape[::-1])
            return [*matmul(b.T, a.T, out_t), Call(_transpose, out_t, out)]
        places = (
            np.arange(size) * (step // a.itemsize) for size, step in zip(a.shape, a.strides, strict=True)
        )
        a = Patches(a.ravel("K"), *places)
    if b.flags.c_contiguous:
        return [Call(_matmul, a.values, a.rows, a.columns, b, out)]
    copy = aligned(b.shape)
    return [Call(_transpose, b.T, copy), *matmul(a, copy, out)]


def _transposed_product(a: np.ndarray, b_t: np.ndarray, out: np.ndarray) -> list[Call]:
    """Compute a @ b as (b.T @ a.T).T, which spares transposing a large `b`.

    It leaves out the columns of `a` that are 0, as the gradient is for a unit that the batch left inactive.
    """
    a_t, out_t = aligned(a.shape[::-1]), aligned(out.shape[::-1])
    columns, count = np.zeros(len(a_t), np.int64), np.zeros((), np.int64)
    return [
        Call(_transpose, a, a_t),
        Call(_drop_zero_rows, a_t, columns, into=count),
        Call(_matmul, b_t.reshape(-1), np.arange(len(b_t)) * len(a_t), Prefix(columns, count), a_t, out_t),
        Call(_transpose, out_t, out),
    ]


@lean_kernel
def _drop_zero_rows(matrix: np.ndarray, kept: np.ndarray) -> int:
    """Pack the first row and all that are not zero at the top, and return their number.

    `kept` gets the place that each had before.
    """
    count = 0
    for i in range(len(matrix)):
        is_needed = i == 0
        for j in range(matrix.shape[1]):
            is_needed |= matrix[i, j] != 0
            matrix[count, j] = matrix[i, j]
        kept[count] = i
        count += is_needed
    return count


@lean_kernel
def _transpose(matrix: np.ndarray, out: np.ndarray) -> None:
    height, width = matrix.shape
    for j in range(0, width, LANES):
        for i in range(0, height, LANES):
            if i + LANES <= height and j + LANES <= width:
                transpose_block(matrix, i, j, out)
                continue
            for column in range(j, min(j + LANES, width)):
                for row in range(i, min(i + LANES, height)):
                    out[column, row] = matrix[row, column]


@lean_kernel
def _matmul(
    values: np.ndarray, rows: np.ndarray, columns: np.ndarray, b: np.ndarray, out: np.ndarray
) -> None:
    """Cover `out` with tiles of a shape that suits it, each of which keeps 8 to 12 vectors in registers."""
    a, (height, width) = (values, rows, columns), out.shape
    for k in range(0, len(columns), _DEPTH):
        terms = k, min(k + _DEPTH, len(columns))
        if width <= LANES:
            for i in range(0, height, 8):
                _tile(8, 1, a, b, out, i, 0, terms)
        elif height <= 2:
            for i in range(height):
                for j in range(0, width, 8 * LANES):
                    _tile(1, 8, a, b, out, i, j, terms)
        else:
            for i in range(0, height, 6):
                for j in range(0, width, 2 * LANES):
                    if height - i > 2:
                        _tile(6, 2, a, b, out, i, j, terms)
                    elif j % (4 * LANES) == 0:
                        _tile(2, 4, a, b, out, i, j, terms)


@intrinsic
def _tile(
    typing: Any, height: Any, vectors: Any, a: Any, b: Any, out: Any, top: Any, left: Any, terms: Any
) -> Any:
    """For k in the range `terms`, add a[i, k] * b[k, j] to a tile of `out`. The range from 0 starts at zero.

    The tile has `height` rows from `top`, and `vectors` vectors from `left`. Python's loops over those write
    out one instruction for each. A row past the matrix's end repeats the last, and a column is not stored.
    """

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        *_, a_value, b_value, out_value, top, left, terms = arguments
        arrays = zip((*a, b, out), (*cgutils.unpack_tuple(builder, a_value), b_value, out_value), strict=True)
        values, rows, columns, right, result = (
            context.make_array(kind)(context, builder, each) for kind, each in arrays
        )
        (first, stop), (count, width) = (
            cgutils.unpack_tuple(builder, each) for each in (terms, result.shape)
        )
        last = builder.sub(count, _WORD(1))
        wanted = [builder.add(top, _WORD(i)) for i in range(height.literal_value)]
        tops = [builder.select(builder.icmp_signed("<", i, last), i, last) for i in wanted]
        lefts = [builder.add(left, _WORD(LANES * j)) for j in range(vectors.literal_value)]
        starts = [builder.gep(values.data, [builder.load(builder.gep(rows.data, [i]))]) for i in tops]

        def address(matrix: Any, i: ir.Value, j: ir.Value) -> ir.Value:
            return builder.gep(matrix.data, [builder.add(builder.mul(i, width), j)])

        def compute(counts: list[Any]) -> None:
            sums = [[cgutils.alloca_once_value(builder, simd.VECTOR(None)) for _ in lefts] for _ in tops]
            places = [
                (each, address(result, i, j), lanes)
                for i, row in zip(tops, sums, strict=True)
                for each, j, lanes in zip(row, lefts, counts, strict=True)
            ]
            with builder.if_then(builder.icmp_signed(">", first, _WORD(0))):
                for each, place, lanes in places:
                    builder.store(simd.emit_load(builder, place, lanes), each)
            with cgutils.for_range(builder, stop, first) as (k, _):
                column = builder.load(builder.gep(columns.data, [k]))
                ys = [simd.emit_load(builder, address(right, k, j)) for j in lefts]
                simd.emit_prefetch(builder, address(right, k, lefts[-1]))  # The next tile will read it.
                for start, row in zip(starts, sums, strict=True):
                    x = simd.emit_broadcast(builder, builder.load(builder.gep(start, [column])))
                    for y, each in zip(ys, row, strict=True):
                        builder.store(simd.emit_fma(builder, x, y, builder.load(each)), each)
            for each, place, lanes in places:
                simd.emit_store(builder, place, builder.load(each), lanes)

        fits = builder.icmp_signed("<=", builder.add(lefts[-1], _WORD(LANES)), width)
        with builder.if_else(fits) as (whole, part):
            with whole:
                compute([None] * len(lefts))
            with part:
                compute([builder.sub(width, j) for j in lefts])

    return types.void(height, vectors, a, b, out, types.int64, types.int64, terms), generate
