"""Smooth terms, which can follow any curve of a measurement, and regressions of variables on them.

They are built from ranks, so the scale on which a measurement was recorded makes no difference to them.
"""

from collections.abc import Iterable, Iterator
from functools import cache

import numpy as np
from scipy.special import ndtri

from .classes import Pair
from .problem import Problem
from .sample import Sample

__all__ = ["Products", "Terms", "standardised"]

_MOST_ROWS, _LEAST_ROWS, _MOST_CELLS = 20_000, 2000, 2_000_000  # a wide table gets fewer rows
_KNOTS = np.array([-1.5, -0.8, -0.25, 0.25, 0.8, 1.5])[:, None]  # of a cubic spline, in normal scores
_MOST_STEPS = 20  # a measurement with no more values than this may be a code, and gets a term for each
_WAVES = np.arange(3, 7)[:, None]
_TAME = 0.5  # the least correlation with its normal scores of a measurement that outliers do not rule
_RIDGE = 1e-10


class Terms:
    """The terms of each variable, on rows that are evenly spread over a sample and sorted by environment.

    A variable's terms are orthonormal, and have a mean of 0 in each environment. Its `straight` terms come first:
    a category's levels, or a measurement as the sample has it. `hits` pairs intervention nodes with their children.
    """

    def __init__(self, problem: Problem, sample: Sample, hits: Iterable[Pair] = ()) -> None:
        self._problem, self.sample = problem, sample
        self.rows = sample.spread(np.clip(_MOST_CELLS // sample.variables, _LEAST_ROWS, _MOST_ROWS))
        self.environments, self.size = sample.environments[self.rows], len(self.rows)
        self._starts = np.flatnonzero(np.diff(self.environments, prepend=-1))
        self._disturbed = np.pad(problem.regimes != 0, ((len(problem.nodes), 0), (0, 0)))
        for node, variable in hits:
            self._disturbed[variable] |= problem.nodes[node].on
        self._shares = (np.arange(2 * self.size - 1) + 1) / (2 * self.size)  # for each whole or half rank
        self._normal = ndtri(self._shares)
        self._ranks, self.scales = cache(self._rank), cache(self._scales)
        self.straight, self.smooth = cache(self._straight), cache(self._smooth)

    def is_category(self, variable: int) -> bool:
        return variable < len(self.sample.levels)

    def calm_rows(self, *variables: int) -> np.ndarray:
        """Those in which no intervention changed these variables' equations."""
        calm: np.ndarray = np.take(~self._disturbed[list(variables)].any(0), self.environments)
        return calm

    def recorded(self, variable: int) -> np.ndarray:
        """Its values as the table has them."""
        values: np.ndarray = self._problem.columns[variable].values[self.sample.sources[self.rows]]
        return values

    def normal_scores(self, variable: int) -> np.ndarray:
        scores: np.ndarray = self._normal[self._ranks(variable)]
        return scores

    def is_tame(self, variable: int) -> bool:
        if self.is_category(variable):
            return True
        return bool(standardised(self.recorded(variable)) @ self.normal_scores(variable) > _TAME * self.size)

    def _scales(self, variable: int) -> np.ndarray:
        """A measurement by its normal scores and, if it is tame, as it was recorded. A category has only its levels."""
        if self.is_category(variable):
            return self.straight(variable)
        tame = [standardised(self.recorded(variable))] if self.is_tame(variable) else []
        return self.centred(np.array([self.normal_scores(variable), *tame]))

    def bends(self, variables: Iterable[int], step: int) -> Iterator[np.ndarray]:
        """For each measurement, a column for each of a few curves that are quick to make, on every `step`th row."""
        shapes = np.vstack([self._normal**2, np.cos(np.pi * _WAVES * self._shares)])
        shapes -= np.outer(shapes @ self._normal, self._normal) / (self._normal @ self._normal)
        table = np.array([standardised(each) for each in shapes], np.float32).T.copy()
        for each in variables:
            yield self.smooth(each)[1:, ::step].T if self._is_code(each) else table.take(self._ranks(each)[::step], 0)

    def centred(self, table: np.ndarray) -> np.ndarray:
        sizes = np.diff(self._starts, append=self.size)
        centred: np.ndarray = table - np.repeat(np.add.reduceat(table, self._starts, -1) / sizes, sizes, -1)
        return centred

    def _is_code(self, variable: int) -> bool:
        return bool(np.count_nonzero(np.bincount(self._ranks(variable))) <= _MOST_STEPS)

    def _rank(self, variable: int) -> np.ndarray:
        """Twice each row's rank, from 0. Tied rows share the mean of theirs."""
        _, which, counts = np.unique(self.recorded(variable), return_inverse=True, return_counts=True)
        ranks: np.ndarray = (2 * counts.cumsum() - counts - 1)[which]
        return ranks

    def _straight(self, variable: int) -> np.ndarray:
        if self.is_category(variable):
            return self._orthonormal(_indicators(self.recorded(variable)))
        values = self.sample.values[self.rows, variable - len(self.sample.levels)]
        return standardised(self.centred(standardised(values)))[None]

    def _smooth(self, variable: int) -> np.ndarray:
        """The simplest come first, so that a test can stop at a parabola."""
        straight = self.straight(variable)
        if self.is_category(variable):
            return straight
        z, tame = self.normal_scores(variable), [standardised(self.recorded(variable))] * self.is_tame(variable)
        if self._is_code(variable):
            rest = [_indicators(z)]
        else:
            beyond = np.maximum((z - _KNOTS) * np.sign(_KNOTS), 0)
            rest = [beyond * beyond * beyond, z, *tame, *(each * each for each in tame)]
        return np.vstack([straight, self._orthonormal(np.vstack([z * z, z * z * z, *rest]), straight)])

    def _orthonormal(self, table: np.ndarray, before: np.ndarray | None = None) -> np.ndarray:
        """Gram and Schmidt's method, which drops each row that adds nothing to those above it."""
        sizes, table = np.einsum("ij,ij->i", table, table), self.centred(table)
        if before is not None:
            table -= table @ before.T / self.size @ before
        lower = np.linalg.cholesky(table @ table.T + np.diag(1e-12 * sizes + _RIDGE))
        weights = np.linalg.inv(lower)[lower.diagonal() ** 2 > 1e-8 * sizes + 2 * _RIDGE]
        terms: np.ndarray = np.sqrt(self.size) * weights @ table
        return terms


class Products:
    """The sums of products of some blocks of terms, from which any regression among them follows."""

    def __init__(self, blocks: list[np.ndarray], rows: np.ndarray) -> None:
        table = np.concatenate(blocks)
        table = table if rows.all() else table.compress(rows, 1)
        self.rows, self._sums = table.shape[1], table @ table.T + _RIDGE * len(rows) * np.eye(len(table))
        ends = np.cumsum([len(block) for block in blocks]).tolist()
        self.places = [list(range(end - len(block), end)) for block, end in zip(blocks, ends, strict=True)]

    def residual(self, terms: list[int], given: list[int]) -> np.ndarray:
        """The sums of products of what a regression on `given` leaves of `terms`."""
        lower = self._root(terms, given)
        sums: np.ndarray = lower @ lower.T
        return sums

    def evidence(self, responses: list[int], terms: list[int], given: list[int]) -> np.ndarray:
        """What the log likelihood of the responses gains from the first of `terms`, the first two, and so on."""
        count, lower = len(terms), self._root(terms + responses, given)
        explained = lower[count:, :count].T
        left = lower[count:] @ lower[count:].T
        after = left - np.cumsum(explained[:, :, None] * explained[:, None], 0)
        gains: np.ndarray = (np.linalg.slogdet(left)[1] - np.linalg.slogdet(after)[1]) * (self.rows - len(given)) / 2
        return gains

    def _root(self, terms: list[int], given: list[int]) -> np.ndarray:
        order = given + terms
        return np.linalg.cholesky(self._sums.take(order, 0).take(order, 1))[len(given) :, len(given) :]


def standardised(values: np.ndarray) -> np.ndarray:
    scores: np.ndarray = values - values.mean()
    return scores / (float(np.sqrt(scores @ scores / len(scores))) or 1.0)


def _indicators(values: np.ndarray) -> np.ndarray:
    """A row for each value but the least."""
    return np.asarray(values == np.unique(values)[1:, None], float)
