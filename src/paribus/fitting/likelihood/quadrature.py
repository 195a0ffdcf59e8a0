"""Nodes for an integral over a few unseen numbers, which move to where each case's integrand lies.

They follow its mean and covariance (Naylor and Smith 1982), so a normal integrand is integrated exactly.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

__all__ = ["MOST_DIMENSIONS", "Quadrature"]

MOST_DIMENSIONS = 32
_NODES_ALONG = {1: 13, 2: 7, 3: 5}
_SCATTERED_NODES = 256  # in more dimensions than a grid can have
_MOST_SHRINKING = 0.1  # of a variance, in one move: an integrand that falls between nodes seems narrower than it is


class Quadrature(NamedTuple):
    """For each case, the nodes are `centres + roots @ z`, for the standard nodes z."""

    centres: np.ndarray
    roots: np.ndarray

    @classmethod
    def around(cls, centre: np.ndarray, spread: np.ndarray, cases: int) -> "Quadrature":
        return cls(np.tile(centre, (cases, 1)), np.tile(np.diag(spread), (cases, 1, 1)))

    @staticmethod
    def size_in(dimensions: int) -> int:
        return len(_standard(dimensions)[1])

    @property
    def nodes(self) -> np.ndarray:
        """By case, node and dimension."""
        return self.centres[:, None, :] + _standard(self.centres.shape[1])[0] @ self.roots.swapaxes(1, 2)

    @property
    def log_weights(self) -> np.ndarray:
        """By case and node."""
        return _standard(self.centres.shape[1])[1] + np.linalg.slogdet(self.roots)[1][:, None]

    def moved(self, shares: np.ndarray) -> tuple["Quadrature", np.ndarray]:
        """To the integrand, given each node's share of it; and how far each case has moved, in standard deviations."""
        standard, identity = _standard(self.centres.shape[1])[0], np.eye(self.centres.shape[1])
        if not len(identity):
            return self, np.zeros(len(shares))
        totals = shares.sum(axis=1, keepdims=True)
        shares, is_possible = shares / np.where(totals > 0, totals, 1), totals[:, :, None] > 0
        means = shares @ standard
        centred = standard - means[:, None, :]
        covariances = np.where(is_possible, (centred * shares[:, :, None]).swapaxes(1, 2) @ centred, identity)
        values, vectors = np.linalg.eigh(covariances)
        spreads = np.sqrt(np.maximum(values, _MOST_SHRINKING))
        roots = self.roots @ (vectors * spreads[:, None, :]) @ vectors.swapaxes(1, 2)
        moved = Quadrature(self.centres + (self.roots @ means[:, :, None])[:, :, 0], roots)
        return moved, np.abs(means).max(axis=1) + np.abs(np.log(spreads)).max(axis=1)


@cache
def _standard(dimensions: int) -> tuple[np.ndarray, np.ndarray]:
    """Nodes and log weights that integrate a function that is near the standard normal density."""
    if not dimensions:
        return np.zeros((1, 0)), np.zeros(1)
    if dimensions in _NODES_ALONG:
        along, weights = np.polynomial.hermite_e.hermegauss(_NODES_ALONG[dimensions])
        places = np.indices((len(along),) * dimensions).reshape(dimensions, -1).T
        nodes, shares = along[places], np.log(weights / weights.sum())[places].sum(axis=1)
    else:
        from scipy.stats import norm, qmc

        half = norm.ppf(qmc.Sobol(dimensions, seed=0).random(_SCATTERED_NODES // 2))
        half = half @ np.linalg.inv(np.linalg.cholesky(half.T @ half / len(half))).T
        nodes, shares = np.vstack([half, -half]), np.full(_SCATTERED_NODES, -np.log(_SCATTERED_NODES))
    return nodes, shares + (np.square(nodes).sum(axis=1) + dimensions * np.log(2 * np.pi)) / 2
