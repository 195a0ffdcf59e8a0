"""Choosing one candidate: of least score and, among those, in proportion to weight.

Each person has a random *place* from 0 to 1, and each chooser a random *word*, so no choice depends on rows.

Listed contacts race, each with an exponential time from the word and their place. A group's candidates are the leaves
of a tree that splits on the bits of their places, and a chooser walks down it, with a fresh uniform for each bit. A
change of one candidate then moves only the odds on the way to their leaf.

A tree's node has four `links` and two `sums`: its least score, and the weight of those who have it. Leaves come first,
and then each node after those below it.
"""

import math

from ..compile.jit import Floats, Ints, Kernel, Rows, scalar
from ..maths.hashing import keyed, unit
from ..simd.machine import offset, prefetch, to_bits
from ..tape.control import TILE, bits_between, is_set, list_ones, tile_of_ints
from .pairs import extent

LEFT, RIGHT, PARENT, BIT, LINKS = range(5)  # a leaf has its row on the `LEFT`, and no `RIGHT`
# A chooser's turn. Their candidates are listed from `FIRST` to `END`; or `END` is -1, and `FIRST` a tree's root.
WORD, FIRST, END, LINE, BARRED, CHOSEN, TURN = range(7)
NOBODY, UNKNOWN = -1, -math.inf  # the row that is chosen; and the score that stands for a missing one

_BITS = 64  # more than a place has
_AT_ONCE, _AHEAD = 64, 16


@Kernel
def list_marked(rows: Ints, mask: Ints, words: int) -> None:
    """`rows` has four cells to spare."""
    found = 0
    for word in range(words):
        if mask[word]:
            found += list_ones(offset(rows, found), mask[word], word << 6)


@Kernel
def count_contacts(
    ends: Ints, choosers: Ints, count: int, starts: Rows, contacts: Rows, size: int, group: Rows, grouped: int
) -> None:
    """Where each chooser's contacts would end, in a list of them all."""
    total = 0
    for i in range(count):
        _, first, end = extent(choosers[i], starts, size, group, grouped)
        total += max(end - first - grouped, 0)
        ends[i] = total


@Kernel
def list_contacts(
    listed: Rows, choosers: Ints, count: int, starts: Rows, contacts: Rows, size: int, group: Rows, grouped: int
) -> None:
    """In the order of a loop over pairs."""
    total = 0
    for i in range(count):
        base, first, end = extent(choosers[i], starts, size, group, grouped)
        for at in range(first, end):
            if not grouped or contacts[at] != choosers[i]:
                listed[total] = base + contacts[at]
                total += 1


@Kernel
def list_candidates(
    rows: Rows, roots: Rows, asked: Ints, choosers: Ints, weightless: Ints, group: Rows, size: int
) -> int:
    """List those with some weight in the choosers' groups, and return their number. Those groups get no root yet."""
    listed, words, found = tile_of_ints(), (size + 63) >> 6, 0
    for word in range(words):
        asked[word] = 0
    for word in range(words):
        for i in range(list_ones(listed, choosers[word], word << 6) if choosers[word] else 0):
            each = group[listed[i]]
            if each >= 0:
                asked[each >> 6] |= 1 << (each & 63)
                roots[each], found = -1, 1
    word, found = 0 if found else words, 0
    while word < words:
        count = 0
        while word < words and count <= TILE - 64:
            count += list_ones(offset(listed, count), ~weightless[word] & bits_between(word, 0, size), word << 6)
            word += 1
        for i in range(count):
            each, rows[found] = group[listed[i]], listed[i]
            found += (each >= 0) & is_set(asked, max(each, 0))
    return found


