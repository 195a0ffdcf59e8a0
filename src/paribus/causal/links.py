"""How a model's equations tie one person to another."""

from collections.abc import Collection, Iterable

from ..language import Expr, System
from ..language.syntax import ACROSS_PEOPLE, reads, walk
from ..language.twins import differing
from .worlds import OUTCOME

__all__ = ["channels", "interferes", "nodes_of", "reads_builtin", "shared_groups", "ties_people"]


def reads_builtin(nodes: Iterable[Expr], name: str) -> bool:
    return any(node.op == "builtin" and node.value == name for node in nodes)


def nodes_of(system: System, names: Iterable[str]) -> list[Expr]:
    """Every node of the equations that these variables depend on."""
    return [
        node for name in system.ancestors(names) for each in system.variables[name].equations for node in walk(each)
    ]


def ties_people(node: Expr) -> bool:
    """Whether a node makes one person's values depend on another's."""
    return (
        node.op in ACROSS_PEOPLE
        or (node.op == "draw" and node.value.per in ("group", "population"))
        or (node.op == "builtin" and node.value == "replicate")
    )


def channels(system: System, changed: Collection[str], outcomes: Iterable[str] = (OUTCOME,)) -> list[Expr]:
    """The nodes through which a change in these variables for one person reaches the outcome of another."""
    return [
        node
        for node in nodes_of(system, outcomes)
        if node.op in ACROSS_PEOPLE and any(read.value.name in changed for read in reads(node))
    ]


def interferes(first: System, second: System) -> bool:
    """Whether what differs between two worlds for one person can reach the outcome of another."""
    if not first.variables[OUTCOME].type.personal:
        return False
    own, other = ({node for node in nodes_of(each, [OUTCOME]) if node.op in ACROSS_PEOPLE} for each in (first, second))
    return bool(channels(first, differing(first, second))) or own != other


def shared_groups(links: Iterable[Expr]) -> Expr | None:
    """The layer of groups within which all these aggregates and draws stay, if there is one."""
    layers = {node.args[-1] if node.args and node.args[-1].op == "layer" else None for node in links}
    layer = layers.pop() if len(layers) == 1 else None
    if layer and len(layer.args) == 2 and layer.args[0].args[0].op == "truth" and layer.args[1].value.kind == "Groups":
        return layer
    return None
