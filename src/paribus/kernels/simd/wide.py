"""Vector instructions spelled out, for loops that the compiler would not vectorise.

Their widths are fixed, whatever the processor's, so that they round alike on all.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from .emitting import F64, I32, I64, builtin, instruction, load, spread

DOT_WIDTH = 16
POINTS_AT_ONCE = 8


@instruction
def dot(_: Any, a: Any, b: Any, size: Any) -> Any:
    """The sum of `a[i] * b[i]`, for a `size` that is a multiple of `DOT_WIDTH`."""

    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        totals = cgutils.alloca_once_value(builder, spread(builder, F64(0), DOT_WIDTH))
        with cgutils.for_range_slice(builder, I64(0), args[2], I64(DOT_WIDTH)) as (at, _):
            left, right = (load(builder, each, DOT_WIDTH, at) for each in args[:2])
            builder.store(builder.fadd(builder.load(totals), builder.fmul(left, right)), totals)
        lanes = [builder.extract_element(builder.load(totals), I32(lane)) for lane in range(DOT_WIDTH)]
        while (half := len(lanes) // 2) > 0:
            lanes = list(map(builder.fadd, lanes[:half], lanes[half:]))
        return lanes[0]

    return types.float64(a, b, types.int64), emit


@instruction
def points_within(_: Any, points: Any, stride: Any, centre: Any, wrap: Any, limit: Any) -> Any:
    """A bit for each of `POINTS_AT_ONCE` points whose squared distance from `centre` is at most `limit`.

    The points' coordinates lie `stride` apart. Space repeats every `wrap`, unless that is None.
    """
    wraps = wrap != types.none

    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        total = None
        for axis, own in enumerate(cgutils.unpack_tuple(builder, args[2])):
            theirs = load(builder, args[0], POINTS_AT_ONCE, builder.mul(args[1], I64(axis)))
            gap = builder.fsub(theirs, spread(builder, own, POINTS_AT_ONCE))
            if wraps:
                gap = builtin(builder, "fabs", gap)
                other_way = builder.fsub(spread(builder, args[3], POINTS_AT_ONCE), gap)
                gap = builder.select(builder.fcmp_ordered("<", other_way, gap), other_way, gap)
            square = builder.fmul(gap, gap)
            total = square if total is None else builder.fadd(total, square)
        inside = builder.fcmp_ordered("<=", total, spread(builder, args[4], POINTS_AT_ONCE))
        return builder.zext(builder.bitcast(inside, ir.IntType(POINTS_AT_ONCE)), I64)

    return types.int64(points, types.int64, centre, wrap, types.float64), emit


@instruction
def eight_polynomials(_: Any, x: Any, terms: Any) -> Any:
    """The values at `x` of the columns of an 8 by 8 table, whose first row has the lowest power."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        rows, x = [load(builder, args[1], 8, 8 * row) for row in range(8)], spread(builder, args[0], 8)
        total = rows.pop()
        while rows:
            total = builtin(builder, "fma", total, x, rows.pop())
        values = [builder.extract_element(total, I32(column)) for column in range(8)]
        return context.make_tuple(builder, signature.return_type, values)

    return types.UniTuple(types.float64, 8)(types.float64, terms), emit


@instruction
def short_fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """`a*b + c` in single precision, of which a vector holds twice as many."""
    return types.float32(*[types.float32] * 3), lambda _, builder, __, args: builder.fma(*args)


@instruction
def blend(_: Any, condition: Any, then: Any, otherwise: Any) -> Any:
    """A choice of floats, for `x[i] = blend(c, y, x[i])`.

    Adding zero to the old value keeps the compiler from making that a masked store, which AMD's processors do slowly.
    """

    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        return builder.select(args[0], args[1], builder.fadd(args[2], args[2].type(0)))

    return then(types.boolean, then, then), emit


def _interleaving(vectors: int) -> Any:
    """An instruction for a function's last line: run its loops so many vectors at a time.

    A long chain of dependent operations, as in a polynomial, otherwise leaves most of the processor idle.
    """

    def emit(_: Any, builder: Any, *__: Any) -> None:
        module, earlier = builder.module, set()
        hint = module.add_metadata(["llvm.loop.interleave.count", I32(vectors)])
        for block in builder.function.blocks:
            jump = block.terminator
            if isinstance(jump, ir.Branch) and jump.operands[0] in earlier:
                loop = ir.MDValue(module, [], name=str(len(module.metadata)))
                loop.operands = loop, hint
                jump.set_metadata("llvm.loop", loop)
            earlier.add(block)

    return instruction(lambda _: (types.void(), emit))


interleave_by_two, interleave_by_four = _interleaving(2), _interleaving(4)
