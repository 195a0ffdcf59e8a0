"""Closed forms and published results. Each check has the false-alarm rate of `support.FALSE_ALARM`."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import FALSE_ALARM, SIGMAS

import paribus as pb


def assert_mean(values, truth):
    assert abs(np.mean(values) - truth) < SIGMAS * stats.sem(values)


def assert_shares(values, shares):
    counts = pd.Series(values).value_counts()
    assert set(counts.index[counts > 0]) <= set(shares)
    expected = np.array(list(shares.values()))
    observed = counts.reindex(list(shares), fill_value=0)
    assert stats.chisquare(observed, expected / expected.sum() * len(values)).pvalue > FALSE_ALARM


def first_exits(lines, steps=1, n=100_000, **options):
    model = pb.Model(f's[0] = "A"\n{lines}\noutcome left = first(s[t] != "A")')
    return model.simulate(n=n, steps=steps, seed=1, **options).people


@pytest.mark.parametrize(("treated", "cost", "qalys"), [(False, 75_976.15, 15.83885), (True, 141_623.03, 16.40041)])
def test_sick_sicker_gives_its_exact_costs_and_qalys(treated, cost, qalys):
    people = pb.example("sick_sicker").do(f"treated = {treated}").simulate(n=1_000_000, seed=1).people
    assert_mean(people.cost, cost)
    assert_mean(people.qalys, qalys)
    assert_shares(people.state, {"H": 0.34868, "S1": 0.08840, "S2": 0.20653, "D": 0.35639})


@pytest.mark.parametrize("scope", ["", ", over=home", ", over=everyone"])
def test_reed_frost_gives_its_final_sizes(scope):
    model = pb.Model(f"""
        contacts home = Groups(size=5)
        contacts everyone = RandomGraph(degree=4)
        state[0] = "I" if id == 0 else "S"
        state: S -> I with probability 1 - 0.75**count(state[t-1] == "I"{scope})
        state: I -> R after 1
        outcome new_cases = count(state[t] != "S") - 1
    """)
    sizes = model.simulate(n=5, steps=5, replicates=20_000, seed=1).outcomes.new_cases
    assert_shares(sizes, dict(enumerate([0.316406, 0.177979, 0.166855, 0.181068, 0.157692])))


def test_the_network_epidemic_reaches_the_size_that_percolation_gives():
    days = np.arange(1, 500)
    transmissibility = np.sum(stats.geom.pmf(days, 0.1) * (1 - 0.97**days))
    size = 0.5
    for _ in range(200):
        size = 1 - 0.99 * np.exp(-10 * transmissibility * size)
    assert_mean(pb.example("sir").simulate(steps=300, replicates=30, seed=1).outcomes.infected, size)


@pytest.mark.parametrize("varying", ["", " + 0*t", " + 0*t*id"])  # scheduled, common to all, and each person's own
class TestHazards:
    @pytest.mark.parametrize(("p", "q"), [(0.3, 0.7), (0.3, 0.5), (0, 1), (0.01, 0.02)])
    def test_several_probabilities_happen_as_written(self, varying, p, q):
        people = first_exits(f"s: A -> B with probability {p}{varying}\ns: A -> C with probability {q}")
        if p:
            assert_shares(people.s, {level: x for level, x in {"A": 1 - p - q, "B": p, "C": q}.items() if x > 1e-9})
        else:
            assert (people.s == "C").all()

    def test_a_probability_is_a_coin_at_every_step(self, varying):
        left = first_exits(f"s: A -> B with probability 0.2{varying}", steps=12).left.fillna(13)
        assert_shares(left, {k: 0.2 * 0.8 ** (k - 1) for k in range(1, 13)} | {13: 0.8**12})

    def test_rates_compete_among_those_whom_probabilities_leave(self, varying):
        lines = (
            f"s: A -> B with probability 0.25\ns: A -> C at rate 0.6{varying}\ns: A -> D at rate 0.2\nparam dt = 0.5"
        )
        stay = np.exp(-0.4)
        shares = {"B": 0.25, "C": 0.75 * (1 - stay) * 0.75, "D": 0.75 * (1 - stay) * 0.25, "A": 0.75 * stay}
        assert_shares(first_exits(lines).s, shares)

    def test_a_recurring_state_gets_a_new_threshold_each_time(self, varying):
        model = pb.Model(f's[0] = "A"\ns: A -> B with probability 0.3{varying}\ns: B -> A with probability 0.6')
        assert_shares(model.simulate(n=50_000, steps=30, seed=1).people.s, {"A": 2 / 3, "B": 1 / 3})

    def test_those_held_in_a_state_do_not_all_leave_on_release(self, varying):
        model = pb.Model(f's[0] = "A"\ns: A -> B with probability 0.2{varying}').do('s[t] = "A" where t <= 10')
        assert_shares(model.simulate(n=50_000, steps=11, seed=1).people.s, {"A": 0.8, "B": 0.2})

    def test_a_probability_out_of_range_stops_the_run_only_if_it_applies(self, varying):
        lines = f"param p = 1.5\ns: A -> B after 2\ns: B -> C with probability p{varying}"
        assert (first_exits(lines, n=3).s == "A").all()
        with pytest.raises(pb.ModelError, match=r"but it is 1.5 \(at step [23], for the person with id 0\)") as error:
            first_exits(lines, n=3, steps=3)
        assert error.value.lines == (4,)

    def test_a_copy_that_diverges_forgets_nothing_that_happened_and_redraws_the_rest(self, varying):
        model = pb.Model(f's[0] = "A"\ns: A -> B with probability 0.2{varying}\noutcome left = first(s[t] == "B")')
        paused = model.start(n=50_000, steps=8, seed=1).advance(3)
        copy, own = paused.copy(replicates=1).finish().people.left, paused.finish().people.left
        assert own[own <= 3].equals(copy[copy <= 3])
        later = ~(own <= 3)
        assert_shares(copy[later].fillna(9), {k: 0.2 * 0.8 ** (k - 4) for k in range(4, 9)} | {9: 0.8**5})
        assert stats.chi2_contingency(pd.crosstab(own[later].fillna(9), copy[later].fillna(9))).pvalue > FALSE_ALARM


def test_a_hazard_that_changes_accumulates():
    left = first_exits("s: A -> B at rate 0.1*t", steps=6).left.fillna(7)
    survival = np.exp(-0.1 * np.cumsum(range(7)))
    assert_shares(left, dict(enumerate([*-np.diff(survival), survival[-1]], 1)))


def dwell_shares(law, least=1, most=12):
    edges = law.cdf(np.r_[np.arange(least - 1, most), np.inf])
    return dict(enumerate(np.diff(edges), least))


def test_a_dwell_shows_at_the_first_step_that_reaches_its_end():
    left = first_exits("s: A -> B after Gamma(shape=2, scale=1.5)", steps=11).left.fillna(12)
    assert_shares(left, dwell_shares(stats.gamma(2, scale=1.5)))
    assert list(first_exits("s: A -> B after id / 4\nparam dt = 0.5", steps=4, n=6).left) == [0.5, 0.5, 0.5, 1, 1, 1.5]


def test_a_copy_that_diverges_redraws_a_dwell_given_the_time_spent_and_its_arguments_on_entry():
    model = pb.Model('s[0] = "A"\ns: A -> B after Gamma(shape=2, scale=1.5 + t)\noutcome left = first(s[t] == "B")')
    paused = model.start(n=20_000, steps=11, seed=1).advance(3)
    copy, own = (each.finish().people.left.fillna(12) for each in (paused.copy(replicates=1), paused))
    assert_shares(copy[own > 3], dwell_shares(stats.gamma(2, scale=1.5), least=4))
    assert stats.spearmanr(own[own > 3], copy[own > 3]).pvalue > FALSE_ALARM


@pytest.mark.parametrize("trigger", ["when True", "after 1", "at rate 1/0"])
def test_ties_are_broken_by_noise(trigger):
    people = first_exits("\n".join(f"s: A -> {level} {trigger}" for level in "BCD"), n=30_000)
    assert_shares(people.s, dict.fromkeys("BCD", 1 / 3))


def test_the_kinds_of_transition_take_turns():
    lines = (
        "s: A -> E after 1\ns: A -> D at rate 1e9*(id < 3)\ns: A -> C with probability id < 2\ns: A -> B when id < 1"
    )
    assert list(first_exits(lines, n=4).s) == list("BCDE")


def test_the_couplings_of_two_worlds():
    model = pb.Model("ill ~ Bernoulli(0.3)\nkind ~ Categorical(a=0.2, b=0.3, c=0.5)")
    changed = model.do("ill ~ Bernoulli(0.12)\nkind ~ Categorical(c=0.6, b=0.3, a=0.1)")
    before, after = (each.simulate(n=200_000, seed=1).people for each in (model, changed))
    assert_mean(1 - after.ill[before.ill == 1], 0.6)
    same = before.kind.astype(str).where(before.kind.astype(str) == after.kind.astype(str), "moved")
    assert_shares(same, {"a": 0.1, "b": 3 / 11, "c": 0.5, "moved": 0.4 - 3 / 11})
