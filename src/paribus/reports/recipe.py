"""How to make a result again: as a command, or in Python, from the same model and tables."""

import datetime
import hashlib
import os
import re
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ..engine.data.setting import Options
from ..examples import example_names
from ..model import Model
from ..tables.dialect import Dialect
from ..uncertainty.ensemble import Source, model_of

__all__ = ["Recipe", "file_for"]

_OPTIONS = {"treated": "do", "control": "against", "outcomes": "outcome"}
_WORDS = "priors", "estimates"


class Recipe:
    """A run's keywords, as they can be written down.

    Args:
        file: The model's file, or the name of an example.
        dialect: How its tables were read.
        held: Values of parameters, over any that `options` gives.
        folders: Whether to name a table's folder, which is no business of a report's reader.
    """

    def __init__(
        self,
        source: Source,
        options: Options,
        file: str,
        dialect: Dialect,
        held: Mapping[str, float] | None = None,
        folders: bool = False,
    ) -> None:
        self.file, self._folders = file, folders
        self.needs = ["functions"] * bool(model_of(source).functions)  # names that only the author's Python has
        self._paths: list[Path] = []
        self._dialect = {name: value for name, value in vars(dialect).items() if value != getattr(Dialect(), name)}
        given: dict[str, Any] = {name: x for name, x in options.items() if x is not None and name != "threads"}
        draws, values = _parts_of(given.pop("params", {}))
        self._draws = None if draws is None else self._written("params", draws)
        self._values = self._written("params", {**values, **(held or {})})
        self._options = {name: self._written(name, value) for name, value in sorted(given.items())}

    def command(self, verb: str, *words: str, **arguments: Any) -> str:
        """Nothing, if only Python can do it."""
        given = _stated(arguments) | {"params": self._draws, "param": self._values} | self._options | self._dialect
        options = [word for name, value in given.items() if value is not None for word in _as_options(name, value)]
        return "" if self.needs else " \\\n  ".join([shlex.join(["paribus", verb, self.file, *words]), *options])

    def python(self, function: str, **arguments: Any) -> str:
        """A call of one of the package's functions."""
        is_example = self.file in example_names() and not os.path.isfile(self.file)
        functions = ", functions" * ("functions" in self.needs)
        loading = f"pb.example({self.file!r})" if is_example else f"pb.load({self.file!r}{functions})"
        given = _stated(arguments | {"params": self._params()}) | self._options
        keywords = "".join(f"    {name}={self._in_python(value)},\n" for name, value in given.items())
        return f"pb.{function}(\n    {loading},\n{keywords})"

    def digests(self) -> dict[str, str]:
        """Of each table that is a file, by its name."""
        digests = {}
        for path in filter(Path.is_file, self._paths):
            with path.open("rb") as opened:
                digests[path.name] = hashlib.file_digest(opened, "sha256").hexdigest()
        return digests

    def _written(self, name: str, value: Any) -> Any:
        """A value as it can be written down, or else a name that stands for it."""
        if isinstance(value, Mapping) and name in ("params", "contacts", "inputs"):
            return {key: self._written(f"{name}_{key}", each) for key, each in value.items()}
        if name == "params" and isinstance(value, str) and value in _WORDS:
            return value
        if name.startswith("params_") and isinstance(value, str | datetime.date | np.datetime64):
            return str(value)
        if isinstance(value, str | os.PathLike):
            self._paths.append(path := Path(value).expanduser())
            return _Table(os.fspath(value) if self._folders else path.name)
        if isinstance(value, int | float | np.number | np.bool_):
            return int(value) if isinstance(value, int) or float(value).is_integer() else float(value)
        self.needs.append(name)
        return _Code(name)

    def _params(self) -> Any:
        if self._draws is None or not self._values:
            return self._draws or self._values
        return self._draws, self._values

    def _in_python(self, value: Any) -> str:
        if isinstance(value, tuple):
            return f"({', '.join(map(self._in_python, value))})"
        if isinstance(value, dict):
            return "{" + ", ".join(f"{key!r}: {self._in_python(each)}" for key, each in value.items()) + "}"
        settings = "".join(f", {name}={each!r}" for name, each in self._dialect.items())
        return f"pb.read_table({value!r}{settings})" if isinstance(value, _Table) and settings else repr(value)


def file_for(source: Source, title: str) -> str:
    """A name for the file of a model, a fit or a posterior."""
    stem = re.sub(r"\W+", "_", title).strip("_")[:40].lower() or "the"
    return f"{stem}.{'model' if isinstance(source, Model) else source.KIND}"


def _parts_of(params: Any) -> tuple[Any, Mapping[str, Any]]:
    """Any word or table of draws, and the values beside it."""
    if isinstance(params, tuple):
        return params
    return (None, params) if isinstance(params, Mapping) else (params, {})


def _stated(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Without those that are at their defaults."""
    return {name: value for name, value in arguments.items() if value and (name, value) != ("scale", "difference")}


def _as_options(name: str, value: Any) -> list[str]:
    if isinstance(value, tuple):  # one option of several words
        return [shlex.join([f"--{name}", *value])]
    values = [f"{key}={each}" for key, each in value.items()] if isinstance(value, dict) else value
    option = _OPTIONS.get(name, name)
    return [f"--{option}={shlex.quote(str(each))}" for each in (values if isinstance(values, list) else [values])]


class _Table(str):
    """The path of a table."""


class _Code(str):
    def __repr__(self) -> str:
        return str(self)
