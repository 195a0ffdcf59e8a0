"""The data that a simulator is held against. Gaps are dropped here, so that no method meets one."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..errors import DataError, listing, suggest
from ..experiments.outputs import names_in
from ..limits import MAX_STEPS
from ..tables import find_column, read_table, require_column, require_numbers, row_name
from ..tables.columns import name_key

__all__ = ["Column", "Observed", "read_observed"]

_WHAT = "data"


class Column(NamedTuple):
    """One variable's observations, in order of step, or else of row."""

    values: np.ndarray
    rows: np.ndarray  # their places in that order, gaps included
    steps: np.ndarray | None  # None if the data have no `t`
    length: int  # of the column, gaps included
    last: float = np.inf  # the data's last step, even if that is a gap


@dataclass(frozen=True)
class Observed:
    columns: dict[str, Column]

    @property
    def values(self) -> np.ndarray:
        """Every observation, column after column."""
        return np.concatenate([column.values for column in self.columns.values()])

    @property
    def last_step(self) -> int:
        return max((int(each.steps.max()) for each in self.columns.values() if each.steps is not None), default=0)

    @property
    def slices(self) -> dict[str, slice]:
        """Where each column lies among `values`."""
        ends = np.cumsum([0, *(len(column.values) for column in self.columns.values())])
        return {name: slice(ends[i], ends[i + 1]) for i, name in enumerate(self.columns)}

    def to_frame(self) -> pd.DataFrame:
        """A row for each of `values`. Without steps, `t` is the row's number from 0."""
        names = np.repeat(list(self.columns), [len(column.values) for column in self.columns.values()])
        steps = np.concatenate([each.rows if each.steps is None else each.steps for each in self.columns.values()])
        return pd.DataFrame({"variable": names, "t": steps, "observed": self.values})

    def matching(self, outputs: Mapping[str, np.ndarray]) -> np.ndarray:
        """The simulated counterparts of `values`, from outputs with a row for each run."""
        parts = [_matching(name, each, outputs[name]) for name, each in self.columns.items()]
        return parts[0] if len(parts) == 1 else np.hstack(parts)


def read_observed(data: Any, known: Collection[str] | None, observed: Sequence[str] | str | None = None) -> Observed:
    """The data's columns that are named in `observed`, or else all its numbers. Each must be `known`, if that is."""
    chosen = names_in(observed)
    if isinstance(data, Mapping):  # its columns may differ in length, as a series and a total do
        cells = {name: np.atleast_1d(values) for name, values in data.items()}
        lengths, longest = {name: len(each) for name, each in cells.items()}, max(map(len, cells.values()), default=0)
        for name in (chosen or cells) if "t" in cells else ():
            if lengths.get(name, 1) not in (1, lengths["t"]):
                message = f"The data have {lengths[name]:,} values of `{name}`, for {lengths['t']:,} of `t`."
                raise DataError(message, hint="Give one for each `t`, with `None` for a gap.")
        table = pd.DataFrame(
            {k: [*v, *[None] * (longest - len(v))] if len(v) < longest else v for k, v in cells.items()}
        )
    else:
        table, lengths = read_table(data, _WHAT, ["t", *(chosen or known or ())]), {}
    timed = find_column(table, "t", _WHAT) is not None
    times = _numbers(table, "t") if timed else None
    columns = {}
    for name in chosen or _numeric_columns(table, known):
        if known is not None and name not in known:
            hint = f"{suggest(name, known, 'outputs')} To leave a column out, name the others in `observed`."
            if not timed and name.casefold() in ("time", "step", "day", "week", "month", "year", "tick"):
                hint = "If it counts the steps, call it `t`."
            raise DataError(f"The data have a column `{name}`, which the simulator does not give.", hint=hint)
        if len((column := _column(table, name, times, lengths.get(name, len(table)))).values):
            columns[name] = column
    if not columns:
        hint = f"Name a column after an output: {listing(known, last='or')}." if known else "Give a column of numbers."
        raise DataError("The data hold no observation.", hint=hint)
    return Observed(columns)


def _numeric_columns(table: pd.DataFrame, known: Collection[str] | None) -> list[str]:
    """The known outputs and any other numbers, in an order that the file's does not affect. Dates are left out."""
    spelt = {name_key(name): name for name in known or ()}
    names = []
    for label in map(str, table.columns):
        if name_key(label) == "t":
            continue
        if name_key(label) in spelt:
            names.append(label if label in (known or ()) else spelt[name_key(label)])
        elif (cells := require_column(table, label, _WHAT)).count() and cells.convert_dtypes().dtype.kind in "biuf":
            names.append(label.strip())
    return sorted(names)


def _numbers(table: pd.DataFrame, name: str) -> np.ndarray:
    values = require_numbers(table, name, _WHAT).to_numpy(float, na_value=np.nan)
    for row in np.flatnonzero(np.isinf(values))[:1]:
        raise DataError(f"{row_name(table, row)} of the data has an infinite `{name}`.", hint="Leave a gap empty.")
    return values


def _column(table: pd.DataFrame, name: str, times: np.ndarray | None, length: int) -> Column:
    values = _numbers(table, name)
    rows = np.flatnonzero(~np.isnan(values))
    if times is None or (len(rows) == 1 and np.isnan(times[rows[0]])):  # a total may have a row of its own
        return Column(values[rows], rows, None, length)
    steps = times[rows]
    for row in rows[~((steps >= 0) & (steps <= MAX_STEPS) & (steps == np.floor(steps)))][:1]:
        said = "no `t`" if np.isnan(times[row]) else f"t = {times[row]:g}"
        hint = "`t` counts whole steps from 0, whatever `dt` is."
        raise DataError(f"{row_name(table, row)} of the data has {said}.", hint=hint)
    listed, order = np.unique(times[~np.isnan(times)]), np.argsort(steps, kind="stable")
    for row in rows[order][1:][np.diff(steps[order]) == 0][:1]:
        message = f"{row_name(table, row)} of the data observes `{name}` again at t = {times[row]:g}."
        raise DataError(message, hint="Keep one row for each step.")
    places = np.searchsorted(listed, steps[order])
    return Column(values[rows[order]], places, steps[order].astype(np.int64), len(listed), listed.max(initial=0))


def _matching(name: str, column: Column, output: np.ndarray) -> np.ndarray:
    """A series is indexed by step from 0 if it is long enough for that, and otherwise by row."""
    output = output.reshape(len(output), -1)
    length = output.shape[1]
    if length == 1 and len(column.values) == 1:
        return output
    if length > column.last:
        assert column.steps is not None
        first, last = column.steps[[0, -1]]
        return output[:, first : last + 1] if last - first < len(column.steps) else output.take(column.steps, axis=1)
    if length == column.length:
        return output[:, column.rows]
    raise DataError(
        f"The simulator gives {length:,} value{'s' * (length != 1)} of `{name}`, for {column.length:,} rows of data.",
        hint="Give one for each row; or put the step in the data's column `t`, and give one for each step from 0.",
    )
