"""How each estimator's estimates lie about the truth."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from .marks import legend, row_axes
from .style import INK, PALETTE

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["estimate_spreads"]

_MOST_POINTS = 1_000
_GOLDEN = 0.6180339887  # its multiples scatter points evenly, and the same way each time


def estimate_spreads(estimates: pd.DataFrame, summary: pd.DataFrame, ax: "Axes | None" = None) -> "Axes":
    """A row of points for each estimator of `summary`, coloured by whether the interval missed its `truth`."""
    shares = (f"\n{each:.0%} covered" if np.isfinite(each) else "" for each in summary["coverage"])
    ax = row_axes(map("{}{}".format, summary["estimator"], shares), ax, 0.55)
    for place, (name, truth) in enumerate(summary[["estimator", "truth"]].to_numpy()):
        rows = estimates[estimates["estimator"] == name].head(_MOST_POINTS)
        heights = place + 0.5 * (np.arange(len(rows)) * _GOLDEN % 1 - 0.5)
        own = rows.get("truth", truth)  # if each data set has its own, the points are shifted to share one
        missed = ((rows["low"] > own) | (rows["high"] < own)).to_numpy()
        for chosen, colour, label in ((~missed, PALETTE[0], "estimate"), (missed, PALETTE[1], "interval misses")):
            points = (rows["estimate"] + (truth - own)).to_numpy()[chosen], heights[chosen]
            ax.scatter(*points, s=6, color=colour, alpha=0.5, linewidths=0, label="" if place else label)
        ax.vlines(truth, place - 0.5, place + 0.5, INK, linewidth=1.2, label="" if place else "truth")
    ax.set_xlabel("Estimate from one data set")
    legend(ax, markerscale=2.5)
    return ax
