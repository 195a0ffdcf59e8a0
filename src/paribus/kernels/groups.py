"""Groups: finding their members, and aggregates that cost O(members)."""

import math

import numpy as np

from .control import (
    FRESH,
    HIGH,
    LOW,
    PEOPLE,
    THREAD,
    THREADS,
    TILE,
    bits_between,
    list_ones,
    tile_of_floats,
    tile_of_ints,
)
from .jit import Floats, Ints, Kernel, Rows, scalar
from .machine import count_ones, offset, prefetch, shift_right, to_bits, wrapping_product
from .reductions import combine, identity

_AHEAD = 4
_LARGEST = 2**31 - 1
_SCATTER = 0x9E3779B97F4A7C15 - 2**64  # the golden ratio, for Fibonacci hashing


@Kernel
def number_groups(part: Ints, group: Rows, table: Rows, labels: Floats, replicates: int, bits: int) -> None:
    """Number the groups of equal `labels`. Some numbers may go unused, but there are no more than rows.

    `table` is scratch space of `2**bits` cells. A missing label gives group -1. After the last row, `group`
    has how many numbers there are.
    """
    people, groups, is_clear = part[PEOPLE], 0, False
    for base in range(0, replicates * people, people):
        span = _number_by_value(offset(group, base), offset(labels, base), people, groups)
        groups += span
        if span:
            continue
        for slot in range(0 if is_clear else 1 << bits):
            table[slot] = -1
        is_clear = True
        for row in range(base, base + people):
            label = labels[row] + 0.0  # so that -0.0 has the bits of 0.0
            if label != label:
                group[row] = -1
                continue
            key = to_bits(label)
            slot = shift_right(wrapping_product(key ^ shift_right(key, 32), _SCATTER), 64 - bits)
            while table[slot] >= base and labels[table[slot]] != label:
                slot = (slot + 1) & ((1 << bits) - 1)
            if table[slot] < base:
                table[slot], group[row] = row, groups
                groups += 1
            group[row] = group[table[slot]]
    group[replicates * people] = groups


@scalar
def _number_by_value(group: Rows, labels: Floats, people: int, first: int) -> int:
    """Number whole labels that lie close together by their distance from the least, and return their span; or 0."""
    low, high, strays = np.int32(_LARGEST), np.int32(0), 0
    for row in range(people):
        label = labels[row]
        fits = (label >= 0) & (label < _LARGEST)
        whole = np.int32(label if fits else -1.0)
        group[row], strays = whole, strays + ((label == label) & ~(fits & (whole == label)))
        low, high = min(low, whole if fits else np.int32(_LARGEST)), max(high, whole)
    if strays or not 0 <= high - low < people:
        return 0
    for row in range(people):
        group[row] = group[row] - low + first if group[row] >= 0 else -1
    return int(high - low + 1)


@Kernel
def list_members(starts: Rows, members: Rows, group: Rows, rows: int) -> None:
    """List `members[starts[g]:starts[g+1]]` in order of row."""
    groups = group[rows]
    for each in range(groups + 1):
        starts[each] = 0
    for row in range(rows):
        starts[max(group[row], 0)] += group[row] >= 0
    for each in range(1, groups + 1):
        starts[each] += starts[each - 1]
    for row in range(rows - 1, -1, -1):
        each = group[row]
        if each >= 0:
            starts[each] = at = starts[each] - 1
            members[at] = row


@Kernel
def count_afresh(out: Rows, totals: Rows, marked: Ints, group: Rows, rows: int, with_self: int) -> None:
    """Each person's count of marked members, for groups that do not last. `totals[-1]` is for those in none."""
    listed, totals = tile_of_ints(), offset(totals, 1)
    for each in range(group[rows]):
        totals[each] = 0
    for word in range((rows + 63) >> 6):
        for i in range(list_ones(listed, marked[word], word << 6)):
            totals[group[listed[i]]] += 1
    totals[-1] = 0
    for row in range(rows):
        out[row] = totals[group[row]]
    for word in range(0 if with_self else (rows + 63) >> 6):
        for i in range(list_ones(listed, marked[word], word << 6)):
            out[listed[i]] -= group[listed[i]] >= 0


@Kernel
def count_in_groups(
    part: Ints,
    out: Rows,
    scratch: Ints,
    totals: Rows,
    marked: Ints,
    group: Rows,
    starts: Rows,
    members: Rows,
    rows: int,
    with_self: int,
) -> None:
    """Keep each group's count of marked members, and hand it to the members where it has changed.

    `scratch` has two masks for each thread: the groups to update, and the marks as they last were.
    """
    words, listed = (rows + 63) >> 6, tile_of_ints()
    stale, seen = offset(scratch, 2 * part[THREAD] * words), offset(scratch, (2 * part[THREAD] + 1) * words)
    if part[FRESH]:
        for row in range(part[LOW], part[HIGH]):
            if group[row] < 0:
                out[row] = 0
        for word in range(words):
            seen[word] = 0
        _mark_all(stale, group[rows])
        for word in range((group[rows] + 63) >> 6):
            for each in range(word << 6, min((word + 1) << 6, rows) if _is_mine(part, word) else 0):
                totals[each] = 0
    word = 0
    while word < words:
        found = 0
        while word < words and found <= TILE - 64:
            found += list_ones(offset(listed, found), marked[word] ^ seen[word], word << 6)
            seen[word], word = marked[word], word + 1
        for i in range(found):
            prefetch(group, listed[min(i + 4 * _AHEAD, found - 1)])
            each = group[listed[i]]
            if each >= 0 and _is_mine(part, each >> 6):
                totals[each] += 2 * _bit(marked, listed[i]) - 1
                stale[each >> 6] |= 1 << (each & 63)
    word = 0
    while word < words:
        found, word = _next_stale(part, listed, stale, word, words)
        for i in range(found):
            prefetch(members, starts[listed[min(i + 2 * _AHEAD, found - 1)]])
            total = totals[listed[i]]
            for at in range(starts[listed[i]], starts[listed[i] + 1]):
                out[members[at]] = total if with_self else total - _bit(marked, members[at])


