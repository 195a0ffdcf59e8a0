"""`?[x]`, `spline` and `given x[0]`, against SciPy's splines, statsmodels' formulas and counts."""

import numpy as np
import pytest
import statsmodels.formula.api as smf
from scipy.interpolate import CubicSpline

import paribus as pb
from paribus.cli.app import run

DATA = (
    pb.Model("""
age ~ Uniform(20, 80)
school ~ Categorical(none=0.2, some=0.5, college=0.3)
site ~ DiscreteUniform(1, 4)
y ~ Normal(sin(age/10) + (school == "college") + site/3, 1 + (site == 2))
ill ~ Bernoulli(expit(y - 1))
time ~ Weibull(1.5, exp(site/4))
""")
    .simulate(n=1500, seed=1)
    .people
)


def fit(line, data=DATA, **keywords):
    return pb.fit(pb.Model(f"given age, school, site\n{line}"), data, **keywords)


@pytest.mark.parametrize("knots", [[0, 1], [-3, 0, 2], [0, 1e-3, 2e-3, 5, 9, 100], [2000, 2001, 2005, 2020]])
def test_a_spline_is_scipys_between_its_knots_and_straight_beyond(knots):
    values, width = np.cos(np.arange(len(knots))).round(3).tolist(), knots[-1] - knots[0]
    x = np.r_[np.linspace(knots[0] - width, knots[-1] + width, 200), knots, np.nan]
    curve, inside = CubicSpline(knots, values, bc_type="natural"), np.clip(x, knots[0], knots[-1])
    found = pb.Model(f"given x\ny = spline(x, knots={knots}, values={values})").simulate(population={"x": x}).people
    assert found.y.to_numpy() == pytest.approx(curve(inside) + curve(inside, 1) * (x - inside), abs=1e-8, nan_ok=True)


@pytest.mark.parametrize(
    ("terms", "formula"),
    [
        ("? + ?[school]", "school"),
        ("?[site]", "C(site)"),
        ("?[site] + ?[school] - ?[age > 50]", "C(site) + school + I(age > 50)"),
        ("?[site] + age*?[site]/10", "C(site)*age"),
        ("? + ?*age + ?[school]*age", "age + age:school"),
        ("? + 2*(?[floor(age/20)])", "C(age // 20)"),
        ("? + ?*spline(age, knots=[20, 35, 60, 80])", "cr(age, knots=[35, 60], lower_bound=20, upper_bound=80) - 1"),
        ("?*spline(age)", "cr(age, df=5) - 1"),
        ("?[site] + (site == 1)*spline(age, df=3)*?", "C(site) + I(1*(site == 1)):cr(age, df=3, constraints='center')"),
    ],
)
def test_terms_fit_as_their_formula_does(terms, formula):
    fitted, peer = fit(f"y ~ Normal({terms}, ?)"), smf.ols(f"y ~ {formula}", DATA).fit()
    assert fitted.log_likelihood == pytest.approx(peer.llf, abs=0.01)  # knots are rounded
    assert len(fitted.coefficients) == peer.df_model + 2


def test_levels_are_named_and_measured_from_their_reference():
    means = DATA.groupby("school").y.mean()
    table = fit('y ~ Normal(? + ?[school, reference="some"], ?)').coefficients.set_index("term").estimate
    assert table['school == "college"'] == pytest.approx(means["college"] - means["some"])
    assert table["intercept"] == pytest.approx(means["some"])
    table = fit("y ~ Normal(?[site], ?[site])").coefficients
    assert table.estimate.tolist() == pytest.approx(
        [*DATA.groupby("site").y.mean(), *DATA.groupby("site").y.std(ddof=0)]
    )


@pytest.mark.parametrize(
    "line",
    [
        "time ~ Weibull(?, ?, hazard_ratio=exp({}))",
        "risk = {}\nill ~ Bernoulli(expit(? + risk))",
        "time ~ Exponential(? * exp({}))",
    ],
)
def test_an_intercept_elsewhere_takes_the_first_level(line):
    long = fit(line.format("?*(site == 2) + ?*(site == 3) + ?*(site == 4)"))
    assert str(fit(line.format("?[site]")).model) == str(long.model)


def test_levels_come_from_the_rows_that_are_explained():
    data = DATA.assign(y=DATA.y.where(DATA.site > 1))
    assert fit("y ~ Normal(? + ?[site], ?)", data, missing="drop").coefficients.term[1:3].tolist() == [
        "site == 3",
        "site == 4",
    ]
    panel = pb.Model("x[0] = 0\nx[t] ~ Normal(x[t-1]/2 + t**2, 1)").simulate(n=200, steps=3, seed=1, record=["x"]).panel
    fitted = pb.fit(pb.Model("x[0] = 0\nx[t] ~ Normal(? + ?*x[t-1] + ?[t], ?)"), panel)
    assert fitted.coefficients.term[2:4].tolist() == ["t == 2", "t == 3"]


