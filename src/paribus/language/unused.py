"""Parts of a model that can never matter, which usually means a misspelling or a forgotten line."""

from .constants import literal
from .dates import START_DATE
from .nodes import Draw, Missing, Read, Transitions, Trigger, branches
from .structures import Layer
from .system import Role, System, Variable, reachable
from .tree import Expr, walk
from .types import Kind

__all__ = ["unreachable_states", "unused_names"]


def unreachable_states(system: System) -> dict[str, list[str]]:
    """For each variable with transitions, the states that nobody can ever be in, whatever the parameters.

    >>> from . import check, parse
    >>> unreachable_states(check(parse('s[0] = "S"\\ns: S -> E at rate 1\\ns: I -> R at rate 1')))
    {'s': ['I', 'R']}
    """
    found = {}
    for machine in system.variables.values():
        if isinstance(machine.step, Transitions):
            name = machine.step.name
            versions = [each for each in system.variables.values() if name in (each.name, each.stands_for)]
            reached = _reached(machine.step, _entry_states(versions, machine.type.levels))
            if never := [level for level in machine.type.levels if level not in reached]:
                found[name] = never
    return found


def unused_names(system: System) -> list[str]:
    """The parameters and layers that no equation reads."""
    used = {node.name for node in walk(*system.equations) if isinstance(node, Read | Layer)}
    inputs = [each.name for each in system.visible if each.role == Role.PARAM]
    used |= {START_DATE} if system.calendar else set()  # it dates the results
    return [name for name in (*inputs, *system.layers) if name not in used]


def _entry_states(versions: list[Variable], levels: tuple[str, ...]) -> set[str]:
    """Those that a start or an intervention can set."""
    own, states = {each.name for each in versions}, set()
    for branch in (branch for each in versions for equation in each.equations for branch in branches(equation)):
        if isinstance(branch, Transitions) or (isinstance(branch, Read) and branch.name in own):
            continue
        is_unseen = branch.type.kind != Kind.CATEGORY or not set(branch.type.levels) <= set(levels)
        states |= set(levels) if is_unseen and not isinstance(branch, Missing) else _possible(branch)
    return states


def _reached(transitions: Transitions, states: set[str]) -> set[str]:
    leads_to: dict[str, set[str]] = {}
    for each in transitions.exits:
        for arm in each.arms:
            if arm.trigger == Trigger.AFTER or literal(arm.argument) != 0:
                leads_to.setdefault(each.route.origin, set()).update(_possible(arm.destination))
    return reachable(states, lambda state: leads_to.get(state, ()))


def _possible(value: Expr) -> set[str]:
    if isinstance(value, Draw) and value.distribution == "Categorical":
        return {level for level, weight in value.arguments.items() if literal(weight) != 0}
    return set(value.type.levels)
