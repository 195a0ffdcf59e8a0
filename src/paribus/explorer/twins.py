"""The model being explored, what a page may ask about it, and the two worlds that a question makes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import lru_cache, partial
from typing import Any, TypeVar, cast

from ..causal.worlds import OUTCOME, measuring, unused_name
from ..engine.data.setting import Options, Setting
from ..errors import ModelError, ParibusError, suggest
from ..language import Kind, Role
from ..language.declarations import SETTINGS
from ..language.overview import outcome_choices
from ..model import Model, prepare
from ..snapshots import scene
from ..threads import run_together

__all__ = ["Question", "Twins"]

_Result = TypeVar("_Result")
_EVERY_SERIES = "the population's values"


@dataclass(frozen=True)
class Question:
    """All that a page can say. None of it is ever a path."""

    do: str = ""
    against: str = ""
    outcome: str = ""
    colour: str = ""
    chart: str = ""
    scale: str = "difference"
    seed: str = ""  # as text, since a page's numbers end at 2**53
    row: int = 0
    rough: bool = False  # a first look at the effect, from few replicates
    params: dict[str, float] = field(default_factory=dict)

    def box_of(self, error: ParibusError) -> str | None:
        """The box whose text an error points into."""
        texts = {span.source.text for span in error.spans}
        return next((box for box in ("do", "against") if getattr(self, box) in texts), None)


class Twins:
    def __init__(
        self,
        model: Model,
        do: str,
        against: str,
        outcome: str | None,
        colour: str | None,
        position: Sequence[str] | None,
        title: str,
        options: Options,
    ) -> None:
        self.model, self.title, self._options = model, title, options.copy()
        (prepared, *_), self.setting = prepare([model, model.do(against), model.do(do)], self._options)
        self._options |= self.setting.tables()  # read once, and not at every move
        if self.setting.params_vary:
            raise ModelError("A slider starts at one value.", hint='Write `params={"beta": 0.1}`.')
        self.system = system = prepared.typed(self.setting)
        self.scene = scene(system, colour, position)
        self.has_fixed_people = any(options.get(name) is not None for name in ("population", "contacts"))
        self.replicates = options.get("replicates")
        self.outcomes = list(dict.fromkeys([*([outcome] if outcome else []), *outcome_choices(system)]))
        if outcome:
            measuring(model, [""], outcome, None, self._options)
        varying = [each for each in system.visible if each.role == Role.VARYING]
        series = [each.name for each in varying if not each.type.personal and each.type.kind != Kind.CATEGORY]
        self.charts = {each.name: [each.name] for each in varying if each.type.personal or each.name in series}
        self.charts |= {_EVERY_SERIES: series} if len(series) > 1 else {}
        chart = next((name for name in (self.scene.colour, _EVERY_SERIES, *self.charts) if name in self.charts), "")
        values = {name: float(value) for name, value in self.setting.params.items() if name not in SETTINGS[:2]}
        values |= {} if self.has_fixed_people else {"n": self.setting.people}
        values |= {"steps": self.setting.steps} if system.dynamic else {}
        chosen = next(iter(self.outcomes), ""), self.scene.colour or "", chart or ""
        self.opening = Question(do, against, *chosen, seed=str(self.setting.seed), params=values)
        self._world = lru_cache(maxsize=32)(self._make_world)  # a model remembers its plans

    def question(self, sent: object) -> Question:
        """What a page sent, checked. Whatever it leaves out is as at the opening."""
        kinds = {each.name: type(getattr(Question(), each.name)) for each in fields(Question)}
        if not isinstance(sent, dict) or any(type(value) is not kinds.get(name) for name, value in sent.items()):
            raise ModelError("The request is not one that the explorer's page makes.", hint="Reload the page.")
        question = replace(self.opening, **sent)
        for name, value in question.params.items():
            if name not in self.opening.params:
                raise ModelError(f"`{name}` has no slider.", hint=suggest(name, self.opening.params, "sliders"))
            if type(value) not in (int, float):
                raise ModelError(f"`{name}` must be a number.")
        if not (question.seed.isascii() and question.seed.isdigit() and len(question.seed) < 40):
            raise ModelError("The seed must be a whole number, such as 1.")
        if question.chart and question.chart not in self.charts:
            raise ModelError(f"`{question.chart}` has no curve.", hint=suggest(question.chart, self.charts))
        return replace(question, params=self.opening.params | question.params)

    def options(self, question: Question) -> Options:
        params: dict[str, Any] = dict(question.params)
        size = {name: params.pop(name) for name in ("n", "steps") if name in params}
        asked: Any = {**size, "params": params, "seed": int(question.seed), "replicates": 1}
        return cast(Options, self._options | self.setting.tables() | asked)  # with any edges read since

    def worlds(self, question: Question, *, chart: str = "", outcome: str = "") -> tuple[list[Model], Setting]:
        """The world to compare with, then the one with the intervention: with a chart's series, or an outcome."""
        models = [self._world(text, chart, outcome) for text in (question.against, question.do)]
        prepared, fresh = prepare(models, self.options(question))
        changed = {name: getattr(fresh, name) for name in ("population", "steps", "dt", "seed", "params", "replicates")}
        return prepared, replace(self.setting, **changed)  # which keeps the contact tables that it has read

    def series_of(self, chart: str) -> Mapping[str, str]:
        """The names of a chart's series, and what each is called on the page."""
        kind = self.system.variables[self.charts[chart][0]].type
        if kind.personal and kind.kind != Kind.CATEGORY:
            return {unused_name(self.model, "charted"): f"{'share' if kind.two_valued else 'mean'} {chart}"}
        return {name: name for name in self.charts[chart]}

    def in_each(
        self, models: list[Model], setting: Setting, work: Callable[[Model, Setting], _Result]
    ) -> list[_Result]:
        """The work in both worlds at once, or just once if they are the same."""
        if models[0] == models[1]:
            return [work(models[0], setting)] * 2
        results: dict[int, _Result] = {}
        half = replace(setting, threads=max(1, setting.threads // 2))

        def run(number: int) -> None:
            results[number] = work(models[number], half)

        if setting.threads > 1:
            run_together([partial(run, 0), partial(run, 1)])
        return [results[i] if i in results else work(models[i], setting) for i in (0, 1)]

    def rehearse(self) -> None:
        """Run the opening worlds, so that a mistake is told at once, and kernels are ready for the first page."""
        from .answers import curves

        curves(self, self.opening, lambda _: None)

    def _make_world(self, intervention: str, chart: str, outcome: str) -> Model:
        model = self.model
        for name in self.series_of(chart) if chart else ():
            model = model if name in self.system.variables else model + f"{name}[t] = mean({chart}[t])"
        model = model.do(intervention)
        varies = outcome in self.system.variables and self.system.variables[outcome].role == Role.VARYING
        return model.measuring({OUTCOME: f"{outcome}[t]" if varies else outcome}) if outcome else model
