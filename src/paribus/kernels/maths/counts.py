"""Exact quantiles of counts whose masses obey `P(k+1) = P(k) * (a - b*k) / (k + 1)`.

Small means are searched from zero, a whole tile at a time. Otherwise an expansion settles nearly every lane,
and the rest are searched from a guess, since the mass at zero underflows and a sum from there is slow.
"""

import math

import numpy as np

from ..compile.jit import Floats, Ints, Kernel, scalar
from ..simd.machine import polynomial
from ..simd.wide import blend
from ..tape.control import COUNT, tile_of_floats
from .elementary import exp, log_of_normal
from .incomplete_beta import STIRLING, incomplete_beta
from .quantiles import normal_scores

_SMALL_MEAN = 16.0
_LONG_TAIL, _LONGEST_TAIL = 60.0, 1e5  # means of a negative binomial
_FAR_TAIL = 1e-7  # beyond it, rounding in a sum from zero could move the answer
_UNSOLVED = -1.0


@Kernel
def poisson_quantile(part: Ints, out: Floats, p: Floats, q: Floats, mean: Floats) -> None:
    count = part[COUNT]
    target, mass, zeros, guesses = tile_of_floats(), tile_of_floats(), tile_of_floats(), tile_of_floats()
    for i in range(count):
        easy = (mean[i] >= 0) & (mean[i] <= _SMALL_MEAN) & (q[i] > _FAR_TAIL)
        target[i], mass[i], zeros[i] = p[i] if easy else _UNSOLVED, exp(-mean[i]), 0.0
    if not _search_from_zero(count, out, target, mass, mean, zeros):
        return
    scores = mass
    normal_scores(count, scores, p, q)
    for i in range(count):
        guesses[i], sure = _expansion(scores[i], mean[i], 0.0)
        out[i], target[i] = (guesses[i], 0.0) if sure & (target[i] == _UNSOLVED) else (out[i], target[i])
    for i in range(count):
        if target[i] == _UNSOLVED:
            if 0 < mean[i] < 2.0**53 and abs(scores[i]) < math.inf:
                out[i] = _search_near(guesses[i], p[i], q[i], mean[i], math.inf)
            else:
                out[i] = 0.0 if mean[i] == 0 or p[i] == 0 else math.nan


@Kernel
def binomial_quantile(part: Ints, out: Floats, p: Floats, q: Floats, trials: Floats, chance: Floats) -> None:
    count = part[COUNT]
    target, mass, a, b = tile_of_floats(), tile_of_floats(), tile_of_floats(), tile_of_floats()
    for i in range(count):  # count the rarer of success and failure
        rare, flipped = min(chance[i], 1 - chance[i]), chance[i] > 0.5
        below, above = (q[i], p[i]) if flipped else (p[i], q[i])
        easy = (rare >= 0) & (trials[i] >= 0) & (trials[i] * rare <= _SMALL_MEAN) & (above > _FAR_TAIL)
        target[i] = below if easy & (trials[i] == np.floor(trials[i])) else _UNSOLVED
        common = 1 - rare
        mass[i] = exp(trials[i] * (log_of_normal(common) + ((1 - common) - rare) / common))
        b[i] = rare / common
        a[i] = trials[i] * b[i]
    if _search_from_zero(count, out, target, mass, a, b):
        scores, guesses = mass, a
        normal_scores(count, scores, p, q)
        for i in range(count):
            rare = min(chance[i], 1 - chance[i])
            guesses[i], sure = _expansion(-scores[i] if chance[i] > 0.5 else scores[i], trials[i] * rare, rare)
            out[i], target[i] = (guesses[i], 0.0) if sure & (target[i] == _UNSOLVED) else (out[i], target[i])
        for i in range(count):
            if target[i] == _UNSOLVED:
                n, rare = trials[i], min(chance[i], 1 - chance[i])
                below, above = (q[i], p[i]) if chance[i] > 0.5 else (p[i], q[i])
                if rare > 0 and 0 < n < 2.0**53 and n == np.floor(n) and abs(scores[i]) < math.inf:
                    out[i] = _search_near(min(guesses[i], n), below, above, n * rare, n)
                else:
                    out[i] = 0.0 if n == 0 or rare == 0 else math.nan
    for i in range(count):
        out[i] = trials[i] - out[i] if chance[i] > 0.5 else out[i]


