"""The units in which the data were sampled, which are independent of each other, and each row's weight."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from ...errors import DataError
from ...language import PERSON
from ...language.nodes import Draw
from ...tables import require_levels, require_numbers, row_name
from .groups import nested
from .observed import Observed

__all__ = ["Units", "units_of", "with_groups"]


class Units(NamedTuple):
    """`of_row` numbers them from 0, or is None if each row is one. `weights` have a mean of 1."""

    of_row: np.ndarray | None
    size: int
    word: str  # for one of them
    weights: np.ndarray | None = None

    def of(self, rows: np.ndarray) -> np.ndarray:
        return rows if self.of_row is None else self.of_row[rows]


def units_of(observed: Observed, cluster: str | None, weights: str | None) -> Units:
    """The clusters in a column; or else a panel's people; or else the rows."""
    layout, shares = observed.layout, None if weights is None else _weights(observed, weights)
    if cluster is not None:
        column = require_levels(observed.table, cluster, "data")
        observed.used.add(column.name)
        codes, labels = pd.factorize(column)
        if codes.min() < 0:
            raise DataError(
                f"{row_name(column, int(codes.argmin()))} of the data has no `{cluster}`.", hint="Fill it in."
            )
        if len(labels) < 2:
            hint = "Leave `cluster` out, or name a column with a label for each group that was sampled or assigned."
            raise DataError(f"The data have only one `{cluster}`, which cannot show how clusters vary.", hint=hint)
        return Units(layout.arranged(codes), len(labels), "cluster", shares)
    if layout.panel and len(layout.firsts) > 1:
        return Units(layout.person, len(layout.firsts), "person", shares)
    return Units(None, layout.size, "row", shares)


def with_groups(observed: Observed, units: Units, effects: Mapping[str, Draw]) -> Units:
    """The largest groups that share a random effect, unless they lie in clusters."""
    if all(each.per == PERSON for each in effects.values()):
        return units
    groups = nested(observed, effects)[-1]
    if units.word != "cluster":
        return Units(groups.of_row, groups.size, "group", units.weights)
    if units.of_row is not None and (rows := groups.stray_row(units.of_row)):
        first, second = map(observed.layout.describe, rows)
        raise DataError(
            f"`{groups.names[0]}` is one draw at {first} and at {second}, but they are in different clusters.",
            effects[groups.names[0]].span,
            hint="Leave `cluster` out, and the groups are the clusters. Or name a column that holds whole groups.",
        )
    return units


def _weights(observed: Observed, name: str) -> np.ndarray:
    column = require_numbers(observed.table, name, "data")
    observed.used.add(column.name)
    weights = column.to_numpy(np.float64, na_value=np.nan)
    if (wrong := ~((weights >= 0) & (weights < np.inf))).any():
        row = int(wrong.argmax())
        problem = f"no `{name}`" if np.isnan(weights[row]) else f"`{name}` = {weights[row]:g}"
        raise DataError(f"{row_name(column, row)} of the data has {problem}.", hint="A weight is a number, 0 or more.")
    if not weights.any():
        raise DataError(f"Every `{name}` in the data is 0.", hint="Name the column of sampling weights.")
    weights = weights / weights.max()
    return observed.layout.arranged(weights / weights.mean())
