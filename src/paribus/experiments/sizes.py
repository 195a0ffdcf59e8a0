"""How much work a run is, and whether its people are independent of each other."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ..engine.data.setting import Setting
from ..language import PERSON, POPULATION, Expr, System
from ..language.nodes import AcrossPeople, Builtin, BuiltinName, Draw, Given
from ..language.structures import Layer
from ..language.tree import walk

__all__ = ["Size", "nodes_of", "reads_builtin", "ties_people"]


class Size(NamedTuple):
    """Of one run of one world. A function or a program has no known `work`."""

    people: int = 1
    work: int = 0  # people times steps
    independent: bool = False  # whether people are
    alike: bool = False  # and are drawn from one distribution
    any_number: bool = False  # which does not depend on how many they are

    @classmethod
    def of(cls, systems: Sequence[System], names: Sequence[str], setting: Setting) -> "Size":
        """As far as these variables show. The first is the outcome."""
        nodes = [node for system in systems for node in nodes_of(system, [x for x in names if x in system.variables])]
        personal = any(system.variables[names[0]].type.domain == PERSON for system in systems)
        independent = personal and not any(map(ties_people, nodes))
        alike = (
            independent and not reads_builtin(nodes, BuiltinName.ID) and not any(isinstance(x, Given) for x in nodes)
        )
        any_number = alike and not reads_builtin(nodes, BuiltinName.N) and not setting.population.has_table
        return cls(setting.people, setting.people * (setting.steps + 1), independent, alike, any_number)


def nodes_of(system: System, names: Iterable[str]) -> list[Expr]:
    """Every node of the equations that these variables depend on."""
    return [node for name in system.ancestors(names) for node in walk(*system.variables[name].equations)]


def reads_builtin(nodes: Iterable[Expr], name: BuiltinName) -> bool:
    return any(isinstance(node, Builtin) and node.name == name for node in nodes)


def ties_people(node: Expr) -> bool:
    """Whether a node makes one person's values depend on another's."""
    match node:
        case Draw(per=per):
            return per == POPULATION or isinstance(per, Layer)
        case AcrossPeople() | Builtin(BuiltinName.REPLICATE):
            return True
    return False
