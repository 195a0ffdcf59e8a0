"""Contacts along edges: the caller's (`Given`), or drawn ones."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from ...kernels.contacts import networks as kernels
from ...language import Expr
from ..data.adjacency import Adjacency
from ..ir.memory import Column, Scratch, Shape, Slot, new_mask
from ..ir.nodes import Node
from ..ir.stages import Arg, Reach
from ..lowering.lowering import Lowering
from .structure import ContactLists, Structure, is_count

if TYPE_CHECKING:
    from ..runtime.batch import Batch

__all__ = ["Network", "given_network"]


def given_network(plan: Lowering, expr: Expr, arguments: dict[str, Node]) -> Structure:
    layer, directed = expr.value.layer, arguments.get("directed") is plan.m.true

    def build(batch: "Batch") -> Adjacency:
        contacts = batch.setting.network(layer, directed)
        return Adjacency(contacts.outgoing, contacts.incoming)

    def weigh(batch: "Batch") -> np.ndarray:
        return batch.setting.network(layer, directed).weights(expr.span)

    return Network(plan, ("given", layer, directed), False, arguments.get("among"), build, list, weigh)


class Network(Structure):
    """The edges that `build(batch, *inputs)` gives for every row; or, if the caller's, for one replicate.

    Only the caller's have weights, which `weigh` gives.
    """

    def __init__(
        self,
        plan: Lowering,
        identity: object,
        varying: bool,
        among: Node | None,
        build: Callable[..., Adjacency],
        inputs: Callable[[], list[Column]],
        weigh: Callable[["Batch"], np.ndarray] | None = None,
    ) -> None:
        super().__init__(plan, identity, varying, among or plan.m.true)
        self._build, self._inputs, self._weigh = build, inputs, weigh

    def reduce(self, how: int, value: Node, with_self: bool) -> Column:
        builder, lists = self.plan.builder, self.lists()
        if is_count(how, value):
            counts, seen = Column("contact count", np.int32, True, True), new_mask("counted")
            builder.call(kernels.clear_counts, Arg.PART, counts, seen, self.varying, writes=[counts, seen])
            changes = Scratch("changes", np.int8, lambda shape: shape.threads * _stride(shape))
            arguments = Arg.PART, counts, seen, builder.mask(value), *lists.outgoing, changes, _stride
            builder.call(kernels.push_counts, *arguments, writes=[counts, seen, changes], reach=Reach.SHARED)
            builder.call(
                kernels.gather_changes, Arg.PART, counts, changes, _stride, *lists.outgoing, writes=[counts, changes]
            )
            return counts
        values = builder.column(value, personal=True, dtype=np.float64)
        stale = self.affected(builder.changed(values))
        out = Column("contact aggregate", np.float64, True, True, missing=True)
        pull = out, stale, values, *lists.incoming, Arg.LOW, Arg.HIGH, how
        builder.call(kernels.pull_values, *pull, writes=[out], reach=Reach.SHARED)
        return out

    def lists(self) -> ContactLists:
        return self.plan.builder.once(self.identity, self.varying, self._index)

    def weights(self) -> Slot | None:
        slot, weigh = Slot("weights"), self._weigh
        if not weigh:
            return None

        def make() -> Slot:
            with self.plan.builder.indexing(varying=False):
                self.plan.builder.host(lambda batch: batch.fill(slot, weigh(batch)), [], [slot])
            return slot

        return self.plan.builder.once(("weights", self.identity), False, make)

    def _index(self) -> ContactLists:
        inputs, size = self._inputs(), Arg.PEOPLE if self._weigh else Arg.ROWS
        slots = [Slot(f"{way} {part}") for way in ("outgoing", "incoming") for part in ("starts", "contacts")]

        def index(batch: "Batch") -> None:
            outgoing, incoming = self._build(batch, *map(batch.view, inputs))
            batch.fill_all(slots, (*outgoing, *incoming))

        with self.plan.builder.indexing(self.varying):
            self.plan.builder.host(index, inputs, slots)
        return ContactLists((*slots[:2], size), (*slots[2:], size))


def _stride(shape: Shape) -> int:
    return 64 * shape.words if 1 < shape.threads <= kernels.MOST_APART else 0
