"""NetLogo's BehaviorSpace output, in its table and spreadsheet forms, as a row for each run."""

import csv
import io
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ..errors import DataError, listing
from ..plots.display import Displayed
from ..tables import read_table, require_numbers, row_name
from ..tables.delimited import decoded
from ..tables.dialect import current_dialect, reading_with
from ..tables.netlogo import RUN, STEP
from ..tables.sheet import Sheet, sheet_frame

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["BehaviorSpaceRuns", "is_behaviorspace", "read_behaviorspace"]

_OPENING = re.compile(
    r"""(?:^|[\r\n])[\ufeff,;\t|"\ ]* \[run\ number\] ["\ ]* (?P<separator>[,;\t|]) ["\ ]* (?P<run>[0-9]+\b)?""",
    re.IGNORECASE | re.VERBOSE,
)
_STEP_COUNTS = "[steps]", "[total steps]"
_BLOCKS = "[initial & final values]", "[final value]", "[all run data]"
_SUMMARIES = "[reporter]", "[final]", "[min]", "[max]", "[mean]"
_LONGEST_PREAMBLE = 2**16  # bytes
_ONE_EXPERIMENT = "Keep one experiment in a file, with nothing below its runs."


@dataclass(frozen=True, eq=False, repr=False)
class BehaviorSpaceRuns(Displayed):
    """`runs` has `run`, the parameters, `steps` and each metric's last value, in order of run.

    Where the model has a `run` or `steps` of its own, ours are `[run number]` and `[step]`. A parameter that is also
    a metric has ` (setting)` after its name.
    """

    runs: pd.DataFrame
    parameters: tuple[str, ...]
    metrics: tuple[str, ...]

    def to_frame(self) -> pd.DataFrame:
        return self.runs

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The first metric that is a number, against each parameter that varies."""
        from ..plots.sweeps import plot_response

        varied = [name for name in self.parameters if self.runs[name].nunique() > 1]
        for name in self.metrics:
            if self.runs[name].dtype.kind in "biuf":
                return plot_response(self.runs, name, varied or [self.runs.columns[0]], ax)
        raise DataError("The experiment has no metric that is a number.")

    def __repr__(self) -> str:
        parameters, metrics = (listing(each) or "none" for each in (self.parameters, self.metrics))
        return f"{len(self.runs):,} runs from BehaviorSpace\nParameters: {parameters}\nMetrics: {metrics}"


def is_behaviorspace(source: Any) -> bool:
    return isinstance(source, str | os.PathLike) and os.path.isfile(source) and _opening(source) is not None


def read_behaviorspace(
    path: str | os.PathLike[str],
    *,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> BehaviorSpaceRuns:
    """Read an experiment's table or spreadsheet. Where it holds every step, each run's last one is kept.

    `separator`, `decimal` and `encoding` are as in `read_table`, for a file that another program has saved again.
    """
    what = f"experiment ({path})"
    with reading_with(separator=separator, decimal=decimal, encoding=encoding):
        opening = _opening(path)
        if opening is None:
            hint = "Export the experiment as a table or a spreadsheet. If it is not UTF-8, give its `encoding`."
            raise DataError(f"`{path}` is not BehaviorSpace output: no line starts with `{RUN}`.", hint=hint)
        if opening["run"]:
            table = sheet_frame(_spreadsheet(path, opening["separator"], what), what)
        else:
            table = _last_steps(read_table(path, "experiment", [RUN, STEP]), path)
    if table.empty:
        raise DataError(f"`{path}` holds no runs.", hint="Let the experiment finish at least one.")
    table = table.loc[:, ~table.columns.duplicated()]  # a metric that was listed twice
    step = list(table).index(STEP)
    parameters, metrics = tuple(table.columns[1:step]), tuple(table.columns[step + 1 :])
    plain = {written: name for written, name in ((RUN, "run"), (STEP, "steps")) if name not in table}
    return BehaviorSpaceRuns(table.sort_values(RUN, ignore_index=True).rename(columns=plain), parameters, metrics)


def _content(path: str | os.PathLike[str], most: int = -1) -> bytes:
    try:
        with open(os.path.expanduser(path), "rb") as file:
            return file.read(most)
    except OSError as error:
        raise DataError(f"Cannot read `{path}`: {error.strerror}.", hint="Check the path.") from None


def _opening(path: str | os.PathLike[str]) -> re.Match[str] | None:
    """The `[run number]` that opens the data. In the spreadsheet form, the first run's number follows it."""
    return _OPENING.search(_content(path, _LONGEST_PREAMBLE).decode(current_dialect().encoding, "ignore"))


