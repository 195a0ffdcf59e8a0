"""Measurements that cause categories, and are far from normal.

A false edge needs a chi-squared of over 10 on 1 degree of freedom, so each test's false-alarm rate is under 2%.
"""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import paribus as pb
from paribus.discovery import confirmation
from paribus.discovery.logistic import LogisticScorer
from paribus.discovery.problem import read_problem
from paribus.discovery.shapes import gain_from_shape

DISEASES = """
age ~ Uniform(0, 90)
weight ~ Normal(age, 10)
gout ~ Bernoulli(expit(0.1*age - 6))
pain ~ Bernoulli(expit(0.1*age - 3))
"""
CHAIN = pb.Model("""
target ~ Categorical(none=0.6, x=0.4)
x ~ Normal(0, 1)
w ~ Normal(x, 1)
d ~ Bernoulli(expit(1.5*x))
y ~ Normal(d, 1)
""")


def knocked(value):
    return CHAIN.do(f'x = {value} where target == "x"').simulate(n=6000, seed=1).people


@pytest.fixture(scope="module")
def diseases():
    return pb.Model(DISEASES).simulate(n=6000, seed=1).people


@pytest.mark.parametrize("options", [{}, {"method": "order"}, {"bootstrap": 10}, {"starts": 3}])
def test_diseases_of_a_uniform_age_are_not_joined_and_nothing_is_directed(diseases, options):
    for table in diseases, diseases.iloc[::-1, ::-1]:
        result = pb.learn(table, seed=1, **options)
        assert (result.edges, result.undirected) == ((), (("age", "gout"), ("age", "pain"), ("age", "weight")))


def test_a_skewed_cause_of_diseases_does_not_pass_for_their_common_effect():
    model = pb.Model("""
x ~ LogNormal(3.5, 0.6)
sex ~ Bernoulli(0.5)
d ~ Bernoulli(expit(0.1*x - 6 + sex))
e ~ Bernoulli(expit(0.1*x - 3))
f ~ Bernoulli(expit(3 - 0.07*x))
""")
    result = pb.learn(model.simulate(n=20_000, seed=1))
    assert (result.edges, result.undirected) == ((("sex", "d"), ("x", "d")), (("e", "x"), ("f", "x")))


@pytest.mark.parametrize("knockout", ["", 'w = 9 where target == "w"'])
def test_a_skewed_cause_of_a_category_with_other_causes_is_not_turned_round(knockout):
    model = pb.Model("""
target ~ Categorical(none=0.8, w=0.2)
noise ~ LogNormal(0, 1.2)
x = noise - 2
a ~ Bernoulli(0.5)
b ~ Bernoulli(0.5)
c ~ Bernoulli(0.5)
d ~ Bernoulli(expit(0.3*x + 1.5*a + 1.5*b - 1.5*c - 0.5))
w ~ Normal(x, 1)
""")
    model, options = (model.do(knockout), {"targets": "target"}) if knockout else (model, {})
    right = 0
    for seed in range(12):
        table = model.simulate(n=3000, seed=seed).people.drop(columns=["noise"] if knockout else ["noise", "target"])
        right += {("a", "d"), ("b", "d"), ("c", "d"), ("x", "d")} <= set(pb.learn(table, **options).edges)
    assert right >= 9  # each is right 93% of the time, and half of the time if `x` is taken for normal


def test_the_gain_from_a_shape_is_its_negative_entropy():
    rng, rows = np.random.default_rng(1), 40_000
    g, z = rng.integers(0, 3, rows), rng.normal(size=rows)
    sample = read_problem({"g": g, "y": g + 2 * z + rng.exponential(size=rows), "z": z}, None).sample
    assert gain_from_shape(sample, 1, frozenset({0, 2})) / rows == pytest.approx(np.log(2 * np.pi / np.e) / 2, abs=0.04)
    assert gain_from_shape(sample, 2, frozenset()) / rows == pytest.approx(0, abs=0.04)


