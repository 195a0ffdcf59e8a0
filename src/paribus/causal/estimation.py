"""What a causal question asks, and the experiment that answers it with enough replicates."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple, cast, get_args

import numpy as np

from ..engine.data.setting import Options, Setting
from ..engine.runtime.runner import World, run_worlds
from ..errors import ModelError, listing
from ..language import PERSON, System
from ..language.nodes import BuiltinName, Given
from ..limits import MAX_REPLICATES
from ..model import Model
from ..progress import Progress, part_of
from ..validation import require_number
from .fitted import with_parameter_errors
from .links import nodes_of, reads_builtin, ties_people
from .results import Effect, Scale, world_words
from .tallies import LEAST_UNITS, Tally, estimated
from .together import Seen, Worlds
from .worlds import OUTCOME, require_model

if TYPE_CHECKING:
    from ..fitting import Fit

__all__ = ["Experiment", "Question", "Units", "answered", "units_of"]

_LEAST_REPLICATES = 100  # so that an outbreak in one run of ten is seen
_LEAST_PEOPLE = 100_000
_MOST_BY_DEFAULT = 100  # times the least
_MOST_PERSON_STEPS_BY_DEFAULT = 1e10


class Units(NamedTuple):
    """What is independent of what, and so what gives the Monte Carlo error."""

    independent: bool = False  # people are
    alike: bool = False  # and they are drawn from one distribution
    any_number: bool = False  # which does not depend on how many they are


def units_of(systems: Sequence[System], names: Sequence[str], setting: Setting) -> Units:
    nodes = [node for system in systems for node in nodes_of(system, names)]
    personal = any(system.variables[OUTCOME].type.domain == PERSON for system in systems)
    independent = personal and not setting.params_vary and not any(map(ties_people, nodes))
    alike = (
        independent and not reads_builtin(nodes, BuiltinName.ID) and not any(isinstance(node, Given) for node in nodes)
    )
    return Units(independent, alike, alike and not reads_builtin(nodes, BuiltinName.N))


@dataclass(frozen=True)
class Question:
    """What every estimand is asked with: the model, the outcome, the scale, and how hard to work."""

    source: "Model | Fit"
    outcome: str
    scale: Scale
    among: str | None
    width: float | None
    progress: Progress | None
    options: Options

    def __post_init__(self) -> None:
        require_model(self.model)
        if self.scale not in get_args(Scale):
            raise ModelError(f"Unknown scale `{self.scale}`.", hint=f"It is {listing(get_args(Scale), last='or')}.")
        if self.width is not None:
            require_number("width", self.width, 0)
            if self.options.get("replicates") is not None:
                raise ModelError("`width` takes the place of `replicates`.", hint="Give one.")

    @property
    def fit(self) -> "Fit | None":
        return None if isinstance(self.source, Model) or not hasattr(self.source, "parametric") else self.source

    @property
    def model(self) -> Model:
        return self.fit.parametric if self.fit else cast(Model, self.source)

    @property
    def subject(self) -> str:
        """The outcome and who is counted, in words."""
        return f"`{self.outcome}`" + f" among `{self.among}`" * bool(self.among)

    def blank(self, first: str | None, second: str | None, interference: bool = False) -> Effect:
        """An effect that says what it compares, and has no numbers yet."""
        nothing, words = math.nan, (world_words(first), world_words(second))
        asked = self.scale, self.outcome, (first or "", second or ""), self.among
        return Effect(nothing, nothing, (nothing, nothing), *asked, 0, 0, 0, "", 0, False, words, interference)


@dataclass(frozen=True)
class Experiment:
    """Worlds to run side by side, and how a batch of them is tallied: a column for each of `blanks`."""

    worlds: Worlds
    tally: Callable[[list[Seen]], Tally]
    blanks: Sequence[Effect]
    units: Units
    decisive: slice = field(default_factory=lambda: slice(None))  # the columns whose intervals must be reliable

    def estimates(self, question: Question, done: Tally | None = None) -> list[Effect]:
        """Run the replicates that were asked for, or else enough of them; unless they are `done` already."""
        fit, progress, setting = question.fit, question.progress, self.worlds.setting
        if fit and setting.params_vary:
            raise ModelError("A fit's effect takes one value for each parameter.", hint="Vary them in `fitted.model`.")
        first_half = part_of(progress, 0, 0.5) if fit else progress
        if question.options.get("replicates") is None and not setting.params_vary:
            results = self._run_enough(question.width, first_half)
        else:
            self._require_runnable(question)
            results = self._estimates(done or self.run(first_half))
        return with_parameter_errors(results, fit, self, part_of(progress, 0.5, 1)) if fit else results

    def run(self, progress: Progress | None, **changes: Any) -> Tally:
        """The tally of its replicates, with these changes to the setting."""
        worlds = [World(plan, replace(setting, **changes)) for plan, setting in self.worlds.runs]
        return Tally.joined(run_worlds(worlds, lambda batches: self.tally(self.worlds.seen(batches)), progress))

    def _require_runnable(self, question: Question) -> None:
        replicates = self.worlds.setting.replicates
        if question.width is not None or len(np.unique(replicates)) < len(replicates):
            raise ModelError("Each row of `params`, and each number in `replicates`, is one replicate, run once.")
        if len(replicates) < 2 and not self.units.independent:
            hint = "Run at least 2, or leave `replicates` out to have enough chosen."
            raise ModelError("One replicate gives no Monte Carlo error: its people are not independent.", hint=hint)

    def _run_enough(self, width: float | None, progress: Progress | None) -> list[Effect]:
        people, steps = self.worlds.setting.people, self.worlds.setting.steps
        least = -(-_LEAST_PEOPLE // people) if self.units.independent else _LEAST_REPLICATES
        least = least if self.units.alike else max(least, LEAST_UNITS)
        most = max(least, min(least * _MOST_BY_DEFAULT, int(_MOST_PERSON_STEPS_BY_DEFAULT / people / (steps + 1))))
        tallies: list[Tally] = []
        done, goal = 0, least
        while True:
            tallies.append(self.run(part_of(progress, done / goal, 1), replicates=np.arange(done, goal)))
            results, done = self._estimates(Tally.joined(tallies)), goal
            for result in results[self.decisive]:
                if not result.reliable:
                    is_null = not result.mcse and not result.cases  # most likely, since nothing varied at all
                    goal = max(goal, min(2 * done, min(most, 8 * least) if is_null else most))
                if width is not None and result.mcse > 0:
                    goal = max(goal, _replicates_for(width, result))
            if goal <= done:
                return results

    def _estimates(self, tally: Tally) -> list[Effect]:
        setting, count = self.worlds.setting, len(tally.people)
        by_person = self.units.alike or (self.units.independent and count == 1)
        run = {"replicates": count, "n": setting.people, "seed": setting.seed}
        return estimated(tally, self.blanks, by_person, setting.params_vary, **run)


def answered(result: Effect) -> Effect:
    """An effect, unless there was none to estimate."""
    if result.units < 2:
        what = f"meet the condition `{result.among}`" if result.among else "were simulated"
        raise ModelError(f"Too few people {what} to estimate an effect.", hint="Run more people or replicates.")
    if math.isnan(result.estimate):
        message = f"`{result.outcome}` averages 0 {result.worlds[1]}, so it has no ratio."
        raise ModelError(message, hint="Use a difference.")
    return result


def _replicates_for(width: float, result: Effect) -> int:
    (low, high), done = result.interval(), result.replicates
    needed = done * min((high - low) / width, 1e100) ** 2
    if needed > MAX_REPLICATES and (result.reliable or done >= _LEAST_REPLICATES * _MOST_BY_DEFAULT):
        raise ModelError(f"A width of {width:g} needs about {needed:,.3g} replicates.", hint="Ask for more width.")
    return math.ceil(min(1.05 * needed, 10 * done)) if needed > done else done
