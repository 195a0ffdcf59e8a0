"""A model and a request for results, as stages over columns. A plan holds no data, and suits any number of people."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ...errors import ModelError
from ...kernels.tape.reductions import SUM, count_levels
from ...language import Kind, System, Type, Variable
from ...language.domains import PERSON, POPULATION
from ...language.nodes import Episode, Transitions
from ...language.tree import find
from ..constructs.aggregates import over_population, population_mean
from ..constructs.rules import RULES
from ..data.setting import Basis
from ..data.supplied import Supplied
from ..ir.arguments import Arg
from ..ir.memory import Column, Resource, Scratch
from ..ir.nodes import Node
from ..ir.sizes import REPLICATES
from ..ir.stages import Loop, Phase, Reach, Stage
from ..lowering.builder import Builder
from ..lowering.lowering import Lowering
from ..transitions.episodes import Episodes
from ..transitions.machines import Machine
from ..transitions.stay_noise import KeptNoise, RecalledNoise, Stay, StayNoise
from .loops import allocate, assemble
from .schedule import schedule

__all__ = ["Output", "Plan", "Request", "finish", "make_plan"]

_MOST_LEVELS_BY_MASK = 40  # with more, one pass that counts them all is quicker than a mask for each


@dataclass(frozen=True)
class Request:
    """What a run must give, by variable. Nothing else is computed."""

    final: tuple[str, ...] = ()  # values after the last step
    means: tuple[str, ...] = ()  # their means over each replicate's people
    series: tuple[str, ...] = ()  # at each step: a population's value, or a category's counts
    panel: tuple[str, ...] = ()  # each person's value at each step
    live: tuple[str, ...] = ()  # current values, for a run that is paused
    resumable: bool = False  # whether a copy may diverge
    stay_noise: bool = False  # whether to keep the noise of each stay, through all that a copy redraws


class Output(NamedTuple):
    """Where a result lies, and how to read it. `codes` are those of the type's levels."""

    column: Column
    type: Type
    codes: tuple[int, ...] = ()
    place: int | None = None  # among a wide column's values


@dataclass
class Plan:
    horizon: int
    stages: dict[Phase, list[Stage]] = field(default_factory=dict)
    resources: list[Column | Scratch] = field(default_factory=list)
    registers: int = 0
    inputs: dict[str | Supplied, Output] = field(default_factory=dict)
    final: dict[str, Output] = field(default_factory=dict)
    means: dict[str, Output] = field(default_factory=dict)
    series: dict[str, Output] = field(default_factory=dict)
    panel: dict[str, Output] = field(default_factory=dict)
    live: dict[Phase, dict[str, Output]] = field(default_factory=dict)
    stay_noise: dict[tuple[Stay, str], Column] = field(default_factory=dict)


def make_plan(system: System, request: Request, basis: Basis) -> Plan:
    for name in system.turnover:
        raise ModelError("Births, arrivals and exits cannot be simulated yet.", system.variables[name].span)
    return _Planner(basis.past.conditioned(system) if basis.past else system, request, basis).plan()


def finish(plan: Plan, builder: Builder, results: Iterable[Column]) -> set[Resource]:
    """Give a plan a builder's stages, scheduled and assembled. Return all that they need to give these results."""
    plan.stages = {phase: schedule(stages) for phase, stages in builder.stages.items()}
    stages = [stage for each in plan.stages.values() for stage in each]
    needed = set[Resource](results)
    for stage in stages:
        if isinstance(stage, Loop):
            needed |= assemble(stage) | ({stage.rows} if stage.rows else set())
        else:
            needed |= stage.reads | stage.writes
    plan.registers = max((allocate(each, needed) for each in stages if isinstance(each, Loop)), default=0)
    plan.resources = [each for each in needed if isinstance(each, Column | Scratch)]
    return needed


