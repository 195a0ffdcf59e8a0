"""First and second derivatives in a row's predictors, carried forward through each operation."""

import math
from collections.abc import Callable, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from ..distributions import ARRAYS
from ..distributions.operations import Value
from .symbols import compute, shares

__all__ = ["Jet", "differentiate"]

_STEP = 1e-4  # relative, for the few special functions whose derivatives have no closed form
_FLAT = frozenset(
    {"equal", "less", "at_most", "both", "either", "holds", "is_missing", "within", "floor", "ceil", "rint"}
    | {"floor_divide"}
)
_Partials = dict[Any, Value]  # by an argument's position, or by a pair of them with the lesser first


class Jet(NamedTuple):
    """A value, and those of its derivatives that are not zero: by predictor, and by pair with the lesser first."""

    value: Value
    first: dict[int, Value]
    second: dict[tuple[int, int], Value]


def differentiate(op: Any, args: Sequence[Jet], careful: bool) -> Jet:
    """Apply an operation. If `careful`, a derivative that is not finite counts as 0, as it must where its factor is."""
    values = [each.value for each in args]
    active = [position for position, each in enumerate(args) if each.first]
    if op == "log_share":
        return _chained(*_log_share(values, active), args, active, careful)
    result = compute(op, *values)
    if not active or op in _FLAT:
        return Jet(result, {}, {})
    if op == "require":
        return args[0]._replace(value=result)
    if op in ("select", "minimum", "maximum"):
        condition = values[0] if op == "select" else compute("equal", result, values[0])
        return Jet(result, *(_chosen(condition, args[-2][order], args[-1][order]) for order in (1, 2)))
    partials = _RULES[op](result, *values) if op in _RULES else _by_differences(op, result, values, active)
    return _chained(result, partials, args, active, careful)


def _chained(result: Value, partials: _Partials, args: Sequence[Jet], active: list[int], careful: bool) -> Jet:
    jet = Jet(result, {}, {})
    for key, partial in partials.items():
        if not all(each in active for each in (key if isinstance(key, tuple) else [key])):
            continue
        factor = partial() if callable(partial) else partial
        if careful:
            factor = np.nan_to_num(factor, nan=0.0, posinf=0.0, neginf=0.0)
        if isinstance(key, int):
            _accumulate(jet.first, factor, args[key].first)
            _accumulate(jet.second, factor, args[key].second)
        else:
            _accumulate_products(jet.second, factor, args[key[0]].first, args[key[1]].first, key[0] == key[1])
    return jet


def _chosen(condition: Value, then: Any, otherwise: Any) -> Any:
    return {key: compute("select", condition, then.get(key, 0.0), otherwise.get(key, 0.0)) for key in then | otherwise}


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
        return compute(op, *(x + signs[i] * steps[i] if i in signs else x for i, x in enumerate(values)))

    partials: _Partials = {}
    bends = {}
    for i in active:
        up, down = moved((i, 1)), moved((i, -1))
        bends[i] = up + down - 2 * result
        partials[i], partials[i, i] = (up - down) / (2 * steps[i]), bends[i] / steps[i] ** 2
    for i, j in combinations(active, 2):
        diagonal = moved((i, 1), (j, 1)) + moved((i, -1), (j, -1)) - 2 * result
        partials[i, j] = (diagonal - bends[i] - bends[j]) / (2 * steps[i] * steps[j])
    return partials


def _room(op: Any, position: int, x: Value) -> Value:
    """The distance over which a function may change much."""
    if op in ("betainc", "betaincc") and position == 2:
        return np.minimum(x, 1 - x)
    return np.maximum(np.abs(x), 1.0) if op == "stdtr" and position == 1 else np.abs(x)


def _unary(first: Value, second: Value) -> _Partials:
    return {0: first, (0, 0): second}


def _log(x: Value) -> _Partials:
    inverse = np.divide(1.0, x)
    return _unary(inverse, -inverse * inverse)


def _expit(y: Value, x: Value) -> _Partials:
    slope = y * (1 - y)
    return _unary(slope, slope * (1 - 2 * y))


