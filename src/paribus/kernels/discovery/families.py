"""What the kernels that learn graphs share: how a family is written, and how rows are grouped by one.

A *family* is a row `[node, count, parent, ...]`. Variables are numbered with the discrete ones first.
A *scorer* reads a family and `wanted`, a row `[count, candidate, ...]` in rising order. It writes the
family's score in `out[0]`, and after it the score with each candidate as one more parent.
A *callee* is a row of words: a kernel's address, then its arguments.
"""

from typing import Any

from ..compile.jit import Bytes, Ints, Kernel, Rows, scalar
from ..simd.machine import call, copy, offset

# The places in `facts`. Those from TOLERANCE on hold the bits of a float.
ROWS, DISCRETE, VARIABLES, ENVIRONMENTS, RULE, MOST_PARENTS, WITH_CHILD, IN_ORDER, REGIMES, SPLITTERS = range(10)
TOLERANCE, EDGE_PENALTY, ISS, ISS_W = range(10, 14)
FACTS = 14

BIC, BDE, K2, BGE, BDQ = range(5)
FORBIDDEN, FREE, REQUIRED = range(3)  # `rules[child * variables + parent]`
NODE, COUNT, PARENTS = range(3)
_LOW = 0xFFFFFFFF


@Kernel
def group_rows(
    order: Rows,
    tally: Ints,
    keys: Rows,
    family: Rows,
    codes: Bytes,
    levels: Ints,
    regimes: Rows,
    environments: Rows,
    weights: Rows,
    facts: Ints,
) -> int:
    """Group rows by the node's regime and its discrete parents, and return the number of groups.

    Rows where the node was set (regime -1) are left out. With `facts[WITH_CHILD]`, the node's own level
    is the last digit of a group's number. With `facts[IN_ORDER]`, `order` lists the rows by group.

    If there are continuous variables, the second half of `order` gets each row's *part*: its group by only
    the regime and the first `facts[SPLITTERS]` variables. The groups of a part are side by side.
    """
    rows, node, count = facts[ROWS], family[NODE], family[COUNT]
    own, groups = offset(regimes, node * facts[ENVIRONMENTS]), 1
    for each in range(facts[ENVIRONMENTS]):
        groups = max(groups, own[each] + 1)
    facts[REGIMES], only = groups, own[0]
    if facts[ENVIRONMENTS] == 1:
        for row in range(rows):
            keys[row] = only
    else:
        for row in range(rows):
            keys[row] = own[environments[row]]
    noted = rows if facts[DISCRETE] < facts[VARIABLES] else 0
    copy(offset(order, rows), keys, noted)
    for at in range(count + facts[WITH_CHILD]):
        variable = family[PARENTS + at] if at < count else node
        if variable < facts[DISCRETE]:
            if groups > rows:
                groups = _renumber(keys, tally, rows, groups)
            column, base = offset(codes, variable * rows), levels[variable]
            for row in range(rows):
                keys[row] = max(keys[row], -1) * base + column[row]
            groups *= base
            copy(offset(order, rows), keys, noted if variable < facts[SPLITTERS] else 0)
    for group in range(groups):
        tally[group] = 0
    places = offset(keys, rows)  # within the group; noting them here spares the sort a chain of stores and loads
    for row in range(rows):
        key = keys[row]
        if key >= 0:
            places[row] = word = tally[key]
            tally[key] = word + (weights[row] << 32 | 1)
    if facts[IN_ORDER]:
        for group in range(1, groups):
            tally[group] += tally[group - 1] & _LOW
        for row in range(rows):
            if keys[row] >= 0:
                order[(tally[keys[row]] & _LOW) - 1 - places[row]] = row
    return groups


@Kernel
def run_callee(callee: Ints) -> int:
    return run(callee)


@scalar
def weight_of(tally: Any, group: int) -> int:
    return tally[group] >> 32


@scalar
def start_of(tally: Any, group: int) -> int:
    """Where a group starts in `order`, which is where the one before it ends."""
    return tally[group - 1] & _LOW if group else 0


@scalar
def run(callee: Any) -> int:
    return call(callee[0], offset(callee, 1))


@scalar
def assign(family: Any, other: Any) -> None:
    for at in range(PARENTS + other[COUNT]):
        family[at] = other[at]


@scalar
def add_parent(family: Any, parent: int) -> None:
    """Parents are kept in rising order, so that a family's score does not depend on how it was reached."""
    at = PARENTS + family[COUNT]
    while at > PARENTS and family[at - 1] > parent:
        family[at] = family[at - 1]
        at -= 1
    family[at] = parent
    family[COUNT] += 1


@scalar
def drop_parent(family: Any, parent: int) -> None:
    family[COUNT] -= 1
    for at in range(PARENTS, PARENTS + family[COUNT]):
        if family[at] >= parent:
            family[at] = family[at + 1]


@scalar
def _renumber(keys: Any, numbers: Any, rows: int, groups: int) -> int:
    """Number only the groups that occur, in the same order."""
    for group in range(groups):
        numbers[group] = 0
    for row in range(rows):
        if keys[row] >= 0:
            numbers[keys[row]] = 1
    found = 0
    for group in range(groups):
        numbers[group], found = found, found + numbers[group]
    for row in range(rows):
        if keys[row] >= 0:
            keys[row] = numbers[keys[row]]
    return found
