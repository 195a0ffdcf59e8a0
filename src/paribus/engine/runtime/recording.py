"""A batch's results as pandas frames."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from operator import call
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...errors import ModelError
from ...language import Kind, Role, System
from ...language.domains import PERSON, POPULATION, Domain
from ...limits import require_memory
from ..data.population import Population
from ..data.setting import Setting
from ..planner.plan import Output, Plan, Request
from .batch import Batch
from .lives import Rows, everyone, joined, panel_rows
from .moved_up import StayTotals, stay_totals

__all__ = [
    "Harvest",
    "frame",
    "frame_of",
    "harvest",
    "join",
    "presented",
    "request_for",
    "require_room",
    "wide_frame",
    "widened",
]

_LEAST_ROWS_FOR_THREADS = 500_000


class Harvest(NamedTuple):
    """Each table's columns as `(replicate, step, person)` arrays, with length 1 along what does not apply."""

    replicates: np.ndarray
    people: dict[str, np.ndarray]
    series: dict[str, np.ndarray]
    outcomes: dict[str, np.ndarray]
    panel: dict[str, np.ndarray]
    stays: StayTotals
    everyone: Rows | None = None  # where people come and go, these two stand for `people` and `panel`
    panel_rows: Rows | None = None


def request_for(system: System, people: bool, record: Sequence[str]) -> Request:
    """What `simulate` returns."""
    visible = system.visible
    outcomes = [each for each in visible if each.role == Role.OUTCOME]
    varying = [each for each in visible if each.role == Role.VARYING]
    series = [each for each in varying if each.type.domain == POPULATION or each.type.kind == Kind.CATEGORY]
    names = [each.name for each in series if each.type.domain == POPULATION]
    names += [f"{each.name}_{level}" for each in series if each.type.domain != POPULATION for level in each.type.levels]
    if len(set(names)) < len(names):
        twice = next(name for name, times in Counter(names).items() if times > 1)
        raise ModelError(f"`{twice}` names both a count of a level and another series.", hint="Rename the variable.")
    fixed = tuple(kind for kind in system.kinds if people and not system.turnover_of(kind))  # the rest may be vast
    return Request(
        final=tuple(
            e.name
            for e in visible
            if (people if e.type.domain != POPULATION or e.role == Role.BASELINE else e.role == Role.OUTCOME)
            if e.owner in (PERSON, *fixed)
        ),
        means=tuple(e.name for e in outcomes if e.type.domain != POPULATION and e.type.kind < Kind.CATEGORY),
        series=tuple(each.name for each in series),
        panel=tuple(record),
        everyone=people,
        rows=fixed,
        by_id=True,
    )


def require_room(plan: Plan, setting: Setting) -> None:
    """Refuse results that could not fit, before any work is done."""
    people = len(plan.final) * any(each.column.domain == PERSON for each in plan.final.values())
    cells = (people and people + 1) * setting.people + len(plan.final) + len(plan.means)
    cells += (len(plan.series) + 2 + (len(plan.panel) + 2) * setting.people * bool(plan.panel)) * (setting.steps + 1)
    hint = "Ask for fewer people, steps or replicates. For a long history, see `Run.spells` and `Run.write`."
    copies = 2 if len(setting.replicates) > 1 else 1  # the batches' results, and then their join
    require_memory(8.0 * (cells + 1) * copies * len(setting.replicates), "The results", hint)


def harvest(batch: Batch, copy: bool) -> Harvest:
    plan = batch.plan

    def values(outputs: Mapping[str, Output], domain: Domain | None = None) -> dict[str, np.ndarray]:
        views = {name: batch.values(e) for name, e in outputs.items() if domain in (None, e.column.domain)}
        arrays = {name: v[:, None] if v.ndim == 2 else v[: batch.step + 1].swapaxes(0, 1) for name, v in views.items()}
        return {name: array.copy() for name, array in arrays.items()} if copy else arrays

    outcomes = values(plan.final, POPULATION) | values(plan.means)
    series, stays = values(plan.series), stay_totals(batch)
    if plan.lives:
        people, panel = everyone(batch) if plan.lives.final else None, panel_rows(batch) if plan.panel else None
        return Harvest(batch.replicates, {}, series, outcomes, {}, stays, people, panel)
    return Harvest(batch.replicates, values(plan.final, PERSON), series, outcomes, values(plan.panel), stays)


def join(harvests: Sequence[Harvest]) -> Harvest:
    if len(harvests) == 1:
        return harvests[0]
    replicates, *tables, people, panels = zip(*harvests, strict=True)
    fields: list[Any] = [
        {name: np.concatenate([part[name] for part in parts]) for name in parts[0]} for parts in tables
    ]
    fields += [parts[0] and joined(parts) for parts in (people, panels)]
    return Harvest(np.concatenate(replicates), *fields)


