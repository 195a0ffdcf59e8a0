"""Searches that move through graphs and through orders, on a cache of families that both share.

A graph is a family for each node, in rows of one width. The cache holds a family's score, less the
penalty for its edges, and on request a *menu*: parents to add, with their gains, the best first.
"""

import math
from typing import Any

from ..compile.jit import Bytes, Floats, Ints, Kernel, Rows, scalar
from ..simd.machine import copy, from_bits, offset, wrapping_product
from .families import (
    COUNT,
    EDGE_PENALTY,
    FREE,
    MOST_PARENTS,
    NODE,
    PARENTS,
    REQUIRED,
    TOLERANCE,
    VARIABLES,
    add_parent,
    assign,
    drop_parent,
    run,
)

SLOTS, ROOM, FILLED, USED, ASKED, SCORED = range(6)  # the places in `cache`, before its slots
HEADER = 6
_SCORE, _LENGTH, _MENU = range(3)  # the places in an entry; the menu is pairs of a parent and its gain
_LOSSES_KEPT = 16  # a menu has every gain, and the smallest losses for tabu search to take


@Kernel
def look_up(
    cache: Ints,
    entries: Floats,
    family: Rows,
    wanted: Rows,
    out: Floats,
    scorer: Ints,
    rules: Bytes,
    tags: Ints,
    facts: Ints,
    with_menu: int,
) -> int:
    """Where the family is in `entries`. That holds until the next call, since a full cache is emptied."""
    variables, node, count = facts[VARIABLES], family[NODE], family[COUNT]
    key, slots, mask = tags[variables + node], offset(cache, HEADER), cache[SLOTS] - 1
    for at in range(PARENTS, PARENTS + count):
        key ^= tags[family[at]]
    slot, cache[ASKED] = key & mask, cache[ASKED] + 1
    while slots[2 * slot] and slots[2 * slot] != key:
        slot = (slot + 1) & mask
    if slots[2 * slot] and (not with_menu or entries[slots[2 * slot + 1] + _LENGTH] >= 0):
        return slots[2 * slot + 1]
    if 2 * cache[FILLED] > mask or cache[USED] + _MENU + 2 * variables > cache[ROOM]:
        for at in range(2 * cache[SLOTS]):
            slots[at] = 0
        cache[FILLED], cache[USED], slot = 0, 0, key & mask
    wanted[0] = passed = 0
    for other in range(variables if with_menu and count < facts[MOST_PARENTS] else 0):
        if passed < count and family[PARENTS + passed] == other:
            passed += 1
        elif rules[node * variables + other] == FREE:
            wanted[0] += 1
            wanted[wanted[0]] = other
    run(scorer)
    place, penalty, length, losses = cache[USED], from_bits(facts[EDGE_PENALTY]), 0, 0
    menu = offset(entries, place + _MENU)
    for each in range(1, 1 + wanted[0]):
        gain, at = out[each] - out[0] - penalty, length
        if gain > 0 or losses < _LOSSES_KEPT:
            length, losses = length + 1, losses + (not gain > 0)
        elif gain > menu[2 * length - 1]:
            at -= 1
        else:
            continue
        while at and menu[2 * at - 1] < gain:
            menu[2 * at], menu[2 * at + 1] = menu[2 * at - 2], menu[2 * at - 1]
            at -= 1
        menu[2 * at], menu[2 * at + 1] = wanted[each], gain
    entries[place + _SCORE], entries[place + _LENGTH] = out[0] - penalty * count, length if with_menu else -1
    slots[2 * slot], slots[2 * slot + 1] = key, place
    cache[FILLED], cache[USED], cache[SCORED] = cache[FILLED] + 1, place + _MENU + 2 * length, cache[SCORED] + 1
    return place


