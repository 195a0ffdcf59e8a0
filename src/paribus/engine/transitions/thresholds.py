"""Exits by hazard, each kind followed in the cheapest way that it allows.

On entry a person gets an exponential threshold for each exit, keyed by the episode, and leaves when the
hazard accumulated since then passes it.
"""

import math
import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from ...distributions import first_smallest
from ...kernels.compile.jit import Kernel
from ...kernels.tape import masks
from ...kernels.tape.thresholds import count_down, spend_column
from ...language.domains import POPULATION
from ...language.nodes import Exit
from ..constructs.draws import Noise
from ..ir.arguments import Arg
from ..ir.memory import Column, Scratch, new_mask
from ..ir.nodes import Node
from ..ir.stages import Check, Store
from .hazards import CERTAIN, at_risk, per_contact, support
from .stays import Cause, Stays

__all__ = ["Hazard", "Thresholds", "thresholds_for"]

_PAST_EVERY_THRESHOLD = 40  # the largest is 53 log 2


class Hazard(NamedTuple):
    exit: Exit
    per_step: Node


def thresholds_for(stays: Stays, races: list[list[Hazard]], checks: list[Check]) -> "Thresholds":
    """`races` are one origin's probabilities, then its rates. `checks` are what they require of residents."""
    hazards = [hazard.per_step for race in races for hazard in race]
    everything = *hazards, *(check.condition for check in checks)
    if stays.episodes.noise.keeps:  # only the general way knows what is left of each threshold
        return Thresholds(stays, races, checks)
    if not any(each.varying for each in hazards):
        return _Scheduled(stays, races, checks)
    if len(hazards) == 1 and all(each.domain == POPULATION for each in everything):
        return _Common(stays, races, checks)
    if len(hazards) == len(checks) == 1 and (found := per_contact(stays.lowering.m, *hazards)):
        return _PerContact(stays, races, checks, *found)
    if all(map(stays.lowering.builder.seldom_changes, everything)) and not all(map(support, hazards)):
        return _Remembered(stays, races, checks)
    return Thresholds(stays, races, checks)


class Thresholds:
    """Hazards that are computed at every step, for everyone at risk."""

    checks_on_entry: Sequence[Check] = ()

    def __init__(self, stays: Stays, races: list[list[Hazard]], checks: list[Check]) -> None:
        self.stays, self.builder, self.m = stays, stays.lowering.builder, stays.lowering.m
        self.races, self.checks = races, checks
        self.hazards = [hazard for race in races for hazard in race]
        self.exits = list({id(hazard.exit): hazard.exit for hazard in self.hazards}.values())

    def draw(self, noise: Noise) -> list[Store]:
        return [Store(self._left(exit), self._threshold(noise, exit)) for exit in self.exits]

    def left(self) -> dict[str, Node]:
        """By stream, what remains of each threshold, where they are followed in this general way."""
        return {exit.stream: self.m.load(self._left(exit)) for exit in self.exits}

    def leave(self, residents: Scratch) -> None:
        rows, passed = at_risk(self.builder, residents, [each.per_step for each in self.hazards]), new_mask("passed")
        self.builder.call(masks.clear, Arg.PART, passed, writes=[passed])
        spending = [Store(self._left(exit), self._of(exit), passed=passed) for exit in self.exits]
        self.builder.loop([*self.checks, *spending], rows)
        self._take_first(passed)

    def _of(self, exit: Exit) -> Node:
        """An exit's hazard. If it is in both races, it is zero in one of them for each person."""
        first, *other = (each.per_step for each in self.hazards if each.exit is exit)
        return sum(other, first)

    def _threshold(self, noise: Noise, exit: Exit, hazard: Node | None = None) -> Node:
        """How much hazard an exit needs; or how many times this one."""
        return self.m.race_time(noise.uniform(exit.stream), 1 / (hazard or self.m.true))

    def _left(self, exit: Exit, what: str = "threshold") -> Column:
        """What remains of an exit's threshold. Origins share these columns, as a person is in only one."""
        return self.stays.column((what, [id(each) for each in self.exits].index(id(exit))))

    def _race(self, race: list[Hazard], time: Callable[[Exit, Node], Node]) -> tuple[Node, Node]:
        """How many steps the first of these exits needs at its present hazard, and which it is."""
        m = self.m
        times = [time(each.exit, m.minimum(m.absolute(each.per_step), CERTAIN)) for each in race]
        return first_smallest(m, times, [self.stays.code(each.exit) for each in race])

    def _take_first(self, passed: Scratch) -> None:
        """Move those who have passed a threshold, by the exit that they passed first."""
        m, natural = self.m, self.stays.natural

        def time(exit: Exit, hazard: Node) -> Node:
            left = m.load(self._left(exit))
            return m.select(m.less(left, 0), -left / hazard, math.inf)

        if len(self.exits) == 1:
            return self.builder.loop([Store(natural, self.stays.code(*self.exits))], passed)
        (soonest, winner), *rates = (self._race(race, time) for race in self.races)
        for _, by_rate in rates:
            winner = m.select(m.less(soonest, math.inf), winner, by_rate)
        return self.builder.loop([Store(natural, winner)], passed)

    def _spend(self, kernel: Kernel, left: Column, amounts: Column, among: Scratch) -> Scratch:
        passed = new_mask("passed")
        self.builder.call(kernel, Arg.PART, passed, left, amounts, among, writes=[passed, left])
        return passed


