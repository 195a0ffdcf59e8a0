"""The likelihood of a category given its parents, which assumes nothing of how those parents are distributed."""

import math
from collections.abc import Iterable

import numpy as np

from ..numerics.newton import Point, climb
from .sample import Sample

__all__ = ["LogisticScorer", "greatest_likelihood"]

_RIDGE = 1e-8  # a level that never occurs in a group, or a constant column, would leave a step undefined
_SETTLED = 1e-3  # of log likelihood
_MOST_STEPS = 50


class LogisticScorer:
    """The BIC of a multinomial logistic regression, with an intercept for each configuration of discrete parents.

    As for a measurement, each regime and each intervention node gives the child a whole new regression.
    """

    def __init__(self, sample: Sample) -> None:
        self._sample, self._known = sample, dict[tuple[int, ...], float]()

    def __call__(self, node: int, parents: Iterable[int]) -> float:
        family = node, *sorted(parents)
        if family not in self._known:
            self._known[family] = self._score(node, family[1:])
        return self._known[family]

    def _score(self, node: int, parents: tuple[int, ...]) -> float:
        sample, discrete = self._sample, len(self._sample.levels)
        regimes = sample.regimes[node, sample.environments]
        rows = np.flatnonzero(regimes >= 0)
        if not len(rows):
            return 0.0
        factors = [each for each in parents if each < discrete]
        keys = np.vstack([regimes[rows], sample.codes[factors][:, rows]])
        order = np.lexsort(keys[::-1])
        rows, changes = rows[order], np.diff(keys[:, order], prepend=-1) != 0
        new_group, new_part = changes.any(0), changes[: 1 + sum(x < sample.interventions for x in factors)].any(0)
        values = sample.values[np.ix_(rows, np.array(parents[len(factors) :], int) - discrete)].T
        weights, codes, parts = sample.weights[rows].astype(float), sample.codes[node, rows], np.flatnonzero(new_part)
        likelihood = sum(
            greatest_likelihood(codes[a:b], values[:, a:b], weights[a:b], np.flatnonzero(new_group[a:b]))
            for a, b in zip(parts, [*parts[1:], len(rows)], strict=True)
        )
        parameters = (int(sample.levels[node]) - 1) * (int(new_group.sum()) + len(parts) * len(values))
        return likelihood - parameters * math.log(weights.sum()) / 2


def greatest_likelihood(codes: np.ndarray, values: np.ndarray, weights: np.ndarray, starts: np.ndarray) -> float:
    """Each group's rows begin at one of `starts`, and `values` has a row for each parent."""
    seen = codes == np.flatnonzero(np.bincount(codes))[1:, None]  # the first level is the reference
    if not len(seen):
        return 0.0
    values = np.ascontiguousarray(values - values.mean(1, keepdims=True))
    values /= np.maximum(np.abs(values).max(1, keepdims=True), np.finfo(float).tiny)

    def likelihood(flat: np.ndarray) -> Point:
        logits = flat.reshape(seen.shape)
        top = np.maximum(logits.max(0), 0)
        odds = np.exp(logits - top)
        total = odds.sum(0) + np.exp(-top)
        chances = odds / total
        value, residuals = ((seen * logits).sum(0) - top - np.log(total)) @ weights, weights * (seen - chances)
        return Point(value, residuals.ravel(), lambda _: _newton_step(residuals, chances, values, weights, starts))

    return float(climb(likelihood, np.zeros(seen.size), tolerance=_SETTLED, most_steps=_MOST_STEPS).point.value)


def _newton_step(
    residuals: np.ndarray, chances: np.ndarray, values: np.ndarray, weights: np.ndarray, starts: np.ndarray
) -> np.ndarray:
    """The change in each logit. The intercepts are eliminated group by group, so that many groups cost little."""
    (levels, rows), width, groups = chances.shape, len(values), len(starts)
    within, across = np.empty((groups, levels, levels)), np.empty((groups, levels, levels * width))
    among = np.empty((levels, width, levels * width))
    for level in range(levels):
        curvature = weights * chances[level] * ((np.arange(levels) == level)[:, None] - chances)
        weighted = (curvature[:, None] * values).reshape(-1, rows)
        within[:, level], across[:, level] = (np.add.reduceat(each, starts, 1).T for each in (curvature, weighted))
        among[level] = values @ weighted.T
    size = levels * width
    sums = np.add.reduceat(residuals, starts, 1).T[..., None]
    solved = np.linalg.solve(within + _RIDGE * np.eye(levels), np.concatenate([sums, across], 2))
    explained = np.tensordot(across, solved, ((0, 1), (0, 1)))
    remaining = among.reshape(size, size) - explained[:, 1:] + _RIDGE * np.eye(size)
    slopes = np.linalg.solve(remaining, (residuals @ values.T).ravel() - explained[:, 0])
    intercepts = solved[..., 0] - solved[..., 1:] @ slopes
    step: np.ndarray = np.repeat(intercepts.T, np.diff(starts, append=rows), 1) + slopes.reshape(levels, width) @ values
    return step.ravel()
