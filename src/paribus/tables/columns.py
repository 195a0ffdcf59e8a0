"""Finding a table's columns, checking that they hold numbers or levels, and naming its rows in messages."""

import json
import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from ..errors import DataError, listing, suggest
from .cells import Cells, ambiguous, as_array, as_cells, as_numbers, words_and_numbers
from .dialect import current_dialect, how_to_set

__all__ = [
    "cell_error",
    "find_column",
    "name_key",
    "remember_codes",
    "remember_lines",
    "require_column",
    "require_levels",
    "require_numbers",
    "row_name",
    "value_codes",
]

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


def require_column(
    table: pd.DataFrame, name: str, what: str, *, labels: bool = False, named: Collection[str] = ()
) -> "pd.Series[Any]":
    """A column that must be there, of numbers or of levels.

    Numbers with a stray word among them are refused, and not taken for so many levels; levels such as 0, 1, 2
    and `3+` pass. Text is checked by `require_levels`. Neither is done for a column of `labels`, such as ids.
    """
    column = find_column(table, name, what)
    if column is None:
        raise DataError(f"The {what} has no column `{name}`.", hint=_nearest(name, list(map(str, table.columns))))
    if labels or not _is_text(column):
        return column
    if _is_spoilt(as_cells(column)):
        raise _not_a_number(column, name, what)
    return require_levels(table, name, what, named)


def require_levels(table: pd.DataFrame, name: str, what: str, named: Collection[str] = ()) -> "pd.Series[Any]":
    """A column whose text has no padding, and no two levels that differ only by letter case.

    Args:
        named: Levels that a model names. One that tells `Aa` from `AA` itself means their case to count.
    """
    column = require_column(table, name, what, labels=True)
    if column.dtype.kind not in "OU" or pd.api.types.infer_dtype(column) not in ("string", "categorical"):
        return column
    codes, values = pd.factorize(column)
    written = pd.Series(np.asarray(values) if column.dtype == "category" else values)
    if pd.api.types.infer_dtype(written) != "string":
        return column
    levels = written.str.strip()
    distinct = levels.drop_duplicates()
    folded = pd.Series(_level_keys(as_cells(distinct)).to_pandas().array, distinct.index)
    if not folded.is_unique and folded[distinct.isin(named)].is_unique:
        second = folded.index[folded.duplicated()][0]
        other = distinct[folded == folded[second]].iloc[0]
        hint = "Spell each level in one way. If both are meant, rename one, or name both in the model."
        problem = f"which differs from `{other[:60]}` above it only by letter case or a stray mark"
        raise cell_error(column, int(np.argmax(codes == second)), what, problem, hint)
    if levels.equals(written):
        return column
    trimmed = levels.mask(levels == "").array.take(codes, allow_fill=True)
    return pd.Series(trimmed, column.index, name=column.name).__finalize__(column)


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
    if codes := value_codes(column):
        return column.cat.rename_categories(codes).astype(float).convert_dtypes()
    numbers = as_numbers(as_cells(column))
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


def cell_error(column: "pd.Series[Any]", row: int, what: str, problem: str, hint: str) -> DataError:
    cell = str(column.iloc[row])[:60]
    message = f"{row_name(column, row)} of the {what} has `{cell}` in the column `{column.name}`, {problem}."
    return DataError(message, hint=hint)


def remember_codes(table: pd.DataFrame, codes: Mapping[str, Mapping[str, float]]) -> None:
    """Note the number behind each value label. They are kept as text, which pandas does not copy at every step."""
    if codes:
        table.attrs["codes"] = json.dumps({name_key(name): each for name, each in codes.items()})


def value_codes(column: "pd.Series[Any]") -> dict[str, float]:
    """The number that each of a column's labels had in a statistical package's file, if it came from one."""
    if column.dtype != "category":
        return {}
    codes = json.loads(column.attrs.get("codes", "{}")).get(name_key(column.name), {})
    return codes if set(codes) == set(column.cat.categories) else {}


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
    return _BETWEEN_WORDS.sub("_", folded)


def _nearest(name: str, columns: Sequence[str]) -> str:
    """A hint for a column that is not there. A heading often has more words than a name, as in `Age (years)`."""
    word = re.compile(rf"(?<![^\W_]){re.escape(name_key(name))}(?![^\W_])")
    longer = [each for each in columns if word.search(name_key(each))]
    hint = f"Did you mean {listing(longer, last='or')}?" if longer else suggest(name, columns, "columns")
    if hint.endswith("?"):
        hint += f" If so, head it `{name}`. The columns are {listing(columns)}."
    return hint


def _level_keys(levels: Cells) -> Cells:
    """What is left of each level without what a typist varies: letter case, wide letters and a closing point."""
    return pc.utf8_rtrim(pc.utf8_lower(pc.utf8_normalize(levels, "NFKC")), ".\0")


def _is_text(column: "pd.Series[Any]") -> bool:
    return column.dtype.kind in "OU" and not isinstance(column.dtype, pd.CategoricalDtype)


def _is_spoilt(cells: Cells) -> bool:
    words, numbers = words_and_numbers(cells)
    if words.sum() >= numbers.sum():
        return False
    distinct = cells.filter(numbers).unique()[: _MOST_NUMBERED_LEVELS + 1].to_pylist()
    marked = not all(each.isdigit() for each in distinct)
    if not words.any():
        return marked and as_numbers(cells) is None
    return marked or words.sum() == 1 or len(distinct) > _MOST_NUMBERED_LEVELS


def _not_a_number(column: "pd.Series[Any]", name: str, what: str) -> DataError:
    cells = as_cells(column)
    wrong, _ = words_and_numbers(cells)
    problem, hint = "which needs a number", "Write a number there, or leave the cell empty if it is missing."
    if not wrong.any():
        commas = pc.match_substring(cells, ",").fill_null(False).to_numpy()
        wrong = commas if commas.any() else ambiguous(cells).to_numpy()
        problem = "where it is not clear which mark is the decimal one"
        hint = "Write all of its numbers with one decimal mark, and none between thousands."
        if not current_dialect().decimal:
            hint = f"For a decimal comma, use {how_to_set('decimal', ',')}; for a point, `.`. Keep to one in a column."
    elif (others := int(wrong.sum()) - 1) > 0:
        hint += f" {others:,} more row{'s have' if others > 1 else ' has'} text there too."
    return cell_error(column.rename(name), int(wrong.argmax()), what, problem, hint)
