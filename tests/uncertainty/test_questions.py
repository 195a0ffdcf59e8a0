"""Every question, asked of uncertain parameters. `benchmarks/bench_uncertainty.py` measures coverage closely."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import FALSE_ALARM, SIGMAS

import paribus as pb
from paribus.numerics.noise import without_noise

ARMS = "a = 1", "a = 0"
NOISY = pb.Model("""
param n = 1
param b = 2 ~ Normal(2, 1)
param noise = 0
a ~ Bernoulli(0.5)
shock ~ Normal(0, 1, per=population)
m ~ Normal(a, 1)
y ~ Normal(10 + a*noise*shock + b*m, 1)
""")
SLOPES = stats.norm(2, 1).ppf((np.arange(500) + 0.5) / 500)
TRIAL = pb.Model("a ~ Bernoulli(0.5)\ny ~ Bernoulli(expit(-1 - 0.5*a))")
UNKNOWN = pb.Model("a ~ Bernoulli(0.5)\ny ~ Bernoulli(expit(? + ?*a))")
LINKED = pb.Model("a = 0\nshock ~ Uniform(0.5, 1, per=population)\ny ~ Bernoulli(shock * (0.5 - 0.2*a))")


@cache
def fitted():
    return pb.fit(UNKNOWN, TRIAL.simulate(n=2000, seed=1).people)


def ends(table, row=0):
    return table["low"][row], table["high"][row]


def test_noise_is_taken_out_in_every_direction():
    rng = np.random.default_rng(1)
    values, noise = rng.normal(size=(3, 50, 2)) @ [[3, 1], [0, 2]] + 7, np.array([[0.5, -0.2], [-0.2, 0.4]])
    for before, after in zip(values, without_noise(values, noise), strict=True):
        np.testing.assert_allclose(np.cov(after.T), np.cov(before.T) - noise)
        np.testing.assert_allclose(after.mean(axis=0), before.mean(axis=0))
    assert np.ptp(without_noise(values, 100 * noise), axis=1).max() < 1e-9


@pytest.mark.parametrize("noise", [0, 3])
@pytest.mark.parametrize("params", ["priors", {"b": SLOPES}])
def test_an_interval_over_draws_is_their_central_range_without_the_noise(params, noise):
    params = ("priors", {"noise": noise}) if params == "priors" else params | {"noise": noise}
    result = pb.mediation(NOISY, "y", *ARMS, through="m", params=params, seed=1)
    assert result["natural_indirect"].interval() == pytest.approx((0.04, 3.96), abs=0.03)
    assert result.total.parameter_se == pytest.approx(1, rel=SIGMAS * 0.06 if noise else 0.01)
    assert np.diff(result.total.interval()) == pytest.approx(3.92, rel=SIGMAS * 0.06 if noise else 0.02)
    assert np.diff(result.total.spread()) == pytest.approx(3.92 * np.hypot(1, noise), rel=0.25)
    assert np.diff(result.natural_direct.interval()) <= 0.5 * noise + 1e-9  # which no draw changes


def test_skewed_draws_keep_their_shape_on_every_scale():
    model, slopes = pb.Model("param b = 1\na = 0\ny = 2 + b*a"), np.exp(SLOPES - 2)
    low, high = np.exp([-1.96, 1.96])
    truths = {"difference": (low, high), "ratio": (1 + low / 2, 1 + high / 2), "effectiveness": (-high / 2, -low / 2)}
    for scale, truth in truths.items():
        result = pb.effect(model, "y", "a = 1", params={"b": slopes}, scale=scale, seed=1)
        assert result.interval() == pytest.approx(truth, rel=0.03, abs=0.02)


def test_intervals_from_a_fit_cover_over_data_sets():
    truth, hits = stats.logistic.cdf(-1.5) / stats.logistic.cdf(-1), 0
    for seed in range(100):
        fit = pb.fit(UNKNOWN, TRIAL.simulate(n=500, seed=seed).people, threads=1)
        low, high = pb.effect(fit, "y", *ARMS, scale="ratio", draws=200, seed=seed, threads=1).interval(0.7)
        hits += low <= truth <= high
    assert stats.binomtest(hits, 100, 0.7).pvalue > FALSE_ALARM


def test_estimates_hold_a_fit_fixed():
    whole, held = (pb.effect(fitted(), "y", *ARMS, params=each, seed=1) for each in (None, "estimates"))
    assert (held.estimate, held.mcse, held.parameter_se) == (whole.estimate, whole.mcse, 0)
    assert whole.parameter_se > 10 * whole.mcse


@pytest.mark.parametrize(
    ("model", "keywords"),
    [
        (TRIAL, {}),
        (TRIAL, {"n": 50_000}),
        (TRIAL, {"replicates": 3}),
        (TRIAL, {"n": 20_000, "width": 0.001}),
        (TRIAL + "given x", {"population": {"x": range(5000)}}),
        (LINKED, {"n": 50}),
        (LINKED, {"n": 50, "width": 0.003}),
        (NOISY, {"params": ("priors", {"noise": 2})}),
        (fitted, {}),
        (fitted, {"n": 50_000}),
    ],
)
def test_effect_and_compare_give_the_same_numbers(model, keywords):
    model, run = model() if callable(model) else model, {"seed": 1, **keywords}
    effect = pb.effect(model, "y", *ARMS, **run)
    row = pb.compare(model, "y", ARMS[:1], baseline=ARMS[1], **run).to_frame().iloc[0]
    numbers = {name: value for name, value in effect.numbers().items() if name in row}
    assert row[list(numbers)].to_dict() == pytest.approx(numbers, rel=1e-9)
    assert len(numbers) >= 4
    assert row["reliable"] == effect.reliable


@pytest.mark.parametrize(
    "ask",
    [
        lambda **run: pb.effect(fitted(), "y", *ARMS, draws=20, n=50_000, **run),
        lambda **run: pb.effects(LINKED, "y", ARMS[0], by="id < 5", n=10, replicates=40, **run),
        lambda **run: pb.mediation(NOISY, "y", *ARMS, through="m", params={"b": [1, 2]}, replicates=8, **run),
        lambda **run: pb.individuals(TRIAL, "y", *ARMS, among="natural(a)", replicates=4, **run).shares,
        lambda **run: pb.spillover(TRIAL + "z = y + mean(a)", "z", "a", None, "a = 0", n=9, replicates=5, **run),
        lambda **run: pb.compare(TRIAL, "y", ARMS[:1], baseline=ARMS[1], replicates=3, **run),
    ],
)
def test_a_store_and_an_executor_change_no_bit(ask, tmp_path):
    class Sending(ThreadPoolExecutor):
        def submit(self, function, *arguments):
            return super().submit(*pickle.loads(pickle.dumps((function, *arguments))))

    def table(**run):
        result = ask(**run)
        return result if isinstance(result, pd.DataFrame) else result.to_frame()

    with Sending(2) as executor:
        sent = table(seed=3, executor=executor, store=tmp_path / "runs.db")
    stored = len(pb.read_store(tmp_path / "runs.db"))
    pd.testing.assert_frame_equal(sent, table(seed=3), check_exact=True)
    pd.testing.assert_frame_equal(sent, table(store=tmp_path / "runs.db"), check_exact=True)
    assert len(pb.read_store(tmp_path / "runs.db")) == stored > 0


def test_a_store_spares_runs_and_serves_one_question(tmp_path):
    calls = []
    model = pb.Model("a = 0\nx ~ Normal(a, 1)\ny = f(x)", functions={"f": lambda x: calls.append(x) or x**2})
    ask = partial(pb.effect, model, "y", n=5, replicates=50, store=tmp_path / "runs.db", trust_store=True)
    first = ask("a = 1")
    calls.clear()
    assert (ask("a = 1"), calls) == (first, [])
    with pytest.raises(pb.DataError, match="different question"):
        ask("a = 2")


def test_the_chance_that_each_arm_is_best():
    arms = {"b": "m = 1", "one and a half": "m = 0\ny = y + 1.5", "nine": "m = 0\ny = y + 9"}
    noisy = {name: f"a = {int(name == 'b')}\n{text}" for name, text in arms.items()}
    result = pb.best(NOISY, "y", noisy, params={"b": SLOPES, "noise": 2}, seed=1)
    assert result.to_frame()["chance"].tolist() == pytest.approx([0.309, 0.691, 0], abs=0.07)
    assert (result.condition, result.decided, result.candidates) == ("one and a half", False, tuple(arms)[:2])
    assert ends(result.to_frame()) == pytest.approx((10.04, 13.96), abs=0.5)
    assert pb.best(NOISY, "y", arms, params={"b": SLOPES}, tolerance=2, seed=1).decided
    assert not pb.best(NOISY, "y", arms, params={"b": [3, 4, 5]}, seed=1).decided


def test_the_cheapest_must_meet_its_target_at_nearly_every_draw():
    arms = [f"m = {level}" for level in (0, 1, 10)]
    result = pb.cheapest(NOISY, "y", arms, cost=[0, 1, 2], at_least=11.5, params={"b": SLOPES}, seed=1)
    assert (result.condition, result.decided) == ("m = 10", False)
    assert result.to_frame()["status"].tolist() == ["misses", "depends on the parameters", "meets"]
    assert result.to_frame()["chance"].tolist() == pytest.approx([0, 0.691, 0.968], abs=0.05)


def test_a_function_takes_a_table_of_draws_within_its_budget():
    def simulate(params, seed):
        return {"y": params["b"] * params["dose"] + seed % 5 / 10}

    run = {"params": pd.DataFrame({"b": SLOPES}), "baseline": {"dose": 0}, "seed": 1, "threads": 1}
    result = pb.compare(simulate, "y", {"dose": [1]}, budget=2000, **run)
    assert result.runs <= 2000
    assert ends(result.to_frame()) == pytest.approx((0.04, 3.96), abs=0.1)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"bb": [1, 2]}, "no parameter `bb`"),
        ({"b": [1, np.nan]}, "`b` must be a finite number"),
        ({"b": [1, 2], "noise": [1, 2, 3]}, "`b` has 2 values, for 3"),
        (pd.DataFrame({"b": ["1", "two"]}), "two"),
        ("prior", 'It is "priors", "estimates"'),
    ],
)
@pytest.mark.parametrize("ask", [partial(pb.effect, treated="a = 1"), partial(pb.compare, conditions=ARMS)])
def test_a_bad_draw_is_named(ask, params, message):
    with pytest.raises(pb.ParibusError, match=message):
        ask(NOISY, "y", params=params)


def test_draws_with_no_effect_at_all_keep_zero_in_the_interval():
    model = pb.Model("param n = 1\nparam b = 0\na = 0\nshock ~ Gamma(mean=1, sd=0.5, per=population)\ny = a*b*shock")
    result = pb.effect(model, "y", "a = 1", params={"b": np.arange(200) % 3 > 0}, replicates=400, seed=1)
    assert -0.1 < result.interval()[0] <= 0
