"""The five laws of noise, on generated models. Every comparison is bit for bit."""

import random

import numpy as np
import pandas as pd
import pytest
from generated import Generator, networks, population
from generated_choices import ChoosingGenerator
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal
from scipy import stats
from scipy.sparse import coo_array, csgraph
from support import FALSE_ALARM

import paribus as pb
from paribus.engine.runtime import batch, runner
from paribus.language import Role
from paribus.language.structures import Layer
from paribus.language.tree import find

PEOPLE = population(150)
CONTACTS = networks(PEOPLE)
SEEDS = st.integers(0, 2**32 - 1)
some_models = settings(max_examples=25)


def either_kind(seed):
    """In one model of five, people also name and choose each other."""
    return (ChoosingGenerator if seed % 5 == 1 else Generator)(seed, random_layers=True)


def names_of(model):
    return sorted(each.name for each in model.system.visible if each.role != Role.OUTCOME)


def run(model, seed, record, **options):
    options = {"population": PEOPLE, "contacts": CONTACTS, "steps": 6, "people": True} | options
    return model.simulate(seed=seed, record=record, **options)


def assert_identical(first, second):
    """Whatever the order of columns and levels; and whether a number is stored as an integer or not."""
    for name in first.columns:
        a, b = (
            each[name].astype(object if isinstance(each[name].dtype, pd.CategoricalDtype) else float)
            for each in (first, second)
        )
        assert a.reset_index(drop=True).equals(b.reset_index(drop=True)), name


def assert_same_run(first, second):
    assert_identical(first.panel, second.panel)
    assert_identical(first.outcomes, second.outcomes)


@some_models
@given(SEEDS)
def test_setting_everything_to_what_it_was_changes_no_bit(seed):
    generator = either_kind(seed)
    model = pb.Model(generator.text)
    names, rng = names_of(model), random.Random(seed)
    reads = [f"{name}[t]" if model.system.variables[name].role == Role.VARYING else name for name in names]
    not_replaced = "given", "param dt", "param start", "contacts", "outcome"
    own_lines = [line for line in generator.lines if not line.startswith(not_replaced)]
    natural = run(model, seed, names)
    for lines in (
        [f"{read} = {read}{rng.choice(['', ' where age > 30'])}" for read in reads if read != "start"],
        [line for line in own_lines if "[t] " not in line[:8] or rng.random() < 0.5],
        ["effect = 0.4 where t >= 2 and age > 20", "contacts web = None where t > 99", "b0 = 7 where age < 0"],
    ):
        assert_same_run(natural, run(model.do("\n".join(lines)), seed, names))


@pytest.mark.parametrize("layer", ["RandomMixing(contacts=3)", "Groups(by=place[t])", "Groups(size=4)"])
def test_a_baseline_that_follows_a_timed_parameter_keeps_its_first_contacts(layer):
    model = pb.Model(f"param p = 1\nplace[t] ~ Poisson(9)\ncontacts met = {layer}\nb = sum(p * id, over=met)")
    timed = model.do("p = 2 where t >= 2\ncontacts met = None where t >= 1 and place[t-1] > 3")
    first = model.simulate(n=50, steps=3, seed=1).people.b.to_numpy()
    found = timed.simulate(n=50, steps=3, seed=1, record="b").panel.b
    assert first.any()
    np.testing.assert_array_equal(found, np.outer(first, [1, 1, 2, 2]).ravel())


def test_a_populations_outcome_keeps_its_bits_when_an_idle_where_makes_it_personal():
    model = pb.Model("param p = 0.0256\noutcome y = p")
    assert list(model.do("p = p where id > 5").simulate(n=150, replicates=2, seed=1).outcomes.y) == [0.0256] * 2


@some_models
@given(SEEDS)
def test_what_does_not_descend_from_an_intervention_is_unchanged(seed):
    generator = either_kind(seed)
    model = pb.Model(generator.text)
    line = generator.intervention()
    target = line.removeprefix("contacts ").split()[0].split("[")[0].rstrip(":")
    spared = [
        name
        for name in names_of(model)
        if not any(target in (each, *layers_read(model, each)) for each in model.system.ancestors([name]))
    ]
    assert_identical(run(model, seed, spared).panel, run(model.do(line), seed, spared).panel)


