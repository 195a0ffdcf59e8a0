"""Equivalence classes: which of a graph's edges the data can direct."""

import heapq
from collections.abc import Container, Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations, product

import numpy as np

from ..kernels.discovery.families import FORBIDDEN

__all__ = ["Pair", "Pattern", "kinds_of", "reachable"]

Pair = tuple[int, int]


@dataclass
class Pattern:
    """A graph in which some edges have no direction."""

    parents: list[set[int]]
    children: list[set[int]]
    neighbours: list[set[int]]

    @staticmethod
    def of(nodes: int, directed: Iterable[Pair], undirected: Iterable[Pair] = ()) -> "Pattern":
        pattern = Pattern(*([set[int]() for _ in range(nodes)] for _ in range(3)))
        for a, b in undirected:
            pattern.neighbours[a].add(b)
            pattern.neighbours[b].add(a)
        for a, b in directed:
            pattern.direct(a, b)
        return pattern

    @staticmethod
    def class_of(
        edges: Sequence[Pair], kinds: Sequence[Hashable], rules: np.ndarray, doubted: Container[Pair] = ()
    ) -> "Pattern":
        """The interventional equivalence class of a DAG (Hauser and Bühlmann, 2012).

        An edge keeps its direction if it is part of a collider, if the experiments treated its ends
        differently and it is not `doubted`, if the rules forbid the other way, or if Meek's rules then force it.

        >>> free = np.ones((3, 3))
        >>> Pattern.class_of([(0, 1), (1, 2)], "aaa", free).undirected
        [(0, 1), (1, 2)]
        >>> Pattern.class_of([(0, 1), (1, 2)], "baa", free).directed
        [(0, 1), (1, 2)]
        """
        dag, pattern = Pattern.of(len(kinds), edges), Pattern.of(len(kinds), (), edges)
        for a, b in edges:
            collider = len(dag.parents[b] - dag.parents[a] - dag.children[a]) > 1
            if collider or (kinds[a] != kinds[b] and (a, b) not in doubted) or rules[a, b] == FORBIDDEN:
                pattern.direct(a, b)
        pattern.close(range(len(kinds)))
        return pattern

    @property
    def directed(self) -> list[Pair]:
        return [(a, b) for a, children in enumerate(self.children) for b in sorted(children)]

    @property
    def undirected(self) -> list[Pair]:
        return [(a, b) for a, neighbours in enumerate(self.neighbours) for b in sorted(neighbours) if a < b]

    def copy(self, nodes: Iterable[int]) -> "Pattern":
        """One in which the edges among `nodes` may be changed."""
        sides = self.parents.copy(), self.children.copy(), self.neighbours.copy()
        for node, side in product(nodes, sides):
            side[node] = side[node].copy()
        return Pattern(*sides)

    def direct(self, a: int, b: int) -> None:
        self.neighbours[a].discard(b)
        self.neighbours[b].discard(a)
        self.children[a].add(b)
        self.parents[b].add(a)

    def adjacent(self, a: int, b: int) -> bool:
        return b in self.neighbours[a] or b in self.children[a] or b in self.parents[a]

    def reaches(self, source: int, end: int) -> bool:
        return end in reachable(self.children, source)

    def close(self, changed: Iterable[int]) -> None:
        """Direct each edge whose other direction would make a cycle or a new collider (Meek, 1995)."""
        waiting = {each for node in changed for each in (node, *self.neighbours[node])}
        while waiting:
            node = waiting.pop()
            for other in sorted(self.neighbours[node]):
                for a, b in (node, other), (other, node):
                    if b in self.neighbours[a] and self._forced(a, b):
                        self.direct(a, b)
                        waiting |= {a, b} | self.neighbours[a] | self.neighbours[b]

    def member(self) -> list[Pair]:
        """A DAG with these edges and, if there is one, no new collider (Dor and Tarsi, 1992)."""
        remaining = set(range(len(self.parents)))
        left, edges = self.copy(remaining), self.directed
        waiting = sorted(remaining)
        while remaining:
            if waiting:
                node = heapq.heappop(waiting)
                if node not in remaining or not left._can_be_last(node):
                    continue
            else:
                node = min(each for each in remaining if not left.children[each])
            remaining.remove(node)
            edges += [(other, node) for other in left.neighbours[node]]
            for other in left.neighbours[node] | left.parents[node]:
                left.neighbours[other].discard(node)
                left.children[other].discard(node)
                heapq.heappush(waiting, other)
        return sorted(edges)

    def _forced(self, a: int, b: int) -> bool:
        if any(not self.adjacent(c, b) for c in self.parents[a]) or self.children[a] & self.parents[b]:
            return True
        between = self.neighbours[a] & self.parents[b]
        return any(not self.adjacent(c, d) for c, d in combinations(between, 2)) or any(
            not self.adjacent(c, b) for d in between for c in self.parents[d] & self.neighbours[a]
        )

    def _can_be_last(self, node: int) -> bool:
        around = self.neighbours[node] | self.parents[node]
        return not self.children[node] and all(
            self.adjacent(a, b) for a in self.neighbours[node] for b in around if a != b
        )


def reachable(links: Sequence[set[int]], node: int) -> set[int]:
    """A node, and all that its links lead to."""
    found, frontier = {node}, {node}
    while frontier := set().union(*(links[each] for each in frontier)) - found:
        found |= frontier
    return found


def kinds_of(regimes: np.ndarray, hits: Iterable[Pair]) -> list[int]:
    """A number for each variable, equal for two only if no experiment tells them apart.

    That is so if they have the same regimes, and `hits` joins them to the same intervention nodes.
    """
    sources: list[list[int]] = [[] for _ in regimes]
    for node, variable in sorted(hits):
        sources[variable].append(node)
    numbers: dict[Hashable, int] = {}
    kinds = []
    for row, nodes in zip(regimes.tolist(), sources, strict=True):
        renamed = {-1: -1}  # only the partition matters, not which of its parts was left alone
        partition = tuple(renamed.setdefault(regime, len(renamed)) for regime in row)
        kinds.append(numbers.setdefault((partition, *nodes), len(numbers)))
    return kinds
