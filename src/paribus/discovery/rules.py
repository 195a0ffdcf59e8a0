"""What is known beforehand: required and forbidden edges, and tiers."""

import os
from collections.abc import Iterable, Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import ModelError
from ..graph import Dag
from ..kernels.discovery.families import FORBIDDEN, FREE, REQUIRED
from ..model import Model, read_model
from ..tables import read_table, require_column
from ..tables.targets import Spellings

__all__ = ["Edge", "read_edges", "read_rules", "refuse_cycle"]

Edge = tuple[str, str]
_GRAPH_FILES = ".model", ".dag", ".dagitty", ".dot", ".gv", ".txt"


def read_edges(edges: Any, variables: Spellings, what: str) -> list[Edge]:
    """Edges from pairs, texts such as "a -> b", a `Dag`, a model, a table with `from` and `to`, or their files."""
    if isinstance(edges, str) and "->" in edges:
        edges = Dag(edges) if "{" in edges else [edges]
    elif isinstance(edges, str | os.PathLike) and Path(edges).suffix.lower() in _GRAPH_FILES:
        edges = read_model(edges) if Path(edges).suffix.lower() == ".model" else Dag.load(edges)
    if isinstance(edges, Model):
        edges = edges.dag
    elif isinstance(edges, str | os.PathLike) or hasattr(edges, "columns"):
        table = read_table(edges, "table of edges", ("from", "to"))
        causes, effects = (require_column(table, name, "table of edges", labels=True) for name in ("from", "to"))
        edges = zip(causes, effects, strict=True)
    edges, found = getattr(edges, "edges", edges), list[Edge]()
    for edge in edges if isinstance(edges, Iterable) else [edges]:
        ends = edge.split("->") if isinstance(edge, str) else list(edge) if isinstance(edge, Iterable) else []
        if len(ends) < 2 or (len(ends) > 2 and not isinstance(edge, str)):
            hint = 'Write each edge as "a -> b" or ("a", "b"), in a list.'
            raise ModelError(f"{what} has `{str(edge)[:60]}`, which is not an edge.", hint=hint)
        names = variables.require_all([str(end).strip() for end in ends], what)
        found += pairwise(names)
    return sorted(set(found))


def read_rules(names: list[str], required: Any, forbidden: Any, tiers: Sequence[str | Iterable[str]]) -> np.ndarray:
    """Whether each edge is forbidden, free or required, by child and then parent."""
    variables, place = Spellings(names), {name: at for at, name in enumerate(names)}
    tier = np.full(len(names), np.nan)
    if isinstance(tiers, str):
        raise ModelError("`tiers` is a list of lists of variables.", hint='Write it as [["age", "sex"], ["bmi"]].')
    for number, members in enumerate(tiers):
        for name in variables.require_all(members, "`tiers`"):
            if tier[place[name]] < number:
                raise ModelError(f"`{name}` is in tiers {tier[place[name]] + 1:g} and {number + 1}.", hint="Keep one.")
            tier[place[name]] = number
    late = tier[:, None] < tier
    rules = np.where(late | np.eye(len(names), dtype=bool), FORBIDDEN, FREE).astype(np.int8)
    for parent, child in read_edges(forbidden, variables, "`forbidden`"):
        rules[place[child], place[parent]] = FORBIDDEN
    edges = read_edges(required, variables, "`required`")
    refuse_cycle(edges, "required edges")
    for parent, child in edges:
        at = place[child], place[parent]
        if rules[at] == FORBIDDEN:
            why = "goes from a later tier to an earlier one" if late[at] else "is also forbidden"
            raise ModelError(f"The required edge `{parent} -> {child}` {why}.", hint="Drop one of the two rules.")
        rules[at], rules[at[::-1]] = REQUIRED, FORBIDDEN
    return rules


def refuse_cycle(edges: Iterable[Edge], what: str) -> None:
    sorter: TopologicalSorter[str] = TopologicalSorter()
    for parent, child in edges:
        sorter.add(child, parent)
    try:
        sorter.prepare()
    except CycleError as error:
        raise ModelError(
            f"The {what} form a cycle: `{' -> '.join(error.args[1])}`.", hint="Drop one of them."
        ) from None
