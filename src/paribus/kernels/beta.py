"""The Beta quantile for shapes that differ between people, found on the logit, a tile at a time.

The incomplete beta function is costly, so from one value of it a long series reaches the answer for most lanes.
The others try again from where that left them. No lane's result depends on the lanes beside it.
"""

import math

from .control import COUNT, tile_of_floats, tile_of_ints
from .elementary import exp, log_of_normal
from .jit import Floats, Ints, Kernel, scalar
from .machine import fma, polynomial
from .quantiles import normal_scores
from .wide import blend, interleave_by_two

STIRLING = (1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188, -691 / 360360)
_LEAST_SHAPE, _MOST_SHAPE = 0.05, 5000.0
_MOST_STEPS, _MOST_TERMS = 16, 200
_LAST_STEP = 0.1  # in units of the length over which the density bends; the error left is about 1e-11
_FURTHEST = 600.0  # a logit
_Convergents = tuple[float, float, float, float]  # the top and bottom of one, then of the next


@Kernel
def beta_quantile(part: Ints, out: Floats, p: Floats, q: Floats, a: Floats, b: Floats) -> None:
    """NaN where the shapes are extreme, or it does not converge."""
    count, lanes, settled = part[COUNT], tile_of_ints(), tile_of_floats()
    logit, first, second, level = tile_of_floats(), tile_of_floats(), tile_of_floats(), tile_of_floats()
    normal_scores(count, out, p, q)
    for i in range(count):
        usable = (min(a[i], b[i]) >= _LEAST_SHAPE) & (max(a[i], b[i]) <= _MOST_SHAPE) & (abs(out[i]) < 30)
        logit[i] = max(-_FURTHEST, min(_FURTHEST, _first_guess(out[i], a[i], b[i]))) if usable else math.nan
        first[i], second[i], level[i], lanes[i] = a[i], b[i], -q[i] if p[i] > q[i] else p[i], i
    for _ in range(_MOST_STEPS):
        _step(count, logit, settled, level, first, second)
        left = 0
        for j in range(count):
            out[lanes[j]] = logit[j] if settled[j] else math.nan
            if not settled[j] and abs(logit[j]) < _FURTHEST:
                lanes[left], logit[left], level[left] = lanes[j], logit[j], level[j]
                first[left], second[left] = first[j], second[j]
                left += 1
        if not (count := left):
            break
    for i in range(part[COUNT]):
        out[i] = 1 / (1 + exp(-out[i])) if abs(out[i]) < _FURTHEST else math.nan
    interleave_by_two()


@scalar
def _step(count: int, logit: Floats, settled: Floats, level: Floats, a: Floats, b: Floats) -> None:
    """Move each logit toward its `level`, which is the tail below it or minus the tail above."""
    x, rest, density, tail = tile_of_floats(), tile_of_floats(), tile_of_floats(), tile_of_floats()
    for i in range(count):
        odds = exp(logit[i])
        rest[i] = 1 / (1 + odds)
        x[i] = odds * rest[i]
    incomplete_beta(count, tail, density, x, rest, a, b)
    for i in range(count):
        needed = level[i] - tail[i] + ((1.0 if level[i] < 0 else 0.0) - (1.0 if tail[i] < 0 else 0.0))
        slope, newton = b[i] * x[i] - a[i] * rest[i], needed / density[i]
        spent = min(slope * newton, 1 - 1e-6)
        kept = 1 - spent  # the step is what an exponential density would need; the true one lies below that
        tail[i] = newton if kept == 1 else log_of_normal(kept) * (spent / ((kept - 1) * slope))
    for i in range(count):
        step, slope, variance = tail[i], b[i] * x[i] - a[i] * rest[i], x[i] * rest[i]
        bend = (a[i] + b[i]) * variance
        reach = step * step * max(1.0, bend, 0.25 * slope * slope)
        logit[i] += _corrected(step, slope, bend, rest[i] - x[i], variance) if reach < 1 else step
        settled[i] = 1.0 if reach < _LAST_STEP * _LAST_STEP else 0.0
    interleave_by_two()


@scalar
def _corrected(step: float, h: float, h1: float, tilt: float, variance: float) -> float:
    """The true step as a series in the exponential one. `h` and so on are the derivatives of minus the log density."""
    h2, h3 = h1 * tilt, h1 * (1 - 6 * variance)
    h4, h5 = h2 * (1 - 12 * variance), h1 * (1 + variance * (120 * variance - 30))
    e2, c3 = h1 * (1 / 2), h1 * (1 / 6)
    e3 = h * c3 + h2 * (1 / 6)
    c4 = e3 * (1 / 4)
    e4 = h * c4 + h1 * c3 + h3 * (1 / 24)
    c5 = (e4 + e2 * e2 * (1 / 2)) * (1 / 5)
    e5 = h * c5 + h1 * c4 + h2 * c3 * (1 / 2) + h4 * (1 / 120)
    c6 = (e5 + e2 * e3) * (1 / 6)
    e6 = h * c6 + h1 * (c5 + c3 * c3 * (1 / 2)) + h2 * c4 * (1 / 2) + h3 * c3 * (1 / 6) + h5 * (1 / 720)
    c7 = (e6 + e2 * e4 + e3 * e3 * (1 / 2) + e2 * e2 * e2 * (1 / 6)) * (1 / 7)
    return fma(step * step * step, polynomial(step, (c3, c4, c5, c6, c7)), step)


@scalar
def _first_guess(z: float, a: float, b: float) -> float:
    """A Cornish-Fisher expansion of the logit, with its skew damped so that the guess rises with `z`."""
    u, v = 1 / a, 1 / b
    above, below = _log_gamma_cumulants(u), _log_gamma_cumulants(v)
    mean, variance = log_of_normal(a * v) + above[0] - below[0], above[1] + below[1]
    spread, skew = math.sqrt(variance), (above[2] - below[2]) * (1 / 6)
    return mean + spread * (z + skew * (z * z - 1) / (variance * spread + max(0.0, -skew * z)))


@scalar
def _log_gamma_cumulants(u: float) -> tuple[float, float, float]:
    """Roughly, the first three of the log of a Gamma variable with mean 1 and shape `1 / u`."""
    excess = u / (6 + 1.6 * u)
    return -0.5 * u * (1 + excess), u * (1 + u * (0.5 + excess)), -u * u * (1 + u * (1 + excess))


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
        out[i] = 8 + _stirling(of_both) - _stirling(of_own) - _stirling(of_other)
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
def _stirling(inverse: float) -> float:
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
