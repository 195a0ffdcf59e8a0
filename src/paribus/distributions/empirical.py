"""Draws from a list of values, such as an observed sample."""

import math
from collections.abc import Callable, Sequence
from functools import reduce

import numpy as np

from .base import NON_NEGATIVE, POSITIVE, REAL, Distribution, increasing
from .operations import Operations, Value

__all__ = ["Empirical", "Tabulate"]

_List = Sequence[Value]
Tabulate = Callable[[np.ndarray, np.ndarray], np.ndarray]  # from values and weights, a table for the `stairs` kernel

_FEWEST_CELLS = 512


class Empirical(Distribution):
    """Each of `values`, in proportion to its weight. They come in any order if they are plain numbers.

    In place of a list, `values` may be the engine's node for a caller's table, which then has the weights too.
    """

    ranges = {"values": REAL, "weights": NON_NEGATIVE}
    lists = ("values", "weights")
    optional = ("weights",)

    @property
    def has_atoms(self) -> bool:
        return True

    def relations(self, m: Operations, values: _List, weights: _List = ()) -> dict[str, Value]:
        found = {}
        if isinstance(values, tuple) and _numbers(m, values) is None:
            found["`values` that are not plain numbers must be in rising order"] = increasing(m, values)
        if weights:
            found["there must be as many `weights` as `values`"] = m.equal(len(weights), len(values))
            found["the sum of the weights must be above zero, and finite"] = POSITIVE.holds(m, reduce(m.add, weights))
        return found

    def quantile(self, m: Operations, p: Value, q: Value, values: _List, weights: _List = ()) -> Value:
        if (found := _looked_up(m, _quantiles, p, values, weights)) is not None:
            return found
        pairs = _pairs(values, weights)
        if fixed := _numbers(m, values):
            pairs = [pairs[i] for i in np.argsort(fixed[: len(pairs)], kind="stable")]
        level, result, so_far = p * reduce(m.add, [weight for _, weight in pairs]), pairs[0][0], 0.0
        for value, weight in pairs:
            result, so_far = m.select(m.less(so_far, level), value, result), so_far + weight
        return result

    def cdf(self, m: Operations, x: Value, values: _List, weights: _List = ()) -> Value:
        return _share(m, _up_to, lambda value: m.at_most(value, x), x, values, weights)

    def survival(self, m: Operations, x: Value, values: _List, weights: _List = ()) -> Value:
        return _share(m, _beyond, lambda value: m.less(x, value), x, values, weights)

    def log_density(self, m: Operations, x: Value, values: _List, weights: _List = ()) -> Value:
        return m.log(_share(m, _masses, lambda value: m.equal(x, value), x, values, weights))

    def just_below(self, m: Operations, x: Value) -> Value:
        return x - m.maximum(m.absolute(x) * 2.0**-52, 5e-324)


def _share(
    m: Operations, tabulate: Tabulate, counts: Callable[[Value], Value], x: Value, values: _List, weights: _List
) -> Value:
    if (found := _looked_up(m, tabulate, x, values, weights)) is not None:
        return found
    pairs = _pairs(values, weights)
    return reduce(m.add, [counts(value) * weight for value, weight in pairs]) / reduce(m.add, [w for _, w in pairs])


def _looked_up(m: Operations, tabulate: Tabulate, x: Value, values: Value, weights: _List) -> Value | None:
    """The answer from a table, if the values and weights are the same for everyone."""
    if not isinstance(values, tuple):
        return m.make("stairs", x, extra=values.extra.table(tabulate))
    fixed, masses = (_numbers(m, each) for each in zip(*_pairs(values, weights), strict=True))
    if not fixed or not masses or min(masses) < 0 or not 0 < sum(masses) < math.inf:
        return None
    return m.make("stairs", x, extra=tabulate(np.array(fixed), np.array(masses)))


def _pairs(items: _List, weights: _List) -> list[tuple[Value, Value]]:
    return list(zip(items, weights or [1.0] * len(items), strict=False))


def _numbers(m: Operations, items: _List) -> list[float] | None:
    found = [each if isinstance(each, int | float) else m.literal(each) for each in items]
    return None if None in found else [float(each or 0) for each in found]


def _quantiles(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    distinct, masses = _merged(values, weights)
    totals = np.cumsum(masses)
    return _stairs(totals[:-1] / totals[-1], distinct)


def _up_to(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    distinct, masses = _merged(values, weights)
    totals = np.r_[0, np.cumsum(masses)]
    return _stairs(np.nextafter(distinct, -math.inf), totals / totals[-1])


def _beyond(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    distinct, masses = _merged(values, weights)
    totals = np.r_[np.cumsum(masses[::-1])[::-1], 0]
    return _stairs(np.nextafter(distinct, -math.inf), totals / totals[0])


def _masses(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    distinct, masses = _merged(values, weights)
    heights = np.zeros(2 * len(distinct) + 1)
    heights[1::2] = masses / masses.sum()
    return _stairs(np.c_[np.nextafter(distinct, -math.inf), distinct].ravel(), heights)


def _merged(values: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct values that have weight, in rising order, and the weight of each."""
    if weights.min() == weights.max():  # a plain sort is several times quicker
        return np.unique(values, return_counts=True)
    distinct, positions = np.unique(values[weights > 0], return_inverse=True)
    return distinct, np.bincount(positions, weights[weights > 0])


def _stairs(edges: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """The kernel's table, for a last step that has no edge."""
    cells, (low, high) = max(_FEWEST_CELLS, len(heights)), edges[[0, -1]] if len(edges) else (0.0, 0.0)
    with np.errstate(all="ignore"):
        scale = np.nan_to_num(np.divide(cells, high - low), posinf=0)
        own = np.minimum(np.nan_to_num((edges - low) * scale), cells - 1).astype(np.int64)
    guide = np.cumsum(np.bincount(own + 1, minlength=cells + 1))
    return np.concatenate([[low, scale, cells], guide, np.c_[np.r_[edges, math.inf], heights].ravel()])
