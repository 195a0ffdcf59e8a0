"""`Partners`: contacts along the partnerships that hold at a step. `engine.partners` forms and ends them."""

import numpy as np

from ...kernels.contacts.adjacency import SPARE
from ...kernels.partners import table as kernels
from ...language import structures
from ...language.domains import PERSON, POPULATION
from ...language.nodes import Read
from ..data.edges import EdgeColumn
from ..ir.arguments import Arg
from ..ir.memory import Column, Ledger, Slot
from ..ir.nodes import Node
from ..ir.sizes import PEOPLE, REPLICATES, ROWS
from ..ir.stages import Reach
from ..lowering.lowering import Lowering
from .connections import Connections, is_count
from .networks import Network

__all__ = ["ledger_of", "partners"]


def partners(lowering: Lowering, expr: structures.Partners, arguments: dict[str, Node]) -> Connections:
    assert isinstance(expr.step, Read)
    return _Partners(lowering, ledger_of(lowering, expr.step.name), arguments["step"])


def ledger_of(lowering: Lowering, name: str) -> Ledger:
    """The table of the partnerships that a hidden variable forms."""
    ledger: Ledger = lowering.builder.once(("partnerships", name), False, lambda: Ledger(name))
    return ledger


class _Partners(Network):
    extent = ROWS

    def __init__(self, lowering: Lowering, ledger: Ledger, step: Node) -> None:
        super().__init__(lowering, (ledger, step), True, lowering.m.true)
        self._ledger, self._step = ledger, step

    def reduce(self, how: int, value: Node, with_self: bool) -> Column:
        builder, values = self.lowering.builder, self.lowering.builder.column(value, PERSON, self._dtype(how, value))
        out = Column("partners' aggregate", np.float64, PERSON, varying=True, missing=not is_count(how, value))
        arguments = Arg.PART, out, values, self._ledger, self._steps(), REPLICATES, how
        builder.call(kernels.over_partners.of(values.dtype), *arguments, writes=[out], reach=Reach.SERIAL)
        return out

    def list_edges(self, slots: list[Slot]) -> None:
        arguments = self._ledger, self._steps(), PEOPLE, self.lowering.dt.extra
        self.lowering.builder.host(_lists, *arguments, fills=[*slots, self._ages()])

    def edge_values(self, column: EdgeColumn) -> Slot | None:
        return self._ages() if column.name == "duration" else None

    def _ages(self) -> Slot:
        slot: Slot = self.lowering.builder.once(("ages", self.identity), True, lambda: Slot("ages"))
        return slot

    def _steps(self) -> Column:
        return self.lowering.builder.column(self._step, POPULATION, np.float64)

    @staticmethod
    def _dtype(how: int, value: Node) -> type:
        return np.int8 if is_count(how, value) else np.float64


def _lists(table: np.ndarray, steps: np.ndarray, people: int, dt: float) -> list[np.ndarray]:
    room = 2 * int(table[:, 0, kernels.LENGTH].sum()) + SPARE
    starts, contacts, ages = np.zeros(people * len(table) + 2, np.int32), np.empty(room, np.int32), np.zeros(room)
    kernels.list_partners(starts, contacts, ages, table, steps, people, len(table))
    return [starts[:-1], contacts, starts[:-1], contacts, ages * dt]