@Kernel
def plant(links: Rows, roots: Rows, rows: Rows, count: int, group: Rows, places: Floats) -> int:
    """Join rows, in order of group and place, into a tree for each group, and return the number of nodes."""
    lefts, bits, waiting, nodes = tile_of_ints(), tile_of_ints(), 0, count  # the left sides that have no right yet
    for leaf in range(count):
        row, following, ahead = rows[leaf], rows[min(leaf + 1, count - 1)], rows[min(leaf + _AHEAD, count - 1)]
        prefetch(places, ahead)
        prefetch(group, ahead)
        links[LINKS * leaf + LEFT], links[LINKS * leaf + RIGHT], last = row, -1, leaf
        goes_on = leaf + 1 < count and group[following] == group[row]
        bit = _highest_bit(_whole(places[row]) ^ _whole(places[following])) if goes_on else _BITS
        while waiting and bits[waiting - 1] <= bit:
            waiting, node = waiting - 1, offset(links, LINKS * nodes)
            node[LEFT], node[RIGHT], node[BIT] = lefts[waiting], last, bits[waiting]
            links[LINKS * lefts[waiting] + PARENT] = links[LINKS * last + PARENT] = nodes
            last, nodes = nodes, nodes + 1
        if goes_on:
            lefts[waiting], bits[waiting], waiting = last, bit, waiting + 1
        else:
            links[LINKS * last + PARENT], roots[group[row]] = -1, last
    return nodes


@Kernel
def weigh(sums: Floats, links: Rows, leaves: int, nodes: int, scores: Floats, scored: int, weights: Floats) -> None:
    """From the leaves' scores, which are 0 unless they are `scored`, and their weights."""
    for leaf in range(leaves):
        score = scores[leaf] if scored else 0.0
        sums[2 * leaf], sums[2 * leaf + 1] = score if weights[leaf] > 0 else math.inf, weights[leaf]
    for node in range(leaves, nodes):
        _add_up(links, sums, node)


@Kernel
def race_all(turns: Ints, count: int, listed: Rows, scores: Floats, weights: Floats, places: Floats) -> None:
    """The choices among listed contacts, of choosers who do not compete."""
    for i in range(count):
        turn = offset(turns, TURN * i)
        turn[CHOSEN] = _race(turn, listed, scores, weights, places, places, False)


@Kernel
def walk_all(turns: Ints, count: int, links: Rows, sums: Floats) -> None:
    """Leave each chooser at a leaf, as `CHOSEN`. Some walk side by side, so that their cache misses overlap."""
    lanes, nodes = tile_of_ints(), tile_of_ints()
    for first in range(0, count, _AT_ONCE):
        own, walking = offset(turns, TURN * first), 0
        for lane in range(min(_AT_ONCE, count - first)):
            lanes[walking], nodes[walking] = lane, own[TURN * lane + FIRST]
            own[TURN * lane + CHOSEN] = NOBODY
            walking += nodes[walking] >= 0
        while walking:
            kept = 0
            for i in range(walking):
                lane, node = lanes[i], nodes[i]
                lanes[kept], nodes[kept] = lane, node
                own[TURN * lane + CHOSEN], right = node, links[LINKS * node + RIGHT]
                prefetch(sums, 2 * links[LINKS * node + LEFT] * (right >= 0))
                prefetch(sums, 2 * right)
                kept += right >= 0
            walking = kept
            for i in range(walking):
                nodes[i] = _below(links, sums, nodes[i], own[TURN * lanes[i] + WORD], 0)
                prefetch(links, LINKS * nodes[i])


@Kernel
def name_leaves(turns: Ints, count: int, links: Rows, sums: Floats) -> None:
    """After `walk_all`, put each leaf's row in its place."""
    for i in range(count):
        turn = offset(turns, TURN * i)
        turn[CHOSEN] = _row_at(turn, links, sums, turn[CHOSEN])


