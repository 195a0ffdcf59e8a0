"""Several worlds in one system, in which what they have in common stands once.

A variable that differs gets a copy under a fresh name. Draws and exits name their noise, so a copy has its original's.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import count

from .nodes import Read, Summary, Tracing, Transitions
from .rewriting import differing
from .system import System, Variable
from .tree import Expr

__all__ = ["Names", "in_one_system", "renamed"]

Names = dict[str, str]  # what each of a world's variables is called among the others


def in_one_system(systems: Sequence[System]) -> tuple[dict[str, Variable], list[Names]]:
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
            fresh = (f"{each.name} in world {later}" for later in count(number + 1))  # a system may hold copies already
            names[each.name] = next(name for name in fresh if name not in variables)
            variables[names[each.name]] = each
        for each in own:
            copy = names[each.name]
            variables[copy] = replace(each.rewritten(partial(renamed, names)), name=copy, hidden=True)
        every.append(names)
    return variables, every


def renamed(names: Mapping[str, str], node: Expr) -> Expr:
    """The node, with another name for any variable that it names itself."""
    return replace(node, name=names[node.name]) if isinstance(node, Read | Tracing | Summary | Transitions) else node
