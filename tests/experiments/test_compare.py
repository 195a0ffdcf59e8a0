"""The surfaces are those of Ahmed, Rahimian and Roberts' opioid model: a plane, with a noise of 48.7 deaths a run."""

import pickle
import random
from functools import partial

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats
from support import FALSE_ALARM, SIGMAS

import paribus as pb
from paribus.experiments import Runner, compare, read_store
from paribus.experiments.allocation import level_widths
from paribus.studies import opioid

SURFACE = pb.Model("""
param n = 1
param x = 0
param b = 0
param bend = 0
param outbreaks = 0
u ~ Uniform(0, 6.283185307179586)
z ~ Normal(0, 1)
truth = 2390.5 - 14.75*b - 7.83*x + bend*((b - 2)**2/2 - 1)
deaths = truth + 48.7*z
shared = deaths + 15*cos((1 + b + 5*x)*u)
took_off ~ Bernoulli(outbreaks)
cases = 5*z + took_off*(500 + 100*cos(u))
""")
GRID = {"x": [0, 1], "b": range(5)}
job = partial(compare, SURFACE, threads=1)


def truth(frame, bend=0):
    return 2390.5 - 14.75 * frame["b"] - 7.83 * frame["x"] + bend * ((frame["b"] - 2) ** 2 / 2 - 1)


def covered(frame, values):
    return ((frame["low"] <= values) & (values <= frame["high"])).to_numpy()


def assert_covers(hits, rate):
    """Of independent intervals."""
    assert stats.binomtest(int(np.sum(hits)), np.size(hits), rate, alternative="less").pvalue > FALSE_ALARM


def noisy(params, seed):
    return {"y": params["x"] + random.Random(seed).gauss(0, 1 + params["x"])}


@pytest.mark.parametrize(
    ("options", "bend", "published"),
    [
        ({"method": "equal"}, 0, 24_500),
        ({}, 0, 23_000),
        ({"method": "regression"}, 0, 9_450),
        ({"method": "regression", "interactions": False}, 0, 7_080),
        ({"method": "gp"}, 0, 11_800),
        ({"method": "gp"}, 2, 16_800),
    ],
)
def test_each_method_takes_the_runs_that_it_should_and_its_errors_are_as_stated(options, bend, published):
    results = [job("deaths", GRID, width=4, params={"bend": bend}, seed=seed, **options) for seed in range(4)]
    runs = np.array([each.runs for each in results])
    spread = 2_500 if options.get("method") == "gp" else 700  # of one trial, measured over hundreds
    assert abs(runs.mean() - published) < 0.04 * published + SIGMAS * spread / np.sqrt(len(runs))
    frames = pd.concat([each.to_frame() for each in results])
    assert (frames["high"] - frames["low"]).max() <= 4
    assert frames["runs"].min() >= 100
    assert_covers([covered(each.to_frame(), truth(each.to_frame(), bend))[2] for each in results], 0.93)
    assert ((frames["estimate"] - truth(frames, bend)).abs() < 1.3 * SIGMAS * frames["mcse"]).all()


def test_the_default_covers_on_a_bent_surface_where_regression_does_not():
    grid = {"x": range(200), "b": range(5)}
    frame = job("deaths", grid, width=12, params={"bend": 6}, seed=1).to_frame()
    assert stats.binomtest(int(covered(frame, truth(frame, 6)).sum()), 1000, 0.95).pvalue > FALSE_ALARM
    frame = job("deaths", GRID, width=4, method="regression", params={"bend": 2}, seed=1).to_frame()
    assert covered(frame, truth(frame, 2)).mean() < 0.8


def test_the_gaussian_process_covers_on_a_bent_surface():
    hits = []
    for seed in range(40):
        frame = job("deaths", GRID, width=12, batch=200, method="gp", params={"bend": 6}, seed=seed).to_frame()
        hits.append(covered(frame, truth(frame, 6))[[seed % 5, 5 + (seed + 2) % 5]])  # far apart, so near independent
    assert_covers(hits, 0.93)


