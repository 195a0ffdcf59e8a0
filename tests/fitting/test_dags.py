"""Fitting with only a DAG."""

import re

import numpy as np
import pandas as pd
import pytest
from support import SIGMAS

import paribus as pb

MODEL = pb.Model("""
age ~ Uniform(20, 80)
later = age + 2
squared = later**2
race ~ Categorical(a=0.5, b=0.3, c=0.2)
stage ~ Softmax({1: 0, 2: 0.02*age - 1, 3: race == "b"})
smokes ~ Bernoulli(expit(1 - 0.03*age))
visits ~ Poisson(exp(0.5 + 0.5*smokes))
days ~ NegativeBinomial(exp(1 + 0.5*smokes), 1.5)
cost ~ Gamma(2, exp(0.02*age))
bmi ~ Normal(25 + 2*(race == "b") - 3*(race == "c") + 4*(stage == 2), 2)
score ~ Normal(0.01*later**2 + 0.2*later*smokes - 30, 3)
site = "Leeds"
""")
DATA = MODEL.simulate(n=3000, seed=1).people.assign(site="Leeds")


@pytest.fixture(scope="module")
def fitted():
    return pb.fit(MODEL.dag, DATA.astype({"race": str}))


def test_families_are_picked_from_the_columns_and_named(fitted):
    families = dict(re.findall(r"^(\w+) ~ (\w+).*# ", str(fitted.model), re.MULTILINE))
    assert families == dict(re.findall(r"(\w+) ~ (\w+)", str(MODEL)))
    assert "fits better than Poisson" in repr(fitted)


def test_exact_relations_squares_and_interactions_are_found(fitted):
    text = str(fitted.model)
    assert all(line in text for line in ("later = 2 + age ", "squared = later*later ", 'site = "Leeds"'))
    terms = fitted.coefficients.groupby("variable").term.agg(set)
    assert terms["score"] == {"intercept", "later", "smokes", "later*smokes", "later**2", "sd"}
    assert len(terms["bmi"]) == 6


@pytest.mark.parametrize(
    ("first", "second", "truth"),
    [("stage = 2", "stage = 3", 4), ('race = "c"\nstage = 1', 'race = "b"\nstage = 1', -5)],
)
def test_levels_of_a_parent_can_be_set(fitted, first, second, truth):
    assert abs(pb.effect(fitted.model, "bmi", first, second, seed=1, replicates=1).estimate - truth) < SIGMAS * 0.12


def test_nodes_may_be_called_as_keywords_and_a_run_will_do_as_data():
    run = pb.Model("given ~ Bernoulli(0.5)\noutcome ~ Normal(given, 1)\nexp ~ Normal(outcome, 1)").simulate(seed=1)
    assert len(pb.fit(run.model.dag, run).coefficients) == 7


def test_names_that_the_language_does_not_allow_and_targets():
    data = pd.DataFrame({"body mass": DATA.bmi, "t": DATA.bmi + DATA.age / 9, "set": ""})
    data.loc[:99, ["body mass", "set"]] = 0.0, "body mass"
    found = pb.fit(pb.Dag('dag { "body mass" -> t }'), data, targets="set")
    assert found.equations[["equation", "rows"]].to_numpy().tolist() == [["body_mass", 2900], ["t_", 3000]]
    assert "`body mass` is called `body_mass`" in repr(found)


@pytest.mark.parametrize(
    ("dag", "words"),
    [
        ("age -> weight", "`weight` needs a column"),
        ("age -> bmi; later -> bmi", "Collinearity"),
        ("age -> old", "Separation"),
        ("holes -> bmi", "lacks values"),
        ("quoted", "cannot spell"),
        ("smokes [exposure]; smokes -> bmi; smokes <-> bmi", "hidden cause"),
        ("age -> everyone; everyone [selected]", "biased"),
    ],
)
def test_what_cannot_be_fitted(dag, words):
    data = DATA.assign(old=DATA.age > 65, holes=DATA.age.where(DATA.id > 0), quoted="a\nb = 1", everyone=1)
    with pytest.raises(pb.ParibusError, match=words):
        pb.fit(pb.Dag(f"dag {{ {dag} }}"), data)


