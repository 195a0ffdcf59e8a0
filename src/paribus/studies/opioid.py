"""How many runs does it take to compare 25 opioid policies, and which methods' intervals can be believed?

After Ahmed, Rahimian and Roberts, "Estimating Treatment Effects Using Costly Simulation Samples from a
Population-Scale Model of Opioid Use Disorder". People in this model do not affect each other, so its expected deaths
are known exactly, and a run's deaths are binomial.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import expit

from ..experiments import Comparison, compare, parallel_map
from ..model import example
from ..plots.display import Displayed
from ..plots.text import tabulated
from ..progress import Progress, part_of
from ..validation import seed_or_fresh, whole_number

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["OpioidStudy", "chance_of_death", "run"]

_GRID = {"naloxone": range(5), "buprenorphine": range(5)}
_NEITHER = {"naloxone": 0, "buprenorphine": 0}
_MIDDLE = -13  # both policies at level 2, counted from the end, since contrasts lack the first row
_QUICK, _FULL = (20_000, 1.0, 10), (1_248_340, 4.0, 100)  # people, width, trials
_METHODS: dict[str, dict[str, Any]] = {
    "equal": {"method": "equal"},
    "greedy": {"method": "greedy"},
    "regression": {"method": "regression"},
    "regression, no interaction": {"method": "regression", "interactions": False},
    "Gaussian process": {"method": "gp"},
}


@dataclass(frozen=True, eq=False, repr=False)
class OpioidStudy(Displayed):
    """The methods' scores, and `contrasts`, the engine's own comparison of each policy with none."""

    contrasts: Comparison
    n: int
    width: float
    trials: int
    seed: int
    _table: pd.DataFrame

    def to_frame(self) -> pd.DataFrame:
        """A row for each method: its mean `runs`, `bias` at the middle condition, and `coverage`, with their errors."""
        return self._table.copy()

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        from ..plots.studies import method_scores

        return method_scores(self._table, ax)

    def __repr__(self) -> str:
        table = self._table
        columns = {"method": table["method"].tolist(), "runs": [f"{x:,.0f}" for x in table["runs"]]}
        for name, style in (("bias", ".2f"), ("coverage", ".1%")):
            pairs = zip(table[name], table[f"{name}_mcse"], strict=True)
            columns[name] = [f"{x:{style}}" + ("" if np.isnan(error) else f" ({error:{style}})") for x, error in pairs]
        columns["trials"] = [str(x) for x in table["trials"]]
        return "\n".join(
            [
                f"Overdose deaths among {self.n:,} people under 5 x 5 policies, to a 95% width of {self.width:g}.",
                tabulated(columns),
                "Bias is in deaths, with both policies at level 2. Monte Carlo errors are in brackets.",
                "The repeated trials draw each run's deaths from the model's exact binomial distribution.",
                "The last row is one trial of the model itself, person by person:",
                "",
                repr(self.contrasts),
            ]
        )


def run(
    *,
    full: bool = False,
    n: int | None = None,
    width: float | None = None,
    trials: int | None = None,
    seed: int | None = None,
    store: str | None = None,
    threads: int | None = None,
    executor: Any = None,
    progress: Progress | None = None,
) -> OpioidStudy:
    """Compare 25 opioid policies by each method, and score their runs, bias and coverage.

    Args:
        full: Use 1,248,340 people, a width of 4 deaths and 100 trials, in place of 20,000, 1 and 10.
        n: The number of people.
        width: The width of 95% interval to reach, in deaths.
        trials: How often to repeat each method.
        seed: Fixes all noise. Without it, a fresh seed is drawn and reported.
        store: An SQLite file that keeps the model's finished runs.
        threads: At most this many; by default, all cores.
    """
    size = _FULL if full else _QUICK
    n, width = size[0] if n is None else n, size[1] if width is None else width
    trials = whole_number("trials", size[2] if trials is None else trials, 2, 100_000)
    seed = seed_or_fresh(seed) if store is None else seed
    where: dict[str, Any] = {"threads": threads, "executor": executor}
    options: dict[str, Any] = {"n": n, "seed": seed, "store": store, "progress": part_of(progress, 0, 0.5), **where}
    contrasts = compare(example("opioid"), "deaths", _GRID, baseline=_NEITHER, width=width, **options)
    chances = {(x, b): chance_of_death(x, b) for x in _GRID["naloxone"] for b in _GRID["buprenorphine"]}
    truth = n * np.array(list(chances.values()))
    seeds = np.random.SeedSequence(contrasts.seed).generate_state(trials).tolist()
    jobs = [(name, each) for each in seeds for name in _METHODS]
    frames = parallel_map(partial(_trial, n, width, chances), jobs, progress=part_of(progress, 0.5, 1), **where)
    rows = [_scores(name, frames[i :: len(_METHODS)], truth) for i, name in enumerate(_METHODS)]
    paired = _scores("contrasts on shared seeds", [contrasts.to_frame()[1:]], truth[1:] - truth[0])
    table = pd.DataFrame([*rows, paired | {"runs": contrasts.runs}])
    return OpioidStudy(contrasts, n, width, trials, contrasts.seed, table)


def chance_of_death(naloxone: float, buprenorphine: float) -> float:
    """One person's exact chance of a fatal overdose in 24 months, from the chain's transition matrix.

    >>> round(1_248_340 * chance_of_death(0, 0), 1)
    2390.5
    """
    treated, overdose = expit(-4.5951 + 0.06797 * buprenorphine), expit(-6.18515 - 0.003335 * naloxone)
    moves = np.zeros((7, 7))  # non-use, prescribed, misuse, disorder, treatment, overdose death, other death
    moves[:5] = [
        [0, 0.0025, 0.001, 0.0008, 0, 0, 0],
        [0.373, 0, 0.05, 0.0012778, 0, 0, 0.000238],
        [0.039, 0, 0, 0.023, 0, 1.3e-7, 0.000238],
        [0.0162, 0, 0.013, 0, treated, overdose, 0.00258],
        [0.009, 0, 0, 0.0089, 0, 0, 0.000238],
    ]
    moves += np.diag(1 - moves.sum(axis=1))
    return float(([0.909, 0.006, 0.04, 0.04, 0.005, 0, 0] @ np.linalg.matrix_power(moves, 24))[5])


def _trial(n: int, width: float, chances: Mapping[tuple[int, int], float], job: tuple[str, int]) -> pd.DataFrame:
    name, seed = job
    binomial = np.random.default_rng(seed).binomial  # one stream serves, as one thread makes the runs in order

    def deaths(params: dict[str, Any], _: int) -> dict[str, int]:
        return {"deaths": binomial(n, chances[params["naloxone"], params["buprenorphine"]])}

    return compare(deaths, "deaths", _GRID, width=width, seed=seed, threads=1, **_METHODS[name]).to_frame()


def _scores(method: str, frames: list[pd.DataFrame], truth: np.ndarray) -> dict[str, Any]:
    errors = pd.DataFrame([each["estimate"].to_numpy() - truth for each in frames])
    covered = pd.Series([((each["low"] <= truth) & (truth <= each["high"])).mean() for each in frames])
    middle = errors[errors.columns[_MIDDLE]]
    return {
        "method": method,
        "runs": np.mean([each["runs"].sum() for each in frames]),
        "bias": middle.mean(),
        "bias_mcse": middle.sem(),
        "coverage": covered.mean(),
        "coverage_mcse": covered.sem(),
        "trials": len(frames),
    }
