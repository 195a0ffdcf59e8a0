"""Simulated times are censored as the real ones were.

The time of censoring, or its log, is taken as linear in the variable's causes, such as the age at entry, plus a
residual of any distribution. Buckley and James's method fits that, since the event hides it for some.
"""

from collections.abc import Sequence

import numpy as np

from .courses import Courses

__all__ = ["censor"]

_ROUNDS, _ROWS_FOR_A_SLOPE = 20, 20


def censor(
    courses: Courses, name: str, is_bound: np.ndarray, causes: Sequence[str], random: np.random.Generator
) -> np.ndarray:
    """Cut a variable's simulated times short, and give whether each is complete. `is_bound` is of the real people.

    Each takes their real counterpart's residual; or if that was hidden, a later one from its Kaplan-Meier curve.
    """
    values = courses.values[name][:, :, 0]
    known = np.isfinite(values[0])
    columns = [each[:, :, 0] for cause in causes for each in courses.series(cause).values()]
    columns = [each for each in columns if np.isfinite(each[:, known]).all()]
    trend, times, in_logs = np.zeros(values.shape), values[0], False
    if 0 < len(columns) <= np.count_nonzero(is_bound & known) // _ROWS_FOR_A_SLOPE:
        design = np.column_stack([each[0, known] for each in columns])
        in_logs = times[known].min() > 0 and _suits_logs(times[known & is_bound], design[is_bound[known]])
        times = np.log(times) if in_logs else times
        slopes = _slopes(times[known], is_bound[known], design)
        trend += sum(slope * each for slope, each in zip(slopes, columns, strict=True))
    residuals = times - trend[0]
    ends, remaining = _kaplan_meier(residuals[known], is_bound[known])
    drawn = np.append(1, remaining)[np.searchsorted(ends, residuals)] * random.random(values[1:].shape)
    limits = trend[1:] + np.where(is_bound, residuals, np.append(ends, np.inf)[np.searchsorted(-remaining, -drawn)])
    limits = np.exp(limits) if in_logs else limits
    complete: np.ndarray = np.vstack([~is_bound, values[1:] <= limits]) + 0 * values
    np.minimum(values[1:], limits, out=values[1:])
    return complete[:, :, None]


def _suits_logs(times: np.ndarray, columns: np.ndarray) -> bool:
    """By Box and Cox's criterion."""
    both = _centred(np.column_stack([times, np.log(times) * np.exp(np.log(times).mean())]))
    plain, logs = (both - _centred(columns) @ (np.linalg.pinv(_centred(columns)) @ both)).std(axis=0)
    return bool(logs < plain)


def _centred(x: np.ndarray) -> np.ndarray:
    return x - x.mean(axis=0)


def _slopes(times: np.ndarray, is_bound: np.ndarray, columns: np.ndarray) -> np.ndarray:
    slopes = np.linalg.pinv(_centred(columns[is_bound])) @ times[is_bound]
    solving = np.linalg.pinv(_centred(columns))
    for _ in range(_ROUNDS):
        residuals = times - columns @ slopes
        ends, remaining = _kaplan_meier(residuals, is_bound | (residuals == residuals.max()))
        before = np.append(1, remaining[:-1])
        later = np.cumsum(((before - remaining) * ends)[::-1])[::-1] / before  # the mean from each end on
        slopes = slopes + solving @ np.where(is_bound, residuals, later[np.searchsorted(ends, residuals)])
    return slopes


def _kaplan_meier(times: np.ndarray, is_bound: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The times of censoring, and the share that is still uncensored after each."""
    ends, counts = np.unique(times[is_bound], return_counts=True)
    at_risk = len(times) - np.searchsorted(np.sort(times), ends, side="right") + counts
    return ends, np.cumprod(1 - counts / at_risk)
