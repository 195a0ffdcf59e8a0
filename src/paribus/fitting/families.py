"""One column's equation, given its parents: the family and the terms that the data support, by BIC."""

from collections.abc import Callable, Container, Sequence
from contextlib import suppress
from functools import cache
from itertools import combinations, product
from math import log, pi, prod
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..errors import DataError
from ..language import Kind, Type
from ..model import Model
from ..numerics.newton import FLAT, spectrum
from .estimation import estimate

__all__ = ["ROWS_TO_CHOOSE", "Column", "choose_equation", "describe_column", "exact_equation"]

_MARGIN = 10.0  # of BIC, by which a less usual family or more terms must win: very strong evidence
_MOST_LEVELS = 100
_MOST_NUMBERED_LEVELS, _LEAST_SHARE = 7, 0.02  # whole numbers are levels if they are few, and none is rare
_MOST_CELLS, _MOST_MORE_TERMS = 32, 60
_MANY_VALUES = 10
ROWS_TO_CHOOSE = 100_000

_Family = Callable[[str], str]  # from a linear predictor
_Term = tuple[str, ...]  # its factors


class Column(NamedTuple):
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
    def terms(self) -> list[str]:
        """How it enters its children's equations."""
        if self.is_binary or not self.levels:
            return [f"log({self.name})" if self.is_logged else self.name]
        return [f"({self.name} == {level})" for level in list(self.levels)[1:]]


def describe_column(name: str, kind: Type, values: np.ndarray) -> Column:
    seen = values[values >= 0] if kind.kind == Kind.CATEGORY else values[~np.isnan(values)]
    if not len(seen) or not np.isfinite(seen).all():
        raise DataError(f"The column `{name}` is empty, or holds an infinite value.", hint="Correct it.")
    if kind.kind == Kind.CATEGORY:
        if len(codes := np.unique(seen)) > _MOST_LEVELS:
            hint = f"Merge some: at most {_MOST_LEVELS} can be fitted."
            raise DataError(f"The column `{name}` has {len(codes):,} levels.", hint=hint)
        levels = {_quoted(name, kind.levels[int(code)]): code for code in codes}
        return Column(name, np.where(values < 0, np.nan, values), levels, False)
    if len(np.unique(seen[:1000])) > _MOST_NUMBERED_LEVELS:
        return Column(name, values, {}, True)
    distinct, counts = np.unique(seen, return_counts=True)
    few = len(distinct) <= _MOST_NUMBERED_LEVELS and counts.min() >= max(5, _LEAST_SHARE * len(seen))
    are_levels = len(distinct) <= 2 or (few and (distinct == np.floor(distinct)).all())
    return Column(name, values, {repr(float(x)).removesuffix(".0"): x for x in distinct} if are_levels else {}, True)


def exact_equation(own: Column, parents: Sequence[Column], rows: np.ndarray) -> str | None:
    """A line with no noise, if the column is constant or an exact sum of its parents, their squares and products."""
    if len(own.levels) == 1:
        return f"{own.name} = {next(iter(own.levels))}  # never varies"
    if not own.is_number or len(own.levels) == 2 or not parents:
        return None
    rows, plain = _complete(own, parents, rows), _plain_terms(parents)
    for terms in (plain, plain + _more_terms(parents)):
        if len(rows) < len(terms) + _MANY_VALUES:
            break
        for chosen in (rows[: 20 * len(terms) + 200], rows):  # a few rows are enough to rule it out
            design = _design(parents, terms, chosen).T
            scale, y = np.abs(design).max(axis=0) + 1e-300, own.values[chosen]
            weights, noise = np.linalg.lstsq(design / scale, y)[0], 1e-9 * np.abs(y).max()
            if np.abs(design / scale @ weights - y).max() > noise:
                break
        else:
            kept = [
                (w / size, each) for w, size, each in zip(weights, scale, [(), *terms], strict=True) if abs(w) > noise
            ]
            text = " + ".join(
                "*".join([f"{w:.10g}"] * (f"{w:.10g}" != "1" or not each) + list(each)) for w, each in kept
            )
            return f"{own.name} = {text.replace('+ -', '- ')}  # holds exactly"
    return None


