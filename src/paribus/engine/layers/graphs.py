"""`RandomGraph`, `SmallWorld` and `ScaleFree`: networks that are drawn once for each replicate."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ...distributions import NON_NEGATIVE, PROBABILITY, Range
from ...errors import ModelError
from ...kernels.contacts import graphs as kernels
from ...language import Expr
from ...limits import require_memory
from ..data.adjacency import Adjacency, Edges, adjacency
from ..data.keys import stream_key
from ..data.sorting import stable_order
from ..ir.memory import Column
from ..ir.nodes import Node
from ..lowering.lowering import Lowering
from .networks import Network
from .structure import Structure, checked_column, layer_noise

if TYPE_CHECKING:
    from ..runtime.batch import Batch

__all__ = ["random_graph", "scale_free", "small_world"]

_DEFAULT_REWIRING = 0.1


class _Replicate(NamedTuple):
    order: np.ndarray  # its people, by key
    people: int
    base: int  # its first row
    number: int
    stream: int


def random_graph(plan: Lowering, expr: Expr, arguments: dict[str, Node]) -> Structure:
    """Each pair is joined independently, with the probability that gives the mean `degree`."""

    def draw(r: _Replicate, degree: np.ndarray) -> np.ndarray:
        chance = np.minimum(degree / max(r.people - 1, 1), 1.0)
        expected = chance[0] * r.people * (r.people - 1) / 2
        edges, found = np.empty(0, np.int64), math.ceil(expected + 6 * math.sqrt(expected))
        while found > len(edges):
            edges = np.empty(found, np.int64)
            found = kernels.join_at_random(edges, found, r.order, r.people, r.base, chance, r.number, r.stream)
        return edges[:found]

    return _drawn(plan, expr, arguments, {"degree": NON_NEGATIVE}, draw)


def small_world(plan: Lowering, expr: Expr, arguments: dict[str, Node]) -> Structure:
    """A ring in order of id, on which each edge is rewired with probability `rewire`."""

    def draw(r: _Replicate, degree: np.ndarray, rewire: np.ndarray) -> np.ndarray:
        reach = _half(expr, degree[0], r.people)
        edges = np.empty(r.people * reach, np.int64)
        kernels.rewire_ring(edges, r.order, r.people, r.base, reach, rewire, r.number, r.stream)
        return edges

    arguments.setdefault("rewire", plan.m.constant(_DEFAULT_REWIRING))
    return _drawn(plan, expr, arguments, {"degree": NON_NEGATIVE, "rewire": PROBABILITY}, draw)


def scale_free(plan: Lowering, expr: Expr, arguments: dict[str, Node]) -> Structure:
    """Preferential attachment. People arrive in a random order, so that an id says nothing about a degree."""

    def draw(r: _Replicate, degree: np.ndarray, arrival: np.ndarray) -> np.ndarray:
        links = _half(expr, degree[0], r.people)
        edges = np.empty(r.people * links - links * (links + 1) // 2, np.int64)
        kernels.attach_by_degree(edges, stable_order(arrival), r.people, r.base, links, r.number, r.stream)
        return edges

    return _drawn(plan, expr, arguments, {"degree": NON_NEGATIVE}, draw, layer_noise(plan, expr.value.layer, "order"))


def _drawn(
    plan: Lowering,
    expr: Expr,
    arguments: dict[str, Node],
    ranges: dict[str, Range],
    draw: Callable[..., np.ndarray],
    *noise: Node,
) -> Structure:
    """The network of `draw(replicate, *settings, *noise)`. `degree` is the first of the settings."""
    layer, settings = expr.value.layer, [arguments[name] for name in ranges]
    written = dict(zip(expr.value.arguments, expr.args, strict=True))

    def inputs() -> list[Column]:
        checked = [checked_column(plan, arguments[n], each, written.get(n), f"`{n}`") for n, each in ranges.items()]
        return [plan.builder.column(plan.provided("replicate")), *checked, *map(plan.builder.column, noise)]

    def build(batch: "Batch", numbers: np.ndarray, *values: np.ndarray) -> Adjacency:
        people, order = batch.shape.people, batch.setting.population.by_key
        expected = float(np.minimum(values[0], people).sum()) * people / 2
        require_memory(expected * 24, f"The {expected:,.0f} edges of `{layer}`", "Lower its `degree`, or `n`.")
        stream = stream_key(batch.setting.seed, f"contacts {layer}")
        parts = [
            draw(_Replicate(order, people, r * people, int(numbers[r, 0]), stream), *own)
            for r, own in enumerate(zip(*values, strict=True))
        ]
        edges = Edges.of_packed(np.concatenate(parts) if len(parts) > 1 else parts[0])
        return adjacency(edges, batch.shape.rows, False, batch.threads)

    identity, varying = (expr.value.kind, layer, *settings), any(each.varying for each in settings)
    return Network(plan, identity, varying, arguments.get("among"), build, inputs)


def _half(expr: Expr, degree: float, people: int) -> int:
    if degree % 2 or degree >= people:
        raise ModelError(
            f"`degree` of `{expr.value.kind}` must be an even number below `n`, but it is {degree:g}.",
            expr.span,
            hint="Each person brings half that many edges to the network.",
        )
    return int(degree) // 2