@pytest.mark.parametrize("width", [28, 100])
def test_the_default_covers_when_one_run_in_ten_is_an_outbreak(width):
    frame = job("cases", {"x": range(1500)}, width=width, params={"outbreaks": 0.1}, seed=1).to_frame()
    assert_covers(covered(frame, 50), 0.94)


def test_a_quiet_condition_runs_on_once_another_has_shown_an_outbreak():
    frame = job("cases", {"outbreaks": [0.1, 0]}, width=10, seed=1).to_frame()
    assert frame["runs"][1] >= 3 * 450 / 5


def test_runs_go_to_the_noisy_conditions_and_a_budget_is_kept():
    spend = partial(compare, noisy, "y", {"x": [0, 1, 3]}, budget=6301, min_runs=100, seed=1)
    greedy, equal = spend(method="greedy"), spend(method="equal")
    assert (greedy.runs, greedy.stopped) == (6301, "budget")
    assert equal.to_frame()["runs"].tolist() == [2100] * 3
    widths = greedy.to_frame().eval("high - low")
    assert widths.max() < 1.15 * widths.min()


@pytest.mark.parametrize("method", ["greedy", "equal", "regression", "gp"])
@pytest.mark.parametrize("baseline", [None, {"x": 0}])
@pytest.mark.parametrize("budget", [45, 777])
def test_no_method_passes_its_budget(method, baseline, budget):
    result = compare(noisy, "y", {"x": range(4)}, width=1e-3, budget=budget, method=method, baseline=baseline, seed=1)
    assert budget - 10 < result.runs == result.to_frame()["runs"].sum() <= budget
    assert "The budget ran out" in repr(result)


def test_levelling_widths_is_giving_each_run_to_the_widest():
    rng = np.random.default_rng(1)
    for _ in range(20):
        variances, counts = rng.exponential(size=6), rng.integers(5, 50, 6)
        slow = counts.copy()
        for _ in range(100):
            slow[np.argmax(variances / (slow + 0.5))] += 1
        extra = level_widths(variances, counts, 100)
        assert extra.sum() == 100
        assert np.abs(counts + extra - slow).max() <= 1


def test_contrasts_are_paired_t_intervals_and_levels_share_no_seed(tmp_path):
    result = job("shared", {"b": [1, 2]}, baseline={"b": 0}, replicates=40, level=0.9, store=tmp_path / "a", seed=1)
    runs = read_store(tmp_path / "a").pivot(index="replicate", columns="b", values="shared")
    frame = result.to_frame()
    for row in (0, 1):
        interval = stats.ttest_rel(runs[row + 1], runs[0]).confidence_interval(0.9)
        np.testing.assert_allclose(frame.loc[row, ["low", "high"]].astype(float), interval)
    assert frame["baseline"].tolist() == [False, False, True]
    np.testing.assert_allclose(frame["mean"], runs.mean()[[1, 2, 0]])
    job("shared", GRID, width=15, store=tmp_path / "b", seed=1)
    assert read_store(tmp_path / "b")["replicate"].is_unique


@pytest.mark.parametrize("method", ["greedy", "regression", "gp"])
def test_simultaneous_contrasts_hold_all_at_once(method):
    hits = []
    for seed in range(25):
        options = {"baseline": {"x": 0, "b": 0}, "simultaneous": True, "replicates": 60, "level": 0.9}
        frame = job("shared", GRID, method=method, seed=seed, **options).to_frame()
        hits.append(covered(frame, truth(frame) - 2390.5).all())
    assert_covers(hits, 0.9)


def test_simultaneous_intervals_use_sidaks_level():
    frame = job("deaths", GRID, replicates=30, simultaneous=True, seed=1).to_frame()
    np.testing.assert_allclose(frame.eval("(high - estimate)/mcse"), stats.t.ppf((1 + 0.95**0.1) / 2, 29))


