"""Lags and windows whose length is computed, on a ring of past steps."""

import math
from typing import Any

import numpy as np

from ...distributions import Range
from ...kernels.tape import pasts
from ...kernels.tape.reductions import MAX, SUM
from ...language import POPULATION, Domain, Expr
from ...language.constants import LAG, WINDOW, literal
from ...language.equations import first_step, varies
from ...language.nodes import Lag, SummaryKind, Window
from ..ir.arguments import Arg
from ..ir.memory import Column
from ..ir.nodes import Node
from ..ir.sizes import LONGEST_LAG, members_of, rows_of
from ..lowering.lowering import Lowering, extent

__all__ = ["lower_lag", "lower_window"]

_DEPTH_FOR_ANY = LONGEST_LAG + 1
_FEEDBACK = Range(1, LAG.high, WINDOW.words, "What it reads depends on it, so it cannot be 0.", whole=True)


def lower_lag(lowering: Lowering, expr: Lag) -> Node:
    m, value, domain = lowering.m, lowering.lower(expr.before), expr.last.type.domain
    if lowering.at_start or (lowering.at_first_step and domain != POPULATION):
        steps = m.nearly_whole(lowering.lower(expr.steps))
    else:
        steps, earlier = (
            _checked(lowering, expr.steps, "This lag", LAG if expr.now else _FEEDBACK),
            lowering.lower(expr.last),
        )
        if literal(expr.steps) is None:
            last = lowering.builder.column(earlier, domain)
            ring = _ring(lowering, (expr.last.name, expr.steps), last, expr.steps)
            lowering.keep(ring, last)
            earlier = _recalled(lowering, ring, m.maximum(steps - 1, 0))
        value = m.select(m.less(_own_steps(lowering, domain), steps), value, earlier)
    return m.select(m.holds(m.equal(steps, 0)), lowering.lower(expr.now), value) if expr.now else value


def lower_window(lowering: Lowering, expr: Window) -> Node:
    m, first = lowering.m, first_step(expr, lowering.system.variables)
    if lowering.at_first_step and first:
        has_begun, x, steps = m.false, m.false, m.true
    else:
        has_begun = m.at_most(first, _own_steps(lowering, expr.type.domain)) if first > 1 else m.true
        x, steps = lowering.lower(expr.operand), _checked(lowering, expr.steps, "`last`", WINDOW)
    window = _Window(lowering, expr, steps)
    if expr.how == SummaryKind.PEAK:
        return m.select(has_begun, window.reduced("values", MAX, m.select(has_begun, x, -math.inf)), m.nan)
    if expr.how == SummaryKind.TOTAL and not expr.operand.type.two_valued:
        return window.reduced("values", SUM, m.select(has_begun, x, 0))
    count = window.count("true", m.both(has_begun, m.holds(x)))
    result = count if expr.how == SummaryKind.TOTAL else m.less(0, count)
    if not expr.operand.type.missing:
        return result
    is_unknown = m.less(0, window.count("missing", m.both(has_begun, m.is_missing(x))))
    is_settled = result if expr.how == SummaryKind.EVER else m.false
    return m.select(m.both(is_unknown, m.negation(is_settled)), m.nan, result)