class _Scheduled(Thresholds):
    """Hazards that never change, so that the step of leaving is known on entry."""

    def __init__(self, stays: Stays, races: list[list[Hazard]], checks: list[Check]) -> None:
        super().__init__(stays, races, checks)
        self.checks_on_entry = checks

    def draw(self, noise: Noise) -> list[Store]:
        m = self.m
        times, winners = zip(*(self._race(race, partial(self._threshold, noise)) for race in self.races), strict=True)
        steps, winner = first_smallest(m, [m.ceil(time) for time in times], winners)
        return self.stays.appoint(Cause.HAZARD, self.stays.lowering.now + steps, winner, len(self.exits))

    def leave(self, residents: Scratch) -> None:
        self.stays.leave_when_due(residents, Cause.HAZARD, self.exits)


class _Common(Thresholds):
    """One hazard that is common to everyone. It is summed once, and thresholds are set against that total."""

    def __init__(self, stays: Stays, races: list[list[Hazard]], checks: list[Check]) -> None:
        super().__init__(stays, races, checks)
        self._total = Column("hazard so far", np.float64, POPULATION, varying=True)

    def draw(self, noise: Noise) -> list[Store]:
        if self.stays.lowering.at_start:
            self.builder.loop([Store(self._total, self.m.false)], domain=POPULATION)
        return [store._replace(value=store.value + self.m.load(self._total)) for store in super().draw(noise)]

    def leave(self, residents: Scratch) -> None:
        m, builder, ((exit, hazard),) = self.m, self.builder, self.hazards
        valid = m.all_of(check.condition for check in self.checks)
        reached = m.load(self._total) + m.select(valid, m.minimum(hazard, _PAST_EVERY_THRESHOLD), 0)
        bound = Column("hazard reached", np.float64, POPULATION, varying=True)
        builder.loop([Store(bound, m.select(valid, reached, math.inf)), Store(self._total, reached)], domain=POPULATION)
        passed = builder.scan(masks.mark_passed, residents, self._left(exit), bound)
        builder.loop([*self.checks, Store(self.stays.natural, self.stays.code(exit))], passed)


class _PerContact(Thresholds):
    """One hazard that is a constant `factor` times a count, so that a threshold is a whole number of contacts.

    A factor that is out of range, or too small for that number to fit, goes the general way.
    """

    def __init__(
        self, stays: Stays, races: list[list[Hazard]], checks: list[Check], counts: Column, factor: Node
    ) -> None:
        super().__init__(stays, races, checks)
        self._counts, self._factor, self._bearable = counts, factor, stays.column("bearable", np.int32)
        self._unusual = self.m.negation(self.m.within(factor, _PAST_EVERY_THRESHOLD / 2**31, sys.float_info.max))

    def draw(self, noise: Noise) -> list[Store]:
        m, (general,) = self.m, super().draw(noise)
        contacts = m.select(self._unusual, 0, m.floor(general.value / self._factor))
        return [general._replace(where=self._unusual), Store(self._bearable, contacts)]

    def leave(self, residents: Scratch) -> None:
        builder, unusual = self.builder, self.builder.mask(self._unusual)
        super().leave(builder.intersection(residents, unusual))
        usual = builder.scan(masks.leave_out, residents, unusual)
        self._take_first(self._spend(count_down, self._bearable, self._counts, usual))


class _Remembered(Thresholds):
    """Hazards that seldom change. Each is stored, and computed again only where it may have."""

    def leave(self, residents: Scratch) -> None:
        builder, stores = self.builder, [Store(self._left(exit, "hazard"), self._of(exit)) for exit in self.exits]
        state = self.m.load(self.stays.lowering.lagged(self.stays.name))
        stale = builder.changes_of(state, *(each.value for each in stores), *(c.condition for c in self.checks))
        assert stale
        builder.loop([*self.checks, *stores], builder.intersection(residents, stale))
        passed = (self._spend(spend_column, self._left(e), self._left(e, "hazard"), residents) for e in self.exits)
        self._take_first(builder.union(*passed))
