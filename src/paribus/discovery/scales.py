"""Measurements that act on another scale, as costs do through their logs. Left as they are, they add edges."""

import math
from dataclasses import replace

import numpy as np

from .columns import Column
from .curves import Curve, fitted_curve, is_worth_it, normal_scores
from .problem import Problem
from .sample import Sample
from .shapes import is_normal, skewness

__all__ = ["best_scale", "other_scales"]

_LEAST_SKEW = 0.5
_LEAST_ROWS_FOR_A_CURVE, _MOST_ROWS = 100, 50_000
_MOST_NEIGHBOURS = 12
_LEAST_SHARE_OF_GAIN, _MARGIN_FOR_CURVES = 0.6, 1.25
_CHANCE_MISFIT = 2.0  # for each knot: a curve that differs from the log by less than this, in squares, is the log


def other_scales(problem: Problem) -> list[Problem]:
    """The problem with logs, and with fitted curves, for the skewed measurements that those relate more to the rest.

    Skew is judged in the largest environment, so that no knockout passes for it.
    """
    sample, first = problem.sample, len(problem.nodes)
    if not sample.values.size:
        return []
    some = sample.spread(_MOST_ROWS)
    rows, groups = sample.sources[some], sample.environments[some]
    usual = groups == np.bincount(groups).argmax()
    skews = dict(enumerate(map(skewness, sample.values.take(some[usual], 0).T.copy()), len(sample.levels)))
    skewed = [at for at, skew in skews.items() if abs(skew) > _LEAST_SKEW]
    if not skewed:
        return []
    table = {at: column.values[rows] for at, column in enumerate(problem.columns) if at >= first}
    logs = {at: _log(problem.columns[at].values) for at in skewed if problem.columns[at].values.min() >= 0}
    logs = {at: values for at, values in logs.items() if abs(skewness(values[rows[usual]])) < skews[at]}
    wanted = [at for at in skewed if at not in logs or not is_normal(logs[at][rows[usual]])]
    curves = _curves(problem, table, wanted, groups, {at: values[rows] for at, values in logs.items()})
    bent = {at: np.interp(problem.columns[at].values, *curve) for at, curve in curves.items()}
    plain, found = np.array([_standardised(each[usual]) for each in table.values()]), []
    for scaled in [logs, logs | bent] if bent else [logs]:
        chosen = _more_related(plain, {at - first: values[rows[usual]] for at, values in scaled.items()})
        taken = {first + at: scaled[first + at] for at in chosen}
        curved = set() if scaled is logs else taken.keys() & bent.keys()
        if curved or (taken and scaled is logs):
            found.append(_rescaled(problem, taken, curved))
    return found


def best_scale(problems: list[Problem], gains: list[list[float]]) -> int:
    """Which one to keep, from what the edges of its graph gain. Unlike scores, gains compare across scales.

    A wrong scale needs more edges, unless it is so wrong that it hides true ones, and then it gains far less.
    Curves were fitted to gain, so they must gain more than the first, plain one, and clearly so if they save no edge.
    """
    totals = {at: math.fsum(each) for at, each in enumerate(gains)}
    for at, problem in enumerate(problems):
        if problem.curved and totals[at] <= totals[0] * (1 if len(gains[at]) < len(gains[0]) else _MARGIN_FOR_CURVES):
            del totals[at]
    least = _LEAST_SHARE_OF_GAIN * max(totals.values())
    return min(totals, key=lambda at: (totals[at] < least, len(gains[at]), -totals[at]))


def _curves(
    problem: Problem, table: dict[int, np.ndarray], wanted: list[int], groups: np.ndarray, logs: dict[int, np.ndarray]
) -> dict[int, Curve]:
    """Each is fitted to its closest neighbours, on the rows that did not set it.

    One is left out if it is the log but for chance, or if it was only the noise that was skewed.
    """
    free = {at: problem.regimes[at - len(problem.nodes), groups] >= 0 for at in wanted}
    starts = {at: normal_scores(table[at][rows]) for at, rows in free.items() if rows.sum() >= _LEAST_ROWS_FOR_A_CURVE}
    starts = {at: curve for at, curve in starts.items() if len(curve[0]) > 2}
    if not starts:
        return {}
    terms, places = list[np.ndarray](), dict[int, int]()
    for at, values in table.items():
        places[at] = len(terms)
        levels = np.argsort(-np.bincount(values))[1 : 1 + _MOST_NEIGHBOURS] if problem.columns[at].levels else None
        terms += [values] if levels is None else [values == level for level in levels]
    plain = np.array([_standardised(each) for each in terms])
    others, curves = plain.copy(), {}
    measured = np.array([each.dtype == float for each in terms])
    for at, values in (logs | {at: np.interp(table[at], *start) for at, start in starts.items()}).items():
        others[places[at]] = _standardised(values)
    for at, closeness in zip(starts, np.abs(others[[places[at] for at in starts]] @ others.T), strict=True):
        closeness[places[at]], rows = -1, free[at]
        nearest = np.argsort(-closeness)[: min(_MOST_NEIGHBOURS, len(others) - 1)]
        values, near = table[at][rows], others[nearest].compress(rows, 1)
        curve = fitted_curve(values, starts[at], near, groups[rows])
        others[places[at]] = fitted = _standardised(np.interp(table[at], *curve))
        gaps = _standardised(fitted[rows]) - _standardised(logs[at][rows]) if at in logs else None
        if gaps is None or gaps @ gaps > _CHANCE_MISFIT * len(curve[0]):
            both = np.stack([near, plain[nearest].compress(rows, 1)], 1)  # their own scales are not yet settled
            if is_worth_it(values, curve, both, measured[nearest], groups[rows]):
                curves[at] = curve
    return curves


def _more_related(plain: np.ndarray, scaled: dict[int, np.ndarray]) -> list[int]:
    """The variables that are more correlated with the others on their new scale than as they are."""
    if not scaled:
        return []
    table = np.array([*plain, *map(_standardised, scaled.values())])
    skewed, count, each, sums = list(scaled), len(plain), np.arange(len(scaled)), []
    for own in table[skewed], table[count:]:
        shares = np.minimum((own @ table.T / table.shape[1]) ** 2, 1 - 1e-12)
        shares[:, skewed] = np.maximum(shares[:, skewed], shares[:, count:])  # the other takes its better scale
        shares[each, skewed] = 0
        sums.append(-np.log1p(-shares[:, :count]).sum(1))
    return [at for at, before, after in zip(skewed, *sums, strict=True) if after > before]


def _rescaled(problem: Problem, scaled: dict[int, np.ndarray], curved: set[int]) -> Problem:
    columns = [Column(scaled[at]) if at in scaled else column for at, column in enumerate(problem.columns)]
    first = len(problem.nodes)
    sample = Sample.of(columns, first, problem.environments, problem.sample.regimes)
    logs, curves = (
        tuple(sorted(problem.variables[at - first] for at in each)) for each in (scaled.keys() - curved, curved)
    )
    return replace(problem, columns=columns, sample=sample, logged=logs, curved=curves)


def _log(values: np.ndarray) -> np.ndarray:
    logs: np.ndarray = np.log(values + values[values > 0].min() if values.min() == 0 else values)
    return logs


def _standardised(values: np.ndarray) -> np.ndarray:
    scores: np.ndarray = values - values.mean()
    scores *= 1 / (np.sqrt(scores @ scores / len(scores)) or 1.0)
    return scores
