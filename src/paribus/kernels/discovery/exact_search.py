"""The best of all graphs, by dynamic programming over subsets (Silander and Myllymäki, 2006).

A node's table has a score for each set of parents, as a bit mask that skips the node's own bit.
"""

import math

from ..compile.jit import Bytes, Floats, Ints, Kernel, Rows, scalar
from ..simd.machine import count_ones, from_bits, lowest_one, offset, without_lowest_one
from .families import (
    COUNT,
    EDGE_PENALTY,
    FORBIDDEN,
    MOST_PARENTS,
    NODE,
    PARENTS,
    REQUIRED,
    TOLERANCE,
    VARIABLES,
    add_parent,
    run,
)


@Kernel
def score_subsets(
    table: Floats,
    node: int,
    low: int,
    high: int,
    family: Rows,
    wanted: Rows,
    out: Floats,
    scorer: Ints,
    rules: Bytes,
    facts: Ints,
) -> None:
    """Score each allowed set that adds one higher parent to a set from `low` to `high`."""
    others, penalty, forbidden, required = facts[VARIABLES] - 1, from_bits(facts[EDGE_PENALTY]), 0, 0
    for bit in range(others):
        rule = rules[node * (others + 1) + bit + (bit >= node)]
        forbidden |= (rule == FORBIDDEN) << bit
        required |= (rule == REQUIRED) << bit
    for mask in range(low, high):
        if mask & forbidden or count_ones(mask | required) > facts[MOST_PARENTS]:
            continue
        family[NODE], family[COUNT], wanted[0], lacking = node, 0, 0, required & ~mask
        for bit in range(others if count_ones(mask) < facts[MOST_PARENTS] else 0):
            if mask >> bit & 1:
                family[PARENTS + family[COUNT]] = bit + (bit >= node)
                family[COUNT] += 1
            elif not mask >> bit and not forbidden >> bit & 1 and not lacking & ~(1 << bit):
                wanted[0] += 1
                wanted[wanted[0]] = bit + (bit >= node)
        if wanted[0] or not mask:
            run(scorer)
            if not mask and not required:
                table[0] = out[0]
            for at in range(1, 1 + wanted[0]):
                table[mask | 1 << (wanted[at] - (wanted[at] > node))] = out[at] - penalty * (family[COUNT] + 1)


@Kernel
def best_graph(graph: Rows, width: int, tables: Floats, totals: Floats, sinks: Bytes, facts: Ints) -> None:
    """Find each set's best parents for each node, then each set's best last node."""
    variables, tolerance = facts[VARIABLES], from_bits(facts[TOLERANCE])
    size = 1 << (variables - 1)
    for node in range(variables):
        table = offset(tables, node * size)
        for bit in range(variables - 1):
            for start in range(0, size, 2 << bit):
                for mask in range(start, start + (1 << bit)):
                    table[mask + (1 << bit)] = max(table[mask + (1 << bit)], table[mask])
    totals[0] = 0.0
    for members in range(1, 2 * size):
        top, left = -math.inf, members
        while left:
            node, left = lowest_one(left), without_lowest_one(left)
            total = totals[members ^ 1 << node] + tables[node * size + _without(members, node)]
            if total > top + tolerance:
                top, sinks[members] = total, node
        totals[members] = top
    members = 2 * size - 1
    for _ in range(variables):
        node = sinks[members]
        table, mask, own = offset(tables, node * size), _without(members, node), offset(graph, node * width)
        members ^= 1 << node
        top, own[COUNT] = table[mask], 0
        for bit in range(variables - 1):
            if mask >> bit & 1:
                if table[mask ^ 1 << bit] >= top - tolerance:
                    mask ^= 1 << bit
                else:
                    add_parent(own, bit + (bit >= node))


@scalar
def _without(members: int, node: int) -> int:
    return members & ((1 << node) - 1) | members >> (node + 1) << node
