"""`whose=mother`: a network in which each person points at the one whom their reference names."""

import numpy as np

from ...kernels.contacts.adjacency import SPARE
from ...kernels.contacts.grouping import list_members
from ...language.domains import PERSON
from ...language.structures import Naming
from ..ir.memory import Slot
from ..ir.nodes import Node
from ..ir.sizes import ROWS
from ..lowering.lowering import Lowering
from ..lowering.places import places_of
from .connections import Connections
from .networks import Network

__all__ = ["naming"]


def naming(lowering: Lowering, expr: Naming, arguments: dict[str, Node]) -> Connections:
    """`among` says whose references count. Anyone who is present can be named."""
    m = lowering.m
    places = m.select(arguments.get("among", m.true), places_of(lowering, arguments["reference"], lowering), m.nan)
    return _Naming(lowering, places)


class _Naming(Network):
    extent = ROWS

    def __init__(self, lowering: Lowering, places: Node) -> None:
        super().__init__(lowering, ("naming", places), places.varying, lowering.present)
        self._places = places

    def list_edges(self, slots: list[Slot]) -> None:
        builder = self.lowering.builder
        places = builder.column(self._places, PERSON, np.float64)
        with builder.repeated_in_copies(self.varying):
            builder.host(_lists, places, fills=slots)


def _lists(places: np.ndarray) -> list[np.ndarray]:
    rows, names = places.size, (places >= 0).ravel()
    named = np.where(places >= 0, places + np.arange(0, rows, places.shape[1])[:, None], -1).ravel().astype(np.int32)
    starts, namers = np.empty(rows + 1, np.int32), np.empty(rows + SPARE, np.int32)
    list_members(starts, namers, np.append(named, np.int32(rows)), rows)
    firsts = np.zeros(rows + 1, np.int32)
    np.cumsum(names, out=firsts[1:])
    namers[starts[-1]] = most = np.diff(starts).max()
    return [firsts, np.append(named[names], np.full(SPARE, most)), starts, namers]
