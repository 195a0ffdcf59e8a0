"""Ordinary differential equations, as something to dock a model against."""

import math
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import ModelError, listing

__all__ = ["ODE"]

_MOST_EVALUATIONS = 1_000_000


@dataclass(frozen=True)
class ODE:
    """A system of ordinary differential equations, whose states are named after the model's series.

    Args:
        rates: `f(time, state, params)`, which gives a dict of each state's rate of change. `time` is `t * dt`.
        start: Each state's first value, or a function of the parameters that gives them.

    >>> decay = ODE(lambda time, y, p: {"x": -p["rate"] * y["x"]}, {"x": 8})
    >>> decay({"rate": np.log(2)}, np.arange(4.0))["x"].round(6).tolist()
    [8.0, 4.0, 2.0, 1.0]
    """

    rates: Callable[[float, dict[str, float], dict[str, Any]], Mapping[str, float]]
    start: Mapping[str, float] | Callable[[dict[str, Any]], Mapping[str, float]]

    def first(self, params: dict[str, Any]) -> dict[str, float]:
        return dict(self.start(params) if callable(self.start) else self.start)

    def __call__(self, params: dict[str, Any], times: np.ndarray) -> dict[str, np.ndarray]:
        """Each state at each of the times, in order. The start is at time 0."""
        from scipy.integrate import ODEintWarning, odeint

        first, calls = self.first(params), iter(range(_MOST_EVALUATIONS + 10 * len(times)))

        def slopes(time: float, values: np.ndarray) -> list[float]:
            try:
                rates = self.rates(time, dict(zip(first, values.tolist(), strict=True)), params)
            except (ArithmeticError, LookupError) as error:
                message = f"At time {time:.4g}, the ODE's rates raised {type(error).__name__}: {error}."
                raise ModelError(message, hint="Check the names that they read, and look for a blow-up.") from error
            if not isinstance(rates, Mapping) or rates.keys() != first.keys():
                raise ModelError(f"The ODE's rates must be a dict with the keys {listing(first)}, as its start is.")
            found = [rates[name] for name in first]
            if not math.isfinite(sum(found)) or next(calls, None) is None:
                raise ModelError(f"The ODE cannot be solved past time {time:.4g}.", hint="Look for a blow-up there.")
            return found

        start = np.array(list(first.values()), float)
        tolerance = 1e-11 * (np.abs(start).max(initial=0) or 1)
        asked, times = len(times), np.append([0.0] if times[0] else [], times)
        step = times[1] if len(times) > 1 else 0  # so that it cannot leap over a brief change in the rates
        limits = {"rtol": 1e-9, "atol": tolerance, "hmax": step, "mxstep": _MOST_EVALUATIONS, "tcrit": times[-1:]}
        with warnings.catch_warnings(action="ignore", category=ODEintWarning):
            solution, report = odeint(slopes, start, times, tfirst=True, full_output=True, **limits)
        if len(times) > 1 and report["message"] != "Integration successful.":
            raise ModelError(f"The ODE cannot be solved: {report['message']}", hint="Look for a blow-up.")
        return dict(zip(first, solution[-asked:].T, strict=True))
