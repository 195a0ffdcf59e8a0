"""The effect of an intervention on an outcome's mean, with its Monte Carlo error."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, Unpack

from ..branching import fork_of
from ..engine.plan import Request
from ..engine.runner import Progress
from ..engine.setting import Options
from ..model import Model
from .estimation import Experiment, Question, Units, answered, units_of
from .links import interferes
from .results import Effect, Scale
from .tallies import Pair, Tally
from .together import Seen, Worlds, together
from .worlds import AMONG, OUTCOME, measuring

if TYPE_CHECKING:
    from ..fitting import Fit

__all__ = ["Contrast", "compared", "effect"]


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
    question = Question(model, outcome, scale, among, width, progress, options)
    models, setting = measuring(question.model, [treated, control], outcome, among, options)
    systems, wanted = [each.typed(setting) for each in models], (OUTCOME, *[AMONG] * bool(among))
    worlds = together(systems, setting, [Request(final=(OUTCOME,)), Request(final=wanted)], fork_of(models, setting))
    contrast = Contrast(0, 1, AMONG if among else None, question.blank(treated, control, interferes(*systems)))
    return answered(*compared(question, worlds, [contrast], units_of(systems, wanted, setting)))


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
            x, y = (seen[k].outcomes(who, question.outcome, words[i]) for i, k in enumerate((first, second)))
            pairs.append((x, y, who))
        return Tally.of(pairs, units.independent)

    return Experiment(worlds, tally, [each.blank for each in contrasts], units).estimates(question)
