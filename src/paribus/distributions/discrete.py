"""Distributions of counts."""

import math
from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from .base import POSITIVE, PROBABILITY, REAL, Distribution, Range, increasing, on_counts, unit
from .continuous import Gamma
from .operations import ARRAYS, Operations, Value, completed

__all__ = ["DISCRETE"]

_MOST = 1e12  # an exact quantile costs about the square root of this
_MEAN = Range(0, _MOST, "between 0 and 1e12")
_WHOLE = Range(-_MOST, _MOST, "a whole number from -1e12 to 1e12", "Use `round` or `floor`.", whole=True)


class Bernoulli(Distribution):
    ranges = {"p": PROBABILITY}
    values = "binary"

    def quantile(self, m: Operations, p: Value, q: Value, chance: Value) -> Value:
        return m.less(q, chance)

    def cdf(self, m: Operations, x: Value, chance: Value) -> Value:
        return 1 - self.survival(m, x, chance)

    def survival(self, m: Operations, x: Value, chance: Value) -> Value:
        return m.select(m.less(x, 0.0), 1.0, m.select(m.less(x, 1.0), chance, 0.0))

    def log_density(self, m: Operations, x: Value, chance: Value) -> Value:
        return m.log((zero := m.equal(x, 0.0) * 1.0) + (m.equal(x, 1.0) - zero) * chance)


class Poisson(Distribution):
    ranges = {"mean": _MEAN}
    values = "integer"

    def quantile(self, m: Operations, p: Value, q: Value, mean: Value) -> Value:
        return m.poisson_quantile(p, q, mean)

    def cdf(self, m: Operations, x: Value, mean: Value) -> Value:
        return m.select(m.less(x, 0.0), 0.0, m.gammaincc(m.floor(x) + 1, mean))

    def survival(self, m: Operations, x: Value, mean: Value) -> Value:
        return m.select(m.less(x, 0.0), 1.0, m.gammainc(m.floor(x) + 1, mean))

    def log_density(self, m: Operations, x: Value, mean: Value) -> Value:
        return on_counts(m, x, 0.0, math.inf, m.xlogy(x, mean) - mean - m.gammaln(x + 1))


class Binomial(Distribution):
    ranges = {
        "trials": Range(0, _MOST, "a whole number from 0 to 1e12", "Use `round` or `floor`.", whole=True),
        "p": PROBABILITY,
    }
    values = "integer"

    def quantile(self, m: Operations, p: Value, q: Value, trials: Value, chance: Value) -> Value:
        return m.binomial_quantile(p, q, trials, chance)

    def cdf(self, m: Operations, x: Value, trials: Value, chance: Value) -> Value:
        inside = m.betaincc(m.floor(x) + 1, trials - m.floor(x), chance)
        return m.select(m.less(x, 0.0), 0.0, m.select(m.less(x, trials), inside, 1.0))

    def survival(self, m: Operations, x: Value, trials: Value, chance: Value) -> Value:
        inside = m.betainc(m.floor(x) + 1, trials - m.floor(x), chance)
        return m.select(m.less(x, 0.0), 1.0, m.select(m.less(x, trials), inside, 0.0))

    def log_density(self, m: Operations, x: Value, trials: Value, chance: Value) -> Value:
        ways = -m.log(trials + 1) - m.betaln(x + 1, trials - x + 1)
        return on_counts(m, x, 0.0, trials, ways + m.xlogy(x, chance) + m.xlog1py(trials - x, -chance))


class NegativeBinomial(Distribution):
    """Counts with variance `mean + mean**2 / size`."""

    ranges = {"mean": _MEAN, "size": POSITIVE}
    values = "integer"

    def quantile(self, m: Operations, p: Value, q: Value, mean: Value, size: Value) -> Value:
        found = m.negative_binomial_quantile(p, q, mean, size)
        return completed(m, found, _negative_binomial_quantile, p, q, mean, size)

    def cdf(self, m: Operations, x: Value, mean: Value, size: Value) -> Value:
        return m.apply(_negative_binomial_tail, x, mean, size, 0.0)

    def survival(self, m: Operations, x: Value, mean: Value, size: Value) -> Value:
        return m.apply(_negative_binomial_tail, x, mean, size, 1.0)

    def log_density(self, m: Operations, x: Value, mean: Value, size: Value) -> Value:
        ways = -m.log(x + size) - m.betaln(x + 1, size)
        return on_counts(m, x, 0.0, math.inf, ways + m.xlogy(x, mean / (mean + size)) - size * m.log1p(mean / size))


