"""A run's tables, its settings, and how it stops."""

import _thread
import pickle
import threading

import numpy as np
import pandas as pd
import pytest

import paribus as pb

SIR = pb.example("sir")


def test_the_tables_of_a_run():
    run = SIR.simulate(n=50, steps=3, seed=1, record=["state"])
    assert list(run.people) == ["id", "vaccinated", "sick_friends", "state", "infected"]
    assert list(run.series) == ["replicate", "t", "state_S", "state_I", "state_R", "prevalence"]
    assert list(run.outcomes) == ["replicate", "infected", "peak_prevalence"]
    assert list(run.panel) == ["id", "t", "state"]
    counts = pd.crosstab(run.panel.t, run.panel.state, dropna=False)
    assert (run.series[["state_S", "state_I", "state_R"]].to_numpy() == counts.to_numpy()).all()
    assert run.outcomes.infected[0] == run.people.infected.mean()
    assert pickle.loads(pickle.dumps(run)).people.equals(run.people)


def test_several_replicates_keep_people_only_on_request():
    with pytest.raises(pb.ModelError, match="people=True"):
        _ = SIR.simulate(n=5, steps=1, replicates=2).people
    assert list(SIR.simulate(n=2, steps=1, replicates=2, people=True).people.replicate) == [0, 0, 1, 1]


def test_each_replicate_can_have_its_own_parameters():
    outcomes = SIR.simulate(n=2000, seed=1, params=pd.DataFrame({"beta": [0, 0.1, 0]})).outcomes
    assert list(outcomes.infected > 0.9) == [False, True, False]


def test_changing_a_table_changes_nothing_else():
    people = pd.DataFrame({"id": [3, 4], "age": [1.0, 2.0]})
    run = pb.Model("given age\nsame = age\nagain = age").simulate(population=people)
    run.people.loc[0, ["id", "age", "same"]] = [7, 8, 9]
    assert run.people.iloc[0].tolist() == [7, 8, 9, 1]
    assert people.iloc[0].tolist() == [3, 1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n": 0}, "`n` must be a whole number"),
        ({"n": 1e12}, "`n` must be a whole number"),
        ({"n": 2e9, "replicates": 1000, "people": True}, "GB of memory"),
        ({"steps": 2.5}, "`steps` must be a whole number"),
        ({"replicates": 10**9}, "`replicates` must be"),
        ({"seed": -1}, "`seed` must be"),
        ({"params": {"bta": 1}}, "Did you mean `beta`"),
        ({"params": {"vaccinated": 1}}, "intervention"),
        ({"params": {"beta": float("nan")}}, "finite number"),
        ({"params": {"beta": [0.1, 0.2]}, "replicates": 3}, "2 values, for 3 replicates"),
        ({"contacts": {"frends": []}}, "Did you mean `friends`"),
        ({"record": ["stat"]}, "Did you mean `state`"),
    ],
)
def test_a_bad_setting_is_refused(options, message):
    with pytest.raises(pb.ModelError, match=message):
        SIR.simulate(**options)


@pytest.mark.parametrize("threads", [1, 2])
def test_a_failure_names_the_same_step_person_and_replicate_on_any_threads(threads):
    model = pb.Model(
        "m[t] = mean(x[t-1])\nx[0] = 0\nx[t] ~ Bernoulli(0*m[t] + 2*(replicate > 1 and t == 3 and id > 39998))"
    )
    for replicates in ([5], 6):
        with pytest.raises(
            pb.ModelError, match=r"it is 2 \(at step 3, for the person with id 39999(, in replicate 2)?\)"
        ):
            model.simulate(n=40_000, steps=5, replicates=replicates, threads=threads)


@pytest.mark.parametrize("replicates", [1, 4])
def test_ctrl_c_stops_every_thread(replicates):
    model, before = pb.Model("x[t] ~ Normal(0, 1)\nm[t] = mean(x[t])"), threading.active_count()
    pressed = []

    def press_once(_):
        if not pressed:
            pressed.append(_thread.interrupt_main())

    with pytest.raises(KeyboardInterrupt):
        model.simulate(n=100_000, steps=1_000_000, replicates=replicates, threads=2, progress=press_once)
    assert threading.active_count() == before


def test_progress_rises_to_one():
    shares = []
    SIR.simulate(n=30_000, steps=5, replicates=5, progress=shares.append)
    assert shares == sorted(shares)
    assert shares[-1] == 1


def test_a_paused_run_shows_its_people_and_can_be_resumed():
    whole = SIR.simulate(n=300, steps=10, seed=1, record="state")
    paused = SIR.start(n=300, steps=10, seed=1)
    for t in (0, 1, 5, 10):
        paused.advance(t - paused.t)
        assert list(paused.people.state) == list(whole.panel.state[whole.panel.t == t])
        assert paused.series.equals(whole.series[: t + 1])
    assert paused.advance(99).t == 10
    assert paused.finish().people.equals(whole.people)


def test_people_carry_the_baseline_values_of_their_whole_population():
    model = pb.Model("param a = 2\nshock ~ Normal(a, 1, per=population)\nx = shock + id\nm = mean(x)")
    run = model.simulate(n=3, replicates=2, people=True, seed=1)
    assert list(run.people) == ["replicate", "id", "shock", "x", "m"]
    assert run.people.shock.nunique() == 2
    assert run.people.m.to_numpy() == pytest.approx(run.people.shock + 1)
    assert list(run.outcomes) == ["replicate"]


@pytest.mark.parametrize("steps", [126, 127, 32_766, 32_767])
def test_a_dwell_ends_on_its_step_wherever_the_run_does(steps):
    model = pb.Model('s[0] = "a"\ns: a -> b after steps - 1 + id**9\noutcome left = first(s[t] == "b")')
    left = model.simulate(n=4, steps=steps, seed=1).people["left"]
    np.testing.assert_array_equal(left, [steps - 1, steps, np.nan, np.nan])


@pytest.mark.parametrize(("factor", "shown"), [("-0.5", "-0.5"), ("missing", "missing")])
def test_a_bad_hazard_for_each_contact_stops_the_run(factor, shown):
    text = f"""
        contacts pair = Groups(by=id // 2)
        s[0] = "I" if id == 70 else "S"
        s: S -> I at rate ({factor} if id == 71 else 0.5) * count(s[t-1] == "I", over=pair)
    """
    with pytest.raises(pb.ModelError, match=rf"it is {shown} \(at step 1, for the person with id 71\)"):
        pb.Model(text).simulate(n=100, steps=3, seed=1)
