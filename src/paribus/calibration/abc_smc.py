"""ABC by sequential Monte Carlo (Toni et al. 2009; Beaumont et al. 2009).

Each round halves the share of runs that is accepted, proposes near the survivors of the round before, and
weights what it accepts by the prior over the proposal.
"""

import math
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from .particles import systematic
from .posterior import Posterior
from .problem import Problem
from .rejection import MOST_RUNS, STALLED_BELOW, drift_rows, stalled
from .results import CalibrationError

__all__ = ["Swarm", "abc_smc", "settled", "tighten"]

_MOST_ROUNDS, _MOST_ROUNDS_TO_A_TOLERANCE = 20, 200
_ENOUGH_BELOW = 0.02  # without a tolerance, stop once so small a share is accepted
_FROM_THE_PRIOR = 0.05  # the share of proposals, which bounds every weight
_MOST_CENTRES = 1000


@dataclass
class Swarm:
    """Weighted points, as normal scores, whose runs came within `tolerance`."""

    scores: np.ndarray
    weights: np.ndarray
    distances: np.ndarray
    replicates: np.ndarray  # the numbers of those runs
    tolerance: float
    acceptance: float
    drift: list[pd.DataFrame] = field(default_factory=list)
    looser: list[np.ndarray] = field(default_factory=list)  # the points of the rounds before, the latest first
    stall: tuple[float, int, int] | None = None  # the tolerance that it failed to reach, with its hits and runs


def abc_smc(
    problem: Problem,
    *,
    draws: int = 1000,
    tolerance: float | None = None,
    rounds: int | None = None,
    budget: int = MOST_RUNS,
) -> Posterior:
    """Stops at `tolerance` or after `rounds`; with neither, once under 2% of runs are accepted."""
    return settled(problem, tighten(problem, draws, tolerance, rounds, budget), tolerance)


def settled(problem: Problem, swarm: Swarm, tolerance: float | None) -> Posterior:
    """A swarm as draws of equal weight, or an error if it fell short of the tolerance."""
    chosen = problem.rng.permutation(systematic(swarm.weights[None], problem.rng)[0])
    worth = 1 / np.sum((np.bincount(chosen) / len(chosen)) ** 2)
    result = Posterior(
        method=problem.method,
        seed=problem.seed,
        draws=pd.DataFrame(problem.values(swarm.scores[chosen])),
        ess=dict.fromkeys(problem.priors.names, float(worth)),
        acceptance=swarm.acceptance,
        tolerance=swarm.tolerance,
        drift=pd.concat(swarm.drift, ignore_index=True),
        notes=("It stopped early, because `budget` ran out or acceptance stalled.",) if swarm.stall else (),
    )
    result = problem.with_pasts(problem.finished(result, checked=True), swarm.replicates[chosen, None])
    if tolerance is not None and swarm.stall:
        raise stalled(result, *swarm.stall)
    if tolerance is not None and swarm.tolerance > tolerance:
        message = f"After {len(swarm.drift)} rounds the tolerance is {swarm.tolerance:.4g}, not {tolerance:.4g}."
        raise CalibrationError(message, hint="Allow more `rounds`, or loosen the tolerance.", found=result)
    return result


def tighten(
    problem: Problem, size: int, target: float | None, rounds: int | None, budget: int, share: float = 0.9
) -> Swarm:
    """The swarm of the last round that was finished. `share` is this work's part of the whole, for `progress`."""
    scores = problem.prior(size)
    distances, replicates = problem.distances(scores)
    if (finite := np.isfinite(distances)).sum() < 2:
        raise CalibrationError("Fewer than two runs have a finite distance from the data.", hint="Narrow the priors.")
    scores, distances, replicates = scores[finite], distances[finite], replicates[finite]
    swarm = Swarm(scores, np.ones(len(scores)), distances, replicates, distances.max(), finite.mean())
    most = rounds or (_MOST_ROUNDS if target is None else _MOST_ROUNDS_TO_A_TOLERANCE)
    for done in range(most):
        tolerance = max(_next_tolerance(swarm), target or 0)
        if done and tolerance >= swarm.tolerance and not target:
            break
        swarm = _round(problem, swarm, size, tolerance, budget)
        if not swarm.stall or not swarm.drift:
            swarm.drift.append(drift_rows(pd.DataFrame(problem.values(swarm.scores)), swarm.weights, swarm.tolerance))
        problem.report(share * max((done + 1) / most, min(1, _ENOUGH_BELOW / swarm.acceptance)))
        enough = swarm.acceptance < _ENOUGH_BELOW and not rounds if target is None else tolerance <= target
        if enough or swarm.stall:
            break
    return swarm


