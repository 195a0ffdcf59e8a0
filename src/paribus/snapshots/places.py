"""The places that a picture draws under its people: rows of another kind that have a position."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..language import Domain
from ..plots.looks import MISSING, Look, tints
from .colouring import ABSENT, Colouring, colouring
from .taking import Snapshots

__all__ = ["Places", "at_places", "on_tiles"]

_MOST_DRAWN, _MOST_CELLS = 40_000, 10_000_000
_SPREAD = 0.55  # of a tile's side, so that its rim shows round a crowd
_EVEN_STEPS = 0.7548776662, 0.5698402910  # their multiples fill a square evenly


class Places(NamedTuple):
    kind: Domain
    position: tuple[str, str]
    shade: str | None = None  # the variable that colours them
    home: str | None = None  # the reference that places people, if they have no position of their own

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(name for name in (self.shade, *self.position) if name))

    def drawn(self, rows: np.ndarray, people: Sequence[Snapshots], frames: int) -> np.ndarray:
        """All the rows if they fit; or else evenly many, and those at which the people stand."""
        some = rows[:: -(-len(rows) // min(_MOST_DRAWN, _MOST_CELLS // frames)) or 1]
        if not self.home or len(some) == len(rows):
            return some
        homes = np.concatenate([world.values[self.home].array.ravel() for world in people])
        return rows[np.isin(rows, some) | np.isin(rows, pd.unique(homes))]

    def colouring(self, worlds: Sequence[Snapshots]) -> Colouring:
        """In tints, which no person has."""
        if not self.shade:
            codes = [np.where(world.present, np.uint8(0), np.uint8(ABSENT)) for world in worlds]
            return Colouring(codes, [(self.kind.name, tints(1)[0])])
        codes, key = colouring([world.values[self.shade] for world in worlds], [world.present for world in worlds])
        labels = [f"{self.shade} {label}" if not at else label for at, (label, _) in enumerate(key)]
        missing: list[Look] = [MISSING._replace(marker="s") for _, look in key if look == MISSING]
        return Colouring(codes, list(zip(labels, [*tints(len(key) - len(missing)), *missing], strict=True)))


def at_places(homes: np.ndarray, rows: np.ndarray, coordinate: np.ndarray) -> np.ndarray:
    """The coordinate of each person's place, as `(frame, person)`; NaN for someone who has none."""
    found = pd.Index(rows).get_indexer(pd.Index(homes.ravel())).reshape(homes.shape)
    return np.take_along_axis(np.pad(coordinate, ((0, 0), (0, 1)), constant_values=np.nan), found, axis=1)


def on_tiles(homes: Sequence[np.ndarray], tile: tuple[float, float]) -> list[np.ndarray]:
    """How far across and up each person stands from the middle of their place. It is 0 if nobody shares one."""
    ends = [frame[~np.isnan(frame)] for each in homes for frame in (each[0], each[-1])]
    is_shared = any(len(pd.unique(each)) < len(each) for each in ends)
    turns = np.arange(homes[0].shape[1])
    return [
        is_shared * _SPREAD * side * ((turns * step + 0.5) % 1 - 0.5)
        for step, side in zip(_EVEN_STEPS, tile, strict=True)
    ]
