"""Several scenarios of one model. Those that differ only from some step on share the run up to it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Unpack

import pandas as pd

from ..engine.data.setting import Options
from ..engine.runtime.batch import Batch
from ..engine.runtime.recording import Harvest, harvest, join, request_for, require_room
from ..engine.runtime.runner import run_worlds
from ..errors import ModelError, suggest
from ..histories import Replay, recordable
from ..joining import fork_of, joined
from ..language import Role, System
from ..model import prepare
from ..plots.display import Displayed
from ..progress import Progress
from ..run import Run, as_run, as_tables
from ..uncertainty.ensemble import Source, ensemble_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["Scenarios", "scenarios"]


@dataclass(frozen=True, eq=False, repr=False)
class Scenarios(Displayed, Mapping[str, Run]):
    """Each scenario's `Run`, by name. `shared_steps` has the steps that each took from another's run."""

    runs: Mapping[str, Run]
    shared_steps: Mapping[str, int]
    seed: int

    def __getitem__(self, name: str) -> Run:
        return self.runs[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.runs)

    def __len__(self) -> int:
        return len(self.runs)

    def to_frame(self, table: str = "outcomes") -> pd.DataFrame:
        """One of the runs' tables, stacked, with a column `scenario`."""
        tables = {name: getattr(run, table) for name, run in self.runs.items()}
        return pd.concat(tables, names=["scenario"]).reset_index(0).reset_index(drop=True)

    def plot(self, ax: Axes | None = None, variable: str | None = None) -> Axes:
        """One series in each scenario, with bands over replicates: by default, the last that they all have."""
        from ..plots.curves import plot_series

        tables = [run.series for run in self.runs.values()]
        known = [
            str(name)
            for name in tables[0].select_dtypes(exclude="datetime").columns[2:]
            if all(name in each for each in tables)
        ]
        variable = variable or next(reversed(known), "")
        if variable not in known:
            raise ModelError(f"The scenarios have no series `{variable}`.", hint=suggest(variable, known, "series"))
        curves = {name: each[variable] for name, each in zip(self.runs, tables, strict=True)}
        return plot_series(tables[0].filter(["replicate", "t", "date"]).assign(**curves), list(curves), variable, ax)

    def __repr__(self) -> str:
        heading = repr(next(iter(self.runs.values()))).partition("\n")[0]
        parts = ["\n".join([f"{name}:", *repr(run).splitlines()[1:-1]]) for name, run in self.runs.items()]
        return "\n".join([f"{len(self)} scenarios, each {heading}", *parts])


def scenarios(
    model: Source,
    arms: Mapping[str, str] | Sequence[str],
    *,
    record: Sequence[str] | str = (),
    people: bool | None = None,
    progress: Progress | None = None,
    **options: Unpack[Options],
) -> Scenarios:
    """Run a model under each intervention, on the same noise. An empty one is the model as it is.

    Each run has the values that `model.do(intervention).simulate(...)` would give, and takes its keywords. If an
    intervention's lines all say `where t >= 30`, the steps before that are computed once.

    >>> import paribus as pb
    >>> runs = scenarios(pb.example("sir"), {"open": "", "shut": "beta = 0 where t >= 30"}, n=500, seed=1)
    >>> runs.shared_steps
    {'open': 0, 'shut': 29}
    """
    if isinstance(arms, str) or not arms:
        raise ModelError("`scenarios` needs a list of interventions, or a mapping from names to them.")
    named = arms if isinstance(arms, Mapping) else {each or "as is": each for each in arms}
    ensemble = ensemble_of(model, options)
    model, options = ensemble.model, ensemble.as_asked()
    intervened = [model.do(text) for text in named.values()]
    prepared, setting = prepare(intervened, options)
    names, keep_people = recordable(model, record), len(setting.replicates) == 1 if people is None else people
    systems = [each.typed(setting) for each in prepared]
    requests = [request_for(each, keep_people, names) for each in systems]
    planned = joined(systems, setting, requests, fork_of(prepared, setting), as_tables=True)
    parts = planned.within(setting)
    worlds = [parts[part] for part, _ in planned.places]
    for world in worlds:
        require_room(*world)

    def collect(batches: list[Batch]) -> list[Harvest]:
        return [harvest(batch, copy=batch.shape.replicates < len(setting.replicates)) for batch in batches]

    runs = {}
    for k, pieces in enumerate(zip(*run_worlds(worlds, collect, progress), strict=True)):
        tables = as_tables(model, worlds[k], _own_series(join(pieces), systems[k]), keep_people)
        runs[list(named)[k]] = as_run(
            intervened[k], setting, tables, names, Replay.of(prepared[k], setting, names, options)
        )
    shared = [world.setting.shared_steps for world in worlds]
    shared[shared.index(max(shared))] = 0  # the one that the others are copied from
    return Scenarios(runs, dict(zip(named, shared, strict=True)), setting.seed)


def _own_series(results: Harvest, system: System) -> Harvest:
    """Less the series that only other scenarios have, such as a parameter that they make vary."""
    fixed = {each.name for each in system.visible if each.role != Role.VARYING}
    counts = {f"{name}_{level}" for name in fixed for level in system.variables[name].type.levels}
    return results._replace(series={name: each for name, each in results.series.items() if name not in fixed | counts})
