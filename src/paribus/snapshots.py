"""A run as frames: some people's values at evenly spaced steps, for an animation or the explorer."""

from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from .engine.data.setting import Setting
from .engine.ir.stages import Phase
from .engine.planner.plan import Output, Request
from .engine.runtime.batch import Batch
from .engine.runtime.recording import presented
from .errors import ModelError, suggest
from .language import Kind, Role, System
from .language.overview import main_state, positions
from .plots.looks import Look, in_reading_order, looks, shades
from .progress import Progress

if TYPE_CHECKING:
    from .model import Model

__all__ = [
    "Painted",
    "Reel",
    "Scene",
    "Snapshots",
    "cast",
    "extent",
    "grid_columns",
    "painted",
    "scene",
    "spaced",
    "take",
]

MISSING = 255  # the code of a missing value
_MOST_ON_A_MAP, _MOST_IN_A_GRID, _MOST_CELLS = 10_000, 2_500, 3_000_000
_TWO_LEVELS = {Kind.TRUTH: ("false", "true"), Kind.BINARY: ("0", "1")}
_MOST_LEVELS, _RANGES, _MOST_SAMPLED = 24, 5, 100_000


class Scene(NamedTuple):
    """The variable that colours people, and any two that place them."""

    colour: str | None
    place: tuple[str, ...]
    on_earth: bool = False  # they are longitude and latitude

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(name for name in (self.colour, *self.place) if name))

    def places(self, worlds: Sequence["Snapshots"]) -> list[list[np.ndarray]]:
        """Each world's coordinates, in one unit across and up."""
        axes = [[world[name].values for name in self.place] for world in worlds]
        if not self.on_earth:
            return axes
        shrink = np.cos(np.radians(np.mean(extent([up for _, up in axes]))))
        return [[across * shrink, up] for across, up in axes]


class Reel(NamedTuple):
    """One variable as `(frame, person)`, with one frame if it never changes. Missing is NaN."""

    values: np.ndarray
    levels: tuple[str, ...] | None  # what the values count, for a category or a truth


class Painted(NamedTuple):
    """Each world's reel as codes into one key."""

    codes: list[np.ndarray]
    levels: list[str]
    looks: list[Look]


Snapshots = dict[str, Reel]


def scene(system: System, colour: str | None = None, place: Sequence[str] | None = None) -> Scene:
    """The caller's choice, checked; or else the model's state, and the coordinates of its `Nearby` layer."""
    known = {each.name: each for each in system.visible if each.type.personal and each.role != Role.OUTCOME}
    for name in [*([colour] if colour else []), *(place or ())]:
        if name not in known:
            raise ModelError(f"`{name}` is not a variable of each person.", hint=suggest(str(name), known, "variables"))
    if place and (len(place) != 2 or any(known[name].type.kind == Kind.CATEGORY for name in place)):
        raise ModelError("A position is two numbers.", hint="Name the variable that goes across, then the one up.")
    colour, found = colour or main_state(system), None if place else positions(system)
    return Scene(colour, found[:2], found[2]) if found else Scene(colour, tuple(place or ()))


