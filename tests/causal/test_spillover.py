import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import FALSE_ALARM

import paribus as pb
from paribus.causal import spillover_curve

HOUSEHOLD = """
param n = 2000
u ~ Uniform(0, 1)
v ~ Bernoulli(0.5)
outside ~ Bernoulli(0.3 * 0.4**v)
exposure = sum(outside * 0.5 * 0.7**v, over=home)
y ~ Bernoulli(1 if outside else exposure * 0.4**v)
"""
# The same risks, but for all that the equations show, one's own treatment comes back through the other person.
ECHOING = HOUSEHOLD.replace("else exposure", "else 0*sum(exposure, over=home) + exposure")
PAIRS = pb.Model("contacts home = Groups(size=2)" + ECHOING)
EXACT = {"direct": -0.2058912, "indirect": -0.03024, "total": -0.2361312, "overall": -0.1080864}


def risk(own, coverage):
    outside, exposure = 0.3 * 0.4**own, 0.15 * (1 - coverage + coverage * 0.4 * 0.7)
    return outside + (1 - outside) * exposure * 0.4**own


@pytest.mark.parametrize(
    ("policy", "method"),
    [
        ("v ~ Bernoulli({})", "weighting"),
        ("v = u < {}", "one person in each group"),
        ("v ~ Bernoulli({}, per=home)", "one person in each group"),
        ("v ~ Bernoulli(1 if u < {} else 0)", "one person in each group"),
    ],
)
@pytest.mark.parametrize("echoes", [False, True])
def test_two_person_households_however_treatment_is_assigned(agrees, policy, method, echoes):
    model = PAIRS if echoes else pb.Model("contacts home = Groups(size=2)" + HOUSEHOLD)
    result = pb.spillover(model, "y", "v", policy.format(0.7), policy.format(0.3), seed=1)
    assert (method if echoes else "contacts kept theirs") in result.notes[0]
    for name in ("direct", "indirect", "total"):
        agrees(getattr(result, name), EXACT[name], 0.0025)
    together = 0.7 * risk(1, 1) + 0.3 * risk(0, 0) - 0.3 * risk(1, 1) - 0.7 * risk(0, 0)
    agrees(result.overall, together if "per=" in policy else EXACT["overall"], 0.001)


def test_on_a_network_flips_are_nested(agrees):
    edges = pd.DataFrame({"source": range(0, 2000, 2), "target": range(1, 2000, 2)})
    model = pb.Model("contacts home = Given()" + ECHOING)
    result = pb.spillover(model, "y", "v", "v = u < 0.7", "v = u < 0.3", contacts={"home": edges}, seed=1)
    assert "8 people alone" in result.notes[0]
    for name, truth in EXACT.items():
        agrees(result[name], truth, 0.012)


def test_flipping_others_too_leaves_no_bias(agrees):
    model = pb.Model("v = 0\ny = v + 100 * (sum(v) - v) / (n - 1)")  # flipping 1% of others would double the effect
    agrees(pb.spillover(model, "y", "v", "v = 0", n=2000, replicates=300, seed=1).direct, 1, 0.06)


@pytest.mark.parametrize(
    ("outcome", "treated", "direct", "precision"),
    [
        ("v + 5 * (sum(v) > 3)", 0, 1, 0.015),  # several flips cross a threshold that one does not
        ("v + v * exp(-1000 * mean(v))", 0, 1 + math.exp(-1 / 3), 0.003),  # a few flips saturate it
        ("v + (sum(v) >= 900)", 900, 1.3, 0.06),  # only a treated person flipped alone crosses back
        ("v + (sum(v) >= 300)", 300, 1.1, 0.04),
        ("v + v * (id % 50 == 0) * (sum(v) == 1)", 0, 1.02, 0.006),  # and for only two people in a hundred
    ],
)
def test_what_only_a_flip_alone_shows_is_in_the_estimate(agrees, outcome, treated, direct, precision):
    model = pb.Model(f"v = 0\ny = {outcome}")
    agrees(pb.spillover(model, "y", "v", f"v = id < {treated}", "v = 0", n=3000, seed=1).direct, direct, precision)


def test_the_interval_allows_for_what_the_flips_alone_may_have_missed():
    model = pb.Model("v = 0\ny = v + v * (id % 100 == 0) * (sum(v) == 1)")  # 80 flips miss all of them 45% of the time
    results = [pb.spillover(model, "y", "v", "v = 0", n=600, replicates=10, seed=seed).direct for seed in range(25)]
    covered = sum(low <= 1.01 <= high for low, high in (each.interval() for each in results))
    assert min(each.estimate for each in results) == pytest.approx(1)
    assert stats.binomtest(covered, 25, 0.95, alternative="less").pvalue > FALSE_ALARM


