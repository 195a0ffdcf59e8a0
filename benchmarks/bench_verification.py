"""Sweeps, trees, shares of variance, docking and stress tests, beside the same work in NumPy, SciPy and pandas."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import integrate, optimize, stats
from scipy.stats import qmc

import paribus as pb

from .harness import Row, at_two_sizes, command
from .simulators import (
    DAYS,
    OUTBREAK,
    SCREENING,
    burden,
    outbreak_reports,
    screening_noise,
)

ENDS = {"coverage": (0, 1), "threshold": (-1, 3), "benefit": (0.1, 0.7), "harm": (0, 0.1)}
CARRIERS = pb.Model("""
param steps = 100
param dt = 0.1
param beta = 0.9
state[0] = "C" if id < n / 10 else "U"
state: U -> C at rate beta * mean(state[t-1] == "C")
state: C -> U at rate 0.4
""")

sizes = partial(at_two_sizes, budget=0.5)


def rows() -> Iterator[Row]:
    yield from sizes("`sweep`, {} runs of 2,000 people", 1024, _sweep)
    yield from sizes("`sweep`, {} series of counts, as a frame", 8192, _series)
    yield from sizes("`explain`, {} runs", 5000, _explain, against="scikit-learn")
    yield from sizes("`sensitivity`, {} points", 256, _sensitivity)
    yield from sizes("`dock` with an ODE, 100 runs of {} people", 1000, _dock)
    yield from sizes("`halve_dt`, 100 runs of {} people", 500, _halve_dt)
    yield from sizes("`ODE` at {} times", 1000, _ode, against="SciPy")
    yield from sizes("`stress`, {} replicates at a point", 10, _stress)
    with tempfile.TemporaryDirectory() as folder:
        jobs = partial(_behaviorspace, Path(folder, "table.csv"))
        yield from sizes("`read_behaviorspace`, {} lines", 50_000, jobs, against="pandas")
        yield from _verbs(Path(folder))


def _design(count: int, copies: int = 1) -> np.ndarray:
    lows, highs = np.tile(np.array(list(ENDS.values())).T, copies)
    shares = qmc.Sobol(len(lows), seed=1).random_base2(int(np.ceil(np.log2(count))))[:count]
    return qmc.scale(shares, lows, highs)


def _sweep(count: int):
    def by_hand():
        rng, points = np.random.default_rng(1), _design(count)
        return pd.DataFrame(points, columns=list(ENDS)).assign(y=[burden(screening_noise(rng), *x) for x in points])

    return partial(pb.sweep, SCREENING, points=count, seed=1), by_hand


def _series(count: int):
    def by_hand():
        rng = np.random.default_rng(1)
        beta, reporting = rng.uniform([0.3, 0.1], [1.5, 0.9], (count, 2)).T
        each = {"run": np.arange(count), "beta": beta, "reporting": reporting}
        steps = {"t": np.tile(np.arange(DAYS) + 1, count), "reports": outbreak_reports(rng, beta, reporting).ravel()}
        return pd.DataFrame({name: np.repeat(values, DAYS) for name, values in each.items()} | steps)

    return lambda: pb.sweep(OUTBREAK, method="random", points=count, series="reports", seed=1).to_frame(True), by_hand


def _explain(count: int):
    from sklearn.model_selection import GridSearchCV
    from sklearn.tree import DecisionTreeRegressor, export_text

    swept = pb.sweep(SCREENING, points=count, n=200, seed=1)

    def by_hand():
        search = GridSearchCV(DecisionTreeRegressor(min_samples_leaf=5), {"max_leaf_nodes": [2, 3, 4, 5, 6, 8]})
        return export_text(search.fit(swept.runs[list(ENDS)].to_numpy(), swept.runs["burden"]).best_estimator_)

    return partial(pb.explain, swept, seed=1), by_hand


def _sensitivity(count: int):
    def by_hand():
        rng, (a, b) = np.random.default_rng(1), np.hsplit(_design(count, 2), 2)
        values = np.empty((count, 7))
        for row, first, second in zip(values, a, b, strict=True):
            row[:5] = burden(screening_noise(rng), *np.vstack([first, np.where(np.eye(4), second, first)]).T[..., None])
            row[5:] = burden(screening_noise(rng), *np.vstack([second, first]).T[..., None])
        gaps = values[:, [1, 2, 3, 4, 6]] - values[:, :1]
        return np.array([values[:, 5:6] * gaps, gaps**2 / 2]).mean(axis=1) / values[:, [0, 5]].var()

    return partial(pb.sensitivity, SCREENING, points=count, seed=1), by_hand


def _carriage(_, y, params):
    return {"state_C": params["beta"] * y["state_C"] * (1 - y["state_C"] / params["n"]) - 0.4 * y["state_C"]}


def _carriers(people: int, dt: float) -> np.ndarray:
    """The count at each step, in 100 runs."""
    rng, carrying = np.random.default_rng(1), np.tile(np.arange(people) < people / 10, (100, 1))
    counts = [np.count_nonzero(carrying, axis=1)]
    for _ in range(round(10 / dt)):
        luck, catching = rng.random(carrying.shape, np.float32), -np.expm1(-0.9 * dt * counts[-1] / people)
        staying = luck >= np.float32(-np.expm1(-0.4 * dt))
        carrying = (carrying & staying) | (~carrying & (luck < catching[:, None].astype(np.float32)))
        counts.append(np.count_nonzero(carrying, axis=1))
    return np.array(counts)


def _solved(people: int, times: np.ndarray) -> np.ndarray:
    def slope(_, y):
        return 0.9 * y * (1 - y / people) - 0.4 * y

    return integrate.odeint(slope, [people / 10], times, rtol=1e-9, atol=1e-9, hmax=times[1], tfirst=True)[:, 0]


def _dock(people: int):
    def by_hand():
        gaps = _carriers(people, 0.1) - _solved(people, np.arange(101) * 0.1)[:, None]
        return np.abs(gaps.mean(axis=1)) + 2 * stats.sem(gaps, axis=1)

    ode = pb.ODE(_carriage, {"state_C": people / 10})
    return partial(pb.dock, CARRIERS, ode, n=people, replicates=100, seed=1), by_hand


def _halve_dt(people: int):
    def by_hand():
        gaps = _carriers(people, 0.1) - _carriers(people, 0.05)[::2]
        return np.abs(gaps.mean(axis=1)) + 2 * stats.sem(gaps, axis=1)

    return partial(pb.halve_dt, CARRIERS, n=people, replicates=100, seed=1), by_hand


def _ode(count: int):
    ode, times = pb.ODE(_carriage, {"state_C": 100}), np.linspace(0, 10, count)
    return partial(ode, {"beta": 0.9, "n": 1000}, times), partial(_solved, 1000, times)


def _stress(replicates: int):
    def by_hand():
        """Differential evolution over 400 points on shared noise, then both ends on fresh noise."""
        rng, base = np.random.default_rng(1), np.array([0.5, 1, 0.4, 0.1])
        noises = [screening_noise(rng) for _ in range(replicates)]

        def slack(points):
            return 0.3 - np.mean([burden(each, *points[..., None]) for each in noises], axis=0)

        settings = {"popsize": 5, "maxiter": 19, "tol": 0, "polish": False, "updating": "deferred", "seed": 1}
        found = optimize.differential_evolution(slack, np.outer(base, [0.9, 1.1]), vectorized=True, **settings).x
        return [[burden(screening_noise(rng), *x) for _ in range(10 * replicates)] for x in (base, found)]

    return partial(pb.stress, SCREENING, "burden < 0.3", replicates=replicates, seed=1), by_hand


def _behaviorspace(path: Path, lines: int):
    rng, run = np.random.default_rng(1), np.arange(lines) // 50
    columns = {"[run number]": run + 1, "density": run % 20 * 5, "wind?": np.where(run % 2, "true", "false")}
    columns |= {"[step]": np.arange(lines) % 50, "burned": rng.integers(9999, size=lines), "heat": rng.random(lines)}
    preamble = '"BehaviorSpace results (NetLogo 6.4.0)"\n"Fire.nlogo"\n"experiment"\n"01/02/2024"\n'
    path.write_text(
        preamble + '"min-pxcor","max-pxcor"\n"-9","9"\n' + pd.DataFrame(columns).to_csv(index=False, quoting=1)
    )

    def by_hand():
        table = pd.read_csv(path, skiprows=6)
        return table.loc[table.groupby("[run number]")["[step]"].idxmax()]

    return partial(pb.read_behaviorspace, path), by_hand


def _verbs(folder: Path) -> Iterator[Row]:
    (model := folder / "screening.model").write_text(str(SCREENING))
    (carriers := folder / "carriers.model").write_text(str(CARRIERS))
    runs = folder / "runs.csv"
    for work, size, *words in [
        ("`paribus sweep`, {:,} runs", 1024, "sweep", model, "--out", runs, "--points"),
        ("`paribus sensitivity`, {:,} points", 256, "sensitivity", model, "--points"),
        ("`paribus dock --halve-dt`, {:,} people", 1000, "dock", carriers, "--halve-dt", "--n"),
        ("`paribus stress`, {:,} replicates", 10, "stress", model, "burden < 0.3", "--replicates"),
    ]:
        for each in (size, 10 * size):
            yield command(work.format(each), *words, each, "--seed", 1, rounds=1)
            if words[0] == "sweep":
                yield command("`paribus explain` on its table", "explain", runs, "--seed", 1, rounds=1)
