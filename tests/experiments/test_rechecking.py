"""Resuming makes some stored runs again, and refuses a store whose runs the simulator no longer gives."""

import enum
import random
import time
from functools import partial

import numpy as np
import pandas as pd
import pytest

import paribus as pb
from paribus.experiments import Runner, read_store, rechecking


class Simulator:
    """Its code never changes, so only a run can show what `edit` does."""

    def __init__(self, edit=lambda y, params: y):
        self.edit, self.calls = edit, 0

    def __call__(self, params, seed):
        self.calls += 1
        return {"y": self.edit(random.Random(seed).random(), params)}


@pytest.fixture
def run(tmp_path):
    def run(simulator, doses=(0, 1), each=20, outcomes="y", **keywords):
        doses = [dose for dose in doses for _ in range(each)]
        with Runner(simulator, outcomes, store=tmp_path / "runs.db", seed=1, threads=1, **keywords) as runner:
            runner.run({"dose": doses}, range(len(doses)))
        return runner

    return run


@pytest.mark.parametrize(("doses", "each", "calls"), [(range(2), 500, 8), (range(30), 10, 32), (range(200), 1, 28)])
def test_an_unchanged_simulator_makes_few_runs_again(run, doses, each, calls):
    run(Simulator(), doses, each)
    assert run(again := Simulator(), doses, each).reused == len(doses) * each
    assert again.calls == calls


def test_draws_of_the_parameters_are_no_conditions(run):
    draws = pd.DataFrame({"risk": np.linspace(0, 1, 100)})
    run(Simulator(), each=200, params=draws)
    assert run(again := Simulator(), each=200, params=draws).reused == 400
    assert again.calls == 8


def test_of_many_dear_conditions_with_two_runs_each_a_tenth_is_made_again(run, monkeypatch):
    monkeypatch.setattr(rechecking, "_CHEAP_SECONDS", 0)
    run(Simulator(), range(200), 2)
    run(again := Simulator(), range(200), 2)
    assert again.calls == 40


@pytest.mark.parametrize(
    ("doses", "each", "edit"),
    [
        (range(40), 3, lambda y, params: y + (params["dose"] == 17)),
        (range(6), 1, lambda y, params: y + (params["dose"] == 3)),
        (range(500), 1, lambda y, params: y + (params["dose"] > 497)),
        (range(2), 500, lambda y, params: y + (y > 0.995)),
        (range(2), 500, lambda y, params: max(y, 0.005)),
        (range(2), 5, lambda y, params: y * (1 + 1e-7)),
    ],
    ids=["one condition", "one point", "the end of a range", "the largest runs", "the least runs", "a little"],
)
def test_an_edit_that_touches_few_runs_is_found_before_anything_is_written(run, tmp_path, doses, each, edit):
    run(Simulator(), doses, each)
    before = read_store(tmp_path / "runs.db")
    with pytest.raises(pb.DataError, match=r"different simulator: its run with dose=\d+, replicate=\d+ gave"):
        run(Simulator(edit), [-1])
    assert read_store(tmp_path / "runs.db").equals(before)


def test_after_an_edit_to_the_code_every_cheap_run_is_made_again(run):
    run(lambda params, seed: {"y": seed % 1000}, each=500)
    with pytest.raises(pb.DataError, match="gave 500 for `y`, and now gives 501"):
        run(lambda params, seed: {"y": 501 if seed % 1000 in range(500, 501) else seed % 1000}, each=500)
    assert run(lambda params, seed: {"y": (seed + 1000) % 1000}, each=500).reused == 1000


def test_dear_runs_are_mostly_spared(run, monkeypatch):
    monkeypatch.setattr(rechecking, "_CHEAP_SECONDS", 0)
    run(Simulator(), range(20), 1)
    assert run(again := Simulator(), range(20), 1).reused == 20
    assert again.calls == 2


def test_mending_what_raised_an_error_keeps_the_other_runs(run):
    assert run(lambda params, seed: {"y": 1 / params["dose"]}).failed == 20
    mended = run(lambda params, seed: {"y": params["dose"] and 1 / params["dose"]})
    assert (mended.failed, mended.reused) == (0, 20)


def test_a_stored_nan_is_not_served_once_it_is_mended(run):
    assert run(Simulator(lambda y, _: np.nan if 0.5 < y < 0.51 else y), each=500).failed
    with pytest.raises(pb.DataError, match="gave nan"):
        run(Simulator(), each=500)


def test_a_stored_run_that_now_fails_is_shown(run):
    run(Simulator())
    with pytest.raises(pb.DataError, match=r"fails when it is made again \(dose=0, .*ZeroDivisionError"):
        run(Simulator(lambda y, params: y / params["dose"]))


def test_a_simulator_that_ignores_its_seed_resumes_only_on_trust(run):
    unseeded = Simulator(lambda y, _: random.random())
    run(unseeded)
    with pytest.raises(pb.DataError, match=r"(?s)another `y` each time.*trust_store"):
        run(unseeded)
    unseeded.calls = 0
    assert (run(unseeded, trust_store=True).reused, unseeded.calls) == (40, 0)


def test_rounding_and_a_timing_that_is_not_asked_for_do_no_harm(run):
    def simulate(error, params, seed):
        return {"y": seed * (1 + error), "at": time.perf_counter_ns() % 10**8}

    run(partial(simulate, 0))
    assert run(partial(simulate, 1e-14)).reused == 40


@pytest.mark.parametrize("before", [{"y": 1}, {"y": 1, "z": 1}])
def test_a_new_or_changed_output_does_no_harm_until_it_is_asked_for(run, before):
    run(lambda params, seed: before, each=1)
    assert [run(lambda params, seed: {"y": 1, "z": 2}, [0], 300).reused for _ in range(2)] == [1, 300]
    with pytest.raises(pb.DataError, match="has given another `z`"):
        run(lambda params, seed: {"y": 1, "z": 2}, outcomes="z")


def test_a_series_is_compared_too(run):
    run(lambda params, seed: {"path": [1, 2]}, outcomes=(), series="path")
    with pytest.raises(pb.DataError, match="another series `path`"):
        run(lambda params, seed: {"path": [1, 2, 3]}, outcomes=(), series="path")


def test_parameters_that_json_would_change_are_passed_as_they_were_given(run):
    doses = [(1, 2), enum.IntEnum("Dose", "LOW").LOW, lambda: 1, lambda: 2, np.arange(3)]

    def kind(y, params):
        return len(type(params["dose"]).__name__)

    run(Simulator(kind), doses, 2)
    assert run(Simulator(kind), doses, 2).reused == 10
    with pytest.raises(pb.DataError, match="different simulator"):
        run(Simulator(lambda y, params: kind(y, params) + callable(params["dose"])), doses, 2)


def test_a_models_function_is_rechecked(run):
    def model(rate):
        return pb.Model("param n = 3\nparam dose = 0\noutcome y = effect(dose)", {"effect": lambda x: rate * x})

    run(model(1))
    assert run(model(1)).reused == 40
    with pytest.raises(pb.DataError, match="different simulator"):
        run(model(2))
