"""The prices of a unit of benefit at which arms are compared."""

import itertools
import math
from collections.abc import Iterable
from numbers import Real
from typing import Any

import numpy as np

from ..errors import ModelError
from .frontier import standings

__all__ = ["checked_thresholds", "usual_thresholds"]

_MOST_THRESHOLDS = 10_000
_USUAL_STEPS = 40


def checked_thresholds(given: Any) -> tuple[float, ...]:
    """From one number or several, in the order given."""
    many = isinstance(given, Iterable) and not isinstance(given, str | bytes) and getattr(given, "ndim", 1) > 0
    values = list(itertools.islice(given, _MOST_THRESHOLDS + 1)) if many else [given]
    hint = "Give what a unit of benefit is worth, as in `[20_000, 30_000]` or `range(0, 100_001, 5_000)`."
    if not 0 < len(values) <= _MOST_THRESHOLDS:
        raise ModelError(f"Give from 1 to {_MOST_THRESHOLDS:,} thresholds.", hint=hint)
    for each in values:
        if not isinstance(each, Real) or not 0 <= float(each) < math.inf:
            raise ModelError(f"A threshold must be a finite number, at least 0, but one is {each!r:.60}.", hint=hint)
    return tuple(dict.fromkeys(map(float, values)))


def usual_thresholds(draws: np.ndarray) -> tuple[float, ...]:
    """Round numbers from 0 to beyond every ICER, from costs and benefits by draw and arm.

    >>> usual_thresholds(np.array([[[0, 0], [9000, 0.1]]]))[::10]
    (0.0, 50000.0, 100000.0, 150000.0, 200000.0)
    """
    costs, benefits = draws.mean(axis=0).T
    steps = [(arm, each.versus) for arm, each in enumerate(standings(costs, benefits)) if each.versus is not None]
    icers = [(costs[arm] - costs[versus]) / (benefits[arm] - benefits[versus]) for arm, versus in steps]
    if icers:
        reach = max(2 * np.median(icers), 1.25 * max(icers))
    else:  # one arm dominates, so go to where the gaps in benefit weigh more than those in cost
        cost_gap, benefit_gap = np.ptp(draws, axis=1).mean(axis=0)
        reach = 2 * cost_gap / benefit_gap if cost_gap and benefit_gap else 1
    power = 10.0 ** math.floor(math.log10(reach / _USUAL_STEPS))
    step = next(each * power for each in (1, 2, 2.5, 5, 10) if each * power * _USUAL_STEPS >= reach * (1 - 1e-9))
    return tuple(float(f"{step * k:.12g}") for k in range(_USUAL_STEPS + 1))
