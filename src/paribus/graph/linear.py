"""A DAG's betas as a linear model in which every variable has variance 1."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..errors import ModelError, listing
from .sketch import DIRECTED, Sketch

__all__ = ["Linear", "standardised"]

MOST_NODES = 5_000
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Linear:
    """The variables' correlations, and the covariances of their residuals. Rows follow a causal order."""

    correlation: NDArray[np.float64]
    residual: NDArray[np.float64]

    def factors(self) -> tuple[list[dict[int, float]], NDArray[np.float64]]:
        """The residuals as sums of independent normals: the loadings of each shared one, and the SD of each own one.

        Where the variances allow, each covariance gets a factor of its own, which keeps the shape of the graph.
        Otherwise the factors are the columns of Cholesky's, which may join more than two variables.
        """
        first, second = np.triu(self.residual, 1).nonzero()
        tied, own = np.union1d(first, second), np.diag(self.residual).copy()
        block, weights = self.residual[np.ix_(tied, tied)], np.zeros(len(own))
        comparison = 2 * np.diag(own[tied]) - np.abs(block)
        if not len(tied) or np.linalg.eigvalsh(comparison)[0] > _ROUNDING:
            weights[tied] = np.linalg.solve(comparison, np.ones(len(tied)))
            own[tied] = 1 / weights[tied]
            sizes = np.sqrt(np.abs(self.residual[first, second]) * weights[second] / weights[first])
            pairs = zip(first, second, sizes, strict=True)
            loadings = [{int(a): size, int(b): self.residual[a, b] / size} for a, b, size in pairs]
        else:
            columns = np.linalg.cholesky(block + _ROUNDING * np.eye(len(tied))).T
            shared = np.count_nonzero(columns, axis=1) > 1
            own[tied] = np.where(shared, 0, np.diag(columns) ** 2)
            loadings = [{int(tied[i]): column[i] for i in column.nonzero()[0]} for column in columns[shared]]
        return loadings, np.sqrt(np.where(own > 1e-12, own, 0))


def standardised(sketch: Sketch, order: Sequence[str]) -> Linear:
    """Give each variable the residual variance that makes its own 1. A beta on `<->` is a residual covariance."""
    if len(order) > MOST_NODES:
        raise ModelError(f"Correlations need a graph of at most {MOST_NODES:,} nodes.", hint="Split the graph.")
    if bare := [edge for edge, given in sketch.edges.items() if "beta" not in given]:
        hint = f"Give every edge a standardised path coefficient, as in `{bare[0]} [beta=0.3]`."
        raise ModelError(f"There is no beta on {listing(bare)}.", *sketch.places(bare), hint=hint)
    size, place = len(order), {name: i for i, name in enumerate(order)}
    correlation, residual = np.zeros((size, size)), np.zeros((size, size))
    causes: list[dict[int, float]] = [{} for _ in order]
    ends = set()
    for (tail, arrow, head), given in sketch.edges.items():
        if arrow == DIRECTED:
            causes[place[head]][place[tail]] = given["beta"]
        else:
            residual[place[tail], place[head]] = residual[place[head], place[tail]] = given["beta"]
            ends |= {place[tail], place[head]}
    tied = np.array(sorted(ends), np.intp)
    effects = np.zeros((size, len(tied)))  # on each variable, of each residual that is tied to another
    effects[tied, np.arange(len(tied))] = 1
    with np.errstate(all="ignore"):  # absurd betas overflow, and are refused below
        for i, name in enumerate(order):
            parents, betas = np.array([*causes[i]], np.intp), np.array([*causes[i].values()])
            row = betas @ correlation[parents, :i]
            explained = betas @ row[parents]
            if ends:
                effects[i] += betas @ effects[parents]
            if i in ends:
                partners = np.flatnonzero(residual[i, tied])
                row += (shared := effects[:i, partners] @ residual[i, tied[partners]])
                explained += 2 * betas @ shared[parents]
            if not explained <= 1 + _ROUNDING:
                why = f"its causes would give it a variance of {explained:.4g}, above its total of 1"
                raise _impossible(sketch, name, why)
            correlation[i, :i] = correlation[:i, i] = row
            correlation[i, i], residual[i, i] = 1, max(1 - explained, 0.0)
    if (culprit := _first_indefinite(residual, tied)) is not None:
        raise _impossible(sketch, order[culprit], "its `<->` edges need more residual variance than is left")
    return Linear(np.clip(correlation, -1, 1, out=correlation), residual)


def _first_indefinite(residual: NDArray[np.float64], correlated: NDArray[np.intp]) -> int | None:
    """The first variable whose residual cannot have its covariances with those before it."""
    if not len(correlated):
        return None
    from scipy.linalg.lapack import dpotrf

    _, failed_at = dpotrf(residual[np.ix_(correlated, correlated)] + _ROUNDING * np.eye(len(correlated)))
    return int(correlated[failed_at - 1]) if failed_at else None


def _impossible(sketch: Sketch, name: str, why: str) -> ModelError:
    edges = [edge for edge in sketch.edges if edge.head == name or (edge.arrow != DIRECTED and edge.tail == name)]
    hint = f"Betas are standardised. Make those on {listing(edges)} smaller."
    return ModelError(f"The path coefficients of `{name}` are impossible: {why}.", *sketch.places(edges), hint=hint)
