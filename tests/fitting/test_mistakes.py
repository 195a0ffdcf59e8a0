"""What cannot be fitted gets an error that names the equation."""

import json

import numpy as np
import pandas as pd
import pytest

import paribus as pb
from paribus.cli import app

rng = np.random.default_rng(1)
x = rng.normal(size=300)
DATA = pd.DataFrame(
    {
        "x": x,
        "twice": 2 * x + 1,
        "group": np.resize(["a", "b", "c"], 300),
        "y": x + rng.normal(size=300),
        "high": x > 0,
        "some": np.resize([0, 1, 1, 1, 0, 1], 300),  # always 1 in group c
        "count": np.resize([0, 1, 2, 0, 2, 1], 300),  # always 0 in group a
        "zero": 0,
        "holes": np.where(np.arange(300) % 100 == 7, np.nan, x),
        "words": ["n/k", *map(str, x[1:])],
    }
)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("high ~ Bernoulli(expit(? + ?*x))", "Separation in the equation of `high`"),
        ("high ~ Bernoulli(normal_cdf(? + ?*x))", "Separation"),
        ('some ~ Bernoulli(expit(? + ?*x + ?*(group == "c")))', 'Separation.* of `group == "c"` run'),
        ('count ~ Poisson(exp(? + ?*(group == "a")))', "Separation"),
        ("zero ~ Bernoulli(expit(?))", "Separation"),
        ("some ~ NegativeBinomial(?, ?)", "simpler distribution"),
        ("zero ~ Bernoulli(?)", "edge"),
        ("zero ~ Poisson(?)", "edge"),
        ("y ~ Normal(? + ?*x + ?*twice, ?)", "Collinearity in the equation of `y`.*`intercept`, `x` and `twice`"),
        ('y ~ Normal(? + ?*(group == "a") + ?*(group != "a"), 1)', "Collinearity"),
        ("y ~ Normal(?*?*x, 1)", "Collinearity|converge"),
        ("y ~ Normal(? + ?*(x > 9), 1)", "no row"),
        ("y ~ Normal(0, 1) if x < 9 else Normal(?, 1)", "no row"),
        ("y ~ Normal(? + ?*(x > ?), 1)", "cannot be estimated in this place"),
        ("y ~ Normal(floor(?*x), 1)", "no row"),
        ("count ~ Binomial(?, 0.5)", "cannot be estimated in this place"),
        ("y ~ Normal(? + ?*log(x), 1)", "not a number, at row"),
        ("y ~ Gamma(?, ?)", r"`y` can be as it is in row \d"),
        ("y ~ Poisson(?)", "`y` can be as it is in row 1"),
        ("y ~ Bernoulli(?)", "Row 1 of the data has .* for `y`"),
        ("y = ? + ?*x", "Nothing in the data"),
        ("weight ~ Normal(?, ?)", "needs `weight`, but the data have no such column"),
        ("words ~ Normal(?, ?)", "n/k"),
        ("holes ~ Normal(?, ?)", "`holes` lacks values in 3 of its 300 rows.*row 8"),
        ("y ~ Normal(?*holes, ?)", "The first lacks `holes`"),
    ],
)
def test_the_error_says_why_and_points_to_the_line(line, words):
    given = "given x, twice, group" + ", holes" * ("*holes" in line)
    with pytest.raises(pb.ParibusError, match=words) as error:
        pb.fit(pb.Model(f"{given}\n{line}"), DATA)
    assert set(error.value.lines) == {2} or words == "n/k"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("group ~ Categorical(a=?, b=?)", 'Row 3 .* "c", which is not one of its levels'),
        ("group ~ Categorical(a=?, b=?, c=?, d=?)", "edge"),
        ("group ~ Softmax(a=0, b=?, c=?, d=?)", "Separation"),
        ("group ~ Softmax(a=?, b=?, c=?)", "Collinearity"),
        ('group ~ Categorical(a=0.3, b=0.3, c=0.3, d=0.1)\ny ~ Normal(? + ?*(group == "d"), 1)', "never occurs"),
        ('given group\ny ~ Normal(?*(group == "d"), 1)', 'no level "d"'),
        ("given x\ntwice ~ Normal(? + ?*x, ?)", "exact|converge"),
        ("given age\ny ~ Normal(?*age, 1)", "needs `age`"),
        ("latent x\nx ~ Gamma(2, 1)\ny ~ Normal(?*x, 1)", "latent"),
        ("y ~ Normal(?, 1)\nin_study ~ Bernoulli(expit(y))\nselected in_study", "biased"),
        ("y ~ Normal(0, 1)", "no `\\?`"),
        ("y[0] = 0\ny[t] ~ Normal(?, 1)", "no column `t`"),
    ],
)
def test_other_mistakes(text, words):
    with pytest.raises(pb.ParibusError, match=words):
        pb.fit(pb.Model(text), DATA)