@Kernel
def negative_binomial_quantile(part: Ints, out: Floats, p: Floats, q: Floats, mean: Floats, size: Floats) -> None:
    """NaN far out in a tail, and for extreme arguments."""
    count = part[COUNT]
    target, mass, a, b = tile_of_floats(), tile_of_floats(), tile_of_floats(), tile_of_floats()
    for i in range(count):
        ratio = mean[i] / size[i]
        rounded = 1 + ratio
        easy = (ratio >= 0) & (ratio < 1e4) & (size[i] > 0) & (mean[i] <= _LONG_TAIL) & (q[i] > _FAR_TAIL)
        target[i] = p[i] if easy else _UNSOLVED
        mass[i] = exp(-size[i] * (log_of_normal(rounded) + (ratio - (rounded - 1)) / rounded))
        a[i], b[i] = mean[i] / rounded, -ratio / rounded
    if not _search_from_zero(count, out, target, mass, a, b):
        return
    guesses, x, rest, shapes = tile_of_floats(), tile_of_floats(), tile_of_floats(), tile_of_floats()
    tails = tile_of_floats()  # they are too long to sum, so they come from the incomplete beta function
    normal_scores(count, guesses, p, q)
    for i in range(count):
        guesses[i] = np.floor(mean[i] * _rough_gamma(guesses[i], a[i]))
        usable = (mean[i] > _LONG_TAIL) & (max(mean[i], size[i]) < _LONGEST_TAIL) & (min(p[i], q[i]) > _FAR_TAIL)
        x[i] = size[i] / (mean[i] + size[i]) if usable & (size[i] > 0.01) else math.nan
        rest[i], shapes[i] = -b[i], guesses[i] + 1
    incomplete_beta(count, tails, mass, x, rest, size, shapes)
    for i in range(count):
        mass[i] /= rest[i] * (guesses[i] + size[i])
        gap = (-q[i] if tails[i] < 0 else p[i]) - tails[i]
        tails[i] = gap if (mass[i] > 1e-200) & (target[i] == _UNSOLVED) else math.nan
    _close_gaps(count, guesses, tails, mass, a, b)
    for i in range(count):
        out[i] = blend(target[i] == _UNSOLVED, guesses[i], out[i])


@scalar
def _rough_gamma(z: float, shape: float) -> float:
    """The quantile of a Gamma with mean 1: Wilson and Hilferty's cube, with two more terms where they help."""
    ninth, near = 1 / (9 * shape), max(-3.0, min(z, 3.0))
    spread, square = math.sqrt(ninth), near * near
    more = ninth * (spread * near * (3 - square) * (1 / 12) + ninth * (square * (square + 4) - 7) * (1 / 15))
    root = max(1 - ninth + z * spread + (more if shape > 1.3 else 0.0), 0.0)
    return root * root * root


@scalar
def _close_gaps(count: int, k: Floats, gap: Floats, mass: Floats, a: Floats, b: Floats) -> None:
    """Walk each `k`, whose CDF is `gap` short of its level, to the quantile. A lane whose gap is NaN gives NaN."""
    open_lanes = count
    while open_lanes * 8 > count:
        open_lanes = 0
        for i in range(count):
            k[i], gap[i], mass[i] = _stride(k[i], gap[i], mass[i], a[i], b[i])
            open_lanes += _is_open(k[i], gap[i], mass[i])
    for i in range(count):
        at, left, own = k[i], gap[i], mass[i]
        while _is_open(at, left, own):
            at, left, own = _stride(at, left, own, a[i], b[i])
        k[i] = at if left <= 0 else math.nan


@scalar
def _is_open(k: float, gap: float, mass: float) -> bool:
    return (mass > 1e-300) & ((gap > 0) | ((gap + mass <= 0) & (k > 0)))


@scalar
def _stride(k: float, gap: float, mass: float, a: float, b: float) -> tuple[float, float, float]:
    up, going = gap > 0, _is_open(k, gap, mass)
    lower = k if up else k - 1
    rise, fall = a - b * lower, lower + 1
    new = mass * ((rise if up else fall) / (fall if up else rise))
    next_k, next_gap = k + 1 if up else lower, gap - new if up else gap + mass
    return blend(going, next_k, k), blend(going, next_gap, gap), blend(going, new, mass)


