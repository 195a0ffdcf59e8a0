"""Values that depend on unknown coefficients. Whatever does not is computed at once, as an array.

A sum of coefficients times columns stays `Linear` for as long as it can, and then enters a `Formula` as
one predictor. So a row's likelihood is a function of a few predictors, however many coefficients there are.
"""

from collections.abc import Callable, Iterable
from functools import cached_property, partial, reduce
from typing import Any

import numpy as np

from ..distributions import ARRAYS
from ..distributions.operations import Value
from ..kernels.maths.lanes import LANE_KERNELS

__all__ = [
    "SPELT_OUT",
    "TRACE",
    "Formula",
    "Linear",
    "Symbol",
    "compute",
    "in_postorder",
    "sealed",
    "shares",
    "spoiled",
]

_IN_NUMPY = frozenset({"add", "subtract", "multiply", "divide", "absolute", "floor", "ceil", "sqrt"})


class Symbol:
    __slots__ = ()
    __array_ufunc__ = None  # so that an array on the left defers to our operators

    def __add__(self, other: Value) -> Value:
        return TRACE.make("add", self, other)

    def __sub__(self, other: Value) -> Value:
        return TRACE.make("subtract", self, other)

    def __rsub__(self, other: Value) -> Value:
        return TRACE.make("subtract", other, self)

    def __mul__(self, other: Value) -> Value:
        return TRACE.make("multiply", self, other)

    def __truediv__(self, other: Value) -> Value:
        return TRACE.make("divide", self, other)

    def __rtruediv__(self, other: Value) -> Value:
        return TRACE.make("divide", other, self)

    def __neg__(self) -> Value:
        return self * -1.0

    __radd__, __rmul__ = __add__, __mul__


class Linear(Symbol):
    """`offset`, plus each unknown times its column. An unknown is named by where its `?` stands."""

    def __init__(self, columns: dict[int, Value], offset: Value = 0.0) -> None:
        self.columns, self.offset = columns, offset

    @cached_property
    def predictor(self) -> "Formula":
        return Formula("predictor", (), self)


class Formula(Symbol):
    """An operation of `compute` on symbols and arrays; a `predictor`, which stands for its `linear`; or a `column`."""

    __slots__ = "args", "linear", "op"

    def __init__(self, op: Any, args: tuple[Value, ...], linear: Linear | None = None) -> None:
        self.op, self.args, self.linear = op, args, linear


def compute(op: Any, *values: Value) -> Value:
    """A function of arrays, or one that is named, with the language's rules for missing values."""
    if callable(op):
        return ARRAYS.apply(op, *values)
    if op in ("require", "log_share"):
        return SPELT_OUT[op](*values)
    return ARRAYS.make(op, *values) if op in LANE_KERNELS and op not in _IN_NUMPY else getattr(ARRAYS, op)(*values)


def shares(chosen: Value, *scores: Value) -> tuple[Value, list[Value], Value]:
    """The log of the softmax of `scores` at the position `chosen`; and each one's odds, with their sum."""
    top = reduce(TRACE.maximum, scores)
    gaps = [each - top for each in scores]
    odds, own = list(map(TRACE.exp, gaps)), gaps[0]
    for position, gap in enumerate(gaps[1:], 1):
        own = TRACE.select(TRACE.equal(chosen, float(position)), gap, own)
    total = reduce(TRACE.add, odds)
    return own - TRACE.log(total), odds, total


def sealed(value: Value) -> Value:
    return value.predictor if isinstance(value, Linear) else value


