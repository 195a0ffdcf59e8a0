"""The other people in one person's story, in each world."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ...engine.data.population import Population
from ...engine.data.setting import Setting
from ...errors import ModelError
from ...histories import Replay
from ...model import Model
from ...progress import Progress
from ...tracing import tree_of
from ..exploration import Worlds
from .encoding import as_ids

__all__ = ["naming", "transmission"]

_MOST_LISTED = 50


def naming(label: str, worlds: Sequence[np.ndarray], population: Population) -> dict[str, Any]:
    """From references to those who name the person, such as their children."""
    listed = [[{"id": each} for each in as_ids(people[:_MOST_LISTED], population)] for people in worlds]
    return {"name": label, "worlds": [{"count": len(a), "people": b} for a, b in zip(worlds, listed, strict=True)]}


def transmission(worlds: Worlds, who: np.ndarray, progress: Progress) -> list[dict[str, Any]]:
    """Who was the person's source, and whose source they were; nothing if the model has no one transition to trace."""

    def trace(model: Model, setting: Setting) -> pd.DataFrame:
        return tree_of(Replay(model, setting), None, (), progress)

    try:
        trees = worlds.each(trace)
    except ModelError:
        return []
    own = worlds.setting.population.ids_of(who)[0]
    return [
        {"name": label, "worlds": [_cases(tree[tree[column].isin([own])], other) for tree in trees]}
        for label, column, other in (("infected by", "id", "source"), ("went on to infect", "source", "id"))
    ]


def _cases(cases: pd.DataFrame, column: str) -> dict[str, Any]:
    some = cases.head(_MOST_LISTED)
    people = [
        {"id": None if pd.isna(id) else str(id), "step": step, "layer": None if pd.isna(layer) else layer}
        for id, step, layer in zip(some[column].astype(object), some["t"].tolist(), some["layer"], strict=True)
    ]
    return {"count": len(cases), "people": people}
