"""A linear model with a random intercept for each cluster, by REML, with Satterthwaite's degrees of freedom.

A study fits it thousands of times, so it works on sums alone. Differences within clusters have variance s, and
the mean of a cluster of n has s/n + u. Those strata are independent, so all else is weighted least squares.
"""

import math

import numpy as np

from ..errors import DataError

__all__ = ["mixed_coefficient"]

_LOG_RATIOS = np.linspace(-16, 16, 17)  # of u to s, to search first
_REFINEMENTS = 5  # each of which narrows it 8 times


def mixed_coefficient(y: np.ndarray, terms: np.ndarray, clusters: np.ndarray) -> tuple[float, float, float]:
    """The last term's coefficient, standard error and degrees of freedom. `terms` has a row for each."""
    sizes, unit = np.bincount(clusters), float(np.ptp(y))
    if len(sizes) < 3 or len(sizes) == len(y) or len(y) <= len(terms) + 1 or not unit:
        hint = "It needs 3 clusters or more, some with several rows, and an outcome that varies."
        raise DataError("The data cannot tell how clusters vary from how people do.", hint=hint)
    columns = np.vstack([terms, (y - y.mean()) / unit])
    means = np.array([np.bincount(clusters, each) for each in columns]) / sizes
    columns -= means.take(clusters, axis=1)
    within, spare = columns @ columns.T, len(y) - len(terms)

    def products(ratios: np.ndarray) -> np.ndarray:
        return within + (means * (sizes / (1 + np.outer(ratios, sizes)))[:, None]) @ means.T

    def deviances(ratios: np.ndarray) -> np.ndarray:
        logs = 2 * np.log(np.linalg.cholesky(products(ratios)).diagonal(axis1=1, axis2=2))
        return np.log1p(np.outer(ratios, sizes)).sum(axis=1) + logs[:, :-1].sum(axis=1) + spare * logs[:, -1]

    tried = _LOG_RATIOS
    try:
        for _ in range(_REFINEMENTS):
            best = tried[deviances(np.exp(tried)).argmin()]
            tried = best + (tried[1] - tried[0]) * np.linspace(-1, 1, len(tried))
    except np.linalg.LinAlgError:
        raise DataError("The outcome follows exactly from the other columns.", hint="Adjust for less.") from None
    (whole,) = products(np.exp([best]))
    inverse = np.linalg.inv(whole[:-1, :-1])
    coefficients = inverse @ whole[:-1, -1]
    variance = (whole[-1, -1] - coefficients @ whole[:-1, -1]) / spare * inverse[-1, -1]
    freedom = _freedom(within[:-1, :-1], means[:-1], sizes, math.exp(best), inverse)
    return float(coefficients[-1]) * unit, math.sqrt(variance) * unit, freedom


def _freedom(within: np.ndarray, means: np.ndarray, sizes: np.ndarray, ratio: float, inverse: np.ndarray) -> float:
    """From the expected information on the logs of s and u, and the slopes of the coefficient's variance in them."""
    weights = sizes / (1 + ratio * sizes)
    shares = [(1.0, weights / sizes), (0.0, weights * ratio)]  # each one's, of the variance within and between

    def weighted(inside: float, between: np.ndarray) -> np.ndarray:
        return inverse @ (inside * within + (means * weights * between) @ means.T)

    def information(first: tuple[float, np.ndarray], second: tuple[float, np.ndarray]) -> float:
        both = first[0] * second[0], first[1] * second[1]
        total = both[0] * (sizes.sum() - len(sizes)) + both[1].sum()
        return float(total - 2 * np.trace(weighted(*both)) + np.trace(weighted(*first) @ weighted(*second))) / 2

    matrix = np.array([[information(a, b) for b in shares] for a in shares])
    slopes = np.array([(weighted(*each) @ inverse)[-1, -1] for each in shares]) / inverse[-1, -1]
    return max(1.0, 2 / float(slopes @ np.linalg.solve(matrix, slopes)))
