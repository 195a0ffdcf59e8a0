"""One world, or two laid over each other, in a panel for each variable. Of two, the second is dashed and dark."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from .curves import counted, histogram, level_axis
from .marks import band, intervals, over_replicates, shortened, step_axis
from .style import GREY, INK, PALETTE, new_figure, panels, styled, title

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["effect_panels", "people_panels", "series_panels"]

_SMALL, _MOST_BARS = (3.2, 2.0), 12


def series_panels(
    tables: Sequence[pd.DataFrame], worlds: Sequence[str], series: Sequence[tuple[str, str, str]]
) -> "Axes":
    """Each of `series`, which is a column, a title and a colour, against `t`."""
    axes = panels(len(series), None, _SMALL, across=3)
    for ax, (name, words, colour) in zip(axes, series, strict=True):
        for table in tables[::-1]:
            t, low, middle, high = over_replicates(table if name in table else table.assign(**{name: 0}), name)
            style = {"color": colour} if table is tables[0] else {"color": INK, "linestyle": "--", "linewidth": 1}
            band(ax, t, middle, low, high, opacity=0.22 if table is tables[0] else 0.1, **style)
        title(ax, shortened(words, 34))
        step_axis(ax, tables[0])
    return _keyed(axes, worlds, INK)


def people_panels(tables: Sequence[pd.DataFrame], worlds: Sequence[str], names: Sequence[str]) -> "Axes":
    """The share of people at each value of each variable."""
    from matplotlib.ticker import PercentFormatter

    axes = panels(len(names), None, _SMALL, across=3)
    for ax, name in zip(axes, names, strict=True):
        pooled = pd.concat([table[name] for table in tables]).dropna()
        if pooled.dtype.kind in "iuf" and pooled.nunique() > _MOST_BARS:
            edges = np.array(histogram(pooled, 30))
            counts = [counted(table[name], edges.tolist()) for table in tables]
            ax.ticklabel_format(axis="x", useOffset=False, scilimits=(-5, 9))  # so that a year or a code reads as one
            ax.locator_params(axis="x", nbins=5 if np.abs(edges).max() < 1e4 else 2)
        else:
            levels = pooled.value_counts().head(_MOST_BARS).index.sort_values()
            counts = [table[name].value_counts().reindex(levels, fill_value=0).to_numpy() for table in tables]
            level_axis(ax, levels, 30)
            edges = (np.arange(len(levels))[:, None] + (-0.35, 0.35)).ravel()
            counts = [np.insert(each, range(1, len(each)), 0) for each in counts]  # the gaps between bars
        if len(edges) > 1:
            ax.stairs(counts[0] / len(tables[0]), edges, fill=True, color=PALETTE[0], alpha=0.6)
            for second in counts[1:]:
                ax.stairs(second / len(tables[-1]), edges, color=INK, linestyle="--")
        ax.yaxis.set_major_formatter(PercentFormatter(1))
        title(ax, shortened(name, 34))
    return _keyed(axes, worlds, PALETTE[0])


def effect_panels(rows: Sequence[tuple[str, float, float, float, float]]) -> "Axes":
    """From each outcome's name, estimate, interval and value under no effect. Each has its own scale."""
    axes = new_figure((7.5, 0.15 + 0.62 * len(rows))).subplots(len(rows), squeeze=False)[:, 0]
    for ax, (name, estimate, low, high, null) in zip(map(styled, axes), rows, strict=True):
        ax.axvline(null, color=GREY, linewidth=0.8)
        intervals(ax, [0], [estimate], [low], [high])
        ax.set_yticks([0], [shortened(name, 32)])
        ax.tick_params(axis="y", length=0)
        ax.tick_params(axis="x", labelsize="small")
        ax.spines["left"].set_visible(False)
    return axes[0]


def _keyed(axes: "Sequence[Axes]", worlds: Sequence[str], colour: str) -> "Axes":
    from matplotlib.lines import Line2D

    if len(worlds) > 1:
        keys = Line2D([], [], color=colour, linewidth=2), Line2D([], [], color=INK, linestyle="--", linewidth=1)
        labels = [shortened(each, 12 + 24 * min(len(axes), 3)) for each in worlds]
        axes[0].figure.legend(keys, labels, loc="outside upper left", frameon=False)
    return axes[0]
