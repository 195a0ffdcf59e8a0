"""Five models that the engine was not designed around, each beside NumPy, at its usual size and ten times it."""

from functools import cache, partial

import numpy as np
import pandas as pd

import paribus as pb

from .harness import Row, at_two_sizes, best_times
from .numpy_baselines import expit

STEPS = 100

MACHINES = """
age ~ Uniform(30, 70)
smoking[0] ~ Categorical(never=0.6, current=0.4)
smoking: current -> former with probability 0.03
smoking: former -> current with probability 0.01
sugar[0] = "normal"
sugar: normal -> diabetic with probability expit(-8 + 0.04*age + 0.5*(smoking[t-1] == "current"))
heart[0] = "well"
heart: well -> attack with probability 0.002 * (1 + (sugar[t-1] == "diabetic")) * (1 + (smoking[t-1] == "current"))
heart: attack -> Categorical(dead=0.3, well=0.7) after 2
outcome dead = heart[t] == "dead"
"""


def machines(n, rng):
    age, current = rng.uniform(30, 70, n), rng.random(n) < 0.4
    ever, risks = current.copy(), [expit(-8 + 0.04 * age + shift) for shift in (0, 0.5)]
    diabetic, dead, ends = np.zeros(n, bool), np.zeros(n, bool), np.zeros(n, np.int16)
    for t in range(1, STEPS + 1):
        attacks = (rng.random(n) < 0.002 * (1 + diabetic) * (1 + current)) & (ends < t) & ~dead
        over = np.flatnonzero(ends == t)
        dead[over], ends[attacks] = rng.random(len(over)) < 0.3, t + 2
        diabetic |= rng.random(n) < np.where(current, risks[1], risks[0])
        current ^= ever & (rng.random(n) < np.where(current, 0.03, 0.01))
    return dead.mean()


HAZARDS = """
frailty ~ Gamma(2, 0.5)
age0 ~ Uniform(40, 80)
life[0] = "alive"
life: alive -> cancer at rate frailty * 2e-5 * exp(0.06*(age0 + t/12))
life: alive -> stroke at rate frailty * 1e-5 * exp(0.07*(age0 + t/12)) * (1 + 0.3*cos(2*pi*t/12))
outcome stroke = life[t] == "stroke"
"""


def hazards(n, rng):
    frailty, age, alive, strokes = rng.gamma(2, 0.5, n), rng.uniform(40, 80, n), np.ones(n, bool), 0
    for t in range(1, STEPS + 1):
        cancer = frailty * 2e-5 * np.exp(0.06 * (age + t / 12))
        stroke = frailty * 1e-5 * np.exp(0.07 * (age + t / 12)) * (1 + 0.3 * np.cos(2 * np.pi * t / 12))
        died = np.flatnonzero(alive & (rng.standard_exponential(n) < cancer + stroke))
        alive[died] = False
        strokes += np.count_nonzero(rng.random(len(died)) * (cancer[died] + stroke[died]) < stroke[died])
    return strokes / n


GROUPS = """
contacts town = Groups(by=id % 20)
view[0] ~ Normal(1, 1)
view[t] ~ Normal(0.8*view[t-1] + 0.2*mean(view[t-1], over=town), 0.3)
outcome final = view[t]
"""


def groups(n, rng):
    town, view = np.arange(n) % 20, rng.normal(1, 1, n)
    others = np.bincount(town)[town] - 1
    for _ in range(STEPS):
        view = 0.8 * view + 0.2 * (np.bincount(town, view)[town] - view) / others + 0.3 * rng.standard_normal(n)
    return view.mean()


WIDE = "\n".join(
    ["x0 ~ Normal(0, 1)"]
    + [f"x{i} ~ Normal(0.5*x{i - 1} - 0.2*abs(x{i // 2}) + 0.1*x{i // 3}*(x{i - 1} > 0), 1)" for i in range(1, 200)]
    + ["outcome last = x199"]
)


def wide(n, rng):
    x = [rng.standard_normal(n)]
    for i in range(1, 200):
        x.append(0.5 * x[-1] - 0.2 * np.abs(x[i // 2]) + 0.1 * x[i // 3] * (x[-1] > 0) + rng.standard_normal(n))
    return pd.DataFrame(dict(enumerate(x)), copy=False)[199].mean()


FUNCTION = """
dose[0] ~ Uniform(0, 2)
dose[t] ~ Normal(0.9*dose[t-1] + 0.1, 0.1)
state[0] = "ill"
state: ill -> cured with probability response(dose[t])
outcome cured = state[t] == "cured"
"""


def response(dose):
    return 0.02 * dose * dose / (1 + dose * dose)


def function(n, rng):
    dose, cured = rng.uniform(0, 2, n), np.zeros(n, bool)
    for _ in range(STEPS):
        dose = 0.9 * dose + 0.1 + 0.1 * rng.standard_normal(n)
        cured |= rng.random(n) < response(dose)
    return cured.mean()


MODELS = {
    "three state machines": (MACHINES, machines),
    "hazards that change at every step": (HAZARDS, hazards),
    "twenty dense groups": (GROUPS, groups),
    "200 variables": (WIDE, wide),
    "a user's function": (FUNCTION, function),
}


@cache
def loaded(name):
    return pb.Model(MODELS[name][0], functions={"response": response})


def simulate(name, n):
    model = loaded(name)
    run = model.simulate(n=n, steps=STEPS if model.system.dynamic else 0, seed=1)
    return run.people.iloc[:, -1].mean()


def jobs(name, n):
    ours, theirs = partial(simulate, name, n), lambda: MODELS[name][1](n, np.random.default_rng(1))
    assert n < 500_000 or abs(ours() - theirs()) < 0.01, "the baseline is not the same model"
    return ours, theirs


def rows():
    for name in MODELS:
        yield from at_two_sizes(name + ", {} people", 50_000, partial(jobs, name), target="1x", budget=2)
    (seconds,) = best_times(lambda: pb.Model(WIDE).simulate(n=1, seed=1))
    yield Row("200 variables: reading and planning the text, once", seconds)
