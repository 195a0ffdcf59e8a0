"""Contact layers: who is in which of a layer's structures, and aggregates across them."""

from collections.abc import Callable, Iterator
from typing import Any

from ...kernels.tape.reductions import identity
from ...language import structures
from ...language.domains import POPULATION
from ...language.equations import can_start
from ...language.structures import Closed, Layer
from ..ir.nodes import Node
from ..lowering.lowering import Lowering
from ..lowering.open_lowering import OpenLowering
from .connections import Connections, is_count
from .given import given_network
from .graphs import random_graph, scale_free, small_world
from .groups import groups, joined_labels
from .mixing import random_mixing
from .naming import naming
from .partners import partners
from .seated import SeatedNetwork
from .space import nearby

__all__ = ["group_key", "group_label", "meetings", "over_layer"]

STRUCTURES: dict[type[structures.Structure], Callable[[Lowering, Any, dict[str, Node]], Connections]] = {
    structures.Groups: groups,
    structures.RandomGroups: groups,
    structures.RandomGraph: random_graph,
    structures.SmallWorld: small_world,
    structures.ScaleFree: scale_free,
    structures.RandomMixing: random_mixing,
    structures.Nearby: nearby,
    structures.GivenNetwork: given_network,
    structures.Partners: partners,
    structures.Naming: naming,
}


def over_layer(lowering: Lowering, layer: Layer, with_self: bool, how: int, value: Node) -> Node:
    """The sum, least or greatest of each person's contacts' values. People meet only within a structure."""
    m = lowering.m
    nobody = m.constant(identity(how))
    choices = []
    for guard, present, structure in _taking_part(lowering, layer):
        result = nobody
        if structure:
            passed = m.both(present, value) if is_count(how, value) else m.select(present, value, nobody)
            result = m.select(structure.among, structure.aggregate(how, passed, with_self), nobody)
        choices.append((guard, result))
    result = nobody
    for guard, choice in reversed(choices):
        result = m.select(guard, choice, result)
    return result


def meetings(lowering: Lowering, layer: Layer) -> Iterator[tuple[Node, Node, Connections]]:
    """For each structure: who has their contacts in it, and who counts as one."""
    m = lowering.m
    left = m.true
    for guard, present, structure in _taking_part(lowering, layer):
        if structure:
            yield m.all_of([left, guard, structure.among]), present, structure
        left = m.both(left, m.negation(guard))


def group_key(lowering: Lowering, layer: Layer) -> tuple[Node, Node]:
    """The noise key of each person's group, and whether they have one."""
    m = lowering.m
    key = has_group = m.false
    for guard, structure in reversed(list(_arms(lowering, layer))):
        assert structure
        own_key, member = structure.group_key()
        key, has_group = m.select(guard, own_key, key), m.select(guard, member, has_group)
    return key, has_group


def group_label(lowering: Lowering, layer: Layer) -> Node:
    """A number for each person's group; missing if they have none. A replacement's groups get numbers of their own."""
    m = lowering.m
    label = m.nan
    for number, (guard, structure) in enumerate(reversed(list(_arms(lowering, layer)))):
        own = structure.label() if structure else m.nan
        label = m.select(guard, joined_labels(m, own, m.constant(number)) if number else own, label)
    return label


def _taking_part(lowering: Lowering, layer: Layer) -> Iterator[tuple[Node, Node, Connections | None]]:
    m = lowering.m
    eligible = m.true
    for guard, structure in _arms(lowering, layer):
        own = guard if guard.domain != POPULATION else m.true  # a guard common to all need not filter contacts
        yield guard, m.all_of([eligible, own, structure.among]) if structure else m.false, structure
        eligible = m.both(eligible, m.negation(guard) if guard.domain != POPULATION else m.true)


def _arms(lowering: Lowering, layer: Layer) -> Iterator[tuple[Node, Connections | None]]:
    for arm in layer.arms:
        with lowering.asking(lowering.m.true):
            guard = lowering.guard_of(arm.guard)
            is_open = guard is not lowering.m.false and not isinstance(arm.structure, Closed)
            connections = _connections(lowering, arm.structure) if is_open else None
        if guard is not lowering.m.false:
            yield guard, connections
        if guard is lowering.m.true:
            return


def _connections(lowering: Lowering, structure: structures.Structure) -> Connections:
    arguments = {name: lowering.lower(each) for name, each in structure.arguments.items()}
    if isinstance(lowering, OpenLowering):
        takes_part = lowering.present if can_start(structure, lowering.system.variables) else lowering.continuing
        arguments["among"] = lowering.m.both(arguments.get("among", lowering.m.true), takes_part)
        if structure.is_drawn and not isinstance(structure, structures.RandomGroups | structures.Partners):
            return SeatedNetwork(lowering, structure, arguments)
    return STRUCTURES[type(structure)](lowering, structure, arguments)
