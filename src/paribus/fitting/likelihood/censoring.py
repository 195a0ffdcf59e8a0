"""Times that the data show only through `minimum(time, other, ...)` and some sign of which came first."""

import math

import numpy as np

from ...errors import DataError
from ...language import Expr, Variable
from ...language.nodes import Function, Read
from ..data.observed import Observed, is_random
from ..data.scope import Scope

__all__ = ["hidden_time"]


def hidden_time(observed: Observed, name: str, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """The observed minimum of which `name` is a part, and whether `name` lay beyond it; or None if there is none.

    Each part in turn is supposed to be the least. That is ruled out in a row if some other column, such as
    `event = time <= limit`, would then have been different.
    """
    columns = [each for each in observed.variables.values() if not is_random(each) and observed.column(each.name)]
    least = next((each for each in columns if name in _hidden_parts(observed, each)), None)
    if least is None or not least.start:
        return None
    hidden, scope = _hidden_parts(observed, least), Scope(observed, rows)
    x = scope.take(observed.values(least.name))
    signs = [
        each for each in columns if each is not least and each.start and observed.absent.intersection(each.parents)
    ]
    signs = [each for each in signs if _sources(observed, each) <= set(hidden)]

    def possible(first: str | None) -> np.ndarray:
        supposed = scope.assuming({each: x if each == first else np.full(len(x), math.inf) for each in hidden})
        agrees = np.isclose(supposed.numbers(least.equations[0]), x, rtol=1e-9, atol=0)
        for each in signs:
            seen = scope.take(observed.values(each.name))
            agrees &= (supposed.numbers(each.equations[0]) == seen) | np.isnan(seen)
        return agrees

    at_limit = possible(None)  # a drawn time has no chance of falling exactly on a known limit
    own, other = possible(name) & ~at_limit, np.any([at_limit, *(possible(e) for e in hidden if e != name)], axis=0)
    gaps = np.any([np.isnan(x), *(np.isnan(scope.take(observed.values(each.name))) for each in signs)], axis=0)
    if (unclear := (own == other) & ~gaps).any():
        row = int(unclear.argmax())
        problem = "do not say whether" if own[row] else "contradict the model on whether"
        raise DataError(
            f"At {observed.layout.describe(rows[row])}, the data {problem} `{least.name}` is `{name}`.",
            least.equations[0].span,
            hint=f"Give the model and the data a variable such as `event = {name} == {least.name}`.",
        )
    return x, np.where(own == other, np.nan, other)


def _hidden_parts(observed: Observed, variable: Variable) -> list[str]:
    """The absent draws of which a variable is the minimum, perhaps with other values."""

    def parts(expr: Expr) -> list[Expr]:
        is_minimum = isinstance(expr, Function) and expr.name == "minimum"
        return [part for each in expr.parts for part in parts(each)] if is_minimum else [expr]

    found = parts(variable.start) if variable.start and not variable.step else []
    names = [each.name for each in found if isinstance(each, Read) and len(found) > 1]
    return [name for name in names if name in observed.absent and is_random(observed.variables[name])]


def _sources(observed: Observed, variable: Variable) -> set[str]:
    found: set[str] = set()
    for name in observed.absent.intersection(variable.parents):
        found |= _sources(observed, observed.variables[name]) if name in observed.inlined else {name}
    return found
