"""Measurements that act on another scale, as costs do through their logs. Left as they are, they add edges."""

import math
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import lru_cache
from itertools import chain, permutations
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from ..numerics.newton import Point, Space, climb
from .columns import Variable
from .problem import Problem
from .sample import Sample
from .terms import Products, Terms, standardised

__all__ = ["Gains", "on_best_scales"]

_NOT_NORMAL = 5.0  # of Shapiro and Francia's misfit, times the rows: normal values seldom pass it
_RULED_BY_OUTLIERS = 0.4  # a correlation with normal scores: `exp(2*z)` has about this much
_LEAST_ROWS_FOR_A_CURVE = 50
_SPACING = 0.5  # of a curve's knots, in normal scores
_MOST_NEIGHBOURS = 8
_LEAST_SHARE_OF_GAIN, _MARGIN_FOR_CURVES = 0.6, 1.25
_CHANCE_MISFIT = 2.0  # for each knot: a curve that differs from another by less than this, in squares, is the same


Gains = dict[frozenset[int], float]  # what each edge of a graph adds to its score


class _Scale(NamedTuple):
    values: np.ndarray  # for every row of the table
    is_log: bool
    is_better_explained: bool  # by its neighbours, than the measurement is as recorded


def on_best_scales(problem: Problem, gains_on: Callable[[Problem], Gains]) -> Problem:
    """The problem on the scales that need the fewest edges, of up to three sets. `gains_on` learns a graph."""
    terms, measurements = Terms(problem, problem.sample), range(len(problem.sample.levels), problem.sample.variables)
    usual = {at: terms.recorded(at)[_usual_rows(problem, terms, at)] for at in measurements}
    neighbours = _neighbours(terms, [at for at in measurements if not _is_normal(usual[at])])
    every = {at: scale for at in neighbours if (scale := _new_scale(problem, terms, at, neighbours[at]))}
    fewest = {at: scale for at, scale in every.items() if _normality(usual[at]) < _RULED_BY_OUTLIERS}
    problems = [_rescaled(problem, fewest)]
    if len(every) == len(fewest):
        return problems[0]
    gains, terms = [gains_on(problems[0])], Terms(problem, problems[0].sample)
    curved = {at for at, scale in every.items() if not scale.is_log}
    bent = {end for pair in gains[0] if pair & curved and _bends_both_ways(terms, pair, gains[0]) for end in pair}
    every = {at: scale for at, scale in every.items() if bent or scale.is_log or at in fewest}
    some = {at: scale for at, scale in every.items() if scale.is_better_explained and (scale.is_log or at in bent)}
    for scales in {len(each): each for each in (some | fewest, every) if len(each) > len(fewest)}.values():
        problems.append(_rescaled(problem, scales))
        gains.append(gains_on(problems[-1]))
    return problems[_best(problems, gains)]


def _best(problems: list[Problem], gains: list[Gains]) -> int:
    """Which one to keep, from what the edges of its graph gain. Unlike scores, gains compare across scales.

    A wrong scale needs more edges, unless it is so wrong that it hides true ones, and then it gains far less.
    Curves were fitted to gain, so they must gain more than the first, plain one, and clearly so if they save no edge.
    """
    totals = {at: math.fsum(each.values()) for at, each in enumerate(gains)}
    for at, problem in enumerate(problems):
        margin = 1 if len(gains[at]) < len(gains[0]) else _MARGIN_FOR_CURVES
        if problem.curved != problems[0].curved and totals[at] <= totals[0] * margin:
            del totals[at]
    least = _LEAST_SHARE_OF_GAIN * max(totals.values())
    return min(totals, key=lambda at: (totals[at] < least, len(gains[at]), -totals[at]))


def _bends_both_ways(terms: Terms, pair: frozenset[int], edges: Collection[frozenset[int]]) -> bool:
    """Skewed noise bends a cause against its effect. A wrong scale also bends the effect against its cause."""
    if any(map(terms.is_category, pair)):
        return False
    for x, y in permutations(sorted(pair)):
        others = sorted(end for edge in edges if y in edge for end in edge - pair)
        products = Products([terms.straight(y), terms.smooth(x), *map(terms.straight, others)], terms.calm_rows(x, y))
        own, (line, *curve), *rest = products.places
        costs = (np.arange(len(curve)) + 1) * math.log(terms.size) / 2
        for given in [line], [line, *chain(*rest)]:
            if not (products.evidence(own, curve, given) > costs).any():
                return False
    return True


