"""The arrays that a plan needs, described before their sizes are known."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

__all__ = ["Column", "Resource", "Scratch", "Shape", "Slot", "new_mask"]

_serial_numbers = itertools.count()


class Shape(NamedTuple):
    """The size of a batch. Its rows are each replicate's people, one replicate after another."""

    people: int
    replicates: int
    steps: int
    threads: int = 1

    @property
    def rows(self) -> int:
        return self.people * self.replicates

    @property
    def words(self) -> int:
        """The length of a mask."""
        return (self.rows + 63) // 64


@dataclass(eq=False)
class Column:
    """A value for each row, or for each replicate. A batch's columns are its whole state."""

    name: str
    dtype: Any
    personal: bool
    varying: bool
    missing: bool = False  # whether it may be; integers then use -1
    truth: bool = False  # holds only 0 and 1
    restless: bool = False  # changes in most rows at most steps, so that looking for changes is a waste
    sources: "frozenset[Column] | None" = None  # it changes only where one of these does
    sparse: bool = False  # zero for most people, as a count of ill contacts is
    depth: int | None = 1  # steps kept; None for all
    serial: int = field(default_factory=lambda: next(_serial_numbers))

    def width(self, shape: Shape) -> int:
        return shape.rows if self.personal else shape.replicates

    def layers(self, shape: Shape) -> int:
        return min(self.depth or shape.steps + 1, shape.steps + 1)

    def size(self, shape: Shape) -> int:
        return self.layers(shape) * self.width(shape) + 64  # scans read whole words


@dataclass(eq=False)
class Scratch:
    """Working space, which can be rebuilt from the columns."""

    name: str
    dtype: Any
    size: Callable[[Shape], int]


@dataclass(eq=False)
class Slot:
    """An array that a stage in Python supplies, because its size depends on the data."""

    name: str


Resource = Column | Scratch | Slot


def new_mask(name: str) -> Scratch:
    """A bit for each row."""
    return Scratch(name, np.int64, lambda shape: shape.words)