def _last_steps(table: pd.DataFrame, path: object) -> pd.DataFrame:
    """The last row of each run, from the table form."""
    if RUN not in table or STEP not in table:
        hint = "Export the experiment as a table or a spreadsheet, not as lists or statistics."
        raise DataError(f"`{path}` has no `{STEP}` after the parameters.", hint=hint)
    table = table.iloc[:, list(table).index(RUN) :]
    runs, steps = (require_numbers(table, name, "experiment").astype(float) for name in (RUN, STEP))
    for row in np.flatnonzero(runs.isna() | steps.isna())[:1]:
        raise DataError(f"{row_name(table, row)} of `{path}` has no run number and step.", hint=_ONE_EXPERIMENT)
    settings = table.iloc[:, : list(table).index(STEP)].drop_duplicates()
    for row in settings.index[settings[RUN].duplicated()][:1]:
        message = f"{row_name(table, row)} of `{path}` gives run {runs[row]:.0f} other parameters."
        raise DataError(message, hint=_ONE_EXPERIMENT)
    return table.loc[steps[::-1].groupby(runs[::-1]).idxmax()]


def _spreadsheet(path: str | os.PathLike[str], separator: str, what: str) -> Sheet:
    """The spreadsheet form, laid out as the table form with a row for each run.

    Each run owns a block of columns. Its parameters lie in the first, and its metrics end in their last rows.
    """
    lines = _lines(decoded(_content(path), what), separator, path)
    _, header = next(lines)
    blocks: dict[str, list[int]] = {}
    for position, run in enumerate(header[1:], 1):
        if run:
            blocks.setdefault(run, []).append(position)
    firsts, width = [block[0] for block in blocks.values()], len(header)
    parameters: dict[str, list[str]] = {}
    names, values, step_counts, in_data = [""] * width, [""] * width, [""] * width, False
    for number, cells in lines:
        label, cells = cells[0].casefold(), cells + [""] * (width - len(cells))
        if label in _BLOCKS or label == "[reporter]":
            names, in_data = cells, label in _BLOCKS
        elif label == "[final]" or (in_data and not label):
            for block in blocks.values():
                if any(cells[at] for at in block):
                    values[block[0] : block[-1] + 1] = cells[block[0] : block[-1] + 1]
        elif label in _STEP_COUNTS:
            step_counts = cells
        elif in_data:
            message = f"Line {number:,} of `{path}` starts with `{cells[0]:.40}`, among the metrics."
            raise DataError(message, hint=_ONE_EXPERIMENT)
        elif label not in _SUMMARIES:
            parameters[cells[0]] = [cells[at] for at in firsts]
    finals = [{names[at]: values[at] for at in block if names[at]} for block in blocks.values()]
    steps = [step_counts[at] or final.get(STEP, "") for at, final in zip(firsts, finals, strict=True)]
    metrics = {name: [final.get(name, "") for final in finals] for name in finals[0] if name.casefold() != STEP}
    columns = [list(blocks), *parameters.values(), steps, *metrics.values()]
    cells_of = [pa.chunked_array([column], pa.string()) for column in columns]
    return Sheet([RUN, *parameters, STEP, *metrics], cells_of, first_line=1, separator=separator)


def _lines(text: str, separator: str, path: object) -> Iterator[tuple[int, list[str]]]:
    """The numbered lines that hold something, from `[run number]` on, without any columns to the left of it."""
    reader, margin = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True), None
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if margin is None and RUN in (folded := [cell.casefold() for cell in cells]):
                margin = folded.index(RUN)
            if margin is not None and any(cells[margin:]):
                yield reader.line_num, cells[margin:]
    except csv.Error as error:
        raise DataError(f"Line {reader.line_num:,} of `{path}` cannot be read: {error}.") from None
    if margin is None:
        raise DataError(f"`{path}` has no cell that is just `{RUN}`.", hint="Export the experiment again.")
