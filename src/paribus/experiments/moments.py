"""A mean and how it is spread over independent units: all that an interval or a stopping rule needs."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

__all__ = ["ROUNDING", "Moments", "moments"]

ROUNDING = 1e-13  # a spread that is this small beside the values is the arithmetic's


class Moments(NamedTuple):
    """Of each of several samples. `reach` is the furthest that any unit lies from their mean."""

    size: np.ndarray
    mean: np.ndarray
    sd: np.ndarray
    skew: np.ndarray
    reach: np.ndarray

    @property
    def variance(self) -> np.ndarray:
        return self.sd**2

    @property
    def error(self) -> np.ndarray:
        return self.sd / np.sqrt(np.maximum(self.size, 1))

    def take(self, samples: np.ndarray | slice) -> "Moments":
        return Moments(*(each[samples] for each in self))


def moments(samples: Sequence[np.ndarray] | np.ndarray, levels: ArrayLike = 0.0) -> Moments:
    """Of each sample, without its NaNs. One with fewer than two values has no mean.

    `levels` has the size of the numbers whose differences they are, if they are, which says what is only rounding.
    """
    samples = [each[~absent] if (absent := np.isnan(each)).any() else each for each in samples]
    sizes = np.array([len(each) for each in samples], np.int64)
    found = Moments(sizes, *np.full((2, len(sizes)), np.nan), *np.zeros((2, len(sizes))))
    if len(rows := np.flatnonzero(sizes > 1)):
        values = np.concatenate([samples[row] for row in rows.tolist()])
        own = _end_to_end(values, sizes[rows], np.broadcast_to(levels, len(sizes))[rows])
        for column, each in zip(found, own, strict=True):
            column[rows] = each
    return found


def _end_to_end(values: np.ndarray, sizes: np.ndarray, levels: np.ndarray) -> Moments:
    starts = np.cumsum(sizes) - sizes
    mean = np.add.reduceat(values, starts) / sizes
    gaps = values - np.repeat(mean, sizes)
    reach = np.maximum.reduceat(np.abs(gaps), starts)
    varies = reach > ROUNDING * np.maximum(np.abs(mean), levels)
    gaps /= np.repeat(np.where(varies, reach, np.inf), sizes)  # so that no power of a gap overflows
    squares = gaps * gaps
    spread, cubes = (np.add.reduceat(each, starts) / sizes for each in (squares, squares * gaps))
    sd, skew = np.sqrt(spread * sizes / (sizes - 1)) * reach, cubes / np.where(varies, spread, 1) ** 1.5
    return Moments(sizes, np.where(reach > ROUNDING * np.abs(mean), mean, values[starts]), sd, skew, reach * varies)
