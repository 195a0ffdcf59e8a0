"""A report's diagrams. One whose labels would be too small to read on paper is drawn in parts too."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import numpy as np

from ..errors import ParibusError
from ..language.overview import Transition, overview, transitions
from ..model import Model
from ..plots.dag import plot_dag
from ..plots.states import plot_states
from .figures import Figure, figure_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["Diagram", "dag_of", "diagrams_of"]

_MOST_UNROLLED, _MOST_PARTS = 60, 24
_UPRIGHT = 0.6  # a page's width over its height, and a little less since layouts lean to wide
_Item = TypeVar("_Item", bound=Sequence[object])  # an origin, a destination, and anything more
_Arrow = tuple[str, str]


class Diagram(NamedTuple):
    whole: Figure
    parts: Sequence[Figure] = ()


def diagrams_of(model: Model, outcome: str | None) -> list[Diagram]:
    """What causes what, and the transitions of each variable that has any."""
    caption = "An arrow goes from each variable to those whose equations read it."
    caption += " That a variable depends on its own past is not drawn." * model.system.dynamic
    diagrams = [_causes(model, outcome, figure_of(caption, partial(model.plot, outcome=outcome)))]
    for name, machine in transitions(model.statements, model.system).items():
        caption = f"The transitions of {name}. p is a probability for each step."
        whole = figure_of(caption, partial(model.plot_states, None, name))
        diagrams.append(_in_parts(whole, machine, partial(_some_states, model.system.variables[name].type.levels)))
    return diagrams


def dag_of(model: Model) -> Diagram | None:
    """The graph that causal queries use, if it says more than the overview and is not too large."""
    try:
        dag = model.unroll(1)
    except ParibusError:
        return None
    if len(dag.nodes) > _MOST_UNROLLED or not (dag.bidirected or {*dag.nodes} - {*model.system.variables}):
        return None
    caption = "others.x is other people's x. A dashed two-way arrow is a shared cause, such as contacts."
    place = {name: i for i, name in enumerate(dag.nodes)}
    arrows = [*((a, b, True) for a, b in dag.edges), *((a, b, False) for a, b in dag.bidirected)]
    arrows.sort(key=lambda arrow: (place[arrow[1]], place[arrow[0]]))

    def draw(some: Sequence[tuple[str, str, bool]]) -> "Axes":
        one_way, two_way = ([(a, b) for a, b, is_one_way in some if is_one_way == kind] for kind in (True, False))
        named = {name for arrow in some for name in arrow[:2]}
        return plot_dag([name for name in dag.nodes if name in named], one_way, bidirected=two_way, aspect=_UPRIGHT)

    return _in_parts(figure_of(caption, dag.plot), arrows, draw)


def _causes(model: Model, outcome: str | None, whole: Figure) -> Diagram:
    """A part has the arrows into some variables, in causal order. A variable with no arrow counts as one to itself."""
    graph = overview(model.system, model.statements, outcome)
    joined = {name for edge in graph.edges for name in edge}
    arrows = [*graph.edges, *((name, name) for name in graph.nodes if name not in joined)]

    def draw(some: Sequence[_Arrow]) -> "Axes":
        named = {name for arrow in some for name in arrow}
        nodes, edges = [x for x in graph.nodes if x in named], [arrow for arrow in some if arrow[0] in joined]
        roles = graph.roles | {"has causes in another part": [effect for _, effect in set(graph.edges) - set(edges)]}
        drawn = {role: named.intersection(names) for role, names in roles.items()}
        return plot_dag(nodes, edges, marks=graph.marks(edges), roles=drawn, aspect=_UPRIGHT)

    return _in_parts(whole, arrows, draw)


def _some_states(levels: Sequence[str], some: Sequence[Transition]) -> "Axes":
    return plot_states(levels, some, unreached=False)


def _in_parts(whole: Figure, items: Sequence[_Item], draw: Callable[[Sequence[_Item]], "Axes"]) -> Diagram:
    """Arrows are shared among more parts until each fits. Those into one node stay together if they can."""
    parts: list[Figure] = []
    pending = [(items, whole)] if whole.overflow > 1 else []
    while pending:
        some, figure = pending.pop()
        if figure.overflow <= 1 or len(some) < 2:
            parts.append(figure)
            continue
        places = [i for i in range(1, len(some)) if some[i][1] != some[i - 1][1]] or range(1, len(some))
        even = np.linspace(0, len(some), 1 + math.ceil(figure.overflow))[1:-1]
        cuts = [0, *sorted({min(places, key=lambda i: abs(i - each)) for each in even}), len(some)]
        if len(parts) + len(pending) + len(cuts) - 1 > _MOST_PARTS:
            return Diagram(whole)
        shares = [some[start:end] for start, end in pairwise(cuts)]
        pending += [(share, figure_of("", partial(draw, share))) for share in reversed(shares)]
    return Diagram(whole, [each._replace(caption=f"Part {i} of {len(parts)}") for i, each in enumerate(parts, 1)])
