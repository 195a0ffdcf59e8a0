"""Draws run backwards: how likely an observed value is, and what its noise gives under another equation.

Each public function is the rule of a `formula`. Its last two arguments are an equation and its observed value.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from typing import Any, cast

from ...distributions import CATEGORICALS, DISTRIBUTIONS
from ...language import PERSON, Expr, Kind, Type
from ...language.constants import literal
from ...language.nodes import Aggregate, Draw, Formula, Reduction
from ...language.structures import Layer
from ..ir.nodes import Node
from ..lowering.lowering import Lowering

__all__ = ["log_likelihood", "redrawn", "unless_unchanged"]

_TOLERANCE = 1e-6  # within which an observed value is the one that an equation computes

# A density stands for an interval this narrow, so that any chance of exactly the value seen outweighs it.
_LOG_WIDTH = -200.0
_NUMBER = Type(Kind.REAL, PERSON, missing=True)


def log_likelihood(lowering: Lowering, expr: Expr) -> Node:
    """Of the observed value, or 0 where there is none. But if the equation says `missing`, a blank is that value."""
    m, x = lowering.m, lowering.lower(expr.args[-1])
    result, blank, ways = m.constant(-math.inf), m.constant(0), list(_branches(lowering, expr.args[-2], m.true))
    has_gaps = any(branch.op == "missing" for _, branch in ways)
    for applies, branch in ways:
        with lowering.only_if(applies):
            value = lowering.lower(branch)
            size = m.minimum(m.absolute(value), m.absolute(x))
            close = m.either(m.equal(value, x), m.at_most(m.absolute(value - x), _TOLERANCE * size + 1e-12))
            exact = m.select(m.holds(close), 0, -math.inf)
            drawn = _observation(lowering, branch, x, applies).log_likelihood() if branch.op == "draw" else m.nan
        # A draw with no spread has no density, and is as good as a fixed value.
        own = drawn if _has_spread(branch) else m.select(m.holds(m.less(drawn, math.inf)), drawn, exact)
        result = m.select(applies, own, result)
        if has_gaps:
            blank = m.select(m.both(applies, m.negation(m.is_missing(value))), -math.inf, blank)
    return m.select(m.is_missing(x), blank, result)


def redrawn(lowering: Lowering, expr: Expr) -> Node:
    """The draw that is the first argument, on noise that would have given the observed value."""
    m, (new, equation, evidence) = lowering.m, expr.args
    result, x = lowering.lower(new), lowering.lower(evidence)
    for applies, old in _branches(lowering, equation, m.true):
        if old.op == "draw" and _noise_of(old) == _noise_of(new):
            with lowering.only_if(applies):
                value = _observation(lowering, old, x, applies).under(new)
            result = m.select(m.both(applies, m.negation(m.is_missing(value))), value, result)
    return result


def unless_unchanged(lowering: Lowering, expr: Expr) -> Node:
    """The first argument; but where it equals the equation, the observed value to its last digit."""
    m, (new, old, seen) = lowering.m, map(lowering.lower, expr.args)
    return m.select(m.both(m.holds(m.equal(new, old)), m.negation(m.is_missing(seen))), seen, new)


class _Observation(ABC):
    """The value `x` of a draw, for those to whom it applies."""

    def __init__(self, lowering: Lowering, draw: Expr, x: Node, applies: Node) -> None:
        self.lowering, self.m, self.draw, self.x = lowering, lowering.m, cast(Draw, draw), x
        self.arguments = _arguments(lowering, draw)
        self.is_shared = draw.value.per != "person"
        self._seen = self.m.both(applies, self.m.negation(self.m.is_missing(x)))

    @abstractmethod
    def log_likelihood(self) -> Node: ...

    @abstractmethod
    def under(self, new: Expr) -> Node:
        """What the same noise gives in another draw; missing where it says nothing."""

    def _unchanged(self, new: Expr, x: Node, otherwise: Node) -> Node:
        m, arguments = self.m, _arguments(self.lowering, new)
        if new.value.distribution != self.draw.value.distribution or arguments.keys() != self.arguments.keys():
            return otherwise
        same = m.all_of(m.equal(arguments[label], value) for label, value in self.arguments.items())
        return m.select(m.both(m.holds(same), m.negation(m.is_missing(x))), x, otherwise)

    def _uniform(self, suffix: str = "") -> Node:
        draw, m = self.draw, self.m
        ends = self._held(m.false), self._held(m.true)
        uniform = replace(
            draw, distribution="Uniform", labels=("low", "high"), values=ends, stream=draw.stream + suffix
        )
        return self.lowering.lower(uniform.typed(_NUMBER))

    def _pooled(self, kind: str, value: Node) -> Node:
        """The max or min of a value, over those who share the draw and were observed."""
        if not self.is_shared:
            return value
        own = self.m.select(self._seen, value, self.m.nan)
        return self._aggregate(kind, value, own)

    def _once(self, log_likelihood: Node) -> Node:
        """Each person's part of what those who share the draw saw together."""
        if not self.is_shared:
            return log_likelihood
        return log_likelihood / self.m.maximum(self._aggregate("count", self.m.true, self.m.nan), 1)

    def _aggregate(self, kind: str, value: Node, default: Node) -> Node:
        per = self.draw.per if isinstance(self.draw.per, Layer) else None
        parts = self._held(value), self._held(self._seen), self._held(default)
        return self.lowering.lower(Aggregate(Reduction(kind), *parts, per=per, span=self.draw.span, type=_NUMBER))

    def _held(self, node: Node) -> Expr:
        return Formula(lambda *_: node, span=self.draw.span, type=_NUMBER)


