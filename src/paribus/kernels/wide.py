"""Vector instructions spelled out, for loops that the compiler would not vectorise.

Their widths are fixed, whatever the processor's, so that they round alike on all.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

DOT_WIDTH = 16
POINTS_AT_ONCE = 8

_I32, _I64, _F64 = ir.IntType(32), ir.IntType(64), ir.DoubleType()
_instruction: Callable[[Callable[..., Any]], Any] = intrinsic


@_instruction
def dot(_: Any, a: Any, b: Any, size: Any) -> Any:
    """The sum of `a[i] * b[i]`, for a `size` that is a multiple of `DOT_WIDTH`."""

    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        totals = cgutils.alloca_once_value(builder, _spread(builder, _F64(0), DOT_WIDTH))
        with cgutils.for_range_slice(builder, _I64(0), args[2], _I64(DOT_WIDTH)) as (at, _):
            left, right = (_load(builder, each, at, DOT_WIDTH) for each in args[:2])
            builder.store(builder.fadd(builder.load(totals), builder.fmul(left, right)), totals)
        lanes = [builder.extract_element(builder.load(totals), _I32(lane)) for lane in range(DOT_WIDTH)]
        while (half := len(lanes) // 2) > 0:
            lanes = list(map(builder.fadd, lanes[:half], lanes[half:]))
        return lanes[0]

    return types.float64(a, b, types.int64), emit


@_instruction
def points_within(_: Any, points: Any, stride: Any, centre: Any, wrap: Any, limit: Any) -> Any:
    """A bit for each of `POINTS_AT_ONCE` points whose squared distance from `centre` is at most `limit`.

    The points' coordinates lie `stride` apart. Space repeats every `wrap`, unless that is None.
    """
    wraps = wrap != types.none

    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        total = None
        for axis, own in enumerate(cgutils.unpack_tuple(builder, args[2])):
            theirs = _load(builder, args[0], builder.mul(args[1], _I64(axis)), POINTS_AT_ONCE)
            gap = builder.fsub(theirs, _spread(builder, own, POINTS_AT_ONCE))
            if wraps:
                gap = _call(builder, "fabs", gap)
                other_way = builder.fsub(_spread(builder, args[3], POINTS_AT_ONCE), gap)
                gap = builder.select(builder.fcmp_ordered("<", other_way, gap), other_way, gap)
            square = builder.fmul(gap, gap)
            total = square if total is None else builder.fadd(total, square)
        inside = builder.fcmp_ordered("<=", total, _spread(builder, args[4], POINTS_AT_ONCE))
        return builder.zext(builder.bitcast(inside, ir.IntType(POINTS_AT_ONCE)), _I64)

    return types.int64(points, types.int64, centre, wrap, types.float64), emit


@_instruction
def eight_polynomials(_: Any, x: Any, terms: Any) -> Any:
    """The values at `x` of the columns of an 8 by 8 table, whose first row has the lowest power."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        rows, spread = [_load(builder, args[1], _I64(8 * row), 8) for row in range(8)], _spread(builder, args[0], 8)
        total = rows.pop()
        while rows:
            total = _call(builder, "fma", total, spread, rows.pop())
        values = [builder.extract_element(total, _I32(column)) for column in range(8)]
        return context.make_tuple(builder, signature.return_type, values)

    return types.UniTuple(types.float64, 8)(types.float64, terms), emit


def _interleaving(vectors: int) -> Any:
    """An instruction for a function's last line: run its loops so many vectors at a time.

    A long chain of dependent operations, as in a polynomial, otherwise leaves most of the processor idle.
    """

    def emit(_: Any, builder: Any, *__: Any) -> None:
        module, earlier = builder.module, set()
        hint = module.add_metadata(["llvm.loop.interleave.count", _I32(vectors)])
        for block in builder.function.blocks:
            jump = block.terminator
            if isinstance(jump, ir.Branch) and jump.operands[0] in earlier:
                loop = ir.MDValue(module, [], name=str(len(module.metadata)))
                loop.operands = loop, hint
                jump.set_metadata("llvm.loop", loop)
            earlier.add(block)

    return _instruction(lambda _: (types.void(), emit))


interleave_by_two, interleave_by_four = _interleaving(2), _interleaving(4)


def _call(builder: Any, name: str, *vectors: Any) -> Any:
    kind = vectors[0].type
    signature = ir.FunctionType(kind, [kind] * len(vectors))
    return builder.call(
        cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.v{kind.count}f64"), vectors
    )


def _load(builder: Any, pointer: Any, at: Any, width: int) -> Any:
    vector = ir.VectorType(_F64, width)
    return builder.load(builder.bitcast(builder.gep(pointer, [at]), vector.as_pointer()), align=1, typ=vector)


def _spread(builder: Any, value: Any, width: int) -> Any:
    one = builder.insert_element(ir.VectorType(_F64, width)(None), value, _I32(0))
    return builder.shuffle_vector(one, one, ir.VectorType(_I32, width)(None))
