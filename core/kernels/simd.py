"""Vectors of float32 for kernels: as many numbers as one of the processor's registers holds.

The compiler vectorises a plain loop only if that keeps the order of its sums, and then leaves a short row's
end to scalar code. A loop over `range(0, len(row), LANES)` with `load` and `store` has neither limit.
Vectors add, subtract and multiply with each other and with numbers.
"""

# pyright: reportArgumentType=false, reportAttributeAccessIssue=false, reportOptionalMemberAccess=false
# pyright: reportReturnType=false

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen, config
from numba.extending import lower_builtin, models, register_jitable, register_model, type_callable

from .jit import intrinsic

_FEATURES = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
LANES = 16 if "+avx512f" in _FEATURES else 8

Vector = Any
"""A vector, which exists only within a kernel."""

OVERHANG = 8 * LANES
"""How far past the end of an `aligned` array a kernel may read."""
_LINE = 16
"""The numbers in a cache line."""
VECTOR, _INT32, _INT64 = ir.VectorType(ir.FloatType(), LANES), ir.IntType(32), ir.IntType(64)
_LANE_NUMBERS = ir.VectorType(_INT32, LANES)


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__("Vector")


_vector = _VectorType()
register_model(_VectorType)(lambda manager, kind: models.PrimitiveModel(manager, kind, VECTOR))


def aligned(shape: tuple[int, ...]) -> np.ndarray:
    """Return float32 zeros that start on a cache line, and that `OVERHANG` more follow."""
    size = math.prod(shape)
    padded = np.zeros(size + _LINE + OVERHANG, np.float32)
    start = -padded.ctypes.data // 4 % _LINE
    return padded[start : start + size].reshape(shape)


def emit_broadcast(builder: ir.IRBuilder, number: ir.Value) -> ir.Value:
    single = builder.insert_element(ir.VectorType(number.type, LANES)(None), number, _INT32(0))
    return builder.shuffle_vector(single, single, _LANE_NUMBERS(None))


def emit_fma(builder: ir.IRBuilder, a: ir.Value, b: ir.Value, c: ir.Value) -> ir.Value:
    return _emit_call(builder, f"llvm.fmuladd.v{LANES}f32", VECTOR, a, b, c)


def emit_load(builder: ir.IRBuilder, start: ir.Value, count: Any = None, fill: Any = None) -> ir.Value:
    """Emit the reading of a vector, or of only its first `count` lanes."""
    pointer = builder.bitcast(start, VECTOR.as_pointer())
    if count is None:
        return builder.load(pointer, align=4)
    limit = emit_broadcast(builder, builder.trunc(count, _INT32))
    mask = builder.icmp_signed("<", _LANE_NUMBERS(list(range(LANES))), limit)
    return _emit_call(
        builder, f"llvm.masked.load.v{LANES}f32.p0", VECTOR, pointer, _INT32(4), mask, fill or VECTOR(None)
    )


def emit_store(builder: ir.IRBuilder, start: ir.Value, value: ir.Value, count: Any = None) -> None:
    """Emit the writing of a vector, or one by one of its first `count` lanes: AMD's masked store is slow."""
    if count is None:
        builder.store(value, builder.bitcast(start, VECTOR.as_pointer()), align=4)
        return
    done = builder.append_basic_block()
    for lane in range(LANES):
        builder.cbranch(
            builder.icmp_signed("<", _INT64(lane), count), write := builder.append_basic_block(), done
        )
        builder.position_at_end(write)
        builder.store(builder.extract_element(value, _INT32(lane)), builder.gep(start, [_INT64(lane)]))
    builder.branch(done)
    builder.position_at_end(done)


def emit_prefetch(builder: ir.IRBuilder, start: ir.Value) -> None:
    """Emit a request for the cache line after the one at `start`. It is harmless past an array's end."""
    line = builder.bitcast(builder.gep(start, [_INT64(_LINE)]), ir.IntType(8).as_pointer())
    for_reading, second_level, is_data = _INT32(0), _INT32(2), _INT32(1)
    _emit_call(builder, "llvm.prefetch.p0", ir.VoidType(), line, for_reading, second_level, is_data)


