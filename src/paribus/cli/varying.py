"""The options of verbs that vary a simulator's parameters."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from ..errors import ModelError
from .experiments import load_simulator, value
from .options import DATE, Named, joined, named

if TYPE_CHECKING:
    from ..experiments import Simulator

__all__ = ["PriorOptions", "intervened", "ranges"]

_DATE_RANGE = re.compile(r"(\d{4}-\d\d-\d\d)\s*[,:]\s*(\d{4}-\d\d-\d\d)")
_WHOLE_RANGE = re.compile(r"(-?\d{1,15})\.\.(-?\d{1,15})")

PriorOptions = Annotated[
    Named,
    Parameter(
        help="A parameter's prior: a range, as in `beta=0:1`; whole numbers, as in `k=1..5`; or a distribution, as in "
        '`"beta=Gamma(2, 0.5)"`. Repeat it for each one that the model gives none.',
        metavar="NAME=PRIOR",
    ),
]


def intervened(name: str, do: Sequence[str]) -> "Simulator":
    """The simulator of that name, under any interventions."""
    simulator = load_simulator(name)
    if not do:
        return simulator
    if not hasattr(simulator, "do"):
        raise ModelError("Only a model takes `--do`.", hint="Set a function's parameters with `--param`.")
    return simulator.do(joined(do))


def ranges(pairs: Sequence[str], option: str) -> dict[str, Any]:
    """The values of a repeated option: a number, `LOW:HIGH` or `LOW,HIGH`, `LOW..HIGH` if whole, or else text.

    >>> ranges(["a=0.1", "b=0:2", "k=1..5", "c=Gamma(2, 1)"], "--prior")
    {'a': 0.1, 'b': [0, 2], 'k': range(1, 6), 'c': 'Gamma(2, 1)'}
    """
    found: dict[str, Any] = {}
    for name, text in named(pairs, option, "beta=0:1").items():
        parts = [value(each) for each in re.split("[,:]", text)]
        is_text = any(isinstance(each, str) and not DATE.fullmatch(each) for each in parts)
        found[name] = text if is_text else parts if len(parts) > 1 else parts[0]
        if dates := _DATE_RANGE.fullmatch(text):
            found[name] = list(dates.groups())
        if ends := _WHOLE_RANGE.fullmatch(text):
            found[name] = range(int(ends[1]), int(ends[2]) + 1)
    return found
