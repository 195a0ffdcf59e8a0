"""A state diagram. Each transition's label is laid out as a node, so that nothing can cover it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from .boxes import EDGE, FONT, box_size, canvas, draw_edge, require_room, wrapped, write
from .layout import layered
from .looks import in_reading_order, looks
from .routes import Router
from .style import INK

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["plot_states"]

_SMALL = 0.85 * FONT


def plot_states(
    levels: Sequence[str],
    transitions: Sequence[tuple[str, Sequence[str], str]],
    ax: "Axes | None" = None,
    unreached: bool = True,
) -> "Axes":
    """From each transition's origin, destinations and words. `unreached` draws the levels that none of them has."""
    from matplotlib.colors import to_rgb
    from matplotlib.patches import FancyBboxPatch

    require_room(len(levels) + len(transitions), sum(1 + len(ends) for _, ends, _ in transitions))
    key = {level: f"level {i}" for i, level in enumerate(levels)}
    labels, sizes = {}, {}
    heads: dict[tuple[str, str], int] = {}
    # A label follows its earliest state, so that it lies between the states of a cycle.
    drawn = levels if unreached else {level for origin, ends, _ in transitions for level in (origin, *ends)}
    for level in (each for each in _as_reached(levels, transitions) if each in drawn):
        labels[key[level]] = wrapped(level)
        sizes[key[level]] = tuple(np.add(box_size(labels[key[level]], 1.1 * FONT), (14, 8)))
        for i, (origin, ends, words) in enumerate(transitions):
            if level in (origin, *ends) and (name := f"transition {i}") not in labels:
                labels[name] = wrapped(words, 26)
                sizes[name] = tuple(np.subtract(box_size(labels[name], _SMALL), 7))
                heads |= {(key[origin], name): 0} | {(name, key[end]): 1 for end in ends}
    router = Router(layered(sizes, [*heads], gap=0.5), sizes)
    lines = {edge: router.route(edge, bowed=bool(head) and edge[::-1] in heads) for edge, head in heads.items()}
    ax, scale = canvas(ax, np.vstack([router.centres - router.halves, router.centres + router.halves, *lines.values()]))
    for edge, line in lines.items():
        draw_edge(ax, line, heads[edge], 1.1, scale, color=EDGE)
    look_of = dict(zip(key.values(), looks(levels), strict=True))
    for (name, label), centre, half in zip(labels.items(), router.centres, router.halves, strict=True):
        look = look_of.get(name)
        fill, rim = (look.fill, look.line) if look else ("#F3F3F1", "none")
        style = f"round,pad=0,rounding_size={9 if look else 3}"
        ax.add_patch(
            FancyBboxPatch(
                tuple(centre - half),
                2 * half[0],
                2 * half[1],
                boxstyle=style,
                fc=fill,
                ec=rim,
                lw=1.2 * scale,
                zorder=3,
            )
        )
        colour = "white" if np.dot(to_rgb(fill), (0.3, 0.59, 0.11)) < 0.45 else INK
        write(ax, centre, label, (1.1 * FONT if look else _SMALL) * scale, color=colour)
    return ax


def _as_reached(levels: Sequence[str], transitions: Sequence[tuple[str, Sequence[str], str]]) -> list[str]:
    """Breadth first, from the first level."""
    order = in_reading_order(levels)[:1]
    for level in order:
        onward = [end for origin, ends, _ in transitions if origin == level for end in ends]
        order += [end for end in dict.fromkeys(onward) if end not in order]
    return list(dict.fromkeys([*order, *levels]))
