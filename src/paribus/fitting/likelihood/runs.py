"""Things that lie in order of their groups: the rows of each person, or the people of each school."""

import numpy as np

from .marginal import ranges

__all__ = ["Runs"]


class Runs:
    """`counts` has the number in each group. Its methods work along an array's last axis."""

    def __init__(self, counts: np.ndarray) -> None:
        self.counts, self._starts = counts, np.cumsum(counts) - counts

    def summed(self, values: np.ndarray) -> np.ndarray:
        if self.counts.all():
            return np.add.reduceat(values, self._starts, axis=-1)
        total, filled = np.zeros((*values.shape[:-1], len(self.counts))), np.flatnonzero(self.counts)
        total[..., filled] = np.add.reduceat(values, self._starts[filled], axis=-1)
        return total

    def repeated(self, values: np.ndarray) -> np.ndarray:
        return np.repeat(values, self.counts, axis=-1)

    def subset(self, groups: slice | np.ndarray) -> tuple["Runs", slice | np.ndarray]:
        """Those of some groups, and their positions."""
        starts, counts = self._starts[groups], self.counts[groups]
        if isinstance(groups, slice) and len(starts):
            return Runs(counts), slice(starts[0], starts[-1] + counts[-1])
        return Runs(counts), ranges(starts, starts + counts)
