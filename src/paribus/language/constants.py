"""Numbers that are known from the text alone: the defaults of parameters, and literal arguments."""

import math
import operator
from collections.abc import Callable

from ..distributions import CATEGORICALS, DISTRIBUTIONS, PROBABILITY, WAITING, Range
from ..errors import ModelError
from ..rounding import divmod_but_for_rounding
from .syntax import Expr, walk

__all__ = ["check_literals", "constant", "literal"]

_OPERATORS: dict[str, Callable[..., float]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": lambda a, b: divmod_but_for_rounding(a, b)[0],
    "%": lambda a, b: divmod_but_for_rounding(a, b)[1],
    "**": math.pow,
    "neg": operator.neg,
    "exp": math.exp,
    "log": math.log,
    "sqrt": math.sqrt,
    "expit": lambda x: 1 / (1 + math.exp(-x)),
    "logit": lambda p: math.log(p / (1 - p)),
}
_SETTINGS = {
    "n": Range(1, math.inf, "a whole number, at least 1", "It is the number of people.", whole=True),
    "steps": Range(0, math.inf, "a whole number, at least 0", "For shorter steps, set `dt`.", whole=True),
    "dt": Range(math.ulp(0), math.inf, "more than zero", "It is the length of a step."),
}
_PLACES = Range(-308, 308, "a whole number", "To round to a multiple, write `5 * round(x / 5)`.", whole=True)


def literal(expr: Expr) -> float | None:
    """The value of plain arithmetic on numbers; None for anything else."""
    if expr.op in ("number", "truth"):
        return float(expr.value)
    apply = _OPERATORS.get(expr.value if expr.op == "function" else expr.op)
    if not apply and expr.op != "chain":
        return None
    values = []
    for arg in expr.args:
        if (value := literal(arg)) is None:
            return None
        values.append(value)
    try:
        if apply:
            return apply(*values)
        result = values[0]
        for symbol, value in zip(expr.value, values[1:], strict=True):
            result = _OPERATORS[symbol](result, value)
    except (ArithmeticError, ValueError):
        return None
    return result


def constant(expr: Expr, name: str) -> float:
    """A parameter's default."""
    value = literal(expr)
    if value is None or not math.isfinite(value):
        raise ModelError(
            f"The default of `{name}` must be a finite number.",
            expr.span,
            hint="Write plain arithmetic on numbers. For a value that is derived from others, leave out `param`.",
        )
    if name in _SETTINGS:
        _check(expr, f"`{name}`", _SETTINGS[name])
    return value


def check_literals(equation: Expr) -> None:
    """Refuse at load an argument that could never be in range."""
    for node in walk(equation):
        if node.op == "probability":
            _check(node.args[1], "A probability", PROBABILITY)
        elif node.op in ("rate", "after"):
            _check(node.args[1], "A rate" if node.op == "rate" else "A dwell time", WAITING)
        elif node.op == "function" and node.value == "round" and len(node.args) == 2:
            _check(node.args[1], "The number of places", _PLACES)
        elif node.op == "function" and node.value == "clip":
            low, high = map(literal, node.args[1:])
            if low is not None and high is not None and low > high:
                raise ModelError("The bounds are the wrong way round.", node.span, hint="Write `clip(x, low, high)`.")
        elif node.op == "draw":
            name = node.value.distribution
            for label, argument in zip(node.value.arguments, node.args, strict=False):
                allowed = CATEGORICALS[name].weight if name in CATEGORICALS else DISTRIBUTIONS[name].ranges.get(label)
                if allowed:
                    _check(argument, f"`{label}` of `{name}`", allowed)
            if name == "Categorical":
                _check_sum(node)


def _check_sum(draw: Expr) -> None:
    shares = [literal(each) for each in draw.args[: len(draw.value.arguments)]]
    if None not in shares and abs((total := math.fsum(filter(None, shares))) - 1) > 1e-6:
        hint = "Write a third as `1/3`, or let one level take the rest, as in `c=1 - 0.33 - 0.33`."
        raise ModelError(f"The probabilities must sum to 1, but they sum to {total:.9g}.", draw.span, hint=hint)


def _check(argument: Expr, what: str, allowed: Range) -> None:
    value = literal(argument)
    if value is not None and value not in allowed:
        raise ModelError(f"{what} must be {allowed}, but it is {value:g}.", argument.span, hint=allowed.hint)
