import numpy as np
import pytest
from scipy import stats
from support import FALSE_ALARM

import paribus as pb
from paribus.uncertainty.whole_numbers import whole_parameters

DOSES = pb.Model("param n = 1\nparam doses = 20 ~ Uniform(10, 14)\nparam p = 1\nhits ~ Binomial(doses, p)")
PULSE = pb.Model("param n = 1\nparam steps = 40\nparam start = 20\noutcome given = total(t == start)")


def counted(params, seed):
    return {"y": len(range(params["k"]))}


@pytest.mark.parametrize(
    ("lines", "whole"),
    [
        ("m = maximum(2*k - 1, 0)\ny ~ Binomial(m, 0.5)", True),
        ("y ~ Binomial(round(k * 1.5), 0.5)", False),
        ("y ~ Binomial(4, 1 / k)", False),
        ("contacts home = Groups(size=k)\ny = count(True, over=home)", True),
        ("given price[plan]\ny = price[k]", True),
        ("y[t] = t == k + 1", True),
        ("y[t] = t*dt != k", True),
        ("y[t] = t % k == 0", True),
        ("y[t] = t >= k", False),
        ("given age\ny = age in (k, 70)", True),
        ("y = 3 if k == 1 else 5 if k == 2 else 0", True),
        ("y = 0 if k == 1 else 1 / (1 - k)", False),
        ("x ~ Poisson(2)\nforce = k * x\ny = force == 0", False),
        ("x ~ Poisson(2)\ny = minimum(x, k) == k", False),
        ("x ~ Normal(0, 1)\ny = x == k", False),
    ],
)
def test_which_parameters_are_whole(lines, whole):
    assert ("k" in whole_parameters(pb.Model(f"param steps = 2\nparam k = 2\n{lines}"))) == whole


def test_a_fraction_of_a_step_breaks_no_conclusion():
    assert pb.stress(PULSE, "given > 0.5", replicates=2).verdict == "held"
    assert pb.stress(PULSE, "given > 0.5", within={"start": (20, 60)}, replicates=2).changes == {"start": 41}


def test_stress_finds_the_least_whole_change():
    found = pb.stress(DOSES, "hits < 22.5", within={"doses": 0.33}, replicates=2)
    assert (found.verdict, found.changes, found.notes) == ("broken", {"doses": 23}, ())
    assert found.table[["low", "high"]].to_numpy().tolist() == [[14, 26]]


def test_stress_learns_which_of_a_functions_parameters_are_whole():
    def sized(params, seed):
        return {"y": len(range(params["k"])) + len(range(params["few"])) + params["rate"] / 1000}

    found = pb.stress(sized, "y > 30.5", params={"k": 30, "few": 2, "rate": 2}, replicates=2)
    assert (found.changes, found.table["whole"].tolist()) == ({"k": 28}, [True, False])
    assert [note[:17] for note in found.notes] == ["`few` had no room"]


def test_a_function_that_never_works_is_not_taken_to_need_whole_numbers():
    with pytest.raises(pb.ModelError, match="KeyError"):
        pb.stress(counted, "y > 0", params={"other": 1})


def test_each_whole_number_of_a_uniform_prior_gets_an_equal_share():
    runs = pb.sweep(DOSES, method="random", points=2000, outcomes="hits", seed=1).runs
    assert (runs["hits"] == runs["doses"]).all()
    assert stats.chisquare(runs["doses"].value_counts()[range(10, 15)]).pvalue > FALSE_ALARM
    assert pb.sensitivity(DOSES, "hits", points=64, priors={"doses": "Gamma(20, 1)"}, seed=1).noise == 0


@pytest.mark.parametrize("prior", [range(2, 6), "Poisson(3)", "Categorical({2: 0.5, 3: 0.5})", "Empirical([2, 3, 7])"])
def test_a_function_gets_integers_from_a_prior_on_counts(prior):
    assert pb.sweep(counted, priors={"k": prior}, points=16, seed=1).failures.empty
    fit = pb.calibrate(counted, {"y": 3}, priors={"k": prior}, method="grid", budget=20, replicates=2, seed=1)
    assert counted(fit.params, 0) == {"y": 3}


def test_a_whole_parameter_is_calibrated_exactly():
    model = pb.Model("param n = 1\nparam k = 5 ~ Uniform(3, 8)\ny ~ Binomial(k, 0.5, per=population)")
    fit = pb.calibrate(model, {"y": 3}, tolerance=0, method="rejection", seed=1)
    chances = stats.binom.pmf(3, range(3, 9), 0.5)
    assert stats.chisquare(np.bincount(fit.draws["k"])[3:], 1000 * chances / chances.sum()).pvalue > FALSE_ALARM


def test_optimize_keeps_to_whole_numbers():
    found = pb.optimize(DOSES, "(hits - 12.3)**2", {"doses": (9.5, 16)}, budget=100, seed=1)
    assert (found.params, set(found.to_frame()["doses"]) <= set(range(10, 17))) == ({"doses": 12}, True)

    def bowl(params, seed):
        return {"y": (len(range(params["k"])) - 3.8) ** 2 + 9 * (params["x"] - 0.4) ** 2}

    found = pb.optimize(bowl, "y", {"k": range(7), "x": (0, 1)}, budget=150, seed=1)
    assert found.params == {"k": 4, "x": pytest.approx(0.4, abs=0.05)}


def test_stated_levels_are_never_rounded():
    runs = pb.sweep(PULSE, priors={"start": "Empirical([0.5, 2])"}, points=8).runs
    assert set(runs["start"]) == {0.5, 2}


def test_a_range_with_no_room_for_whole_numbers_is_refused():
    with pytest.raises(pb.ModelError, match="no range of whole values"):
        pb.sweep(DOSES, priors={"doses": (3.2, 3.9)}, outcomes="hits")
    with pytest.raises(pb.ModelError, match="holds none"):
        pb.optimize(DOSES, "hits", {"doses": (3.2, 3.9)})


def test_a_reference_gets_a_models_whole_parameters_as_integers():
    assert pb.dock(DOSES, lambda params, seed: {"hits": len(range(params["doses"]))}, "hits", replicates=2).docked
