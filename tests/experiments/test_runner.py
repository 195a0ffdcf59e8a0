import os
import pickle
import random
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

import paribus as pb
from paribus.engine.runtime.batch import Batch
from paribus.experiments import Command, Runner, parallel_map, simulators, workers
from paribus.experiments.sending import pickled
from paribus.experiments.simulators import function_seeds

FLU = pb.example("school_flu") + 'outcome ill = ever(state[t] == "I")'


def shell_free(code, *arguments):
    return [sys.executable, "-I", "-S", "-c", code, *arguments]


def test_a_models_runs_are_those_of_simulate():
    params, replicates = {"beta": [1.5, 2, 3, 2]}, [4, 0, 9, 0]
    with Runner(FLU, ["ill", "in_bed", 'count(state[t] == "R")'], ["in_bed", "state_I"], seed=3) as runner:
        runs = runner.run(params, replicates)
    truth = FLU.simulate(params=params, replicates=replicates, seed=3)
    np.testing.assert_array_equal(runs.values["ill"], truth.outcomes["ill"])
    for name in ("in_bed", "state_I"):
        np.testing.assert_array_equal(runs.series[name].ravel(), truth.series[name])
    last = truth.series[truth.series["t"] == 14]
    np.testing.assert_array_equal(runs.values["in_bed"], last["in_bed"])
    np.testing.assert_array_equal(runs.values['count(state[t] == "R")'], last["state_R"])


def test_a_models_runs_go_through_the_engine_in_batches(monkeypatch):
    calls, start = [], Batch.start
    monkeypatch.setattr(Batch, "start", lambda *given: calls.append(1) or start(*given))
    monkeypatch.setattr(workers, "PIECE_SECONDS", 1e3)
    with Runner(FLU, n=50, seed=1, threads=1) as runner:
        runner.run({"beta": np.linspace(1, 3, 2000)})
    assert len(calls) == 1


def test_interventions_and_sizes_may_differ_between_runs():
    sizes, steps, do = [100, 200, 100, 200], [5, 5, 9, 9], ["", "beta = 0.1", "beta = 0.1", ""]
    with Runner(FLU, "ill", "state_S", n=7, seed=1) as runner:
        runs = runner.run({"n": sizes, "steps": steps}, [3] * 4, do)
    for row in range(4):
        truth = FLU.do(do[row]).simulate(n=sizes[row], steps=steps[row], seed=1, replicates=[3])
        assert runs.values["ill"][row] == truth.outcomes["ill"][0]
        np.testing.assert_array_equal(runs.series["state_S"][row, : steps[row] + 1], truth.series["state_S"])
    assert np.isnan(runs.series["state_S"][0, 6:]).all()


def test_one_bad_run_in_a_models_batch_fails_alone():
    beta = np.full(40, 2.0)
    with Runner(FLU, n=50, seed=1) as runner:
        good = runner.run({"beta": beta.copy()}, range(40))
        beta[[7, 30]] = -1
        mixed = runner.run({"beta": beta}, range(40))
    assert mixed.failures()[["beta", "replicate"]].to_numpy().tolist() == [[-1, 7], [-1, 30]]
    np.testing.assert_array_equal(mixed.values["ill"], np.where(beta < 0, np.nan, good.values["ill"]))


def test_every_kind_of_failure_is_counted_and_shown_with_its_parameters():
    results = [{"y": 1}, {"y": np.nan}, {"y": np.inf}, {"y": None}, {"z": 1}, 5, {"y": "high"}]
    with Runner(lambda params, seed: results[params["x"]], "y") as runner:
        runs = runner.run({"x": range(8)})
    assert runs.failed.tolist() == [False] + [True] * 7
    assert runner.failed == 7
    assert "IndexError" in runs.errors[7]
    with pytest.raises(pb.ModelError, match=r"7 of 8 runs failed:\n  x=1, replicate=1: `y` is missing"):
        runs.require_success()


