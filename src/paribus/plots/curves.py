"""A run at a glance: its series against time, with bands over replicates; or one variable's distribution."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .looks import looks
from .marks import band, legend, over_replicates, shortened, step_axis
from .style import PALETTE, literal, styled_axes, title
from .text import distinct_labels

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["counted", "histogram", "level_axis", "plot_distribution", "plot_series"]

_MOST_BARS, _BINS = 25, 40
_DASHES = "-", "--", ":", "-."


def plot_series(
    series: pd.DataFrame,
    names: Sequence[str],
    unit: str,
    ax: "Axes | None" = None,
    states: Mapping[str, Sequence[str]] | None = None,
) -> "Axes":
    """Each column against `t`: over several replicates, their median and the band that holds 90% of them.

    `states` has each category's levels, so that their counts take the colours that they have elsewhere.
    """
    ax, lines, steps = styled_axes(ax), {}, series["t"].nunique()
    drawn = {name: levels for name, levels in (states or {}).items() if any(f"{name}_{x}" in names for x in levels)}
    styles = {
        f"{name}_{level}": {
            "color": look.line,
            "linestyle": _DASHES[number % len(_DASHES)],
            "marker": look.marker,
            "markerfacecolor": look.fill,
            "markersize": 5,
            "markevery": 1 + steps // 6,
        }
        for number, (name, levels) in enumerate(drawn.items())
        for level, look in zip(levels, looks(levels), strict=True)
    }
    for name in names:
        t, low, middle, high = over_replicates(series, name)
        style: dict[str, Any] = styles[name] if styles.keys() >= set(names) else {}
        lines[name] = band(ax, t, middle, low, high, **style)
    if (replicates := len(series) // steps) > 1:
        title(ax, f"Median and central 90% of {replicates:,} replicates")
    if len(names) > 1:
        legend(ax, lines)
    step_axis(ax, series)
    ax.set_ylabel(literal(unit or (names[0] if len(names) == 1 else "")))
    return ax


def plot_distribution(values: "pd.Series[Any]", unit: str, ax: "Axes | None" = None) -> "Axes":
    """A histogram of numbers, or a bar for each of a few values."""
    ax = styled_axes(ax)
    if values.dtype.kind == "M":
        ax.hist(values.dropna(), min(_BINS, max(values.nunique(), 1)), color=PALETTE[0])
        ax.tick_params("x", labelrotation=30)
    elif values.dtype.kind == "f" or (values.dtype.kind == "i" and values.nunique() > _MOST_BARS):
        edges = histogram(values)
        ax.hist(edges[:-1], edges, weights=counted(values, edges), color=PALETTE[0])
    else:
        counts = values.value_counts().head(_MOST_BARS).sort_index()
        ax.bar(range(len(counts)), counts, color=PALETTE[0])
        level_axis(ax, counts.index, 60)
        unit += f" (the {len(counts)} commonest levels)" * (values.nunique() > len(counts))
    ax.set(xlabel=literal(values.name), ylabel=unit)
    return ax


def histogram(values: Any, bins: int = _BINS) -> list[float]:
    """The edges of up to so many bins. Each holds as many whole numbers, or some would stand out for no reason."""
    numbers = np.asarray(values, float)
    if not (finite := np.isfinite(numbers)).all() or not len(numbers):
        numbers = numbers[finite] if finite.any() else np.zeros(1)
    low, high, bins = numbers.min(), numbers.max(), min(bins, 4 + round(1.2 * len(numbers) ** 0.5))
    if high - low <= 1e-9 * abs(low):  # all are the same, but for rounding
        return (low + max(abs(low), 1) * np.linspace(-0.5, 0.5, (bins | 1) + 1)).tolist()
    if max(-low, high) < 2**50 and (numbers == numbers.round()).all():
        width = np.ceil((high - low + 1) / bins)
        return np.arange(low - 0.5, high + width, width).tolist()
    return np.linspace(low, high, bins + 1).tolist()


def counted(values: Any, edges: Sequence[float]) -> np.ndarray:
    """How many of the values lie in each of `histogram`'s bins. As these are even, nothing needs sorting."""
    return np.histogram(np.asarray(values, float), len(edges) - 1, (edges[0], edges[-1]))[0]


def level_axis(ax: "Axes", levels: Any, room: int) -> None:
    """A tick for each level, tilted if their names take more than `room` characters."""
    words = distinct_labels(levels, 4) if all(isinstance(each, float) for each in levels) else levels
    labels = [shortened(each, 18) for each in words]
    crowded = len(labels) * (max(map(len, labels), default=0) + 1) > room
    ax.set_xticks(range(len(labels)), labels, rotation=40 * crowded, ha="right" if crowded else "center")
