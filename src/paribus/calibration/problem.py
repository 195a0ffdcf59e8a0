"""What every method works on: a simulator, its data, the free parameters, and one source of randomness."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar, cast

import numpy as np
import pandas as pd

from ..engine.data.setting import Options
from ..errors import DataError, ModelError
from ..experiments import Runner, RunnerOptions, Runs, describe_failures
from ..experiments.outputs import declared_series
from ..experiments.runner import FOR_ANY_SIMULATOR
from ..language import Role
from ..language.declarations import SETTINGS
from ..model import Model
from ..progress import Progress
from ..uncertainty.priors import Priors
from .distances import Distance, DistanceSpec
from .observed import Observed, read_observed
from .results import Calibration, CalibrationError

__all__ = ["Problem", "observed_of", "predictive_frame", "unreachable"]

_PILOT_RUNS = _PREDICTIVE_RUNS = 200
_FAILURES_KEPT = 5
_VALUES_IN_HAND = 4_000_000
_Result = TypeVar("_Result", bound=Calibration)


@dataclass
class Problem:
    """`options` hold a seed. Whatever is opened, such as the runner, is closed with `resources`."""

    method: str
    simulator: Any
    observed: Observed | None
    priors: Priors
    options: RunnerOptions
    resources: ExitStack
    distance_spec: DistanceSpec | None = None
    progress: Progress | None = None
    runs: int = 0
    failed: int = 0

    def __post_init__(self) -> None:
        self.seed = cast(int, self.options["seed"])
        self.rng = np.random.default_rng(self.seed)
        self._failures: list[pd.DataFrame] = []
        self._reported = 0.0
        self._longest: dict[str, int] = {}

    @property
    def data(self) -> Observed:
        if self.observed is None:
            raise DataError(f"`{self.method}` needs data.", hint="Pass a table with a column for each output.")
        return self.observed

    @property
    def model_options(self) -> Options:
        return cast(Options, {name: value for name, value in self.options.items() if name in Options.__annotations__})

    @cached_property
    def distance(self) -> Distance:
        return Distance(self.distance_spec, self.data, lambda: self.simulate(self.values(self.prior(_PILOT_RUNS))))

    def prior(self, count: int) -> np.ndarray:
        """Normal scores drawn from the prior."""
        return self.rng.standard_normal((count, len(self.priors)))

    def values(self, scores: np.ndarray) -> dict[str, np.ndarray]:
        return self.priors.at_scores(scores)

    def report(self, share: float) -> None:
        if self.progress:
            self._reported = max(self._reported, min(share, 1))
            self.progress(self._reported)

    def runner(self, simulator: Any, outcomes: Sequence[str], series: Sequence[str] = ()) -> Runner:
        """A store holds one simulator, so the first runner takes it: that is the one that does the work."""
        options: Any = dict(self.options)
        if isinstance(self.simulator, Model) and simulator is not self.simulator:
            options = {name: options.get(name) for name in FOR_ANY_SIMULATOR}
        runner = self.resources.enter_context(Runner(simulator, outcomes, series, **options))
        self.options.pop("store", None)
        return runner

    def simulate(self, params: Mapping[str, np.ndarray], replicates: np.ndarray | None = None) -> np.ndarray:
        """A row for each run, with the counterpart of each observation; NaN if the run failed."""
        runs = self._runner.run(params, replicates)
        errors = dict(runs.errors)
        if len(errors) == len(runs):
            rows = np.full((len(runs), len(self.data.values)), np.nan)
        else:
            rows = self.data.matching(
                {**runs.values, **{name: self._padded(name, x) for name, x in runs.series.items()}}
            )
            rows = np.where(runs.failed[:, None], np.nan, rows) if errors else rows
        for row in np.flatnonzero(~np.isfinite(rows).all(axis=1)).tolist():
            errors.setdefault(row, "It has no finite value where there is an observation.")
        self.count(replace(runs, errors=errors))
        return rows

    def distances(self, scores: np.ndarray) -> np.ndarray:
        """The distance from the data of one fresh run at each point."""
        pieces = np.array_split(
            scores, 1 + len(scores) * (len(self.data.values) + self.data.last_step) // _VALUES_IN_HAND
        )
        return np.concatenate([self.distance(self.simulate(self.values(each))) for each in pieces if len(each)])

    def count(self, runs: Runs) -> None:
        """Keep the tally of runs and failures, and stop if nothing works."""
        if runs.errors and self.failed < _FAILURES_KEPT:
            self._failures.append(runs.failures().head(_FAILURES_KEPT))
        self.runs, self.failed = self.runs + len(runs), self.failed + len(runs.errors)
        if self.failed == self.runs >= 20:
            raise ModelError(self._failure_note())

    def finished(self, result: _Result, *, checked: bool = False) -> _Result:
        """The result with its predictive runs and tallies. If `checked`, the data must lie among those runs."""
        runs, notes, made = None, result.notes, self.runs
        if self.observed is not None and self.simulator is not None and len(result.draws):
            rows = result.draws.iloc[self.rng.integers(len(result.draws), size=_PREDICTIVE_RUNS)]
            runs = self.simulate({str(name): values.to_numpy() for name, values in rows.items()})
            result = replace(result, predictive=predictive_frame(self.observed, runs))
        if self.failed:
            notes = (*notes, f"{self._failure_note()}\nTheir parameters were taken to be impossible.")
        fixed = dict(self.options.get("params") or {})
        # Without these, an effect at the draws would go back to the model's defaults.
        held = {name: x for name, x in fixed.items() if isinstance(self.simulator, Model) and name not in SETTINGS}
        draws = result.draws.assign(**held)
        result = replace(result, draws=draws, runs=made, failed=self.failed, fixed=fixed, notes=notes)
        if checked and runs is not None and (gaps := self.distance.isolation(runs)):
            raise unreachable(result, *gaps)
        self.report(1)
        return result

    def _padded(self, name: str, series: np.ndarray) -> np.ndarray:
        """As long as any before it: its length says how to read it, which a round of short runs must not change."""
        longest = self._longest[name] = max(self._longest.get(name, 0), series.shape[1])
        lacking = longest - series.shape[1]
        return np.pad(series, ((0, 0), (0, lacking)), constant_values=np.nan) if lacking else series

    def _failure_note(self) -> str:
        return describe_failures(pd.concat(self._failures), self.failed, self.runs)

    @cached_property
    def _runner(self) -> Runner:
        names = list(self.data.columns)
        series = [name for name in names if not isinstance(self.simulator, Model) or _outputs(self.simulator)[name]]
        return self.runner(self.simulator, [name for name in names if name not in series], series)


def observed_of(simulator: Any, data: Any, observed: Sequence[str] | str | None, options: Any) -> Observed:
    """The data, checked against a model. If nothing gives the model's steps, they are set in `options`."""
    if not isinstance(simulator, Model):
        return read_observed(data, None, observed)
    outputs = _outputs(simulator)
    personal = [each for each in simulator.system.visible if each.role == Role.VARYING and each.name not in outputs]
    found = read_observed(data, [*outputs, *(each.name for each in personal if not each.type.levels)], observed)
    for each in personal:
        if each.name in found.columns:
            hint = "The data hold one value for the whole population: draw it with `per=population`, or total it."
            raise ModelError(f"`{each.name}` has a value for each person.", each.span, hint=hint)
    last = Observed({name: column for name, column in found.columns.items() if outputs[name]}).last_step
    choices = options.get("steps"), dict(options.get("params") or {}).get("steps"), simulator.params.get("steps")
    steps = next((each for each in choices if each is not None), None)
    if steps is None and last:
        options["steps"] = last
    elif steps is not None and last > steps:
        hint = f"`t` counts steps from 0. If that is what the data mean, set `steps` to {last}."
        raise DataError(f"The data run to t = {last}, but the model stops at step {steps:g}.", hint=hint)
    return found


