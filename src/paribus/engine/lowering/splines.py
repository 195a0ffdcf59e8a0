"""The natural cubic spline through some points."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from ...distributions.operations import Operations, Value

__all__ = ["natural_spline"]


def natural_spline(m: Operations, x: Value, knots: Sequence[float], values: Sequence[Value]) -> Value:
    """A sum of what each piece adds as far as `x`, so that no large cubes cancel. It is straight beyond the ends."""
    widths = np.diff(knots)
    chords = np.diff(np.eye(len(knots)), axis=0) / widths[:, None]  # like all below, as weights of the values
    bends = np.zeros((len(knots), len(knots)))
    inner = np.diag(2 * (widths[:-1] + widths[1:])) + (np.diag(widths[1:], 1) + np.diag(widths[1:], -1))[:-1, :-1]
    bends[1:-1] = np.linalg.solve(inner, 6 * np.diff(chords, axis=0))
    slopes = chords - widths[:, None] * (2 * bends[:-1] + bends[1:]) / 6

    def combined(weights: np.ndarray) -> Value:
        return reduce(m.add, [m.multiply(each, float(weight)) for each, weight in zip(values, weights, strict=True)])

    total = values[0] + combined(slopes[0]) * m.minimum(x - knots[0], 0.0)
    for at, width in enumerate(widths.tolist()):
        along = m.minimum(m.maximum(x - knots[at], 0.0), width)
        cubic, square = combined((bends[at + 1] - bends[at]) / (6 * width)), combined(bends[at] / 2)
        total = total + ((cubic * along + square) * along + combined(slopes[at])) * along
    return total + combined(chords[-1] + widths[-1] * bends[-2] / 6) * m.maximum(x - knots[-1], 0.0)
