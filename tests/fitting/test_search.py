"""The highest maximum is found, whatever the units and the centring."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

import paribus as pb
from paribus.cli import app

DOSES = [0.0, 1, 3, 10, 30, 100, 300]
CURVES = {  # the curve, where x lies, and the truth
    "? + ?*x/(? + x)": (DOSES, lambda x: 2 + 10 * x / (20 + x)),
    "?*(1 - ?*x/(? + x))": (DOSES, lambda x: 20 * (1 - 0.7 * x / (10 + x))),
    "?*x/(? + x)": (np.linspace(0, 10, 50), lambda x: 20 * x / (0.7 + x)),
    "? + ?*x**h/(?**h + x**h)": (DOSES, lambda x: 5 - 8 * x**2 / (20**2 + x**2)),
    "?/(1 + exp(-?*(x - ?)))": (np.arange(1990, 2021), lambda x: 25 * special.expit(0.3 * (x - 2005))),
    "? + ?*exp(-?*x)": (np.arange(48), lambda x: 3 + 20 * np.exp(-0.15 * x)),
    "?*exp(?*x)": (np.arange(1990, 2021), lambda x: 20 * np.exp(-0.05 * (x - 1990))),
    "?*exp(-?*x) + ?*exp(-?*x)": (np.arange(96) / 4, lambda x: 50 * np.exp(-1.2 * x) + 20 * np.exp(-0.1 * x)),
    "? + ?*sin(?*x + ?)": (np.arange(600) / 10, lambda x: 10 + 3 * np.sin(x * np.pi / 6 + 1)),
    "? + ?*maximum(x - ?, 0)": (np.arange(20, 90), lambda x: 1 + 0.3 * np.maximum(x - 55, 0)),
}


@pytest.mark.parametrize("curve", CURVES)
def test_a_curve_fits_at_least_as_well_as_the_truth_in_any_units(curve):
    rng, (places, truth) = np.random.default_rng(1), CURVES[curve]
    x = rng.choice(places, 300)
    y = rng.normal(truth(x))
    model = pb.Model(f"given x\ny ~ Normal({curve}, ?)" + "\nh = ?" * ("h" in curve))
    plain, scaled = (pb.fit(model, {"x": x * a, "y": y * b}).log_likelihood for a, b in ((1, 1), (1e5, 1e-6)))
    assert plain >= stats.norm.logpdf(y, truth(x)).sum()
    assert scaled + 300 * np.log(1e-6) == pytest.approx(plain, abs=0.01)


@pytest.mark.parametrize(
    ("right", "draw", "log_density"),
    [
        ("Bernoulli(?*x/(? + x))", lambda rng, m: rng.binomial(1, m), stats.bernoulli.logpmf),
        ("Poisson(50*?*x/(? + x))", lambda rng, m: rng.poisson(50 * m), lambda y, m: stats.poisson.logpmf(y, 50 * m)),
    ],
)
def test_a_curve_that_must_stay_in_range_agrees_with_scipy(right, draw, log_density):
    rng = np.random.default_rng(1)
    x = rng.uniform(1, 100, 1000)
    y = draw(rng, 0.8 * x / (10 + x))
    best = optimize.minimize(lambda b: -log_density(y, b[0] * x / (b[1] + x)).sum(), [0.8, 10], method="Nelder-Mead")
    found = pb.fit(pb.Model(f"given x\ny ~ {right}"), {"x": 1e6 * x, "y": y}).coefficients
    np.testing.assert_allclose(found.estimate, best.x * [1, 1e6], rtol=1e-3)


def test_an_effects_interval_does_not_depend_on_where_time_starts():
    rng = np.random.default_rng(1)
    x = rng.integers(0, 30, 300)
    y, widths = rng.normal(20 * np.exp(-0.05 * x), 2), []
    for origin in (0, 1990):
        fitted = pb.fit(pb.Model("given x\ny ~ Normal(?*exp(?*x), ?)"), {"x": x + origin, "y": y})
        widths.append(np.ptp(pb.effect(fitted, "y", f"x = {origin + 20}", f"x = {origin}", seed=1).interval()))
    assert widths[1] == pytest.approx(widths[0], rel=0.2)


def test_a_cubic_in_calendar_year_is_the_cubic_in_centred_years():
    rng = np.random.default_rng(1)
    year, x = rng.integers(1990, 2021, 500), rng.integers(0, 2, 500)
    risk = special.expit(0.0003 * (year - 2005) ** 3 + x)
    for right, y in (("Normal({}, ?)", rng.normal(risk)), ("Bernoulli(expit({}))", rng.binomial(1, risk))):
        model = pb.Model(f"given year, x\ny ~ {right.format('? + ?*year + ?*year**2 + ?*year**3 + ?*x')}")
        raw, centred = (pb.fit(model, {"year": each, "x": x, "y": y}) for each in (year, year - 2005))
        for column in ("estimate", "se"):
            np.testing.assert_allclose(raw.coefficients[column][3:], centred.coefficients[column][3:], rtol=1e-5)
        people = {"year": year, "x": x}
        saved = pb.effect(raw.model, "y", "year = 2020", "year = 2000", population=people, seed=1)
        wanted = pb.effect(centred, "y", "year = 15", "year = -5", seed=1)
        assert saved.interval() == pytest.approx(wanted.interval(), abs=0.15 * np.ptp(wanted.interval()))


def test_gompertz_with_ages_in_years_days_and_seconds():
    truth = "x ~ Bernoulli(0.5)\nentry ~ Uniform(50, 80)\nage ~ Gompertz(0.09, 3e-5*exp(0.5*x), lower=entry)"
    people = pb.Model(truth).simulate(n=1000, seed=1).people
    people = people.assign(died=people.age < people.entry + 10, age=np.minimum(people.age, people.entry + 10))
    model, found = pb.Model("given x, entry\nage ~ Gompertz(?, exp(? + ?*x), lower=entry)"), []
    for unit in (1, 365.25, 3e7):
        data = people.assign(age=people.age * unit, entry=people.entry * unit)
        shape, _, ratio = pb.fit(model, data, censored={"age": "not died"}).coefficients.estimate
        found.append([shape * unit, ratio])
    np.testing.assert_allclose(found[1:], [found[0]] * 2, rtol=1e-5)


def test_a_start_finds_what_the_search_cannot_and_never_loses_a_better_maximum(tmp_path, capsys):
    rng = np.random.default_rng(1)
    x = rng.uniform(0, 1000, 400)
    data = pd.DataFrame({"x": x, "y": rng.normal(3 * np.sin(41.3 * x))})
    model = pb.Model("given x\nspeed = ?\ny ~ Normal(?*sin(speed*x), ?)")
    for start in ({"speed": 41.3002}, {"1": 41.3002}, [41.3002, None, 1]):
        assert pb.fit(model, data, start=start).coefficients.estimate[0] == pytest.approx(41.3, abs=1e-3)
    (tmp_path / "a.model").write_text(str(model))
    data.to_csv(tmp_path / "a.csv")
    assert not app.run(["fit", str(tmp_path / "a.model"), str(tmp_path / "a.csv"), "--start", "speed=41.3002"])
    assert "speed = 41.30" in capsys.readouterr().out
    emax = pb.Model("given x\ny ~ Normal(? + ?*x/(? + x), ?)")
    data = {"x": (dose := rng.choice(DOSES, 200)), "y": rng.normal(2 + 10 * dose / (20 + dose))}
    assert pb.fit(emax, data, start={"3": -50}).log_likelihood == pytest.approx(pb.fit(emax, data).log_likelihood)


@pytest.mark.parametrize(
    ("start", "words"),
    [
        ({"y_maen": 1}, "Did you mean `y_mean`"),
        ({"3": 1}, "from 1 to 2"),
        ([1], "1 values, for 2"),
        ([1, "a"], "finite"),
    ],
)
def test_a_wrong_start(start, words):
    with pytest.raises(pb.ModelError, match=words):
        pb.fit(pb.Model("y ~ Normal(?, ?)"), {"y": [1, 2, 4]}, start=start)


@pytest.mark.parametrize(
    ("right", "value"),
    [("Weibull(?, ?)", 0), ("Gamma(?, ?)", 0), ("LogLogistic(?, ?)", 0), ("LogNormal(?, ?)", 0), ("Beta(?, ?)", 1)],
)
def test_a_value_on_the_edge_of_a_distribution_is_named_by_its_row(right, value):
    y = np.random.default_rng(1).beta(2, 3, 300)
    y[137] = value
    with pytest.raises(pb.DataError, match="row 138"):
        pb.fit(pb.Model(f"y ~ {right}"), {"y": y})
