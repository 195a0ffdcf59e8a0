"""The language's operators and functions, in the operations that distributions are written in."""

from collections.abc import Sequence
from functools import reduce

from ...distributions.operations import Operations, Value
from ...language import Expr
from ...language.constants import literal

__all__ = ["apply_operator"]

_OPERATORS = {"+": "add", "-": "subtract", "*": "multiply", "/": "divide", "//": "floor_divide", "%": "remainder"}
_RENAMED = {"abs": "absolute", "normal_cdf": "ndtr", "round": "rint"}


def apply_operator(m: Operations, expr: Expr, args: Sequence[Value]) -> Value:
    """The value of an elementwise expression, from those of its arguments."""
    first, *rest = args
    match op := expr.op:
        case "chain":
            for symbol, operand in zip(expr.value, rest, strict=True):
                first = m.make(_OPERATORS[symbol], first, operand)
            return first
        case "**":
            exponent = literal(expr.args[1])
            return reduce(m.multiply, [first] * int(exponent)) if exponent in (2, 3, 4) else m.power(*args)
        case "function":
            return _function(m, expr.value, args)
        case "neg":
            return -first
        case "not":
            return m.equal(first, 0.0)
        case "holds":
            return m.holds(first)
        case "and" | "or":
            return reduce(m.both, args, 1.0) if op == "and" else reduce(m.either, args, 0.0)
        case "==" | "!=":
            equal = m.equal(*sorted(args, key=lambda arg: m.literal(arg) is not None))
            return equal if op == "==" else m.equal(equal, 0.0)
    return m.make("at_most" if "=" in op else "less", *(reversed(args) if ">" in op else args))


def _function(m: Operations, name: str, args: Sequence[Value]) -> Value:
    if name == "logit":
        return m.log(args[0] / (1 - args[0]))
    if name == "clip":
        return m.minimum(m.maximum(args[0], args[1]), args[2])
    if name in ("minimum", "maximum"):
        return reduce(getattr(m, name), args)
    if name == "round" and len(args) == 2:
        scale = m.power(10, args[1])
        return m.rint(args[0] * scale) / scale
    return m.make(_RENAMED.get(name, name), *args)
