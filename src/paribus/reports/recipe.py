"""What makes a report again: a command, the same in Python, and a digest of each table that it read."""

import hashlib
import os
import re
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..engine.data.setting import Options
from ..model import Model

__all__ = ["Recipe", "recipe"]

_OPTIONS = {"treated": "do", "control": "against", "outcomes": "outcome"}


class Recipe(NamedTuple):
    file: str  # what to save the model as
    command: str  # empty if only Python can do it
    python: str
    digests: dict[str, str]  # by file name; its folder is not the reader's business
    needs: list[str]  # names in the Python that the reader must supply


def recipe(model: Model, arguments: Mapping[str, Any], options: Options) -> Recipe:
    file = (re.sub(r"\W+", "_", arguments["title"]).strip("_")[:40].lower() or "the") + ".model"
    digests: dict[str, str] = {}
    needs = ["functions"] * bool(model.functions)

    def plain(name: str, value: Any) -> Any:
        """A value as it can be written down, or else a name that stands for it."""
        if isinstance(value, Mapping) and name in ("params", "contacts", "inputs"):
            return {key: plain(f"{name}_{key}", each) for key, each in value.items()}
        if isinstance(value, str | os.PathLike):
            path = Path(value).expanduser()
            if path.is_file():
                with path.open("rb") as opened:
                    digests[path.name] = hashlib.file_digest(opened, "sha256").hexdigest()
            return path.name
        if isinstance(value, int | float | np.number):
            return int(value) if value == int(value) else float(value)
        needs.append(name)
        return _Name(name)

    run = {name: plain(name, x) for name, x in sorted(options.items()) if x is not None and name != "threads"}
    given = {name: value for name, value in arguments.items() if value} | run
    keywords = "".join(f"    {name}={value!r},\n" for name, value in given.items())
    loading = f"pb.load({file!r}{', functions' * bool(model.functions)})"
    python = f'import paribus as pb\n\npb.report(\n    {loading},\n{keywords}).save("report.html")'
    lines = [f"paribus report {file} --out report.html", *(word for each in given.items() for word in _options(*each))]
    return Recipe(file, " \\\n  ".join(lines) * (not needs), python, digests, needs)


def _options(name: str, value: Any) -> list[str]:
    option = "param" if name == "params" and isinstance(value, dict) else _OPTIONS.get(name, name)
    values = [f"{key}={each}" for key, each in value.items()] if isinstance(value, dict) else value
    return [f"--{option}={shlex.quote(str(each))}" for each in (values if isinstance(values, list) else [values])]


class _Name(str):
    def __repr__(self) -> str:
        return str(self)
