"""Every shortcut that size or threads select gives the bits of the plain way, and no narrow integer overflows."""

import numpy as np
import pandas as pd
import pytest
from generated import Generator, networks, population
from pandas.testing import assert_frame_equal

import paribus as pb
from paribus.engine.data import adjacency
from paribus.engine.planner import planner
from paribus.engine.runtime import batch
from paribus.language import Role

PEOPLE = population(1700)  # several tiles, and more than 64 homes
HUBS = PEOPLE.id[:3]
SPARSE = networks(PEOPLE)
STAR = pd.DataFrame({"source": PEOPLE.id[3:].repeat(3), "target": np.tile(HUBS, len(PEOPLE) - 3), "weight": 1.0})
NETWORKS = {
    "few contacts": SPARSE,
    "many edges in": {
        name: pd.concat([edges[~edges.isin(set(HUBS)).any(axis=1)], STAR]) for name, edges in SPARSE.items()
    },
}
NETWORKS["many edges out"] = {
    name: edges.rename(columns={"source": "target", "target": "source"})
    for name, edges in NETWORKS["many edges in"].items()
}


@pytest.fixture
def sharing(monkeypatch):
    """Threads share even a small population."""
    monkeypatch.setattr(batch, "_LEAST_ROWS_PER_THREAD", 64)
    monkeypatch.setattr(adjacency, "_LEAST_EDGES_PER_THREAD", 64)


def panel(model, names, **options):
    """Its first four steps."""
    options = {"population": PEOPLE, "contacts": SPARSE, "steps": 4, "threads": 1} | options
    return model.simulate(seed=1, record=names, **options).panel.query("t <= 4").reset_index(drop=True)


def generated(seed):
    generator = Generator(seed, random_layers=True)
    model = pb.Model("\n".join([generator.text, *generator.aggregates_of_every_layer()]))
    return model, [each.name for each in model.system.visible if each.role == Role.VARYING]


@pytest.mark.usefixtures("sharing")
@pytest.mark.parametrize("seed", range(9))
def test_threads_change_no_bit(seed):
    (model, names), contacts = generated(seed), list(NETWORKS.values())[seed % 3]
    threads = (2, 3, 9)[seed // 3]  # more than eight add to one count, and fewer keep their changes apart
    one, many = (panel(model, names, contacts=contacts, threads=each) for each in (1, threads))
    assert_frame_equal(one, many, check_exact=True)


@pytest.mark.parametrize("seed", range(10, 14))
def test_wider_integers_for_steps_and_levels_change_no_bit(seed):
    model, names = generated(seed)
    taken = ", ".join(f"l{number}=1/3" for number in range(3))
    crowded = model + "\n".join(f"a{k}[t] ~ Categorical({taken.replace('l', f'l{k}_')})" for k in range(45))
    few, contacts = (
        PEOPLE[:70],
        {name: edges[edges.iloc[:, :2].isin(set(PEOPLE.id[:70])).all(axis=1)] for name, edges in SPARSE.items()},
    )
    options = {"population": few, "contacts": contacts}
    wide = panel(crowded, names, steps=127, **options)
    assert_frame_equal(panel(model, names, **options), wide, check_exact=True)


@pytest.mark.usefixtures("sharing")
@pytest.mark.parametrize("threads", [1, 2, 8, 9])
@pytest.mark.parametrize("followers", [127, 128, 1000])
def test_a_count_may_rise_and_fall_by_any_amount_in_a_step(threads, followers):
    edges = pd.DataFrame({"source": np.arange(1, followers + 1), "target": 0})
    model = pb.Model("contacts fans = Given(directed=True)\nseen[t] = sum(count(t % 2 == 0 and id > 0, over=fans))")
    seen = model.simulate(n=1200, steps=2, contacts={"fans": edges}, threads=threads).series.seen
    assert seen.tolist() == [followers, 0, followers]


@pytest.mark.parametrize("last", [126, 127, 2**15 - 2, 2**15 - 1])
def test_a_stay_may_end_at_the_last_step_or_after_it(last):
    model = pb.Model(f's[0] = "a"\ns: a -> b after {last - 1} + id\noutcome left = first(s[t] == "b")')
    left = model.simulate(n=4, steps=last).people.left
    np.testing.assert_array_equal(left, [last - 1, last, np.nan, np.nan])


def test_a_count_is_compared_with_a_number_that_no_count_can_be():
    model = pb.Model(
        "contacts all = Groups(by=id*0)\nk = count(True, over=all)\noutcome none = count(k == -1) + count(k == 3e9)"
    )
    assert model.simulate(n=5).outcomes.none[0] == 0


@pytest.mark.parametrize(
    "start", ['at[0] = place\nat[t] = at[t-1] if t < 2 else "p1"', "was[t] = place\nat[t] = was[t-1]"]
)
def test_many_levels_are_counted_in_one_pass_as_few_are_one_by_one(start, monkeypatch):
    places = pd.DataFrame({"place": [f"p{i * i % 211}" if i % 7 else None for i in range(600)]})
    model, options = pb.Model(f"given place\n{start}"), {"population": places, "steps": 2, "replicates": 2}
    at_once = model.simulate(**options).series
    assert at_once.at_p4[1] == (places.place == "p4").sum() > 1
    monkeypatch.setattr(planner, "_MOST_LEVELS_BY_MASK", 1000)
    assert_frame_equal(at_once, pb.Model(str(model)).simulate(**options).series)


def test_a_category_has_more_levels_than_fit_in_sixteen_bits():
    places = pd.DataFrame({"place": [f"p{i}" for i in range(70_000)]})
    model = pb.Model(
        'given place\nat[0] = place\nat: p69999 -> p1 when t == 1\noutcome last = count(place == "p69999")'
    )
    run = model.simulate(population=places, steps=1)
    assert (run.people["at"].iloc[-2:].tolist(), run.outcomes["last"][0]) == (["p69998", "p1"], 1)
