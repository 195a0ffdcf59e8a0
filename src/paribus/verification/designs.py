"""Where in parameter space to run: grids, Latin hypercubes, Sobol sequences and random points."""

import math
import warnings
from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
import pandas as pd

from ..errors import DataError, ModelError, suggest
from ..tables import read_table
from ..uncertainty.priors import Priors
from ..validation import whole_number

__all__ = ["MAX_RUNS", "DesignMethod", "design", "read_factors", "unit_points"]

DesignMethod = Literal["grid", "lhs", "sobol", "random"]
MAX_RUNS = 20_000_000

_METHODS = "grid", "lhs", "sobol", "random"
_POINTS, _LEVELS = 256, 5


def read_factors(conditions: Any) -> list[pd.DataFrame]:
    """Factors, each a table whose rows are its levels. A whole table is one factor: its columns move together."""
    if conditions is None:
        return []
    if isinstance(conditions, list | tuple) and not all(isinstance(each, Mapping) for each in conditions):
        hint = 'Give a grid such as `{"dose": [0, 1, 2]}`. For interventions, use `compare`.'
        raise ModelError("A sweep's conditions are values of parameters.", hint=hint)
    if not isinstance(conditions, Mapping):
        table = read_table(conditions, "table of conditions", wanted=()).reset_index(drop=True)
        if table.empty:
            raise DataError("The table of conditions is empty.", hint="Give it a column for each parameter.")
        for row, column in np.argwhere(table.isna().to_numpy())[:1]:
            message = f"`{table.columns[column]}` is empty in row {row + 1:,} of the table of conditions."
            raise DataError(message, hint="Give every parameter a value in every row.")
        return [table]
    factors = []
    for name, values in conditions.items():
        listed = [values] if isinstance(values, str) or not hasattr(values, "__iter__") else list(values)
        if not listed:
            raise ModelError(f"`{name}` has no levels.", hint="List at least one.")
        factors.append(
            pd.DataFrame({name: pd.Series(listed, dtype=object if any(x is None for x in listed) else None)})
        )
    return factors


def design(
    factors: list[pd.DataFrame], priors: Priors, method: str, points: int | None, rng: np.random.Generator
) -> pd.DataFrame:
    """A row for each point. On a grid, each prior gets `points` levels, at the middles of equal shares of it."""
    if method not in _METHODS:
        raise ModelError(f"Unknown design `{method}`.", hint=suggest(str(method), _METHODS, "designs"))
    count = whole_number(
        "points", (_LEVELS if method == "grid" else _POINTS) if points is None else points, 1, MAX_RUNS
    )
    if method != "grid":
        shares = unit_points(method, count, len(factors) + len(priors), rng)
        drawn = pd.DataFrame(priors.at_shares(shares[:, len(factors) :]))
        return _joined(factors, [(shares[:, i] * len(each)).astype(int) for i, each in enumerate(factors)]).join(
            drawn, how="outer"
        )
    if points is not None and not len(priors):
        raise ModelError("A grid of stated levels has no use for `points`.", hint='Leave it out, or use "lhs".')
    priors.require_independent("A grid", 'Use "sobol" or "lhs".')
    middles = priors.at_shares(np.tile((np.arange(count)[:, None] + 0.5) / count, len(priors)))
    factors = [*factors, *(pd.DataFrame({name: np.unique(values)}) for name, values in middles.items())]
    if (size := math.prod(map(len, factors))) > MAX_RUNS:
        raise ModelError(f"The grid has {size:,} points, and the limit is {MAX_RUNS:,}.", hint='Use "sobol" or "lhs".')
    return _joined(factors, np.unravel_index(np.arange(size), [len(each) for each in factors]))


def unit_points(method: str, count: int, dimensions: int, rng: np.random.Generator) -> np.ndarray:
    if method == "random":
        return rng.random((count, dimensions))
    from scipy.stats import qmc

    with warnings.catch_warnings(action="ignore", category=UserWarning):  # a power of two is best, but not needed
        return (qmc.Sobol if method == "sobol" else qmc.LatinHypercube)(dimensions, seed=rng).random(count)


def _joined(factors: list[pd.DataFrame], rows: Any) -> pd.DataFrame:
    parts = [each.iloc[chosen].reset_index(drop=True) for each, chosen in zip(factors, rows, strict=True)]
    return pd.concat(parts, axis=1) if parts else pd.DataFrame()
