"""Aggregates over the contacts in a network.

Person `i`'s contacts are `contacts[starts[i]:starts[i+1]]`. A network of `size` people repeats over a
batch's rows: `size` is one population for a shared network, and all the rows for one per replicate.
"""

from ..compile.jit import Bytes, Floats, Ints, Kernel, Rows, scalar
from ..simd.machine import (
    add_atomically,
    copy,
    lowest_one,
    offset,
    on_stack,
    prefetch,
    prefetch_to_write,
    without_lowest_one,
)
from ..simd.words import copy_shifted_16, equal_64, move_64
from ..tape.control import FRESH, HIGH, LOW, THREAD, THREADS, TILE, end_word, first_word, list_ones, tile_of_ints
from ..tape.reductions import combine, identity
from .pairs import first_row

MOST_OWN_TALLIES = 8  # threads that may each keep a tally of its own, with a cell for every row
_AHEAD = 16
_MOST_TARGETS = 96
_targets = on_stack("int32", _MOST_TARGETS)


@Kernel
def clear_counts(part: Ints, counts: Rows, seen: Ints, redrawn: int) -> None:
    if part[FRESH] or redrawn:
        for row in range(part[LOW], part[HIGH]):
            counts[row] = 0
        for word in range(first_word(part), end_word(part)):
            seen[word] = 0


@Kernel
def push_counts(
    part: Ints,
    counts: Rows,
    seen: Ints,
    marked: Ints,
    starts: Rows,
    contacts: Rows,
    size: int,
    changes: Bytes,
    stride: int,
) -> None:
    """Keep each person's count of marked contacts, touching only the contacts of those who changed.

    Where it can, each thread keeps its own tally of `changes`, for `gather_changes`: sharing cache lines is slow.
    """
    is_own, own = _uses_own_tallies(part, starts, contacts, size), offset(changes, part[THREAD] * stride)
    first, words = first_word(part), end_word(part)
    movers, firsts, ends, bases, targets = tile_of_ints(), tile_of_ints(), tile_of_ints(), tile_of_ints(), _targets()
    for change in (1, -1):
        word, base = first, first_row(part[LOW], size)
        while word < words:
            found = 0
            while word < words and found <= TILE - 64:
                moved = marked[word] & ~seen[word] if change > 0 else seen[word] & ~marked[word]
                found += list_ones(offset(movers, found), moved, word << 6)
                word += 1
            for i in range(found):
                while movers[i] >= base + size:
                    base += size
                bases[i], firsts[i], ends[i] = base, starts[movers[i] - base], starts[movers[i] - base + 1]
            listed = 0  # listing the targets first lets their cache misses overlap, with no branch between them
            for i in range(min(_AHEAD, found)):
                _fetch(contacts, firsts[i])
            for i in range(found):
                _fetch(contacts, firsts[min(i + _AHEAD, found - 1)])
                at = firsts[i]
                while at < ends[i]:
                    copy_shifted_16(offset(targets, listed), offset(contacts, at), bases[i])
                    listed, at = listed + min(ends[i] - at, 16), at + 16
                    if listed > _MOST_TARGETS - 16:
                        _add(part, counts, own, is_own, targets, listed, change)
                        listed = 0
            _add(part, counts, own, is_own, targets, listed, change)
    copy(offset(seen, first), offset(marked, first), words - first)


@Kernel
def gather_changes(
    part: Ints, counts: Rows, changes: Bytes, stride: int, starts: Rows, contacts: Rows, size: int
) -> None:
    if not _uses_own_tallies(part, starts, contacts, size):
        return
    threads = part[THREADS]
    for word in range(first_word(part), end_word(part)):
        for thread in range(threads):
            noted, theirs = offset(changes, thread * stride + (word << 6)), offset(counts, word << 6)
            if ~equal_64(noted, 0):
                move_64(theirs, noted)


@scalar
def _fetch(contacts: Rows, first: int) -> None:
    prefetch(contacts, first)
    prefetch(contacts, first + 15)


@scalar
def _uses_own_tallies(part: Ints, starts: Rows, contacts: Rows, size: int) -> bool:
    most_contacts = contacts[starts[size]]  # a count can change by no more in a step, and that must fit in a byte
    return 1 < part[THREADS] <= MOST_OWN_TALLIES and most_contacts <= 127


@scalar
def _add(part: Ints, counts: Rows, own: Bytes, is_own: bool, targets: Rows, listed: int, change: int) -> None:
    if part[THREADS] == 1:
        for i in range(listed):
            counts[targets[i]] += change
    elif is_own:
        for i in range(listed):
            own[targets[i]] += change
    else:  # whole numbers, so the order in which threads get there changes nothing
        for i in range(listed):
            prefetch_to_write(counts, targets[min(i + 2 * _AHEAD, listed - 1)])
            add_atomically(counts, targets[i], change)


@Kernel
def pull_values(
    out: Floats, stale: Ints, values: Floats, starts: Rows, contacts: Rows, size: int, low: int, high: int, how: int
) -> None:
    """Recompute the marked rows from their contacts' values, since running float totals would drift."""
    for word in range(low >> 6, (high + 63) >> 6):
        bits = stale[word]
        while bits:
            row, bits = (word << 6) + lowest_one(bits), without_lowest_one(bits)
            if row < high:
                base, result = first_row(row, size), identity(how)
                for at in range(starts[row - base], starts[row - base + 1]):
                    result = combine(how, result, values[base + contacts[at]])
                out[row] = result
