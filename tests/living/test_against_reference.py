"""The engine against the reference interpreter, on generated models in which people come and go."""

import numpy as np
import pandas as pd
import pytest
from generated import Generator, networks, population
from generated_choices import ChoosingGenerator
from generated_partners import PartnersGenerator
from reference import NAN, UndefinedError
from reference_choices import as_ids
from reference_open import POPULATION
from reference_partners import OpenPartnersReference

import paribus as pb
from paribus.language import Role

STEPS = 6
PEOPLE = population(7)
CONTACTS = networks(PEOPLE)
EDGES = {name: {(a, b): w for a, b, w in table.itertuples(index=False)} for name, table in CONTACTS.items()}


def assert_agrees(model, seed):
    names = [each.name for each in model.system.visible if each.role != Role.OUTCOME]
    run = model.simulate(population=PEOPLE, contacts=CONTACTS, steps=STEPS, seed=seed, replicates=[2], record=names)
    reference = OpenPartnersReference(str(model), PEOPLE, STEPS, seed, replicate=2, contacts=EDGES)

    def value(name, t, i):
        try:
            return reference.value(name, t, i if reference.is_personal(name) else POPULATION)
        except UndefinedError:
            return NAN

    for t in range(STEPS + 1):
        present, rows = reference.present(t), run.panel[run.panel.t == t].set_index("id")
        assert sorted(rows.index) == sorted(reference.ids[i] for i in present), f"step {t} of\n{model}"
        rows = rows.loc[[reference.ids[i] for i in present]]
        for name in names:
            assert_same(rows[name], [value(name, t, i) for i in present], f"`{name}` at step {t} of\n{model}")
    people, everyone = run.people.set_index("id").loc[reference.ids[1:]], range(1, len(reference.ids))
    for name in model.system.outcome_order:
        if name in people:
            expected = [value(name, reference.last_step(i, STEPS), i) for i in everyone]
            assert_same(people[name], expected, f"`{name}` of\n{model}")
        expected = np.mean(expected) if name in people else value(name, STEPS, POPULATION)
        assert_same(run.outcomes[name], [expected], f"the mean of `{name}` of\n{model}")


def assert_same(found, expected, what):
    if isinstance(found.dtype, pd.CategoricalDtype):
        assert [str(each) for each in found] == [str(each) for each in expected], what
    else:
        np.testing.assert_allclose(found.astype(float), as_ids(expected), rtol=1e-8, atol=1e-9, err_msg=what)


@pytest.mark.parametrize("seed", [*range(14), 19, 22, 32])
def test_a_generated_model(seed):
    assert_agrees(pb.Model(Generator(seed, turnover=True).text), seed)


@pytest.mark.parametrize("seed", range(100, 116))
def test_a_generated_model_under_interventions(seed):
    generator = Generator(seed, turnover=True)
    model = pb.Model(generator.text).do(generator.change_of_turnover())
    for _ in range(seed % 3):
        model = model.do(generator.intervention())
    assert_agrees(model, seed)


@pytest.mark.parametrize("seed", range(300, 308))
def test_a_generated_model_in_which_people_name_and_choose_each_other(seed):
    generator = ChoosingGenerator(seed, turnover=True)
    model = pb.Model(generator.text)
    assert_agrees(model.do(generator.intervention()) if seed % 2 else model, seed)


@pytest.mark.parametrize("seed", range(401, 404))
def test_a_generated_model_with_partnerships(seed):
    generator = PartnersGenerator(seed, turnover=True)
    model = pb.Model(generator.text)
    assert_agrees(model.do(generator.change_of_partners()) if seed % 2 else model, seed)
