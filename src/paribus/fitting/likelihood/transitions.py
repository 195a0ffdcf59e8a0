"""The probability of each step that a panel shows out of one state, as the engine would have drawn it."""

import math
from collections.abc import Iterator, Sequence
from functools import reduce

import numpy as np

from ...distributions import PROBABILITY, WAITING, Range
from ...engine.constructs.densities import alternatives
from ...engine.ir.nodes import Node
from ...errors import ModelError
from ...language import Expr
from ...language.nodes import Arm, Draw, Exit, Level, Trigger
from ..data.layout import NO_ROW
from ..data.scope import Scope
from .density import ObservedDensity

__all__ = ["transition_log_probability"]

_Line = tuple[Node, Arm]  # with the rows to which it applies


def transition_log_probability(density: ObservedDensity, name: str, exits: Sequence[Exit], where: Expr) -> Node:
    """For rows that were in the exits' origin a step before."""
    m, scope, step = density.m, density.scope, _Step(density, name, exits)
    chance, state = m.false, scope.read(name, 0, where)
    for level, ways in step.ways().items():
        chance = m.select(m.equal(state, scope.observed.code(level)), reduce(m.add, ways), chance)
    result = m.select(m.all_of(step.checks), m.log(chance), math.nan)
    return m.select(m.is_missing(scope.read(name, 1, where)), math.nan, result)


class _Step:
    """One step out of a state. Each kind of line gives the chance of each of its lines, and that of none."""

    def __init__(self, density: ObservedDensity, name: str, exits: Sequence[Exit]) -> None:
        self.m, self.scope, self._density, self._name, self._exits = density.m, density.scope, density, name, exits
        self.checks: list[Node] = []  # that the arguments are in range

    def ways(self) -> dict[str, list[Node]]:
        """For each level, the chance of each way to be in it after the step. The kinds take turns, as in a run."""
        kinds = {
            Trigger.WHEN: self._when,
            Trigger.PROBABILITY: self._with_probability,
            Trigger.RATE: self._at_rate,
            Trigger.AFTER: self._after,
        }
        remaining, found = self.m.true, dict[str, list[Node]]()
        for trigger, chances_of in kinds.items():
            if lines := list(self._lines(trigger)):
                chances, stays = chances_of(lines)
                for (_, arm), chance in zip(lines, chances, strict=True):
                    for level, share in self._destinations(arm).items():
                        found.setdefault(level, []).append(chance * remaining * share)
                remaining = stays * remaining
        found.setdefault(self._exits[0].route.origin, []).append(remaining)
        return found

    def _lines(self, trigger: Trigger) -> Iterator[_Line]:
        """A line applies where its guard is the first to hold."""
        for exit in self._exits:
            if len(exit.arms) > 1 and exit.has_dwell:
                hint = "Fit the model without the intervention, and name the rows that it set with `targets`."
                message = "A dwell time that is replaced for some people cannot be fitted."
                raise ModelError(message, exit.span, hint=hint)
            left = self.m.true
            for arm in exit.arms:
                guard = self.scope.known(arm.guard)
                if arm.trigger == trigger:
                    yield left * guard, arm
                left = left * (1 - guard)

    def _destinations(self, arm: Arm) -> dict[str, Node]:
        if isinstance(arm.destination, Level):
            return {arm.destination.name: self.m.true}
        assert isinstance(arm.destination, Draw)
        shares, valid = self._density.chances(arm.destination)
        self.checks.append(valid)
        return shares

    def _when(self, lines: Sequence[_Line]) -> tuple[list[Node], Node]:
        m, holds = self.m, []
        for applies, arm in lines:
            condition = self.scope.known(arm.argument)  # a blank is false only if a run could have one
            holds.append(applies * (m.holds(condition) if arm.argument.type.missing else m.either(condition, 0.0)))
        count = reduce(m.add, holds)
        return [each / m.maximum(count, 1.0) for each in holds], m.equal(count, 0.0)

    def _with_probability(self, lines: Sequence[_Line]) -> tuple[list[Node], Node]:
        chances, total = self._amounts(lines, PROBABILITY)
        return chances, 1 - total

    def _at_rate(self, lines: Sequence[_Line]) -> tuple[list[Node], Node]:
        m, dt, (rates, total) = self.m, self.scope.observed.params["dt"], self._amounts(lines, WAITING)
        leaves, stays = -m.expm1(total * -dt), m.exp(total * -dt)
        if len(rates) == 1:
            return [leaves], stays
        per_rate = m.select(m.less(0.0, total), leaves / total, dt)
        return [rate * per_rate for rate in rates], stays

    def _amounts(self, lines: Sequence[_Line], allowed: Range) -> tuple[list[Node], Node]:
        m = self.m
        amounts = [m.select(applies, self._density.argument(arm.argument, allowed), 0.0) for applies, arm in lines]
        total = reduce(m.add, amounts)
        self.checks += [allowed.holds(m, each) for each in dict.fromkeys([*amounts, total])]
        return amounts, total

    def _after(self, lines: Sequence[_Line]) -> tuple[list[Node], Node]:
        m, (entry, stay) = self.m, _entry(self.scope, self._name, self._exits)
        due = [self._dwell_hazard(entry, arm.argument, stay) * applies for applies, arm in lines]
        return _fair_ties(due), reduce(m.multiply, [1 - each for each in due])

    def _dwell_hazard(self, entry: Scope, dwell: Expr, stay: Node) -> Node:
        """The chance that a dwell, rounded to whole steps, ends after `stay` of them if it has not before."""
        m, dt, hazard = self.m, entry.observed.params["dt"], self.m.nan
        for applies, branch in alternatives(m, entry.known, dwell):
            if isinstance(branch, Draw):
                bound, valid = ObservedDensity(entry, self._density.arguments).bound(branch)
                self.checks.append(m.select(applies, valid, 1.0))
                so_far = m.select(m.equal(stay, 1.0), bound.inside(), bound.inside((stay - 0.5) * dt))
                hazard = m.select(applies, 1 - bound.inside((stay + 0.5) * dt) / so_far, hazard)
            else:
                hazard = m.select(applies, m.less(entry.known(branch), (stay + 0.5) * dt), hazard)
        return hazard


