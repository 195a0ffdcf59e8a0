"""Metropolis-Hastings on an exact likelihood or an unbiased estimate of one (Andrieu and Roberts 2009).

The chains move together, so that each iteration is one batch of runs. Warm-up, with more chains, finds the posterior's
modes and their shape. Sampling mixes a random walk with leaps to any mode, and goes on until the chains agree. A leap
does not depend on where a chain is, so all the leaps of many iterations are one batch.
"""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd

from .likelihoods import Likelihood
from .problem import Problem
from .results import CalibrationError, Posterior

__all__ = ["conclude", "metropolis"]

_SCOUTS = 12  # chains in warm-up; they all start away from one of two like modes once in 2,000 times
_STARTS_TRIED, _MOST_STARTS_TRIED = 6, 96  # for each of them
_MODES_APART = 8  # SDs
_CROSSED = 6  # times the variance of the median chain
_FIRST_WINDOW, _GROWTH = 20, 1.5
_AIMED_ESS = 0.4  # of the draws asked for
_STALLED_BELOW, _STALLED_AFTER = 0.005, 200
_DISAGREEMENT = 1.1  # an R-hat past which the draws are no answer
_DEGREES, _LEAP = 5, 1.15  # the independent proposal is Student's t, a little wider than the chains
_MOST_AT_ONCE = 100_000  # runs or evaluations


