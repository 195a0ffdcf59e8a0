"""Contacts along edges: the caller's (`Given`), or drawn ones."""

from abc import abstractmethod

import numpy as np

from ...errors import Span
from ...kernels.contacts import networks as kernels
from ...language import structures
from ...language.domains import PERSON
from ..data.contacts import Contacts
from ..ir.arguments import Arg, GivenNetwork
from ..ir.memory import Column, Scratch, Slot, new_mask
from ..ir.nodes import Node
from ..ir.sizes import PEOPLE, THREADS, WORDS, Formula, Size
from ..ir.stages import Reach
from ..lowering.lowering import Lowering
from .connections import Connections, ContactLists, is_count

__all__ = ["Network", "given_network"]


def given_network(lowering: Lowering, expr: structures.GivenNetwork, arguments: dict[str, Node]) -> Connections:
    source = GivenNetwork(expr.layer, expr.directed)
    m, among = lowering.m, arguments.get("among", lowering.m.true)
    if lowering.present is not m.true:  # a newcomer has none of the edges of whoever had their row
        among = m.both(m.equal(lowering.entered, 0), among)
    return _Given(lowering, source, expr.span, among)


class Network(Connections):
    """Contacts that are listed edge by edge."""

    extent: Size  # of the lists: all of a batch's rows, or one replicate's if they share the edges

    @abstractmethod
    def list_edges(self, slots: list[Slot]) -> None:
        """Add the stages that fill the slots with the arrays of an `Adjacency`."""

    def reduce(self, how: int, value: Node, with_self: bool) -> Column:
        builder, lists = self.lowering.builder, self.lists()
        if is_count(how, value):
            counts, seen = Column("contact count", np.int32, PERSON, varying=True), new_mask("counted")
            builder.call(kernels.clear_counts, Arg.PART, counts, seen, self.varying, writes=[counts, seen])
            stride = Formula(_stride, WORDS, THREADS)
            changes = Scratch("changes", np.int8, THREADS * stride)
            arguments = Arg.PART, counts, seen, builder.mask(value), *lists.outgoing, changes, stride
            builder.call(kernels.push_counts, *arguments, writes=[counts, seen, changes], reach=Reach.SHARED)
            builder.call(
                kernels.gather_changes, Arg.PART, counts, changes, stride, *lists.outgoing, writes=[counts, changes]
            )
            return counts
        values = builder.column(value, PERSON, np.float64)
        stale = self.affected(builder.changed(values))
        out = Column("contact aggregate", np.float64, PERSON, varying=True, missing=True)
        pull = out, stale, values, *lists.incoming, Arg.LOW, Arg.HIGH, how
        builder.call(kernels.pull_values, *pull, writes=[out], reach=Reach.SHARED)
        return out

    def lists(self) -> ContactLists:
        return self.lowering.builder.once(self.identity, self.varying, self._index)

    def _index(self) -> ContactLists:
        slots = [Slot(f"{way} {part}") for way in ("outgoing", "incoming") for part in ("starts", "contacts")]
        self.list_edges(slots)
        return ContactLists((*slots[:2], self.extent), (*slots[2:], self.extent))


class _Given(Network):
    """The caller's edges. Only these have weights."""

    extent = PEOPLE

    def __init__(self, lowering: Lowering, source: GivenNetwork, span: Span, among: Node) -> None:
        super().__init__(lowering, ("given", source), False, among)
        self._source, self._span = source, span

    def list_edges(self, slots: list[Slot]) -> None:
        with self.lowering.builder.repeated_in_copies(varying=False):
            self.lowering.builder.host(_given_lists, self._source, PEOPLE, fills=slots)

    def weights(self) -> Slot:
        builder = self.lowering.builder
        return builder.tables(("weights", self.identity), ["weights"], _given_weights, self._source, self._span)[0]


def _given_lists(contacts: Contacts, rows: int) -> list[np.ndarray]:
    """Any rows beyond the population's have no contacts."""
    arrays = []
    for starts, listed in contacts.outgoing, contacts.incoming:
        spare = rows + 1 - len(starts)
        arrays += [np.pad(starts, (0, spare), "edge") if spare else starts, listed]
    return arrays


def _given_weights(contacts: Contacts, asker: Span) -> list[np.ndarray]:
    return [contacts.weights(asker)]


def _stride(words: int, threads: int) -> int:
    """Between the threads' tallies of changes; 0 if they keep none."""
    return 64 * words if 1 < threads <= kernels.MOST_OWN_TALLIES else 0
