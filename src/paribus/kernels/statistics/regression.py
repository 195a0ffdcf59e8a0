"""Logistic regression by Newton's method, for each replicate.

Predictors are standardised, and their coefficients carry a slight ridge, which keeps them finite when the
data are separable or collinear. Every fit starts afresh, so that it depends on nothing but its data.
A replicate's `design` has a row for each predictor, `padded(people)` long.
"""

import math

from ..compile.jit import Floats, Ints, Kernel, scalar
from ..maths.elementary import exp, log_of_normal
from ..simd.machine import copy, offset
from ..simd.wide import DOT_WIDTH, dot
from ..tape.control import PEOPLE, TILE, bits_between, tile_of_floats

RIDGE = 1e-6
_CONVERGED = 1e-10  # twice the gain in log likelihood that one more step would bring
_MOST_PASSES = 300


@Kernel
def standardise(part: Ints, design: Floats, values: Floats, position: int, predictors: int, replicates: int) -> None:
    """Write one predictor into the design. A missing value, like a constant, becomes 0."""
    people = part[PEOPLE]
    for replicate in range(replicates):
        x, out = (
            offset(values, replicate * people),
            offset(design, (replicate * predictors + position) * padded(people)),
        )
        least, most, known = math.inf, -math.inf, 0
        for i in range(people):
            if x[i] == x[i]:
                least, most, known = min(least, x[i]), max(most, x[i]), known + 1
        half_range, total = most / 2 - least / 2, 0.0
        for i in range(people):  # onto 0 to 1 first, so that no square overflows
            out[i] = (x[i] / 2 - least / 2) / half_range if (x[i] == x[i]) & (half_range > 0) else 0.0
            total += out[i]
        for i in range(people):
            out[i] = out[i] - total / known if x[i] == x[i] else 0.0
        squares = dot(out, out, padded(people))
        scale = math.sqrt(known / squares) if squares else 0.0
        for i in range(people):
            out[i] *= scale


@Kernel
def fit_logistic(
    part: Ints, out: Floats, work: Floats, design: Floats, response: Floats, changed: Ints, predictors: int, rows: int
) -> None:
    """The fitted probabilities, in the replicates where some row `changed`. A missing response is left out."""
    people = part[PEOPLE]
    for replicate in range(rows // people):
        low, high, stale = replicate * people, (replicate + 1) * people, 0
        for word in range(low >> 6, (high + 63) >> 6):
            stale |= changed[word] & bits_between(word, low, high)
        if stale:
            own = offset(design, replicate * predictors * padded(people))
            _fit(offset(out, low), work, own, offset(response, low), people, predictors + 1)


@scalar
def padded(people: int) -> int:
    return (people + DOT_WIDTH - 1) & -DOT_WIDTH


@scalar
def work_size(terms: int) -> int:
    return terms * (terms + 3)


@scalar
def _fit(out: Floats, work: Floats, design: Floats, y: Floats, people: int, terms: int) -> None:
    beta, step, gradient, hessian = work, offset(work, terms), offset(work, 2 * terms), offset(work, 3 * terms)
    total, known = 0.0, 0
    for i in range(people):
        if y[i] == y[i]:
            total, known = total + y[i], known + 1
    share = total / known
    if not 0 < share < 1 or terms == 1:
        for i in range(people):
            out[i] = share
        return
    for j in range(terms):
        beta[j] = step[j] = 0.0
    beta[0], best, converged = math.log(share / (1 - share)), math.inf, False
    for _ in range(_MOST_PASSES):
        loss = _evaluate(out, gradient, hessian, beta, design, y, people, terms, not converged)
        if converged:
            return
        if not loss <= best * (1 + 1e-12) + 1e-15 * people:  # too far: go back half of the way
            for j in range(terms):
                step[j] /= 2
                beta[j] -= step[j]
            continue
        best = loss
        converged = _solve(step, hessian, gradient, terms) < _CONVERGED
        for j in range(terms):
            beta[j] += step[j]


@scalar
def _evaluate(
    out: Floats,
    gradient: Floats,
    hessian: Floats,
    beta: Floats,
    design: Floats,
    y: Floats,
    people: int,
    terms: int,
    in_full: bool,
) -> float:
    """Write the probabilities under `beta`; and `in_full`, the penalised likelihood's derivatives and its loss."""
    score, odds, ones = tile_of_floats(), tile_of_floats(), tile_of_floats()
    losses, residual, weight, weighted = tile_of_floats(), tile_of_floats(), tile_of_floats(), tile_of_floats()
    loss, stride = 0.0, padded(people)
    for j in range(terms):
        ridge = RIDGE if j else 0.0
        gradient[j], loss = -ridge * beta[j], loss + ridge * beta[j] ** 2 / 2
        for k in range(terms):
            hessian[j * terms + k] = ridge if j == k else 0.0
    for i in range(TILE):
        ones[i] = 1.0
    for start in range(0, people, TILE):
        count, size = min(TILE, people - start), min(TILE, stride - start)
        for i in range(size):
            score[i] = beta[0]
        for j in range(1, terms):
            x, coefficient = offset(design, (j - 1) * stride + start), beta[j]
            for i in range(size):
                score[i] += coefficient * x[i]
        for i in range(size):
            odds[i] = exp(-min(abs(score[i]), 500.0))  # of the less likely outcome; subnormals would be slow
        fitted, seen = offset(out, start), offset(y, start)
        for i in range(count):
            likelier = 1 / (1 + odds[i])
            p, known = likelier if score[i] > 0 else odds[i] * likelier, seen[i] == seen[i]
            fitted[i], residual[i], weight[i] = (
                p,
                seen[i] - p if known else 0.0,
                odds[i] * likelier**2 if known else 0.0,
            )
        if not in_full:
            continue
        for i in range(count):
            own = log_of_normal(1 + odds[i]) + (max(score[i], 0.0) - seen[i] * score[i])
            losses[i] = own if seen[i] == seen[i] else 0.0
        for i in range(count, size):
            losses[i] = residual[i] = weight[i] = 0.0
        loss += dot(losses, ones, size)
        for j in range(terms):
            x = offset(design, (j - 1) * stride + start) if j else ones
            gradient[j] += dot(residual, x, size)
            for i in range(size):
                weighted[i] = weight[i] * x[i]
            for k in range(j + 1):
                hessian[j * terms + k] += dot(weighted, offset(design, (k - 1) * stride + start) if k else ones, size)
    return loss


@scalar
def _solve(step: Floats, hessian: Floats, gradient: Floats, terms: int) -> float:
    """Newton's step, by a Cholesky factor that overwrites the Hessian's lower half; and its dot with the gradient."""
    copy(step, gradient, terms)
    decrement = 0.0
    for j in range(terms):
        row = offset(hessian, j * terms)
        least = 1e-14 * row[j] + 1e-300  # rounding must not make a pivot negative
        for k in range(j + 1):
            other = offset(hessian, k * terms)
            for i in range(k):
                row[k] -= row[i] * other[i]
            row[k] = row[k] / other[k] if k < j else math.sqrt(max(row[k], least))
        for k in range(j):
            step[j] -= row[k] * step[k]
        step[j] /= row[j]
        decrement += step[j] ** 2
    for j in range(terms - 1, -1, -1):
        for k in range(j + 1, terms):
            step[j] -= hessian[k * terms + j] * step[k]
        step[j] /= hessian[j * terms + j]
    return decrement
