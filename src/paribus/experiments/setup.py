"""The simulator and keywords of a job that makes many runs, checked once."""

import os
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ..engine.data.setting import Options
from ..errors import ModelError, listing, suggest
from ..progress import Progress
from ..tables import read_table, require_column
from ..uncertainty.ensemble import Ensemble, Source, ensemble_of, model_of, read_params, thinned
from ..uncertainty.remembering import with_tables_read
from ..validation import seed_or_fresh
from .command import Command
from .store import Store

__all__ = ["FOR_ANY_SIMULATOR", "QuestionOptions", "RunnerOptions", "Setup"]


class RunnerOptions(Options, total=False):
    """The keywords of everything that makes many runs: `Model.simulate`'s, and those that `Runner` describes."""

    store: str | os.PathLike[str] | None
    trust_store: bool | None
    executor: Any
    isolate: bool | None
    progress: Progress | None


class QuestionOptions(RunnerOptions, total=False):
    """The same, for a job that can carry the uncertainty of parameters."""

    draws: int | None


_WHERE = "store", "trust_store", "executor", "isolate", "progress"
FOR_ANY_SIMULATOR = "seed", "params", "draws", "threads", *_WHERE


@dataclass(frozen=True)
class Setup:
    """What to run, as an ensemble, and where. A worker gets only the ensemble, and that without a fit's data."""

    ensemble: Ensemble
    replicates: Any = None  # as the caller asked
    threads: int | None = None
    store: str | os.PathLike[str] | None = None
    trust_store: bool = False
    executor: Any = None
    isolate: bool = False
    progress: Progress | None = None
    _given: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, simulator: Any, options: QuestionOptions | RunnerOptions) -> "Setup":
        for name in options.keys() - QuestionOptions.__annotations__.keys():
            raise TypeError(f"Unknown keyword `{name}`. {_keyword_hint(name, simulator)}")
        given: Any = {name: value for name, value in options.items() if value is not None}
        where = {name: given.pop(name) for name in (*_WHERE, "replicates") if name in given}
        if not callable(where.get("progress", print)):
            raise ModelError("`progress` must be a function, such as `print`. It gets the share that is done.")
        given["seed"] = seed_or_fresh(given["seed"] if "seed" in given else _stored_seed(where.get("store")))
        most, is_remote = given.pop("draws", None), "executor" in where
        if isinstance(simulator, Source):
            ensemble = ensemble_of(simulator, given, most)
            if is_remote or "store" in where:
                read = with_tables_read(ensemble.model, ensemble.options)
                ensemble = replace(ensemble, options=(read | {"threads": 1}) if is_remote else read)
        else:
            ensemble = _of_function(simulator, given, most, is_remote)
        remake = {"source": simulator, "options": given, "most": most}
        return cls(ensemble, threads=given.get("threads"), _given=remake, **where)

    @property
    def seed(self) -> int:
        return self.ensemble.options["seed"]  # type: ignore[return-value]

    def holding(self, params: dict[str, Any]) -> Ensemble:
        """The ensemble that the caller would have had with these `params` too, which may be a refit."""
        word, given = read_params((options := self._given["options"]).get("params"))
        return ensemble_of(self._given["source"], options | {"params": (word, given | params)}, self._given["most"])

    def __reduce__(self) -> tuple[Any, ...]:
        return Setup, (replace(self.ensemble, source=None),)


def _stored_seed(path: Any) -> int | None:
    if path is None or not Path(path).expanduser().exists():
        return None
    with closing(Store(path)) as store:
        return store.seed


def _of_function(simulator: Any, options: Any, most: int | None, is_remote: bool) -> Ensemble:
    """A function may take a list as one value, so only a frame or a file is a table of draws."""
    if unused := sorted(options.keys() - FOR_ANY_SIMULATOR):
        raise ModelError(f"Only a `Model` takes {listing(unused)}.", hint="Pass a function's settings in `params`.")
    if isinstance(simulator, list | tuple | str):
        simulator = Command(simulator)
    if not callable(simulator):
        hint = "Pass a `Model`, a function `f(params, seed) -> dict`, or a command as a list of arguments."
        raise ModelError(f"A {type(simulator).__name__} is not a simulator.", hint=hint)
    if isinstance(simulator, Command) and not is_remote:
        simulator.require_program()
    if isinstance(params := options.get("params", {}), Mapping):
        return Ensemble(simulator, options | {"params": params})
    if word := read_params(params)[0]:
        raise ModelError(f"A function or a program has no {word}.", hint="Pass `params` a table of draws.")
    table = read_table(params, what := "table of parameters", ())
    columns = {str(name): require_column(table, str(name), what).to_numpy() for name in table}
    return Ensemble(simulator, options | {"params": {}}, thinned(columns, most), origin="the table", is_table=True)


def _keyword_hint(name: str, simulator: object) -> str:
    system = model_of(simulator).system if isinstance(simulator, Source) else None
    if system and name in system.defaults:
        return f'It is a parameter: write `params={{"{name}": ...}}`.'
    if system and (name == "do" or name in system.variables):
        return "To intervene, use `model.do(text)` in place of the model."
    return suggest(name, QuestionOptions.__annotations__, "keywords, beside the function's own,")
