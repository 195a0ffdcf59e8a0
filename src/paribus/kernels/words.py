"""Vector instructions on the 64 rows that one word of a mask stands for."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from .machine import _load_vector, _repeat

_I64, _F64 = ir.IntType(64), ir.DoubleType()
_AT_ONCE = 4
_instruction: Callable[[Callable[..., Any]], Any] = intrinsic


def _store(builder: Any, values: Any, pointer: Any) -> None:
    builder.store(values, builder.bitcast(pointer, values.type.as_pointer()), align=1)


@_instruction
def fill_64(_: Any, cells: Any, bits: Any, value: Any) -> Any:
    """Write a whole number into the cells whose bits are set."""

    def emit(_: Any, builder: Any, __: Any, args: Any) -> None:
        vector = ir.VectorType(ir.IntType(cells.dtype.bitwidth), 64)
        chosen = builder.bitcast(args[1], ir.VectorType(ir.IntType(1), 64))
        before = _load_vector(builder, args[0], vector)
        _store(builder, builder.select(chosen, _repeat(builder, args[2], vector), before), args[0])

    return types.void(cells, types.int64, types.int64), emit


@_instruction
def count_down_64(_: Any, left: Any, counts: Any, bits: Any) -> Any:
    """Where bits are set, take the counts off `left`. It gives those of the bits that fall below zero."""

    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        vector, passed = ir.VectorType(ir.IntType(32), 8), _I64(0)
        for first in range(0, 64, 8):
            if first % 32 == 0:
                half = _repeat(builder, builder.lshr(args[2], _I64(first)), vector)
            cells, theirs = (builder.gep(each, [_I64(first)]) for each in args[:2])
            on_top = builder.shl(half, vector([31 - first % 32 - lane for lane in range(8)]))
            taken = builder.and_(_load_vector(builder, theirs, vector), builder.ashr(on_top, vector([31] * 8)))
            _store(builder, after := builder.sub(_load_vector(builder, cells, vector), taken), cells)
            found = builder.bitcast(builder.icmp_signed("<", after, vector(None)), ir.IntType(8))
            passed = builder.or_(passed, builder.shl(builder.zext(found, _I64), _I64(first)))
        return builder.and_(passed, args[2])

    return types.int64(left, counts, types.int64), emit


@_instruction
def spend_64(_: Any, left: Any, amounts: Any, bits: Any) -> Any:
    """Where bits are set, `-abs(left) if left <= amount else left - amount`. It gives the bits of the former."""

    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        floats, words = ir.VectorType(_F64, _AT_ONCE), ir.VectorType(_I64, _AT_ONCE)
        absolute = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(floats, [floats]), f"llvm.fabs.v{_AT_ONCE}f64"
        )
        everywhere, passed = _repeat(builder, args[2], words), _I64(0)
        for first in range(0, 64, _AT_ONCE):
            cells = builder.gep(args[0], [_I64(first)])
            before = _load_vector(builder, cells, floats)
            amount = _load_vector(builder, builder.gep(args[1], [_I64(first)]), floats)
            on_top = builder.shl(everywhere, words([63 - first - lane for lane in range(_AT_ONCE)]))
            spent = builder.fcmp_ordered("<=", before, amount)
            after = builder.select(spent, builder.fneg(builder.call(absolute, [before])), builder.fsub(before, amount))
            _store(builder, builder.select(builder.icmp_signed("<", on_top, words(None)), after, before), cells)
            found = builder.zext(builder.bitcast(spent, ir.IntType(_AT_ONCE)), _I64)
            passed = builder.or_(passed, builder.shl(found, _I64(first)))
        return builder.and_(passed, args[2])

    return types.int64(left, amounts, types.int64), emit
