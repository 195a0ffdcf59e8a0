"""Distributions that are given by their mean and SD."""

import numpy as np
import pytest
from scipy import integrate, stats

import paribus as pb
from paribus.uncertainty.priors import Prior


@pytest.mark.parametrize("name", ["Gamma", "LogNormal"])
def test_the_mean_and_sd_are_those_given(name):
    prior = Prior.parse("x", f"{name}(mean=4.5, sd=1.5)")

    def moment(power):
        def part(z):
            return prior.quantile(stats.norm.cdf([z]), stats.norm.sf([z]))[0] ** power * stats.norm.pdf(z)

        return integrate.quad(part, -9, 9)[0]

    assert (moment(1), moment(2) - moment(1) ** 2) == pytest.approx((4.5, 1.5**2), rel=1e-7)


def test_they_share_noise_with_the_usual_form():
    model = pb.Model("own = 1 + id\nx ~ Gamma(4, own/2, upper=30)")
    usual, by_moments = (
        each.simulate(n=9, seed=1).people["x"] for each in (model, model.do("x ~ Gamma(mean=2*own, sd=own, upper=30)"))
    )
    np.testing.assert_allclose(by_moments, usual, rtol=1e-9)


def test_fit_gives_the_mean_and_sd_of_the_greatest_likelihood():
    x = np.random.default_rng(1).gamma(3, 200, 300)
    shape, _, scale = stats.gamma.fit(x, floc=0)
    expected = {"Gamma": stats.gamma(shape, 0, scale), "LogNormal": stats.lognorm(*stats.lognorm.fit(x, floc=0))}
    for name, law in expected.items():
        found = pb.fit(pb.Model(f"x ~ {name}(mean=?, sd=?)"), {"x": x}).to_frame()["estimate"]
        np.testing.assert_allclose(found, [law.mean(), law.std()], rtol=1e-5)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        ("Gamma(2, sd=1)", "together"),
        ("LogNormal(mean=2, sdlog=1)", "together"),
        ("LogNormal(mean=0, sd=1)", "more than zero"),
    ],
)
def test_a_mistake_is_named(call, words):
    with pytest.raises(pb.ModelError, match=words):
        pb.Model(f"x ~ {call}")
