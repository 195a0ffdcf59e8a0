"""What a model or a saved sweep gives, where the caller does not say which of it is wanted."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..errors import ModelError
from ..language import POPULATION, Kind, Role, System
from ..model import Model

__all__ = ["declared_outcomes", "declared_series", "names_in", "run_numbers", "series_sources", "swept_columns"]

_DIVIDERS = {"run": "replicate", "[run number]": "[step]"}  # ours, and those of NetLogo's BehaviorSpace


def names_in(names: Sequence[str] | str | None) -> list[str]:
    if names is True:  # type: ignore[comparison-overlap]
        raise ModelError(
            "Outcomes and series are chosen by name, not with `True`.", hint='Write `series=["state_I"]`, say.'
        )
    return [names] if isinstance(names, str) else list(dict.fromkeys(names or ()))


def declared_outcomes(model: Model) -> list[str]:
    return [each.name for each in model.system.visible if each.role == Role.OUTCOME and each.type.kind < Kind.CATEGORY]


def declared_series(model: Model) -> list[str]:
    return list(series_sources(model.system))


def series_sources(system: System) -> dict[str, str]:
    """The numeric columns of `Run.series`, each with the variable behind it."""
    sources: dict[str, str] = {}
    for each in system.visible:
        if each.role == Role.VARYING and each.type.domain != POPULATION:
            sources |= {f"{each.name}_{level}": each.name for level in each.type.levels}
        elif each.role == Role.VARYING and each.type.kind < Kind.CATEGORY:
            sources[each.name] = each.name
    return sources


def run_numbers(table: pd.DataFrame, keys: Sequence[Any], times: "pd.Series[Any]") -> np.ndarray:
    """Which run each row of a table of steps belongs to, even if it stacks sweeps that each count from 0."""
    same = [table[key].to_numpy() for key in keys]
    repeat = table.groupby([*same, times.to_numpy()], dropna=False, sort=False).cumcount()
    return table.groupby([*same, repeat.to_numpy()], dropna=False, sort=False).ngroup().to_numpy()


def swept_columns(table: pd.DataFrame) -> tuple[list[str], list[str]] | None:
    """The parameters and outputs of a saved sweep, which has `run`, parameters, `replicate` and outputs in turn."""
    folded = [str(name).strip().casefold() for name in table.columns]
    divider = _DIVIDERS.get(folded[0]) if folded else None
    if divider is None or divider not in folded[2:]:
        return None
    at = folded.index(divider)
    outputs = [name for name, key in zip(table.columns[at + 1 :], folded[at + 1 :], strict=True) if key != "error"]
    return list(table.columns[1:at]), outputs
