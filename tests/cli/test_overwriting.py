"""No output replaces a file that the job reads, however the job comes by its name."""

import json
import os
import shlex
import sys
from pathlib import Path

import pytest

from paribus.cli import overwriting

RATES = "beta\n3\n"
READS = "print('{\"y\": %d}' % len(open('rates' + '.csv').read()))"
OPTIONS = "y --grid dose=0:1 --replicates 2 --threads 1 --out rates.csv"


def program(*arguments):
    return shlex.quote(json.dumps([sys.executable, "-S", "-c", *arguments]))


@pytest.fixture
def rates(command):
    Path("rates.csv").write_text(RATES)
    return Path("rates.csv")


@pytest.mark.parametrize("argument", ["rates.csv", "--in=./rates.csv", "a.csv,rates.csv", "./run <rates.csv; true"])
def test_a_file_in_a_programs_arguments_is_refused_at_once(command, rates, argument):
    ended = command(f"compare {program(READS, argument)} {OPTIONS}")
    assert (ended.status, rates.read_text(), os.listdir()) == (1, RATES, ["rates.csv"])
    assert "`rates.csv` is an input" in ended.err


@pytest.mark.parametrize("simulator", [program(READS), "model.py:f"])
@pytest.mark.parametrize("verb", ["compare", "sweep"])
def test_a_file_that_the_simulator_opens_by_itself_is_kept_and_so_is_the_result(command, rates, verb, simulator):
    Path("model.py").write_text("with open('rates.csv') as file: y = len(file.read())\nf = lambda *_: {'y': y}")
    ended = command(f"{verb} {simulator} {'--outcome ' * (verb == 'sweep')}{OPTIONS}")
    if Path("old-rates.csv").exists():
        pytest.skip("this disk does not record reads")
    assert (ended.status, rates.read_text()) == (1, RATES)
    assert "new-rates.csv" in ended.err
    assert Path("new-rates.csv").read_text().count(",7") >= 2


@pytest.mark.parametrize("records_reads", [True, False])
def test_a_file_that_nothing_reads_is_replaced(command, rates, monkeypatch, records_reads):
    if not records_reads:
        monkeypatch.setattr(overwriting, "_marked_unread", lambda path: path.read_text() and path.stat().st_atime_ns)
    ended = command(f"compare {program('print({!r})'.format(json.dumps({'y': 1})))} {OPTIONS}")
    assert ended.status == 0
    assert rates.read_text().startswith("condition")
    assert records_reads or Path("old-rates.csv").read_text() == RATES
