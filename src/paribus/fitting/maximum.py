"""The maximum-likelihood estimates of terms that share coefficients, or the reason why there are none."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..errors import DataError, listing
from ..numerics.newton import FLAT, Climb, Ending, Space, climb, spectrum
from .closed_forms import closed_form
from .objective import Objective, Part
from .observed import Observed
from .starts import find_start
from .symbols import Formula
from .terms import Term
from .unknowns import Unknown

__all__ = ["Maximum", "maximise"]

_ROWS_TO_START, _ROWS_OF_A_MIXTURE = 128, 4000
_LEAST_TO_APPROACH, _MOST_TO_APPROACH = 2000, 16_000
_ATTEMPTS = 6


class Maximum(NamedTuple):
    keys: list[int]
    estimates: np.ndarray
    covariance: np.ndarray
    precision: np.ndarray  # how far each could move, the others held still, for a loss of 1/2 in log likelihood
    log_likelihood: float
    free: int  # coefficients, less constraints


def maximise(observed: Observed, terms: Sequence[Term], unknowns: Mapping[int, Unknown], threads: int) -> Maximum:
    keys = sorted({key for term in terms for key in term.unknowns})
    positions = {key: position for position, key in enumerate(keys)}
    whole = Objective([Part(term, positions) for term in terms], threads)
    trouble = _Trouble(observed, terms, [unknowns[key] for key in keys])
    origin, free = _constraints(terms, keys)
    space = _space(terms, keys, free)
    held = np.array([unknowns[key].variable.partition("[")[0] in observed.system.latent for key in keys])
    least = trouble.require_independent(_gram(whole, len(keys)), free, FLAT)[0][0]
    result = closed_form(whole, keys) or _search(whole, terms, space, origin, held)
    if result.ending != Ending.MAXIMUM:
        if _is_logistic(terms):  # a term in every level's score is flat everywhere, which is not separation
            trouble.require_independent(whole.at(origin).information, free, max(FLAT, 1e-7 * least))
        raise trouble.explain(whole, result)
    information = result.point.information
    values, vectors, scale = trouble.require_independent(information, free, max(FLAT, 1e-7 * least))
    root = free @ (vectors / np.sqrt(values) / scale[:, None])
    precision = np.abs(np.diag(information)) ** -0.5 if free.shape[1] == len(keys) else np.full(len(keys), 1e-5)
    return Maximum(keys, result.at, root @ root.T, precision, result.point.value, free.shape[1])


def _search(whole: Objective, terms: Sequence[Term], space: Space, origin: np.ndarray, held: np.ndarray) -> Climb:
    """Climb on a sample first, to spare passes over all rows. A mixture has several maxima, so try several starts."""
    is_mixture = any(len(each.equations) > 1 for each in terms)
    if _is_logistic(terms):
        starts = [origin]
    else:
        few = whole.sample(_ROWS_TO_START)
        starts = [find_start(few, space, origin, held, attempt) for attempt in range(_ATTEMPTS if is_mixture else 1)]
    most = min(max(whole.size // len(terms) // 10, _LEAST_TO_APPROACH, 100 * len(held)), _MOST_TO_APPROACH)
    if is_mixture or whole.size > 4 * most * len(terms):
        sample = whole.sample(_ROWS_OF_A_MIXTURE if is_mixture else most)
        found = [_climb(sample, each, space, most_steps=60) for each in starts]
        if maxima := [each for each in found if each.ending == Ending.MAXIMUM]:
            best = max(maxima, key=lambda each: round(each.point.value, 6))
            if (result := _climb(whole, best.at, space)).ending == Ending.MAXIMUM:
                return result
    result = _climb(whole, starts[0], space)
    return (
        _climb(whole, find_start(whole, space, origin, held), space) if result.ending == Ending.IMPOSSIBLE else result
    )


def _climb(objective: Objective, start: np.ndarray, space: Space, most_steps: int = 200) -> Climb:
    blocks = np.eye(len(start))
    for part in objective.parts:
        for predictor in part.predictors:
            blocks[np.ix_(predictor.places, predictor.places)] = 1
    return climb(objective.at, start, space, terms=objective.size, most_steps=most_steps, blocks=blocks)


def _is_logistic(terms: Sequence[Term]) -> bool:
    """Whether each score is known, or a sum of coefficients times columns. It is then concave: any start will do."""
    root = terms[0].log_density
    if len(terms) > 1 or root.op != "log_share":
        return False
    return all(not isinstance(x, Formula) or (x.linear and not np.any(x.linear.offset)) for x in root.args)


def _space(terms: Sequence[Term], keys: list[int], free: np.ndarray) -> Space:
    limits = {key: ends for term in terms for key, ends in term.density.limits.items()}
    low, high = np.array([limits.get(key, (-np.inf, np.inf)) for key in keys]).T
    bounded = (low >= 0) & (free.shape[1] == len(keys))
    return Space(free, bounded & (high != 1), bounded & (high == 1))


def _gram(objective: Objective, size: int) -> np.ndarray:
    gram = np.zeros((size, size))
    for part in objective.parts:
        for index, design, _ in part.predictors:
            gram[index[:, None], index] += design @ design.T / design.shape[1]
    return gram


def _constraints(terms: Sequence[Term], keys: list[int]) -> tuple[np.ndarray, np.ndarray]:
    """The least coefficients under which probabilities sum to 1, and the directions in which they go on doing so."""
    rows = []
    for total in (each for term in terms for each in term.density.sums):
        columns = np.broadcast_arrays(*(total.columns.get(key, 0.0) for key in keys), 1 - total.offset)
        table = np.column_stack([np.atleast_1d(each) for each in columns])
        rows.append(np.linalg.qr(table[np.isfinite(table).all(axis=1)], mode="r"))
    if not rows or not (system := np.vstack(rows))[:, :-1].any():
        return np.zeros(len(keys)), np.eye(len(keys))
    _, sizes, directions = np.linalg.svd(system[:, :-1])
    rank = np.sum(sizes > 1e-10 * sizes[0])
    return np.linalg.lstsq(system[:, :-1], system[:, -1], rcond=1e-10)[0], directions[rank:].T


class _Trouble:
    """Errors that name the equation, and point to the coefficients at fault."""

    def __init__(self, observed: Observed, terms: Sequence[Term], unknowns: list[Unknown]) -> None:
        self.observed, self.unknowns = observed, unknowns
        self.what = f"the equation of {listing(dict.fromkeys(term.label for term in terms))}"

    def _error(self, problem: str, weights: np.ndarray, hint: str) -> DataError:
        chosen = [each for each, weight in zip(self.unknowns, weights, strict=True) if weight >= 0.01 * weights.max()]
        names = listing(each.term for each in chosen)
        return DataError(problem.format(what=self.what, names=names), *(each.span for each in chosen), hint=hint)

    def require_independent(self, matrix: np.ndarray, free: np.ndarray, least: float) -> tuple[np.ndarray, ...]:
        """The `spectrum` of the products of the columns, or of the information."""
        if (unused := np.diag(matrix) == 0).any():
            raise self._error(
                "In {what}, no row of the data bears on the coefficient of {names}.",
                unused,
                "It may be of a level that never occurs. Remove the term, or write a number in place of its `?`.",
            )
        values, vectors, scale = spectrum(free.T @ matrix @ free)
        if values[0] < least:
            raise self._error(
                "Collinearity in {what}: the data cannot tell apart the coefficients of {names}.",
                np.abs(free @ vectors[:, 0]),
                "Remove one of these terms. Beside an intercept, leave out one level of each category.",
            )
        return values, vectors, scale

    def explain(self, objective: Objective, result: Climb) -> DataError:
        if result.ending == Ending.IMPOSSIBLE:
            for part, rows in objective.chunks:
                if (wrong := ~np.isfinite(part.log_densities(result.at, rows))).any():
                    place = self.observed.layout.describe(part.rows[rows][wrong.argmax()])
                    hint = "Check that value against the distribution's range, or that step against the transitions."
                    message = f"No coefficients were found under which `{part.term.label}` can be as it is in {place}."
                    return DataError(message, *part.term.spans, hint=hint)
        spread = np.sqrt(np.diag(_gram(objective, len(self.unknowns))))
        moves = np.nan_to_num(np.abs(result.step) * spread) + 1e-300
        if result.ending == Ending.INFINITY:
            return self._error(
                "Separation in {what}: the fit gets ever better as the coefficients of {names} run off to infinity.",
                moves,
                "Some rows are predicted perfectly, or a simpler distribution fits as well. "
                "Remove a term, merge levels, or write a number in place of a `?`.",
            )
        if result.ending == Ending.EDGE:
            return self._error(
                "In {what}, the best fit lies at the edge of what is allowed, for {names}.",
                moves,
                "A level or a transition may never occur, a probability may reach 0 or 1, or the fit may be exact. "
                "Write a number in place of the `?`, or keep the argument in range with `expit` or `exp`.",
            )
        return self._error(
            "The fit of {what} did not converge, for {names}.",
            moves,
            "Simplify the equation, or write numbers in place of some `?`.",
        )
