"""Hill climbing, tabu search, and search over orders."""

import heapq
from collections.abc import Callable
from functools import cache

import numpy as np

from ..kernels.discovery import local_search
from ..kernels.discovery.families import COUNT, FREE, MOST_PARENTS, NODE, PARENTS, REQUIRED, run_callee
from .classes import reachable
from .scores import Scorer, callee_of

__all__ = ["Search", "graph_of", "parents_of"]

_MOST_SLOTS, _MOST_NUMBERS = 2**21, 2**24  # a cache of at most 170 MB
_MOVERS_PER_CALL = 16
_PARENTS_OF_A_RANDOM_START = 2
_COST_OF_ASKING = 30


class Search:
    """Searches of one sample, which share a cache of scores. A graph is a row for each node's family.

    `pause` is called between short stretches of work, and may raise to stop it.
    """

    def __init__(self, scorer: Scorer, rules: np.ndarray, pause: Callable[[], None]) -> None:
        self._scorer, self._rules, self._pause = scorer, rules, pause
        nodes, self.tolerance = scorer.variables, scorer.tolerance
        self.required = graph_of(rules == REQUIRED, int(scorer.facts[MOST_PARENTS]))
        slots = min(_MOST_SLOTS, 1 << min((512 * nodes**2).bit_length(), nodes + 1 + nodes.bit_length()))
        self._entries = np.empty(min(_MOST_NUMBERS, 32 * slots))
        self._cache = np.zeros(local_search.HEADER + 2 * slots, np.int64)
        self._cache[[local_search.SLOTS, local_search.ROOM]] = slots, len(self._entries)
        buffers = self._cache, self._entries, scorer.family, scorer.wanted, scorer.out, scorer.callee, rules
        self._scores, self._menus = (
            scorer.bind(local_search.look_up, *buffers, _tags(nodes), scorer.facts, menu) for menu in (False, True)
        )

    def climbed(self, start: np.ndarray, patience: int) -> np.ndarray:
        """The best graph on a climb that ends after `patience` steps without a better one."""
        graph, best, scorer = start.copy(), start.copy(), self._scorer
        recent, state = np.zeros(patience + 1, np.int64), np.array([patience, 0, 0, -np.inf])
        lookups = scorer.family, self._menus, self._scores, self._entries, self._rules, _tags(len(graph))
        scratch = np.zeros(2 * len(graph) + 1, np.int32)
        while local_search.climb(graph, best, graph.shape[1], *lookups, recent, state, scratch, scorer.facts):
            self._pause()
        return best

    def ordered(self, order: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Best order score search (Andrews and others, 2023): move each node to its best place, until none moves."""
        scorer, nodes, graph, width = self._scorer, len(order), self.required.copy(), self.required.shape[1]
        ranks, job, totals = np.zeros(nodes, np.int64), np.zeros(2, np.int64), np.zeros(nodes + 1)
        consulted = np.zeros((nodes + 2, nodes), np.int8)
        lookups = self._menus, self._scores, self._entries, self._rules, consulted, totals[nodes:], scorer.facts
        chooser = callee_of(local_search.choose_parents, scorer.family, job, ranks, self.required, width, *lookups)
        state = order, ranks, graph, width, totals, scorer.family, job, chooser, consulted, self._rules, scorer.facts

        def move(movers: np.ndarray) -> int:
            self._pause()
            return local_search.move_to_best_place(*state, movers, len(movers))

        move(np.array([-1]))
        while True:
            movers, before = rng.permutation(nodes), totals[:nodes].sum()
            for first in range(0, nodes, _MOVERS_PER_CALL):
                move(movers[first : first + _MOVERS_PER_CALL])
            if totals[:nodes].sum() <= before + self.tolerance:
                return graph

    def shaken(self, graph: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """An order that suits a graph, but for half of its edges, which it turns round."""
        ranks = np.argsort(order_of(graph, rng.random(len(graph)))).astype(float)
        edges = [(parent, child) for child, parents in enumerate(parents_of(graph)) for parent in parents]
        for at in rng.permutation(len(edges))[: 1 + len(edges) // 2]:
            (parent, child), step = edges[at], rng.uniform(-1, 1)
            ranks[parent if step > 0 else child] = ranks[child if step > 0 else parent] + step
        return order_of(self.required, ranks)

    def crossed(self, graph: np.ndarray, other: np.ndarray) -> np.ndarray:
        """The better of two graphs, improved by the other in each separate part where they differ."""
        if self.total(other) > self.total(graph) + self.tolerance:
            graph, other = other, graph
        ours, theirs, links = parents_of(graph), parents_of(other), [set[int]() for _ in graph]
        for child in range(len(graph)):
            for parent in set(ours[child]) ^ set(theirs[child]):
                links[child].add(parent)
                links[parent].add(child)
        left = {node for node, linked in enumerate(links) if linked}
        while left:
            part = sorted(reachable(links, min(left)))
            left.difference_update(part)
            if self.total(other[part]) > self.total(graph[part]) + self.tolerance:
                mixed = graph.copy()
                mixed[part] = other[part]
                graph = mixed if len(order_of(mixed, np.zeros(len(graph)))) == len(graph) else graph
        return graph

    def total(self, families: np.ndarray) -> float:
        """The score of a graph, or of some of its rows, less the penalty for their edges."""
        total = 0.0
        for family in families:
            self._scorer.family[: len(family)] = family
            total += self._entries[run_callee(self._scores)]
        return total

    def work(self, cost_of_scoring: float) -> float:
        """The rough nanoseconds spent so far, counted in a way that no machine or clock affects."""
        return float(self._cache[[local_search.ASKED, local_search.SCORED]] @ (_COST_OF_ASKING, cost_of_scoring))

    def random_order(self, rng: np.random.Generator) -> np.ndarray:
        """An order that keeps to the required edges, and puts those with fewer possible parents first."""
        return order_of(self.required, np.count_nonzero(self._rules, axis=1) + rng.random(len(self._rules)))

    def random_graph(self, rng: np.random.Generator) -> np.ndarray:
        order, graph = self.random_order(rng), self.required.copy()
        ranks, most = np.argsort(order), graph.shape[1] - PARENTS
        chance = min(0.5, 2 * _PARENTS_OF_A_RANDOM_START / len(order))
        drawn = (self._rules == FREE) & (ranks < ranks[:, None]) & (rng.random(self._rules.shape) < chance)
        drawn &= drawn.cumsum(1) + graph[:, [COUNT]] <= most
        return graph_of(drawn | (self._rules == REQUIRED), most)


def graph_of(parents: np.ndarray, most: int) -> np.ndarray:
    """A graph, from a true or false for each child and parent."""
    graph = np.zeros((len(parents), PARENTS + most), np.int32)
    graph[:, NODE], graph[:, COUNT] = np.arange(len(parents)), parents.sum(1)
    graph[:, PARENTS:][np.arange(most) < graph[:, [COUNT]]] = np.nonzero(parents)[1]
    return graph


def parents_of(graph: np.ndarray) -> list[list[int]]:
    return [row[PARENTS : PARENTS + row[COUNT]] for row in graph.tolist()]


def order_of(graph: np.ndarray, priorities: np.ndarray) -> np.ndarray:
    """Parents before children, and otherwise the least priority first. It stops short if there is a cycle."""
    if not graph[:, COUNT].any():
        return np.argsort(priorities)
    waiting, children, order = graph[:, COUNT].tolist(), [list[int]() for _ in graph], []
    for child, parents in enumerate(parents_of(graph)):
        for parent in parents:
            children[parent].append(child)
    ready = sorted((priorities[node], node) for node, count in enumerate(waiting) if not count)
    while ready:
        order.append(heapq.heappop(ready)[1])
        for child in children[order[-1]]:
            waiting[child] -= 1
            if not waiting[child]:
                heapq.heappush(ready, (priorities[child], child))
    return np.array(order)


@cache
def _tags(nodes: int) -> np.ndarray:
    """Random words whose combinations name families and graphs."""
    return np.random.default_rng(0).integers(-(2**63), 2**63, 2 * nodes)
