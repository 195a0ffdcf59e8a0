"""A picture of a causal diagram."""

from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import ModelError
from .boxes import EDGE, FONT, box_size, canvas, draw_edge, require_room, wrapped, write
from .layout import Pair, Point, layered, saved
from .routes import Line, Router
from .style import GREY, INK, PALETTE

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["plot_dag"]

_BOX = {"facecolor": "white", "edgecolor": EDGE, "linestyle": "-", "linewidth": 1.0}
_ROLES: dict[str, dict[str, Any]] = {  # each differs in its outline too, so that colour is not needed
    "adjusted": {"facecolor": "#E4E4E4", "edgecolor": INK, "boxstyle": "square,pad=0"},
    "selected": {"facecolor": "#F8F1B0", "edgecolor": INK, "boxstyle": "square,pad=0", "linewidth": 2.2},
    "intervention": {"facecolor": "#D2EFE5", "edgecolor": PALETTE[2], "boxstyle": "square,pad=0"},
    "other people": {"facecolor": "#F6E4EE", "edgecolor": PALETTE[3], "linestyle": ":"},
    "has causes in another part": {"facecolor": "#EFEFEC", "edgecolor": GREY, "linestyle": ":"},
    "latent": {"edgecolor": GREY, "linestyle": "--"},
    "exposure": {"facecolor": "#D3E8F5", "edgecolor": PALETTE[0], "linewidth": 1.5},
    "outcome": {"facecolor": "#FAE0CC", "edgecolor": PALETTE[1], "linewidth": 2.4},
}
_EDGES: dict[str, dict[str, Any]] = {
    "causal path": {"color": PALETTE[0], "linewidth": 1.6},
    "from an earlier step": {"linestyle": (0, (3, 1.5))},
    "between people": {"color": "#B4558C", "linewidth": 2.2},
    "reversed": {"color": PALETTE[4], "linewidth": 2.2},
    "extra": {"color": PALETTE[1], "linewidth": 1.6, "linestyle": (0, (4, 1.5))},
    "missing": {"color": PALETTE[0], "linewidth": 1.6, "linestyle": ":"},
}


def plot_dag(
    nodes: Sequence[str],
    edges: Sequence[Pair],
    *,
    undirected: Sequence[Pair] = (),
    bidirected: Sequence[Pair] = (),
    strength: Mapping[Pair, float] | None = None,
    covariance: Mapping[Pair, float] | None = None,
    roles: Mapping[str, Collection[str]] | None = None,
    causal: Collection[Pair] = (),
    marks: Mapping[str, Collection[Pair]] | None = None,
    positions: Mapping[str, Point] | None = None,
    bends: Mapping[Pair, Point] | None = None,
    aspect: float = 1.5,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw a graph. A new figure is as large as its labels need; in the caller's axes they shrink to fit.

    Args:
        strength: For a directed or undirected edge, a number from -1 to 1, shown as a label and as its width.
        covariance: The same for a bidirected edge.
        roles: The nodes of each role: exposure, outcome, latent, adjusted, selected, intervention or other people.
        causal: The edges to pick out as lying on a causal path.
        marks: The edges of other kinds, such as "between people" or "missing". Edges may form cycles and loops.
        positions: Saved positions, with y growing downward. Without them the nodes go in layers.
        bends: With `positions`, the control point of a curved edge.
        aspect: The width over the height of the page that layers should suit.
    """
    if not nodes:
        raise ModelError("The graph has no nodes to draw.", hint="Add some.")
    require_room(len(nodes), len(edges) + len(undirected) + len(bidirected))
    labels = {name: wrapped(name) for name in nodes}
    sizes = {name: box_size(label) for name, label in labels.items()}
    drawn = saved(sizes, positions or {}, bends or {})
    one_way = set(edges)
    router = Router(drawn or layered(sizes, [(a, b) for a, b in edges if a != b], undirected, aspect=aspect), sizes)
    returning = {(a, b) for a, b in edges if (b, a) in one_way and nodes.index(a) > nodes.index(b)}
    lines = {
        edge: router.route(edge, not drawn or edge not in drawn.detours, edge in returning)
        for edge in (*edges, *undirected)
    }
    marked = {"causal path": causal, **(marks or {})}
    kinds = [kind for kind, some in marked.items() if some]
    arcs = [router.route(edge, bowed=True) for edge in bidirected]
    used = {role: set(names) for role in _ROLES if (names := (roles or {}).get(role))}
    extent = np.vstack([router.centres - router.halves, router.centres + router.halves, *lines.values(), *arcs])
    ax, scale = canvas(ax, extent, keys=sum(40 + 5 * len(key) for key in (*used, *kinds)))

    numbers = []
    for edge, line in lines.items():
        value = (strength or {}).get(edge, None if edge in one_way else (strength or {}).get(edge[::-1]))
        style = _edge_style([kind for kind in kinds if edge in marked[kind]])
        width = style.pop("linewidth")
        width = width if value is None else 0.5 + 1.8 * min(abs(value), 1)
        draw_edge(ax, line, int(edge in one_way), width, scale, **style)
        if value is not None:
            numbers.append((line, value))
    for edge, line in zip(bidirected, arcs, strict=True):
        draw_edge(ax, line, 2, 0.9, scale, color=GREY, linestyle=(0, (4, 3)))
        numbers += [(line, covariance[edge])] if covariance and edge in covariance else []
    for line, value in numbers:
        backing = {"facecolor": "white", "edgecolor": "none", "pad": scale}
        write(ax, router.label_at(line), f"{value:.2f}", 0.75 * FONT * scale, bbox=backing)
    for (name, label), centre, half in zip(labels.items(), router.centres, router.halves, strict=True):
        ax.add_patch(_box(centre, half, [role for role, names in used.items() if name in names], scale))
        write(ax, centre, label, FONT * scale)
    _draw_key(ax, list(used), kinds, scale)
    return ax


def _edge_style(kinds: Sequence[str]) -> dict[str, Any]:
    return {"color": EDGE, "linewidth": 1.0} | {key: value for kind in kinds for key, value in _EDGES[kind].items()}


def _box(centre: Line, half: Line, roles: Sequence[str], scale: float) -> Any:
    from matplotlib.patches import FancyBboxPatch

    style: dict[str, Any] = {"boxstyle": "round,pad=0,rounding_size=7", **_BOX}
    for role in roles:
        style |= _ROLES[role]
    style["linewidth"] *= scale
    return FancyBboxPatch(tuple(centre - half), *(2 * half), zorder=3, **style)


def _draw_key(ax: "Axes", roles: list[str], kinds: list[str], scale: float) -> None:
    from matplotlib.lines import Line2D

    keys = {role: _box(np.zeros(2), np.ones(2), [role], 0.8 * scale) for role in roles}
    keys |= {kind: Line2D([], [], **_edge_style([kind])) for kind in kinds}
    if keys:
        size = 0.85 * FONT * scale
        ax.legend(keys.values(), keys, loc="lower center", ncols=len(keys), frameon=False, fontsize=size, borderpad=0)
