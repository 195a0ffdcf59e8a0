"""Synthesised, generated and census populations, beside hand-written NumPy and pandas."""

import tempfile
from functools import partial
from pathlib import Path

import pandas as pd

import paribus as pb
from paribus.populations import county, read_census
from paribus.studies.leeds.design import DAG, MARGINALS

from .harness import Row, best_times

MILLION = 1_000_000


def rows():
    synthesis, generation = best_times(
        partial(pb.synthesize, DAG, MARGINALS, n=MILLION, seed=1), partial(county, 1_200_000, seed=1), rounds=3
    )
    yield Row("`synthesize`, 1,000,000 people and 5 columns", synthesis, target="a few seconds")
    yield Row("`county`, 1,200,000 people", generation)
    with tempfile.TemporaryDirectory() as name:
        write_census(county(1_200_000, seed=1), folder := Path(name))
        ours, theirs = best_times(partial(read_census, folder), partial(read_by_hand, folder), rounds=3)
    yield Row("`read_census`, 1,200,000 people", ours, theirs, against="pandas, unchecked")


def write_census(people, folder):
    names = {"id": "sp_id", "household": "sp_hh_id", "school": "school_id", "workplace": "work_id"}
    rows = people.drop(columns=["latitude", "longitude"]).rename(columns=names)
    rows["sex"] = rows["sex"].cat.rename_categories(["F", "M"])
    rows.to_csv(folder / "people.txt", sep="\t", na_rep="X", index=False)
    homes = people.drop_duplicates("household")[["household", "latitude", "longitude"]].round(7)
    homes.rename(columns={"household": "sp_id"}).to_csv(folder / "households.txt", sep="\t", index=False)


def read_by_hand(folder):
    people, homes = (pd.read_csv(folder / f"{name}.txt", sep="\t", na_values="X") for name in ("people", "households"))
    return people.join(homes.set_index("sp_id"), on="sp_hh_id")
