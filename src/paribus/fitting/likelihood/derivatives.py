"""First and second derivatives of the engine's nodes, as more nodes, carried forward through each operation."""

import math
import sys
from collections.abc import Callable, Sequence
from functools import reduce
from itertools import combinations
from typing import Any, NamedTuple

from ...engine.ir.memory import Column
from ...engine.ir.nodes import Node, Nodes, in_postorder
from .predictors import function_name

__all__ = ["Derivatives", "differentiate"]

_STEP = 1e-4  # relative, for the few special functions whose derivatives have no closed form
_SHIFT = 8  # so far on, the series of the gamma function's derivatives are exact to 1e-12
_FLAT = frozenset({"floor", "ceil", "rint", "floor_divide", "nearly_whole", "whole_quotient"})
_Partials = dict[Any, Any]  # by an argument's position, or by a pair of them with the lesser first


class Derivatives(NamedTuple):
    """A value, and those of its derivatives that are not zero: by input, and by pair with the lesser first."""

    value: Any
    first: dict[int, Any]
    second: dict[tuple[int, int], Any]


def differentiate(root: Node, inputs: Sequence[Column], order: int, careful: bool = False) -> Derivatives:
    """Up to the `order`-th. If `careful`, a derivative that is not finite counts as 0, as where its factor is."""
    m = root.pool
    found = {m.load(each): Derivatives(m.load(each), {k: m.true} if order else {}, {}) for k, each in enumerate(inputs)}
    for node in in_postorder(root, found):
        if not node.args:
            found[node] = Derivatives(node, {}, {})
        else:
            found[node] = _applied(m, node, [found[each] for each in node.args], order, careful)
    return found[root]


def _applied(m: Nodes, node: Node, args: Sequence[Derivatives], order: int, careful: bool) -> Derivatives:
    name, values = function_name(node), [each.value for each in args]
    result = _IN_KERNELS[name](m, *values) if name in _IN_KERNELS else m.make(node.op, *values, extra=node.extra)
    active = {position for position, each in enumerate(args) if each.first}
    if not active or name in _FLAT or (node.truth and name != "select"):
        return Derivatives(result, {}, {})
    if name == "select" and values[2] is m.nan:  # where there is no value, any derivative will do
        return args[1]._replace(value=result)
    if name in ("select", "minimum", "maximum"):
        condition, (then, otherwise) = values[0] if name == "select" else m.equal(result, values[0]), args[-2:]
        first = _chosen(m, condition, then.first, otherwise.first)
        return Derivatives(result, first, _chosen(m, condition, then.second, otherwise.second))
    partials = _RULES[name](m, result, *values) if name in _RULES else _by_differences(m, result, sorted(active))
    found = Derivatives(result, {}, {})
    for key, partial in partials.items():
        if not active.issuperset(key if isinstance(key, tuple) else [key]):
            continue
        factor = partial if isinstance(partial, Node) else m.constant(partial)
        if careful:
            factor = _finite_or_zero(m, factor)
        if isinstance(key, int):
            _accumulate(found.first, factor, args[key].first)
            _accumulate(found.second, factor, args[key].second)
        elif order > 1:
            _accumulate_products(found.second, factor, args[key[0]].first, args[key[1]].first, key[0] == key[1])
    return found


def _finite_or_zero(m: Nodes, x: Node) -> Node:
    if x.op == "constant":
        return x if math.isfinite(x.extra) else m.false
    return m.select(m.within(x, -sys.float_info.max, sys.float_info.max), x, 0.0)


def _chosen(m: Nodes, condition: Node, then: Any, otherwise: Any) -> Any:
    return {key: m.select(condition, then.get(key, 0.0), otherwise.get(key, 0.0)) for key in then | otherwise}


def _times(a: Node, b: Node) -> Node:
    return b if a.equals(1) else a * b


def _accumulate(total: dict[Any, Node], factor: Node, parts: dict[Any, Node]) -> None:
    for key, part in parts.items():
        term = _times(factor, part)
        total[key] = total[key] + term if key in total else term


def _accumulate_products(
    total: dict[Any, Node], factor: Node, a: dict[int, Node], b: dict[int, Node], same: bool
) -> None:
    for k, slope in a.items():
        scaled = _times(factor, slope)
        for j, other in b.items():
            if not same or k <= j:
                _accumulate(total, 2 * scaled if k == j and not same else scaled, {(min(k, j), max(k, j)): other})


def _by_differences(m: Nodes, result: Node, active: list[int]) -> _Partials:
    values = result.args
    steps = {i: _STEP * _room(m, function_name(result), i, values[i]) for i in active}

    def moved(*moves: tuple[int, int]) -> Node:
        signs = dict(moves)
        shifted = (x + signs[i] * steps[i] if i in signs else x for i, x in enumerate(values))
        return m.make(result.op, *shifted, extra=result.extra)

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


def _room(m: Nodes, name: str, position: int, x: Node) -> Node:
    """The distance over which a function may change much."""
    if name in ("betainc", "betaincc") and position == 2:
        return m.minimum(x, 1 - x)
    return m.maximum(m.absolute(x), 1.0) if name == "stdtr" and position == 1 else m.absolute(x)


