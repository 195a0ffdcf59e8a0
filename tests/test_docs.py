"""The manual: its examples run, it builds as a site, and its references leave nothing out."""

import inspect
import re
import shlex
import shutil
from pathlib import Path

import pytest

import paribus
from paribus.cli.app import application, verbs

ROOT = Path(__file__).parents[1]
PAGES = {page.name: page.read_text("utf-8") for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}


READS = {"nhefs.md": "data/cohorts/nhefs.csv"}  # public data, which the project does not ship


def blocks(page, language):
    return re.findall(rf"^```(?:{language})\n(.*?)^```", PAGES[page], re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")])
def test_the_examples_run(page, tmp_path, monkeypatch, request):
    from matplotlib import pyplot

    if page in READS:
        shutil.copy(request.getfixturevalue("shared") / READS[page], tmp_path)
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for block in blocks(page, "python"):
        exec(compile(block, page, "exec"), namespace)
    pyplot.close("all")
    for table in re.findall(r"\| Lines of a model \|\n.*\n((?:\|.*\n)+)", PAGES[page]):
        lines = [line for row in table.splitlines() for line in re.findall("`(.*?)`", row.split("|")[2])]
        (namespace["model"] + "\n".join(lines)).simulate(n=100, steps=3, seed=1)


def test_every_command_line_is_one_that_the_command_takes():
    text = "\n".join(block for page in PAGES for block in blocks(page, "sh|console")).replace("\\\n", "")
    lines = re.findall(r"(?m)^(?:\$ )?(?:\.venv/bin/)?paribus (.*?)(?: [>|] [\w.]+)?$", text)
    assert len(lines) > 30
    for words in (shlex.split(line, comments=True) for line in lines):
        application(words[0]).parse_args(words, print_error=False, exit_on_error=False)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The text of each page. The build is strict, so a broken link or a page outside the navigation stops it."""
    from mkdocs.commands.build import build
    from mkdocs.config import load_config

    folder = tmp_path_factory.mktemp("site")
    build(load_config(str(ROOT / "mkdocs.yml"), site_dir=str(folder)))
    return {page.name: page.read_text("utf-8") for page in [*folder.glob("*.html"), *folder.rglob("*.css")]}


def test_the_site_is_whole_and_loads_nothing_from_the_network(site):
    for name, text in site.items():
        assert not re.findall(r"""(?:\bsrc=|<link[^>]*href=|url\()["']?(?:https?:)?//""", text), name
        assert "```" not in text, name
    assert [page for page in PAGES if f"({page}" not in PAGES["index.md"]] == ["README.md", "index.md"]

    assert [name for name in paribus.__all__ if f'id="{name}"' not in site["api.html"]] == []
    assert [name for name in paribus.__all__ if not inspect.getdoc(getattr(paribus, name))] == []
    sections = dict(re.findall(r'(?s)<h2 id="([\w-]+)">(.*?)(?=<h2|\Z)', site["verbs.html"]))
    assert sections.keys() == verbs().keys()
    for listed in re.findall(r"Shared options</a>:(.*)", site["verbs.html"]):
        assert [each for each in re.findall(r"--[\w-]+", listed) if f"`{each}" not in PAGES["command.md"]] == []
    for verb in verbs().keys() - {"study"}:
        assert f"`{verb}`" in PAGES["command.md"]
        for option in application(verb)[verb].assemble_argument_collection():
            assert not option.name.startswith("--") or option.name in sections[verb], (verb, option.name)
