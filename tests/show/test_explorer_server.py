"""The explorer's server, asked directly. Each is one that the test starts on this computer."""

import http.client
import json
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pandas as pd
import pytest

import paribus as pb
from paribus.explorer.sliders import slider

RUN = {"n": 300, "steps": 20, "seed": 2}


def ask(url, path, body=None, headers=()):
    address = urlsplit(url)
    connection = http.client.HTTPConnection(address.hostname, address.port, timeout=120)
    try:
        sent = body if body is None or isinstance(body, str) else json.dumps(body)
        target = path if path.startswith("/") else address.path + path
        connection.request("GET" if body is None else "POST", target, sent, dict(headers))
        response = connection.getresponse()
        content = response.read()
        return response.status, json.loads(content) if "json" in response.getheader("content-type", "") else content
    finally:
        connection.close()


@pytest.fixture(scope="module")
def url():
    with pb.explore(pb.example("sir"), browser=False, **RUN) as explorer:
        yield explorer.url


def drawn(url, scenario):
    """Each curve's values in both worlds."""
    return {e["name"]: [world["values"] for world in e["worlds"]] for e in ask(url, "curves", scenario)[1]["curves"]}


def test_curves_are_those_of_simulate(url):
    model, scenario = pb.example("sir"), {"do": "beta = 0.01", "against": "vaccinated = 1", "params": {"beta": 0.09}}
    worlds = [model.do(scenario[box]) for box in ("do", "against")]
    runs = [each.simulate(params={"beta": 0.09}, record="sick_friends", **RUN) for each in worlds]
    assert runs[0].series.equals(model.simulate(params={"beta": 0.01}, **RUN).series)
    assert drawn(url, scenario) == {x: [list(run.series[f"state_{x}"]) for run in runs] for x in "SIR"}
    means = drawn(url, scenario | {"chart": "sick_friends"})["mean sick_friends"]
    np.testing.assert_allclose(np.array(means, float), [run.panel.groupby("t")["sick_friends"].mean() for run in runs])


def test_only_the_flat_end_of_a_long_run_is_left_off(url):
    end = ask(url, "curves", {"params": {"steps": 1000}})[1]["flatFrom"]
    series = pb.example("sir").simulate(**RUN | {"steps": 1000}).series[["state_S", "state_I", "state_R"]]
    assert end <= 250
    assert (series.iloc[end:].nunique() == 1).all()


def test_a_long_curve_keeps_its_peaks():
    with pb.explore(pb.Model("x[t] = (t == 1234) - (t == 4001)"), steps=5003, browser=False) as explorer:
        points = ask(explorer.url, "curves", {})[1]["curves"][0]["worlds"][0]
    assert {t: x for t, x in zip(points["steps"], points["values"], strict=True) if x} == {1234: 1, 4001: -1}
    assert len(points["steps"]) < 1100


def test_it_answers_only_on_loopback_to_its_own_name_and_secret(url):
    assert urlsplit(url).hostname == "127.0.0.1"
    assert ask(url, "")[0] == 200
    assert ask(url, "/")[0] == ask(url, "/another/curves", {})[0] == ask(url, "/another/main.js")[0] == 404
    status, notice = ask(url, "/another/")
    assert status == 404
    assert urlsplit(url).path.strip("/").encode() not in notice
    assert ask(url, "", headers={"Host": "example.invalid"})[0] == 400
    assert ask(url, "../app.py")[0] == ask(url, "%2e%2e/app.py")[0] == 404


def test_no_file_that_a_page_names_is_read(url, tmp_path):
    path = tmp_path / "table.csv"
    path.write_text("beta\n0.5\n")
    for body in ({"population": str(path)}, {"params": str(path)}, {"params": {"beta": str(path)}}, {"inputs": {}}):
        status, answer = ask(url, "curves", body)
        assert status == 422
        assert "0.5" not in answer["error"]


@pytest.mark.parametrize(
    ("path", "body", "words"),
    [
        ("curves", "{", "not JSON"),
        ("curves", [], "not one that"),
        ("curves", {"do": "#" * 200_001}, "over 200,000 bytes"),
        ("curves", {"params": {"beta": None}}, "must be a number"),
        ("curves", {"params": {"beta": 10**400}}, "finite"),
        ("curves", {"params": {"n": 0.5}}, "whole number"),
        ("curves", {"params": {"betta": 1}}, "Did you mean `beta`"),
        ("curves", {"seed": "-1"}, "whole number"),
        ("curves", {"do": "\ud800"}, "intervention"),
        ("people", {"colour": "prevalence"}, "not a variable of each person"),
        ("person", {"person": "300"}, "Nobody has the id `300`"),
        ("person", {"person": "9" * 30}, "Nobody has the id"),
        ("effect", {"scale": "odds"}, "Unknown scale"),
    ],
    ids=range(13),
)
def test_a_bad_request_gets_a_message(url, path, body, words):
    status, answer = ask(url, path, body)
    assert status == 422
    assert words in answer["error"]


