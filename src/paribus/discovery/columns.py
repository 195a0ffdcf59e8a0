"""A table's columns as variables: which are discrete, and which cannot be learned from."""

import math
import re
from collections.abc import Collection, Iterable
from itertools import permutations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..errors import DataError, listing
from ..kernels.discovery.gaussian_scores import MAX_VARIABLES
from ..tables import require_column, require_levels, require_numbers, row_name

__all__ = ["MAX_LEVELS", "Variable", "has_a_grouping", "read_columns", "refuse_copies"]

MAX_LEVELS = 127
_MOST_LEVELS_OF_NUMBERS = 10  # whole numbers with more values than this are measurements
_LEAST_ROWS = 5
_ROWS_PER_CODE = 5  # numbers held as text are codes if each has so many rows, on average
_ROWS_COMPARED_FIRST = 256
_LEAST_ROWS_OF_AN_ID = 20
_RANGE = 1e-100, 1e100  # so that sums of squares neither overflow nor vanish
_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*(e[-+]?\d+)?", re.IGNORECASE)
_ID = re.compile(r"([_ .](id|Id|ID)|[a-z](Id|ID))$")
_LEAVE_OUT = "Leave it out with `ignore`."


class Variable(NamedTuple):
    """A variable: codes from 0 if it has `levels`, and otherwise numbers."""

    values: np.ndarray
    levels: int = 0


def read_columns(
    table: dict[str, "pd.Series[Any]"], discrete: Collection[str], continuous: Collection[str]
) -> dict[str, Variable]:
    """Each column as a variable, in the order of their names."""
    if not 2 <= len(table) <= MAX_VARIABLES:
        hint = "Give a table with a column for each variable, and leave out any others with `ignore`."
        raise DataError(f"A graph needs 2 to {MAX_VARIABLES:,} variables, and the data have {len(table):,}.", hint=hint)
    if (rows := len(next(iter(table.values())))) < _LEAST_ROWS:
        raise DataError(f"A graph needs at least {_LEAST_ROWS} rows, and the data have {rows}.")
    if both := sorted(set(discrete) & set(continuous)):
        raise DataError(f"{listing(both)} cannot be both discrete and continuous.", hint="Name each only once.")
    return {name: _read(name, table[name], name in discrete, name in continuous) for name in sorted(table)}


def refuse_copies(columns: dict[str, Variable]) -> None:
    """No score can tell which of two copies is a cause. One error names them all."""
    originals: dict[bytes, list[str]] = {}
    copies = {}
    for name, column in columns.items():
        some = column.values[:: math.ceil(len(column.values) / _ROWS_COMPARED_FIRST)]
        alike = originals.setdefault(pd.factorize(some)[0].tobytes() if column.levels else _outline(some), [])
        if original := next((each for each in alike if _is_copy(column, columns[each])), None):
            copies[name] = original
        else:
            alike.append(name)
    if copies:
        pairs = ", and ".join(f"`{name}` duplicates `{original}`" for name, original in copies.items())
        hint = f"Leave out one of each pair with `ignore`, such as {listing(copies, len(copies))}."
        raise DataError(f"Column {pairs}, exactly or but for units or the names of levels.", hint=hint)


def has_a_grouping(categories: Iterable[Variable]) -> bool:
    """Whether one of them is a function of another, as a country is of a town."""
    return any(
        all(_determines(fine.values[rows], coarse.values[rows]) for rows in (slice(_ROWS_COMPARED_FIRST), slice(None)))
        for fine, coarse in permutations(categories, 2)
        if fine.levels > coarse.levels
    )


def _determines(codes: np.ndarray, others: np.ndarray) -> bool:
    last_seen = np.empty(MAX_LEVELS, others.dtype)
    last_seen[codes] = others
    return bool((last_seen[codes] == others).all())


def _outline(values: np.ndarray) -> bytes:
    """Where the least and the greatest are, which is the same in any units."""
    return str(sorted([values.argmin(), values.argmax()])).encode()


def _is_copy(a: Variable, b: Variable) -> bool:
    if a.levels:
        return _determines(a.values, b.values) and _determines(b.values, a.values)
    return bool(abs(np.corrcoef(a.values, b.values)[0, 1]) > 1 - 1e-13)


