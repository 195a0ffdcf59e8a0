"""The size of a batch, and formulas for the numbers that depend on it. A plan holds only the formulas."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Literal, NamedTuple

from ...language.domains import PERSON, POPULATION, Domain

__all__ = [
    "LONGEST_LAG",
    "PEOPLE",
    "REPLICATES",
    "ROWS",
    "STEPS",
    "THREADS",
    "WORDS",
    "Formula",
    "InKind",
    "Shape",
    "Size",
    "members_of",
    "rows_of",
    "table_of",
    "words_of",
]


class Shape(NamedTuple):
    """The size of a batch. A domain's rows are each replicate's members, one replicate after another."""

    members: Mapping[Domain, int]  # in one replicate
    replicates: int
    steps: int
    threads: int = 1
    longest_lag: int = 0  # of those whose length is computed
    kind: Domain = PERSON  # the one at hand

    @property
    def people(self) -> int:
        return self.members[self.kind]

    @property
    def rows(self) -> int:
        return self.people * self.replicates

    def seen_from(self, kind: Domain) -> "Shape":
        """One thread has all the rows of a kind with too few to give each a word of a mask."""
        is_shared = self.members[kind] * self.replicates >= 64 * self.threads
        return (
            self
            if is_shared and kind == self.kind
            else self._replace(kind=kind, threads=self.threads if is_shared else 1)
        )


def table_of(domain: Domain, kind: Domain) -> Domain:
    """What a kind's plan means by a domain: its own rows by `PERSON`, and its own departed likewise."""
    return kind if domain == PERSON else Domain(kind.own(domain.name))


class Size(ABC):
    """A whole number that is known only once the batch is.

    >>> (2 * ROWS + 1).given(Shape({PERSON: 100}, replicates=3, steps=0))
    601
    """

    @abstractmethod
    def given(self, shape: Shape) -> int: ...

    def __add__(self, other: "Size | int") -> "Size":
        return Formula(operator.add, self, other)

    def __mul__(self, other: "Size | int") -> "Size":
        return Formula(operator.mul, self, other)

    __radd__, __rmul__ = __add__, __mul__


class Formula(Size):
    """A function of other sizes, and of plain numbers."""

    def __init__(self, function: Callable[..., int], *operands: Size | int) -> None:
        self.function, self.operands = function, operands

    def given(self, shape: Shape) -> int:
        return self.function(*[each if isinstance(each, int) else each.given(shape) for each in self.operands])


@dataclass(eq=False)
class InKind(Size):
    """A size in another kind's terms."""

    kind: Domain
    size: Size

    def given(self, shape: Shape) -> int:
        return self.size.given(shape.seen_from(self.kind))


@dataclass(eq=False)
class _Members(Size):
    domain: Domain

    def given(self, shape: Shape) -> int:
        return 1 if self.domain == POPULATION else shape.members[table_of(self.domain, shape.kind)]


@dataclass(eq=False)
class _Count(Size):
    of: Literal["replicates", "steps", "threads", "longest_lag"]

    def given(self, shape: Shape) -> int:
        return getattr(shape, self.of)


@cache
def members_of(domain: Domain) -> Size:
    """Its rows in one replicate."""
    return _Members(domain)


@cache
def rows_of(domain: Domain) -> Size:
    """Its rows in all of a batch's replicates."""
    return members_of(domain) * REPLICATES


@cache
def words_of(domain: Domain) -> Size:
    """The length of a mask, which has a bit for each row."""
    return Formula(operator.floordiv, rows_of(domain) + 63, 64)


REPLICATES, STEPS, THREADS = _Count("replicates"), _Count("steps"), _Count("threads")
LONGEST_LAG = _Count("longest_lag")
PEOPLE, ROWS, WORDS = members_of(PERSON), rows_of(PERSON), words_of(PERSON)
