"""A calibration's figures: the data among runs or forecasts, the draws, and their drift with the tolerance."""

from typing import TYPE_CHECKING

import pandas as pd

from .curves import histogram
from .marks import legend, nested_bands, step_axis
from .style import GREY, INK, PALETTE, literal, panels

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["plot_draws", "plot_drift", "plot_predictive"]


def plot_predictive(table: pd.DataFrame, ax: "Axes | None" = None, what: str = "runs") -> "Axes":
    """Bands, and the data. A line marks their end, if the bands go on."""
    groups = table.groupby("variable", sort=False)
    axes = panels(groups.ngroups, ax)
    for each, (name, rows) in zip(axes, groups, strict=False):
        alone, clock = len(rows) == 1, "date" if "date" in rows and len(rows) > 1 else "t"
        # A single value is drawn as a short band.
        runs, t = (rows.iloc[[0, 0]], rows["t"].iloc[0] + pd.Series([-0.3, 0.3])) if alone else (rows, rows[clock])
        points = [runs[column] for column in ("low", "lower_quartile", "median", "upper_quartile", "high")]
        marks = nested_bands(each, t, points, PALETTE[0])
        marks += each.plot(rows[clock], rows["observed"], "o", color=INK, markersize=4, clip_on=False)
        if (end := table.loc[table["observed"].notna(), clock].max()) < rows[clock].max():
            each.axvline(end, color=GREY, linewidth=0.8)
        (_date_axis if clock == "date" else step_axis)(each)
        each.set_ylabel(literal(name))
        if alone:
            each.set(xticks=[], xlabel="", xlim=(t.iloc[0] - 0.7, t.iloc[1] + 0.7))
    legend(axes[0], dict(zip(["median", "50%", f"95% of {what}", "observed"], marks, strict=True)))
    return axes[0]


def _date_axis(ax: "Axes") -> None:
    from matplotlib import dates

    ax.xaxis.set_major_locator(locator := dates.AutoDateLocator(minticks=3, maxticks=7))  # type: ignore[no-untyped-call]
    ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    ax.set_xmargin(0)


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