def test_a_true_or_required_edge_between_the_diseases_stays(diseases):
    assert ("gout", "pain") in pb.learn(diseases, required="gout -> pain").edges
    linked = pb.Model(DISEASES.replace("- 3", "- 4 + 1.5*gout")).simulate(n=6000, seed=1)
    assert ("gout", "pain") in pb.learn(linked).undirected


@pytest.mark.parametrize("value", [-30, -5, 0.3])
@pytest.mark.parametrize("options", [{}, {"interventions": "nodes"}, {"side_effects": True}])
def test_a_knockout_of_a_categorys_parent_gives_the_true_graph_and_no_side_effect(value, options):
    result = pb.learn(knocked(value), "target", **options)
    assert (result.edges, result.undirected) == ((("d", "y"), ("x", "d"), ("x", "w")), ())
    assert not any(result.found_targets.values())


@pytest.mark.parametrize("options", [{}, {"interventions": "nodes"}, {"side_effects": True}])
def test_a_knockout_that_leaves_a_category_as_it_was_does_not_direct_their_edge(options):
    result = pb.learn(knocked(0), "target", **options)
    assert (result.edges, result.undirected) == ((("x", "w"),), (("d", "x"), ("d", "y")))


@pytest.mark.parametrize(
    "text", ["b ~ Normal(0, 1)\na ~ Normal(b, 1)", "b ~ Bernoulli(0.5)\na ~ Bernoulli(0.2 + 0.6*b)"]
)
def test_a_soft_change_of_nothing_directs_nothing(text):
    run = pb.Model(f"target ~ Categorical(none=0.6, a=0.4)\n{text}").simulate(n=3000, seed=1)
    assert pb.learn(run, "target", soft=True).undirected == (("a", "b"),)


@pytest.mark.parametrize("options", [{}, {"bootstrap": 10}])
def test_measurements_that_act_through_their_logs_get_no_false_edge(options):
    model = pb.Model("""
a ~ LogNormal(0, 1)
b ~ LogNormal(log(a), 0.5)
c ~ LogNormal(log(b), 0.5)
d ~ Bernoulli(expit(2*log(c)))
z ~ Normal(log(a), 1)
""")
    table = model.simulate(n=3000, seed=1).people
    result = pb.learn(table, seed=1, **options)
    assert (result.against(model).shd, result.logged) == (0, ("a", "b", "c"))
    assert "by their logs" in str(result)
    assert not pb.learn(table, score="cg").logged


HIDDEN = pb.Model("""
target ~ Categorical(none=0.8, b=0.2)
g ~ Bernoulli(0.5)
a ~ Normal(3*g, 1)
b ~ Normal(0.6*a, 1)
c ~ Normal(b, 1)
d ~ Bernoulli(expit(c - 1))
z ~ Normal(a, 1)
""")
HIDDEN_EDGES = ["g -> a -> b -> c -> d", "a -> z"]
SKEWS = {
    "raised": lambda x: 20 + np.exp(x / 1.5),
    "lowered": lambda x: np.exp(x / 1.5) - 3,
    "mirrored": lambda x: 5 - np.exp(x / 1.5),
    "extreme": lambda x: np.exp(2 * x) - 1,
    "cubed": lambda x: x + x**3,
    "rounded": lambda x: np.round(20 + np.exp(x / 1.5), 1),
}


def skewed(model, skew, rows=3000):
    table = model.simulate(n=rows, seed=1).people
    return table.assign(**{name: SKEWS[skew](table[name]) for name in "abc"})


@pytest.mark.parametrize("skew", SKEWS)
def test_measurements_with_any_monotone_skew_get_no_false_edge(skew):
    table = skewed(HIDDEN, skew)
    result, plain = (pb.learn(table, ignore="target", score=score) for score in ("auto", "cg"))
    assert (result.against(HIDDEN_EDGES).shd, result.curved) == (0, ("a", "b", "c"))
    assert "through a fitted curve: `a`" in str(result)
    assert plain.against(HIDDEN_EDGES).extra
    assert not plain.curved


