"""NetLogo's BehaviorSpace output, in its table and spreadsheet forms, as a row for each run."""

import csv
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..errors import DataError, listing
from ..plots.display import Displayed
from ..tables import read_table, require_numbers, row_name

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["Experiment", "is_behaviorspace", "read_behaviorspace"]

_RUN, _STEP = "[run number]", "[step]"
_STEP_COUNTS = "[steps]", "[total steps]"
_BLOCKS = "[initial & final values]", "[final value]", "[all run data]"
_SUMMARIES = "[reporter]", "[final]", "[min]", "[max]", "[mean]"
_MOST_PREAMBLE = 40  # lines
_LONGEST_LINE_READ = 4096

_Line = tuple[int, list[str]]
_Names = tuple[tuple[str, ...], tuple[str, ...]]  # of the parameters, and of the metrics


@dataclass(frozen=True, eq=False, repr=False)
class Experiment(Displayed):
    """`runs` has `run`, the parameters, `steps` and each metric's last value, in order of run."""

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
                return plot_response(self.runs, name, varied or ["run"], ax)
        raise DataError("The experiment has no metric that is a number.")

    def __repr__(self) -> str:
        parameters, metrics = (listing(each) or "none" for each in (self.parameters, self.metrics))
        return f"{len(self.runs):,} runs from BehaviorSpace\nParameters: {parameters}\nMetrics: {metrics}"


def is_behaviorspace(source: Any) -> bool:
    return isinstance(source, str | os.PathLike) and os.path.isfile(source) and _separator(source) is not None


def read_behaviorspace(path: str | os.PathLike[str]) -> Experiment:
    """Read an experiment's table or spreadsheet. Where it holds every step, each run's last one is kept."""
    separator = _separator(path)
    if separator is None:
        hint = "Export the experiment as a table or a spreadsheet."
        raise DataError(f"`{path}` is not BehaviorSpace output: no line starts with `{_RUN}`.", hint=hint)
    with _opened(path) as file:
        lines = _lines(csv.reader(file, delimiter=separator), path)
        number, header = next((line for line in lines if _RUN in map(str.casefold, line[1])), (0, []))
        if not header:
            raise DataError(f"`{path}` has no cell that is just `{_RUN}`.", hint="Export the experiment again.")
        margin = list(map(str.casefold, header)).index(_RUN)  # of empty columns, or of row names
        header, lines = header[margin:], ((at, cells[margin:]) for at, cells in lines if any(cells[margin:]))
        if len(header) > 1 and header[1].isdigit():
            names, frame = _spreadsheet(header, lines, separator, path)
        else:
            names, frame = _table(number, header, separator, path)
    if frame.empty:
        raise DataError(f"`{path}` holds no runs.", hint="Let the experiment finish at least one.")
    return Experiment(frame.sort_values("run", ignore_index=True), *names)


@contextmanager
def _opened(path: str | os.PathLike[str]) -> Iterator[Any]:
    try:
        with open(path, encoding="utf-8-sig", errors="replace", newline="") as file:
            yield file
    except OSError as error:
        raise DataError(f"Cannot read `{path}`: {error.strerror}.", hint="Check the path.") from None


def _separator(path: str | os.PathLike[str]) -> str | None:
    """What follows `[run number]`, which opens the data in either form."""
    with _opened(path) as file:
        for line in islice(iter(lambda: file.readline(_LONGEST_LINE_READ), ""), _MOST_PREAMBLE):
            text = line.replace('"', "").replace(" ", "").casefold().lstrip(",;\t|")
            if text.startswith("[runnumber]") and text[11:12] in tuple(",;\t|"):
                return text[11]
    return None


def _lines(reader: Any, path: object) -> Iterator[_Line]:
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                yield reader.line_num, cells
    except csv.Error as error:
        raise DataError(f"Line {reader.line_num:,} of `{path}` cannot be read: {error}.") from None


