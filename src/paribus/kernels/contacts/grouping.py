"""Forming groups, numbering them, and listing their members."""

import numpy as np

from ..compile.jit import Floats, Ints, Kernel, Rows, scalar
from ..simd.machine import offset, shift_right, to_bits, wrapping_product
from ..tape.control import PEOPLE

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
        if not is_clear:
            for slot in range(1 << bits):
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
