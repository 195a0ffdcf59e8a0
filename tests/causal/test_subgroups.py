import pytest

import paribus as pb

ARMS = "a = 1", "a = 0"
MODEL = pb.Model("""
l ~ Bernoulli(0.5)
a ~ Bernoulli(0.1 + 0.8*l)
dose = 2*a*(1 + l)
kind = "on" if a else "off"
m ~ Normal(a, 1)
y ~ Normal(10*a*l + 0*m, 1)
""")
TIMED = pb.Model("""
param steps = 6
l ~ Bernoulli(0.5)
a[t] ~ Bernoulli(0.1 + 0.8*l)
y[0] = 0
y[t] = 10*a[t]*l
""")


def test_effects_among_the_treated_and_the_untreated(agrees):
    agrees(pb.effect(MODEL, "y", *ARMS, among="natural(a) == 1", seed=1), 9, 0.02)
    agrees(pb.effect(MODEL, "y", *ARMS, among="natural(dose == 0) and not l", seed=1), 0, 0.02)
    agrees(pb.effects(MODEL, "y", *ARMS, by="natural(kind)", seed=1)["off"], 1, 0.02)
    agrees(pb.effects(MODEL, "y", *ARMS, by="natural(dose)", seed=1)[4], 10, 0.02)
    agrees(pb.mediation(MODEL, "y", *ARMS, through="m", among="not natural(a)", seed=1)["natural_direct"], 1, 0.02)
    people = pb.individuals(MODEL, "y", *ARMS, among="natural(a)", replicates=1, seed=1).people
    assert people["id"].tolist() == MODEL.simulate(seed=1).people.query("a == 1")["id"].tolist()


@pytest.mark.parametrize("start", [0, 5])
def test_the_natural_value_of_what_varies_in_time(agrees, start):
    arms = [f"a[t] = {level} where t >= {start}" for level in (1, 0)]
    agrees(pb.effect(TIMED, "y", *arms, among="natural(a)", seed=1), 9, 0.02)
    agrees(pb.effects(TIMED, "y", *arms, among="not natural(a[t])", over_time=True, n=100, seed=1)[5], 1, 0.02)


@pytest.mark.parametrize("comes_back", ["0", "0.001*sum(others, over=home)"])
def test_the_direct_effect_among_the_treated(agrees, comes_back):
    model = MODEL + f"contacts home = Groups(size=2)\nothers = sum(a, over=home)\nz = y + others + {comes_back}"
    result = pb.spillover(model, "z", "a", None, "a = 0", among="natural(a)", n=1000, replicates=100, seed=1)
    agrees(result.direct, 9 + 0.001 * (comes_back != "0"), 0.1)


@pytest.mark.parametrize(
    ("model", "control", "keywords"),
    [
        (MODEL, "a = 0", {"among": "a == 0"}),
        (MODEL, "a = 0", {"by": "a"}),
        (MODEL, "a = 0", {"by": ["l", "kind"]}),
        (MODEL, "a = 0", {"among": "dose == 0 and l"}),
        (MODEL, "a = 0 where l", {"among": "not a"}),
        (MODEL, "a ~ Bernoulli(0.5)", {"by": {"treated": "a == 1"}}),
        (TIMED, "a[t] = 0", {"among": "not ever(a[t])"}),
    ],
)
def test_a_condition_on_what_the_control_sets_must_say_which_value_it_means(model, control, keywords):
    with pytest.raises(pb.ModelError, match=r"write `natural\("):
        pb.effects(model, "y", "l = 1", control, seed=1, **keywords)


def test_the_controls_own_value_can_be_asked_for(agrees):
    agrees(pb.effect(MODEL, "y", "a = 1", "a = l", among="control(a) == 0", seed=1), 0, 0.02)
    agrees(pb.effect(MODEL, "y", "a = 1", "a = 0", among="m > 0", seed=1), 5, 0.03)


def test_the_step_of_an_outcome_that_varies_is_named():
    assert "`y` at step 6 is" in pb.effect(TIMED, "y", "a[t] = 1", replicates=2).sentence
    assert pb.effect(TIMED, "total(y[t])", "a[t] = 1", replicates=2).step is None