def predictive_frame(observed: Observed, runs: np.ndarray) -> pd.DataFrame | None:
    runs = runs[np.isfinite(runs).all(axis=1)]
    if not len(runs):
        return None
    names, shares = ("low", "lower_quartile", "median", "upper_quartile", "high"), (0.025, 0.25, 0.5, 0.75, 0.975)
    return observed.to_frame().assign(**dict(zip(names, np.quantile(runs, shares, axis=0), strict=True)))


def unreachable(result: Calibration, nearest: float, widest: float) -> CalibrationError:
    assert result.predictive is not None
    table = result.predictive
    worst = table.iloc[int(np.argmax(np.maximum(table["low"] - table["observed"], table["observed"] - table["high"])))]
    return CalibrationError(
        f"The simulator does not produce data like these. The nearest run is at distance {nearest:.3g}, while no run "
        f"is more than {widest:.3g} from another. At t = {worst['t']}, `{worst['variable']}` is "
        f"{worst['observed']:.6g}, and the runs give {worst['low']:.4g} to {worst['high']:.4g}.",
        hint="Check the data's units and the priors' ranges. If the data are measured with error, simulate that too.",
        found=result,
    )


def _outputs(model: Model) -> dict[str, bool]:
    """What data may name, and whether each is a series."""
    single = [each for each in model.system.visible if each.role in (Role.BASELINE, Role.OUTCOME)]
    return {each.name: False for each in single if not each.type.levels} | dict.fromkeys(declared_series(model), True)
