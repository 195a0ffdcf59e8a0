"""The operations that distributions are written in, so that one formula serves the engine and arrays.

The engine passes symbolic values and an `Operations` that builds its plan. `ARRAYS` computes at once.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import numpy as np

__all__ = ["ARRAYS", "Operations", "Rare", "Value", "completed"]

Value = Any  # a number, an array, or a node of the engine's plan


class Operations(Protocol):
    def __getattr__(self, name: str) -> Callable[..., Value]:
        """A lane kernel, or else a function of `scipy.special`, by its name."""

    def apply(self, function: Callable[..., Any], *arguments: Value) -> Value:
        """Any elementwise function of arrays."""

    def make(self, op: str, *arguments: Value, extra: Any = None) -> Value:
        """A lane kernel, with its table as `extra`."""

    def literal(self, value: Value) -> float | None:
        """The value, if the model's text gives it as a number, so that no run can change it."""


class _Arrays:
    select, both, at_most = staticmethod(np.where), staticmethod(np.logical_and), staticmethod(np.less_equal)

    def within(self, x: Value, low: Value, high: Value) -> Value:
        return np.logical_and(low <= x, x <= high)

    def __getattr__(self, name: str) -> Callable[..., Value]:
        if name.startswith("_"):
            raise AttributeError(name)
        if not (found := getattr(np, name, None)):
            from scipy import special

            found = getattr(special, name, None) or partial(self.make, name)
        return vars(self).setdefault(name, found)

    def make(self, op: str, *arguments: Value, extra: Any = None) -> Value:
        from ..kernels.maths.lanes import LANE_KERNELS, apply_kernel

        return apply_kernel(LANE_KERNELS[op], *arguments, table=extra)[()]

    def apply(self, function: Callable[..., Any], *arguments: Value) -> Value:
        return function(*np.broadcast_arrays(*(np.asarray(each, float) for each in arguments)))

    def literal(self, value: Value) -> None:
        return None


ARRAYS: Operations = _Arrays()


@dataclass(frozen=True)
class Rare:
    """A function of arrays, for the lanes in which its first argument is false. With none, it need not be called."""

    function: Callable[..., Any]

    def __call__(self, solved: np.ndarray, *arguments: np.ndarray) -> np.ndarray:
        if solved.all():
            return solved
        result, rows = np.zeros(solved.shape), solved == 0
        result[rows] = self.function(*(each[rows] for each in arguments))
        return result


def completed(m: Operations, found: Value, slow: Callable[..., Any], *arguments: Value) -> Value:
    """What a fast way has found, and `slow(*arguments)` wherever that is NaN."""
    solved = m.within(found, -np.inf, np.inf)
    return m.select(solved, found, m.apply(Rare(slow), solved, *arguments))