class _Quantile(_Observation):
    """The noise is a uniform, between the probability below the value and that up to it."""

    def __init__(self, lowering: Lowering, draw: Expr, x: Node, applies: Node) -> None:
        super().__init__(lowering, draw, x, applies)
        m, family = self.m, DISTRIBUTIONS[draw.value.distribution]
        arguments, (lower, upper) = family.bind(m, self.arguments), family.bounds(m, *_bounds(self.arguments))
        self._has_atoms, self._log_density = family.has_atoms, family.log_density(m, x, *arguments)
        edge = family.just_below(m, x)
        below, above = family.cdf(m, edge, *arguments), family.survival(m, x, *arguments)
        if lower or upper:
            cut_below, inside, cut_above = family.tails(m, arguments, lower, upper)
            within = m.within(x, lower or -math.inf, upper or math.inf)
            self._log_density = m.select(within, self._log_density - m.log(inside), -math.inf)
            is_low = m.less(cut_below, 0.5)  # subtract in the tail that keeps the digits
            up_to = m.select(is_low, below - cut_below, inside + cut_above - family.survival(m, edge, *arguments))
            is_high = m.less(cut_above, 0.5)
            beyond = m.select(is_high, above - cut_above, inside + cut_below - family.cdf(m, x, *arguments))
            below, above = m.maximum(up_to, 0) / inside, m.maximum(beyond, 0) / inside
        self._below, self._above = self._pooled("max", below), self._pooled("max", above)
        self._mass = 1 - self._below - self._above if self.is_shared else m.exp(self._log_density)

    def log_likelihood(self) -> Node:
        m, result = self.m, self._log_density if self._has_atoms else self._log_density + _LOG_WIDTH
        if self.is_shared and self._has_atoms:
            result = m.select(m.less(-math.inf, result), m.log(m.maximum(self._mass, 0)), result)
        elif self.is_shared:
            result = m.select(m.less(self._mass, -_TOLERANCE), -math.inf, result)
        return self._once(result)

    def under(self, new: Expr) -> Node:
        m, family, labelled = self.m, DISTRIBUTIONS[new.value.distribution], _arguments(self.lowering, new)
        is_normal = new.value.distribution == self.draw.value.distribution == "Normal"
        if is_normal and len(labelled | self.arguments) == 2:  # exact, however far out the value lies
            (mean, sd), (old_mean, old_sd) = labelled.values(), self.arguments.values()
            residual = self.x - old_mean
            moved = self._pooled("max", residual / old_sd) * sd if self.is_shared else residual * (sd / old_sd)
            return self._unchanged(new, self.x, mean + moved)
        p, q = self._below, self._above
        if self._has_atoms:
            place = self._uniform()
            p, q = p + place * self._mass, q + (1 - place) * self._mass
        elif not self.is_shared:
            p = m.select(m.holds(m.within(self._log_density, -1e308, 1e308)), p, m.nan)
        known = m.holds(m.both(m.at_most(0, p), m.at_most(0, q)))
        p, q = (m.select(known, m.minimum(m.maximum(each, 1e-300), 1), 0.5) for each in (p, q))
        if any(bounds := _bounds(labelled)):
            value = family.truncated_draw(m, m.minimum(p, 1 - 2.0**-53), family.bind(m, labelled), *bounds)
        else:
            value = family.quantile(m, p, q, *family.bind(m, labelled))
        return self._unchanged(new, self.x, m.select(known, value, m.nan))