def _emit_call(builder: ir.IRBuilder, name: str, result: ir.Type, *values: ir.Value) -> ir.Value:
    signature = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), values)


def _as_vector(context: Any, builder: ir.IRBuilder, value: ir.Value, kind: types.Type) -> ir.Value:
    return (
        value
        if kind == _vector
        else emit_broadcast(builder, context.cast(builder, value, kind, types.float32))
    )


def _operation(emit: Callable[..., ir.Value], *kinds: types.Type, result: types.Type = _vector) -> Any:
    """Define an operation by `emit(builder, *vectors)`. An operand that is a number fills a vector."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        return emit(
            builder, *(_as_vector(context, builder, *each) for each in zip(values, kinds, strict=True))
        )

    return result(*kinds), generate


def _place(context: Any, builder: ir.IRBuilder, kind: types.Array, row: ir.Value, start: ir.Value) -> Any:
    """Emit the address of `row[start]`, how many numbers follow, and whether they fill a vector."""
    assert kind.dtype == types.float32 and kind.layout == "C"
    array = context.make_array(kind)(context, builder, row)
    left = builder.sub(array.nitems, start)
    return builder.gep(array.data, [start]), left, builder.icmp_signed(">=", left, _INT64(LANES))


def _loading(row: types.Array, *fill: types.Type) -> Any:
    def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        address, left, is_whole = _place(context, builder, row, *values[:2])
        result = cgutils.alloca_once(builder, VECTOR)
        with builder.if_else(is_whole, likely=True) as (whole, part):
            with whole:
                builder.store(emit_load(builder, address), result)
            with part:
                filler = _as_vector(context, builder, values[2], *fill) if fill else None
                builder.store(emit_load(builder, address, left, filler), result)
        return builder.load(result)

    return _vector(row, types.int64, *fill), generate


@intrinsic
def load(typing: Any, row: Any, start: Any) -> Any:
    """Read a vector from `row[start:]`, with zeros past the row's end."""
    return _loading(row)


@intrinsic
def load_or(typing: Any, row: Any, start: Any, fill: Any) -> Any:
    """Read a vector from `row[start:]`, with `fill` past the row's end."""
    return _loading(row, fill)


@intrinsic
def store(typing: Any, row: Any, start: Any, value: Any) -> Any:
    """Write as much of a vector to `row[start:]` as fits."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> None:
        address, left, is_whole = _place(context, builder, row, *values[:2])
        vector = _as_vector(context, builder, values[2], value)
        with builder.if_else(is_whole, likely=True) as (whole, part):
            with whole:
                emit_store(builder, address, vector)
            with part:
                emit_store(builder, address, vector, left)

    return types.void(row, types.int64, value), generate


@intrinsic
def full(typing: Any, number: Any) -> Any:
    """Return a vector with the number in every lane."""
    return _operation(lambda builder, vector: vector, number)


@intrinsic
def fma(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """Return a * b + c."""
    return _operation(emit_fma, a, b, c)


@intrinsic
def if_less(typing: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """Return `then` in the lanes where a < b, and `otherwise` in the rest, which include those with a NaN."""
    return _operation(_emit_if_less, a, b, then, otherwise)


def _emit_if_less(builder: ir.IRBuilder, a: ir.Value, b: ir.Value, *choices: ir.Value) -> ir.Value:
    return builder.select(builder.fcmp_ordered("<", a, b), *choices)


def _reduction(combine: Callable[..., ir.Value], kind: types.Type) -> Any:
    """Define an operation that combines a vector's halves until one number is left."""

    def emit(builder: ir.IRBuilder, vector: ir.Value) -> ir.Value:
        for halvings in range(1, LANES.bit_length()):
            partners = _LANE_NUMBERS([lane ^ (LANES >> halvings) for lane in range(LANES)])
            vector = combine(builder, vector, builder.shuffle_vector(vector, vector, partners))
        return builder.extract_element(vector, _INT32(0))

    return _operation(emit, kind, result=types.float32)


