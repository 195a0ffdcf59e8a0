"""The regularised incomplete beta function, a tile at a time. No lane's result depends on the lanes beside it."""

import math

from ..compile.jit import Floats, scalar
from ..simd.machine import fma, polynomial
from ..simd.wide import blend, interleave_by_two
from ..tape.control import tile_of_floats
from .elementary import exp, log_of_normal

STIRLING = (1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188, -691 / 360360)
_MOST_TERMS = 200
_Convergents = tuple[float, float, float, float]  # the top and bottom of one, then of the next


@scalar
def incomplete_beta(count: int, tail: Floats, density: Floats, x: Floats, rest: Floats, a: Floats, b: Floats) -> None:
    """The probability below `x`, or minus that above it, whichever converges; and the density of the logit.

    `rest` is `1 - x`. A lane that is NaN costs no time, and one that would take too long gives NaN.
    """
    near, first, second, under = tile_of_floats(), tile_of_floats(), tile_of_floats(), tile_of_floats()
    _logit_densities(count, density, x, rest, a, b)
    for i in range(count):
        lean = 2.5 * (b[i] - a[i]) / (a[i] + b[i] + 15)  # just past the mean, the long tail's fraction is the slower
        above = x[i] * (b[i] + 1) > rest[i] * (a[i] + 1) + lean
        under[i] = -b[i] if above else a[i]
        near[i], first[i], second[i] = rest[i] if above else x[i], b[i] if above else a[i], a[i] if above else b[i]
    _continued_fractions(count, tail, near, first, second)
    for i in range(count):
        tail[i] *= density[i] / under[i]


@scalar
def _logit_densities(count: int, out: Floats, x: Floats, rest: Floats, a: Floats, b: Floats) -> None:
    """`x**a * rest**b / B(a, b)`, by Stirling's series with each argument eight further on."""
    factor, left, right = tile_of_floats(), tile_of_floats(), tile_of_floats()
    for i in range(count):
        own, other, both = a[i] + 8, b[i] + 8, a[i] + b[i] + 8
        inverse = 1 / (own * other * both)
        of_own, of_other, of_both = inverse * other * both, inverse * own * both, inverse * own * other
        out[i] = 8 + stirling(of_both) - stirling(of_own) - stirling(of_other)
        left[i], right[i], factor[i] = x[i] * both * of_own, rest[i] * both * of_other, own * other * of_both
    for i in range(count):
        root, fourth = math.sqrt(factor[i] * (0.5 / math.pi)), factor[i] * factor[i] * (factor[i] * factor[i])
        factor[i] = _rising(a[i]) * _rising(b[i]) * root / (_rising(a[i] + b[i]) * (fourth * fourth))
    for i in range(count):
        out[i] += a[i] * log_of_normal(left[i]) + b[i] * log_of_normal(right[i])
    for i in range(count):
        out[i] = factor[i] * exp(out[i])
    interleave_by_two()


@scalar
def stirling(inverse: float) -> float:
    return inverse * polynomial(inverse * inverse, STIRLING)


@scalar
def _rising(x: float) -> float:
    """`x * (x + 1) * ... * (x + 7)`."""
    ends = x * (x + 7)
    return ends * (ends + 6) * ((ends + 10) * (ends + 12))


@scalar
def _continued_fractions(count: int, out: Floats, x: Floats, a: Floats, b: Floats) -> None:
    """The fraction of the incomplete beta function (DLMF 8.17.22), by a forward recurrence; NaN if too slow."""
    top, bottom, going = tile_of_floats(), tile_of_floats(), tile_of_floats()
    for i in range(count):
        under = a[i] + 1 - (a[i] + b[i]) * x[i]
        out[i] = (a[i] + 1) / (under if under else 1e-30)  # as in Lentz's method
        top[i], bottom[i], going[i] = out[i], out[i], 1.0
    for term in range(1, _MOST_TERMS, 2):
        left, k = 0, float(term)
        for i in range(count):
            halfway = _two_terms((top[i], bottom[i], out[i], 1.0), k, x[i], a[i], b[i])
            old_top, old_bottom, new_top, new_bottom = _two_terms(halfway, k + 1, x[i], a[i], b[i])
            scale = 1 / new_bottom
            top[i], bottom[i], value = old_top * scale, old_bottom * scale, new_top * scale
            moved = abs(value * halfway[3] - halfway[2]) > 1e-12 * abs(halfway[2])
            out[i], going[i] = blend(going[i] > 0, value, out[i]), blend(not moved, 0.0, going[i])
            left += going[i] > 0
        if not left:
            return
    for i in range(count):
        out[i] = blend(going[i] > 0, math.nan, out[i])


@scalar
def _two_terms(last: _Convergents, k: float, x: float, a: float, b: float) -> _Convergents:
    """Two convergents on, with the terms' denominators multiplied through."""
    middle, grown = a + 2 * k, a + k
    even, under_even = k * (b - k) * x, fma(middle, middle, -middle)
    under_odd = fma(middle, middle, middle)
    odd = -grown * (grown + b) * x * under_even
    top = under_odd * fma(under_even, last[2], even * last[0])
    bottom = under_odd * fma(under_even, last[3], even * last[1])
    return top, bottom, fma(odd, last[2], top), fma(odd, last[3], bottom)
