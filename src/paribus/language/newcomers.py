"""What newcomers need of a model: their first values, and an order in which a step can take them in."""

from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from ..errors import ModelError
from .domains import POPULATION
from .equations import can_start
from .nodes import (
    START,
    AcrossPeople,
    Aggregate,
    ByEntry,
    Entrance,
    Given,
    Newcomer,
    Rank,
    Read,
    Through,
    Trigger,
    reads,
)
from .order import in_order_of_needs
from .structures import Layer
from .system import Role, Variable, reachable
from .tree import Expr, find, walk
from .turnover import ARRIVALS, BIRTHS, LEAVING, LITTER, TURNOVER
from .types import Kind

__all__ = ["StepOrder", "check_turnover", "covers_newcomers", "step_with_newcomers"]

_LINE_FOR = {Entrance.BIRTH: BIRTHS, Entrance.ARRIVAL: ARRIVALS}


class StepOrder(NamedTuple):
    """The equations of a step: those that decide who enters, and then all that newcomers need or change."""

    before: tuple[str, ...]
    after: tuple[str, ...]  # those of `before` come again, for the newcomers' first values


def check_turnover(variables: Mapping[str, Variable]) -> None:
    """Refuse a typed model whose newcomers could not be given their values."""
    for name in (BIRTHS, LITTER, ARRIVALS):
        if name in variables and variables[name].type.kind > Kind.REAL:
            raise ModelError("This must be a number.", variables[name].span, hint="Write a count, or a condition.")
    if ARRIVALS in variables and variables[ARRIVALS].type.domain != POPULATION:
        hint = "Write a number or a draw, which may read aggregates such as `count(True)`."
        raise ModelError("The number who arrive cannot differ between people.", variables[ARRIVALS].span, hint=hint)
    for variable in variables.values():
        for entrance, line in _LINE_FOR.items():
            if line in variables and _is_given_to(variable.start, entrance):
                name = variable.stands_for or variable.name
                raise ModelError(
                    f"`{name}` comes from the population's table, which has no row for a newcomer.",
                    variable.span,
                    variables[line].span,
                    hint=f"Give their value in a line such as `{name}[{entrance}] = 0`.",
                )
        for entry in find(ByEntry, variable.start):
            _refuse_own_past(entry.then, variables)
    if variables.keys() & TURNOVER:
        step_with_newcomers(variables, variables)


def covers_newcomers(aggregate: Aggregate | Rank, variables: Mapping[str, Variable]) -> bool:
    """One of lagged values does not, at the step at which they enter."""
    return can_start(aggregate.operand, variables) and can_start(aggregate.among, variables)


def step_with_newcomers(variables: Mapping[str, Variable], needed: Collection[str]) -> StepOrder:
    """An exit at a rate comes as early as it can, since it cancels the births and transitions that fall after it."""
    stepping = {name: each.step for name, each in variables.items() if name in needed and each.step}
    needs = {
        name: {read.name: read for read in reads(step, on_entry=False) if read.lag == 0 and read.name in stepping}
        for name, step in stepping.items()
    }
    counting = reachable(stepping.keys() & {BIRTHS, LITTER, ARRIVALS}, needs.__getitem__)
    for name in sorted(counting):
        for read in needs[name].values():
            if _needs_newcomers(variables[read.name], variables):
                raise ModelError(
                    f"Who enters at a step depends on `{read.span.text[:60]}`, which depends on who has entered.",
                    read.span,
                    variables[read.name].span,
                    hint="Read it from the step before, with `[t-1]`.",
                )
    before, by_rate = counting, LEAVING[Trigger.RATE]
    if by_rate in stepping:
        causes = reachable([by_rate], needs.__getitem__)
        if not any(_needs_newcomers(variables[name], variables) for name in causes):
            before = before | causes
        for name in stepping.keys() - causes - (set() if by_rate in before else before):
            needs[name][by_rate] = Read(by_rate, span=variables[by_rate].span)
    entering = {
        name: each.start
        for name, each in variables.items()
        if name in needed and each.role != Role.OUTCOME and each.type.domain != POPULATION
    }
    later = {
        name: {} if name in before else needs.get(name, {})
        for name in variables
        if name in stepping or name in entering
    }
    for name, start in entering.items():
        later[name] = later[name] | {
            read.name: read for read in _read_on_entry(start, name, variables) if read.name in later
        }
    earlier = {name: own for name, own in needs.items() if name in before}
    return StepOrder(in_order_of_needs(earlier, variables), in_order_of_needs(later, variables))


def _is_given_to(start: Expr | None, entrance: Entrance) -> bool:
    while isinstance(start, ByEntry):
        if isinstance(start.condition, Newcomer) and start.condition.entrance == entrance:
            return False
        start = start.otherwise
    return isinstance(start, Given)


def _refuse_own_past(expr: Expr, variables: Mapping[str, Variable]) -> None:
    if isinstance(expr, Read) and expr.lag > 0 and variables[expr.name].type.domain != POPULATION:
        hint = f"For the parent's value, write `parent.{expr.span.text[:60]}`."
        raise ModelError("A newcomer has no earlier step.", expr.span, hint=hint)
    if not isinstance(expr, AcrossPeople):
        for part in expr.parts:
            _refuse_own_past(part, variables)


def _needs_newcomers(variable: Variable, variables: Mapping[str, Variable]) -> bool:
    """Whether its value depends on who enters at the same step. Turnover's own lines see only those who were there."""
    if variable.name in TURNOVER or variable.stands_for in TURNOVER:
        return False
    for node in walk(variable.step):
        if isinstance(node, Layer) or (isinstance(node, Aggregate) and covers_newcomers(node, variables)):
            return True
        if isinstance(node, AcrossPeople) and not isinstance(node, Aggregate | Through):
            return True
    return False


def _read_on_entry(
    start: Expr | None, name: str, variables: Mapping[str, Variable], in_entry_line: bool = False
) -> Iterator[Read]:
    """What must be known at a step before a newcomer's first value. Their own line sees only those who were there."""
    match start:
        case Read(other, lag):
            if lag == 0 or (lag == START and variables[other].type.domain != POPULATION):
                yield start
        case AcrossPeople() if in_entry_line:
            own = [start.reference] if isinstance(start, Through) else find(Layer, start)
            yield from (read for each in own for read in _read_on_entry(each, name, variables))
            yield from (x for x in reads(start) if x.lag == 0 and x.name != name and variables[x.name].step)
        case ByEntry(condition, first, otherwise):
            for part, is_own_line in (condition, True), (first, True), (otherwise, in_entry_line):
                yield from _read_on_entry(part, name, variables, is_own_line)
        case Expr():
            for part in start.parts:
                yield from _read_on_entry(part, name, variables, in_entry_line)