def spaced(count: int, most: int) -> np.ndarray:
    """At most `most` of the numbers below `count`, at even gaps from the first, and always the last.

    >>> spaced(11, 5).tolist()
    [0, 3, 6, 9, 10]
    """
    return np.unique(np.append(np.arange(0, count, max(1, -(-(count - 1) // max(most - 1, 1)))), count - 1))


def cast(people: int, frames: int, on_map: bool) -> np.ndarray:
    """The rows to show: everyone if they fit, or else a sample that is the same each time."""
    most = min(_MOST_ON_A_MAP if on_map else _MOST_IN_A_GRID, _MOST_CELLS // frames)
    return np.arange(people) if people <= most else np.sort(np.random.default_rng(0).choice(people, most, False))


def extent(coordinates: Sequence[np.ndarray]) -> tuple[float, float]:
    """The least and the greatest of the finite values, moved apart if they are the same."""
    low = min(float(each.min(where=np.isfinite(each), initial=np.inf)) for each in coordinates)
    high = max(float(each.max(where=np.isfinite(each), initial=-np.inf)) for each in coordinates)
    return (low, high) if low < high else (low - 1, high + 1) if low == high else (0.0, 1.0)


def grid_columns(people: int) -> int:
    return int(np.ceil(np.sqrt(people)))


def take(
    model: "Model",
    setting: Setting,
    names: Sequence[str],
    rows: np.ndarray,
    steps: np.ndarray,
    last: Sequence[str] = (),
    progress: Progress | None = None,
) -> Snapshots:
    """The setting's first replicate: `names` at each of `steps`, and the final values of those in `last`.

    The keys of final values are in brackets, so that a variable may be asked for in both ways.
    """
    variables = model.typed(setting).variables
    plan, _ = model.world(setting, Request(live=tuple(names), final=tuple(last)))
    batch = Batch(plan, setting, 1, setting.threads)
    batch.start()

    def now(output: Output) -> np.ndarray:
        return batch.view(output.column)[0].take(rows, mode="clip")  # a column that is common to all has one entry

    starts = plan.live[Phase.START]
    first = {name: _reel(now(starts[name])[None], starts[name]) for name in names}
    moving = {name: plan.live[Phase.STEP][name] for name in names if setting.steps and variables[name].step}
    later = {name: np.empty((len(steps) - 1, len(rows)), e.column.dtype) for name, e in moving.items()}
    for frame, (before, step) in enumerate(pairwise(steps.tolist())):
        batch.advance(step - before)
        for name, output in moving.items():
            later[name][frame] = now(output)
        if progress:
            progress(step / setting.steps)
    batch.finish()
    for name, output in moving.items():
        start, levels = first[name]
        start = start if variables[name].start else np.full_like(start, np.nan)
        first[name] = Reel(np.concatenate([start, _reel(later.pop(name), output).values]), levels)
    ends = {f"({name})": _reel(now(plan.final[name])[None], plan.final[name]) for name in last}
    return first | ends


def painted(reels: Sequence[Reel]) -> Painted:
    """One key for all the worlds: a level's name means the same in each, and so does a number's range."""
    if all(reel.levels is not None for reel in reels):
        levels = in_reading_order(level for reel in reels for level in reel.levels or ())
        if len(levels) > _MOST_LEVELS:
            levels[_MOST_LEVELS - 1 :] = [f"{len(levels) - _MOST_LEVELS + 1:,} others"]
        place = {level: i for i, level in enumerate(levels)}
        tables = [[place.get(level, len(levels) - 1) for level in reel.levels or ()] + [MISSING] for reel in reels]
        indices = (np.nan_to_num(reel.values, nan=-1).astype(np.int32) for reel in reels)
        return Painted(
            [np.array(table, np.uint8)[i] for table, i in zip(tables, indices, strict=True)], levels, looks(levels)
        )
    sample = np.concatenate([reel.values.ravel()[:: 1 + reel.values.size // _MOST_SAMPLED] for reel in reels])
    edges, levels = _ranges(sample[np.isfinite(sample)], np.unique(np.concatenate([_few(r.values) for r in reels])))
    codes = [np.where(np.isnan(x), MISSING, np.searchsorted(edges, x, "right")).astype(np.uint8) for x, _ in reels]
    return Painted(codes, levels, shades(len(levels)))


def _few(values: np.ndarray) -> np.ndarray:
    """The distinct values; or if there are many, enough to show that."""
    distinct = pd.unique(values.ravel()[:1000])
    distinct = pd.unique(values.ravel()) if len(distinct) <= _RANGES + 1 else distinct
    return distinct[~np.isnan(distinct)][: _RANGES + 1]


def _ranges(sample: np.ndarray, distinct: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Where one range ends and the next begins, and their names: each value if they are few, or else fifths."""
    if len(distinct) <= _RANGES or not len(sample):
        return distinct[1:_RANGES], [f"{value:.4g}" for value in distinct[:_RANGES]]
    above = sample[sample > sample.min()]  # most people may share the least value, as with a count of sick contacts
    cuts = np.quantile(above if len(above) else sample, np.arange(_RANGES - 1) / (_RANGES - 1), method="lower")
    if len(above) > (1 - 1 / _RANGES) * len(sample):
        cuts = np.quantile(sample, np.arange(1, _RANGES) / _RANGES, method="lower")
    digits = next((d for d in range(3, 8) if len({f"{cut:.{d}g}" for cut in cuts}) == len(set(cuts))), 8)
    words = list(dict.fromkeys(f"{float(f'{cut:.{digits}g}'):,.8g}" for cut in cuts))
    edges = np.array([word.replace(",", "") for word in words]).astype(float)
    return edges, [f"under {words[0]}", *(f"{a} to under {b}" for a, b in pairwise(words)), f"{words[-1]} or more"]


def _reel(stored: np.ndarray, output: Output) -> Reel:
    kind, shown = output.type, presented(stored.ravel(), output)
    if kind.kind == Kind.CATEGORY:
        codes = shown.codes.astype(float)
        return Reel(np.where(codes < 0, np.nan, codes).reshape(stored.shape), kind.levels)
    values = shown.astype(float) if isinstance(shown, np.ndarray) else shown.to_numpy(float, na_value=np.nan)
    return Reel(values.reshape(stored.shape), _TWO_LEVELS.get(kind.kind))
