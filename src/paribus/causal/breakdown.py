"""The effects of several arms at once, by subgroup, and over time."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from ..branching import Fork, fork_of
from ..engine.data.setting import Options, Setting
from ..engine.planner.plan import Request
from ..errors import ModelError
from ..language import PERSON, Kind, Role, System, Type, Variable
from ..language.equations import with_starts
from ..language.nodes import Aggregate, Holds, Missing, Reduction
from ..language.rewriting import read_of, rebuilt
from ..language.worlds import Names, in_one_system
from ..model import Model
from ..progress import Progress
from .effect import Contrast, compared
from .estimation import Experiment, Question, Units, units_of
from .links import interferes
from .results import Effect, Effects, Scale, interference_clause, world_words
from .tallies import Tally
from .together import Seen, together
from .worlds import OUTCOME, distinct_values, measuring

if TYPE_CHECKING:
    from ..fitting import Fit

__all__ = ["effects"]

_MOST_SUBGROUPS = 200
_BY = "the subgroups"


def effects(
    model: "Model | Fit",
    outcome: str,
    arms: str | Sequence[str] | Mapping[str, str],
    control: str | None = None,
    *,
    by: str | Sequence[str] | Mapping[str, str] | None = None,
    over_time: bool = False,
    scale: Scale = "difference",
    among: str | None = None,
    width: float | None = None,
    progress: Progress | None = None,
    **options: Unpack[Options],
) -> Effects:
    """Each arm against one control, on the same noise. It takes `effect`'s keywords.

    Args:
        arms: An intervention, a list of them, or a mapping from their names.
        by: Subgroups: a category, a condition or a whole number, for each of its values; or a list of
            conditions and variables, or a mapping from their names.
            Like `among`, they are judged in the control world.
        over_time: Give the effect at every step. An `outcome` line is then computed as if the run ended there.

    >>> model = Model("old ~ Bernoulli(0.3)\\ndose = 0\\ny ~ Normal(dose * (1 + old), 1)")
    >>> result = effects(model, "y", {"low": "dose = 1", "high": "dose = 2"}, by="old", seed=1)
    >>> round(result["high", "old"].estimate, 9)
    4.0
    """
    question = Question(model, outcome, scale, among, width, progress, options)
    named = _named(arms, "arms")
    subgroups = {"": "True"} if by is None else _subgroups(by, partial(_split, question, control))
    conditions = {
        f"subgroup {i}": (f"({text}) and ({among})" if among else text) if by is not None else among or text
        for i, text in enumerate(subgroups.values())
    }
    models, setting = measuring(question.model, [*named.values(), control], outcome, among, options, conditions)
    systems = [each.typed(setting) for each in models]
    linked = [interferes(each, systems[-1]) for each in systems[:-1]]
    labels: list[dict[str, Any]] = []
    contrasts = []
    for (arm, (name, text)), (subgroup, condition) in product(
        enumerate(named.items()), zip(subgroups, conditions, strict=True)
    ):
        labels.append({"arm": name} | ({"subgroup": subgroup} if by is not None else {}))
        who = conditions[condition] if by is not None else among
        blank = replace(question.blank(text, control, linked[arm]), among=who)
        contrasts.append(Contrast(arm, len(named), condition if who else None, blank))
    fork = fork_of(models, setting)
    if over_time:
        steps, results = _over_time(question, systems, setting, fork, list(conditions), [x.blank for x in contrasts])
        labels = [label | {"t": t} for label in labels for t in steps]
    else:
        requests = [*[Request(final=(OUTCOME,))] * len(named), Request(final=(OUTCOME, *conditions))]
        units = units_of(systems, requests[-1].final, setting)
        results = compared(question, together(systems, setting, requests, fork), contrasts, units)
    if len(named) == 1 and len(labels[0]) > 1:
        labels = [{key: value for key, value in label.items() if key != "arm"} for label in labels]
    first = results[0].worlds[0] if len(named) == 1 else "in each arm"
    whose = question.subject + " at each step" * over_time
    sentence = f"The mean of {whose} {first}, against that {world_words(control)}{interference_clause(any(linked))}."
    return Effects(sentence, tuple(labels), tuple(results), "t" if over_time else None)


def _named(texts: str | Sequence[str] | Mapping[str, str], what: str) -> dict[str, str]:
    if isinstance(texts, Mapping):
        named = dict(texts)
    else:
        named = {"; ".join(str(x).strip().splitlines()): x for x in ([texts] if isinstance(texts, str) else texts)}
    if not named:
        raise ModelError(f"There are no {what}.", hint="Give at least one.")
    return named


def _subgroups(
    by: str | Sequence[str] | Mapping[str, str], split: Callable[[str], tuple[dict[str, str], Kind]]
) -> dict[str, str]:
    """Each subgroup's name and condition."""
    if isinstance(by, str):
        return split(by)[0]
    found = {}
    for name, text in _named(by, "subgroups").items():
        parts, kind = split(text)
        is_0_or_1 = kind == Kind.BINARY or (kind != Kind.CATEGORY and parts.keys() <= {"0", "1"})
        if kind == Kind.TRUTH or (is_0_or_1 and isinstance(by, Mapping)):
            found[name] = text
        else:
            found |= parts if kind == Kind.BINARY else {f"{name} = {level}": each for level, each in parts.items()}
    return found