def one_at_a_time(model, policy, line, n, **run):
    """The direct effect in each replicate, by setting each person's treatment in a run of their own."""
    model = (model + "param who = 0\nparam level = False").do(policy).do(f"{line} = level where id == who")
    model += "outcome own = sum(y, among=id == who)"
    numbers = np.arange(run.pop("replicates"))
    who, level, replicates = (x.ravel() for x in np.meshgrid(np.arange(n), [1, 0], numbers, indexing="ij"))
    own = model.simulate(n=n, replicates=replicates, params={"who": who, "level": level}, **run).outcomes["own"]
    treated, untreated = own.to_numpy().reshape(n, 2, -1).mean(axis=0)
    return treated - untreated


OUTBREAK = pb.Model("""
param steps = 8
contacts friends = RandomGraph(degree=6)
age ~ Uniform(0, 1)
v = 0
state[0] ~ Categorical(S=0.9, I=0.1)
state: S -> I at rate 0.2 * 0.5**v * sum((state[t-1] == "I") * 0.3**v, over=friends) * (1 + (mean(v) > 0.5))
state: I -> S with probability 0.4
outcome y = total(state[t] == "I")
""")


def test_nested_flips_in_an_epidemic_give_what_flipping_each_person_does(agrees):
    run = {"n": 512, "replicates": 30, "seed": 1}
    result = pb.spillover(OUTBREAK, "y", "v", "v = id < 256", "v = 0", **run | {"replicates": 200}).direct
    truth = one_at_a_time(OUTBREAK, "v = id < 256", "v", **run | {"replicates": 6})
    agrees(replace(result, mcse=math.hypot(result.mcse, stats.sem(truth))), truth.mean(), 0.06)


@pytest.mark.parametrize(
    ("text", "line", "n", "method"),
    [
        (str(OUTBREAK), "v", 8, "8 people alone"),
        ("v = 0\nx ~ Normal(v, 1)\ny = v * max(x*self.x + v, over=net, among=v or x > 0, default=v)", "v", 30, "kept"),
        ("v = 0\nx = sum(v, over=net)\ny = v + sum(x, over=net)", "v", 8, "alone"),
        ("v = 0\ny = v * sum(sum(v, over=net), over=net)", "v", 8, "alone"),
        ("v[t] = 0\noutcome y = total(v[t] * (1 + count(ever(v[t]), over=casual)))", "v[t]", 30, "kept"),
        ("v[t] = 0\nx[0] = 1\nx[t] = v[t] + sum(x[t-1], over=net)\noutcome y = x[t]", "v[t]", 8, "alone"),
    ],
    ids=range(6),
)
def test_stand_ins_and_flips_of_everyone_are_exact(text, line, n, method):
    layers = "contacts net = RandomGraph(degree=3)\ncontacts casual = RandomMixing(contacts=3)\n"
    model, policy, run = pb.Model(layers + text), f"{line} = id % 2", {"n": n, "replicates": 3, "steps": 3, "seed": 1}
    result = pb.spillover(model, "y", "v", policy, f"{line} = 0", **run)
    assert method in result.notes[0]
    assert result.direct.estimate == pytest.approx(one_at_a_time(model, policy, line, **run).mean())


def test_confounded_uptake(agrees):
    model = pb.Model("""
contacts home = Groups(size=4)
frail ~ Bernoulli(0.5, per=home)
latent frail
v ~ Bernoulli(0.8 if frail else 0.2)
y ~ Normal(100 + 3*frail - v - 2*(sum(v, per=home) - v)/3*frail, 1)
""")
    result = pb.spillover(model, "y", "v", None, "v = 0", seed=1)
    for name, truth in {"direct": -1, "indirect": -0.8, "total": -1.8, "overall": -1.3}.items():
        agrees(result[name], truth, 0.015)
    agrees(pb.spillover(model, "y", "v", None, "v = 0", among="frail", seed=1).indirect, -1.6, 0.02)


def test_uptake_that_is_certain_for_some(agrees):
    result = pb.spillover(PAIRS, "y", "v", "v ~ Bernoulli(0.4) if u < 0.5 else 1", "v ~ Bernoulli(0.3)", seed=1)
    for name, truth in EXACT.items():
        agrees(result[name], truth, 0.0025)


