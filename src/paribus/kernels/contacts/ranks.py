"""Ranks, from rows that are already in order."""

import math

from ..compile.jit import Floats, Ints, Kernel, Rows
from ..tape.control import is_set


@Kernel
def rank_in_order(
    out: Floats,
    tally: Rows,
    order: Ints,
    among: Ints,
    group: Rows,
    grouped: int,
    limits: Floats,
    people: int,
    rows: int,
) -> None:
    """Number from 1, in each group or replicate, the rows that are `among`. `order` begins with its length.

    It may stop once each replicate has reached its limit.
    """
    for row in range(rows):
        out[row] = math.inf
    for each in range(rows if grouped else rows // people):
        tally[each] = 0
    unfilled = rows // people
    for at in range(1, order[0] + 1):
        row = order[at]
        if is_set(among, row):
            owner = group[row] if grouped else 0 if row < people else row // people
            tally[owner] += 1
            out[row] = tally[owner]
            if not grouped and tally[owner] - 1 <= limits[owner] < tally[owner]:
                unfilled -= 1
                if not unfilled:
                    return
