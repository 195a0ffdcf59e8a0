"""Draws run backwards: how likely an observed value is, and what its noise gives under another equation.

Each public function is the rule of a `Formula`, whose last two arguments are an equation and its observed value.
"""

import math
import sys
from abc import ABC, abstractmethod
from dataclasses import replace
from functools import reduce
from typing import Any

from ...distributions import CATEGORICALS
from ...language import PERSON, Domain, Expr, Kind, Type
from ...language.nodes import Aggregate, Draw, Formula, Missing, Reduction
from ...language.structures import Layer
from ..ir.nodes import Node
from ..lowering.lowering import Lowering
from .densities import LOG_WIDTH, SAME, BoundDraw, Density, alternatives

__all__ = ["log_density", "log_weight", "redrawn", "unless_unchanged"]

_NUMBER = Type(Kind.REAL, PERSON, missing=True)


def log_density(lowering: Lowering, expr: Expr) -> Node:
    """Of the observed value, or 0 where there is none. People who share a draw each have a part of it."""
    m, density, equation, x = lowering.m, _Evidence(lowering), expr.parts[-2], lowering.lower(expr.parts[-1])
    with lowering.only_if(m.negation(m.is_missing(x))):
        result = density.of(equation, x, density.competing_width(equation, x))
    return m.select(m.is_missing(x), 0.0, result)


def log_weight(lowering: Lowering, expr: Expr) -> Node:
    """The same, on a scale on which any probability outweighs any density, even one under another equation.

    If the equation says `missing`, a blank is that value.
    """
    m, equation, x = lowering.m, expr.parts[-2], lowering.lower(expr.parts[-1])
    blank, ways = m.constant(0), list(alternatives(m, lowering.lower, equation))
    for applies, branch in ways if any(isinstance(each, Missing) for _, each in ways) else ():
        with lowering.only_if(applies):
            blank = m.select(m.both(applies, m.negation(m.is_missing(lowering.lower(branch)))), -math.inf, blank)
    return m.select(m.is_missing(x), blank, _Evidence(lowering).of(equation, x, m.constant(LOG_WIDTH)))


def redrawn(lowering: Lowering, expr: Expr) -> Node:
    """The draw that is the first argument, on noise that would have given the observed value."""
    m, (new, equation, evidence) = lowering.m, expr.parts
    assert isinstance(new, Draw)
    result, x = lowering.lower(new), lowering.lower(evidence)
    for applies, old in alternatives(m, lowering.lower, equation):
        if isinstance(old, Draw) and _noise_of(old) == _noise_of(new):
            with lowering.only_if(applies):
                value = _observation(lowering, old, x, applies).under(new)
            result = m.select(m.both(applies, m.negation(m.is_missing(value))), value, result)
    return result


def unless_unchanged(lowering: Lowering, expr: Expr) -> Node:
    """The first argument; but where it equals the equation, the observed value to its last digit."""
    m, (new, old, seen) = lowering.m, map(lowering.lower, expr.parts)
    return m.select(m.both(m.holds(m.equal(new, old)), m.negation(m.is_missing(seen))), seen, new)


class _Evidence(Density):
    """Densities in a plan. An argument out of range stops the run, and a value with no density is impossible."""

    def __init__(self, lowering: Lowering) -> None:
        super().__init__(lowering.m, lowering.lower, lambda level: lowering.codes([level])[0])
        self._lowering = lowering

    def of(self, equation: Expr, x: Node, log_width: Node | None = None) -> Node:
        m, result = self.m, super().of(equation, x, log_width)
        return m.select(m.within(result, -math.inf, sys.float_info.max), result, -math.inf)

    def of_branch(self, branch: Expr, x: Node, applies: Node, log_width: Node | None) -> Node:
        with self._lowering.only_if(applies):
            self._lowering.lower(branch)  # for its checks
            result = super().of_branch(branch, x, applies, log_width)
            if isinstance(branch, Draw) and branch.per != PERSON and x.domain == PERSON:
                return _observation(self._lowering, branch, x, applies).seen_together(result)
        return result


class _Observation(ABC):
    """The value `x` of a draw, for those to whom it applies."""

    def __init__(self, lowering: Lowering, draw: Draw, x: Node, applies: Node) -> None:
        self.lowering, self.m, self.draw, self.x = lowering, lowering.m, draw, x
        self.arguments = _arguments(lowering, draw)
        self.is_shared = draw.per != PERSON
        self._seen = self.m.both(applies, self.m.negation(self.m.is_missing(x)))

    def seen_together(self, own: Node) -> Node:
        """Each person's part of the log density of all that those who share the draw saw, given that of their own."""
        return self._joint(own) / self.m.maximum(self._aggregate(Reduction.COUNT, self.m.true, self.m.nan), 1)

    @abstractmethod
    def under(self, new: Draw) -> Node:
        """What the same noise gives in another draw; missing where it says nothing."""

    @abstractmethod
    def _joint(self, own: Node) -> Node: ...

    def _unchanged(self, new: Draw, x: Node, otherwise: Node) -> Node:
        m, arguments = self.m, _arguments(self.lowering, new)
        if new.distribution != self.draw.distribution or arguments.keys() != self.arguments.keys():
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

    def _pooled(self, how: Reduction, value: Node) -> Node:
        """The greatest or least value among those who share the draw and were observed."""
        if not self.is_shared:
            return value
        return self._aggregate(how, value, self.m.select(self._seen, value, self.m.nan))

    def _aggregate(self, how: Reduction, value: Node, default: Node) -> Node:
        per = self.draw.per if isinstance(self.draw.per, Layer) else None
        parts = self._held(value), self._held(self._seen), self._held(default)
        return self.lowering.lower(Aggregate(how, *parts, per=per, span=self.draw.span, type=_NUMBER))

    def _held(self, node: Node) -> Expr:
        return Formula(lambda *_: node, span=self.draw.span, type=_NUMBER)


