import errno
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from functools import partial

import numpy as np
import pandas as pd
import pytest

import paribus as pb
from paribus.experiments import Runner, compare, read_store

TEXT = "param dose = 0\ngiven age\ny ~ Normal(dose + age, 1)"
PEOPLE = pd.DataFrame({"age": [1, 2, 3]})

SCRIPT = """
import os, random, signal
def simulate(params, seed):
    if seed == int(os.environ.get("FATAL_SEED", -1)):
        os.kill(os.getpid(), signal.SIGKILL)
    return {"y": params["dose"] + random.Random(seed).gauss(0, 1 + params["dose"]), "seed": seed}
if __name__ == "__main__":
    import paribus, sys
    paribus.compare(simulate, "y", {"dose": [0, 1]}, width=0.3, min_runs=100, seed=5, store=sys.argv[1], threads=1)
"""


def fill(path, simulator, outcomes="y", **keywords):
    with Runner(simulator, outcomes, store=path, **keywords) as runner:
        runner.run({"dose": [0, 1]}, [0, 0])
    return runner


def test_a_killed_job_resumes_and_ends_with_the_same_bits(tmp_path, monkeypatch):
    script = {"__name__": "script"}
    exec(SCRIPT, script)
    job = partial(compare, script["simulate"], "y", {"dose": [0, 1]}, width=0.3, min_runs=100, threads=1)
    whole = job(seed=5, store=tmp_path / "whole.db")
    with monkeypatch.context() as patch:
        patch.setenv("FATAL_SEED", str(int(read_store(tmp_path / "whole.db")["seed"].iloc[-1])))
        patch.setenv("PYTHONPATH", pb.__path__[0] + "/..")
        assert subprocess.run([sys.executable, "-c", SCRIPT, tmp_path / "killed.db"]).returncode == -signal.SIGKILL
    resumed = job(store=tmp_path / "killed.db")
    assert whole.runs / 2 < resumed.reused < whole.runs == resumed.runs
    pd.testing.assert_frame_equal(resumed.to_frame(), whole.to_frame(), check_exact=True)
    assert sorted(each.name for each in tmp_path.iterdir()) == ["killed.db", "whole.db"]


def test_every_value_comes_back_bit_for_bit(tmp_path):
    values = [0.1 + 0.2, 5e-324, -0.0, np.nan, -np.inf, 1.7976931348623157e308]
    results = []
    for _ in range(2):
        simulate = lambda p, _: {"y": values[p["i"]], "path": values[: p["i"] + 1]}  # noqa: E731
        with Runner(simulate, "y", "path", store=tmp_path / "runs.db") as runner:
            results.append(runner.run({"i": range(6)}))
    assert runner.reused == 6
    assert results[0].values["y"].tobytes() == results[1].values["y"].tobytes()
    assert results[0].series["path"].tobytes() == results[1].series["path"].tobytes()
    assert results[0].errors == results[1].errors


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"simulator": pb.Model(TEXT.replace("1)", "2)"))}, "different simulator"),
        ({"simulator": pb.Model(TEXT).do("y = 0")}, "different simulator"),
        ({"seed": 2}, "seed 1, not 2"),
        ({"population": PEOPLE + 1}, "different population"),
        ({"outcomes": "y > 0"}, "different outcome"),
        ({"params": {"dose": 3}}, "different set of `params`"),
    ],
)
def test_another_models_store_is_refused_and_keeps_its_runs(tmp_path, change, message):
    job = {"path": tmp_path / "runs.db", "simulator": pb.Model(TEXT), "population": PEOPLE, "seed": 1}
    fill(**job)
    with pytest.raises(pb.DataError, match=message):
        fill(**job | change)
    assert fill(**job).reused == 2


def test_comments_unread_columns_threads_and_the_form_of_a_table_do_not_matter(tmp_path):
    fill(tmp_path / "runs.db", pb.Model(TEXT), population=PEOPLE)
    PEOPLE.assign(name=list("abc")).to_csv(tmp_path / "people.csv", index=False)
    model = pb.Model(f"# A trial\n\n{TEXT}  # the outcome")
    assert fill(tmp_path / "runs.db", model, population=tmp_path / "people.csv", threads=1).reused == 2


class Scaled:
    def __init__(self, k):
        self.k = k

    def __call__(self, params, seed):
        return {"y": self.k}


def written(k, through="y"):
    script = {"__name__": "script"}
    exec(f"def y(): return {k}\nK = {k}\ndef f(params, seed): return dict(y={through})", script)
    return script["f"]


@pytest.mark.parametrize(
    "make",
    [
        lambda k: lambda params, seed: {"y": k},
        lambda k: lambda params, seed, table=np.full(3000, k): {"y": table[1500]},  # noqa: B008
        lambda k: partial(lambda config, params, seed: {"y": config["k"]}, {"k": k}),
        Scaled,
        lambda k: Scaled(k).__call__,
        partial(written, through="y()"),
        partial(written, through="K"),
    ],
)
def test_a_function_is_known_by_what_it_gives(tmp_path, make):
    fill(tmp_path / "runs.db", make(1))
    assert fill(tmp_path / "runs.db", make(1)).reused == 2
    with pytest.raises(pb.DataError, match="was made with a different"):
        fill(tmp_path / "runs.db", make(2))


