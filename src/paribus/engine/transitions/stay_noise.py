"""Where a stay's noise comes from: fresh keys as a rule, or a posterior's past.

A particle's copies redraw their thresholds and dwell times at the step of copying. Under an intervention a stay may
begin or end at other steps, and would then meet redraws that the data chose for another history. So the factual run
keeps, for each stay, the one uniform that has the same result as all its redraws, and every world is given those.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ...language.domains import PERSON
from ..constructs.draws import Noise
from ..constructs.recall import recalled
from ..data.supplied import Supplied
from ..ir.memory import Column
from ..ir.nodes import Node
from ..ir.stages import Phase, Store
from ..lowering.lowering import Lowering

__all__ = ["STAY_NUMBER", "KeptNoise", "RecalledNoise", "Stay", "StayNoise"]

STAY_NUMBER = "which of a person's stays it is"
_FIRST, _LAST = "the noise number on entry", "the noise number on leaving"
_BELOW_ONE = 1 - 2.0**-53


class Stay(NamedTuple):
    """The stays in one state. `variable` is as the model's text has it, and so the same in every world."""

    variable: str
    level: str


class StayNoise:
    """Fresh noise. `number` is always which of a person's stays in that state it is, from 1."""

    keeps = False

    def __init__(self, lowering: Lowering) -> None:
        self.lowering, self.m = lowering, lowering.m
        self.columns: dict[tuple[Stay, str], Column] = {}  # of whatever it keeps

    def of(self, stay: Stay, number: Node, fresh: Noise) -> Noise:
        return fresh

    def beginning(self, stay: Stay, number: Node, replicate: Column) -> list[Store]:
        """What more to do on entry for draws `per=episode`, which take the noise of `replicate`."""
        return []

    def entering(self, stay: Stay, number: Node) -> list[Store]:
        """What to keep of the noise that has been drawn for those who enter, since this was last called."""
        return []

    def renewing(self, stay: Stay, left: Mapping[str, Node]) -> list[Store]:
        """The same for a redraw, before it overwrites what is `left` of each stream's threshold."""
        return []


class KeptNoise(StayNoise):
    """Fresh noise, with a column for each stream of each person's latest stay in each state."""

    keeps = True

    def __init__(self, lowering: Lowering) -> None:
        super().__init__(lowering)
        self._drawn: list[tuple[str, Node, Node | None, Node]] = []

    def of(self, stay: Stay, number: Node, fresh: Noise) -> Noise:
        def noted(stream: str, uniform: Node, remaining: Node | None) -> Node:
            self._drawn.append((stream, uniform, remaining, self.lowering.guard))
            return uniform

        self._drawn = []
        return fresh._replace(through=noted)

    def entering(self, stay: Stay, number: Node) -> list[Store]:
        return self._stores(stay, {STAY_NUMBER: number, _LAST: self.lowering.noise_replicate}, {}, self.m.nan)

    def beginning(self, stay: Stay, number: Node, replicate: Column) -> list[Store]:
        values = {STAY_NUMBER: number, _FIRST: self.lowering.noise_replicate}
        return [Store(self._column(stay, name), value) for name, value in values.items()]

    def renewing(self, stay: Stay, left: Mapping[str, Node]) -> list[Store]:
        return self._stores(stay, {_LAST: self.lowering.noise_replicate}, left, None)

    def _stores(
        self, stay: Stay, values: dict[str, Node], left: Mapping[str, Node], unused: Node | None
    ) -> list[Store]:
        """`unused` is what a stream gets where no branch draws it; None leaves it as it was."""
        m = self.m
        for stream, uniform, remaining, applies in self._drawn:
            before = m.load(self._column(stay, stream))
            if stream in left:  # the chance of outlasting the hazard that has been spent
                remaining = (1 - before) * m.exp(left[stream])
            same = m.minimum(1 - remaining * (1 - uniform), _BELOW_ONE) if remaining else uniform
            values[stream] = m.select(applies, same, values.get(stream, unused or before))
        self._drawn = []
        return [Store(self._column(stay, name), value) for name, value in values.items()]

    def _column(self, stay: Stay, name: str) -> Column:
        if (stay, name) not in self.columns:
            column = self.columns[stay, name] = Column(name, np.float64, PERSON, varying=True, missing=True)
            with self.lowering.builder.during(Phase.START):
                self.lowering.builder.loop([Store(column, self.m.nan)])
        return self.columns[stay, name]


class RecalledNoise(StayNoise):
    """What `KeptNoise` kept. A stay that the factual run never reached takes the future's noise, at whatever step."""

    def of(self, stay: Stay, number: Node, fresh: Noise) -> Noise:
        def given(stream: str, uniform: Node, _: Node | None) -> Node:
            return self._recalled(stay, stream, number, uniform)

        return fresh._replace(replicate=self._recalled(stay, _LAST, number), through=given)

    def beginning(self, stay: Stay, number: Node, replicate: Column) -> list[Store]:
        return [Store(replicate, self._recalled(stay, _FIRST, number))]

    def _recalled(self, stay: Stay, name: str, number: Node, otherwise: Node | None = None) -> Node:
        value = recalled(self.lowering, (stay, name), PERSON, number - 1)
        otherwise = otherwise or self.lowering.provided(Supplied.FUTURE_REPLICATE)
        return self.m.select(self.m.is_missing(value), otherwise, value)
