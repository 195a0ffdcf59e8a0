import numpy as np
import pytest
import statsmodels.formula.api as smf
from scipy import stats
from statsmodels.genmod import families
from support import SIGMAS

import paribus as pb

DATA = (
    pb.Model("""
z ~ Normal(0, 1)
kind ~ Categorical(p=0.4, q=0.3, r=0.3)
a ~ Bernoulli(expit(0.7*z + (kind == "q") - 0.3))
y ~ Bernoulli(expit(0.5*a + 0.6*z - (kind == "r")))
house = id // 3
""")
    .simulate(n=300, seed=1)
    .people
)


@pytest.mark.parametrize("cluster", [None, "house"])
def test_regression_is_least_squares_with_a_sandwich(cluster):
    sandwich = {"cov_type": "cluster", "cov_kwds": {"groups": DATA["house"]}} if cluster else {"cov_type": "HC1"}
    expected = smf.ols("y ~ a + z + kind", DATA).fit(use_t=True, **sandwich)
    result = pb.Estimator("regression", "a", "y", ["z", "kind"], cluster=cluster)(DATA)
    assert [result["estimate"], result["low"], result["high"]] == pytest.approx(
        [expected.params["a"], *expected.conf_int().loc["a"]]
    )


def test_a_crude_ratio_is_that_of_the_risks():
    risks = DATA.groupby("a")["y"].mean()
    assert pb.Estimator("crude", "a", "y", scale="ratio")(DATA)["estimate"] == pytest.approx(risks[1] / risks[0])


def by_hand(method, weights):
    """The estimate when rows have these frequencies."""
    a, y = DATA["a"], DATA["y"]
    p = smf.glm("a ~ z", DATA, family=families.Binomial(), var_weights=weights).fit().predict()
    means = []
    for arm, chance in ((1, p), (0, 1 - p)):
        inverse, rows = (a == arm) / chance, a == arm
        m = smf.glm("y ~ z", DATA[rows], family=families.Binomial(), var_weights=weights[rows]).fit().predict(DATA)
        terms = {"weighting": y, "standardisation": m, "doubly_robust": m + inverse * (y - m)}[method]
        means.append(np.average(terms, weights=weights * (inverse if method == "weighting" else 1)))
    return means[0] - means[1]


@pytest.mark.parametrize("method", ["weighting", "standardisation", "doubly_robust"])
def test_the_error_is_the_infinitesimal_jackknife(method):
    halves, step = DATA.assign(half=DATA["id"] % 2), 1e-5
    result = pb.Estimator(method, "a", "y", ["z"], cluster="half")(halves)
    estimate = by_hand(method, np.ones(300))
    influence = (by_hand(method, 1 + step * halves["half"].to_numpy()) - estimate) / step  # the other's is minus this
    assert result["estimate"] == pytest.approx(estimate)
    assert result["se"] == pytest.approx(2 * abs(influence) * np.sqrt(299 / 298), rel=1e-3)


def test_rows_with_a_blank_are_left_out():
    estimator, blank = pb.Estimator("AIPW", "a", "y", ["z"]), DATA.assign(z=DATA["z"].where(DATA["id"] >= 50))
    assert estimator(blank) == pytest.approx(estimator(DATA[50:]))


@pytest.mark.parametrize(
    ("method", "data", "message"),
    [
        ("weighting", DATA.assign(a=DATA["a"] | (DATA["kind"] == "q")), "Positivity fails"),
        ("regression", DATA.assign(a=DATA["kind"] == "q"), "follows exactly"),
        ("weighting", DATA.assign(a=DATA["z"]), "0 or 1"),
        ("crude", DATA.assign(a=1), "same `a`"),
        ("crude", DATA[:0], "No row"),
        ("regression", DATA.drop(columns="kind"), "no column `kind`"),
    ],
)
def test_data_that_cannot_answer(method, data, message):
    with pytest.raises(pb.DataError, match=message):
        pb.Estimator(method, "a", "y", ["kind"])(data)


@pytest.mark.parametrize("method", ["regression", "weighting", "doubly_robust"])
def test_redundant_columns_change_no_estimate(method):
    padded = pb.Estimator(method, "a", "y", ["z", "again", "one"])(DATA.assign(again=2 * DATA["z"], one=1))
    assert padded == pytest.approx(pb.Estimator(method, "a", "y", ["z"])(DATA))


def test_a_sharp_threshold_stops_weighting_and_only_warns_regression():
    sharp = DATA.assign(a=DATA["z"] > 0)
    assert pb.Estimator("regression", "a", "y", ["z"])(sharp)["poor_overlap"] > 0.9
    with pytest.raises(pb.DataError, match="Positivity fails"):
        pb.Estimator("weighting", "a", "y", ["z"])(sharp)


def test_an_adjusted_ratio_is_poisson_regression_with_a_sandwich():
    expected = smf.glm("y ~ a + z + kind", DATA, family=families.Poisson()).fit(cov_type="HC0")
    result = pb.Estimator("regression", "a", "y", ["z", "kind"], scale="ratio")(DATA)
    assert np.log(result["estimate"]) == pytest.approx(expected.params["a"])
    assert result["se"] / result["estimate"] == pytest.approx(expected.bse["a"] * np.sqrt(300 / 295))


def test_a_large_table_s_overlap_is_judged_from_some_of_its_rows():
    data = pb.Model("z ~ Normal(0, 1)\na ~ Bernoulli(expit(4*z))\ny = z").simulate(n=30_000, seed=1).people
    found = pb.Estimator("regression", "a", "y", ["z"])(data.sort_values("z"))["poor_overlap"]
    assert found == pytest.approx(2 * stats.norm.sf(np.log(99) / 4), abs=SIGMAS * 0.012)


@pytest.mark.parametrize("backend", ["numpy_nullable", "pyarrow"])
def test_nullable_columns_and_unused_levels_change_nothing(backend):
    blank = DATA.assign(a=(DATA["a"] == 1).astype("boolean").mask(DATA["id"] < 9), y=DATA["y"].mask(DATA["id"] < 20))
    blank["kind"] = DATA["kind"].cat.set_categories(["o", "p", "q", "r"]).mask(DATA["id"] < 30)
    estimator = pb.Estimator("doubly_robust", "a", "y", ["z", "kind"])
    assert estimator(blank.convert_dtypes(dtype_backend=backend)) == pytest.approx(estimator(DATA[30:]))
