"""The language's operators and functions, applied to each lane of a tile.

Truth is 1 or 0, and missing is NaN. Any number but 0 counts as true.
"""

import math
from collections.abc import Callable

import numpy as np

from ... import rounding
from ..compile.jit import Floats, Ints, Kernel, scalar
from ..simd.machine import fma, from_bits, polynomial, to_bits
from ..simd.wide import interleave_by_four
from ..tape.control import COUNT, tile_of_floats
from . import elementary

_SMALL_RISK = 1 / 64
_LOG_SERIES = tuple(1 / k for k in range(1, 10))

each_lane: Callable[..., float]  # bound, for each kernel, to the function that it applies


def _unary(part: Ints, out: Floats, a: Floats) -> None:
    for i in range(part[COUNT]):
        out[i] = each_lane(a[i])  # noqa: F821
    interleave_by_four()


def _binary(part: Ints, out: Floats, a: Floats, b: Floats) -> None:
    for i in range(part[COUNT]):
        out[i] = each_lane(a[i], b[i])  # noqa: F821
    interleave_by_four()


def _ternary(part: Ints, out: Floats, a: Floats, b: Floats, c: Floats) -> None:
    for i in range(part[COUNT]):
        out[i] = each_lane(a[i], b[i], c[i])  # noqa: F821


def lanewise(function: Callable[..., float]) -> Kernel:
    """The kernel that applies a function of one, two or three numbers to every lane."""
    loop = (_unary, _binary, _ternary)[function.__code__.co_argcount - 1]
    return Kernel(loop, calls=scalar(function))


def _unary_twice(part: Ints, out: Floats, a: Floats) -> None:
    unsolved = 0
    for i in range(part[COUNT]):
        out[i] = each_lane(a[i], True)  # noqa: F821
        unsolved += out[i] != out[i]
    for i in range(part[COUNT] if unsolved else 0):
        if out[i] != out[i]:
            out[i] = each_lane(a[i], False)  # noqa: F821


def _binary_twice(part: Ints, out: Floats, a: Floats, b: Floats) -> None:
    unsolved = 0
    for i in range(part[COUNT]):
        out[i] = each_lane(a[i], b[i], True)  # noqa: F821
        unsolved += out[i] != out[i]
    for i in range(part[COUNT] if unsolved else 0):
        if out[i] != out[i]:
            out[i] = each_lane(a[i], b[i], False)  # noqa: F821


def _quick_or_general(function: Callable[..., float]) -> Kernel:
    """`lanewise`, for a function with a `quick` form that vectorises, and gives NaN where it does not apply."""
    return Kernel((_unary_twice, _binary_twice)[function.__code__.co_argcount - 2], calls=scalar(function))


@scalar
def _quotient(a: float, b: float) -> float:
    """The floor of the exact `a / b`; NaN if it is huge, or `b` is infinite."""
    rounded = np.floor(a / b)
    left = fma(-rounded, b, a)
    exact = rounded - 1.0 if left * math.copysign(1.0, b) < 0 else rounded
    return exact if (abs(rounded) < 2.0**50) & (left == left) else math.nan


@scalar
def _divides(a: float, b: float) -> bool:
    """Whether `a` is a multiple of `b` but for rounding. It is `a` that is judged, so a long id keeps its digits."""
    return abs(fma(-np.rint(a / b), b, a)) <= min(rounding.leeway(a), rounding.MOST_LEEWAY * abs(b))


@scalar
def _unless_missing(truth: bool, a: float, b: float) -> float:
    return math.nan if (a != a) | (b != b) else 1.0 if truth else 0.0


leeway = lanewise(rounding.leeway)
nearly_whole = lanewise(rounding.nearly_whole)
into_range = lanewise(rounding.into_range)


@lanewise
def add(a: float, b: float) -> float:
    return a + b


@lanewise
def subtract(a: float, b: float) -> float:
    return a - b


@lanewise
def multiply(a: float, b: float) -> float:
    return a * b


@lanewise
def divide(a: float, b: float) -> float:
    return a / b


@lanewise
def settled(total: float, term: float) -> float:
    """A sum, or zero if its terms cancel but for rounding."""
    return 0.0 if abs(total) < rounding.leeway(term) else total


@lanewise
def whole_quotient(a: float, b: float) -> float:
    """`a / b`, made whole if `a` is a multiple of `b` but for rounding."""
    return np.rint(a / b) if _divides(a, b) else a / b


@_quick_or_general
def floor_divide(a: float, b: float, quick: bool) -> float:
    if quick:
        return np.rint(a / b) if _divides(a, b) else _quotient(a, b)
    left = np.fmod(a, b)
    whole = (a - left) / b - (1.0 if (left < 0 if b > 0 else left > 0) else 0.0)
    nearest = np.floor(whole) + (1.0 if whole - np.floor(whole) > 0.5 else 0.0)
    return a / b if b == 0 else math.copysign(nearest, a / b)


@_quick_or_general
def remainder(a: float, b: float, quick: bool) -> float:
    left = fma(-_quotient(a, b), b, a) if quick else np.remainder(a, b)
    return math.copysign(0.0 if _divides(a, b) else left, b)


