"""Artificial Anasazi: households that farm maize in Long House Valley, Arizona, from 800 to 1350.

The rules are those of Axtell and others (2002), as Janssen (2009) replicated them.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from importlib.resources import files
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ...errors import ModelError, suggest
from ...experiments import best, optimize
from ...model import Model
from ...plots.display import Displayed
from ...plots.text import tabulated
from ...progress import Progress, part_of
from ...validation import require_number, seed_or_fresh, whole_number
from ...verification import Stress, stress
from .valley import WHERE, YEARS, Valley

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["MODEL", "Anasazi", "Valley", "run"]

MODEL = files(__name__).joinpath("anasazi.model").read_text("utf-8")

_PARAMETERS = "harvest_factor", "noise", "death_age", "fertile_until", "fission"
# Good fits lie on a narrow ridge, where soil that is one SD above the mean yields alike. The search runs along it.
_RANGES: dict[str, tuple[float, float] | range] = {
    "good_soil": (0.76, 0.81),
    "noise": (0.35, 0.53),
    "death_age": range(30, 41),
    "fertile_until": range(30, 41),
    "fission": (0.12, 0.3),
}
_DWELLINGS = files(__name__).joinpath("dwellings.model").read_text("utf-8")
_YEARS_SHOWN = [800, 900, 1000, 1050, 1100, 1150, 1200, 1250, 1275, 1300, 1350]
_WORSE = 1.25  # the stress test looks for an L2 that is this many times the fit's
_FINALISTS = 5
_FRESH = 2**30  # the first replicate of the final runs, far beyond those of the search


@dataclass(frozen=True, eq=False, repr=False)
class Anasazi(Displayed):
    """`runs` has each fresh run's errors, and `years` their households, for each set of `values` in `params`.

    `cells` is the map in `year`, in one run at the last of those values.
    """

    params: dict[str, dict[str, float]]
    runs: pd.DataFrame
    years: pd.DataFrame
    cells: pd.DataFrame
    year: int
    stress: Stress | None
    is_made_up: bool
    seed: int

    def to_frame(self) -> pd.DataFrame:
        return self.years.assign(valley="made up" if self.is_made_up else "Long House")

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The valley, and the households against the record; in the caller's axes, only the households."""
        from ...plots.studies import valley_study

        name = "A made-up valley" if self.is_made_up else "Long House Valley"
        return valley_study(self.cells, self.years, f"{name} in {self.year}", ax)

    def __repr__(self) -> str:
        shown, count = self.years[self.years["year"].isin(_YEARS_SHOWN)], self.runs["replicate"].nunique()
        record = shown.drop_duplicates("year").set_index("year")["record"]
        columns = {
            "": [*_PARAMETERS, *(f"Households in {year}" for year in record.index), "L1", "L2"],
            "Record": [""] * len(_PARAMETERS) + [f"{each:.0f}" for each in record] + ["", ""],
        }
        for name, params in self.params.items():
            years, runs = shown[shown["values"] == name], self.runs[self.runs["values"] == name]
            columns[name] = [
                *(f"{params[each]:.3g}" for each in _PARAMETERS),
                *map("{:.1f} ({:.1f})".format, years["mean"], years["sd"]),
                *(f"{runs[each].mean():,.0f} ({runs[each].std():,.0f})" for each in ("l1", "l2")),
            ]
        place = "a made-up valley" if self.is_made_up else "Long House Valley"
        parts = [f"Artificial Anasazi in {place}: the mean (SD) of {count:,} fresh runs, seed {self.seed}"]
        if self.is_made_up:
            parts[0] += f"\nIts record is made up too. For the real one, give `data` as a folder.\n{WHERE}"
        parts.append(tabulated(columns))
        if len(self.params) > 1:
            start, fitted = (self.runs["l2"][self.runs["values"] == name].to_numpy() for name in self.params)
            change = fitted - start
            parts.append(
                f"Calibration, on other runs, changed the mean L2 by {change.mean():+,.0f} "
                f"(Monte Carlo error {change.std(ddof=1) / np.sqrt(count):,.0f})."
            )
        if self.stress:
            parts.append(f"Does L2 stay within {_WORSE - 1:.0%} of the fit's?\n{self.stress}")
        return "\n\n".join(parts)


