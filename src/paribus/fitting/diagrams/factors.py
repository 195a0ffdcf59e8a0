"""A node's values in the data, and the terms by which it may enter its children's equations."""

import math
from collections.abc import Sequence
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from ...errors import DataError
from ...language import Kind, Type

__all__ = ["Measure", "Product", "bends_of", "complete_rows", "design_of", "measure_of", "more_terms", "plain_terms"]

_MOST_LEVELS = 100
_MOST_NUMBERED_LEVELS, _LEAST_SHARE = 7, 0.02  # whole numbers are levels if they are few, and none is rare
_MOST_CELLS, _MOST_MORE_TERMS = 32, 60
_KNOTS = 3, 9
_MOST_VALUES_TO_BEND_AT, _LEAST_ROWS_TO_A_BEND = 40, 20


class Factor(NamedTuple):
    """A measure itself, whether it is at a `level`, or how far it is past a `knot`."""

    text: str
    measure: str
    level: float | None = None
    knot: float | None = None

    def of(self, values: np.ndarray) -> np.ndarray:
        if self.level is not None:
            return values == self.level
        return values if self.knot is None else np.maximum(values - self.knot, 0)


Product = tuple[Factor, ...]


class Measure(NamedTuple):
    """`levels` has each level as it is written in a model, and its value in `values`."""

    name: str
    values: np.ndarray
    levels: dict[str, float]
    is_number: bool
    is_logged: bool = False  # whether `values` are logs, by which it enters its children's equations

    @property
    def is_binary(self) -> bool:
        return list(self.levels) == ["0", "1"]

    @property
    def factors(self) -> list[Factor]:
        if self.is_binary or not self.levels:
            return [Factor(f"log({self.name})" if self.is_logged else self.name, self.name)]
        return [Factor(f"({self.name} == {text})", self.name, x) for text, x in list(self.levels.items())[1:]]

    def logged(self) -> "Measure":
        with np.errstate(all="ignore"):  # in rows that are not used
            return self._replace(values=np.log(self.values), is_logged=True)


def measure_of(name: str, kind: Type, values: np.ndarray, is_category: bool) -> Measure:
    """`is_category` says that the table marks the column as one, even if its levels are numbers."""
    is_text = kind.kind == Kind.CATEGORY
    seen = values[values >= 0] if is_text else values[~np.isnan(values)]
    if not len(seen) or not np.isfinite(seen).all():
        raise DataError(f"The column `{name}` is empty, or holds an infinite value.", hint="Correct it.")
    if not (is_text or is_category) and len(np.unique(seen[:1000])) > _MOST_NUMBERED_LEVELS:
        return Measure(name, values, {}, True)
    distinct, counts = np.unique(seen, return_counts=True)
    if (is_text or is_category) and len(distinct) > _MOST_LEVELS:
        hint = f"Merge some: at most {_MOST_LEVELS} can be fitted."
        raise DataError(f"The column `{name}` has {len(distinct):,} levels.", hint=hint)
    if is_text:
        levels = {_quoted(name, kind.levels[int(code)]): code for code in distinct}
        return Measure(name, np.where(values < 0, np.nan, values), levels, False)
    few = len(distinct) <= _MOST_NUMBERED_LEVELS and counts.min() >= max(5, _LEAST_SHARE * len(seen))
    are_levels = is_category or len(distinct) <= 2 or (few and (distinct == np.floor(distinct)).all())
    return Measure(name, values, {repr(float(x)).removesuffix(".0"): x for x in distinct} if are_levels else {}, True)


def complete_rows(measures: Sequence[Measure], rows: np.ndarray) -> np.ndarray:
    kept: np.ndarray = rows[~np.isnan(sum(each.values for each in measures))[rows]]
    return kept


def design_of(parents: Sequence[Measure], terms: Sequence[Product], rows: np.ndarray) -> np.ndarray:
    """A row for the intercept, and one for each term."""
    values, design = {each.name: each.values[rows] for each in parents}, np.ones((1 + len(terms), len(rows)))
    for row, factors in zip(design[1:], terms, strict=True):
        for factor in factors:
            row *= factor.of(values[factor.measure])
    return design


def plain_terms(parents: Sequence[Measure]) -> list[Product]:
    return [(factor,) for each in parents for factor in each.factors]


def more_terms(parents: Sequence[Measure]) -> list[Product]:
    """Squares and products of two; for a small table of levels, products of any number."""
    is_table = all(each.levels for each in parents) and math.prod(len(x.levels) for x in parents) <= _MOST_CELLS
    if sum(len(each.factors) for each in parents) ** 2 > 4 * _MOST_MORE_TERMS and not is_table:
        return []
    sets = (each for size in range(2, len(parents) + 1 if is_table else 3) for each in combinations(parents, size))
    found = [factors for each in sets for factors in product(*(parent.factors for parent in each))]
    found += [(*each.factors, *each.factors) for each in parents if not each.levels]
    return found if len(found) <= _MOST_MORE_TERMS else []


def bends_of(parent: Measure, rows: np.ndarray) -> list[list[Product]]:
    """Sets of terms that bend a number's line: at a few quantiles, at more, and if it has few values at them all."""
    if parent.levels:
        return []
    values, found = np.sort(parent.values[rows]), []
    distinct = values[np.r_[True, values[1:] > values[:-1]]]
    if len(distinct) > _MOST_VALUES_TO_BEND_AT:
        digits = 2 - math.floor(math.log10(float(np.diff(np.quantile(distinct, [0.25, 0.75]))[0])))
        values = values.round(digits)
    choices = [values[np.arange(1, count + 1) * len(values) // (count + 1)] for count in _KNOTS]
    for knots in [*choices, distinct] if len(distinct) <= _MOST_VALUES_TO_BEND_AT else choices:
        inner = np.unique(knots[(distinct[0] < knots) & (knots < distinct[-1])]).tolist()
        text = parent.factors[0].text
        terms: list[Product] = [
            (Factor(f"maximum({text} {'-+'[x < 0]} {abs(x):.15g}, 0)", parent.name, knot=x),) for x in inner
        ]
        if terms and terms not in found and len(rows) >= _LEAST_ROWS_TO_A_BEND * (len(terms) + 1):
            found.append(terms)
    return found


def _quoted(name: str, level: str) -> str:
    if "\n" in level or "\r" in level or ('"' in level and "'" in level):
        message = f"The column `{name}` has the level {level[:60]!r}, which a model cannot spell."
        raise DataError(message, hint="Rename it without line breaks, and with one kind of quotation mark at most.")
    return f"'{level}'" if '"' in level else f'"{level}"'
