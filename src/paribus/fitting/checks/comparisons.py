"""Means in the data and in each simulated data set, within groups of rows: by step, and by each parent."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...language import Expr, Kind, Role, System, Variable
from ...language.nodes import START, Transitions, reads
from ...plots.text import distinct_labels
from .attrition import Exits
from .courses import Courses

__all__ = ["EVERYONE", "RISK", "TIME", "comparisons"]

EVERYONE, TIME, RISK = "everyone", "t", "t, cumulative"

_MOST_PERIODS, _MOST_GROUPS, _MOST_VALUES = 30, 50, 10
_ROWS_IN_A_BIN = 100
_ROUNDING = 1e-12

Columns = dict[str, Any]


class _Groups(NamedTuple):
    """`codes` is each row's group, or -1. A group is `at` a number, and `within` is what still varies in one."""

    by: str
    codes: np.ndarray
    labels: Sequence[str]
    at: Any = np.nan
    within: np.ndarray | None = None


class _Rows(NamedTuple):
    """A series, `weighted` by its `weights`, which are 0 where it is not seen.

    `expected` is each real row's mean over its simulated counterparts, and `units` its independent unit.
    """

    weights: np.ndarray
    weighted: np.ndarray
    expected: np.ndarray
    units: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, weights: np.ndarray, units: np.ndarray) -> "_Rows":
        is_seen = np.isfinite(values)
        values, weights = np.where(is_seen, values, 0), weights * is_seen
        return cls(weights, weights * values, values[1:].sum(axis=0) / np.maximum(is_seen[1:].sum(axis=0), 1), units)


def comparisons(
    courses: Courses, system: System, name: str, series: Mapping[str, np.ndarray], exits: Exits
) -> Iterator[Columns]:
    """Of one variable's series. `se` is that of the gap, and `spread` that of a data set's mean under the model."""
    variable, present = courses.variables[name], courses.present
    if variable.role == Role.VARYING:
        steps = np.arange(present.shape[2])
        periods = steps * min(len(steps), _MOST_PERIODS) // len(steps)
        ends = [steps[periods == each][[0, -1]] for each in range(periods[-1] + 1)]
        labels = [f"{a}" if a == b else f"{a} to {b}" for a, b in ends]
        groups = [_Groups(TIME, periods[None, None], labels, np.mean(ends, axis=1))]
        weights, units = present * courses.weights, courses.units
        for level in series:
            if (name, level) in exits:
                yield {"level": level, **_risks(exits, exits[name, level], weights, [end for _, end in ends])}
    else:
        groups = [_Groups(EVERYONE, np.zeros((1, 1, 1), np.int64), [""])]
        step = np.full(present.shape[1], -1) if variable.role == Role.OUTCOME else present[0].argmax(axis=1)
        own = np.arange(len(step)), step
        weights, units = (present[:, *own] * courses.weights[own])[:, :, None], courses.units[own][:, None]
    groups += _by_parent(courses, system, variable, weights[0] > 0)
    for level, values in series.items():
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # a group may be empty
            rows = _Rows.of(values, weights, units)
            found = [_means(rows, each) for each in groups]
        yield from ({"level": level, **each} for each in found)


def _by_parent(courses: Courses, system: System, variable: Variable, rows: np.ndarray) -> Iterator[_Groups]:
    varies, steps = variable.role == Role.VARYING, np.arange(rows.shape[1])
    found: dict[tuple[str, int], np.ndarray] = {}
    for equation in variable.equations:
        applies = np.where(steps == 0, equation is variable.start, equation is variable.step)
        for parent in _parents(courses, system, variable.name, equation):
            found[parent] = found.get(parent, False) | applies
    for (name, lag), applies in found.items():
        values, label = courses.values[name], name
        values = values[:1] if courses.variables[name].role == Role.GIVEN else values
        if courses.variables[name].role == Role.VARYING:
            now = steps if varies else np.array([values.shape[2] - 1 if variable.role == Role.OUTCOME else 0])
            values = values[:, :, 0 * now if lag == START else np.maximum(now - lag, 0)]
            label += "[0]" if lag == START or not now.any() else f"[t-{lag}]" if lag else "[t]"
        if varies and not applies.all():
            values = np.where(applies, values, np.nan)
        if groups := _grouped(label, values, courses.variables[name], rows):
            yield groups


def _parents(courses: Courses, system: System, own: str, equation: Expr) -> list[tuple[str, int]]:
    """The nearest variables that are seen, each with its lag."""
    pending = [(own, 1)] * isinstance(equation, Transitions) + [(each.name, each.lag) for each in reads(equation)]
    passed = set()
    for name, lag in pending:
        if name not in courses.values and name not in passed:
            passed.add(name)
            for each in reads(*system.variables[name].equations):
                pending.append((each.name, START if START in (lag, each.lag) else lag + each.lag))
    seen = [
        (name, lag * (system.variables[name].role == Role.VARYING)) for name, lag in pending if name in courses.values
    ]
    return [each for each in dict.fromkeys(seen) if each != (own, 0)]


