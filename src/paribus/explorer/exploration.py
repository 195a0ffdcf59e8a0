"""The model that is being explored, and the two worlds that a scenario makes of it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
import pandas as pd

from ..engine.data.dates import with_dates
from ..engine.data.setting import Options, Setting
from ..engine.planner.plan import Request
from ..engine.runtime.runner import run_worlds
from ..errors import ModelError, suggest
from ..language import Role
from ..language.overview import outcome_choices
from ..model import Model, prepare
from ..progress import Progress
from ..reports.recipe import Recipe
from ..reports.runs import at_draws
from ..snapshots.pictures import picture_of
from ..tables.dialect import current_dialect
from ..threads import run_together
from ..uncertainty.ensemble import Ensemble, Source, ensemble_of, read_params
from .charts import Chart, charts_of, first_chart
from .scenario import ParameterError, Scenario

__all__ = ["OUTCOME", "Exploration", "Worlds"]

OUTCOME = "the fate"  # the name under which worlds measure an expression

_SIZES = "n", "steps"
_Result = TypeVar("_Result")


class Worlds(NamedTuple):
    """That of the intervention, and then the one that it is compared with."""

    models: list[Model]
    setting: Setting

    def each(self, work: Callable[[Model, Setting], _Result]) -> list[_Result]:
        """The work in both worlds at once, or just once if they are the same."""
        models, setting = self
        if models[0] == models[1]:
            return [work(models[0], setting)] * 2
        if setting.threads == 1:
            return [work(model, setting) for model in models]
        half = replace(setting, threads=setting.threads // 2)
        return run_together([partial(work, model, half) for model in models])

    def run(self, progress: Progress | None = None) -> None:
        """Compute everything, so that any mistake shows."""

        def work(model: Model, setting: Setting) -> None:
            names = tuple(each.name for each in model.typed(setting).visible if each.role != Role.PARAM)
            run_worlds([model.world(setting, Request(final=names, by_id=True))], lambda _: None, progress)

        self.each(work)


class Exploration:
    """`opening` is the page's first scenario. What it leaves blank is chosen to suit the model."""

    def __init__(
        self,
        source: Source,
        opening: Scenario,
        position: Sequence[str] | None,
        title: str,
        file: str,
        options: Options,
    ) -> None:
        self.source, self.title, self.file = source, title, file
        self._given, self._dialect = options, current_dialect()
        self._word, self._params = read_params(options.get("params"))
        self.ensemble = ensemble_of(source, options | {"params": self._beside_draws(self._params)})
        self.model = model = self.ensemble.model
        worlds = [model, *map(model.do, opening.interventions)]
        (prepared, *opened), self.setting = prepare(worlds, _at_one_draw(self.ensemble))
        Worlds(opened, self.setting).run()  # which reads the networks, and compiles kernels before the page asks
        self.system = system = prepared.typed(self.setting)
        self.position, self.picture = position, picture_of(system, opening.colour, position)
        self.charts = charts_of(model, system)
        self.outcomes = list(dict.fromkeys(filter(None, [opening.outcome, *outcome_choices(system)])))
        self.values = self._values()
        stated: dict[str, Any] = {name: options.get(name) for name in _SIZES} | self._params
        self.opening = replace(
            opening,
            params={
                name: x for name, x in self.values.items() if stated.get(name) is not None and not np.ndim(stated[name])
            },
            seed=str(self.setting.seed),
            outcome=next(iter(self.outcomes), ""),
            colour=opening.colour or self.picture.colour or "",
            chart=first_chart(self.charts, self.picture.colour),
        )
        self._world = lru_cache(maxsize=32)(_world)  # a model remembers its plans
        self._ensemble = lru_cache(maxsize=4)(self._make_ensemble)  # a slider may call for a refit

    @property
    def played(self) -> Options:
        """The keywords of the run that the page plays at first."""
        return _at_one_draw(self.ensemble) | self.setting.tables()

    def scenario(self, sent: object) -> Scenario:
        """What a page sent, checked. Whatever it leaves out is as at the opening."""
        scenario = self.opening.updated(sent)
        for name in scenario.params.keys() - self.values.keys():
            raise ParameterError(f"`{name}` has no slider.", hint=suggest(name, self.values, "sliders"))
        if scenario.chart and scenario.chart not in self.charts:
            raise ModelError(f"`{scenario.chart}` has no curve.", hint=suggest(scenario.chart, self.charts))
        return scenario

    def options(self, scenario: Scenario) -> Options:
        """The keywords that ask about this scenario. Tables are as they were read at the start."""
        sizes, held = _split(scenario)
        params = {name: x for name, x in self._params.items() if name not in sizes} | held
        tables = {name: table for name, table in self.setting.tables().items() if self._given.get(name) is not None}
        asked = {**sizes, "seed": int(scenario.seed), "params": self._beside_draws(params)}
        return cast(Options, {**self._given, **tables, **asked})

    def recipe(self, scenario: Scenario, file: str, folders: bool) -> Recipe:
        """The same, as the caller would write them."""
        sizes, held = _split(scenario)
        options = cast(Options, {**self._given, **sizes, "seed": int(scenario.seed)})
        return Recipe(self.source, options, file, self._dialect, held, folders)

    def worlds(self, scenario: Scenario, *, chart: Chart | None = None, outcome: str = "", draws: int = 0) -> Worlds:
        """With a chart's series, or an expression as `OUTCOME`: one replicate, or one at each of so many `draws`."""
        ensemble = self._ensemble(tuple(scenario.params.items()), scenario.seed)
        models = [self._world(ensemble.model, text, chart, outcome) for text in scenario.interventions]
        options = at_draws(ensemble, draws) if draws and ensemble.draws else _at_one_draw(ensemble)
        prepared, setting = prepare(models, options | self.setting.tables())
        return Worlds(prepared, setting)

    def dated(self, table: pd.DataFrame, setting: Setting) -> pd.DataFrame:
        """A table of steps, with their dates if the model has a calendar."""
        return with_dates(table, self.system, setting.params)

    def _make_ensemble(self, params: tuple[tuple[str, float], ...], seed: str) -> Ensemble:
        return ensemble_of(self.source, self.options(Scenario(params=dict(params), seed=seed)))

    def _beside_draws(self, params: dict[str, Any]) -> object:
        return (self._word, params) if self._word else params

    def _values(self) -> dict[str, float]:
        """Where each slider starts."""
        known = {*self.system.defaults, *self._params} - {*_SIZES}
        values = {name: float(value) for name, value in self.setting.params.items() if name in known}
        if not any(self.ensemble.options.get(name) is not None for name in ("population", "contacts")):
            values["n"] = self.setting.people
        return values | {"steps": self.setting.steps} if self.system.dynamic else values


def _world(model: Model, intervention: str, chart: Chart | None, outcome: str) -> Model:
    world = chart.added_to(model.do(intervention)) if chart else model.do(intervention)
    varies = outcome in model.system.variables and model.system.variables[outcome].role == Role.VARYING
    return world.measuring({OUTCOME: f"{outcome}[t]" if varies else outcome}) if outcome else world


def _split(scenario: Scenario) -> tuple[dict[str, Any], dict[str, float]]:
    sizes = {name: value for name, value in scenario.params.items() if name in _SIZES}
    return sizes, {name: value for name, value in scenario.params.items() if name not in _SIZES}


def _at_one_draw(ensemble: Ensemble) -> Options:
    """The run that the page plays: at a fit's estimates, or else at the first draw."""
    drawn = ensemble.at(np.array([-1 if ensemble.estimates else 0]))
    params = {**ensemble.options["params"], **{name: float(values[0]) for name, values in drawn.items()}}
    return ensemble.options | {"params": params, "replicates": 1}