def test_the_fitted_model_prints_loads_and_carries_its_uncertainty(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    DATA.to_csv("data.csv", index=False)
    text = "given age, school\nill ~ Bernoulli(expit(? + ?[school] + ?*spline(age, df=3)))  # kept"
    (tmp_path / "m.model").write_text(text)
    assert not run(["fit", "m.model", "data.csv", "--save", "fitted.model", "--out", "m.fit"])
    assert "spline(age) at " in capsys.readouterr().out
    loaded, whole = pb.load("fitted.model"), pb.load("m.fit")
    assert "# kept" in str(loaded)
    assert pb.Model(loaded.equations())._repr_latex_()
    peer = smf.logit("ill ~ school + cr(age, df=3, constraints='center')", DATA).fit(disp=0)
    truth = (peer.predict(DATA.assign(age=70)) - peer.predict(DATA.assign(age=45))).mean()
    one, other = (pb.effect(x, "ill", "age = 70", "age = 45", population=DATA, seed=1) for x in (loaded, whole))
    assert one.estimate == pytest.approx(truth, abs=4.5 * one.mcse + 1e-3)  # a false alarm in 150,000
    assert one.parameter_se == pytest.approx(other.parameter_se, rel=0.1)
    assert pb.Model(text).dag.parents("ill") == ("age", "school")


@pytest.mark.parametrize(
    ("terms", "words"),
    [
        ("? + spline(age)", "needs one `?`"),
        ("?*?[site]", "needs one `?`"),
        ("?[site]*spline(age)", "needs one `?`"),
        ("1/?[site]", "needs one `?`"),
        ("?*spline(site, df=4)", "needs 5 different values"),
        ("?*spline(age, df=2.5)", "whole number"),
        ("?*spline(age, knots=[3, 2])", "rising order"),
        ("?*spline(school)", "is a category"),
        ("spline(age, knots=[1, 2], values=[?])", "2 knots and 1 values"),
        ("?[age]", "For a curve"),
        ("?[site, school]", "one variable"),
        ("?[sight]", "`site`"),
        ("?[site, reference=9]", "The levels are"),
        ("? + ?[site] + ?*site", "Collinearity"),
    ],
)
def test_mistakes_name_their_line(terms, words):
    with pytest.raises(pb.ParibusError) as caught:
        fit(f"y ~ Normal({terms}, ?)")
    assert words in str(caught.value)
    assert set(caught.value.lines) == {2}


@pytest.mark.parametrize("term", ["?[x]", "?*spline(x)"])
def test_a_term_must_be_fitted_before_it_is_simulated(term):
    with pytest.raises(pb.ModelError, match="cannot be simulated"):
        pb.Model(f"x ~ Poisson(3)\ny = {term}").simulate()


def test_given_starts_come_from_the_population():
    model = pb.Model('given age[0], s[0], sex\nage[t] = age[t-1] + 1\ns: "1" -> "2" when age[t] > 41 and sex')
    people = {"age": [40, 30, 50], "s": [1, 1, 2], "sex": [1, 1, 0]}
    panel = model.simulate(population=people, steps=2, record=["age", "s"]).panel
    assert panel.age.tolist() == [40, 41, 42, 30, 31, 32, 50, 51, 52]
    assert "".join(panel.s) == "112111222"
    assert model.do("age[0] = 60").simulate(population=people, steps=1).people.age.tolist() == [61] * 3
    assert pb.Model(model.equations()).system.given == ("age", "s", "sex")
    with pytest.raises(pb.DataError, match="`s`"):
        model.simulate(population={"age": [1], "sex": [1]}, steps=1)
    for mistake in lambda: model + "age[0] = 1", lambda: model.do("given age[0]"):
        with pytest.raises(pb.ModelError):
            mistake()


def test_a_kind_takes_its_start_from_its_own_table():
    model = pb.Model("kind town\ngiven town.x[0]\ntown.x[t] = x[t-1] + 1\ny[t] = sum(x[t], of=town)")
    assert model.simulate(inputs={"town": {"x": [1, 2]}}, steps=2).series.y.tolist() == [3, 5, 7]


@pytest.mark.parametrize("states", [("well", "ill"), (1, 2)])
def test_a_fit_starts_from_the_datas_own_values(states):
    well, ill = states
    steps = f's: "{well}" -> "{ill}" with probability {{}}\n'
    steps += "age[t] = age[t-1] + 1\nx[t] ~ Normal({}*x[t-1] + {}*age[t], {})"
    starts = f'\nage[0] ~ Uniform(0, 5)\nx[0] ~ Gamma(2, 3)\ns[0] ~ Categorical({{"{well}": 0.7, "{ill}": 0.3}})'
    truth = pb.Model(steps.format(0.2, 0.5, 1, 1) + starts)
    panel = truth.simulate(n=500, steps=3, seed=1, record=["age", "s", "x"]).panel
    panel = panel.assign(s=panel.s.astype(type(well)), age=panel.age.where(panel.t == 0))
    fitted = pb.fit(pb.Model("given age[0], s[0], x[0]\n" + steps.format(*"????")), panel)
    by_person, first = panel.groupby("id"), panel[panel.t == 0]
    peer = smf.ols(
        "x ~ before + age - 1", panel.assign(before=by_person.x.shift(), age=by_person.age.ffill() + panel.t)
    )
    leaving = (panel.s[by_person.s.shift() == well] == ill).mean()
    assert fitted.coefficients.estimate[:3].tolist() == pytest.approx([leaving, *peer.fit().params])
    again = fitted.simulate(seed=1, record=["s", "x"]).panel.query("t == 0")
    assert (again.x.tolist(), again.s.tolist()) == (first.x.tolist(), first.s.astype(str).tolist())
    assert fitted.check().missed == []
