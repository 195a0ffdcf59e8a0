"""The verbs agree with each other, and what one writes another reads."""

import json
from pathlib import Path

import pandas as pd
import pytest

import paribus as pb
from paribus.cli.app import application, verbs

MODEL = """
param n = 200
param size = 2
param shift = 0
age ~ Normal(0, 1)
sex ~ Bernoulli(0.5)
treated ~ Bernoulli(expit(age + sex))
y ~ Normal(shift + size*treated + age + sex, 1)
outcome level = mean(y)
"""
CONTRAST = "--do 'treated = 1' --against 'treated = 0' --seed 1"


@pytest.fixture
def result(command):
    Path("m.model").write_text(MODEL)

    def result(line):
        ended = command(f"{line} --json")
        assert ended.status == 0, ended.err
        return json.loads(ended.out)

    return result


def test_every_verb_has_the_shared_options_that_make_sense_for_it():
    options = {
        verb: {each.name for each in application(verb)[verb].assemble_argument_collection()}
        for verb in verbs().keys() - {"study"}
    }

    def lacking(option):
        return {verb for verb, names in options.items() if option not in names}

    showing, listing = {"animate", "explore", "report"}, {"check", "examples"}
    assert lacking("--json") == showing
    assert lacking("--out") == listing | {"explore"}
    assert lacking("--plot") == showing | listing | {"counterfactual"}
    assert lacking("--seed") == {"dag", "examples"}


def test_a_list_takes_commas_or_repeats(result):
    line = "assess m.model treated y --replicates 3 --truth 2 --seed 1"
    commas = result(f"{line} --adjust age,sex --estimator 'crude, regression' --param size=2,shift=1")
    repeats = "--adjust age --adjust sex --estimator crude --estimator regression --param size=2 --param shift=1"
    assert commas == result(f"{line} {repeats}")
    assert len(commas["rows"]) == 2


def test_a_range_takes_a_colon_or_a_comma(result):
    colon, comma = (result(f"sweep m.model --prior size=3{mark}4 --points 8 --seed 1") for mark in ":,")
    assert colon == comma
    assert all(3 < row["size"] < 4 for row in colon["rows"])


def test_an_effect_is_averaged_over_a_table_of_draws(command, result):
    pd.DataFrame({"size": [1, 2, 6], "shift": 0}).to_csv("draws.csv", index=False)
    (row,) = result(f"effect m.model y {CONTRAST} --params draws.csv --param shift=100")["rows"]
    assert (row["estimate"], row["replicates"] % 3) == (pytest.approx(3), 0)
    assert row["second"] > 99
    assert "size = 1 to 6" in command("check m.model --params draws.csv").out
    (row,) = result("compare m.model y --arm 'treated = 1' --baseline 'treated = 0' --params draws.csv")["rows"][:1]
    assert row["estimate"] == pytest.approx(3)


def test_an_effect_allows_for_the_error_of_a_fit(result):
    result("run m.model --seed 1 --out data.csv")
    text = "param n = 200\ntreated ~ Bernoulli(?)\ny ~ Normal(? + ?*treated, ?)"
    Path("open.model").write_text(text)
    coefficient = pb.fit(pb.Model(text), "data.csv").coefficients.set_index("term").loc["treated"]
    (row,) = result(f"effect open.model y {CONTRAST} --replicates 5 --data data.csv")["rows"]
    assert row["estimate"] == pytest.approx(coefficient.estimate, rel=1e-4)
    assert row["high"] - row["low"] == pytest.approx(coefficient.high - coefficient.low, rel=0.3)  # 5 of its errors


def test_effects_takes_one_intervention_as_effect_does(result):
    line = f"m.model y {CONTRAST} --do 'shift = 1' --replicates 3"
    assert [result(f"{verb} {line}")["rows"][0]["estimate"] for verb in ("effect", "effects")] == pytest.approx([3, 3])


def test_any_table_may_go_to_standard_output(command, result):
    ended = command("assess m.model treated y --estimator crude --replicates 3 --truth 2 --estimates -")
    assert len(ended.out.splitlines()) == 4
    assert not Path("-").exists()


def test_help_is_also_a_word(command):
    assert command("help run") == command("run --help")
    assert command("help") == command("") == command("--help")
