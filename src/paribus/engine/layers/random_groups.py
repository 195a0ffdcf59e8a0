"""Groups that are drawn: the founders are shuffled by keyed noise, and the line is cut into groups.

Founders are those whom the model without interventions would put in the layer. Anyone else who turns out
to be in it joins one of their groups by key, so nobody else's group changes.
"""

from functools import reduce

import numpy as np

from ...distributions import PROBABILITY, Range
from ...kernels.contacts.grouping import cut_groups
from ...language.domains import PERSON, POPULATION
from ...language.structures import RandomGroups
from ..data.sorting import stable_order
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
    varying = any(each.varying for each in (*sizes, *outer))

    def make() -> Column:
        settings = [Column("size", np.float64, POPULATION, varying=varying) for _ in sizes]
        stores = [Store(*each) for each in zip(settings, sizes, strict=True)]
        builder.loop([*_size_checks(lowering, expr, sizes, by_size), *stores], domain=POPULATION)
        place, choice = layer_noise(lowering, layer, "order"), layer_noise(lowering, layer, "choice")
        inputs = [
            builder.column(each, PERSON, np.float64) for each in (m.select(founder, place, place + 1), choice, *outer)
        ]
        labels = Column(layer, np.float64, PERSON, varying=varying, volatile=varying)

        builder.host(_form_all, labels, inputs, settings, by_size, writes=[labels])
        return labels

    return m.load(builder.once(("random groups", layer, founder, by_size, *sizes, *outer), varying, make))


def _form_all(labels: np.ndarray, inputs: list[np.ndarray], settings: list[np.ndarray], by_size: bool) -> None:
    numbers = np.hstack(settings)
    shares = np.cumsum(numbers, axis=1)
    shares[:, -1] = 1
    for replicate, rows in enumerate(zip(labels, *inputs, strict=True)):
        _form(shares[replicate], round(numbers[replicate, 0]) if by_size else 0, *rows)


def _form(
    shares: np.ndarray, size: int, out: np.ndarray, place: np.ndarray, choice: np.ndarray, *outer: np.ndarray
) -> None:
    """One replicate. A founder's `place` is below 1. `outer` has the enclosing groups: as founded, and as they are."""
    founders = place < 1 if place.min() < 1 else place > 0
    if not outer:
        order, groups = stable_order(place), np.array([np.count_nonzero(founders)])
        joiners = order[groups[0] :]
        cut_groups(out, order, groups, 1, choice, shares, size)
        out[joiners] = np.floor(choice[joiners] * groups[0])
        return
    order = np.flatnonzero(founders & ~np.isnan(outer[0]))
    for key in (place, outer[0]):
        order = order[stable_order(key[order])]
    enclosing, counts = np.unique(outer[0][order], return_counts=True)
    groups = np.cumsum(counts)
    cut_groups(out, order, groups, len(groups), choice, shares, size)
    joiners = np.flatnonzero(~founders | (outer[0] != outer[1]))
    line = np.searchsorted(enclosing, outer[1][joiners])
    founded = np.append(enclosing, np.nan)[line] == outer[1][joiners]
    out[joiners] = np.floor(choice[joiners] * np.where(founded, np.append(groups, 1)[line], 1))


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
