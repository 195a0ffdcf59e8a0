"""The search for the fewest and smallest changes that break a claim, and the test of what it finds."""

import itertools
import math
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from ..errors import ModelError
from ..experiments import Runner, Runs, describe_failures
from ..experiments.spread import spread_of
from ..numerics.intervals import one_sided_margin
from .claims import Claim

__all__ = ["MORE_TO_CONFIRM", "Mean", "Search", "Verdict"]

MORE_TO_CONFIRM = 10  # times the replicates of the search
Verdict = Literal["broken", "held", "unconfirmed", "unfounded"]
_UNCHANGED = 0.3  # the middle share of a gene's range, which leaves its parameter alone
_CLEARLY = 1.5  # standard errors past the bound, in the search; the confirmation has ten times the runs
_PAST_THE_DRAWS = 1.5  # so that the search looks well past what the confirmation asks of uncertain parameters
_MOST_CONFIRMED = 4
_HALVINGS = 10
_FALSE_BREAKS = 0.01
_OTHER_DRAWS = 0.05  # the share of them at which a verdict may be otherwise


class Mean(NamedTuple):
    """A mean over fresh seeds, and its Monte Carlo error; and where parameters are uncertain, their part."""

    estimate: float
    mcse: float
    parameter_se: float = 0.0

    def __str__(self) -> str:
        drawn = f", and {self.parameter_se:.2g} from the uncertain parameters" * bool(self.parameter_se)
        return f"{self.estimate:.4g} (Monte Carlo error {self.mcse:.2g}{drawn})"


