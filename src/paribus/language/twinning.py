"""Several worlds in one system, in which what they have in common stands once.

A variable that differs gets a twin, such as `x'`. Draws name their noise, so a twin has its original's.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from .syntax import Expr
from .system import System, Variable
from .twins import differing

__all__ = ["Names", "renamed", "twinned"]

Names = dict[str, str]  # what each of a world's variables is called among the others


def twinned(systems: Sequence[System]) -> tuple[dict[str, Variable], list[Names]]:
    """The variables of all the worlds, and each one's names. The first keeps its own.

    A world shares what it can with the first, and with the one before it.
    """
    variables, every = dict(systems[0].variables), [{name: name for name in systems[0].variables}]
    for number, system in enumerate(systems[1:]):
        names: Names = {}
        for earlier in dict.fromkeys([number, 0]):
            same = system.variables.keys() - differing(system, systems[earlier])
            names = {name: every[earlier][name] for name in same} | names
        own = [each for name, each in system.variables.items() if name not in names]
        for each in own:
            twin = each.name + "'"
            while twin in variables:
                twin += "'"
            names[each.name], variables[twin] = twin, each
        for each in own:
            twin = names[each.name]
            variables[twin] = replace(each.rewritten(partial(renamed, names)), name=twin, hidden=True)
        every.append(names)
    return variables, every


def renamed(names: Mapping[str, str], node: Expr) -> Expr:
    """The node, with another name for any variable that it names itself."""
    if node.op in ("read", "summary"):
        return replace(node, value=node.value._replace(name=names[node.value.name]))
    return replace(node, value=names[node.value]) if node.op == "transitions" else node