def test_work_that_nobody_waits_for_is_dropped():
    begun = threading.Semaphore(0)
    model = pb.Model("x ~ Normal(0, 1)\noutcome y = noted(x)", {"noted": lambda x: begun.release() or x})
    with pb.explore(model, "x = 1", n=70_000, replicates=10**6, threads=1, browser=False) as explorer:
        address = urlsplit(explorer.url)
        for _ in range(4):  # more than run at once, and each would take hours
            connection = http.client.HTTPConnection(address.hostname, address.port)
            connection.request("POST", address.path + "effect", "{}")
            assert begun.acquire(timeout=60)
            connection.close()
        assert ask(explorer.url, "rough_effect", {})[1]["words"]["runs"] == "6"


def test_a_population_is_read_once_and_its_ids_are_shown(tmp_path):
    path = tmp_path / "people.csv"
    pd.DataFrame({"id": ["007", "x"], "Age": [30, None]}).to_csv(path, index=False)
    with pb.explore(pb.Model("given age\nold = age > 20"), population=path, browser=False) as explorer:
        path.unlink()
        answers = [ask(explorer.url, "person", {"person": each, "do": "age = age - 15"})[1] for each in ("007", "x")]
        assert ask(explorer.url, "person", {"person": "7"})[0] == 422
    ages = [[world["values"] for world in each["variables"][0]["worlds"]] for each in answers]
    assert ages == [[[15], [30]], [[None], [None]]]


def test_tables_are_read_once(tmp_path):
    files = {"people": "id,age\na,30\nb,40\n", "edges": "source,target\na,b\n", "price": "t,price\n0,1\n1,10\n"}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    model = pb.Model(
        "param steps = 1\nparam k = 1\ngiven age, price[t]\ncontacts friends = Given()\n"
        "cost[t] = k * price[t] * sum(age, over=friends)"
    )
    people, edges, price = (tmp_path / name for name in files)
    tables = {"population": people, "contacts": {"friends": edges}, "inputs": {"price": price}}
    with pb.explore(model, "k = 2", browser=False, replicates=2, **tables) as explorer:
        for path in (people, edges, price):
            path.unlink()
        assert drawn(explorer.url, {"params": {"k": 3}})["mean cost"] == [[70, 700], [105, 1050]]
        assert ask(explorer.url, "effect", {"outcome": "cost"})[1]["numbers"]["estimate"] == 350


def test_mistakes_are_told_before_it_starts(url):
    model = pb.example("sir")
    for options, words in [
        ({"outcome": "infcted"}, "infected"),
        ({"position": ["state", "vaccinated"]}, "two numbers"),
        ({"treated": "state: I -> R with probability 2"}, "probabilit"),
        ({"port": urlsplit(url).port}, "another port"),
    ]:
        with pytest.raises(pb.ModelError, match=words):
            pb.explore(model, browser=False, **RUN, **options)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("0.03 ~ Uniform(0, 0.1)", {"low": 0, "high": 0.1, "step": 0.001}),
        ("5 ~ Uniform(0, 1)", {"low": 0, "high": 5}),
        ("0 ~ Normal(0, 1)", {"low": -2.57, "high": 2.57}),
        ("3 ~ Poisson(3)", {"step": 1, "high": 8}),
        ("0.8", {"low": 0, "high": 1}),
        ("0", {"low": 0, "high": 1}),
        ("16", {"high": 50, "step": 1}),
        ("-1.9", {"low": -5, "high": 0}),
        ("False", {"kind": "switch"}),
        ("1 ~ Categorical({1: 0.5, 4: 0.5})", {"levels": [1, 4]}),
    ],
)
def test_a_slider_spans_the_prior_or_a_round_range(line, expected):
    model = pb.Model(f"param a = {line}\nx = a")
    found = slider(model.system, "a", float(model.params["a"]))
    assert {key: found[key] for key in expected} == expected


@pytest.mark.skipif(sys.platform == "win32", reason="sends a signal")
def test_the_command_serves_until_it_is_interrupted():
    line = [sys.executable, "-m", "paribus", "explore", "bmi", "--no-browser", "--seed", "5"]
    environment = os.environ | {"PYTHONPATH": str(Path(pb.__file__).parents[1])}
    with subprocess.Popen(line, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            address = process.stdout.readline().split()[2]
            assert ask(address, "description", {})[1]["opening"]["seed"] == "5"
            process.send_signal(signal.SIGTERM)
            assert process.communicate(timeout=60)[1].splitlines()[-1] == "Stopped."
        finally:
            process.kill()
