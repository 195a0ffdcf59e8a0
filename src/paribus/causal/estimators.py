"""The usual estimators of an exposure's effect from observational data, with sandwich errors.

Each works out every row's influence on its estimate, that of its fitted models included. The variance is the
sum of their squares, after summing within clusters.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property, reduce
from itertools import chain
from typing import Any, Literal

import numpy as np
import pandas as pd

from ..errors import DataError, ModelError, listing, suggest
from ..tables import read_table, require_column, require_numbers
from .regressions import Family, Regression
from .results import require_level

__all__ = ["METHODS", "POOR_OVERLAP", "Estimator", "Sample"]

METHODS = "crude", "regression", "weighting", "standardisation", "doubly_robust"
POOR_OVERLAP = 0.01  # a fitted probability of exposure this near 0 or 1

_NO_OVERLAP = 1e-7
_MOST_LEVELS = 200
_ROWS_FOR_OVERLAP = 20_000
_WHAT = "data"
_SPELLINGS = {"ipw": "weighting", "standardization": "standardisation", "aipw": "doubly_robust"}

# The mean outcome had everyone been in each arm; and given a factor for each, every row's influence on their sum.
_Means = tuple[list[float], Callable[[float, float], np.ndarray]]


@dataclass(frozen=True)
class Estimator:
    """A function from a table to the average effect of `exposure` on `outcome`. It leaves out rows with a blank.

    Args:
        method: "crude" adjusts for nothing. "regression" takes the exposure's coefficient, by least squares or,
            for a ratio, Poisson regression. "weighting" uses inverse probabilities from a logistic regression.
            "standardisation" averages the predictions of a regression in each arm, logistic for an outcome
            that is 0 or 1. "doubly_robust" uses both. The last three need an exposure that is 0 or 1.
        adjust: Columns to adjust for, each as a straight line or, for a category, by its levels.
        cluster: A column whose rows are not independent where they share a value.

    >>> data = {"a": [0, 0, 0, 1, 1, 1], "y": [1, 2, 3, 4, 5, 6]}
    >>> round(Estimator("crude", "a", "y")(data)["estimate"], 9)
    3.0
    """

    method: str
    exposure: str
    outcome: str
    adjust: Sequence[str] = ()
    _: KW_ONLY
    scale: Literal["difference", "ratio"] = "difference"
    cluster: str | None = None
    level: float = 0.95

    def __post_init__(self) -> None:
        method = self.method.strip().lower().replace(" ", "_").replace("-", "_")
        method = _SPELLINGS.get(method, method)
        if method not in METHODS:
            raise ModelError(f"There is no estimator `{self.method}`.", hint=suggest(method, METHODS, "estimators"))
        if self.scale not in ("difference", "ratio"):
            raise ModelError(f"An estimator has no scale `{self.scale}`.", hint="It is `difference` or `ratio`.")
        adjust = (self.adjust,) if isinstance(self.adjust, str) else tuple(dict.fromkeys(self.adjust))
        if clash := sorted({self.exposure, self.outcome}.intersection(adjust)):
            raise ModelError(f"{listing(clash)} cannot be adjusted for.", hint="It is the exposure or the outcome.")
        require_level(self.level)
        object.__setattr__(self, "method", method)
        object.__setattr__(self, "adjust", () if method == "crude" else adjust)

    @property
    def columns(self) -> list[str]:
        """Those that it reads."""
        return [self.exposure, self.outcome, *self.adjust, *[self.cluster or ""] * bool(self.cluster)]

    def __call__(self, data: Any) -> dict[str, float]:
        """`estimate`, `se`, the interval `low` to `high`, and `poor_overlap`.

        That is the share of rows whose fitted probability of exposure is under 1% or over 99%; in a table of
        over 20,000 rows, among 10,000 of them.
        """
        return self.estimate(Sample(self.arrays(read_table(data, _WHAT, self.columns)), self))

    def arrays(self, table: pd.DataFrame) -> list[np.ndarray]:
        """Its `columns`, as a `Sample` takes them."""
        arrays = [_numbers(require_numbers(table, name, _WHAT)) for name in (self.exposure, self.outcome)]
        arrays += [_numbers(require_column(table, name, _WHAT)) for name in self.adjust]
        if self.cluster:
            arrays.append(pd.factorize(require_column(table, self.cluster, _WHAT, labels=True))[0])
        return arrays

    def estimate(self, sample: "Sample") -> dict[str, float]:
        """The same as calling it, from a sample of its `columns`. Estimators with the same ones can share it."""
        from scipy.special import stdtrit

        a, y, clusters = sample.exposure, sample.outcome, sample.clusters
        if self.scale == "ratio" and (y.min() < 0 or not y[a == a.min()].any() or not y[a > a.min()].any()):
            hint = "It needs an outcome that is never negative, and above zero for someone in each arm."
            raise DataError(f"`{self.outcome}` has no ratio here.", hint=hint)
        estimate, influence, terms = (self._coefficient if self.method in METHODS[:2] else self._contrast)(sample)
        sums = influence if clusters is None else np.bincount(clusters, influence)
        freedom = len(y) - terms if clusters is None else len(sums) - 1
        if min(freedom, len(y) - terms) < 1:
            raise DataError("There are too few rows or clusters for a standard error.", hint="Use more data.")
        se = math.sqrt(float(sums @ sums) * len(sums) / (len(sums) - 1) * (len(y) - 1) / (len(y) - terms))
        half = se * float(stdtrit(freedom, (1 + self.level) / 2))
        low, high = estimate - half, estimate + half
        if self.scale == "ratio":
            estimate, low, high = (math.exp(min(each, 700)) for each in (estimate, low, high))
            se *= estimate
        return {"estimate": estimate, "se": se, "low": low, "high": high, "poor_overlap": sample.poor_overlap}

    def _coefficient(self, sample: "Sample") -> tuple[float, np.ndarray, int]:
        model = Regression(sample.outcome, sample.terms, "poisson" if self.scale == "ratio" else "linear")
        if len(sample.terms) - 1 not in model.kept:
            raise DataError(f"`{self.exposure}` follows exactly from {listing(self.adjust)}.", hint="Adjust for less.")
        return float(model.coefficients[-1]), model.influence(np.eye(len(model.kept))[-1]), len(model.kept)

    def _contrast(self, sample: "Sample") -> tuple[float, np.ndarray, int]:
        if not sample.is_binary:
            hint = "Use `regression`, or make an exposure that is."
            raise DataError(f"`{self.method}` needs `{self.exposure}` to be 0 or 1.", hint=hint)
        if self.adjust and (sure := _beyond(sample.propensity.fitted, _NO_OVERLAP)):
            raise DataError(
                f"Positivity fails: given {listing(self.adjust)}, `{self.exposure}` is certain in {sure:,} rows.",
                hint="Study only people who could be either exposed or not.",
            )
        means, influence = (_weighted if self.method == "weighting" else self._modelled)(sample)
        if self.scale == "difference":
            return means[1] - means[0], influence(-1, 1), 2
        if min(means) <= 0:
            raise DataError(f"An arm's mean of `{self.outcome}` is not above zero.", hint="Use a difference.")
        return math.log(means[1] / means[0]), influence(-1 / means[0], 1 / means[1]), 2

    def _modelled(self, sample: "Sample") -> _Means:
        models, rows, is_robust = sample.outcome_models, len(sample.outcome), self.method == "doubly_robust"
        means = [
            float(each.fitted.sum() + (each.residuals @ sample.weights if is_robust else 0)) / rows for each in models
        ]

        def influence(*factors: float) -> np.ndarray:
            total = np.full(rows, -np.dot(factors, means) / rows)
            for factor, model, in_arm in zip(np.divide(factors, rows), models, sample.arms, strict=True):
                total += factor * model.fitted
                total += model.through(
                    (1 - sample.weights * in_arm) * model.slopes if is_robust else model.slopes, factor
                )
            if is_robust:
                total += sample.weighted((factors[0] * models[0].residuals + factors[1] * models[1].residuals) / rows)
            return total

        return means, influence


def _weighted(sample: "Sample") -> _Means:
    y, (_, treated), weights = sample.outcome, sample.arms, sample.weights
    own = weights * treated
    totals = [weights.sum() - own.sum(), own.sum()]
    means = [float((weights @ y - own @ y) / totals[0]), float(own @ y / totals[1])]

    def influence(*factors: float) -> np.ndarray:
        arm = treated.view(np.int8)
        return sample.weighted((y - np.take(means, arm)) * np.divide(factors, totals).take(arm))

    return means, influence


class Sample:
    """The rows of a table that have no blank, and the regressions on them, each fitted when first needed."""

    def __init__(self, arrays: Sequence[np.ndarray], estimator: Estimator) -> None:
        names = estimator.exposure, estimator.outcome, *estimator.adjust
        columns = arrays[: len(names)]
        blank = reduce(np.logical_or, [np.isnan(x) if x.dtype.kind == "f" else x < 0 for x in columns])
        if blank.all():
            hint = "Check who is selected or missing."
            raise DataError(f"No row has all of {listing(names)}.", hint=hint)
        rows = ~blank if blank.any() else slice(None)
        (a,), (y,), *covariates = (_terms(name, each[rows]) for name, each in zip(names, columns, strict=True))
        if a.min() == a.max():
            raise DataError(f"Every row has the same `{names[0]}`.", hint="There is nothing to compare.")
        self.exposure, self.outcome, self.is_binary = a, np.ascontiguousarray(y), _is_binary(a)
        self.terms = np.empty((2 + sum(map(len, covariates)), len(a)))  # a constant, the covariates, the exposure
        self.terms[0] = 1
        np.subtract(a, a.sum() / len(a), out=self.terms[-1])
        for term, values in zip(self.terms[1:-1], chain(*covariates), strict=True):
            term[:] = values
            if values.dtype != bool:
                term -= values[0]
                term *= 1 / max(values.max() - values.min(), 1e-300)
        self.clusters = None
        if estimator.cluster:
            labels = arrays[-1][rows]
            self.clusters = pd.factorize(np.where(labels < 0, -1 - np.arange(len(a)), labels))[0]  # blanks stand alone

    @cached_property
    def propensity(self) -> Regression:
        return Regression(np.ascontiguousarray(self.exposure), self.terms[:-1], "logistic")

    @cached_property
    def arms(self) -> tuple[np.ndarray, np.ndarray]:
        return self.exposure == 0, self.exposure == 1

    @cached_property
    def weights(self) -> np.ndarray:
        """One over each row's fitted chance of its own exposure."""
        return 1 / (1 - np.abs(self.propensity.residuals))

    def weighted(self, values: np.ndarray) -> np.ndarray:
        """Each row's influence on the weighted sum of these, by its own term and by way of the weights."""
        values *= self.weights
        values -= self.propensity.through(values * self.propensity.residuals)
        return values

    @cached_property
    def outcome_models(self) -> list[Regression]:
        family: Family = "logistic" if _is_binary(self.outcome) else "linear"
        return [Regression(self.outcome, self.terms[:-1], family, np.flatnonzero(each)) for each in self.arms]

    @cached_property
    def poor_overlap(self) -> float:
        if not self.is_binary or len(self.terms) == 2:
            return 0.0
        if len(self.exposure) <= _ROWS_FOR_OVERLAP:
            return _beyond(self.propensity.fitted, POOR_OVERLAP) / len(self.exposure)
        rows = np.sort(np.random.default_rng(0).integers(len(self.exposure), size=_ROWS_FOR_OVERLAP // 2))
        model = Regression(self.exposure[rows], self.terms[:-1].take(rows, axis=1), "logistic")
        return _beyond(model.fitted, POOR_OVERLAP) / len(rows)


def _beyond(chances: np.ndarray, limit: float) -> int:
    """How many are this near 0 or 1."""
    return int(np.count_nonzero((chances < limit) | (chances > 1 - limit)))


def _is_binary(values: np.ndarray) -> bool:
    return bool(((values == 0) | (values == 1)).all())


def _numbers(column: "pd.Series[Any]") -> np.ndarray:
    """Floats, or else for each level a whole number from 0. A blank is NaN or -1."""
    if isinstance(column.array, pd.Categorical):
        return column.array.codes
    return column.to_numpy(np.float64) if column.dtype.kind in "biuf" else pd.factorize(column)[0]


def _terms(name: str, values: np.ndarray) -> list[np.ndarray]:
    """A column of numbers as it is, or else one for each level but the first."""
    if values.dtype.kind == "f":
        if np.isinf(values).any():
            raise DataError(f"`{name}` is infinite in some rows.", hint="Make it missing there, or leave them out.")
        return [values]
    levels = np.flatnonzero(np.bincount(values)).tolist() if values.max() > _MOST_LEVELS else range(values.max() + 1)
    if len(levels) > _MOST_LEVELS:
        message = f"`{name}` has {len(levels):,} levels, and at most {_MOST_LEVELS} can be adjusted for."
        raise DataError(message, hint="Join some of them, or use it as `cluster`.")
    return [values == level for level in levels[1:]]
