"""Artificial Anasazi, against plain NumPy in the made-up valley, and against known figures in the real one."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import paribus as pb
from paribus.studies import anasazi
from paribus.studies.anasazi import MODEL, Valley

BASELINE = Path(__file__).parents[2] / "benchmarks" / "anasazi_baseline.py"


def test_the_households_are_those_of_a_plain_numpy_version():
    """Each of 8 means is within 5 errors, which fails by chance less than once in 1,000 times."""
    inputs, households = Valley.made_up().inputs, runpy.run_path(BASELINE)["households"]
    inputs["drought"] = inputs["drought"].loc[:, :999]
    theirs = np.array([households(inputs, seed, fission=0.25)[24::25] for seed in range(20)])
    run = pb.Model(MODEL).simulate(inputs=inputs, params={"fission": 0.25}, steps=199, replicates=40, seed=1)
    ours = run.series.households.to_numpy().reshape(40, -1)[:, 24::25]
    assert (abs(ours.mean(0) - theirs.mean(0)) < 5 * np.sqrt(ours.var(0) / 40 + theirs.var(0) / 20)).all()


def test_no_two_households_share_a_farm_and_nobody_claims_a_poor_one():
    checks = """
        cell.claims[t] = count(True, whose=next_farm[t]) + count(True, whose=childs_farm[t])
        outcome most = peak(max(claims[t], of=cell))
        outcome poor = total(count(moves[t] and stays[t] and next_farm[t].base_yield[t] < need))
    """
    run = pb.Model(MODEL + checks).simulate(inputs=Valley.made_up().inputs, steps=250, replicates=3, seed=1)
    assert run.outcomes[["most", "poor"]].to_numpy().tolist() == [[1, 0]] * 3


def test_a_study_without_the_files_says_so_and_draws_dwellings_by_the_rules():
    study = anasazi.run(brief=True, replicates=2, year=830, seed=1)
    assert "a made-up valley" in str(study)
    assert "github.com/NetLogo/models" in str(study)
    homes = study.cells[study.cells.lived_in]
    assert 0 < len(homes) <= study.cells.farmed.sum()
    assert not (homes.farmed | (homes.hydrology > 0)).any()
    assert study.plot().figure.axes[0].get_title() == "A made-up valley in 830"


def test_a_calibration_mends_poor_values_and_is_stressed(monkeypatch):
    """In 30 years, the valley of those values dies out in every run."""
    monkeypatch.setattr(anasazi, "MODEL", MODEL.replace("steps = 550", "steps = 30"))
    study = anasazi.run(params={"harvest_factor": 0.1}, budget=240, replicates=20, year=810, seed=1)
    errors = study.runs.groupby("values").l2.mean()
    assert errors["Calibrated"] < 0.6 * errors["Your values"]
    assert study.stress.table.set_index("parameter").base.to_dict() == study.params["Calibrated"]
    assert "changed the mean L2 by -" in str(study)


def test_the_real_files_give_the_record_and_the_published_error(shared):
    """Stonedahl and Wilensky's mean L2 is 931, and the bound is over 4 errors of our median."""
    folder = shared / "data" / "anasazi"
    study = anasazi.run(data=folder, brief=True, replicates=20, year=810, seed=1)
    assert study.years.record.tolist() == pd.read_csv(folder / "historical.csv").households.tolist()
    assert study.runs.l2.median() == pytest.approx(931, abs=100)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("water.txt", None, "lacks `water.txt`"),
        ("Map.txt", "0 0 x", "Word 3 of .*Map.txt` is `x`"),
        ("Map.txt", "0 " * 9599, "has 9,599 numbers, but should have 9,600"),
        ("Map.txt", "0 " * 9599 + "7", "Number 9,600 of .* is 7, not a zone"),
        ("settlements.txt", "1 " * 13, "should have records of 12"),
    ],
    ids=range(5),
)
def test_a_wrong_file_is_named(name, text, message, tmp_path):
    sizes = {"Map": 9600, "adjustedPDSI": 5200, "environment": 1118 * 15, "water": 6, "settlements": 12}
    for each, size in sizes.items():
        (tmp_path / f"{each}.txt").write_text("0\n" * size)
    assert len(Valley.read(tmp_path).cells) == 9600
    (tmp_path / name).write_text(text) if text else (tmp_path / name).unlink()
    with pytest.raises(pb.DataError, match=message):
        Valley.read(tmp_path)