def layers_read(model, name):
    return [layer.name for layer in find(Layer, *model.system.variables[name].equations)]


@some_models
@given(SEEDS)
def test_people_whom_an_intervention_does_not_target_are_unchanged_if_nobody_interacts(seed):
    generator = Generator(seed, interacting=False)
    model = pb.Model(generator.text)
    line = generator.intervention().partition(" where ")[0]
    worlds = [run(each, seed, names_of(model)).panel for each in (model, model.do(f"{line} where age > 40"))]
    assert_identical(*(panel[panel.age <= 40] for panel in worlds))


LAYERS = [
    "Groups(size=3, among=alive[t])",
    "Groups(sizes=[0.3, 0.4, 0.3], among=alive[t])",
    "Groups(size=2, within=id % 5, among=alive[t])",
    "Groups(by=(id + t) // 3 if alive[t] else missing)",
    "RandomGraph(degree=1.5, among=alive[t])",
    "SmallWorld(degree=2, rewire=0.2, among=alive[t])",
    "ScaleFree(degree=2, among=alive[t])",
    "RandomMixing(contacts=1, among=alive[t])",
]


@pytest.mark.parametrize("layer", LAYERS)
@pytest.mark.parametrize("death", ["t >= 0", "t >= 2"])
def test_one_differing_death_changes_only_those_whom_a_chain_of_contacts_reaches(layer, death):
    model = pb.Model(f"""
        contacts met = {layer}
        alive[0] = True
        alive[t] ~ Bernoulli(0.97*alive[t-1])
        mood[0] ~ Normal(0, 1)
        mood[t] ~ Normal(mood[t-1] + sum(mood[t-1], over=met), 1)
        reached[0] = id == 7
        reached[t] = reached[t-1] or any(reached[t-1], over=met)
    """)
    natural, changed = (
        each.simulate(n=400, steps=4, seed=1).people
        for each in (model, model.do(f"alive[t] = False where id == 7 and {death}"))
    )
    differs = natural.mood != changed.mood
    assert differs.any()
    assert not differs[~natural.reached].any()
    assert (~natural.reached).sum() > 200


def test_joiners_and_leavers_leave_other_peoples_random_groups_alone():
    model = pb.Model("age ~ Uniform(0, 90)\ncontacts work = Groups(size=5, among=20 <= age < 60)\nteam = group(work)")
    before, after = (each.simulate(n=1000, seed=1).people for each in (model, model.do("age = age + 5")))
    stayed, joined = before.team.notna() & after.team.notna(), before.team.isna() & after.team.notna()
    assert before.team[stayed].equals(after.team[stayed])
    assert after.team.notna().equals(after.age.between(20, 60))
    assert joined.sum() > 20
    assert set(after.team[joined]) <= set(before.team.dropna())


def test_vaccinating_one_component_of_a_network_leaves_the_others_alone():
    edges = pd.DataFrame(np.random.default_rng(0).integers(0, 3000, (1700, 2)), columns=["source", "target"])
    _, component = csgraph.connected_components(coo_array((np.ones(1700), tuple(edges.T.values)), shape=(3000, 3000)))
    inside = component == np.bincount(component).argmax()
    model = pb.example("sir").do("state[0] ~ Categorical(S=0.9, I=0.1)") + "given inside"
    options = {"population": pd.DataFrame({"inside": inside}), "contacts": {"friends": edges}, "params": {"beta": 0.3}}
    a, b = (each.simulate(seed=1, **options).people.infected for each in (model, model.do("vaccinated = inside")))
    assert (a != b)[inside].any()
    assert a[~inside].equals(b[~inside])


@some_models
@given(SEEDS)
def test_reordering_lines_and_adding_unrelated_ones_moves_no_draw(seed):
    generator = either_kind(seed)
    model = pb.Model(generator.text)
    extra = ["contacts club = Groups(size=4)", "aside[t] ~ Categorical(Z=0.5, A=0.5, per=club)", "first ~ Normal(0, 1)"]
    lines = generator.lines + extra
    random.Random(seed).shuffle(lines)
    assert_same_run(run(model, seed, names_of(model)), run(pb.Model("\n".join(lines)), seed, names_of(model)))