class _Quantile(_Observation):
    """The noise is a uniform, between the probability below the value and that up to it."""

    def __init__(self, lowering: Lowering, draw: Draw, x: Node, applies: Node) -> None:
        super().__init__(lowering, draw, x, applies)
        m, family, arguments, lower, upper = bound = BoundDraw.of(self.m, draw, self.arguments)
        self._has_atoms, self._log_density = family.has_atoms, bound.log_density(x)
        edge = family.just_below(m, x)
        below, above = family.cdf(m, edge, *arguments), family.survival(m, x, *arguments)
        if bound.is_truncated:
            cut_below, inside, cut_above = family.tails(m, arguments, lower, upper)
            is_low = m.less(cut_below, 0.5)  # subtract in the tail that keeps the digits
            up_to = m.select(is_low, below - cut_below, inside + cut_above - family.survival(m, edge, *arguments))
            is_high = m.less(cut_above, 0.5)
            beyond = m.select(is_high, above - cut_above, inside + cut_below - family.cdf(m, x, *arguments))
            below, above = m.maximum(up_to, 0) / inside, m.maximum(beyond, 0) / inside
        self._below, self._above = self._pooled(Reduction.MAX, below), self._pooled(Reduction.MAX, above)
        self._mass = 1 - self._below - self._above if self.is_shared else m.exp(self._log_density)

    def _joint(self, own: Node) -> Node:
        m = self.m
        if self._has_atoms:
            return m.select(m.less(-math.inf, own), m.log(m.maximum(self._mass, 0)), own)
        return m.select(m.holds(m.less(self._mass, -SAME)), -math.inf, own)

    def under(self, new: Draw) -> Node:
        m, labelled = self.m, _arguments(self.lowering, new)
        is_normal = new.distribution == self.draw.distribution == "Normal"
        if is_normal and len(labelled | self.arguments) == 2:  # exact, however far out the value lies
            (mean, sd), (old_mean, old_sd) = labelled.values(), self.arguments.values()
            residual = self.x - old_mean
            moved = self._pooled(Reduction.MAX, residual / old_sd) * sd if self.is_shared else residual * (sd / old_sd)
            return self._unchanged(new, self.x, mean + moved)
        p, q = self._below, self._above
        if self._has_atoms:
            place = self._uniform()
            p, q = p + place * self._mass, q + (1 - place) * self._mass
        elif not self.is_shared:
            p = m.select(m.holds(m.within(self._log_density, -1e308, 1e308)), p, m.nan)
        known = m.holds(m.both(m.at_most(0, p), m.at_most(0, q)))
        p, q = (m.select(known, m.minimum(m.maximum(each, 1e-300), 1), 0.5) for each in (p, q))
        _, family, arguments, lower, upper = bound = BoundDraw.of(m, new, labelled)
        if bound.is_truncated:
            value = family.truncated_draw(m, m.minimum(p, 1 - 2.0**-53), arguments, lower, upper)
        else:
            value = family.quantile(m, p, q, *arguments)
        return self._unchanged(new, self.x, m.select(known, value, m.nan))


class _Race(_Observation):
    """The noise is an exponential for each level. The one observed came first, and the rest at any time after."""

    def __init__(self, lowering: Lowering, draw: Draw, x: Node, applies: Node) -> None:
        super().__init__(lowering, draw, x, applies)
        m, family = self.m, CATEGORICALS[draw.distribution]
        self._chances = dict(zip(self.arguments, family.probabilities(m, list(self.arguments.values())), strict=True))
        self._winner = self._pooled(Reduction.MAX, x)
        for chance in self._chances.values() if self.is_shared else ():
            least, most = self._pooled(Reduction.MIN, chance), self._pooled(Reduction.MAX, chance)
            message = "The noise of a shared category can be inferred only if all who share it have the same chances."
            alike = m.negation(m.holds(m.less(least, most)))
            lowering.require(alike, draw.span, message, hint="Leave its column out of the observed table.")

    def _joint(self, own: Node) -> Node:
        return self.m.select(self.m.equal(self.x, self._winner), own, -math.inf)

    def under(self, new: Draw) -> Node:
        m, weights = self.m, _arguments(self.lowering, new)
        fresh = {level: -m.log(1 - self._uniform(f" = {level}")) for level in self.arguments | weights}
        finish = reduce(m.add, [m.select(self._won(level), fresh[level], 0) for level in self._chances])
        times = [
            self._chances.get(level, 0) * finish + m.select(self._won(level), 0, fresh[level]) for level in weights
        ]
        noise, codes = [-m.expm1(-each) for each in times], [self._code(level) for level in weights]
        value = CATEGORICALS[new.distribution].draw(m, noise, list(weights.values()), codes)
        return self._unchanged(new, self._winner, m.select(m.is_missing(self._winner), m.nan, value))

    def _won(self, level: Any) -> Node:
        return self.m.holds(self.m.equal(self._winner, self._code(level)))

    def _code(self, level: Any) -> Node:
        return self.m.constant(self.lowering.codes([level])[0] if isinstance(level, str) else level)


def _observation(lowering: Lowering, draw: Draw, x: Node, applies: Node) -> _Observation:
    return (_Quantile if draw.family else _Race)(lowering, draw, x, applies)


def _noise_of(draw: Draw) -> tuple[object, ...]:
    return draw.stream, draw.per if isinstance(draw.per, Domain) else type(draw.per), draw.family is None


def _arguments(lowering: Lowering, draw: Draw) -> dict[Any, Node]:
    return {label: lowering.lower(each) for label, each in draw.arguments.items()}