@Kernel
def climb(
    graph: Rows,
    best: Rows,
    width: int,
    family: Rows,
    menus: Ints,
    scores: Ints,
    entries: Floats,
    rules: Bytes,
    tags: Ints,
    recent: Ints,
    state: Floats,
    scratch: Rows,
    facts: Ints,
) -> int:
    """Take a few best additions, removals or reversals of an edge, and return whether there are more to take.

    `state` is the patience, steps taken, steps since `best`, and its score. No step
    returns to one of the last `patience` graphs, whose tags are in `recent`.
    """
    variables, tolerance, patience = facts[VARIABLES], from_bits(facts[TOLERANCE]), int(state[0])
    for _ in range(64):
        step, total = int(state[1]), 0.0
        here, top, child, parent, move = recent[step % (patience + 1)], -math.inf, -1, -1, 0
        for node in range(variables):
            own = offset(graph, node * width)
            assign(family, own)
            entry = offset(entries, run(menus))
            score = entry[_SCORE]
            total += score
            for at in range(int(entry[_LENGTH])):
                other, gain = int(entry[_MENU + 2 * at]), entry[_MENU + 2 * at + 1]
                if gain <= top + tolerance:
                    break
                there = here ^ _edge_tag(tags, variables, other, node)
                if not _among(there, recent, patience) and not _reaches(graph, width, node, other, scratch, variables):
                    top, child, parent, move = gain, node, other, 1
            for at in range(PARENTS, PARENTS + own[COUNT]):
                other = own[at]
                if rules[node * variables + other] == REQUIRED:
                    continue
                assign(family, own)
                drop_parent(family, other)
                gain, there = entries[run(scores) + _SCORE] - score, here ^ _edge_tag(tags, variables, other, node)
                if gain > top + tolerance and not _among(there, recent, patience):
                    top, child, parent, move = gain, node, other, -1
                assign(family, offset(graph, other * width))
                gain += _gain_of(offset(entries, run(menus)), node)
                there ^= _edge_tag(tags, variables, node, other)
                if gain > top + tolerance and not _among(there, recent, patience):
                    drop_parent(own, other)
                    if not _reaches(graph, width, other, node, scratch, variables):
                        top, child, parent, move = gain, node, other, 0
                    add_parent(own, other)
        state[1], state[2] = step + 1, state[2] + 1
        if total > state[3] + tolerance:  # not the sum of gains, whose rounding could go up for ever
            state[2], state[3] = 0, total
            copy(best, graph, variables * width)
        if child < 0 or state[2] > patience:
            return 0
        here ^= _edge_tag(tags, variables, parent, child)
        if move <= 0:
            drop_parent(offset(graph, child * width), parent)
        if move == 0:
            child, parent = parent, child
            here ^= _edge_tag(tags, variables, parent, child)
        if move >= 0:
            add_parent(offset(graph, child * width), parent)
        recent[(step + 1) % (patience + 1)] = here
    return 1


@Kernel
def choose_parents(
    family: Rows,
    job: Ints,
    ranks: Ints,
    required: Rows,
    width: int,
    menus: Ints,
    scores: Ints,
    entries: Floats,
    rules: Bytes,
    consulted: Bytes,
    result: Floats,
    facts: Ints,
) -> None:
    """Grow, then shrink, the parents of node `job[0]` among those of lower rank, and put the score in `result`.

    Row `job[1]` of `consulted` marks the variables whose rank was read: moving any other changes nothing.
    """
    node, variables, tolerance = job[0], facts[VARIABLES], from_bits(facts[TOLERANCE])
    marks, chosen, score = offset(consulted, job[1] * variables), 0, 0.0
    for other in range(variables):
        marks[other] = 0
    assign(family, offset(required, node * width))
    while chosen >= 0:
        entry = offset(entries, run(menus))
        score, chosen = entry[_SCORE], -1
        for at in range(int(entry[_LENGTH])):
            if entry[_MENU + 2 * at + 1] <= tolerance:
                break
            other = int(entry[_MENU + 2 * at])
            marks[other] = 1
            if ranks[other] < ranks[node]:
                chosen = other
                add_parent(family, other)
                break
    chosen = 0
    while chosen >= 0:
        chosen = -1
        for at in range(PARENTS, PARENTS + family[COUNT]):
            other = family[at]
            if rules[node * variables + other] != REQUIRED:
                drop_parent(family, other)
                without = entries[run(scores) + _SCORE]
                add_parent(family, other)
                if without > score + tolerance:
                    score, chosen = without, other
        if chosen >= 0:
            drop_parent(family, chosen)
    result[0] = score


