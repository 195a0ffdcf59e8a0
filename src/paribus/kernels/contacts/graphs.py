"""Random networks, as edges written `lesser << 32 | greater`. `order` lists the people by key."""

import math

from ..compile.jit import Floats, Ints, Kernel, scalar
from ..maths.elementary import log_of_normal
from ..maths.noise import uniform_pair

_MOST_TRIES = 200  # to rewire an edge, where nearly everyone is a contact already


@Kernel
def join_at_random(
    edges: Ints, room: int, order: Ints, people: int, base: int, chance: Floats, replicate: int, stream: int
) -> int:
    """Join each pair with one `chance`, by geometric skips. Return the number of edges; write those that fit."""
    found = 0
    scale = 1 / math.log1p(-chance[0])
    for rank in range(people - 1):
        other, draws, spare = float(rank), 0, 0.0
        while True:
            u = spare
            if not draws & 1:
                u, spare = uniform_pair(rank, draws >> 1, replicate, stream)
            other += 1 + math.floor(min(log_of_normal(u) * scale, 2.0**40))
            draws += 1
            if other >= people:
                break
            if found < room:
                edges[found] = _edge(base + order[rank], base + order[int(other)])
            found += 1
    return found


@Kernel
def rewire_ring(
    edges: Ints, order: Ints, people: int, base: int, reach: int, chance: Floats, replicate: int, stream: int
) -> None:
    """Watts and Strogatz (1998): join each to the next `reach`, and by `chance` move the far end to a stranger."""
    for slot in range(people * reach):
        edges[slot] = (slot // reach + slot % reach + 1) % people
    for slot in range(people * reach):
        rank = slot // reach
        for attempt in range(_MOST_TRIES):
            coin, place = uniform_pair(slot, attempt, replicate, stream)
            other = int(place * people)
            if attempt == 0 and coin >= chance[0]:
                break
            known = other == rank
            for k in range(reach):
                known |= (edges[rank * reach + k] == other) | (edges[other * reach + k] == rank)
            if not known:
                edges[slot] = other
                break
    for slot in range(people * reach):
        edges[slot] = _edge(base + order[slot // reach], base + order[edges[slot]])


@Kernel
def attach_by_degree(edges: Ints, order: Ints, people: int, base: int, links: int, replicate: int, stream: int) -> None:
    """Barabasi and Albert (1999): after a clique, each joins `links` others, chosen in proportion to degree."""
    found = 0
    for rank in range(people):
        earlier, attempt = found, 0
        while found - earlier < min(rank, links):
            other = found - earlier
            if rank > links:
                end = int(uniform_pair(rank, attempt, replicate, stream)[0] * 2 * earlier)
                other = edges[end >> 1] >> 32 * (end & 1) & 0xFFFFFFFF
            known, attempt = False, attempt + 1
            for k in range(earlier, found):
                known |= edges[k] >> 32 == other
            if not known:
                edges[found], found = other << 32 | rank, found + 1
    for k in range(found):
        edges[k] = _edge(base + order[edges[k] >> 32], base + order[edges[k] & 0xFFFFFFFF])


@scalar
def _edge(a: int, b: int) -> int:
    return min(a, b) << 32 | max(a, b)
