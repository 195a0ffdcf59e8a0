"""Runs that share their noise, as one wider run that draws it once.

Each condition gets its own copy of the variables that it changes. The bits are those of separate runs.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ..language import Expr, Role, System, Variable
from ..language.nodes import Param, reads
from ..language.rewriting import rebuilt
from ..language.structures import Layer
from ..language.tree import find
from ..language.worlds import Names, in_one_system

__all__ = ["blocks", "copy_of", "rows_by_code", "side_by_side"]


def copy_of(name: str, place: int) -> str:
    """What a varied parameter is called in the condition at that place."""
    return f"{name} #{place}"


def side_by_side(
    worlds: Sequence[System], varied: Collection[str], wanted: Collection[str]
) -> tuple[System, list[Names]] | None:
    """One system for all the worlds, and what their variables are called in it. None if time or contacts differ."""
    worlds = [_with_own_parameters(world, varied, place) for place, world in enumerate(worlds)]
    variables, names = in_one_system(worlds)
    needed = {called[name] for world, called in zip(worlds, names, strict=True) for name in world.ancestors(wanted)}
    twins = {name: each for name, each in variables.items() if name in needed and name not in worlds[0].variables}
    return (rebuilt(worlds[0], twins), names) if all(_can_be_copied(each, twins) for each in twins.values()) else None


def blocks(partners: np.ndarray, kinds: np.ndarray, widest: int) -> Iterator[np.ndarray]:
    """Every row, in tables. A table's rows each hold runs that are `partners`, and its columns each hold one kind.

    >>> [each.tolist() for each in blocks(np.array([0, 1, 0, 1, 2]), np.array([0, 0, 1, 1, 0]), 4)]
    [[[0, 2], [1, 3]], [[4]]]
    """
    order = np.lexsort((kinds, partners))
    _, starts, groups, sizes = np.unique(partners[order], return_index=True, return_inverse=True, return_counts=True)
    widths = -(-sizes // -(-sizes // widest))  # even parts, so that none is left narrow
    places = (np.arange(len(order)) - starts[groups]) % widths[groups]
    table = np.full((np.count_nonzero(places == 0), widths.max()), -1)
    table[np.cumsum(places == 0) - 1, places] = order
    if kinds.any():
        patterns = np.zeros(len(table), np.int64)
        for column in np.where(table < 0, 0, kinds[table] + 1).T:
            patterns = pd.factorize(patterns * (kinds.max() + 2) + column)[0]
    else:  # the last part of some partners repeats a row, to be as wide as the others
        own = widths[groups][places == 0]
        gaps = (table < 0) & (np.arange(table.shape[1]) < own[:, None])
        table, patterns = np.where(gaps, table[:, :1], table), pd.factorize(own)[0]
    for rows in rows_by_code(patterns):
        yield table[rows][:, table[rows[0]] >= 0]


def rows_by_code(codes: np.ndarray) -> list[np.ndarray]:
    """The rows that have code 0, those that have code 1, and so on."""
    return np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])


def _with_own_parameters(system: System, varied: Collection[str], place: int) -> System:
    def own(node: Expr) -> Expr:
        if isinstance(node, Param) and node.name in varied:
            return replace(node, name=copy_of(node.name, place))
        return node

    return replace(system, variables={name: each.rewritten(own) for name, each in system.variables.items()})


def _can_be_copied(variable: Variable, changed: Collection[str]) -> bool:
    layers = find(Layer, *variable.equations)
    return variable.role != Role.VARYING and not any(read.name in changed for read in reads(*layers))
