"""Each person's outcome had their own treatment been set, while everyone else followed a policy.

Every way gives each person a value whose mean is that outcome's, with no bias:

- *Stand-ins.* If one's treatment never comes back through others, set everyone's, but let contacts act as they did.
- *Weights.* If the treatment is a coin of one's own given its causes, weight by the coin's known probability.
- *Flips.* Otherwise choose people at random, set their treatment, and run again: see `flips`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeGuard

import numpy as np

from ..engine.constructs.aggregates import population_mean
from ..engine.data.setting import Setting
from ..engine.ir.nodes import Node
from ..engine.lowering.lowering import Lowering, Rule
from ..engine.planner.plan import Request
from ..errors import ModelError
from ..experiments.sizes import nodes_of
from ..joining import Seen
from ..language import PERSON, Expr, Kind, Role, System, Type, Variable
from ..language.nodes import START, Aggregate, Draw, Formula, If, Own, Read, TwoValued, branches, reads
from ..language.rewriting import descendants, read_of, rebuilt
from ..language.structures import Layer, Naming
from ..language.tree import contains, find, walk
from ..language.worlds import in_one_system, renamed
from ..model import Model
from .flips import Flips, GroupFlips, NestedFlips
from .links import channels, shared_groups
from .worlds import OUTCOME

__all__ = ["OwnTreatment"]

_AT, _HEAVY = "outcome at {}", "heavy weights at {}"
_NUMBER = Type(Kind.REAL, PERSON, missing=True)
# People this unlikely to be seen at a level may never be, and their outcomes would be missed with no sign in the error.
_HEAVY_WEIGHT, _MOST_HEAVY_WEIGHT_A_PERSON = 100, 0.5
_LEAST_CHANCE_BESIDE_FLIPS = 0.05


class OwnTreatment:
    """The worlds that give the outcome at each of `levels` of one's own treatment, under one policy."""

    def __init__(
        self, model: Model, setting: Setting, treatment: str, levels: Sequence[int], picks_by_coin: bool
    ) -> None:
        """`picks_by_coin` says that who is counted depends on the treatment's noise, so weights would mislead."""
        self._model, self._setting, self.treatment, self.levels = model, setting, treatment, levels
        self._system = system = model.typed(setting)
        self._varies = system.variables[treatment].role == Role.VARYING
        self._affected = descendants(system, [treatment])
        self._channels = channels(system, self._affected)
        self._stands_in = not self._comes_back()
        self.weighs = not self._stands_in and not self._varies
        self._has_coins = self.weighs and not picks_by_coin and bool(_coins(system, treatment))
        self.flips: Flips | None = None
        if not self._stands_in and (self._varies or (len(levels) > 1 and not self._has_coins)):
            self.flip()

    @property
    def method(self) -> str:
        if self._stands_in:
            return "giving everyone each level in turn" + ", while their contacts kept theirs" * bool(self._channels)
        return self.flips.words if self.flips else "weighting by its known probability"

    def flip(self) -> None:
        """Use flips, wherever weights will not do."""
        layer = shared_groups(self._channels)
        if layer and not any(each.name in self._affected or self._is_timed(each) for each in reads(layer)):
            self.flips = GroupFlips(self._model, layer.name)
        else:
            self.flips = NestedFlips(self._model, self._setting.people)

    def worlds(self, centre: float) -> list[tuple[System, Request]]:
        """The policy's own world, and then any with flips.

        `centre` is any number near the outcome's mean. It takes noise out of the weights.
        """
        model = self._model + self.flips.lines if self.flips else self._model
        system, wanted = model.typed(self._setting), [OUTCOME, *[self.treatment] * (not self._varies)]
        if self._stands_in or self.weighs:
            system = rebuilt(system, self._stand_ins() if self._stands_in else self._weighted(system, centre))
            wanted += [x for a in self.levels for x in (_AT.format(a), _HEAVY.format(a)) if x in system.variables]
        if not self.flips:
            return [(system, Request(final=tuple(wanted)))]
        lines = map(self._set_to, self.levels) if self._varies else [f"{self.treatment} = 1 - {self.treatment}"]
        flipped = [model.do(f"{line} where {chosen}") for line in lines for chosen in self.flips.conditions]
        others = [(each.typed(self._setting), Request(final=(OUTCOME,))) for each in flipped]
        return [(system, Request(final=(*wanted, self.flips.mark))), *others]

    def lacks_overlap(self, seen: Seen) -> bool:
        """Whether, in the policy's own world, some people are too sure of their treatment for weights alone."""
        levels = self.levels if self.weighs and not self.flips else ()
        return any(seen.values(_HEAVY.format(level)).max() > _MOST_HEAVY_WEIGHT_A_PERSON for level in levels)

    def outcomes(
        self, seen: Seen, level: int, outcomes: Sequence[np.ndarray], counted: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray | float]:
        """Each person's value at a level, and any `Tally.grain`; from the policy's world and each world's outcomes."""
        if not self.flips:
            return seen.values(_AT.format(level)), 0.0
        count, natural = len(self.flips.conditions), outcomes[0]
        flipped = outcomes[1 + count * self.levels.index(level) * self._varies :][:count]
        value, needs = natural.astype(float), np.ones(natural.shape, bool)
        if self.weighs:
            weighted = seen.values(_AT.format(level))
            needs = np.isnan(weighted)
            value, needs = np.where(needs, natural, weighted), needs & (seen.values(self.treatment) != level)
        marks = np.where(needs if counted is None else needs & counted, seen.values(self.flips.mark), 0)
        return value, self.flips.add_changes(value, marks, natural, flipped)

    def require_binary(self, seen: Seen) -> None:
        if not self._varies and (taken := seen.values(self.treatment)).itemsize > 1:
            for odd in taken[(taken != 0) & (taken != 1)][:1]:
                hint = "Give the model a variable that is 0 or 1 for everyone, and let the treatment follow from it."
                raise ModelError(f"The treatment `{self.treatment}` must be 0 or 1, but it can be {odd:g}.", hint=hint)

    def _set_to(self, level: int) -> str:
        return f"{self.treatment}{'[t]' * self._varies} = {level}"

    def _comes_back(self) -> bool:
        """Whether a person's treatment might change anything that they read of other people."""
        system, found = self._system, set(self._channels)
        if not all(isinstance(each, Aggregate) and each.over and not contains(Naming, each) for each in found):
            return True
        readers = [x.name for x in system.variables.values() if found.intersection(walk(*x.equations))]
        reached = descendants(system, readers)
        return any(
            found.intersection(walk(*each.parts))
            or any(read.name in reached for read in reads(each))
            or any(read.name in self._affected for read in reads(*find(Layer, each)))
            for each in found
        )

    def _stand_ins(self) -> dict[str, Variable]:
        worlds = [self._model.do(self._set_to(level)).typed(self._setting) for level in self.levels]
        variables, (_, *every) = in_one_system([self._system, *worlds])
        for level, names in zip(self.levels, every, strict=True):
            natural = {twin: name for name, twin in names.items()}
            for twin in natural.keys() - self._system.variables.keys():
                own = variables[twin]
                start, step = (each and _among(natural, each, False) for each in (own.start, own.step))
                variables[twin] = replace(own, start=start, step=step)
            outcome = variables[names[OUTCOME]]
            variables[_AT.format(level)] = replace(outcome, name=_AT.format(level), start=read_of(outcome), hidden=True)
        return variables

    def _weighted(self, system: System, centre: float) -> dict[str, Variable]:
        chance = _chance(system, self.treatment, self._has_coins)
        variables = {chance.name: chance}

        def add(name: str, rule: Rule, kind: Type) -> None:
            args = tuple(map(read_of, (chance, system.variables[self.treatment], system.variables[OUTCOME])))
            equation = Formula(rule, args, span=chance.span, type=kind)
            variables[name] = Variable(name, Role.OUTCOME, chance.span, equation, hidden=True, type=kind)

        for level in self.levels:
            least = _LEAST_CHANCE_BESIDE_FLIPS if self.flips else 0.0
            add(_AT.format(level), partial(_weighted_outcome, level, centre, least), _NUMBER)
            add(_HEAVY.format(level), partial(_heavy_weights, level), Type(Kind.REAL, missing=True))
        return variables

    def _is_timed(self, read: Read) -> bool:
        return self._system.variables[read.name].role == Role.VARYING and read.lag != START


