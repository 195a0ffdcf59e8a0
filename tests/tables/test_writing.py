"""What we write reads back, runs nothing in a spreadsheet, and is whole or absent."""

import csv
import errno
import os
import stat
import threading

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from paribus import DataError
from paribus.files import replacing, require_writable
from paribus.tables import read_table, write_table

HOSTILE = ["=1+1", "+x", "-x", "@SUM(A1)", "'=x", "''-x", 'a,"b";c', "two\nlines", "NA", "it's", "'tis", "é"]


def cells(table):
    return {name: [None if pd.isna(x) else x for x in column] for name, column in table.items()}


@pytest.mark.parametrize("ending", ["csv", "tsv", "csv.gz", "parquet", "CSV"])
def test_a_table_reads_back_exactly(tmp_path, ending):
    size = len(HOSTILE)
    table = pd.DataFrame(
        {
            "id": 2**60 + np.arange(size),
            "=x": np.r_[np.random.default_rng(1).normal(size=size - 3), np.nan, -np.inf, 1e-300],
            "ill": pd.array([True, None, False] * (size // 3)),
            "text": HOSTILE,
            "level": pd.Categorical([*HOSTILE[1:], None]),
        }
    )
    write_table(table, tmp_path / f"a.{ending}")
    assert cells(read_table(tmp_path / f"a.{ending}", "table")) == cells(table)


@settings(max_examples=40)
@given(st.lists(st.text("=+-@'\" \t\r\n,;a", min_size=1, max_size=5), min_size=1, max_size=4))
def test_no_text_is_written_as_a_formula(tmp_path, texts):
    write_table(
        pd.DataFrame({texts[0]: texts, "level": pd.Categorical(texts), "mixed": [*texts[1:], 1]}), tmp_path / "a"
    )
    with open(tmp_path / "a", newline="") as file:
        rows = list(csv.reader(file))
    assert len(rows) == len(texts) + 1
    assert not [cell for row in rows for cell in row if cell.lstrip().startswith(tuple("=+-@"))]


@pytest.mark.parametrize("name", ["a.xlsx", "a.feather", "a.json.gz"])
def test_a_file_never_holds_another_format_than_its_name_says(tmp_path, name):
    with pytest.raises(DataError, match="what kind of file"):
        write_table(pd.DataFrame({"x": [1]}), tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_a_named_index_and_a_long_seed_are_kept(tmp_path):
    write_table(pd.DataFrame({"seed": [2**100]}, pd.Index(["a"], name="term")), tmp_path / "a.csv")
    assert cells(read_table(tmp_path / "a.csv", "table")) == {"term": ["a"], "seed": [str(2**100)]}


@pytest.mark.parametrize(
    ("failure", "raised"), [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(errno.ENOSPC, "No space"), DataError)]
)
def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path, failure, raised):
    def write():
        with replacing(tmp_path / "a.csv") as file:
            file.write(b"half")
            raise failure

    (tmp_path / "a.csv").write_text("old")
    with pytest.raises(raised):
        write()
    assert {each.name: each.read_text() for each in tmp_path.iterdir()} == {"a.csv": "old"}


@pytest.mark.skipif(os.name != "posix", reason="needs links, modes and named pipes")
def test_links_modes_and_pipes_survive_a_write(tmp_path):
    real, link, pipe = tmp_path / "real", tmp_path / "link", tmp_path / "pipe"
    real.touch(0o600)
    link.symlink_to(real)
    os.mkfifo(pipe)
    heard = []
    (reader := threading.Thread(target=lambda: heard.append(pipe.read_text()), daemon=True)).start()
    for path in (link, pipe):
        require_writable(path)
        write_table(pd.DataFrame({"x": [1]}), path)
    reader.join()
    assert [real.read_text()] == heard == ["x\n1\n"]
    assert (link.is_symlink(), pipe.is_fifo(), stat.S_IMODE(real.stat().st_mode)) == (True, True, 0o600)
