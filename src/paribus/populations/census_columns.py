"""The columns of a census file, checked, and spelt one way whatever the layout."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..errors import DataError
from ..tables import require_column, require_numbers, row_name
from ..tables.columns import name_key
from .counties import SEXES

__all__ = ["alike", "id_column", "numbers_within", "other_columns", "refuse", "sex_column"]

_SEX_CODES = {"2": 0, "f": 0, "female": 0, "1": 1, "m": 1, "male": 1}
_BLOCK_GROUP, _BLOCK_GROUP_DIGITS = "stcotrbg", 12


def other_columns(rows: pd.DataFrame, used: Sequence[str]) -> dict[str, Any]:
    columns = {name_key(name): column for name, column in rows.items() if name_key(name) not in used}
    if _BLOCK_GROUP in columns:  # a code, whose leading zero a spreadsheet may have dropped
        codes = columns[_BLOCK_GROUP].convert_dtypes().astype("string")
        columns[_BLOCK_GROUP] = codes.str.pad(_BLOCK_GROUP_DIGITS, fillchar="0")
    return columns


def id_column(rows: pd.DataFrame, name: str, what: str, required: bool = False) -> "pd.Series[Any]":
    """Whole numbers if they lose nothing by it, and otherwise text. FRED's `X` means none."""
    ids = require_column(rows, name, what, labels=True)
    if ids.dtype.kind == "f":
        hint = "A spreadsheet may have rounded it. Use the files as they were published."
        refuse((ids % 1 > 0) | (ids.abs() > 2**53), rows, ids, what, f"has `{{}}` as its `{name}`", hint)
        ids = ids.astype("Int64")
    elif ids.dtype.kind != "i":
        ids = ids.astype("string").mask(ids.isin(["X", "x"]))
        if ids.str.fullmatch("0|[1-9][0-9]{0,17}").all():
            ids = ids.astype("int64[pyarrow]").astype("Int64")
    if required:
        refuse(ids.isna(), rows, ids, what, f"has no `{name}`", "Fill it in, or remove the row.")
    return ids


def numbers_within(rows: pd.DataFrame, name: str, what: str, low: float, high: float) -> "pd.Series[Any]":
    values = require_numbers(rows, name, what)
    problem = f"has the {name} {{}}, which is not between {low} and {high}"
    refuse((values < low) | (values > high), rows, values, what, problem, "Correct it, or leave it empty if unknown.")
    return values


def sex_column(rows: pd.DataFrame, what: str) -> "pd.Series[Any]":
    written = require_column(rows, "sex", what, labels=True)
    positions, distinct = pd.factorize(written)
    known = [_SEX_CODES.get(str(each).casefold().removesuffix(".0"), -2) for each in distinct]
    codes = np.array([*known, -1], np.int8)[positions]
    refuse(codes == -2, rows, written, what, "has `{}` in the column `sex`", "Write 1 or M, or else 2 or F.")
    return pd.Series(pd.Categorical.from_codes(codes, pd.Index(SEXES)))


def refuse(bad: Any, rows: pd.DataFrame, values: "pd.Series[Any]", what: str, problem: str, hint: str) -> None:
    """Stop at the first bad row, if there is one. `problem` has a `{}` for its value."""
    if bad.any():
        found = np.flatnonzero(pd.Series(bad).fillna(False))
        more = f" {len(found) - 1:,} more like it follow." * (len(found) > 1)
        said = problem.replace("{}", str(values.iloc[found[0]])[:60], 1)
        raise DataError(f"{row_name(rows, int(found[0]))} of the {what} {said}.{more}", hint=hint)


def alike(columns: list["pd.Series[Any]"]) -> list["pd.Series[Any]"]:
    """Columns that can be compared and joined: all text if one is."""
    if any(each.dtype.kind not in "biuf" for each in columns):
        return [each.convert_dtypes().astype("string") for each in columns]
    return columns
