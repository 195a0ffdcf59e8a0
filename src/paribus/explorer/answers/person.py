"""One person's values of every variable, at every step, in both worlds."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...engine.data.setting import Setting
from ...errors import ModelError
from ...language import PERSON, Role
from ...model import Model
from ...plots.looks import looks
from ...progress import Progress
from ...reports.behaviour import world_names
from ...snapshots.comparing import differences, in_common
from ...snapshots.taking import Snapshots, Values, take
from ..exploration import Exploration
from ..scenario import Scenario
from .encoding import as_csv, as_key, as_numbers, frame_steps, telling_steps

__all__ = ["person", "person_csv"]

_MOST_CHANGES = 5_000  # past which a strip cannot show each


class _Histories(NamedTuple):
    steps: int
    present: list[np.ndarray]  # in each world, at each step
    variables: dict[str, list[Values]]
    outcomes: list[str]  # those of the variables that have only a last value


def person(exploration: Exploration, scenario: Scenario, progress: Progress) -> dict[str, Any]:
    histories = _histories(exploration, scenario, progress)
    return {
        "last": histories.steps,
        "stays": [np.flatnonzero(each)[[0, -1]].tolist() if each.any() else None for each in histories.present],
        "variables": [_variable(name, histories) for name in histories.variables],
    }


def person_csv(exploration: Exploration, scenario: Scenario, progress: Progress) -> str:
    """A row for each world, and each step at which they are in it."""
    histories, tables = _histories(exploration, scenario, progress), []
    for world, name in enumerate(world_names(scenario.interventions)):
        steps = np.flatnonzero(histories.present[world])
        columns = {"world": name, "id": scenario.person, "t": steps}
        for variable, values in histories.variables.items():
            arrays, levels = in_common(values)
            column: Any = arrays[world][:, 0].take(steps, mode="clip")
            if levels:
                column = pd.Categorical.from_codes(np.nan_to_num(column, nan=-1).astype(int), pd.Index(levels))
            columns[f"{variable}_value" if variable in columns else variable] = column
        tables.append(pd.DataFrame(columns))
    return as_csv(pd.concat(tables))


def _histories(exploration: Exploration, scenario: Scenario, progress: Progress) -> _Histories:
    worlds = exploration.worlds(scenario)
    ids, steps = _as_id(scenario.person, worlds.setting), np.arange(worlds.setting.steps + 1)
    systems = [model.typed(worlds.setting) for model in worlds.models]
    shared = [each for each in exploration.system.visible if each.role != Role.PARAM]
    own = [each for each in shared if any(system.variables[each.name].type.domain == PERSON for system in systems)]
    outcomes = [each.name for each in own if each.role == Role.OUTCOME]
    others = [each.name for each in own if each.role != Role.OUTCOME]

    def watch(model: Model, setting: Setting) -> Snapshots:
        return take(model, setting, others, ids, steps, outcomes, progress)

    taken = worlds.each(watch)
    present = [np.broadcast_to(world.present[:, 0], steps.shape) for world in taken]
    if not any(each.any() for each in present):
        examples = ", ".join(taken[0].everyone[:3].astype(str))
        raise ModelError(f"Nobody has the id `{scenario.person:.100}`.", hint=f"Ids look like this: {examples}.")
    variables = {name: [world.values[name] for world in taken] for name in others}
    variables |= {name: [world.outcome_of(name, ids)[0] for world in taken] for name in outcomes}
    return _Histories(len(steps) - 1, present, variables, outcomes)


def _as_id(text: str, setting: Setting) -> "pd.Index[Any]":
    """In the type that the population's ids have."""
    kind = {"i": int, "f": float}.get(setting.population.ids.dtype.kind, str)
    try:
        return pd.Index([kind(text)])
    except ValueError:
        return pd.Index([text])


def _variable(name: str, histories: _Histories) -> dict[str, Any]:
    """Its points in each world. A value holds until the next point, and a level is a position in `key`."""
    values = histories.variables[name]
    arrays, levels = in_common(values)
    varies = any(len(each) > 1 for each in arrays)  # an intervention may make it vary in one world alone
    present = [each[:, None] if varies else np.array([[each.any()]]) for each in histories.present]
    series = [np.where(here, each, np.nan)[:, 0] for each, here in zip(arrays, present, strict=True)]
    entry: dict[str, Any] = {"name": name, "varies": varies, "differs": bool(differences(values, present).any())}
    if levels is None:
        return entry | {"worlds": [_points(each, telling_steps(each)) for each in series]}
    used = np.unique(np.concatenate(series))
    used, every_look = used[~np.isnan(used)].astype(int), looks(levels)
    series = [np.where(np.isnan(each), np.nan, np.searchsorted(used, each)) for each in series]
    key = as_key((levels[each], every_look[each]) for each in used)
    return entry | {"key": key, "worlds": [_episodes(each) for each in series]}


def _episodes(levels: np.ndarray) -> dict[str, Any]:
    """Every change; or if they are very many, the first of each level between each two frames."""
    codes = np.nan_to_num(levels, nan=-1).astype(np.int64) + 1
    starts = kept = np.flatnonzero(np.diff(codes, prepend=-1))
    if len(starts) > _MOST_CHANGES:
        frames = frame_steps(len(codes) - 1)
        firsts = np.unique(np.searchsorted(frames, starts) * (codes.max() + 1) + codes[starts], return_index=True)[1]
        kept = np.unique(np.concatenate([starts[:_MOST_CHANGES], starts[firsts], frames]))
    return _points(levels, kept) | {"changes": len(starts) - 1}


def _points(values: np.ndarray, steps: np.ndarray) -> dict[str, Any]:
    return {"steps": steps.tolist(), "values": as_numbers(values[steps])}
