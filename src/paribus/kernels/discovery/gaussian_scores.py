"""Scores of families with continuous members, from a regression within each part of the rows.

The groups of a part share slopes and a variance, and each has its own intercept.
A row is one observation or the mean of a pool of them, which then has a matrix in `scatters`.
"""

import math
from typing import Any

from ..compile.jit import Floats, Ints, Kernel, Rows, scalar
from ..maths.elementary import log_of_normal
from ..simd.machine import from_bits, offset, on_stack
from .families import (
    BGE,
    COUNT,
    DISCRETE,
    IN_ORDER,
    ISS,
    ISS_W,
    NODE,
    PARENTS,
    ROWS,
    RULE,
    VARIABLES,
    WITH_CHILD,
    add_parent,
    drop_parent,
    run,
    start_of,
    weight_of,
)

MAX_VARIABLES = 2000
VARIANCE, FLOOR, PRIOR_MEAN, TRAITS = range(4)  # `traits[column * TRAITS + ...]`
_ROUNDING = 1e-12  # of a sum of squares: a residual smaller than this is rounding error
_LOG_2_PI = math.log(2 * math.pi)
_columns_on_stack = on_stack("int64", MAX_VARIABLES + 1)


@Kernel
def score_mixed(
    out: Floats, family: Rows, wanted: Rows, fits: Floats, asked: Rows, counter: Ints, regressor: Ints, facts: Ints
) -> None:
    """A scorer for any family. `regressor` reads `asked` and writes `fits`.

    A discrete node with continuous parents is scored by Bayes' rule: its own counts, plus how much
    better those parents are fitted with it than without it.
    """
    candidates, count, split, discrete = wanted[0], family[COUNT], 0, family[NODE] < facts[DISCRETE]
    while split < candidates and wanted[1 + split] < facts[DISCRETE]:
        split += 1
    out[0] = 0.0
    if discrete:
        wanted[0] = split
        run(counter)
        wanted[0] = candidates
    for at in range(1 + split * discrete, 1 + candidates):
        out[at] = out[0]
    continuous = not discrete or (count > 0 and family[PARENTS + count - 1] >= facts[DISCRETE])
    for turn in range(1 + split * continuous):
        asked[0] = 0 if turn else candidates - split
        for at in range(1, 1 + asked[0]):
            asked[at] = wanted[split + at]
        if turn:
            add_parent(family, wanted[turn])
        for side in range((1 + discrete) * (continuous or asked[0] > 0)):
            facts[WITH_CHILD], sign = discrete - side, 1 - 2 * side
            run(regressor)
            out[turn] += sign * fits[0]
            for at in range(1, 1 + asked[0]):
                out[split + at] += sign * fits[at]
        if turn:
            drop_parent(family, wanted[turn])


