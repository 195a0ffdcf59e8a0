"""Turning measurements into a few ordered levels."""

from typing import Literal

import numpy as np

from ..errors import DataError
from .columns import MAX_LEVELS, Variable

__all__ = ["Binning", "binned"]

Binning = Literal["quantile", "width", "hartemink"]
_FINE_BINS_PER_BIN = 10


def binned(columns: dict[str, Variable], bins: int, how: Binning) -> dict[str, Variable]:
    """The columns, with each continuous one cut into at most `bins` intervals, closed on the right.

    >>> binned({"x": Variable(np.array([1.0, 2, 3, 4, 5, 60]))}, 2, "width")["x"].values.tolist()
    [0, 0, 0, 0, 0, 1]
    """
    first = min(bins * _FINE_BINS_PER_BIN, MAX_LEVELS) if how == "hartemink" else bins
    cut = {name: _cut(values, first, how) for name, (values, levels) in columns.items() if not levels}
    result = columns | cut
    while merging := [name for name in cut if result[name].levels > bins]:
        for name in merging:
            result[name] = _merge_cheapest(result[name], [each for other, each in result.items() if other != name])
    for name in cut:
        if result[name].levels < 2:
            hint = "Most of its values are equal. Bin by `width`, or ask for more bins."
            raise DataError(f"Column `{name}` falls into a single bin.", hint=hint)
    return result


def _cut(values: np.ndarray, bins: int, how: Binning) -> Variable:
    shares = np.arange(1, bins) / bins
    breaks = values.min() + np.ptp(values) * shares if how == "width" else np.quantile(values, shares)
    codes = np.searchsorted(breaks, values)
    occupied = np.bincount(codes) > 0
    return Variable((np.cumsum(occupied) - 1).astype(np.int8)[codes], int(occupied.sum()))


def _merge_cheapest(column: Variable, others: list[Variable]) -> Variable:
    """Hartemink's step: join the two neighbouring levels that lose least mutual information with the others."""
    loss, wide = np.zeros(column.levels - 1), column.values.astype(np.int16)
    for values, levels in others:
        counts = np.bincount(wide * levels + values, minlength=column.levels * levels).reshape(-1, levels)
        apart = _log_likelihoods(counts)
        loss += apart[:-1] + apart[1:] - _log_likelihoods(counts[:-1] + counts[1:])
    return Variable(column.values - (column.values > loss.argmin()), column.levels - 1)


def _log_likelihoods(counts: np.ndarray) -> np.ndarray:
    return (counts * np.log(np.maximum(counts, 1) / counts.sum(1, keepdims=True))).sum(1)
