"""Which variables a picture of people shows, and where it puts them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..errors import ModelError, suggest
from ..language import PERSON, Kind, Role, System
from ..language.overview import main_state, positions
from .taking import Snapshots

__all__ = ["Map", "Picture", "drawable", "grid_columns", "picture_of"]

_LONGITUDES, _LATITUDES = ("longitude", "lon", "long", "lng"), ("latitude", "lat")
_KM_PER_DEGREE = 111.2
_OUTER_SHARE, _FAR = 0.05, 3  # a stray lies this many breadths beyond all but the outer share on its side
_MOST_SAMPLED = 100_000


class Map(NamedTuple):
    """People's coordinates, with one unit across and up, measured from the corner of the box that holds them."""

    across: list[np.ndarray]  # for each world, as `(frame, person)`; NaN for someone with no position
    up: list[np.ndarray]
    width: float  # of the box, which leaves out any strays
    height: float


class Picture(NamedTuple):
    """The variable that colours people, and any two that place them."""

    colour: str | None
    position: tuple[str, ...]
    on_earth: bool = False  # they are longitude and latitude, and the map is in kilometres

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(name for name in (self.colour, *self.position) if name))

    def map(self, worlds: Sequence[Snapshots]) -> Map:
        across, up = ([_coordinates(world, name) for world in worlds] for name in self.position)
        if self.on_earth:
            across, up = _in_kilometres(across, up)
        (left, right), (bottom, top) = _box(across, up)
        return Map([each - left for each in across], [each - bottom for each in up], right - left, top - bottom)


def drawable(system: System) -> list[str]:
    """The numbers and categories that each person has at each step."""
    own = [each for each in system.visible if each.type.domain == PERSON and each.type.kind != Kind.REFERENCE]
    return [each.name for each in own if each.role != Role.OUTCOME]


def picture_of(system: System, colour: str | None = None, position: Sequence[str] | None = None) -> Picture:
    """The caller's choice, checked; or else the model's state, and the coordinates of its `Nearby` layer."""
    known = drawable(system)
    for name in [*([colour] if colour else []), *(position or ())]:
        if name not in known:
            raise ModelError(f"`{name}` is not a variable of each person.", hint=suggest(str(name), known, "variables"))
    if position and (len(position) != 2 or any(system.variables[x].type.kind == Kind.CATEGORY for x in position)):
        raise ModelError("A position is two numbers.", hint="Name the variable that goes across, then the one up.")
    colour, nearby = colour or main_state(system), positions(system)
    if nearby and (not position or tuple(position) == nearby[:2]):
        return Picture(colour, nearby[:2], nearby[2])
    if position:
        across, up = position
        return Picture(colour, (across, up), across.lower() in _LONGITUDES and up.lower() in _LATITUDES)
    return Picture(colour, ())


def grid_columns(people: int) -> int:
    return int(np.ceil(np.sqrt(people)))


def _coordinates(world: Snapshots, name: str) -> np.ndarray:
    array = world.values[name].array
    present = world.present if len(array) > 1 else world.present.any(axis=0)
    return np.where(np.isfinite(array) & present, array, np.nan)


def _sample(coordinates: Sequence[np.ndarray]) -> np.ndarray:
    """Some of the known values, in order; or 0, if there are none."""
    values = np.concatenate([each.ravel()[:: 1 + each.size // _MOST_SAMPLED] for each in coordinates])
    return np.sort(values[~np.isnan(values)]) if not np.isnan(values).all() else np.zeros(1)


def _in_kilometres(longitudes: list[np.ndarray], latitudes: list[np.ndarray]) -> tuple[list[np.ndarray], ...]:
    """East of the people's own middle, so that the date line does not cut them in two; and north."""
    middle = np.angle(np.exp(1j * np.radians(_sample(longitudes))).sum(), deg=True)
    shrink = np.cos(np.radians(np.clip(np.median(_sample(latitudes)), -85, 85)))
    east = [_KM_PER_DEGREE * shrink * ((each - middle + 180) % 360 - 180) for each in longitudes]
    return east, [_KM_PER_DEGREE * each for each in latitudes]


def _box(*axes: list[np.ndarray]) -> list[tuple[float, float]]:
    """The ends of each axis, without any few people who are far from the rest.

    >>> _box([np.array([-999, 1, 2, 3, 4, np.nan])], [np.array([5, 5, 5, 5, 5, 999])])
    [(1.0, 4.0), (5.0, 5.0)]
    """
    worlds, samples = len(axes[0]), [_sample(axis) for axis in axes]
    outer = [max(worlds, round(_OUTER_SHARE * len(each))) * (len(each) > 4 * worlds) for each in samples]
    cores = [(each[count], each[-1 - count]) for each, count in zip(samples, outer, strict=True)]
    reach = _FAR * max(high - low for low, high in cores) or np.inf
    box = []
    for axis, (low, high) in zip(axes, cores, strict=True):
        near = np.concatenate([[low, high], *(each[(each >= low - reach) & (each <= high + reach)] for each in axis)])
        box.append((float(near.min()), float(near.max())))
    return box if any(low < high for low, high in box) else [(low - 1, high + 1) for low, high in box]