def frame(
    columns: Mapping[str, np.ndarray],
    outputs: Mapping[str, Output],
    replicates: np.ndarray | None,
    steps: int | None = None,
    ids: "pd.Index[Any] | None" = None,
    threads: int = 1,
    population: Population | None = None,
) -> pd.DataFrame:
    """A long table with a row for each replicate, person and step, in that order, of those that are given."""
    shape = 1 if replicates is None else len(replicates), 1 if ids is None else len(ids), (steps or 0) + 1

    def flat(array: np.ndarray) -> np.ndarray:
        return (array if array.shape == shape else np.broadcast_to(array, shape).copy()).ravel()

    def column(array: np.ndarray, output: Output, is_shared: bool) -> Any:
        return presented(flat((array.copy() if is_shared else array).swapaxes(1, 2)), output, population)

    makers: dict[str, Callable[[], Any]] = {}
    if replicates is not None:
        makers["replicate"] = partial(flat, replicates[:, None, None].copy())
    if ids is not None:
        own = np.arange(ids.start, ids.stop, ids.step) if isinstance(ids, pd.RangeIndex) else np.array(ids)
        makers["id"] = partial(flat, own[None, :, None])
    if steps is not None:
        makers["t"] = partial(flat, np.arange(steps + 1)[None, None, :])
    seen: set[object] = set()
    for name, array in columns.items():
        makers[name] = partial(column, array, outputs[name], outputs[name].column in seen)
        seen.add(outputs[name].column)
    if threads == 1 or steps is None or math.prod(shape) < _LEAST_ROWS_FOR_THREADS:
        return pd.DataFrame({name: make() for name, make in makers.items()}, copy=False)
    with ThreadPoolExecutor(threads) as pool:
        return pd.DataFrame(dict(zip(makers, pool.map(call, makers.values()), strict=True)), copy=False)


def frame_of(rows: Rows, outputs: Mapping[str, Output], population: Population, several: bool) -> pd.DataFrame:
    """The same kind of table for a population that changes."""
    keys = {"replicate": rows.replicates if several else None, "id": population.ids_of(rows.who), "t": rows.steps}
    data = {name: values for name, values in keys.items() if values is not None}
    for name, values in rows.values.items():
        data[name] = presented(values, outputs[name], population)
    return pd.DataFrame(data, copy=False)


def widened(make_panel: Callable[[], pd.DataFrame], varying: Collection[str]) -> pd.DataFrame:
    """`wide_frame` of a panel in which people may lack steps."""
    panel = make_panel()
    people = [name for name in ("replicate", "id") if name in panel]
    first = panel.drop_duplicates(people).set_index(people)
    columns: dict[str, Any] = {}
    for name in first.columns.drop("t"):
        if name in varying:
            steps = panel.pivot(index=people, columns="t", values=name).reindex(first.index)
            columns |= {f"{name}_{t}": values for t, values in steps.items()}
        else:
            columns[name] = first[name]
    return pd.DataFrame(columns).reset_index()


def wide_frame(
    histories: Mapping[str, np.ndarray],
    outputs: Mapping[str, Output],
    varying: Collection[str],
    replicates: np.ndarray | None,
    population: Population,
) -> pd.DataFrame:
    """A row for each replicate and person, and a column for each step of a history that is `varying`."""
    cells = [
        (f"{name}_{t}" if name in varying else name, name, t)
        for name, history in histories.items()
        for t in range(history.shape[1] if name in varying else 1)
    ]
    if (labels := pd.Index([label for label, _, _ in cells])).has_duplicates:
        raise ModelError(f"`{labels[labels.duplicated()][0]}` would name two columns.", hint="Rename the variable.")
    # `frame` copies all but the first view of a column.
    columns = {label: histories[name][:, slice(t, t + 1) if t else [0]] for label, name, t in cells}
    own = {label: outputs[name] for label, name, _ in cells}
    return frame(columns, own, replicates, ids=population.ids, population=population)


def presented(values: np.ndarray, output: Output, population: Population | None = None) -> Any:
    """Stored values in the type that pandas users expect. Given the population, references become ids."""
    kind = output.type.kind
    if kind == Kind.REFERENCE and population:
        return population.of(output.type.target).ids_of(values)
    if kind == Kind.CATEGORY:
        positions = np.full(max(output.codes, default=0) + 2, -1, values.dtype)
        positions[list(output.codes)] = np.arange(len(output.codes))
        same = output.codes == tuple(range(len(output.codes)))
        return pd.Categorical.from_codes(
            values if same else positions[values], pd.Index(output.type.levels), validate=False
        )
    if kind in (Kind.REAL, Kind.UNKNOWN) or values.dtype == np.int64:
        return values
    if kind == Kind.TRUTH and values.dtype == np.int8 and values.min(initial=0) == 0:
        return values.view(bool)
    absent = np.isnan(values) if values.dtype == np.float64 else values == -1
    if kind == Kind.TRUTH:
        return pd.arrays.BooleanArray(values == 1, absent) if absent.any() else values == 1
    return np.where(absent, np.nan, values) if absent.any() else values.astype(np.int64)