class _Planner:
    def __init__(self, system: System, request: Request, basis: Basis) -> None:
        self.system, self.request, self.result = system, request, Plan(basis.horizon)
        wanted = *request.final, *request.means, *request.series, *request.panel, *request.live
        self.needed = system.ancestors(wanted)
        rules = RULES | {Transitions: self._move}
        self.lowering = Lowering(system, self.needed, rules, basis, request.resumable or basis.past is not None)
        recalls = basis.past is not None and basis.past.recalls_stays
        self.noise = (KeptNoise if request.stay_noise else RecalledNoise if recalls else StayNoise)(self.lowering)
        self.renews = self.lowering.resumable and not recalls
        self.builder = self.lowering.builder
        self.machines: dict[str, Machine] = {}

    def plan(self) -> Plan:
        system, builder = self.system, self.builder
        self._find_machines()
        self._run_equations(system.start_order)
        if self.lowering.horizon:
            builder.phase = Phase.STEP
            self.lowering.shift_lags()
            self._run_equations(system.step_order)
            for machine in self.machines.values():
                machine.enter()
                with builder.during(Phase.START):  # only now is it known which hazards are constant
                    machine.enter()
                if self.renews:
                    with builder.during(Phase.RENEW):
                        machine.renew()
            builder.phase = Phase.END
        self._conclude()
        return self._finish()

    def _find_machines(self) -> None:
        variables = [each for each in self.system.variables.values() if each.name in self.needed]
        keyed = dict.fromkeys(episode.state.name for episode in find(Episode, *(each.step for each in variables)))
        for variable in variables:
            if isinstance(moves := variable.step, Transitions):
                self.machines[moves.name] = Machine(self.lowering, variable, moves, moves.name in keyed, self.noise)
        for name in keyed:
            if name not in self.machines:  # an intervention has replaced its transitions
                levels = self.system.variables[name].type.levels
                self.lowering.episodes[name] = Episodes(self.lowering, name, levels, keyed=True, noise=self.noise)

    def _move(self, _: Lowering, expr: Transitions) -> Node:
        return self.machines[expr.name].move()

    def _run_equations(self, order: tuple[str, ...]) -> None:
        lowering = self.lowering
        for name in order:
            if name in self.needed:
                variable = self.system.variables[name]
                equation = variable.start if lowering.at_start else variable.step
                assert equation
                lowering.define(variable, equation, never_missing=name in self.machines)
                if name in lowering.episodes:
                    lowering.episodes[name].count()
        self._record()

    def _record(self) -> None:
        lowering, result = self.lowering, self.result
        for name in self.request.panel:
            self._keep(result.panel, name, lowering.stored(name), self.system.variables[name].type)
        for name in self.request.series:
            kind = self.system.variables[name].type
            if kind.domain == POPULATION:
                self._keep(result.series, name, lowering.stored(name), kind)
            elif len(kind.levels) <= _MOST_LEVELS_BY_MASK:
                self._count_each_level(self.system.variables[name])
            else:
                self._count_all_levels(self.system.variables[name])
        result.live[self.builder.phase] = {
            name: self._output(lowering.stored(name), self.system.variables[name].type) for name in self.request.live
        }

    def _count_each_level(self, variable: Variable) -> None:
        lowering, m, levels = self.lowering, self.lowering.m, variable.type.levels
        state = m.load(lowering.stored(variable.name))
        for level, code in zip(levels, lowering.codes(levels), strict=True):
            count = over_population(lowering, SUM, m.holds(m.equal(state, code)))
            column = self.builder.column(m.nan if lowering.at_start and not variable.start else count)
            self._keep(self.result.series, f"{variable.name}_{level}", column, Type(Kind.INTEGER))

    def _count_all_levels(self, variable: Variable) -> None:
        lowering, series, levels = self.lowering, self.result.series, variable.type.levels
        if lowering.at_start:
            counts = Column("counts", np.float64, POPULATION, varying=True, missing=True, depth=None, width=len(levels))
            for place, level in enumerate(levels):
                series[f"{variable.name}_{level}"] = Output(counts, Type(Kind.INTEGER), place=place)
        counts, codes = series[f"{variable.name}_{levels[0]}"].column, lowering.codes(levels)
        if lowering.at_start and not variable.start:
            self.builder.host(_leave_missing, counts, writes=[counts])
            return
        places, state = np.zeros(max(codes) + 1, np.int64), lowering.stored(variable.name)
        places[codes] = np.arange(len(levels))
        arguments = Arg.PART, counts, state, places, len(levels), REPLICATES
        self.builder.call(count_levels.of(state.dtype), *arguments, writes=[counts], reach=Reach.SERIAL)

    def _keep(self, histories: dict[str, Output], name: str, column: Column, kind: Type) -> None:
        if name not in histories:
            history = Column(f"history of {name}", column.dtype, column.domain, varying=True, missing=True, depth=None)
            histories[name] = self._output(history, kind)
        self.lowering.keep(histories[name].column, column)

    def _conclude(self) -> None:
        lowering, variables = self.lowering, self.system.variables
        for name in self.system.outcome_order:
            if name in self.needed:
                lowering.define(variables[name], variables[name].equations[0])
        for name in self.request.final:
            kind, value = variables[name].type, lowering.value(name)
            whole = kind.domain != POPULATION and kind.kind in (Kind.BINARY, Kind.INTEGER) and not kind.missing
            column = self.builder.column(value, PERSON, np.int64) if whole and variables[name].start else None
            self.result.final[name] = self._output(column or lowering.stored(name), kind)
        for name in self.request.means:
            mean = population_mean(lowering, lowering.value(name))
            self.result.means[name] = Output(self.builder.column(mean), Type(Kind.REAL))

    def _output(self, column: Column, kind: Type) -> Output:
        return Output(column, kind, tuple(self.lowering.codes(kind.levels)))

    def _finish(self) -> Plan:
        plan = self.result
        tables: list[Mapping[str, Output]] = [plan.final, plan.means, plan.series, plan.panel, *plan.live.values()]
        plan.stay_noise = self.noise.columns
        results = [output.column for table in tables for output in table.values()]
        needed = finish(plan, self.builder, [*results, *plan.stay_noise.values()])
        plan.inputs = {
            name: self._output(column, kind)
            for name, (column, kind) in self.lowering.inputs.items()
            if column in needed
        }
        return plan


def _leave_missing(history: np.ndarray) -> None:
    history[0] = np.nan
