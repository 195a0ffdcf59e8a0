from itertools import product

import pytest

import paribus as pb

LINEAR = pb.Model("""
u ~ Normal(0, 1)
latent u
a ~ Bernoulli(expit(u))
m ~ Normal(1 + 2*a + u, 1)
y ~ Normal(0.5*a + 3*m + a*m + u, 1)
""")


def test_a_linear_model_with_interaction(agrees):
    result = pb.mediation(LINEAR, "y", "a = 1", "a = 0", through="m", controlled="m = 4", seed=1)
    truths = {"total": 9.5, "natural_direct": 1.5, "natural_indirect": 8, "total_direct": 3.5, "pure_indirect": 6}
    for name, truth in (truths | {"controlled_direct": 4.5}).items():
        agrees(getattr(result, name), truth, 0.005)


@pytest.mark.parametrize("scale", ["difference", "ratio"])
def test_a_binary_model_by_enumeration(agrees, scale):
    model = pb.Model("""
c ~ Bernoulli(0.4)
a ~ Bernoulli(0.3 + 0.3*c)
m ~ Bernoulli(0.2 + 0.4*a + 0.2*c)
y ~ Bernoulli(0.1 + 0.2*a + 0.15*m + 0.3*a*m + 0.1*c)
""")

    def mean(a, other):
        return sum(
            (0.4 if c else 0.6)
            * abs(1 - m - (0.2 + 0.4 * other + 0.2 * c))
            * (0.1 + 0.2 * a + 0.15 * m + 0.3 * a * m + 0.1 * c)
            for c, m in product((0, 1), repeat=2)
        )

    result = pb.mediation(model, "y", "a = 1", "a = 0", through="m", scale=scale, seed=1)
    pairs = {
        "natural direct": (mean(1, 0), mean(0, 0)),
        "natural indirect": (mean(1, 1), mean(1, 0)),
        "total direct": (mean(1, 1), mean(0, 1)),
        "pure indirect": (mean(0, 1), mean(0, 0)),
    }
    for name, (first, second) in pairs.items():
        agrees(result[name], *((first / second, 0.02) if scale == "ratio" else (first - second, 0.002)))


def test_a_confounder_that_the_treatment_affects_and_two_mediators():
    model = pb.Model("a = 0\nl ~ Normal(a, 1)\nm ~ Normal(2*l, 1)\ny ~ Normal(100*a + 10*l + m, 1)")
    for through, indirect in (("m", 2), ("l", 12), (["l", "m"], 12), ("a", 112)):
        result = pb.mediation(model, "y", "a = 1", through=through, replicates=1, seed=1)
        assert (result.natural_indirect.estimate, result.total.estimate) == pytest.approx((indirect, 112))


def test_a_mediator_that_varies_in_time_and_feeds_back():
    model = pb.Model("""
param steps = 3
a = 0
m[0] ~ Normal(0, 1)
m[t] ~ Normal(a + 0.5*y[t-1], 1)
y[0] = 0
y[t] ~ Normal(y[t-1] + m[t] + 2*a, 1)
""")
    result = pb.mediation(model, "y", "a = 1", through="m", replicates=1, seed=1)
    assert (result.natural_direct.estimate, result.total.estimate) == pytest.approx((6, 3 + 4.5 + 6.75))


def test_a_state_as_mediator_keeps_its_noise_in_the_other_world():
    model = pb.example("sir") + 'outcome cost = total(state[t] == "I") + 7*vaccinated'
    arms = "vaccinated = 1", "vaccinated = 0"
    result = pb.mediation(model, "cost", *arms, through="state", n=300, steps=30, replicates=4, seed=1)
    assert (result.natural_direct.estimate, result.natural_direct.mcse) == pytest.approx((7, 0))
    assert result.natural_indirect.estimate == pytest.approx(result.pure_indirect.estimate)
    assert result.natural_indirect.estimate < -1


def test_a_mediator_that_the_treatment_makes_personal_or_timed():
    model = pb.Model("param steps = 4\nparam dose = 1\nm = dose\nk = 2*m\nx[0] = 0\nx[t] = x[t-1] + k + dose")
    for treated, direct in (("dose = 2 where id < 5", 2), ("dose = 2 where t > 2", 2)):
        result = pb.mediation(model, "x", treated, through="m", n=10, replicates=2, seed=1)
        assert [each.estimate for each in result] == [3 * direct, direct, 2 * direct, direct, 2 * direct]


def test_mistakes():
    with pytest.raises(pb.ModelError, match="no variable `mm`"):
        pb.mediation(LINEAR, "y", "a = 1", through="mm")
    with pytest.raises(pb.ModelError, match="No controlled direct effect"):
        _ = pb.mediation(LINEAR, "y", "a = 1", through="m", replicates=1, seed=1).controlled_direct


def test_a_mediator_of_who_is_in_random_groups_leaves_no_direct_effect():
    model = pb.Model("a = 0\nm ~ Normal(a, 1)\ncontacts club = Groups(size=2, among=m > 0)\ny = count(True, over=club)")
    result = pb.mediation(model, "y", "a = 1", "a = 0", through="m", n=100, replicates=5, seed=1)
    assert (result.natural_direct.estimate, result.total_direct.estimate) == (0, 0)
    assert result.pure_indirect.estimate == result.total.estimate > 0


def test_the_jobs_trial_agrees_with_the_mediation_package(shared):
    """It gives -0.016, from -0.042 to 0.010, by 1,000 draws of its own."""
    others = "? + ?*treat + ?*econ_hard + ?*sex + ?*age"
    text = f"given econ_hard, sex, age\ntreat ~ Bernoulli(?)\njob_seek ~ Normal({others}, ?)\n"
    fitted = pb.fit(pb.Model(text + f"depress2 ~ Normal({others} + ?*job_seek, ?)"), shared / "data/cohorts/jobs.csv")
    found = pb.mediation(fitted, "depress2", "treat = 1", "treat = 0", through="job_seek", seed=1)
    assert "outside its data" not in str(found)  # it was randomised
    result = found["natural_indirect"]
    assert result.estimate == pytest.approx(-0.016, abs=0.0005)
    assert result.interval() == pytest.approx((-0.042, 0.010), abs=0.005)
