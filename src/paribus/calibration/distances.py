"""How far a run lies from the data."""

from collections.abc import Callable
from typing import Literal

import numpy as np

from ..errors import ModelError, suggest
from .observed import Observed

__all__ = ["Distance", "DistanceSpec"]

DistanceSpec = Literal["auto", "euclidean", "sqrt"] | Callable[[dict[str, np.ndarray], dict[str, np.ndarray]], float]

_NAMED = "auto", "euclidean", "sqrt"
_ISOLATION = 3  # times the widest gap between neighbouring runs
_RUNS_COMPARED = 100
_VALUES_IN_CACHE = 32_768


class Distance:
    """Euclidean on the values, or on their square roots, or the caller's `f(simulated, observed)`.

    "auto" takes the roots of counts, which evens out their noise. If there are several variables, it divides
    each by its spread among `prior_runs()`, so that units do not decide which one matters.
    """

    def __init__(self, spec: DistanceSpec | None, observed: Observed, prior_runs: Callable[[], np.ndarray]) -> None:
        spec = "auto" if spec is None else spec
        if not callable(spec) and spec not in _NAMED:
            raise ModelError(f"Unknown distance `{spec}`.", hint=suggest(str(spec), _NAMED, "distances"))
        self._function, self._slices, self._data = spec if callable(spec) else None, observed.slices, observed.values
        self._rooted, self._scales = np.full(len(self._data), spec == "sqrt"), np.ones(len(self._data))
        if spec != "auto":
            return
        for part in self._slices.values():
            self._rooted[part] = np.all((self._data[part] >= 0) & (self._data[part] % 1 == 0))
        if len(self._slices) > 1 and len(runs := _complete(self._transformed(prior_runs()))):
            spreads = np.abs(runs - np.median(runs, axis=0)).mean(axis=0)
            for part in self._slices.values():
                self._scales[part] = np.sqrt(np.mean(spreads[part] ** 2)) or 1

    def __call__(self, runs: np.ndarray, others: np.ndarray | None = None) -> np.ndarray:
        """From each run to the data, or to its row of `others`. A run that failed is infinitely far."""
        targets = self._data[None] if others is None else others
        if self._function is None:
            size, squares = max(1, _VALUES_IN_CACHE // runs.shape[1]), np.empty(len(runs))
            for at in range(0, len(runs), size):
                part = slice(at, at + size)
                with np.errstate(over="ignore", invalid="ignore"):
                    gaps = self._transformed(runs[part]) - self._transformed(targets[part if len(targets) > 1 else ...])
                    squares[part] = np.einsum("ij,ij->i", gaps, gaps)
            return np.sqrt(np.where(np.isnan(squares), np.inf, squares))
        distances, targets = np.full(len(runs), np.inf), np.broadcast_to(targets, runs.shape)
        for row in np.flatnonzero(np.isfinite(runs).all(axis=1) & np.isfinite(targets).all(axis=1)):
            distances[row] = self._function(self._named(runs[row]), self._named(targets[row]))
            if not distances[row] >= 0:
                hint = "It must give a number, zero or more, for any run; infinity rejects the run."
                raise ModelError(f"The distance is {distances[row]} for the run {self._named(runs[row])}.", hint=hint)
        return distances

    def isolation(self, runs: np.ndarray) -> tuple[float, float] | None:
        """If the data lie far outside these runs: how far from the nearest, and the widest gap between two runs."""
        from scipy.spatial.distance import pdist, squareform

        runs = _complete(runs)
        some = runs[:_RUNS_COMPARED]
        if len(some) < _RUNS_COMPARED // 2:
            return None
        some = np.unique(some, axis=0)  # a draw that is taken twice may repeat its run, and so seem to leave no gap
        if self._function is None:
            pairs = squareform(pdist(self._transformed(some)))
        else:
            pairs = np.array([self(some, each[None]) for each in some])
        np.fill_diagonal(pairs, np.inf if len(some) > 1 else 0)
        nearest, widest = float(self(runs).min()), float(pairs.min(axis=1).max())
        return (nearest, widest) if nearest > _ISOLATION * widest else None

    def _transformed(self, values: np.ndarray) -> np.ndarray:
        if self._rooted.all() and not (values < 0).any():
            values = np.sqrt(values)
        elif self._rooted.any():
            values = np.where(self._rooted, np.copysign(np.sqrt(np.abs(values)), values), values)
        return values / self._scales if len(self._slices) > 1 else values

    def _named(self, values: np.ndarray) -> dict[str, np.ndarray]:
        return {name: values[part].copy() for name, part in self._slices.items()}


def _complete(runs: np.ndarray) -> np.ndarray:
    return runs[np.isfinite(runs).all(axis=1)]
