"""The log likelihood of some terms as a function of their coefficients, with its gradient and curvature."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..distributions.operations import Value
from ..limits import require_memory
from ..numerics.newton import Point
from .jets import differentiate
from .program import Program
from .symbols import Formula, Linear, compute
from .terms import Term

__all__ = ["Objective", "Part", "Predictor"]

_ROWS_FOR_THREADS = 50_000
_ONE = np.ones((1, 1))


class Predictor(NamedTuple):
    """`coefficients[places] @ design + offset`. A design that is the same in all rows has one column."""

    places: np.ndarray
    design: np.ndarray
    offset: Value


class _Derivatives:
    """A program for a term's log density, and its derivatives: `first` by predictor, then `second` by pair."""

    def __init__(self, term: Term, careful: bool) -> None:
        value, first, second = differentiate(term.formulas, list(term.predictors), careful)
        uniform = [not any(map(np.ndim, (x.offset, *x.columns.values()))) for x in term.predictors.values()]
        self.first, self.second = list(first), list(second)
        self.program = Program(list(term.predictors), uniform, [value, *first.values(), *second.values()])


class Part:
    """One term, on all its rows or on the `chosen` ones."""

    def __init__(self, term: Term, positions: dict[int, int], chosen: np.ndarray | None = None) -> None:
        self.term, self.size = term, len(term.rows if chosen is None else chosen)
        self._positions, self._chosen = positions, slice(None) if chosen is None else chosen
        self.rows, self.outcome = term.rows[self._chosen], _rows(term.outcome, self._chosen)
        self.predictors = [self._predictor(each, positions) for each in term.predictors.values()]
        self._programs: dict[bool, _Derivatives] = {}
        self._columns: dict[bool, list[np.ndarray]] = {}

    def sample(self, most: int) -> "Part":
        """Rows from all over the table, with some of the least and greatest outcomes, which may be rare."""
        if self.size <= 2 * most:
            return self
        spread = (np.arange(most) * (np.sqrt(5) - 1) / 2 % 1 * self.size).astype(np.int64)  # in step with no period
        outcome = self.outcome if np.isfinite(self.outcome.sum()) else np.nan_to_num(self.outcome, posinf=0, neginf=0)
        chosen = np.zeros(self.size, bool)
        chosen[spread] = chosen[[outcome.argmin(), outcome.argmax()]] = True
        part = Part(self.term, self._positions, np.flatnonzero(chosen))
        part._programs = self._programs
        return part

    def predictor_of(self, leaf: Formula) -> Predictor:
        return self.predictors[list(self.term.predictors).index(leaf)]

    def derivatives(self, careful: bool = False) -> tuple[_Derivatives, list[np.ndarray]]:
        """The program, and our rows of its columns."""
        if careful not in self._columns:
            found = self._programs.get(careful) or self._programs.setdefault(careful, _Derivatives(self.term, careful))
            self._columns[careful] = [np.ascontiguousarray(each[self._chosen], float) for each in found.program.columns]
        return self._programs[careful], self._columns[careful]

    def _predictor(self, linear: Linear, positions: dict[int, int]) -> Predictor:
        columns = [_rows(each, self._chosen) for each in linear.columns.values()]
        width = self.size if any(np.ndim(each) for each in columns) else 1
        require_memory(16.0 * len(columns) * width, f"Fitting `{self.term.label}`", "Use fewer rows or coefficients.")
        design = np.empty((len(columns), width))
        for row, column in zip(design, columns, strict=True):
            row[:] = column
            if not np.isfinite(row.sum()):  # only in a branch that the row does not take
                row[~np.isfinite(row)] = 0
        offset = _rows(linear.offset, self._chosen)
        return Predictor(
            np.array([positions[key] for key in linear.columns]), design, np.where(np.isfinite(offset), offset, 0)
        )

    def log_densities(self, coefficients: np.ndarray, rows: slice = slice(None)) -> np.ndarray:
        """Each row's, for each set of coefficients along the last axis."""
        predicted = (_predict(each, coefficients, rows) for each in self.predictors)
        values = dict(zip(self.term.predictors, predicted, strict=True))
        with np.errstate(all="ignore"):
            for node in self.term.formulas:
                if node not in values:
                    args = (
                        values[x] if isinstance(x, Formula) else _rows(_rows(x, self._chosen), rows) for x in node.args
                    )
                    values[node] = compute(node.op, *args)
        return np.broadcast_to(values[self.term.formulas[-1]], (*coefficients.shape[:-1], len(self.rows[rows])))

    def point(self, coefficients: np.ndarray, rows: slice, careful: bool = False) -> Point:
        size, count = len(coefficients), len(self.rows[rows])
        gradient, information = np.zeros(size), np.zeros((size, size))
        derivatives, columns = self.derivatives(careful)
        with np.errstate(all="ignore"):
            predicted = [_predict(each, coefficients, rows) for each in self.predictors]
            value, *slopes = derivatives.program.run(count, predicted, [each[rows] for each in columns])
            if not np.isfinite(total := float(value.sum())):
                return Point(-np.inf, gradient, information)
            index = [each.places for each in self.predictors]
            designs = [each.design[:, rows] if each.design.shape[1] > 1 else each.design for each in self.predictors]
            for k, slope in zip(derivatives.first, slopes, strict=False):
                gradient[index[k]] += _crossed(designs[k], slope, _ONE)[:, 0]
            for (k, j), bend in zip(derivatives.second, slopes[len(derivatives.first) :], strict=True):
                information[index[k][:, None], index[j]] -= _crossed(designs[k], bend, designs[j]) * (1 + (k != j))
            information = (information + information.T) / 2
        if np.isfinite(gradient).all() and np.isfinite(information).all():
            return Point(total, gradient, information)
        return Point(-np.inf, gradient, information) if careful else self.point(coefficients, rows, careful=True)