def test_a_function_gets_its_parameters_as_they_were_given():
    seen = []
    with Runner(lambda params, seed: seen.append((params, seed)) or {}, params={"k": [1, 2], "x": 0}) as runner:
        runner.run({"x": [1, 2, 3], "mode": [0, "auto", None], "mixed": [1, 2.5, True]}, [5, 6, 5])
    assert [repr(params) for params, _ in seen] == [
        "{'k': [1, 2], 'x': 1, 'mode': 0, 'mixed': 1}",
        "{'k': [1, 2], 'x': 2, 'mode': 'auto', 'mixed': 2.5}",
        "{'k': [1, 2], 'x': 3, 'mode': None, 'mixed': True}",
    ]
    assert seen[0][1] == seen[2][1] != seen[1][1]


def test_a_functions_series_may_differ_in_length():
    with Runner(lambda params, seed: {"path": np.arange(params["k"])}, (), "path") as runner:
        runs = runner.run({"k": [1, 3, 0, 2]})
    np.testing.assert_array_equal(runs.series["path"][[0, 1, 3]], [[0, np.nan, np.nan], [0, 1, 2], [0, 1, np.nan]])
    assert list(runs.errors) == [2]


def test_a_function_may_say_which_steps_its_series_are_at():
    with Runner(lambda params, seed: {"t": range(7, 9), "path": [1, 2]}, (), "path") as runner:
        runs = runner.run()
    assert (list(runs.series), runs.steps.tolist()) == (["path"], [[7, 8]])


def test_seeds_never_collide_and_fit_a_signed_32_bit_integer():
    seeds = function_seeds(1, np.arange(500_000))
    assert len(np.unique(seeds)) == len(seeds)
    assert 0 <= seeds.min() < seeds.max() < 2**31
    assert not np.intersect1d(seeds[:1000], function_seeds(2, np.arange(1000))).size


def test_rounds_take_fresh_replicates_and_progress_reaches_the_end():
    shares = []
    with Runner(lambda params, seed: {"y": seed}, progress=shares.append) as runner:
        runner.expected = 60
        numbers = [runner.run(replicates=30).design.replicates for _ in range(2)]
    assert np.concatenate(numbers).tolist() == list(range(60))
    assert shares == sorted(shares)
    assert shares[-1] == 1


def test_a_piece_that_turns_slow_is_cut_short_and_nothing_is_lost(monkeypatch):
    monkeypatch.setattr(simulators, "PIECE_SECONDS", 0)
    with ThreadPoolExecutor(3) as executor, Runner(lambda p, _: {"y": p["x"]}, executor=executor) as runner:
        assert runner.run({"x": range(200)}).values["y"].tolist() == list(range(200))


def test_long_work_moves_to_processes_which_see_a_script_as_it_now_stands(tmp_path, monkeypatch):
    (tmp_path / "my_script.py").write_text(
        "import os, time\nK = 1\ndef f(x):\n    time.sleep(0.002)\n    return K * x, os.getpid()"
    )
    monkeypatch.syspath_prepend(tmp_path)
    import my_script

    my_script.K = 3
    monkeypatch.setattr(workers, "_WORTH_STARTING", 0)
    results = parallel_map(my_script.f, range(30), threads=2)
    assert [value for value, _ in results] == list(range(0, 90, 3))
    assert {pid for _, pid in results} > {os.getpid()}


def test_a_function_that_cannot_be_sent_runs_here(monkeypatch):
    monkeypatch.setattr(workers, "_WORTH_STARTING", 0)
    lock = threading.Lock()
    assert parallel_map(lambda x: time.sleep(0.002) or lock.locked() or x, range(1, 9), threads=2) == list(range(1, 9))


def test_a_random_generator_is_never_copied_to_workers():
    for rng in (np.random.default_rng(1), random.Random(1)):
        with pytest.raises(pb.ParibusError, match="every worker would repeat"):
            pickled(lambda piece, rng=rng: rng.random())
    for library in (random, np.random):  # as after `from random import shuffle`, which `random.seed` must still reach
        assert pickle.loads(pickled(library.shuffle)).__self__ is library.shuffle.__self__


