"""Births, arrivals and exits against closed forms."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import paribus as pb

FALSE_ALARM = 1e-6


def assert_mean_is(values, truth, bias=0.0):
    """`bias` is what the length of a step may add."""
    reach = stats.t.isf(FALSE_ALARM / 2, len(values) - 1) * stats.sem(values)
    assert abs(np.mean(values) - truth) < reach + bias


@pytest.mark.parametrize(("b", "d"), [(0.03, 0.01), (0.01, 0.03), (0.02, 0)])
def test_a_population_grows_by_births_less_exits(b, d):
    text = f"param dt = 0.1\nbirth at rate {b}\nleave at rate {d}\noutcome size = count(not took(leave))"
    sizes = pb.Model(text).simulate(n=1000, steps=300, replicates=40, seed=1).outcomes["size"]
    truth = 1000 * np.exp((b - d) * 30)
    assert_mean_is(sizes, truth, bias=truth * 30 * 0.1 * b * abs(b - d) / 2)


def test_arrivals_and_exits_settle_as_a_queue_does():
    model = pb.Model("arrive Poisson(20)\nleave with probability 0.1\noutcome size = count(not took(leave))")
    sizes = model.simulate(n=1, steps=150, replicates=300, seed=1).outcomes["size"]
    assert_mean_is(sizes, 200)
    assert_mean_is((sizes - 200) ** 2, 200)  # Poisson


def test_growth_and_the_age_distribution_follow_a_leslie_matrix():
    fertility, survival = np.array([0, 0.6, 0.8, 0.3]), np.array([0.9, 0.8, 0.5, 0])
    model = pb.Model(
        """
        given fertility[age], survival[age]
        age[0] = 0
        age[birth] = 0
        age[t] = age[t-1] + 1
        birth with probability fertility[age[t-1]]
        leave with probability 1 - survival[age[t-1]]
    """
        + "\n".join(f"outcome aged_{age} = count(age[t] == {age} and not took(leave))" for age in range(4))
    )
    run = model.simulate(n=300, steps=25, replicates=60, seed=1, inputs={"fertility": fertility, "survival": survival})
    leslie = np.vstack([fertility, np.diag(survival)[:3]])
    counts, expected = run.outcomes.drop(columns="replicate").to_numpy(), np.linalg.matrix_power(leslie, 25)[:, 0] * 300
    roots, vectors = np.linalg.eig(leslie)
    stable = vectors[:, roots.real.argmax()].real
    for age in range(4):
        assert_mean_is(counts[:, age], expected[age])
        assert_mean_is(counts[:, age] / counts.sum(axis=1), stable[age] / stable.sum())


def test_an_endemic_infection_leaves_one_in_r0_susceptible():
    model = pb.Model("""
        param dt = 0.1
        state[0] ~ Categorical(S=0.25, I=0.07, R=0.68)
        state[birth] = "S"
        state: S -> I at rate 4 * 0.55 * mean(state[t-1] == "I")
        state: I -> R at rate 0.5
        birth at rate 0.05
        leave at rate 0.05
        outcome susceptible = total(mean(state[t] == "S") * (t > 500)) / 500
    """)
    assert_mean_is(model.simulate(n=4000, steps=1000, replicates=8, seed=1).outcomes.susceptible, 1 / 4, bias=0.004)


def test_saving_mothers_does_nothing_to_any_child():
    model = pb.Model("""
        param steps = 30
        treated = 0
        infected = 0
        infected[birth] ~ Bernoulli(0.3)
        birth at rate 0.05
        leave at rate 0.05 * (1 - 0.9*treated) * is_missing(parent)
    """)
    control, treated = (
        each.simulate(n=2000, seed=1).people.set_index("id") for each in (model, model.do("treated = 1"))
    )
    children = control[control.entered > 0]
    assert len(treated) > 1.2 * len(control)
    columns = ["parent", "infected"]
    pd.testing.assert_frame_equal(treated.loc[children.index, columns], children[columns])
    assert stats.binomtest(children.infected.sum(), len(children), 0.3).pvalue > FALSE_ALARM


def test_a_child_born_later_is_the_same_person():
    model = pb.Model(
        "param steps = 9\nparam due = 2\nheight ~ Normal(0, 1)\nbirth when t == due and is_missing(parent)"
    )
    early, late = (model.simulate(n=50, seed=1, params={"due": due}).people.set_index("id") for due in (2, 7))
    assert sorted(set(late.entered)) == [0, 7]
    pd.testing.assert_frame_equal(early.drop(columns="entered"), late.drop(columns="entered"))


def test_litters_and_their_ids():
    run = pb.Model("birth Poisson(3) when t == 1\nbrood[t] = count(took(birth))").simulate(n=4000, steps=2, seed=1)
    litters = run.people.parent.value_counts().reindex(range(4000), fill_value=0)
    assert_mean_is(litters, 3)
    assert_mean_is((litters - 3) ** 2, 3)
    assert run.people.id.is_unique


def test_outcomes_are_read_at_the_last_step_and_averaged_over_all_who_lived():
    model = pb.Model("""
        age[0] = id
        age[arrival] = 0
        age[t] = age[t-1] + 1
        leave when age[t] >= 3
        arrive t == 2
        here[t] = count(True)
        here_before[t] = count(age[t-1] >= 0)
        outcome last_age = age[t]
        outcome steps_seen = total(age[t] >= 0)
        outcome oldest = max(last_age)
        outcome at_the_end = count(True)
    """)
    run = model.simulate(n=3, steps=4, seed=1)
    assert run.people[["entered", "last_age", "steps_seen"]].to_numpy().tolist() == [
        [0, 3, 4],
        [0, 3, 3],
        [0, 3, 2],
        [2, 2, 3],
    ]
    assert run.people.left.tolist()[:3] == [3, 2, 1]
    assert run.series.here.tolist() == [3, 3, 3, 2, 1]
    assert run.series.here_before.tolist()[1:] == [3, 2, 2, 1]
    assert run.outcomes.iloc[0].tolist()[1:] == [2.75, 3, 3, 1]


def test_someone_who_has_left_gives_their_last_values_long_after():
    model = pb.Model("""
        age[0] = 0
        age[birth] = 0
        age[t] = age[t-1] + 1
        birth when age[t-1] == 1
        leave when age[t] == 3 + id % 2
        span[0] = 0
        span[t] = 3 + id % 2
        is_right[t] = parent.parent.age[t] == parent.parent.span[t] and parent.age[t-1] == age[t-1] + 2
        right[t] = count(is_right[t], among=age[t] == 1)
        asked[t] = count(age[t] == 1)
    """)
    series = model.simulate(n=100, steps=200, seed=1, people=False).series.query("t > 6 and t % 2 == 1")
    assert set(series.right) == set(series.asked) == {100}


def test_a_stationary_population_stays_so_at_a_long_step():
    model = pb.Model("birth at rate 0.5\nleave at rate 0.5\noutcome size = count(not took(leave))")
    assert_mean_is(model.simulate(n=1000, steps=20, replicates=100, seed=1).outcomes["size"], 1000)


def test_an_exit_at_a_rate_ends_integrals_and_cancels_later_transitions():
    model = pb.Model("""
        state[0] = "well"
        state: well -> ill at rate 0.4
        leave at rate 0.6
        outcome years_well = integral(state[t] == "well", discount=0.1)
        outcome fell_ill = ever(state[t] == "ill")
        outcome all_years = integral(count(True))
    """)
    run = model.simulate(n=40_000, steps=30, seed=1)
    assert_mean_is(run.people.years_well, 1 / 1.1)
    assert_mean_is(run.people.fell_ill, 0.4)
    spells = run.spells(covariates=[])
    assert_mean_is(spells.stop - spells.start, 1 / 0.6)
    assert run.outcomes.all_years[0] == pytest.approx((spells.stop - spells.start).sum())
