"""Finding a table's columns, checking that they hold numbers, and naming its rows in messages."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ..errors import DataError, listing, suggest
from .cells import ambiguous, as_array, as_numbers, not_numbers

__all__ = ["find_column", "name_key", "remember_lines", "require_column", "require_numbers", "row_name"]

_MOST_BLANKS_KEPT = 1_000  # pandas copies them with every operation
_MOST_NUMBERED_LEVELS = 12
_BETWEEN_WORDS = re.compile(r"(?<=\w)[\s_.-]+(?=\w)")


def find_column(table: pd.DataFrame, name: str, what: str) -> "pd.Series[Any] | None":
    """The column of that name, whatever its letter case and padding, with spaces or underscores."""
    if table.columns.nlevels == 1 and table.columns.is_unique and name in table.columns:
        return table[name]
    names, key = table.columns.tolist(), name_key(name)
    found = [i for i, each in enumerate(names) if each == name]
    found = found or [i for i, each in enumerate(names) if name_key(each) == key]
    if len(found) > 1:
        raise DataError(f"The {what} has {len(found)} columns called `{name}`.", hint="Keep one, or rename the others.")
    return table.iloc[:, found[0]] if found else None


def require_column(table: pd.DataFrame, name: str, what: str, *, labels: bool = False) -> "pd.Series[Any]":
    """A column that must be there, of numbers or of levels.

    Numbers with a stray word among them are refused, and not taken for so many levels, unless the
    caller says that the column holds `labels`, such as ids. Levels such as 0, 1, 2 and `3+` pass.
    """
    column = find_column(table, name, what)
    if column is None:
        raise DataError(f"The {what} has no column `{name}`.", hint=_nearest(name, list(map(str, table.columns))))
    if not labels and _is_text(column) and _is_spoilt(_cells(column)):
        raise _not_a_number(column, name, what)
    return column


def require_numbers(table: pd.DataFrame, name: str, what: str) -> "pd.Series[Any]":
    """A column that must be there and hold numbers or truths (or yes and no), some of which may be missing.

    >>> require_numbers(pd.DataFrame({"age": ["34", "about 40"]}), "age", "population")
    Traceback (most recent call last):
    paribus.errors.DataError: Row 2 of the population has `about 40` in the column `age`, which needs a number.
    Write a number there, or leave the cell empty if it is missing.
    """
    column = require_column(table, name, what, labels=True)
    if column.dtype == object:
        column = column.convert_dtypes()
    if column.dtype.kind in "biuf":
        return column
    numbers = as_numbers(_cells(column))
    if numbers is None:
        raise _not_a_number(column, name, what)
    return pd.Series(as_array(numbers), column.index, name=column.name).__finalize__(column)


def row_name(table: "pd.DataFrame | pd.Series[Any]", position: int) -> str:
    """How a message starts that is about one row: "Row 3", counted from 1, or from a file, "Row 3 (line 5)"."""
    line, rows, *blanks = table.attrs.get("lines", (0, -1))
    if rows != len(table) or not table.index.equals(pd.RangeIndex(rows)):
        return f"Row {position + 1}"
    line += position
    for blank in blanks:
        line += blank <= line
    return f"Row {position + 1} (line {line})"


def remember_lines(table: pd.DataFrame, first: int, skipped: Sequence[int], blank_rows: np.ndarray) -> None:
    """Note where a frame's rows stood in their file, given the lines and then the rows that were left out."""
    if len(skipped) + len(blank_rows) <= _MOST_BLANKS_KEPT:
        blanks = first + blank_rows
        for line in skipped:
            blanks += blanks >= line
        table.attrs["lines"] = (first, len(table), *sorted([*skipped, *blanks.tolist()]))


def name_key(name: object) -> str:
    """What is left of a column's name without the differences that mean nothing.

    >>> name_key(" Age  group ") == name_key("age_group") == name_key("age.group")
    True
    """
    folded = unicodedata.normalize("NFKC", str(name)).casefold().strip("# \t\ufeff")
    return folded if folded.isalnum() else _BETWEEN_WORDS.sub("_", folded)


def _nearest(name: str, columns: Sequence[str]) -> str:
    """A hint for a column that is not there. A heading often has more words than a name, as in `Age (years)`."""
    word = re.compile(rf"(?<![^\W_]){re.escape(name_key(name))}(?![^\W_])")
    longer = [each for each in columns if word.search(name_key(each))]
    hint = f"Did you mean {listing(longer, last='or')}?" if longer else suggest(name, columns, "columns")
    if hint.endswith("?"):
        hint += f" If so, head it `{name}`. The columns are {listing(columns)}."
    return hint


def _is_text(column: "pd.Series[Any]") -> bool:
    return column.dtype.kind in "OU" and not isinstance(column.dtype, pd.CategoricalDtype)


def _cells(column: "pd.Series[Any]") -> pa.ChunkedArray:
    return pa.chunked_array(pa.table({"cells": column.astype("string")}).column(0)).cast(pa.string())


def _is_spoilt(cells: pa.ChunkedArray) -> bool:
    words, numbers = not_numbers(cells)
    if words.sum() >= numbers.sum():
        return False
    distinct = cells.filter(numbers).unique()[: _MOST_NUMBERED_LEVELS + 1].to_pylist()
    marked = not all(each.isdigit() for each in distinct)
    if not words.any():
        return marked and as_numbers(cells) is None
    return marked or words.sum() == 1 or len(distinct) > _MOST_NUMBERED_LEVELS


def _not_a_number(column: "pd.Series[Any]", name: str, what: str) -> DataError:
    cells = _cells(column)
    words, _ = not_numbers(cells)
    problem, hint = "which needs a number", "Write a number there, or leave the cell empty if it is missing."
    if not words.any():
        words = column.astype("string").str.contains(",").to_numpy(bool, na_value=False)
        words = words if words.any() else ambiguous(cells).to_numpy()
        problem = "where it is not clear which mark is the decimal one"
        hint = "Write all numbers with a decimal point, and with no mark between thousands."
    elif (others := int(words.sum()) - 1) > 0:
        hint += f" {others:,} more row{'s have' if others > 1 else ' has'} text there too."
    row = int(words.argmax())
    cell = str(column.iloc[row])[:60]
    return DataError(
        f"{row_name(column, row)} of the {what} has `{cell}` in the column `{name}`, {problem}.", hint=hint
    )
