"""What a past recalls of its factual run, in a plan."""

import numpy as np

from ...language.domains import Domain
from ..data.past import PAST, Past
from ..data.supplied import Supplied
from ..ir.arguments import Arg
from ..ir.memory import Column
from ..ir.nodes import Node
from ..lowering.lowering import Lowering

__all__ = ["recalled"]


def recalled(lowering: Lowering, key: object, domain: Domain, place: Node) -> Node:
    """Each row's value at a place, from 0, among those that `Past.recalled` has under `key`; else missing."""
    m, builder = lowering.m, lowering.builder
    which = [builder.column(lowering.provided(name)) for name in (PAST, Supplied.FUTURE_REPLICATE)]
    (table,) = builder.tables(("recalled", key), ["recalled"], _table, Arg.PAST, key, *which)
    width = m.make("look_up", 0, extra=table)
    cell = m.select(m.holds(m.less(place, width)), 1 + _row(lowering, domain) * width + place, m.nan)
    return m.make("look_up", cell, extra=table)


def _table(past: Past, key: object, pasts: np.ndarray, futures: np.ndarray) -> list[np.ndarray]:
    """For the kernel `look_up`: what a missing index reads, the places in a row, and then the rows."""
    values = past.recalled(pasts[:, 0].astype(np.int64), futures[:, 0].astype(np.int64)).get(key, np.empty((0, 0)))
    return [np.concatenate([[np.nan, values.shape[1]], values.ravel()])]


def _row(lowering: Lowering, domain: Domain) -> Node:
    def make() -> Column:
        column = Column("row", np.float64, domain, varying=False)
        with lowering.builder.repeated_in_copies(varying=False):
            lowering.builder.host(_number_rows, column, writes=[column])
        return column

    return lowering.m.load(lowering.builder.once(("row", domain), False, make))


def _number_rows(column: np.ndarray) -> None:
    column[:] = np.arange(column.size).reshape(column.shape)
