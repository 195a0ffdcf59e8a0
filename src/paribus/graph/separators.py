"""Minimal d-separating sets, one at a time.

They are the minimal vertex separators of the moral graph of the ancestors (Tian, Paz and Pearl 1998), which
Takata's (2010) method lists with polynomial delay. The moral graph is never built: a search moves from a node
to each family that it is in, so that it stays linear in the edges.
"""

from collections.abc import Iterator, Set
from itertools import chain

from .links import Links

__all__ = ["MoralGraph", "minimal_separators"]


class MoralGraph:
    """That of the ancestors of `nodes` and `given`, without `given`."""

    def __init__(self, links: Links, nodes: Set[str], given: Set[str]) -> None:
        self.links, self.given, self.nodes = links, given, links.ancestors(nodes | given)

    def spread(self, side: set[str], frontier: Set[str], walls: Set[str], until_all: bool = False) -> set[str]:
        """Grow `side` from its `frontier` as far as the walls, or `until_all` are met. Returns those that it met."""
        children, parents = self.links.children.__getitem__, self.links.parents.__getitem__
        met, families = set[str](), set[str]()
        while frontier and not (until_all and len(met) == len(walls)):
            heads = self.nodes.intersection(chain(frontier, *map(children, frontier))) - families
            families |= heads
            reached = heads.union(*map(parents, heads)) - side - self.given
            met |= reached & walls
            frontier = reached - walls
            side |= frontier
        return met


def minimal_separators(
    links: Links, xs: Set[str], ys: Set[str], allowed: Set[str], given: Set[str]
) -> Iterator[set[str]]:
    """Each minimal subset of `allowed` that, with `given`, d-separates `xs` from `ys`. The first lies nearest `xs`."""
    graph = MoralGraph(links, xs | ys, given)
    candidates = (graph.nodes & allowed) - xs - ys - given
    # An entry is a side, its separator, the nodes that must stay in that, and those that it may yet give up.
    stack: list[tuple[set[str], set[str], set[str], list[Set[str]]]] = [(set(), set(), set(), [xs])]
    while stack:
        side, border, kept, choices = stack[-1]
        if not choices:
            stack.pop()
            continue
        near = side.union(added := choices.pop())
        walls = graph.spread(near, added, candidates) | (border - added)
        if near.isdisjoint(ys) and kept <= (separator := graph.spread(set(ys), ys, walls, until_all=True)):
            yield set(separator)
            near |= walls - separator
            graph.spread(near, walls - separator, separator)
            stack.append((near, separator, set(kept), [{each} for each in sorted(separator - kept, reverse=True)]))
        kept |= added  # each later choice keeps those before it
