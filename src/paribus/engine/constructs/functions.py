"""The caller's Python functions, called with whole columns, once per replicate and step."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ...errors import ModelError
from ...language import Expr, Kind, Type
from ..ir.memory import Column
from ..ir.nodes import Node
from ..lowering.lowering import Lowering

if TYPE_CHECKING:
    from ..runtime.batch import Batch

__all__ = ["lower_external"]


def lower_external(plan: Lowering, expr: Expr) -> Node:
    nodes, kinds = [plan.lower(arg) for arg in expr.args], [arg.type for arg in expr.args]
    varying = any(node.varying for node in nodes)

    def make() -> Column:
        inputs = [plan.builder.column(n, kind.personal, np.float64) for n, kind in zip(nodes, kinds, strict=True)]
        labels = [_labels(plan, kind) for kind in kinds]
        out = Column(expr.value, np.float64, expr.type.personal, varying, missing=True, restless=varying)

        def call(batch: "Batch") -> None:
            views = [batch.view(column) for column in inputs]
            for r, results in enumerate(batch.view(out)):
                arguments = list(map(_argument, (view[r] for view in views), kinds, labels))
                results[:] = _result(expr, batch, arguments, len(results))

        plan.builder.host(call, inputs, [out])
        return out

    return plan.m.load(plan.builder.once((expr.value, *nodes, *kinds), varying, make))


def _labels(plan: Lowering, kind: Type) -> np.ndarray:
    """Each code's level, and last of all None, which code -1 reads."""
    codes = plan.codes(kind.levels)
    labels = np.full(max(codes, default=0) + 2, None, object)
    labels[codes] = kind.levels
    return labels


def _argument(values: np.ndarray, kind: Type, labels: np.ndarray) -> Any:
    if kind.kind == Kind.CATEGORY:
        values = labels[np.nan_to_num(values, nan=-1).astype(np.int64)]
    elif Kind.TRUTH <= kind.kind <= Kind.INTEGER and not np.isnan(values).any():
        values = values.astype(bool if kind.kind == Kind.TRUTH else np.int64)
    else:
        values = values.copy()  # the function may write to it
    return values if kind.personal else values.item()


def _result(expr: Expr, batch: "Batch", arguments: list[Any], length: int) -> np.ndarray:
    name = expr.value
    try:
        returned = batch.setting.functions[name](*arguments)
    except Exception as error:
        message = f"At step {batch.step}, the function `{name}` raised {type(error).__name__}: {error}"
        hint = "It is called with whole NumPy columns, so write `np.where` in place of `if`."
        raise ModelError(message, expr.span, hint=hint) from error
    result = np.asarray(returned)
    if result.dtype.kind not in "biuf" or result.shape not in ((), (length,)):
        raise ModelError(
            f"The function `{name}` returned {result.dtype} values of shape {result.shape}.",
            expr.span,
            hint=f"Return one number{f', or one for each of the {length:,} people' if expr.type.personal else ''}.",
        )
    return result
