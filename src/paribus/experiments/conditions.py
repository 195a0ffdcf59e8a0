"""The conditions of an experiment: interventions, or values of parameters, however the caller wrote them."""

import itertools
import math
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..errors import ModelError, listing, suggest
from ..model import Model
from ..tables import read_table, require_column
from ..uncertainty.ensemble import Source, model_of
from .runs import Design, as_column, plain_column

__all__ = ["MAX_CONDITIONS", "Condition", "Conditions", "read_conditions"]

MAX_CONDITIONS = 10_000

_FORMS = 'Give a list of interventions, or a grid such as `{"dose": [0, 1, 2]}`.'
_TABLE = "table of conditions"
_COLUMNS = {"condition", "replicate", "error", "do"}


class Condition(NamedTuple):
    label: str
    do: str
    params: Mapping[str, Any]


@dataclass(frozen=True)
class Conditions:
    """Every condition has a value for each of the same parameters. `baseline` is a position among them."""

    each: tuple[Condition, ...]
    baseline: int | None

    def __len__(self) -> int:
        return len(self.each)

    @property
    def labels(self) -> list[str]:
        return [each.label for each in self.each]

    @property
    def params(self) -> dict[str, np.ndarray]:
        """Each parameter's levels, with numbers as numbers."""
        return {name: plain_column(values) for name, values in self.as_given.items()}

    @cached_property
    def as_given(self) -> dict[str, np.ndarray]:
        """The same, with each level in the type that the caller gave it."""
        return {name: as_column([each.params[name] for each in self.each]) for name in self.each[0].params}

    @cached_property
    def do(self) -> np.ndarray | None:
        return np.array([each.do for each in self.each], object) if any(each.do for each in self.each) else None

    def design(self, which: np.ndarray, replicates: np.ndarray) -> Design:
        """A run of each of these conditions, with these numbers."""
        params, do = self.as_given, self.do
        return Design(
            {name: each[which] for name, each in params.items()}, replicates, None if do is None else do[which]
        )

    def table(self, **columns: Any) -> pd.DataFrame:
        """A row for each condition: its label, its parameters, and these columns."""
        params = {f"{name}_param" if name in columns else name: values for name, values in self.params.items()}
        return pd.DataFrame({"condition": self.labels, **params, **columns})


def read_conditions(given: Any, baseline: Any, simulator: Any, fixed: Any) -> Conditions:
    """A parameter that a condition leaves out has its value in `fixed`, or else the model's default."""
    simulator = model_of(simulator) if isinstance(simulator, Source) else simulator
    defaults: dict[str, Any] = {
        **(simulator.params if isinstance(simulator, Model) else {}),
        **(fixed if isinstance(fixed, Mapping) else {}),
    }
    if isinstance(simulator, Model) and (calendar := simulator.system.calendar):
        defaults |= {name: calendar.shown(defaults[name]) for name in calendar.params if defaults[name] % 1 == 0}
    each = _listed(given, list(defaults))
    if not each:
        raise ModelError("There are no conditions.", hint=_FORMS)
    labels = [condition.label for condition in _completed(each, defaults, simulator)]
    if baseline is not None:
        is_label = isinstance(baseline, str) and baseline in labels
        if is_label and labels.count(baseline) > 1:
            raise ModelError(f"Several conditions have the label `{baseline}`.", hint="Give each its own.")
        each.append(each[labels.index(baseline)] if is_label else _one(baseline))
    each = _completed(each, defaults, simulator)
    keys = [(condition.do.strip(), *map(_comparable, condition.params.values())) for condition in each]
    first: dict[object, int] = {}
    for position, key in enumerate(keys[: len(labels)]):
        if first.setdefault(key, position) != position:
            raise ModelError(f"The condition `{each[position].label}` is given twice.", hint="Keep one of them.")
    if baseline is None:
        return Conditions(tuple(each), None)
    position = first.get(keys[-1], len(labels))
    each = each[: max(len(labels), position + 1)]
    if len(each) < 2:
        raise ModelError("The only condition is the baseline.", hint="Add a condition to compare with it.")
    return Conditions(tuple(each), position)


