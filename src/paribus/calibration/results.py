"""What a calibration gives: draws from a posterior, or one best point."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..errors import DataError
from ..plots.display import Displayed

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["Calibration", "CalibrationError", "PointFit", "Posterior"]

_STRONG_CORRELATION = 0.8
_NOTABLE_DRIFT = 0.2  # standard deviations
_DRIFT_SPAN = 1.1  # a last round may barely tighten, and so would hide the drift


class CalibrationError(DataError):
    """A calibration that could not finish. `found` is what it had found by then, if anything."""

    def __init__(self, message: str, *, hint: str = "", found: Any = None) -> None:
        super().__init__(message, hint=hint)
        self.found = found

    def __str__(self) -> str:
        return super().__str__() + ("" if self.found is None else f"\n\nFound so far:\n{self.found}")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Calibration(Displayed, ABC):
    """What every method reports.

    Attributes:
        draws: A column for each calibrated parameter, and for each of a model's that was held fixed. Its rows have
            equal weight. A point fit has one.
        fixed: The parameters that the caller held fixed.
        runs: How many runs of the simulator it took, each particle counting as one, and the predictive ones not.
        predictive: Each observation, beside the `median` and the 95% range of fresh runs at the draws.
        notes: Whatever a reader should know before trusting it, such as the runs that failed.
    """

    method: str
    seed: int
    draws: pd.DataFrame
    fixed: dict[str, Any] = field(default_factory=dict)
    runs: int = 0
    failed: int = 0
    predictive: pd.DataFrame | None = None
    notes: tuple[str, ...] = ()

    @abstractmethod
    def summary(self) -> pd.DataFrame:
        """A row for each parameter."""

    def to_frame(self) -> pd.DataFrame:
        return self.draws

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The data against fresh runs at the draws, with a panel for each observed variable."""
        from ..plots.calibration import plot_predictive

        if self.predictive is None:
            raise DataError("There are no runs to hold against data.", hint="Pass a simulator and its data.")
        return plot_predictive(self.predictive, ax)

    @property
    def _free(self) -> pd.DataFrame:
        return self.draws.drop(columns=list(self.fixed), errors="ignore")

    def _closing_lines(self) -> list[str]:
        if self.predictive is None:
            return list(self.notes)
        inside = self.predictive["observed"].between(self.predictive["low"], self.predictive["high"])
        return [f"{inside.sum():,} of {len(inside):,} observations lie in the 95% range of fresh runs.", *self.notes]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Posterior(Calibration):
    """Draws from a posterior. Pass `draws` as `params` to `effect` or `simulate`.

    Attributes:
        ess: For each parameter, how many independent draws these are worth.
        r_hat: For each parameter, the chains' rank-normalised R-hat; None for a method without chains.
        acceptance: The share of proposals accepted; for ABC-SMC, in its last round.
        tolerance: For ABC, the largest distance accepted.
        drift: For ABC, each parameter's mean and SD at each tolerance on the way there.
        particles: For PMMH, the size of each filter.
    """

    ess: dict[str, float]
    acceptance: float
    r_hat: dict[str, float] | None = None
    tolerance: float | None = None
    drift: pd.DataFrame | None = None
    particles: int | None = None

    def summary(self) -> pd.DataFrame:
        """Each parameter's mean, SD, central 95% interval, the mean's Monte Carlo error, and diagnostics."""
        draws, ess = self._free, pd.Series(self.ess)
        columns = {"mean": draws.mean(), "sd": draws.std(), "low": draws.quantile(0.025), "high": draws.quantile(0.975)}
        columns |= {"mcse": draws.std() / np.sqrt(ess), "ess": ess.round()}
        if self.r_hat:
            columns["r_hat"] = pd.Series(self.r_hat)
        return pd.DataFrame(columns).rename_axis("parameter")

    @property
    def correlated(self) -> list[tuple[str, str, float]]:
        """The pairs of parameters that the data can hardly tell apart, with their rank correlation."""
        matrix, names = self._free.corr("spearman").to_numpy(), list(self._free)
        pairs = np.argwhere(np.triu(np.abs(matrix) > _STRONG_CORRELATION, 1))
        return [(names[i], names[j], float(matrix[i, j])) for i, j in pairs]

    def plot_draws(self, ax: "Axes | None" = None) -> "Axes":
        """Each parameter's histogram."""
        from ..plots.calibration import plot_draws

        return plot_draws(self._free, ax)

    def plot_drift(self, ax: "Axes | None" = None) -> "Axes":
        """Each parameter's mean and SD as the tolerance falls."""
        from ..plots.calibration import plot_drift

        if self.drift is None:
            raise DataError(f"`{self.method}` has no tolerance, and so no drift.")
        return plot_drift(self.drift, ax)

    def __repr__(self) -> str:
        facts = [f"{self.runs:,} runs", f"{self.acceptance:.1%} accepted"]
        facts += [f"tolerance {self.tolerance:.4g}"] if self.tolerance is not None else []
        facts += [f"{self.particles:,} particles"] if self.particles else []
        lines = [f"{len(self.draws):,} draws by {self.method} ({', '.join(facts)}), seed {self.seed}"]
        lines.append(_table(self.summary()))
        lines += [f"`{a}` and `{b}` are strongly correlated ({r:+.2f})." for a, b, r in self.correlated]
        return "\n".join([*lines, *self._drift_lines(), *self._closing_lines()])

    def _drift_lines(self) -> list[str]:
        if self.drift is None or self.drift["tolerance"].nunique() < 2:
            return []
        last, *looser = (rows.set_index("parameter") for _, rows in self.drift.groupby("tolerance"))
        far_enough = _DRIFT_SPAN * last["tolerance"].iloc[0]
        before = next((each for each in looser if each["tolerance"].iloc[0] > far_enough), looser[-1])
        moved = ((last[["mean", "sd"]] - before[["mean", "sd"]]).abs().max(axis=1) / last["sd"]).fillna(0)
        name, ends = moved.idxmax(), f"{before['tolerance'].iloc[0]:.3g} to {last['tolerance'].iloc[0]:.3g}"
        notable = moved.max() > max(_NOTABLE_DRIFT, 4 / np.sqrt(min(self.ess.values()))) and self.tolerance
        verdict = ", so a tighter one would change the answer" if notable else ""
        return [f"From tolerance {ends}, the mean or SD of `{name}` moved by {moved.max():.2f} SD{verdict}."]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PointFit(Calibration):
    """The best point that a search found. Pass `params` to `effect` or `simulate`.

    Attributes:
        criterion: "log likelihood", which is maximised, or "distance", which is minimised.
        score: The winner's criterion on fresh seeds, with its Monte Carlo error `mcse`.
        search_score: The best that the search saw, which luck flatters.
        ranges: For a likelihood, each parameter's 95% interval, from the curvature. For a distance, its range
            among the points that the search could not tell from the winner: this leaves out the data's own noise.
        trials: Every point that was tried, in order, with its `score`.
    """

    criterion: str
    score: float
    mcse: float
    search_score: float
    ranges: dict[str, tuple[float, float]]
    trials: pd.DataFrame

    @property
    def params(self) -> dict[str, Any]:
        """The fitted values, with those that were held fixed."""
        return self.fixed | {str(name): values.iloc[0].item() for name, values in self._free.items()}

    def summary(self) -> pd.DataFrame:
        rows = {name: (self.params[name], *ends) for name, ends in self.ranges.items()}
        return pd.DataFrame.from_dict(rows, "index", columns=["estimate", "low", "high"]).rename_axis("parameter")

    def __repr__(self) -> str:
        meaning = "span the points that tied with it" if self.criterion == "distance" else "are a 95% interval"
        lines = [
            f"The best point by {self.method} ({self.runs:,} runs), seed {self.seed}; low and high {meaning}",
            _table(self.summary()),
            f"{self.criterion.capitalize()} on fresh seeds: {self.score:.5g} (Monte Carlo error {self.mcse:.2g}); "
            f"the search saw {self.search_score:.5g}.",
        ]
        return "\n".join([*lines, *self._closing_lines()])


def _table(frame: pd.DataFrame) -> str:
    return frame.rename_axis(None).to_string(float_format=lambda x: f"{x:,.4g}" if abs(x) < 1e3 else f"{x:,.0f}")
