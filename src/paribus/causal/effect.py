"""The effect of an intervention on an outcome's mean, with its Monte Carlo error."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple, Unpack

from ..branching import fork_of
from ..engine.data.setting import Options
from ..engine.planner.plan import Request
from ..language import System
from ..model import Model
from ..progress import Progress, part_of
from ..validation import seed_or_fresh
from .estimation import Experiment, Question, Units, answered, units_of
from .links import interferes
from .results import Effect, Scale
from .tallies import Pair, Tally
from .together import Seen, Worlds, together
from .worlds import AMONG, OUTCOME, measuring

if TYPE_CHECKING:
    from ..fitting import Fit

__all__ = ["Contrast", "compared", "effect", "effects_on"]


def effect(
    model: "Model | Fit",
    outcome: str,
    treated: str,
    control: str | None = None,
    *,
    scale: Scale = "difference",
    among: str | None = None,
    width: float | None = None,
    progress: Progress | None = None,
    **options: Unpack[Options],
) -> Effect:
    """The mean outcome under one intervention, against that under another or with none.

    Both worlds share all their noise. Where people affect each other, the independent unit is the
    replicate. It takes `Model.simulate`'s keywords; without `replicates`, it runs enough for the
    interval to cover as stated. Given a `Fit`, the result also has `parameter_se`, and its interval covers both errors.

    Args:
        outcome: A variable (at the last step, if it varies in time), or an expression.
        scale: "effectiveness" is one less the ratio.
        among: A condition that picks the people to count. It is judged in the second world, for both.
        width: Run until the 95% interval is no wider than this, from end to end.

    >>> model = Model("treated ~ Bernoulli(0.5)\\ny ~ Normal(2*treated, 1)")
    >>> round(effect(model, "y", "treated = 1", "treated = 0", seed=1).estimate, 9)
    2.0
    """
    asked = Question(model, outcome, scale, among, width, progress, options)
    return _effects([asked], treated, control)[0]


def effects_on(
    model: "Model | Fit",
    outcomes: Sequence[str],
    treated: str,
    control: str | None = None,
    *,
    scale: Scale = "difference",
    among: str | None = None,
    progress: Progress | None = None,
    **options: Unpack[Options],
) -> list[Effect]:
    """`effect` on each outcome, from the same runs."""
    options["seed"] = seed_or_fresh(options.get("seed"))
    questions = [Question(model, each, scale, among, None, progress, options) for each in outcomes]
    return _effects(questions, treated, control)


def _effects(questions: Sequence[Question], treated: str, control: str | None) -> list[Effect]:
    """The questions differ only in their outcomes. Those whose units are the same share an experiment."""
    groups: dict[Units, list[tuple[Question, list[System]]]] = {}
    for each in questions:
        models, setting = measuring(each.model, [treated, control], each.outcome, each.among, each.options)
        systems, wanted = [x.typed(setting) for x in models], (OUTCOME, *[AMONG] * bool(each.among))
        groups.setdefault(units_of(systems, wanted, setting), []).append((each, systems))
    found: dict[str, Effect] = {}
    for done, (units, group) in enumerate(groups.items()):
        count, first = len(group), group[0][0]
        systems = [own[world] for world in (0, 1) for _, own in group]
        requests = [*[Request(final=(OUTCOME,))] * (2 * count - 1), Request(final=wanted)]
        fork = fork_of(models, setting) if len(questions) == 1 else None
        worlds = together(systems, setting, requests, fork, copies=count)
        contrasts = [
            Contrast(k, count + k, AMONG if first.among else None, each.blank(treated, control, interferes(*own)))
            for k, (each, own) in enumerate(group)
        ]
        first = replace(first, progress=part_of(first.progress, done / len(groups), (done + 1) / len(groups)))
        found |= {each.outcome: each for each in compared(first, worlds, contrasts, units)}
    return [answered(found[each.outcome]) for each in questions]


class Contrast(NamedTuple):
    """One world's mean outcome against another's, among those for whom a variable holds in the last world."""

    first: int
    second: int
    condition: str | None
    blank: Effect


def compared(question: Question, worlds: Worlds, contrasts: Sequence[Contrast], units: Units) -> list[Effect]:
    def tally(seen: list[Seen]) -> Tally:
        counted = {name: seen[-1].holds(name) for name in {each.condition for each in contrasts} if name}
        pairs: list[Pair] = []
        for first, second, condition, blank in contrasts:
            who, words = counted.get(condition or ""), blank.worlds
            x, y = (seen[k].outcomes(who, blank.outcome, words[i]) for i, k in enumerate((first, second)))
            pairs.append((x, y, who))
        return Tally.of(pairs, units.independent)

    return Experiment(worlds, tally, [each.blank for each in contrasts], units).estimates(question)
