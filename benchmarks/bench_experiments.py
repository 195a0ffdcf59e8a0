"""The runner and the jobs that choose among conditions; the opioid model; and each method's runs and coverage."""

import json
import sqlite3
import subprocess
import tempfile
import time
import warnings
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

import paribus as pb
from paribus.experiments import Runner

from .harness import Row, at_two_sizes, best_times, command, peak_megabytes
from .simulators import SCREENING, burden, screening, screening_noise

GRID = {"naloxone": [0, 1], "buprenorphine": range(5)}
SURFACE = pb.Model("""
param n = 1
param naloxone = 0
param buprenorphine = 0
param bend = 0
deaths ~ Normal(2390.5 - 14.75*buprenorphine - 7.83*naloxone + bend*((buprenorphine - 2)**2/2 - 1), 48.7)
took_off ~ Bernoulli(0.1)
cases ~ Normal(500, 50) if took_off else Normal(0, 5)
""")
STREAM = """
import numpy, tempfile
from paribus.experiments import Runner
with tempfile.TemporaryDirectory() as folder, Runner(lambda p, seed: dict(y=seed), store=folder + "/runs") as runner:
    for _ in range({runs} // 20_000):
        runner.run(dict(x=numpy.random.rand(20_000)))
"""
THRESHOLDS = np.linspace(-1, 3, 9)

sizes = partial(at_two_sizes, budget=0.5)


def rows() -> Iterator[Row]:
    yield from sizes("`Runner`, {} runs of 2,000 people", 1000, partial(_runner, SCREENING))
    yield from sizes("`Runner`, {} runs of a NumPy function", 1000, partial(_runner, screening), against="a loop")
    yield from sizes("`Command`, {} runs of `echo`", 50, _command, against="a thread pool")
    yield from sizes("`compare`, 9 levels, {} runs", 2000, _levels)
    yield from sizes("`compare`, 8 contrasts to a width of 1/√{}", 1_000_000, _contrasts)
    yield from sizes("`best` of 9, from {} runs each", 100, _best)
    yield from sizes("`cheapest` of 9, from {} runs each", 100, _cheapest)
    yield from sizes("`optimize`, 2 parameters, {} runs", 1000, _optimize, against="scikit-learn")
    with tempfile.TemporaryDirectory() as folder:
        yield from sizes("`read_store`, {} runs", 10_000, partial(_store, Path(folder)), against="pandas")
        yield from _verbs(Path(folder))
    yield from _overhead()
    yield from _opioid()
    yield from _methods()


def _runner(simulator, count: int):
    levels = np.linspace(-1, 3, count)

    def ours():
        with Runner(simulator, seed=1) as runner:
            return runner.run({"threshold": levels}).to_frame()

    def by_hand():
        return pd.DataFrame([{"x": x, **screening({"threshold": x}, seed)} for seed, x in enumerate(levels.tolist())])

    return ours, by_hand


def _command(count: int):
    def ours():
        with Runner(pb.Command(["echo", '{"y": {seed}}']), seed=1) as runner:
            return runner.run(replicates=count)

    def once(seed):
        return json.loads(subprocess.run(["echo", f'{{"y": {seed}}}'], capture_output=True, check=True).stdout)

    def by_hand():
        with ThreadPoolExecutor(2) as pool:
            return list(pool.map(once, range(count)))

    return ours, by_hand


def _paired(rng, thresholds: np.ndarray, count: int) -> np.ndarray:
    return np.array([burden(screening_noise(rng), threshold=thresholds[:, None]) for _ in range(count)])


