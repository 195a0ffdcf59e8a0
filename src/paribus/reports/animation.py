"""A run as an animated image."""

import os
from collections.abc import Sequence
from pathlib import Path
from textwrap import shorten

import numpy as np

from .. import snapshots
from ..errors import DataError, ModelError, listing
from ..files import replacing, require_writable
from ..plots.animation import Stage, write_animation
from ..plots.looks import Look
from ..progress import Progress
from ..run import Run

__all__ = ["animate"]

_FORMATS = {".gif": "GIF", ".webp": "WEBP", ".png": "PNG"}
_MOST_FRAMES, _FASTEST = 251, 50


def animate(
    runs: Run | Sequence[Run],
    path: str | os.PathLike[str],
    *,
    colour: str | None = None,
    position: Sequence[str] | None = None,
    fps: float = 10,
    progress: Progress | None = None,
) -> None:
    """Write a run's first replicate as a .gif, .webp or .png: on a map if people have positions, or else in a grid.

    Two runs with one seed play side by side, and whoever differs between them is marked.

    Args:
        colour: The variable that colours people; by default, the model's state.
        position: The two variables that place people, if not those of a `Nearby` layer.
        fps: Frames a second.
    """
    runs = list(runs) if isinstance(runs, list | tuple) else [runs]  # type: ignore[list-item]
    if not 1 <= len(runs) <= 2 or not all(isinstance(run, Run) for run in runs):
        raise TypeError("This needs a `Run`, or a list of two. Make one with `model.simulate()`.")
    if not (kind := _FORMATS.get(Path(path).suffix.lower())):
        hint = f"End its name with {listing(_FORMATS, last='or')}."
        raise DataError(f"Cannot tell what kind of animation to write as `{os.fspath(path)}`.", hint=hint)
    if not 0.1 <= fps <= _FASTEST:
        raise ModelError(f"`fps` must be from 0.1 to {_FASTEST}, but it is {fps}.")
    require_writable(path)
    replays = [run._again for run in runs]
    if len({(run.seed, run.n, run.steps, e.setting.replicates[0]) for run, e in zip(runs, replays, strict=True)}) > 1:
        raise ModelError("These runs are not of the same people.", hint="Give both one `seed`, `n` and `steps`.")
    run, scene = runs[0], snapshots.scene(replays[0].system, colour, position)
    if not (colour := scene.colour) or not run.steps:
        raise ModelError("An animation needs steps, and a variable that each person has.", hint="Use `run.plot()`.")
    snapshots.scene(replays[-1].system, colour, scene.place)
    steps = snapshots.spaced(run.steps + 1, _MOST_FRAMES)
    rows = snapshots.cast(run.n, len(steps), bool(scene.place))
    worlds = [snapshots.take(each.model, each.setting, scene.names, rows, steps) for each in replays]
    painted = snapshots.painted([world[colour] for world in worlds])
    down, across = np.divmod(np.arange(len(rows), dtype=float), snapshots.grid_columns(len(rows)))
    places = [axes or [across, -down] for axes in scene.places(worlds)]
    stages = [
        Stage(_title(each, len(runs)), *(np.broadcast_to(array, (len(steps), len(rows))) for array in (*axes, codes)))
        for each, axes, codes in zip(runs, places, painted.codes, strict=True)
    ]
    key = list(zip(painted.levels, painted.looks, strict=True))
    if any((codes == snapshots.MISSING).any() for codes in painted.codes):
        stages = [each._replace(codes=np.minimum(each.codes, len(key))) for each in stages]
        key.append(("missing", Look("#DDDDDD", "#DDDDDD", "P")))
    who = f", {len(rows):,} of {run.n:,} people" * (len(rows) < run.n)
    captions = [f"{colour} at step {step:,} (seed {run.seed}{who})" for step in steps]
    box = [snapshots.extent(axes) for axes in zip(*places, strict=True)]
    with replacing(path) as file:
        write_animation(file, kind, stages, key, captions, box, fps, progress)


def _title(run: Run, worlds: int) -> str:
    done = "; ".join(dict.fromkeys(line.span.text for line in run.model.statements if line.round))
    return shorten(done, 56, placeholder=" ...") or "The model as it is" * (worlds > 1)