def _grouped(label: str, values: np.ndarray, parent: Variable, rows: np.ndarray) -> _Groups | None:
    """By the parent's levels or few values; or else in up to 10 bins of equal size."""
    seen = np.broadcast_to(values[0], rows.shape)[rows]
    distinct = np.unique(seen := seen[np.isfinite(seen)])
    is_category = parent.type.kind == Kind.CATEGORY
    if len(distinct) < 2 or (is_category and len(distinct) > _MOST_GROUPS):
        return None
    if is_category or len(distinct) <= _MOST_VALUES:
        codes = np.full(values.shape, -1, np.int8)
        for code, (value, slack) in enumerate(zip(distinct, _ROUNDING * np.abs(distinct), strict=True)):
            np.copyto(codes, code, where=(values >= value - slack) & (values <= value + slack))
        labels = [parent.type.levels[int(x)] for x in distinct] if is_category else distinct_labels(distinct, 4)
        return _Groups(label, codes, labels)
    bins = int(np.clip(len(seen) // _ROWS_IN_A_BIN, 3, _MOST_VALUES))
    edges = np.unique(np.quantile(seen, np.arange(1, bins) / bins, method="lower"))
    edges = edges[edges < distinct[-1]]
    codes, own = np.zeros(values.shape, np.int8), np.searchsorted(edges, seen)
    for edge in edges:
        codes += values > edge
    codes[~np.isfinite(values)] = -1
    lows, highs = np.append(distinct[0], distinct[np.searchsorted(distinct, edges) + 1]), np.append(edges, distinct[-1])
    labels = [" to ".join(distinct_labels(dict.fromkeys(each), 3)) for each in zip(lows, highs, strict=True)]
    centres = np.bincount(own, seen) / np.bincount(own)
    within = None if parent.role == Role.GIVEN else np.where(codes < 0, 0, values - centres.take(codes))
    return _Groups(label, codes, labels, centres, within)


def _means(rows: _Rows, groups: _Groups) -> Columns:
    sets, size = len(rows.weights), len(groups.labels)
    codes = np.broadcast_to(groups.codes, rows.weights.shape)
    every = (codes + (np.arange(sets) * (size + 1) + 1)[:, None, None]).ravel()

    def sums(x: np.ndarray) -> np.ndarray:
        return np.bincount(every, x.ravel(), sets * (size + 1)).reshape(sets, -1)[:, 1:]

    kept = (codes[0] >= 0) & (rows.weights[0] > 0)
    totals, cells, w = sums(rows.weights), codes[0][kept].astype(np.int64), rows.weights[0][kept]
    means, residuals = sums(rows.weighted) / totals, rows.weighted[0][kept] / w
    if (x := groups.within) is not None:  # at the data's mean of the parent, so that its shape in a bin does not count
        centres = sums(wx := rows.weights * x) / totals
        slopes = np.nansum((sums(rows.weighted * x) - totals * centres * means)[1:], axis=0)
        slopes = np.nan_to_num(slopes / np.nansum((sums(wx * x) - totals * centres**2)[1:], axis=0), posinf=0, neginf=0)
        means = means + slopes * (centres[0] - centres)
        residuals = residuals - slopes[cells] * np.broadcast_to(x[0], kept.shape)[kept]
    pairs, distinct = pd.factorize(rows.units[kept] * size + cells)
    variances = []
    for each in residuals, residuals - rows.expected[kept]:
        each = w * (each - (np.bincount(cells, w * each, size) / totals[0])[cells])
        variances.append(np.bincount(distinct % size, np.bincount(pairs, each) ** 2, size) / totals[0] ** 2)
    counts, replicates = np.bincount(distinct % size, minlength=size), np.isfinite(means[1:]).sum(axis=0)
    spread = np.nanstd(means[1:], axis=0, ddof=1)
    return {
        "by": groups.by,
        "group": list(groups.labels),
        "at": groups.at,
        "rows": np.bincount(cells, minlength=size),
        "observed": means[0],
        "model": np.nanmean(means[1:], axis=0),
        "spread": spread,
        # The model's own error is too small where clusters differ, and the data's where events are few.
        "se": np.sqrt(np.maximum(spread**2 * (1 + 1 / replicates), np.minimum(*variances) * counts / (counts - 1))),
        "freedom": np.minimum(counts, replicates) - 1,
    }


def _risks(exits: Exits, events: np.ndarray, weights: np.ndarray, steps: list[int]) -> Columns:
    """The cumulative incidence of an event that ends follow-up, by Aalen and Johansen's method."""
    at_risk = np.maximum(weights.sum(axis=1), 1e-300)
    hazards, of_any = (
        (weights * each).sum(axis=1) / at_risk for each in (events, np.any(list(exits.values()), axis=0))
    )
    hazards[:, 1:] *= np.cumprod(1 - of_any, axis=1)[:, :-1]
    risks = np.cumsum(hazards, axis=1)[:, steps]
    return {
        "by": RISK,
        "group": list(map(str, steps)),
        "at": steps,
        "rows": np.count_nonzero(weights[0], axis=0)[steps],
        "observed": risks[0],
        "model": risks[1:].mean(axis=0),
        "spread": risks[1:].std(axis=0, ddof=1),
        "se": np.nan,  # its hazards are tested
        "freedom": 0,
    }
