"""`rank`: each person's place, from 1, in the population or in their group."""

import math
from typing import TYPE_CHECKING

import numpy as np

from ..kernels.groups import rank_in_order
from ..language import Expr
from .groups import Groups
from .layers import group_label
from .lowering import Lowering
from .memory import Column, Scratch, Slot
from .nodes import Node
from .stages import Arg, Reach
from .structure import lasting_noise

if TYPE_CHECKING:
    from .batch import Batch

__all__ = ["lower_rank"]


def lower_rank(plan: Lowering, expr: Expr) -> Node:
    """Those who are not ranked get infinity, so that they fall outside every limit."""
    m, builder = plan.m, plan.builder
    value, among = (plan.lower(arg) for arg in expr.args[:2])
    label = group_label(plan, expr.args[2]) if len(expr.args) > 2 else None
    among = m.both(among, m.negation(m.is_missing(label))) if label else among
    varying = value.varying or among.varying

    def make() -> Column:
        order = _order(plan, m.select(among, value, m.nan) if value.varying else value, expr.value)
        group = Groups(plan, label, m.true).lists().group if label else None
        out, tally = (
            Column("rank", np.float64, True, varying, restless=varying),
            Scratch("tally", np.int32, lambda s: s.rows),
        )
        arguments = out, tally, order, builder.mask(among), group or 0, bool(group), Arg.PEOPLE, Arg.ROWS
        builder.call(rank_in_order, *arguments, writes=[out], reach=Reach.SERIAL)
        return out

    rank = m.load(builder.once(("rank", value, among, label, expr.value), varying, make))
    return m.select(m.is_missing(value), m.select(among, m.nan, math.inf), rank) if expr.args[0].type.missing else rank


def _order(plan: Lowering, value: Node, stream: str) -> Slot:
    """The rows that have a value, least first. One that is constant in time is sorted only once."""
    builder, order = plan.builder, Slot("order")

    def make() -> Slot:
        tie = lasting_noise(plan, f"{stream} rank")
        inputs = [builder.column(each, True, np.float64) for each in (value, tie)]

        def sort(batch: "Batch") -> None:
            values, ties = (batch.view(each).ravel() for each in inputs)
            rows = np.flatnonzero(values == values)
            rows = rows[np.argsort(ties[rows])]
            batch.fill(order, np.r_[len(rows), rows[np.argsort(values[rows], kind="stable")]])

        with builder.indexing(value.varying):
            builder.host(sort, inputs, [order])
        return order

    return builder.once(("order", value, stream), value.varying, make)
