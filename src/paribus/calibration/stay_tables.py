"""The noise of every stay in a factual run, gathered from a plan that keeps only each person's latest."""

import numpy as np

from ..engine.runtime.batch import Batch
from ..engine.transitions.machines import recurring_levels
from ..engine.transitions.stay_noise import STAY_NUMBER, Stay
from ..language import System
from ..language.nodes import Transitions

__all__ = ["StayTables"]


class StayTables:
    """Each of `tables` is laid out as (person, number of the stay), with NaN for a stay that never was."""

    def __init__(self, system: System) -> None:
        self.tables: dict[object, np.ndarray] = {}
        machines = [each.step for each in system.variables.values() if isinstance(each.step, Transitions)]
        self._recurring = {Stay(each.written, level) for each in machines for level in recurring_levels(each)}

    def keep(self, batch: Batch, is_last: bool) -> None:
        """Call it after each step. Only a state that people return to can have its noise overwritten."""
        for (stay, name), column in batch.plan.stay_noise.items():
            if name != STAY_NUMBER and stay in self._recurring:
                numbers = batch.view(batch.plan.stay_noise[stay, STAY_NUMBER]).ravel()
                self._put((stay, name), batch.view(column).ravel(), numbers)
            elif name != STAY_NUMBER and is_last:
                self.tables[stay, name] = batch.view(column).reshape(-1, 1).copy()

    def _put(self, key: object, values: np.ndarray, numbers: np.ndarray) -> None:
        (rows,) = (numbers > 0).nonzero()
        places = numbers[rows].astype(np.int64) - 1
        table = self.tables.get(key, np.empty((len(numbers), 0)))
        if (lacking := places.max(initial=0) + 1 - table.shape[1]) > 0:
            more = max(lacking, table.shape[1] // 2)
            table = self.tables[key] = np.pad(table, ((0, 0), (0, more)), constant_values=np.nan)
        table[rows, places] = values[rows]
