"""`compare`: each condition's mean, or its contrast with a baseline, from as few runs as will do."""

import math
from typing import Any, Literal, NamedTuple, Unpack

import numpy as np

from ..errors import ModelError, suggest
from ..limits import MAX_REPLICATES
from ..numerics.intervals import margin
from ..validation import require_number, whole_number
from .algebra import one_thread
from .allocation import level_widths, narrow_widest, outbreak_counts
from .comparison import Comparison
from .conditions import Conditions, read_conditions
from .runner import Runner, RunnerOptions
from .samples import LEAST_RUNS, Failures, Moments, Samples, moments, trustworthy_count
from .simulators import Simulator
from .surfaces import MAX_SURFACE_CONDITIONS, Fit, Surface

__all__ = ["Method", "compare"]

Method = Literal["greedy", "equal", "regression", "gp"]

_METHODS = "greedy", "equal", "regression", "gp"
_LEAST_FOR_A_SURFACE = 10  # runs of each condition, whose variance becomes its weight
_KEPT_EVERYWHERE = 0.1  # of an equal share, so that a surface's lack of fit can show
_MOST_WITHOUT_A_BUDGET = 10_000_000
_LARGEST_ROUND = 100_000


def compare(
    simulator: Simulator,
    outcome: str,
    conditions: Any,
    *,
    width: float | None = None,
    budget: int | None = None,
    method: Method = "greedy",
    baseline: Any = None,
    level: float = 0.95,
    simultaneous: bool = False,
    interactions: bool | None = None,
    degree: int | None = None,
    min_runs: int = LEAST_RUNS,
    batch: int = 50,
    failures: Failures = "count",
    **options: Unpack[RunnerOptions],
) -> Comparison:
    """Estimate the mean outcome under each condition, adding runs where they narrow the widest interval.

    It stops at `width` or at `budget`, whichever comes first; with neither, once the intervals can be trusted.
    It takes `Runner`'s keywords. `replicates` makes just that many runs of every condition.

    Args:
        conditions: A list of interventions or of parameters' values, a grid `{param: levels}`, a mapping from
            labels to conditions, or a table with a row for each.
        width: Run until no interval is wider than this, from end to end.
        budget: Make at most this many runs in all.
        method: "greedy" runs the condition whose interval is widest, and "equal" runs all alike. "regression"
            assumes that the means lie on a polynomial in the parameters, and "gp" that they lie near a plane.
        baseline: A condition or its label. With it, the estimates are contrasts on shared seeds.
        simultaneous: Make the intervals hold all at once, not each by itself.
        interactions, degree: The regression's terms. By default, each parameter and each product of two.
        min_runs: The fewest runs of a condition before it may stop. Raise it if outbreaks are rarer than 1 in 30.
        batch: The fewest runs in a round. Raise it to keep a large cluster busy.
        failures: With "count", a condition with a failed run has no estimate. "skip" averages its other runs.

    >>> import paribus as pb
    >>> model = pb.Model("param dose = 0\\ny ~ Normal(2*dose, 1)")
    >>> result = compare(model, "y", {"dose": [0, 1, 2]}, baseline={"dose": 0}, seed=1)
    >>> result.to_frame()["estimate"].round(9).tolist()
    [0.0, 2.0, 4.0]
    """
    listed = read_conditions(conditions, baseline, simulator, options.get("params"))
    surface = _surface(listed, method, interactions, degree)
    require_number("level", level, 0, 1, "Write 95% as 0.95.")
    if width is not None:
        require_number("width", width, 0)
    least, batch = whole_number("min_runs", min_runs, 2, 10**6), whole_number("batch", batch, 1, _LARGEST_ROUND)
    fewest = _LEAST_FOR_A_SURFACE if surface else 2
    if (replicates := options.pop("replicates", None)) is not None:
        if width is not None or budget is not None:
            raise ModelError("`replicates` takes the place of `width` and `budget`.", hint="Leave it or them out.")
        first = whole_number("replicates", replicates, fewest, MAX_REPLICATES // len(listed))
        budget = first * len(listed)
    elif budget is not None:
        budget = whole_number("budget", budget, fewest * len(listed), MAX_REPLICATES)
        first = min(max(least, fewest), budget // len(listed))
    else:
        first = max(least, fewest)
    if simultaneous:  # Šidák's level, which holds however the estimates are correlated
        each_level = level ** (1 / (len(listed) - (baseline is not None)))
    rule = _Rule(width, budget, each_level if simultaneous else level, least, batch, method == "equal")
    with Runner(simulator, outcome, **options) as runner:
        samples = Samples(runner, outcome, listed, baseline is not None, failures)
        experiment = _Experiment(samples, listed.baseline, surface, rule)
        extra, runner.expected = np.full(len(listed), first), budget or first * len(listed) * (10 if width else 1)
        while extra.any():
            samples.add(extra)
            experiment.look()
            extra, expected = experiment.next_round()
            runner.expected = max(expected, samples.total + int(extra.sum()))
        runner.finish()
    return Comparison(
        outcome=outcome,
        method=method,
        baseline=None if listed.baseline is None else listed.labels[listed.baseline],
        level=level,
        simultaneous=simultaneous,
        width=width,
        stopped="replicates" if replicates is not None else experiment.stopped(),
        runs=samples.total,
        reused=runner.reused,
        failed=int(samples.failed.sum()),
        failures=samples.failures(),
        lack_of_fit=experiment.fit.lack_of_fit,
        seed=runner.seed,
        params=tuple(listed.params),
        _table=listed.table(**experiment.columns()),
    )


class _Rule(NamedTuple):
    width: float | None
    budget: int | None
    level: float  # of each interval
    least: int
    batch: int
    equal: bool


class _Experiment:
    """The estimates so far, and the runs to make next. `rows` are the conditions that have an estimate."""

    rows: np.ndarray
    seen: Moments
    fit: Fit
    errors: np.ndarray
    halves: np.ndarray

    def __init__(self, samples: Samples, baseline: int | None, surface: Surface | None, rule: _Rule) -> None:
        self._samples, self._baseline, self._surface, self._rule = samples, baseline, surface, rule
        self._counts, self._moments = samples.counts.copy(), np.array(moments(samples.values))

    def look(self) -> None:
        samples, baseline = self._samples, self._baseline
        usable = ~samples.spoilt
        if baseline is not None:
            usable &= usable[baseline] & (np.arange(len(usable)) != baseline)
        changed = np.flatnonzero(samples.counts != self._counts)
        self._moments[:, changed], self._counts = moments(self._values(changed)), samples.counts.copy()
        self.rows = np.flatnonzero(usable & (self._moments[0] >= (_LEAST_FOR_A_SURFACE // 2 if self._surface else 2)))
        self.seen = Moments(*self._moments[:, self.rows])
        if self._surface and len(self.rows):
            with one_thread():
                noise = _noise(self.seen, None if baseline is None else self._values(self.rows))
                self.fit = self._surface.fit(self.rows, self.seen.mean, noise, self.seen.size)
            self.errors = np.sqrt(np.maximum(self.fit.covariance.diagonal(), 0))
        else:
            self.fit, self.errors = Fit(self.seen.mean, np.empty((0, 0))), self.seen.error
        self.halves = self.errors * self._quantiles

    def next_round(self) -> tuple[np.ndarray, int]:
        """The runs to add to each condition, and a guess at the number there will be in the end."""
        rule, total, counts = self._rule, self._samples.total, self.seen.size.astype(np.int64)
        left = (rule.budget or MAX_REPLICATES) - total
        wanted = min(self._still_wanted(), left)
        lacking = self._fewest() - counts
        extra = np.where(lacking > 0, np.clip(lacking, counts // 20, counts), 0)  # in steps that are worth a round
        if wanted:
            size = min(max(rule.batch, min(wanted // 4, total // 2, _LARGEST_ROUND)), left)
            extra = np.maximum(extra, self._placed(size))
        if rule.equal:
            extra[:] = extra.max(initial=0)
        while (every := self._with_baseline(extra)).sum() > left:
            extra = extra * left // every.sum()
        return every, total + wanted

    def stopped(self) -> str:
        if not len(self.rows):
            return "failures"
        if self._still_wanted() or (self.seen.size < self._fewest()).any():
            return "budget"
        return "width" if self._rule.width else "budget" if self._rule.budget else "min_runs"

    def columns(self) -> dict[str, np.ndarray]:
        samples, baseline, seen = self._samples, self._baseline, self.seen

        def full(values: np.ndarray, elsewhere: Any = np.nan, at_baseline: Any = 0) -> np.ndarray:
            column = np.full(len(samples.counts), elsewhere)
            column[self.rows] = values
            if baseline is not None and not samples.spoilt[baseline]:
                column[baseline] = at_baseline
            return column

        def interval(centre: np.ndarray, half: np.ndarray) -> list[np.ndarray]:
            return [full(centre), full(centre - half), full(centre + half)]

        columns = dict(zip(("estimate", "low", "high"), interval(self.fit.estimate, self.halves), strict=True))
        columns |= {"mcse": full(self.errors), "runs": samples.counts, "failed": samples.failed}
        if self._surface:
            raw = interval(seen.mean, seen.error * self._quantiles)
            columns |= zip(("raw", "raw_low", "raw_high"), raw, strict=True)
        if baseline is not None:
            columns["mean"] = np.where(samples.spoilt, np.nan, moments(samples.values).mean)
            columns["baseline"] = np.arange(len(samples.counts)) == baseline
        enough = seen.size >= np.where(seen.variance > 0, trustworthy_count(seen, 30, capped=False), 0)
        return columns | {"reliable": full(enough, False, True)}

    @property
    def _quantiles(self) -> np.ndarray:
        return margin(1.0, self.seen.size - 1, self._rule.level)

    def _values(self, rows: np.ndarray) -> list[np.ndarray]:
        samples, baseline = self._samples, self._baseline
        return [samples.values[row] if baseline is None else samples.gaps(row, baseline) for row in rows.tolist()]

    def _still_wanted(self) -> int:
        """About how many more runs the width needs or, with no width, the budget allows."""
        width, budget, total = self._rule.width, self._rule.budget, self._samples.total
        if width is None or not len(self.rows):
            return budget - total if budget and len(self.rows) else 0
        growth = np.maximum(np.minimum(2 * self.halves / width, 1e100) ** 2 - 1, 0)
        wanted = math.ceil(growth.max() * total if self._surface or self._rule.equal else growth @ self.seen.size)
        if budget is None and total + wanted > _MOST_WITHOUT_A_BUDGET:
            raise ModelError(
                f"A width of {width:g} needs about {total + wanted:.2g} runs. "
                f"After {total:,}, the widest interval is {2 * self.halves.max():.3g} wide.",
                hint="Ask for more width, or allow that many runs with `budget`.",
            )
        return wanted

    def _fewest(self) -> np.ndarray:
        """The runs that each condition must have, however narrow its interval looks."""
        seen, rule = self.seen, self._rule
        fewest = trustworthy_count(seen, rule.least)
        if len(self.rows) and (width := rule.width or 2 * self.halves.max()):
            fewest = np.maximum(fewest, outbreak_counts(seen.skew, seen.reach, seen.size, width))
        if self._surface and len(self.rows):
            fewest = np.maximum(fewest, int(_KEPT_EVERYWHERE * seen.size.mean()))
        return fewest

    def _placed(self, size: int) -> np.ndarray:
        if self._rule.equal:
            return np.full(len(self.rows), -(-size // len(self.rows)))
        if self._surface:
            return narrow_widest(self.fit.covariance, self.seen.variance, size)
        return level_widths(self.halves**2 * self.seen.size, self.seen.size, size)

    def _with_baseline(self, extra: np.ndarray) -> np.ndarray:
        """For every condition. The baseline needs each seed that any other has."""
        counts = self._samples.counts
        every = np.zeros(len(counts), np.int64)
        every[self.rows] = extra
        if self._baseline is not None:
            every[self._baseline] = (counts + every).max() - counts[self._baseline]
        return every


def _noise(seen: Moments, gaps: list[np.ndarray] | None) -> np.ndarray:
    """The covariance of the means, raised to allow for its being estimated: a fit exploits any error in it."""
    variances = seen.error**2 * (seen.size + 1) / (seen.size - 3)
    if gaps is None:
        return np.diag(variances)
    shares = np.zeros((len(gaps), max(map(len, gaps))))
    for row, each, mean, size in zip(shares, gaps, seen.mean, seen.size, strict=True):
        row[: len(each)] = np.nan_to_num(each - mean) / math.sqrt(size * (size - 1))
    return shares @ shares.T + np.diag(variances * np.minimum(2 * len(gaps) / seen.size, 1))


def _surface(conditions: Conditions, method: str, interactions: bool | None, degree: int | None) -> Surface | None:
    if method not in _METHODS:
        raise ModelError(f"Unknown method `{method}`.", hint=suggest(str(method), _METHODS, "methods"))
    if method != "regression" and (interactions is not None or degree is not None):
        raise ModelError("`interactions` and `degree` are a regression's.", hint='Add `method="regression"`.')
    if method in ("greedy", "equal"):
        return None
    if conditions.do is not None or not conditions.params:
        hint = 'Give a grid such as `{"dose": [0, 1, 2]}`, or use `method="greedy"`.'
        raise ModelError(f'The method "{method}" fits a surface over parameters, not over interventions.', hint=hint)
    if len(conditions) > MAX_SURFACE_CONDITIONS:
        hint = 'Use fewer levels, or `method="greedy"`.'
        raise ModelError(f'The method "{method}" takes at most {MAX_SURFACE_CONDITIONS:,} conditions.', hint=hint)
    degree = whole_number("degree", 1 if degree is None else degree, 1, 10)
    products = method == "regression" and interactions is not False
    return Surface(conditions.params, conditions.baseline, degree, products, bends=method == "gp")