def _read(name: str, column: "pd.Series[Any]", discrete: bool, continuous: bool) -> Variable:
    if column.dtype == object:
        column = column.infer_objects()
    if column.dtype.kind in "Mmc":
        raise DataError(f"Column `{name}` holds dates, times or complex numbers.", hint=_LEAVE_OUT)
    if continuous:
        column = require_numbers(column.to_frame(name), name, "data")
    if continuous or (column.dtype.kind in "iuf" and not discrete):
        numbers = column.to_numpy(float, na_value=np.nan)
        _refuse_missing(name, column, np.isnan(numbers))
        if continuous or not _has_few_values(numbers):
            return _measurements(name, column, numbers, continuous)
    return _categories(name, column, discrete)


def _has_few_values(numbers: np.ndarray) -> bool:
    if len(set(numbers[:64].tolist())) > _MOST_LEVELS_OF_NUMBERS:  # which spares hashing millions of measurements
        return False
    values = pd.unique(numbers)
    few = len(values) <= min(_MOST_LEVELS_OF_NUMBERS, len(numbers) / 2) and (values == np.round(values)).all()
    return bool(np.isfinite(values).all() and (few or len(values) <= 2))


def _measurements(name: str, column: "pd.Series[Any]", numbers: np.ndarray, declared: bool) -> Variable:
    low, high = numbers.min(), numbers.max()
    if low == high:
        raise _constant(name, f"{low:g}")
    if max(-low, high) > _RANGE[1]:
        row = int(np.abs(numbers).argmax())
        message = f"{row_name(column, row)} has {numbers[row]:g} in the column `{name}`."
        raise DataError(message, hint=f"Numbers must be within {_RANGE[1]:g} of zero: correct it, or rescale.")
    if high - low < _RANGE[0]:
        raise DataError(f"Column `{name}` varies by less than {_RANGE[0]:g}.", hint="Rescale it.")
    rows, named = len(numbers), _ID.search(name)
    suspect = name.casefold().endswith("id") or rows - 1 <= high - low < 2 * rows
    if suspect and not declared and rows >= _LEAST_ROWS_OF_AN_ID:
        whole = (numbers == np.round(numbers)).all()
        if whole and (named or len(pd.unique(numbers)) == rows):
            hint = f"{_LEAVE_OUT} If it is a measurement, list it in `continuous`."
            raise DataError(f"Column `{name}` looks like an id or a row number.", hint=hint)
    return Variable(numbers)


def _categories(name: str, column: "pd.Series[Any]", declared: bool) -> Variable:
    """A pandas category keeps its unused levels, as they count in a prior."""
    is_plain_text = column.dtype.kind == "O" and column.dtype != "category" and not declared
    if is_plain_text:
        column = require_levels(column.to_frame(name), name, "data")
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes, values = column.cat.codes.to_numpy(), column.cat.categories
    else:
        try:
            codes, values = pd.factorize(column)
        except TypeError:
            raise DataError(f"Column `{name}` holds lists or other collections.", hint=_LEAVE_OUT) from None
    labels = [str(value).strip() for value in values.tolist()]
    blank = np.array([not label for label in labels] + [True])
    _refuse_missing(name, column, blank[codes] if "" in labels else codes < 0)
    distinct = sorted(set(labels))
    if is_plain_text and any(_NUMBER.fullmatch(label) for label in labels[:100]):
        require_column(column.to_frame(name), name, "data")  # numbers with a stray word
        are_codes = len(distinct) <= min(MAX_LEVELS, len(codes) / _ROWS_PER_CODE)
        if not are_codes and all(map(_NUMBER.fullmatch, labels)):
            return _read(name, require_numbers(column.to_frame(name), name, "data"), False, False)
    if len(distinct) > MAX_LEVELS or (len(distinct) > max(_LEAST_ROWS_OF_AN_ID, len(codes)) / 2 and not declared):
        message = f"Column `{name}` has {len(distinct):,} values in {len(codes):,} rows, like an id or free text."
        raise DataError(message, hint=f"{_LEAVE_OUT} Or merge its levels: the most is {MAX_LEVELS}.")
    recoded = np.array([distinct.index(label) for label in labels], np.int8).take(codes)
    if recoded.min() == recoded.max():
        raise _constant(name, distinct[recoded[0]])
    return Variable(recoded, len(distinct))


def _constant(name: str, value: str) -> DataError:
    return DataError(f"Column `{name}` is constant: every row is `{value[:60]}`.", hint=_LEAVE_OUT)


def _refuse_missing(name: str, column: "pd.Series[Any]", missing: np.ndarray) -> None:
    if missing.any():
        rows = np.flatnonzero(missing)
        others = f", and {len(rows) - 1:,} more" * (len(rows) > 1)
        message = f"{row_name(column, int(rows[0]))} has a missing value in the column `{name}`{others}."
        raise DataError(message, hint="Impute them, drop those rows, or leave the column out with `ignore`.")
