"""Estimates of some parameters, and how they would vary from one sample of data to another."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from ..errors import ModelError
from ..numerics.intervals import margin
from ..numerics.newton import Space
from .uncertain import Draws

__all__ = ["Estimates", "triangular"]

_MOST_REDRAWS = 1000


@dataclass(frozen=True, eq=False)
class Estimates:
    """They vary as a multivariate Student's t, on the scale of a log or a logit for those that are marked so.

    Attributes:
        blocks: The positions of some, which are independent of the rest, and a `root` of their covariance, which is
            `root @ root.T`. A root keeps digits that the covariance of alike columns loses.
        limits: The least and the greatest value of each.
        freedom: Infinite for a normal distribution.
        resampled: A bootstrap's departures from the estimates, on their scales, with a column for each resample.
    """

    names: tuple[str, ...]
    values: np.ndarray
    blocks: Sequence[tuple[np.ndarray, np.ndarray]]
    limits: np.ndarray
    in_logs: np.ndarray
    in_logits: np.ndarray
    freedom: float
    resampled: np.ndarray | None = None

    @property
    def errors(self) -> np.ndarray:
        errors = np.zeros(len(self.values))
        for places, root in self.blocks:
            errors[places] = np.linalg.norm(root, axis=1)
        return errors

    @property
    def covariance(self) -> np.ndarray:
        covariance = np.zeros((len(self.values), len(self.values)))
        for places, root in self.blocks:
            covariance[np.ix_(places, places)] = root @ root.T
        return covariance

    @property
    def space(self) -> Space:
        return Space(None, self.in_logs, self.in_logits)

    def intervals(self, freedom: np.ndarray) -> np.ndarray:
        """The low and the high end of each one's 95% interval, if its error has so many degrees of freedom."""
        if self.resampled is None:
            steps = np.outer([-1, 1], margin(self.errors / self.space.slopes(self.values), freedom))
        else:
            steps = np.quantile(self.resampled, [0.025, 0.975], axis=1, method="weibull")
            steps *= margin(1, freedom) / margin(1, np.inf)
        return np.clip(self.space.moved(self.values, steps), *self.limits.T)

    def draws(self, count: int, rng: np.random.Generator, balanced: bool = False) -> np.ndarray:
        """A row for each draw. `balanced` ones come in opposite pairs, which steadies the ends of an interval."""
        table, pending = np.empty((count, len(self.values))), np.arange(count)
        for _ in range(_MOST_REDRAWS):
            steps = self._steps(len(pending), rng, balanced and len(pending) == count)
            table[pending] = fresh = self.space.moved(self.values, steps)
            outside = (fresh < self.limits[:, 0]) | (fresh > self.limits[:, 1])
            if not len(pending := pending[outside.any(axis=1)]):
                return table
        name = self.names[int(outside.sum(axis=0).argmax())]
        raise ModelError(f"`{name}` is too uncertain to draw in range.", hint="Merge its variable's rare levels.")

    def sample(self, count: int, seed: int) -> Draws:
        columns = self.draws(count, np.random.default_rng([seed, len(self.names)]), balanced=True).T
        return Draws(
            dict(zip(self.names, columns, strict=True)), dict(zip(self.names, self.values.tolist(), strict=True))
        )

    def state(self) -> Mapping[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)}

    def _steps(self, count: int, rng: np.random.Generator, balanced: bool) -> np.ndarray:
        if self.resampled is not None:
            steps = self.resampled.T[np.resize(rng.permutation(self.resampled.shape[1]), count)]
        else:
            widths = [root.shape[1] for _, root in self.blocks]
            noise, steps = rng.standard_normal((count, sum(widths))), np.empty((count, len(self.values)))
            if balanced and count > 10 * sum(widths):  # and with just the covariance that they should have
                noise[1::2] = -noise[: count - count % 2 : 2]
                noise = noise @ np.linalg.inv(np.linalg.cholesky(noise.T @ noise / count)).T
            for (places, root), own in zip(self.blocks, np.split(noise, np.cumsum(widths)[:-1], axis=1), strict=True):
                steps[:, places] = own @ root.T
            steps /= self.space.slopes(self.values)
        if np.isfinite(self.freedom):
            steps = steps * np.sqrt(self.freedom / rng.chisquare(self.freedom, (count, 1)))
        return steps


def triangular(root: np.ndarray) -> np.ndarray:
    """The lower triangular root of `root @ root.T`, found without that product."""
    lower = np.transpose(np.linalg.qr(root.T, mode="r"))
    return lower * np.where(np.diag(lower) < 0, -1, 1)
