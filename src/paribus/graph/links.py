"""Who is whose parent: the bare structure on which every query runs."""

from collections import Counter
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass
from heapq import heappop, heappush
from itertools import pairwise

from ..errors import ModelError
from .sketch import DIRECTED, Edge, Sketch

__all__ = ["Links", "causal_order", "is_hidden"]


def is_hidden(node: str) -> bool:
    """Whether this is the common cause that stands for a `<->`. No user's name has a line break."""
    return "\n" in node


@dataclass(frozen=True)
class Links:
    """A DAG in which each `a <-> b` has become `a <- hidden -> b`. Both mappings have every node."""

    parents: Mapping[str, tuple[str, ...]]
    children: Mapping[str, tuple[str, ...]]

    @classmethod
    def of(cls, sketch: Sketch) -> "Links":
        parents: dict[str, list[str]] = {name: [] for name in sketch.nodes}
        children: dict[str, list[str]] = {name: [] for name in sketch.nodes}
        for tail, arrow, head in sketch.edges:
            if arrow == DIRECTED:
                parents[head].append(tail)
                children[tail].append(head)
            else:
                hidden = f"{tail}\n{head}"
                parents[hidden], children[hidden] = [], [tail, head]
                parents[tail].append(hidden)
                parents[head].append(hidden)
        return cls(*({name: tuple(each) for name, each in side.items()} for side in (parents, children)))

    def ancestors(self, nodes: Iterable[str], avoiding: Set[str] = frozenset()) -> set[str]:
        """The nodes, and all that reach them by a directed path that touches nothing in `avoiding`."""
        return _closure(self.parents, nodes, avoiding)

    def descendants(self, nodes: Iterable[str], avoiding: Set[str] = frozenset()) -> set[str]:
        return _closure(self.children, nodes, avoiding)

    def cut(self, tails: Set[str], heads: Set[str] | None = None) -> "Links":
        """Without the edges that leave `tails`; or only those of them that enter `heads`."""
        parents, children = dict(self.parents), dict(self.children)
        ends = {head for tail in tails for head in children[tail] if heads is None or head in heads}
        parents |= {head: tuple(each for each in parents[head] if each not in tails) for head in ends}
        children |= {tail: tuple(each for each in children[tail] if each not in ends) for tail in tails}
        return Links(parents, children)


def causal_order(sketch: Sketch, links: Links) -> tuple[str, ...]:
    """Causes before effects, and otherwise as the nodes came."""
    names = list(sketch.nodes)
    place = {name: at for at, name in enumerate(names)}
    waiting = Counter(edge.head for edge in sketch.edges if edge.arrow == DIRECTED)
    ready, order = [at for at, name in enumerate(names) if name not in waiting], []
    while ready:
        order.append(name := names[heappop(ready)])
        for child in links.children[name]:
            waiting[child] -= 1
            if not waiting[child]:
                heappush(ready, place[child])
    if len(order) < len(names):
        raise _cycle(sketch)
    return tuple(order)


def _cycle(sketch: Sketch) -> ModelError:
    import networkx as nx

    graph = nx.DiGraph()
    graph.add_nodes_from(sketch.nodes)
    graph.add_edges_from((tail, head) for tail, arrow, head in sketch.edges if arrow == DIRECTED)
    knot = next(each for each in nx.strongly_connected_components(graph) if len(each) > 1)
    tail, head = next(edge for edge in graph.edges if knot.issuperset(edge))
    cycle = [tail, *nx.shortest_path(graph, head, tail)]
    shown = cycle if len(cycle) <= 30 else [*cycle[:15], "...", *cycle[-14:]]
    return ModelError(
        f"The graph has a cycle: `{' -> '.join(shown)}`.",
        *sketch.places(Edge(tail, DIRECTED, head) for tail, head in pairwise(cycle)),
        hint="Remove one of these edges. Feedback takes time: give each time point a node of its own.",
    )


def _closure(following: Mapping[str, tuple[str, ...]], nodes: Iterable[str], avoiding: Set[str]) -> set[str]:
    found = set(nodes)
    frontier = found
    while frontier:
        frontier = set().union(*map(following.__getitem__, frontier)) - found - avoiding
        found |= frontier
    return found