@Kernel
def aggregate_groups(
    part: Ints,
    out: Floats,
    stale: Ints,
    values: Floats,
    changed: Ints,
    group: Rows,
    starts: Rows,
    members: Rows,
    rows: int,
    how: int,
    with_self: int,
    regrouped: int,
) -> None:
    """Recompute the groups in which a value changed. `stale` is scratch space: a mask for each thread.

    A person's own value is left out by joining those before them with those after. Subtracting it from
    the total would leave rounding errors that depend on it.
    """
    words, everyone = (rows + 63) >> 6, part[FRESH] or regrouped
    if everyone:
        for row in range(part[LOW], part[HIGH]):
            if group[row] < 0:
                out[row] = identity(how)
    stale, listed = offset(stale, part[THREAD] * words), tile_of_ints()
    changes = 0
    for word in range(words):
        changes += count_ones(changed[word])
    word = 0
    if everyone or 2 * changes > rows:
        _mark_all(stale, group[rows])
        word = words
    while word < words:
        found = 0
        while word < words and found <= TILE - 64:
            found, word = found + list_ones(offset(listed, found), changed[word], word << 6), word + 1
        for i in range(found):
            each = group[listed[i]]
            stale[max(each, 0) >> 6] |= (each >= 0) << (each & 63)
    if not with_self and _fill_most_rows(stale[0], starts, rows):
        _sweep(part, out, values, group, rows, how)
        stale[0] = 0
    word = 0
    while word < words:
        found, word = _next_stale(part, listed, stale, word, words)
        for i in range(found):
            if i + 2 * _AHEAD < found:
                prefetch(members, starts[listed[i + 2 * _AHEAD]])
                first = starts[listed[i + _AHEAD]]
                for at in range(first, min(starts[listed[i + _AHEAD] + 1], first + 16)):
                    prefetch(values, members[at])
                    prefetch(out, members[at])
            each = listed[i]
            before = after = identity(how)
            for at in range(starts[each], starts[each + 1]):
                out[members[at]] = before
                before = combine(how, before, values[members[at]])
            for at in range(starts[each + 1] - 1, starts[each] - 1, -1):
                row = members[at]
                out[row] = before if with_self else combine(how, out[row], after)
                after = combine(how, values[row], after)


@scalar
def _mark_all(stale: Ints, groups: int) -> None:
    for word in range((groups + 63) >> 6):
        stale[word] = bits_between(word, 0, groups)


@scalar
def _fill_most_rows(groups: int, starts: Rows, rows: int) -> bool:
    listed, members = tile_of_ints(), 0
    for i in range(list_ones(listed, groups, 0)):
        members += starts[listed[i] + 1] - starts[listed[i]]
    return 2 * members > rows


@scalar
def _sweep(part: Ints, out: Floats, values: Floats, group: Rows, rows: int, how: int) -> None:
    """This thread's rows of the first 64 groups, in two passes: the same sums, without striding through memory."""
    totals, low, high = tile_of_floats(), part[LOW], part[HIGH]
    for each in range(64):
        totals[each] = identity(how)
    for row in range(high):
        each = group[row]
        if each >> 6 == 0:
            before = totals[each]
            totals[each] = combine(how, before, values[row])
            if row >= low:
                out[row] = before
    for each in range(64):
        totals[each] = identity(how)
    for row in range(rows - 1, low - 1, -1):
        each = group[row]
        if each >> 6 == 0:
            after = totals[each]
            totals[each] = combine(how, values[row], after)
            if row < high:
                out[row] = combine(how, out[row], after)


@scalar
def _next_stale(part: Ints, listed: Ints, stale: Ints, word: int, words: int) -> tuple[int, int]:
    """List and unmark this thread's next stale groups. Return how many, and the word to go on from."""
    found = 0
    while word < words and found <= TILE - 64:
        if stale[word] and _is_mine(part, word):
            found += list_ones(offset(listed, found), stale[word], word << 6)
        stale[word], word = 0, word + 1
    return found, word


@scalar
def _is_mine(part: Ints, word: int) -> bool:
    """Threads take turns at 64 groups each, scattered, and without a division."""
    return (word * 40503 & 0xFFFF) * part[THREADS] >> 16 == part[THREAD]


@scalar
def _bit(mask: Ints, row: int) -> int:
    return mask[row >> 6] >> (row & 63) & 1


@Kernel
def cut_groups(out: Floats, order: Ints, ends: Ints, lines: int, noise: Floats, shares: Floats, size: int) -> None:
    """Cut each line of people into groups numbered from 0, and put their number in place of the line's end.

    Groups have `size` members or, if that is 0, as many as their first member's noise picks from the
    cumulative `shares`.
    """
    at = 0
    for line in range(lines):
        groups = 0
        while at < ends[line]:
            members = size
            if not size:
                members = 1
                while noise[order[at]] > shares[members - 1]:
                    members += 1
            stop = min(at + members, ends[line])
            for position in range(at, stop):
                out[order[position]] = groups
            at, groups = stop, groups + 1
        ends[line] = groups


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
        if _bit(among, row):
            owner = group[row] if grouped else 0 if row < people else row // people
            tally[owner] += 1
            out[row] = tally[owner]
            if not grouped and tally[owner] - 1 <= limits[owner] < tally[owner]:
                unfilled -= 1
                if not unfilled:
                    return
