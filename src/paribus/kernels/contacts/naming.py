"""Aggregates over the rows of another kind, each of which names at most one of this kind's.

A place is a row within the replicate. The other kind has `others` rows in each.
"""

from ..compile.jit import Floats, Ints, Kernel, Rows
from ..simd.machine import lowest_one, without_lowest_one
from ..tape.control import FRESH, PEOPLE, bits_between, is_set
from ..tape.reductions import combine, identity


@Kernel
def count_namers(
    part: Ints, out: Floats, counted: Rows, changed: Ints, marked: Ints, places: Floats, others: int, replicates: int
) -> None:
    """Keep each row's count of the marked who name it. `counted` has the row that each counts for, or -1."""
    people, is_fresh = part[PEOPLE], part[FRESH]
    for row in range(people * replicates * is_fresh):
        out[row] = 0.0
    for replicate in range(replicates):
        low, high = replicate * others, (replicate + 1) * others
        for word in range(low >> 6, (high + 63) >> 6):
            ones = (changed[word] | -is_fresh) & bits_between(word, low, high)
            while ones:
                row, ones = (word << 6) + lowest_one(ones), without_lowest_one(ones)
                if not is_fresh and counted[row] >= 0:
                    out[counted[row]] -= 1.0
                counted[row] = replicate * people + int(places[row]) if is_set(marked, row) and places[row] >= 0 else -1
                if counted[row] >= 0:
                    out[counted[row]] += 1.0


@Kernel
def fold_namers(
    part: Ints, out: Floats, values: Floats, places: Floats, others: int, replicates: int, how: int
) -> None:
    """The sum, least or greatest of the values of those who name each row."""
    people = part[PEOPLE]
    for row in range(people * replicates):
        out[row] = identity(how)
    for replicate in range(replicates):
        for row in range(replicate * others, (replicate + 1) * others):
            if values[row] != identity(how) and places[row] >= 0:
                named = replicate * people + int(places[row])
                out[named] = combine(how, out[named], values[row])
