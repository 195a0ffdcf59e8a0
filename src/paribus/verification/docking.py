"""`dock`: whether two simulators give the same means, to a stated tolerance (after Axtell et al. 1996)."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any, Unpack, cast

import numpy as np

from ..engine.data.setting import Options
from ..errors import DataError, ModelError, listing
from ..experiments import Runner, RunnerOptions, Simulator
from ..experiments.outputs import declared_outcomes, declared_series, names_in
from ..experiments.setup import FOR_ANY_SIMULATOR
from ..language import Role
from ..language.declarations import SETTINGS
from ..language.nodes import Arm, Builtin, BuiltinName, Trigger
from ..language.tree import find
from ..limits import MAX_STEPS
from ..model import Model, prepare
from ..tables import find_column, read_table, require_numbers, row_name
from ..uncertainty.ensemble import Source, ensemble_of, model_of, read_params
from ..uncertainty.priors import fixed_params
from ..uncertainty.uncertain import Uncertain
from ..uncertainty.whole_numbers import whole_parameters
from .equivalence import Docking, Side, judge
from .odes import ODE

__all__ = ["dock", "halve_dt"]


_OTHER_NOISE = 2**30  # the reference's first replicate, so that two models share no noise


def dock(
    simulator: Simulator,
    reference: Any,
    outcomes: Sequence[str] | str | None = None,
    *,
    series: Sequence[str] | str | None = None,
    tolerance: float | Mapping[str, float] = 0.05,
    **options: Unpack[RunnerOptions],
) -> Docking:
    """Hold a simulator's mean outputs against a reference's.

    It takes `Model.simulate`'s keywords, and `store`, `executor` and `progress`. Without `replicates`, it doubles
    them from 100 to at most 3,200, until there is a verdict. An ODE or a function gets the model's parameters,
    with `n`, `steps` and `dt`. A fit or a posterior runs at its estimates, since it is the code that is on trial.

    Args:
        reference: An `ODE`; another model, function or command; or a table of exact values with a column `t`.
        outcomes, series: What to compare; by default, whatever both are known to give. A series starts at step 0.
        tolerance: The gap allowed, as a share of the largest size that the reference's mean reaches; or a mapping
            from each output to a gap in its own units.

    >>> model = Model('param steps = 10\\nstate[0] = "A"\\nstate: A -> B at rate 0.2')
    >>> dock(model, ODE(lambda time, y, p: {"state_A": -0.2 * y["state_A"]}, {"state_A": 1000}), seed=1).verdict
    'docked'
    """
    asked = options.pop("replicates", None)
    sources, (simulator, reference) = (simulator, reference), map(_equations, (simulator, reference))
    params = _parameters(*sources, options)
    exact: Callable[[int], Mapping[str, np.ndarray]] | None = None
    offered = declared_series(reference) if isinstance(reference, Model) else None
    if isinstance(reference, ODE):
        offered, exact = list(reference.first(params)), lambda n: reference(params, np.arange(n) * params["dt"])
    elif not isinstance(reference, Model | list | tuple) and not callable(reference):
        curves = _curves(reference, declared_series(simulator) if isinstance(simulator, Model) else None, series)
        offered, exact = list(curves), lambda _: curves
    single, timed = _compared(simulator, reference, outcomes, series, offered)
    if exact and (lacking := [name for name in (*(single or ()), *timed) if name not in (offered or ())] or single):
        hint = f"It has the series {listing(offered or ())}: name those to compare in `series`."
        raise ModelError(f"The reference gives no outcome or series {listing(lacking)}.", hint=hint)
    theirs = _parameters(*sources[::-1], options)["dt"] if isinstance(reference, Model) else params["dt"]
    if timed and theirs != params["dt"]:
        message = f"A step lasts {params['dt']:g} in one model and {theirs:g} in the other, so their series differ."
        raise ModelError(message, hint='Give both one `dt`, as in `params={"dt": 1}`, or compare only `outcomes`.')
    with ExitStack() as stack:
        first = stack.enter_context(Runner(sources[0], single, timed, **_suited(simulator, reference, options, params)))
        if exact:
            return judge(Side(first), exact, tolerance, asked)
        others: Any = _suited(reference, simulator, options, params) | {
            "seed": first.seed,
            "store": None,
            "progress": None,
        }
        second = stack.enter_context(Runner(sources[1], single, timed, **others))
        return judge(Side(first), Side(second, _OTHER_NOISE), tolerance, asked)


def halve_dt(
    simulator: Simulator,
    outcomes: Sequence[str] | str | None = None,
    *,
    series: Sequence[str] | str | None = None,
    tolerance: float | Mapping[str, float] = 0.05,
    **options: Unpack[RunnerOptions],
) -> Docking:
    """Dock a simulator against itself with half the `dt` and twice the `steps`, at the times that both reach.

    It takes `dock`'s keywords. A function gets `dt` and `steps` among its parameters, from `params`.
    A posterior's runs start afresh, since its pasts hold for one `dt`.
    """
    asked = options.pop("replicates", None)
    simulator = simulator.afresh() if isinstance(simulator, Uncertain) else simulator
    params = _parameters(simulator, None, options)
    if not params.get("steps"):
        hint = "Give a model `steps`; give a function `dt` and `steps` in `params`."
        raise ModelError("There are no steps to halve.", hint=hint)
    source, simulator = simulator, _equations(simulator)
    single, timed = _compared(simulator, simulator, outcomes, series, None)
    finer = {"dt": params["dt"] / 2, "steps": 2 * int(params["steps"])}
    with Runner(source, single, timed, **_suited(simulator, None, options, params)) as runner:
        result = judge(Side(runner), Side(runner, _OTHER_NOISE, finer, stride=2), tolerance, asked)
    labels = f"dt = {params['dt']:g}", f"dt = {finer['dt']:g}"
    return replace(result, labels=labels, notes=() if result.docked else _counted_in_steps(simulator))


def _equations(side: Any) -> Any:
    return model_of(side) if isinstance(side, Source) else side


def _compared(
    simulator: Any, reference: Any, outcomes: Any, series: Any, offered: list[str] | None
) -> tuple[list[str] | None, list[str]]:
    """The outcomes and series to compare. None stands for every number that both functions give."""
    if outcomes is not None or series is not None:
        return names_in(outcomes), names_in(series)
    models = [each for each in (simulator, reference) if isinstance(each, Model)]
    if offered is not None and not isinstance(reference, Model):
        own = declared_series(simulator) if isinstance(simulator, Model) else offered
        single, timed = [], [name for name in offered if name in own]
    elif len(models) == 2:
        single = [name for name in declared_outcomes(simulator) if name in declared_outcomes(reference)]
        timed = [name for name in declared_series(simulator) if name in declared_series(reference)]
    elif models:
        single, timed = declared_outcomes(models[0]), []
    else:
        return None, []
    if not single and not timed:
        has = f"The model has {listing([*declared_outcomes(models[0]), *declared_series(models[0])])}. " * bool(models)
        hint = f"{has}Use the same names on both sides, and list them in `outcomes` or `series`."
        raise ModelError("The two sides are not known to have an output in common.", hint=hint)
    return single, timed


def _parameters(simulator: Any, reference: Any, options: RunnerOptions) -> dict[str, Any]:
    """What an ODE or a function is told."""
    source, other = (simulator, reference) if isinstance(simulator, Source) else (reference, simulator)
    if not isinstance(source, Source):
        return {"dt": 1.0, **fixed_params(simulator, options)}
    suited = _suited(model_of(source), _equations(other), options, {})
    held = ensemble_of(
        source, cast(Options, {name: suited[name] for name in suited if name in Options.__annotations__})
    )
    model, own = held.model, held.options
    _, setting = prepare([model], own)
    whole = whole_parameters(model)
    params = {name: int(x) if name in whole and x % 1 == 0 else x for name, x in setting.params.items()}
    return {**params, **fixed_params(model, own), "n": setting.people, "steps": setting.steps, "dt": setting.dt}


def _suited(side: Any, other: Any, options: RunnerOptions, params: dict[str, Any]) -> Any:
    """The keywords for one side. A model is spared what only the other model has."""
    suited: Any = dict(options)
    if not isinstance(side, Model):
        return {name: suited.get(name) for name in FOR_ANY_SIMULATOR} | {"params": params}
    word, values = read_params(options.get("params"))
    suited["params"] = fixed_params(side, Options(params=values) if word == "estimates" else options)
    for keyword, part in (("params", "defaults"), ("contacts", "layers"), ("inputs", "tables")):
        if isinstance(other, Model) and isinstance(suited.get(keyword), Mapping):
            foreign = _named(other, part) - _named(side, part) - set(SETTINGS)
            suited[keyword] = {name: value for name, value in suited[keyword].items() if name not in foreign}
    return suited | {"params": ("estimates", suited["params"])}


def _named(model: Model, part: str) -> set[str]:
    """A kind's table is passed beside the look-up tables."""
    return {*getattr(model.system, part), *(kind.name for kind in model.system.kinds if part == "tables")}


