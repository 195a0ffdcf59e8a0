"""A tree of transmission against time: the reproduction number, and the cases of each layer."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from .marks import band, legend, step_axis, times
from .style import PALETTE, styled_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["plot_layers", "plot_reproduction"]

_COMPLETE = 0.95


def plot_reproduction(table: pd.DataFrame, ax: "Axes | None" = None) -> "Axes":
    """Dotted, with no band, where the run ended before the cases had had their offspring."""
    ax, whole = styled_axes(ax), table[~(table["complete"] < _COMPLETE)]
    lines = {
        "With its 95% interval": band(
            ax, times(table)[whole.index], whole["R"], whole["low"], whole["high"], color=PALETTE[0]
        )
    }
    if len(whole) < len(table):
        late = table.iloc[max(len(whole) - 1, 0) :]
        (lines["Cut short by the end of the run"],) = ax.plot(
            times(table)[late.index], late["R"], ":", color=PALETTE[0]
        )
        legend(ax, lines)
    ax.axhline(1, color="grey", linewidth=0.8)
    ax.set(ylabel="Reproduction number of new cases", ylim=(0, max(1.2, 1.4 * table["R"].max())))
    step_axis(ax, table)
    return ax


def plot_layers(table: pd.DataFrame, every: int, ax: "Axes | None" = None) -> "Axes":
    ax, cases = styled_axes(ax), table.pivot(index="t", columns="layer", values="cases")
    cases = cases.reindex(range(cases.index.min(), cases.index.max() + 1, every), fill_value=0)
    first, last = times(table)[[0, -1]]
    areas = ax.stackplot(np.linspace(first, last, len(cases)), cases.to_numpy().T, colors=PALETTE)
    legend(ax, dict(zip(cases.columns[::-1], areas[::-1], strict=True)))
    step_axis(ax, table)
    ax.set_ylabel("Cases" if every == 1 else f"Cases in {every:,} steps")
    return ax
