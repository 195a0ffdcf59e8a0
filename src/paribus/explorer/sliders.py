"""A slider for each parameter: over its draws or its prior, or else over a round range about its value."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..errors import ModelError
from ..language import Kind, System
from ..language.dates import START_DATE
from ..language.declarations import is_setting
from ..reports.parameters import calendar_for, central_range
from ..uncertainty.priors import Prior

__all__ = ["round_up", "slider"]

_TAIL = 0.005  # of a prior with no end, on each side
_DAYS = 30  # on each side of a date with no prior


def slider(system: System, name: str, value: float, draws: np.ndarray | None = None) -> dict[str, Any]:
    """A `switch`, a `choice` of `levels`, a `number` to type, or a `range` from `low` to `high` by `step`.

    A parameter with draws has a range over them, and stays `drawn` until it is moved. A date is the days from its
    `origin`.
    """
    calendar = calendar_for(name, system)
    common = {"name": name, "value": value, "origin": calendar and str(calendar.origin)}
    if draws is None:
        return common | _control(system, name, value)
    low, high = float(draws.min()), float(draws.max())
    step = 1.0 if calendar or (draws == draws.round()).all() else _step(low, high if high > low else low + 1)
    ends = {"low": _on_a_step(math.ceil, low, step), "high": _on_a_step(math.floor, high, step)}
    return common | {"kind": "range", **ends, "step": step, "drawn": central_range(draws, calendar)}


def _control(system: System, name: str, value: float) -> dict[str, Any]:
    if is_setting(name) or (system.calendar and name == START_DATE):
        return {"kind": "number"}
    if system.variables[name].type.kind == Kind.TRUTH:
        return {"kind": "switch"}
    prior = _prior(system, name)
    if prior and prior.levels:
        return {"kind": "choice", "levels": sorted({*prior.levels, value})}
    if prior:
        shares = np.array([0.0, 1.0] if prior.family == "Uniform" else [_TAIL, 1 - _TAIL])
        low, high = prior.quantile(shares).tolist()
        is_whole = all(each.is_integer() for each in prior.quantile(np.array([0.137, 0.41, 0.93])).tolist())
    elif calendar_for(name, system):
        return {"kind": "range", "low": math.floor(value) - _DAYS, "high": math.ceil(value) + _DAYS, "step": 1}
    else:
        reach = 1.0 if 0.2 <= abs(value) < 1 or not value else round_up(2 * abs(value))
        low, high = (-reach, 0.0) if value < 0 else (0.0, reach)
        is_whole = value.is_integer() and abs(value) >= 4
    low, high = min(low, value), max(high, value)
    step = max(float(is_whole or bool(calendar_for(name, system))), _step(low, high))
    if not prior or prior.family != "Uniform":
        low, high = _on_a_step(math.ceil, low, step), _on_a_step(math.floor, high, step)
    return {"kind": "range", "low": min(low, value), "high": max(high, value), "step": step}


def _step(low: float, high: float) -> float:
    return 10.0 ** math.floor(math.log10((high - low) / 100))


def _on_a_step(rounding: Callable[[float], int], value: float, step: float) -> float:
    return float(f"{rounding(value / step) * step:.12g}")


def _prior(system: System, name: str) -> Prior | None:
    try:
        return Prior.of(name, system.priors[name]) if name in system.priors else None
    except ModelError:  # it cannot be swept, but the model still runs
        return None


def round_up(size: float) -> float:
    """To 1, 2 or 5 times a power of ten.

    >>> round_up(0.06), round_up(32), round_up(2)
    (0.1, 50.0, 2.0)
    """
    power = math.floor(math.log10(size := min(max(size, 1e-300), 1e300)))
    return next(each for first in (1, 2, 5, 10) if (each := float(f"{first}e{power}")) >= size)
