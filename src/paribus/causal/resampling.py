"""Equally weighted draws from a stream of weighted samples, in memory that does not grow with the stream."""

from collections.abc import Sequence

import numpy as np

from ..kernels.statistics.reservoirs import resample, take_chosen, work_size

__all__ = ["Reservoir"]


class Reservoir:
    """For each person, `draws` samples chosen in proportion to weight. A cluster's people are chosen together.

    >>> reservoir = Reservoir(np.arange(1), 3, [1])
    >>> reservoir.add(np.arange(1), np.array([[-np.inf], [0.0], [0.0]]), [np.array([[1], [2], [2]])])
    >>> reservoir.kept[0].ravel(), reservoir.sizes
    (array([2, 2, 2]), array([2.]))
    """

    def __init__(self, clusters: np.ndarray, draws: int, seed: Sequence[int]) -> None:
        self.kept: list[np.ndarray] = []  # each variable as `(draw, person)`
        self._clusters, self._draws, self._random = clusters, draws, np.random.default_rng(seed)
        self._logs = np.full((clusters.max() + 1, 2), -np.inf)  # of the sum of weights, and of their squares

    @property
    def sizes(self) -> np.ndarray:
        """Each person's effective number of samples so far, by Kish's formula."""
        with np.errstate(invalid="ignore"):
            return np.nan_to_num(np.exp(2 * self._logs[:, 0] - self._logs[:, 1]))[self._clusters]

    def add(self, people: np.ndarray, log_weights: np.ndarray, samples: Sequence[np.ndarray]) -> None:
        """Take more samples, each as `(sample, person)`, of some people: the whole of each cluster that they are in."""
        clusters, own = np.unique(self._clusters[people], return_inverse=True)
        if len(clusters) < len(people):
            order = np.argsort(own, kind="stable")
            with np.errstate(invalid="ignore"):
                log_weights = np.add.reduceat(log_weights[:, order], np.flatnonzero(np.diff(own[order], prepend=-1)), 1)
        else:
            clusters, own = self._clusters[people], np.arange(len(people))
        logs, chosen = self._logs[clusters], np.empty((len(clusters), self._draws), np.int64)
        places, work = self._random.random(chosen.shape), np.empty(work_size(len(log_weights)))
        resample(chosen, logs, work, np.ascontiguousarray(log_weights, float), places, len(log_weights), *chosen.shape)
        self._logs[clusters] = logs
        self.kept = self.kept or [np.zeros((len(self._clusters), self._draws), each.dtype).T for each in samples]
        for kept, each in zip(self.kept, samples, strict=True):
            take_chosen.of(each.dtype)(kept.T, each, chosen, people, own, len(people), self._draws)