def _split(question: Question, control: str | None, by: str) -> tuple[dict[str, str], Kind]:
    """A subgroup for each value of an expression, and what kind of value that is."""
    (model,), setting = measuring(question.model, [control], question.outcome, None, question.options, {_BY: by})
    system = model.typed(setting)
    variable = system.variables[_BY]
    kind, text = variable.type, variable.span.text
    if kind.two_valued:
        return {by: text, f"not {by}" if by.isidentifier() else f"not ({by})": f"not ({text})"}, kind.kind
    levels: Sequence[Any] = kind.levels
    if kind.kind != Kind.CATEGORY:
        levels = [int(x) if x.is_integer() else x for x in distinct_values(system, setting, _BY).tolist()]
    if not 0 < len(levels) <= _MOST_SUBGROUPS:
        hint = f'Cut it into bands, as in `10*floor(({by})/10)`, or list conditions: ["{by} < 1", "{by} >= 1"].'
        raise ModelError(f"`{by}` has {len(levels):,} values, and subgroups number 1 to {_MOST_SUBGROUPS}.", hint=hint)
    return {str(level): f"({text}) == {_literal(level)}" for level in levels}, kind.kind


def _literal(level: object) -> str:
    quote = "'" if '"' in str(level) else '"'
    return f"{quote}{level}{quote}" if isinstance(level, str) else repr(level)


def _over_time(
    question: Question,
    systems: list[System],
    setting: Setting,
    fork: Fork | None,
    conditions: list[str],
    blanks: list[Effect],
) -> tuple[range, list[Effect]]:
    """The steps, and the effect of each arm in each subgroup at each of them. No person's history is kept."""
    if not any(each.dynamic for each in systems):
        raise ModelError("Nothing in the model varies in time.", hint="Leave `over_time` out.")
    systems, fork = list(map(_running, systems)), fork and fork._replace(system=_running(fork.system))
    sums, counts = ([f"{kind} of {each}" for each in conditions] for kind in ("sum", "count"))
    read = [*(each.variables[OUTCOME] for each in systems), *(systems[-1].variables[name] for name in conditions)]
    steps = range(0 if all(each.start for each in read) else 1, setting.steps + 1)
    if not steps:
        raise ModelError(f"`{question.outcome}` has no value at step 0.", hint="Run at least one step.")

    def series(world: Seen, names: list[str]) -> np.ndarray:
        return np.hstack([world.series(name)[:, steps.start :] for name in names])

    def tally(seen: list[Seen]) -> Tally:
        people = series(seen[-1], counts)
        *firsts, second = means = [series(each, sums) / np.maximum(people, 1) for each in seen]
        if not np.isfinite(means).all():
            step = steps[int(np.argwhere(~np.isfinite(means))[0, 2]) % len(steps)]
            hint = "Give it a value for everyone at every step, or leave people out with `among`."
            raise ModelError(f"`{question.outcome}` is missing or infinite for someone at step {step}.", hint=hint)
        second = np.tile(second, len(firsts))
        return Tally(np.tile(people, len(firsts)), np.hstack(firsts) - second, second)

    requests = [*[Request(series=tuple(sums))] * (len(systems) - 1), Request(series=(*sums, *counts))]
    worlds = together(systems, setting, requests, fork, partial(_with_sums, systems[-1], conditions))
    decisive = slice(len(steps) - 1, None, len(steps)) if question.width is None else slice(None)
    return steps, Experiment(worlds, tally, [x for x in blanks for _ in steps], Units(), decisive).estimates(question)


def _running(system: System) -> System:
    """The system in which each outcome is computed at every step."""
    outcomes = {
        name: replace(each, role=Role.VARYING, start=None, step=each.start)
        for name, each in system.variables.items()
        if each.role == Role.OUTCOME
    }
    return rebuilt(system, with_starts({**system.variables, **outcomes}))


def _with_sums(
    control: System, conditions: list[str], worlds: Sequence[System]
) -> tuple[dict[str, Variable], list[Names]]:
    """The worlds in one, each with the size of each of the control's subgroups, and the sum of its outcome over it."""
    variables, (*every, in_control) = in_one_system([*worlds, control])
    span, number, truth = variables[OUTCOME].span, Type(Kind.REAL, missing=True), Type(Kind.TRUTH, PERSON)
    for (world, names), condition in product(enumerate(every), conditions):
        member = Holds(read_of(variables[in_control[condition]]), span=span, type=truth)
        for kind, value in ((Reduction.SUM, read_of(variables[names[OUTCOME]])), (Reduction.COUNT, member)):
            total = Aggregate(kind, value, member, Missing(span=span, type=number), span=span, type=number)
            name = names[f"{kind} of {condition}"] = f"{kind} of {condition} in arm {world}"
            variables[name] = Variable(name, Role.VARYING, span, None, total, hidden=True, type=number)
    return with_starts(variables), every
