"""Rewriting checked equations: what differs between two worlds, and a system with some variables changed."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from .inference import infer_types
from .nodes import Builtin, Given, Param, Read
from .order import orders
from .system import Role, System, Variable, reachable
from .tree import walk

__all__ = ["descendants", "differing", "read_of", "rebuilt", "retyped"]


def descendants(system: System, names: Iterable[str]) -> set[str]:
    """These variables, and all that read them, directly or through others."""
    readers: dict[str, list[str]] = {}
    for variable in system.variables.values():
        for parent in variable.parents:
            readers.setdefault(parent, []).append(variable.name)
    for name in system.all_turnover:  # who is present bears on everything
        readers[name] = [other for other, each in system.variables.items() if each.role != Role.PARAM]
    return reachable(names, lambda name: readers.get(name, ()))


def differing(system: System, other: System) -> set[str]:
    """The variables of `system` whose values may not be the same in `other`."""
    changed = [
        name
        for name, own in system.variables.items()
        if not (theirs := other.variables.get(name)) or (own.start, own.step) != (theirs.start, theirs.step)
    ]
    return descendants(system, changed)


def rebuilt(system: System, changes: Mapping[str, Variable]) -> System:
    """A system with these variables added or replaced. They keep the types that they have."""
    variables = {**system.variables, **changes}
    start, step, end = orders(variables)
    return replace(system, variables=variables, start_order=start, step_order=step, outcome_order=end)


def retyped(system: System) -> System:
    """A system whose types are wide enough for what its variables now read."""
    found = [x for x in walk(*system.equations) if isinstance(x, Builtin | Param | Given)]
    inputs = {x.of.own(x.name) if isinstance(x, Builtin) else x.name: x.type for x in found}
    order = *system.start_order, *system.step_order, *system.outcome_order
    return replace(system, variables=infer_types(system.variables, order, inputs, system.variables))


def read_of(variable: Variable) -> Read:
    """A variable's current value."""
    return Read(variable.name, span=variable.span, type=variable.type)
