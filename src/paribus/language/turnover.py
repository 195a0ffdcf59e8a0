"""Births, arrivals and exits, as the lines of hidden variables that no text can name.

Interventions, noise and checks then treat them as they do any variable. The engine reads them by these names.
"""

from collections.abc import Iterator
from dataclasses import replace

from ..distributions import DISTRIBUTIONS
from ..errors import ModelError
from .domains import PERSON, Domain, kind_of
from .nodes import Chain, Comparison, If, Level, Not, Number, TimePresent, Trigger, branches
from .tree import Expr
from .written import ArriveLine, BirthLine, Call, EquationLine, Index, Keyword, LeaveLine, Name, Place, Statement, Step

__all__ = [
    "ARRIVALS",
    "BIRTHS",
    "GONE",
    "HERE",
    "LEAVING",
    "LITTER",
    "TURNOVER",
    "arrive_line",
    "birth_lines",
    "first_line",
    "leave_line",
    "turnover_word",
    "who_comes_and_goes",
]

BIRTHS = "birth line"  # how often a person gives birth in a step
LITTER = "number born"  # how many children each of those births brings
ARRIVALS = "arrive line"
LEAVING = {Trigger.RATE: "leave at rate", Trigger.PROBABILITY: "leave with probability", Trigger.WHEN: "leave when"}
TURNOVER = BIRTHS, LITTER, ARRIVALS, *LEAVING.values()
HERE, GONE = "(here)", "(gone)"  # the states of each way of leaving


def turnover_word(name: str) -> str:
    """Which of `TURNOVER` a variable is, for whatever kind; or else nothing.

    >>> turnover_word("mosquito.birth line"), turnover_word("age")
    ('birth line', '')
    """
    word = name.rpartition(".")[2]
    return word if word in TURNOVER else ""


def who_comes_and_goes(name: str) -> str:
    """Those whom one of `TURNOVER` adds or removes, in words.

    >>> who_comes_and_goes("mosquito.birth line"), who_comes_and_goes("arrive line")
    ('rows of `mosquito`', 'people')
    """
    kind = kind_of(name)
    return "people" if kind == PERSON else f"rows of `{kind.name}`"


def birth_lines(
    born: Domain, litter: Expr | None, trigger: Trigger, clause: Expr, where: Expr | None, place: Place
) -> Iterator[BirthLine]:
    """They are named for the kind that is `born`, and are lines for the parents' kind."""
    span = clause.span
    if litter and _is_drawn(litter) and trigger == Trigger.RATE:
        hint = "Write `with probability p` or `when condition`; or for one child at a time, multiply the rate."
        raise ModelError("The number born cannot be drawn for births `at rate`.", litter.span, hint=hint)
    if trigger == Trigger.RATE:
        births: Expr = Call("Poisson", (Chain((clause, TimePresent(span=span)), ("*",), span=span),), span=span)
    else:
        births = Call("Bernoulli", (clause,), span=span) if trigger == Trigger.PROBABILITY else _as_truth(clause)
    yield BirthLine(born.own(BIRTHS), births, trigger != Trigger.WHEN, Step.EACH, trigger, where=where, **place)
    litter, none = litter or Number(1.0, span=span), Number(0.0, span=span)
    happens = Comparison(Index(born.own(BIRTHS), (Name("t", span=span),), span=span), ">", none, span=span)
    number = If(happens, litter, none, span=litter.span)
    yield BirthLine(born.own(LITTER), number, _is_drawn(litter), Step.EACH, trigger, where=where, **place)


def arrive_line(count: Expr, where: Expr | None, place: Place) -> ArriveLine:
    name = place["owner"].own(ARRIVALS)
    return ArriveLine(name, _for_the_population(count), _is_drawn(count), Step.EACH, where=where, **place)


def leave_line(trigger: Trigger, clause: Expr, where: Expr | None, place: Place) -> LeaveLine:
    here, gone = (Level(state, span=place["span"]) for state in (HERE, GONE))
    return LeaveLine(place["owner"].own(LEAVING[trigger]), clause, here, gone, trigger, where=where, **place)


def first_line(line: Statement) -> EquationLine:
    """Nobody gives birth, arrives or leaves at step 0."""
    first = Level(HERE, span=line.span) if isinstance(line, LeaveLine) else Number(0.0, span=line.span)
    return EquationLine(line.name, first, step=Step.START, span=line.span, name_span=line.name_span, owner=line.owner)


def _as_truth(condition: Expr) -> Expr:
    return Not(Not(condition, span=condition.span), span=condition.span)


def _is_drawn(count: Expr) -> bool:
    return any(isinstance(each, Call) and each.name in (*DISTRIBUTIONS, "Categorical") for each in branches(count))


def _for_the_population(count: Expr) -> Expr:
    """The count, with one draw for the population in place of one for each person."""
    if isinstance(count, If):
        return replace(count, then=_for_the_population(count.then), otherwise=_for_the_population(count.otherwise))
    if not isinstance(count, Call) or not _is_drawn(count):
        return count
    if any(isinstance(each, Keyword) and each.name == "per" for each in count.arguments):
        return count
    per = Keyword("per", Name("population", span=count.span), span=count.span)
    return replace(count, arguments=(*count.arguments, per))
