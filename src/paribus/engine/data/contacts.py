"""The caller's networks, from an edge table, a SciPy sparse matrix or a NetworkX graph."""

from typing import Any

import numpy as np
import pandas as pd

from ...errors import DataError, Span, listing
from ...kernels.contacts.adjacency import list_weights
from ...tables import find_column, read_table, require_numbers, row_name
from ...tables.columns import name_key
from .adjacency import Edges, adjacency
from .population import Population

__all__ = ["Contacts", "read_network"]

_DIRECTED_ENDS = [
    ("source", "target"),
    ("from", "to"),
    ("source_id", "target_id"),
    ("from_id", "to_id"),
    ("src", "dst"),
    ("source", "destination"),
    ("fromnodeid", "tonodeid"),
    ("sender", "receiver"),
]
_UNDIRECTED_ENDS = [  # these do not say which way an edge points
    ("ego", "alter"),
    ("i", "j"),
    ("u", "v"),
    ("id", "contact"),
    ("id", "contact_id"),
    *((f"{stem}{gap}1", f"{stem}{gap}2") for stem in ("id", "p", "person", "node", "v") for gap in ("", "_")),
]
_TIMES = [  # the columns, all present, that say when an edge holds
    ("onset",),
    ("terminus",),
    *(
        (f"{first}{what}", f"{last}{what}")
        for first in ("start", "begin")
        for last in ("end", "stop")
        for what in ("", "_time", "_date", "_day")
    ),
]


class Contacts:
    """A layer's contact lists and, when they are asked for, its weights."""

    def __init__(
        self,
        source: Any,
        what: str,
        ends: list[np.ndarray],
        weights: "pd.Series[Any] | None",
        people: int,
        directed: bool,
        threads: int,
    ) -> None:
        self.source = source
        self._what, self._ends, self._weights, self._directed = what, ends, weights, directed
        if weights is not None and weights.dtype.kind in "if":  # words do no harm unless the model reads them
            self._numbers()
        self.outgoing, self.incoming = adjacency(Edges(*ends), people, directed, threads)
        self._listed: np.ndarray | None = None

    def suits(self, people: int, directed: bool) -> bool:
        return (people, directed) == (len(self.outgoing.starts) - 1, self._directed)

    def weights(self, asker: Span) -> np.ndarray:
        """The weight of each edge in the incoming lists."""
        if self._weights is None:
            message = f"The model reads `edge.weight`, but the {self._what} has no weights."
            raise DataError(message, asker, hint="Add a column `weight`.")
        if self._listed is None:
            self._listed = self._in_list_order(self._numbers())
        return self._listed

    def _numbers(self) -> np.ndarray:
        assert self._weights is not None
        column = require_numbers(self._weights.to_frame("weight"), "weight", self._what)
        numbers = column.to_numpy(np.float64, na_value=np.nan)
        if (numbers < 0).any():
            raise self._bad_weight(int(np.argmax(numbers < 0)), "a negative weight", "Weights are zero or more.")
        return numbers

    def _in_list_order(self, weights: np.ndarray) -> np.ndarray:
        if (unusable := ~np.isfinite(weights)).any():
            raise self._bad_weight(int(unusable.argmax()), "no finite weight", "Give every edge one.")
        sources, targets = self._ends
        edges = Edges(sources, targets).packed(self._directed)
        rows = np.flatnonzero(sources != targets)
        if (edges[1:] < edges[:-1]).any():
            order = np.argsort(edges, kind="stable")
            rows, edges = rows[order], edges[order]
        weights, repeats = weights[rows], edges[1:] == edges[:-1]
        if (clash := repeats & (weights[1:] != weights[:-1])).any():
            hint = "Keep one row for each pair; or, if each way has its own weight, write `Given(directed=True)`."
            problem = f"a pair that came before with the weight {weights[clash.argmax()]:g}"
            raise self._bad_weight(int(rows[clash.argmax() + 1]), problem, hint)
        if repeats.any():
            weights, edges = (each[np.r_[True, ~repeats]] for each in (weights, edges))
        starts, contacts = self.incoming
        listed = np.empty(len(contacts))
        list_weights(starts.copy(), listed, weights, edges, len(edges), not self._directed)
        return listed

    def _bad_weight(self, row: int, problem: str, hint: str) -> DataError:
        assert self._weights is not None
        place = row_name(self._weights, row)
        if "matrix" in self._what.partition("`")[0]:
            place = f"Row {self._ends[0][row]}, column {self._ends[1][row]},"
        return DataError(f"{place} of the {self._what} has {problem}.", hint=hint)