def run(
    *,
    data: str | None = None,
    params: Mapping[str, float] | None = None,
    replicates: int = 300,
    budget: int = 1000,
    within: float = 0.1,
    year: int = 1250,
    brief: bool = False,
    seed: int | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Anasazi:
    """Calibrate and stress Artificial Anasazi, a model of the households of Long House Valley.

    Args:
        data: A folder with the five data files of the NetLogo library's model. Without it, the valley is made up.
        params: A value to take the place of Janssen's, such as `harvest_factor=0.54`.
        replicates: The fresh runs at those values, and at the calibrated ones.
        budget: The most runs that the calibration makes.
        within: The share by which the stress test may change each parameter.
        year: The year of the map.
        brief: Neither calibrate nor stress.
        seed: Fixes all noise.
        threads: At most this many; by default, all cores.
    """
    seed, replicates = seed_or_fresh(seed), whole_number("replicates", replicates, 2, 10_000)
    year = whole_number("year", year, int(YEARS[0]), int(YEARS[-1]))
    budget = whole_number("budget", budget, 240, 1_000_000)
    require_number("within", within, 0)
    valley, model = Valley.made_up() if data is None else Valley.read(data), Model(MODEL)
    for name in (params or {}).keys() - set(_PARAMETERS):
        raise ModelError(f"The study has no parameter `{name}`.", hint=suggest(name, _PARAMETERS, "parameters"))
    options: dict[str, Any] = {"inputs": valley.inputs, "seed": seed, "threads": threads}
    last = {name: model.params[name] for name in _PARAMETERS} | dict(params or {})
    values, tested = {"Your values" if params else "Janssen's values": last}, None
    if not brief:
        values["Calibrated"] = last = _calibrated(model, last, budget, options, part_of(progress, 0, 0.65))
    fresh = range(_FRESH, _FRESH + replicates)
    made = {
        name: model.simulate(params=each, replicates=fresh, people=False, **options) for name, each in values.items()
    }
    runs = pd.concat([each.outcomes.assign(values=name) for name, each in made.items()], ignore_index=True)
    years = pd.concat([_by_year(each.series, valley).assign(values=name) for name, each in made.items()])
    if not brief:
        claim, rest = f"l2 < {_WORSE * runs['l2'].tail(replicates).mean():.0f}", part_of(progress, 0.75, 1)
        shares = dict.fromkeys(_PARAMETERS, within)
        tested = stress(model, claim, params=last, within=shares, replicates=3, budget=40, progress=rest, **options)
    cells = _map(model, valley, year, last, options)
    return Anasazi(values, runs, years.reset_index(drop=True), cells, year, tested, valley.is_made_up, seed)


def _calibrated(
    model: Model, start: dict[str, float], budget: int, options: dict[str, Any], progress: Progress | None
) -> dict[str, float]:
    """A search, and then a race of its best points and the `start`.

    The search is on a log scale, or valleys that die out or overflow would swamp the small differences. It makes too
    few runs at a point to see a rare extinction, which the race then counts in full.
    """
    ridge = (model + "param good_soil = 0.78").do("harvest_factor = good_soil / (1 + noise)")
    found = optimize(ridge, "log(l2)", _RANGES, budget=budget // 2, progress=part_of(progress, 0, 0.6), **options)
    leaders = pd.concat([pd.DataFrame([found.params]), found.to_frame().nsmallest(_FINALISTS, "fitted")])
    leaders = leaders.assign(harvest_factor=lambda each: each["good_soil"] / (1 + each["noise"]))
    finalists = pd.concat([pd.DataFrame([start]), leaders])[list(_PARAMETERS)].drop_duplicates()
    won = best(model, "l2", finalists, budget=budget // 2, progress=part_of(progress, 0.6, 1), **options)
    assert won.params
    return dict(won.params)


def _by_year(series: pd.DataFrame, valley: Valley) -> pd.DataFrame:
    counts = series.pivot(index="replicate", columns="t", values="households").to_numpy(float)
    low, high = np.quantile(counts, [0.025, 0.975], axis=0)
    spread = {"mean": counts.mean(axis=0), "sd": counts.std(axis=0, ddof=1), "low": low, "high": high}
    return pd.DataFrame({"year": YEARS, "record": valley.record}).join(pd.DataFrame(spread), how="inner")


def _map(model: Model, valley: Valley, year: int, params: dict[str, float], options: dict[str, Any]) -> pd.DataFrame:
    """Every cell at the end of a year, with its zone's `crop`, and whether it is `farmed` or `lived_in`."""
    shown = model + "cell.crop[t] = land.crop[t]\ncell.in_use[t] = farmed[t] or any(True, whose=childs_farm[t])"
    fields = shown.simulate(params=params, steps=year - int(YEARS[0]), people=False, **options).rows("cell")
    farms, cells = fields["id"][fields["in_use"]], valley.in_year(year)
    cells["crop"] = cells["id"].map(fields.set_index("id")["crop"]).fillna(0)
    homes: Any = []
    if len(farms):
        settling: dict[str, Any] = options | {"inputs": {"cell": cells}, "population": {"farm": farms.to_numpy()}}
        homes = Model(_DWELLINGS).simulate(**settling).people["dwelling"]
    return cells.assign(farmed=cells["id"].isin(farms), lived_in=cells["id"].isin(homes))