@some_models
@given(SEEDS)
def test_adding_and_reordering_people_moves_no_draw_if_nobody_interacts(seed):
    model = pb.Model(Generator(seed, interacting=False).text)
    few = PEOPLE.sample(40, random_state=seed)
    options = {"record": names_of(model), "contacts": {name: edges[:0] for name, edges in CONTACTS.items()}}
    small, large = (run(model, seed, population=people, **options).panel for people in (few, PEOPLE))
    assert_identical(small, large.set_index("id", drop=False).loc[few.id])


@some_models
@given(SEEDS)
def test_threads_batches_and_other_replicates_change_no_bit(seed):
    model = pb.Model(either_kind(seed).text)
    effects = [0.1, 0.4, 0.2, 0.4, 0.9]
    together = run(model, seed, names_of(model), params={"effect": effects}, threads=1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(batch, "_LEAST_ROWS_PER_THREAD", 64)
        assert_same_run(together, run(model, seed, names_of(model), params={"effect": effects}, threads=2))
        alone = run(model, seed, names_of(model), params={"effect": 0.2}, replicates=[2], threads=2)
        patch.setattr(runner, "ROWS_PER_BATCH", 2 * len(PEOPLE))
        assert_same_run(together, run(model, seed, names_of(model), params={"effect": effects}, threads=2))
    assert_identical(alone.panel, together.panel[together.panel.replicate == 2])
    assert_identical(alone.outcomes, together.outcomes[2:3])


@pytest.mark.parametrize("name", ["adverse_events", "school_flu", "sick_sicker", "sir", "vaccine"])
def test_the_examples_do_not_depend_on_threads(name):
    one, three = (pb.example(name).simulate(n=50_001, steps=12, seed=1, threads=threads) for threads in (1, 3))
    for table in ("people", "series", "outcomes"):
        assert_frame_equal(getattr(one, table), getattr(three, table), check_exact=True)


@some_models
@given(SEEDS)
def test_a_copy_goes_on_exactly_as_an_unbroken_run(seed):
    generator = either_kind(seed)
    model = pb.Model(generator.text).do(generator.intervention())
    options = {"population": PEOPLE, "contacts": CONTACTS, "steps": 6, "replicates": 2, "record": names_of(model)}
    paused = model.start(seed=seed, **options).advance(seed % 7)
    unbroken = model.simulate(seed=seed, **options)
    assert_same_run(unbroken, paused.copy().finish())
    assert_same_run(unbroken, paused.finish())


@some_models
@given(SEEDS, st.floats(0, 1), st.floats(0, 1))
def test_a_replacement_keeps_its_variables_noise(seed, p, q):
    model = pb.Model("age ~ Uniform(0, 90)\ndose ~ Bernoulli(expit(age/30 - 1))\ny ~ Normal(dose, 1)")
    low, high = (model.do(f"dose ~ Bernoulli({x})").simulate(n=300, seed=seed).people for x in sorted([p, q]))
    assert (low.dose <= high.dose).all()
    np.testing.assert_allclose(low.y - low.dose, high.y - high.dose, atol=1e-12)


@pytest.mark.parametrize(
    "line",
    [
        "dose ~ Bernoulli(0.5) where not dose",
        "dose ~ Bernoulli(1 if dose else 0.5)",
        "dose ~ 1 if dose else Bernoulli(0.5)",
    ],
)
def test_a_replacement_that_reads_the_natural_value_has_noise_of_its_own(line):
    dosed = pb.Model("dose ~ Bernoulli(0.5)").do(line).simulate(n=10_000, seed=1).people.dose.sum()
    assert stats.binomtest(dosed, 10_000, 0.75).pvalue > FALSE_ALARM  # on shared noise it would stay at 0.5


def test_vaccinating_five_percent_makes_nobody_ill_who_otherwise_was_not():
    model = pb.example("sir")
    natural, vaccinated = (
        each.simulate(steps=600, seed=1, replicates=5, people=True)
        for each in (model, model.do("vaccinated ~ Bernoulli(0.05)"))
    )
    assert not natural.series.state_I[natural.series.t == 600].any()
    assert not (vaccinated.people.infected & ~natural.people.infected).any()
    assert (natural.people.infected & ~vaccinated.people.infected).sum() > 500