class Search:
    """A point has each parameter's change as a share of its room, from -1 to 1.

    `table` has each `parameter`, its `base`, `low` and `high`, and whether it is `whole`.
    """

    def __init__(self, runner: Runner, claim: Claim, worlds: list[Any], table: pd.DataFrame, replicates: int) -> None:
        self._runner, self._claim, self._worlds, self._replicates = runner, claim, worlds, replicates
        self._names, self._size = list(table["parameter"]), len(table)
        self._base, self.low, self.high = (table[name].to_numpy(copy=True) for name in ("base", "low", "high"))
        self._whole = table["whole"].to_numpy()
        self._next = replicates  # the first replicate number that nothing has used
        self._seen: dict[tuple[float, ...], tuple[float, bool]] = {}  # each point's slack, and whether it breaks
        self._parameter_se = 0.0  # of the last test on fresh seeds
        self.failures, self.failed = pd.DataFrame(), 0

    def values(self, points: np.ndarray) -> np.ndarray:
        values = self._base + points * self._room(points)
        return np.where(self._whole, np.rint(values), values)

    def params(self, points: np.ndarray) -> dict[str, np.ndarray]:
        columns = zip(self._names, self.values(points).T, self._whole, strict=True)
        return {name: values.astype(np.int64) if whole else values for name, values, whole in columns}

    def afresh(self, point: np.ndarray) -> Mean:
        count = self._replicates * MORE_TO_CONFIRM
        ensemble = self._runner.setup.ensemble
        draws = ensemble.twice_each(count) if ensemble.size > 1 else None
        results, self._next = self._results(point[None], np.arange(count) + self._next, draws)[0], self._next + count
        if np.isnan(results).any() and not point.any():
            raise ModelError(describe_failures(self.failures, self.failed, self._runner.runs))
        mean = Mean(float(results.mean()), float(results.std(ddof=1) / math.sqrt(count)))
        if draws is None or np.isnan(mean.estimate):
            return mean
        spread = spread_of(results, draws, ensemble.effective)
        self._parameter_se = math.hypot(spread.sd, spread.doubt)
        return Mean(mean.estimate, math.hypot(mean.mcse, spread.sampling_error), self._parameter_se)

    def surely(self, mean: Mean, holds: bool) -> bool:
        reach = one_sided_margin(mean.mcse, self._replicates * MORE_TO_CONFIRM - 1, _FALSE_BREAKS / _MOST_CONFIRMED)
        reach = math.hypot(reach, one_sided_margin(mean.parameter_se, math.inf, _OTHER_DRAWS))
        ends = np.array([mean.estimate - reach, mean.estimate + reach])
        return bool(np.isfinite(ends).all() and (self._claim.holds(ends) == holds).all())

    def explore(self, budget: int) -> list[np.ndarray]:
        """The points to test, best first: single changes, then pairs, then evolution with a penalty for each."""
        unit = np.eye(self._size)
        self._keep_to_what_runs(np.vstack([-unit, unit]))
        singles = np.concatenate([level * unit for level in (-1, -0.5, 0.5, 1)])
        self._try(np.vstack([np.zeros(self._size), singles]))
        if not self._breaks() and self._size > 1:
            leaning = np.array([min((-row, row), key=self._slack) for row in unit])
            order = np.argsort([self._slack(row) for row in leaning], kind="stable")
            self._try(np.cumsum(leaning[order], axis=0))
            signs = list(itertools.product((-1, 1), repeat=2))
            pairs = (a * unit[i] + b * unit[j] for i, j in itertools.combinations(order, 2) for a, b in signs)
            self._try(np.array(list(itertools.islice(pairs, max(4, budget // 2)))))
        if not any(np.count_nonzero(each) <= 2 for each in self._breaks()):
            self._evolve(budget - len(self._seen))
        if not (breaks := self._breaks()):
            return [np.array(min(self._seen, key=lambda point: (self._seen[point][0], np.count_nonzero(point))))]
        fewest = [self._pruned(each) for each in breaks[:3]]
        rough = min(fewest, key=lambda point: (np.count_nonzero(point), np.abs(self._shrunk(point)).sum()))
        least, deepest = self._shrunk(rough), min(self._breaks(), key=self._slack)
        return list(map(np.array, dict.fromkeys(self._keys(np.array([least, (least + rough) / 2, rough, deepest])))))

    def confirmed(self, points: list[np.ndarray]) -> tuple[Verdict, np.ndarray, Mean]:
        for point in points[:_MOST_CONFIRMED]:
            mean = self.afresh(point)
            if self.surely(mean, holds=False):
                return "broken", point, mean
        return "held" if self.surely(mean, holds=True) else "unconfirmed", point, mean

    def _room(self, points: np.ndarray) -> np.ndarray:
        return np.where(points > 0, self.high - self._base, self._base - self.low)

    def _keys(self, points: np.ndarray) -> list[tuple[float, ...]]:
        """The points, with each whole parameter's change rounded."""
        room = self._room(points)
        steps = (self.values(points) - self._base) / np.where(room > 0, room, 1)
        return list(map(tuple, np.where(self._whole, steps, points).tolist()))

    def _keep_to_what_runs(self, limits: np.ndarray) -> None:
        """Pull in each limit at which runs fail, as a probability's does past 1, so that the edge itself is tried."""
        if len(failing := limits[np.isinf(self._try(limits)[0])]):
            shares = np.zeros((len(failing), 1))
            for step in 0.5 ** np.arange(1, _HALVINGS + 1):
                shares[np.isfinite(self._try((shares + step) * failing)[0])] += step
            for limit, values in zip(failing, self.values(shares * failing), strict=True):
                (self.high if limit.sum() > 0 else self.low)[limit != 0] = values[limit != 0]
            self._seen.clear()

    def _evolve(self, budget: int) -> None:
        from scipy import optimize

        def cost(genes: np.ndarray) -> np.ndarray:
            points = np.sign(genes.T) * np.clip((np.abs(genes.T) - _UNCHANGED) / (0.9 - _UNCHANGED), 0, 1)
            slack, breaks = self._try(points)
            nearness = np.arctan(slack / (abs(self._slack(np.zeros(self._size))) or 1))
            return np.where(breaks, self._penalty(points), self._size + 3 + nearness)

        if budget >= 10 * self._size:
            optimize.differential_evolution(
                cost,
                [(-1, 1)] * self._size,
                popsize=5,
                maxiter=budget // (5 * self._size) - 1,
                tol=0,
                polish=False,
                vectorized=True,
                updating="deferred",
                seed=np.random.default_rng(self._runner.seed),
            )

    def _pruned(self, point: np.ndarray) -> np.ndarray:
        """Drop changes while it still breaks, if need be by taking the others to their limits."""
        while np.count_nonzero(point) > 1:
            without = np.where(np.eye(self._size)[point != 0], 0, point)
            options = np.vstack([without, np.sign(without)])
            slack, breaks = self._try(options)
            if not breaks.any():
                break
            point = options[np.where(breaks, slack, np.inf).argmin()]
        return point

    def _shrunk(self, point: np.ndarray) -> np.ndarray:
        """The least multiple of the changes that still breaks it, to a 64th of them."""
        share, step = 1.0, 1.0
        for _ in range(2):
            step /= 8
            shares = share - step * np.arange(7, -1, -1)
            share = shares[self._try(shares[:, None] * point)[1].argmax()]
        return share * point

    def _penalty(self, points: np.ndarray) -> np.ndarray:
        return np.count_nonzero(points, axis=-1) + np.abs(points).sum(axis=-1) / (self._size + 1)

    def _breaks(self) -> list[np.ndarray]:
        """Those with the fewest changes first, and of those the smallest, and then the deepest."""
        found = [np.array(point) for point, (_, breaks) in self._seen.items() if breaks and any(point)]
        return sorted(found, key=lambda point: (float(self._penalty(point)), self._slack(point)))

    def _slack(self, point: np.ndarray) -> float:
        return self._seen[self._keys(point[None])[0]][0]

    def _try(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each point's slack on the search's seeds, and whether it clearly breaks the conclusion."""
        keys = self._keys(points)
        if new := [key for key in dict.fromkeys(keys) if key not in self._seen]:
            results = self._results(np.array(new), np.arange(self._replicates))
            means, errors = results.mean(axis=1), results.std(axis=1, ddof=1) / math.sqrt(self._replicates)
            errors = np.hypot(errors, _PAST_THE_DRAWS * self._parameter_se)
            ends = means + _CLEARLY * errors * np.array([[-1], [1]])
            breaks = ~self._claim.holds(ends).any(axis=0) & np.isfinite(means)
            slack = np.where(np.isfinite(means), self._claim.slack(means), np.inf)
            self._seen |= dict(zip(new, zip(slack.tolist(), breaks.tolist(), strict=True), strict=True))
        return np.array([self._seen[key][0] for key in keys]), np.array([self._seen[key][1] for key in keys])

    def _results(self, points: np.ndarray, numbers: np.ndarray, draws: np.ndarray | None = None) -> np.ndarray:
        """A row of replicates for each point; NaN where a run failed."""
        params = self.params(np.repeat(points, len(numbers), axis=0))
        worlds = [
            self._kept(self._runner.run(params | own, np.tile(numbers, len(points)), do, draws))
            for do, own in self._worlds
        ]
        return (worlds[0] - worlds[1] if len(worlds) > 1 else worlds[0]).reshape(len(points), -1)

    def _kept(self, runs: Runs) -> np.ndarray:
        if runs.errors and self.failures.empty:
            self.failures = runs.failures()
        self.failed += len(runs.errors)
        return np.where(runs.failed, np.nan, runs.values[self._claim.quantity])
