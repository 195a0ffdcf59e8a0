"""Plans a population that people enter and leave.

A step has two parts. The first decides who enters. Between them the player may stop, for the batch to be given more
rows. The second gives newcomers their first values, each straight after the same variable's step for everyone else.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from ...errors import ModelError
from ...kernels.tape.roster import exceeds
from ...language import PERSON, POPULATION, Kind, Role, System, Type, Variable
from ...language.newcomers import step_with_newcomers
from ...language.system import reachable
from ..data.setting import Basis
from ..ir.memory import Column
from ..ir.nodes import Node
from ..ir.sizes import REPLICATES, members_of
from ..ir.stages import Call, Phase, Reach
from ..lowering.open_lowering import OpenLowering
from .plan import Lives, Output, Plan, Request
from .planner import Planner
from .turnover import Turnover

__all__ = ["OpenPlanner"]

_STEP, _PERSON = Type(Kind.INTEGER, PERSON, missing=True), Type(Kind.REFERENCE, PERSON, missing=True)


class OpenPlanner(Planner):
    lowering_class = OpenLowering
    lowering: OpenLowering

    def __init__(self, system: System, request: Request, basis: Basis) -> None:
        _refuse_rows(system, request, basis)
        super().__init__(system, request, basis)
        self._turnover = Turnover(self.lowering)
        self._final: dict[str, tuple[Output, Output | None]] = {}
        self._entered: tuple[Output, Output | None] | None = None
        self._exits: Column | None = None
        self._panel_who: dict[str, Output] = {}

    def _start(self) -> None:
        self._turnover.seat_founders()
        super()._start()

    def _step(self) -> None:
        lowering, variables = self.lowering, self.system.variables
        order = step_with_newcomers(variables, self.needed)
        self.builder.phase = Phase.BEFORE_ENTRY
        self._turnover.open_step()
        lowering.shift_lags()
        self._run_equations(order.before)
        self._turnover.count_newcomers()
        self.builder.phase = Phase.STEP
        self._turnover.admit()
        for name in order.after:
            self._step_with_newcomers(variables[name], has_stepped=name in order.before)
        self._record()
        self._begin_stays()
        own = [
            name for name in self.system.outcome_order if name in self.needed and variables[name].type.domain == PERSON
        ]
        read = reachable(own, lambda name: variables[name].parents)
        for name in self.system.outcome_order if lowering.ways_of_leaving() else ():
            if name in read:
                lowering.define_for_leavers(variables[name])

    def _step_with_newcomers(self, variable: Variable, has_stepped: bool) -> None:
        lowering, name = self.lowering, variable.name
        if variable.step and not has_stepped:
            lowering.let_newcomers_queue(variable)
            lowering.define(variable, variable.step, never_missing=name in self.machines)
        if variable.type.domain == POPULATION:
            return
        lowering.give_first_value(variable, name in self.machines, has_stepped)
        if name in lowering.episodes:
            if not has_stepped:
                self._note_stays(name)
            with lowering.entering():
                self._note_stays(name)

    def _begin_stays(self) -> None:
        super()._begin_stays()
        for machine in self.machines.values():
            with self.lowering.entering():
                machine.enter()

    def _record(self) -> None:
        super()._record()
        lowering, m = self.lowering, self.lowering.m
        if self.request.exits and not lowering.at_start:
            time = m.select(m.both(lowering.leaving, lowering.continuing), lowering.time_of_exit or lowering.now, m.nan)
            self._exits = self.builder.column(time, PERSON, np.float64)
        if self.request.panel:
            who = self.builder.column(lowering.m.select(lowering.present, lowering.own_reference + 1, 0))
            self._keep(self._panel_who, "who", who, _PERSON)

    def _keep_final(self, variable: Variable) -> None:
        if variable.type.domain == POPULATION and (variable.role == Role.OUTCOME or not self.request.by_id):
            return super()._keep_final(variable)
        self._list_everyone()
        self._keep_for_everyone(variable.name, variable.type, partial(self.lowering.known, variable.name))

    def _conclude(self) -> None:
        if self.request.everyone:
            self._list_everyone()
        super()._conclude()

    def _list_everyone(self) -> None:
        lowering, m = self.lowering, self.lowering.m
        if not self._entered:
            self._keep_for_everyone("entered", _STEP, lambda: lowering.entered)
            self._entered = self._final["entered"]  # a model's own names take the place of these three
            self._keep_for_everyone("left", _STEP, lambda: lowering.now if self.builder.in_step else m.nan)
            self._keep_for_everyone("parent", _PERSON, lambda: m.load(lowering.roster.parent))

    def _keep_for_everyone(self, name: str, kind: Type, value: Callable[[], Node]) -> None:
        lowering = self.lowering
        staying = self._output(self.builder.column(value(), PERSON, lowering.dtype(kind._replace(domain=PERSON))), kind)
        departed = None
        if lowering.horizon and lowering.ways_of_leaving():
            lowering.departed_who()
            departed = self._output(lowering.archived(value, kind, value), kind)
        self._final[name] = staying, departed

    def _finish(self, *also_read: Column) -> Plan:
        lowering, m, turnover = self.lowering, self.lowering.m, self._turnover
        staying = self.builder.column(m.both(m.negation(lowering.leaving), lowering.present), PERSON, np.int8)
        if lowering.horizon:
            with self.builder.during(Phase.STEP):
                turnover.close_step()
        lives = self.result.lives = Lives(
            turnover.spans,
            turnover.needs,
            lowering.roster.who,
            lowering.roster.present,
            lowering.roster.new,
            self._exits,
            staying,
            lowering.departed,
            lowering.departed_who() if lowering.archive else None,
            self._final,
            self._entered,
            self._panel_who["who"].column if self._panel_who else None,
        )
        outputs = [output.column for pair in (*self._final.values(), self._entered or ()) for output in pair if output]
        columns = (
            lives.who,
            lives.present,
            lives.new,
            lives.exits,
            staying,
            lives.departed,
            lives.departed_who,
            lives.panel_who,
        )
        plan = super()._finish(*outputs, *filter(None, columns), *lives.needs.values())
        for domain, needed in lives.needs.items():
            arguments = needed, REPLICATES, members_of(domain)
            plan.stages[Phase.BEFORE_ENTRY].append(Call(exceeds, arguments, {needed}, set(), Reach.SHARED, stops=True))
        return plan


def _refuse_rows(system: System, request: Request, basis: Basis) -> None:
    """A method that follows people by their rows would mix up those who share one."""
    personal = [name for name in (*request.final, *request.live) if system.variables[name].type.domain == PERSON]
    by_row = not request.by_id and (personal or request.panel)
    if by_row or request.stay_noise or (basis.past and basis.past.recalls_stays):
        raise ModelError(
            "This follows each person of a fixed population, but in this model people enter or leave.",
            system.variables[system.turnover[0]].span,
            hint="Ask about a mean or a count, or read `run.people` in each world.",
        )
