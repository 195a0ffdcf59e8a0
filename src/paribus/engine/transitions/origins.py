"""The ways out of one state: its conditions, hazards and dwell times."""

import math
from collections.abc import Callable, Iterator
from functools import reduce
from typing import TYPE_CHECKING

import numpy as np

from ...distributions import PROBABILITY, WAITING, first_smallest
from ...language import Expr
from ..constructs.draws import Noise, draw, person_noise, require_range
from ..ir.memory import Scratch
from ..ir.nodes import Node
from ..ir.stages import Check, Store
from .hazards import at_risk, competing_hazards, single_hazard
from .thresholds import Hazard, Thresholds, thresholds_for

if TYPE_CHECKING:
    from .machines import Machine

__all__ = ["Origin"]

_SUM_SLACK = 1e-9


class Origin:
    def __init__(self, machine: "Machine", level: str, exits: list[Expr]) -> None:
        self.machine, self.plan, self.m = machine, machine.plan, machine.plan.m
        self.level, self.exits = level, exits
        self._waits = [each for each in exits if any(arm.op == "after" for arm in each.args)]
        self._thresholds: Thresholds | None = None

    def leave(self, residents: Scratch) -> None:
        """Add this step's exits. A later kind overwrites an earlier one, so they come in reverse order."""
        plan, builder = self.plan, self.plan.builder
        if self._waits:
            self.machine.leave_when_due(residents, "dwell", self._waits)
        races, checks = plan.collecting(self._hazards)
        if races:
            self._thresholds = thresholds_for(self.machine, races, checks)
            self._thresholds.leave(residents)
        conditions, checks = plan.collecting(self._conditions)
        if conditions:
            ties = [self.m.select(holds, self._tie(each), 2) for each, holds in conditions]
            _, winner = first_smallest(self.m, ties, [self.machine.code(each) for each, _ in conditions])
            tests = [holds for _, holds in conditions]
            if len(conditions) == 1:
                winner = self.machine.code(conditions[0][0])
            store = Store(self.machine.natural, winner, self.m.any_of(tests))
            builder.loop([*checks, store], at_risk(builder, residents, tests))

    def enter(self, entrants: Callable[[], Scratch]) -> None:
        """Give thresholds and dwell times to those who have just arrived."""
        plan, m = self.plan, self.m
        actions: list[Store | Check] = []
        for each in self._waits:
            if len(each.args) > 1:  # which line applies is settled on entry, as a dwell's arguments are
                chosen = m.constant(len(each.args))
                for index, arm in reversed(list(enumerate(each.args))):
                    chosen = m.select(plan.guard_of(arm.args[0]), index, chosen)
                actions.append(Store(self.machine.column(("line", id(each)), np.int32), chosen))
        noise = self.noise()
        if self._waits:
            stores, checks = plan.collecting(lambda: self._dwell(noise))
            actions += [*checks, *stores]
        if self._thresholds:
            actions += [*self._thresholds.checks_on_entry, *self._thresholds.draw(noise)]
        if actions:
            plan.builder.loop(actions, entrants())

    def renew(self, rows: Callable[[], Scratch], dwell_too: bool) -> None:
        """Redraw what has not happened yet. Thresholds are memoryless; a dwell is at least what has passed."""
        noise = person_noise(self.plan, self.plan.now, " renewed" if dwell_too else " after a blocked exit")
        stores = self._thresholds.draw(noise) if self._thresholds else []
        if dwell_too and self._waits:
            stores += self.plan.collecting(lambda: self._dwell(noise, renewing=True))[0]
        if stores:
            self.plan.builder.loop(stores, rows())

    def noise(self) -> Noise:
        return person_noise(self.plan, self.machine.episodes.number(self.level))

    def lines(self, exit: Expr, kind: str | None = None) -> Iterator[tuple[Node, Expr]]:
        """An exit's lines of one kind, each with the condition under which it is the one that applies."""
        m, left = self.m, self.m.true
        for index, arm in enumerate(exit.args):
            if len(exit.args) > 1 and any(each is exit for each in self._waits):
                applies = m.equal(m.load(self.machine.column(("line", id(exit)), np.int32)), index)
            elif kind == "after":
                applies = m.true
            else:
                guard = self.plan.guard_of(arm.args[0])
                applies, left = m.both(left, guard), m.both(left, m.negation(guard))
            if kind in (None, arm.op):
                yield applies, arm

    def _each(self, kind: str, lower: Callable[[Expr], Node], otherwise: float = 0) -> list[tuple[Expr, Node]]:
        """For each exit with a line of this kind, `lower` of its argument for those it applies to."""
        found = []
        for exit in self.exits:
            if any(arm.op == kind for arm in exit.args):
                value = self.m.constant(otherwise)
                for applies, arm in self.lines(exit, kind):
                    with self.plan.only_if(applies):
                        value = self.m.select(applies, lower(arm.args[1]), value)
                found.append((exit, value))
        return found

    def _hazards(self) -> list[list[Hazard]]:
        plan, m = self.plan, self.m
        lines = [arm for exit in self.exits for arm in exit.args if arm.op == "probability"]
        competing = sum(any(arm.op == "probability" for arm in exit.args) for exit in self.exits) > 1

        def probability(expr: Expr) -> Node:
            p = plan.lower(expr)
            hazard, valid, shown = (p, PROBABILITY.holds(m, p), p) if competing else single_hazard(m, p)
            message = f"A probability must be {PROBABILITY}, but it is {{}}."
            plan.require(valid, expr.span, message, [shown], PROBABILITY.hint)
            return hazard

        def rate(expr: Expr) -> Node:
            require_range(plan, value := plan.lower(expr), WAITING, expr, "A rate")
            return value * plan.dt

        chances = [Hazard(*each) for each in self._each("probability", probability)]
        if competing:
            total = reduce(m.add, [each.per_step for each in chances])
            message = f"The probabilities of leaving `{self.level}` sum to {{}}, which is more than 1."
            hint = "They exclude each other. For risks that compete independently, use `at rate`."
            plan.require(m.at_most(total, 1 + _SUM_SLACK), lines[-1].span, message, [total], hint)
            hazards = competing_hazards(m, [each.per_step for each in chances])
            chances = [Hazard(each.exit, hazard) for each, hazard in zip(chances, hazards, strict=True)]
        return [race for race in (chances, [Hazard(*each) for each in self._each("rate", rate)]) if race]

    def _conditions(self) -> list[tuple[Expr, Node]]:
        def condition(expr: Expr) -> Node:
            value = self.plan.lower(expr)
            if expr.type.missing:
                known = self.m.negation(self.m.is_missing(value))
                self.plan.require(known, expr.span, "This condition is {}.", [value])
            return self.m.holds(value)

        return self._each("when", condition)

    def _dwell(self, noise: Noise, renewing: bool = False) -> list[Store]:
        plan, m, machine = self.plan, self.m, self.machine
        kept: list[Store] = []

        def on_entry(key: object, value: Callable[[], Node]) -> Node:
            """A value as it was on entry, which is kept if the dwell may have to be drawn again."""
            if renewing:
                return m.load(machine.column(("on entry", key)))
            if plan.resumable:
                kept.append(Store(machine.column(("on entry", key)), value()))
            return value()

        def argument(expr: Expr) -> Node:
            return plan.lower(expr) if expr.op == "number" else on_entry(id(expr), lambda: plan.lower(expr))

        def time(expr: Expr) -> Node:
            if expr.op == "if":
                return plan.choice(expr, argument(expr.args[0]), time)
            if expr.op == "draw":
                passed = plan.now - entered
                least = m.select(passed, (passed + 0.5) * plan.dt, -math.inf) if renewing else None
                return draw(plan, expr, noise, argument, least)
            require_range(plan, value := argument(expr), WAITING, expr, "A dwell time")
            return value

        def steps(expr: Expr) -> Node:
            value = time(expr)
            if expr.op == "if":
                plan.require(m.negation(m.is_missing(value)), expr.span, "This dwell time is {}.", [value])
            return m.maximum(m.floor(value / plan.dt + 0.5), 1)

        entered = on_entry("step", lambda: plan.now)
        waits = self._each("after", steps, otherwise=math.inf)
        ranks = [wait + self._tie(exit, noise) / 2 if len(waits) > 1 else wait for exit, wait in waits]
        least, winner = first_smallest(m, ranks, [machine.code(exit) for exit, _ in waits])
        stores = machine.appoint("dwell", entered + m.floor(least), winner, len(self._waits))
        if renewing:  # someone whom an intervention holds past their time is due already
            waiting = m.less(plan.now, m.load(machine.due("dwell")))
            stores = [store._replace(where=waiting) for store in reversed(stores)]
        return kept + stores

    def _tie(self, exit: Expr, noise: Noise | None = None) -> Node:
        return (noise or self.noise()).uniform(f"{self.machine.stream(exit)} tie")
