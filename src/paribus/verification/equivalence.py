"""Whether two sets of means are the same to within a tolerance. Too few runs give "undecided", never agreement."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from ..errors import DataError, ModelError
from ..experiments import Runner
from ..limits import MAX_REPLICATES
from ..numerics.intervals import one_sided_margin
from ..plots.display import Displayed
from ..validation import require_number, whole_number

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["Docking", "Side", "judge"]

Verdict = Literal["docked", "differs", "undecided"]
_ROUNDS = 100, 200, 400, 800, 1600, 3200  # replicates so far, at each look
_FALSE_VERDICTS = 0.05
_RUNS_IN_HAND = 400


@dataclass(frozen=True, eq=False, repr=False)
class Docking(Displayed):
    """Two simulators' means, compared.

    Attributes:
        verdict: "docked" if every gap is surely within the tolerance, "differs" if one is surely outside it,
            and otherwise "undecided". A wrong verdict has a chance of at most 5%.
        table: For each `output` and step `t`: both means, their `gap`, bounds `low` and `high` that hold for all
            the gaps at once, the gap that is `allowed`, and both SDs.
    """

    verdict: Verdict
    table: pd.DataFrame
    tolerance: float | Mapping[str, float]
    replicates: int
    seed: int
    labels: tuple[str, str] = "the model", "the reference"
    notes: tuple[str, ...] = ()

    @property
    def docked(self) -> bool:
        return self.verdict == "docked"

    @property
    def worst(self) -> pd.DataFrame:
        """For each output, the row with the largest gap."""
        return self.table.loc[self.table["gap"].abs().groupby(self.table["output"], sort=False).idxmax()]

    def to_frame(self) -> pd.DataFrame:
        return self.table

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        from ..plots.verification import plot_docking

        return plot_docking(self.table, self.labels, ax)

    def __repr__(self) -> str:
        first, second = self.labels
        tolerance = "the tolerance" if isinstance(self.tolerance, Mapping) else f"{100 * self.tolerance:.3g}%"
        headline = {
            "docked": f"Docked: {first} and {second} agree within {tolerance}",
            "differs": f"Not docked: {first} and {second} differ by more than {tolerance}",
            "undecided": f"Undecided: more replicates might tell whether {first} and {second} agree within {tolerance}",
        }[self.verdict]
        lines = [f"{headline} ({self.replicates:,} replicates, seed {self.seed})"]
        for row in self.worst.to_dict("records"):
            where = "the gap is" if pd.isna(row["t"]) else f"the largest gap, at t = {row['t']:.0f}, is"
            gap = f"{row['gap']:+.3g} ({row['low']:+.3g} to {row['high']:+.3g})"
            lines.append(f"  {row['output']}: {where} {gap}; {row['allowed']:.3g} is allowed")
        return "\n".join([*lines, *self.notes])


class _Moments(NamedTuple):
    runs: int
    mean: np.ndarray
    squares: np.ndarray

    def joined(self, other: "_Moments") -> "_Moments":
        count, shift = self.runs + other.runs, other.mean - self.mean
        squares = self.squares + other.squares + shift**2 * self.runs * other.runs / count
        return _Moments(count, self.mean + shift * other.runs / count, squares)


class Side:
    """One simulator's running means and spreads."""

    def __init__(self, runner: Runner, offset: int = 0, params: Any = None, stride: int = 1) -> None:
        self.runner, self._offset, self._params, self._stride = runner, offset, params, stride
        self.moments: dict[tuple[str, bool], _Moments] = {}  # by name, and whether it is a series
        self._done = 0

    def run_to(self, count: int) -> None:
        while self._done < count:
            numbers = np.arange(self._done, min(count, self._done + _RUNS_IN_HAND)) + self._offset
            runs = self.runner.run(self._params, numbers).require_success()
            outputs = {(name, False): values[:, None] for name, values in runs.values.items()}
            outputs |= {(name, True): values[:, :: self._stride] for name, values in runs.series.items()}
            for key, values in outputs.items():
                absent, before = ~np.isfinite(values), self.moments.get(key)
                if (absent.any(axis=0) != absent.all(axis=0)).any() or (before and len(before.mean) != values.shape[1]):
                    hint = "Give it a value at every step of every run: a mean of the others would mislead."
                    raise DataError(f"`{key[0]}` is missing in some runs where others have it.", hint=hint)
                values = np.where(absent, np.nan, values)
                fresh = _Moments(len(values), values.mean(axis=0), values.var(axis=0) * len(values))
                self.moments[key] = before.joined(fresh) if before else fresh
            self._done += len(numbers)


