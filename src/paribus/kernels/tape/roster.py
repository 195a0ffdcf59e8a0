"""Giving newcomers their rows, and keeping what is still needed of those who leave.

Each replicate is handled in order of row and by itself, so nothing depends on how much room a batch has.
"""

from ..compile.jit import Bytes, Cells, Floats, Ints, Kernel, scalar
from ..simd.machine import lowest_one, offset
from ..simd.words import equal_64
from .control import PEOPLE, bits_between
from .reductions import combine


@Kernel
def exceeds(needed: Floats, replicates: int, room: int) -> bool:
    """Branch if any replicate needs more rows than there are."""
    most = 0.0
    for replicate in range(replicates):
        most = max(most, needed[replicate])
    return most > room


@Kernel
def admit(
    part: Ints,
    present: Bytes,
    new: Bytes,
    parent_rows: Floats,
    orders: Floats,
    children: Floats,
    parents: Ints,
    births: Floats,
    others: int,
    arrivals: Floats,
    replicates: int,
) -> None:
    """Put each newcomer in the first free row.

    A child's order counts its parent's `children`, from 1. An arrival's counts this step's, from -1 downwards.
    The parents' kind has `others` rows in each replicate.
    """
    for replicate in range(replicates):
        first, free = replicate * others, replicate * part[PEOPLE]
        parent = next_marked(parents, first, first + others)
        while parent >= 0:
            for _ in range(int(births[parent])):
                free = _next_free(present, free)
                children[parent] += 1
                present[free], new[free], parent_rows[free], orders[free] = 1, 1, parent - first, children[parent]
            parent = next_marked(parents, parent + 1, first + others)
        for order in range(int(arrivals[replicate])):
            free = _next_free(present, free)
            present[free], new[free], parent_rows[free], orders[free] = 1, 1, 0, -1 - order


@Kernel
def fold_marked(part: Ints, out: Floats, values: Floats, mask: Ints, replicates: int, how: int) -> None:
    """Take the marked rows' values into each replicate's running sum, least or greatest."""
    people = part[PEOPLE]
    for replicate in range(replicates):
        end = (replicate + 1) * people
        row = next_marked(mask, end - people, end)
        while row >= 0:
            out[replicate] = combine(how, out[replicate], values[row])
            row = next_marked(mask, row + 1, end)


@Kernel
def append_marked(
    part: Ints, target: Cells, source: Cells, mask: Ints, held: Floats, room: int, replicates: int
) -> None:
    """Copy the marked rows to after those that each replicate's share of `target` already holds."""
    people = part[PEOPLE]
    for replicate in range(replicates):
        at, end = replicate * room + int(held[replicate]), (replicate + 1) * people
        row = next_marked(mask, end - people, end)
        while row >= 0:
            target[at] = source[row]
            at, row = at + 1, next_marked(mask, row + 1, end)


@scalar
def next_marked(mask: Ints, low: int, high: int) -> int:
    """The first marked row from `low` to before `high`, or -1."""
    for word in range(low >> 6, (high + 63) >> 6 if low < high else 0):
        if mask[word]:
            found = mask[word] & bits_between(word, low, high)
            if found:
                return (word << 6) + lowest_one(found)
    return -1


@scalar
def _next_free(present: Bytes, row: int) -> int:
    """There is one, from `row` on."""
    while True:
        free = equal_64(offset(present, row), 0)
        if free:
            return row + lowest_one(free)
        row += 64
