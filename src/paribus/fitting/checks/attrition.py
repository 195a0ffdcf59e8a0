"""Simulated people are lost as the real ones were: to dropout and to blanks.

Otherwise a right model would differ from its data wherever those who are seen are not like those who are not.
"""

from collections.abc import Callable, Iterator
from functools import reduce
from itertools import combinations

import numpy as np

from ...language import Kind, Role
from ...numerics.algebra import one_thread
from ...numerics.newton import Point, climb
from .courses import Courses

__all__ = ["Exits", "lose_people", "lose_values"]

Exits = dict[tuple[str, str], np.ndarray]  # by variable and level: the rows that have what nobody is seen after

_LEAST_EXITS = 3
_MOST_PREDICTORS, _MOST_CROSSED, _MOST_PERIODS = 12, 6, 30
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
    seen = [np.broadcast_to(each[0], rows.shape)[rows] for each in features]
    scaled = [_scaling(each) for each in seen]

    def likeliest(columns: list[tuple[np.ndarray, list[int]]]) -> list[tuple[np.ndarray, list[int]]]:
        """Each is the product of the features with those numbers."""
        useful = [each for each in columns if each[0].any()]
        return sorted(useful, key=lambda each: -abs(each[0] @ (y - y.mean())))[:_MOST_PREDICTORS]

    columns = likeliest([(scaled[number](each), [number]) for number, each in enumerate(seen)])
    pairs = combinations(columns[:_MOST_CROSSED], 2)
    columns = likeliest(columns + [(a * b, own + other) for (a, own), (b, other) in pairs])
    periods = period[np.nonzero(rows)[1]] == np.arange(period[-1] + 1)[:, None]
    x = np.vstack([periods, *(column for column, _ in columns)])

    def likelihood(at: np.ndarray) -> Point:
        chances = expit(odds := at @ x)
        value = y @ odds - np.logaddexp(0, odds).sum() - _RIDGE * at @ at / 2
        information = (x * (chances * (1 - chances))) @ x.T + _RIDGE * np.eye(len(at))
        return Point(float(value), x @ (y - chances) - _RIDGE * at, information)

    with one_thread():
        at = climb(likelihood, np.zeros(len(x)), terms=len(y)).at
    odds = np.broadcast_to(at[period], (sets, *rows.shape)).copy()
    for slope, (_, factors) in zip(at[len(periods) :], columns, strict=True):
        odds += slope * reduce(np.multiply, [scaled[number](features[number][1:]) for number in factors])
    return random.random(odds.shape) < expit(odds)


def _scaling(seen: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """To standard scores by these values, with 0 for a blank."""
    known = seen[np.isfinite(seen)]
    mean, factor = (known.mean(), 1 / known.std()) if known.size and np.ptp(known) else (0.0, 0.0)
    return lambda values: np.nan_to_num((values - mean) * factor, posinf=0, neginf=0)
