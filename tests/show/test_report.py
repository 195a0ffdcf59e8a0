import hashlib
import html
import re
import shlex
from pathlib import Path

import pytest

import paribus as pb
from paribus.cli.app import run as command

RUN = {"n": 200, "steps": 15, "seed": 4, "replicates": 5}


def block(page, name):
    return html.unescape(re.search(f'<pre id="{name}">(.*?)</pre>', page, re.DOTALL)[1])


def test_the_page_opens_alone_and_shows_everything(browser, tmp_path):
    model, options = pb.example("sir"), {"params": {"beta": 0.07}, **RUN}
    pb.report(model, "vaccinated = 1", **options).save(tmp_path / "sir.html")
    browser.get((tmp_path / "sir.html").as_uri())
    words = browser.find_element("tag name", "body").text
    effect = pb.effect(model, "infected", "vaccinated = 1", **options)
    assert re.search(r"interval (.+?);", str(effect))[1] in words
    assert "beta 0.07 Uniform(0, 0.1) in place of 0.03" in words
    assert f"Seed 4. Paribus {pb.__version__}." in words
    assert " ".join(model.equations().split()) in " ".join(words.split())
    widths = browser.execute_script("return [...document.images].map((each) => each.naturalWidth)")
    assert len(widths) == 6  # effects, overview, states, the full DAG, counts and prevalence
    assert all(widths)
    assert not browser.execute_script("return performance.getEntriesByType('resource').length")
    assert browser.execute_script("return document.body.scrollWidth <= innerWidth")


def test_a_level_named_script_is_text(browser, tmp_path, markup):
    page = pb.report(markup, 'state[t] = "<script>" where t == 1', title="</title><i>x", results=["<u>"], replicates=3)
    page.save(tmp_path / "page.html")
    browser.get((tmp_path / "page.html").as_uri())
    words = browser.find_element("tag name", "body").text
    assert '-> "<script>" with probability' in words
    assert "<b>Not bold</b> & </pre><script>" in words
    assert "left out" not in words
    assert browser.title == "</title><i>x"
    assert not browser.find_elements("css selector", "script, img[onerror], i, u")


@pytest.mark.parametrize("params", [{"k": -2}, "draws.csv"], ids=["values", "table"])
def test_its_own_recipes_make_the_same_page_from_a_fresh_seed(tmp_path, monkeypatch, params):
    monkeypatch.chdir(tmp_path)
    Path("draws.csv").write_text("k\n1\n2\n3\n")
    Path("people.csv").write_text("group\n" + "it's\nb\n" * 10)
    model = pb.Model("given group\nparam k = 1\ndose = 0\noutcome y = k * dose\nnoise ~ Normal(0, 1)")
    keywords = {
        "population": tmp_path / "people.csv",
        "params": params,
        "among": 'group == "it\'s"',
        "replicates": 3,
    }
    page = pb.report(
        model, "dose = 1 + noise\nnoise ~ Normal(1, 1)", "dose = 1", title="A b", scale="ratio", **keywords
    ).html
    assert str(tmp_path) not in page
    assert hashlib.sha256(Path("people.csv").read_bytes()).hexdigest() in page
    Path("a_b.model").write_text(block(page, "text"))
    assert command(shlex.split(block(page, "command").replace("\\\n", ""))[1:]) == 0
    assert Path("report.html").read_text("utf-8") == page
    Path("report.html").unlink()
    exec(block(page, "python"), {})
    assert Path("report.html").read_text("utf-8") == page


def test_a_table_in_memory_is_named_but_not_shown():
    page = pb.report(pb.Model("given code\nknown = not is_missing(code)"), population={"code": ["private"]}).html
    assert "private" not in page
    assert "population=population" in block(page, "python")
    assert 'id="command"' not in page


def test_the_command_never_replaces_a_file_unasked(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("one.model").write_text("x = 1")
    Path("one.html").write_text("mine")
    assert command(["report", "one.model"]) == 0
    assert Path("one.html").read_text() == "mine"
    assert "one-2.html" in capsys.readouterr().out
    for words, complaint in [("--out one.pdf", ".html"), ("--outcome x", "needs an intervention")]:
        assert command(["report", "one.model", *words.split()]) == 1
        assert complaint in capsys.readouterr().err


def test_a_figure_that_cannot_be_drawn_is_explained():
    text = "\n".join(f"x{i} = {i}" for i in range(301))
    assert "A figure is left out. A picture has room for 300 nodes" in pb.report(pb.Model(text)).html