def choose_equation(
    own: Column, parents: Sequence[Column], positive: Container[str], rows: np.ndarray, table: pd.DataFrame
) -> str:
    """A line with a `?` for each coefficient, and a comment on why. If nothing fits, the most usual one.

    The `positive` parents, whose own equations keep them so, may enter by their logs.
    """
    rows = _complete(own, parents, rows)
    loggable = [at for at, each in enumerate(parents) if each.name in positive and (each.values[rows] > 0).all()]
    score, line = _best_line(own, parents, rows, table, bool(loggable))
    for at in loggable:
        with np.errstate(all="ignore"):  # in rows that are not used
            trial = [
                *parents[:at],
                parents[at]._replace(values=np.log(parents[at].values), is_logged=True),
                *parents[at + 1 :],
            ]
        if (found := _best_line(own, trial, rows, table, True))[0] < score - _MARGIN:
            (score, line), parents = found, trial
    return line


def _best_line(
    own: Column, parents: Sequence[Column], rows: np.ndarray, table: pd.DataFrame, scored: bool
) -> tuple[float, str]:
    """The line and its BIC. Unless it must be `scored`, a line with no rival is not fitted."""
    terms, more = _plain_terms(parents), _more_terms(parents)
    families, kind = _families(own, own.values[rows] if len(rows) else np.zeros(1), bool(terms))
    rows = rows[:ROWS_TO_CHOOSE]
    sample = cache(lambda: table[[each.name for each in (own, *parents)]].take(rows))

    def line(family: _Family, terms: Sequence[_Term]) -> str:
        texts = (f"{each[0]}**2" if each[1:] == each[:1] else "*".join(each) for each in terms)
        return f"{own.name} ~ {family(' + '.join(['?', *(f'?*{each}' for each in texts)]))}"

    def tried(family: _Family, terms: Sequence[_Term]) -> tuple[float, np.ndarray]:
        """The BIC, and each term's greatest squared z score."""
        name, y = _name(family), own.values[rows]
        with suppress(DataError):
            if len(rows) and name in ("Normal", "LogNormal"):
                return _least_squares(_design(parents, terms, rows), y, name == "LogNormal")
            if len(rows) and name == "DiscreteUniform":
                return 2 * log(len(y)) + 2 * len(y) * log(np.ptp(y) + 1), np.zeros(0)
            given = f"given {', '.join(each.name for each in parents)}\n" if parents else ""
            fit = estimate(Model(given + line(family, terms)), sample())
            squares = (fit.coefficients["estimate"].to_numpy() / fit.coefficients["se"].to_numpy()) ** 2
            squares = squares[name == "Gamma" : len(squares) - (name == "NegativeBinomial")]
            bic = fit.degrees_of_freedom * log(len(rows)) - 2 * fit.log_likelihood
            return bic, squares.reshape(-1, len(terms) + 1).max(axis=0)[1:]
        return np.inf, np.zeros(len(terms))

    scores = [tried(each, terms)[0] for each in families] if len(families) > 1 or more or scored else [0.0]
    best = int(np.argmin([score + _MARGIN * (rank > 0) for rank, score in enumerate(scores)]))
    family, reason = families[best], kind
    if best and scores[0] < np.inf:
        reason += f"; fits better than {_name(families[0])}, by {scores[0] - scores[best]:,.0f} in BIC"
    if more and scores[best] < np.inf:
        rich, squares = tried(family, terms + more)
        kept = [each for each, square in zip(more, squares[len(terms) :], strict=True) if square > log(len(rows))]
        options = [(rich, more), (tried(family, terms + kept)[0] if 0 < len(kept) < len(more) else np.inf, kept)]
        if (score := min(options)[0]) < scores[best] - _MARGIN:
            terms += min(options)[1]
            reason += f"; the products fit better, by {scores[best] - score:,.0f} in BIC"
            scores[best] = score
    return scores[best], f"{line(family, terms)}  # {reason}"


def _name(family: _Family) -> str:
    return family("").partition("(")[0]


def _complete(own: Column, parents: Sequence[Column], rows: np.ndarray) -> np.ndarray:
    kept: np.ndarray = rows[~np.isnan(sum((each.values for each in parents), own.values))[rows]]
    return kept


