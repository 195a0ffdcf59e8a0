"""Formulas for first and second derivatives in a row's predictors, carried forward through each operation."""

import math
import sys
from collections.abc import Callable, Sequence
from functools import reduce
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from ..distributions.operations import Value
from .symbols import SPELT_OUT, TRACE, Formula, shares

__all__ = ["Jet", "differentiate"]

m = TRACE
_STEP = 1e-4  # relative, for the few special functions whose derivatives have no closed form
_SHIFT = 8  # so far on, the series of the gamma function's derivatives are exact to 1e-12
_FLAT = frozenset(
    {"equal", "less", "at_most", "both", "either", "holds", "is_missing", "within", "floor", "ceil", "rint"}
    | {"floor_divide", "nearly_whole", "whole_quotient"}
)
_Partials = dict[Any, Value]  # by an argument's position, or by a pair of them with the lesser first


class Jet(NamedTuple):
    """A value, and those of its derivatives that are not zero: by predictor, and by pair with the lesser first."""

    value: Value
    first: dict[int, Value]
    second: dict[tuple[int, int], Value]


def differentiate(formulas: Sequence[Formula], predictors: Sequence[Formula], careful: bool) -> Jet:
    """The last of `formulas`. If `careful`, a derivative that is not finite counts as 0, as where its factor is."""
    jets = {each: Jet(each, {k: 1.0}, {}) for k, each in enumerate(predictors)}
    with np.errstate(all="ignore"):
        for node in formulas:
            if node not in jets:
                args = [jets[each] if isinstance(each, Formula) else _known(each) for each in node.args]
                jets[node] = _applied(node.op, args, careful)
    return jets[formulas[-1]]


def _known(value: Value) -> Jet:
    """A column stays a formula, so that what follows from it is computed by tiles and takes no memory."""
    return Jet(Formula("column", (value,)) if np.ndim(value) else float(value), {}, {})


def _applied(op: Any, args: Sequence[Jet], careful: bool) -> Jet:
    values = [each.value for each in args]
    result = SPELT_OUT[op](*values) if op in SPELT_OUT else Formula(op, tuple(values))
    active = {position for position, each in enumerate(args) if each.first}
    if not active or op in _FLAT:
        return Jet(result, {}, {})
    if op == "require":
        return args[0]._replace(value=result)
    if op in ("select", "minimum", "maximum"):
        condition = values[0] if op == "select" else m.equal(result, values[0])
        return Jet(result, *(_chosen(condition, args[-2][order], args[-1][order]) for order in (1, 2)))
    partials = _RULES[op](result, *values) if op in _RULES else _by_differences(op, result, values, sorted(active))
    jet = Jet(result, {}, {})
    for key, factor in partials.items():
        if not active.issuperset(key if isinstance(key, tuple) else [key]):
            continue
        if careful and not (type(factor) is float and math.isfinite(factor)):
            factor = m.select(m.within(factor, -sys.float_info.max, sys.float_info.max), factor, 0.0)
        if isinstance(key, int):
            _accumulate(jet.first, factor, args[key].first)
            _accumulate(jet.second, factor, args[key].second)
        else:
            _accumulate_products(jet.second, factor, args[key[0]].first, args[key[1]].first, key[0] == key[1])
    return jet


def _chosen(condition: Value, then: Any, otherwise: Any) -> Any:
    return {key: m.select(condition, then.get(key, 0.0), otherwise.get(key, 0.0)) for key in then | otherwise}


def _times(a: Value, b: Value) -> Value:
    return b if type(a) is float and a == 1 else a if type(b) is float and b == 1 else a * b


def _accumulate(total: dict[Any, Value], factor: Value, parts: dict[Any, Value]) -> None:
    for key, part in parts.items():
        term = _times(factor, part)
        total[key] = total[key] + term if key in total else term


def _accumulate_products(
    total: dict[Any, Value], factor: Value, a: dict[int, Value], b: dict[int, Value], same: bool
) -> None:
    for k, slope in a.items():
        scaled = _times(factor, slope)
        for j, other in b.items():
            if not same or k <= j:
                _accumulate(total, 2 * scaled if k == j and not same else scaled, {(min(k, j), max(k, j)): other})


def _by_differences(op: Any, result: Value, values: list[Value], active: list[int]) -> _Partials:
    steps = {i: _STEP * _room(op, i, values[i]) for i in active}

    def moved(*moves: tuple[int, int]) -> Value:
        signs = dict(moves)
        return m.make(op, *(x + signs[i] * steps[i] if i in signs else x for i, x in enumerate(values)))

    partials: _Partials = {}
    bends = {}
    for i in active:
        up, down = moved((i, 1)), moved((i, -1))
        bends[i] = up + down - 2 * result
        partials[i], partials[i, i] = (up - down) / (2 * steps[i]), bends[i] / (steps[i] * steps[i])
    for i, j in combinations(active, 2):
        diagonal = moved((i, 1), (j, 1)) + moved((i, -1), (j, -1)) - 2 * result
        partials[i, j] = (diagonal - bends[i] - bends[j]) / (2 * steps[i] * steps[j])
    return partials


