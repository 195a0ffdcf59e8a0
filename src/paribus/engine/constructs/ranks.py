"""`rank`: each person's place, from 1, in the population or in their group."""

import math
from typing import TYPE_CHECKING

import numpy as np

from ...kernels.contacts.ranks import rank_in_order
from ...language import Expr
from ..data.sorting import stable_order
from ..ir.memory import Column, Scratch, Slot
from ..ir.nodes import Node
from ..ir.stages import Arg, Reach
from ..layers.groups import Groups
from ..layers.membership import group_label
from ..layers.structure import lasting_noise
from ..lowering.lowering import Lowering
from ..lowering.operators import apply_operator

if TYPE_CHECKING:
    from ..runtime.batch import Batch

__all__ = ["lower_comparison", "lower_rank"]


def lower_rank(plan: Lowering, expr: Expr, limit: Node | None = None) -> Node:
    """Those who are not ranked get infinity, so that they fall outside every limit.

    If the rank is only to be compared with a `limit`, so may anyone beyond that.
    """
    m, builder = plan.m, plan.builder
    value, among = (plan.lower(arg) for arg in expr.args[:2])
    label = group_label(plan, expr.args[2]) if len(expr.args) > 2 else None
    among = m.both(among, m.negation(m.is_missing(label))) if label else among
    limit = m.constant(math.inf) if label or not limit or limit.personal else limit
    varying = value.varying or among.varying or limit.varying

    def make() -> Column:
        limits, ranked = builder.column(limit, False, np.float64), m.select(among, value, m.nan)
        order = _order(plan, ranked, expr.value, limits) if value.varying else _order(plan, value, expr.value)
        group = Groups(plan, label, m.true).numbers() if label else None
        out = Column("rank", np.float64, True, varying, restless=varying and limit.equals(math.inf))
        tally = Scratch("tally", np.int32, lambda shape: shape.rows)
        arguments = out, tally, order, builder.mask(among), group or 0, bool(group), limits, Arg.PEOPLE, Arg.ROWS
        builder.call(rank_in_order, *arguments, writes=[out], reach=Reach.SERIAL)
        return out

    rank = m.load(builder.once(("rank", value, among, label, limit, expr.value), varying, make))
    may_be_missing = expr.args[0].type.missing
    return m.select(m.is_missing(value), m.select(among, m.nan, math.inf), rank) if may_be_missing else rank


def lower_comparison(plan: Lowering, expr: Expr) -> Node:
    """One side of an inequality may be a rank, which then need not go beyond the other."""
    left, right = expr.args
    if left.op == "rank":
        limit = plan.lower(right)
        sides = [lower_rank(plan, left, limit), limit]
    elif right.op == "rank":
        limit = plan.lower(left)
        sides = [limit, lower_rank(plan, right, limit)]
    else:
        sides = [plan.lower(left), plan.lower(right)]
    compared: Node = apply_operator(plan.m, expr, sides)
    return compared


def _order(plan: Lowering, value: Node, stream: str, limits: Column | None = None) -> Slot:
    """The rows that have a value, least first. One that is constant in time is sorted only once."""
    builder, order = plan.builder, Slot("order")

    def make() -> Slot:
        inputs = [builder.column(each, True, np.float64) for each in (value, lasting_noise(plan, f"{stream} rank"))]

        def sort(batch: "Batch") -> None:
            values, ties = map(batch.view, inputs)
            rows = _contenders(values, np.fmax.reduce(batch.view(limits)[:, 0], initial=0) if limits else math.inf)
            rows = _in_order(rows, values.ravel(), ties.ravel())
            batch.fill(order, np.concatenate([[len(rows)], rows]))

        with builder.indexing(value.varying):
            builder.host(sort, [*inputs, limits] if limits else inputs, [order])
        return order

    return builder.once(("order", value, stream, limits), value.varying, make)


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