class Objective:
    """Terms that share coefficients."""

    def __init__(self, parts: Sequence[Part], threads: int = 1) -> None:
        self.parts, self.size, self._threads = parts, sum(part.size for part in parts), threads

    @cached_property
    def chunks(self) -> list[tuple[Part, slice]]:
        """Sums are by chunk, so threads change no bit."""
        sizes = [part.derivatives()[0].program.rows_at_once for part in self.parts]
        return [
            (part, slice(at, at + size))
            for part, size in zip(self.parts, sizes, strict=True)
            for at in range(0, part.size, size)
        ]

    def sample(self, most: int) -> "Objective":
        """About so many rows of each term, to stand in for them."""
        return Objective([part.sample(most) for part in self.parts])

    def at(self, coefficients: np.ndarray) -> Point:
        """Its value is minus infinity where the coefficients are not possible."""

        def of(chunk: tuple[Part, slice]) -> Point:
            return chunk[0].point(coefficients, chunk[1])

        if self._threads > 1 and self.size > _ROWS_FOR_THREADS:
            with ThreadPoolExecutor(self._threads) as pool:
                points = list(pool.map(of, self.chunks))
        else:
            points = list(map(of, self.chunks))
        return Point(*(sum(each[1:], each[0]) for each in zip(*points, strict=True)))


def _rows(value: Value, rows: slice | np.ndarray) -> Value:
    return value[rows] if getattr(value, "ndim", 0) else value


def _predict(predictor: Predictor, coefficients: np.ndarray, rows: slice) -> np.ndarray:
    index, design, offset = predictor
    result = coefficients[..., index] @ (design[:, rows] if design.shape[1] > 1 else design)
    return result + _rows(offset, rows) if np.ndim(offset) or offset else result


def _crossed(a: np.ndarray, weights: np.ndarray, b: np.ndarray) -> np.ndarray:
    """`a @ diag(weights) @ b.T`, in which a single column stands for one in each row."""
    if a.shape[1] > 1 and b.shape[1] > 1:
        return (a * weights) @ b.T
    if a.shape[1] == b.shape[1] == 1:
        return a * weights.sum() * b.T
    return a * (b @ weights) if a.shape[1] == 1 else (a @ weights)[:, None] * b.T
