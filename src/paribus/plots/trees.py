"""A tree of transmission against time: the reproduction number, and the cases of each layer."""

from typing import TYPE_CHECKING

import pandas as pd

from .marks import band, legend, step_axis
from .style import PALETTE, styled_axes, title

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["plot_layers", "plot_reproduction"]

_COMPLETE = 0.95


def plot_reproduction(table: pd.DataFrame, ax: "Axes | None" = None) -> "Axes":
    """Dotted, with no band, where the run ended before the cases had had their offspring."""
    ax, whole = styled_axes(ax), table[~(table["complete"] < _COMPLETE)]
    lines = {"With its 95% interval": band(ax, whole["t"], whole["R"], whole["low"], whole["high"], color=PALETTE[0])}
    if len(whole) < len(table):
        late = table.iloc[max(len(whole) - 1, 0) :]
        (lines["Cut short by the end of the run"],) = ax.plot(late["t"], late["R"], ":", color=PALETTE[0])
        legend(ax, lines)
    ax.axhline(1, color="grey", linewidth=0.8)
    ax.set(ylabel="Reproduction number", ylim=(0, max(1.2, 1.4 * table["R"].max())))
    title(ax, "Mean offspring, by when the cases were infected")
    step_axis(ax, table)
    return ax


def plot_layers(table: pd.DataFrame, every: int, ax: "Axes | None" = None) -> "Axes":
    ax, cases = styled_axes(ax), table.pivot(index="t", columns="layer", values="cases")
    cases = cases.reindex(range(cases.index.min(), cases.index.max() + 1, every), fill_value=0)
    areas = ax.stackplot(cases.index, cases.to_numpy().T, colors=PALETTE)
    legend(ax, dict(zip(cases.columns[::-1], areas[::-1], strict=True)))
    step_axis(ax, table)
    ax.set_ylabel("Cases" if every == 1 else f"Cases in {every:,} steps")
    return ax
