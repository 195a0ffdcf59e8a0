"""The distinct rows of the data, in an order that depends only on what they hold."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from ..errors import DataError
from ..kernels.discovery.arranging import centre_rows, digest_rows, place_rows
from ..kernels.discovery.contingency import LANES
from ..kernels.discovery.gaussian_scores import FLOOR, PRIOR_MEAN, TRAITS, VARIANCE
from .columns import Variable
from .sums import blur_exact_sums

__all__ = ["Pools", "Sample"]

MAX_ROWS = 2**31 - 1
_LEAST_POOLED = 8
_BLOCK = 4096  # rows that fit in the cache
_MOST_POOLED_NUMBERS = 2**25


@dataclass(frozen=True)
class Pools:
    """Rows that differ only in their measurements, replaced by their mean and their matrix of scatter."""

    kept: np.ndarray  # the sample's rows that remain, each pool's first among them
    codes: np.ndarray
    means: np.ndarray
    environments: np.ndarray
    weights: np.ndarray
    pool_of: np.ndarray
    scatters: np.ndarray


@dataclass(frozen=True)
class Sample:
    """Rows with weights. Discrete variables come first; `codes` has a row for each, and `values` a column."""

    interventions: int  # how many of the first variables are intervention nodes
    levels: np.ndarray
    codes: np.ndarray
    values: np.ndarray  # centred, so that squares lose no digits to the mean
    centres: np.ndarray
    traits: np.ndarray
    environments: np.ndarray
    regimes: np.ndarray  # by variable and environment
    cells: np.ndarray  # equal for rows with the same environment and codes, which are side by side
    weights: np.ndarray
    marks: np.ndarray
    sources: np.ndarray  # for each row, one of the table's that holds the same
    pools: Pools = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "pools", self._pooled())

    @staticmethod
    def of(columns: list[Variable], interventions: int, environments: np.ndarray, regimes: np.ndarray) -> "Sample":
        discrete, continuous = [c.values for c in columns if c.levels], [c.values for c in columns if not c.levels]
        levels = np.array([column.levels for column in columns if column.levels], np.int64)
        if len(environments) * int(levels.max(initial=1)) > MAX_ROWS:
            raise DataError(f"{len(environments):,} rows are too many to learn from.", hint="Take a sample.")
        cells = _digest(np.zeros(len(environments), np.uint64), [environments, *discrete])
        wholes = _digest(cells.copy(), continuous)
        order = wholes.argsort()
        starts = np.flatnonzero(np.r_[True, np.diff(wholes[order]) != 0])
        kept, weights = order[starts], np.diff(starts, append=len(order)).astype(np.int32)
        if (continuous and discrete) or regimes.shape[1] > 1:
            order = np.lexsort([cells[kept]] * bool(continuous) + [environments[kept]])
            kept, weights = kept[order], weights[order]
        codes = np.array([each[kept] for each in discrete], np.int8).reshape(-1, len(kept))
        values = _side_by_side(continuous, kept)
        centres = weights.astype(float) @ values / len(environments)
        squares = np.zeros(len(continuous))
        centre_rows(values, squares, centres, weights, len(continuous), len(kept))
        traits = _traits(values, squares / len(environments), grouped=bool(discrete) or regimes.max() > 0)
        traits[blur_exact_sums(values, traits[:, VARIANCE], codes), FLOOR] = 0  # the blur takes the place of rounding
        rows = environments[kept], regimes, cells[kept], weights, _marks(codes, levels), kept
        return Sample(interventions, levels, codes, values, centres, traits, *rows)

    @property
    def size(self) -> int:
        return int(self.weights.sum())

    @property
    def variables(self) -> int:
        return len(self.regimes)

    def resampled(self, rng: np.random.Generator) -> "Sample":
        """A bootstrap sample. Each row takes its environment, and so its targets, with it."""
        size, distinct = self.size, len(self.weights)
        if size > 4 * distinct:
            weights = rng.multinomial(size, self.weights / size)
        else:
            weights = np.bincount(np.repeat(np.arange(distinct), self.weights)[rng.integers(0, size, size)])
        return self._weighted(weights)

    def thinned(self, rows: int) -> "Sample":
        """About so many of the rows, and always the same ones."""
        return self._weighted(np.random.default_rng(0).binomial(self.weights, min(1, rows / self.size)))

    def spread(self, most: int) -> np.ndarray:
        """The numbers of up to so many rows, evenly spread and in order. A row comes as often as its weight asks."""
        return self.weights.cumsum().searchsorted(np.arange(0, self.size, math.ceil(self.size / most)), "right")

    def within(self, environments: np.ndarray) -> "Sample":
        """The rows of the environments that are marked true."""
        return self._weighted(self.weights * environments[self.environments])

    def _weighted(self, weights: np.ndarray) -> "Sample":
        kept = np.flatnonzero(weights)
        return replace(
            self,
            codes=self.codes.take(kept, 1),
            values=self.values.take(kept, 0),
            environments=self.environments[kept],
            cells=self.cells[kept],
            weights=weights[kept].astype(np.int32),
            marks=self.marks.take(kept, 1),
            sources=self.sources[kept],
        )

    def _pooled(self) -> Pools:
        """After this, a regression costs no more for a million rows than for a hundred."""
        rows, width = self.values.shape
        bounds = np.flatnonzero(np.r_[True, self.cells[1:] != self.cells[:-1], True]) if width else np.zeros(1, int)
        sizes = np.diff(bounds)
        largest = np.argsort(-sizes, kind="stable")[: _MOST_POOLED_NUMBERS // (width + 1) ** 2]
        chosen = largest[sizes[largest] >= _LEAST_POOLED]
        kept, pool_of, weights = np.ones(rows, bool), np.full(rows, -1, np.int32), self.weights.copy()
        if not len(chosen):
            return Pools(kept, self.codes, self.values, self.environments, weights, pool_of, np.empty(0))
        centres, scatters = np.empty((len(chosen), width)), np.zeros((len(chosen), width + 1, width))
        for pool, (start, end) in enumerate(zip(bounds[chosen], bounds[chosen + 1], strict=True)):
            own = self.weights[start:end].astype(float)
            kept[start + 1 : end], pool_of[start], weights[start] = False, pool, own.sum()
            centres[pool] = own @ self.values[start:end] / weights[start]
            for block in _blocks(end - start):
                gaps = self.values[start:end][block] - centres[pool]
                scatters[pool, :-1] += gaps.T @ (gaps if weights[start] == end - start else gaps * own[block, None])
            scatters[pool, -1] = scatters[pool].diagonal()
        means, pool_of = self.values[kept], pool_of[kept]
        means[pool_of >= 0] = centres[pool_of[pool_of >= 0]]
        codes = self.codes.compress(kept, 1)
        return Pools(kept, codes, means, self.environments[kept], weights[kept], pool_of, scatters)


def _blocks(rows: int) -> Iterator[slice]:
    return (slice(start, start + _BLOCK) for start in range(0, rows, _BLOCK))


def _stacked(columns: list[np.ndarray]) -> Iterator[tuple[slice, np.ndarray]]:
    for block in _blocks(len(columns[0]) if columns else 0):
        yield block, np.array([each[block] for each in columns], float)


def _digest(digests: np.ndarray, columns: list[np.ndarray]) -> np.ndarray:
    for block, numbers in _stacked(columns):
        digest_rows(digests[block].view(np.int64), numbers, *numbers.shape, columns[0].dtype != float)
    return digests


def _side_by_side(columns: list[np.ndarray], rows: np.ndarray) -> np.ndarray:
    """Some rows of the columns. They are read in order and written whole, which is kindest to the cache."""
    table = np.empty((len(rows) + 1, len(columns)))
    if columns:
        places = np.full(len(columns[0]), len(rows))  # the others go to a spare row
        places[rows] = np.arange(len(rows))
        for block, numbers in _stacked(columns):
            place_rows(table, places[block], numbers, *numbers.shape)
    return table[:-1]


def _marks(codes: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """The lanes of `kernels.discovery.contingency`: a word for each chunk of them and each row."""
    lanes = [(column, level) for column, count in zip(codes, levels, strict=True) for level in range(count - 1)]
    marks = np.zeros((math.ceil(len(lanes) / LANES), codes.shape[1]), np.int32)
    for lane, (column, level) in enumerate(lanes):
        marks[lane // LANES] |= (column == level).astype(np.int32) << lane % LANES
    return marks


def _traits(values: np.ndarray, variances: np.ndarray, grouped: bool) -> np.ndarray:
    """No variance is taken as less than that of rounding, or a small group of tied values would fit perfectly."""
    traits = np.empty((values.shape[1], TRAITS))
    steps = np.array([np.diff(np.unique(column)).min() if grouped else 0 for column in values.T])
    traits[:, VARIANCE], traits[:, PRIOR_MEAN] = variances, np.nan
    traits[:, FLOOR] = np.clip(steps**2 / 12, 1e-20 * variances, 1e-2 * variances)
    return traits
