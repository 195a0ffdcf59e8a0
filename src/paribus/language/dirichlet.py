"""A prior on parameters that are shares of a whole: `param a, b, c = 0.7, 0.2, 0.1 ~ Dirichlet(7, 2, 1)`."""

import math
from collections.abc import Mapping

from ..errors import ModelError, listing
from .constants import literal
from .declarations import SETTINGS
from .nodes import Draw, Number
from .resolve import Context, Resolver
from .written import Call, Items, Keyword, ParamLine

__all__ = ["check_shares", "marginal"]

_MOST_SHARES = 200


def marginal(line: ParamLine, resolver: Resolver, context: Context) -> Draw:
    """The Beta distribution that one of the shares has by itself."""
    hint = "Write `Dirichlet(7, 2, 1)`, with a positive number for each name in turn, such as its count in a study."
    if line.name in SETTINGS:
        raise ModelError(f"`{line.name}` sets the size of a run, so it is no share.", line.name_span, hint="Rename it.")
    if len(line.together) > _MOST_SHARES:
        raise ModelError(f"A `Dirichlet` has {_MOST_SHARES} shares at most.", line.span, hint="Merge the rare ones.")
    match prior := line.prior:
        case Call("Dirichlet", (Items(arguments),)) | Call("Dirichlet", arguments):
            pass
        case _:
            raise ModelError("Only `Dirichlet` is a prior of several parameters.", line.span, hint=hint)
    if len(arguments) != len(line.together) or any(isinstance(each, Keyword) for each in arguments):
        raise ModelError(f"This `Dirichlet` takes {len(line.together)} numbers, without names.", prior.span, hint=hint)
    counts = []
    for argument in arguments:
        if not 0 < (count := literal(resolver.expression(argument, context)) or 0) < 1e15:
            raise ModelError("Each argument of `Dirichlet` must be a positive number.", argument.span, hint=hint)
        counts.append(count)
    own = counts.pop(line.together.index(line.name))
    values = Number(own, span=prior.span), Number(math.fsum(counts), span=prior.span)
    return Draw("Beta", ("a", "b"), values, context.stream, False, span=prior.span)


def check_shares(line: ParamLine, defaults: Mapping[str, float]) -> None:
    shares = [defaults[name] for name in line.together]
    if min(shares) < 0 or abs(math.fsum(shares) - 1) > 1e-6:
        raise ModelError(
            f"The defaults of {listing(line.together)} must be shares of 1, but they sum to {sum(shares):.9g}.",
            line.span,
            hint="Name every share, such as the chance of staying in a state. Write a third as `1/3`.",
        )