@pytest.mark.parametrize(
    ("options", "terms"),
    [
        ({}, "x, b, x*b"),
        ({"interactions": False}, "x, b"),
        ({"degree": 2}, "x, b, x*x, b*b, x*b"),
        ({"degree": 3, "interactions": False}, "x, b, x*x, b*b, x**3, b**3"),
    ],
)
def test_regression_is_weighted_least_squares(options, terms):
    grid = {"x": [0, 1, 3, 4, 9], "b": range(5)}
    result = job("deaths", grid, method="regression", replicates=200, seed=1, **options)
    frame = result.to_frame()
    variances = (frame.eval("raw_high - raw") / stats.t.ppf(0.975, 199)) ** 2 * 201 / 197
    design = sm.add_constant(np.column_stack([frame.eval(term) for term in terms.split(", ")]))
    oracle = sm.WLS(frame["raw"], design, 1 / variances).fit()
    np.testing.assert_allclose(frame["estimate"], oracle.fittedvalues)
    np.testing.assert_allclose(frame["mcse"] ** 2, np.diag(design @ oracle.normalized_cov_params @ design.T), 1e-6)
    assert result.lack_of_fit.p_value == pytest.approx(stats.chi2.sf(oracle.ssr, oracle.df_resid))


@pytest.mark.parametrize("method", ["regression", "gp"])
def test_a_surface_takes_named_levels_and_noiseless_runs(method):
    def exact(params, seed):
        return {"y": params["x"] + {"none": 0, "some": 10, "all": 11}[params["cover"]]}

    frame = compare(exact, "y", {"x": [0, 1, 5], "cover": ["none", "some", "all"]}, method=method, width=1).to_frame()
    np.testing.assert_allclose(frame["estimate"], [0, 10, 11, 1, 11, 12, 5, 15, 16], atol=1e-6)


@pytest.mark.parametrize(("interactions", "bias"), [(True, 7), (False, 17)])
def test_the_regressions_bias_on_real_fred_output_is_detected(shared, interactions, bias):
    groups = pd.read_csv(shared / "data/fred_oud/runs.csv").groupby(["level_x", "level_y"])["deaths"]
    deaths = {levels: each.tolist() for levels, each in groups}

    def fred(params, seed):
        return {"deaths": deaths[params["x"], params["y"]][seed % 500]}

    study = partial(compare, fred, "deaths", {"x": range(1, 6), "y": range(1, 6)}, width=4, seed=1, threads=1)
    result, means = study(method="regression", interactions=interactions), groups.mean().to_numpy()
    assert result.lack_of_fit.p_value < FALSE_ALARM
    assert "Lack of fit" in repr(result)
    assert np.abs(result.to_frame()["estimate"] - means).max() > 0.8 * bias
    assert_covers(covered(study(method="gp").to_frame(), means), 0.93)


def test_a_large_level_costs_no_precision():
    def raised(params, seed):
        return {"y": 1e11 + 0.1 * params["x"] + random.Random(seed).gauss(0, 1000 * params["wild"] + 1)}

    fitted = compare(raised, "y", {"x": range(3)}, params={"wild": 0}, width=0.3, budget=5000, method="gp", seed=1)
    assert fitted.stopped == "width"
    paired = compare(raised, "y", {"x": [1]}, params={"wild": 1}, baseline={"x": 0}, seed=1).to_frame()
    assert (paired["estimate"][0], paired["mcse"][0]) == (pytest.approx(0.1, abs=1e-4), 0)


def flaky(params, seed):
    return {"y": np.nan if params["x"] == 1 and seed % 10 == 0 else params["x"] + seed % 7}


@pytest.mark.parametrize("method", ["greedy", "regression"])
def test_a_condition_with_failed_runs_has_no_estimate_unless_they_are_skipped(method):
    options = {"width": 0.5, "method": method, "seed": 1}
    counted, skipped = (compare(flaky, "y", {"x": range(4)}, failures=x, **options) for x in ("count", "skip"))
    assert counted.to_frame()["estimate"].isna().tolist() == [False, True, False, False]
    assert abs(skipped.to_frame()["estimate"][1] - 4) < SIGMAS * 0.13
    for result in (counted, skipped):
        assert 0 < result.failed == len(result.failures) == result.to_frame()["failed"][1]
        assert set(result.failures["x"]) == {1}
        assert "runs failed:\n  x=1, replicate=" in repr(result)


