"""The built-in functions and contact layers, and the matching of a call's arguments to their names."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from ..distributions import CATEGORICALS, DISTRIBUTIONS
from ..errors import ModelError, listing, suggest
from .hints import ARGUMENTS
from .structures import (
    GivenNetwork,
    Groups,
    Nearby,
    Partners,
    RandomGraph,
    RandomMixing,
    ScaleFree,
    SmallWorld,
    Structure,
)
from .tree import Expr
from .written import Call, Items, Keyword

__all__ = [
    "ABOUT_GROUPS",
    "AGGREGATES",
    "CHOICES",
    "FUNCTIONS",
    "LAYERS",
    "OVER_TIME",
    "SUMMARIES",
    "TRACE",
    "Signature",
    "is_builtin",
    "items_of",
    "match_arguments",
    "split_arguments",
    "spread_lists",
]


class Signature(NamedTuple):
    required: tuple[str, ...] = ()  # by position or by name
    optional: tuple[str, ...] = ()  # by name


_ONE = (1, 1)
FUNCTIONS: dict[str, tuple[int, int]] = {  # the least and the most arguments
    **dict.fromkeys(["exp", "log", "sqrt", "abs", "floor", "ceil", "sin", "cos"], _ONE),
    **dict.fromkeys(["expit", "logit", "normal_cdf", "is_missing"], _ONE),
    "round": (1, 2),
    "clip": (3, 3),
    "logistic_fit": (1, 1000),
    "minimum": (2, 1000),
    "maximum": (2, 1000),
}
TRACE = "the source"  # `source` for a method's own lines, which no function of the user's can hide
SUMMARIES = ("ever", "total", "peak", "first", "duration")
OVER_TIME = {
    **dict.fromkeys(["ever", "total", "peak"], Signature(("x",), ("last",))),
    "integral": Signature(("x",), ("discount",)),
    **dict.fromkeys(["first", "duration"], Signature(("x",))),
    "lag": Signature(("x", "steps"), ("before",)),
    "took": Signature(("transition",)),
    **dict.fromkeys(["source", TRACE], Signature(("transition",), ("of",))),
}
AGGREGATES = {
    **dict.fromkeys(["count", "sum", "any"], Signature(("x",), ("over", "per", "whose", "of", "among"))),
    **dict.fromkeys(["mean", "min", "max"], Signature(("x",), ("over", "per", "whose", "of", "among", "default"))),
}
_OF_A_CHOICE = "over", "per", "whose", "of", "among", "capacity", "order"
CHOICES = {
    "Pick": Signature((), ("weight", *_OF_A_CHOICE)),
    **dict.fromkeys(["argmin", "argmax"], Signature(("x",), _OF_A_CHOICE)),
}
ABOUT_GROUPS = {"rank": Signature(("x",), ("per", "among")), "group": Signature(("layer",))}
LAYERS: dict[str, tuple[type[Structure], Signature]] = {
    "Groups": (Groups, Signature((), ("by", "size", "sizes", "within", "among"))),
    "RandomGraph": (RandomGraph, Signature(("degree",), ("among",))),
    "SmallWorld": (SmallWorld, Signature(("degree",), ("rewire", "among"))),
    "ScaleFree": (ScaleFree, Signature(("degree",), ("among",))),
    "RandomMixing": (RandomMixing, Signature((), ("contacts", "by", "mixing", "among"))),
    "Nearby": (Nearby, Signature(("x", "y"), ("radius", "wrap", "km", "of", "among"))),
    "Partners": (Partners, Signature(("rate", "lasts"), ("accept", "most", "among", "within"))),
    "Given": (GivenNetwork, Signature((), ("directed", "among"))),
}


def is_builtin(name: str) -> bool:
    """Whether the name is reserved. For `CHOICES` and the rest of `OVER_TIME`, a user's function wins."""
    return any(name in names for names in (FUNCTIONS, SUMMARIES, AGGREGATES, ABOUT_GROUPS, DISTRIBUTIONS, CATEGORICALS))


def match_arguments(call: Call, signature: Signature, hint: str = "") -> dict[str, Expr]:
    """A call's arguments by name, in the signature's order."""
    names = (*signature.required, *signature.optional)
    usage = f"{call.name}({', '.join([*signature.required, *(f'{n}=...' for n in signature.optional)])})"
    positional, found = split_arguments(call.arguments)
    if len(positional) > len(signature.required):
        extra = positional[len(signature.required)]
        raise ModelError(f"Too many arguments for `{usage}`.", extra.span, hint=hint or "Name this one, or remove it.")
    for name, argument in found.items():
        if name not in names:
            hint = ARGUMENTS.get((call.name, name)) or suggest(name, names, "arguments")
            written = next(each.span for each in call.arguments if isinstance(each, Keyword) and each.name == name)
            raise ModelError(f"`{call.name}` has no argument `{name}`.", written, hint=hint)
        if name in signature.required[: len(positional)]:
            raise ModelError(f"`{name}` is given twice.", argument.span, hint=f"The call is `{usage}`.")
    found |= zip(signature.required, positional, strict=False)
    if absent := [name for name in signature.required if name not in found]:
        everyone = " To count everyone, write `count(True)`." * (call.name == "count")
        raise ModelError(f"`{call.name}` needs {listing(absent)}.", call.span, hint=f"Write `{usage}`.{everyone}")
    return {name: found[name] for name in names if name in found}


def spread_lists(found: Mapping[str, Expr], lists: Collection[str]) -> dict[str, Expr]:
    """The arguments, with each of `lists` as its items: `cuts[1]`, `cuts[2]` and so on."""
    spread: dict[str, Expr] = {}
    for name, argument in found.items():
        if name in lists:
            spread |= {f"{name}[{position}]": item for position, item in enumerate(items_of(name, argument), 1)}
        else:
            spread[name] = argument
    return spread


def items_of(name: str, argument: Expr) -> tuple[Expr, ...]:
    if not isinstance(argument, Items) or not argument.items:
        raise ModelError(f"`{name}` needs a list.", argument.span, hint=f"Write `{name}=[0.3, 0.7]`, say.")
    return argument.items


def split_arguments(arguments: Sequence[Expr]) -> tuple[list[Expr], dict[Any, Expr]]:
    """Those given by position, and those given by name."""
    positional: list[Expr] = []
    named: dict[Any, Expr] = {}
    for argument in arguments:
        if not isinstance(argument, Keyword):
            if named:
                raise ModelError("An unnamed argument follows a named one.", argument.span, hint="Name it.")
            positional.append(argument)
        elif argument.name in named:
            raise ModelError(f"`{argument.name}` is given twice.", argument.span, hint="Keep one.")
        else:
            named[argument.name] = argument.operand
    return positional, named