def _room(op: Any, position: int, x: Value) -> Value:
    """The distance over which a function may change much."""
    if op in ("betainc", "betaincc") and position == 2:
        return m.minimum(x, 1 - x)
    return m.maximum(m.absolute(x), 1.0) if op == "stdtr" and position == 1 else m.absolute(x)


def _unary(first: Value, second: Value) -> _Partials:
    return {0: first, (0, 0): second}


def _log(x: Value) -> _Partials:
    inverse = m.divide(1.0, x)
    return _unary(inverse, -inverse * inverse)


def _expit(y: Value, x: Value) -> _Partials:
    slope = y * (1 - y)
    return _unary(slope, slope * (1 - 2 * y))


def _ndtr(y: Value, x: Value) -> _Partials:
    density = m.exp(-0.5 * x * x) * (2 * math.pi) ** -0.5
    return _unary(density, -x * density)


def _divide(y: Value, a: Value, b: Value) -> _Partials:
    inverse = m.divide(1.0, b)
    slope, square = y * -inverse, -inverse * inverse
    return {0: inverse, 1: slope, (0, 1): square, (1, 1): y * (-2 * square)}


def _power(y: Value, a: Value, b: Value) -> _Partials:
    below, log = m.power(a, b - 1), m.log(a)
    bend = b * (b - 1) * m.power(a, b - 2)
    return {0: b * below, 1: y * log, (0, 0): bend, (0, 1): below * (1 + b * log), (1, 1): y * log * log}


def _xlogy(x: Value, y: Value) -> _Partials:
    inverse = m.divide(1.0, y)
    return {0: m.log(y), 1: (slope := x * inverse), (0, 1): inverse, (1, 1): slope * -inverse}


def _polygammas(x: Value) -> tuple[Value, Value]:
    """The first two derivatives of `gammaln`, by their asymptotic series: SciPy's are ten times as slow."""
    inverses, u = [m.divide(1.0, x + k) for k in range(_SHIFT)], m.divide(1.0, x + _SHIFT)
    v = u * u
    first = m.log(x + _SHIFT) - u * 0.5 - v * (1 / 12 - v * (1 / 120 - v * (1 / 252 - v * (1 / 240 - v / 132))))
    second = u * (1 + u * (1 / 2 + u * (1 / 6 - v * (1 / 30 - v * (1 / 42 - v / 30)))))
    return first - reduce(m.add, inverses), reduce(m.add, [each * each for each in inverses], second)


def _betaln(y: Value, a: Value, b: Value) -> _Partials:
    (slope, bend), of_a, of_b = map(_polygammas, (a + b, a, b))
    return {0: of_a[0] - slope, 1: of_b[0] - slope, (0, 0): of_a[1] - bend, (0, 1): -bend, (1, 1): of_b[1] - bend}


def _log_share(y: Value, chosen: Value, *scores: Value) -> _Partials:
    _, odds, total = shares(chosen, *scores)
    chances = {at: each / total for at, each in enumerate(odds, 1) if isinstance(scores[at - 1], Formula)}
    partials: _Partials = {at: m.equal(chosen, at - 1.0) - each for at, each in chances.items()}
    partials |= {(at, at): each * (each - 1) for at, each in chances.items()}
    return partials | {(i, j): chances[i] * chances[j] for i, j in combinations(chances, 2)}


def _logaddexp(y: Value, a: Value, b: Value) -> _Partials:
    first, second = m.exp(a - y), m.exp(b - y)
    return {0: first, 1: second, (0, 0): first * second, (0, 1): -first * second, (1, 1): first * second}


# From the result and the arguments. A derivative that is not needed is never computed.
_RULES: dict[str, Callable[..., _Partials]] = {
    "add": lambda y, a, b: {0: 1.0, 1: 1.0},
    "subtract": lambda y, a, b: {0: 1.0, 1: -1.0},
    "multiply": lambda y, a, b: {0: b, 1: a, (0, 1): 1.0},
    "divide": _divide,
    "remainder": lambda y, a, b: {0: 1.0, 1: -m.floor(m.divide(a, b))},
    "power": _power,
    "absolute": lambda y, x: {0: m.less(0.0, x) - m.less(x, 0.0)},
    "sqrt": lambda y, x: _unary(0.5 / y, -0.25 / (x * y)),
    "exp": lambda y, x: _unary(y, y),
    "expm1": lambda y, x: _unary(slope := m.exp(x), slope),
    "log": lambda y, x: _log(x),
    "log1p": lambda y, x: _log(1 + x),
    "sin": lambda y, x: _unary(m.cos(x), -y),
    "cos": lambda y, x: _unary(-m.sin(x), -y),
    "expit": _expit,
    "ndtr": _ndtr,
    "xlogy": lambda y, a, b: _xlogy(a, b),
    "xlog1py": lambda y, a, b: _xlogy(a, 1 + b),
    "gammaln": lambda y, x: _unary(*_polygammas(x)),
    "betaln": _betaln,
    "log_share": _log_share,
    "logaddexp": _logaddexp,
}