def _curves(source: Any, known: list[str] | None, series: Any) -> dict[str, np.ndarray]:
    """A table's columns by step, with NaN at the steps that it leaves out."""
    what = "reference table"
    table = read_table(source, what, ["t", *(names_in(series) or known or ())])
    times = require_numbers(table, "t", what)
    steps = times.to_numpy(float, na_value=np.nan)
    valid = (steps >= 0) & (steps <= MAX_STEPS) & (steps == np.floor(steps)) & ~times.duplicated().to_numpy()
    for row in np.flatnonzero(~valid)[:1]:
        hint = "`t` counts whole steps from 0, each once."
        raise DataError(f"{row_name(table, row)} of the {what} has t = {steps[row]:g}.", hint=hint)
    curves = {}
    for name in names_in(series) or known or [str(each) for each in table if each != times.name]:
        if find_column(table, name, what) is not None:
            curves[name] = np.full(int(steps.max(initial=0)) + 1, np.nan)
            curves[name][steps.astype(int)] = require_numbers(table, name, what).to_numpy(float, na_value=np.nan)
    return curves


def _counted_in_steps(simulator: Any) -> tuple[str, ...]:
    """A warning of the lines that mean something else when a step is shorter."""
    if not isinstance(simulator, Model):
        return ()
    lines = set()
    for variable in simulator.system.variables.values():
        builtins = find(Builtin, *variable.equations)
        if variable.role == Role.VARYING and not any(each.name == BuiltinName.DT for each in builtins):
            lines |= {each.span.line for each in builtins if each.name == BuiltinName.T}
            lines |= {arm.span.line for arm in find(Arm, variable.step) if arm.trigger == Trigger.PROBABILITY}
    if not lines:
        return ()
    where = f"Line{'s' * (len(lines) > 1)} {', '.join(map(str, sorted(lines)))}"
    return (f"{where} of the model: probabilities and `t` are per step, whatever `dt` is. Use `at rate` and `t*dt`.",)