def _fair_ties(due: Sequence[Node]) -> list[Node]:
    """The chance that each is due and wins the lot among those that are: an integral over its lot, done exactly."""
    lots, weights = np.polynomial.legendre.leggauss((len(due) + 1) // 2)
    chances = []
    for own, chance in enumerate(due):
        rivals = [each for other, each in enumerate(due) if other != own]
        unbeaten = [
            math.prod((1 - each * ((lot + 1) / 2) for each in rivals), start=weight / 2)
            for lot, weight in zip(lots, weights, strict=True)
        ]
        chances.append(chance * sum(unbeaten[1:], unbeaten[0]))
    return chances


def _entry(scope: Scope, name: str, exits: Sequence[Exit]) -> tuple[Scope, Node]:
    """The rows at which the current stays began, and the steps since then: missing if the start was not seen."""
    if again := [each.span for each in exits if each.route.origin in each.route.destinations]:
        hint = "The data cannot show when a stay begins again. Lead the transition through another state."
        raise ModelError("A dwell time cannot be fitted in a state that can be entered from itself.", *again, hint=hint)
    layout, rows, state = scope.observed.layout, scope.observed.everyone, scope.observed.values(name)
    before = scope.at(layout.earlier(rows, 1)).take(state)
    began = np.maximum.accumulate(np.where((state != before) | (layout.t == 0), rows, 0))
    began = np.where(np.isnan(before[began]), NO_ROW, began)
    previous = layout.earlier(scope.rows, 1)
    entry = scope.at(np.where(previous == NO_ROW, NO_ROW, began[previous]))
    return entry, scope.noted("the step on which this stay began", scope.m.holding(scope.t - entry.t))
