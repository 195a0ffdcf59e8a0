"""Each kind of contact, and each way of reading other people, in a small model beside NumPy."""

from functools import partial

import numpy as np
from scipy.sparse import csr_array

import paribus as pb

from . import numpy_baselines as by_hand
from .harness import at_two_sizes
from .numpy_baselines import expit

STEPS = 50
SIR = """
state[0] ~ Categorical(S=0.99, I=0.01)
state: I -> R with probability 0.1
outcome result = state[t] != "S"
ill[t] = state[t] == "I"
"""


def epidemic(rng, n, hazard):
    """`hazard(ill)` gives everyone's, from a column of truths."""
    state = (rng.random(n) < 0.01).astype(np.int8)
    for _ in range(STEPS):
        ill = state == 1
        force = hazard(ill)
        exposed = np.flatnonzero((state == 0) & (force > 0))
        state[exposed[rng.standard_exponential(len(exposed)) < force[exposed]]] = 1
        ill = np.flatnonzero(ill)
        state[ill[rng.random(len(ill)) < 0.1]] = 2
    return np.mean(state != 0)


def on_edges(rng, n, a, b, weights=0.03):
    weights = np.broadcast_to(weights, len(a))
    matrix = csr_array((np.r_[weights, weights], (np.r_[a, b], np.r_[b, a])), shape=(n, n))

    def hazard(ill):
        rows = matrix[np.flatnonzero(ill)]
        return np.bincount(rows.indices, rows.data, n)

    return epidemic(rng, n, hazard)


def random_graph(n, rng):
    return on_edges(rng, n, *rng.integers(0, n, (2, 5 * n)))


def small_world(n, rng):
    a = np.repeat(np.arange(n), 5)
    b = (a + np.tile(np.arange(1, 6), n)) % n
    moved = np.flatnonzero(rng.random(len(a)) < 0.1)
    b[moved] = rng.integers(0, n, len(moved))
    return on_edges(rng, n, a, b)


def scale_free(n, rng):
    """Each edge copies an end of an earlier one, and the copies are followed back in rounds."""
    a = np.repeat(np.arange(n), 5)
    end = (rng.random(len(a)) * 10 * a).astype(int)
    while len(copies := np.flatnonzero(end & 1)):
        end[copies] = end[end[copies] >> 1]
    return on_edges(rng, n, a, a[end >> 1])


def mixing(n, rng):
    def hazard(ill):
        return 0.03 * np.bincount(rng.integers(0, n, 10 * np.count_nonzero(ill)), minlength=n)

    return epidemic(rng, n, hazard)


def weighted(n, rng, contacts):
    edges = contacts["friends"]
    return on_edges(rng, n, edges.source.to_numpy(), edges.target.to_numpy(), 0.06 * edges.weight.to_numpy())


def alike(n, rng, contacts):
    age, (a, b) = rng.uniform(0, 90, n), contacts["friends"].to_numpy(int).T[:2]
    return on_edges(rng, n, a, b, 0.1 * np.exp(-np.abs(age[a] - age[b]) / 20))


