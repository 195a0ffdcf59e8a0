"""Elementwise nodes, computed on a caller's arrays by the engine's own loops."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import numpy as np

from ...language import PERSON
from ..data.population import Population
from ..data.setting import Setting
from ..ir.memory import Column
from ..ir.nodes import Node
from ..ir.stages import Store
from ..lowering.builder import Builder
from ..planner.plan import Plan, finish
from .batch import Batch

__all__ = ["Calculator"]


class Calculator:
    """Computes `outputs` from the columns that they load. Several threads may use it at once.

    A replicate is a set of values for all the inputs. What reads only the population's columns is computed once
    for each, and the rest by tiles.
    """

    def __init__(self, outputs: Sequence[Node]) -> None:
        columns = {each: Column("result", np.float64, PERSON, varying=True) for each in outputs}
        builder = Builder()
        builder.loop([Store(column, node) for node, column in columns.items()])
        self._outputs, self._plan = [columns[each] for each in outputs], Plan(horizon=0)
        self._used = finish(self._plan, builder.agenda, self._outputs)
        self._idle: dict[tuple[int, int], list[Batch]] = {}

    @contextmanager
    def results(self, inputs: Mapping[Column, np.ndarray], replicates: int, rows: int) -> Iterator[list[np.ndarray]]:
        """Each output by replicate and row, until the block ends. The inputs are broadcast to that shape."""
        room = rows + -rows % max(64, 2 ** rows.bit_length() // 64)  # nearly equal lengths share a batch
        idle = self._idle.setdefault((replicates, room), [])
        try:
            batch = idle.pop()
        except IndexError:
            batch = Batch(self._plan, Setting.bare(Population(room), replicates), replicates)
        for column, values in inputs.items():
            if column in self._used:
                batch.view(column)[:, :rows] = values
        batch.start()
        views = {each: batch.view(each)[:, :rows] for each in self._outputs}
        yield [views[each] for each in self._outputs]
        idle.append(batch)
