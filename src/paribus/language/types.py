"""What an expression's values are."""

from enum import IntEnum
from typing import NamedTuple

from .domains import PERSON, POPULATION, Domain

__all__ = ["Kind", "Table", "Type"]


class Kind(IntEnum):
    """What a value is. From `TRUTH` to `REAL`, each can hold those before it."""

    UNKNOWN = 0  # `missing`, or a given column before its table is seen
    TRUTH = 1
    BINARY = 2  # true or false, written 1 or 0, as a Bernoulli draw is
    INTEGER = 3
    REAL = 4
    CATEGORY = 5
    REFERENCE = 6  # names a person, or a row of another kind


class Type(NamedTuple):
    kind: Kind
    domain: Domain = POPULATION
    missing: bool = False  # whether it might be missing
    levels: tuple[str, ...] = ()
    dated: bool = False  # of a given column: whether it holds dates, as days from the `start` in the text
    target: Domain = PERSON  # of a reference: the kind of row that it names

    @property
    def two_valued(self) -> bool:
        return self.kind in (Kind.TRUTH, Kind.BINARY)


class Table(NamedTuple):
    """A look-up table that is `given`, and the columns that are its keys."""

    name: str
    keys: tuple[str, ...]