def _table(number: int, header: list[str], separator: str, path: str | os.PathLike[str]) -> tuple[_Names, pd.DataFrame]:
    if _STEP not in map(str.casefold, header):
        hint = "Export the experiment as a table or a spreadsheet, not as lists or statistics."
        raise DataError(f"Line {number} of `{path}` has no `{_STEP}` after the parameters.", hint=hint)
    table = read_table(path, "experiment", [_RUN, _STEP])
    table = table.iloc[:, list(table).index(_RUN) :]
    at = list(table).index(_STEP)
    names = tuple(table.columns[1:at]), tuple(table.columns[at + 1 :])
    columns = _columns(names, path)
    if table.empty:
        return names, table
    runs, steps = (require_numbers(table, x, "experiment").to_numpy(float, na_value=np.nan) for x in (_RUN, _STEP))
    hint = "Keep one experiment in a file, with nothing below its runs."
    for row in np.flatnonzero(np.isnan(runs + steps))[:1]:
        raise DataError(f"{row_name(table, row)} of `{path}` has no run number and step.", hint=hint)
    codes, distinct = pd.factorize(runs)
    firsts, lasts = np.full(len(distinct), len(runs)), np.zeros(len(distinct), int)
    np.minimum.at(firsts, codes, np.arange(len(runs)))
    for name in names[0]:
        levels = pd.factorize(table[name])[0]
        for row in np.flatnonzero(levels != levels[firsts][codes])[:1]:
            message = f"{row_name(table, row)} of `{path}` gives run {runs[row]:.0f} other parameters."
            raise DataError(message, hint=hint)
    np.maximum.at(ends := np.full(len(distinct), -np.inf), codes, steps)
    final = np.flatnonzero(steps == ends[codes])
    np.maximum.at(lasts, codes[final], final)
    frame = table.iloc[lasts].set_axis(columns, axis=1)
    texts = [name for name, cells in frame.items() if cells.dtype.kind not in "biuf"]
    return names, frame.assign(**{str(name): _typed(frame[name].astype(object), separator) for name in texts})


def _columns(names: _Names, path: object) -> list[str]:
    columns = pd.Index(["run", *names[0], "steps", *names[1]])
    for name in columns[columns.duplicated()]:
        raise DataError(f"`{path}` has two columns called `{name}`.", hint="Rename or remove one.")
    return columns.tolist()


def _spreadsheet(
    header: list[str], lines: Iterator[_Line], separator: str, path: object
) -> tuple[_Names, pd.DataFrame]:
    """Each run owns a block of columns. Its parameters lie in the first, and its metrics end in their last rows."""
    columns: dict[str, list[int]] = {}
    for position, run in enumerate(header[1:], 1):
        if run:
            columns.setdefault(run, []).append(position)
    blocks, width = list(columns.values()), len(header)
    parameters: dict[str, list[str]] = {}
    names, values, steps, in_data = [""] * width, [""] * width, [""] * len(blocks), False
    for number, cells in lines:
        label, cells = cells[0].casefold(), cells + [""] * (width - len(cells))
        if label in _BLOCKS or label == "[reporter]":
            names, in_data = cells, label in _BLOCKS
        elif label == "[final]" or (in_data and not label):
            for block in blocks:
                if any(cells[at] for at in block):
                    values[block[0] : block[-1] + 1] = cells[block[0] : block[-1] + 1]
        elif label in _STEP_COUNTS:
            steps = [cells[block[0]] for block in blocks]
        elif in_data:
            hint = "Keep one experiment in a file, with nothing below its runs."
            raise DataError(f"Line {number:,} of `{path}` starts with `{cells[0]:.40}`, among the metrics.", hint=hint)
        elif label not in _SUMMARIES:
            parameters[cells[0]] = [cells[block[0]] for block in blocks]
    metrics = [names[at] for at in blocks[0] if names[at] and names[at].casefold() != _STEP]
    records = []
    for i, (run, block) in enumerate(columns.items()):
        found = {names[at]: values[at] for at in block}
        settings = [each[i] for each in parameters.values()]
        records.append([run, *settings, steps[i] or found.get(_STEP, ""), *(found.get(name, "") for name in metrics)])
    both = tuple(parameters), tuple(metrics)
    frame = pd.DataFrame(records, columns=_columns(both, path), dtype=object)
    return both, pd.DataFrame({name: _typed(cells, separator) for name, cells in frame.items()})


def _typed(cells: "pd.Series[Any]", separator: str) -> "pd.Series[Any]":
    """Numbers, truths or text. NetLogo quotes its strings once more, and writes a failed metric as `N/A`."""
    text = cells.where(~cells.isin(["", "N/A", "NA", "NaN"]))
    if text.dropna().str.casefold().isin(["true", "false"]).all() and text.notna().any():
        truths = text.str.casefold() == "true"
        return truths if text.notna().all() else truths.astype("boolean").where(text.notna())
    numbers = pd.to_numeric(text if separator == "," else text.str.replace(",", "."), errors="coerce")
    return numbers if numbers.notna().equals(text.notna()) else text.str.strip('"')