@scalar
def _expansion(z: float, mean: float, chance: float) -> tuple[float, bool]:
    """A guess at a binomial quantile, and whether it is surely right. A Poisson has no `chance`.

    This is the normal expansion of Giles (2016, algorithm 955) with its bound on the error, carried over to the
    binomial, for which the bound was checked numerically for means of 10 and more.
    """
    spread, both = math.sqrt(mean * (1 - chance)), chance * (1 - chance)
    rough = mean + spread * z + (2 + 2 * chance + (1 - 2 * chance) * z * z) * (1 / 6)
    inverse = 1 / spread
    fine = rough + z * (14 * both - 2 - (1 + 2 * both) * z * z) * inverse * (1 / 72)
    error = (1 / 40 + z * z * (1 / 80 + z * z * (1 / 160))) * inverse * inverse + 1e-15 * mean
    near = (mean > _SMALL_MEAN) & (abs(z) < 3.5)
    guess = max(np.floor(fine if near else rough), 0.0)
    return guess, near & (error < fine - guess) & (fine - guess < 1 - error)


@scalar
def _search_from_zero(count: int, out: Floats, target: Floats, mass: Floats, a: Floats, b: Floats) -> int:
    """Solve the lanes that have a target, and return how many have none."""
    total = tile_of_floats()
    unsolved = 0
    for i in range(count):
        out[i], total[i] = 0.0, mass[i]
        unsolved += target[i] == _UNSOLVED
    k, open_lanes = 0.0, count - unsolved
    while open_lanes * 24 > count:
        open_lanes = 0
        for i in range(count):
            found, term, below = out[i], mass[i], total[i]
            for j in range(4):
                found += 1.0 if target[i] > below else 0.0
                term *= (a[i] - b[i] * (k + j)) * (1.0 / (k + j + 1))
                below += term
            out[i], mass[i], total[i] = found, term, below
            open_lanes += target[i] > below
        k += 4
    for i in range(count if open_lanes else 0):
        while target[i] > total[i]:
            mass[i] *= (a[i] - b[i] * out[i]) * (1.0 / (out[i] + 1))
            total[i] += mass[i]
            out[i] += 1
    return unsolved


@scalar
def _search_near(k: float, p: float, q: float, mean: float, trials: float) -> float:
    """The quantile, from a guess `k`, by summing the nearer tail. A Poisson has infinitely many trials."""
    b = mean / (trials - mean)
    a = mean * (1 + b)
    outward, level = (-1.0, p) if p <= 0.5 else (1.0, q)
    mass = math.exp(_log_mass(k, mean, trials))
    while mass < 1e-300 and (k - mean) * outward > 1:  # the guess overshot, to where masses underflow
        k -= outward
        mass = math.exp(_log_mass(k, mean, trials))
    while mass > level and 0 <= k + outward <= trials:  # so that the walk back has no cancellation
        further = mass * _ratio(k, outward, a, b)
        if further < 1e-300:
            break
        mass, k = further, k + outward
    tail, term, at = 0.0, mass, k  # the mass beyond k
    while term > 1e-17 * tail and 0 <= at + outward <= trials:
        term, at = term * _ratio(at, outward, a, b), at + outward
        tail += term
    return _walk(k, mass, tail, level, outward, a, b, trials)


@scalar
def _walk(k: float, mass: float, tail: float, level: float, outward: float, a: float, b: float, trials: float) -> float:
    """From `k`, its mass and the mass beyond it, to the value at which the tail passes `level`."""
    while tail > level and mass > 0:
        mass, k = mass * _ratio(k, outward, a, b), k + outward
        tail -= mass
    while tail + mass < level and mass > 0 and 0 <= k - outward <= trials:
        tail += mass
        mass, k = mass * _ratio(k, -outward, a, b), k - outward
    return k


@scalar
def _ratio(k: float, direction: float, a: float, b: float) -> float:
    """`P(k + direction) / P(k)`."""
    return (a - b * k) / (k + 1) if direction > 0 else k / (a - b * (k - 1))


@scalar
def _log_mass(k: float, mean: float, trials: float) -> float:
    """Loader's (2000) saddle-point form, which stays accurate where log factorials would cancel."""
    result = _log_poisson_mass(k, mean)
    if trials < math.inf:
        result += _log_poisson_mass(trials - k, trials - mean) - _log_poisson_mass(trials, trials)
    return result


@scalar
def _log_poisson_mass(k: float, mean: float) -> float:
    if k < 16:
        return k * math.log(mean) - mean - math.lgamma(k + 1)
    deviance = k * math.log1p((k - mean) / mean) - (k - mean)
    return -deviance - polynomial(1 / (k * k), STIRLING) / k - 0.5 * math.log(2 * math.pi * k)
