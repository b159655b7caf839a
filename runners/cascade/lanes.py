"""Sixteen float32 numbers as one value inside kernels.

The pair search tests a hadron against sixteen others at once and wants the outcome as a bit mask. Numba's
loop vectoriser cannot give that, so these few operations are emitted as LLVM vector instructions, which
compile to whatever the processor has. `+`, `-`, `*`, `/` and `<=` take lanes or numbers; `<=` gives the mask.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH = 16
_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)
_INT8, _INT32, _INT64 = ir.IntType(8), ir.IntType(32), ir.IntType(64)


class _LanesType(types.Type):
    pass


_LANES = _LanesType("Lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


def _repeat(builder: Any, value: Any, count: int) -> Any:
    single = builder.insert_element(ir.VectorType(value.type, count)(ir.Undefined), value, _INT32(0))
    return builder.shuffle_vector(single, single, ir.VectorType(_INT32, count)([0] * count))


def _define(function: Callable[..., Any], result: Any, emit: Callable[[Any, Any, Any], Any]) -> None:
    """Teach Numba `function` of two lanes, or of lanes and a number."""

    @type_callable(function)
    def _(context: Any) -> Any:
        return lambda left, right: result if _LANES in (left, right) else None

    @lower_builtin(function, _LanesType, _LanesType)
    @lower_builtin(function, _LanesType, types.Number)
    @lower_builtin(function, types.Number, _LanesType)
    def _(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        left, right = (
            value
            if kind == _LANES
            else _repeat(builder, context.cast(builder, value, kind, types.float32), WIDTH)
            for value, kind in zip(values, signature.args, strict=True)
        )
        return emit(builder, left, right)


def lesser(left: Any, right: Any) -> Any:
    """The smaller number in each lane."""
    return min(left, right)


def greater(left: Any, right: Any) -> Any:
    """The larger number in each lane."""
    return max(left, right)


def _mask(builder: Any, left: Any, right: Any) -> Any:
    return builder.zext(builder.bitcast(builder.fcmp_ordered("<=", left, right), ir.IntType(WIDTH)), _INT64)


_define(operator.add, _LANES, lambda builder, a, b: builder.fadd(a, b, flags=("contract",)))
_define(operator.sub, _LANES, lambda builder, a, b: builder.fsub(a, b, flags=("contract",)))
_define(operator.mul, _LANES, lambda builder, a, b: builder.fmul(a, b, flags=("contract",)))
_define(operator.truediv, _LANES, lambda builder, a, b: builder.fdiv(a, b))
_define(lesser, _LANES, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
_define(greater, _LANES, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
_define(operator.le, types.int64, _mask)


def _load(typing: Any, row: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(row)(context, builder, values[0]).data
        return builder.load(builder.bitcast(data, _VECTOR.as_pointer()), align=4)

    return (_LANES(row), emit) if row.dtype == types.float32 and row.layout == "C" else None


def _load_bytes(typing: Any, row: Any, place: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        words = ir.VectorType(_INT32, WIDTH)
        data = context.make_array(row)(context, builder, values[0]).data
        packed = builder.load(builder.bitcast(data, words.as_pointer()), align=4)
        shifted = builder.lshr(packed, _repeat(builder, builder.mul(values[1], _INT32(8)), WIDTH))
        return builder.sitofp(builder.and_(shifted, words([255] * WIDTH)), _VECTOR)

    return _LANES(row, types.int32), emit


def _append_lanes(typing: Any, found: Any, count: Any, mask: Any, base: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(found)(context, builder, values[0]).data
        size, bits, first = values[1:]
        places = b"".join(bytes(k for k in range(8) if byte >> k & 1).ljust(8) for byte in range(256))
        table = context.insert_unique_const(builder.module, "set_bits", cgutils.make_bytearray(places))
        table = builder.bitcast(table, ir.VectorType(_INT8, 8).as_pointer())
        for shift in range(0, WIDTH, 8):
            byte = builder.and_(builder.lshr(bits, _INT64(shift)), _INT64(255))
            eight = builder.zext(builder.load(builder.gep(table, [byte]), align=1), ir.VectorType(_INT32, 8))
            offset = _repeat(builder, builder.trunc(builder.add(first, _INT64(shift)), _INT32), 8)
            target = builder.bitcast(builder.gep(data, [size]), eight.type.as_pointer())
            builder.store(builder.add(eight, offset), target, align=4)
            size = builder.add(size, builder.ctpop(byte))
        return size

    return types.int64(found, types.int64, types.int64, types.int64), emit


def _lowest_lane(typing: Any, mask: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.cttz(values[0], cgutils.false_bit)

    return types.int64(types.int64), emit


load: Any = intrinsic(_load)
"""load(row): the lanes of a contiguous float32 array of `WIDTH` numbers."""
load_bytes: Any = intrinsic(_load_bytes)
"""load_bytes(row, place): byte 0, 1, 2 or 3 of each of `WIDTH` uint32 numbers, counted from the lowest."""
append_lanes: Any = intrinsic(_append_lanes)
"""append_lanes(found, count, mask, base): write base + k from found[count] on for each set bit k, without
branching, and return the new count. `found` is uint32 and needs `WIDTH` entries to spare."""
lowest_lane: Any = intrinsic(_lowest_lane)
"""lowest_lane(mask): the place of the lowest set bit."""
