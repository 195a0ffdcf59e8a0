"""Look-up tables in a plan: `given temperature[t]` and `given mortality[age, sex]`."""

from functools import reduce
from typing import TYPE_CHECKING

from ...language import Expr, Kind
from ..ir.memory import Slot
from ..ir.nodes import Node
from ..ir.stages import escaped
from ..lowering.lowering import Lowering

if TYPE_CHECKING:
    from ..runtime.batch import Batch

__all__ = ["lower_lookup"]

_HINT = "Keys must match exactly. Add the row, or bring the key into the table with `floor` or `clip`."


def lower_lookup(plan: Lowering, expr: Expr) -> Node:
    m, (name, key_names) = plan.m, expr.value
    keys = [plan.lower(arg) for arg in expr.args]
    codes = [
        dict(zip(arg.type.levels, plan.codes(arg.type.levels), strict=True)) if arg.type.kind == Kind.CATEGORY else None
        for arg in expr.args
    ]

    def make() -> list[Slot]:
        slots = [Slot(f"{name} {part}") for part in ("values", *key_names)]

        def fill(batch: "Batch") -> None:
            batch.fill_all(slots, batch.setting.inputs[name].arrays(codes))

        with plan.builder.indexing(varying=False):
            plan.builder.host(fill, [], slots)
        return slots

    identity = "look-up", name, *(None if each is None else tuple(each) for each in codes)
    values, *axes = plan.builder.once(identity, False, make)
    cell = reduce(m.add, [m.make("find", key, extra=axis) for key, axis in zip(keys, axes, strict=True)])
    value = m.make("look_up", cell, extra=values)
    if not (key_names == ("t",) and plan.at_start):  # a series may begin at step 1
        found = m.any_of([*map(m.is_missing, keys), m.has_row(value)])
        message = f"The input `{name}` has no row for {', '.join(f'{escaped(key)} = {{}}' for key in key_names)}."
        plan.require(found, expr.span, message, keys, _HINT, codes)
    return value