def test_an_outlier_of_great_leverage_is_not_separation():
    data = DATA.assign(x=np.r_[1e5, x[1:]], ill=np.r_[1, DATA.y[1:] > 0])
    model = pb.Model("given x\nill ~ Bernoulli(expit(? + ?*x))")
    np.testing.assert_allclose(*(pb.fit(model, each).coefficients.estimate for each in (data, data[1:])), rtol=1e-5)


def test_dropped_rows_are_counted_for_each_equation():
    model = pb.Model("given holes\nx ~ Normal(?, ?)\ny ~ Normal(?*holes, ?)")
    fitted = pb.fit(model, DATA, missing="drop")
    assert fitted.equations[["rows", "missing"]].to_numpy().tolist() == [[300, 0], [297, 3]]
    assert "`y` leaves out 3 rows with missing values" in repr(fitted)
    assert fitted.coefficients.estimate[2] == pytest.approx(pb.fit(model, DATA.dropna()).coefficients.estimate[2])


@pytest.mark.parametrize(
    "line",
    [
        "y ~ Normal(?*(0 if is_missing(holes) else holes), 1)",
        "y ~ Normal(?, 1) if is_missing(holes) else Normal(?*holes, 1)",
    ],
)
def test_a_missing_value_that_the_equation_allows_for_loses_no_row(line):
    assert pb.fit(pb.Model(f"given holes\n{line}"), DATA).equations.rows[0] == 300


def test_a_step_that_no_transition_allows():
    panel = pd.DataFrame({"id": [1, 1, 1, 2, 2], "t": [0, 1, 2, 0, 1], "s": ["a", "a", "b", "a", "c"]})
    model = pb.Model('s[0] = "a"\ns: a -> b with probability ?\ns: b -> c after 2')
    with pytest.raises(pb.DataError, match="row 5, with id 2 and t 1"):
        pb.fit(model, panel)
    with pytest.raises(pb.DataError, match="Row 1 and row 6"):
        pb.fit(model, pd.concat([panel, panel[:1]]))


def test_the_command_fits_a_file_as_people_save_it(tmp_path, capsys):
    (tmp_path / "a.model").write_text("given x\ny ~ Normal(? + ?*x, ?)  # outcome\n")
    (tmp_path / "a.dag").write_text("dag { x -> y }")
    (tmp_path / "a.csv").write_text(
        "My study\n\n" + DATA[["x", "y"]].rename(columns=str.upper).to_csv(sep=";", index=False)
    )
    model, dag, data, saved = (str(tmp_path / name) for name in ("a.model", "a.dag", "a.csv", "b.model"))
    expected = pb.fit(pb.load(model), DATA)
    assert not app.run(["fit", model, data, "--save", saved, "--json"])
    rows = json.loads(capsys.readouterr().out)["rows"]
    np.testing.assert_allclose([row["estimate"] for row in rows], expected.coefficients.estimate)
    assert pb.load(saved) == expected.model
    assert not app.run(["fit", dag, data])
    assert "y ~ Normal(" in capsys.readouterr().out
    assert app.run(["fit", model, data, "--targets", "arm"])
    assert "no column `arm`" in capsys.readouterr().err


