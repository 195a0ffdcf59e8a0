"""What is measured in worlds that share their noise, and the plans that measure it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from ..engine.data.setting import Options, Setting
from ..engine.planner import make_plan
from ..engine.planner.plan import Request
from ..engine.runtime.batch import Batch
from ..engine.runtime.runner import World, run_worlds
from ..errors import ModelError, suggest
from ..language import PERSON, Kind, System, Variable
from ..model import Model, prepare

__all__ = [
    "AMONG",
    "OUTCOME",
    "distinct_values",
    "measuring",
    "pilot",
    "require_model",
    "require_personal",
    "require_variable",
    "unused_name",
    "values",
    "world_of",
]

OUTCOME, AMONG = "the outcome", "the condition"

_LAST_REPLICATE = 2**32 - 1
_PEOPLE_FOR_VALUES = 100_000


def measuring(
    model: Model,
    interventions: Sequence[str | None],
    outcome: str,
    among: str | None,
    options: Options,
    extra: Mapping[str, str] | None = None,
) -> tuple[list[Model], Setting]:
    """The world of each intervention, with the variables `OUTCOME`, `AMONG` and any `extra`; and the setting."""
    texts = {OUTCOME: outcome, AMONG: among or "True", **(extra or {})}
    for name, text in texts.items():
        if not isinstance(text, str):
            raise TypeError(f"A name or an expression is text, but {name} is of type {type(text).__name__}.")
    varying = {line.name for line in model.statements if not line.round and line.varies}
    _refuse_count_column(model.system, outcome)
    texts = {name: f"{text}[t]" if text in varying else text for name, text in texts.items()}

    def worlds() -> list[Model]:
        measured = model.measuring(texts)
        return [measured.do(each or "") for each in interventions]

    prepared, setting = prepare(model.remembered((*texts.items(), repr(interventions)), worlds), options)
    systems = [each.typed(setting) for each in prepared]
    for name in (OUTCOME, AMONG):
        kind = systems[-1].variables[name].type
        if kind.kind == Kind.CATEGORY:
            hint = f'Name a level, as in `{texts[name]} == "{kind.levels[0]}"`.'
            raise ModelError(f"`{texts[name]}` is a category.", hint=hint)
    if not systems[-1].variables[AMONG].type.two_valued:
        for value in np.setdiff1d(distinct_values(systems[-1], setting, AMONG), (0, 1))[:1]:
            hint = f"Compare it with something, as in `{texts[AMONG]} > 0`. For each of its values, use `effects(by=)`."
            raise ModelError(f"`among` is a condition, but `{among}` can be {value:g}.", hint=hint)
    personal = any(each.variables[OUTCOME].type.domain == PERSON for each in systems)
    if not personal and any(systems[-1].variables[name].type.domain == PERSON for name in texts):
        raise ModelError(
            f"`{outcome}` is one value for the whole population, so it has no value among some of its people.",
            hint="Use an outcome that each person has, or put `among=` inside its aggregate.",
        )
    return prepared, setting


def _refuse_count_column(system: System, outcome: str) -> None:
    """A run's series has columns such as `state_I`, which are not variables."""
    for each in system.visible if outcome not in system.variables else ():
        for level in each.type.levels:
            if outcome == f"{each.name}_{level}":
                hint = f'Write `count({each.name}{"[t]" * bool(each.step)} == "{level}")`.'
                raise ModelError(f"`{outcome}` is a column of a run's tables, and not a variable.", hint=hint)


def require_model(model: object) -> Model:
    if not isinstance(model, Model):
        hint = "Make one with `Model(text)`, `load` or `example`."
        if hasattr(model, "model"):
            hint = "Pass its `.model`, which leaves out the error of the fit."
        raise TypeError(f"This needs a `Model`, not {type(model).__name__}. {hint}")
    return model


def require_personal(systems: Sequence[System], outcome: str) -> None:
    if not any(each.variables[OUTCOME].type.domain == PERSON for each in systems):
        hint = "Use an outcome that each person has. For the overall effect on this one, use `effect`."
        raise ModelError(f"`{outcome}` is one value for the whole population.", hint=hint)


def require_variable(system: System, name: str) -> Variable:
    known = [each.name for each in system.visible]
    if name not in known:
        raise ModelError(f"The model has no variable `{name}`.", hint=suggest(str(name), known, "variables"))
    return system.variables[name]


def world_of(system: System, setting: Setting, request: Request) -> World:
    """For equations that no text spells."""
    return World(make_plan(system, request, setting.basis), setting)


def distinct_values(system: System, setting: Setting, name: str) -> np.ndarray:
    """The values of a variable that a pilot run sees, in order and without any that is missing."""
    world = world_of(system, pilot(setting, _PEOPLE_FOR_VALUES), Request(final=(name,)))
    seen = np.unique(np.concatenate(run_worlds([world], lambda batches: np.unique(values(batches[0], name)))))
    return seen[np.isfinite(seen)]


def pilot(setting: Setting, people: int) -> Setting:
    """Replicates that hold this many people, and share no noise with those that give the estimate."""
    count = -(-people // setting.people)
    params = {name: np.resize(x, count) if isinstance(x, np.ndarray) else x for name, x in setting.params.items()}
    return replace(setting, replicates=_LAST_REPLICATE - np.arange(count), params=params)


def values(batch: Batch, name: str) -> np.ndarray:
    """A variable's last values, as `(replicate, person)`."""
    return batch.numbers(batch.plan.final[name])


def unused_name(model: Model, name: str) -> str:
    """A name for a helper variable, which none of the model's lines has."""
    taken = {line.name for line in model.statements}
    while name in taken:
        name += "_"
    return name
