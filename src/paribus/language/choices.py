"""The calls that choose another person: `Pick`, `argmin` and `argmax`."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from ..errors import ModelError
from .context import Context
from .domains import PERSON, POPULATION, Domain
from .nodes import Choice, Least, Negative, Pick, Truth, branches
from .signatures import CHOICES, match_arguments
from .structures import Layer
from .system import Variable
from .tree import Expr, find
from .written import Call

if TYPE_CHECKING:
    from .resolve import Resolver

__all__ = ["check_capacities", "resolve_choice"]


def resolve_choice(resolver: "Resolver", call: Call, context: Context) -> Choice:
    found, span = match_arguments(call, CHOICES[call.name]), call.span
    if "order" in found and "capacity" not in found:
        hint = "Add `capacity=`, or remove it."
        raise ModelError("`order` matters only to choosers who compete for room.", found["order"].span, hint=hint)
    if "per" in found and "capacity" in found:
        hint = "Write `over=` for a choice by each person, or remove `capacity`."
        raise ModelError("With `per=`, a whole group shares one choice, so nobody competes.", span, hint=hint)
    over, groups, lag, theirs = resolver.contacts.covered(found, span, context)
    per: Domain | Layer = POPULATION if "per" in found else PERSON
    if groups:
        per = resolver.contacts.standing_groups(found["per"], context)
    among = resolver.condition(found.get("among"), span, theirs)
    operand = resolver.expression(found.get("x") or found.get("weight") or Truth(True, span=span), theirs)
    operand = Negative(operand, span=operand.span) if call.name == "argmax" else operand
    capacity, order = (
        resolver.expression(found[name], context.covering(whose)) if name in found else None
        for name, whose in (("capacity", theirs.kind), ("order", context.kind))
    )
    kind = Pick if call.name == "Pick" else Least
    return kind(
        operand, among, context.stream, context.each_step, over, per, lag, capacity, order, theirs.kind, span=span
    )


def check_capacities(variables: Mapping[str, Variable]) -> None:
    """Those who compete for room are served together, when all else in the line is known."""
    for equation in (each for variable in variables.values() for each in variable.equations):
        limited = [each for each in find(Choice, equation) if each.capacity]
        whole: list[Expr] = list(branches(equation)) if limited else []
        for each in limited:
            if not any(each is branch for branch in whole):
                message = "A choice with a `capacity` must be the whole right side of a line, or a branch of it."
                raise ModelError(message, each.span, hint="Give the choice a line of its own.")
