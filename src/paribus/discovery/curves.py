"""The rising curve that makes a measurement most nearly linear in other variables, with normal noise."""

from statistics import NormalDist

import numpy as np

from .shapes import negentropy

__all__ = ["Curve", "fitted_curve", "is_worth_it", "normal_scores"]

_SPACING = 0.4  # of the knots, in normal scores: straight lines between them follow a log to 1% of its spread
_MOST_LEFT_OUT = 4
_MOST_STEPS, _CLOSE = 50, 1e-3

Curve = tuple[np.ndarray, np.ndarray]  # knots and heights, for `np.interp`


def normal_scores(values: np.ndarray) -> Curve:
    """The curve that makes the values normal by themselves."""
    normal, last = NormalDist(), len(values) - 1
    end = normal.inv_cdf(1 - 1 / (last + 3))
    scores = np.linspace(-end, end, 2 * round(end / _SPACING) + 1)
    places = [0, *(round(last * normal.cdf(each)) for each in scores[1:-1]), last]
    knots, which = np.unique(np.sort(values)[places], return_inverse=True)
    return knots, np.bincount(which, scores) / np.bincount(which)


def fitted_curve(values: np.ndarray, start: Curve, others: np.ndarray, groups: np.ndarray) -> Curve:
    """The most likely curve with the knots of `start`, if each group has its own intercept. Groups are side by side.

    Normal scores alone would bend a measurement that is a mixture, as any effect of a category is.
    """
    knots, rises = start[0], np.diff(start[1])
    ramps = np.clip((values - knots[:-1, None]) / np.diff(knots)[:, None], 0, 1)
    counts, size = np.histogram(values, knots)[0], len(rises)
    table = _centred(np.concatenate([ramps, others]), groups)
    own, crossed = np.split(table @ table.T, [size])
    explained = own[:, size:] @ np.linalg.lstsq(crossed[:, size:], crossed[:, :size], rcond=1e-10)[0]
    scatter = own[:, :size] - explained + 1e-6 * np.eye(size)  # so that a perfect fit has a maximum too
    rises = rises * np.sqrt(len(values) / (rises @ scatter @ rises))
    for _ in range(_MOST_STEPS):  # Newton's method on sum(counts * log(rises)) - rises @ scatter @ rises / 2
        slopes = counts / rises - scatter @ rises
        step = np.linalg.solve(scatter + np.diag(counts / rises**2), slopes)
        rises += step / max(1, 2 * (-step / rises).max())
        if step @ slopes < _CLOSE:
            break
    return knots, np.r_[0, rises.cumsum()]


def is_worth_it(values: np.ndarray, curve: Curve, others: np.ndarray, measured: np.ndarray, groups: np.ndarray) -> bool:
    """Whether noise, of any shape, is clearly likelier to add to the curve's heights than to the values themselves.

    `others` has two scales of each neighbour, the closest first. An effect among them blurs the shape of the noise,
    so the curve must also lose nothing without each of the closest, and with only those that are `measured`.
    """
    (knots, heights), rows, numbers = curve, len(values), np.arange(len(others))
    table = _centred(np.vstack([values / values.std(), np.interp(values, *curve), *others]), groups)
    products = table @ table.T
    stretch = np.histogram(values, knots)[0] @ np.log(np.diff(heights) / np.diff(knots) * values.std())

    def gain(given: np.ndarray) -> float:
        terms = 2 + np.flatnonzero(given.repeat(2))
        slopes = np.linalg.lstsq(products[terms][:, terms], products[terms, :2], rcond=1e-10)[0]
        before, after = (negentropy(x) - np.log(x.std() + 1e-12) for x in table[:2] - slopes.T @ table[terms])
        return float(rows * (after - before) + stretch)

    fewer = [measured, *(numbers != each for each in numbers[:_MOST_LEFT_OUT])]
    cost = len(knots) * np.log(rows) / 2 + np.sqrt(rows)  # the BIC's penalty, and the error of the entropies
    return gain(numbers >= 0) > cost and all(gain(given) > 0 for given in fewer if given.any())


def _centred(table: np.ndarray, groups: np.ndarray) -> np.ndarray:
    for part in np.split(table, np.flatnonzero(np.diff(groups)) + 1, axis=1):
        part -= part.mean(1, keepdims=True)
    return table