@Kernel
def move_to_best_place(
    order: Ints,
    ranks: Ints,
    graph: Rows,
    width: int,
    totals: Floats,
    family: Rows,
    job: Ints,
    chooser: Ints,
    consulted: Bytes,
    rules: Bytes,
    facts: Ints,
    movers: Ints,
    count: int,
) -> int:
    """Move each of `movers` to its best place in the order, and return how many moved.

    Ranks are twice the places, so that an odd rank lies between two variables. `graph` and `totals` hold
    each node's parents and score in the present order; the chooser's result is the last of `totals`.
    A mover of -1 fills them in for a new order.
    """
    variables, tolerance, moved = facts[VARIABLES], from_bits(facts[TOLERANCE]), 0
    for turn in range(count):
        node, low, high = movers[turn], 0, variables - 1
        if node >= 0:
            home = ranks[node] >> 1
            place, top = home, 0.0
            for way in (-1, 1):
                others, own, row, at = 0.0, totals[node], node, home + way
                while 0 <= at < variables:
                    other = order[at]
                    if rules[node * variables + other] == REQUIRED or rules[other * variables + node] == REQUIRED:
                        break
                    ranks[node] = 2 * at + way
                    if consulted[other * variables + node]:
                        others += _choose(chooser, job, other, variables, totals, variables) - totals[other]
                    if consulted[row * variables + other]:
                        row = variables + 1
                        own = _choose(chooser, job, node, row, totals, variables)
                    if others + own - totals[node] > top + tolerance:
                        place, top = at, others + own - totals[node]
                    at += way
            way = 1 if place > home else -1
            for at in range(home, place, way):
                order[at] = order[at + way]
            order[place], low, high = node, min(home, place), max(home, place)
            moved += place != home
        for at in range(low, high + 1):
            ranks[order[at]] = 2 * at
        for at in range(low, high + 1 if node < 0 or low < high else low):
            other = order[at]
            if node < 0 or other == node or consulted[other * variables + node]:
                totals[other] = _choose(chooser, job, other, other, totals, variables)
                assign(offset(graph, other * width), family)
    return moved


@scalar
def _choose(chooser: Any, job: Any, node: int, row: int, totals: Any, variables: int) -> float:
    job[0], job[1] = node, row
    run(chooser)
    return totals[variables]


@scalar
def _edge_tag(tags: Any, variables: int, parent: int, child: int) -> int:
    return wrapping_product(tags[parent], tags[variables + child])


@scalar
def _among(tag: int, recent: Any, patience: int) -> bool:
    found = 0
    for at in range(patience + 1):
        found += recent[at] == tag
    return found > 0


@scalar
def _gain_of(entry: Any, parent: int) -> float:
    for at in range(int(entry[_LENGTH])):
        if entry[_MENU + 2 * at] == parent:
            return entry[_MENU + 2 * at + 1]
    return -math.inf


@scalar
def _reaches(graph: Any, width: int, source: int, end: int, scratch: Any, variables: int) -> bool:
    """Whether a directed path leads from `source` to `end`. The first half of `scratch` is left as zeros."""
    queue, done, length, found = offset(scratch, variables), 0, 1, False
    queue[0] = end
    while done < length and not found:
        own = offset(graph, queue[done] * width)
        done += 1
        for at in range(PARENTS, PARENTS + own[COUNT]):
            found |= own[at] == source
            if not scratch[own[at]]:
                scratch[own[at]], queue[length] = 1, own[at]
                length += 1
    for at in range(length):
        scratch[queue[at]] = 0
    return found
