"""Parts of a model that can never matter, which usually means a misspelling or a forgotten line."""

from .constants import literal
from .syntax import Expr, branches, walk
from .system import Kind, Role, System, Variable, reachable

__all__ = ["unreachable_states", "unused_names"]


def unreachable_states(system: System) -> dict[str, list[str]]:
    """For each variable with transitions, the states that nobody can ever be in, whatever the parameters.

    >>> from . import check, parse
    >>> unreachable_states(check(parse('s[0] = "S"\\ns: S -> E at rate 1\\ns: I -> R at rate 1')))
    {'s': ['I', 'R']}
    """
    found = {}
    for machine in system.variables.values():
        if machine.step and machine.step.op == "transitions":
            name = machine.step.value
            versions = [each for each in system.variables.values() if name in (each.name, each.stands_for)]
            reached = _reached(machine.step, _entry_states(versions, machine.type.levels))
            if never := [level for level in machine.type.levels if level not in reached]:
                found[name] = never
    return found


def unused_names(system: System) -> list[str]:
    """The parameters and layers that no equation reads."""
    nodes = [node for each in system.variables.values() for equation in each.equations for node in walk(equation)]
    used = {node.value.name for node in nodes if node.op == "read"} | {n.value for n in nodes if n.op == "layer"}
    inputs = [each.name for each in system.visible if each.role == Role.PARAM]
    return [name for name in (*inputs, *system.layers) if name not in used]


def _entry_states(versions: list[Variable], levels: tuple[str, ...]) -> set[str]:
    """Those that a start or an intervention can set."""
    own, states = {each.name for each in versions}, set()
    for branch in (branch for each in versions for equation in each.equations for branch in branches(equation)):
        if branch.op == "transitions" or (branch.op == "read" and branch.value.name in own):
            continue
        is_unseen = branch.type.kind != Kind.CATEGORY or not set(branch.type.levels) <= set(levels)
        states |= set(levels) if is_unseen and branch.op != "missing" else _possible(branch)
    return states


def _reached(transitions: Expr, states: set[str]) -> set[str]:
    leads_to: dict[str, set[str]] = {}
    for each in transitions.args:
        for arm in each.args:
            if arm.op == "after" or literal(arm.args[1]) != 0:
                leads_to.setdefault(each.value.origin, set()).update(_possible(arm.args[2]))
    return reachable(states, lambda state: leads_to.get(state, ()))


def _possible(value: Expr) -> set[str]:
    if value.op == "draw" and value.value.distribution == "Categorical":
        return {level for level, weight in zip(value.value.arguments, value.args, strict=False) if literal(weight) != 0}
    return set(value.type.levels)
