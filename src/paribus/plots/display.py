"""How a result shows in a notebook: its summary, then its figure."""

import html
from collections.abc import Callable
from typing import TYPE_CHECKING

from ..errors import ParibusError
from .images import image

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["Displayed", "figure_html"]

_MOST_LINES_SHOWN = 45


class Displayed:
    """A base for whatever prints a summary and has `plot()`."""

    __slots__ = ()

    def plot(self) -> "Axes":
        raise NotImplementedError

    def _repr_html_(self) -> str:
        lines = html.escape(str(self)).splitlines()
        text = '<pre class="tex2jax_ignore mathjax_ignore">{}</pre>'.format("\n".join(lines))
        if len(lines) > _MOST_LINES_SHOWN:
            text = f"<details><summary>{len(lines):,} lines of text</summary>{text}</details>"
        return f"<div>{text}{figure_html(self.plot)}</div>"


def figure_html(draw: Callable[[], "Axes"]) -> str:
    """An `<img>`; or nothing if there is nothing to draw, which `plot()` itself would explain."""
    try:
        address, width, _ = image(draw, "png")
    except ParibusError:
        return ""
    return f'<img src="{address}" width="{width}" alt="Its plot()" style="max-width:100%">'
