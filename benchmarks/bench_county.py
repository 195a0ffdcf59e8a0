"""Populations at the scale of a county. Set PARIBUS_STARSIM to a Python that has Starsim, to time it too."""

import os
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import paribus as pb

from . import numpy_baselines as by_hand
from .harness import Row, best_times, peak_megabytes

# Starsim's SIR with the examples' geometric recovery. It prints the seconds of `run`, without set-up.
STARSIM = """
import sys, time, numpy as np, starsim as ss
class Geometric(ss.SIR):
    def __init__(self, **keywords):
        super().__init__(**keywords)
        self.u = ss.random()
    def set_progression(self, uids):
        days = 1 + np.floor(np.log1p(-self.u.rvs(uids)) / np.log1p(-0.1))
        self.ti_recovered[uids] = self.ti + days + bool(self.sim.initialized)
class Fixed(ss.Network):
    def step(self):
        pass
def seconds(n, steps, ends):
    if ends is None:
        network = ss.RandomNet(n_contacts=10)
    else:
        network = Fixed(edges=dict(p1=ss.uids(ends[0]), p2=ss.uids(ends[1]), beta=np.ones(ends.shape[1], np.float32)))
    sir = Geometric(name="sir", beta=ss.peryear(-np.log1p(-0.03)), init_prev=ss.bernoulli(0.01))
    sim = ss.Sim(n_agents=n, networks=network, diseases=sir, start=0, dur=steps - 1, dt=1, verbose=0, use_aging=False)
    sim.init()
    start = time.perf_counter()
    sim.run()
    return time.perf_counter() - start
ends = np.load(sys.argv[2]) if sys.argv[2:] else None
seconds(int(sys.argv[1]), 2, ends)
print(seconds(int(sys.argv[1]), 100, ends))
"""


def rows():
    model = pb.example("county_flu")
    for n, seconds, gigabytes in [(1_200_000, 3, 1), (10_000_000, 40, 6)]:
        people, work = pb.county(n, seed=1), f"`county_flu`, {n:,} people, 180 days"
        jobs = [lambda p=people: model.simulate(population=p, seed=1).series, partial(flu_by_hand, people)]
        yield Row(work, *best_times(*jobs[: 2 if n < 5e6 else 1], rounds=2), target=f"under {seconds} s")
        del people, jobs
        code = f"import paribus as pb\npb.example('county_flu').simulate(population=pb.county({n}, seed=1), seed=1)"
        yield Row("the same, peak memory", peak_megabytes(code) / 1024, target=f"under {gigabytes} GB", unit="GB")
    yield from workplaces()
    yield from scenarios()
    yield from beside_starsim()


def flu_by_hand(people):
    rng, n = np.random.default_rng(1), len(people)
    home, school, work = (pd.factorize(people[name])[0] + 1 for name in ("household", "school", "workplace"))
    sizes = [np.bincount(each) for each in (school, work)]
    shares = [np.r_[0, rate / np.maximum(size[1:] - 1, 1)] for rate, size in zip((0.55, 0.3), sizes, strict=True)]
    state, due, history = 2 * (rng.random(n) < 0.001).astype(np.int8), np.full(n, np.inf, np.float32), []
    due[state == 2] = rng.gamma(4, 1, np.count_nonzero(state))
    for t in range(1, 181):
        ill, well = np.flatnonzero(state == 2), np.flatnonzero(state == 0)
        force = 0.1 * len(ill) / n + 0.07 * np.bincount(home[ill], minlength=n + 1)[home[well]]
        for group, share in zip((school, work), shares, strict=True) if t % 7 < 5 else ():
            force += (share * np.bincount(group[ill], minlength=len(share)))[group[well]]
        moving, infected = np.flatnonzero(due <= t), well[rng.standard_exponential(len(well)) < force]
        state[moving] += 1
        state[infected], onsets = 1, moving[state[moving] == 2]
        due[infected] = t - rng.random(len(infected)) + rng.gamma(4, 0.5, len(infected))
        due[onsets] += rng.gamma(4, 1, len(onsets))
        due[moving[state[moving] == 3]] = np.inf
        history.append([np.count_nonzero(state == k) for k in range(4)])
    return history


def workplaces():
    def epidemic(size):
        text = f"""
            contacts work = Groups(by=id % (n/{size}))
            state[0] ~ Categorical(S=0.99, I=0.01)
            state: S -> I at rate 0.3 * mean(state[t-1] == "I", over=work)
            state: I -> R at rate 0.1
            load[t] ~ Uniform(0, 1)
            outcome exposure = total(sum(load[t], over=work))
        """
        return partial(pb.Model(text).simulate, n=500_000, steps=50, seed=1)

    times = best_times(epidemic(50_000), epidemic(10))
    yield Row("workplaces of 50,000, whose sums change at every step", *times, "1x", against="workplaces of 10")


def scenarios():
    model, people = pb.example("county_flu"), pb.county(300_000, seed=1)
    closures = ["", *(f"school_open[t] = False where t >= {day}" for day in (120, 135, 150))]
    times = best_times(
        lambda: pb.scenarios(model, closures, population=people, seed=1),
        lambda: [model.do(each).simulate(population=people, seed=1) for each in closures],
    )
    yield Row("four scenarios that part from day 120 of 180", *times, against="one by one")


def beside_starsim():
    sir = pb.example("sir")
    mixing = pb.Model(str(sir).replace("RandomGraph(degree=10)", "RandomMixing(contacts=10)"))
    edges = by_hand.random_edges(1_000_000)
    ours = best_times(
        lambda: mixing.simulate(n=100_000, seed=1).series,
        lambda: sir.simulate(n=1_000_000, seed=1, contacts={"friends": edges}).series,
    )
    yield Row("`RandomMixing`, 100,000 people", ours[0], starsim(100_000), "10x", against="Starsim")
    yield Row("`sir`, given network, 1,000,000", ours[1], starsim(1_000_000, edges), "30x", against="Starsim")


def starsim(n, edges=None):
    if not (python := os.environ.get("PARIBUS_STARSIM")):
        return None
    with tempfile.TemporaryDirectory() as folder:
        files = [] if edges is None else [Path(folder) / "edges.npy"]
        for path in files:
            np.save(path, edges.to_numpy().T)
        done = subprocess.run([python, "-c", STARSIM, str(n), *files], capture_output=True, text=True, check=True)
    return float(done.stdout.split()[-1])
