"""What a study is after: the variables behind its columns, what to adjust for, and the model's own truth."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from ..engine.data.setting import Options, Setting
from ..errors import ModelError, listing
from ..language import Kind, Role, System, parse
from ..language.nodes import Missing, Read, branches
from ..model import Model
from .effect import effect
from .results import Effect
from .worlds import distinct_values, require_variable

__all__ = ["adjustment", "doubts", "own_truth", "studied"]

_LEAST_PEOPLE, _LEAST_REPLICATES = 1_000_000, 30
_FIRST_REPLICATE = 2**31  # so that the truth shares no noise with the data sets


def studied(system: System, exposure: str, outcome: str, truth: object) -> tuple[str, str]:
    """The cause and the result that these columns stand for: those of the truth, if it is an effect that names them."""
    cause, result = _complete(system, exposure), _complete(system, outcome)
    if isinstance(truth, Effect):
        changed = {line.name for text in truth.interventions for line in parse(text, "the intervention")}
        if len(changed) == 1 and changed <= set(system.latent):
            (cause,) = changed
        result = truth.outcome if truth.outcome in system.latent else result
    return cause, result


def adjustment(
    model: Model, columns: Sequence[str], measures: tuple[str, str], cause: str, result: str
) -> tuple[list[str], str]:
    """The columns that the graph says to adjust for, and a note that says so. `measures` are the two that are not."""
    dag, system = model.dag, model.system
    cause, result = (x if x in dag.nodes else own for x, own in zip((cause, result), measures, strict=True))
    if not {cause, result} <= set(dag.nodes):
        hint = "Pass `adjust`, or use a baseline exposure and an `outcome` line."
        raise ModelError("The graph cannot say what to adjust for, since these vary in time.", hint=hint)
    free = [x for x in columns if x in dag.nodes and x not in measures]
    usable = {_complete(system, name): name for name in free} | {x: x for x in free if _complete(system, x) == x}
    dag = dag.marked(latent=[node for node in dag.nodes if node not in usable and node not in dag.selected])
    if found := dag.adjustment_sets(cause, result, limit=1):
        chosen, why = set(found[0]), "as the graph says is enough"
    else:
        barred = {*dag.descendants(cause), *dag.selected, cause, result}
        chosen, why = set(dag.ancestors([cause, result]) - barred), "but the graph says that no set is enough"
    adjust = [name for name in columns if name in map(usable.get, chosen)]
    if (cause, result) != measures or not chosen.issuperset(adjust):
        why += f" for the effect of `{cause}` on `{result}`, were all measured fully and without error"
    return adjust, f"Adjusted for {listing(adjust) or 'nothing'}, {why}."


def own_truth(
    model: Model, cause: str, result: str, scale: Literal["difference", "ratio"], setting: Setting, options: Options
) -> Effect:
    """The effect of 1 against 0 if those are all the values that the cause takes, or else of one unit more."""
    system = model.typed(setting)
    variable = require_variable(system, cause)
    if variable.role == Role.VARYING or variable.type.kind == Kind.CATEGORY:
        what = "varies in time" if variable.role == Role.VARYING else "is a category"
        raise ModelError(f"`{cause}` {what}, so it has no one effect.", hint="Pass `truth`.")
    is_binary = variable.type.two_valued or np.isin(distinct_values(system, setting, cause), (0, 1)).all()
    treated, control = (f"{cause} = 1", f"{cause} = 0") if is_binary else (f"{cause} = {cause} + 1", None)
    count = max(len(setting.replicates), _LEAST_PEOPLE // setting.people // (setting.steps + 1), _LEAST_REPLICATES)
    run: Options = options | {"replicates": range(_FIRST_REPLICATE, _FIRST_REPLICATE + count), "seed": setting.seed}
    return effect(model, result, treated, control, scale=scale, **run)


def doubts(system: System, cause: str, result: str) -> list[str]:
    """A note, if the cause may be only a measure of the one meant. The graph cannot tell it from a null exposure."""
    causes = system.ancestors([result])
    hidden = [name for name in system.variables[cause].parents if name in system.latent and name in causes]
    note = (
        f"`{cause}` has no effect on `{result}`. If it measures {listing(hidden, last='or')}, pass that one's `truth`."
    )
    return [note] if hidden and cause not in causes else []


def _complete(system: System, name: str) -> str:
    """The variable of which this is a copy with gaps, as in `seen = missing if refuses else bmi`; or else itself."""
    variable = system.variables.get(name)
    if not variable or not variable.start or variable.role == Role.VARYING:
        return name
    ways = list(branches(variable.start))
    kept = {each for each in ways if not isinstance(each, Missing)}
    if len(kept) == 1 and any(isinstance(each, Missing) for each in ways) and isinstance(only := kept.pop(), Read):
        source = system.variables[only.name]
        if not source.hidden and (source.role != Role.VARYING or only.lag == 0):
            return _complete(system, source.name)
    return name
