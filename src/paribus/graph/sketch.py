"""A diagram as it was written down: nodes, edges and their attributes, whichever format they came in."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import lru_cache
from typing import Any, NamedTuple

from ..errors import ModelError, Span, listing

__all__ = ["BIDIRECTED", "DIRECTED", "MOST_EDGES", "MOST_NODES", "ROLES", "TWIN", "Edge", "Sketch", "attribute"]

DIRECTED, BIDIRECTED = "->", "<->"
ROLES = ("exposure", "outcome", "latent", "adjusted", "selected")
TWIN = "others."  # starts the name of a node that stands for other people's values
MOST_NODES, MOST_EDGES = 100_000, 500_000

_SHORT_FLAGS = {role[0]: role for role in ROLES} | {"u": "latent", "source": "exposure", "target": "outcome"}
_NEAR_MISSES = {name: name for name in (*ROLES, "unobserved", "beta", "pos")} | {
    "hidden": "latent",
    "unmeasured": "latent",
    "treatment": "exposure",
    "controlled": "adjusted",
    "conditioned": "adjusted",
    "position": "pos",
}
_YES, _NO = ("1", "1.0", "true", "yes"), ("0", "0.0", "false", "no")


class Edge(NamedTuple):
    tail: str
    arrow: str
    head: str

    def __str__(self) -> str:
        return " ".join(self)


@dataclass
class Sketch:
    """Attributes are True for a flag, a float for `beta`, a pair for `pos`, and otherwise kept as they came."""

    nodes: dict[str, dict[str, Any]] = field(default_factory=dict)
    edges: dict[Edge, dict[str, Any]] = field(default_factory=dict)
    attributes: dict[str, Any] = field(default_factory=dict)
    spans: dict[Edge, Span] = field(default_factory=dict)

    def node(self, name: str, *spans: Span) -> dict[str, Any]:
        """The node's attributes. It is added if it is new."""
        if name not in self.nodes:
            if not isinstance(name, str) or not name.strip() or min(name) < " ":
                raise ModelError(f"{name!r} cannot name a node.", *spans, hint="Use one line of text, not blank.")
            if len(self.nodes) >= MOST_NODES:
                raise ModelError(f"The graph has over {MOST_NODES:,} nodes.", *spans, hint="Split it.")
            self.nodes[name] = {}
        return self.nodes[name]

    def edge(self, tail: str, arrow: str, head: str, *spans: Span) -> dict[str, Any]:
        """The edge's attributes. It is added, with its ends, if it is new."""
        if arrow == BIDIRECTED and Edge(head, arrow, tail) in self.edges:
            tail, head = head, tail
        edge = Edge(tail, arrow, head)
        if (given := self.edges.get(edge)) is None:
            self.node(tail, *spans)
            self.node(head, *spans)
            if tail == head:
                hint = "Remove the edge, or give each time point a node of its own."
                raise ModelError(f"`{edge}` is a cycle: nothing causes itself.", *spans, hint=hint)
            if len(self.edges) >= MOST_EDGES:
                raise ModelError(f"The graph has over {MOST_EDGES:,} edges.", *spans, hint="Split it.")
            given = self.edges[edge] = {}
            if spans:
                self.spans[edge] = spans[0]
        return given

    def on_edges(self, arrow: str, key: str) -> dict[tuple[str, str], Any]:
        """An attribute's value on each edge of one kind that has it."""
        return {(e.tail, e.head): given[key] for e, given in self.edges.items() if e.arrow == arrow and key in given}

    def places(self, edges: Iterable[Edge]) -> list[Span]:
        """Where these edges stand in the text, if there was one."""
        return list(dict.fromkeys(self.spans[edge] for edge in edges if edge in self.spans))

    def copy(self) -> "Sketch":
        nodes = {name: dict(each) for name, each in self.nodes.items()}
        return Sketch(
            nodes, {edge: dict(each) for edge, each in self.edges.items()}, dict(self.attributes), dict(self.spans)
        )


def attribute(key: str, value: Any, on: str, *spans: Span, dagitty: bool = False) -> Mapping[str, Any]:
    """One checked attribute of a "node" or an "edge", under its usual name.

    Other attributes are kept, since people annotate their diagrams. But a bare flag, or in `dagitty` text
    any key, that looks like a slip for one of ours is refused: ignoring it would change the answers.
    """
    folded = key.casefold()
    name = "latent" if folded == "unobserved" else _SHORT_FLAGS.get(folded, folded) if value is True else folded
    if name not in (*ROLES, "beta", "pos"):
        if (dagitty or value is True) and (meant := _meant(folded)):
            hint = f"Did you mean `{meant}`? The flags are {listing(ROLES)}."
            raise ModelError(f"`{key}` is not a flag or attribute of a DAG.", *spans, hint=hint)
        return {key: value}
    if name == "pos":
        return {name: _position(value, spans)}
    if (name == "beta") != (on == "edge"):
        example = "a -> b [beta=0.3]" if name == "beta" else f"a [{name}]"
        raise ModelError(f"`{key}` does not belong on this {on}.", *spans, hint=f"Write it as in `{example}`.")
    if name == "beta":
        return {name: _number(value, "`beta` must be a number", "beta=0.3", spans)}
    if str(value).casefold() in _YES:
        return {name: True}
    if str(value).casefold() in _NO and not dagitty:
        return {}
    hint = f"Write `[{name}]` to set it, and leave it out otherwise: dagitty sets it whatever its value."
    raise ModelError(f"The flag `{key}` takes no value.", *spans, hint=hint)


@lru_cache(256)
def _meant(key: str) -> str | None:
    shortened = [name for name in _NEAR_MISSES if len(key) > 1 and name.startswith(key)]
    nearest = shortened or get_close_matches(key[:40], _NEAR_MISSES, n=1, cutoff=0.75)
    return _NEAR_MISSES[nearest[0]] if nearest else None


def _position(value: Any, spans: tuple[Span, ...]) -> tuple[float, ...]:
    parts = value.split(",") if isinstance(value, str) else list(value) if hasattr(value, "__iter__") else []
    pair = parts if len(parts) == 2 else [None]
    return tuple(_number(part, "`pos` must be two numbers", 'pos="0.5,1"', spans) for part in pair)


def _number(value: Any, problem: str, example: str, spans: tuple[Span, ...]) -> float:
    try:
        number = math.nan if value is True else float(value)
    except (TypeError, ValueError):
        number = math.nan
    if not math.isfinite(number):
        raise ModelError(f"{problem}.", *spans, hint=f"Write it as in `{example}`, with a point for decimals.")
    return number