def _next_tolerance(swarm: Swarm) -> float:
    """The median distance or, where ties leave that at the last tolerance, the next one down."""
    median = float(np.quantile(swarm.distances, 0.5, weights=swarm.weights, method="inverted_cdf"))
    if median < swarm.tolerance:
        return median
    return float(swarm.distances[swarm.distances < median].max(initial=0))


def _round(problem: Problem, swarm: Swarm, size: int, tolerance: float, budget: int) -> Swarm:
    proposal = _Proposal(swarm, tolerance, problem.rng)
    accepted, runs, hits = [], 0, 0
    guess = swarm.acceptance * 0.8
    while hits < size:
        count = min(math.ceil((size - hits) / guess) + 20, 4 * runs + 50 * size, budget - problem.runs)
        if count <= 0 or hits + 5 < STALLED_BELOW * runs:
            swarm.stall = tolerance, hits, runs
            return swarm
        proposed = proposal.draw(count)
        distances, replicates = problem.distances(proposed)
        near = distances <= tolerance
        accepted.append((proposed[near], distances[near], replicates[near]))
        runs, hits = runs + count, hits + int(near.sum())
        guess = (hits + 1) / (runs + 1)
    kept, distances, replicates = (np.concatenate(each)[:size] for each in zip(*accepted, strict=True))
    weights, looser = proposal.weights(kept), [swarm.scores, *swarm.looser]
    return Swarm(kept, weights, distances, replicates, tolerance, hits / runs, swarm.drift, looser)


class _Proposal:
    """Normal kernels round the points that already meet the new tolerance, mixed with a little of the prior."""

    def __init__(self, swarm: Swarm, tolerance: float, rng: np.random.Generator) -> None:
        dimensions = swarm.scores.shape[1]
        near = swarm.distances <= tolerance
        if near.sum() < 5 * dimensions + 5:
            near[:] = True
        scores, weights = swarm.scores[near], swarm.weights[near]
        self._rng, self._mean = rng, np.average(scores, axis=0, weights=weights)
        self._centres = scores[systematic(weights[None], rng, min(len(scores), _MOST_CENTRES))[0]] - self._mean
        spread = np.atleast_2d(np.cov(scores.T, aweights=weights, ddof=0))
        spread += np.diag(1e-9 * np.diag(spread) + 1e-28)
        self._root = np.linalg.cholesky(spread * min(1, 4 / dimensions))

    def draw(self, count: int) -> np.ndarray:
        rng, noise = self._rng, self._rng.standard_normal((count, len(self._mean)))
        near = self._mean + self._centres[rng.integers(len(self._centres), size=count)] + noise @ self._root.T
        return np.where(rng.random((count, 1)) < _FROM_THE_PRIOR, noise, near)

    def weights(self, scores: np.ndarray) -> np.ndarray:
        """The prior's density over the proposal's, up to a constant."""
        from scipy.spatial.distance import cdist

        points, centres = (np.linalg.solve(self._root, each.T).T for each in (scores - self._mean, self._centres))
        pieces = np.array_split(points, 1 + len(points) // 256)
        kernels = np.concatenate([np.exp(-0.5 * cdist(each, centres, "sqeuclidean")).mean(axis=1) for each in pieces])
        with np.errstate(divide="ignore"):
            log_ratio = np.log(kernels) - np.log(np.diag(self._root)).sum() + 0.5 * np.sum(scores**2, axis=1)
        log_weights = -np.logaddexp(math.log(_FROM_THE_PRIOR), math.log1p(-_FROM_THE_PRIOR) + log_ratio)
        return np.exp(log_weights - log_weights.max())
