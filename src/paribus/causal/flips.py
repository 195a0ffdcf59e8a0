"""People chosen at random to have their treatment flipped, whose changes then stand for everyone's."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from ..model import Model
from .worlds import unused_name

__all__ = ["Flips", "GroupFlips", "NestedFlips"]

_SIZES = 512, 64, 8  # of the nested sets; everyone in the last is also flipped alone
_LEAST_PEOPLE_PER_FLIP = 8


class Flips(Protocol):
    lines: str  # that define `mark`, which is 0 for those not chosen
    mark: str
    conditions: Sequence[str]  # who is flipped in each run
    words: str

    def add_changes(
        self, values: np.ndarray, marks: np.ndarray, natural: np.ndarray, flipped: Sequence[np.ndarray]
    ) -> np.ndarray | float:
        """Add to `values` what has the mean of each person's change when flipped alone; and give `Tally.grain`."""


class GroupFlips(Flips):
    """One person in each group, which is exact if the treatment reaches nobody outside it."""

    def __init__(self, model: Model, layer: str) -> None:
        draw, self.mark = (unused_name(model, each) for each in ("flip_draw", "flip_weight"))
        chosen, size = f"{draw} >= max({draw}, per={layer}, default=0)", f"maximum(count(True, per={layer}), 1)"
        self.lines = f"{draw} ~ Uniform(0, 1)\n{self.mark} = ({chosen}) * {size}"
        self.conditions, self.words = [f"{self.mark} > 0"], f"flipping one person in each group of `{layer}`"

    def add_changes(
        self, values: np.ndarray, marks: np.ndarray, natural: np.ndarray, flipped: Sequence[np.ndarray]
    ) -> float:
        with np.errstate(invalid="ignore"):  # of those not counted
            values += np.where(marks > 0, marks * np.subtract(flipped[0], natural, dtype=float), 0)
        return 0.0


class NestedFlips(Flips):
    """Many people at once, fewer of those, and at last a few alone: a multilevel estimate.

    The first run gives the change, as others' flips disturb it. Each later one measures how much less they disturb
    it with fewer of them, so the sum has the mean of a flip alone, and most of the precision of many.
    """

    def __init__(self, model: Model, people: int) -> None:
        draw, self.mark = (unused_name(model, each) for each in ("flip_draw", "flip_place"))
        alone = min(_SIZES[-1], people)
        sizes = [size for size in _SIZES if people >= _LEAST_PEOPLE_PER_FLIP * max(size, _SIZES[1])]
        # The first and last place in each run's set, and how many people have a run at that level.
        self._sets = [*((1, size, size) for size in sizes), *((place, place, alone) for place in range(1, alone + 1))]
        most, rank = self._sets[0][2], unused_name(model, "flip_rank")
        self.lines = f"""{draw} ~ Uniform(0, 1)
{rank} = rank({draw} if {draw} < {(2 * most + 64) / people!r} else missing)  # only enough are sorted
{self.mark} = 0 if is_missing({rank}) or {rank} > {most} else {rank}"""
        self.conditions = [f"{first} <= {self.mark} <= {last}" for first, last, _ in self._sets]
        together = f"sets of {', '.join(map(str, sizes))} people together, and " * bool(sizes)
        self.words = f"flipping {together}{alone} people alone in each replicate"

    def add_changes(
        self, values: np.ndarray, marks: np.ndarray, natural: np.ndarray, flipped: Sequence[np.ndarray]
    ) -> np.ndarray | float:
        (replicates, people), chosen = values.shape, np.nonzero(marks)
        places, known = marks[chosen], natural[chosen].astype(float)
        for (first, last, size), outcomes in zip(self._sets, flipped, strict=True):
            now = np.where((first <= places) & (places <= last), outcomes[chosen], known)
            values[chosen] += (now - known) * (people / size)
            known = now
        if people <= _SIZES[-1]:
            return 0.0
        # A disturbance that touches few may miss all who were flipped alone. Take it to be as large as a change is.
        changes = np.abs(known - natural[chosen])
        totals, counts = (np.bincount(chosen[0], each, replicates) for each in (changes, changes > 0))
        return totals / np.maximum(counts, 1) * (people / _SIZES[-1])
