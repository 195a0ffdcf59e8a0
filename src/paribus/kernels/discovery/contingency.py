"""Scores of discrete families, from tables of counts.

One pass over the rows counts the tables of every candidate parent at once. Each level of each variable
but its last has a *lane*, a bit that is set in the rows that take it, and rows are summed `LANES` lanes at a time.
"""

import math
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from ..compile.jit import Floats, Ints, Kernel, Rows, scalar
from ..maths.elementary import log_of_normal
from ..simd.machine import copy, from_bits, offset, on_stack, polynomial
from .families import (
    BDE,
    BDQ,
    BIC,
    COUNT,
    DISCRETE,
    IN_ORDER,
    ISS,
    K2,
    NODE,
    PARENTS,
    REGIMES,
    ROWS,
    RULE,
    WITH_CHILD,
    run,
    start_of,
    weight_of,
)

LANES = 32
_BDQ_COUNT = 0.125  # the prior count of every cell: more adds edges where tables are sparse, and less loses them
_SMALL = 32  # a count below this has its term in a table; from here on, Stirling's series is exact to 1e-13
_TABLE = _SMALL + 1
TABLES = 2 * 128 * _TABLE  # for a cell and for a margin, by the candidate's number of levels
_STIRLING = 1 / 12, -1 / 360, 1 / 1260, -1 / 1680
_LOG_ROOT_2_PI = math.log(2 * math.pi) / 2
_lanes_on_stack, _flags_on_stack = on_stack("int32", LANES), on_stack("int8", 128)
_instruction: Callable[[Callable[..., Any]], Any] = intrinsic


