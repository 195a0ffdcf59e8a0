"""The data that a simulator is held against. Gaps are dropped here, so that no method meets one."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..engine.data.dates import Timeline
from ..errors import DataError

__all__ = ["Group", "Observed", "Readings"]

Group = tuple[tuple[str, Any], ...]  # each key's name and value


class Readings(NamedTuple):
    """The observations of one output, in order of step, or else of row."""

    values: np.ndarray
    steps: np.ndarray | None  # None if the data have none
    listed: np.ndarray  # the steps, or else the rows, that the data have for it, gaps included
    places: np.ndarray  # of `values` among those
    variable: str  # the data's column
    group: Group = ()  # the people that it is about, if not everyone
    people: int = 0  # about how many those are


@dataclass(frozen=True)
class Observed:
    columns: dict[str, Readings]
    timeline: Timeline | None = None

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

    def source(self, name: str) -> str:
        """The output that a column observes, in everyone or in its group."""
        return self.columns[name].variable if self.columns[name].group else name

    def to_frame(self) -> pd.DataFrame:
        """A row for each of `values`. Without steps, `t` is the row's number from 0."""
        names = np.repeat(list(self.columns), [len(column.values) for column in self.columns.values()])
        steps = np.concatenate([each.listed[each.places] for each in self.columns.values()])
        return self.dated(pd.DataFrame({"variable": names, "t": steps, "observed": self.values}))

    def dated(self, table: pd.DataFrame) -> pd.DataFrame:
        """The table with a column `date` after its `t`, if the model has a calendar."""
        return self.timeline.added_to(table) if self.timeline else table

    def matching(self, outputs: Mapping[str, np.ndarray], steps: np.ndarray | None) -> np.ndarray:
        """The simulated counterparts of `values`, from outputs with a row for each run.

        `steps` are those of a series' values, in one row or in one for each run; None if the simulator does not say.
        """
        parts = [_matching(name, each, outputs[name], steps) for name, each in self.columns.items()]
        return parts[0] if len(parts) == 1 else np.hstack(parts)


def _matching(name: str, column: Readings, output: np.ndarray, steps: np.ndarray | None) -> np.ndarray:
    is_series, output = output.ndim > 1, output.reshape(len(output), -1)
    length, rows = output.shape[1], len(column.listed)
    is_timed = is_series and steps is not None and steps.shape[-1] == length  # a function's number is a list of one
    if len(column.values) == 1 == length and not (is_timed and column.steps is not None):
        return output
    if is_series and steps is not None:
        if column.steps is None:
            hint = "Give them a column `t`, which counts steps from 0."
            raise DataError(f"`{name}` varies in time, but the data have no steps.", hint=hint)
        return _at_steps(name, column.steps, output, np.atleast_2d(steps))
    # With no steps to go by, there must be only one way to lay the series over the data's rows.
    if column.steps is not None and column.listed[0] == 0 and length > column.listed[-1]:
        return output.take(column.steps, axis=1)
    if length == rows:
        return output.take(column.places, axis=1)
    message = f"The simulator gives {length:,} value{'s' * (length != 1)} of `{name}`, for {rows:,} rows of data"
    if not is_series or column.steps is None:
        raise DataError(f"{message}.", hint="Give one for each row.")
    hint = f'Return their steps beside them, as in `{{"t": range({length}), "{name}": ...}}`.'
    raise DataError(f"{message}, and does not say which steps they are at.", hint=hint)


def _at_steps(name: str, wanted: np.ndarray, output: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """NaN for a run that lacks a step, as one that ended early does."""
    found = np.full((len(output), len(wanted)), np.nan)
    steps = steps[:, : output.shape[1]]
    alike = len(steps) == 1 or (steps == steps[0]).all()
    for runs, own in [(slice(None), steps[0])] if alike else enumerate(steps):
        (given,) = np.isfinite(own).nonzero()
        if not (index := pd.Index(own[given])).is_unique:
            raise DataError(f"The simulator gives `{name}` twice at one `t`.", hint="Give each step once.")
        at = index.get_indexer(wanted)
        if (at >= 0).all() and alike:
            return output.take(given[at], axis=1)
        found[runs, at >= 0] = output[runs, given[at[at >= 0]]]
    return found
