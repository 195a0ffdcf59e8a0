"""What the exact clock needs to know of a model: whose hazards read others, and what follows a person's states."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from .nodes import AcrossPeople, Exit, External, Read, Through, Transitions, Trigger
from .order import for_founders
from .structures import Layer
from .system import System, Variable, reachable
from .tree import Expr, find, walk

__all__ = [
    "entered_within_steps",
    "has_timed_transitions",
    "may_move_up",
    "own_reads",
    "states_followed",
    "with_contact_marks",
]


def has_timed_transitions(system: System) -> bool:
    """Whether any transition is `at rate` or `after`."""
    machines = [each.step for each in system.variables.values() if isinstance(each.step, Transitions)]
    return any(each.is_timed for each in find(Exit, *machines))


def entered_within_steps(transitions: Transitions) -> set[str]:
    """The states whose stays may begin before the step that shows them."""
    exits = [each for each in transitions.exits if any(arm.trigger != Trigger.WHEN for arm in each.arms)]
    return {level for each in exits for level in each.route.destinations}


def may_move_up(transitions: Transitions) -> list[str]:
    """The states whose stays may begin a step before they show, and end soon enough to show two steps late."""
    timed, early = [each.route for each in transitions.exits if each.is_timed], entered_within_steps(transitions)
    shown_late = {level for route in timed if route.origin in early for level in route.destinations}
    return sorted(shown_late & {route.origin for route in timed})


def with_contact_marks(variables: Mapping[str, Variable], natural: Mapping[str, Variable]) -> dict[str, Variable]:
    """Mark the exits whose hazard reads other people in `natural`, the model without interventions, if there is one."""
    original = natural or variables
    machines = {name: each.step for name, each in original.items() if isinstance(each.step, Transitions)}
    shared = (
        _reading_others({name: each for name, each in original.items() if name not in machines}) if machines else ()
    )
    marked = {
        exit.stream
        for exit in find(Exit, *machines.values())
        for arm in exit.arms
        if arm.trigger in (Trigger.PROBABILITY, Trigger.RATE)
        if crosses_rows(arm.argument) or any(read.name in shared for read in find(Read, arm.argument))
    }

    def with_marks(variable: Variable) -> Variable:
        if not isinstance(step := variable.step, Transitions):
            return variable
        exits = [replace(each, reads_others=each.stream in marked) for each in step.exits]
        return replace(variable, step=step.with_parts(exits))

    return {name: with_marks(each) for name, each in variables.items()}


def states_followed(system: System) -> dict[str, frozenset[str]]:
    """For each variable, those with transitions whose value for the same person at the same step it depends on."""
    followed: dict[str, frozenset[str]] = dict.fromkeys(system.variables, frozenset())
    for name in system.step_order:
        if isinstance(step := system.variables[name].step, Transitions):
            followed[name] = frozenset([step.name])
        elif step:
            states = frozenset().union(*(followed[read] for read in own_reads(step)))
            followed[name] = frozenset([name]) if name in states else states  # an intervention acts at the step
    return followed


def own_reads(expr: Expr) -> Iterator[str]:
    """The variables whose value for the same person at the same step an expression reads."""
    pending = [expr]
    while pending:
        match node := pending.pop():
            case Read(name, 0):
                yield name
            case Through(reference):
                pending.append(reference)
            case External():
                pending += node.parts
            case _ if not isinstance(node, AcrossPeople | Layer):
                pending += node.parts


def _reading_others(variables: Mapping[str, Variable]) -> set[str]:
    """Those that read other people, directly or through each other. A person's own state is their own."""
    readers: dict[str, list[str]] = {}
    equations = {name: [*map(for_founders, each.equations)] for name, each in variables.items()}
    for name in variables:
        for read in find(Read, *equations[name]):
            readers.setdefault(read.name, []).append(name)
    direct = [name for name, own in equations.items() if crosses_rows(*own)]
    return reachable(direct, lambda name: readers.get(name, ()))


def crosses_rows(*trees: Expr) -> bool:
    """A user's function is taken to work row by row."""
    return any(isinstance(node, AcrossPeople) and not isinstance(node, External) for node in walk(*trees))
