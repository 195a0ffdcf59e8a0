"""Several scenarios of one model. Those that differ only from some step on share the run up to it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple, Unpack

import pandas as pd

from .engine.data.setting import Options, Setting
from .engine.planner.plan import Request
from .engine.runtime.batch import Batch
from .engine.runtime.recording import Harvest, harvest, join, request_for, require_room
from .engine.runtime.runner import World, run_worlds
from .errors import ModelError, suggest
from .histories import Replay, recordable
from .language import Role, System
from .language.scenarios import common_steps, switched
from .model import Model, prepare
from .plots.display import Displayed
from .progress import Progress
from .run import Run, as_run, as_tables

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["Fork", "Scenarios", "fork_of", "scenarios"]

_LEAST_WORTH_SHARING = 3  # steps; a copy costs about as much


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
        from .plots.curves import plot_series

        tables = [run.series for run in self.runs.values()]
        known = [str(name) for name in tables[0].columns[2:] if all(name in each for each in tables)]
        variable = variable or next(reversed(known), "")
        if variable not in known:
            raise ModelError(f"The scenarios have no series `{variable}`.", hint=suggest(variable, known, "series"))
        curves = {name: each[variable] for name, each in zip(self.runs, tables, strict=True)}
        return plot_series(tables[0][["replicate", "t"]].assign(**curves), list(curves), variable, ax)

    def __repr__(self) -> str:
        heading = repr(next(iter(self.runs.values()))).partition("\n")[0]
        parts = ["\n".join([f"{name}:", *repr(run).splitlines()[1:-1]]) for name, run in self.runs.items()]
        return "\n".join([f"{len(self)} scenarios, each {heading}", *parts])


class Fork(NamedTuple):
    """One model that can be any of several scenarios, so that `run_worlds` computes their first steps once."""

    model: Model
    system: System
    shared_steps: Mapping[int, int]  # by each scenario's place among all that were asked for

    def request(self, requests: Sequence[Request]) -> Request:
        """All that any of its scenarios asks for."""
        own = [requests[k] for k in self.shared_steps]
        fields = "final", "means", "series", "panel"
        wanted: dict[str, Any] = {x: tuple(dict.fromkeys(e for each in own for e in getattr(each, x))) for x in fields}
        return Request(**wanted)

    def worlds(self, joint: World) -> dict[int, World]:
        return {
            k: World(joint.plan, replace(joint.setting, scenario=number, shared_steps=steps))
            for number, (k, steps) in enumerate(self.shared_steps.items())
        }


def scenarios(
    model: Model,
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
    intervened = [model.do(text) for text in named.values()]
    prepared, setting = prepare(intervened, options)
    names, keep_people = recordable(model, record), len(setting.replicates) == 1 if people is None else people
    requests = [request_for(each.typed(setting), keep_people, names) for each in prepared]
    fork = fork_of(prepared, setting)
    forked = fork.worlds(fork.model.world(setting, fork.request(requests))) if fork else {}
    worlds = [forked.get(k) or each.world(setting, requests[k]) for k, each in enumerate(prepared)]
    for world in worlds:
        require_room(*world)

    def collect(batches: list[Batch]) -> list[Harvest]:
        return [harvest(batch, copy=batch.shape.replicates < len(setting.replicates)) for batch in batches]

    runs = {}
    for k, parts in enumerate(zip(*run_worlds(worlds, collect, progress), strict=True)):
        tables = as_tables(model, worlds[k], _own_series(join(parts), prepared[k].typed(setting)), keep_people)
        runs[list(named)[k]] = as_run(
            intervened[k], setting, tables, names, Replay.of(prepared[k], setting, names, options)
        )
    shared = [world.setting.shared_steps for world in worlds]
    shared[shared.index(max(shared))] = 0  # the one that the others are copied from
    return Scenarios(runs, dict(zip(named, shared, strict=True)), setting.seed)


def fork_of(models: Sequence[Model], setting: Setting) -> Fork | None:
    """The fork of those that part only after some steps, if any do. All are one model under different interventions."""
    params = {name: value for name, value in setting.params.items() if isinstance(value, float)}
    params = {**params, "n": float(setting.people), "steps": float(setting.steps)}
    lasts = [int(min(each, setting.steps)) for each in common_steps([each.statements for each in models], params)]
    late = {k: last for k, last in enumerate(lasts) if last >= _LEAST_WORTH_SHARING}
    if len(late) < 2:
        return None
    try:
        joint = models[0].derived(str(models[0]), switched([models[k].statements for k in late]))
        system = joint.typed(setting)
    except ModelError:  # such as a cycle that no one scenario has
        return None
    keeps_kinds = all(_kinds(models[k].typed(setting)).items() <= _kinds(system).items() for k in late)
    return Fork(joint, system, late) if keeps_kinds else None


def _kinds(system: System) -> dict[str, object]:
    return {each.name: (each.type.kind, each.type.domain) for each in system.visible}


def _own_series(results: Harvest, system: System) -> Harvest:
    """Less the series that only other scenarios have, such as a parameter that they make vary."""
    fixed = {each.name for each in system.visible if each.role != Role.VARYING}
    counts = {f"{name}_{level}" for name in fixed for level in system.variables[name].type.levels}
    return results._replace(series={name: each for name, each in results.series.items() if name not in fixed | counts})
