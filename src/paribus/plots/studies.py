"""The figures of the worked studies."""

from collections.abc import Callable
from itertools import cycle
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from .marks import band, intervals, legend, row_axes
from .style import INK, PALETTE, new_figure, styled, styled_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["city_study", "epidemic_curves", "false_edges", "method_scores", "valley_study"]

_Drawing = Callable[["Axes"], object]
_TAIL = 0.02  # of the highest peak; the last few cases would squeeze the epidemic into a corner


def epidemic_curves(curves: pd.DataFrame, ax: "Axes | None" = None) -> "Axes":
    """For each `model`, the `mean` percentage infected against `t`, in a band from `low` to `high`."""
    ax = styled_axes(ax)
    for (name, rows), dash in zip(curves.groupby("model", sort=False), cycle(["-", "--", ":"]), strict=False):
        band(ax, rows["t"], rows["mean"], rows["low"], rows["high"], label=name, linestyle=dash)
    last = curves["t"][curves["mean"] >= _TAIL * curves["mean"].max()].max()
    ax.set(xlim=(0, max(last, 1)), ylim=(0, None), xlabel="Week", ylabel="Infected, % (mean, and 95% of runs)")
    legend(ax)
    return ax


def false_edges(frame: pd.DataFrame, ax: "Axes | None" = None) -> "Axes":
    """A point at `extra` on a line from `extra_low` to `extra_high`, for each `analysis` and kind of `data`."""
    analyses = list(dict.fromkeys(frame["analysis"]))
    ax = row_axes(analyses, ax, 0.48)
    for at, (data, rows) in enumerate(frame.groupby("data", sort=False)):
        places = np.array([analyses.index(name) for name in rows["analysis"]]) + 0.3 * (at - 0.5)
        ends = rows["extra_low"], rows["extra_high"]
        intervals(ax, places, rows["extra"], *ends, colour=PALETTE[1 - at], marker="so"[at], label=data)
    ax.locator_params(axis="x", integer=True)
    ax.set_xlabel("False edges in the consensus, and in 95% of bootstrap samples")
    legend(ax)
    return ax


def method_scores(table: pd.DataFrame, ax: "Axes | None" = None) -> "Axes":
    """Each `method`'s `runs` as a bar, with its `coverage` and `bias` beside it."""
    ax = row_axes(table["method"], ax)
    bars = ax.barh(np.arange(len(table)), table["runs"], color=PALETTE[0], height=0.6)
    errors = ["" if np.isnan(each) else f" ({each:.2f})" for each in table["bias_mcse"]]
    notes = list(map("covers {:.0%}, bias {:.2f}{}".format, table["coverage"], table["bias"], errors))
    ax.bar_label(bars, notes, padding=4, fontsize=9)
    ax.set_xlim(0, 1.75 * table["runs"].max())
    ax.set_xlabel("Runs to reach the width (Monte Carlo errors in brackets)")
    return ax


def city_study(city: pd.DataFrame, tree: _Drawing, stress: _Drawing, ax: "Axes | None" = None) -> "Axes":
    """Maps of a city of square neighbourhoods, above what was learnt about it."""
    if ax is None:
        figure = new_figure((11, 7))
        rows = figure.add_gridspec(2, height_ratios=[3, 2])
        top, bottom = figure.add_subfigure(rows[0]), figure.add_subfigure(rows[1])
        (shares, ax), (left, right) = top.subplots(1, 2), bottom.subplots(1, 2, width_ratios=[2, 1])
        _map(shares, city, "minority", "Minority share", "Greys")
        tree(left)
        stress(styled(right))
    assert ax is not None
    _map(ax, city, "peak_week", "Week of the peak", "viridis")
    return ax


def _map(ax: "Axes", city: pd.DataFrame, column: str, label: str, colours: str) -> None:
    """With the segregated area outlined."""
    grid = city.pivot(index="y", columns="x")
    ax.figure.colorbar(ax.imshow(grid[column], cmap=colours, origin="lower"), ax=ax, label=label, shrink=0.8)
    ax.contour(grid["minority"], [0.5], colors="white" if column != "minority" else INK, linewidths=1)
    ax.set(xticks=[], yticks=[])


def valley_study(cells: pd.DataFrame, years: pd.DataFrame, name: str, ax: "Axes | None" = None) -> "Axes":
    """A map called `name`, beside each set of `values`' households by `year` and the `record`."""
    if ax is None:
        left, right = new_figure((11, 5)).subplots(1, 2, width_ratios=[2, 3])
        _valley(left, cells, name)
        ax = styled(right)
    assert ax is not None
    for values, rows in years.groupby("values", sort=False):
        band(ax, rows["year"], rows["mean"], rows["low"], rows["high"], label=values, linewidth=1.2)
    record = years.drop_duplicates("year")
    ax.plot(record["year"], record["record"], color=INK, linewidth=1.8, label="Record")
    ax.set(xmargin=0, ylim=(0, None), xlabel="Year", ylabel="Households (mean, and 95% of runs)")
    legend(ax)
    return ax


def _valley(ax: "Axes", cells: pd.DataFrame, name: str) -> None:
    grid = cells.assign(crop=cells["crop"].where(cells["inside"])).pivot(index="y", columns="x", values="crop")
    image = ax.imshow(grid, cmap="Greys", vmin=-200, vmax=2000, origin="lower")
    ax.figure.colorbar(image, ax=ax, shrink=0.6, boundaries=range(0, 1300, 100), label="The zone's yield, kg")
    marks = {"has_water": ("Water", 5, "."), "farmed": ("Farms", 2, "s"), "lived_in": ("Dwellings", 1, "^")}
    for column, (label, colour, marker) in marks.items():
        rows = cells[cells[column]]
        ax.scatter(rows["x"], rows["y"], s=9, color=PALETTE[colour], marker=marker, linewidths=0, label=label)
    ax.set(xticks=[], yticks=[], title=name)
    ax.legend(loc="upper center", bbox_to_anchor=(0.5, 0), ncols=3, frameon=False, columnspacing=0.6, handletextpad=0)
