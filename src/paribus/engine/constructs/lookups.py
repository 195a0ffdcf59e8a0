"""Look-up tables in a plan: `given temperature[t]` and `given mortality[age, sex]`."""

from functools import reduce
from itertools import zip_longest

from ...language import Kind
from ...language.nodes import Lookup
from ..data.inputs import Input
from ..ir.arguments import GivenTable
from ..ir.nodes import Node
from ..ir.stages import escaped
from ..lowering.lowering import Lowering

__all__ = ["lower_lookup"]

_HINT = "Keys must match exactly. Add the row, or bring the key into the table with `floor` or `clip`."


def lower_lookup(lowering: Lowering, expr: Lookup) -> Node:
    m, (name, key_names) = lowering.m, expr.table
    keys = [lowering.lower(arg) for arg in expr.keys]
    codes = [
        dict(zip(arg.type.levels, lowering.codes(arg.type.levels), strict=True))
        if arg.type.kind == Kind.CATEGORY
        else None
        for arg in expr.keys
    ]

    identity = "look-up", name, *(None if each is None else tuple(each) for each in codes)
    values, *axes = lowering.builder.tables(identity, [name, *key_names], Input.arrays, GivenTable(name), codes)
    cell = reduce(m.add, [m.make("find", key, extra=axis) for key, axis in zip(keys, axes, strict=True)])
    value = m.make("look_up", cell, extra=values)
    if not (key_names == ("t",) and lowering.at_start):  # a series may begin at step 1
        found = m.any_of([*map(m.is_missing, keys), m.has_row(value)])
        message = f"The input `{name}` has no row for {', '.join(f'{escaped(key)} = {{}}' for key in key_names)}."
        calendar = lowering.system.calendar
        dated = calendar.keys.get(name, ()) if calendar else ()
        spellings = [calendar if is_date else each for each, is_date in zip_longest(codes, dated)]
        lowering.require(found, expr.span, message, keys, _HINT, spellings)
    return value