@intrinsic
def total(typing: Any, vector: Any) -> Any:
    return _reduction(ir.IRBuilder.fadd, vector)


@intrinsic
def largest(typing: Any, vector: Any) -> Any:
    return _reduction(lambda builder, a, b: _emit_if_less(builder, a, b, b, a), vector)


@intrinsic
def _as_exponent(typing: Any, vector: Any) -> Any:
    """Return the numbers whose exponent fields are the low bits of the given ones."""

    def emit(builder: ir.IRBuilder, vector: ir.Value) -> ir.Value:
        bits = builder.bitcast(vector, _LANE_NUMBERS)
        return builder.bitcast(builder.shl(bits, _LANE_NUMBERS([23] * LANES)), VECTOR)

    return _operation(emit, vector)


@intrinsic
def transpose_block(typing: Any, matrix: Any, top: Any, left: Any, out: Any) -> Any:
    """Copy the whole square of `LANES` rows and columns at `matrix[top, left]` to `out[left, top]`."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> None:
        def rows_at(kind: types.Array, value: ir.Value, i: ir.Value, j: ir.Value) -> list[ir.Value]:
            array = context.make_array(kind)(context, builder, value)
            corners = ([builder.add(i, _INT64(lane)), j] for lane in range(LANES))
            return [cgutils.get_item_pointer(context, builder, kind, array, corner) for corner in corners]

        rows = [emit_load(builder, start) for start in rows_at(matrix, values[0], values[1], values[2])]
        for bit in (2**power for power in range(LANES.bit_length() - 1)):  # Swap this bit of row and lane.
            low = _LANE_NUMBERS([LANES + lane - bit if lane & bit else lane for lane in range(LANES)])
            high = _LANE_NUMBERS([LANES + lane if lane & bit else lane + bit for lane in range(LANES)])
            rows = [
                builder.shuffle_vector(rows[i & ~bit], rows[i | bit], high if i & bit else low)
                for i in range(LANES)
            ]
        for start, row in zip(rows_at(out, values[3], values[2], values[1]), rows, strict=True):
            emit_store(builder, start, row)

    return types.void(matrix, types.int64, types.int64, out), generate


def _define(function: Callable[[Any, Any], Any], emit: Callable[..., ir.Value]) -> None:
    type_callable(function)(lambda context: lambda a, b: _vector if _vector in (a, b) else None)
    for kinds in ((_VectorType, _VectorType), (_VectorType, types.Number), (types.Number, _VectorType)):
        lower_builtin(function, *kinds)(
            lambda context, builder, signature, values: _operation(emit, *signature.args)[1](
                context, builder, signature, values
            )
        )


for _functions, _emit in {
    (operator.add, operator.iadd): ir.IRBuilder.fadd,
    (operator.sub, operator.isub): ir.IRBuilder.fsub,
    (operator.mul, operator.imul): ir.IRBuilder.fmul,
}.items():
    for _function in _functions:
        _define(_function, _emit)

_ROUNDER = 1.5 * 2**23 + 127
"""Adding this to a float32 rounds it to a whole number n, and leaves the exponent of 2**n in the low bits."""
_LN2_HIGH = 0.693359375
_LN2_LOW = math.log(2) - _LN2_HIGH
_LEAST_POWER = -60.0


@register_jitable
def exp(x: Vector) -> Vector:
    """Return exp(x) for x <= 0, as 2**n * exp(rest). It is 0 below -60, since denormals would be slow."""
    rounded = fma(x, 1 / math.log(2), _ROUNDER)
    n = rounded - _ROUNDER
    rest = fma(n, -_LN2_LOW, fma(n, -_LN2_HIGH, x))
    series = fma(fma(fma(rest, 1 / 720, 1 / 120), rest, 1 / 24), rest, 1 / 6)
    series = fma(fma(fma(series, rest, 1 / 2), rest, 1.0), rest, 1.0)
    return if_less(x, _LEAST_POWER, 0.0, series * _as_exponent(rounded))
