"""Unordered categories, drawn by a race of exponentials so that the order of the levels means nothing."""

import math
import sys
from collections.abc import Sequence
from functools import reduce

from .base import PROBABILITY, Range
from .operations import Operations, Value

__all__ = ["CATEGORICALS", "Categorical", "first_smallest"]

_SLACK = 1e-6


class Categorical:
    """Levels with the probabilities given."""

    weight = PROBABILITY

    def probabilities(self, m: Operations, weights: Sequence[Value]) -> Sequence[Value]:
        return [self.weight.tidied(m, each) for each in weights]

    def relations(self, m: Operations, *weights: Value) -> dict[str, Value]:
        return {"the probabilities must sum to 1": m.within(reduce(m.add, weights), 1 - _SLACK, 1 + _SLACK)}

    def draw(self, m: Operations, noise: Sequence[Value], weights: Sequence[Value], levels: Sequence[Value]) -> Value:
        """The level whose exponential, over its weight, is least. `noise` has a uniform for each level."""
        times = [m.race_time(*pair) for pair in zip(noise, self.slowness(m, weights), strict=True)]
        return first_smallest(m, times, levels)[1]

    def slowness(self, m: Operations, weights: Sequence[Value]) -> list[Value]:
        """The mean of each level's time."""
        return [m.divide(1.0, m.absolute(weight)) for weight in weights]  # -0.0 is a legal probability


class Softmax(Categorical):
    """Levels with probabilities in proportion to the exponentials of the scores given."""

    weight = Range(-math.inf, sys.float_info.max, "a number below infinity")

    def probabilities(self, m: Operations, weights: Sequence[Value]) -> Sequence[Value]:
        top = reduce(m.maximum, weights)
        odds = [m.exp(weight - top) for weight in weights]
        total = reduce(m.add, odds)
        return [each / total for each in odds]

    def relations(self, m: Operations, *weights: Value) -> dict[str, Value]:
        return {"some score must be finite": m.less(-math.inf, reduce(m.maximum, weights))}

    def slowness(self, m: Operations, weights: Sequence[Value]) -> list[Value]:
        top = reduce(m.maximum, weights)
        return [m.exp(top - weight) for weight in weights]


CATEGORICALS = {"Categorical": Categorical(), "Softmax": Softmax()}


def first_smallest(m: Operations, times: Sequence[Value], labels: Sequence[Value]) -> tuple[Value, Value]:
    """The least of `times`, and its label."""
    least, winner = times[0], labels[0]
    for time, label in zip(times[1:], labels[1:], strict=True):
        least, winner = m.minimum(time, least), m.select(m.less(time, least), label, winner)
    return least, winner
