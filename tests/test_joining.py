import numpy as np
import pytest
from generated import Generator, networks, population

import paribus as pb
from paribus.engine.planner.plan import Request
from paribus.engine.runtime.runner import run_worlds
from paribus.joining import fork_of, joined
from paribus.language import Kind
from paribus.model import prepare

PEOPLE = population(40)


@pytest.mark.parametrize("seed", range(6))
def test_worlds_in_one_plan_have_the_values_that_they_have_alone(seed):
    generator = Generator(seed, random_layers=True)
    model = pb.Model(generator.text)
    options = {"population": PEOPLE, "contacts": networks(PEOPLE), "steps": 6, "seed": seed, "replicates": 2}
    models, setting = prepare([model.do(generator.intervention()) for _ in range(5)], options)
    systems = [each.typed(setting) for each in models]
    names = tuple(each.name for each in model.typed(setting).visible if each.type.kind != Kind.CATEGORY)
    worlds = joined(systems, setting, [Request(final=names)] * 5, fork_of(models, setting))
    for each, seen in zip(models, worlds.run(setting, list)[0], strict=True):
        ((alone,),) = run_worlds([each.world(setting, Request(final=names))], list)
        for name in names:
            np.testing.assert_array_equal(seen.values(name), alone.numbers(alone.plan.final[name]), name)