def test_a_function_may_keep_its_own_notes_and_give_another_outcome(tmp_path):
    calls = []
    simulate = lambda params, seed: calls.append(seed) or {"y": 1, "z": 2}  # noqa: E731
    fill(tmp_path / "runs.db", simulate)
    again = fill(tmp_path / "runs.db", simulate, "z")
    assert (again.failed, again.reused) == (0, 2)


def test_a_new_version_label_is_another_simulator_and_the_same_one_vouches_for_nothing(tmp_path):
    first, same, edited = Scaled(1), Scaled(1), Scaled(2)
    first.version, same.version, edited.version = "1", "2", "1"
    fill(tmp_path / "runs.db", first)
    for other in (same, edited):
        with pytest.raises(pb.DataError, match="different simulator"):
            fill(tmp_path / "runs.db", other)


def test_a_command_is_known_by_the_files_that_it_names(tmp_path):
    script, log = tmp_path / "model.py", tmp_path / "log.txt"
    script.write_text("import sys; open(sys.argv[1], 'a').write('ran'); print('{\"y\": 1}')")
    command = [sys.executable, "-S", str(script), str(log)]
    fill(tmp_path / "runs.db", command)
    assert fill(tmp_path / "runs.db", command).reused == 2
    script.write_text("print('{\"y\": 2}')")
    with pytest.raises(pb.DataError, match=r"different file .*model\.py"):
        fill(tmp_path / "runs.db", command)


def test_a_run_that_raised_is_recorded_and_tried_again(tmp_path):
    def simulate(params, seed):
        return {"y": params["dose"] and int((tmp_path / "licence").read_text())}

    assert fill(tmp_path / "runs.db", simulate).failed == 1
    assert "FileNotFoundError" in read_store(tmp_path / "runs.db")["error"][1]
    (tmp_path / "licence").write_text("7")
    assert fill(tmp_path / "runs.db", simulate).reused == 1
    assert read_store(tmp_path / "runs.db")["y"].tolist() == [0, 7]


def test_a_store_with_no_good_run_is_free_for_the_mended_simulator(tmp_path):
    fill(tmp_path / "runs.db", lambda params, seed: 1 / 0)
    assert fill(tmp_path / "runs.db", Scaled(1)).failed == 0


def test_a_file_that_is_no_store_is_refused_and_left_alone(tmp_path):
    (tmp_path / "people.csv").write_text("id,age\n1,30\n" * 20)
    with closing(sqlite3.connect(tmp_path / "other.db")) as db:
        db.execute("CREATE TABLE runs (x)")
    for path in list(tmp_path.iterdir()):
        before = path.read_bytes()
        for use in (partial(fill, simulator=Scaled(1)), read_store):
            with pytest.raises(pb.DataError, match="Name another file"):
                use(path)
        assert path.read_bytes() == before
    with pytest.raises(pb.DataError, match="folder exists"):
        fill(tmp_path / "nowhere" / "runs.db", Scaled(1))


def test_two_jobs_cannot_share_a_store_at_once(tmp_path):
    with Runner(Scaled(1), store=tmp_path / "runs.db"), pytest.raises(pb.DataError, match="Another job"):
        fill(tmp_path / "runs.db", Scaled(1))


@pytest.mark.parametrize("trouble", ["pages", "file size"])
def test_a_full_disk_is_named_and_the_store_resumes(tmp_path, trouble):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    fill(tmp_path / "runs.db", Scaled(1))

    def overfill():
        with Runner(Scaled(1), store=tmp_path / "runs.db", threads=1) as runner:
            if trouble == "pages":
                runner._store._db.execute("PRAGMA max_page_count = 8")
            else:  # as a quota does, it makes a write fail with another error than a full disk's
                resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, limits[1]))
            try:
                runner.run({"dose": range(5000)})
            finally:
                resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    with pytest.raises(pb.DataError, match=r"(?s)disk is full.*Free some space"):
        overfill()
    assert fill(tmp_path / "runs.db", Scaled(1)).reused == 2


@pytest.mark.parametrize(
    ("code", "number"), [("BUSY", errno.ENOLCK), ("IOERR_LOCK", errno.ENOSYS), ("IOERR_RDLOCK", errno.EIO)]
)
def test_a_disk_without_locks_is_named(tmp_path, monkeypatch, code, number):
    def refuse(error):
        raise error

    fill(tmp_path / "runs.db", Scaled(1))
    (error := sqlite3.OperationalError("disk I/O error")).sqlite_errorname = f"SQLITE_{code}"
    monkeypatch.setattr(sqlite3, "connect", lambda *_, **__: refuse(error))
    monkeypatch.setattr(pytest.importorskip("fcntl"), "lockf", lambda *_: refuse(OSError(number, "")))
    for use in (partial(fill, simulator=Scaled(1)), read_store):
        with pytest.raises(pb.DataError, match="has no file locks"):
            use(tmp_path / "runs.db")
