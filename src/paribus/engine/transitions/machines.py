"""A variable with transitions: its origins, and the destinations of those who leave them."""

from functools import partial
from typing import Any

import numpy as np

from ...errors import ModelError
from ...kernels.tape import masks
from ...language import Expr, Variable
from ...language.equations import transition_stream
from ...language.system import reachable
from ..constructs.draws import draw
from ..ir.memory import Column, Scratch
from ..ir.nodes import Node
from ..ir.stages import Store
from ..lowering.lowering import Lowering
from .episodes import Episodes
from .origins import Origin

__all__ = ["Machine"]

_MOST_PENDING = 120


class Machine:
    """The transitions of `name`. They move `natural`, which an intervention may then overrule."""

    def __init__(self, plan: Lowering, variable: Variable, keyed: bool) -> None:
        assert variable.step
        self.plan, self.name = plan, variable.step.value
        self.natural = plan.column(variable.name)
        self.overruled = variable.name != self.name
        exits: dict[str, list[Expr]] = {}
        for exit in sorted(variable.step.args, key=lambda each: each.value):  # line order must not matter
            exits.setdefault(exit.value.origin, []).append(exit)
        self._origins = [Origin(self, level, ways_out) for level, ways_out in exits.items()]
        self._destinations = {level for exit in variable.step.args for level in exit.value.destinations}
        self._columns: dict[object, Column] = {}
        self._circling: list[tuple[str, Scratch]] = []  # those whose transition may lead back to its origin
        self._pending = [each.value for each in variable.step.args if _needs_second_look(each)]
        if len(self._pending) > _MOST_PENDING:
            message = f"`{self.name}` has more than {_MOST_PENDING} transitions that draw their destination."
            raise ModelError(message, variable.span, hint="Split it into two variables.")
        levels = plan.system.variables[self.name].type.levels
        recurring = [each for each in levels if (keyed or each in exits) and (self.overruled or _recurs(each, exits))]
        self.episodes = plan.episodes[self.name] = Episodes(plan, self.name, recurring, keyed)

    def column(self, key: object, dtype: Any = np.float64) -> Column:
        """A value for each person that lasts for their current episode."""
        if key not in self._columns:
            self._columns[key] = Column(f"{self.name} {key}", dtype, True, True, missing=dtype == np.float64)
        return self._columns[key]

    def code(self, exit: Expr) -> Node:
        """What taking an exit writes: its destination, or a negative code until that is settled."""
        if exit.value in self._pending:
            return self.plan.m.constant(-2 - self._pending.index(exit.value))
        return self.plan.m.constant(*self.plan.codes(exit.value.destinations))

    def stream(self, exit: Expr) -> str:
        return transition_stream(self.name, exit.value)

    def due(self, kind: str) -> Column:
        """The step at which each person is to leave, by their "dwell" or by their "hazard"."""
        return self.column(kind, np.min_scalar_type(-self.plan.horizon).type)

    def appoint(self, kind: str, step: Node, winner: Node, exits: int) -> list[Store]:
        """Set the step of leaving, and which of a number of exits it will be by."""
        stores = [Store(self.due(kind), self.plan.m.minimum(step, self.plan.horizon + 1))]
        return stores + [Store(self.column(f"{kind} exit", self.natural.dtype), winner)] * (exits > 1)

    def leave_when_due(self, residents: Scratch, kind: str, exits: list[Expr]) -> None:
        builder, due = self.plan.builder, self.due(kind)
        leaving = builder.intersection(residents, builder.scan(masks.mark_due.of(due.dtype), due))
        chosen = self.plan.m.load(self.column(f"{kind} exit", self.natural.dtype))
        builder.loop([Store(self.natural, chosen if len(exits) > 1 else self.code(exits[0]))], leaving)

    def move(self) -> Node:
        """Add the stages of one step's transitions, and return the states that they lead to."""
        plan, before = self.plan, self.plan.lagged(self.name)
        if self.overruled:
            plan.copy(self.natural, before)
        for origin in self._origins:
            origin.leave(self.episodes.was_in(origin.level))
        for origin in self._origins:
            for exit in origin.exits:
                if exit.value in self._pending:
                    self._settle_destination(origin, exit)
        for level, leavers in self._circling:
            returned = plan.builder.where_equal(self.natural, *plan.codes([level]))
            self.episodes.again.append(plan.builder.intersection(leavers, returned))
        return plan.m.load(self.natural)

    def enter(self) -> None:
        """Close a step, or the start, by preparing the exits of those who have begun an episode."""
        for origin in self._origins:
            if self.overruled and not self.plan.at_start:
                origin.renew(partial(self._held_back, origin), dwell_too=False)
            if self.plan.at_start or self.overruled or origin.level in self._destinations:
                origin.enter(partial(self.episodes.entering, origin.level))

    def renew(self) -> None:
        for origin in self._origins:
            origin.renew(partial(self._renewing, origin), dwell_too=True)

    def _renewing(self, origin: Origin) -> Scratch:
        chosen = self.plan.builder.mask(self.plan.provided("is renewed", varying=True))
        return self.plan.builder.intersection(self.episodes.now_in(origin.level), chosen)

    def _held_back(self, origin: Origin) -> Scratch:
        """Those whose exit an intervention undid. Their threshold is spent, so they need another."""
        builder, before = self.plan.builder, self.plan.lagged(self.name)
        left = builder.scan(masks.mark_different.of(before.dtype), self.natural, before)
        return builder.intersection(left, self.episodes.was_in(origin.level), self.episodes.now_in(origin.level))

    def _settle_destination(self, origin: Origin, exit: Expr) -> None:
        plan, m = self.plan, self.plan.m

        def destination() -> Node:
            result = m.nan
            for applies, arm in origin.lines(exit):
                target = arm.args[2]
                with plan.only_if(applies):
                    level = draw(plan, target, origin.noise()) if target.op == "draw" else plan.lower(target)
                result = m.select(applies, level, result)
            return result

        leavers = plan.builder.where_equal(self.natural, int(self.code(exit).extra))
        level, checks = plan.collecting(destination)
        plan.builder.loop([*checks, Store(self.natural, level)], leavers)
        if origin.level in exit.value.destinations:
            self._circling.append((origin.level, leavers))


def _needs_second_look(exit: Expr) -> bool:
    return len(exit.value.destinations) > 1 or exit.value.origin in exit.value.destinations


def _recurs(level: str, exits: dict[str, list[Expr]]) -> bool:
    """Whether some chain of transitions leads from a level back to it."""

    def following(origin: str) -> list[str]:
        return [each for exit in exits.get(origin, []) for each in exit.value.destinations]

    return level in reachable(following(level), following)
