"""A calibration's figures: the data among runs or forecasts, the draws, and their drift with the tolerance."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from .curves import histogram
from .marks import legend, nested_bands, step_axis, times
from .style import GREY, INK, PALETTE, literal, panels

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["plot_draws", "plot_drift", "plot_predictive"]

_DWARFING = 10  # times the highest median; a band that reaches further gets a log scale


def plot_predictive(table: pd.DataFrame, ax: "Axes | None" = None, what: str = "runs") -> "Axes":
    """Bands, and the data. A line marks their end, if the bands go on."""
    groups, end = table.groupby("variable", sort=False), table.loc[table["observed"].notna(), "t"].max()
    axes = panels(groups.ngroups, ax)
    for each, (name, rows) in zip(axes, groups, strict=False):
        alone = len(rows) == 1  # a single value is drawn as a short band
        t, past = times(rows), (rows["t"] <= end).to_numpy()
        runs, span = (rows.iloc[[0, 0]], t[0] + np.array([-0.3, 0.3])) if alone else (rows, t)
        points = [runs[column] for column in ("low", "lower_quartile", "median", "upper_quartile", "high")]
        marks = nested_bands(each, span, points, PALETTE[0])
        marks += each.plot(t, rows["observed"], "o", color=INK, markersize=4, clip_on=False)
        if past.any() and not past.all():
            each.axvline(t[past][-1], color=GREY, linewidth=0.8)
        if rows["low"].min() >= 0 and rows["high"].max() > _DWARFING * rows["median"].max() > 0 and not alone:
            each.set_yscale("symlog", linthresh=rows["median"].max() / 100, linscale=0.5)
            each.set_ylim(bottom=0)
        step_axis(each, rows)
        each.set_ylabel(literal(name))
        if alone:
            each.set(xticks=[], xlabel="", xlim=(t[0] - 1, t[0] + 1))
    legend(axes[0], dict(zip(["median", "50%", f"95% of {what}", "observed"], marks, strict=True)))
    return axes[0]


def plot_draws(draws: pd.DataFrame, ax: "Axes | None" = None) -> "Axes":
    axes = panels(draws.shape[1], ax)
    for each, (name, values) in zip(axes, draws.items(), strict=False):
        each.hist(values, histogram(values, 30), color=PALETTE[0])
        each.set(xlabel=literal(name), ylabel="Draws")
    return axes[0]


def plot_drift(drift: pd.DataFrame, ax: "Axes | None" = None) -> "Axes":
    groups = drift.groupby("parameter", sort=False)
    axes = panels(groups.ngroups, ax)
    for each, (name, rows) in zip(axes, groups, strict=False):
        each.errorbar(rows["tolerance"], rows["mean"], rows["sd"], marker="o", markersize=4, color=PALETTE[0])
        each.set(xlabel="Tolerance", ylabel=f"{literal(name)} (mean and SD)")
        each.set_xlim(1.05 * rows["tolerance"].max() or 1, 0)  # to 0, where the posterior is exact
    return axes[0]
