"""Synthesised, generated and census populations, beside hand-written NumPy and pandas."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import paribus as pb

from .harness import at_two_sizes

DAG = pb.Dag("""
age -> {income smokes} [beta=0.2]; age -> visits [beta=0.3]; income -> {smokes bmi} [beta=-0.25]
smokes -> visits [beta=0.15]; bmi -> {visits pressure} [beta=0.3]; age -> pressure [beta=0.4]
""")
MARGINALS = {
    "age": ("Uniform(18, 90)", lambda rng, n: rng.uniform(18, 90, n)),
    "income": ("LogNormal(10, 0.7)", lambda rng, n: rng.lognormal(10, 0.7, n)),
    "smokes": ("Bernoulli(0.2)", lambda rng, n: rng.random(n) < 0.2),
    "visits": ("Poisson(3)", lambda rng, n: rng.poisson(3, n)),
    "bmi": ("Gamma(30, 0.9)", lambda rng, n: rng.gamma(30, 0.9, n)),
    "pressure": ("Normal(125, 15)", lambda rng, n: rng.normal(125, 15, n)),
}
TARGET = DAG.implied_correlation().loc[list(MARGINALS), list(MARGINALS)].to_numpy()
synthesize = partial(pb.synthesize, DAG, {name: text for name, (text, _) in MARGINALS.items()}, seed=1)


def rows():
    for method, size in (("iterate", 1_000), ("iterate", 100_000), ("copula", 100_000)):
        work = f"`synthesize`, {{}} people and 6 columns, {method}"
        yield from at_two_sizes(work, size, partial(synthesis, method), budget=1)
    yield from at_two_sizes("`correlation_report`, {} people", 100_000, report, budget=1)
    yield from at_two_sizes("`county`, {} people", 120_000, lambda n: (partial(pb.county, n, seed=1),), budget=1)
    with tempfile.TemporaryDirectory() as folder:
        work = "`read_census`, {} people"
        yield from at_two_sizes(work, 120_000, partial(census, Path(folder)), against="pandas, unchecked", budget=2)


def synthesis(method, n):
    return partial(synthesize, n=n, method=method), partial(synthesize_by_hand, n, method)


def synthesize_by_hand(n, method):
    """Ruscio and Kaczetow's iteration, to the same gap."""
    rng, working = np.random.default_rng(1), TARGET.copy()
    ordered = [np.sort(draw(rng, n)) for _, draw in MARGINALS.values()]
    normals, columns = rng.standard_normal((len(ordered), n)), np.empty((len(ordered), n))
    for _ in range(20):
        for column, values, scores in zip(columns, ordered, np.linalg.cholesky(working) @ normals, strict=True):
            column[np.argsort(scores)] = values
        if method == "copula" or abs(gap := TARGET - np.corrcoef(columns)).max() < 0.001:
            break
        working += gap
    return pd.DataFrame(dict(zip(MARGINALS, columns, strict=True)), copy=False)


def report(n):
    people = synthesize(n=n, method="copula")

    def by_hand():
        achieved, pairs = np.corrcoef(people[list(MARGINALS)].to_numpy(float).T), np.triu_indices(len(TARGET), 1)
        names = np.array(list(MARGINALS))
        table = {"first": names[pairs[0]], "second": names[pairs[1]], "gap": (achieved - TARGET)[pairs]}
        return pd.DataFrame(table).sort_values("gap", key=abs)

    return partial(pb.correlation_report, DAG, people), by_hand


def census(folder, n):
    """Files in FRED's layout, with all its columns."""
    people, rng = pb.county(n, seed=1), np.random.default_rng(1)
    people["household"] += 11_000_000
    persons = {
        "sp_id": people.id + 160_000_000,
        "sp_hh_id": people.household,
        "age": people.age,
        "sex": people.sex.cat.rename_categories(["F", "M"]),
        "race": rng.integers(1, 10, n),
        "relate": rng.integers(0, 14, n),
        "school_id": people.school + 450_000_000,
        "work_id": people.workplace + 510_000_000,
    }
    pd.DataFrame(persons).to_csv(folder / "people.txt", sep="\t", na_rep="X", index=False)
    homes = people.drop_duplicates("household")
    households = {
        "sp_id": homes.household,
        "stcotrbg": 420_030_000_000 + homes.household // 500,
        "hh_race": rng.integers(1, 10, len(homes)),
        "hh_income": rng.integers(0, 200_000, len(homes)),
        "latitude": homes.latitude.round(7),
        "longitude": homes.longitude.round(7),
    }
    pd.DataFrame(households).to_csv(folder / "households.txt", sep="\t", index=False)
    return partial(pb.read_census, folder), partial(read_by_hand, folder)


def read_by_hand(folder):
    people, homes = (pd.read_csv(folder / f"{name}.txt", sep="\t", na_values="X") for name in ("people", "households"))
    return people.join(homes.set_index("sp_id"), on="sp_hh_id")
