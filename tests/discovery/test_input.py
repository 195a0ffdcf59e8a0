"""Tables as people have them, and errors that name what is wrong."""

import numpy as np
import pandas as pd
import pytest

import paribus as pb
from paribus.discovery.problem import read_problem

ROWS = np.arange(60)


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(1)
    columns = {"dose": rng.normal(size=60), "blood pressure": rng.normal(size=60), "sex": rng.choice(["f", "m"], 60)}
    return pd.DataFrame(columns).assign(target=np.where(ROWS < 20, "dose", "none"))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"target": np.where(ROWS == 6, "dosr", "")}, "Row 7 of `target` has the target `dosr`.*\nDid you mean `dose`"),
        ({"site": "Leeds"}, "`site` is constant: every row is `Leeds`"),
        ({"sex": lambda t: t.sex.mask(ROWS > 57, "F")}, "Row 59 .* `F` .* only by letter case"),
        ({"x": 2.5}, "`x` is constant"),
        ({"x": pd.Categorical(["a"] * 60, ["a", "b"])}, "`x` is constant"),
        ({"mg": lambda t: 1000 * t.dose + 1}, "`mg` duplicates `dose`"),
        ({"woman": lambda t: t.sex == "f"}, "`woman` duplicates `sex`"),
        ({"dose": lambda t: t.dose.mask(ROWS > 57)}, "Row 59 has a missing value in the column `dose`, and 1 more"),
        ({"sex": lambda t: t.sex.mask(ROWS == 3)}, "Row 4 has a missing value in the column `sex`"),
        ({"sex": lambda t: t.sex.mask(ROWS == 3, " ")}, "Row 4 has a missing value in the column `sex`"),
        ({"x": pd.array([True, None] * 30)}, "Row 2 has a missing value in the column `x`"),
        ({"dose": lambda t: t.dose.mask(ROWS == 1, np.inf)}, "Row 2 has inf in the column `dose`"),
        ({"dose": lambda t: t.dose.astype(str).mask(ROWS == 4, "high")}, "Row 5 .* `high` in the column `dose`"),
        ({"patient": [f"p{each}" for each in ROWS]}, "`patient` has 60 values in 60 rows, like an id"),
        ({"patient": ROWS[::-1] + 1000}, "`patient` looks like an id"),
        ({"household_id": ROWS // 2 * 7}, "`household_id` looks like an id"),
        ({"SUBJID": ROWS**2}, "`SUBJID` looks like an id"),
        ({"day": pd.Timestamp("2020-01-01") + pd.to_timedelta(ROWS, "D")}, "`day` holds dates"),
        ({"x": [[each] for each in ROWS]}, "`x` holds lists"),
    ],
)
def test_a_bad_column_is_named(table, change, message):
    with pytest.raises(pb.DataError, match=message):
        pb.learn(table.assign(**change), "target")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"required": ["dose -> sex", "sex -> dose"]}, "form a cycle: `(dose -> sex -> dose|sex -> dose -> sex)`"),
        ({"required": "dose -> dose"}, "form a cycle: `dose -> dose`"),
        ({"required": "dose -> sex", "forbidden": [("dose", "sex")]}, "`dose -> sex` is also forbidden"),
        ({"required": "dose -> sex", "tiers": ["sex", "dose"]}, "`dose -> sex` goes from a later tier"),
        ({"required": "dose -> sex", "max_parents": 0}, "`sex` has 1 required parents"),
        ({"required": ("dose", "sex")}, "`dose`, which is not an edge"),
        ({"forbidden": "dose -> sax"}, "`forbidden` names `sax`.*\nDid you mean `sex`"),
        ({"tiers": ["sex", ["dose", "sex"]]}, "`sex` is in tiers 1 and 2"),
        ({"targets": "targte"}, "Did you mean `target`"),
        ({"targets": None}, "`target` holds the names of variables"),
        ({"targets": None, "ignore": "target", "side_effects": True}, "need `targets`"),
        ({"targets": None, "ignore": "target", "conditions": "sex"}, "Name the control in `baseline`"),
        ({"ignore": ["dose", "sex"]}, "needs 2 to 2,000 variables"),
        ({"score": "bde"}, "these are continuous: `blood pressure` and `dose`"),
        ({"score": "bge"}, "these are discrete: `sex`"),
        ({"score": "aic"}, "Unknown score `aic`"),
        ({"iss": 10}, "`cg` has no `iss`"),
        ({"bins": 3, "iss": 0}, "`iss` must be a number"),
        ({"bins": 1}, "`bins` must be"),
        ({"binning": "width"}, "`binning` needs `bins`"),
        ({"continuous": "sex"}, "in the column `sex`, which needs a number"),
        ({"method": "tabou"}, "Did you mean `tabu`"),
        ({"bootstraps": 10}, "Did you mean `bootstrap`"),
        ({"bootstrap": 10, "starts": 10}, "Give only one"),
        ({"method": "exact", "starts": 10}, "no starting point"),
        ({"threshold": 50}, "`threshold` must be a number from 0 to 1"),
    ],
)
def test_a_bad_option_is_named(table, options, message):
    with pytest.raises(pb.ParibusError, match=message):
        pb.learn(table, **{"targets": "target"} | options)


