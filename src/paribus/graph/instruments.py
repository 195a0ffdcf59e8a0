"""Instrumental variables, each with a set to condition on (van der Zander, Textor and Liśkiewicz 2015)."""

from collections.abc import Iterator, Set
from functools import lru_cache
from typing import NamedTuple

from .adjustment import Adjustment
from .answers import Names
from .links import Links
from .paths import connected
from .separators import MoralGraph, minimal_separators

__all__ = ["Instrument", "instruments"]

_SETS_KEPT = 64


class Instrument(NamedTuple):
    name: str
    given: Names

    def __repr__(self) -> str:
        return f"{self.name} given {', '.join(self.given)}" if self.given else self.name


def instruments(problem: Adjustment) -> Iterator[Instrument]:
    """The nodes that, with the effect itself cut out, are tied to the exposure but not to the outcome.

    Conditioning as near the outcome as possible leaves the most paths to the exposure open.
    """
    links, xs, ys, selected = problem.links, problem.xs, problem.ys, problem.selected
    if problem.refusal(Names()) is not None:
        return
    allowed = problem.allowed - links.descendants(ys)
    nearest = _Nearest(links, ys, allowed, selected)
    tied = lru_cache(_SETS_KEPT)(lambda given: connected(links, xs, given | selected))
    for name in Names(problem.allowed):
        if (given := nearest.separator(name)) is not None and name in tied(given):
            yield Instrument(name, given)


class _Nearest:
    """The separator nearest the outcome, for each node in turn. Most nodes meet the same walls, in the same parts."""

    def __init__(self, links: Links, ys: Set[str], allowed: Set[str], selected: Set[str]) -> None:
        self._graph, self._ys, self._allowed, self._near = MoralGraph(links, ys, selected), ys, allowed, set(ys)
        self._walls = self._graph.spread(self._near, ys, allowed)
        self._parts: dict[str, tuple[set[str], set[str]]] = {}  # a node's side of the walls, and those that it meets

    def separator(self, name: str) -> Names | None:
        graph, links = self._graph, self._graph.links
        further = links.ancestors([name], avoiding=graph.nodes) - graph.nodes
        entries = ({name}.union(*map(links.parents.__getitem__, further)) - further) - graph.given
        if name in self._walls or not entries.isdisjoint(self._near):
            found = next(minimal_separators(links, self._ys, {name}, self._allowed, graph.given), None)
            return None if found is None else Names(found)
        met, entries = entries & self._walls, entries - self._walls
        while entries:
            if (entry := next(iter(entries))) not in self._parts:
                part = {entry}
                walls = graph.spread(part, {entry}, self._walls)
                self._parts |= dict.fromkeys(part, (part, walls))
            part, walls = self._parts[entry]
            met, entries = met | walls, entries - part
        return Names(met)
