"""A store and a worker must see a function's code and settings as they now stand, wherever those are kept."""

import importlib
import random
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import paribus as pb
from paribus.experiments import Runner, read_store
from paribus.experiments.command import Command
from paribus.experiments.fingerprint import digest, identity
from paribus.experiments.sending import pickled, unpickled


@pytest.fixture
def package(tmp_path, monkeypatch):
    """Writes the package `clinic` with a rate in it, and imports it afresh."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (folder := tmp_path / "clinic").mkdir()
    (folder / "__init__.py").touch()
    (folder / "model.py").write_text("from . import rates\ndef simulate(params, seed): return {'y': rates.RATE}")

    def forget():
        for name in [each for each in sys.modules if each.partition(".")[0] == "clinic"]:
            del sys.modules[name]
        importlib.invalidate_caches()

    def write(rate):
        (folder / "rates.py").write_text(f"RATE = {rate}\ndef rate(): return RATE")
        forget()

    yield write
    forget()


def script(text):
    names = {"__name__": "script"}
    exec(text, names)
    return names["f"]


@pytest.mark.parametrize(
    "text",
    [
        "import clinic.rates\ndef f(): return clinic.rates.rate()",
        "def f():\n from clinic.rates import rate\n return rate()",
        "def f():\n from clinic import rates\n return rates.RATE",
        "def f():\n import clinic.rates as rates\n return rates.rate()",
    ],
)
def test_an_edit_to_a_module_shows_however_it_is_imported(package, text, tmp_path):
    def resume(rate):
        package(rate)
        function = script(text)
        with Runner(lambda params, seed: {"y": function()}, store=tmp_path / "runs.db") as runner:
            runner.run()
        return runner.reused

    assert [resume(1), resume(1)] == [0, 1]
    with pytest.raises(pb.DataError, match="gave 1 for `y`, and now gives 2"):
        resume(2)


@pytest.mark.parametrize(
    "text",
    [
        "f = lambda: {}",
        "f = (lambda rate: lambda: rate)({})",
        "import functools\nf = functools.partial(max, {})",
        "class Town: pass\nf = Town()\nf.rate = {}",
        "import argparse, sys\nf = argparse.Namespace(rate={}, log=sys.__stderr__)",
        "import pandas as pd\nf = pd.Series([0.1, 0.2], [{}, 5])",
        "import pandas as pd\nf = pd.DataFrame(dict(x=[0.1, 0.2]), [{}, 5])",
        "import types\nf = types.SimpleNamespace(rate=lambda: {})",
    ],
)
def test_objects_that_are_a_parameters_values_are_told_apart(text):
    first, again, other = (digest(script(text.format(rate))) for rate in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize(
    "text",
    [
        "@cache\ndef rate(k): return k if k < 2 else rate(k - 1) + rate(k - 2)\ndef f(): return rate(7) - 10",
        "@lru_cache(4, typed=True)\ndef link(): return threading.Lock()\ndef f(): return 3 + link().locked()",
        "class Town:\n @cache\n def rate(self): return 3\ndef f(): return Town().rate()",
        "class Town:\n @cached_property\n def rate(self): return 3\ndef f(): return Town().rate",
        "class Town:\n @staticmethod\n @cache\n def rate(): return 3\ndef f(): return Town.rate()",
        "@singledispatch\ndef g(x): return 1\n@g.register\ndef _(x: str): return 1 + g(0)\nf = lambda: g(0) + g('')",
        "class T:\n @singledispatchmethod\n def g(self, x): return 3\ndef f(): return T().g(0)",
        "f = cache(partial(max, 1, 3))",
    ],
)
def test_a_function_under_a_decorator_of_functools_can_be_sent(text):
    function = script(f"import threading\nfrom functools import *\n{text}")
    assert function() == 3
    assert unpickled(pickled(function))() == 3


def test_the_state_of_a_global_generator_is_no_part_of_a_parameter():
    held = [stats.gamma(2), random.gauss, np.random.normal]
    before = digest(held)
    held[0].rvs(), held[1](), held[2]()
    assert digest(held) == before != digest([stats.gamma(3), *held[1:]])


def test_a_file_after_an_equals_sign_is_part_of_a_command(tmp_path):
    command, found = Command(["simulate", f"--config={tmp_path / 'town.json'}"]), []
    for text in "12":
        (tmp_path / "town.json").write_text(text)
        found.append(identity(command, {}))
    assert found[0] != found[1]


def test_a_worker_sees_what_was_set_in_a_package_after_its_import(package):
    package(1)
    model = importlib.import_module("clinic.model")
    model.rates.RATE = 2
    sent = pickled(model.simulate)
    package(1)  # as a new process would find it
    assert unpickled(sent)({}, 0) == {"y": 2}


@pytest.mark.parametrize(
    "text",
    [
        "from clinic import rates\ndef f():\n rates.RATE += 1\n return rates.rate()",
        "import clinic.model\ndef f():\n clinic.rates.RATE += 1\n return clinic.model.rates.rate()",
        "def f():\n import clinic.rates\n clinic.rates.RATE += 1\n return clinic.rates.rate()",
    ],
)
def test_on_a_worker_a_modules_functions_see_what_a_run_sets_in_it(package, text):
    package(1)
    importlib.import_module("clinic.rates").RATE = 5
    sent = pickled(script(text), with_imports=True)
    package(1)
    assert unpickled(sent)() == 6


def test_a_look_up_with_other_labels_is_refused_by_a_store(tmp_path):
    def fill(labels):
        inputs = {"rate": pd.Series([0.1, 0.2], pd.Index(labels, name="arm"))}
        model = pb.Model("arm = 1\ngiven rate[arm]\noutcome y = rate[arm]")
        with Runner(model, inputs=inputs, store=tmp_path / "runs.db") as runner:
            return runner.run().values["y"].tolist()

    assert fill([1, 2]) == [0.1]
    with pytest.raises(pb.DataError, match="different set of `inputs`"):
        fill([2, 1])


def test_an_outcome_that_is_also_a_series_comes_back_from_a_store(tmp_path):
    for reused in (0, 1):
        with Runner(pb.Model("param steps = 2\nx[t] = 3*t"), "x", "x", store=tmp_path / "runs.db") as runner:
            runs = runner.run()
        assert (runner.reused, runs.values["x"].tolist(), runs.series["x"].tolist()) == (reused, [6], [[0, 3, 6]])


def test_an_outcome_called_error_is_no_failure(tmp_path):
    swept = pb.sweep(lambda params, _: {"error": 1 / params["k"]}, {"k": [0, 2]}, store=tmp_path / "runs.db")
    assert swept.failures["k"].tolist() == [0]
    assert swept.runs["error_outcome"][1] == read_store(tmp_path / "runs.db")["error_outcome"][1] == 0.5
    assert pb.sweep(lambda params, _: {"error": 1}, {"k": [1]}).failures.empty
