"""Every distribution beside NumPy's sampler, with literal arguments and with arguments for each person.

Both sides make the same frame: `id`, `y` and, where the arguments differ between people, the `x` that they read.
"""

import re

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

import paribus as pb

from .harness import measured

PEOPLE = 1_000_000
rng = np.random.default_rng(1)


def choice(n, *weights):
    edges = np.cumsum(np.broadcast_arrays(*weights), axis=0)
    u = rng.random(n) * edges[-1]
    return sum((u > edge).view(np.int8) for edge in edges[:-1])


def levels(codes, names):
    return pd.Categorical.from_codes(codes, list(names), validate=False)


def truncated_normal(mean, n):
    return mean + ndtri(rng.uniform(ndtr(-mean), 1, n))


def piecewise(ratio, n):
    return np.interp(rng.standard_exponential(n) / ratio, [0, 0.1, 1.1, 1e3], [0, 1, 3, 4997.5])


# Each with `x` for a number between 1 and 2.
DRAWS = {
    "Normal(x, 2)": lambda x, n: rng.normal(x, 2, n),
    "Normal(x, 1, lower=0)": truncated_normal,
    "LogNormal(x, 1)": lambda x, n: rng.lognormal(x, 1, n),
    "Uniform(0, x)": lambda x, n: rng.uniform(0, x, n),
    "Logistic(x, 1)": lambda x, n: rng.logistic(x, 1, n),
    "StudentT(3*x, 0, 1)": lambda x, n: rng.standard_t(3 * x, n),
    "Gamma(3*x, 2)": lambda x, n: rng.gamma(3 * x, 2, n),
    "Gamma(mean=3*x, sd=2)": lambda x, n: rng.gamma((1.5 * x) ** 2, 4 / (3 * x), n),
    "Beta(2*x, 5)": lambda x, n: rng.beta(2 * x, 5, n),
    "Exponential(x)": lambda x, n: rng.exponential(1 / x, n),
    "Weibull(x, 2)": lambda x, n: 2 * rng.weibull(x, n),
    "LogLogistic(x, 2)": lambda x, n: 2 * np.exp(rng.logistic(0, 1 / x, n)),
    "Gompertz(0.1, x)": lambda x, n: 10 * np.log1p(rng.exponential(0.1 / x, n)),
    "PiecewiseExponential([0.1, 0.5, 0.2], [1, 3], hazard_ratio=x)": piecewise,
    "Bernoulli(normal_cdf(x**0.3 - 1))": lambda x, n: rng.random(n) < ndtr(x**0.3 - 1),
    "Bernoulli(x/4)": lambda x, n: rng.random(n) < x / 4,
    "Poisson(3*x)": lambda x, n: rng.poisson(3 * x, n),
    "Poisson(500*x)": lambda x, n: rng.poisson(500 * x, n),
    "Binomial(20, x/4)": lambda x, n: rng.binomial(20, x / 4, n),
    "Binomial(500, x/4)": lambda x, n: rng.binomial(500, x / 4, n),
    "NegativeBinomial(3*x, 2)": lambda x, n: rng.negative_binomial(2, 2 / (2 + 3 * x), n),
    "NegativeBinomial(200*x, 2)": lambda x, n: rng.negative_binomial(2, 2 / (2 + 200 * x), n),
    "DiscreteUniform(0, floor(9*x))": lambda x, n: rng.integers(0, np.floor(9 * x).astype(int) + 1, n),
    "Ordinal(x, [-1, 0, 2])": lambda x, n: np.searchsorted([-1, 0, 2], rng.logistic(x, 1, n)),
    "Empirical([1, 2, 5, 9], weights=[x, 1, 2, 1])": lambda x, n: np.array([1, 2, 5, 9])[choice(n, x, 1, 2, 1)],
    "Categorical(a=x/4, b=0.1, c=0.2, d=0.7 - x/4)": lambda x, n: levels(
        choice(n, x / 4, 0.1, 0.2, 0.7 - x / 4), "abcd"
    ),
    "Softmax(a=0, b=x, c=-x)": lambda x, n: levels(choice(n, 1, np.exp(x), np.exp(-x)), "abc"),
}
AT_TEN_TIMES = ("Normal(x, 2)", "Beta(2*x, 5)", "Bernoulli(x/4)", "Poisson(3*x)", "Softmax(a=0, b=x, c=-x)")


def rows():
    for text in DRAWS:
        yield measured(f"{text}, literal", *jobs(text, PEOPLE, personal=False), budget=0.3)
        yield measured(f"{text}, per person", *jobs(text, PEOPLE, personal=True), budget=0.3)
    for text in AT_TEN_TIMES:
        yield measured(f"{text}, per person, ten times the people", *jobs(text, 10 * PEOPLE, personal=True), budget=1)
    for weighted in (False, True):
        yield measured(
            f"Empirical, a table of 10,000 {'weighted ' * weighted}values", *resampling(weighted), budget=0.3
        )


def resampling(weighted):
    values, weights = rng.lognormal(size=(2, 10_000))
    inputs, shares = ({"v": values, "w": weights}, weights / weights.sum()) if weighted else ({"v": values}, None)
    text = "given v[row], w[row]\ny ~ Empirical(v, weights=w)" if weighted else "given v[row]\ny ~ Empirical(v)"
    model = pb.Model(text)
    return (
        lambda: model.simulate(n=PEOPLE, inputs=inputs, seed=1).people,
        lambda: pd.DataFrame({"id": np.arange(PEOPLE), "y": rng.choice(values, PEOPLE, p=shares)}, copy=False),
    )


def jobs(text, n, personal):
    model = pb.Model(f"x ~ Uniform(1, 2)\ny ~ {text}" if personal else "y ~ " + re.sub(r"\bx\b", "1.5", text))
    model.simulate(n=10, seed=1)

    def by_hand():
        given = {"x": rng.uniform(1, 2, n)} if personal else {}
        return pd.DataFrame({"id": np.arange(n), **given, "y": DRAWS[text](given.get("x", 1.5), n)}, copy=False)

    return lambda: model.simulate(n=n, seed=1).people, by_hand
