"""Reading other people's values through references.

A place is a row within the replicate; or, from -1 downwards, a row of its departed; or NaN for nobody. Where people
come and go, each replicate has a hash table of places, in which 0 is empty and a row is written as one more.
"""

import math

from ..compile.jit import Cells, Floats, Ints, Kernel, Rows, scalar
from ..simd.machine import lowest_one, offset, shift_right, without_lowest_one, wrapping_product
from .control import HIGH, LOW, PEOPLE, bits_between
from .roster import next_marked

_GOLDEN = 0x9E3779B97F4A7C15 - 2**64


@Kernel
def gather(
    part: Ints, out: Cells, wanted: Ints, places: Floats, column: Cells, others: int, departed: Cells, room: int
) -> None:
    """For each wanted row that names somebody, their value. Each replicate has `others` rows of `column`."""
    people = part[PEOPLE]
    for replicate in range(part[LOW] // people, (part[HIGH] - 1) // people + 1):
        low, high = max(replicate * people, part[LOW]), min((replicate + 1) * people, part[HIGH])
        here, gone = offset(column, replicate * others), offset(departed, replicate * room - 1)
        for word in range(low >> 6, (high + 63) >> 6):
            ones = wanted[word] & bits_between(word, low, high)
            while ones:
                row, ones = (word << 6) + lowest_one(ones), without_lowest_one(ones)
                if places[row] >= 0:
                    out[row] = here[int(places[row])]
                elif places[row] < 0:
                    out[row] = gone[-int(places[row])]


@Kernel
def take_first(part: Ints, out: Floats, column: Floats, replicates: int) -> None:
    for replicate in range(replicates):
        out[replicate] = column[replicate * part[PEOPLE]]


@Kernel
def locate(
    part: Ints,
    places: Floats,
    wanted: Ints,
    references: Floats,
    tables: Rows,
    bits: int,
    who: Floats,
    gone: Floats,
    room: int,
    others: int,
) -> None:
    """For each wanted row, the place of the person whom it names. Each replicate has `others` rows of `who`."""
    people = part[PEOPLE]
    for replicate in range(part[LOW] // people, (part[HIGH] - 1) // people + 1):
        first, end = replicate * people, min((replicate + 1) * people, part[HIGH])
        table, here, there = (
            offset(tables, replicate << bits),
            offset(who, replicate * others),
            offset(gone, replicate * room),
        )
        row = next_marked(wanted, max(first, part[LOW]), end)
        while row >= 0:
            entry = table[_cell_for(references[row], table, bits, here, there)] if references[row] >= 0 else 0
            places[row] = math.nan if entry == 0 else entry - (entry > 0)
            row = next_marked(wanted, row + 1, end)


@Kernel
def index_people(
    part: Ints,
    tables: Rows,
    bits: int,
    who: Floats,
    gone: Floats,
    room: int,
    rows: Ints,
    indexed: Floats,
    held: Floats,
    afresh: int,
    replicates: int,
) -> None:
    """Enter the departed from `indexed` to `held`, or all if `afresh`, and then the marked rows."""
    people = part[PEOPLE]
    for replicate in range(replicates):
        first, table = replicate * people, offset(tables, replicate << bits)
        here, there = offset(who, first), offset(gone, replicate * room)
        for cell in range((1 << bits) * afresh):
            table[cell] = 0
        for departed in range(0 if afresh else int(indexed[replicate]), int(held[replicate])):
            table[_cell_for(there[departed], table, bits, here, there)] = -1 - departed
        row = next_marked(rows, first, first + people)
        while row >= 0:
            table[_cell_for(who[row], table, bits, here, there)] = row - first + 1
            row = next_marked(rows, row + 1, first + people)


@scalar
def _cell_for(reference: float, table: Rows, bits: int, who: Floats, gone: Floats) -> int:
    """The cell that leads to this person, or else an empty one. One whose row has passed to another is skipped."""
    cell = shift_right(wrapping_product(int(reference), _GOLDEN), 64 - bits)
    while table[cell] and (who[table[cell] - 1] if table[cell] > 0 else gone[-1 - table[cell]]) != reference:
        cell = (cell + 1) & ((1 << bits) - 1)
    return cell
