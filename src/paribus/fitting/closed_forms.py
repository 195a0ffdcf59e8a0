"""Maxima that need no search: least squares, a share, and the ends of a uniform distribution."""

import math
from collections.abc import Sequence

import numpy as np

from ..distributions.operations import Value
from ..errors import DataError, ModelError
from ..numerics.newton import Climb, Ending, Point
from .likelihood import bare
from .objective import Objective, Part
from .symbols import Formula

__all__ = ["closed_form"]


def closed_form(objective: Objective, keys: Sequence[int]) -> Climb | None:
    """For one plain draw of the right kind, whose columns are known to be independent."""
    part, *others = objective.parts
    term, expr = part.term, part.term.equations[0].expr
    if expr.op != "draw" or not term.density.calls or len(term.equations) > 1:
        return None
    (call,), family, x = term.density.calls, expr.value.distribution, part.outcome
    plain = call.lower is None and call.upper is None and not term.counts["censored"]
    if family == "Uniform":
        alike = all(each.term.equations[0].expr.span == expr.span for each in others)  # such as steps 0 and 1 on
        if not plain or not alike or sum(_bare(each) is not None for each in call.arguments) != len(keys):
            raise ModelError("Only a bare `?` can be estimated as an end of `Uniform`.", expr.span, hint="Use `Beta`.")
        return _uniform(objective, call.arguments, keys)
    if others or not plain or not np.isfinite(x.sum()):
        return None
    if family == "Bernoulli" and _bare(call.arguments[0]) is not None and 0 < (p := float(x.mean())) < 1:
        value = len(x) * (p * math.log(p) + (1 - p) * math.log1p(-p))
        return _maximum(np.array([p]), value, np.array([[len(x) / p / (1 - p)]]))
    if family == "Normal" or (family == "LogNormal" and x.min() > 0):
        mean, sd = call.arguments
        return _least_squares(part, x if family == "Normal" else np.log(x), mean, sd, keys, family != "Normal")
    return None


def _least_squares(
    part: Part, y: np.ndarray, mean: Value, sd: Value, keys: Sequence[int], logged: bool
) -> Climb | None:
    spread = _bare(sd)
    if not (isinstance(mean, Formula) and mean.linear) or (spread is None and not (isinstance(sd, float) and sd > 0)):
        return None
    if spread in mean.linear.columns:
        return None
    places, design, offset = part.predictor_of(mean)
    design = design if design.shape[1] > 1 else np.repeat(design, len(y), axis=1)
    gram, estimates, residuals = design @ design.T, np.zeros(len(keys)), y - offset
    scale = np.sqrt(np.diag(gram))
    for _ in range(2):  # the second round mends what the normal equations lose to rounding
        change = np.linalg.solve(gram / scale / scale[:, None], design @ residuals / scale) / scale
        estimates[places] += change
        residuals -= change @ design
    n, squares, information = len(y), float(residuals @ residuals), np.zeros((len(keys), len(keys)))
    if spread is not None:
        at = keys.index(spread)
        if squares <= 1e-28 * float(y @ y):
            return Climb(Ending.EDGE, estimates, Point(math.inf, estimates, information), np.eye(len(keys))[at])
        sd = estimates[at] = math.sqrt(squares / n)
        information[at, at] = 2 * n / sd**2
    information[np.ix_(places, places)] = gram / sd**2
    value = -n * math.log(sd * math.sqrt(2 * math.pi)) - squares / (2 * sd**2) - (float(y.sum()) if logged else 0)
    return _maximum(estimates, value, information)


def _uniform(objective: Objective, ends: Sequence[Value], keys: Sequence[int]) -> Climb:
    """The least and the greatest value, with the standard errors of order statistics."""
    term, x = objective.parts[0].term, np.concatenate([part.outcome for part in objective.parts])
    seen = float(x.min()), float(x.max())
    low, high = (value if isinstance(end, Formula) else end for value, end in zip(seen, ends, strict=True))
    if np.ndim(low) or np.ndim(high) or not low <= seen[0] <= seen[1] <= high or not 0 < high - low < math.inf:
        message = f"`{term.label}` runs from {seen[0]:g} to {seen[1]:g} in the data, which gives it no such ends."
        raise DataError(message, *term.spans, hint="Write `Uniform(?, ?)`, or use another distribution.")
    n, estimates = len(x), {_bare(ends[0]): low, _bare(ends[1]): high}
    information = np.eye(len(keys)) * (n + 1) ** 2 * (n + 2) / n / (high - low) ** 2
    return _maximum(np.array([estimates[key] for key in keys]), -n * math.log(high - low), information)


def _bare(argument: Value) -> int | None:
    return bare(argument.linear) if isinstance(argument, Formula) else None


def _maximum(estimates: np.ndarray, value: float, information: np.ndarray) -> Climb:
    still = np.zeros(len(estimates))
    return Climb(Ending.MAXIMUM, estimates, Point(value, still, information), still)