@Kernel
def score_counts(
    out: Floats,
    family: Rows,
    wanted: Rows,
    grouper: Ints,
    order: Rows,
    tally: Ints,
    weights: Rows,
    marks: Rows,
    levels: Ints,
    first_lane: Ints,
    integers: Rows,
    numbers: Floats,
    facts: Ints,
) -> None:
    """A scorer for BDq, BDe, K2 and BIC. It sees only the discrete parents.

    Counts lie in a row of *slots*: the candidates' lanes, their last levels, and one for the family alone.
    """
    rule, candidates, own_levels = facts[RULE], wanted[0], levels[family[NODE]]
    facts[WITH_CHILD], facts[IN_ORDER] = 1, candidates > 0
    groups, cells = run(grouper), float(own_levels)
    for at in range(PARENTS, PARENTS + family[COUNT]):
        cells *= levels[family[at]] if family[at] < facts[DISCRETE] else 1
    first, end = (wanted[1], wanted[candidates] + 1) if candidates else (0, 0)
    low, lanes = first_lane[first], first_lane[end] - first_lane[first]
    slots = lanes + end - first + 1
    owners, tables, margins = integers, offset(integers, slots), offset(integers, 2 * slots)
    counts = offset(integers, 3 * slots + LANES)
    terms, priors, ready = offset(numbers, TABLES), offset(numbers, TABLES + slots), _flags_on_stack()
    per_margin = 1.0 if rule == BDQ else float(own_levels)  # prior counts
    for spread in range(128):
        ready[spread] = 0
    for variable in range(first, end + 1):
        spread = levels[variable] if variable < end else 1
        prior = _prior_count(rule, from_bits(facts[ISS]), cells * spread)
        for side in range(0 if ready[spread] else 2):
            _tabulate(offset(numbers, (2 * spread + side) * _TABLE), prior * per_margin if side else prior)
        ready[spread] = 1
        for level in range(spread):
            slot = first_lane[variable] - low + level if level < spread - 1 else lanes + variable - first
            owners[slot], tables[slot], margins[slot] = lanes + variable - first, 2 * spread * _TABLE, 0
            terms[slot], priors[slot] = 0.0, prior
    everyone = 0
    for start in range(0, groups, own_levels):
        total = 0
        for group in range(start, start + own_levels):
            weight = weight_of(tally, group)
            if not weight:
                continue
            for chunk in range(low // LANES, (low + lanes + LANES - 1) // LANES):
                theirs, rows = offset(marks, chunk * facts[ROWS]), (start_of(tally, group), start_of(tally, group + 1))
                _sum_marks(offset(counts, chunk * LANES - low), theirs, weights, order, rows[0], rows[1])
            for slot in range(lanes, slots):
                counts[slot] = weight
            for slot in range(lanes):
                counts[owners[slot]] -= counts[slot]
            for slot in range(slots):
                margins[slot] += counts[slot]
            _add_terms(terms, 1.0, counts, slots, weight, numbers, tables, priors, 1.0)
            total += weight
        if total:
            _add_terms(terms, -1.0, margins, slots, total, offset(numbers, _TABLE), tables, priors, per_margin)
            for slot in range(slots):
                margins[slot] = 0
            everyone += total
    for slot in range(lanes):
        terms[owners[slot]] += terms[slot]
    cells, size = cells * facts[REGIMES], float(max(everyone, 1))
    out[0] = terms[slots - 1] - _penalty(rule, size, cells, own_levels)
    for at in range(1, candidates + 1):
        out[at] = terms[lanes + wanted[at] - first] - _penalty(rule, size, cells * levels[wanted[at]], own_levels)


@scalar
def _prior_count(rule: int, iss: float, cells: float) -> float:
    if rule == BDE:
        return max(iss / cells, 1e-300)
    return _BDQ_COUNT if rule == BDQ else 1.0 if rule == K2 else 0.0


@scalar
def _penalty(rule: int, rows: float, cells: float, own_levels: int) -> float:
    """BDq is the likelihood of the family's table over that of the parents', whose priors have different totals.

    That alone stops charging for parents once each row has a cell to itself, so each parameter also pays a little.
    """
    cost = (cells - cells / own_levels) * math.log(rows)
    if rule == BDQ:
        total = _BDQ_COUNT * cells
        return _log_rising(total, rows) - _log_rising(total / own_levels, rows) + cost / rows
    return cost / 2 if rule == BIC else 0.0


@scalar
def _log_rising(start: float, count: float) -> float:
    """log(Gamma(start + count) / Gamma(start)). From a large start, the difference would be lost in rounding."""
    if start < 1e5:
        return math.lgamma(start + count) - math.lgamma(start)
    return (start - 0.5) * math.log1p(count / start) + count * (math.log(start + count) - 1)


@scalar
def _tabulate(table: Any, prior: float) -> None:
    """A count's term is log(Gamma(prior + count) / Gamma(prior)), or count*log(count) with no prior.

    The last place, for every larger count, holds what is to be added to Stirling's series.
    """
    total = table[0] = 0.0
    for count in range(1, _SMALL):
        total += log_of_normal(prior + (count - 1)) if prior else 0.0
        table[count] = total if prior else count * log_of_normal(float(count))
    table[_SMALL] = _LOG_ROOT_2_PI - math.lgamma(prior) if prior else 0.0


@scalar
def _add_terms(
    terms: Any, sign: float, counts: Any, slots: int, most: int, numbers: Any, tables: Any, priors: Any, scale: float
) -> None:
    for slot in range(slots):
        terms[slot] += sign * numbers[tables[slot] + min(counts[slot], _SMALL)]
    for slot in range(slots if most >= _SMALL else 0):
        x = max(priors[slot] * scale + counts[slot], 1.0)
        log, inverse = log_of_normal(x), 1 / x
        series = polynomial(inverse * inverse, _STIRLING) * inverse - x - log / 2 if priors[slot] else 0.0
        terms[slot] += sign * (x * log + series) if counts[slot] >= _SMALL else 0.0


@scalar
def _sum_marks(out: Any, marks: Any, weights: Any, order: Any, start: int, end: int) -> None:
    totals = _lanes_on_stack()
    for lane in range(LANES):
        totals[lane] = 0
    for at in range(start, end):
        _add_marked(totals, marks[order[at]], weights[order[at]])
    copy(out, totals, LANES)


@_instruction
def _add_marked(_: Any, totals: Any, marks: Any, weight: Any) -> Any:
    """Add `weight` to the totals whose bit is set in `marks`. Written as vectors, they stay in registers."""
    bits, wide = (ir.VectorType(ir.IntType(size), LANES) for size in (1, 32))

    def emit(_: Any, builder: Any, __: Any, args: Any) -> None:
        place = builder.bitcast(args[0], wide.as_pointer())
        marked = builder.sext(builder.bitcast(args[1], bits), wide)
        one = builder.insert_element(wide(None), args[2], ir.IntType(32)(0))
        added = builder.and_(marked, builder.shuffle_vector(one, one, wide(None)))
        builder.store(builder.add(builder.load(place, align=4, typ=wide), added), place, align=4)

    return types.void(totals, types.int32, types.int32), emit
