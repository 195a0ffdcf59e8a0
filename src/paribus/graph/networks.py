"""To and from NetworkX."""

from typing import Any

from ..errors import ModelError
from .sketch import BIDIRECTED, DIRECTED, Sketch, attribute

__all__ = ["from_networkx", "to_networkx"]


def to_networkx(sketch: Sketch) -> Any:
    """Each `<->` becomes a latent common cause, so that NetworkX's own algorithms give the right answers."""
    import networkx as nx

    graph = nx.DiGraph()
    graph.add_nodes_from((name, dict(given)) for name, given in sketch.nodes.items())
    for edge, given in sketch.edges.items():
        if edge.arrow == DIRECTED:
            graph.add_edges_from([(edge.tail, edge.head, dict(given))])
        else:
            name = str(edge)
            while name in graph:
                name += "'"
            graph.add_node(name, latent=True, bidirected=dict(given))
            graph.add_edges_from([(name, edge.tail), (name, edge.head)])
    return graph


def from_networkx(graph: Any) -> Sketch:
    if not hasattr(graph, "is_directed") or not graph.is_directed():
        hint = "Pass a `networkx.DiGraph`, with each edge from cause to effect."
        raise ModelError(f"A {type(graph).__name__} is not a directed graph.", hint=hint)
    sketch = Sketch()
    common = {
        node: given["bidirected"]
        for node, given in graph.nodes(data=True)
        if isinstance(given.get("bidirected"), dict) and (graph.in_degree(node), len(graph[node])) == (0, 2)
    }
    for node, given in graph.nodes(data=True):
        if str(node) in sketch.nodes:
            raise ModelError(f"Two nodes are both written `{node}`.", hint="Rename one.")
        if node not in common:
            sketch.node(str(node)).update(_checked(given, "node", node))
    for tail, head, given in graph.edges(data=True):
        if tail not in common:
            sketch.edge(str(tail), DIRECTED, str(head)).update(_checked(given, "edge", f"{tail} -> {head}"))
    for node, given in common.items():
        tail, head = map(str, graph[node])
        sketch.edge(tail, BIDIRECTED, head).update(_checked(given, "edge", node))
    return sketch


def _checked(given: dict[Any, Any], on: str, owner: object) -> dict[str, Any]:
    try:
        return {name: each for key, value in given.items() for name, each in attribute(str(key), value, on).items()}
    except ModelError as error:
        raise ModelError(f"On `{owner}`: {error.message}", hint=error.hint) from None
