"""Measurements that are exact weighted sums of other variables.

Any variable of such an equation fits perfectly given the rest, so their units would decide which is the effect.
With a trace of noise in the total, every way round scores alike, and the way with the fewest edges wins.
"""

import math
from contextlib import suppress
from itertools import combinations

import numpy as np

__all__ = ["blur_exact_sums"]

_EXACT, _BLUR = 1e-10, 1e-8  # shares of a variance
_LEAST_WEIGHT = 1e-4  # in an equation among standardised variables
_ROWS = 4096


def blur_exact_sums(values: np.ndarray, variances: np.ndarray, codes: np.ndarray) -> list[int]:
    """Add noise to the columns of `values` that are totals, and return those that take part in any equation."""
    equations = _equations(values, variances, codes)
    if not len(equations):
        return []
    totals = _totals(equations)
    equations = _shortened(np.linalg.solve(equations[:, totals], equations))
    errors = np.random.default_rng(0).normal(0, math.sqrt(_BLUR), (len(totals), len(values)))
    values[:, totals] += np.linalg.solve(equations[:, totals], errors).T * np.sqrt(variances[totals])
    return np.flatnonzero(_members(equations).any(0)).tolist()


def _equations(values: np.ndarray, variances: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """A row of weights for each sum of standardised measurements that the categories leave constant."""
    rows, width = values.shape
    some = slice(None, None, max(1, rows // max(_ROWS, 4 * width)))
    table, none = values[some] / np.sqrt(variances), np.zeros((0, width))
    if not width or len(table) < width + 10:
        return none
    levels = [column == level for column in codes[:, some] for level in np.unique(column)[1:]]
    known = np.array([np.ones(len(table)), *levels[: (len(table) - width) // 10]])
    table -= known.T @ np.linalg.lstsq(known @ known.T, known @ table)[0]
    scatter = table.T @ table / len(table)
    with suppress(np.linalg.LinAlgError):
        np.linalg.cholesky(scatter - _EXACT * np.eye(width))  # far quicker than finding that there are none
        return none
    spreads, directions = np.linalg.eigh(scatter)
    return directions[:, spreads < _EXACT].T


def _totals(equations: np.ndarray) -> list[int]:
    """A variable for each equation, chosen to leave the others least correlated."""
    from scipy.linalg import qr

    totals: list[int] = qr(equations, mode="r", pivoting=True)[1][: len(equations)].tolist()
    while (weights := np.abs(np.linalg.solve(equations[:, totals], equations))).max() > 1.001:
        equation, heavier_part = divmod(int(weights.argmax()), equations.shape[1])
        totals[equation] = heavier_part
    return sorted(totals)


def _shortened(equations: np.ndarray) -> np.ndarray:
    """The equations with subtotals in place of their parts, so that a grand total carries its subtotals' noise."""
    for long, short in combinations(np.argsort(-_members(equations).sum(1), kind="stable"), 2):
        shared = np.flatnonzero(_members(equations[long]) & _members(equations[short]))
        ways = [equations[long] - equations[long, at] / equations[short, at] * equations[short] for at in shared]
        equations[long] = min([equations[long], *ways], key=lambda weights: _members(weights).sum())
    return equations


def _members(equations: np.ndarray) -> np.ndarray:
    return np.abs(equations) > _LEAST_WEIGHT