@Kernel
def score_regressions(
    out: Floats,
    family: Rows,
    wanted: Rows,
    grouper: Ints,
    order: Rows,
    tally: Ints,
    weights: Rows,
    means: Floats,
    scatters: Floats,
    pool_of: Rows,
    traits: Floats,
    work: Floats,
    facts: Ints,
) -> None:
    """A scorer for a continuous node and continuous candidates.

    For a discrete node, it gives the joint fit of the continuous parents instead.
    """
    first, columns, parents = facts[DISCRETE], _columns_on_stack(), 0
    for at in range(PARENTS, PARENTS + family[COUNT]):
        columns[parents] = family[at] - first
        parents += family[at] >= first
    columns[parents] = family[NODE] - first
    members, bge, stride = parents + (family[NODE] >= first), facts[RULE] == BGE, facts[VARIABLES] - first
    width = members + wanted[0]
    for at in range(wanted[0]):
        columns[members + at] = wanted[1 + at] - first
    for at in range(1 + wanted[0]):
        out[at] = 0.0
    facts[IN_ORDER] = 1
    groups, everyone = run(grouper), 0
    for group in range(groups):
        everyone += weight_of(tally, group)
    cost, iss, spare = math.log(max(everyone, 1)) / 2, from_bits(facts[ISS]), from_bits(facts[ISS_W])
    ridge = iss * (spare - 1) / (iss + 1) if bge else 0.0
    centre, gaps, least = work, offset(work, width), offset(work, 2 * width)
    squares, products = offset(work, 3 * width), offset(work, 4 * width)
    parts, n, intercepts, finished = offset(order, facts[ROWS]), 0.0, 0, True
    for group in range(groups):
        size = float(weight_of(tally, group))
        if not size:
            continue
        start, end = start_of(tally, group), start_of(tally, group + 1)
        for at in range((4 + members) * width if finished else width):
            work[at] = 0.0
        n, intercepts = (size, 1) if finished else (n + size, intercepts + 1)
        for at in range(start, end):
            row, share = offset(means, order[at] * stride), weights[order[at]] / size
            for j in range(width):
                centre[j] += share * row[columns[j]]
        for at in range(start, end):
            row = offset(means, order[at] * stride)
            for j in range(width):
                gaps[j] = row[columns[j]] - centre[j]
            _add_outer(squares, products, gaps, float(weights[order[at]]), members, width)
            if pool_of[order[at]] >= 0:
                _add_pool(squares, products, scatters, pool_of[order[at]], stride, columns, members, width)
        finished = end == start_of(tally, groups) or parts[order[end]] != parts[order[start]]
        if not finished:
            continue
        for j in range(width):
            own = offset(traits, columns[j] * TRAITS)
            gaps[j] = 0.0 if math.isnan(own[PRIOR_MEAN]) else centre[j] - own[PRIOR_MEAN]
            least[j] = max(_ROUNDING * squares[j], 0.0 if bge else n * own[FLOOR])
            squares[j] += ridge
        if bge:
            _add_outer(squares, products, gaps, n * iss / (n + iss), members, width)
        shared = 0.0
        for i in range(parents):
            pivot = max(squares[i], least[i])
            if bge:
                shared -= math.log(pivot) / 2
            elif members == parents:
                shared += _bic(n, intercepts + i, pivot, traits[columns[i] * TRAITS + VARIANCE], cost)
            if squares[i] > least[i]:
                _eliminate(squares, products, i, members, width)
        if members == parents:
            out[0] += shared
            for j in range(members, width):
                variance = traits[columns[j] * TRAITS + VARIANCE]
                out[1 + j - members] += shared + _bic(
                    n, intercepts + parents, max(squares[j], least[j]), variance, cost
                )
            continue
        child, variance = offset(products, parents * width), traits[columns[parents] * TRAITS + VARIANCE]
        constant = 0.0
        for j in range(parents, width):
            count, useful = parents + (j > parents), j > parents and squares[j] > least[j]
            residual = max(squares[parents] - (child[j] / squares[j] * child[j] if useful else 0.0), least[parents])
            if not bge:
                out[j - parents] += _bic(n, intercepts + count, residual, variance, cost)
                continue
            if j <= members:
                constant = shared + _bge_constant(n, spare + count + 1, count, iss, ridge)
            added = log_of_normal(max(squares[j], least[j])) if j > parents else 0.0
            out[j - parents] += constant - ((n + spare + count + 1) * log_of_normal(residual) + added) / 2


@scalar
def _add_outer(squares: Any, products: Any, gaps: Any, weight: float, members: int, width: int) -> None:
    for j in range(width):
        squares[j] += weight * gaps[j] * gaps[j]
    for i in range(members):
        row, scaled = offset(products, i * width), weight * gaps[i]
        for j in range(i + 1, width):
            row[j] += scaled * gaps[j]


@scalar
def _add_pool(
    squares: Any, products: Any, scatters: Any, pool: int, stride: int, columns: Any, members: int, width: int
) -> None:
    """A pool's matrix has its diagonal again as a last row, which is quicker to read."""
    scatter = offset(scatters, pool * (stride + 1) * stride)
    for j in range(width):
        squares[j] += scatter[stride * stride + columns[j]]
    for i in range(members):
        row, theirs = offset(products, i * width), offset(scatter, columns[i] * stride)
        for j in range(i + 1, width):
            row[j] += theirs[columns[j]]


@scalar
def _eliminate(squares: Any, products: Any, i: int, members: int, width: int) -> None:
    """Replace every later column by its residual on column `i`."""
    row, scale = offset(products, i * width), 1 / squares[i]
    for j in range(i + 1, width):
        squares[j] -= row[j] * scale * row[j]  # in this order, no unit overflows
    for later in range(i + 1, members):
        theirs, slope = offset(products, later * width), row[later] * scale
        for j in range(later + 1, width):
            theirs[j] -= slope * row[j]


@scalar
def _bic(n: float, coefficients: int, residual: float, variance: float, cost: float) -> float:
    """A part too small to estimate a variance is fitted by the column's overall one, and so gains nothing."""
    freedom = n - coefficients
    if freedom < 2:
        residual, freedom = variance * n, n
    return -(n * (_LOG_2_PI + log_of_normal(residual / freedom)) + freedom) / 2 - (coefficients + 1) * cost


@scalar
def _bge_constant(n: float, freedom: float, count: int, iss: float, ridge: float) -> float:
    gammas = math.lgamma((n + freedom) / 2) - math.lgamma(freedom / 2)
    return gammas + (math.log(iss / (iss + n)) - n * math.log(math.pi) + (freedom + count) * math.log(ridge)) / 2
