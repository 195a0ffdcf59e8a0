"""Many networks as one: how often each edge occurs, and the edges that most of them have."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..kernels.discovery.families import FORBIDDEN
from .classes import Pair, Pattern, kinds_of
from .directions import FamilyScore, doubted
from .problem import Problem
from .sample import Sample
from .search import parents_of

__all__ = ["Network", "Votes"]


class Network(NamedTuple):
    """An equivalence class over the variables, and which intervention nodes hit which of them."""

    directed: list[Pair]
    undirected: list[Pair]
    hits: list[Pair]
    bends: tuple[tuple[Pair, float], ...] = ()  # the edges that are far from straight, with what each gains

    @staticmethod
    def of(graph: np.ndarray, problem: Problem, sample: Sample, score: FamilyScore) -> "Network":
        """The class of a search's graph, given the rows from which it was learned and their score."""
        first, families = len(problem.nodes), parents_of(graph)
        pairs = [(parent, child) for child, parents in enumerate(families[first:]) for parent in parents]
        present = np.bincount(sample.environments, minlength=problem.regimes.shape[1]) > 0
        hits = [(node, child) for node, child in pairs if node < first]
        kinds = kinds_of(problem.regimes[:, present], [hit for hit in hits if problem.nodes[hit[0]].on[present].any()])
        edges = [(parent - first, child) for parent, child in pairs if parent >= first]
        tried = [(first + a, first + b) for a, b in edges if kinds[a] != kinds[b]]
        weak = {(a - first, b - first) for a, b in doubted(tried, families, sample, score)} if tried else ()
        pattern = Pattern.class_of(edges, kinds, problem.rules[first:, first:], weak)
        return Network(pattern.directed, pattern.undirected, hits)


@dataclass(frozen=True)
class Votes:
    """How many networks have each edge."""

    networks: int
    directed: Counter[Pair]
    undirected: Counter[Pair]
    hits: Counter[Pair]

    @staticmethod
    def of(networks: Iterable[Network]) -> "Votes":
        every = list(networks)
        return Votes(
            len(every),
            Counter(pair for each in every for pair in each.directed),
            Counter(pair for each in every for pair in each.undirected),
            Counter(pair for each in every for pair in each.hits),
        )

    @property
    def pairs(self) -> list[Pair]:
        """Each pair that some network joins, the way round that more of them direct it."""
        pairs = {(min(pair), max(pair)) for pair in self.directed} | self.undirected.keys()
        return sorted(pair if self.directed[pair] >= self.directed[pair[::-1]] else pair[::-1] for pair in pairs)

    def joined(self, a: int, b: int) -> int:
        return self.directed[a, b] + self.directed[b, a] + self.undirected[min(a, b), max(a, b)]

    def direction(self, a: int, b: int) -> float:
        """Of the networks that join them, the share in which `a` causes `b`. An undirected edge counts half."""
        return (self.directed[a, b] + self.undirected[min(a, b), max(a, b)] / 2) / self.joined(a, b)

    def consensus(self, threshold: float, rules: np.ndarray) -> Network:
        """The edges whose strength passes `threshold`, directed where most of the networks that have them agree.

        Directions go in by their votes. One that would close a cycle is left open, or if a rule forbids
        the other way, its edge is left out.
        """

        def passes(count: int) -> bool:
            return count / self.networks > threshold or count == self.networks

        pattern, undirected = Pattern.of(len(rules), ()), []
        for a, b in sorted(self.pairs, key=lambda pair: (-self.directed[pair], rules[pair] != FORBIDDEN)):
            if not passes(self.joined(a, b)):
                continue
            if 2 * self.directed[a, b] > self.joined(a, b) and not pattern.reaches(b, a):
                pattern.direct(a, b)
            elif rules[a, b] != FORBIDDEN:
                undirected.append((min(a, b), max(a, b)))
        return Network(pattern.directed, sorted(undirected), sorted(hit for hit in self.hits if passes(self.hits[hit])))
