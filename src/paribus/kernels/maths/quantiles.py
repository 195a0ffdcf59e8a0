"""Quantiles that need more than a formula. Each takes `p` and `q = 1 - p`, so both tails are accurate."""

import math

import numpy as np

from ..compile.jit import Floats, Ints, Kernel, scalar
from ..simd.machine import fma, offset, polynomial, to_bits
from ..simd.wide import eight_polynomials, interleave_by_four
from ..simd.words import at_most_64
from ..tape.control import COUNT, bits_between, list_ones, tile_of_floats, tile_of_ints
from .elementary import ROUNDER, log, log_of_normal

# Wichura (1988), algorithm AS 241: numerators and denominators, lowest power first.
# fmt: off
_CENTRE = (
    (3.387132872796366608, 133.14166789178437745, 1971.5909503065514427, 13731.693765509461125,
     45921.953931549871457, 67265.770927008700853, 33430.575583588128105, 2509.0809287301226727),
    (1.0, 42.313330701600911252, 687.1870074920579083, 5394.1960214247511077,
     21213.794301586595867, 39307.89580009271061, 28729.085735721942674, 5226.495278852854561),
)
_TAIL = (
    (1.42343711074968357734, 4.6303378461565452959, 5.7694972214606914055, 3.64784832476320460504,
     1.27045825245236838258, 0.24178072517745061177, 0.0227238449892691845833, 7.7454501427834140764e-4),
    (1.0, 2.05319162663775882187, 1.6763848301838038494, 0.68976733498510000455,
     0.14810397642748007459, 0.0151986665636164571966, 5.475938084995344946e-4, 1.05075007164441684324e-9),
)
_FAR_TAIL = (
    (6.6579046435011037772, 5.4637849111641143699, 1.7848265399172913358, 0.29656057182850489123,
     0.026532189526576123093, 0.0012426609473880784386, 2.71155556874348757815e-5, 2.01033439929228813265e-7),
    (1.0, 0.59983220655588793769, 0.13692988092273580531, 0.0148753612908506148525,
     7.868691311456132591e-4, 1.8463183175100546818e-5, 1.4215117583164458887e-7, 2.04426310338993978564e-15),
)
# fmt: on
_FAR_LEVEL = math.exp(-25)
SPLINE_TERMS = 8


@Kernel
def normal_quantile(part: Ints, out: Floats, p: Floats, q: Floats) -> None:
    normal_scores(part[COUNT], out, p, q)


@scalar
def normal_scores(count: int, out: Floats, p: Floats, q: Floats) -> None:
    """The centre for everyone, then the tails for the 15% who need them, so that both loops vectorise."""
    lanes, roots, levels = tile_of_ints(), tile_of_floats(), tile_of_floats()
    for i in range(count):
        x = p[i] - 0.5
        r = roots[i] = fma(-x, x, 0.180625)
        out[i] = x * polynomial(r, _CENTRE[0]) / polynomial(r, _CENTRE[1])
    tails = near = 0
    for word in range((count + 63) >> 6):
        negative = at_most_64(offset(roots, word << 6), -1) & bits_between(word, 0, count)  # by the sign bit
        tails += list_ones(offset(lanes, tails), negative, word << 6)
    for j in range(tails):
        levels[j] = p[lanes[j]]
        roots[j] = q[lanes[j]]
    padded = (tails + 15) & -16  # whole vectors, since a scalar remainder would cost as much again
    for j in range(tails, padded):
        levels[j] = roots[j] = 0.01
    for j in range(padded):
        level = min(levels[j], roots[j])
        near += level >= _FAR_LEVEL
        roots[j] = math.sqrt(-log_of_normal(level))
    for j in range(padded):
        r = roots[j] - 1.6
        roots[j] = math.copysign(polynomial(r, _TAIL[0]) / polynomial(r, _TAIL[1]), levels[j] - 0.5)
    for j in range(tails):
        out[lanes[j]] = roots[j]
    for j in range(tails if near < padded else 0):
        below, above = p[lanes[j]], q[lanes[j]]
        if not min(below, above) >= _FAR_LEVEL:
            out[lanes[j]] = math.copysign(_far_score(min(below, above)), below - 0.5)
    interleave_by_four()


@scalar
def _far_score(level: float) -> float:
    r = math.sqrt(-log(level)) - 5.0
    return polynomial(r, _FAR_TAIL[0]) / polynomial(r, _FAR_TAIL[1]) if r < math.inf else r


@Kernel
def spline(part: Ints, out: Floats, x: Floats, table: Floats) -> None:
    """A piecewise polynomial, or NaN outside. `table` has the lower end, pieces per unit, their number, then terms."""
    count, pieces, within = part[COUNT], tile_of_ints(), tile_of_floats()
    _locate(count, pieces, within, x, table)
    for i in range(count):
        c = offset(table, 3 + pieces[i] * SPLINE_TERMS)
        out[i] = polynomial(within[i], (c[0], c[1], c[2], c[3], c[4], c[5], c[6], c[7]))


@Kernel
def surface(part: Ints, out: Floats, x: Floats, y: Floats, table: Floats) -> None:
    """A `spline` in two variables, whose `table` starts with a head for each."""
    count, columns, rows, across, up = part[COUNT], tile_of_ints(), tile_of_ints(), tile_of_floats(), tile_of_floats()
    _locate(count, columns, across, x, table)
    _locate(count, rows, up, y, offset(table, 3))
    width = int(table[2])
    for i in range(count):
        c = offset(table, 6 + (rows[i] * width + columns[i]) * SPLINE_TERMS**2)
        out[i] = polynomial(across[i], eight_polynomials(up[i], c))


@scalar
def _locate(count: int, pieces: Ints, within: Floats, x: Floats, head: Floats) -> None:
    """Each value's piece, and its place there from -1 to 1, or NaN if it lies in none."""
    low, scale, number = head[0], head[1], head[2]
    for i in range(count):
        position = (x[i] - low) * scale
        inside, piece = (position >= 0) & (position < number), np.floor(position)
        pieces[i] = to_bits(piece + ROUNDER) - to_bits(ROUNDER) if inside else 0
        within[i] = 2 * (position - piece) - 1 if inside else math.nan


@Kernel
def stairs(part: Ints, out: Floats, x: Floats, table: Floats) -> None:
    """The height of the first step whose edge reaches `x`.

    `table` has a `spline` head for a grid of cells, the number of edges before each, then each step's edge and height.
    """
    count, cells, low, scale, last = part[COUNT], tile_of_ints(), table[0], table[1], table[2] - 1
    guide, steps = offset(table, 3), offset(table, 5 + int(last))
    for i in range(count):
        position = (x[i] - low) * scale
        cells[i] = to_bits(np.floor(min(position, last) if position > 0 else 0.0) + ROUNDER) - to_bits(ROUNDER)
    for i in range(count):
        at = int(guide[cells[i]])
        at += steps[2 * at] < x[i]
        if steps[2 * at] < x[i]:
            end = int(guide[cells[i] + 1])
            while at < end:
                middle = (at + end) >> 1
                at, end = (middle + 1, end) if steps[2 * middle] < x[i] else (at, middle)
        out[i] = steps[2 * at + 1] if x[i] == x[i] else math.nan