def judge(
    first: Side, second: Side | Callable[[int], Mapping[str, np.ndarray]], tolerance: Any, replicates: Any
) -> Docking:
    for each in tolerance.values() if isinstance(tolerance, Mapping) else [tolerance]:
        require_number("tolerance", each, 0, hint="Write 5% as 0.05.")
    looks = _ROUNDS if replicates is None else (whole_number("replicates", replicates, 2, MAX_REPLICATES),)
    theirs: Mapping[tuple[str, bool], _Moments] = {}
    for count in looks:
        shares_a_runner = isinstance(second, Side) and second.runner is first.runner
        first.runner.expected = min(2 * count, looks[-1]) * (1 + shares_a_runner)
        first.run_to(count)
        if isinstance(second, Side):
            second.run_to(count)
            theirs = second.moments
        elif not theirs:
            curves = second(max(len(each.mean) for each in first.moments.values()))
            theirs = {(name, True): _Moments(count, mean, 0 * mean) for name, mean in curves.items()}
        table = _gaps(first.moments, theirs, tolerance, exact=not isinstance(second, Side))
        error, size = table.pop("error"), table["gap"].abs()
        # One gap outside is enough to differ, so that verdict pays for their number. To dock, all must be inside.
        chance = _FALSE_VERDICTS / len(looks)
        wide, narrow = (one_sided_margin(error, count - 1, chance / k) for k in (2 * len(table), 1))
        differs, docked = (size - wide > table["allowed"]).any(), (size + narrow <= table["allowed"]).all()
        if differs or docked:
            break
    first.runner.finish()
    table.insert(5, "low", table["gap"] - wide)
    table.insert(6, "high", table["gap"] + wide)
    verdict: Verdict = "differs" if differs else "docked" if docked else "undecided"
    return Docking(verdict, table, tolerance, count, first.runner.seed)


def _gaps(
    ours: Mapping[tuple[str, bool], _Moments], theirs: Mapping[tuple[str, bool], _Moments], tolerance: Any, exact: bool
) -> pd.DataFrame:
    parts = []
    for (name, timed), a in ours.items():
        if (b := theirs.get((name, timed))) is None:
            continue
        if len(b.mean) > len(a.mean) or (len(b.mean) < len(a.mean) and not exact):  # a table may stop early
            message = f"`{name}` has {len(a.mean):,} steps on one side and {len(b.mean):,} on the other."
            raise DataError(message, hint="Run both for the same time, and start each series at step 0.")
        ours_lack, theirs_lack = np.isnan(a.mean[: len(b.mean)]), np.isnan(b.mean)
        lone = ours_lack & ~theirs_lack if exact else ours_lack != theirs_lack  # a table may have gaps
        for step in np.flatnonzero(lone[1:])[:1] + 1:  # a variable need have no start
            side = "simulator" if ours_lack[step] else "reference"
            message = f"The {side} has no finite `{name}` at t = {step}, where the other side has one."
            raise DataError(message, hint="Look for a blow-up, or for a run that stops early.")
        steps = np.flatnonzero(~(ours_lack | theirs_lack))
        if not len(steps):
            raise DataError(f"There is no step at which both sides have a value of `{name}`.")
        if isinstance(tolerance, Mapping) and name not in tolerance:
            raise ModelError(f"`tolerance` has no value for `{name}`.", hint="Give one for each output compared.")
        allowed = tolerance[name] if isinstance(tolerance, Mapping) else tolerance * np.abs(b.mean[steps]).max()
        sd, reference_sd = (np.sqrt(each.squares[steps] / (each.runs - 1)) for each in (a, b))
        means = {"mean": a.mean[steps], "reference": b.mean[steps], "gap": a.mean[steps] - b.mean[steps]}
        spreads = {"sd": sd, "reference_sd": reference_sd, "error": np.hypot(sd, reference_sd) / math.sqrt(a.runs)}
        place = {"output": name, "t": steps if timed else np.nan}
        parts.append(pd.DataFrame({**place, **means, "allowed": allowed, **spreads}))
    if not parts:
        raise ModelError("The two sides have no output in common.", hint="Give what is compared one name on both.")
    return pd.concat(parts, ignore_index=True)
