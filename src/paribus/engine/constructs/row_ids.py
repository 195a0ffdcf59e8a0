"""`town(k)`: a reference to the row that has an id."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ...language import POPULATION, Kind
from ...language.nodes import RowWithId
from ..data.population import Population
from ..data.sorting import marked_rows
from ..ir.arguments import GivenRows
from ..ir.memory import Column
from ..ir.nodes import Node
from ..lowering.lowering import Lowering
from ..lowering.open_lowering import OpenLowering
from ..lowering.roster import FIRST_NEW_ID

__all__ = ["lower_row_with_id"]


def lower_row_with_id(lowering: Lowering, expr: RowWithId) -> Node:
    m, theirs, key, levels = lowering.m, lowering.of(expr.of), lowering.lower(expr.key), expr.key.type.levels
    codes = dict(zip(levels, lowering.codes(levels), strict=True))
    if theirs.has_ids or expr.key.type.kind == Kind.CATEGORY:
        row = _looked_up(lowering, expr, key, codes)
        exists = m.at_most(0, row)
    else:
        row = m.nearly_whole(key)
        exists = m.all_of([m.at_most(0, row), m.less(row, theirs.provided("n")), m.equal(row, m.floor(row))])
    if isinstance(theirs, OpenLowering):
        is_newcomer = m.at_most(FIRST_NEW_ID, key)
        row, exists = m.select(is_newcomer, key, row), m.either(is_newcomer, exists)
    counted = "" if theirs.has_ids else " Without an `id` column, ids are row numbers from 0."
    message, hint = f"No {expr.of.name} has the id {{}}.", f"Add that row, or write `missing` for none.{counted}"
    lowering.require(m.either(m.is_missing(key), exists), expr.span, message, [key], hint, [codes])
    return row


def _looked_up(lowering: Lowering, expr: RowWithId, key: Node, codes: dict[str, int]) -> Node:
    """Each key's row, or -1, for those who ask."""
    builder, keys = lowering.builder, lowering.builder.column(key, dtype=np.float64)
    varying = key.varying or isinstance(lowering, OpenLowering)
    asked = lowering.asked if varying and keys.domain != POPULATION else lowering.m.true

    def make() -> Column:
        rows = Column("row with the id", np.float64, keys.domain, varying=varying, missing=True)
        wanted = None if asked is lowering.m.true else builder.mask(asked)
        builder.host(_find_rows, rows, keys, wanted, GivenRows(expr.of), tuple(codes.items()), writes=[rows])
        return rows

    return lowering.m.load(builder.once(("row with the id", expr.of, key, asked), varying, make))


def _find_rows(
    rows: np.ndarray, keys: np.ndarray, wanted: np.ndarray | None, table: Population, codes: Sequence[tuple[str, int]]
) -> None:
    asking = np.arange(rows.size) if wanted is None else marked_rows(wanted)
    positions, distinct = pd.factorize(keys.ravel()[asking])
    ids = pd.Series(distinct).map({code: level for level, code in codes}) if codes else pd.Series(distinct)
    rows.ravel()[asking] = np.append(table.rows_of(ids) if len(ids) else (), np.nan)[positions]