@pytest.mark.parametrize("model", [pb.Model("given x\ny ~ Normal(?*x, ?)"), pb.Dag("x -> y")])
def test_a_target_may_be_spelt_as_its_column_is(model):
    rng = np.random.default_rng(1)
    x, is_set = rng.normal(size=300), np.arange(300) < 100
    data = pd.DataFrame(
        {"x": x, "Y": np.where(is_set, 9, 2 * x + rng.normal(size=300)), "do": np.where(is_set, "Y", "")}
    )
    assert pb.fit(model, data, targets="do").equations.set_index("equation").loc["y", "rows"] == 200


@pytest.mark.parametrize("reads", ["total(w[t])", "dose", "w[t] + w[t-1] + w[0]"])
def test_an_outcome_does_not_read_an_early_leavers_last_row_as_the_last_step(reads):
    text = "param steps = 2\nw[t] ~ Poisson(2)\noutcome dose = total(w[t])\noutcome y ~ Normal({}*({}), {})"
    run = pb.Model(text.format(2, reads, 1)).simulate(n=200, seed=1, record="w")
    panel = run.panel.merge(run.people[["id", "y"]]).query("id < 100 or t < 2")
    model, stayed = pb.Model(text.format("?", reads, "?")), run.people[:100]
    with pytest.raises(pb.DataError, match="lacks values in 100 of its 200 rows"):
        pb.fit(model, panel)
    slope = pb.fit(model, panel, missing="drop").coefficients["estimate"][0]
    assert slope == pytest.approx(stayed["dose"] @ stayed["y"] / (stayed["dose"] @ stayed["dose"]))
    assert pb.fit(pb.Model(text.format("?", "w[0]", "?")), panel).equations["rows"].tolist() == [200]


def test_people_who_share_a_draw_must_agree_on_it():
    model = pb.Model("given h\ncontacts home = Groups(by=h)\ny ~ Poisson(?, per=home)")
    with pytest.raises(pb.DataError, match="one draw at row 1 and at row 2, but they differ"):
        pb.fit(model, {"h": [1, 1, 2], "y": [1, 5, 2]})
    assert pb.fit(model, {"h": [1, 1, 2], "y": [None, 6, 2]}).coefficients["estimate"][0] == pytest.approx(4)


def test_a_status_of_one_or_two_is_not_taken_for_a_truth():
    model, data = pb.Model("time ~ Exponential(?)"), {"time": [1.0, 3, 4], "status": [2, 1, 2]}
    with pytest.raises(pb.DataError, match="`status` is never 0"):
        pb.fit(model, data, censored={"time": "not status"})
    assert pb.fit(model, data, censored={"time": "status == 1"}).coefficients["estimate"][0] == pytest.approx(2 / 8)


@pytest.mark.parametrize("model", [pb.Model("given x\nbody_mass ~ Normal(?*x, ?)"), pb.Dag('x -> "body mass"')])
def test_targets_are_read_as_learn_reads_them(model, tmp_path):
    data = pd.DataFrame(np.random.default_rng(1).normal(size=(60, 3)), columns=["x", "body mass", "other"])
    cells = ["Body Mass", "x + ~body_mass", "['x', 'body mass']", ["x", "body mass"], "other", "None"]
    equations = pb.fit(model, data.assign(do=cells * 10), targets="do").equations
    assert equations.set_index("equation").loc["body_mass", "intervened"] == 40
    data.assign(do=["x", "", "mas"] * 20).to_csv(tmp_path / "data.csv", index=False)
    with pytest.raises(pb.DataError, match=r"Row 3 \(line 4\) of `do` has the target `mas`"):
        pb.fit(model, tmp_path / "data.csv", targets="do")
