"""A posterior's modes, among normal scores, and the mixture over them from which chains take their proposals."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

__all__ = ["Mixture", "Mode"]

_DEGREES, _WIDER = 5, 1.15  # each mode proposes by Student's t, a little wider than itself
_NEIGHBOURS = 10


@dataclass
class Mode:
    """`root` is the Cholesky factor of its covariance."""

    centre: np.ndarray
    root: np.ndarray
    log_mass: float = 0.0

    @property
    def log_volume(self) -> float:
        return float(np.log(np.diag(self.root)).sum())

    def whitened(self, points: np.ndarray) -> np.ndarray:
        return (points - self.centre) @ np.linalg.inv(self.root).T

    def squares(self, points: np.ndarray) -> np.ndarray:
        """Each point's squared distance from the centre, in SDs."""
        return np.square(self.whitened(points)).sum(axis=-1)

    def reshape(self, spread: np.ndarray, trust: float) -> None:
        """Move the covariance towards `spread`, which is measured in the present SDs."""
        self.root = self.root @ np.linalg.cholesky(trust * spread + (1 - trust) * np.eye(len(spread)))


class Mixture:
    def __init__(self, modes: Sequence[Mode]) -> None:
        self.modes, self.size = list(modes), len(modes[0].centre)

    @classmethod
    def of_sample(cls, points: np.ndarray, weights: np.ndarray) -> "Mixture":
        """A mode for each set of points whose nearest neighbours are all within it."""
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components
        from scipy.spatial import KDTree

        count, size = points.shape
        scaled = points / (points.std(axis=0) + 1e-300)
        near = KDTree(scaled).query(scaled, np.arange(min(count, _NEIGHBOURS + 1)) + 1)[1]
        links = coo_array((np.ones(near.size), (np.arange(count).repeat(near.shape[1]), near.ravel())))
        labels, modes = connected_components(links, directed=False)[1], []
        for rows in (labels == label for label in np.unique(labels)):
            spread = np.atleast_2d(np.cov(points[rows].T, ddof=0))
            root = np.linalg.cholesky(spread + np.diag(np.diag(spread) * size / rows.sum() / 100 + 1e-24))
            modes.append(Mode(points[rows].mean(axis=0), root, math.log(weights[rows].sum() + 1e-300)))
        return cls(modes)

    @property
    def log_mass(self) -> float:
        return float(np.logaddexp.reduce([mode.log_mass for mode in self.modes]))

    @property
    def masses(self) -> np.ndarray:
        return np.exp(np.array([mode.log_mass for mode in self.modes]) - self.log_mass)

    @property
    def shares(self) -> np.ndarray:
        """Of the proposals. They are more even than the masses, which are only estimates."""
        roots = np.sqrt(masses := self.masses)
        return (masses + roots / roots.sum()) / 2

    def steps(self, rng: np.random.Generator, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
        """For each place in an array, a mode's centre, and normal noise of that mode's shape."""
        chosen, noise = rng.choice(len(self.modes), shape, p=self.shares), rng.standard_normal((*shape, self.size))
        for number, mode in enumerate(self.modes):
            noise[chosen == number] @= mode.root.T
        return np.array([mode.centre for mode in self.modes])[chosen], noise

    def draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
        centres, noise = self.steps(rng, shape)
        return centres + noise * _WIDER / np.sqrt(rng.chisquare(_DEGREES, (*shape, 1)) / _DEGREES)

    def log_density(self, points: np.ndarray) -> np.ndarray:
        return np.logaddexp.reduce(self._log_parts(points), axis=0)

    def owners(self, points: np.ndarray) -> np.ndarray:
        """The mode that each point most likely came from."""
        return self._log_parts(points).argmax(axis=0)

    def learn(self, path: np.ndarray) -> None:
        """Shape and weigh each mode by the chains' time in it. Few moves say little, so its shape then stays."""
        owners, masses = self.owners(path), self.masses
        moved = np.diff(path, axis=1, prepend=path[:, :1]).any(axis=2)
        for number, mode in enumerate(self.modes):
            inside = owners == number
            mode.log_mass = math.log(0.75 * masses[number] + 0.25 * inside.mean())
            if moves := np.count_nonzero(moved & inside):
                trust, whitened = moves / (moves + 3 * self.size * math.sqrt(self.size)), mode.whitened(path[inside])
                mode.centre = mode.centre + trust * mode.root @ whitened.mean(axis=0)
                mode.reshape(np.atleast_2d(np.cov(whitened.T, ddof=0)), trust)

    def _log_parts(self, points: np.ndarray) -> np.ndarray:
        power = (_DEGREES + self.size) / 2
        constant = math.lgamma(power) - math.lgamma(_DEGREES / 2) - self.size / 2 * math.log(_DEGREES * math.pi)
        constant -= self.size * math.log(_WIDER)
        parts = [
            math.log(share) - mode.log_volume - power * np.log1p(mode.squares(points) / (_DEGREES * _WIDER**2))
            for share, mode in zip(self.shares, self.modes, strict=True)
        ]
        return np.array(parts) + constant