@pytest.mark.parametrize("setting", ["b = -1", "b ~ Normal(2, 1)"])
def test_a_knockout_does_not_bend_the_curves(setting):
    result = pb.learn(skewed(HIDDEN.do(f'{setting} where target == "b"'), "lowered"), "target")
    assert (result.against(HIDDEN_EDGES).shd, result.curved) == (0, ("a", "b", "c"))


def test_curves_do_not_depend_on_the_order_of_rows():
    table = skewed(HIDDEN, "raised", 1000).drop(columns="target")
    first, second = (pb.learn(each, bootstrap=3, seed=1) for each in (table, table.iloc[::-1, ::-1]))
    assert first.curved
    assert first == second
    pd.testing.assert_frame_equal(first.strength, second.strength, check_exact=True)


@pytest.mark.parametrize("shift", [0, -1])
def test_skew_so_strong_that_it_hides_edges_does_not_win_by_having_fewer(shift):
    chain = pb.Model("a ~ Normal(0, 1)\nb ~ Normal(0.4*a, 1)\nc ~ Normal(0.4*b, 1)\nd ~ Normal(0.4*c, 1)")
    table = np.exp(4 * chain.simulate(n=3000, seed=1).people[list("abcd")]) + shift
    assert len(pb.learn(table, score="bic").undirected) < 3
    assert pb.learn(table).against(chain).shd == 0


@pytest.mark.parametrize("unit", [1e-90, 1e90])
def test_extreme_units_change_nothing(unit):
    table = HIDDEN.simulate(n=3000, seed=1).people[list("abcz")]
    assert pb.learn(table * unit).undirected == (("a", "b"), ("a", "z"), ("b", "c"))


def test_skewed_noise_beside_a_category_gets_no_curve():
    model = pb.Model("""
x ~ Normal(0, 1)
noise ~ LogNormal(0, 1)
y = x + noise/2 - 1
d ~ Bernoulli(expit(1.5*y))
""")
    result = pb.learn(model.simulate(n=3000, seed=1), ignore="noise")
    assert (result.curved, result.against(["x -> y -> d"]).shd) == ((), 0)


def test_skewed_measurements_that_act_as_they_are_stay_so():
    parts = np.random.default_rng(1).lognormal(size=(3000, 4))
    result = pb.learn(pd.DataFrame(parts.cumsum(1), columns=list("abcd")))
    assert (result.logged + result.curved, result.undirected) == ((), (("a", "b"), ("b", "c"), ("c", "d")))


def test_a_true_side_effect_on_a_category_is_found():
    model = CHAIN.do('x = 1 where target == "x"\nd ~ Bernoulli(0.2) where target == "x"')
    assert pb.learn(model.simulate(n=6000, seed=1), "target", side_effects=True).found_targets == {"x": ("d",)}


def test_an_error_within_the_search_reaches_the_caller(monkeypatch):
    monkeypatch.setattr(confirmation._Referee, "_predict", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        pb.learn(knocked(-30), "target")


def test_the_logistic_score_is_that_of_statsmodels():
    rng = np.random.default_rng(1)
    table = pd.DataFrame({"g": rng.choice(list("abc"), 900), "x": rng.uniform(0, 9, 900), "z": rng.normal(size=900)})
    table["d"] = np.digitize(table.x / 2 + (table.g == "a") + rng.logistic(size=900), [1, 3])
    table["step"], table["target"] = table.x > 4, rng.choice(["", "d", "~d"], 900)
    problem = read_problem(table, "target")
    d, g, step, x, z = map(problem.variables.index, ["d", "g", "step", "x", "z"])
    score, parts = LogisticScorer(problem.sample), [table[table.target == each] for each in ("", "~d")]
    fits = [sm.MNLogit(each.d, pd.get_dummies(each[["g", "x", "z"]], dtype=float)).fit(disp=0) for each in parts]
    assert score(d, [g, x, z]) == pytest.approx(sum(x.llf for x in fits) - 10 * np.log(sum(map(len, parts))), abs=0.01)
    assert score(step, [x]) == pytest.approx(-np.log(900), abs=0.05)  # a perfect fit
