"""People moving and changing state, in one world or several, as an animated image."""

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple

import numpy as np

from .looks import MARKED, Look
from .style import literal, new_figure, off_screen, title

if TYPE_CHECKING:
    from PIL.Image import Image

__all__ = ["Stage", "write_animation"]

_SIDE, _DPI, _GROUND = 4.6, 100, "#F0F0EC"
_SAVING: dict[str, dict[str, Any]] = {  # Pillow's own choices take two or three times as long, to no gain
    "GIF": {"optimize": False},
    "WEBP": {"lossless": True, "method": 0, "quality": 0},
    "PNG": {},
}


class Stage(NamedTuple):
    """One world. Each array is `(frame, person)`."""

    title: str
    x: np.ndarray
    y: np.ndarray
    codes: np.ndarray


def write_animation(
    file: BinaryIO,
    kind: str,
    stages: Sequence[Stage],
    key: Sequence[tuple[str, Look]],
    captions: Sequence[str],
    box: Sequence[tuple[float, float]],
    fps: float,
    progress: Callable[[float], None] | None,
) -> None:
    """A frame for each caption, in Pillow's format `kind`. Whoever differs between two worlds is marked."""
    first, *rest = _frames(stages, key, captions, box, progress)
    first.save(file, kind, save_all=True, append_images=rest, duration=1000 / fps, loop=0, **_SAVING[kind])


def _frames(
    stages: Sequence[Stage],
    key: Sequence[tuple[str, Look]],
    captions: Sequence[str],
    box: Sequence[tuple[float, float]],
    progress: Callable[[float], None] | None,
) -> Iterator["Image"]:
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from PIL import Image

    with off_screen():
        figure = new_figure((_SIDE * len(stages), _SIDE + 0.9))
    figure.set_dpi(_DPI)
    canvas, axes = FigureCanvasAgg(figure), figure.subplots(1, len(stages), squeeze=False)[0]
    size = float(np.clip(0.6 * 72 * _SIDE / stages[0].codes.shape[1] ** 0.5, 2, 11))
    layers = []
    for ax, stage in zip(axes, stages, strict=True):
        x, y = ((low - 0.02 * (high - low), high + 0.02 * (high - low)) for low, high in box)
        ax.set(xlim=x, ylim=y, aspect="equal", xticks=[], yticks=[], facecolor=_GROUND)
        title(ax, literal(stage.title))
        ax.spines[:].set_visible(False)
        halos = ax.plot([], [], "o", ms=2.1 * size, mew=0, color=MARKED)
        people = [ax.plot([], [], m, ms=size, mfc=fill, mec=line, mew=size / 10)[0] for _, (fill, line, m) in key]
        layers.append([*people, *halos])
    labels = [*(literal(name) for name, _ in key), *["differs between the worlds"] * (len(stages) > 1)]
    handles, columns = layers[0][: len(labels)], min(len(labels), 3 * len(stages))
    figure.legend(handles, labels, loc="outside lower center", ncols=columns, frameon=False, markerscale=7 / size)
    caption = figure.suptitle(captions[-1], x=0.01, ha="left", fontsize="medium", fontweight="bold")
    canvas.draw()  # type: ignore[no-untyped-call]
    figure.set_layout_engine("none")
    caption.set_text("")
    canvas.draw()  # type: ignore[no-untyped-call]
    background = canvas.copy_from_bbox(figure.bbox)  # type: ignore[no-untyped-call]
    palette = _palette([look for _, look in key])
    for frame, words in enumerate(captions):
        canvas.restore_region(background)  # type: ignore[no-untyped-call]
        caption.set_text(words)
        figure.draw_artist(caption)
        differs = stages[0].codes[frame] != stages[-1].codes[frame]
        for stage, lines in zip(stages, layers, strict=True):
            commonest_first = np.argsort(-np.bincount(stage.codes[frame], minlength=len(key)), kind="stable")
            for code in (-1, *commonest_first.tolist()):  # so that a crowd hides none of the few
                who = differs if code < 0 else stage.codes[frame] == code
                lines[code].set_data(stage.x[frame][who], stage.y[frame][who])
                figure.draw_artist(lines[code])
        picture = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")  # type: ignore[no-untyped-call]
        yield picture.quantize(palette=palette, dither=Image.Dither.NONE)
        if progress:
            progress((frame + 1) / len(captions))


def _palette(looks: Sequence[Look]) -> "Image":
    """The key's colours and their blends with the ground: one palette for all frames, so that none flickers."""
    from matplotlib.colors import to_rgb
    from PIL import Image

    inks = ["#FFFFFF", "#000000", _GROUND, MARKED, *(colour for look in looks for colour in (look.fill, look.line))]
    pure = np.array([to_rgb(each) for each in dict.fromkeys(inks)])
    # A blend of white would be so near white that Pillow would take it in its place.
    blends = [pure, *(share * pure[1:] + (1 - share) * np.array(to_rgb(_GROUND)) for share in (0.66, 0.33))]
    palette = Image.new("P", (1, 1))
    palette.putpalette(np.round(255 * np.vstack(blends)).astype(np.uint8).tobytes())
    return palette
