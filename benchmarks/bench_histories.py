"""A run's histories and copies beside NumPy and pandas, and the work on a model's text."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import paribus as pb

from .harness import at_two_sizes

STEPS = 100
MODEL = pb.Model("""
age ~ Uniform(20, 80)
state[0] = "well"
state: well -> ill with probability age / 3000
state: ill -> well with probability 0.1
""")


def rows():
    with tempfile.TemporaryDirectory() as folder:
        tables = {"`panel`": panel, "`wide`": wide, "`events`": events, "`spells`": spells}
        tables["`write`"] = partial(written, Path(folder) / "panel.parquet")
        tables["`start`, `advance` to half-way, four `copy`s and `finish`"] = futures
        for name, jobs in tables.items():
            yield from at_two_sizes(name + ", {} people", 20_000, jobs, target="1x", budget=1)
    for name, job in TEXTS.items():
        yield from at_two_sizes(name + ", {} variables", 50, lambda n, job=job: (partial(job, chain(n)),), budget=0.5)


def steps_by_hand(rng, age, ill, steps=STEPS):
    risk = age / 3000
    for _ in range(steps):
        ill = ill ^ (rng.random(len(ill)) < np.where(ill, 0.1, risk))
        yield ill


def history_by_hand(n):
    """Ages, and each step's column of who is ill."""
    rng = np.random.default_rng(1)
    age, start = rng.uniform(20, 80, n), np.zeros(n, bool)
    return age, np.array([start, *steps_by_hand(rng, age, start)])


def as_states(ill):
    return pd.Categorical.from_codes(ill.view(np.int8), ["well", "ill"], validate=False)


def panel_by_hand(n):
    who, when = np.repeat(np.arange(n), STEPS + 1), np.tile(np.arange(STEPS + 1), n)
    return pd.DataFrame({"id": who, "t": when, "state": as_states(history_by_hand(n)[1].T.ravel())}, copy=False)


def changes_by_hand(n):
    age, ill = history_by_hand(n)
    when, who = np.divmod(np.flatnonzero(ill[1:] != ill[:-1]), n)
    order = np.argsort(who, kind="stable")
    return age, who[order], when[order] + 1, ill[when + 1, who][order]


def run(n, **options):
    return MODEL.simulate(n=n, steps=STEPS, seed=1, **options)


def panel(n):
    return lambda: run(n, record="state").panel, partial(panel_by_hand, n)


def wide(n):
    def by_hand():
        columns = {f"state_{t}": as_states(ill) for t, ill in enumerate(history_by_hand(n)[1])}
        return pd.DataFrame({"id": np.arange(n), **columns}, copy=False)

    return lambda: run(n, record="state").wide(), by_hand


def events(n):
    def by_hand():
        _, who, when, ill = changes_by_hand(n)
        return pd.DataFrame({"id": who, "t": when, "origin": as_states(~ill), "destination": as_states(ill)})

    return lambda: run(n).events(), by_hand


def spells(n):
    def by_hand():
        age, who, when, ill = changes_by_hand(n)
        moments = who * (STEPS + 1) + when
        starts = np.sort(np.r_[np.arange(n) * (STEPS + 1), moments[~ill & (when < STEPS)]], kind="stable")
        who, start = np.divmod(starts, STEPS + 1)
        onsets = np.append(moments[ill], n * (STEPS + 1))
        until = onsets[np.searchsorted(onsets, starts)] - who * (STEPS + 1)
        columns = {"start": start, "stop": np.minimum(until, STEPS), "event": until <= STEPS}
        return pd.DataFrame({"id": who, **columns, "age": age[who]})

    return lambda: run(n).spells("ill"), by_hand


def written(path, n):
    return lambda: run(n).write(path, variables="state"), lambda: panel_by_hand(n).to_parquet(path)


def futures(n):
    def ours():
        past = MODEL.start(n=n, steps=STEPS, seed=1).advance(STEPS // 2)
        return [past.copy(number).finish().people for number in range(1, 5)]

    def by_hand():
        rng = np.random.default_rng(1)
        age = rng.uniform(20, 80, n)
        *_, past = steps_by_hand(rng, age, np.zeros(n, bool), STEPS // 2)
        ends = [list(steps_by_hand(rng, age, past, STEPS // 2))[-1] for _ in range(4)]
        return [pd.DataFrame({"age": age, "state": as_states(ill)}) for ill in ends]

    return ours, by_hand


def chain(variables):
    lines = (f"x{i}[t] ~ Normal(0.5*x{i}[t-1] + 0.2*x{i // 2}[t], 1)\nx{i}[0] = 0" for i in range(1, variables))
    return pb.Model("\n".join(["x0[t] ~ Normal(0, 1)", *lines]))


TEXTS = {
    "`Model`": lambda model: pb.Model(str(model)),
    "`do`": lambda model: model.do("x3[t] = x3[t] + 1 where t > 5"),
    "`+`": lambda model: model + "outcome y = x3[t]",
    "`Model` and a first `simulate` of 100 people": lambda model: pb.Model(str(model)).simulate(n=100, steps=9, seed=1),
    "`equations`": lambda model: model.equations(),
    "`unroll(10)`": lambda model: model.unroll(10),
    "`from_dag`": lambda model: pb.Model.from_dag(
        "\n".join(f"x{i // 2} -> x{i} [beta=0.5]" for i in range(1, len(model.system.variables)))
    ),
}
