"""The caller's Python functions, called with whole columns, once per replicate and step."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ...errors import ModelError
from ...language import Kind, Type
from ...language.domains import POPULATION
from ...language.equations import can_start
from ...language.nodes import External
from ..ir.arguments import Arg, GivenFunction
from ..ir.memory import Column
from ..ir.nodes import Node
from ..lowering.lowering import Lowering

__all__ = ["lower_external"]


class _Argument(NamedTuple):
    type: Type
    labels: np.ndarray  # each code's level, and last of all None, which code -1 reads


def lower_external(lowering: Lowering, expr: External) -> Node:
    nodes, types = [lowering.for_others(arg) for arg in expr.arguments], [arg.type for arg in expr.arguments]
    present = lowering.m.true if expr.type.domain == POPULATION else lowering.present
    if present is not lowering.m.true and not can_start(expr, lowering.system.variables):
        present = lowering.continuing  # newcomers have no past to pass
    builder, varying = lowering.builder, any(node.varying for node in (*nodes, present))

    def make() -> Column:
        inputs = [builder.column(node, each.domain, np.float64) for node, each in zip(nodes, types, strict=True)]
        arguments = tuple(_Argument(each, _labels(lowering, each)) for each in types)
        out = Column(expr.name, np.float64, expr.type.domain, varying=varying, missing=True, volatile=varying)
        rows = None if present is lowering.m.true else builder.column(present)
        builder.host(_call, out, rows, GivenFunction(expr.name), inputs, arguments, expr, Arg.STEP, writes=[out])
        return out

    return lowering.m.load(builder.once((expr.name, *nodes, *types, present), varying, make))


def _call(
    out: np.ndarray,
    present: np.ndarray | None,
    function: Callable[..., Any],
    inputs: list[np.ndarray],
    arguments: tuple[_Argument, ...],
    expr: External,
    step: int,
) -> None:
    for replicate, results in enumerate(out):
        rows = slice(None) if present is None else present[replicate] == 1
        own = [each[replicate][rows if each.shape == out.shape else slice(None)] for each in inputs]
        values = [_presented(each, *argument) for each, argument in zip(own, arguments, strict=True)]
        results[rows] = _result(function, values, len(results[rows]), expr, step)


def _labels(lowering: Lowering, kind: Type) -> np.ndarray:
    codes = lowering.codes(kind.levels)
    labels = np.full(max(codes, default=0) + 2, None, object)
    labels[codes] = kind.levels
    return labels


def _presented(values: np.ndarray, kind: Type, labels: np.ndarray) -> Any:
    if kind.kind == Kind.CATEGORY:
        values = labels[np.nan_to_num(values, nan=-1).astype(np.int64)]
    elif Kind.TRUTH <= kind.kind <= Kind.INTEGER and not np.isnan(values).any():
        values = values.astype(bool if kind.kind == Kind.TRUTH else np.int64)
    else:
        values = values.copy()  # the function may write to it
    return values if kind.domain != POPULATION else values.item()


def _result(function: Callable[..., Any], arguments: list[Any], length: int, expr: External, step: int) -> np.ndarray:
    name = expr.name
    try:
        returned = function(*arguments)
    except (Exception, SystemExit) as error:
        message = f"At step {step}, the function `{name}` raised {type(error).__name__}: {error}"
        hint = "It is called with whole NumPy columns, so write `np.where` in place of `if`."
        raise ModelError(message, expr.span, hint=hint) from error
    result = np.asarray(returned)
    if result.dtype.kind not in "biuf" or result.shape not in ((), (length,)):
        for_each = "" if expr.type.domain == POPULATION else f", or one for each of the {length:,} people"
        raise ModelError(
            f"The function `{name}` returned {result.dtype} values of shape {result.shape}.",
            expr.span,
            hint=f"Return one number{for_each}.",
        )
    return result
