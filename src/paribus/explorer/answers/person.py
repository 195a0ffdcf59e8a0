"""One person's values of every variable, at every step, in both worlds."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...engine.data.dates import Timeline
from ...engine.data.population import Population
from ...engine.data.setting import Setting
from ...engine.lowering.roster import FIRST_NEW_ID
from ...errors import ModelError
from ...language import PERSON, Kind, Role, System, Type
from ...model import Model
from ...plots.looks import looks
from ...progress import Progress
from ...reports.runs import world_names
from ...snapshots.comparing import differences, in_common
from ...snapshots.taking import Snapshots, Values, take
from ..exploration import Exploration
from ..scenario import Scenario
from .encoding import as_csv, as_ids, as_key, as_numbers, frame_steps, telling_steps
from .relations import naming, partners, transmission

__all__ = ["person", "person_csv"]

_MOST_CHANGES = 5_000  # past which a strip cannot show each
_PARENT = "parent"


class _Histories(NamedTuple):
    setting: Setting
    present: list[np.ndarray]  # in each world, at each step
    variables: dict[str, list[Values]]  # with references and dates as levels
    named_by: dict[str, list[np.ndarray]]  # for each reference, those whose last value of it is this person


def person(exploration: Exploration, scenario: Scenario, progress: Progress) -> dict[str, Any]:
    histories = _histories(exploration, scenario, progress)
    population, worlds = histories.setting.population, exploration.worlds(scenario)
    who = _reference(scenario.person, population)
    return {
        "last": histories.setting.steps,
        "stays": [np.flatnonzero(each)[[0, -1]].tolist() if each.any() else None for each in histories.present],
        "variables": [_variable(name, histories) for name in histories.variables],
        "relations": [
            *transmission(worlds, who, progress),
            *partners(worlds, who, progress),
            *(
                naming("children" if name == _PARENT else f"{name} of", namers, population)
                for name, namers in histories.named_by.items()
            ),
        ],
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
    return as_csv(exploration.dated(pd.concat(tables, ignore_index=True), histories.setting))


def _histories(exploration: Exploration, scenario: Scenario, progress: Progress) -> _Histories:
    models, setting = worlds = exploration.worlds(scenario)
    who, steps = _reference(scenario.person, setting.population), np.arange(setting.steps + 1)
    systems = [model.typed(setting) for model in models]
    shared = [each for each in exploration.system.visible if each.role != Role.PARAM]
    own = [each for each in shared if any(system.variables[each.name].type.domain == PERSON for system in systems)]
    live = [each.name for each in own if each.role != Role.OUTCOME]
    last = [each.name for each in own if each.role == Role.OUTCOME or each.type.kind == Kind.REFERENCE]

    def watch(model: Model, setting: Setting) -> Snapshots:
        return take(model, setting, live, who, steps, last, progress)

    taken = worlds.each(watch)
    present = [np.broadcast_to(world.present[:, 0], steps.shape) for world in taken]
    if not any(each.any() for each in present):
        examples = ", ".join(as_ids(taken[0].everyone[:3], setting.population))
        raise ModelError(f"Nobody has the id `{scenario.person:.100}`.", hint=f"Ids look like this: {examples}.")
    if _PARENT not in exploration.system.variables and any(_PARENT in world.last for world in taken):
        last.append(_PARENT)
        unborn = Values(np.full((1, setting.people), np.nan), Type(Kind.REFERENCE))  # in a world without births
        taken = [world._replace(last={_PARENT: unborn} | world.last) for world in taken]
    variables = {name: [world.values[name] for world in taken] for name in live}
    variables |= {name: [world.last_of(name, who)[0] for world in taken] for name in last if name not in live}
    types = {name: variables[name][0].type for name in last}
    references = [name for name, each in types.items() if each.kind == Kind.REFERENCE and each.target == PERSON]
    named_by = {name: [world.everyone[world.last[name].array[0] == who] for world in taken] for name in references}
    labelled = {name: [_labelled(name, x, systems[0], setting) for x in values] for name, values in variables.items()}
    return _Histories(setting, present, labelled, named_by)


def _reference(text: str, population: Population) -> np.ndarray:
    """To the person with this id, if anyone has it. A newcomer's id is their reference."""
    try:
        typed = {"i": int, "f": float}.get(population.ids.dtype.kind, str)(text)
    except ValueError:
        typed = text
    (row,) = population.ids.get_indexer(pd.Index([typed]))
    is_newcomer = text.isdecimal() and len(text) < 20 and FIRST_NEW_ID <= int(text) < 2 * FIRST_NEW_ID
    return np.array([row if row >= 0 else int(text) if is_newcomer else np.inf], float)


def _labelled(name: str, values: Values, system: System, setting: Setting) -> Values:
    """A reference with ids as its levels, and a date with dates."""
    array, kind = values
    calendar, timeline = system.calendar, Timeline.of(system, setting.params)
    if kind.kind != Kind.REFERENCE and not (calendar and name in calendar.names):
        return values
    codes, distinct = pd.factorize(array.ravel() if kind.kind == Kind.REFERENCE else np.floor(array.ravel()))
    if calendar and timeline and kind.kind != Kind.REFERENCE:
        levels = [calendar.shown(each + timeline.start) for each in distinct]
    else:
        levels = as_ids(distinct, setting.population.of(kind.target))
    return Values(np.where(codes < 0, np.nan, codes).reshape(array.shape), Type(Kind.CATEGORY, levels=tuple(levels)))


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
    return entry | {"key": key, "namesPeople": name in histories.named_by, "worlds": [*map(_episodes, series)]}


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
