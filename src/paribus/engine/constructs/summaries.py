"""Running summaries, each a column that is updated in place."""

import math

from ...language.domains import POPULATION
from ...language.equations import first_step
from ...language.nodes import Read, Summary, SummaryKind
from ..ir.nodes import Node
from ..ir.stages import Store
from ..lowering.lowering import Lowering

__all__ = ["lower_summary"]


def lower_summary(lowering: Lowering, expr: Summary) -> Node:
    m, argument, kind, column = lowering.m, expr.operand, expr.how, lowering.column(expr.name)
    first = first_step(argument, lowering.system.variables)
    empty = m.nan if kind in (SummaryKind.PEAK, SummaryKind.FIRST) else m.false
    if lowering.at_start and first > 0:
        lowering.builder.assign(column, m.constant(first) if kind == SummaryKind.LAST_CHANGE else empty)
        return m.load(column)
    so_far = empty if lowering.at_start else m.load(column)
    counts = m.at_most(first, lowering.now) if first > 1 else m.true
    x, checks = lowering.collecting(lambda: lowering.lower(argument))
    if kind == SummaryKind.EVER:
        updated = m.either(so_far, x)
    elif kind == SummaryKind.TOTAL:
        updated = so_far + x
    elif kind == SummaryKind.PEAK:
        updated = m.select(m.equal(lowering.now, first), x, m.maximum(so_far, x))
    elif kind == SummaryKind.FIRST:
        updated = m.select(m.both(m.is_missing(so_far), m.holds(x)), lowering.now * lowering.dt, so_far)
    else:
        assert isinstance(argument, Read)
        before = lowering.read(argument.name, 1)
        same = m.either(m.holds(m.equal(x, before)), m.both(m.is_missing(x), m.is_missing(before)))
        updated = m.select(same, so_far, lowering.now)
    if (
        kind == SummaryKind.EVER
        and not lowering.at_start
        and not checks
        and first <= 1
        and x.domain != POPULATION
        and not column.missing
    ):
        lowering.builder.loop([Store(column, m.true)], lowering.builder.mask(x))
        return m.load(column)
    if kind == SummaryKind.TOTAL and not lowering.at_start and not checks and (gate := _necessary(x)):
        column.volatile = True
        lowering.builder.loop([Store(column, m.select(counts, updated, so_far))], lowering.builder.mask(gate))
        return m.load(column)
    # A total grows while its argument stands still. The others stay as they are.
    wakes = m.step() if kind == SummaryKind.TOTAL else m.select(counts, x, math.nan)
    lowering.builder.assign(column, m.select(counts, updated, so_far), checks, wakes)
    column.volatile |= column.domain == POPULATION and not column.truth
    return m.load(column)


def _necessary(condition: Node) -> Node | None:
    """A condition on people that is cheap to keep track of, and without which this one is false."""
    pending = [condition]
    while pending:
        node = pending.pop()
        if node.truth and node.domain != POPULATION and not node.missing and not node.volatile:
            return node
        pending += node.args if node.op == "both" else ()
    return None
