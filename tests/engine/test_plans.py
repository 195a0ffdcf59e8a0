"""A plan is data: it names functions and sizes, and holds nothing of a run."""

import numpy as np
import pytest
from generated import Generator, networks, population

import paribus as pb
from paribus.engine.ir.sizes import Formula
from paribus.engine.ir.stages import Call, Host
from paribus.engine.planner.plan import Request
from paribus.engine.runtime.batch import Batch
from paribus.engine.runtime.recording import request_for
from paribus.language.domains import PERSON
from paribus.model import prepare


def functions_in(value):
    if isinstance(value, Formula):
        value = [value.function, *value.operands]
    if isinstance(value, list | tuple):
        return [function for each in value for function in functions_in(each)]
    return [value] if callable(value) else []


@pytest.mark.parametrize("seed", range(8))
def test_stages_and_sizes_name_only_functions_that_can_be_imported(seed):
    people = population(9)
    options = {"population": people, "contacts": networks(people), "steps": 3}
    (model,), setting = prepare([pb.Model(Generator(seed, random_layers=True).text)], options)
    plan = model.world(setting, request_for(model.typed(setting), True, ())).plan
    stages = [stage for phase in plan.stages.values() for stage in phase]
    parts = [each.size for each in plan.resources]
    parts += [stage.arguments for stage in stages if isinstance(stage, Call | Host)]
    parts += [stage.function for stage in stages if isinstance(stage, Host)]
    names = {function.__qualname__ for function in functions_in(parts)}
    assert names
    assert not [name for name in names if "<" in name]  # as a lambda's and a closure's have


@pytest.mark.parametrize("people", [128, 20_000])
def test_a_batch_that_is_enlarged_goes_on_as_before(people):
    text = "x[0] ~ Normal(0, 1)\nx[t] ~ Normal(x[t-1] + x[t-3], 1)\ns[0] = 'a'\ns: a -> b at rate 0.2*abs(x[t])"
    (model,), setting = prepare([pb.Model(text)], {"n": 100, "steps": 8, "seed": 1, "replicates": 2})
    world = model.world(setting, Request(panel=("x", "s")))
    unbroken, enlarged = Batch(*world, 2), Batch(*world, 2, threads=2)
    unbroken.start(), unbroken.finish()
    enlarged.start(), enlarged.advance(4), enlarged.enlarge({PERSON: people}), enlarged.finish()
    assert enlarged.shape.people == people
    for output in world.plan.panel.values():
        np.testing.assert_array_equal(enlarged.view(output.column)[..., :100], unbroken.view(output.column))
