"""Stores written by a released format open, whole, for ever. Never remake the files in `data`."""

import shutil
import sqlite3
from contextlib import closing
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import paribus as pb
from paribus.experiments import Runner, read_store

MODEL = pb.Model("param p = 0.5\ngiven age\nill ~ Bernoulli(p)\noutcome burden = sum(age * ill)")
PEOPLE = pd.DataFrame({"id": list("abcd"), "age": [10, 20, 40, 80]})
DESIGN = {"params": {"p": [0.5, 0.5, 1, 2]}, "replicates": [0, 1, 0, 0], "do": ["", "", "ill = 0 where age > 50", ""]}


@pytest.fixture
def version_1(tmp_path):
    return shutil.copy(Path(__file__).parent / "data" / "version-1.sqlite", tmp_path)


def test_a_version_1_store_is_read_whole(version_1):
    table = read_store(version_1)
    assert table.attrs["seed"] == 7
    assert table[["do", "p", "replicate"]].to_numpy().tolist() == [
        ["", 0.5, 0],
        ["", 2.0, 0],
        ["ill = 0 where age > 50", 1.0, 0],
        ["", 0.5, 1],
    ]
    assert table["burden"][2] == 10 + 20 + 40
    assert table["error"].notna().tolist() == [False, True, False, False]


def test_a_version_1_store_resumes_and_agrees_with_new_runs(version_1):
    with Runner(MODEL, population=PEOPLE, store=version_1) as runner:
        resumed = runner.run(**DESIGN)
    assert (runner.seed, runner.reused) == (7, 3)
    with Runner(MODEL, population=PEOPLE, seed=7) as runner:
        np.testing.assert_array_equal(resumed.values["burden"], runner.run(**DESIGN).values["burden"])


def test_runs_whose_stays_were_whole_steps_are_read_but_not_joined_by_runs_with_exact_times(tmp_path):
    path = shutil.copy(Path(__file__).parent / "data" / "version-1-rates.sqlite", tmp_path)
    model = pb.Model(
        'param rate = 0.5\ns[0] = "well"\ns: well -> ill at rate rate\ns: ill -> well after 2.5\n'
        'outcome ill = count(s[t] == "ill")'
    )
    with pytest.raises(pb.DataError, match="different meaning of `at rate` and `after`"):
        Runner(model, n=100, steps=10, store=path).run({"rate": [0.5, 2]}, [0, 0])
    assert read_store(path)["ill"].tolist() == [51, 72]


def dosing(params, seed):
    return {"y": params["dose"] * params["rates"][0] + seed % 100, "path": [seed % 3, params["start"].day]}


def test_a_version_1_store_of_a_function_resumes_unless_that_gives_other_runs(tmp_path):
    path = shutil.copy(Path(__file__).parent / "data" / "version-1-function.sqlite", tmp_path)
    before = read_store(path)

    def resume(simulator, rate=2):
        with Runner(simulator, "y", "path", params={"rates": np.array([rate, 3])}, store=path) as runner:
            runner.run({"dose": [0, 0.5, 1], "start": [date(2020, 3, 1)] * 3}, [0, 1, 1])
        return runner.reused

    for edit in ({"simulator": lambda p, seed: dosing(p, seed + 1)}, {"simulator": dosing, "rate": 5}):
        with pytest.raises(pb.DataError, match="different simulator"):
            resume(**edit)
    assert resume(dosing) == resume(dosing) == len(before) == 3
    assert read_store(path).equals(before)


def test_a_later_format_is_refused_and_left_alone(version_1):
    with closing(sqlite3.connect(version_1)) as db:
        db.execute("PRAGMA user_version = 99")
    before = Path(version_1).read_bytes()
    with pytest.raises(pb.DataError, match="format 99"):
        Runner(MODEL, population=PEOPLE, store=version_1)
    assert Path(version_1).read_bytes() == before
