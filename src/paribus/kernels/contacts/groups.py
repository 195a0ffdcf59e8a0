"""Aggregates over groups, which cost O(members)."""

from ..compile.jit import Floats, Ints, Kernel, Rows, scalar
from ..simd.machine import count_ones, offset, prefetch
from ..tape.control import (
    FRESH,
    HIGH,
    LOW,
    THREAD,
    THREADS,
    TILE,
    bits_between,
    end_word,
    first_word,
    is_set,
    list_ones,
    tile_of_floats,
    tile_of_ints,
)
from ..tape.reductions import combine, identity

_AHEAD = 4
_GOLDEN_16 = 40503  # 2**16 over the golden ratio, whose multiples spread evenly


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
    if with_self:
        return
    for word in range((rows + 63) >> 6):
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

    `scratch` has two masks for each thread: the groups to update, and the marks as they last were. Each
    thread has its own totals of the first 64 groups, after the last row, so that all can hand out large ones.
    """
    words, listed = (rows + 63) >> 6, tile_of_ints()
    stale, seen = offset(scratch, 2 * part[THREAD] * words), offset(scratch, (2 * part[THREAD] + 1) * words)
    own_totals = rows + 64 * part[THREAD]
    if part[FRESH]:
        for each in range(64):
            totals[own_totals + each] = 0
        for row in range(part[LOW], part[HIGH]):
            if group[row] < 0:
                out[row] = 0
        for word in range(words):
            seen[word] = 0
        _mark_all(stale, group[rows])
        for word in range((group[rows] + 63) >> 6):
            if _is_mine(part, word):
                for each in range(word << 6, min((word + 1) << 6, rows)):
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
            if each >= 0 and (each < 64 or _is_mine(part, each >> 6)):
                totals[each + own_totals * (each < 64)] += 2 * is_set(marked, listed[i]) - 1
                stale[each >> 6] |= 1 << (each & 63)
    if _hold_most_rows(stale[0], starts, rows):
        _count_in_row_order(part, out, offset(totals, own_totals), marked, group, with_self)
        stale[0] = 0
    word = 0
    while word < words:
        found, word = _next_stale(part, listed, stale, word, words)
        for i in range(found):
            prefetch(members, starts[listed[min(i + 2 * _AHEAD, found - 1)]])
            total = totals[listed[i] + own_totals * (listed[i] < 64)]
            for at in range(starts[listed[i]], starts[listed[i] + 1]):
                out[members[at]] = total if with_self else total - is_set(marked, members[at])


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
    if not with_self and _hold_most_rows(stale[0], starts, rows):
        _aggregate_in_row_order(part, out, values, group, rows, how)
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
def _hold_most_rows(groups: int, starts: Rows, rows: int) -> bool:
    listed, members = tile_of_ints(), 0
    for i in range(list_ones(listed, groups, 0)):
        members += starts[listed[i] + 1] - starts[listed[i]]
    return 2 * members > rows


@scalar
def _count_in_row_order(part: Ints, out: Rows, totals: Rows, marked: Ints, group: Rows, with_self: int) -> None:
    """To this thread's rows of the first 64 groups, without striding through memory."""
    listed = tile_of_ints()
    for row in range(part[LOW], part[HIGH]):
        each = group[row]
        if each >> 6 == 0:
            out[row] = totals[each]
    if with_self:
        return
    for word in range(first_word(part), end_word(part)):
        for i in range(list_ones(listed, marked[word], word << 6)):
            if group[listed[i]] >> 6 == 0:
                out[listed[i]] -= 1


@scalar
def _aggregate_in_row_order(part: Ints, out: Floats, values: Floats, group: Rows, rows: int, how: int) -> None:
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
    return (word * _GOLDEN_16 & 0xFFFF) * part[THREADS] >> 16 == part[THREAD]
