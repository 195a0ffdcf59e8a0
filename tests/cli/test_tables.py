"""Every verb that reads a table can be told how it is written."""

import json

import pytest

from paribus.cli.app import verbs

SETTINGS = "--separator ';' --decimal , --encoding cp1252"


@pytest.mark.parametrize("verb", sorted(set(verbs()) - {"examples", "study"}))
def test_each_verb_takes_the_settings(command, verb):
    assert "--decimal" in command(f"{verb} --help").out


def test_the_settings_reach_a_verbs_files_and_end_with_it(command, tmp_path):
    (tmp_path / "a.csv").write_bytes("id;town;income\n1;Zürich;12.000\n2;Bern;950\n".encode("cp1252"))
    (tmp_path / "a.model").write_text("given income\noutcome total_income = sum(income)")
    assert "12950" in json.dumps(json.loads(command(f"run a.model --population a.csv {SETTINGS} --json").out))
    assert "--encoding cp1252" in command("run a.model --population a.csv").err
    assert "--decimal ," in command("run a.model --population a.csv --encoding cp1252").err