def test_a_failed_baseline_leaves_no_contrast():
    result = compare(flaky, "y", {"x": range(3)}, baseline={"x": 1}, width=0.1, method="gp", seed=1)
    assert result.to_frame()["estimate"].isna().all()
    assert result.stopped == "failures"


def test_a_misspelt_outcome_costs_few_runs():
    calls = []
    with pytest.raises(pb.ModelError, match="Did you mean `deaths`"):
        compare(lambda params, seed: calls.append(seed) or {"deaths": 1}, "death", GRID, width=1)
    assert len(calls) == 20


def test_conditions_may_be_written_in_several_ways(tmp_path):
    (tmp_path / "conditions.csv").write_text("Condition;Do;b\nnone;;\nsome;;1\nmore;b = 2;\n")
    forms = [
        (["", "b = 1", "b = 2"], ""),
        ({"b": np.arange(3)}, {}),
        (pd.DataFrame({"b": [0, 1, 2], "x": 1}), "b=0, x=1"),
        ([{}, {"b": 1}, "b = 2"], {"b": 0.0}),
        ({"none": "", "some": {"b": 1}, "more": "b = 2"}, "none"),
        (tmp_path / "conditions.csv", "none"),
    ]
    for conditions, baseline in forms:
        frame = job("deaths", conditions, baseline=baseline, replicates=5).to_frame()
        np.testing.assert_allclose(frame["estimate"], [0, -14.75, -29.5])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"conditions": []}, "no conditions"),
        ({"conditions": [1, 2]}, "not a condition"),
        ({"conditions": {"b": [1, 1.0]}}, "given twice"),
        ({"conditions": {"b": range(10**12)}}, "more than 10,000"),
        ({"conditions": {"bee": [1, 2]}}, "no parameter `bee`"),
        ({"conditions": ["b = 1"], "baseline": "b = 1"}, "only condition"),
        ({"conditions": ["b = 1"], "method": "gp"}, "over parameters"),
        ({"method": "greddy"}, "Did you mean `greedy`"),
        ({"degree": 2}, "a regression's"),
        ({"width": 0}, "above 0"),
        ({"width": float("nan")}, "above 0"),
        ({"width": 1e-300}, "needs about"),
        ({"level": 95}, "Write 95% as 0.95"),
        ({"budget": 5}, "from 20"),
        ({"replicates": 5, "width": 1}, "takes the place"),
        ({"failures": "drop"}, '"count" or "skip"'),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(pb.ModelError, match=message):
        job("deaths", **{"conditions": GRID} | options)


def test_a_result_survives_pickling_and_progress_only_rises():
    shares = []
    result = job("deaths", GRID, width=10, method="regression", progress=shares.append)
    assert repr(pickle.loads(pickle.dumps(result))) == repr(
        job("deaths", GRID, width=10, method="regression", seed=result.seed)
    )
    assert shares == sorted(shares)
    assert shares[-1] == 1


def test_the_opioid_model_has_the_published_means():
    exact = [[1_248_340 * opioid.chance_of_death(x, b) for b in range(5)] for x in (0, 1)]
    published = [[2390.5, 2377.0, 2362.7, 2347.5, 2331.5], [2382.7, 2369.2, 2355.0, 2339.9, 2323.9]]
    np.testing.assert_allclose(exact, published, atol=0.06)
    with Runner(pb.example("opioid"), seed=1) as runner:
        deaths = runner.run({"naloxone": [0, 200], "buprenorphine": [0, 30]}, [0, 1]).values["deaths"]
    expected = 1_248_340 * np.array([opioid.chance_of_death(0, 0), opioid.chance_of_death(200, 30)])
    assert (np.abs(deaths - expected) < SIGMAS * np.sqrt(expected)).all()
