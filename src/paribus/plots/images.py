"""A figure as an image inside a page."""

import base64
import io
import threading
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from .style import off_screen

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["Image", "image"]

_drawing = threading.Lock()  # Matplotlib's fonts are shared between threads


class Image(NamedTuple):
    """For an `<img>`, in which nothing can run."""

    address: str  # a data URL
    width: int  # in CSS pixels, at the size at which it was drawn
    height: int


def image(draw: Callable[[], "Axes"], kind: str = "svg") -> Image:
    """The figure that `draw` makes, as "svg" or "png". The same figure gives the same bytes."""
    import matplotlib

    file = io.BytesIO()
    with _drawing, off_screen(), matplotlib.rc_context({"svg.hashsalt": "paribus"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure = draw().figure.figure  # the whole figure, if the axes are in a part of one
        figure.savefig(file, format=kind, dpi=144, metadata={"Date": None} if kind == "svg" else None)
    address = f"data:image/{'svg+xml' if kind == 'svg' else kind};base64,{base64.b64encode(file.getvalue()).decode()}"
    return Image(address, round(96 * figure.get_figwidth()), round(96 * figure.get_figheight()))
