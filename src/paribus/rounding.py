"""When two numbers differ only by rounding, as `3 * 0.1` and `0.3` do. Kernels compile these same functions."""

import math

import numpy as np

__all__ = ["MOST_LEEWAY", "ROUNDING", "divmod_but_for_rounding", "into_range", "leeway", "nearly_whole"]

ROUNDING = 1e-11  # of a number's size: more than an age gathers in a century of daily steps
MOST_LEEWAY = 1e-4  # so that long ids, large counts and sums of money stay distinct


def leeway(x: float) -> float:
    """How far a number may lie from `x` and still count as `x`. Zero has none, so tiny numbers stay distinct."""
    return min(abs(x) * ROUNDING, MOST_LEEWAY)


def nearly_whole(x: float) -> float:
    """The whole number that `x` is but for rounding, or else `x`.

    >>> float(nearly_whole(0.57 * 100)), float(nearly_whole(56.9))
    (57.0, 56.9)
    """
    whole = np.rint(x)
    return whole if abs(x - whole) <= leeway(whole) else x


def into_range(x: float, low: float, high: float) -> float:
    """The end of a range that `x` has passed only by rounding, or else `x`. For ends such as 0 and 1."""
    return low if (low - ROUNDING <= x) & (x < low) else high if (high < x) & (x <= high + ROUNDING) else x


def divmod_but_for_rounding(a: float, b: float) -> tuple[float, float]:
    """The language's `a // b` and `a % b`, for finite numbers.

    >>> divmod_but_for_rounding(0.3, 0.1)
    (3.0, 0.0)
    """
    divides = abs(math.remainder(a, b)) <= min(leeway(a), MOST_LEEWAY * abs(b))
    return (float(round(a / b)), 0.0) if divides else divmod(a, b)