def read_network(source: Any, layer: str, directed: bool, population: Population, threads: int = 1) -> Contacts:
    """Tables and graphs name people by id; a matrix, by row."""
    if isinstance(source, Contacts):
        if source.suits(population.size, directed):
            return source
        source = source.source
    if hasattr(source, "tocoo"):
        what = f"contact matrix `{layer}`"
        *ends, values = _entries(source, what, population.size)
        return Contacts(source, what, ends, pd.Series(values, copy=False), population.size, directed, threads)
    if type(source).__module__.startswith("networkx") or hasattr(source, "is_directed"):
        what, graph = f"graph `{layer}`", source.to_directed(as_view=True) if directed else source
        table = pd.DataFrame(list(graph.edges(data="weight", default=1)), columns=["source", "target", "weight"])
        _refuse_times(list({name for *_, attributes in source.edges(data=True) for name in attributes}), what)
    else:
        what = f"contact table `{layer}`"
        table = read_table(source, what, [*(name for pair in _DIRECTED_ENDS for name in pair), "weight"])
    weights = find_column(table, "weight", what)
    ends = _table_ends(table, what, population, directed)
    _refuse_times(list(table.columns), what)
    return Contacts(source, what, ends, weights, population.size, directed, threads)


def _refuse_times(columns: list[Any], what: str) -> None:
    """Edges that come and go must not be read as if all of them held at every step."""
    written = {name_key(each): each for each in columns}
    for names in _TIMES:
        if all(name_key(name) in written for name in names):
            found = " and ".join(f"`{written[name_key(name)]}`" for name in names)
            hint = f"If every edge should hold at every step, remove {found}."
            raise DataError(f"The {what} has {found}, but a `Given` network cannot change in time.", hint=hint)


def _entries(matrix: Any, what: str, people: int) -> list[np.ndarray]:
    if matrix.shape != (people, people):
        raise DataError(
            f"The {what} has shape {matrix.shape}, but there are {people:,} people.",
            hint="It needs a row and a column for each person. Set `n`, or pass the population.",
        )
    entries = matrix.tocoo()
    return [
        each if entries.data.all() else each[entries.data != 0] for each in (entries.row, entries.col, entries.data)
    ]


def _table_ends(table: pd.DataFrame, what: str, population: Population, directed: bool) -> list[np.ndarray]:
    columns = _end_columns(table, what, population, directed)
    ends = [population.rows_of(column) for column in columns]
    if not len(table) or min(rows.min() for rows in ends) >= 0:
        return ends
    strays = (ends[0] < 0) | (ends[1] < 0)
    row = int(strays.argmax())
    end = int(ends[0][row] >= 0)
    name, value = ("source", "target")[end], columns[end].iloc[row]
    value = int(value) if isinstance(value, float) and value.is_integer() else value
    problem = (
        f"no {name}" if value is None or pd.isna(value) is True else f"{name} {value}, who is not in the population"
    )
    hint = "Remove the edge, or add the person."
    if not population.has_ids:
        hint = f"Ids run from 0 to {population.size - 1:,}. For others, pass a population with an `id` column."
    if (others := int(strays.sum()) - 1) > 0:
        hint += f" {others:,} more edge{'s have' if others > 1 else ' has'} an end that is nobody."
    raise DataError(f"{row_name(table, row)} of the {what} has {problem}.", hint=hint)


def _end_columns(table: pd.DataFrame, what: str, population: Population, directed: bool) -> "list[pd.Series[Any]]":
    if table.columns.equals(pd.RangeIndex(2)):  # an array, or a list of pairs
        return [table[0], table[1]]
    if table.shape == (0, 0):
        return [pd.Series([], dtype=np.int64)] * 2
    for pair in _DIRECTED_ENDS if directed else (*_DIRECTED_ENDS, *_UNDIRECTED_ENDS):
        columns = [column for name in pair if (column := find_column(table, name, what)) is not None]
        if len(columns) < 2:
            continue
        if pair in _UNDIRECTED_ENDS and population.rows_of(pd.Series([each.name for each in columns])).min() >= 0:
            break  # they are people, such as p1 and p2, in a file without a header
        return columns
    meaning = "A person's contacts are the sources of the edges to them." if directed else "`from` and `to` also serve."
    raise DataError(
        f"The {what} needs the columns `source` and `target`, but it has {listing(table.columns)}.",
        hint=f"Rename the two that hold the ends of each edge. {meaning}",
    )
