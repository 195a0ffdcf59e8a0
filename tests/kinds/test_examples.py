"""The examples with kinds of row, against known answers."""

import numpy as np
import pandas as pd
import pytest
from scipy.integrate import solve_ivp

import paribus as pb


def test_schelling_ends_at_the_known_share_of_like_neighbours():
    """0.727, with an SD of 0.011 between runs. Four errors and its rounding fail by chance once in 15,000 times."""
    run = pb.example("schelling").simulate(replicates=16, seed=1, people=True)
    assert run.outcomes.similar.mean() == pytest.approx(0.727, abs=4 * 0.011 / 16**0.5 + 0.0005)
    assert run.rows("patch").people.max() == 1


def ross_macdonald(p, days):
    """Prevalence on each day. Mosquitoes that are infected at a time, and outlive the delay, become infectious."""
    stages = 400  # of the delay, which is then all but fixed
    density, onward = p["emerging"] / p["mortality"], stages / p["incubation"]

    def slopes(_, y):
        people, susceptible, exposed, infectious = y[0], y[1], y[2:-1], y[-1]
        infected = p["biting"] * p["to_mosquito"] * people * susceptible
        return np.r_[
            density * p["biting"] * p["to_person"] * infectious * (1 - people) - p["recovery"] * people,
            p["mortality"] * (1 - susceptible) - infected,
            np.r_[infected, onward * exposed[:-1]] - (onward + p["mortality"]) * exposed,
            onward * exposed[-1] - p["mortality"] * infectious,
        ]

    return solve_ivp(slopes, (0, days[-1]), np.r_[0.1, 1, np.zeros(stages + 1)], t_eval=days).y[0]


def test_malaria_follows_ross_and_macdonalds_equations():
    """With 120,000 people in all, an error is at most 0.0035. The bound is 4 of them, and 0.006 for the step."""
    model, days = pb.example("malaria"), np.arange(0, 241, 40)
    series = model.simulate(n=5000, steps=240, params={"mosquito.n": 10_000}, replicates=24, seed=1).series
    found = series.groupby("t").prevalence.mean()[days]
    np.testing.assert_allclose(found, ross_macdonald(model.params, days), atol=0.02)


def test_malaria_dies_out_where_macdonalds_number_is_below_one():
    model = pb.example("malaria").do("mortality = 0.3")  # R0 = (0.2/0.3) * 0.3**2 * 0.2 * 0.3 * exp(-3) / 0.006 = 0.03
    assert model.simulate(steps=1000, seed=1).outcomes.infected.item() == 0


def test_no_ward_overflows_and_the_sickest_get_beds_first():
    run = pb.example("wards").simulate(steps=60, seed=1, params={"admissions": 35}, record=["admitted", "severity"])
    wards = run.rows("ward", record=["occupied", "beds"])
    assert (wards.beds - wards.occupied).min() == 0
    panel = run.panel.sort_values("t")
    queue = panel[~panel.groupby("id").admitted.shift(fill_value=True).astype(bool)]
    severity = queue.groupby(["admitted", "t"]).severity
    gaps = (severity.min()[True] - severity.max()[False]).dropna()
    assert len(gaps) > 20
    assert (gaps > 0).all()


@pytest.mark.parametrize("radiation", [False, True])
def test_commuters_follow_the_gravity_and_radiation_models(radiation):
    """Each of 30 destinations is within 5 errors, which fails by chance about once in 10,000 times."""
    run = pb.example("commuting").simulate(steps=0, seed=1, params={"radiation": radiation, "commuters": 1})
    towns = run.rows("town")
    size, km = towns["size"].to_numpy(), np.hypot(*(towns[x].to_numpy()[:, None] - towns[x].to_numpy() for x in "xy"))
    nearer = ((km[:, None] < km[:, :, None]) * size).sum(2) - size[:, None]
    with np.errstate(all="ignore"):
        by_radiation = size[:, None] * size / (size[:, None] + nearer) / (size[:, None] + nearer + size)
    flow = np.where(km > 0, by_radiation if radiation else size / np.maximum(km, 1) ** 2, 0)
    np.testing.assert_allclose(run.rows("route").flow, flow.ravel())
    expected = size @ (flow / flow.sum(1, keepdims=True))
    assert (np.abs(np.bincount(run.people.work, minlength=30) - expected) < 5 * np.sqrt(expected) + 1).all()


def test_measles_stays_in_its_towns_but_for_their_coupling():
    model = pb.example("measles").do('state[0] = "I" if id == 0 else "S"')
    run = model.do("everywhere[t] = 0").simulate(n=5000, steps=40, seed=1)
    assert set(run.people.home[run.people.state != "S"]) == {0}
    run = model.simulate(n=5000, steps=40, seed=1)
    assert run.people.home[run.people.state != "S"].nunique() > 5


def test_flu_spreads_among_the_residents_of_group_quarters():
    people = pd.DataFrame({"age": 80, "group_quarters": np.arange(200) // 100})
    people[["household", "school", "workplace"]] = np.nan
    model = pb.example("county_flu").do('state[0] = "I" if id < 10 else "S"\ncommunity_rate = 0')
    infected = model.simulate(population=people, seed=1).people.infected
    assert infected[:100].sum() > 30
    assert not infected[100:].any()
