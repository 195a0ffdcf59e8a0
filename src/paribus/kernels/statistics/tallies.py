"""Means and sums of powers of paired outcomes, for each replicate, in an order that depends on nothing else."""

from ..compile.jit import Bytes, Cells, Floats, Kernel, scalar
from ..simd.machine import from_bits, offset, to_bits
from ..simd.wide import DOT_WIDTH, dot
from ..tape.control import TILE, tile_of_floats

# The numbers that a replicate gets. Without its sums of powers, it gets the first `MEANS`.
_PEOPLE, _GAP, _SECOND, _UNIT, _GAP_SQUARES, _PRODUCTS, _SECOND_SQUARES, _GAP_CUBES, _DIFFERING, FIELDS = range(10)
MEANS = _UNIT

_EXPONENT = 0x7FF << 52
_LEAST_UNIT = 2.0**-1000


@Kernel
def tally_pairs(
    out: Floats, first: Cells, second: Cells, counted: Bytes, replicates: int, people: int, fields: int
) -> None:
    """For those counted: their number, and the means of `gap` (`first - second`) and of `second`.

    Then a power of two, and in that unit, about the means, the sums of gap², gap·second, second² and gap³; then how
    many differ. Scaling by a power of two rounds nothing, and keeps huge and tiny outcomes in range.
    """
    x, y, who, work, ones = tile_of_floats(), tile_of_floats(), tile_of_floats(), tile_of_floats(), tile_of_floats()
    for i in range(TILE):
        ones[i] = 1.0
    shrink = 1 / _power_of_two(4.0 * people)
    for replicate in range(replicates):
        row, end = offset(out, replicate * fields), (replicate + 1) * people
        count = gap = level = magnitude = 0.0
        for start in range(end - people, end, TILE):
            size = _load(x, y, who, first, second, counted, start, end, shrink)
            count, gap, level = count + dot(who, ones, size), gap + dot(x, ones, size), level + dot(y, ones, size)
            if fields > MEANS:
                for i in range(size):
                    work[i] = abs(x[i]) + abs(y[i])
                magnitude += dot(work, ones, size)
        row[_PEOPLE] = count
        row[_GAP], row[_SECOND] = gap / max(count, 1) / shrink, level / max(count, 1) / shrink
        if fields == MEANS:
            continue
        unit = _power_of_two(max(magnitude, _LEAST_UNIT))
        gap, level = row[_GAP] / unit, row[_SECOND] / unit
        xx = xy = yy = xxx = differing = 0.0
        for start in range(end - people, end, TILE):
            size = _load(x, y, who, first, second, counted, start, end, 1 / unit)
            for i in range(size):
                work[i] = 1.0 if x[i] else 0.0
            differing += dot(work, ones, size)
            for i in range(size):
                x[i], y[i] = x[i] - gap * who[i], y[i] - level * who[i]
                work[i] = x[i] * x[i]
            xx, xy, yy = xx + dot(x, x, size), xy + dot(x, y, size), yy + dot(y, y, size)
            xxx += dot(work, x, size)
        row[_UNIT], row[_GAP_CUBES], row[_DIFFERING] = unit, xxx, differing
        row[_GAP_SQUARES], row[_PRODUCTS], row[_SECOND_SQUARES] = xx, xy, yy


@scalar
def _load(
    gap: Floats,
    level: Floats,
    who: Floats,
    first: Cells,
    second: Cells,
    counted: Bytes,
    start: int,
    end: int,
    by: float,
) -> int:
    """Fill a tile, with zeros for those not counted and up to a whole number of vectors, which is its size."""
    count = min(TILE, end - start)
    ones, others, marks = offset(first, start), offset(second, start), offset(counted, start)
    for i in range(count):
        one, other, holds = ones[i] * by, others[i] * by, marks[i] > 0
        gap[i], level[i], who[i] = one - other if holds else 0.0, other if holds else 0.0, 1.0 if holds else 0.0
    size = (count + DOT_WIDTH - 1) & -DOT_WIDTH
    for i in range(count, size):
        gap[i] = level[i] = who[i] = 0.0
    return size


@scalar
def _power_of_two(x: float) -> float:
    return from_bits(to_bits(x) & _EXPONENT)
