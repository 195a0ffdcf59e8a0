"""Long House Valley from the user's copy of its five data files, or a valley that is made up."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...errors import DataError, listing
from ...files import read_text

__all__ = ["WHERE", "YEARS", "Valley"]

WHERE = (
    "The five files are in github.com/NetLogo/models, under `Sample Models/Social Science/Unverified/data`, "
    "for non-commercial use."
)
YEARS = np.arange(800, 1351)

_WIDTH, _HEIGHT = 80, 120
_GENERAL, _NORTH, _NORTH_DUNES, _MID, _MID_DUNES = 0, 10, 15, 20, 25  # the codes of the map's zones
_NATURAL, _UPLANDS, _KINBIKO, _EMPTY = 30, 40, 50, 60
_BEST, _DUNES = [617, 719, 821, 988, 1153], [642, 749, 855, 1030, 1201]
_YIELDS = {  # kg of maize, from the driest grade of year to the wettest
    _GENERAL: [514, 599, 684, 824, 961],
    _NORTH: _BEST,
    _MID: _BEST,
    _KINBIKO: _BEST,
    _UPLANDS: [411, 479, 547, 659, 769],
    _NORTH_DUNES: _DUNES,
    _MID_DUNES: _DUNES,
}
_DROUGHT_SERIES = {_GENERAL: 0, _NORTH: 1, _KINBIKO: 1, _MID: 2}  # the other zones never have a drought
_SHAPES = {  # -1 is any number of records
    "map.txt": (_WIDTH, _HEIGHT),
    "adjustedPDSI.txt": (4, 1300),
    "environment.txt": (1118, 15),
    "water.txt": (-1, 6),
    "settlements.txt": (-1, 12),
}
_FIRST_DROUGHT_YEAR, _FIRST_HYDROLOGY_YEAR = 200, 382
_LASTING_WATER, _DATED_WATER = 2, 3
_STREAM = [(72, 114), (70, 113), (69, 112), (68, 111), (67, 110), (66, 109), (65, 108), (65, 107)]
_FLOODS = [  # the zones that hold water, from one year to another
    (list(_DROUGHT_SERIES), 980, 1119),
    (list(_DROUGHT_SERIES), 1180, 1229),
    ([_KINBIKO], 800, 929),
    ([_KINBIKO], 1300, 1449),
]
_HYDROLOGY_SERIES = [_GENERAL, _NORTH, _MID, _NATURAL, _KINBIKO]


@dataclass(frozen=True, eq=False)
class Valley:
    """`zones[x, y]` is the map. `drought`, `hydrology` and `record` have a column for each of `YEARS`."""

    zones: np.ndarray
    drought: np.ndarray  # the Palmer index of the general, north and mid valley
    hydrology: np.ndarray  # of those three, the natural uplands and Kinbiko
    springs: pd.DataFrame  # x, y, and the first and last year
    record: np.ndarray  # households
    is_made_up: bool = False

    @classmethod
    def read(cls, folder: str | os.PathLike[str]) -> "Valley":
        paths = _five_files(Path(folder).expanduser())
        zones, drought, environment, water, sites = (_numbers(paths[name], shape) for name, shape in _SHAPES.items())
        for at in np.flatnonzero(~np.isin(zones, [*_YIELDS, _NATURAL, _EMPTY]))[:1]:
            raise DataError(f"Number {at + 1:,} of `{paths['map.txt']}` is {zones.flat[at]:g}, not a zone.", hint=WHERE)
        return cls(
            zones[:, ::-1].astype(int),  # the file runs from north to south
            drought[:3, YEARS - _FIRST_DROUGHT_YEAR],
            environment[YEARS - _FIRST_HYDROLOGY_YEAR, 1::3].T,
            _springs(water),
            _households(sites),
        )

    @classmethod
    def made_up(cls) -> "Valley":
        """Always the same one: a winding floor, two long droughts, and a record that rises and falls."""
        rng, (x, y) = np.random.default_rng(0), np.indices((_WIDTH, _HEIGHT))
        across = np.abs(x - 40 - 14 * np.sin(y / 17)) + np.maximum(np.abs(y - 60) - 45, 0)
        floor = np.select([y > 80, y > 70], [_NORTH, _MID], _GENERAL)
        zones = np.select([across < 5, across < 6, across < 18], [floor, _UPLANDS, _NATURAL], _EMPTY)
        zones[(across < 5) & (np.abs(y - 75) < 4)] = _MID_DUNES
        spells = np.repeat(rng.normal(2.9, 0.7, (3, len(YEARS))), 25, axis=1)[:, : len(YEARS)]
        drought = spells - 2.5 * ((np.abs(YEARS - 1150) < 15) | (YEARS > 1275))
        springs = pd.DataFrame({"x": [53, 40, 26, 36], "y": [25, 53, 80, 102], "first": YEARS[0], "last": YEARS[-1]})
        record = np.interp(YEARS, [800, 950, 1050, 1130, 1150, 1200, 1270, 1310], [14, 100, 120, 130, 50, 120, 130, 20])
        return cls(
            zones,
            drought,
            np.tile(drought[0], (5, 1)) * [[1], [1], [1], [0], [1]],
            springs,
            record.round(),
            is_made_up=True,
        )

    @property
    def cells(self) -> pd.DataFrame:
        """Those on which maize can grow."""
        return self._grid.loc[lambda grid: grid["land"].isin(_YIELDS)]

    def in_year(self, year: int) -> pd.DataFrame:
        """Every cell of the map, with its `hydrology`, and whether it is `inside` the valley and `has_water`."""
        hydrology, water = np.zeros(self.zones.shape), np.zeros(self.zones.shape, bool)
        for zone, value in zip(_HYDROLOGY_SERIES, self.hydrology[:, year - YEARS[0]], strict=True):
            hydrology[self.zones == zone] = value
        for zones, first, last in _FLOODS:
            water |= np.isin(self.zones, zones) & (first <= year <= last)
        flowing = self.springs[(self.springs["first"] <= year) & (year <= self.springs["last"])]
        water[flowing["x"], flowing["y"]] = True
        inside = self.zones.ravel() != _EMPTY
        return self._grid.assign(inside=inside, hydrology=hydrology.ravel(), has_water=water.ravel())

    @property
    def _grid(self) -> pd.DataFrame:
        x, y = np.indices(self.zones.shape).reshape(2, -1)
        return pd.DataFrame({"id": np.arange(len(x)), "x": x, "y": y, "land": self.zones.ravel()})

    @property
    def inputs(self) -> dict[str, Any]:
        """The tables that the model reads."""
        none = np.zeros(len(YEARS))
        drought = {zone: self.drought[_DROUGHT_SERIES[zone]] if zone in _DROUGHT_SERIES else none for zone in _YIELDS}
        return {
            "zone": pd.DataFrame({"id": list(_YIELDS)}),
            "cell": self.cells,
            "drought": pd.DataFrame(drought, index=YEARS).rename_axis(index="year", columns="zone").unstack(),
            "yields": pd.DataFrame(_YIELDS).rename_axis(index="grade", columns="zone").unstack(),
            "record": pd.Series(self.record, index=pd.Index(YEARS, name="year")),
        }


def _five_files(folder: Path) -> dict[str, Path]:
    """In any letter case, since the releases differ."""
    try:
        found = {each.name.lower(): each for each in folder.iterdir()}
    except OSError as error:
        raise DataError(f"Cannot read the folder `{folder}`: {error.strerror}.", hint=WHERE) from None
    if absent := [name for name in _SHAPES if name.lower() not in found]:
        raise DataError(f"The folder `{folder}` lacks {listing(absent)}.", hint=WHERE)
    return {name: found[name.lower()] for name in _SHAPES}


def _numbers(path: Path, shape: tuple[int, int]) -> np.ndarray:
    words = read_text(path, "data file").split()
    values = pd.to_numeric(pd.Series(words, dtype=object), errors="coerce").to_numpy(float)
    for at in np.flatnonzero(~np.isfinite(values))[:1]:
        raise DataError(f"Word {at + 1:,} of `{path}` is `{words[at][:20]}`, not a number.", hint=WHERE)
    records, size = shape
    if not words or (len(words) % size if records < 0 else len(words) != records * size):
        wanted = f"records of {size}" if records < 0 else f"{records * size:,}"
        raise DataError(f"`{path}` has {len(words):,} numbers, but should have {wanted}.", hint=WHERE)
    return values.reshape(shape)


def _springs(water: np.ndarray) -> pd.DataFrame:
    _, north, east, kind, first, last = water[np.isin(water[:, 3], [_LASTING_WATER, _DATED_WATER])].T
    x, y = 25 + np.trunc((east - 2392) / 93.5), 45 + np.trunc(37.6 + (north - 7954) / 93.5)
    first, last = np.where(kind == _LASTING_WATER, YEARS[[0, -1], None], [first, last])
    stream = [(*cell, YEARS[0], YEARS[-1]) for cell in _STREAM]
    points = np.vstack([np.column_stack([x % _WIDTH, y % _HEIGHT, first, last]), stream])
    return pd.DataFrame(points.astype(int), columns=["x", "y", "first", "last"])


def _households(sites: np.ndarray) -> np.ndarray:
    """Each habitation site grows in a line to its median date, and shrinks in a line to its end."""
    start, end, before_1950, size = sites[sites[:, 6] == 1][:, [3, 4, 5, 11]].T[:, :, None]
    median = 1950 - before_1950
    growing = np.ceil(size * (YEARS - start) / np.maximum(median - start, 1))
    shrinking = np.ceil(size * (end - YEARS) / np.maximum(end - median, 1))
    stands = (start <= YEARS) & (end > YEARS) & ~((median == YEARS) & (median == start))
    return np.asarray((np.maximum(np.where(median >= YEARS, growing, shrinking), 1) * stands).sum(axis=0))
