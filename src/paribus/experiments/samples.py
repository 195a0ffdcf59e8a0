"""Each condition's runs so far, and how far their mean can be trusted."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from ..errors import ModelError
from .conditions import Conditions
from .runner import Runner
from .runs import Runs, describe_failures

__all__ = [
    "LEAST_RUNS",
    "Failures",
    "Moments",
    "Samples",
    "moments",
    "require_one",
    "skips",
    "trustworthy_count",
]

LEAST_RUNS = 100  # so that an outbreak in one run of ten is missed once in 38,000 tries
Failures = Literal["count", "skip"]

_RUNS_PER_SQUARED_SKEW = 50  # twice Cochran's rule, since stopping on width favours samples with few outbreaks
_MOST_FOR_SKEW = 50  # times the least
_IF_CONSTANT = 3  # times the least
_PILOT_RUNS = 20
_MOST_FAILURES_KEPT = 10_000
_ROUNDING = 1e-13


class Moments(NamedTuple):
    """Of the runs that succeeded. `reach` is the furthest that any lies from their mean."""

    size: np.ndarray
    mean: np.ndarray
    variance: np.ndarray
    skew: np.ndarray
    reach: np.ndarray

    @property
    def error(self) -> np.ndarray:
        return np.sqrt(self.variance / np.maximum(self.size, 1))


def moments(samples: Sequence[np.ndarray]) -> Moments:
    """Of each sample, without its NaNs. One with fewer than two values has no mean."""
    samples = [each[~absent] if (absent := np.isnan(each)).any() else each for each in samples]
    found = np.zeros((5, len(samples)))
    found[0], found[1:3] = list(map(len, samples)), np.nan
    if len(rows := np.flatnonzero(found[0] > 1)):
        found[1:, rows] = _moments(np.concatenate([samples[row] for row in rows.tolist()]), found[0, rows].astype(int))
    return Moments(*found)


def trustworthy_count(seen: Moments, least: int, capped: bool = True) -> np.ndarray:
    """How many runs a t interval needs to cover as stated, judged by those so far."""
    for_skew = np.clip(
        np.ceil(_RUNS_PER_SQUARED_SKEW * seen.skew**2), least, _MOST_FOR_SKEW * least if capped else None
    )
    return np.where(seen.variance > 0, for_skew, _IF_CONSTANT * least).astype(np.int64)


class Samples:
    """`values[c][r]` is the outcome of run `r` of condition `c`, or NaN if it failed.

    If `paired`, run `r` of every condition has the same noise. Otherwise all runs are independent.
    """

    def __init__(self, runner: Runner, outcome: str, conditions: Conditions, paired: bool, failures: Failures) -> None:
        require_one(outcome)
        self._runner, self._outcome, self._paired, self._skip = runner, outcome, paired, skips(failures)
        self._params, self._do = conditions.as_given, conditions.do
        self._failures: list[pd.DataFrame] = []
        self.values = [np.empty(0)] * len(conditions)
        self.counts, self.failed = np.zeros((2, len(conditions)), np.int64)

    @property
    def total(self) -> int:
        return int(self.counts.sum())

    @property
    def spoilt(self) -> np.ndarray:
        """The conditions that have no mean: one run failed or, if failures are skipped, most did."""
        return (2 * self.failed > self.counts) | (self.counts - self.failed == 1) if self._skip else self.failed > 0

    def add(self, extra: np.ndarray) -> None:
        """Make `extra[c]` more runs of each condition."""
        if not self.total:  # a simulator that cannot work should say so before it has had a whole round
            pilot = np.minimum(extra, -(-_PILOT_RUNS // np.count_nonzero(extra)))
            self._run(pilot)
            extra = extra - pilot
        if extra.any():
            self._run(extra)

    def _run(self, extra: np.ndarray) -> None:
        which, starts = np.repeat(np.arange(len(extra)), extra), np.cumsum(extra) - extra
        numbers = np.arange(len(which)) + (self.counts - starts)[which]
        runs = self._runner.run(
            {name: values[which] for name, values in self._params.items()},
            numbers if self._paired else numbers * len(extra) + which,
            None if self._do is None else self._do[which],
        )
        values = self._noted(runs, which)
        for each in np.flatnonzero(extra):
            self.values[each] = np.concatenate([self.values[each], values[starts[each] : starts[each] + extra[each]]])
        self.counts += extra
        if self.failed.sum() == self.total:
            raise ModelError(self.describe_failures())

    def gaps(self, condition: int, other: int) -> np.ndarray:
        """One condition less another, run by run. Gaps that differ by rounding error alone are made equal."""
        count = min(self.counts[condition], self.counts[other])
        first, second = self.values[condition][:count], self.values[other][:count]
        gaps = first - second
        return np.full(count, gaps[0]) if count and np.ptp(gaps) <= _ROUNDING * np.abs(second).max() else gaps

    def failures(self) -> pd.DataFrame:
        if not self._failures:
            return pd.DataFrame(columns=[*self._params, "replicate", "error"])
        return pd.concat(self._failures, ignore_index=True).head(_MOST_FAILURES_KEPT)

    def describe_failures(self) -> str:
        return describe_failures(self.failures(), int(self.failed.sum()), self.total)

    def _noted(self, runs: Runs, which: np.ndarray) -> np.ndarray:
        values = runs.values[self._outcome]
        if runs.errors:
            if self.failed.sum() < _MOST_FAILURES_KEPT:
                self._failures.append(runs.failures())
            self.failed += np.bincount(which[runs.failed], minlength=len(self.failed))
            values = np.where(runs.failed, np.nan, values)
        if np.nanmax(np.abs(values), initial=0) > 1e100:
            raise ModelError(f"`{self._outcome}` passes 1e100, too large to average.", hint="Take its logarithm.")
        return values


def require_one(outcome: object) -> None:
    if not isinstance(outcome, str):
        raise ModelError("`outcome` must be one name or expression, as text.", hint="Make a call for each outcome.")


def skips(failures: str) -> bool:
    if failures not in ("count", "skip"):
        raise ModelError(f"`failures` cannot be `{failures}`.", hint='It is "count" or "skip".')
    return failures == "skip"


def _moments(values: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, ...]:
    """The mean, variance, skew and reach of each of several samples, laid end to end."""
    starts = np.cumsum(sizes) - sizes
    mean = np.add.reduceat(values, starts) / sizes
    gaps = values - np.repeat(mean, sizes)
    reach = np.maximum.reduceat(np.abs(gaps), starts)
    varies = reach > _ROUNDING * np.abs(mean)
    gaps /= np.repeat(np.where(varies, reach, np.inf), sizes)  # so that no power of a gap overflows
    squares = gaps * gaps
    spread, cubes = (np.add.reduceat(each, starts) / sizes for each in (squares, squares * gaps))
    variance, skew = spread * reach**2 * sizes / (sizes - 1), cubes / np.where(varies, spread, 1) ** 1.5
    return np.where(varies, mean, values[starts]), variance, skew, reach * varies
