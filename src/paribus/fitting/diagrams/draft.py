"""A model for a bare `Dag` and its data, with a `?` for each coefficient."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...errors import DataError, ModelError, listing, suggest
from ...graph import Dag
from ...language.declarations import RESERVED
from ...language.expressions import KEYWORDS
from ...model import Model
from ...progress import Progress
from ...run import Run
from ...tables import find_column, read_table, require_column
from ...tables.targets import Spellings, read_targets
from ..data.observed import Observed
from .factors import measure_of
from .families import ROWS_TO_CHOOSE, choose_equation, exact_equation

__all__ = ["Draft", "draft_model"]

_TARGETS = "the targets"


class Draft(NamedTuple):
    """`table` has its columns named as in `model`."""

    model: Model
    table: pd.DataFrame
    targets: str | None
    notes: list[str]


def draft_model(dag: Dag, data: Any, targets: str | None, also: Sequence[str], progress: Progress | None) -> Draft:
    """`also` are other columns to keep."""
    nodes = [each for each in dag.order if each not in dag.latent]
    if not nodes:
        raise ModelError("The DAG has no observed node.", hint="Add one, or remove a `latent` flag.")
    names, (parents, confounded) = _names(nodes), _observed_parents(dag, nodes)
    if exposed := sorted(confounded.intersection(dag.exposure)):
        message = (
            f"A hidden cause confounds {listing(exposed)}, so setting it in a fitted model would not give its effect."
        )
        raise ModelError(message, hint="Measure the cause, or see the DAG's `front_door_sets` and `instruments`.")
    given = read_table(data.people if isinstance(data, Run) else data, "data", [*nodes, *also])
    table = _named(given, names, targets, also)
    targets = targets and _TARGETS
    observed = Observed(Model(f"given {', '.join(names.values())}"), table, targets=targets)
    columns = {
        node: measure_of(name, *found, is_category=table[name].dtype == "category")
        for node, name in names.items()
        if (found := observed.column(name))
    }
    shuffled = np.random.default_rng(0).permutation(len(table)) if len(table) > ROWS_TO_CHOOSE else observed.everyone
    notes = [f"`{node}` is called `{name}` in the model." for node, name in names.items() if node != name]
    lines, positive = [], set[str]()
    if confounded:
        notes.append(
            f"Hidden causes confound {listing(names[each] for each in sorted(confounded))}: set only other variables."
        )
        lines.append(f"# {notes[-1]}")
    for done, node in enumerate(nodes, 1):
        own, causes = columns[node], [columns[each] for each in parents[node] if len(columns[each].levels) != 1]
        rows = shuffled if (targeted := observed.targeted(own.name)) is None else shuffled[~targeted[shuffled]]
        lines.append(exact_equation(own, causes, rows) or choose_equation(own, causes, positive, rows, table))
        if lines[-1].startswith((f"{own.name} ~ LogNormal(", f"{own.name} ~ Gamma(")):
            positive.add(own.name)
        if progress:
            progress(done / len(nodes))
    if hidden := sorted(dag.selected - set(nodes)):
        raise ModelError(f"{listing(hidden)} is both latent and selected.", hint="Keep one of the two flags.")
    _require_unselected(dag, nodes, {node: column.values for node, column in columns.items()})
    return Draft(Model("\n".join(lines)), table, targets, [*notes, "Each line's comment says why it has its family."])


def _require_unselected(dag: Dag, nodes: Sequence[str], values: Mapping[str, np.ndarray]) -> None:
    for node in sorted(dag.selected):
        if dag.ancestors(node) and not (values[node] == 0).any():
            message = (
                f"The data hold only rows with `{node}`, so the fits of {listing(dag.ancestors(node))} would be biased."
            )
            raise DataError(message, hint="Add the other rows. To describe only the selected, remove the node.")


def _observed_parents(dag: Dag, nodes: Sequence[str]) -> tuple[dict[str, list[str]], set[str]]:
    """What each node's equation must read, and the nodes that share a hidden cause with another.

    With hidden causes, a node depends on the earlier nodes that a chain of them ties it to, and on those
    nodes' parents (Tian and Pearl 2002). Setting a node that has no hidden cause then gives the g-formula.
    """
    direct: dict[str, set[str]] = {}
    hidden: dict[str, set[object]] = {each: set() for each in dag.order}
    for pair in dag.bidirected:
        for end in pair:
            hidden[end].add(pair)
    for node in dag.order:
        latent = [each for each in dag.parents(node) if each in dag.latent]
        direct[node] = set(dag.parents(node)).difference(latent).union(*(direct[each] for each in latent))
        hidden[node] = hidden[node].union(latent, *(hidden[each] for each in latent))
    districts: list[tuple[set[str], set[object]]] = []
    parents, position = {}, {node: at for at, node in enumerate(nodes)}
    for node in nodes:
        tied = [each for each in districts if each[1] & hidden[node]]
        members = {node}.union(*(each[0] for each in tied))
        if hidden[node]:
            districts = [each for each in districts if each not in tied]
            districts.append((members, hidden[node].union(*(each[1] for each in tied))))
        parents[node] = sorted(members.union(*(direct[each] for each in members)) - {node}, key=position.__getitem__)
    causes = {each for found in parents.values() for each in found}
    return parents, {each for members, _ in districts if len(members) > 1 for each in members & causes}


def _names(nodes: Sequence[str]) -> dict[str, str]:
    """Each node's name in the language, which allows fewer than a DAG does."""
    names, taken = {}, set(nodes)
    for node in nodes:
        name = re.sub(r"^(?=\d)|\W+", "_", node)
        while (name != node and name in taken) or name in RESERVED or name in KEYWORDS:
            name += "_"
        names[node] = name
        taken.add(name)
    return names


def _named(table: pd.DataFrame, names: Mapping[str, str], targets: str | None, also: Sequence[str]) -> pd.DataFrame:
    columns = {name: require_column(table, name, "data", labels=True) for name in also}
    for node, name in names.items():
        if find_column(table, node, "data") is None:
            hint = f"{suggest(node, map(str, table.columns), 'columns')} If it was not measured, mark it `[latent]`."
            raise DataError(f"The equation of `{node}` needs a column of that name, but the data have none.", hint=hint)
        column = require_column(table, node, "data")
        columns[name] = column.astype("category") if column.dtype == "str" else column
    if targets:
        column = require_column(table, targets, "data", labels=True)
        codes, cells = read_targets(column, Spellings(names), table.columns)
        columns[_TARGETS] = (
            pd.Series([",".join(map(names.__getitem__, each)) for each in cells]).take(codes).set_axis(table.index)
        )
    named = pd.DataFrame(columns)
    named.attrs = table.attrs  # where its rows stood in their file
    return named
