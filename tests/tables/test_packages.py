"""Files from Stata, SPSS, SAS and R give the same table as text does, with their labels and dates."""

import shutil
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pyreadstat
import pytest

import paribus as pb
from paribus.tables import require_numbers

DATA = Path(__file__).with_name("data")
PEOPLE = pd.DataFrame(
    {
        "id": [1.0, 2, 3],
        "weight": [61.5, None, 80],
        "town": ["Bath", "", "Leeds "],
        "born": pd.to_datetime(["1950-03-23", None, "2001-12-01"]),
    }
)
BORN = [pd.Timestamp("1950-03-23"), None, pd.Timestamp("2001-12-01")]
WRITERS = {"dta": "dta", "sav": "sav", "SAV": "sav", "por": "por", "xpt": "xport"}


def cells(table):
    return {name: [None if pd.isna(x) else x for x in column] for name, column in table.items()}


@pytest.mark.parametrize("ending", WRITERS)
def test_each_package_gives_the_same_table(tmp_path, ending):
    getattr(pyreadstat, f"write_{WRITERS[ending]}")(PEOPLE, path := tmp_path / f"people.{ending}")
    table = pb.read_table(path, "population", list(PEOPLE))
    assert cells(table) == {"id": [1, 2, 3], "weight": [61.5, None, 80], "town": ["Bath", None, "Leeds"], "born": BORN}
    assert table.id.dtype == "int64"


@pytest.mark.parametrize("ending", ["dta", "sav"])
def test_labels_are_levels_and_their_codes_serve_as_numbers(tmp_path, ending):
    table = pd.DataFrame({"Sex": [2, 1, 2, 1], "died": [0, 1, 1, 0], "pain": [1, 3, 5, 5]})
    labels = {"Sex": {1: "male", 2: "female"}, "died": {0: "alive", 1: "dead"}, "pain": {1: "none", 5: "worst"}}
    getattr(pyreadstat, f"write_{ending}")(table, path := tmp_path / f"a.{ending}", variable_value_labels=labels)
    model = pb.Model("""
        given sex, died, pain
        outcome women = count(sex == "female")
        outcome deaths = sum(died)
        outcome worst = count(pain > 4)
    """)
    assert model.simulate(population=path).outcomes[["women", "deaths", "worst"]].to_numpy().tolist() == [[2, 2, 2]]
    assert pb.read_table(path).Sex.cat.categories.tolist() == ["male", "female"]


def test_codes_that_the_package_calls_missing_are_missing(tmp_path):
    pyreadstat.write_sav(pd.DataFrame({"age": [30, 99]}), tmp_path / "a.sav", missing_ranges={"age": [99]})
    pyreadstat.write_dta(pd.DataFrame({"age": [30, "a"]}), tmp_path / "a.dta", missing_user_values={"age": ["a"]})
    assert cells(pb.read_table(tmp_path / "a.sav")) == cells(pb.read_table(tmp_path / "a.dta")) == {"age": [30, None]}


def test_sas_takes_its_labels_from_a_catalog_beside_it(tmp_path, monkeypatch):
    path = Path(shutil.copy(DATA / "people.sas7bdat", tmp_path))
    assert cells(pb.read_table(path))["born"] == BORN
    table, about = pyreadstat.read_sas7bdat(path)
    about.variable_to_label = {"id": "WHO"}
    catalog = SimpleNamespace(value_labels={"WHO": {1.0: "ana", 2.0: "ben", 3.0: "cy"}})  # only SAS can write one
    monkeypatch.setattr(pyreadstat, "read_sas7bdat", lambda *_, **__: (table, about))
    monkeypatch.setattr(pyreadstat, "read_sas7bcat", lambda *_, **__: (None, catalog))
    (tmp_path / "formats.sas7bcat").touch()
    assert pb.read_table(path).id.tolist() == ["ana", "ben", "cy"]


@pytest.mark.parametrize("name", ["people.rds", "study.RData"])
def test_a_data_frame_from_r(name):
    assert cells(pb.read_table(DATA / name, "population", ["id"])) == {
        "id": [1, 2, 3],
        "sex": ["female", "male", None],
        "weight": [61.5, None, 80],
        "visits": [2, None, 0],
        "town": ["Zürich", None, "Leeds"],
        "ill": [True, None, False],
        "born": BORN,
        "seen": [pd.Timestamp("2020-03-23 23:30"), None, pd.Timestamp("2020-07-01 00:15")],
    }


def test_the_data_frame_is_the_one_with_the_wanted_columns():
    assert cells(pb.read_table(DATA / "study.RData", "contacts", ["from"])) == {"from": [1, 2], "to": [2, 3]}
    with pytest.raises(pb.DataError, match="`people` and `edges`"):
        pb.read_table(DATA / "study.RData")


def test_labels_that_r_keeps_from_another_package():
    table = pb.read_table(DATA / "labelled.rds")
    assert cells(table) == {"died": ["alive", "dead", None], "pain": [1, 3, 5], "smoker": ["yes", None, "no"]}
    assert cells(require_numbers(table, "died", "data").to_frame()) == {"died": [0, 1, None]}


@pytest.mark.parametrize("ending", ["dta", "sav", "sas7bdat", "xpt", "rds", "RData"])
def test_a_file_that_is_something_else_is_refused(tmp_path, ending):
    (path := tmp_path / f"a.{ending}").write_text("id,age\n1,2\n")
    with pytest.raises(pb.DataError, match="cannot be read as a file from"):
        pb.read_table(path)
