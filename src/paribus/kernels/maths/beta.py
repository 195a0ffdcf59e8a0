"""The Beta quantile for shapes that differ between people, found on the logit, a tile at a time.

The incomplete beta function is costly, so from one value of it a long series reaches the answer for most lanes.
The others try again from where that left them. No lane's result depends on the lanes beside it.
"""

import math

from ..compile.jit import Floats, Ints, Kernel, scalar
from ..simd.machine import fma, polynomial
from ..simd.wide import interleave_by_two
from ..tape.control import COUNT, tile_of_floats, tile_of_ints
from .elementary import exp, log_of_normal
from .incomplete_beta import incomplete_beta
from .quantiles import normal_scores

_LEAST_SHAPE, _MOST_SHAPE = 0.05, 5000.0
_MOST_STEPS = 16
_LAST_STEP = 0.1  # in units of the length over which the density bends; the error left is below 1e-9
_FURTHEST = 600.0  # a logit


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
        count = left
        if not count:
            break
    for i in range(part[COUNT]):
        out[i] = 1 / (1 + exp(-out[i])) if abs(out[i]) < _FURTHEST else math.nan
    interleave_by_two()


@scalar
def _step(count: int, logit: Floats, settled: Floats, level: Floats, a: Floats, b: Floats) -> None:
    """Move each logit toward its `level`, which is the tail below it or minus the tail above.

    The step is first that which an exponential density would need. The true density is log-concave, and so lies
    below that one: the step never overshoots.
    """
    x, rest, density, tail = tile_of_floats(), tile_of_floats(), tile_of_floats(), tile_of_floats()
    steps = tail
    for i in range(count):
        odds = exp(logit[i])
        rest[i] = 1 / (1 + odds)
        x[i] = odds * rest[i]
    incomplete_beta(count, tail, density, x, rest, a, b)
    for i in range(count):
        needed = level[i] - tail[i] + ((1.0 if level[i] < 0 else 0.0) - (1.0 if tail[i] < 0 else 0.0))
        slope, newton = b[i] * x[i] - a[i] * rest[i], needed / density[i]
        spent = min(slope * newton, 1 - 1e-6)
        kept = 1 - spent
        steps[i] = newton if kept == 1 else log_of_normal(kept) * (spent / ((kept - 1) * slope))
    for i in range(count):
        step, slope, variance = steps[i], b[i] * x[i] - a[i] * rest[i], x[i] * rest[i]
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
