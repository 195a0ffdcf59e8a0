"""Would an observational study find the truth? Run it many times, and score its estimators."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from numbers import Real
from typing import Any, Literal, Unpack

import numpy as np
import pandas as pd

from ..errors import ModelError, listing, suggest
from ..experiments import QuestionOptions, Runner
from ..experiments.runs import Design
from ..experiments.setup import Setup
from ..model import Model
from ..uncertainty.ensemble import Ensemble, Source, model_of
from ..validation import replicate_numbers
from .estimands import Estimand, adjustment, doubts, own_estimand, studied, truths_at
from .estimators import METHODS, Estimator
from .observation import NUMBERS, Analysis, Observation
from .performance import Study
from .results import Effect, require_level, shown

__all__ = ["study"]

Truth = float | Effect

_DATA_SETS, _MOST_DRAWS = 1_000, 100


def study(
    model: Source,
    estimators: Analysis | str | Sequence[Analysis | str] | Mapping[str, Analysis | str] = METHODS,
    *,
    truth: Truth | Mapping[str, Truth] | None = None,
    exposure: str | None = None,
    outcome: str | None = None,
    adjust: Sequence[str] | None = None,
    cluster: str | None = None,
    scale: Literal["difference", "ratio"] = "difference",
    record: Sequence[str] | str = (),
    level: float = 0.95,
    **options: Unpack[QuestionOptions],
) -> Study:
    """Each estimator's bias, standard errors, RMSE, coverage and failures, over data sets simulated from a model.

    A data set has the rows that are `selected`, and no `latent` column. It takes `Runner`'s
    keywords; `replicates` is the number of data sets, by default 1,000. If parameters are uncertain, the data sets
    take 100 of their draws in turn, and each is scored against the truth at its own.

    Args:
        estimators: Functions `f(frame) -> {"estimate": ..., "se": ...}`, which may add `low` and `high`;
            or the names of `Estimator`'s methods. A mapping names them.
        truth: A number or an `Effect`, or one for each estimator. By default, the model's own effect of
            `exposure` on `outcome` in the whole population: of one unit more, within the values that it takes.
            A column such as `seen = missing if refuses else bmi` stands for the variable that it copies.
        adjust: The columns that built-in estimators adjust for. By default, the model's graph says which.
        cluster: A column or a layer of groups, within which built-in estimators allow for dependence.
        record: Time-varying variables to see at every step. A data set then has a row for each person and step.

    >>> model = Model("z ~ Normal(0, 1)\\na ~ Bernoulli(expit(z))\\ny ~ Normal(a + z, 1)")
    >>> result = study(model, ["crude", "regression"], exposure="a", outcome="y", replicates=50, seed=1)
    >>> print(round(result["crude"].bias, 1), round(abs(result["regression"].bias), 1))
    0.8 0.0
    """
    from scipy.special import ndtri

    model_of(model)
    ensemble = (setup := Setup.of(model, options | {"draws": options.get("draws") or _MOST_DRAWS})).ensemble
    model, count = ensemble.model, options.get("replicates")
    numbers = replicate_numbers(_DATA_SETS if count is None else count)
    draws = np.arange(len(numbers)) % max(ensemble.size, 1)
    named, half = _named(estimators), ndtri((1 + require_level(level)) / 2)
    clusters = [cluster, *(each.cluster for each in named.values() if isinstance(each, Estimator))]
    layers = [name for name in model.system.layers if name in clusters]
    params = {**ensemble.options["params"], **ensemble.at(draws)}
    asked = ensemble.options | {"replicates": numbers.tolist(), "params": params}
    observation = Observation(model, [record] if isinstance(record, str) else record, layers, asked)
    setting = observation.world.setting
    notes: list[str] = []
    if len(np.unique(numbers)) < max(2, len(numbers)):
        hint = "Ask for 2 or more different replicates."
        raise ModelError("A study repeats one model on independent data sets.", hint=hint)
    if built_in := {name: each for name, each in named.items() if isinstance(each, str)}:
        if not exposure or not outcome:
            raise ModelError("Built-in estimators need an `exposure` and an `outcome`.", hint="Name both variables.")
        _require_observed(model, observation, [exposure, outcome])
        if adjust is None and set(built_in.values()) != {"crude"}:
            meant = studied(model.system, exposure, outcome, truth)
            adjust, note = adjustment(model, observation.columns, (exposure, outcome), *meant)
            notes.append(note)
        for name, method in built_in.items():
            named[name] = Estimator(method, exposure, outcome, adjust or (), scale=scale, cluster=cluster, level=level)
    observation.estimators = {name: each for name, each in named.items() if callable(each)}
    for each in named.values():
        _require_observed(model, observation, each.columns if isinstance(each, Estimator) else ())
    estimand = None
    if truth is None:
        if not exposure or not outcome:
            hint = "Pass `truth`, a number or an effect; or name the `exposure` and `outcome`."
            raise ModelError("A study needs a truth to score against.", hint=hint)
        meant = studied(model.system, exposure, outcome, None)
        estimand = own_estimand(model, *meant, scale, setting)
        notes += doubts(model.system, *meant) if meant[1] in model.system.variables else []
    at_draws = cache(lambda estimand: truths_at(estimand, ensemble, setting))
    given = {name: _truth_of(truth, name) if estimand is None else None for name in named}
    truths: dict[str, Sequence[Truth]] = {}
    for name, own in given.items():
        if isinstance(own, Effect) and ensemble.size > 1:
            truths[name] = at_draws(Estimand.behind(own))
        else:
            truths[name] = at_draws(estimand) if own is None else [own]

    runs = Design(ensemble.at(draws), numbers).take(np.repeat(np.arange(len(numbers)), len(named)))
    estimates = _estimates(observation, setup, runs._replace(do=np.tile(np.array(list(named), object), len(numbers))))
    for end, sign in ("low", -1), ("high", 1):
        estimates[end] = estimates[end].fillna(estimates["estimate"] + sign * half * estimates["se"])
    known = {name: np.array([_with_error(x) for x in each])[draws % len(each)] for name, each in truths.items()}
    if ensemble.size > 1:
        estimates["truth"] = np.column_stack([known[name][:, 0] for name in named]).ravel()
        notes.append(f"The data sets come from {min(ensemble.size, len(numbers)):,} draws of {ensemble.origin}.")
        notes += ensemble.cautions([model], setting)
    words = "its own truth" if isinstance(truth, Mapping) else _truth_words(next(iter(truths.values())))
    sentence = f"Each estimator, on each data set, against {words}."
    means = {
        name: (float(each[:, 0].mean()), float(each[:, 1].mean() / len(truths[name]) ** 0.5))
        for name, each in known.items()
    }
    run = len(setting.replicates), setting.people, setting.seed
    return Study(sentence, estimates, means, level, *run, tuple(notes))


def _estimates(observation: Observation, setup: Setup, design: Design) -> pd.DataFrame:
    drawn = Ensemble(setup.ensemble.model, setup.ensemble.options)  # the design has each data set's draw
    with Runner(replace(setup, ensemble=drawn), None, (), observation) as runner:
        runs = runner.make(design)
    numbers = dict(zip(NUMBERS, runs.series.get("numbers", np.full((len(runs), len(NUMBERS)), np.nan)).T, strict=True))
    table = pd.DataFrame({"replicate": design.replicates, "estimator": design.do, **numbers})
    return table.assign(error=pd.Series(runs.errors, dtype=object))


def _named(estimators: Any) -> dict[str, Analysis | str]:
    if isinstance(estimators, Mapping):
        named = {str(name): each for name, each in estimators.items()}
    else:
        named = {}
        for each in [estimators] if isinstance(estimators, str) or callable(estimators) else estimators:
            name = each if isinstance(each, str) else getattr(each, "method", getattr(each, "__name__", "<lambda>"))
            name = "estimator" if name == "<lambda>" else name
            named[f"{name} {len(named) + 1}" if name in named else name] = each
    if not named or not all(isinstance(each, str) or callable(each) for each in named.values()):
        raise ModelError("A study needs estimators.", hint=f"Each is a function, or {listing(METHODS, last='or')}.")
    return named


def _require_observed(model: Model, observation: Observation, names: Sequence[str]) -> None:
    for name in names:
        if name in model.system.latent:
            hint = "Use the variable that the study measures. For the effect of the latent one, pass `truth`."
            raise ModelError(f"`{name}` is latent, so no estimator sees it.", hint=hint)
        if name not in observation.columns:
            raise ModelError(f"The data have no column `{name}`.", hint=suggest(name, observation.columns, "columns"))


def _truth_of(truth: Truth | Mapping[str, Truth] | None, name: str) -> Truth:
    own = truth.get(name) if isinstance(truth, Mapping) else truth
    if isinstance(own, Effect):
        return own
    if not isinstance(own, Real) or not math.isfinite(own):
        raise ModelError(f"The estimator `{name}` has no truth.", hint="`truth` is a number or an effect, for each.")
    return float(own)


def _with_error(truth: Truth) -> tuple[float, float]:
    return (truth.estimate, truth.mcse) if isinstance(truth, Effect) else (truth, 0.0)


def _truth_words(at_draws: Sequence[Truth]) -> str:
    if not isinstance(truth := at_draws[0], Effect):
        return f"the truth, {truth:,.6g}"
    among = f" among `{truth.among}`" * bool(truth.among)
    comparison = f"the {truth.scale} in mean `{truth.outcome}`{among} {' and '.join(filter(None, truth.worlds))}"
    value = " at its draw" if len(at_draws) > 1 else f", {shown(truth.estimate, truth.mcse)}"
    return f"the truth{value}: {comparison}" + ", other people's treatment changing too" * truth.interference
