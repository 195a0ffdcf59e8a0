"""How a model's equations tie one person to another."""

from collections.abc import Collection, Iterable

from ..experiments.sizes import nodes_of
from ..language import POPULATION, Expr, System
from ..language.nodes import AcrossPeople, Holds, Truth, reads
from ..language.rewriting import differing
from ..language.structures import Grouping, Layer, Membership
from .worlds import OUTCOME

__all__ = ["channels", "interferes", "shared_groups"]


def channels(system: System, changed: Collection[str], outcomes: Iterable[str] = (OUTCOME,)) -> list[Expr]:
    """The nodes through which a change in these variables for one person reaches the outcome of another."""
    return [
        node
        for node in nodes_of(system, outcomes)
        if isinstance(node, AcrossPeople) and any(read.name in changed for read in reads(node))
    ]


def interferes(first: System, second: System) -> bool:
    """Whether what differs between two worlds for one person can reach the outcome of another."""
    if first.variables[OUTCOME].type.domain == POPULATION:
        return False
    own, other = (
        {node for node in nodes_of(each, [OUTCOME]) if isinstance(node, AcrossPeople)} for each in (first, second)
    )
    return bool(channels(first, differing(first, second))) or own != other


def shared_groups(links: Iterable[Expr]) -> Layer | None:
    """The layer of groups within which all these aggregates and draws stay, if there is one."""
    match list({next((part for part in node.parts if isinstance(part, Layer)), None) for node in links}):
        case [Layer(arms=(Membership(Holds(Truth()), Grouping()),)) as layer]:
            return layer
    return None
