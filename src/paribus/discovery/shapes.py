"""Scoring a skewed measurement by the shape that its noise has, in place of a normal one."""

import numpy as np

from ..kernels.discovery.gaussian_scores import FLOOR
from .sample import Sample
from .terms import standardised

__all__ = ["gain_from_shape", "skewed_measurements"]

_STRONG_SKEW = 0.7
_LEAST_ROWS = 200
_MOST_TIED = 0.02  # of the rows: a value that more of them share has no density


def skewed_measurements(sample: Sample) -> list[int]:
    """Those with strong skew in the largest environment, where no knockout can pass for it."""
    rows = sample.environments == np.bincount(sample.environments, sample.weights).argmax()
    table = sample.values.take(np.repeat(np.arange(len(rows)), sample.weights * rows), axis=0)
    found = [
        at for at, column in enumerate(table.T) if len(table) >= _LEAST_ROWS and abs(_skewness(column)) > _STRONG_SKEW
    ]
    ties = {at: np.unique(table[:, at], return_counts=True)[1].max() for at in found}
    return [len(sample.levels) + at for at in found if ties[at] <= max(_MOST_TIED * len(table), 10)]


def _skewness(values: np.ndarray) -> float:
    scores = standardised(values)
    return float(scores * scores @ scores) / len(scores)


def _negentropy(values: np.ndarray) -> float:
    """How far their entropy is below that of normal values with the same variance, by Vasicek's (1976) spacings."""
    ordered, reach = np.sort(values), int(len(values) ** 0.5 / 2)
    spacings = (ordered[reach:] - ordered[:-reach]) / (ordered.std() or 1.0) * len(values) / reach
    return float(np.log(2 * np.pi * np.e) / 2 - np.log(np.maximum(spacings, 1e-9)).mean())


def gain_from_shape(sample: Sample, node: int, parents: frozenset[int]) -> float:
    """What a measurement's log likelihood gains if its residuals may have any one density."""
    discrete, regimes = len(sample.levels), sample.regimes[node, sample.environments]
    factors, causes = sorted(x for x in parents if x < discrete), sorted(x - discrete for x in parents if x >= discrete)
    parts, total = _groups(regimes, sample, [each for each in factors if each < sample.interventions]), 0.0
    groups, rng = _groups(regimes, sample, factors), np.random.default_rng(0)
    for part in np.unique(parts[regimes >= 0]):
        rows = np.repeat(np.arange(len(parts)), sample.weights * (parts == part))
        if len(rows) < _LEAST_ROWS:
            continue
        table, group = sample.values[rows[:, None], [node - discrete, *causes]].T.copy(), groups[rows]
        table[0] += (rng.random(len(rows)) - 0.5) * np.sqrt(12 * sample.traits[node - discrete, FLOOR])  # unrounded
        for column in table:
            column -= (np.bincount(group, column) / np.maximum(np.bincount(group), 1))[group]
            column /= np.abs(column).max() or 1.0
        total += len(rows) * _negentropy(table[0] - np.linalg.lstsq(table[1:].T, table[0])[0] @ table[1:])
    return total


def _groups(regimes: np.ndarray, sample: Sample, factors: list[int]) -> np.ndarray:
    groups = regimes + 1
    for factor in factors:
        groups = np.unique(groups * sample.levels[factor] + sample.codes[factor], return_inverse=True)[1]
    return groups
