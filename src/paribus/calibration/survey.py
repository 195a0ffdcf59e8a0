"""Finding a posterior's modes before any chain starts, since a chain seldom leaves the first one that it meets.

A population is spread evenly over the prior. Each point that a valley parts from all higher ground starts a climb, by
importance sampling with clipped weights (Koblents and Míguez 2015), which ends with a mode's shape and mass. A second
population, from those modes tempered, looks for narrow ones in and around them.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from .likelihoods import Likelihood
from .modes import Mixture, Mode
from .problem import Problem

__all__ = ["find_modes"]

_POINTS_PER_PARAMETER, _MOST_POINTS, _FEWEST_POINTS = 1024, 4096, 64
_SHARE_OF_BUDGET = 0.05  # for the first population
_MOST_CLIMBS, _MOST_ROUNDS = 16, 200
_ELITE = 0.25  # the share of a round's points whose weights are clipped to one value
_PATIENCE, _LEAST_GAIN = 3, 0.3  # a climb ends after so many rounds that gain less, in log mass
_NEGLIGIBLE = 12.0  # in log mass
_VALLEY, _SURPRISE = 1.0, 2.5  # in log height
_LOOKS = 5
_FLAT = 0.05  # in log height for each parameter; across a mode itself it is about 0.3
_HOTTEST = 5.0  # the most that the second population widens a mode

_Heights = Callable[[np.ndarray], np.ndarray]


def find_modes(problem: Problem, likelihood: Likelihood, budget: int) -> tuple[Mixture, int]:
    """The modes that hold any mass, and about how many evaluations were spent on finding them."""
    survey = _Survey(problem, likelihood, budget)
    survey.search_the_prior()
    problem.report(0.1)
    likelihood.tune(max(survey.climbs, key=lambda each: each.log_mass).centre)
    survey.climb_again()
    survey.search_around_the_modes()
    problem.report(0.2)
    return Mixture(survey.climbs), survey.spent


@dataclass
class _Climb(Mode):
    """A normal distribution that moves to a mode, and takes its shape."""

    height: float = -math.inf  # the log posterior of its best points
    records: list[float] = field(default_factory=list)  # the best `log_mass` so far, after each round
    settled: bool = False

    def learn(self, noise: np.ndarray, heights: np.ndarray) -> None:
        """From the log posterior at the points that this standard normal noise gave."""
        size, elite = len(self.centre), min(round(_ELITE * len(heights)), int(np.isfinite(heights).sum()))
        if not elite:
            self.root = self.root / 3
            return self._record()
        ratios = heights + np.square(noise).sum(axis=1) / 2 + self.log_volume + size / 2 * math.log(2 * math.pi)
        ceiling, self.height = np.sort(ratios)[-elite], np.sort(heights)[-elite]
        weights = np.exp(np.minimum(ratios - ceiling, 0))
        self.log_mass = ceiling + math.log(weights.mean())
        weights /= weights.sum()
        worth = 1 / np.square(weights).sum()
        self.centre = self.centre + self.root @ (weights @ noise)
        # About the old centre, so that it stretches along the way that it travels (as in CMA-ES).
        self.reshape((noise.T * weights) @ noise, min(0.8, 2 * worth / ((size + 2) ** 2 + worth)))
        if heights.max() - np.median(heights) < _FLAT * size:  # far narrower than the mode, which it is slow to fill
            self.root, self.records = 2 * self.root, []
        self._record(fits=ratios.max() - np.quantile(ratios, _ELITE, method="lower") < 1 + math.sqrt(size) / 2)

    def explains(self, other: "_Climb") -> bool:
        """Whether the other has come to this mode, and stands no higher than this would have it."""
        size = len(self.centre)
        inside = self.squares(other.centre) < size + 2 * math.sqrt(2 * size)
        return bool(inside and other.height < self.height + _SURPRISE + size / 2)

    def gain(self, rounds: int) -> float:
        if len(self.records) <= rounds:
            return math.inf
        return self.records[-1] - self.records[-1 - rounds] if self.records[-1] > -math.inf else 0

    def _record(self, fits: bool = False) -> None:
        self.records.append(max([self.log_mass, *self.records[-1:]]))
        self.settled = (fits and self.gain(1) < _LEAST_GAIN) or self.gain(_PATIENCE) < _LEAST_GAIN


class _Survey:
    def __init__(self, problem: Problem, likelihood: Likelihood, budget: int) -> None:
        self._likelihood, self._rng, self._size = likelihood, problem.rng, len(problem.priors)
        wanted = min(_POINTS_PER_PARAMETER * self._size, _MOST_POINTS, _SHARE_OF_BUDGET * budget)
        self._population = 2 ** round(math.log2(max(wanted, _FEWEST_POINTS)))
        self._most, self.spent = budget // 3, 0
        self.climbs: list[_Climb] = []

    def search_the_prior(self) -> None:
        from scipy.special import ndtri
        from scipy.stats.qmc import Sobol

        points = ndtri(Sobol(self._size, seed=self._rng).random(self._population).clip(1e-12, 1 - 1e-12))
        for measure in (self._roughly, self._precisely):
            heights = measure(points)
            if np.isfinite(heights).any():
                self._climb(self._peaks(points, heights, measure), measure)
            if self.climbs:
                return
        raise self._likelihood.impossible(len(points))

    def climb_again(self) -> None:
        for each in self.climbs:
            each.records, each.settled = [], False
        self._climb([], self._precisely)

    def search_around_the_modes(self) -> None:
        known, rng, count = Mixture(self.climbs), self._rng, self._population // 2
        centres, noise = known.steps(rng, (count,))
        points = centres + noise * _HOTTEST ** np.square(rng.random((count, 1)))
        heights = self._roughly(points)
        seeds = [each for each in self._peaks(points, heights, self._roughly) if self._is_new(each)]
        # A spike on a mode's own slopes leaves no valley, but stands higher than the mode would have it.
        expected = known.log_density(points) + known.log_mass
        best = np.argsort(expected - heights)[:4]
        best = best[heights[best] > expected[best] + _SURPRISE]
        for row in best[self._precisely(points[best]) > expected[best] + _SURPRISE][:1] if len(best) else ():
            around = known.modes[known.owners(points[row])]
            seeds.append(_Climb(points[row], around.root / count ** (1 / self._size) / 2, -math.inf, heights[row]))
        self._climb(seeds, self._precisely)

    def _is_new(self, climb: _Climb) -> bool:
        return not any(each.settled and each is not climb and each.explains(climb) for each in self.climbs)

    def _peaks(self, points: np.ndarray, heights: np.ndarray, measure: _Heights) -> list[_Climb]:
        """A climb from the highest point, and from each that has a valley between it and the nearest higher one."""
        from scipy.spatial import KDTree

        distances, near = KDTree(points).query(points, min(len(points), 4 * self._size + 5))
        tops = np.flatnonzero(np.isfinite(heights) & (heights >= heights[near].max(axis=1)))
        tops = tops[np.argsort(-heights[tops], kind="stable")][: max(_MOST_CLIMBS, len(points) // 16)]
        if len(others := tops[1:]):
            gaps = np.linalg.norm(points[others, None] - points, axis=2)
            higher = points[np.where(heights > heights[others, None], gaps, np.inf).argmin(axis=1)]
            parted = self._has_valley(points[others], higher, measure, 1)
            if parted.any():  # a noisy likelihood makes valleys of its own
                parted[parted] = self._has_valley(points[others[parted]], higher[parted], self._precisely, _LOOKS)
            tops = np.append(tops[0], others[parted])
        radii = distances[:, 1 : self._size + 2].mean(axis=1) / (2 * math.sqrt(self._size))
        return [
            _Climb(points[row], radii[row] * np.eye(self._size), -math.inf, heights[row]) for row in tops[:_MOST_CLIMBS]
        ]

    def _has_valley(self, starts: np.ndarray, ends: np.ndarray, measure: _Heights, looks: int) -> np.ndarray:
        """Whether some point on each way is lower than its start, however often the two are measured."""
        shares = np.array([0, 0.25, 0.5, 0.75]).repeat(looks)[:, None, None]
        way = starts + shares * (ends - starts)
        own, *between = measure(way.reshape(-1, self._size)).reshape(-1, looks, len(starts))
        return np.max(between, axis=1).min(axis=0) < own.min(axis=0) - _VALLEY

    def _climb(self, seeds: list[_Climb], measure: _Heights) -> None:
        """Take every climb to its end, a round of each in one batch. Those that come to nothing new are dropped."""
        self.climbs += seeds
        for done in range(_MOST_ROUNDS):
            moving = [each for each in self.climbs if not each.settled]
            if not moving or (done > _PATIENCE and self.spent > self._most):
                break
            noise = self._rng.standard_normal((len(moving), 20 + 10 * self._size, self._size))
            points = np.concatenate([each.centre + own @ each.root.T for each, own in zip(moving, noise, strict=True)])
            for each, own, heights in zip(moving, noise, measure(points).reshape(len(moving), -1), strict=True):
                each.learn(own, heights)
            best = max(each.log_mass for each in self.climbs)
            for each in sorted(self.climbs, key=lambda each: each.log_mass):
                shortfall = best - _NEGLIGIBLE - each.log_mass
                hopeless = shortfall > (0 if each.settled else 10 * each.gain(2))
                if hopeless or not self._is_new(each):
                    self.climbs = [other for other in self.climbs if other is not each]
        best = max(each.log_mass for each in self.climbs)
        self.climbs = [each for each in self.climbs if each.log_mass > best - _NEGLIGIBLE]

    def _roughly(self, scores: np.ndarray) -> np.ndarray:
        self.spent += math.ceil(len(scores) * self._likelihood.rough_cost)
        return self._likelihood.explore(scores, rough=True) - np.square(scores).sum(axis=1) / 2

    def _precisely(self, scores: np.ndarray) -> np.ndarray:
        self.spent += len(scores)
        return self._likelihood.explore(scores, rough=False) - np.square(scores).sum(axis=1) / 2
