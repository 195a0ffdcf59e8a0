"""A report's figures, each with its caption."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from ..causal import Effect
from ..errors import ParibusError
from ..language import PERSON, POPULATION, Kind, Role, System
from ..plots.images import Image, image
from ..plots.looks import in_key_order, looks
from ..plots.style import PALETTE
from ..plots.worlds import effect_panels, people_panels, series_panels
from ..run import Run
from .runs import TURNOVER_SERIES

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["Figure", "figure_of", "of_curves", "of_draws", "of_effects", "of_people", "of_result"]

_PANELS, _MOST_FIGURES = 9, 8
_PAPER = 670, 830  # the room for a figure on both A4 and Letter, in CSS pixels
_LEAST_SCALE, _USUAL_SCALE = 0.7, 0.8  # on paper, where labels are then 7 or 8 points high


class Figure(NamedTuple):
    caption: str
    image: Image | None  # if there is none, the caption says why

    @property
    def scale_on_paper(self) -> float:
        return min(_USUAL_SCALE, _PAPER[0] / self.image.width, _PAPER[1] / self.image.height) if self.image else 1.0

    @property
    def overflow(self) -> float:
        """How many times too large it is for a page, at the least size that can be read."""
        return _LEAST_SCALE / self.scale_on_paper


def of_effects(effects: Sequence[Effect]) -> list[Figure]:
    caption = "Each estimate and its 95% interval. The grey line is no effect."
    rows = [(each.outcome, each.estimate, *each.interval(), float(each.scale == "ratio")) for each in effects]
    return _some(caption, effect_panels, rows)


def of_draws(draws: Mapping[str, np.ndarray], origin: str) -> list[Figure]:
    table = pd.DataFrame(draws)
    return _some(f"The {len(table):,} draws from {origin}.", partial(people_panels, [table], [""]), list(draws))


def of_curves(runs: Sequence[Run], worlds: Sequence[str], system: System, origin: str) -> list[Figure]:
    """`origin` is that of any draws of the parameters."""
    varying = [each for each in system.visible if each.role == Role.VARYING]
    count, tables = runs[0].replicates, [run.series for run in runs]
    drawn = f", each at a draw from {origin}" * bool(origin)
    spread = f"the median of {count:,} runs{drawn}, in a band that holds 90% of them" if count > 1 else "one run"
    groups = {}
    for each in varying:
        if each.type.domain != POPULATION and each.type.kind == Kind.CATEGORY:
            levels = [run.model.system.variables[each.name].type.levels for run in runs]
            named = in_key_order(level for some in (each.type.levels, *levels) for level in some)
            panels = [(f"{each.name}_{x}", x, look.line) for x, look in zip(named, looks(named), strict=True)]
            groups[f"{'People' if each.owner == PERSON else 'Rows'} at each level of {each.name}"] = panels
    totals = [each.name for each in varying if each.type.domain == POPULATION and each.type.kind <= Kind.REAL]
    groups["Values of the whole population"] = [(name, name, PALETTE[0]) for name in totals]
    counted = [name for name in TURNOVER_SERIES if name in tables[0] and name not in totals]
    groups["The population, with all who have entered and left so far"] = [
        (x, x.replace("_", " "), PALETTE[0]) for x in counted
    ]
    draw = partial(series_panels, tables, worlds)
    captions = {f"{what}: {spread}. Each panel has its own scale.": panels for what, panels in groups.items()}
    return [each for caption, panels in captions.items() for each in _some(caption, draw, panels)]


def of_people(tables: Sequence[pd.DataFrame], worlds: Sequence[str], system: System) -> list[Figure]:
    """Without time, there are no curves: how each variable is spread. A caller's own columns are left out."""
    own = [each for each in system.visible if each.type.domain == PERSON and each.type.kind != Kind.REFERENCE]
    names = [
        each.name for each in own if each.role != Role.GIVEN and each.name not in tables[0].select_dtypes("datetime")
    ]
    caption = f"Each variable among {len(tables[0]):,} simulated people."
    return _some(caption, partial(people_panels, tables, worlds), names)


def of_result(result: object) -> Figure | None:
    return figure_of("", result.plot, "png") if hasattr(result, "plot") else None


def figure_of(caption: str, draw: Callable[[], "Axes"], kind: str = "svg") -> Figure:
    try:
        return Figure(caption, image(draw, kind))
    except ParibusError as error:
        return Figure(f"A figure is left out. {error.message}", None)


def _some(caption: str, draw: Callable[[Any], "Axes"], panels: Sequence[Any]) -> list[Figure]:
    """As many figures as the panels need, up to a limit."""
    starts, left = range(0, len(panels), _PANELS)[:_MOST_FIGURES], len(panels) - _PANELS * _MOST_FIGURES
    figures = [figure_of(caption, partial(draw, panels[start : start + _PANELS])) for start in starts]
    return figures + [Figure(f"{left:,} more such panels are left out.", None)] * (left > 0)