def metropolis(
    problem: Problem, likelihood: Likelihood, draws: int, chains: int, budget: int, starts: np.ndarray | None = None
) -> Posterior:
    """`draws` taken evenly from the chains after warm-up. `conclude` judges them."""
    walk = _Chains(problem, likelihood, max(chains, _SCOUTS), starts)
    walk.warm_up(budget // (2 * likelihood.cost), chains)
    walk.keep(chains)
    most = walk.iterations + max((budget // likelihood.cost - walk.spent) // chains, _FIRST_WINDOW)
    aim, each = _AIMED_ESS * draws, math.ceil(draws / chains)
    path, accepted, more = np.empty((chains, 0, len(problem.priors))), 0, max(each, _FIRST_WINDOW)
    while True:
        block, _, moves = walk.run(max(4, min(more, most - walk.iterations)), adapted=True)
        path, accepted = np.concatenate([path, block], axis=1), accepted + moves
        r_hat, ess = _r_hat(path), _effective_size(path)
        problem.report(max(walk.iterations / most, 0.3 + 0.7 * min(ess.min() / aim, 0.95)))
        acceptance, agreed = accepted / path[..., 0].size, r_hat.max() <= min(1 + 4 / aim, 1.05)
        stalled = acceptance < _STALLED_BELOW and path.shape[1] >= _STALLED_AFTER
        if (agreed and ess.min() >= aim) or stalled or walk.iterations >= most:
            break
        walk.learn(path, accepted)
        more = math.ceil(path.shape[1] * np.clip(1.1 * aim / ess.min() - 1, 0.3, 1))
    kept = path[:, np.unique(np.linspace(0, path.shape[1] - 1, each).astype(int))]
    names, scores = problem.priors.names, kept.swapaxes(0, 1).reshape(-1, path.shape[2])[:draws]
    short = not agreed or ess.min() < aim
    return Posterior(
        method=problem.method,
        seed=problem.seed,
        draws=pd.DataFrame(problem.values(scores)),
        ess=dict(zip(names, np.minimum(ess, _effective_size(kept)).clip(max=len(scores)).tolist(), strict=True)),
        r_hat=dict(zip(names, r_hat.tolist(), strict=True)),
        acceptance=acceptance,
        notes=("The chains had not settled when they stopped: raise `budget`.",) if short else (),
    )


def conclude(problem: Problem, result: Posterior, remedy: str, *, checked: bool = False) -> Posterior:
    """The finished result, or an error that holds it if the chains stalled or disagree."""
    result = problem.finished(result, checked=checked)
    if result.acceptance < _STALLED_BELOW:
        message = f"Acceptance stalled: the chains took {result.acceptance:.2%} of their proposals."
        raise CalibrationError(message, hint=remedy, found=result)
    name, worst = max((result.r_hat or {}).items(), key=lambda pair: pair[1])
    if worst > _DISAGREEMENT:
        hint = "Raise `budget`. If the posterior has several modes, choose among them with narrower priors."
        raise CalibrationError(f"The chains disagree about `{name}`: R-hat is {worst:.3g}.", hint=hint, found=result)
    return result


def _r_hat(path: np.ndarray) -> np.ndarray:
    """Of each parameter, rank-normalised (Vehtari et al. 2021). It is infinite if no chain moved."""
    from arviz_stats.base import array_stats

    with np.errstate(all="ignore"):
        return np.nan_to_num(array_stats.rhat(np.moveaxis(path, 2, 0)), nan=np.inf, posinf=np.inf)


def _effective_size(path: np.ndarray) -> np.ndarray:
    """Of the bulk of each parameter. Chains that never moved are worth 1."""
    from arviz_stats.base import array_stats

    with np.errstate(all="ignore"):
        ess = array_stats.ess(np.moveaxis(path, 2, 0))
    return np.where(np.ptp(path, axis=1).any(axis=0) & (ess >= 1), ess, 1.0)


def _leap_share(parameters: int) -> float:
    return 0.7 if parameters <= 4 else 0.3


class _Chains:
    def __init__(self, problem: Problem, likelihood: Likelihood, count: int, starts: np.ndarray | None) -> None:
        self._problem, self._likelihood, self._rng = problem, likelihood, problem.rng
        self._size, self.iterations, self.spent = len(problem.priors), 0, 0  # the last, in evaluations
        self._modes, self._root = np.zeros((1, self._size)), 0.3 * np.eye(self._size)
        if starts is None:
            self._scores = self._best_of_the_prior(count)
        else:
            self._scores = starts[:count].copy()
            self.learn(starts[None], len(starts))
        self._height = self._log_posterior(self._scores)

    def warm_up(self, most: int, chains: int) -> None:
        """Learn from ever longer windows, until the chains at each mode agree within one."""
        window, tuned, gathered = float(_FIRST_WINDOW), False, False
        while not self.spent or self.spent + window * len(self._scores) <= most:
            before = self._height.copy()
            path, heights, moves = self.run(int(window), adapted=gathered)
            self.learn(path, moves)
            self._problem.report(min(0.3, self.iterations / 1000))
            astray = self._rejoin(heights.max(axis=1), before)
            if settled := not astray and moves >= 25 * self._size:
                self._find_modes(np.quantile(path, 0.5, axis=1, method="lower"))  # a mean could lie between two
            ready = settled and _r_hat(path - self._modes[self._nearest(path)]).max() < 1.2
            if (ready or self.iterations > 4 * _FIRST_WINDOW) and (ready or not tuned):
                tuned = True
                if self._likelihood.tune(path[heights.mean(axis=1).argmax(), -len(path[0]) // 2 :].mean(axis=0)):
                    self._height = self._log_posterior(self._scores)
            if ready or (window >= _STALLED_AFTER and moves < _STALLED_BELOW * path[..., 0].size):
                return
            if moves < 0.05 * path[..., 0].size:  # a lucky estimate may be holding a chain still
                self._height = self._log_posterior(self._scores)
            if gathered := settled and len(self._modes) == 1:  # the scouts have all come to one place
                self.keep(chains)
            window *= _GROWTH

    def keep(self, count: int) -> None:
        """Go on with fewer chains, taken from each mode in turn."""
        turns = pd.Series(modes := self._nearest(self._scores)).groupby(modes).cumcount().to_numpy()
        kept = np.argsort(turns, kind="stable")[:count]
        self._scores, self._height = self._scores[kept], self._height[kept]

    def run(self, iterations: int, adapted: bool) -> tuple[np.ndarray, np.ndarray, int]:
        """The chains' paths and heights, and how many moves they made."""
        rng, (count, size) = self._rng, self._scores.shape
        noise = rng.standard_normal((iterations, count, size)) @ self._root.T
        luck, leaping = rng.exponential(size=(iterations, count)), rng.random(iterations) < _leap_share(size) * adapted
        reach = 1.0 if adapted else np.exp(rng.uniform(-0.8, 0.7, (iterations, count, 1)))
        steps, leaps = noise * reach * 2.38 / math.sqrt(size), self._leaps(noise[leaping])
        path, heights, moves = np.empty((count, iterations, size)), np.empty((count, iterations)), 0
        density = None  # of a leap to where the chains are
        for now in range(iterations):
            if leaping[now]:
                proposed, height, theirs = next(leaps)
                density = self._log_leap(self._scores) if density is None else density
                taken = height + density - theirs + luck[now] > self._height
                density = np.where(taken, theirs, density)
            else:
                step = steps[now] if adapted else steps[now] * self._shortening()
                height, density = self._log_posterior(proposed := self._scores + step), None
                taken = height + luck[now] > self._height
            path[:, now] = self._scores = np.where(taken[:, None], proposed, self._scores)
            heights[:, now] = self._height = np.where(taken, height, self._height)
            moves += int(np.count_nonzero(taken))
        self.iterations, self.spent = self.iterations + iterations, self.spent + iterations * count
        return path, heights, moves

    def learn(self, path: np.ndarray, moves: int) -> None:
        """Shape the proposals like the chains' spread. Few moves say little, so the last shape then stays."""
        nearest = self._nearest(path)
        for mode in np.unique(nearest):
            self._modes[mode] = path[nearest == mode].mean(axis=0)
        path = path - self._modes[nearest]
        if moves <= 2 * self._size:
            self._root = self._root / 5
            return
        whitened = (path - path.mean(axis=1, keepdims=True)) @ np.linalg.inv(self._root).T
        sizes = np.square(whitened).sum(axis=(1, 2))
        # A chain that crossed to an unknown mode would make the two look like one.
        whitened = whitened[sizes <= _CROSSED * np.median(sizes[sizes >= 1e-9 * sizes.max()])].reshape(-1, self._size)
        spread, trust = whitened.T @ whitened / len(whitened), moves / (moves + 3 * self._size)
        spread = trust * spread + (1 - trust) * np.diag(np.diag(spread) + 1e-12)
        self._root = self._root @ np.linalg.cholesky(spread)

    def _shortening(self) -> np.ndarray:
        """A chain that is far down also tries much shorter steps, or it could not climb a narrow mode of its own."""
        low = self._negligible(self._height)
        return np.exp(np.minimum(self._rng.uniform(-5, 2, len(low)), 0) * low)[:, None]

    def _negligible(self, heights: np.ndarray) -> np.ndarray:
        return heights < heights.max() - 10 - 2 * self._size

    def _leaps(self, noise: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """For each iteration, where the chains would land: those points, their heights and their densities."""
        rng, (iterations, count, size) = self._rng, noise.shape
        stretch = _LEAP / np.sqrt(rng.chisquare(_DEGREES, (iterations, count, 1)) / _DEGREES)
        points = self._modes[rng.integers(len(self._modes), size=(iterations, count))] + stretch * noise
        for part in np.array_split(points, 1 + iterations * count * self._likelihood.cost // _MOST_AT_ONCE):
            if len(part):
                heights = self._log_posterior(part.reshape(-1, size)).reshape(-1, count)
                yield from zip(part, heights, self._log_leap(part), strict=True)

    def _log_posterior(self, scores: np.ndarray) -> np.ndarray:
        return self._likelihood(scores) - 0.5 * (scores * scores).sum(axis=1)

    def _log_leap(self, scores: np.ndarray) -> np.ndarray:
        squares = self._squares(scores, self._modes) / _LEAP**2
        return np.logaddexp.reduce(-(_DEGREES + self._size) / 2 * np.log1p(squares / _DEGREES), axis=-1)

    def _squares(self, points: np.ndarray, others: np.ndarray) -> np.ndarray:
        """The squared distance, in SDs, from each point to each of the others."""
        return np.sum(((points[..., None, :] - others) @ np.linalg.inv(self._root).T) ** 2, axis=-1)

    def _nearest(self, points: np.ndarray) -> np.ndarray:
        return self._squares(points, self._modes).argmin(axis=-1)

    def _find_modes(self, middles: np.ndarray) -> None:
        """A mode for each set of chains that lies far from the rest."""
        from scipy.sparse.csgraph import connected_components

        count, labels = connected_components(self._squares(middles, middles) < _MODES_APART**2 + 4 * self._size)
        self._modes = np.array([middles[labels == mode].mean(axis=0) for mode in range(count)])

    def _best_of_the_prior(self, count: int) -> np.ndarray:
        """Each chain starts at the best of some draws of its own, so that the starts stay apart."""
        for _ in range(_MOST_STARTS_TRIED // _STARTS_TRIED):
            tried = self._problem.prior(count * _STARTS_TRIED)
            heights = self._log_posterior(tried).reshape(count, -1)
            if np.isfinite(heights).any():
                best = heights.argmax(axis=1) + np.arange(count) * _STARTS_TRIED
                return tried[np.where(np.isfinite(heights.max(axis=1)), best, heights.argmax())]
        raise self._likelihood.impossible(count * _MOST_STARTS_TRIED)

    def _rejoin(self, tops: np.ndarray, before: np.ndarray) -> bool:
        """Whether any chain is where the posterior is negligible. One that has stopped climbing joins the nearest."""
        low = self._negligible(tops)
        with np.errstate(invalid="ignore"):
            stranded = low & ~(tops - before > (tops.max() - tops) / 2)
        joined = np.flatnonzero(~low)[self._squares(self._scores[stranded], self._scores[~low]).argmin(axis=1)]
        self._scores[stranded], self._height[stranded] = self._scores[joined], self._height[joined]
        return bool(low.any())
