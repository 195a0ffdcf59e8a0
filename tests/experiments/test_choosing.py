import pickle
from functools import partial

import numpy as np
import pytest
from scipy import stats
from support import FALSE_ALARM, SIGMAS

import paribus as pb
from paribus.experiments import best, cheapest, optimize

# Whole-numbered `x` have uncorrelated noise, on top of some that all share.
MODEL = pb.Model("""
param n = 1
param x = 0
param w = 0
param slope = 1
u ~ Uniform(0, 6.283185307179586)
z ~ Normal(0, 1)
y = slope*x + cos((1 + x)*u) + z
bowl = (x - 1.3)**2 + 2*(w + 0.5)**2 + 0.5*z
""")
LEVELS = {"x": range(5)}


def test_the_best_is_found_and_the_beaten_get_few_runs():
    low, high = (
        best(MODEL, "y", {"x": [1, 0, 30, 60]}, goal=x, params={"slope": 0.05}, min_runs=100, seed=1)
        for x in ("min", "max")
    )
    assert (low.params, high.params, low.decided, low.candidates) == ({"x": 0}, {"x": 60}, True, ("x=0",))
    assert low.to_frame()["runs"][2:].tolist() == [100, 100]
    assert low.to_frame()["status"].tolist() == ["beaten", "chosen", "beaten", "beaten"]
    assert "With 95% confidence, `x=0` has the lowest" in repr(pickle.loads(pickle.dumps(low)))


def test_among_equals_a_false_winner_is_as_rare_as_stated():
    # With two equal conditions, each is ruled out with a chance of at most 1 - confidence, however many the looks.
    race = partial(best, MODEL, "y", {"x": [0, 1]}, params={"slope": 0}, confidence=0.9, budget=2000, min_runs=30)
    results = [race(seed=seed, threads=1) for seed in range(50)]
    ruled_out = sum("x=0" not in each.candidates for each in results)
    assert stats.binomtest(ruled_out, len(results), 0.1, alternative="greater").pvalue > FALSE_ALARM
    undecided = next(each for each in results if not each.decided)
    assert undecided.runs == 2000
    assert "The budget ran out" in repr(undecided)


def test_a_tolerance_ends_a_tie():
    result = best(MODEL, "y", LEVELS, params={"slope": 0}, tolerance=0.2, min_runs=100, seed=1)
    assert result.decided
    assert result.runs < 10_000


@pytest.mark.parametrize("cost", [{"x": -3}, [9, 8, 7, 6, 5], lambda params: -params["x"]])
def test_the_cheapest_that_meets_a_target_is_found_and_dearer_ones_are_not_run(cost):
    result = cheapest(
        MODEL, "y", LEVELS, cost=cost, at_most=3.5, confidence=1 - FALSE_ALARM, params={"slope": 1.1}, seed=1
    )
    assert (result.params, result.decided) == ({"x": 3}, True)
    result = cheapest(MODEL, "y", LEVELS, cost=cost, at_most=25, params={"slope": 10}, seed=1)
    assert result.to_frame()["status"].tolist() == ["not run", "not run", "chosen", "misses", "misses"]


def test_a_target_that_nothing_meets_and_one_too_close_to_call():
    find = partial(
        cheapest, MODEL, "y", LEVELS, cost={"x": 1}, confidence=1 - FALSE_ALARM, budget=5000, min_runs=100, seed=1
    )
    none, close, tolerant = find(at_least=9), find(at_least=2), find(at_least=2, tolerance=0.5)
    assert (none.condition, none.decided) == (None, True)
    assert (close.condition, close.decided, close.candidates) == ("x=3", False, ("x=2", "x=3"))
    assert (tolerant.condition, tolerant.decided) == ("x=3", True)


def test_optimisation_finds_the_top_of_a_noisy_hill():
    result = optimize(MODEL, "-bowl", {"x": (-3, 3), "w": (-2, 2)}, goal="max", budget=1200, seed=1)
    loss = (result.params["x"] - 1.3) ** 2 + 2 * (result.params["w"] + 0.5) ** 2
    assert loss < 0.1  # a fifth of one run's noise; the best of 60 random points is worse half the time
    assert abs(result.estimate + loss) < SIGMAS * result.mcse
    assert result.runs == 1200
    assert result.plausible["x"][0] <= result.params["x"] <= result.plausible["x"][1]


def test_failed_runs_stop_a_choice_unless_they_are_skipped():
    def flaky(params, seed):
        return {"y": np.nan if seed % 50 == 0 else params["x"] + seed % 7 / 10}

    for choose in (partial(best, flaky, "y", LEVELS), partial(optimize, flaky, "y", {"x": (0, 1)})):
        with pytest.raises(pb.ModelError, match="runs failed"):
            choose(seed=1)
        result = choose(failures="skip", seed=1)
        assert result.params["x"] < 0.1
        assert 0 < result.failed == len(result.failures)


@pytest.mark.parametrize(
    ("choose", "message"),
    [
        (partial(best, conditions=LEVELS, goal="low"), "Unknown goal"),
        (partial(best, conditions=LEVELS, tolerance=-1), "above 0"),
        (partial(best, conditions=LEVELS, confidence=95), "Write 95%"),
        (partial(cheapest, conditions=LEVELS, cost=[1] * 5), "one target"),
        (partial(cheapest, conditions=LEVELS, cost=[1, 2], at_most=1), "2 costs"),
        (partial(cheapest, conditions=LEVELS, cost={"xx": 1}, at_most=1), "Did you mean `x`"),
        (partial(optimize, ranges={"x": (1, 1)}), "high end"),
        (partial(optimize, ranges={"x": [0, 1, 2]}), "a low and a high end"),
        (partial(optimize, ranges={"x": (0, 1)}, budget=5), "from 40"),
    ],
)
def test_mistakes_are_named(choose, message):
    with pytest.raises(pb.ModelError, match=message):
        choose(MODEL, "y")
