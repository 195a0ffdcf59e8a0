"""Places on a map, each as a tile."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .looks import MISSING, MOST_LOOKS, in_key_order, looks
from .style import GREY, literal, styled_axes, title

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.collections import PolyCollection

__all__ = ["plot_map", "tile_size"]

_CORNERS = np.array([(-0.5, -0.5), (0.5, -0.5), (0.5, 0.5), (-0.5, 0.5)])
_LEAST_FILLED = 0.1  # of a lattice, for places to count as its patches
_MOST_RIMMED = 400


def tile_size(across: np.ndarray, up: np.ndarray, stretch: float = 1) -> tuple[float, float]:
    """Patches of a lattice touch. Scattered places are squares, on a map where a unit up is `stretch` units across.

    >>> tile_size(np.array([0, 2, 0, 2.0]), np.array([0, 0, 3, 3.0]))
    (2.0, 3.0)
    """
    known = np.isfinite(across) & np.isfinite(up)
    if not known.any() or not (breadth := max(np.ptp(across[known]), stretch * np.ptp(up[known]))):
        return 1.0, 1.0 / stretch
    cells, gaps = 1.0, []
    for axis in (across[known], up[known]):
        steps = np.diff(np.unique(axis))
        gaps.append(float(steps.min()) if len(steps) else 0.0)
        multiples = steps / (gaps[-1] or 1)
        cells *= 1 + multiples.sum() if np.allclose(multiples, multiples.round(), rtol=0, atol=0.01) else np.inf
    if known.sum() >= max(_LEAST_FILLED * cells, 4):
        return gaps[0] or gaps[1], gaps[1] or gaps[0]
    side = float(0.5 * breadth / np.sqrt(known.sum()))
    return side, side / stretch


def _tiles(across: np.ndarray, up: np.ndarray, size: tuple[float, float], **style: Any) -> "PolyCollection":
    from matplotlib.collections import PolyCollection

    corners: Any = np.column_stack([across, up])[:, None] + _CORNERS * size
    return PolyCollection(corners, antialiaseds=len(across) <= _MOST_RIMMED, **style)


def plot_map(
    across: "pd.Series[float]", up: "pd.Series[float]", values: "pd.Series[Any]", on_earth: bool, ax: "Axes | None"
) -> "Axes":
    """Numbers get a scale of shades, and levels a key. The name of `values` is the title."""
    from matplotlib import colormaps
    from matplotlib.patches import Patch

    ax, known = styled_axes(ax, (6.0, 5.0)), np.isfinite(across.to_numpy(float)) & np.isfinite(up.to_numpy(float))
    x, y, values = across.to_numpy(float)[known], up.to_numpy(float)[known], values[known]
    stretch = 1.0
    if on_earth and len(x):
        x = x % 360 if np.ptp(x % 360) < np.ptp(x) - 1 else x  # so that the date line does not part them
        stretch = 1 / np.cos(np.radians(np.clip(np.median(y), -85, 85)))
    drawn = _tiles(x, y, tile_size(x, y, stretch), edgecolors=GREY, linewidths=0.3 * (len(x) <= _MOST_RIMMED))
    if isinstance(values.dtype, pd.CategoricalDtype):
        levels = in_key_order(values.cat.categories)
        fills = [look.fill for look in looks(levels)]
        codes = values.cat.reorder_categories(levels).cat.codes
        drawn.set_facecolor(np.array([*fills, MISSING.fill])[codes].tolist())
        keys = [Patch(fc=fill, ec=GREY, label=literal(level)) for level, fill in zip(levels, fills, strict=True)]
        ax.legend(handles=keys[:MOST_LOOKS], loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    else:
        drawn.set(
            array=values.to_numpy(float, na_value=np.nan), cmap=colormaps["YlOrBr"].with_extremes(bad=MISSING.fill)
        )
        ax.figure.colorbar(drawn, ax=ax, shrink=0.8)
    ax.add_collection(drawn)
    ax.autoscale_view()
    ax.set(aspect=stretch, xlabel=literal(across.name), ylabel=literal(up.name))
    title(ax, literal(values.name) + f" ({(~known).sum():,} with no position)" * (not known.all()))
    return ax
