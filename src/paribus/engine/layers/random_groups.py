"""Groups that are drawn: the founders are shuffled by keyed noise, and the line is cut into groups.

Founders are those whom the model without interventions would put in the layer. Anyone else who turns out
to be in it joins one of their groups by key, so nobody else's group changes.
"""

from functools import reduce
from typing import NamedTuple

import numpy as np

from ...distributions import PROBABILITY, Range
from ...errors import ModelError
from ...kernels.contacts.grouping import cut_groups
from ...language.domains import PERSON, POPULATION
from ...language.structures import RandomGroups
from ..data.sorting import stable_order
from ..ir.arguments import Arg
from ..ir.memory import Column
from ..ir.nodes import Node
from ..ir.stages import Check, Store
from ..lowering.lowering import Lowering
from .connections import layer_noise

__all__ = ["random_labels"]

_SIZE = Range(1, 2e9, "a whole number from 1 to 2e9", "Use `round` or `maximum`.", whole=True)


def random_labels(lowering: Lowering, expr: RandomGroups, arguments: dict[str, Node]) -> Node:
    """Each person's group, numbered from 0 in the population or in each group that it lies `within`."""
    m, builder, layer = lowering.m, lowering.builder, expr.layer
    outer = [arguments.pop(name) for name in ("founders_within", "within") if name in arguments]
    founder, by_size = arguments.pop("founders", m.true), "size" in arguments
    sizes = list(arguments.values())
    place, choice = layer_noise(lowering, layer, "order"), layer_noise(lowering, layer, "choice")
    rows, key = (
        [m.select(founder, place, place + 1), choice],
        ("random groups", layer, founder, by_size, *sizes, *outer),
    )

    def settings(varying: bool) -> list[Column]:
        columns = [Column("size", np.float64, POPULATION, varying=varying) for _ in sizes]
        stores = [Store(*each) for each in zip(columns, sizes, strict=True)]
        builder.loop([*_size_checks(lowering, expr, sizes, by_size), *stores], domain=POPULATION)
        return columns

    def form() -> Column:
        numbers, inputs = settings(varying), [builder.column(each, PERSON, np.float64) for each in (*rows, *outer)]
        labels = Column(layer, np.float64, PERSON, varying=varying, volatile=varying)
        builder.host(_form_all, labels, inputs, numbers, by_size, writes=[labels])
        return labels

    def found() -> _Founding:
        numbers, inputs = (
            settings(False),
            [builder.column(each, PERSON, np.float64) for each in (*rows, *outer[:1] * 2)],
        )
        kept = _Founding(*(Column(name, np.float64, PERSON, varying=False) for name in _Founding._fields))
        builder.host(_found_all, list(kept), inputs, numbers, by_size, Arg.PEOPLE_BY_KEY, writes=kept)
        return kept

    if lowering.present is m.true:
        varying = any(each.varying for each in (*sizes, *outer))
        return m.load(builder.once(key, varying, form))
    if any(each.varying for each in sizes):
        hint = "Keep it constant, or use `Groups(by=...)` with a label that changes."
        raise ModelError(
            "Where people come and go, the size of random groups cannot change in time.", expr.span, hint=hint
        )
    return _with_newcomers(lowering, builder.once(key[: len(key) - bool(outer)], False, found), choice, outer[1:])


class _Founding(NamedTuple):
    """What the start leaves in the founders' rows, and no newcomer overwrites."""

    labels: Column
    enclosed_in: Column
    enclosing: Column  # a list, in the first rows: each group that they lay within
    counts: Column  # and how many groups each of those has


def _with_newcomers(lowering: Lowering, founding: _Founding, choice: Node, outer: list[Node]) -> Node:
    """Newcomers join the founders' groups, as does anyone who is now within another group."""
    m, builder = lowering.m, lowering.builder

    def count() -> Column:
        column = Column("groups", np.float64, POPULATION, varying=False)
        builder.host(_copy_first, column, founding.counts, writes=[column])
        return column

    def count_within() -> Column:
        column = Column("groups", np.float64, PERSON, varying=True, volatile=True)
        within = builder.column(outer[0], PERSON, np.float64)
        builder.host(
            _count_within, column, within, founding.enclosing, founding.counts, Arg.PEOPLE_BY_KEY, writes=[column]
        )
        return column

    groups = builder.once((founding, *outer), bool(outer), count_within if outer else count)
    stays = m.all_of(
        [m.equal(lowering.entered, 0), *(m.holds(m.equal(m.load(founding.enclosed_in), each)) for each in outer)]
    )
    return m.select(stays, m.load(founding.labels), m.floor(choice * m.load(groups)))