def test_a_function_may_return_other_things_beside_its_numbers():
    result = {
        "a": np.float32(1),
        "b": np.array(2),
        "c": Fraction(3),
        "name": np.str_("x"),
        "day": np.datetime64("2020"),
    }
    with Runner(lambda params, seed: result) as runner:
        assert runner.run().to_frame().iloc[0].to_dict() == {"replicate": 0, "a": 1, "b": 2, "c": 3}


def test_parallel_map_raises_what_its_function_does():
    with pytest.raises(ZeroDivisionError):
        parallel_map(lambda x: 1 / x, [2, 1, 0])


def test_a_command_gets_text_and_no_shell(tmp_path):
    code = (
        "import sys, json; given = json.load(sys.stdin); print('{starting}');"
        "print(json.dumps(dict(size=len(sys.argv[1]), same=given['seed'] == int(sys.argv[2])), indent=1)); print('bye')"
    )
    texts = [f"; touch {tmp_path}/x", "$(echo a b) {seed}"]
    with Runner(shell_free(code, "{text}", "{seed}")) as runner:
        runs = runner.run({"text": texts}).require_success()
    assert runs.values["size"].tolist() == list(map(len, texts))
    assert runs.values["same"].all()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("code", "timeout", "message"),
    [
        ("import sys; sys.exit('no licence')", None, "exit status was 1. no licence"),
        ("print('deaths 12')", None, "printed no JSON object"),
        ("import time; time.sleep(60)", 0.05, "more than 0.05 seconds"),
    ],
)
def test_a_command_that_fails_says_why(code, timeout, message):
    with Runner(Command(shell_free(code), timeout)) as runner:
        assert message in runner.run().errors[0]


def test_stopping_a_job_ends_its_commands(tmp_path):
    code = "import os, sys, time; open(sys.argv[1], 'w').write(str(os.getpid())); time.sleep({nap}); print('{}')"
    record = tmp_path / "60"

    def interrupt(share):
        while not (record.exists() and record.read_text()):
            time.sleep(0.01)
        raise KeyboardInterrupt

    command = shell_free(code, f"{tmp_path}/{{nap}}")
    with pytest.raises(KeyboardInterrupt), Runner(command, threads=2, progress=interrupt) as runner:
        runner.run({"nap": [0, 60]})
    for _ in range(1000):
        try:
            os.kill(int(record.read_text()), 0)
        except ProcessLookupError:
            return
        time.sleep(0.01)
    pytest.fail("the command is still running")


@pytest.mark.parametrize(
    ("simulator", "keywords", "design", "message"),
    [
        ("./simulate --fast", {}, {}, "never a string"),
        (["./no-such-program"], {}, {}, "no program"),
        (3, {}, {}, "not a simulator"),
        (print, {"n": 5}, {}, "Only a `Model` takes `n`"),
        (print, {}, {"do": "x = 1"}, "Only a `Model` takes interventions"),
        (print, {"executor": 4}, {}, "`executor` cannot be"),
        (FLU, {}, {"params": {"betta": [1]}}, "Did you mean `beta`"),
        (FLU, {}, {"params": {"remarks": ["a note"]}}, "no parameter `remarks`"),
        (FLU, {}, {"params": {"beta": [1, np.nan]}}, "finite number"),
        (FLU, {}, {"params": {"beta": [1, 2]}, "replicates": [0]}, "2 values, for 1 runs"),
        (FLU, {"outcomes": "state"}, {}, "is a category"),
        (FLU, {"outcomes": "il"}, {}, "Did you mean `ill`"),
        (FLU, {"series": "state_X"}, {}, "no series `state_X`"),
        (FLU, {"params": pd.DataFrame({"bta": [1]})}, {}, "no parameter `bta`"),
    ],
)
def test_a_mistake_is_an_error_and_not_a_failed_run(simulator, keywords, design, message):
    with pytest.raises(pb.ParibusError, match=message), Runner(simulator, **keywords) as runner:
        runner.run(**design)
