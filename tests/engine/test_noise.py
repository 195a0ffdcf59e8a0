"""The generator, against its published test vectors."""

import numba
import numpy as np
import pandas as pd
import pytest
import reference
from scipy import stats
from support import FALSE_ALARM

import paribus as pb
from paribus.kernels.maths.noise import philox

# Philox4x32-10's known answers, from Random123 (Salmon, Moraes, Dror and Shaw 2011): counter, key, block.
VECTORS = [
    ("00000000 00000000 00000000 00000000", "00000000 00000000", "6627e8d5 e169c58d bc57ac4c 9b00dbd8"),
    ("ffffffff ffffffff ffffffff ffffffff", "ffffffff ffffffff", "408f276d 41c83b0e a20bc7c6 6d5451fd"),
    ("243f6a88 85a308d3 13198a2e 03707344", "a4093822 299f31d0", "d16cfe09 94fdcceb 5001e420 24126ea1"),
]


@numba.njit
def compiled_philox(c0, c1, c2, c3, key):
    return philox((c0, c1, c2, c3), key)


def words(text):
    return tuple(int(word, 16) for word in text.split())


@pytest.mark.parametrize(("counter", "key", "block"), VECTORS)
def test_the_generator_matches_its_published_vectors(counter, key, block):
    counter, key, block = words(counter), words(key), words(block)
    assert reference.philox(counter, key) == block
    stream = int(np.uint64(key[1] << 32 | key[0]).view(np.int64))
    halves = compiled_philox(*counter, stream)
    assert tuple(half >> shift & 0xFFFFFFFF for half in halves for shift in (32, 0)) == block


RUNS = range(1100), range(7, 600), range(1, 3), range(-9, -2), range(-4, 5), range(2**33 - 7, 2**33 + 9)


@pytest.mark.parametrize("ids", [*RUNS, [1, 3, 2, 4], [5, -3, 2**62, 0, 9], ["ann", "bo", "12"]])
def test_a_uniform_is_the_documented_function_of_its_key(ids):
    model = pb.Model("u[t] ~ Uniform(0, 1)")
    found = model.simulate(population=pd.DataFrame({"id": ids}), steps=2, seed=11, replicates=[4]).people.u
    keys = [int(each) if str(each).lstrip("-").isdigit() else reference.digest(each) for each in ids]
    assert list(found) == [reference.uniform(11, "u", key, 2, 4) for key in keys]


def test_people_steps_replicates_variables_and_seeds_are_independent():
    model = pb.Model("a[t] ~ Uniform(0, 1)\nb[t] ~ Uniform(0, 1)")
    first, second = (model.simulate(n=20_000, steps=1, replicates=2, seed=s, record=["a", "b"]).panel for s in (1, 2))
    a = first.a.to_numpy().reshape(2, 10_000, 2, 2)
    assert stats.kstest(a.ravel(), "uniform").pvalue > FALSE_ALARM
    for x, y in [(first.a, first.b), (first.a, second.a), *(np.moveaxis(a, axis, 0) for axis in (0, 2, 3))]:
        table, _, _ = np.histogram2d(np.ravel(x), np.ravel(y), bins=10)
        assert stats.chi2_contingency(table).pvalue > FALSE_ALARM


def test_without_a_seed_a_fresh_one_is_drawn_and_recorded():
    model = pb.example("bmi")
    first, second = model.simulate(n=5), model.simulate(n=5)
    assert not first.people.equals(second.people)  # fails by chance once in 2**32 runs
    assert first.people.equals(model.simulate(n=5, seed=first.seed).people)
