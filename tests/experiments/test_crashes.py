"""A function that ends its own process, and a job that is ended from outside."""

import ctypes
import faulthandler
import json
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from joblib.externals.loky import ProcessPoolExecutor

import paribus as pb
from paribus.cli.app import run
from paribus.experiments import Runner, parallel_map, workers

posix = pytest.mark.skipif(os.name != "posix", reason="needs signals")

NAPPING = "sleep 60 & echo $! >> pids; echo $$ >> pids; wait"
SCRIPT = f"""
import subprocess, sys
def simulate(params, seed):
    subprocess.run(["sh", "-c", {NAPPING!r}])
if __name__ == "__main__":
    from paribus import Runner
    with Runner(simulate if sys.argv[1] == "function" else ["sh", "-c", {NAPPING!r}], threads=2) as runner:
        runner.run(replicates=9)
"""


def fragile(params, seed):
    if params["x"] == 40:
        faulthandler.disable()
        ctypes.string_at(0)
    return {"y": params["x"]} if params["x"] != 77 else os._exit(0)


def test_sys_exit_is_a_counted_failure():
    with Runner(lambda params, seed: sys.exit(params["x"]) if params["x"] != 1 else {"y": 1}) as runner:
        runs = runner.run({"x": [0, 1, None, "no licence"]})
    assert runs.errors == {
        0: "It called `sys.exit(0)`.",
        2: "It called `sys.exit()`.",
        3: "It called `sys.exit('no licence')`.",
    }


@posix
def test_a_signal_handlers_exit_ends_the_job():
    before = signal.signal(signal.SIGUSR1, lambda *_: sys.exit(3))
    try:
        with pytest.raises(SystemExit), Runner(lambda *_: signal.raise_signal(signal.SIGUSR1)) as runner:
            runner.run()
    finally:
        signal.signal(signal.SIGUSR1, before)


@posix
def test_a_crash_fails_its_run_alone_and_does_not_end_the_job_that_resumes(tmp_path):
    with Runner(fragile, store=tmp_path / "runs.db", isolate=True, threads=1) as runner:
        runs = runner.run({"x": range(60)})
    assert runs.errors == {40: "It crashed its process (SIGSEGV)."}
    assert runs.values["y"][~runs.failed].tolist() == [x for x in range(60) if x != 40]
    with Runner(fragile, store=tmp_path / "runs.db", threads=1) as runner:
        assert list(runner.run({"x": [40]}, [40]).errors) == [0]


@posix
def test_a_crash_that_breaks_the_callers_executor_is_counted():
    with ProcessPoolExecutor(1) as executor, Runner(fragile, executor=executor) as runner:
        runs = runner.run({"x": [77, 1, 2]})
    assert runs.errors == {0: "It crashed its process (exit status 0)."}
    assert runs.values["y"][1:].tolist() == [1, 2]


def test_a_function_that_keeps_a_link_from_its_first_run_reaches_the_workers(monkeypatch):
    monkeypatch.setattr(workers, "_WORTH_STARTING", 0)
    links = []

    def linked(_):
        links.append(threading.Lock())
        time.sleep(0.002)
        return os.getpid()

    assert set(parallel_map(linked, range(20), threads=2)) > {os.getpid()}


def test_a_file_that_exits_as_it_is_loaded_is_an_error(tmp_path, capsys):
    (tmp_path / "script.py").write_text("raise SystemExit")
    assert run(["compare", f"{tmp_path}/script.py:f", "y", "--grid", "x=0,1"]) == 1
    assert "__main__" in capsys.readouterr().err


def test_a_distance_that_exits_is_an_error(tmp_path, capsys):
    (code := tmp_path / "code.py").write_text("import sys\nf = lambda p, _: {'y': p['x']}\ng = lambda *_: sys.exit(0)")
    (data := tmp_path / "data.csv").write_text("y\n0.5\n")
    words = ["calibrate", f"{code}:f", str(data), "--prior", "x=0:1", "--distance", f"{code}:g", "--threads", "1"]
    assert run(words) == 1
    assert "sys.exit(0)" in capsys.readouterr().err


@posix
@pytest.mark.parametrize(
    ("words", "children"),
    [
        (["script.py", "function"], 2),
        (["script.py", "program"], 4),
        (["-m", "paribus", "compare", "script.py:simulate", "y", "--grid", "x=0,1", "--threads", "1"], 2),
        (["-m", "paribus", "compare", json.dumps(["sh", "-c", NAPPING]), "y", "--grid", "x=0,1", "--threads", "2"], 4),
    ],
    ids=["function", "program", "command with a function", "command with a program"],
)
def test_sigterm_leaves_no_child_running(tmp_path, words, children):
    (tmp_path / "script.py").write_text(SCRIPT)
    (pids := tmp_path / "pids").touch()
    environment = os.environ | {"PYTHONPATH": str(Path(pb.__file__).parents[1])}
    with subprocess.Popen([sys.executable, *words], cwd=tmp_path, env=environment) as job:
        while len(pids.read_text().split()) < children and job.poll() is None:
            time.sleep(0.02)
        started = psutil.Process(job.pid).children(recursive=True)
        job.terminate()
        assert job.wait(30) < 0
    assert len(started) >= children == len(pids.read_text().split())
    deadline = time.monotonic() + 10
    for each in started:
        with suppress(psutil.NoSuchProcess):
            while each.status() != psutil.STATUS_ZOMBIE:
                assert time.monotonic() < deadline
                time.sleep(0.02)
