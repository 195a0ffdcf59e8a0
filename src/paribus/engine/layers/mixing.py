"""`RandomMixing`: fresh, mutual partners at each step, drawn from everybody and then filtered."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ...distributions import Range
from ...errors import listing
from ...kernels.contacts import mixing as kernels
from ...kernels.contacts.networks import MOST_APART
from ...kernels.tape.reductions import MAX, MIN, SUM, identity
from ...language import Expr, Kind
from ...limits import require_memory
from ..data.adjacency import Edges, adjacency
from ..ir.failures import failure
from ..ir.memory import Column, Resource, Scratch, Slot
from ..ir.nodes import Node
from ..ir.stages import Arg, Check, Reach, Stream
from ..lowering.lowering import Lowering
from .structure import ContactLists, Structure, checked_column, is_count

if TYPE_CHECKING:
    from ..runtime.batch import Batch

__all__ = ["random_mixing"]

_CONTACTS = Range(0, 10_000, "between 0 and 10,000", "For contact with everybody, use `mean` over the population.")
_MOST_GROUPS = 1000
_UFUNCS = {SUM: np.add, MIN: np.minimum, MAX: np.maximum}


def random_mixing(plan: Lowering, expr: Expr, arguments: dict[str, Node]) -> Structure:
    return _Mixing(plan, expr, arguments)


class _Mixing(Structure):
    def __init__(self, plan: Lowering, expr: Expr, arguments: dict[str, Node]) -> None:
        self._written = dict(zip(expr.value.arguments, expr.args, strict=True))
        self._layer, self._moment = expr.value.layer, (arguments["step"], arguments["noise"])
        self._matrix = self._written["mixing"].value.name if "mixing" in self._written else None
        self._scale, self._by = arguments.get("contacts", plan.m.true), arguments.get("by", plan.m.false)
        self._grouping = "mixing", self._layer, self._matrix, self._scale, self._by
        super().__init__(plan, (*self._grouping, *self._moment), True, arguments.get("among", plan.m.true))

    def reduce(self, how: int, value: Node, with_self: bool) -> Column:
        m, builder = self.plan.m, self.plan.builder
        if is_count(how, value):
            return self._count(builder.mask(value))
        values = builder.column(value, True, np.float64)
        out = Column("partner aggregate", np.float64, True, True, missing=True)

        def combine(batch: "Batch", pairs: np.ndarray) -> None:
            batch.arrays[out].fill(identity(how))
            pairs.sort()  # so that a sum is taken in the same order whoever else is a source
            with np.errstate(invalid="ignore"):
                _UFUNCS[how].at(batch.arrays[out], pairs & 0xFFFFFFFF, batch.arrays[values][pairs >> 32])

        self._with_partners(builder.mask(m.negation(m.holds(m.equal(value, identity(how))))), combine, [values], [out])
        return out

    def lists(self) -> ContactLists:
        slots = [Slot("starts"), Slot("partners")]

        def fill(batch: "Batch", pairs: np.ndarray) -> None:
            lists = adjacency(Edges.of_packed(pairs), batch.shape.rows, True, keep_repeats=True)
            batch.fill_all(slots, lists.outgoing)

        def make() -> ContactLists:
            self._with_partners(self.plan.builder.mask(self.plan.m.true), fill, [], slots)
            return ContactLists((*slots, Arg.ROWS), (*slots, Arg.ROWS))

        return self.plan.builder.once(("lists", self.identity), True, make)

    def _count(self, sources: Scratch) -> Column:
        builder, out = self.plan.builder, Column("partner count", np.int32, True, True)
        tallies = Scratch("tallies", np.int32, lambda shape: 2 * shape.rows * min(shape.threads, MOST_APART))
        arguments = Arg.PART, tallies, sources, *self._dealt()[:3], Arg.REPLICATES
        builder.call(kernels.count_partners, *arguments, writes=[tallies], reach=Reach.SHARED)
        builder.call(kernels.add_tallies, Arg.PART, out, tallies, Arg.ROWS, writes=[out])
        return out

    def _with_partners(
        self,
        sources: Scratch,
        use: Callable[["Batch", np.ndarray], None],
        reads: Sequence[Resource],
        writes: Sequence[Resource],
    ) -> None:
        """Add the stage that hands `use` this step's meetings of the sources."""
        index, places = self._dealt(), Scratch("places", np.int32, lambda shape: shape.people + 1)

        def meet(batch: "Batch") -> None:
            scratch, marks = batch.arrays[places], batch.arrays[sources]
            *lists, means = (batch.arrays[each] for each in index)
            share = int(np.bitwise_count(marks.view(np.uint64)).sum()) / batch.shape.rows
            room, found = int(2.1 * share * means.sum()) + 1024, -1
            while found < 0:
                require_memory(20.0 * room, "One step's meetings", "Lower `contacts`, or `n`.")
                pairs = np.empty(room, np.int64)
                found, room = kernels.list_partners(pairs, room, scratch, marks, *lists, len(means)), 2 * room
            use(batch, pairs[:found])

        self.plan.builder.host(meet, [*index, sources, places, *reads], writes)

    def _dealt(self) -> list[Slot]:
        """The index, with this moment's meetings in its `blocks`, for the next stage to read."""
        builder = self.plan.builder
        blocks, *_, means = index = self._index()
        moment = [builder.column(each, False, np.float64) for each in self._moment]
        arguments = blocks, means, *moment, Arg.REPLICATES, Stream(f"contacts {self._layer}")
        builder.call(kernels.deal_meetings, *arguments, writes=[blocks], reach=Reach.SERIAL)
        return index

    def _index(self) -> list[Slot]:
        plan, builder, varying = self.plan, self.plan.builder, self._scale.varying or self._by.varying
        slots = [Slot(name) for name in ("blocks", "starts", "members", "expected meetings")]

        def make() -> list[Slot]:
            scale = checked_column(plan, self._scale, _CONTACTS, self._written.get("contacts"), "`contacts`")
            labels = builder.column(self._by, bool(self._matrix), np.float64)

            def fill(batch: "Batch") -> None:
                group, matrix = self._groups(batch, batch.view(labels))
                batch.fill_all(slots, _indexed(group, matrix * batch.view(scale)[:, :, None], batch))

            with builder.indexing(varying):
                builder.host(fill, [scale, labels], slots)
            return slots

        return builder.once(self._grouping, varying, make)

    def _groups(self, batch: "Batch", labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each person's row of the mixing matrix, or -1, and the matrix."""
        if not self._matrix:
            return np.zeros((len(labels), batch.shape.people), np.int16), np.ones((1, 1))
        by = self._written["by"]
        names, matrix = batch.setting.inputs[self._matrix].square(by.type.kind == Kind.CATEGORY, _MOST_GROUPS)
        codes = dict(zip(by.type.levels, self.plan.codes(by.type.levels), strict=True))
        known = pd.Index([codes.get(name, -1 - row) for row, name in enumerate(names)] if codes else names)
        group = known.astype(float).get_indexer(pd.Index(labels.ravel())).astype(np.int16).reshape(labels.shape)
        if (strays := (group < 0) & ~np.isnan(labels)).any():
            message = f"The mixing matrix `{self._matrix}` has no row for {{}}."
            check = Check(self._by, by.span, message, hint=f"Its rows are {listing(names)}.", codes=[codes])
            raise failure(batch, check, batch.step, int(strays.argmax()), True, [labels.flat[strays.argmax()]])
        return group, matrix


def _indexed(group: np.ndarray, contacts: np.ndarray, batch: "Batch") -> list[np.ndarray]:
    """`contacts[r, a, b]` is how many of group `b` someone in `a` meets. Meetings are mutual, so both sides count."""
    by_key, groups, (replicates, people) = batch.setting.population.by_key, contacts.shape[1], group.shape
    order = by_key[np.argsort(group[:, by_key], axis=1, kind="stable")] + people * np.arange(replicates)[:, None]
    members = order[group.ravel()[order] >= 0]
    cells = group.ravel()[members] + members // people * groups
    sizes = np.bincount(cells, minlength=replicates * groups)
    starts = np.r_[0, np.cumsum(sizes)]
    sizes = sizes.reshape(replicates, groups, 1)
    wanted = sizes * contacts * (sizes.swapaxes(1, 2) > 0)
    expected, own = (wanted + wanted.swapaxes(1, 2)) / 2, np.arange(groups)
    expected[:, own, own] *= (sizes / np.maximum(sizes - 1, 1) / 2)[:, :, 0]  # some meetings with oneself are lost
    blocks = np.zeros(2 * expected.size + 2, np.int64)
    blocks[0] = groups
    return [blocks, starts.astype(np.int32), members.astype(np.int32), expected]