def homes_and_work(n, rng):
    home, work = rng.permutation(n) // 3, rng.permutation(n) // 20

    def hazard(ill):
        ill = np.flatnonzero(ill)
        return (0.1 * np.bincount(home[ill], minlength=n // 3 + 1))[home] + (
            0.01 * np.bincount(work[ill], minlength=n // 20 + 1)
        )[work]

    return epidemic(rng, n, hazard)


def moving_groups(n, rng):
    def hazard(ill):
        place = rng.integers(0, n // 10, n)
        return 0.03 * np.bincount(place[ill], minlength=n // 10)[place]

    return epidemic(rng, n, hazard)


def oldest_first(n, rng):
    order, treated = np.argsort(-rng.uniform(0, 90, n)), np.zeros(n, bool)
    for _ in range(STEPS):
        treated[order[~treated[order]][: n // 100]] = True
    return treated.mean()


def sickest_first(n, rng):
    severity, treated = rng.standard_normal(n), np.zeros(n, bool)
    for _ in range(STEPS):
        severity = 0.9 * severity + 0.4 * rng.standard_normal(n)
        waiting = np.flatnonzero(~treated)
        treated[waiting[np.argpartition(-severity[waiting], n // 100)[: n // 100]]] = True
    return treated.mean()


def propensity(n, rng):
    design, beta = np.c_[np.ones(n), rng.standard_normal((n, 2))], np.zeros(3)
    for _ in range(STEPS):
        y, step = rng.random(n) < expit(design[:, 1] - 1), 1
        while np.abs(step).max() > 1e-8:
            p = expit(design @ beta)
            beta = beta + (step := np.linalg.solve(design.T * (p * (1 - p)) @ design, design.T @ (y - p)))
    return expit(design @ beta).mean()


def life_table(n, rng, inputs):
    table, dead = inputs["mortality"], np.zeros(n, bool)
    age, sex = rng.integers(0, 41, n), rng.integers(0, 2, n)
    for t in range(1, STEPS + 1):
        dead |= rng.random(n) < table[age + t, sex]
    return dead.mean()


def long_lags(n, rng):
    x = [rng.standard_normal(n)]
    for t in range(1, STEPS + 1):
        x.append(0.5 * x[-1] + 0.3 * x[max(t - 7, 0)] + 0.1 + rng.standard_normal(n))
    return x[-1].mean()


def windows(n, rng):
    x = rng.standard_normal((STEPS + 1, n))
    recent, count, found = np.zeros(n), np.zeros(n, int), np.zeros(n, bool)
    for t in range(STEPS + 1):
        recent += x[t] - (x[t - 7] if t >= 7 else 0)
        count += (x[t] > 1).view(np.int8) - (x[t - 28] > 1 if t >= 28 else 0)
        found |= (recent > 6) & (count > 6)
    return found.mean()


def own_lags(n, rng):
    x, delay, rows = np.empty((STEPS + 1, n)), rng.integers(1, 15, n), np.arange(n)
    for t in range(STEPS + 1):
        x[t] = 0.5 * np.where(t >= delay, x[np.maximum(t - delay, 0), rows], 1) + rng.standard_normal(n)
    return x[-1].mean()


def largest_in_group(n, rng):
    home, x = np.arange(n) // 4, rng.standard_normal(n)
    for _ in range(STEPS):
        x = 0.5 * np.maximum.reduceat(x, np.arange(0, n, 4))[home] + rng.standard_normal(n)
    return x.mean()


def weighted_edges(n):
    edges = by_hand.random_edges(n)
    return {"contacts": {"friends": edges.assign(weight=np.random.default_rng(2).random(len(edges)))}}


def mortality(n):
    return {"inputs": {"mortality": 1e-4 * np.exp(0.08 * np.arange(100))[:, None] * [1, 1.5]}}


def spreading(layers, force):
    return f"{SIR}{layers}\nstate: S -> I at rate {force}"


def on_layer(layer):
    return spreading(f"contacts friends = {layer}", "0.03 * count(ill[t-1], over=friends)")


QUEUE = """
treated[0] = False
treated[t] = treated[t-1] or rank(-{}, among=not treated[t-1]) <= n/100
outcome result = treated[t]
"""
MODELS = {
    "`RandomGraph`": (on_layer("RandomGraph(degree=10)"), random_graph),
    "`SmallWorld`": (on_layer("SmallWorld(degree=10)"), small_world),
    "`ScaleFree`": (on_layer("ScaleFree(degree=10)"), scale_free),
    "`RandomMixing`": (on_layer("RandomMixing(contacts=10)"), mixing),
    "weighted edges": (
        spreading("contacts friends = Given()", "0.06 * sum(edge.weight * ill[t-1], over=friends)"),
        weighted,
        weighted_edges,
    ),
    "contacts weighed by `self`": (
        spreading(
            "contacts friends = Given()\nage ~ Uniform(0, 90)",
            "0.1 * sum(ill[t-1] * exp(-abs(age - self.age) / 20), over=friends)",
        ),
        alike,
        weighted_edges,
    ),
    "random homes and workplaces": (
        spreading(
            "contacts home = Groups(size=3)\ncontacts work = Groups(size=20)",
            "0.1 * count(ill[t-1], over=home) + 0.01 * count(ill[t-1], over=work)",
        ),
        homes_and_work,
    ),
    "new groups at every step": (
        on_layer("Groups(by=place[t])") + "\nplace[t] ~ DiscreteUniform(1, n/10)",
        moving_groups,
    ),
    "the largest in each group": (
        "contacts home = Groups(by=id // 4)\nx[0] ~ Normal(0, 1)\nx[t] ~ Normal(0.5 * max(x[t-1], per=home), 1)\n"
        "outcome result = x[t]",
        largest_in_group,
    ),
    "a queue by age": ("age ~ Uniform(0, 90)" + QUEUE.format("age"), oldest_first),
    "a queue by a changing value": (
        "severity[0] ~ Normal(0, 1)\nseverity[t] ~ Normal(0.9 * severity[t-1], 0.4)" + QUEUE.format("severity[t]"),
        sickest_first,
    ),
    "`logistic_fit` at every step": (
        "a ~ Normal(0, 1)\nb ~ Normal(0, 1)\ny[t] ~ Bernoulli(expit(a - 1))\np[t] = logistic_fit(y[t], a, b)\n"
        "outcome result = p[t]",
        propensity,
    ),
    "a life table": (
        'given mortality[age, sex]\nborn ~ DiscreteUniform(0, 40)\nmale ~ Bernoulli(0.5)\nlife[0] = "alive"\n'
        'life: alive -> dead with probability mortality[born + t, male]\noutcome result = life[t] == "dead"',
        life_table,
        mortality,
    ),
    "a lag of seven steps": (
        "x[0] ~ Normal(0, 1)\nx[t] ~ Normal(0.5*x[t-1] + 0.3*x[t-7] + 0.1, 1)\noutcome result = x[t]",
        long_lags,
    ),
    "windows of 7 and 28 steps": (
        "x[t] ~ Normal(0, 1)\noutcome result = ever(total(x[t], last=7) > 6 and total(x[t] > 1, last=28) > 6)",
        windows,
    ),
    "a lag of one's own": (
        "delay ~ DiscreteUniform(1, 14)\nx[t] ~ Normal(0.5 * lag(x[t], delay, before=1), 1)\noutcome result = x[t]",
        own_lags,
    ),
}


def jobs(name, n):
    text, baseline, *extra = MODELS[name]
    given, model = extra[0](n) if extra else {}, pb.Model(text)

    def ours():
        return model.simulate(n=n, steps=STEPS, seed=1, **given).outcomes["result"].iloc[0]

    def theirs():
        return baseline(n, np.random.default_rng(1), **given)

    assert abs(ours() - theirs()) < 0.05, f"the baseline of {name} is not the same model"
    return ours, theirs


def rows():
    for name in MODELS:
        yield from at_two_sizes(name + ", {} people", 30_000, partial(jobs, name), target="1x", budget=1)