def _form_all(labels: np.ndarray, inputs: list[np.ndarray], settings: list[np.ndarray], by_size: bool) -> None:
    """Only the labels are wanted, and what a stage returns would fill its slots."""
    _formed(labels, inputs, settings, by_size)


def _found_all(
    kept: list[np.ndarray], inputs: list[np.ndarray], settings: list[np.ndarray], by_size: bool, founders: np.ndarray
) -> None:
    labels, enclosed_in, enclosing, counts = (each[:, : len(founders)] for each in kept)
    inputs = [each[:, : len(founders)] for each in inputs]
    enclosed_in[:], enclosing[:], counts[:] = inputs[-1], np.nan, 1
    for replicate, (lines, groups) in enumerate(_formed(labels, inputs, settings, by_size)):
        enclosing[replicate, : len(lines)], counts[replicate, : len(groups)] = lines, groups


def _copy_first(out: np.ndarray, column: np.ndarray) -> None:
    out[:] = column[:, :1]


def _count_within(
    out: np.ndarray, within: np.ndarray, enclosing: np.ndarray, counts: np.ndarray, founders: np.ndarray
) -> None:
    for replicate, own in enumerate(within):
        out[replicate] = _groups_in(own, enclosing[replicate, : len(founders)], counts[replicate, : len(founders)])


def _formed(
    labels: np.ndarray, inputs: list[np.ndarray], settings: list[np.ndarray], by_size: bool
) -> list[tuple[np.ndarray, np.ndarray]]:
    numbers = np.hstack(settings)
    shares = np.cumsum(numbers, axis=1)
    shares[:, -1] = 1
    return [
        _form(shares[replicate], round(numbers[replicate, 0]) if by_size else 0, *rows)
        for replicate, rows in enumerate(zip(labels, *inputs, strict=True))
    ]


def _form(
    shares: np.ndarray, size: int, out: np.ndarray, place: np.ndarray, choice: np.ndarray, *outer: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """One replicate. Return the enclosing groups, and how many groups each has.

    A founder's `place` is below 1. `outer` has each person's enclosing group: as founded, and as it is.
    """
    founders = place < 1 if place.min() < 1 else place > 0
    if not outer:
        order, groups = stable_order(place), np.array([np.count_nonzero(founders)])
        joiners = order[groups[0] :]
        cut_groups(out, order, groups, 1, choice, shares, size)
        out[joiners] = np.floor(choice[joiners] * groups[0])
        return np.zeros(1), groups
    order = np.flatnonzero(founders & ~np.isnan(outer[0]))
    for key in (place, outer[0]):
        order = order[stable_order(key[order])]
    enclosing, counts = np.unique(outer[0][order], return_counts=True)
    groups = np.cumsum(counts)
    cut_groups(out, order, groups, len(groups), choice, shares, size)
    joiners = np.flatnonzero(~founders | (outer[0] != outer[1]))
    out[joiners] = np.floor(choice[joiners] * _groups_in(outer[1][joiners], enclosing, groups))
    return enclosing, groups


def _groups_in(within: np.ndarray, enclosing: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """One, where no founder was."""
    line = np.searchsorted(enclosing, within)
    return np.where(np.append(enclosing, np.nan)[line] == within, np.append(counts, 1)[line], 1)


def _size_checks(lowering: Lowering, expr: RandomGroups, sizes: list[Node], by_size: bool) -> list[Check]:
    m, allowed = lowering.m, _SIZE if by_size else PROBABILITY
    message = f"{'`size`' if by_size else 'A share of groups'} must be {allowed}, but it is {{}}."
    checks = [Check(allowed.holds(m, each), expr.span, message, (each,), allowed.hint) for each in sizes]
    if not by_size:
        total = reduce(m.add, sizes)
        hint = "They are the shares of groups with 1, 2, ... members."
        message = "`sizes` must sum to 1, but they sum to {}."
        checks.append(Check(m.within(total, 1 - 1e-6, 1 + 1e-6), expr.span, message, (total,), hint))
    return checks