class DiscreteUniform(Distribution):
    """The whole numbers from `low` to `high`, both included."""

    ranges = {"low": _WHOLE, "high": _WHOLE}
    values = "integer"

    def relations(self, m: Operations, low: Value, high: Value) -> dict[str, Value]:
        return {"`low` must not be above `high`": m.at_most(low, high)}

    def quantile(self, m: Operations, p: Value, q: Value, low: Value, high: Value) -> Value:
        return m.minimum(m.maximum(self.draw(m, p, low, high), low), high)

    def draw(self, m: Operations, u: Value, low: Value, high: Value) -> Value:
        return low - 1 + m.ceil(u * (high - low + 1))

    def cdf(self, m: Operations, x: Value, low: Value, high: Value) -> Value:
        return unit(m, (m.floor(x) - low + 1) / (high - low + 1))

    def survival(self, m: Operations, x: Value, low: Value, high: Value) -> Value:
        return unit(m, (high - m.floor(x)) / (high - low + 1))

    def log_density(self, m: Operations, x: Value, low: Value, high: Value) -> Value:
        return on_counts(m, x, low, high, -m.log(high - low + 1))


class Ordinal(Distribution):
    """Proportional odds: how many of the `cuts` lie below `location` plus logistic noise, from 0 up."""

    ranges = {"location": REAL, "cuts": REAL}
    values = "integer"
    lists = ("cuts",)

    def relations(self, m: Operations, location: Value, cuts: Sequence[Value]) -> dict[str, Value]:
        return {"`cuts` must be in rising order": increasing(m, cuts)}

    def quantile(self, m: Operations, p: Value, q: Value, location: Value, cuts: Sequence[Value]) -> Value:
        score = location + m.log(p / q)
        return reduce(m.add, [m.less(cut, score) for cut in cuts], 0.0)

    def cdf(self, m: Operations, x: Value, location: Value, cuts: Sequence[Value]) -> Value:
        return m.expit(_cut_above(m, x, cuts) - location)

    def survival(self, m: Operations, x: Value, location: Value, cuts: Sequence[Value]) -> Value:
        return m.expit(location - _cut_above(m, x, cuts))

    def log_density(self, m: Operations, x: Value, location: Value, cuts: Sequence[Value]) -> Value:
        low, high = _cut_above(m, x - 1, cuts), _cut_above(m, x, cuts)
        mass = m.expit(high - location) * m.expit(location - low) * -m.expm1(low - high)  # no cancellation in the tails
        return on_counts(m, x, 0.0, len(cuts), m.log(mass))


DISCRETE = (Bernoulli(), Poisson(), Binomial(), NegativeBinomial(), DiscreteUniform(), Ordinal())


def _cut_above(m: Operations, x: Value, cuts: Sequence[Value]) -> Value:
    result: Value = -math.inf
    for level, cut in enumerate([*cuts, math.inf]):
        result = m.select(m.less(x, level), result, cut)
    return result


def _negative_binomial_tail(x: Any, mean: Any, size: Any, upper: Any) -> Any:
    """P(X > x) where `upper`, and otherwise P(X <= x), from whichever of the two chances is not near 1."""
    x, mean, size, upper = np.broadcast_arrays(x, mean, size, upper != 0)
    count, mirrored = np.maximum(np.floor(x), 0) + 1, mean > size
    shapes = np.where(mirrored, size, count), np.where(mirrored, count, size), np.minimum(mean, size) / (mean + size)
    result = np.empty(x.shape)
    for function, rows in ((ARRAYS.betainc, upper != mirrored), (ARRAYS.betaincc, upper == mirrored)):
        result[rows] = function(*(each[rows] for each in shapes))
    return np.where(x < 0, upper, np.where(x == math.inf, ~upper, result))


def _negative_binomial_quantile(p: Any, q: Any, mean: Any, size: Any) -> Any:
    """Gallop away from the quantile of a Gamma with the same mean and variance, then bisect."""
    scale, upper = 1 + mean / size, p > 0.5
    guess = np.floor(scale * Gamma().quantile(ARRAYS, p, q, np.maximum(mean, 1e-300) / scale, 1.0) + 0.5)
    low, high = np.full(p.shape, -1.0), np.full(p.shape, math.inf)  # the quantile is above `low`, and at most `high`
    rows, reach = np.flatnonzero(guess < 2.0**52), 1.0
    while len(rows):
        at = guess[rows]
        tail = _negative_binomial_tail(at, mean[rows], size[rows], upper[rows])
        reached = np.where(upper[rows], tail <= q[rows], tail >= p[rows])
        low[rows], high[rows] = np.where(reached, low[rows], at), np.where(reached, at, high[rows])
        middle = np.floor((low[rows] + high[rows]) / 2)
        guess[rows] = np.where(reached, np.maximum(at - reach, middle), np.minimum(at + reach, middle))
        rows, reach = rows[(high[rows] - low[rows] > 1) & (guess[rows] < 2.0**52)], 2 * reach
    return np.where(high - low == 1, high, guess)