def _new_scale(problem: Problem, terms: Terms, at: int, neighbours: list[int]) -> _Scale | None:
    """The log if that is normal, or else the fitted curve, unless that is a straight line or the log but for chance."""
    column, recorded, free = problem.columns[at].values, terms.recorded(at), _free_rows(problem, terms, at)
    sources, logs = terms.sample.sources[terms.rows], _log(column) if column.min() >= 0 else None
    if logs is not None and _is_normal(logs[sources[_usual_rows(problem, terms, at)]]):
        values, given = logs, [terms.scales(each) for each in neighbours]
    elif free.sum() < _LEAST_ROWS_FOR_A_CURVE:
        return None
    else:
        given = [terms.smooth(each)[0 if terms.is_tame(each) else 1 :] for each in neighbours]  # no shared outlier
        heights, knots = _fitted_curve(terms, terms.normal_scores(at), given, free)

        def is_the_curve(other: np.ndarray) -> bool:
            gaps = standardised(heights) - standardised(other[free])
            return bool(gaps @ gaps < _CHANCE_MISFIT * knots)

        if is_the_curve(recorded):
            return None
        known, first = np.unique(recorded[free], return_index=True)
        values = logs if logs is not None and is_the_curve(logs[sources]) else np.interp(column, known, heights[first])
    products = Products([terms.centred(np.array([standardised(x[sources]) for x in (column, values)])), *given], free)
    others = [*chain(*products.places[1:])]
    before, after = products.residual([0, 1], others).diagonal() / products.residual([0, 1], []).diagonal()
    return _Scale(values, values is logs, after < before or not terms.is_tame(at))


def _fitted_curve(
    terms: Terms, scores: np.ndarray, given: list[np.ndarray], rows: np.ndarray
) -> tuple[np.ndarray, int]:
    """The likeliest rising curve of the scores, if it is a sum of the given terms and normal noise; and its knots.

    Normal scores alone would bend a measurement that is a mixture, as any effect of a category is.
    """
    own, end = np.sort(scores[rows]), ndtri(1 - 1 / rows.sum())
    places = _expected_order(len(own)).searchsorted(np.arange(_SPACING - end, end - _SPACING / 2, _SPACING))
    knots = np.unique(own[[0, *places, -1]])
    ramps = np.clip((scores - knots[:-1, None]) / np.diff(knots)[:, None], 0, 1)
    counts, products = np.histogram(own, knots)[0] + 0.5, Products([terms.centred(ramps), *given], rows)
    scatter = products.residual(products.places[0], [*chain(*products.places[1:])])

    def likelihood(rises: np.ndarray) -> Point:
        value = counts @ np.log(rises) - rises @ scatter @ rises / 2
        return Point(value, counts / rises - scatter @ rises, scatter + np.diag(counts / rises**2))

    start = np.diff(knots)
    start *= np.sqrt(len(own) / (start @ scatter @ start))
    return climb(likelihood, start, Space(keep_sign=True), tolerance=1e-3).at @ ramps[:, rows], len(knots)


def _neighbours(terms: Terms, measurements: list[int]) -> dict[int, list[int]]:
    """The variables that are most correlated with each, and more than by chance."""
    if not measurements:
        return {}
    variables, found = range(terms.sample.interventions, terms.sample.variables), {}
    blocks = [terms.straight(x) if terms.is_category(x) else terms.normal_scores(x)[None] for x in variables]
    owners, table = np.repeat(variables, [len(each) for each in blocks]), np.concatenate(blocks)
    own = terms.centred(np.array([terms.normal_scores(at) for at in measurements]))
    for at, squares in zip(measurements, (own @ table.T) ** 2 / terms.size, strict=True):
        closeness = np.bincount(owners, squares - 1)
        closeness[at] = -np.inf
        found[at] = [x for x in np.argsort(-closeness)[:_MOST_NEIGHBOURS].tolist() if closeness[x] > np.log(terms.size)]
    return found


def _free_rows(problem: Problem, terms: Terms, at: int) -> np.ndarray:
    free: np.ndarray = problem.regimes[at - len(problem.nodes), terms.environments] >= 0
    return free


def _usual_rows(problem: Problem, terms: Terms, at: int) -> np.ndarray:
    """Those of the largest environment that did not set it, so that no knockout passes for skew."""
    free = _free_rows(problem, terms, at)
    usual: np.ndarray = free & (terms.environments == np.bincount(terms.environments, free).argmax())
    return usual


def _is_normal(values: np.ndarray) -> bool:
    return len(values) * (1 - _normality(values) ** 2) < _NOT_NORMAL


def _normality(values: np.ndarray) -> float:
    """The correlation of a normal quantile plot."""
    if not len(values) or values.min() == values.max():
        return 1.0
    return float(standardised(np.sort(values)) @ standardised(_expected_order(len(values)))) / len(values)


@lru_cache(4)
def _expected_order(rows: int) -> np.ndarray:
    scores: np.ndarray = ndtri((np.arange(rows) + 0.5) / rows)
    return scores


def _rescaled(problem: Problem, scales: dict[int, _Scale]) -> Problem:
    if not scales:
        return problem
    columns = [Variable(scales[at].values) if at in scales else column for at, column in enumerate(problem.columns)]
    first = len(problem.nodes)
    named = sorted((problem.variables[at - first], scale.is_log) for at, scale in scales.items())
    return replace(
        problem,
        sample=Sample.of(columns, first, problem.environments, problem.sample.regimes),
        logged=tuple(name for name, is_log in named if is_log),
        curved=tuple(name for name, is_log in named if not is_log),
    )


def _log(values: np.ndarray) -> np.ndarray:
    logs: np.ndarray = np.log(values + values[values > 0].min() if values.min() == 0 else values)
    return logs
