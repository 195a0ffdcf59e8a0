"""Generated models, run as another kind's lines, against the reference interpreter's reading of them as people's."""

import re

import numpy as np
import pandas as pd
import pytest
from generated import Generator, networks, population
from generated_choices import ChoosingGenerator
from generated_kinds import for_towns, of_rows, town_tables
from reference import NAN, UndefinedError
from reference_choices import OpenChoosingReference, as_ids
from reference_open import POPULATION

import paribus as pb
from paribus.language import Role
from paribus.language.turnover import ARRIVALS
from paribus.language.written import ParamLine

STEPS = 5
TOWNS = population(7)
INPUTS, CONTACTS = town_tables(TOWNS)
EDGES = {name: {(a, b): w for a, b, w in x.itertuples(index=False)} for name, x in networks(TOWNS).items()}


class TownReference(OpenChoosingReference):
    """A kind differs from people in the names that key its noise, and in that each row has all of its variables."""

    def is_personal(self, name):
        lines = self.lines.get(name)
        return super().is_personal(name) or bool(lines and name != ARRIVALS and not isinstance(lines[0], ParamLine))

    def noise(self, stream, who, when):
        return super().noise(re.sub(r"^(natural |(?!the places))", r"\1town.", stream), who, when)


@pytest.mark.parametrize("seed", [*range(400, 407), 411])
def test_a_generated_kind(seed):
    generator = (ChoosingGenerator if seed % 3 == 0 else Generator)(seed, turnover=seed % 2 == 1)
    generator.lines = [line for line in generator.lines if "source(" not in line]
    change = of_rows(generator.intervention) if seed % 4 < 2 and seed % 3 else ""
    as_people = pb.Model(generator.text).do(change)
    names = [each.name for each in as_people.system.visible if each.role not in (Role.OUTCOME, Role.PARAM)]
    model = pb.Model(f"kind town\n{for_towns(generator.text)}").do(for_towns(change))
    run = model.simulate(n=3, inputs=INPUTS, contacts=CONTACTS, steps=STEPS, seed=seed, replicates=[2])
    reference = TownReference(str(as_people), TOWNS, STEPS, seed, replicate=2, contacts=EDGES)

    def value(name, t, i):
        try:
            return reference.value(name, t, i if reference.is_personal(name) else POPULATION)
        except UndefinedError:
            return NAN

    for t, rows in run.rows("town", record=names).set_index("id").groupby("t"):
        present = reference.present(t)
        assert sorted(rows.index) == sorted(reference.ids[i] for i in present), f"step {t} of\n{model}"
        for name, found in rows.loc[[reference.ids[i] for i in present], names].items():
            expected, what = [value(name, t, i) for i in present], f"`{name}` at step {t} of\n{model}"
            if isinstance(found.dtype, pd.CategoricalDtype):
                assert [*map(str, found)] == [*map(str, expected)], what
            else:
                np.testing.assert_allclose(found.astype(float), as_ids(expected), rtol=1e-8, atol=1e-9, err_msg=what)
    for name in as_people.system.outcome_order:
        values = [value(name, reference.last_step(i, STEPS), i) for i in range(1, len(reference.ids))]
        expected = np.mean(values) if reference.is_personal(name) else value(name, STEPS, POPULATION)
        np.testing.assert_allclose(run.outcomes[f"town.{name}"].astype(float), expected, atol=1e-9, err_msg=str(model))
