"""`best` and `cheapest`: picking a condition with a stated confidence, and dropping the others as soon as may be.

Both look at the runs again and again, so each look spends only a part of the chance of error (successive
elimination: Even-Dar, Mannor and Mansour 2006).
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, Unpack

import numpy as np
import pandas as pd

from ..errors import ModelError, listing, suggest
from ..limits import MAX_REPLICATES
from ..numerics.intervals import margin, one_sided_margin
from ..plots.display import Displayed
from ..plots.text import rounded, tabulated
from ..validation import require_number, whole_number
from .conditions import Conditions, read_conditions
from .runner import Runner, RunnerOptions
from .runs import describe_failures
from .samples import LEAST_RUNS, Failures, Moments, Samples, moments, trustworthy_count
from .simulators import Simulator

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["Goal", "Selection", "best", "cheapest", "direction"]

Goal = Literal["min", "max"]
Cost = Sequence[float] | Mapping[str, float] | Callable[[dict[str, Any]], float]

_GROWTH = 1.5  # of a condition's runs, from one look to the next
_RUNS_EACH_BY_DEFAULT = 10_000


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Selection(Displayed):
    """The chosen condition. Only if `decided` does the choice have the stated `confidence`.

    `condition` is its label, and `params` its parameters. Both are None if no condition was shown to meet a target.
    `candidates` are those that were not ruled out.
    """

    condition: str | None
    params: Mapping[str, Any] | None
    decided: bool
    candidates: tuple[str, ...]
    confidence: float
    tolerance: float
    target: float | None
    outcome: str
    runs: int
    failed: int
    failures: pd.DataFrame
    seed: int
    _verdict: str
    _table: pd.DataFrame

    def to_frame(self) -> pd.DataFrame:
        """A row for each condition: its mean with a 95% interval, its runs and its `status`."""
        return self._table.copy()

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        from ..plots.comparison import conditions

        return conditions(self._table, f"Mean {self.outcome} (95% intervals)", self.target, ax)

    def __repr__(self) -> str:
        table = self._table
        columns = {"condition": table["condition"].tolist()}
        columns |= {"cost": [f"{x:,.6g}" for x in table["cost"]]} if self.target is not None else {}
        columns |= rounded(table[["estimate", "low", "high"]], table["mcse"])
        columns |= {"runs": [f"{x:,}" for x in table["runs"]], "status": table["status"].tolist()}
        lines = [self._verdict, tabulated(columns), f"{self.runs:,} runs, seed {self.seed}"]
        if self.failed:
            lines.append(describe_failures(self.failures, self.failed, self.runs))
            lines.append("Failed runs were skipped, so the choice is for runs that succeed.")
        return "\n".join(lines)


def best(
    simulator: Simulator,
    outcome: str,
    conditions: Any,
    *,
    goal: Goal = "min",
    tolerance: float = 0,
    confidence: float = 0.95,
    budget: int | None = None,
    min_runs: int = LEAST_RUNS,
    failures: Failures = "count",
    **options: Unpack[RunnerOptions],
) -> Selection:
    """The condition with the lowest or highest mean outcome, found on shared seeds.

    It takes `compare`'s conditions, and `Runner`'s keywords.

    Args:
        tolerance: A condition this close to the best is good enough. With 0, a tie uses the whole budget.
        budget: At most this many runs; by default, 10,000 times the conditions.

    >>> import paribus as pb
    >>> model = pb.Model("param dose = 0\\ny ~ Normal((dose - 2)**2, 1 + dose)")
    >>> best(model, "y", {"dose": range(5)}, seed=1).params
    {'dose': 2}
    """
    sign, listed = direction(goal), read_conditions(conditions, None, simulator, options.get("params"))
    with Runner(simulator, outcome, **options) as runner:
        race = _Race(runner, outcome, listed, tolerance, confidence, budget, min_runs, failures)
        alive, leader, decided = np.arange(len(listed)), 0, False
        while not decided and race.advance(alive):
            leader = alive[np.argmin(sign * race.levels(alive).mean)]
            rivals = alive[alive != leader]
            leads = moments([sign * race.samples.gaps(rival, leader) for rival in rivals])
            # Only the true best's comparisons can lead to a wrong choice, and there are one fewer than conditions.
            least_leads = leads.mean - race.margins(leads, rivals, len(listed) - 1)
            alive = np.sort(np.append(rivals[~(least_leads > 0)], leader))
            decided = bool((least_leads >= -tolerance).all())
        runner.finish()
    extreme, labels = "lowest" if goal == "min" else "highest", np.array(listed.labels, object)
    if decided:
        near = f", or is within {tolerance:g} of it" if tolerance and len(alive) > 1 else ""
        verdict = f"With {race.sureness}, `{labels[leader]}` has the {extreme} mean `{outcome}`{near}."
    else:
        verdict = (
            f"The budget ran out with `{labels[leader]}` ahead. With {race.sureness}, the {extreme} mean `{outcome}` "
            f"is among {listing(labels[alive], 6)}. Allow more runs, or a `tolerance`."
        )
    status = np.where(np.isin(np.arange(len(listed)), alive), "not ruled out", "beaten")
    return race.result(int(leader), decided, alive, status, verdict)


def cheapest(
    simulator: Simulator,
    outcome: str,
    conditions: Any,
    *,
    cost: Cost,
    at_most: float | None = None,
    at_least: float | None = None,
    tolerance: float = 0,
    confidence: float = 0.95,
    budget: int | None = None,
    min_runs: int = LEAST_RUNS,
    failures: Failures = "count",
    **options: Unpack[RunnerOptions],
) -> Selection:
    """The cheapest condition whose mean outcome meets a target. It takes `best`'s keywords.

    Args:
        cost: One for each condition; or each parameter's price for a unit; or a function of the parameters.
        at_most, at_least: The target. Give one.
        tolerance: A cheaper condition may be passed over if it meets the target by less than this.

    >>> import paribus as pb
    >>> model = pb.Model("param dose = 0\\ny ~ Normal(10 - 2*dose, 1)")
    >>> cheapest(model, "y", {"dose": range(5)}, cost={"dose": 100}, at_most=5, seed=1).params
    {'dose': 3}
    """
    if (at_most is None) == (at_least is None):
        raise ModelError("There must be one target.", hint="Give either `at_most` or `at_least`.")
    sign, words, target = (1, "at_most", at_most) if at_least is None else (-1, "at_least", at_least)
    require_number(words, target)
    assert target is not None
    listed = read_conditions(conditions, None, simulator, options.get("params"))
    costs = _costs(cost, listed)
    order, status = np.argsort(costs, kind="stable"), np.full(len(listed), "not run", object)
    with Runner(simulator, outcome, **options) as runner:
        race = _Race(runner, outcome, listed, tolerance, confidence, budget, min_runs, failures)
        while True:
            chosen = next((int(each) for each in order if status[each] == "meets"), None)
            cheaper = order if chosen is None else order[costs[order] < costs[chosen]]
            unsure, waiting = (cheaper[status[cheaper] == word] for word in ("unsure", "not run"))
            rows = np.append(unsure, waiting[:1])  # a close call must not hold up the dearer conditions
            if not len(rows) or not race.advance(rows):
                break
            levels = race.levels(rows)
            excess, margins = sign * (levels.mean - target), race.margins(levels, rows, len(listed))
            outcomes = [excess + margins <= 0, excess - margins > -tolerance]
            status[rows] = np.select(outcomes, ["meets", "misses"], "unsure")
        runner.finish()
    aim, labels = f"a mean `{outcome}` of {words.replace('_', ' ')} {target:g}", np.array(listed.labels, object)
    by = f" by {tolerance:g} or more" if tolerance else ""
    if chosen is None:
        verdict = f"With {race.sureness}, no condition reaches {aim}{by}."
        verdict = f"No condition was shown to have {aim}." if len(rows) else verdict
    else:
        verdict = f"With {race.sureness}, `{labels[chosen]}` has {aim}"
        verdict += "." if len(rows) else f", and no cheaper condition meets that{by}."
    undecided = np.append(unsure, waiting)
    if len(rows):
        verdict += f" The budget ran out with {listing(labels[undecided], 6)} open. Allow more runs, or a `tolerance`."
    candidates = undecided if chosen is None else np.append(undecided, chosen)
    return race.result(chosen, not len(rows), candidates, status, verdict, target, cost=costs)


def direction(goal: str) -> int:
    """What to multiply an outcome by, so that less is better."""
    if goal not in ("min", "max"):
        raise ModelError(f"Unknown goal `{goal}`.", hint='It is "min" or "max".')
    return 1 if goal == "min" else -1


class _Race:
    """Runs conditions a look at a time, and gives bounds that hold at every look at once."""

    def __init__(
        self,
        runner: Runner,
        outcome: str,
        conditions: Conditions,
        tolerance: float,
        confidence: float,
        budget: int | None,
        least: int,
        failures: Failures,
    ) -> None:
        require_number("confidence", confidence, 0, 1, "Write 95% as 0.95.")
        if tolerance != 0:
            require_number("tolerance", tolerance, 0)
        least = whole_number("min_runs", least, 2, 10**6)
        if budget is None:
            budget = min(max(_RUNS_EACH_BY_DEFAULT, 10 * least) * len(conditions), MAX_REPLICATES)
        self._budget = whole_number("budget", budget, 2 * len(conditions), MAX_REPLICATES)
        self._runner, self._outcome, self._conditions = runner, outcome, conditions
        self._tolerance, self._confidence, self._least = tolerance, confidence, least
        self._looks = np.zeros(len(conditions), np.int64)
        self.samples = Samples(runner, outcome, conditions, True, failures)
        self.sureness = f"{100 * confidence:g}% confidence"

    def advance(self, rows: np.ndarray) -> bool:
        """Take these conditions to their next look, or as far as the budget goes. False if it is spent."""
        samples, left = self.samples, self._budget - self.samples.total
        extra = np.zeros(len(self._looks), np.int64)
        extra[rows] = np.ceil(self._least * _GROWTH ** self._looks[rows]) - samples.counts[rows]
        if extra.sum() > left:
            extra = extra * left // extra.sum()
        if not extra.any() or (samples.counts + extra)[rows].min() < 2:
            return False
        self._runner.expected = min(self._budget, 2 * (samples.total + int(extra.sum())))
        samples.add(extra)
        self._looks[rows] += 1
        if samples.spoilt.any():
            hint = 'No choice is safe while runs fail. Mend the cause or, if most succeed, use `failures="skip"`.'
            raise ModelError(samples.describe_failures(), hint=hint)
        return True

    def levels(self, rows: np.ndarray) -> Moments:
        return moments([self.samples.values[row] for row in rows])

    def margins(self, seen: Moments, rows: np.ndarray, claims: int) -> np.ndarray:
        """One-sided; infinite while an interval cannot be trusted. The looks' shares of the error sum to 1."""
        looks = self._looks[rows]
        chance = (1 - self._confidence) / max(claims, 1) * 3 / ((looks + 2) * (looks + 3))
        margins = one_sided_margin(seen.error, np.maximum(seen.size - 1, 1), chance)
        trusted = seen.size >= trustworthy_count(seen, self._least)
        return np.where(trusted, margins, np.inf)

    def result(
        self,
        chosen: int | None,
        decided: bool,
        candidates: np.ndarray,
        status: np.ndarray,
        verdict: str,
        target: float | None = None,
        **columns: np.ndarray,
    ) -> Selection:
        samples, conditions = self.samples, self._conditions
        seen, is_chosen = moments(samples.values), np.arange(len(conditions)) == chosen
        half = margin(seen.error, np.maximum(seen.size - 1, 1))
        columns |= {"estimate": seen.mean, "low": seen.mean - half, "high": seen.mean + half, "mcse": seen.error}
        columns |= {"runs": samples.counts, "failed": samples.failed, "chosen": is_chosen}
        return Selection(
            condition=None if chosen is None else conditions.each[chosen].label,
            params=None if chosen is None else conditions.each[chosen].params,
            decided=decided,
            candidates=tuple(conditions.each[each].label for each in candidates),
            confidence=self._confidence,
            tolerance=self._tolerance,
            target=target,
            outcome=self._outcome,
            runs=samples.total,
            failed=int(samples.failed.sum()),
            failures=samples.failures(),
            seed=self._runner.seed,
            _verdict=verdict,
            _table=conditions.table(**columns, status=np.where(is_chosen & decided, "chosen", status)),
        )


def _costs(cost: Cost, conditions: Conditions) -> np.ndarray:
    costs: list[Any]
    if isinstance(cost, Mapping) and set(cost) == set(conditions.labels):
        costs = [cost[label] for label in conditions.labels]
    elif isinstance(cost, Mapping):
        prices = {name: values for name, values in conditions.params.items() if values.dtype.kind in "biuf"}
        for name, price in cost.items():
            if name not in prices:
                hint = suggest(str(name), prices or conditions.labels, "numeric parameters" if prices else "conditions")
                raise ModelError(f"`cost` must price parameters, or every condition, but has `{name}`.", hint=hint)
            require_number("cost", price)
        costs = list(sum((price * prices[name] for name, price in cost.items()), np.zeros(len(conditions))))
    else:
        costs = [cost(dict(each.params)) for each in conditions.each] if callable(cost) else list(np.atleast_1d(cost))
    if len(costs) != len(conditions):
        raise ModelError(f"There are {len(costs):,} costs, for {len(conditions):,} conditions.")
    for each in costs:
        require_number("cost", each)
    return np.array(costs, np.float64)