def _unary(first: Node, second: Node) -> _Partials:
    return {0: first, (0, 0): second}


def _log(m: Nodes, x: Node) -> _Partials:
    inverse = m.divide(1.0, x)
    return _unary(inverse, -inverse * inverse)


def _expit(m: Nodes, y: Node, x: Node) -> _Partials:
    slope = y * (1 - y)
    return _unary(slope, slope * (1 - 2 * y))


def _ndtr(m: Nodes, y: Node, x: Node) -> _Partials:
    density = m.exp(-0.5 * x * x) * (2 * math.pi) ** -0.5
    return _unary(density, -x * density)


def _divide(m: Nodes, y: Node, a: Node, b: Node) -> _Partials:
    inverse = m.divide(1.0, b)
    slope, square = y * -inverse, -inverse * inverse
    return {0: inverse, 1: slope, (0, 1): square, (1, 1): y * (-2 * square)}


def _power(m: Nodes, y: Node, a: Node, b: Node) -> _Partials:
    below, log = m.power(a, b - 1), m.log(a)
    bend = b * (b - 1) * m.power(a, b - 2)
    return {0: b * below, 1: y * log, (0, 0): bend, (0, 1): below * (1 + b * log), (1, 1): y * log * log}


def _xlogy(m: Nodes, x: Node, y: Node) -> _Partials:
    inverse = m.divide(1.0, y)
    return {0: m.log(y), 1: (slope := x * inverse), (0, 1): inverse, (1, 1): slope * -inverse}


def _polygammas(m: Nodes, x: Node) -> tuple[Node, Node]:
    """The first two derivatives of `gammaln`, by their asymptotic series: SciPy's are ten times as slow."""
    inverses, u = [m.divide(1.0, x + k) for k in range(_SHIFT)], m.divide(1.0, x + _SHIFT)
    v = u * u
    first = m.log(x + _SHIFT) - u * 0.5 - v * (1 / 12 - v * (1 / 120 - v * (1 / 252 - v * (1 / 240 - v / 132))))
    second = u * (1 + u * (1 / 2 + u * (1 / 6 - v * (1 / 30 - v * (1 / 42 - v / 30)))))
    return first - reduce(m.add, inverses), reduce(m.add, [each * each for each in inverses], second)


def _betaln(m: Nodes, y: Node, a: Node, b: Node) -> _Partials:
    (slope, bend), of_a, of_b = (_polygammas(m, each) for each in (a + b, a, b))
    return {0: of_a[0] - slope, 1: of_b[0] - slope, (0, 0): of_a[1] - bend, (0, 1): -bend, (1, 1): of_b[1] - bend}


def _log_expit(m: Nodes, y: Node, x: Node) -> _Partials:
    likelier = m.expit(m.absolute(x))
    rarer = 1 - likelier
    return _unary(m.select(m.less(x, 0.0), likelier, rarer), (likelier - 1) * likelier)


def _logaddexp(m: Nodes, y: Node, a: Node, b: Node) -> _Partials:
    first, second = m.exp(a - y), m.exp(b - y)
    return {0: first, 1: second, (0, 0): first * second, (0, 1): -first * second, (1, 1): first * second}


# Functions of arrays that are quicker in lane kernels, which stay out of Python.
_IN_KERNELS: dict[str, Callable[..., Node]] = {
    "xlog1py": lambda m, x, y: m.select(x, x * m.log1p(y), 0.0),
    "log_expit": lambda m, x: m.minimum(x, 0.0) + m.log(m.expit(m.absolute(x))),
    "logaddexp": lambda m, a, b: m.maximum(a, b) + m.log(1 + m.exp(-m.absolute(a - b))),
}

# From the result and the arguments. A derivative that is not needed is never computed.
_RULES: dict[str, Callable[..., _Partials]] = {
    "add": lambda m, y, a, b: {0: 1.0, 1: 1.0},
    "subtract": lambda m, y, a, b: {0: 1.0, 1: -1.0},
    "multiply": lambda m, y, a, b: {0: b, 1: a, (0, 1): 1.0},
    "divide": _divide,
    "remainder": lambda m, y, a, b: {0: 1.0, 1: -m.floor(m.divide(a, b))},
    "power": _power,
    "absolute": lambda m, y, x: {0: m.less(0.0, x) - m.less(x, 0.0)},
    "sqrt": lambda m, y, x: _unary(0.5 / y, -0.25 / (x * y)),
    "exp": lambda m, y, x: _unary(y, y),
    "expm1": lambda m, y, x: _unary(slope := m.exp(x), slope),
    "log": lambda m, y, x: _log(m, x),
    "log1p": lambda m, y, x: _log(m, 1 + x),
    "sin": lambda m, y, x: _unary(m.cos(x), -y),
    "cos": lambda m, y, x: _unary(-m.sin(x), -y),
    "expit": _expit,
    "ndtr": _ndtr,
    "xlogy": lambda m, y, a, b: _xlogy(m, a, b),
    "xlog1py": lambda m, y, a, b: _xlogy(m, a, 1 + b),
    "gammaln": lambda m, y, x: _unary(*_polygammas(m, x)),
    "betaln": _betaln,
    "log_expit": _log_expit,
    "logaddexp": _logaddexp,
}
