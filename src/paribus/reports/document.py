"""`report`: a model, its behaviour and its effects, in one HTML file that needs nothing else."""

import base64
import html
import os
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any, NamedTuple, Unpack

import pandas as pd

from .. import __version__
from ..causal import Effect
from ..causal.effect import effects_on
from ..causal.results import Scale
from ..engine.data.setting import Options
from ..errors import ModelError
from ..files import replacing
from ..language import PERSON, Kind, Role, System
from ..language.dates import START_DATE
from ..language.overview import outcome_choices
from ..model import Model, prepare
from ..progress import Progress, part_of
from ..tables.dialect import current_dialect
from ..uncertainty.ensemble import Source, ensemble_of
from ..validation import seed_or_fresh
from . import figures
from .behaviour import behaviour_of
from .diagrams import dag_of, diagrams_of
from .effects import in_words
from .parameters import dates_of, parameters_of
from .recipe import Recipe, file_for
from .runs import at_draws, world_names

__all__ = ["Report", "Subject", "report", "report_of"]


class Subject(NamedTuple):
    """What a report is about, in the words of `report`'s arguments."""

    title: str
    treated: str
    control: str | None
    outcomes: list[str]
    scale: Scale
    among: str | None = None


@dataclass(frozen=True, repr=False)
class Report:
    """A page, as `html`, and the effects that are on it."""

    html: str
    seed: int
    effects: tuple[Effect, ...] = ()

    def save(self, path: str | os.PathLike[str]) -> None:
        with replacing(path) as file:
            file.write(self.html.encode())

    def to_frame(self) -> pd.DataFrame:
        """A row for each effect."""
        return pd.concat([each.to_frame() for each in self.effects] or [pd.DataFrame()], ignore_index=True)

    def __repr__(self) -> str:
        size = f"A report of {len(self.html.encode()) / 1000:,.0f} kB, seed {self.seed}"
        return "\n\n".join([*map(str, self.effects), size])

    def _repr_html_(self) -> str:
        style = "width:100%;height:800px;border:0"
        return f'<iframe sandbox title="Report" style="{style}" srcdoc="{html.escape(self.html)}"></iframe>'


def report(
    model: Source,
    treated: str = "",
    control: str | None = None,
    *,
    outcomes: Sequence[str] | str = (),
    scale: Scale = "difference",
    among: str | None = None,
    results: Sequence[object] = (),
    title: str = "Model",
    progress: Progress | None = None,
    **options: Unpack[Options],
) -> Report:
    """A page about a model, a fit or a posterior. It takes `Model.simulate`'s keywords.

    Args:
        treated, control: Two interventions to compare. With no second one, the model as it is.
        outcomes: The variables or expressions to estimate their effect on; by default, the model's outcomes.
        scale, among: As for `effect`.
        results: Any other results, to show with their summaries and figures.

    >>> page = report(Model("x ~ Normal(0, 1)\\noutcome y = 2*x"), "x = 3", "x = 1", seed=1)
    >>> round(page.effects[0].estimate, 9)
    4.0
    """
    subject = Subject(title, treated, control, [outcomes] if isinstance(outcomes, str) else [*outcomes], scale, among)
    options["seed"] = seed_or_fresh(options.get("seed"))
    recipe = Recipe(model, options, file_for(model, title), current_dialect())
    return report_of(model, subject, options, recipe, progress, results)


def report_of(
    source: Source,
    subject: Subject,
    options: Options,
    recipe: Recipe,
    progress: Progress | None,
    results: Sequence[object] = (),
) -> Report:
    """`options` have a seed. `recipe` names the files that their tables came from."""
    _, treated, control, outcomes, scale, among = subject
    compares = bool(treated.strip() or (control or "").strip())
    if not compares and (outcomes or among):
        raise ModelError("An effect needs an intervention.", hint='Give one, such as "vaccinated = 1".')
    ensemble = ensemble_of(source, options)
    model, texts = ensemble.model, [treated, control or ""] if compares else [""]
    worlds, names = [model.do(text) for text in texts], world_names(texts)
    (*_, prepared), setting = prepare(worlds, at_draws(ensemble, 1))
    system, tables = prepared.typed(setting), setting.tables()  # which are read once
    outcomes = outcomes or _default_outcomes(system, among) * compares
    effects, done = [], 0.5 if outcomes else 0
    if outcomes:
        given: Any = options | {name: table for name, table in tables.items() if options.get(name) is not None}
        part = part_of(progress, 0, done)
        effects = effects_on(source, outcomes, treated, control, scale=scale, among=among, progress=part, **given)
    happens = behaviour_of(worlds, names, ensemble, system, setting, part_of(progress, done, 1))
    drawn = {name: values for name, values in ensemble.draws.items() if name in system.variables}
    page = _template().render(
        subject=subject,
        about=_about(model),
        version=__version__,
        setting=setting,
        origin=ensemble.origin,
        dates="" if START_DATE in ensemble.draws else dates_of(system, setting),
        worlds=names,
        interventions=texts,
        effects=[in_words(each) for each in effects],
        effect_figures=figures.of_effects(effects),
        diagrams=diagrams_of(worlds[0], next(iter(outcomes), None)),
        dag=dag_of(worlds[0]),
        equations=model.equations(),
        parameters=parameters_of(worlds, ensemble, setting),
        draws=figures.of_draws(drawn, ensemble.origin),
        behaviour=happens,
        outcomes={name: row for name, row in happens.outcomes.items() if among or name not in outcomes},
        results=[{"text": str(each), "figure": figures.of_result(each)} for each in results],
        text=str(source) if isinstance(source, Model) else "",
        recipe=recipe,
        command=recipe.command("report", "--out", "report.html", **subject._asdict()),
        python=f'import paribus as pb\n\n{recipe.python("report", **subject._asdict())}.save("report.html")',
    )
    return Report(page, setting.seed, tuple(effects))


def _template() -> Any:
    import jinja2

    loader = jinja2.PackageLoader(__package__, "")
    strict = jinja2.StrictUndefined
    environment = jinja2.Environment(loader=loader, autoescape=True, undefined=strict, trim_blocks=True)
    environment.filters["data_url"] = _data_url
    return environment.get_template("report.html")


def _default_outcomes(system: System, among: str | None) -> list[str]:
    declared = [e for e in system.visible if e.role == Role.OUTCOME and e.type.kind <= Kind.REAL]
    return [each.name for each in declared if each.type.domain == PERSON or not among] or outcome_choices(system)[:1]


def _data_url(text: str) -> str:
    return f"data:text/plain;charset=utf-8;base64,{base64.b64encode(text.encode()).decode()}"


def _about(model: Model) -> str:
    """The comment with which its text begins."""
    lines = takewhile(lambda line: line.lstrip().startswith("#"), str(model).strip().splitlines())
    return " ".join(line.strip().lstrip("# ") for line in lines)
