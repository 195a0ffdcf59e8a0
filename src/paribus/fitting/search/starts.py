"""Where a maximiser can start: coefficients that make each predictor a constant, searched over a wide grid."""

import numpy as np

from ..likelihood.objective import Objective
from ..likelihood.predictors import Predictor
from .region import Region

__all__ = ["grid_start"]

_SIZES = 10.0 ** np.arange(-6, 6.1, 0.5)
_GRID = np.r_[0.0, 0.5, 0.7, 0.9, 0.97, 2.0, -2.0, 5.0, -5.0, 7.0, -7.0, _SIZES, -_SIZES[10:19]]
_FIRST_SCALES = np.array([1.0, 0.1, 0.01, 10.0, 100.0])
_MOST_COMBINATIONS = 128
_MOST_SWEEPS, _ROWS_AT_ONCE = 4, 512


def grid_start(objective: Objective, region: Region, held: np.ndarray, attempt: int = 0) -> np.ndarray:
    """The best that it finds, which may still leave some rows impossible. Each `attempt` but 0 is a random one.

    The `held` coefficients are those of a mixture's weights, which a greedy search would all give to one class.
    """
    predictors = {tuple(each.places): each for each in objective.predictors}
    aims, rng = [(each.places, *_aim(each)) for each in predictors.values()], np.random.default_rng(attempt)
    typical = _typical(objective)
    grid, levels = _grid(typical), np.arange(1, len(aims) + 1) / (len(aims) + 1)  # rising, as cuts must be
    candidates = np.zeros((len(_FIRST_SCALES), len(held)))
    for level, (places, base, direction) in zip(rng.permutation(levels) if attempt else levels, aims, strict=True):
        scales = np.full(len(_FIRST_SCALES), 0.4) if held[places].all() else _FIRST_SCALES * level
        candidates[:, places] = base + np.outer(scales, direction)
    if not attempt:  # a greedy search cannot leave a start whose arguments are in the wrong units together
        choices = _combinations(len(typical), len(aims), rng)
        in_units = np.tile(candidates[0], (choices.shape[1], 1))
        for choice, (places, base, direction) in zip(choices, aims, strict=True):
            if not held[places].all():
                in_units[:, places] = base + np.outer(typical[choice], direction)
        candidates = np.vstack([candidates, in_units])
    start, score = _best(objective, region.nearest(candidates))
    aims = [aims[each] for each in rng.permutation(len(aims))] if attempt else aims
    for _ in range(_MOST_SWEEPS):
        before = score
        for places, base, direction in (each for each in aims if not held[each[0]].all()):
            tried = grid[np.sort(rng.permutation(len(grid))[::2])] if attempt else grid
            candidates = np.tile(start, (len(tried) + 1, 1))
            candidates[:-1, places] = base + np.outer(tried, direction)
            start, score = _best(objective, region.nearest(candidates))
        if len(aims) == 1 or (score[0] == before[0] and score[1] < before[1] + 0.3 * objective.size):
            break
    return start


def _typical(objective: Objective) -> np.ndarray:
    """The levels that the outcome's own size suggests for a predictor."""
    outcome = np.concatenate([part.outcome[np.isfinite(part.outcome)] for part in objective.row_parts])
    with np.errstate(all="ignore"):
        mean, sd = (outcome.mean(), outcome.std()) if len(outcome) else (np.float64(1), np.float64(1))
        levels = np.array([1.0, mean, sd, 1 / mean, np.log(mean), -np.log(mean), np.log(sd)])
    return levels[np.isfinite(levels)]


def _grid(typical: np.ndarray) -> np.ndarray:
    """Round numbers, and some near the typical ones; the smallest first."""
    grid = np.unique(np.r_[_GRID, typical, np.outer(typical[1:4], [0.1, 0.5, 2]).ravel()])
    return grid[np.lexsort((-grid, np.abs(grid)))]


def _combinations(choices: int, count: int, rng: np.random.Generator) -> np.ndarray:
    """A column for each way to make `count` choices, or for a random few of them."""
    if choices**count > _MOST_COMBINATIONS:
        return rng.integers(choices, size=(count, _MOST_COMBINATIONS))
    return np.indices((choices,) * count).reshape(count, -1)


def _best(objective: Objective, candidates: np.ndarray) -> tuple[np.ndarray, tuple[float, float]]:
    """Of those with the fewest impossible rows, the first that is nearly best: a later one may be saturated."""
    allowed = ~np.isnan(candidates).any(axis=1)
    candidates = candidates[allowed] if allowed.any() else np.nan_to_num(candidates, nan=0.5)
    impossible, total = np.zeros((2, len(candidates)))
    for part in objective.parts:
        for at in range(0, part.size, _ROWS_AT_ONCE):
            values = part.subset(slice(at, at + _ROWS_AT_ONCE)).log_densities(candidates)
            finite = np.isfinite(values)
            with np.errstate(over="ignore"):
                impossible += (~finite).sum(axis=1)
                total += np.sum(values, axis=1, where=finite)
    fewest = impossible == impossible.min()
    winner = np.argmax(fewest & (total >= total[fewest].max() - 0.5))
    return candidates[winner], (impossible[winner], total[winner])


def _aim(predictor: Predictor) -> tuple[np.ndarray, np.ndarray]:
    """The coefficients that bring a predictor nearest to 0, and those to add for each unit more."""
    width = max(predictor.design.shape[1], np.size(predictor.offset))
    design = np.broadcast_to(predictor.design, (len(predictor.places), width))
    scale = np.abs(design).max(axis=1)
    scale[scale == 0] = 1
    targets = np.column_stack([np.broadcast_to(-predictor.offset, width), np.ones(width)])
    base, direction = np.linalg.lstsq(design.T / scale, targets)[0].T / scale
    return base, direction
