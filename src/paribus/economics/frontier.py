"""Which arms are worth choosing at some price, and the price at which each takes over."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

__all__ = ["Standing", "icer_interval", "standings"]

_PRICES_SCANNED = 32


class Standing(NamedTuple):
    status: str  # "frontier", "dominated" or "extended"
    versus: int | None = None  # the frontier's next cheaper arm


def standings(costs: np.ndarray, benefits: np.ndarray) -> list[Standing]:
    """An arm is dominated if another gives as much for no more, and `extended` if a mix of two others does better.

    >>> [each.status for each in standings(np.array([0, 9, 10, 11]), np.array([0, 1, 3, 2]))]
    ['frontier', 'extended', 'frontier', 'dominated']
    """

    def ratio(cheaper: int, dearer: int) -> float:
        return (costs[dearer] - costs[cheaper]) / (benefits[dearer] - benefits[cheaper])

    found = [Standing("dominated")] * len(costs)
    frontier: list[int] = []
    for arm in np.lexsort((-benefits, costs)).tolist():
        if frontier and benefits[arm] <= benefits[frontier[-1]]:
            continue
        while len(frontier) > 1 and ratio(frontier[-2], frontier[-1]) > ratio(frontier[-1], arm):
            found[frontier.pop()] = Standing("extended")
        found[arm] = Standing("frontier", frontier[-1] if frontier else None)
        frontier.append(arm)
    return found


def icer_interval(icer: float, gain: Callable[[float], tuple[float, float]]) -> tuple[float, float]:
    """The prices around a positive ICER at which the interval of the gain in net benefit holds zero.

    This is Fieller's interval. It is endless on a side where no price decides, as when the benefit may be nil.

    >>> [round(end, 6) for end in icer_interval(10, lambda price: (price - 12, 2 * price - 8))]
    [4.0, 12.0]
    """
    from scipy.optimize import brentq

    def end(side: int, sign: int) -> float:
        def decided(angle: float) -> float:  # an angle reaches every price in a finite range
            return -sign * gain(icer * math.tan(angle))[side]

        last = math.pi / 4
        if decided(last) <= 0:
            return icer
        for angle in np.linspace(last, sign * math.pi / 2, _PRICES_SCANNED)[1:].tolist():
            if decided(angle) < 0:
                return icer * math.tan(brentq(decided, last, angle))
            last = angle
        return sign * math.inf

    return end(1, -1), end(0, 1)
