"""A chart of both worlds, over everybody: in the run that the page plays, and over draws of the parameters."""

from typing import Any

import numpy as np
import pandas as pd

from ...engine.data.dates import Timeline
from ...engine.data.setting import Setting
from ...engine.planner.plan import Request
from ...engine.runtime.batch import Batch
from ...engine.runtime.runner import run_worlds
from ...model import Model
from ...plots.looks import MOST_LOOKS
from ...plots.marks import quantiles
from ...progress import Progress
from ...reports.runs import affordable_runs, world_names
from ..charts import Curve
from ..exploration import Exploration
from ..scenario import Scenario
from ..sliders import round_up
from .encoding import as_csv, as_numbers, frame_steps, telling_steps

__all__ = ["bands", "curves", "curves_csv"]

_LONG_RUN = 200
_BAND = 0.05, 0.95

_Series = dict[Curve, list[np.ndarray]]  # in each world, as (replicate, step)


def curves(exploration: Exploration, scenario: Scenario, progress: Progress) -> dict[str, Any]:
    series, setting = _series(exploration, scenario, progress)
    timeline = Timeline.of(exploration.system, setting.params)

    def points(values: np.ndarray) -> dict[str, Any]:
        steps = telling_steps(values)
        return {"steps": steps.tolist(), "values": as_numbers(values[steps])}

    return {
        "frames": frame_steps(setting.steps).tolist(),
        "dates": timeline and {"first": str(timeline.dates([0])[0].astype("datetime64[s]")), "days": setting.dt},
        "flatFrom": _flat_from(series, setting.steps),
        "countsPeople": bool(series) and not exploration.charts[scenario.chart].labels,
        "leftOut": max(0, len(series) - MOST_LOOKS),
        "curves": [
            {"name": curve.label, **curve.look._asdict(), "worlds": [points(each[0]) for each in worlds]}
            for curve, worlds in list(series.items())[:MOST_LOOKS]
        ],
    }


def bands(exploration: Exploration, scenario: Scenario, progress: Progress) -> dict[str, Any]:
    """For each curve and world, what holds 90% of runs at draws of the parameters; none if all are held fixed."""
    series, setting = _series(exploration, scenario, progress, over_draws=True)
    steps, runs = frame_steps(setting.steps), len(setting.replicates)
    ends = [
        [[as_numbers(end) for end in quantiles(each[:, steps], _BAND)] for each in worlds]
        for worlds in list(series.values())[:MOST_LOOKS]
    ]
    return {"runs": runs, "steps": steps.tolist(), "ends": ends if runs > 1 else []}


def curves_csv(exploration: Exploration, scenario: Scenario, progress: Progress) -> str:
    """A row for each world and step."""
    series, setting = _series(exploration, scenario, progress)
    columns = {curve.label: np.concatenate(worlds, axis=None) for curve, worlds in series.items()}
    if exploration.ensemble.draws:
        for curve, worlds in _series(exploration, scenario, progress, over_draws=True)[0].items():
            ends = np.hstack([quantiles(each, _BAND) for each in worlds])
            columns |= {f"{curve.label} {share:.0%}": end for share, end in zip(_BAND, ends, strict=True)}
    rows = [world_names(scenario.interventions), range(setting.steps + 1)]
    where = pd.MultiIndex.from_product(rows, names=["world", "t"]).to_frame(index=False)
    return as_csv(pd.concat([exploration.dated(where, setting), pd.DataFrame(columns)], axis=1))


def _series(
    exploration: Exploration, scenario: Scenario, progress: Progress, over_draws: bool = False
) -> tuple[_Series, Setting]:
    chart = exploration.charts.get(scenario.chart)
    worlds = exploration.worlds(scenario, chart=chart)
    if not chart:
        return {}, worlds.setting
    if over_draws:
        worlds = exploration.worlds(scenario, chart=chart, draws=affordable_runs(worlds.setting, has_draws=True))

    def harvest(batches: list[Batch]) -> dict[str, np.ndarray]:
        return {name: batches[0].numbers(each)[..., 0].T.copy() for name, each in batches[0].plan.series.items()}

    def run(model: Model, setting: Setting) -> dict[str, np.ndarray]:
        parts = run_worlds([model.world(setting, Request(series=chart.variables))], harvest, progress)
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    setting, found = worlds.setting, worlds.each(run)
    nobody = np.zeros((len(setting.replicates), setting.steps + 1))  # at a level that only the other world has
    shown = chart.curves([model.typed(setting) for model in worlds.models])
    return {curve: [world.get(curve.series, nobody) for world in found] for curve in shown}, setting


def _flat_from(series: _Series, last: int) -> int:
    """Where the chart may end. An epidemic that is soon over would be squeezed into a corner by the flat rest."""
    if not series or last < _LONG_RUN:
        return last
    values = np.concatenate([each for worlds in series.values() for each in worlds])
    changes = np.flatnonzero((values[:, 1:] != values[:, :-1]).any(axis=0)) + 1
    end = int(round_up(1.05 * changes[-1])) if len(changes) else last
    return end if 4 * end <= last else last