def _among(natural: Mapping[str, str], expr: Expr, is_theirs: bool) -> Expr:
    """A stand-in's equation, in which whatever is a contact's is read from the policy's own world."""
    is_theirs = is_theirs and not isinstance(expr, Own)
    of_contacts = (expr.operand, expr.among) if isinstance(expr, Aggregate) and expr.over else ()
    expr = expr.with_parts(
        [_among(natural, x, is_theirs or any(x is each for each in of_contacts)) for x in expr.parts]
    )
    return renamed(natural, expr) if is_theirs else expr


def _weighted_outcome(level: int, centre: float, least: float, plan: Lowering, expr: Expr) -> Node:
    """Missing for those whose chance of the level is under `least`."""
    m, (chance, taken, outcome) = plan.m, map(plan.lower, expr.parts)
    chance = chance if level else 1 - chance
    value = centre + m.select(m.equal(taken, level), (outcome - centre) / chance, 0)
    return m.select(m.less(chance, least), m.nan, value) if least else value


def _heavy_weights(level: int, plan: Lowering, expr: Expr) -> Node:
    m, chance = plan.m, plan.lower(expr.parts[0])
    weight = 1 / m.absolute(chance if level else 1 - chance)
    return population_mean(plan, m.select(m.less(_HEAVY_WEIGHT, weight), weight, 0))


def _chance(system: System, treatment: str, has_coins: bool) -> Variable:
    """The probability of treatment given all else, which is 0 or 1 unless a coin that nothing else reads decides."""
    variable = system.variables[treatment]
    assert variable.start

    def chance(expr: Expr) -> Expr:
        match expr:
            case TwoValued(operand):
                return chance(operand)
            case If(condition, then, otherwise):
                return If(condition, chance(then), chance(otherwise), span=expr.span, type=_NUMBER)
        return expr.values[0] if _is_coin(expr) else expr

    equation = chance(variable.start) if has_coins else read_of(variable)
    return Variable("chance of treatment", Role.BASELINE, variable.span, equation, hidden=True, type=_NUMBER)


def _coins(system: System, treatment: str) -> list[Draw]:
    """The coins that decide the treatment, unless anything else reads their noise."""
    coins = [each for each in branches(system.variables[treatment].equations[0]) if _is_coin(each)]
    streams = {each.stream for each in coins}
    readers = [x for x in nodes_of(system, [OUTCOME, treatment]) if isinstance(x, Draw) and x.stream in streams]
    return coins if len(coins) == len(readers) else []


def _is_coin(expr: Expr) -> TypeGuard[Draw]:
    return isinstance(expr, Draw) and (expr.distribution, expr.labels, expr.per) == ("Bernoulli", ("p",), PERSON)
