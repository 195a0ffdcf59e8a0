import numpy as np
import pytest
from scipy import stats

import paribus as pb
from paribus.uncertainty.priors import Prior, Priors, priors_of


@pytest.mark.parametrize(
    ("given", "reference"),
    [
        ((-1, 3), stats.uniform(-1, 4)),
        ("Gamma(shape=2, scale=1/2)", stats.gamma(2, scale=0.5)),
        ("LogNormal(log(2), 0.5)", stats.lognorm(0.5, scale=2)),
        ("Normal(1, 2, lower=0)", stats.truncnorm(-0.5, np.inf, 1, 2)),
        ("Binomial(10, 0.3)", stats.binom(10, 0.3)),
        ("Categorical({5: 0.25, 1: 0.75})", stats.rv_discrete(values=([1, 5], [0.75, 0.25]))),
    ],
)
def test_scores_become_the_priors_quantiles(given, reference):
    scores = np.linspace(-4, 4, 16)
    found = Priors({"x": Prior.parse("x", given)}).at_scores(scores[:, None])["x"]
    assert found == pytest.approx(reference.ppf(stats.norm.cdf(scores)))


def test_far_tails_stay_finite():
    assert Priors({"x": Prior.parse("x", "Normal(0, 1)")}).at_scores(np.array([[-20.0], [20]]))["x"] == pytest.approx(
        [-20, 20]
    )


def test_given_priors_join_the_models_and_params_fix():
    model = pb.example("sir")
    assert priors_of(model, {"efficacy": (0, 1)}, {}).names == ["beta", "efficacy"]
    assert priors_of(model, {"efficacy": (0, 1)}, {"params": {"beta": 0.1}}).names == ["efficacy"]


@pytest.mark.parametrize(
    "given",
    [(1, 1), (2, 1), (0, np.inf), [1, 2, 3], 4, "Norml(0, 1)", "Normal(0, -1)", "Categorical(a=1)", "1\nx = 2", "3"],
)
def test_bad_priors(given):
    with pytest.raises(pb.ModelError):
        Prior.parse("x", given)
