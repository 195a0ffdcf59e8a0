"""`rank`: each person's place, from 1, in the population or in their group."""

import math

import numpy as np

from ...kernels.contacts.ranks import rank_in_order
from ...language.domains import PERSON, POPULATION
from ...language.nodes import Comparison, Rank
from ..data.sorting import stable_order
from ..ir.memory import Column, Scratch, Slot
from ..ir.nodes import Node
from ..ir.sizes import PEOPLE, ROWS
from ..ir.stages import Reach
from ..layers.connections import lasting_noise
from ..layers.groups import Groups
from ..layers.membership import group_label
from ..lowering.lowering import Lowering
from ..lowering.operators import apply_operator

__all__ = ["lower_comparison", "lower_rank"]


def lower_rank(lowering: Lowering, expr: Rank, limit: Node | None = None) -> Node:
    """Those who are not ranked get infinity, so that they fall outside every limit.

    If the rank is only to be compared with a `limit`, so may anyone beyond that.
    """
    m, builder = lowering.m, lowering.builder
    value, among = lowering.for_others(expr.operand), m.both(lowering.for_others(expr.among), lowering.covered_by(expr))
    label = group_label(lowering, expr.per) if expr.per else None
    among = m.both(among, m.negation(m.is_missing(label))) if label else among
    limit = m.constant(math.inf) if label or not limit or limit.domain != POPULATION else limit
    varying = value.varying or among.varying or limit.varying

    def make() -> Column:
        limits, ranked = builder.column(limit, POPULATION, np.float64), m.select(among, value, m.nan)
        sorts_once = not (value.varying or lowering.present.varying)
        order = _order(lowering, value, expr.stream) if sorts_once else _order(lowering, ranked, expr.stream, limits)
        group = Groups(lowering, label, m.true).numbers() if label else None
        out = Column("rank", np.float64, PERSON, varying=varying, volatile=varying and limit.equals(math.inf))
        tally = Scratch("tally", np.int32, ROWS)
        arguments = out, tally, order, builder.mask(among), group or 0, bool(group), limits, PEOPLE, ROWS
        builder.call(rank_in_order, *arguments, writes=[out], reach=Reach.SERIAL)
        return out

    rank = m.load(builder.once(("rank", value, among, label, limit, expr.stream), varying, make))
    may_be_missing = expr.operand.type.missing
    return m.select(m.is_missing(value), m.select(among, m.nan, math.inf), rank) if may_be_missing else rank


def lower_comparison(lowering: Lowering, expr: Comparison) -> Node:
    """One side of an inequality may be a rank, which then need not go beyond the other."""
    left, right, is_inequality = expr.left, expr.right, expr.relation not in ("==", "!=")
    if is_inequality and isinstance(left, Rank):
        limit = lowering.lower(right)
        sides = [lower_rank(lowering, left, limit), limit]
    elif is_inequality and isinstance(right, Rank):
        limit = lowering.lower(left)
        sides = [limit, lower_rank(lowering, right, limit)]
    else:
        sides = [lowering.lower(left), lowering.lower(right)]
    compared: Node = apply_operator(lowering.m, expr, sides)
    return compared


def _order(lowering: Lowering, value: Node, stream: str, limits: Column | None = None) -> Slot:
    """The rows that have a value, least first. One that is constant in time is sorted only once."""
    builder, order = lowering.builder, Slot("order")

    def make() -> Slot:
        inputs = [
            builder.column(each, PERSON, np.float64) for each in (value, lasting_noise(lowering, f"{stream} rank"))
        ]

        with builder.repeated_in_copies(value.varying):
            builder.host(_sorted_rows, *inputs, limits, fills=[order])
        return order

    return builder.once(("order", value, stream, limits), value.varying, make)


def _sorted_rows(values: np.ndarray, ties: np.ndarray, limits: np.ndarray | None) -> list[np.ndarray]:
    """Their number, and then the rows."""
    rows = _contenders(values, math.inf if limits is None else np.fmax.reduce(limits[:, 0], initial=0))
    rows = _in_order(rows, values.ravel(), ties.ravel())
    return [np.concatenate([[len(rows)], rows])]


def _contenders(values: np.ndarray, limit: float) -> np.ndarray:
    """The rows that may have a rank of at most `limit` in their replicate."""
    if limit >= values.shape[1]:
        return np.flatnonzero(values == values)
    known = np.fmin(values, math.inf)  # a partition with missing values is several times slower
    known.partition(int(limit), axis=1)
    return np.flatnonzero(values <= known[:, [int(limit)]])


def _in_order(rows: np.ndarray, values: np.ndarray, ties: np.ndarray) -> np.ndarray:
    rows = stable_order(values) if len(rows) == len(values) else rows[stable_order(values[rows])]
    ordered = values[rows]
    if (ordered[1:] == ordered[:-1]).any():
        rows = rows[stable_order(ties[rows])]
        rows = rows[stable_order(values[rows])]
    return rows
