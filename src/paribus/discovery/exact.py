"""The graph with the best score of all."""

import math
from collections.abc import Callable

import numpy as np

from ..kernels.discovery.exact_search import best_graph, score_subsets
from ..kernels.discovery.families import FREE, MOST_PARENTS, REQUIRED
from .scores import Scorer
from .search import graph_of
from .workers import Pause, Workers

__all__ = ["MAX_NODES", "cost_of_exact", "exact_graph"]

MAX_NODES = 22  # its tables then take 400 MB
_SETS_PER_JOB = 1024


def exact_graph(new_scorer: Callable[[], Scorer], rules: np.ndarray, workers: Workers) -> np.ndarray:
    """Score every allowed family, then find the best that together have no cycle."""
    nodes, scorers = len(rules), []
    tables = np.full((nodes, 2 ** (nodes - 1)), -np.inf)
    sets = max(1, tables.shape[1] // 2)  # a set with the highest parent has none to add
    jobs = [(node, low) for node in range(nodes) for low in range(0, sets, _SETS_PER_JOB)]

    def prepare(_: Pause) -> Callable[[int], int]:
        scorers.append(scorer := new_scorer())
        buffers = scorer.family, scorer.wanted, scorer.out, scorer.callee, rules, scorer.facts

        def job(number: int) -> int:
            node, low = jobs[number]
            return score_subsets(tables[node], node, low, min(low + _SETS_PER_JOB, sets), *buffers)

        return job

    workers.map(prepare, len(jobs))
    facts = scorers[0].facts
    graph = graph_of(rules == REQUIRED, facts[MOST_PARENTS])
    best_graph(graph, graph.shape[1], tables, np.empty(2**nodes), np.zeros(2**nodes, np.int8), facts)
    return graph


def cost_of_exact(rules: np.ndarray, most_parents: int, menu: float) -> float:
    """Rough nanoseconds, given those of a `menu`: scoring every parent that one family could add."""
    counts = zip((rules == FREE).sum(1).tolist(), (rules == REQUIRED).sum(1).tolist(), strict=True)
    families = sum(math.comb(free, size) for free, required in counts for size in range(most_parents - required + 1))
    return families * menu / 2 + 10 * len(rules) * 2 ** len(rules)