@Kernel
def power(part: Ints, out: Floats, a: Floats, b: Floats) -> None:
    count, highs, rests, unsolved = part[COUNT], tile_of_floats(), tile_of_floats(), 0
    for i in range(count):
        highs[i], rests[i] = elementary.long_log(a[i])
    for i in range(count):
        out[i] = elementary.exp_of_product(b[i], highs[i], rests[i]) if elementary.is_normal(a[i]) else math.nan
        unsolved += out[i] != out[i]
    for i in range(count if unsolved else 0):
        if out[i] != out[i]:
            out[i] = math.nan if (a[i] != a[i]) | (b[i] != b[i]) else a[i] ** b[i]
    interleave_by_four()


@lanewise
def equal(a: float, b: float) -> float:
    return _unless_missing(a == b, a, b)


@lanewise
def less(a: float, b: float) -> float:
    return _unless_missing(a < b, a, b)


@lanewise
def at_most(a: float, b: float) -> float:
    return _unless_missing(a <= b, a, b)


@lanewise
def both(a: float, b: float) -> float:
    return 0.0 if (a == 0) | (b == 0) else _unless_missing(True, a, b)


@lanewise
def either(a: float, b: float) -> float:
    return 1.0 if (abs(a) > 0) | (abs(b) > 0) else _unless_missing(False, a, b)


@lanewise
def holds(a: float) -> float:
    return 1.0 if abs(a) > 0 else 0.0


@lanewise
def is_missing(a: float) -> float:
    return 1.0 if a != a else 0.0


@lanewise
def within(x: float, low: float, high: float) -> float:
    """False, not missing, for a missing `x`."""
    return 1.0 if (low <= x) & (x <= high) else 0.0


@lanewise
def select(condition: float, then: float, otherwise: float) -> float:
    return math.nan if condition != condition else then if condition != 0 else otherwise


@lanewise
def minimum(a: float, b: float) -> float:
    return a if (a < b) | (a != a) else b


@lanewise
def maximum(a: float, b: float) -> float:
    return a if (a > b) | (a != a) else b


@lanewise
def absolute(x: float) -> float:
    return abs(x)


@lanewise
def floor(x: float) -> float:
    return np.floor(x)


@lanewise
def ceil(x: float) -> float:
    return np.ceil(x)


@lanewise
def rint(x: float) -> float:
    return np.rint(x)


@lanewise
def sqrt(x: float) -> float:
    return math.sqrt(x)


@lanewise
def exp(x: float) -> float:
    return elementary.exp(x)


@Kernel
def log(part: Ints, out: Floats, x: Floats) -> None:
    logs(part[COUNT], out, x)


@scalar
def logs(count: int, out: Floats, x: Floats) -> None:
    """Zero, infinity and the like double the cost, so a tile without them is spared it."""
    ordinary = 0
    for i in range(count):
        ordinary += elementary.is_normal(x[i])
    if ordinary == count:
        for i in range(count):
            out[i] = elementary.log_of_normal(x[i])
    else:
        for i in range(count):
            out[i] = elementary.log(x[i])
    interleave_by_four()


@Kernel
def log1p(part: Ints, out: Floats, x: Floats) -> None:
    count, rounded = part[COUNT], tile_of_floats()
    for i in range(count):
        rounded[i] = 1.0 + x[i]
    logs(count, out, rounded)
    for i in range(count):
        out[i] += (x[i] - (rounded[i] - 1.0)) / rounded[i] if (rounded[i] > 0) & (rounded[i] < 2) else 0.0


@lanewise
def expm1(x: float) -> float:
    return elementary.expm1(x)


@lanewise
def expit(x: float) -> float:
    return 1.0 / (1.0 + elementary.exp(-x))


@Kernel
def cumulative_hazard(part: Ints, out: Floats, p: Floats, q: Floats) -> None:
    """`-log(1 - p)`, where `q` is `1 - p` as nearly as a float can hold it. Accurate in both tails.

    A step's risks are mostly small, and then a short series spares the logarithm. One over 1 by rounding is certain.
    """
    count, small, of_q = part[COUNT], 0, tile_of_floats()
    for i in range(count):
        out[i] = p[i] * polynomial(p[i], _LOG_SERIES)
        small += abs(p[i]) < _SMALL_RISK
    if small < count:
        logs(count, of_q, q)
        for i in range(count):
            lost = (p[i] - (1.0 - q[i])) / q[i] if p[i] < 0.5 else 0.0
            out[i] = out[i] if abs(p[i]) < _SMALL_RISK else math.inf if q[i] < 0 else lost - of_q[i]
    interleave_by_four()


@_quick_or_general
def sin(x: float, quick: bool) -> float:
    return elementary.sin(x, 0) if quick else math.sin(x)


@_quick_or_general
def cos(x: float, quick: bool) -> float:
    return elementary.sin(x, 1) if quick else math.cos(x)


@lanewise
def ndtr(x: float) -> float:
    return elementary.normal_cdf(x)


@lanewise
def to_key(x: float) -> float:
    """The 64 bits that stand for a number in a noise key: the integer if it is one, else its own bits."""
    return from_bits(int(x) if (x == np.floor(x)) & (abs(x) < 2.0**63) else to_bits(x))


@lanewise
def from_key(key: float) -> float:
    return float(to_bits(key))
