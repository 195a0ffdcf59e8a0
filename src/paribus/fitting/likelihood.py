"""The log density of observed values under a model's equations."""

import math
from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from ..distributions import CATEGORICALS, DISTRIBUTIONS, Distribution
from ..distributions.operations import Value
from ..language import Expr
from ..language.syntax import branches
from .scope import Scope
from .symbols import TRACE, Linear, sealed

__all__ = ["Call", "Density", "bare"]

m = TRACE
_SAME = 1e-6  # a value that is not drawn may have been rounded in the file


class Call(NamedTuple):
    """A draw of a number, with its arguments evaluated."""

    distribution: Distribution
    arguments: list[Value]
    lower: Value | None
    upper: Value | None
    valid: Value

    def inside(self, at_least: Value | None = None) -> Value:
        """The probability of the values that the bounds allow, from `at_least` on."""
        bounds = [each for each in (self.lower, at_least) if each is not None]
        if not bounds and self.upper is None:
            return 1.0
        lower = reduce(m.maximum, bounds) if bounds else None
        if self.upper is None:  # as `tails` would give, with fewer derivatives
            return self.distribution.survival(m, self.distribution.just_below(m, lower), *self.arguments)
        return m.maximum(self.distribution.tails(m, self.arguments, lower, self.upper)[1], 0.0)


class Density:
    """Builds log densities, and collects what a maximiser must know about them."""

    def __init__(self) -> None:
        self.calls: list[Call] = []
        self.sums: list[Linear] = []  # each must be 1, in every row
        self.limits: dict[int, tuple[float, float]] = {}  # of the unknowns that are a whole argument

    def of(self, scope: Scope, expr: Expr, x: Value, censored: Value = 0.0, atoms: Sequence[Value] = ()) -> Value:
        """The log density of `x` under an equation's right side; where `censored`, the log chance of more than `x`."""
        if expr.op == "binary":
            return self.of(scope, expr.args[0], x, censored, atoms)
        if expr.op == "if":
            choices = [self.of(scope, each, x, censored, atoms) for each in expr.args[1:]]
            return m.select(scope.known(expr.args[0]), *choices)
        if expr.op != "draw":
            value = scope.known(expr)
            same = np.isclose(x, value, rtol=_SAME, atol=0, equal_nan=True) | np.isnan(x)
            return m.select(censored, m.log(m.less(x, value)), np.where(same, 0.0, -math.inf))
        if (scores := _scores(scope, expr)) and np.all(censored == 0):
            position = np.where(np.isnan(x), np.nan, -1.0)
            for at, level in enumerate(scores):
                position = position + (x == _code(scope, level)) * (at + 1.0)
            known = position != -1
            return m.select(known, m.log_share(position, *scores.values()), -math.inf)
        if expr.value.distribution in CATEGORICALS:
            chances, valid = self.chances(scope, expr)
            chance: Value = 0.0
            for level, each in chances.items():
                chance = m.select(m.equal(x, _code(scope, level)), each, chance)
            return m.require(m.log(chance), valid)
        self.calls.append(call := self.call(scope, expr))
        result = self._of_number(call, x, censored)
        for atom in () if call.distribution.has_atoms else atoms:  # a probability outweighs any density
            result = m.select(m.holds(m.equal(x, atom)), -math.inf, result)
        return m.select(m.is_missing(x), math.nan, m.require(result, call.valid))

    def atoms(self, scope: Scope, expr: Expr) -> list[Value]:
        """The values of the branches that are not drawn."""
        return [scope.known(each) for each in branches(expr) if each.op != "draw"]

    def call(self, scope: Scope, expr: Expr) -> Call:
        distribution, values, checks = DISTRIBUTIONS[expr.value.distribution], {}, []
        for label, argument in zip(expr.value.arguments, expr.args, strict=False):
            allowed = distribution.ranges.get(label.partition("[")[0])
            value = scope.value(argument) if allowed and not allowed.whole else scope.known(argument)
            values[label] = self.limited(value, allowed.low, allowed.high) if allowed else value
            checks += [allowed.holds(m, values[label])] if allowed else []
        arguments = distribution.bind(m, values)
        valid = reduce(m.both, [*checks, *distribution.relations(m, *arguments).values()])
        return Call(distribution, arguments, values.get("lower"), values.get("upper"), valid)

    def chances(self, scope: Scope, expr: Expr) -> tuple[dict[Any, Value], Value]:
        """The probability of each level of a categorical draw, and whether its weights are valid."""
        categorical, levels = CATEGORICALS[expr.value.distribution], expr.value.arguments
        weights = [scope.value(each) for each in expr.args[: len(levels)]]
        if expr.value.distribution == "Categorical" and isinstance(total := reduce(m.add, weights), Linear):
            self.sums.append(total)
        weights = [self.limited(each, categorical.weight.low, categorical.weight.high) for each in weights]
        checks = [
            *(categorical.weight.holds(m, each) for each in weights),
            *categorical.relations(m, *weights).values(),
        ]
        return dict(zip(levels, categorical.probabilities(m, weights), strict=True)), reduce(m.both, checks)

    def limited(self, value: Value, low: float, high: float) -> Value:
        """An argument, as a predictor of its own. If it is a bare `?`, note its range."""
        if (key := bare(value)) is not None:
            self.limits[key] = low, high
        return sealed(value)

    def _of_number(self, call: Call, x: Value, censored: Value) -> Value:
        distribution, arguments, lower, upper, _ = call
        result = distribution.log_density(m, x, *arguments) if not np.all(censored == 1) else 0.0
        if lower is not None or upper is not None:
            allowed = m.within(x, -math.inf if lower is None else lower, math.inf if upper is None else upper)
            result = m.select(allowed, result, -math.inf)
        if np.any(censored != 0):
            above = x + (np.abs(x) * 2.0**-48 + 1e-300) * distribution.has_atoms  # the atom at `x` is not above it
            result = m.select(censored, m.log(call.inside(above)), result)
        return result if lower is None and upper is None else result - m.log(call.inside())


def _scores(scope: Scope, expr: Expr) -> dict[Any, Value]:
    """The log odds of each level, if the draw is written in them. So they are fitted faster, and never round to 1."""
    draw, first = expr.value, expr.args[0]
    if draw.distribution == "Softmax":
        return {level: scope.value(each) for level, each in zip(draw.arguments, expr.args, strict=False)}
    if (
        draw.distribution == "Bernoulli"
        and len(draw.arguments) == 1
        and (first.op, first.value) == ("function", "expit")
    ):
        return {0.0: 0.0, 1.0: scope.value(first.args[0])}
    return {}


def _code(scope: Scope, level: str | float) -> float:
    return scope.observed.code(level) if isinstance(level, str) else level


def bare(value: Value) -> int | None:
    """The unknown that a value is, if it is nothing more."""
    if isinstance(value, Linear) and len(value.columns) == 1 and np.all(value.offset == 0):
        ((key, column),) = value.columns.items()
        return key if np.all(column == 1) else None
    return None
