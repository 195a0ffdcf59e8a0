"""The probability of each step that a panel shows out of one state, as the engine would have drawn it."""

import math
from collections.abc import Iterator, Sequence
from functools import reduce

from ...distributions import PROBABILITY, WAITING, Range
from ...engine.ir.nodes import Node
from ...errors import ModelError
from ...language import Expr
from ...language.nodes import Arm, Draw, Exit, Level, Trigger
from .density import ObservedDensity
from .timed_race import TimedRace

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
            (Trigger.WHEN,): self._when,
            (Trigger.PROBABILITY,): self._with_probability,
            (Trigger.RATE, Trigger.AFTER): self._timed,
        }
        remaining, found = self.m.true, dict[str, list[Node]]()
        for triggers, chances_of in kinds.items():
            if lines := [line for trigger in triggers for line in self._lines(trigger)]:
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

    def _amounts(self, lines: Sequence[_Line], allowed: Range) -> tuple[list[Node], Node]:
        m = self.m
        amounts = [m.select(applies, self._density.argument(arm.argument, allowed), 0.0) for applies, arm in lines]
        total = reduce(m.add, amounts)
        self.checks += [allowed.holds(m, each) for each in dict.fromkeys([*amounts, total])]
        return amounts, total

    def _timed(self, lines: Sequence[_Line]) -> tuple[list[Node], Node]:
        """The rates come first among `lines`."""
        by_rate = [each for each in lines if each[1].trigger == Trigger.RATE]
        by_contact = [any(arm in e.arms and e.reads_others for e in self._exits) for _, arm in by_rate]
        rates = list(zip(self._amounts(by_rate, WAITING)[0], by_contact, strict=True)) if by_rate else []
        race = TimedRace(self._density, self._name, self._exits, rates, lines[len(rates) :])
        self.checks += race.checks
        return race.chances()
