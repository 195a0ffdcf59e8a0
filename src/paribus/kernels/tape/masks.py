"""Sets of rows, as one bit a row, and the scans of columns that find them."""

from ..compile.jit import Bytes, Cells, Floats, Ints, Kernel, scalar
from ..simd.machine import copy, offset, to_bits
from ..simd.words import at_most_64, equal_64, fill_64
from .control import FRESH, HIGH, LOW, PEOPLE, STEP, bits_between, end_word, first_word


@Kernel
def mark_equal(part: Ints, out: Ints, column: Cells, value: int) -> None:
    for word in range(first_word(part), end_word(part)):
        out[word] = equal_64(offset(column, word << 6), value)
    _clear_padding(part, out)


@Kernel
def mark_due(part: Ints, out: Ints, due: Cells) -> None:
    """Those whose step has come."""
    now = part[STEP]
    for word in range(first_word(part), end_word(part)):
        out[word] = at_most_64(offset(due, word << 6), now)
    _clear_padding(part, out)


@Kernel
def mark_recent(part: Ints, out: Ints, steps: Cells) -> None:
    """Those whose step is the last one, or later."""
    for word in range(first_word(part), end_word(part)):
        out[word] = ~at_most_64(offset(steps, word << 6), part[STEP] - 2)
    _clear_padding(part, out)


@Kernel
def mark_nonzero(part: Ints, out: Ints, among: Ints, column: Cells) -> None:
    """Those of `among` whose value is not zero; all of them on a fresh start."""
    everyone = -part[FRESH]
    for word in range(first_word(part), end_word(part)):
        out[word] = among[word] & (~equal_64(offset(column, word << 6), 0) | everyone) if among[word] else 0


@Kernel
def mark_passed(part: Ints, out: Ints, among: Ints, thresholds: Floats, reached: Floats) -> None:
    """Those of `among` whose threshold their replicate has reached. Floats from 0 up are in the order of their bits."""
    people = part[PEOPLE]
    for word in range(first_word(part), end_word(part)):
        out[word] = 0
    for replicate in range(part[LOW] // people, (part[HIGH] - 1) // people + 1):
        low, high = max(replicate * people, part[LOW]), min((replicate + 1) * people, part[HIGH])
        for word in range(low >> 6, (high + 63) >> 6):
            if among[word]:
                passed = at_most_64(offset(thresholds, word << 6), to_bits(reached[replicate]))
                out[word] |= passed & among[word] & bits_between(word, low, high)


@Kernel
def mark_different(part: Ints, out: Ints, column: Cells, other: Cells) -> None:
    for word in range(first_word(part), end_word(part)):
        out[word] = ~equal_64(offset(column, word << 6), offset(other, word << 6))
    _clear_padding(part, out)


@Kernel
def mark_changed(part: Ints, out: Ints, column: Cells, seen: Cells) -> None:
    """The rows that changed since the last call, which `seen` remembers; all of them on a fresh start."""
    everyone = -part[FRESH]
    for word in range(first_word(part), end_word(part)):
        now, before = offset(column, word << 6), offset(seen, word << 6)
        out[word] = ~equal_64(now, before) | everyone
        if out[word]:
            copy(before, now, 64)
    _clear_padding(part, out)


@Kernel
def mark_changed_replicates(part: Ints, out: Ints, column: Cells, seen: Cells, replicates: int) -> None:
    """Everyone in the replicates whose one value changed since the last call."""
    people = part[PEOPLE]
    for word in range((replicates * people + 63) >> 6):
        out[word] = 0
    for replicate in range(replicates):
        if column[replicate] != seen[replicate] or part[FRESH]:
            seen[replicate] = column[replicate]
            low, high = replicate * people, (replicate + 1) * people
            for word in range(low >> 6, (high + 63) >> 6):
                out[word] |= bits_between(word, low, high)


@Kernel
def intersect(part: Ints, out: Ints, a: Ints, b: Ints) -> None:
    for word in range(first_word(part), end_word(part)):
        out[word] = a[word] & b[word]


@Kernel
def unite(part: Ints, out: Ints, a: Ints, b: Ints) -> None:
    for word in range(first_word(part), end_word(part)):
        out[word] = a[word] | b[word]


@Kernel
def leave_out(part: Ints, out: Ints, a: Ints, b: Ints) -> None:
    for word in range(first_word(part), end_word(part)):
        out[word] = a[word] & ~b[word]


@Kernel
def clear(part: Ints, out: Ints) -> None:
    for word in range(first_word(part), end_word(part)):
        out[word] = 0


@Kernel
def fill_marked(part: Ints, column: Bytes, mask: Ints, value: int) -> None:
    end = end_word(part)
    for first in range(first_word(part), end, 4):
        if first + 4 > end or mask[first] | mask[first + 1] | mask[first + 2] | mask[first + 3]:
            for word in range(first, min(first + 4, end)):
                fill_64(offset(column, word << 6), mask[word], value)


@scalar
def _clear_padding(part: Ints, mask: Ints) -> None:
    last = end_word(part) - 1
    mask[last] &= bits_between(last, part[LOW], part[HIGH])
