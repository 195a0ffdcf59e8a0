"""The log likelihood of some terms as a function of their coefficients, with its gradient and curvature."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from ..distributions.operations import Value
from ..engine.limits import require_memory
from .jets import Jet, differentiate
from .symbols import Formula, Linear, compute
from .terms import Term

__all__ = ["Objective", "Part", "Point", "Predictor"]

_CHUNK = 24_576  # rows whose derivatives fit in the cache; sums are by chunk, so threads change no bit
_ONE = np.ones((1, 1))


class Predictor(NamedTuple):
    """`coefficients[places] @ design + offset`. A design that is the same in all rows has one column."""

    places: np.ndarray
    design: np.ndarray
    offset: Value


class Point(NamedTuple):
    value: float
    gradient: np.ndarray
    information: np.ndarray  # minus the second derivatives


class Part:
    """One term as a program, on all its rows or on the `chosen` ones."""

    def __init__(self, term: Term, positions: dict[int, int], chosen: np.ndarray | None = None) -> None:
        self.term, self.size = term, len(term.rows if chosen is None else chosen)
        self.rows = term.rows if chosen is None else term.rows[chosen]
        self._chosen = slice(None) if chosen is None else chosen
        nodes = term.formulas
        leaves = sorted(
            (node for node in nodes if node.linear), key=lambda node: sorted(node.linear.columns if node.linear else ())
        )
        self.predictors = [self._predictor(node.linear, positions) for node in leaves if node.linear]
        self._leaves = leaves
        self._steps = [
            (node, [arg if isinstance(arg, Formula) else _rows(arg, self._chosen) for arg in node.args])
            for node in nodes
            if not node.linear
        ]
        self._root = nodes[-1]
        self.outcome = _rows(term.outcome, self._chosen)

    def predictor_of(self, leaf: Formula) -> Predictor:
        return self.predictors[self._leaves.index(leaf)]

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
        values = {
            leaf: _predict(each, coefficients, rows) for leaf, each in zip(self._leaves, self.predictors, strict=True)
        }
        with np.errstate(all="ignore"):
            for node, args in self._steps:
                values[node] = compute(
                    node.op, *(values[a] if isinstance(a, Formula) else _rows(a, rows) for a in args)
                )
        return np.broadcast_to(values[self._root], (*coefficients.shape[:-1], len(self.rows[rows])))

    def point(self, coefficients: np.ndarray, rows: slice, careful: bool = False) -> Point:
        size, count = len(coefficients), len(self.rows[rows])
        gradient, information = np.zeros(size), np.zeros((size, size))
        with np.errstate(all="ignore"):
            value, first, second = self._jet(coefficients, rows, careful)
            total = float(np.sum(value)) * (count / np.size(value))
            if not np.isfinite(total):
                return Point(-np.inf, gradient, information)
            index, designs = zip(
                *((e.places, e.design[:, rows] if e.design.shape[1] > 1 else e.design) for e in self.predictors),
                strict=True,
            )
            for k, slope in first.items():
                gradient[index[k]] += _crossed(designs[k], slope, _ONE, count)[:, 0]
            for (k, j), bend in second.items():
                block = _crossed(designs[k], bend, designs[j], count)
                information[index[k][:, None], index[j]] -= block
                if k != j:
                    information[index[j][:, None], index[k]] -= block.T
        if np.isfinite(gradient).all() and np.isfinite(information).all():
            return Point(total, gradient, information)
        return Point(-np.inf, gradient, information) if careful else self.point(coefficients, rows, careful=True)

    def _jet(self, coefficients: np.ndarray, rows: slice, careful: bool) -> Jet:
        jets = {
            leaf: Jet(_predict(each, coefficients, rows), {k: 1.0}, {})
            for k, (leaf, each) in enumerate(zip(self._leaves, self.predictors, strict=True))
        }
        for node, args in self._steps:
            operands = [jets[each] if isinstance(each, Formula) else Jet(_rows(each, rows), {}, {}) for each in args]
            jets[node] = differentiate(node.op, operands, careful)
        return jets[self._root]


class Objective:
    """Terms that share coefficients. With `most`, a sample of about so many rows of each stands in for them."""

    def __init__(self, terms: Sequence[Term], keys: Sequence[int], threads: int = 1, most: int | None = None) -> None:
        positions = {key: position for position, key in enumerate(keys)}
        self.parts = [Part(term, positions, _sample(term, most)) for term in terms]
        self.size, self._threads = sum(part.size for part in self.parts), threads
        self.chunks = [(part, slice(at, at + _CHUNK)) for part in self.parts for at in range(0, part.size, _CHUNK)]

    def at(self, coefficients: np.ndarray) -> Point:
        """Its value is minus infinity where the coefficients are not possible."""

        def of(chunk: tuple[Part, slice]) -> Point:
            return chunk[0].point(coefficients, chunk[1])

        if self._threads > 1 and self.size > 4 * _CHUNK:
            with ThreadPoolExecutor(self._threads) as pool:
                points = list(pool.map(of, self.chunks))
        else:
            points = list(map(of, self.chunks))
        return Point(*(sum(each[1:], each[0]) for each in zip(*points, strict=True)))


def _rows(value: Value, rows: slice | np.ndarray) -> Value:
    return value[rows] if np.ndim(value) else value


def _predict(predictor: Predictor, coefficients: np.ndarray, rows: slice) -> np.ndarray:
    index, design, offset = predictor
    result = coefficients[..., index] @ (design[:, rows] if design.shape[1] > 1 else design)
    return result + _rows(offset, rows) if np.ndim(offset) or offset else result


def _crossed(a: np.ndarray, weights: Value, b: np.ndarray, count: int) -> np.ndarray:
    """`a @ diag(weights) @ b.T`, in which a single column stands for `count` equal ones."""
    weights = weights if np.shape(weights) == (count,) else np.full(count, weights)
    if a.shape[1] > 1 and b.shape[1] > 1:
        return (a * weights) @ b.T
    if a.shape[1] == b.shape[1] == 1:
        return a * weights.sum() * b.T
    return a * (b @ weights) if a.shape[1] == 1 else (a @ weights)[:, None] * b.T


def _sample(term: Term, most: int | None) -> np.ndarray | None:
    """Rows from all over the table, with some of the least and greatest outcomes, which may be rare."""
    size = len(term.rows)
    if most is None or size <= 2 * most:
        return None
    spread = (np.arange(most) * (np.sqrt(5) - 1) / 2 % 1 * size).astype(np.int64)  # in step with no period of the table
    outcome = np.nan_to_num(term.outcome, posinf=0, neginf=0) if not np.isfinite(term.outcome.sum()) else term.outcome
    return np.unique(np.r_[spread, outcome.argmin(), outcome.argmax()])