def _ndtr(y: Value, x: Value) -> _Partials:
    density = compute("exp", -0.5 * x * x) / math.sqrt(2 * math.pi)
    return _unary(density, -x * density)


def _divide(y: Value, a: Value, b: Value) -> _Partials:
    inverse = np.divide(1.0, b)
    return {0: inverse, 1: lambda: y * -inverse, (0, 1): lambda: -(inverse**2), (1, 1): lambda: y * (2 * inverse**2)}


def _power(y: Value, a: Value, b: Value) -> _Partials:
    below, log = compute("power", a, b - 1), compute("log", a)
    bend = b * (b - 1) * compute("power", a, b - 2)
    return {0: b * below, 1: y * log, (0, 0): bend, (0, 1): below * (1 + b * log), (1, 1): y * log * log}


def _xlogy(x: Value, y: Value) -> _Partials:
    inverse = np.divide(1.0, y)
    return {0: lambda: compute("log", y), 1: x * inverse, (0, 1): inverse, (1, 1): -x * inverse * inverse}


def _trigamma(x: Value) -> Value:
    """By its asymptotic series, eight further on: SciPy's is ten times as slow."""
    u = 1 / (x + 8)
    series = u * (1 + u * (1 / 2 + u * (1 / 6 - u * u * (1 / 30 - u * u * (1 / 42 - u * u / 30)))))
    return series + sum(np.divide(1.0, (x + k) ** 2) for k in range(8))


def _betaln(y: Value, a: Value, b: Value) -> _Partials:
    slope, bend = ARRAYS.digamma(a + b), _trigamma(a + b)
    return {
        0: lambda: ARRAYS.digamma(a) - slope,
        1: lambda: ARRAYS.digamma(b) - slope,
        (0, 0): lambda: _trigamma(a) - bend,
        (0, 1): -bend,
        (1, 1): lambda: _trigamma(b) - bend,
    }


def _log_share(values: list[Value], active: list[int]) -> tuple[Value, _Partials]:
    result, odds, total = shares(*values)
    chances = {at: odds[at - 1] / total for at in active}
    partials: _Partials = {at: (values[0] == at - 1) - each for at, each in chances.items()}
    partials |= {(at, at): each * (each - 1) for at, each in chances.items()}
    return result, partials | {(i, j): chances[i] * chances[j] for i, j in combinations(active, 2)}


def _logaddexp(y: Value, a: Value, b: Value) -> _Partials:
    first, second = compute("exp", a - y), compute("exp", b - y)
    return {0: first, 1: second, (0, 0): first * second, (0, 1): -first * second, (1, 1): first * second}


# From the result and the arguments. A costly derivative is a function, called only if it is needed.
_RULES: dict[str, Callable[..., _Partials]] = {
    "add": lambda y, a, b: {0: 1.0, 1: 1.0},
    "subtract": lambda y, a, b: {0: 1.0, 1: -1.0},
    "multiply": lambda y, a, b: {0: b, 1: a, (0, 1): 1.0},
    "divide": _divide,
    "remainder": lambda y, a, b: {0: 1.0, 1: lambda: -np.floor(a / b)},
    "power": _power,
    "absolute": lambda y, x: {0: np.sign(x)},
    "sqrt": lambda y, x: _unary(0.5 / y, -0.25 / (x * y)),
    "exp": lambda y, x: _unary(y, y),
    "expm1": lambda y, x: _unary(slope := compute("exp", x), slope),
    "log": lambda y, x: _log(x),
    "log1p": lambda y, x: _log(1 + x),
    "sin": lambda y, x: _unary(np.cos(x), -y),
    "cos": lambda y, x: _unary(-np.sin(x), -y),
    "expit": _expit,
    "ndtr": _ndtr,
    "xlogy": lambda y, a, b: _xlogy(a, b),
    "xlog1py": lambda y, a, b: _xlogy(a, 1 + b),
    "gammaln": lambda y, x: _unary(ARRAYS.digamma(x), _trigamma(x)),
    "betaln": _betaln,
    "logaddexp": _logaddexp,
}