def test_five_hundred_nodes():
    def model(*numbers):
        lines = (f"x{i} ~ Normal({numbers[0]}*x{i - 1} + {numbers[1]}*x{i // 2 - 1}, 1)" for i in range(2, 500))
        return pb.Model("\n".join(["x0 ~ Normal(0, 1)\nx1 ~ Normal(0, 1)", *lines]))

    found = pb.fit(model("?", "?"), model(0.5, -0.3).simulate(n=200, seed=1)).coefficients
    z = (found.estimate - np.resize([0.5, -0.3], len(found))) / found.se
    assert len(z) == 996
    assert abs(z.mean()) < SIGMAS / 498**0.5
    assert abs(z.std() - 1) < SIGMAS / 996**0.5


def test_a_family_is_chosen_on_the_rows_that_were_left_alone():
    rng, knocked = np.random.default_rng(1), np.arange(3000) < 500
    age, level = np.where(knocked, 0, rng.integers(65, 100, 3000)), np.where(knocked, 0, rng.lognormal(size=3000))
    data = {"age": age, "level": level, "set": np.where(knocked, "age level", "")}
    text = str(pb.fit(pb.Dag("dag { age; level }"), data, targets="set").model)
    assert "age ~ DiscreteUniform(65, 99)" in text
    assert "level ~ LogNormal(" in text


def test_a_positive_parent_enters_by_its_log_only_where_that_fits_better():
    world = pb.Model("""
cost ~ LogNormal(0, 1)
stay ~ LogNormal(0.8*log(cost), 0.5)
ill ~ Bernoulli(expit(2*log(cost)))
bill ~ Normal(cost, 1)
""")
    data = world.simulate(n=3000, seed=1).people.astype(float)
    data.loc[:9, "ill"] = np.nan
    fitted = pb.fit(world.dag, data, missing="drop")
    slopes = fitted.coefficients[fitted.coefficients.term.str.contains("cost")].set_index("variable")
    assert slopes.term.to_dict() == {"stay": "log(cost)", "ill": "log(cost)", "bill": "cost"}
    assert (abs(slopes.estimate[["stay", "ill", "bill"]] - [0.8, 2, 1]) < 5 * slopes.se[["stay", "ill", "bill"]]).all()
    assert fitted.equations.set_index("equation").loc["ill", "missing"] == 10


def effect_of_a(dag, data):
    found = pb.effect(pb.fit(pb.Dag(dag), data), "y", "a = 1", "a = 0", n=5000, seed=1)
    return found.estimate, np.hypot(found.parameter_se, found.mcse)


def test_a_lognormal_is_passed_over_if_its_spread_differs_by_parent():
    rng = np.random.default_rng(1)
    a = rng.integers(0, 2, 5000)
    spread = np.where(a, 0.5, 1)
    data = pd.DataFrame({"a": a, "y": rng.lognormal(7 - spread**2 / 2, spread)})
    estimate, _ = effect_of_a("a -> y", data)
    assert estimate == pytest.approx(np.diff(data.groupby("a").y.mean())[0], abs=5)
    assert "LogNormal would miss its means" in repr(pb.fit(pb.Dag("a -> y"), data))


@pytest.mark.parametrize("whole", [False, True])
def test_a_uniform_is_passed_over_if_its_values_lean(whole):
    y = 100 * np.random.default_rng(1).random(5000) ** 0.85 - 50 * (not whole)
    data = {"y": y.round() if whole else y}
    simulated = pb.fit(pb.Dag("dag { y }"), data).model.simulate(n=100_000, seed=1).people.y
    assert simulated.mean() == pytest.approx(data["y"].mean(), abs=SIGMAS * simulated.sem())


@pytest.mark.parametrize("kind", ["category", "codes", "step"])
def test_a_confounder_whose_effect_is_no_line_is_adjusted_for(kind):
    rng = np.random.default_rng(1)
    site = rng.integers(1, 13, 6000) if kind != "step" else rng.normal(size=6000)
    level = np.tanh(2 * site) if kind == "step" else np.array([1, -1, 1, -1, -1, 1, 1, -1, 1, -1, -1, 1])[site - 1]
    data = {"site": pd.Categorical(site) if kind == "category" else site, "a": rng.binomial(1, 0.5 + 0.3 * level)}
    data["y"] = rng.normal(2 * level)
    estimate, error = effect_of_a("site -> {a y}; a -> y", data)
    assert abs(estimate) < SIGMAS * error < 0.2
    if kind == "category":
        assert "(site == 12)" in str(pb.fit(pb.Dag("site -> y"), data).model)
