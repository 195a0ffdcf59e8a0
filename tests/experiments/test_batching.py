import numpy as np
import pandas as pd
import pytest

import paribus as pb
from paribus.experiments import batching, workers

MODEL = pb.Model("""
param steps = 3
param cut = 0
param strength = 1
param drift = 0
given age
contacts home = Groups(size=4)
walk[0] ~ Normal(0, 1)
walk[t] ~ Normal(walk[t-1] + drift, 1)
risk ~ Gamma(2, age / 50)
arm ~ Categorical(a=0.5, b=0.5)
treated = risk > cut and arm == "a"
ill ~ Bernoulli(0.5 - 0.2*strength*treated)
outcome exposure = mean(risk * ill, over=home, default=0) + walk[t]
outcome spread = max(risk, among=treated, default=0)
outcome untouched = mean(age)
""")
PEOPLE = pd.DataFrame({"id": np.arange(600) * 7, "age": np.linspace(20, 80, 600)})
LINES = ["", "risk = risk + 1 where age > 50", "treated ~ Bernoulli(0.3)", 'arm = "b"', "strength = 2", "ill = 0"]


def runs_of(monkeypatch, widest, **design):
    joined, join = [], batching.joined
    monkeypatch.setattr(batching, "WIDEST", widest)
    monkeypatch.setattr(batching, "_WORTH_PLANNING", 1)
    monkeypatch.setattr(batching, "joined", lambda *given, **more: joined.append(join(*given, **more)) or joined[-1])
    with pb.Runner(MODEL, ["ill", "exposure", "spread", "untouched"], population=PEOPLE, seed=1) as runner:
        return runner.run(**design).to_frame(), any(joined)


@pytest.mark.parametrize(
    ("params", "lines", "are_joined"),
    [
        ({"cut": (0, 3)}, None, True),
        ({}, LINES, True),
        ({"cut": (0, 3), "strength": (-1, 1)}, LINES[1:3], True),
        ({"strength": (0, 2.6)}, None, True),  # a few of these fail
        ({"drift": (0, 1)}, None, False),
        ({}, ["contacts home = Groups(size=2)", "", "walk[t] = 0"], None),
    ],
)
def test_joined_runs_have_the_bits_and_errors_of_runs_alone(monkeypatch, params, lines, are_joined):
    rng = np.random.default_rng(1)
    design = {
        "params": {name: rng.uniform(*ends, 100) for name, ends in params.items()},
        "replicates": np.append(np.arange(60) % 12, rng.integers(30, 33, 40)),
        "do": lines and np.resize(np.repeat(lines, 12), 100),
    }
    alone, _ = runs_of(monkeypatch, 1, **design)
    together, joined = runs_of(monkeypatch, 6, **design)
    assert are_joined in (joined, None)
    pd.testing.assert_frame_equal(together, alone, check_exact=True)


def test_many_interventions_are_planned_once_for_each_band(monkeypatch):
    planned, join = [], batching.joined
    monkeypatch.setattr(
        batching, "joined", lambda *given, **more: planned.append(len(given[0])) or join(*given, **more)
    )
    monkeypatch.setattr(batching, "WIDEST", 4)
    monkeypatch.setattr(workers, "PIECE_SECONDS", 1e3)
    model, lines = pb.Model("param a = 0\ny ~ Normal(a, 1)"), [f"a = {level}" for level in range(12)]
    result = pb.compare(model, "y", lines, baseline=lines[0], replicates=400, n=1000, seed=1)
    assert planned == [4, 4, 4]
    assert result.to_frame()["estimate"].tolist() == pytest.approx(range(12))


def test_a_reused_batch_keeps_nothing_of_its_last_runs():
    model = pb.example("sir")
    with pb.Runner(model, series="prevalence", n=100, steps=20, seed=1) as runner:
        first, _, again, _ = (
            runner.run({"beta": beta}, numbers) for beta, numbers in [(0.05, [0, 1]), (1, [2, 3])] * 2
        )
    alone = model.simulate(n=100, steps=20, seed=1, params={"beta": 0.05}, replicates=2).series["prevalence"]
    assert again.series["prevalence"].ravel().tolist() == first.series["prevalence"].ravel().tolist() == alone.tolist()
