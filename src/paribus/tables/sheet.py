"""From a file's cells, all text, to a frame: without blank rows and unnamed extras, and with types."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from ..errors import DataError
from .cells import as_array, is_blank, unescaped_name
from .columns import remember_lines, row_name
from .kinds import typed_columns
from .layout import is_number

__all__ = ["Sheet", "empty_error", "sheet_frame"]

_ROW_NAMES = ("", "Unnamed: 0", "...1")  # as R, pandas and readr head them
_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum:?", re.IGNORECASE)


class Sheet(NamedTuple):
    names: Sequence[str]
    columns: Sequence[pa.ChunkedArray]  # of text; a bare NA is null
    first_line: int  # the one below the header, counted from 1
    skipped: Sequence[int] = ()  # the lines that have no row in `columns`
    separator: str = ","


def sheet_frame(sheet: Sheet, what: str) -> pd.DataFrame:
    names = [unescaped_name(name.strip()) for name in sheet.names]
    if all(map(is_number, names)):
        hint = "Add a first line that names each column, such as `source,target` for contacts."
        raise DataError(f"The {what} has no header: line {sheet.first_line - 1} holds only numbers.", hint=hint)
    cells, blank = _without_blank_rows(sheet.columns)
    columns = typed_columns(cells, sheet.separator)
    kept = {
        position: as_array(column)
        for position, column in enumerate(columns)
        if names[position] or column.null_count < len(column)
    }
    if len(kept) > 1 and 0 in kept and names[0] in _ROW_NAMES and pd.Index(kept[0]).is_unique:
        del kept[0]
    table = pd.DataFrame(kept, copy=False)
    table.columns = pd.Index([names[position] or f"column {position + 1}" for position in kept])
    remember_lines(table, sheet.first_line, sheet.skipped, blank)
    _refuse_totals(table, [columns[position] for position in kept], what)
    return table


def empty_error(what: str) -> DataError:
    return DataError(f"The {what} is empty.", hint="It needs a line of column names, and then a line for each row.")


def _without_blank_rows(columns: Sequence[pa.ChunkedArray]) -> tuple[Sequence[pa.ChunkedArray], np.ndarray]:
    """The columns, and the rows that were left out."""
    rows = np.flatnonzero(is_blank(columns[0]).fill_null(False))
    for column in columns[1:]:
        if not len(rows):
            break
        first = rows[0]
        rows = rows[is_blank(column[first : rows[-1] + 1]).fill_null(False).to_numpy()[rows - first]]
    if not len(rows):
        return columns, rows
    if rows[0] == len(columns[0]) - len(rows):
        return [column.slice(0, rows[0]) for column in columns], rows
    kept = np.ones(len(columns[0]), bool)
    kept[rows] = False
    return pa.table(columns, names=[""] * len(columns)).filter(kept).columns, rows


def _refuse_totals(table: pd.DataFrame, columns: Sequence[pa.ChunkedArray], what: str) -> None:
    """A last row that sums the others would pass for one more person."""
    if len(table) < 3:
        return
    words = (column[-1].as_py() or "" for column in columns if column.type == pa.string())
    label = next(filter(_TOTAL.fullmatch, words), None)
    if label is None or (table.iloc[:-1] == label).any(axis=None):
        return
    numbers = table.select_dtypes("number").astype(float)
    if table.iloc[-1].isna().any() or np.isclose(numbers.iloc[:-1].sum(), numbers.iloc[-1]).any():
        place = row_name(table, len(table) - 1)
        raise DataError(f"{place} of the {what} is a row of totals, `{label}`.", hint="Remove it.")
