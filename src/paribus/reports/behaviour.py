"""A report's account of what happens in each world."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..causal.results import shown
from ..engine.data.setting import Options, Setting
from ..language import System
from ..limits import MAX_REPLICATES
from ..model import Model
from ..progress import Progress, part_of
from ..run import Run
from ..uncertainty.ensemble import Ensemble
from ..validation import whole_number
from .figures import Figure, of_curves, of_people
from .parameters import central_range
from .runs import affordable_runs, at_draws, counting_turnover

__all__ = ["Behaviour", "behaviour_of"]

_POOLED_DRAWS = 20  # whose people show how a variable is spread


class Behaviour(NamedTuple):
    replicates: int
    has_turnover: bool
    figures: list[Figure]
    outcomes: dict[str, list[str]]  # in each world
    notes: list[str]


def behaviour_of(
    worlds: Sequence[Model],
    names: Sequence[str],
    ensemble: Ensemble,
    system: System,
    setting: Setting,
    progress: Progress | None,
) -> Behaviour:
    """Curves; or without time, how each variable is spread among people."""
    has_turnover, tables = any(world.system.turnover for world in worlds), setting.tables()
    options, parts = _repeated(ensemble, setting) | tables, pairwise(np.linspace(0, 1, len(worlds) + 1))
    counted = map(counting_turnover, worlds) if has_turnover else worlds
    runs = [each.simulate(people=False, progress=part_of(progress, *next(parts)), **options) for each in counted]
    if setting.steps:
        figures = of_curves(runs, names, system, ensemble.origin)
    else:
        few = at_draws(ensemble, _POOLED_DRAWS if ensemble.draws else 1) | tables
        figures = of_people([each.simulate(people=True, **few).people for each in worlds], names, system)
    notes = list(dict.fromkeys(note.replace("`", "") for run in runs for note in run.notes))
    return Behaviour(runs[0].replicates, has_turnover, figures, _outcome_rows(runs, bool(ensemble.draws)), notes)


def _repeated(ensemble: Ensemble, setting: Setting) -> Options:
    asked = ensemble.options.get("replicates")
    if asked is None:
        return at_draws(ensemble, affordable_runs(setting, bool(ensemble.draws)))
    if ensemble.draws and isinstance(asked, int):
        return at_draws(ensemble, whole_number("replicates", asked, 1, MAX_REPLICATES))
    return ensemble.as_asked()


def _outcome_rows(runs: Sequence[Run], has_draws: bool) -> dict[str, list[str]]:
    """Each outcome in each world: its mean and Monte Carlo error; or over draws, its median and central range."""
    tables = [run.outcomes.drop(columns="replicate").select_dtypes(["number", "bool", "boolean"]) for run in runs]

    def cell(values: "pd.Series[float]") -> str:
        if has_draws and values.notna().all():
            return central_range(values.to_numpy())
        mean, error = values.mean(skipna=False), values.std(skipna=False) / len(values) ** 0.5
        return shown(mean, error) + f" ± {shown(error, error)}" * bool(error > 0)

    shared = [name for name in tables[0] if all(name in table for table in tables)]
    return {str(name): [cell(table[name].astype(float)) for table in tables] for name in shared}