def _design(parents: Sequence[Column], terms: Sequence[_Term], rows: np.ndarray) -> np.ndarray:
    """A row for the intercept, and one for each term."""
    columns: dict[str, np.ndarray] = {}
    for each in parents:
        values = each.values[rows]
        columns |= zip(each.terms, [values == x for x in list(each.levels.values())[1:]] or [values], strict=True)
    design = np.ones((1 + len(terms), len(rows)))
    for row, factors in zip(design[1:], terms, strict=True):
        for factor in factors:
            row *= columns[factor]
    return design


def _least_squares(design: np.ndarray, y: np.ndarray, logged: bool) -> tuple[float, np.ndarray]:
    """As `tried`, for the usual family, without the cost of a model."""
    n, y = len(y), np.log(y) if logged else y
    values, vectors, scale = spectrum(design @ design.T)
    if not values[0] >= FLAT:
        return np.inf, np.zeros(len(design) - 1)
    root = vectors / np.sqrt(values) / scale[:, None]
    estimates = root @ (design @ (centred := y - y.mean()) @ root)
    variance = max(float(np.square(centred - estimates @ design).mean()), 1e-300)
    bic = (len(design) + 1) * log(n) + n * (log(2 * pi * variance) + 1) + (2 * y.sum() if logged else 0)
    return bic, (estimates**2 / np.square(root).sum(axis=1) / variance)[1:]


def _families(own: Column, values: np.ndarray, has_parents: bool) -> tuple[list[_Family], str]:
    """Those worth trying, the most usual first, and what kind of column it is."""
    if own.is_binary:
        return [lambda x: f"Bernoulli(expit({x}))" if has_parents else "Bernoulli(?)"], "0 or 1"
    if own.levels:
        first, *others = own.levels
        if not has_parents:
            return [lambda _: f"Categorical({{{', '.join(f'{each}: ?' for each in own.levels)}}})"], "levels"
        return [lambda x: f"Softmax({{{first}: 0, {', '.join(f'{each}: {x}' for each in others)}}})"], "levels"
    positive = (lambda x: f"exp({x})") if has_parents else (lambda x: x)
    normal: list[_Family] = [lambda x: f"Normal({x}, ?)"]
    flat: list[_Family] = [] if has_parents else [lambda _: "Uniform(?, ?)"]
    if 0 <= values.min() <= values.max() <= 1e12 and (values == np.floor(values)).all():
        counts: list[_Family] = [lambda x: f"Poisson({positive(x)})"]
        counts += [lambda x: f"NegativeBinomial({positive(x)}, ?)"] if values.var() > values.mean() else []
        whole: list[_Family] = [lambda _: f"DiscreteUniform({values.min():.0f}, {values.max():.0f})"]
        return counts + (normal + whole * (not has_parents) if len(np.unique(values)) >= _MANY_VALUES else []), "counts"
    if values.min() > 0:
        return [
            *normal,
            lambda x: f"LogNormal({x}, ?)",
            lambda x: f"Gamma(?, {positive(x)})",
            *flat,
        ], "positive numbers"
    return normal + flat, "numbers"


def _plain_terms(parents: Sequence[Column]) -> list[_Term]:
    return [(term,) for each in parents for term in each.terms]


def _more_terms(parents: Sequence[Column]) -> list[_Term]:
    """Squares and products of two, as their factors; for a small table of levels, products of any number."""
    is_table = all(each.levels for each in parents) and prod(len(each.levels) for each in parents) <= _MOST_CELLS
    if sum(len(each.terms) for each in parents) ** 2 > 4 * _MOST_MORE_TERMS and not is_table:
        return []
    sets = (each for size in range(2, len(parents) + 1 if is_table else 3) for each in combinations(parents, size))
    found = [factors for each in sets for factors in product(*(parent.terms for parent in each))]
    found += [(*each.terms, *each.terms) for each in parents if not each.levels]
    return found if len(found) <= _MOST_MORE_TERMS else []


def _quoted(name: str, level: str) -> str:
    if "\n" in level or "\r" in level or ('"' in level and "'" in level):
        message = f"The column `{name}` has the level {level[:60]!r}, which a model cannot spell."
        raise DataError(message, hint="Rename it without line breaks, and with one kind of quotation mark at most.")
    return f"'{level}'" if '"' in level else f'"{level}"'
