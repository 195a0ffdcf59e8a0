"""Simulated people are lost as the real ones were: to dropout, to blanks and to censoring.

Otherwise a right model would differ from its data wherever those who are seen are not like those who are not.
"""

from collections.abc import Iterator, Mapping

import numpy as np

from ...language import Kind, Role
from ...numerics.algebra import one_thread
from ...numerics.newton import Point, climb
from .courses import Courses

__all__ = ["Exits", "censor", "lose_people", "lose_values"]

Exits = dict[tuple[str, str], np.ndarray]  # by variable and level: the rows that have what nobody is seen after

_LEAST_EXITS = 3
_MOST_PREDICTORS, _MOST_PERIODS = 12, 30
_RIDGE = 1e-3


def lose_people(courses: Courses, random: np.random.Generator) -> Exits:
    """Each enters when their real counterpart did, and stays as often as real people with such values do."""
    present, exits = courses.present, Exits()
    at_risk, stays = present[0, :, :-1], present[0, :, 1:]
    entered = np.logical_or.accumulate(present[0], axis=1)
    present[1:] &= entered
    if not (at_risk & ~stays).any():
        return exits
    for name in (name for name, each in courses.variables.items() if each.role == Role.VARYING):
        for level, values in courses.series(name).items():
            has_it = at_risk & (values[0, :, :-1] == 1)
            is_event = np.isin(values[0][values[0] == values[0]], (0, 1)).all()
            if is_event and has_it.sum() >= _LEAST_EXITS and not stays[has_it].any():
                exits[name, level] = values == 1
    staying = ~np.any([np.zeros_like(present), *exits.values()], axis=0)[:, :, :-1]
    at_risk = at_risk & staying[0]
    if not stays[at_risk].all() and not np.ptp(courses.weights, axis=1).any():  # weights that vary may undo dropout
        features = [each[:, :, : at_risk.shape[1]] for each in _features(courses, list(courses.values))]
        staying[1:] &= _drawn_like(stays, at_risk, features, len(present) - 1, random) | ~entered[:, :-1]
    present[1:, :, 1:] &= np.logical_and.accumulate(staying[1:], axis=2)
    return exits


def lose_values(courses: Courses, random: np.random.Generator) -> None:
    """Blanks that the model does not itself make fall at random, given the variables that have none."""
    rows, blanks = {}, {}
    for name, values in courses.values.items():
        is_missing = np.isnan(values[1:])
        defined = ~is_missing.all(axis=(0, 1))
        rows[name] = (courses.present[0] if values.shape[2] > 1 else courses.present[0].any(axis=1)[:, None]) & defined
        if courses.variables[name].role == Role.OUTCOME:
            rows[name] = courses.present[0, :, -1:]
        if (blank := np.isnan(values[0]) & rows[name]).any():
            blanks[name] = None if is_missing[:, :, defined].any() else blank
    features = list(_features(courses, [name for name in courses.values if name not in blanks])) if blanks else []
    drawn: dict[bytes, np.ndarray] = {}  # so that variables which are blank together stay so
    for name, blank in blanks.items():
        if blank is None:
            continue
        if (key := blank.tobytes()) not in drawn:
            if blank.shape[1] > 1:
                own = features + [np.roll(each, 1, axis=2) for each in features if each.shape[2] > 1]
                for lagged in own[len(features) :]:
                    lagged[:, :, 0] = np.nan
            else:
                own = [each[:, :, [-1 if courses.variables[name].role == Role.OUTCOME else 0]] for each in features]
            drawn[key] = _drawn_like(blank, rows[name], own, len(courses.present) - 1, random)
        courses.values[name][1:][drawn[key]] = np.nan


def censor(courses: Courses, censored: Mapping[str, np.ndarray], random: np.random.Generator) -> dict[str, np.ndarray]:
    """Cut simulated times short, and give whether each time is complete. `censored` is true for the real bounds.

    A simulated person is censored when their real counterpart was; or if that one was not, at a later time from the
    Kaplan-Meier curve of censoring.
    """
    complete = {}
    for name, is_bound in censored.items():
        values = courses.values[name][:, :, 0]
        seen = values[0]
        ends, counts = np.unique(seen[is_bound & ~np.isnan(seen)], return_counts=True)
        ordered = np.sort(seen[~np.isnan(seen)])
        at_risk = len(ordered) - np.searchsorted(ordered, ends, side="right") + counts
        remaining = np.cumprod(1 - counts / at_risk)
        drawn = np.append(1, remaining)[np.searchsorted(ends, seen)] * random.random(values[1:].shape)
        limits = np.where(is_bound, seen, np.append(ends, np.inf)[np.searchsorted(-remaining, -drawn)])
        complete[name] = (np.vstack([~is_bound, values[1:] <= limits]) + 0 * values)[:, :, None]
        np.minimum(values[1:], limits, out=values[1:])
    return complete


def _features(courses: Courses, names: list[str]) -> Iterator[np.ndarray]:
    for name in names:
        kind = courses.variables[name].type
        for values in courses.series(name).values():
            yield values
            if kind.kind != Kind.CATEGORY and not kind.two_valued and np.isfinite(values[0]).any():
                yield (values - np.nanmean(values[0])) ** 2


def _drawn_like(
    event: np.ndarray, rows: np.ndarray, features: list[np.ndarray], sets: int, random: np.random.Generator
) -> np.ndarray:
    """The event in simulated sets, from its logistic regression in these real rows on step and the best features."""
    from scipy.special import expit

    y, steps = event[rows].astype(np.float64), rows.shape[1]
    period = np.arange(steps) * min(steps, _MOST_PERIODS) // steps
    scaled = []
    for each in features:
        seen = np.broadcast_to(each[0], rows.shape)[rows]
        if (known := seen[np.isfinite(seen)]).size and (spread := known.std()) > 0:
            scaled.append(
                (np.nan_to_num((seen - known.mean()) / spread, posinf=0, neginf=0), each, known.mean(), spread)
            )
    scaled = sorted(scaled, key=lambda each: -abs(each[0] @ y))[:_MOST_PREDICTORS]
    periods = period[np.nonzero(rows)[1]] == np.arange(period[-1] + 1)[:, None]
    x = np.vstack([periods, *(each[0] for each in scaled)])

    def likelihood(at: np.ndarray) -> Point:
        chances = expit(odds := at @ x)
        value = y @ odds - np.logaddexp(0, odds).sum() - _RIDGE * at @ at / 2
        information = (x * (chances * (1 - chances))) @ x.T + _RIDGE * np.eye(len(at))
        return Point(float(value), x @ (y - chances) - _RIDGE * at, information)

    with one_thread():
        at = climb(likelihood, np.zeros(len(x)), terms=len(y)).at
    odds = np.broadcast_to(at[period], (sets, *rows.shape)).copy()
    for slope, (_, each, mean, spread) in zip(at[len(periods) :], scaled, strict=True):
        odds += np.nan_to_num((each[1:] - mean) * (slope / spread))
    return random.random(odds.shape) < expit(odds)