class _Race(_Observation):
    """The noise is an exponential for each level. The one observed came first, and the rest at any time after."""

    def __init__(self, lowering: Lowering, draw: Expr, x: Node, applies: Node) -> None:
        super().__init__(lowering, draw, x, applies)
        m, family = self.m, CATEGORICALS[draw.value.distribution]
        self._chances = dict(zip(self.arguments, family.probabilities(m, list(self.arguments.values())), strict=True))
        self._winner = self._pooled("max", x)
        for chance in self._chances.values() if self.is_shared else ():
            alike = m.negation(m.holds(m.less(self._pooled("min", chance), self._pooled("max", chance))))
            message = "The noise of a shared category can be inferred only if all who share it have the same chances."
            lowering.require(alike, draw.span, message, hint="Leave its column out of the observed table.")

    def log_likelihood(self) -> Node:
        m = self.m
        chance = reduce(m.add, [m.select(self._won(level), each, 0) for level, each in self._chances.items()])
        return self._once(m.log(m.select(m.equal(self.x, self._winner), chance, 0)))

    def under(self, new: Expr) -> Node:
        m, weights = self.m, _arguments(self.lowering, new)
        fresh = {level: -m.log(1 - self._uniform(f" = {level}")) for level in self.arguments | weights}
        finish = reduce(m.add, [m.select(self._won(level), fresh[level], 0) for level in self._chances])
        times = [
            self._chances.get(level, 0) * finish + m.select(self._won(level), 0, fresh[level]) for level in weights
        ]
        noise, codes = [-m.expm1(-each) for each in times], [self._code(level) for level in weights]
        value = CATEGORICALS[new.value.distribution].draw(m, noise, list(weights.values()), codes)
        return self._unchanged(new, self._winner, m.select(m.is_missing(self._winner), m.nan, value))

    def _won(self, level: Any) -> Node:
        return self.m.holds(self.m.equal(self._winner, self._code(level)))

    def _code(self, level: Any) -> Node:
        return self.m.constant(self.lowering.codes([level])[0] if isinstance(level, str) else level)


def _observation(lowering: Lowering, draw: Expr, x: Node, applies: Node) -> _Observation:
    return (_Race if draw.value.distribution in CATEGORICALS else _Quantile)(lowering, draw, x, applies)


def _branches(lowering: Lowering, expr: Expr, applies: Node) -> Iterator[tuple[Node, Expr]]:
    """The alternatives of an equation, each with the condition under which it is taken."""
    m = lowering.m
    if expr.op == "binary":
        yield from _branches(lowering, expr.args[0], applies)
    elif expr.op == "if":
        condition = lowering.lower(expr.args[0])
        for branch, taken in zip(expr.args[1:], (condition, m.negation(condition)), strict=True):
            yield from _branches(lowering, branch, m.both(applies, m.holds(taken)))
    else:
        yield applies, expr


def _has_spread(expr: Expr) -> bool:
    """Whether this is one of the commonest draws, whose likelihood is known to be defined at every value."""
    if expr.op != "draw" or expr.value.per != "person":
        return False
    is_normal = expr.value.distribution == "Normal" and expr.value.arguments == ("mean", "sd")
    return (
        (literal(expr.args[1]) or 0) > 0
        if is_normal
        else expr.value.distribution == "Bernoulli" and len(expr.args) == 1
    )


def _noise_of(draw: Expr) -> tuple[object, ...]:
    return draw.value.stream, draw.value.per, draw.value.distribution in CATEGORICALS


def _arguments(lowering: Lowering, draw: Expr) -> dict[Any, Node]:
    return {label: lowering.lower(arg) for label, arg in zip(draw.value.arguments, draw.args, strict=False)}


def _bounds(arguments: dict[Any, Node]) -> tuple[Node | None, Node | None]:
    return arguments.get("lower"), arguments.get("upper")
