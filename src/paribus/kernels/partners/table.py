"""The table of partnerships. Each replicate has a header, and then a record for each, in order of onset.

A record has the two members, as `proposer << 32 | target`, and the bits of its onset and terminus, in steps. It holds
from its onset until just before its terminus.
"""

import numpy as np

from ..compile.jit import Cells, Floats, Ints, Kernel, Rows, scalar
from ..contacts.adjacency import SPARE
from ..simd.machine import from_bits, lowest_one, offset, to_bits
from ..simd.words import at_most_64
from ..tape.control import PEOPLE, is_set, tile_of_ints
from ..tape.reductions import combine, identity

ENDS, ONSET, TERMINUS, RECORD = range(4)
LENGTH, CAPACITY = range(2)  # in a header; the capacity counts the header too
SECOND = 0xFFFFFFFF


@Kernel
def end_partnerships(
    table: Ints, eligible: Ints, held: Rows, people: int, replicates: int, step: int, remembered: int
) -> None:
    """End those of anyone who is not eligible, and count how many each has `held` to the end of the step.

    Those that ended before the last `remembered` steps are dropped.
    """
    for row in range(people * replicates):
        held[row] = 0
    for replicate in range(replicates):
        own, base, kept = _share(table, replicate), replicate * people, 1
        for at in range(1, own[LENGTH] + 1):
            record, target = offset(own, RECORD * at), offset(own, RECORD * kept)
            first, second = _members(record, base)
            terminus = from_bits(record[TERMINUS])
            if not is_set(eligible, first) & is_set(eligible, second):
                terminus = min(terminus, step)
            held[first] += terminus > step
            held[second] += terminus > step
            target[ENDS], target[ONSET], target[TERMINUS] = record[ENDS], record[ONSET], to_bits(terminus)
            kept += terminus > step - remembered
        own[LENGTH] = kept - 1


@Kernel
def mark_available(available: Ints, eligible: Ints, held: Rows, most: Floats, words: int) -> int:
    """Those who have room at some point of the step. Return the row of one whose `most` is no count, or -1."""
    spare, sound = tile_of_ints(), tile_of_ints()
    for word in range(words):
        theirs, limits = offset(held, word << 6), offset(most, word << 6)
        for i in range(64):
            spare[i], sound[i] = theirs[i] < limits[i], (limits[i] >= 0) & (np.floor(limits[i]) == limits[i])
        wrong = eligible[word] & at_most_64(sound, 0)
        if wrong:
            return (word << 6) + lowest_one(wrong)
        available[word] = eligible[word] & ~at_most_64(spare, 0)
    return -1


@Kernel
def form(
    table: Ints,
    proposers: Rows,
    targets: Rows,
    onsets: Floats,
    termini: Floats,
    count: int,
    most: Floats,
    involved: Ints,
    heads: Rows,
    links: Rows,
    people: int,
) -> None:
    """Take proposals in order of replicate and time, if both have room and are not yet partners.

    Each who is `involved`, a mask that is empty at first, gets a list of their partnerships: from `heads`, through
    `links`, to -1. Its items are twice a record's number, plus the side.
    """
    for i in range(count):
        for row in (proposers[i], targets[i]):
            heads[row] = -1
            involved[row >> 6] |= 1 << (row & 63)
    i = 0
    while i < count:
        replicate = proposers[i] // people
        own, base = _share(table, replicate), replicate * people
        for at in range(1, own[LENGTH] + 1):
            _link(own, at, base, involved, heads, links)
        while i < count and proposers[i] < base + people:
            first, second = proposers[i], targets[i]
            ends = (first - base) << 32 | second - base
            if _has_room(own, heads[first], links, onsets[i], most[first], second - base) and _has_room(
                own, heads[second], links, onsets[i], most[second], first - base
            ):
                own[LENGTH] += 1
                record = offset(own, RECORD * own[LENGTH])
                record[ENDS], record[ONSET], record[TERMINUS] = ends, to_bits(onsets[i]), to_bits(termini[i])
                _link(own, own[LENGTH], base, involved, heads, links)
            i += 1


@Kernel
def over_partners(
    part: Ints, out: Floats, values: Cells, table: Ints, steps: Floats, replicates: int, how: int
) -> None:
    """The sum, least or greatest of the values of each person's partners at a step."""
    people, nobody = part[PEOPLE], identity(how)
    for row in range(people * replicates):
        out[row] = nobody
    for replicate in range(replicates):
        own = _share(table, replicate)
        for at in range(1, own[LENGTH] + 1):
            record = offset(own, RECORD * at)
            if _holds(record, steps[replicate]):
                first, second = _members(record, replicate * people)
                for person, partner in ((first, second), (second, first)):
                    if values[partner] != nobody:  # few are, as a rule
                        out[person] = combine(how, out[person], float(values[partner]))


@Kernel
def list_partners(
    starts: Rows, contacts: Rows, ages: Floats, table: Ints, steps: Floats, people: int, replicates: int
) -> None:
    """Each person's partners at a step, as a network's lists, and the partnerships' ages in steps.

    `starts` is all 0, with two cells more than there are rows.
    """
    rows, most = people * replicates, 0
    for filling in range(2):
        for replicate in range(replicates):
            own = _share(table, replicate)
            for at in range(1, own[LENGTH] + 1):
                record = offset(own, RECORD * at)
                if _holds(record, steps[replicate]):
                    first, second = _members(record, replicate * people)
                    if filling:
                        contacts[starts[first + 1]], contacts[starts[second + 1]] = second, first
                        ages[starts[first + 1]] = ages[starts[second + 1]] = steps[replicate] - from_bits(record[ONSET])
                    starts[first + 2 - filling] += 1
                    starts[second + 2 - filling] += 1
        for row in range(0 if filling else rows):
            most = max(most, starts[row + 2])
            starts[row + 2] += starts[row + 1]
    for spare in range(SPARE):
        contacts[starts[rows] + spare] = most


@scalar
def _share(table: Ints, replicate: int) -> Ints:
    return offset(table, RECORD * table[CAPACITY] * replicate)


@scalar
def _members(record: Ints, base: int) -> tuple[int, int]:
    return base + (record[ENDS] >> 32), base + (record[ENDS] & SECOND)


@scalar
def _holds(record: Ints, step: float) -> bool:
    return (from_bits(record[ONSET]) <= step) & (step < from_bits(record[TERMINUS]))


@scalar
def _link(own: Ints, at: int, base: int, involved: Ints, heads: Rows, links: Rows) -> None:
    first, second = _members(offset(own, RECORD * at), base)
    if is_set(involved, first):
        links[2 * at], heads[first] = heads[first], 2 * at
    if is_set(involved, second):
        links[2 * at + 1], heads[second] = heads[second], 2 * at + 1


@scalar
def _has_room(own: Ints, item: int, links: Rows, time: float, most: float, other: int) -> bool:
    held = 0
    while item >= 0:
        record = offset(own, RECORD * (item >> 1))
        if from_bits(record[TERMINUS]) > time:
            held += 1
            if record[ENDS] >> 32 * (item & 1) & SECOND == other:
                return False
        item = links[item]
    return held < most
