import numpy as np
import pandas as pd
import pytest
from generated import Generator, networks, population
from pandas.testing import assert_frame_equal
from support import SIGMAS

import paribus as pb

PEOPLE = population(60)


def untargeted(generator):
    line = generator.intervention().partition(" where ")[0]
    return line if ":" in line else line.replace("[0]", "[t]")


@pytest.mark.parametrize("seed", range(18))
def test_sharing_a_start_changes_no_value(seed):
    generator = Generator(seed, random_layers=True)
    model = pb.Model(generator.text)
    lines = [f"{untargeted(generator)} where t > {3 + k}" for k in range(3)]
    options = {
        "population": PEOPLE,
        "contacts": networks(PEOPLE),
        "steps": 9,
        "seed": seed,
        "replicates": 2,
        "people": True,
    }
    together = pb.scenarios(model, dict(enumerate(["", *lines])), **options)
    for run, line in zip(together.values(), ["", *lines], strict=True):
        alone = model.do(line).simulate(**options)
        for table in ("people", "series", "outcomes"):
            assert_frame_equal(getattr(run, table), getattr(alone, table), check_exact=True, check_like=True)


@pytest.mark.parametrize(
    ("where", "shared"),
    [
        ("t >= 30", 29),
        ("t > 30", 30),
        ("20 <= t < 40", 19),
        ("t == day + 1", 12),
        ("t > 9 or t == 7", 6),
        ("t < 30", 0),
        ("id > 5", 0),
    ],
)
def test_the_steps_before_an_intervention_can_apply_are_shared(where, shared):
    model = pb.example("sir") + "param day = 12"
    runs = pb.scenarios(model, {"a": "", "b": f"state[t] = 'R' where {where}"}, n=200, seed=1)
    assert runs.shared_steps == {"a": 0, "b": shared}


def test_shared_steps_are_computed_once():
    steps = []
    model = pb.Model("param k = 1\nx[t] = seen(t) * k", functions={"seen": lambda t: steps.append(t) or t})
    runs = pb.scenarios(model, ["", "k = 2 where t >= 8", "k = 3 where t >= 5"], steps=10)
    assert np.bincount(steps).tolist() == [1] * 5 + [2] * 3 + [3] * 3
    assert runs.to_frame("series").groupby("scenario", sort=False).x.last().tolist() == [10, 20, 30]
    assert len(runs.plot(variable="x").lines) == 3


@pytest.mark.parametrize("closure", ["contacts pupils = None where t >= 30", "school_open[t] = False where t >= 30"])
def test_closing_schools_from_step_30_changes_nothing_before_it(closure):
    options = {"population": pb.county(20_000, seed=1), "steps": 90, "seed": 1, "record": "state"}
    model = pb.example("county_flu")
    opened, closed = model.simulate(**options), model.do(closure).simulate(**options)
    assert_frame_equal(opened.panel[opened.panel.t < 30], closed.panel[closed.panel.t < 30])
    assert closed.outcomes.infected[0] < opened.outcomes.infected[0] - 0.02


def test_nobody_is_infected_at_school_or_work_at_a_weekend():
    options = {
        "population": pb.county(10_000, seed=1),
        "params": {"home_rate": 0, "community_rate": 0, "school_rate": 2},
    }
    series = pb.example("county_flu").simulate(steps=40, seed=1, **options).series
    new = -series.state_S.diff()
    assert new[series.t % 7 >= 5].sum() == 0 < new.sum()


def test_rings_reach_only_those_who_met_a_case():
    runs = pb.scenarios(
        pb.example("ring"), ["", "ring_vaccination = True", "tracing = True"], n=2000, seed=1, replicates=6
    )
    infected = runs.to_frame().groupby("scenario", sort=False).infected.mean()
    assert (infected.iloc[1:] < infected.iloc[0] / 2).all()
    model = pb.example("ring").do("ring_vaccination = True\nstate[0] = 'D' if id == 0 else 'S'") + (
        "outcome near = id == 0 or any(id == 0, over=home) or ever(t == 1 and any(id == 0, over=casual[t-1]))"
    )
    people = model.simulate(n=500, steps=6, seed=1, params={"reached": 1}).people
    assert people.vaccinated[1:].equals(people.near[1:])


def test_a_hundred_doses_a_day_go_to_the_oldest():
    run = pb.example("rollout").do("state[0] = 'S'").simulate(n=1050, steps=12, seed=1, record=["queue", "age"])
    assert list(run.series.queue_dosed) == [*range(0, 1001, 100), 1050, 1050]
    day_three = run.panel[run.panel.t == 3]
    assert set(day_three.id[day_three.queue == "dosed"]) == set(day_three.nlargest(300, "age").id)


def test_a_cluster_trial_randomises_whole_villages_and_shows_herd_protection():
    people = pb.example("cluster_trial").simulate(n=20_000, seed=1).people
    assert (people.groupby("cluster").offered.nunique() == 1).all()
    assert not people.vaccinated[people.offered == 0].any()
    effect = pb.effect(
        pb.example("cluster_trial"), "infected", "offered = 1", "offered = 0", n=2000, replicates=10, seed=1
    )
    assert effect.interval()[1] < 0


def test_deaths_follow_the_life_table_and_births_the_mothers():
    table = pd.DataFrame([(a, s, 0.002 * a * (1 + (s == "male"))) for a in range(111) for s in ("female", "male")])
    inputs = {"mortality": table.set_axis(["age", "sex", "q"], axis=1)}
    run = pb.example("life_course").simulate(steps=15, seed=1, inputs=inputs, record=["age", "sex"])
    then = run.panel[run.panel.t > run.panel.groupby("id").t.transform("min")].eval("age = age - 1")
    risks = {"deaths": 0.002 * then.age * (1 + (then.sex == "male"))}
    risks["births"] = 0.066 * ((then.sex == "female") & then.age.between(15, 44))
    for name, risk in risks.items():
        assert abs(run.series[name].sum() - risk.sum()) < SIGMAS * np.sqrt((risk * (1 - risk)).sum())
    assert run.series.living.iloc[-1] == 10_000 + (run.series.births - run.series.deaths).sum()
