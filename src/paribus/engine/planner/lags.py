"""How far back a plan's computed lags and windows can reach, which is how many steps their rings must hold."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...distributions import ARRAYS
from ...language import Expr, Role, Variable
from ...language.constants import MAX_LAG
from ...language.nodes import Builtin, BuiltinName, Draw, Function, If, Number, Operation, Param, Read, Truth
from ..lowering.operators import apply_operator, operands

__all__ = ["ComputedLags"]

_Params = Mapping[str, Any]  # one value, or one for each replicate
_MOST_NODES = 200  # past which a bound is not worth the search


class ComputedLags(NamedTuple):
    lengths: Sequence[Expr] = ()
    variables: Mapping[str, Variable] = {}

    def longest(self, params: _Params) -> int:
        """No lag is longer than this. It is exact for those that follow from parameters."""
        if not self.lengths:
            return 0
        with np.errstate(all="ignore"):
            bounds = [_Search(self.variables, params).bound(each) for each in self.lengths]
        return math.ceil(min(max(0, *bounds), MAX_LAG))


class _Search:
    def __init__(self, variables: Mapping[str, Variable], params: _Params) -> None:
        self._variables, self._params, self._nodes = variables, params, 0

    def bound(self, expr: Expr) -> float:
        self._nodes += 1
        match expr:
            case _ if self._nodes > _MOST_NODES:
                return math.inf
            case Read(name):
                return max(map(self.bound, self._variables[name].equations))
            case If(_, then, otherwise):
                return max(self.bound(then), self.bound(otherwise))
            case Function("minimum", arguments):
                return min(map(self.bound, arguments))
            case Function("clip", (_, _, most)):
                return self.bound(most)
            case Draw() if limit := expr.arguments.get("upper") or expr.arguments.get("high"):
                return self.bound(limit)
        value = float(np.max(self._value(expr)))
        return math.inf if math.isnan(value) else value

    def _value(self, expr: Expr) -> Any:
        """Missing, unless it follows from parameters."""
        self._nodes += 1
        match expr:
            case _ if self._nodes > _MOST_NODES:
                pass
            case Number(value) | Truth(value):
                return np.float64(value)
            case Param(name):
                return np.asarray(self._params.get(name, math.nan), float)
            case Builtin(BuiltinName.DT):
                return np.float64(self._params.get("dt", 1.0))
            case Read(name) if self._variables[name].role != Role.VARYING:
                return self._value(self._variables[name].equations[0])
            case Operation():
                values = [self._value(each) for each in operands(expr)]
                if not any(np.isnan(each).any() for each in values):
                    return apply_operator(ARRAYS, expr, values)
        return math.nan