def test_repeated_names_too_few_rows_and_too_large_an_exact_search(table):
    with pytest.raises(pb.DataError, match="more than one column called `dose`"):
        pb.learn(table[["dose", "sex", "dose"]])
    with pytest.raises(pb.DataError, match="at least 5 rows, and the data have 0"):
        pb.learn(table[:0], "target")
    with pytest.raises(pb.ModelError, match="at most 22 nodes, and there are 23"):
        pb.learn(np.random.default_rng(1).normal(size=(50, 23)), method="exact")


@pytest.mark.parametrize("cell", ["dose, sex", "SEX+Dose", " dose sex ", "dose;sex;", ["sex", "dose"], "sex|dose|sex"])
@pytest.mark.parametrize("nothing", [None, "None", np.nan, " "])
def test_spellings_of_targets(table, cell, nothing):
    cells = pd.Series([cell] * 10 + ["Blood Pressure"] * 10 + [nothing] * 40, dtype=object)
    problem = read_problem(table.assign(target=cells), "Target")
    assert problem.variables == ["sex", "blood pressure", "dose"]
    assert problem.regimes.tolist() == [[0, 0, -1], [0, -1, 0], [0, 0, -1]]
    assert np.bincount(problem.sample.environments, problem.sample.weights).tolist() == [40, 10, 10]


def test_kinds_of_columns(table):
    wider = table.assign(id=ROWS, Replicate=0, grade=ROWS % 4, COVID=ROWS % 23, text=(ROWS % 17 / 4).astype(str))

    def discrete(**options):
        problem = read_problem(wider, "target", **options)
        assert len(problem.variables) == 6
        return problem.variables[: len(problem.sample.levels)]

    assert discrete() == ["grade", "sex"]
    assert discrete(discrete="covid", continuous="grade") == ["COVID", "sex"]


def test_a_variable_that_is_set_in_every_row_has_no_parents(table):
    table = table.assign(target="dose", effect=table.dose + 0.1 * table["blood pressure"].to_numpy()[::-1])
    for interventions in "score", "nodes":
        assert pb.learn(table, "target", interventions=interventions, edge_penalty=12).edges == (("dose", "effect"),)


def test_one_error_names_every_copy(table):
    wider = table.assign(mg=1000 * table.dose, under=5 - table.dose, woman=table.sex == "f")
    message = (
        "`mg` duplicates `dose`.*`under` duplicates `dose`.*`woman` duplicates `sex`.*\n.*`mg`, `under` and `woman`"
    )
    with pytest.raises(pb.DataError, match=message):
        pb.learn(wider, "target")


@pytest.mark.parametrize(
    "held",
    [
        lambda site: site.astype(str),
        lambda site: site.astype(str).astype(object),
        lambda site: site.map("{:03d}".format),
        lambda site: (site / 10).astype(str),
        lambda site: site.astype("category"),
        lambda site: (site / 10).astype("category"),
        lambda site: site.astype(str).replace("12", "other").astype("category"),
        lambda site: site,
    ],
)
def test_a_code_is_a_common_cause_however_it_is_held(held):
    """A false edge needs a chi-squared of over 10, which has probability under 0.2%."""
    rng = np.random.default_rng(1)
    site = pd.Series(rng.integers(1, 13, 4000))
    level = np.array([1, -1, 1, -1, -1, 1, 1, -1, 1, -1, -1, 1])[site - 1]
    data = pd.DataFrame({"a": rng.binomial(1, 0.5 + 0.3 * level), "y": 2 * level + rng.normal(size=4000)})
    assert pb.learn(data.assign(site=held(site))).undirected == (("a", "site"), ("site", "y"))