class _Window:
    """Sums and peaks over the last `steps` steps. Each `part` has columns of its own, which last the whole run."""

    def __init__(self, lowering: Lowering, expr: Window, steps: Node) -> None:
        self._lowering, self._expr, self._steps, self._domain = lowering, expr, steps, expr.type.domain

    def reduced(self, part: str, how: int, x: Node) -> Node:
        builder, domain = self._lowering.builder, self._domain
        ring = self._kept(part, how, x, np.float64)
        if self._lowering.at_first_step:
            return x
        out, lengths = self._column(part, "result", np.float64), builder.column(self._steps, dtype=np.float64)
        sharing, (low, high, reach) = members_of(domain if lengths.domain == POPULATION else POPULATION), extent(out)
        arguments = out, ring, lengths, low, high, ring.layers, rows_of(domain), sharing, how
        builder.call(pasts.over_window, Arg.PART, *arguments, writes=[out], reach=reach)
        return builder.m.load(out)

    def count(self, part: str, holds: Node) -> Node:
        """If the length stays the same, a step adds its own and takes off the one that leaves, which is exact."""
        lowering, m = self._lowering, self._lowering.m
        if self._domain == POPULATION or varies(self._expr.steps, lowering.system.variables):
            return self.reduced(part, SUM, holds)
        ring, count = self._kept(part, SUM, holds, np.int8), self._column(part, "result", np.float64)
        if lowering.at_first_step:
            lowering.builder.assign(count, holds)
        else:
            leaves = m.both(m.at_most(self._steps, lowering.now), _recalled(lowering, ring, self._steps))
            lowering.builder.assign(count, m.load(count) + holds - leaves, wakes=m.step())
        return m.load(count)

    def _kept(self, part: str, how: int, x: Node, dtype: Any) -> Column:
        """The ring, with this step's values in it. Newcomers take over rows that hold other people's pasts."""
        lowering, builder, current = self._lowering, self._lowering.builder, self._column(part, "current", dtype)
        builder.assign(current, x)
        ring = _ring(lowering, (self._expr.name, part), current, self._expr.steps)
        if lowering.at_start or not lowering.at_first_step:
            lowering.keep(ring, current)
        else:
            is_new, (low, high, _) = builder.column(lowering.at_their_first, self._domain, np.int8), extent(current)
            arguments = ring, current, is_new, low, high, ring.layers, rows_of(self._domain), how
            builder.call(pasts.begin_window.of(dtype), Arg.PART, *arguments, writes=[ring])
        return ring

    def _column(self, part: str, purpose: str, dtype: Any) -> Column:
        truth, missing = dtype == np.int8, part == "values"
        column = Column("window", dtype, self._domain, varying=True, missing=missing, truth=truth, volatile=not truth)
        return self._lowering.builder.once((self._expr.name, part, purpose), False, lambda: column)


def _own_steps(lowering: Lowering, domain: Domain) -> Node:
    """The steps since a row's first."""
    return lowering.now if domain == POPULATION else lowering.now - lowering.entered


def _checked(lowering: Lowering, expr: Expr, what: str, allowed: Range) -> Node:
    """A number of steps. A kernel reads it before the check stops the run, so it is safe even where it is wrong."""
    m, steps = lowering.m, lowering.lower(expr)
    fits = m.holds(allowed.holds(m, steps))
    lowering.require(fits, expr.span, f"{what} must be {allowed}, but it is {{}}.", [steps], allowed.hint)
    return m.select(fits, allowed.tidied(m, steps), 1)


def _ring(lowering: Lowering, key: object, column: Column, steps: Expr) -> Column:
    """The ring with this key, for a column's values, which can be read `steps` back."""

    def make() -> Column:
        if (fixed := literal(steps)) is not None:
            return column.alike("ring", varying=True, depth=round(fixed) + 1)
        if column.domain == POPULATION:
            return column.alike("ring", varying=True, depth=None)
        lowering.computed_lags.append(steps)
        return column.alike("ring", varying=True, depth=_DEPTH_FOR_ANY)

    return lowering.builder.once(("ring", key), False, make)


def _recalled(lowering: Lowering, ring: Column, back: Node) -> Node:
    """What was put in a ring so many steps ago."""
    builder, domain = lowering.builder, ring.domain.join(back.domain)
    volatile = ring.dtype == np.float64 and not ring.truth
    out = Column(
        "recalled", ring.dtype, domain, varying=True, missing=ring.missing, truth=ring.truth, volatile=volatile
    )
    kernel, members = pasts.recall_by_replicate, members_of(domain)
    if back.domain != POPULATION:
        kernel, members = pasts.recall_by_row, members if ring.domain == POPULATION else members_of(POPULATION)
    backs, (low, high, reach) = builder.column(back, dtype=np.float64), extent(out)
    arguments = out, ring, backs, low, high, ring.layers, rows_of(ring.domain), members
    builder.call(kernel.of(ring.dtype), Arg.PART, *arguments, writes=[out], reach=reach)
    return builder.m.load(out)
