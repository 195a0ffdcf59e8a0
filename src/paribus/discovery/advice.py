"""What an experiment on one variable would teach."""

from collections.abc import Iterator
from itertools import islice

from .classes import Pattern, reachable

__all__ = ["edges_directed"]

_MOST_OUTCOMES = 256


def edges_directed(pattern: Pattern, node: int) -> tuple[int, int]:
    """The least and the most edges that intervening on `node` would direct, over the ways that it could come out.

    The experiment shows which of its neighbours are its parents, and Meek's rules carry that further. If
    there are too many ways to try, these are the bounds that always hold.
    """
    own, part = len(pattern.neighbours[node]), reachable(pattern.neighbours, node)
    before = sum(len(pattern.neighbours[each]) for each in part) // 2
    outcomes = list(islice(_parent_sets(pattern, node, [], sorted(pattern.neighbours[node])), _MOST_OUTCOMES + 1))
    counts = []
    for parents in outcomes if own and len(outcomes) <= _MOST_OUTCOMES else ():
        after = pattern.copy(part)
        for other in pattern.neighbours[node]:
            after.direct(*((other, node) if other in parents else (node, other)))
        if not any(after.reaches(child, node) for child in after.children[node]):
            after.close({node} | pattern.neighbours[node])
            counts.append(before - sum(len(after.neighbours[each]) for each in part) // 2)
    return (min(counts), max(counts)) if counts else (own, before)


def _parent_sets(pattern: Pattern, node: int, chosen: list[int], candidates: list[int]) -> Iterator[list[int]]:
    """The sets of neighbours that could be parents without making a collider."""
    yield chosen
    for at, other in enumerate(candidates):
        if all(pattern.adjacent(other, parent) for parent in (*chosen, *pattern.parents[node])):
            yield from _parent_sets(pattern, node, [*chosen, other], candidates[at + 1 :])
