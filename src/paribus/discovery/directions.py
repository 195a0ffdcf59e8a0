"""Whether the experiments really direct an edge: they may be too small, or have changed nothing."""

import math
from collections.abc import Callable, Iterable

import numpy as np

from .classes import Pair
from .sample import Sample

__all__ = ["FamilyScore", "doubted"]

FamilyScore = Callable[[int, frozenset[int]], float]
_CLEAR = 3.0  # a likelihood ratio of 20: strong evidence, for Kass and Raftery (1995)


def doubted(edges: Iterable[Pair], parents: list[list[int]], sample: Sample, score: FamilyScore) -> set[Pair]:
    """Those of a graph's edges that would fit the rows about as well if they were turned round.

    Each is judged given the parents that its ends share, and each end's own intervention nodes.
    """
    levels = sample.levels.tolist() + [0] * sample.values.shape[1]
    regimes = sample.regimes[:, np.bincount(sample.environments, minlength=sample.regimes.shape[1]) > 0].tolist()
    found, cost = set(), math.log(sample.size) / 2
    for a, b in edges:
        shared = frozenset(each for each in parents[a] if each in parents[b] and each >= sample.interventions)
        hits_a, hits_b = ({each for each in parents[end] if each < sample.interventions} for end in (a, b))
        lost = score(b, shared | hits_b | {a}) - score(b, shared | hits_b)
        gained = score(a, shared | hits_a | {b}) - score(a, shared | hits_a)
        # A soft change or a node gives its target's edges more parameters. Sparing those is no evidence.
        more_parts = len({*regimes[a]} - {-1}) + len(hits_a) - len({*regimes[b]} - {-1}) - len(hits_b)
        parameters = max(levels[a] - 1, 1) * max(levels[b] - 1, 1)
        parameters *= math.prod(levels[each] or 1 for each in shared) if levels[a] or levels[b] else 1
        if lost - gained < _CLEAR + max(more_parts, 0) * parameters * cost:
            found.add((a, b))
    return found
