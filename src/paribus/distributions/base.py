"""What every distribution of numbers provides, and truncation, which follows from it."""

import math
import sys
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from typing import ClassVar

from ..rounding import ROUNDING, nearly_whole
from .operations import Operations, Value

__all__ = [
    "NON_NEGATIVE",
    "POSITIVE",
    "PROBABILITY",
    "REAL",
    "WAITING",
    "Distribution",
    "Range",
    "increasing",
    "on_counts",
    "unit",
]

_LARGEST = sys.float_info.max


@dataclass(frozen=True)
class Range:
    """The values that an argument may take, ends included. Missing is never one of them.

    A value may miss a whole number, a lower end of 0 or an upper end of 1 by rounding, which `tidied` takes away.
    """

    low: float
    high: float
    words: str
    hint: str = "Keep it in range, with `clip` or `maximum` if need be."
    whole: bool = False

    def __contains__(self, value: float) -> bool:
        low, high = self._lenient_ends
        value = nearly_whole(value) if self.whole and math.isfinite(value) else value
        return low <= value <= high and (not self.whole or value.is_integer())

    def __str__(self) -> str:
        return self.words

    def holds(self, m: Operations, value: Value) -> Value:
        if not self.whole:
            return m.within(value, *self._lenient_ends)
        value = self.tidied(m, value)
        return m.both(m.within(value, self.low, self.high), m.equal(value, m.floor(value)))

    def tidied(self, m: Operations, value: Value) -> Value:
        if self.whole:
            return m.nearly_whole(m.into_range(value, 0.0, 0.0))
        return value if self._lenient_ends == (self.low, self.high) else m.into_range(value, self.low, self.high)

    @property
    def _lenient_ends(self) -> tuple[float, float]:
        return self.low - ROUNDING * (self.low == 0), self.high + ROUNDING * (self.high == 1)


REAL = Range(-_LARGEST, _LARGEST, "a finite number", "Look for a division by zero, or an overflow.")
NON_NEGATIVE = Range(0, _LARGEST, "zero or more, and finite")
WAITING = Range(0, math.inf, "zero or more")  # a rate or a dwell time, which may be infinite
POSITIVE = Range(math.ulp(0), _LARGEST, "more than zero, and finite")
PROBABILITY = Range(0, 1, "between 0 and 1", "Write 30% as 0.3. `expit(x)` or `clip(x, 0, 1)` keeps it in range.")


class Distribution(ABC):
    """A family of distributions on numbers.

    Every method takes the operations `m` first. A quantile takes both `p` and `q = 1 - p`, since a float
    near 1 cannot say how far into the upper tail it lies.
    """

    ranges: ClassVar[Mapping[str, Range]]  # of its arguments, in order; for a list, of each item
    values: ClassVar[str] = "real"  # or integer, or binary
    lists: ClassVar[tuple[str, ...]] = ()  # the arguments that are lists, which methods get as tuples
    optional: ClassVar[tuple[str, ...]] = ()  # the last argument, if it may be left out

    @property
    def arguments(self) -> tuple[str, ...]:
        """Those that must be given."""
        return tuple(name for name in self.ranges if name not in self.optional)

    @property
    def has_atoms(self) -> bool:
        """Whether single values have a probability, which `log_density` then gives."""
        return self.values != "real"

    def bind(self, m: Operations, labelled: Mapping[str, Value]) -> list[Value]:
        """The methods' arguments, from those of a draw, in which a list's items are `cuts[1]`, `cuts[2]` and so on."""
        items: dict[str, list[Value]] = {}
        for label, value in labelled.items():
            if (name := label.partition("[")[0]) in self.ranges:
                is_table = name == label and name in self.lists
                items.setdefault(name, []).append(value if is_table else self.ranges[name].tidied(m, value))
        return [items[name][0] if name in labelled else tuple(items[name]) for name in self.ranges if name in items]

    @abstractmethod
    def quantile(self, m: Operations, p: Value, q: Value, *arguments: Value) -> Value:
        """The least value whose CDF reaches `p`."""

    @abstractmethod
    def cdf(self, m: Operations, x: Value, *arguments: Value) -> Value:
        """P(X <= x)."""

    @abstractmethod
    def survival(self, m: Operations, x: Value, *arguments: Value) -> Value:
        """P(X > x)."""

    @abstractmethod
    def log_density(self, m: Operations, x: Value, *arguments: Value) -> Value:
        """The log density or, for a count, the log probability; minus infinity off the support."""

    def draw(self, m: Operations, u: Value, *arguments: Value) -> Value:
        """The value for uniform noise `u`: its quantile, by a shorter way if there is one."""
        return self.quantile(m, u, 1 - u, *arguments)

    def relations(self, m: Operations, *arguments: Value) -> dict[str, Value]:
        """Conditions between the arguments, in words and as values."""
        return {}

    def just_below(self, m: Operations, x: Value) -> Value:
        """A value at which the CDF is P(X < x)."""
        return x if self.values == "real" else m.ceil(x) - 1

    def widened(self, m: Operations, *arguments: Value) -> Sequence[Value]:
        """The arguments, given a little spread where they have none, so that the CDF is never 0 / 0."""
        return arguments

    def bounds(self, m: Operations, lower: Value | None, upper: Value | None) -> tuple[Value | None, Value | None]:
        """The least and the greatest value that a truncation allows."""
        if self.values == "real":
            return lower, upper
        least = None if lower is None else m.ceil(m.nearly_whole(lower))
        return least, None if upper is None else m.floor(m.nearly_whole(upper))

    def tails(
        self, m: Operations, arguments: Sequence[Value], lower: Value | None, upper: Value | None
    ) -> tuple[Value, Value, Value]:
        """The probabilities below `lower`, from `lower` to `upper` inclusive, and above `upper`."""
        below, from_lower, to_upper, above = 0.0, 1.0, 1.0, 0.0
        arguments, (lower, upper) = self.widened(m, *arguments), self.bounds(m, lower, upper)
        if lower is not None:
            edge = self.just_below(m, lower)
            below, from_lower = self.cdf(m, edge, *arguments), self.survival(m, edge, *arguments)
        if upper is not None:
            endless = m.equal(upper, math.inf)  # which takes in the times that never come
            to_upper = m.select(endless, 1.0, self.cdf(m, upper, *arguments))
            above = m.select(endless, 0.0, self.survival(m, upper, *arguments))
        return below, m.select(m.less(below, 0.5), to_upper - below, from_lower - above), above

    def truncated_draw(
        self, m: Operations, u: Value, arguments: Sequence[Value], lower: Value | None, upper: Value | None
    ) -> Value:
        below, inside, above = self.tails(m, arguments, lower, upper)
        x = self.quantile(m, below + u * inside, above + (1 - u) * inside, *arguments)
        least, most = self.bounds(m, lower, upper)  # rounding must not carry a value past them
        x = x if least is None else m.maximum(x, least)
        return x if most is None else m.minimum(x, most)


def increasing(m: Operations, values: Sequence[Value]) -> Value:
    return reduce(m.both, [m.at_most(a, b) for a, b in pairwise(values)], m.at_most(0.0, 1.0))


def on_counts(m: Operations, x: Value, least: Value, most: Value, log_mass: Value) -> Value:
    """`log_mass` for the whole numbers from `least` to `most`, and minus infinity elsewhere."""
    return m.select(m.both(m.within(x, least, most), m.equal(x, m.floor(x))), log_mass, -math.inf)


def unit(m: Operations, x: Value) -> Value:
    return m.minimum(m.maximum(x, 0.0), 1.0)
