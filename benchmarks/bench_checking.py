"""Short terms beside statsmodels' formulas; the time of `Fit.check`, and how often it names right and wrong models."""

import itertools

import numpy as np
import statsmodels.formula.api as smf

import paribus as pb

from .harness import Row, at_two_sizes

PANEL = """
age ~ Normal({}, {})
sick[0] ~ Bernoulli({})
sick[t] ~ Bernoulli(expit({} + {}*sick[t-1] + {}*age{}))
"""


def short_terms(rows):
    text = "age ~ Uniform(20, 80)\nsite ~ DiscreteUniform(1, 8)\ny ~ Bernoulli(expit(sin(age/10) + site/8))"
    data = pb.Model(text).simulate(n=rows, seed=1).people
    model = pb.Model("given age, site\ny ~ Bernoulli(expit(? + ?[site] + ?*spline(age, df=4)))")
    formula = "y ~ C(site) + cr(age, df=4, constraints='center')"
    return lambda: pb.fit(model, data), lambda: smf.logit(formula, data).fit(disp=0).bse


def panel(seed, more="", dropout=0.0, people=500):
    run = pb.Model(PANEL.format(0, 1, 0.2, -1.5, 2, 0.5, more)).simulate(n=people, steps=6, seed=seed, record=["sick"])
    data = run.panel[["id", "t", "sick"]].merge(run.people[["id", "age"]])
    leaves = dropout * (0.2 + data.sick) > np.random.default_rng(seed).random(len(data))
    return pb.fit(pb.Model(PANEL.format(*"??????", "")), data[leaves.groupby(data.id).cumsum() - leaves == 0])


def skewed(seed):
    text = "x ~ Gamma({}, {})\ny ~ LogNormal({} + {}*x, {})\nrare ~ Bernoulli(expit({} + {}*x))"
    data = pb.Model(text.format(2, 1, 0, 0.3, 1, -4, 0.3)).simulate(n=500, seed=seed).people
    return pb.fit(pb.Model(text.format(*"???????")), data)


def censored(seed):
    text = "x ~ Normal({}, {})\ntime ~ Weibull({}, exp({}*x))\n"
    data = pb.Model(text.format(0, 1, 1.5, 0.5) + "end ~ Exponential(0.7*exp(x/2))").simulate(n=500, seed=seed).people
    data = data.assign(time=np.minimum(data.time, data.end), lost=data.end < data.time)
    return pb.fit(pb.Model(text.format(*"????")), data, censored={"time": "lost"})


def epidemic(seed):
    """With ten cases at the start, someone is always infected, so there is something to fit."""
    text = 's[0] = "I" if id < 10 else "S"\ns: S -> I with probability {}*mean(s[t-1] == "I")\n'
    text += "s: I -> R with probability {}"
    run = pb.Model(text.format(0.6, 0.2)).simulate(n=300, steps=15, seed=seed, record=["s"])
    return pb.fit(pb.Model(text.format(*"??")), run)


RIGHT = {
    "a panel": panel,
    "a panel with informative dropout": lambda seed: panel(seed, dropout=0.3),
    "skewed and rare outcomes": skewed,
    "times with dependent censoring": censored,
    "an epidemic": epidemic,
}
WRONG = {
    "a trend of 0.2 a step left out": lambda seed: panel(seed, " + 0.2*t"),
    "a square of 0.3 left out": lambda seed: panel(seed, " + 0.3*age**2"),
}


def checked(people):
    fitted, seeds = panel(1, people=people), itertools.count()
    return (lambda: fitted.check(seed=next(seeds)),)


def named(fitted, count):
    return 100 * np.mean([bool(fitted(seed).check(seed=seed).missed) for seed in range(count)])


def rows(count=300):
    yield from at_two_sizes("fit levels and a spline, {} rows", 20_000, short_terms, against="statsmodels", budget=1)
    yield from at_two_sizes("`check`, {} people for 6 steps", 2_000, checked, budget=1)
    for what, fitted in RIGHT.items():
        yield Row(f"`check` names a right model: {what}", named(fitted, count), target="under 1%", unit="%")
    for what, fitted in WRONG.items():
        yield Row(f"`check` names a wrong model: {what}", named(fitted, count // 5), unit="%")