def test_vaccine_effectiveness(agrees):
    result = pb.spillover(PAIRS, "y", "v", "v ~ Bernoulli(0.7)", "v ~ Bernoulli(0.3)", scale="effectiveness", seed=1)
    agrees(result.direct, 1 - risk(1, 0.7) / risk(0, 0.7), 0.005)
    agrees(result.indirect, 1 - risk(0, 0.7) / risk(0, 0.3), 0.005)


def test_the_curve_against_coverage(agrees):
    result = spillover_curve(PAIRS, "y", "v", [0, 0.5, 1], replicates=50, seed=1)
    for coverage in (0, 0.5, 1):
        agrees(result["direct", coverage], risk(1, coverage) - risk(0, coverage), 0.004)
        agrees(result["indirect", coverage], risk(0, coverage) - risk(0, 0), 0.004)
    assert len(result.plot().get_legend().get_texts()) == 4


def test_without_interference_nothing_is_indirect(agrees):
    model = pb.Model("old ~ Bernoulli(0.5)\nv = old\ny ~ Bernoulli(0.3 + 0.2*old - 0.2*v)")
    result = pb.spillover(model, "y", "v", None, "v = 0", seed=1)
    agrees(result.direct, -0.2, 0.002)
    assert result.indirect.estimate == 0


@pytest.mark.parametrize("others", ["sum(v[t], over=home)", "(sum(v[t], per=home) - v[t])"])
def test_a_treatment_that_varies_in_time(agrees, others):
    model = pb.Model(f"""
param steps = 3
contacts home = Groups(size=2)
v[t] ~ Bernoulli(0.5)
outcome y = total(v[t] + 2*{others})
""")
    result = pb.spillover(model, "y", "v", None, "v[t] = 0", n=200, seed=1)
    for name, truth in {"direct": 4, "indirect": 4, "total": 8, "overall": 6}.items():
        agrees(result[name], truth, 0.03)


@pytest.mark.parametrize("others", ["sum(v, over=home)", "sum(v, over=home) + 0*sum(v, per=home)"])
def test_a_given_treatment(others):
    model = pb.Model(f"given v, house\ncontacts home = Groups(by=house)\ny = v + 10*{others}")
    people = pd.DataFrame({"v": [1, 1, 0, 1], "house": [1, 2, 3, None]})
    assert pb.spillover(model, "y", "v", None, "v = 0", population=people, seed=1).direct.estimate == 1


def test_a_coin_that_something_else_reads_is_not_weighted(agrees):
    model = pb.Model("""
v ~ Bernoulli(0.5)
contacts club = Groups(size=2, among=v)
y = v + count(True, over=club)
""")
    result = pb.spillover(model, "y", "v", "v ~ Bernoulli(0.4)", "v = 0", n=20, seed=1)
    assert "weighting" not in result.notes[0]
    assert math.isfinite(result.direct.estimate)


def test_random_treatment_costs_two_runs_a_replicate():
    calls = []
    model = pb.Model("v ~ Bernoulli(0.5)\ny = f(v)", functions={"f": lambda v: calls.append(v) or v})
    pb.spillover(model, "y", "v", None, "v = 0", n=1000, replicates=3, seed=1)
    assert len(calls) == 2 * (3 + 1)  # with a pilot


@pytest.mark.parametrize(
    ("outcome", "treatment", "keywords", "message"),
    [
        ("y", "w", {}, "no variable `w`"),
        ("y", "u", {}, "must be 0 or 1"),
        ("mean(y)", "v", {}, "whole population"),
        ("y", "v", {"among": "v == 0"}, "depends on `v`"),
    ],
)
def test_mistakes(outcome, treatment, keywords, message):
    with pytest.raises(pb.ModelError, match=message):
        pb.spillover(PAIRS, outcome, treatment, "v = 1", n=10, seed=1, **keywords)


@pytest.mark.parametrize(("keywords", "message"), [({"coverages": [70]}, "30%"), ({"policy": "v = 1"}, "to vary")])
def test_mistakes_in_a_curve(keywords, message):
    with pytest.raises(pb.ModelError, match=message):
        spillover_curve(PAIRS, "y", "v", **keywords)


def test_a_few_people_who_are_almost_never_treated_still_count(agrees):
    model = pb.Model("""
contacts home = Groups(size=2)
frail ~ Bernoulli(0.002)
a ~ Bernoulli(0.0001 if frail else 0.5)
y = a*500*frail + sum(a, per=home)
""")
    agrees(pb.spillover(model, "y", "a", None, "a = 0", n=10_000, replicates=30, seed=1).direct, 2, 0.1)
