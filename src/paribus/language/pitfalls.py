"""Lines that are well formed and well typed, but almost surely not what their writer meant."""

import re
from collections.abc import Mapping

from ..errors import ModelError, listing
from .dates import NEEDS_START
from .domains import POPULATION
from .nodes import (
    Aggregate,
    And,
    Arm,
    Builtin,
    BuiltinName,
    Chain,
    Choice,
    Comparison,
    Draw,
    EdgeValue,
    Function,
    Holds,
    If,
    Level,
    Number,
    Or,
    Power,
    Transitions,
    Trigger,
    Truth,
    branches,
    reads,
)
from .structures import Closed, GivenNetwork, Layer, Partners, Structure
from .system import Role, Variable
from .tree import Expr, contains, find, walk

__all__ = ["check_expressions", "check_variables"]

_OVER_TIME = {
    "max": "peak(x[t])",
    "min": "-peak(-x[t])",
    "sum": "total(x[t])",
    "mean": "total(x[t]) / (steps + 1)",
    "any": "ever(condition)",
    "count": "total(condition)",
}
_OTHER_DATE = re.compile(r"[0-3]?\d([-/])[0-3]?\d\1(19|20)\d\d|(19|20)\d\d/[01]?\d/[0-3]?\d")
_TYPO_LENGTHS = range(5, 41)  # shorter names, such as `Ia` and `Is`, often differ by one letter


def check_expressions(variables: Mapping[str, Variable]) -> None:
    """Refuse a slip that shows in one node of a typed equation."""
    for variable in variables.values():
        for node in walk(*variable.equations):
            if node.parts:
                _check_node(node)


def check_variables(variables: Mapping[str, Variable]) -> None:
    """Refuse what takes more than one line to see."""
    totals = {name for name, x in variables.items() if x.type.domain == POPULATION and contains(Aggregate, x.step)}
    for variable in variables.values():
        if variable.role == Role.OUTCOME and variable.start and totals:
            _check_aggregates(variable.start, totals)
        elif variable.start and isinstance(variable.step, Transitions):
            _check_states(variable.name, variable.start, variable.step)


def _check_node(node: Expr) -> None:
    match node:
        case Comparison(Level() as level, "==" | "!=", Level()) | Function("is_missing", (Level() as level,)):
            raise _quoted_name(level)
        case Comparison(Builtin(BuiltinName.T), _, day) | Comparison(day, _, Builtin(BuiltinName.T)) if _is_date(day):
            message = f"`{day.span.text}` looks like a date, but it would be read as arithmetic."
            raise ModelError(message, day.span, hint=f"Write the year first, as in `2020-03-23`. {NEEDS_START}")
        case And(operands) | Or(operands):
            first = operands[0]
            lists_values = isinstance(node, Or) and isinstance(first, Comparison) and first.relation == "=="
            hint = "Compare each value, as in `x == 1 or x == 2`, or write `x in (1, 2)`."
            for each in operands:
                if isinstance(each, Number) and (each.value not in (0, 1) or lists_values):
                    raise _not_a_condition(each, hint)
        case Holds(Number() as number) | If(Number() as number) if number.value not in (0, 1):
            raise _not_a_condition(number, "For a chance, draw it: `chosen ~ Bernoulli(0.3)`, and read `chosen` here.")
        case Arm(Trigger.WHEN, argument=Number() as number) if number.value not in (0, 1):
            raise _not_a_condition(number, "Write `with probability p`, `after 7` or `when t == 7`.")
        case Aggregate(over=Layer() as layer) | Choice(over=Layer() as layer):
            _check_edges(layer, node.operand, node.among)
        case Structure():
            for part in node.parts:
                if isinstance(part, Level):
                    raise _quoted_name(part)
        case Power(base, exponent) if base.type.two_valued and exponent.type.two_valued and not isinstance(base, Truth):
            hint = "`^` and `**` raise to a power. For one or the other but not both, write `a != b`."
            raise ModelError("Both sides of this power are true or false.", node.span, hint=hint)


def _check_edges(layer: Layer, *exprs: Expr) -> None:
    """Every edge has a weight, and a partnership a duration. Only a table has other columns."""
    for expr in exprs:
        if not isinstance(expr, EdgeValue):
            _check_edges(layer, *([] if isinstance(expr, Aggregate | Choice) else expr.parts))
            continue
        for structure in layer.structures:
            known = ["weight", *["duration"] * isinstance(structure, Partners)]
            if not isinstance(structure, Closed | GivenNetwork) and (expr.column not in known or expr.level):
                names = listing([f"edge.{each}" for each in known])
                hint = "For other columns, make the layer `Given()` and pass a table of its edges."
                raise ModelError(f"An edge of `{layer.name}` has only {names}.", expr.span, structure.span, hint=hint)


def _is_date(expr: Expr) -> bool:
    return isinstance(expr, Chain) and bool(_OTHER_DATE.fullmatch(expr.span.text))


def _not_a_condition(number: Expr, hint: str) -> ModelError:
    return ModelError(f"`{number.span.text[:60]}` is a number, but a condition belongs here.", number.span, hint=hint)


def _quoted_name(level: Expr) -> ModelError:
    message = f"{level.span.text[:60]} is in quotes, so it is a level and the same for everyone."
    return ModelError(message, level.span, hint="Write a variable's name without quotes.")


def _check_aggregates(outcome: Expr, totals: set[str]) -> None:
    """`max(prevalence[t])` reads as the peak over time, but would be the last value."""
    for node in find(Aggregate, outcome):
        is_same_for_all = not node.layer and node.operand.type.domain == node.among.type.domain == POPULATION
        if is_same_for_all and any(read.name in totals for read in reads(node.operand)):
            raise ModelError(
                f"`{node.how}` runs over people, but `{node.operand.span.text[:60]}` is the same for all of them.",
                node.span,
                hint=f"To run over time, write `{_OVER_TIME[node.how]}`.",
            )


def _check_states(name: str, start: Expr, step: Transitions) -> None:
    """A state that nobody can enter, and that is one slip from another state, is a misspelling."""
    if not all(isinstance(each, Level | Draw) for each in branches(start)):
        return
    entered = dict.fromkeys([*start.type.levels, *(level for each in step.exits for level in each.route.destinations)])
    unentered = [each for each in step.exits if each.route.origin not in entered]
    spellings = {key: level for level in entered for key in _near(level)} if unentered else {}
    for each in unentered:
        origin = each.route.origin
        if other := next((spellings[key] for key in _near(origin) if key in spellings), None):
            raise ModelError(
                f"`{name}` never enters the state `{origin}`, which is spelt much like `{other}`.",
                each.span,
                hint=f"Spell them alike. If {listing([origin, other])} do differ, name both in `{name}[0]`, "
                "as a `Categorical` with a probability of 0 for one.",
            )


def _near(level: str) -> list[str]:
    """The level without its case, and without each letter in turn. Two levels one slip apart share one of these."""
    folded = level.casefold()
    slips = range(len(folded)) if len(folded) in _TYPO_LENGTHS else ()
    return [folded, *(folded[:at] + folded[at + 1 :] for at in slips if level[at : at + 1].islower())]
