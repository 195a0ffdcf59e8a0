"""Reading a ring of past steps, by a number of steps that is known only in the run.

A ring has `depth` slots of `rows` cells, and step `t` is kept in slot `t % depth`. A replicate has `members` rows.
"""

import math

from ..compile.jit import Bytes, Cells, Floats, Ints, Kernel
from ..simd.machine import copy, offset
from .control import STEP
from .reductions import SUM

_CHUNK = 1024  # rows, whose results stay in the cache while the steps are gone through


@Kernel
def recall_by_replicate(
    part: Ints, out: Cells, ring: Cells, backs: Floats, low: int, high: int, depth: int, rows: int, members: int
) -> None:
    for replicate in range(low // members, (high + members - 1) // members):
        first, end = max(low, replicate * members), min(high, (replicate + 1) * members)
        slot = max(part[STEP] - int(backs[replicate]), 0) % depth
        copy(offset(out, first), offset(ring, slot * rows + first), end - first)


@Kernel
def recall_by_row(
    part: Ints, out: Cells, ring: Cells, backs: Floats, low: int, high: int, depth: int, rows: int, sharing: int
) -> None:
    """So many of `out`'s rows, side by side, are `sharing` each of the ring's."""
    now = part[STEP] % depth
    for row in range(low, high):
        slot = now - min(int(backs[row]), part[STEP], depth - 1)
        out[row] = ring[(slot + depth * (slot < 0)) * rows + (row if sharing == 1 else row // sharing)]


@Kernel
def begin_window(
    part: Ints, ring: Cells, values: Cells, is_new: Bytes, low: int, high: int, depth: int, rows: int, how: int
) -> None:
    """Give new rows this step's value, and before it a past that adds nothing to a sum or else to a peak."""
    for row in range(low, high):
        if is_new[row] == 1:
            for slot in range(depth):
                ring[slot * rows + row] = values[row] if how != SUM or slot == part[STEP] % depth else 0


@Kernel
def over_window(
    part: Ints,
    out: Floats,
    ring: Floats,
    lengths: Floats,
    low: int,
    high: int,
    depth: int,
    rows: int,
    members: int,
    how: int,
) -> None:
    """The sum or else the greatest of the last steps, oldest first; missing if any is. `members` share a length."""
    for replicate in range(low // members, (high + members - 1) // members):
        oldest = max(part[STEP] + 1 - min(int(lengths[replicate]), depth), 0)
        end = min(high, (replicate + 1) * members)
        for first in range(max(low, replicate * members), end, _CHUNK):
            count, results = min(_CHUNK, end - first), offset(out, first)
            for i in range(count):
                results[i] = 0.0 if how == SUM else -math.inf
            for step in range(oldest, part[STEP] + 1):
                values = offset(ring, step % depth * rows + first)
                if how == SUM:
                    for i in range(count):
                        results[i] += values[i]
                else:
                    for i in range(count):
                        results[i] = values[i] if values[i] > results[i] or values[i] != values[i] else results[i]