class _Trace:
    """The `Operations` that builds symbols."""

    def __getattr__(self, name: str) -> Callable[..., Value]:
        return vars(self).setdefault(name, partial(self.make, name))

    def apply(self, function: Callable[..., Any], *arguments: Value) -> Value:
        return self.make(function, *arguments)

    def literal(self, value: Value) -> None:
        return None

    def make(self, op: Any, *arguments: Value, extra: Any = None) -> Value:
        first, last = arguments[0], arguments[-1]
        if op == "select" and not isinstance(first, Symbol):
            for truth, branch in ((1, arguments[1]), (0, arguments[2])):
                if np.equal(first, truth).all():
                    return branch
        if op in ("settled", "into_range") and isinstance(first, Symbol):  # they only take rounding away
            return first
        kinds = set(map(type, arguments))
        if Formula not in kinds and Linear not in kinds:
            return compute(op, *arguments) if extra is None else ARRAYS.make(op, *arguments, extra=extra)
        if op in ("log", "xlogy") and isinstance(last, Formula):  # an `exp` might underflow, and is slow to undo
            if last.op == "exp":
                return last.args[0] if op == "log" else first * last.args[0]
            if last.op == "divide" and getattr(last.args[1], "op", None) == "exp":
                return self.make(op, *arguments[:-1], last.args[0]) - self.make(op, *arguments[:-1], last.args[1])
        if Linear not in kinds:
            return Formula(op, arguments)
        linear = None if Formula in kinds else _linear(op, arguments)
        return linear or Formula(op, tuple(map(sealed, arguments)))


TRACE = _Trace()

# Functions in terms of lane kernels. `require` is a log density, which arguments out of range make NaN.
SPELT_OUT: dict[str, Any] = {
    "require": lambda value, valid: TRACE.select(valid, value, np.nan),
    "log_share": lambda *values: shares(*values)[0],
    "xlogy": lambda x, y: TRACE.select(x, x * TRACE.log(y), 0.0),
    "logaddexp": lambda a, b: TRACE.maximum(a, b) + TRACE.log(1 + TRACE.exp(-TRACE.absolute(a - b))),
}


def in_postorder(*roots: Formula) -> list[Formula]:
    """The formulas under `roots`, each after its arguments."""
    done: dict[Formula, None] = {}
    stack = [(root, False) for root in roots]
    while stack:
        node, expanded = stack.pop()
        if expanded:
            done[node] = None
        elif node not in done:
            stack.append((node, True))
            for arg in node.args[::-1]:
                if type(arg) is Formula and arg not in done:
                    stack.append((arg, False))
    return list(done)


def spoiled(value: Value, formulas: Iterable[Formula]) -> Value:
    """The rows in which a value is NaN whatever the coefficients, or has an infinite column. False for none."""
    found: dict[int, Value] = {}

    def of(each: Value) -> Value:
        if id(each) not in found:
            found[id(each)] = each != each if isinstance(each, float) else _any_of([np.isnan(each)])
        return found[id(each)]

    for node in formulas:
        parts = [of(arg) for arg in node.args]
        if node.linear:
            parts = [~np.isfinite(each) for each in (*node.linear.columns.values(), node.linear.offset)]
        elif node.op == "select" and not isinstance(node.args[0], Formula) and _any_of(parts[1:]) is not False:
            parts = [parts[0], np.where(node.args[0] != 0, parts[1], parts[2])]
        found[id(node)] = _any_of(parts)
    return of(sealed(value))


def _any_of(masks: Iterable[Value]) -> Value:
    return reduce(np.logical_or, [each for each in masks if each is not False and np.count_nonzero(each)], False)


def _linear(op: Any, arguments: tuple[Value, ...]) -> Linear | None:
    """The result as a `Linear`, if it is one."""
    symbolic = [isinstance(each, Linear) for each in arguments]
    if op in ("multiply", "divide") and (symbolic == [True, False] or (op == "multiply" and not symbolic[0])):
        linear, factor = arguments if symbolic[0] else arguments[::-1]
        columns = {
            key: factor if _is(x, 1) and op == "multiply" else compute(op, x, factor)
            for key, x in linear.columns.items()
        }
        return Linear(columns, 0.0 if _is(linear.offset, 0) else compute(op, linear.offset, factor))
    if op not in ("add", "subtract", "select") or (op == "select" and symbolic[0]):
        return None
    a, b = (each if isinstance(each, Linear) else Linear({}, each) for each in arguments[-2:])

    def join(x: Value, y: Value) -> Value:
        if op != "select" and _is(y, 0):
            return x
        return y if op == "add" and _is(x, 0) else compute(op, *arguments[:-2], x, y)

    changed = a.columns | b.columns if op == "select" else b.columns
    columns = {key: join(a.columns.get(key, 0.0), b.columns.get(key, 0.0)) for key in changed}
    return Linear(a.columns | columns, join(a.offset, b.offset))


def _is(value: Value, number: float) -> bool:
    return isinstance(value, float) and value == number