def _levels(budget: int):
    def by_hand():
        rng = np.random.default_rng(1)
        values = np.array([[burden(screening_noise(rng), threshold=x) for _ in range(budget // 9)] for x in THRESHOLDS])
        return values.mean(axis=1), stats.sem(values, axis=1)

    return partial(pb.compare, SCREENING, "burden", {"threshold": THRESHOLDS}, budget=budget, seed=1), by_hand


def _contrasts(precision: int):
    width = precision**-0.5

    def by_hand():
        rng, gaps, wanted = np.random.default_rng(1), np.empty((0, 8)), 100
        while wanted > len(gaps):
            values = _paired(rng, THRESHOLDS, wanted - len(gaps))
            gaps = np.vstack([gaps, values[:, :-1] - values[:, -1:]])
            wanted = int(np.ceil(gaps.var(axis=0, ddof=1).max() * (2 * 1.96 / width) ** 2))
        return gaps.mean(axis=0), stats.sem(gaps)

    options = {"baseline": {"threshold": 3}, "width": width, "seed": 1}
    return partial(pb.compare, SCREENING, "burden", {"threshold": THRESHOLDS}, **options), by_hand


def _best(least: int):
    def by_hand():
        """Successive elimination."""
        rng, alive, values = np.random.default_rng(1), THRESHOLDS, np.empty((0, 9))
        for look in range(1, 12):
            values = np.vstack([values, _paired(rng, alive, max(least, len(values) // 2))])
            gaps = values - values[:, [values.mean(axis=0).argmin()]]
            kept = gaps.mean(axis=0) <= stats.norm.isf(0.05 / 8 * 3 / (look + 2) / (look + 3)) * stats.sem(gaps)
            alive, values = alive[kept], values[:, kept]
            if len(alive) == 1:
                break
        return alive

    return partial(pb.best, SCREENING, "burden", {"threshold": THRESHOLDS}, min_runs=least, seed=1), by_hand


def _cheapest(least: int):
    target, levels = 0.2185, np.linspace(0, 1, 9)

    def by_hand():
        rng = np.random.default_rng(1)
        for level in levels:
            values = []
            for look in range(1, 12):
                values += [burden(screening_noise(rng), level) for _ in range(max(least, len(values) // 2))]
                margin = stats.norm.isf(0.05 / 9 * 3 / (look + 2) / (look + 3)) * stats.sem(values)
                if np.mean(values) + margin <= target:
                    return level
                if np.mean(values) - margin > target - 0.001:
                    break

    options = {"cost": levels, "at_most": target, "tolerance": 0.001, "min_runs": least, "seed": 1}
    return partial(pb.cheapest, SCREENING, "burden", {"coverage": levels}, **options), by_hand


def _optimize(budget: int):
    from sklearn.gaussian_process import GaussianProcessRegressor, kernels

    def by_hand():
        """Thompson sampling: 20 points, then 10 rounds of 4."""
        rng, each = np.random.default_rng(1), budget // 75
        points, fresh, means = np.empty((0, 2)), rng.random((20, 2)), []
        for _ in range(11):
            means += [np.mean([burden(screening_noise(rng), a, 4 * b - 1) for _ in range(each)]) for a, b in fresh]
            kernel = kernels.ConstantKernel() * kernels.Matern([0.5, 0.5], nu=2.5) + kernels.WhiteKernel(0.1)
            points, candidates = np.vstack([points, fresh]), rng.random((512, 2))
            with warnings.catch_warnings(action="ignore"):
                process = GaussianProcessRegressor(kernel, normalize_y=True).fit(points, means)
            mean, covariance = process.predict(candidates, return_cov=True)
            fresh = candidates[rng.multivariate_normal(mean, covariance, 4, method="cholesky").argmin(axis=1)]
        a, b = candidates[mean.argmin()]
        return [burden(screening_noise(rng), a, 4 * b - 1) for _ in range(budget // 5)]

    ranges = {"coverage": (0, 1), "threshold": (-1, 3)}
    return partial(pb.optimize, SCREENING, "burden", ranges, budget=budget, seed=1), by_hand


def _store(folder: Path, count: int):
    path = folder / f"{count}.db"
    pb.sweep(SCREENING, points=count, n=10, store=path, seed=1)

    def by_hand():
        with closing(sqlite3.connect(path)) as db:
            rows = pd.read_sql_query("SELECT * FROM runs", db)
        return rows.join([pd.DataFrame(map(json.loads, rows.pop(name))) for name in ("params", "outputs")])

    return partial(pb.read_store, path), by_hand


def _verbs(folder: Path) -> Iterator[Row]:
    (model := folder / "screening.model").write_text(str(SCREENING))
    grid = "--grid", "threshold=-1:3"
    for work, size, verb, *words in [
        ("{:,} runs", 2000, "compare", *grid, "--budget"),
        ("from {:,} runs each", 100, "best", *grid, "--min-runs"),
        ("{:,} runs", 1000, "optimize", "--range", "threshold=-1:3", "--budget"),
    ]:
        for each in (size, 10 * size):
            line = verb, model, "burden", *words, each, "--seed", 1
            yield command(f"`paribus {verb}`, {work.format(each)}", *line, rounds=1)


def _overhead(runs: int = 50_000) -> Iterator[Row]:
    def simulate(params, seed):
        return {"y": params["x"] + seed}

    levels = np.random.default_rng(1).random(runs)

    def ours():
        with tempfile.TemporaryDirectory() as folder, Runner(simulate, store=Path(folder, "runs")) as runner:
            runner.run({"x": levels})

    stored, bare = best_times(ours, lambda: [simulate({"x": x}, 1) for x in levels.tolist()], rounds=3)
    yield Row("Runner and store, added to a function's run", (stored - bare) / runs * 1e6, None, "under 50", "µs")
    few, many = (peak_megabytes(STREAM.format(runs=runs)) for runs in (100_000, 1_000_000))
    yield Row("Memory over 1,000,000 stored runs", many, few, "flat", "MB", "100,000 runs")


def _opioid() -> Iterator[Row]:
    model = pb.example("opioid")
    model.simulate(n=1000)
    began = time.perf_counter()
    result = pb.compare(model, "deaths", GRID, baseline={"naloxone": 0, "buprenorphine": 0}, width=4, seed=1)
    speed = result.runs / (time.perf_counter() - began)
    yield Row("Opioid model, 1,248,340 people", speed, None, "25 or more", "runs/s")
    yield Row("Its nine contrasts to a width of 4", result.runs, 48_000, "at most 1,500", "runs", "independent seeds")


def _methods(trials: int = 40) -> Iterator[Row]:
    for name, options, bend, runs, coverage in [
        ("Equal, flat", {"method": "equal"}, 0, "24,500", "95"),
        ("Greedy, flat", {}, 0, "23,000", "95"),
        ("Regression, flat", {"method": "regression"}, 0, "9,450", "95"),
        ("Regression without interaction, flat", {"method": "regression", "interactions": False}, 0, "7,080", "95"),
        ("Gaussian process, flat", {"method": "gp"}, 0, "11,800", "95"),
        ("Greedy, bent", {}, 2, "23,000", "93 or more"),
        ("Regression, bent", {"method": "regression"}, 2, "9,450", "about 40"),
        ("Gaussian process, bent", {"method": "gp"}, 2, "16,800", "93 or more"),
    ]:
        frames = [
            pb.compare(SURFACE, "deaths", GRID, width=4, params={"bend": bend}, seed=seed, **options).to_frame()
            for seed in range(trials)
        ]
        truth = frames[0].eval("2390.5 - 14.75*buprenorphine - 7.83*naloxone + @bend*((buprenorphine - 2)**2/2 - 1)")
        yield Row(f"{name}: runs", np.mean([each["runs"].sum() for each in frames]), None, f"about {runs}", "runs")
        yield Row(f"{name}: coverage", np.mean([_coverage(each, truth) for each in frames]), None, coverage, "%")
    frame = pb.compare(SURFACE, "cases", {"bend": range(2000)}, width=50, seed=1).to_frame()
    yield Row("Greedy, one run in ten an outbreak: coverage", _coverage(frame, 50), None, "93 or more", "%")


def _coverage(frame, truth) -> float:
    return 100 * ((frame["low"] <= truth) & (truth <= frame["high"])).mean()