def _listed(given: Any, known: list[str]) -> list[Condition]:
    if isinstance(given, Mapping):
        if all(isinstance(value, str | Mapping) for value in given.values()):
            _require_few(len(given))
            return [_one(value)._replace(label=str(label)) for label, value in given.items()]
        levels = [_levels(each) for each in given.values()]
        _require_few(math.prod(map(len, levels)))
        return [_one(dict(zip(given, row, strict=True))) for row in itertools.product(*levels)]
    if isinstance(given, str) and ({"=", "~", ">"} & {*given} or not os.path.isfile(given)):
        given = [given]
    elif isinstance(given, str | os.PathLike) or hasattr(given, "columns"):
        return _rows(read_table(given, _TABLE, ["condition", "do", *known]))
    elif not isinstance(given, Iterable):
        raise ModelError(f"The conditions cannot be a {type(given).__name__}.", hint=_FORMS)
    items = list(itertools.islice(given, MAX_CONDITIONS + 1))
    _require_few(len(items))
    return list(map(_one, items))


def _levels(given: Any) -> list[Any]:
    if isinstance(given, str) or not isinstance(given, Iterable):
        return [given]
    return list(itertools.islice(given, MAX_CONDITIONS + 1))


def _rows(table: pd.DataFrame) -> list[Condition]:
    """Its columns are parameters, but for `condition`, a label, and `do`, an intervention."""
    _require_few(len(table))
    columns = {
        name: require_column(table, name, _TABLE, labels=name == "condition").tolist() for name in map(str, table)
    }
    conditions = []
    for row in zip(*columns.values(), strict=True):
        cells = {name: cell for name, cell in zip(columns, row, strict=True) if pd.isna(cell) is not True}
        conditions.append(Condition(str(cells.pop("condition", "")), str(cells.pop("do", "")), cells))
    return conditions


def _one(given: Any) -> Condition:
    if isinstance(given, str):
        return Condition("", given, {})
    if not isinstance(given, Mapping):
        hint = 'Write an intervention, such as "dose = 1", or parameters, such as `{"dose": 1}`.'
        raise ModelError(f"`{given!r:.60}` is not a condition.", hint=hint)
    return Condition("", "", {str(name): x.item() if isinstance(x, np.generic) else x for name, x in given.items()})


def _completed(conditions: list[Condition], defaults: Mapping[str, Any], simulator: Any) -> list[Condition]:
    names = list({name: None for each in conditions for name in each.params})
    if taken := _COLUMNS.intersection(names):
        raise ModelError(f"A parameter cannot be called {listing(sorted(taken), last='or')}.", hint="Rename it.")
    completed = []
    for label, do, params in conditions:
        for name in names:
            if name not in params and name not in defaults:
                if isinstance(simulator, Model):
                    hint = suggest(name, simulator.params, "parameters")
                    raise ModelError(f"The model has no parameter `{name}`.", hint=hint)
                hint = "Give it in every condition and the baseline, or give it a default in `params`."
                raise ModelError(f"The condition `{_label(do, params)}` has no value for `{name}`.", hint=hint)
        values = {name: params[name] if name in params else defaults[name] for name in names}
        completed.append(Condition(label or _label(do, values), do, values))
    return completed


def _label(do: str, params: Mapping[str, Any]) -> str:
    values = ", ".join(f"{name}={x:.10g}" if isinstance(x, float) else f"{name}={x}" for name, x in params.items())
    return "; ".join(filter(None, [*map(str.strip, do.splitlines()), values])) or "no change"


def _comparable(value: Any) -> Any:
    return value if isinstance(value, int | float | str) else repr(value)


def _require_few(count: int) -> None:
    if count > MAX_CONDITIONS:
        hint = "Use fewer levels, or `optimize` over their ranges."
        raise ModelError(f"There are more than {MAX_CONDITIONS:,} conditions.", hint=hint)