@Kernel
def take_turns(
    turns: Ints,
    count: int,
    listed: Rows,
    scores: Floats,
    weights: Floats,
    places: Floats,
    links: Rows,
    sums: Floats,
    bases: Ints,
    leaves: Rows,
    rooms: Floats,
    lines: int,
    rows: int,
) -> None:
    """Each choice takes room from its row, which leaves the trees once it is full.

    Each line has its own nodes, from its place in `bases`, and for every row a leaf (or -1) and some room.
    """
    for i in range(count):
        turn = offset(turns, TURN * i)
        if turn[END] >= 0:
            chosen = _race(turn, listed, scores, weights, places, offset(rooms, rows * turn[LINE]), True)
        else:
            own_links, own_sums = offset(links, LINKS * bases[turn[LINE]]), offset(sums, 2 * bases[turn[LINE]])
            chosen = _row_at(turn, own_links, own_sums, _walk(own_links, own_sums, turn[FIRST], turn[WORD], 0))
        turn[CHOSEN] = chosen
        for line in range(lines if chosen >= 0 else 0):
            cell = rows * line + chosen
            rooms[cell] -= 1
            if rooms[cell] == 0 and leaves[cell] >= 0:
                _set(offset(links, LINKS * bases[line]), offset(sums, 2 * bases[line]), leaves[cell], math.inf, 0.0)


@scalar
def _race(
    turn: Ints, listed: Rows, scores: Floats, weights: Floats, places: Floats, rooms: Floats, limited: bool
) -> int:
    """Someone who is met twice runs twice."""
    chosen, least, soonest, meeting = NOBODY, math.inf, math.inf, 0
    for at in range(turn[FIRST], turn[END]):
        row = listed[at]
        meeting = meeting + 1 if at > turn[FIRST] and row == listed[at - 1] else 0
        if weights[at] == 0 or scores[at] > least or (limited and rooms[row] < 1):
            continue
        if scores[at] < least:
            chosen, least, soonest = row, scores[at], math.inf
        u = unit(keyed(turn[WORD], _whole(places[row]) | meeting << 52))
        time = -math.log(u) / weights[at] if 1 - u < soonest * weights[at] else math.inf  # most are spared the log
        if time < soonest:
            chosen, soonest = row, time
    return NOBODY if least == UNKNOWN else chosen


@scalar
def _row_at(turn: Ints, links: Rows, sums: Floats, leaf: int) -> int:
    """A chooser who has come to themselves walks again, with other noise, in the tree without them."""
    if leaf >= 0 and links[LINKS * leaf + LEFT] == turn[BARRED]:
        own, score, weight = leaf, sums[2 * leaf], sums[2 * leaf + 1]
        _set(links, sums, own, math.inf, 0.0)
        leaf = _walk(links, sums, turn[FIRST], turn[WORD], _BITS)
        _set(links, sums, own, score, weight)
        if leaf == own:
            return NOBODY
    return links[LINKS * leaf + LEFT] if leaf >= 0 and UNKNOWN < sums[2 * leaf] < math.inf else NOBODY


@scalar
def _walk(links: Rows, sums: Floats, node: int, word: int, attempt: int) -> int:
    while node >= 0 and links[LINKS * node + RIGHT] >= 0:
        node = _below(links, sums, node, word, attempt)
    return node


@scalar
def _below(links: Rows, sums: Floats, node: int, word: int, attempt: int) -> int:
    own = offset(links, LINKS * node)
    left, right = offset(sums, 2 * own[LEFT]), offset(sums, 2 * own[RIGHT])
    u = unit(keyed(word, attempt + own[BIT]))
    goes_left = (left[0] < right[0]) | ((left[0] == right[0]) & (u * (left[1] + right[1]) < left[1]))
    return int(own[RIGHT - goes_left])


@scalar
def _set(links: Rows, sums: Floats, leaf: int, score: float, weight: float) -> None:
    sums[2 * leaf], sums[2 * leaf + 1] = score, weight
    node = links[LINKS * leaf + PARENT]
    while node >= 0:
        _add_up(links, sums, node)
        node = links[LINKS * node + PARENT]


@scalar
def _add_up(links: Rows, sums: Floats, node: int) -> None:
    left, right = offset(sums, 2 * links[LINKS * node + LEFT]), offset(sums, 2 * links[LINKS * node + RIGHT])
    least = min(left[0], right[0])
    sums[2 * node] = least
    sums[2 * node + 1] = (left[1] if left[0] == least else 0.0) + (right[1] if right[0] == least else 0.0)


@scalar
def _whole(place: float) -> int:
    return int(place * 2.0**52)


@scalar
def _highest_bit(word: int) -> int:
    return (to_bits(float(word | 1)) >> 52) - 1023
