"""A caller's table as the values of a draw: `given incomes[row]`, then `income ~ Empirical(incomes)`."""

from dataclasses import dataclass

import numpy as np

from ...distributions.empirical import Tabulate
from ...errors import DataError
from ...language.nodes import Sample
from ..data.inputs import Input
from ..data.keys import digest
from ..ir.arguments import GivenTable
from ..ir.memory import Slot
from ..ir.nodes import Node
from ..lowering.lowering import Lowering

__all__ = ["lower_sample"]


def lower_sample(lowering: Lowering, expr: Sample) -> Node:
    """A node that leads `Empirical` to the tables. Its own value only tells one sample from another."""
    return lowering.m.apply(_Sample(lowering, tuple(table.name for table in (expr.values, expr.weights) if table)), 0)


@dataclass(frozen=True)
class _Sample:
    lowering: Lowering
    names: tuple[str, ...]  # of the input of values, and of any of weights

    def __call__(self, _: np.ndarray) -> float:
        return float(digest(" ".join(self.names)))

    def table(self, tabulate: Tabulate) -> Slot:
        inputs = [GivenTable(name) for name in self.names]
        return self.lowering.builder.tables((self, tabulate), self.names[:1], _tabulated, tabulate, inputs, self.names)[
            0
        ]


def _tabulated(tabulate: Tabulate, inputs: list[Input], names: tuple[str, ...]) -> list[np.ndarray]:
    return inputs[0].remembered((tabulate, *inputs[1:]), lambda: [tabulate(*_values_and_weights(inputs, names))])


def _values_and_weights(inputs: list[Input], names: tuple[str, ...]) -> tuple[np.ndarray, np.ndarray]:
    values = inputs[0].series()
    key = values.index.name
    for label in values.index[~np.isfinite(values)][:1]:
        message = f"The input `{names[0]}` has no finite value for {key} = {label}."
        raise DataError(message, hint="Fill it in, or remove the row.")
    if values.empty:
        raise DataError(f"The input `{names[0]}` has no values to draw from.", hint="Give it at least one row.")
    if len(inputs) == 1:
        return values.to_numpy(), np.ones(len(values))
    weights = inputs[1].series().reindex(values.index)
    for label in values.index[~(np.isfinite(weights) & (weights >= 0))][:1]:
        message = f"The input `{names[1]}` has no weight of zero or more for {key} = {label}."
        raise DataError(message, hint=f"Give one for each row of `{names[0]}`.")
    if not weights.any():
        raise DataError(f"Every weight in the input `{names[1]}` is zero.", hint="Some weight must be above zero.")
    return values.to_numpy(), (weights / weights.max() if weights.max() > 1e290 else weights).to_numpy()
