"""`report`: a model, its behaviour and its effects, in one HTML file that needs nothing else."""

import base64
import html
import os
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, takewhile
from typing import Any, Unpack

import numpy as np
import pandas as pd

from .. import __version__
from ..causal import Effect
from ..causal.effect import effects_on
from ..causal.results import Scale, shown, world_words
from ..causal.worlds import require_model
from ..engine.data.setting import Options, Setting
from ..errors import ModelError
from ..files import replacing
from ..language import Kind, Role, System
from ..language.overview import outcome_choices
from ..model import Model, prepare
from ..progress import Progress, part_of
from ..run import Run
from . import figures
from .recipe import recipe

__all__ = ["Report", "report"]

_PERSON_STEPS, _FEWEST_RUNS, _MOST_RUNS = 2e8, 10, 100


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
    model: Model,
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
    """A page about a model. It takes `Model.simulate`'s keywords.

    Args:
        treated, control: Two interventions to compare. With no second one, the model as it is.
        outcomes: The variables or expressions to estimate their effect on; by default, the model's outcomes.
        scale, among: As for `effect`.
        results: Any other results, to show with their summaries and figures.

    >>> page = report(Model("x ~ Normal(0, 1)\\noutcome y = 2*x"), "x = 3", "x = 1", seed=1)
    >>> round(page.effects[0].estimate, 9)
    4.0
    """
    model, outcomes = require_model(model), [outcomes] if isinstance(outcomes, str) else list(outcomes)
    texts = [control or "", treated] if treated.strip() else [""]
    if len(texts) == 1 and (outcomes or control or among):
        raise ModelError("An effect needs an intervention.", hint='Give one, such as "vaccinated = 1".')
    worlds = [model.do(text) for text in texts]
    (prepared, *_), setting = prepare(worlds, options)
    system, options["seed"] = prepared.typed(setting), setting.seed
    given, options = options, options | setting.tables()  # which are read once
    asked = outcomes or _default_outcomes(system, among) * (len(texts) > 1)
    effects, done = [], 0.5 if asked else 0
    if asked:
        first = part_of(progress, 0, done)
        effects = effects_on(model, asked, treated, control, scale=scale, among=among, progress=first, **options)
    repeated: Options = {**options, "replicates": _replicates(setting, options)}
    parts = pairwise(np.linspace(done, 1, len(worlds) + 1))
    runs = [each.simulate(people=False, progress=part_of(progress, *next(parts)), **repeated) for each in worlds]
    names = [world_words(text).replace("`", "") for text in texts]
    arguments = {"treated": treated, "control": control, "outcomes": outcomes, "among": among, "title": title}
    page = _template().render(
        title=title,
        about=_about(model),
        version=__version__,
        run=runs[0],
        worlds=names,
        effects=[_effect_row(each) for each in effects],
        scale=scale,
        effect_figures=figures.of_effects(effects),
        diagrams=figures.of_structure(worlds[-1], asked[0] if asked else None),
        unrolled=figures.of_dag(worlds[-1]),
        equations=model.equations(),
        parameters=_parameters(system, setting),
        curves=figures.of_curves(runs, names, system),
        people=[] if setting.steps else figures.of_people(_people(worlds, setting, options), names, system),
        outcomes=[row for row in _outcome_rows(runs) if among or row[0] not in asked],
        results=[{"text": str(each), "figure": figures.of_result(each)} for each in results],
        text=str(model),
        download=f"data:text/plain;charset=utf-8;base64,{base64.b64encode(str(model).encode()).decode()}",
        recipe=recipe(model, arguments | ({} if scale == "difference" else {"scale": scale}), given),
    )
    return Report(page, setting.seed, tuple(effects))


def _template() -> Any:
    import jinja2

    loader = jinja2.PackageLoader(__package__, "")
    strict = jinja2.StrictUndefined
    environment = jinja2.Environment(loader=loader, autoescape=True, undefined=strict, trim_blocks=True)
    return environment.get_template("report.html")


def _default_outcomes(system: System, among: str | None) -> list[str]:
    declared = [e for e in system.visible if e.role == Role.OUTCOME and e.type.kind != Kind.CATEGORY]
    return [each.name for each in declared if each.type.personal or not among] or outcome_choices(system)[:1]


def _replicates(setting: Setting, options: Options) -> Any:
    if options.get("replicates") is not None or setting.params_vary:
        return options.get("replicates")
    return int(min(_MOST_RUNS, max(_FEWEST_RUNS, _PERSON_STEPS / setting.people / (setting.steps + 1))))


def _people(worlds: Sequence[Model], setting: Setting, options: Options) -> list[pd.DataFrame]:
    """Those of one replicate; or if each replicate has its own parameters, of all."""
    once: Options = options if setting.params_vary else {**options, "replicates": 1}
    return [each.simulate(people=True, **once).people for each in worlds]


def _about(model: Model) -> str:
    """The comment with which its text begins."""
    lines = takewhile(lambda line: line.lstrip().startswith("#"), str(model).strip().splitlines())
    return " ".join(line.strip().lstrip("# ") for line in lines)


def _effect_row(result: Effect) -> dict[str, Any]:
    return {"result": result, **{name: shown(value, result.mcse) for name, value in result.numbers().items()}}


def _parameters(system: System, setting: Setting) -> list[dict[str, str]]:
    rows = []
    for name, value in setting.params.items():
        if name not in ("n", "steps"):
            default = system.defaults.get(name, 1.0)
            is_truth = name in system.variables and system.variables[name].type.kind == Kind.TRUTH
            used, written = (
                (str(bool(x)) if is_truth else f"{x:.12g}") if isinstance(x, float) else f"{x.min():g} to {x.max():g}"
                for x in (value, float(default))
            )
            prior = system.priors[name].span.text if name in system.priors else ""
            rows.append({"name": name, "value": used, "written": written * (written != used), "prior": prior})
    return rows


def _outcome_rows(runs: Sequence[Run]) -> list[tuple[str, list[str]]]:
    tables = [run.outcomes.drop(columns="replicate").select_dtypes(["number", "bool", "boolean"]) for run in runs]

    def cell(values: "pd.Series[float]") -> str:
        mean, error = values.mean(skipna=False), values.std(skipna=False) / len(values) ** 0.5
        return shown(mean, error) + f" ± {shown(error, error)}" * bool(error > 0)

    return [(str(name), [cell(table[name].astype(float)) for table in tables]) for name in tables[0]]
