"""Where a maximiser can start: coefficients that make each predictor a constant, searched over a wide grid."""

import numpy as np

from ..likelihood.objective import Objective
from ..likelihood.predictors import Predictor
from .region import Region

__all__ = ["grid_start"]

_SIZES = 10.0 ** np.arange(-6, 6.1, 0.5)
_GRID = np.r_[0.0, 0.5, 0.7, 0.9, 0.97, 2.0, -2.0, 5.0, -5.0, 7.0, -7.0, _SIZES, -_SIZES[10:19]]
_FIRST_SCALES = np.array([1.0, 0.1, 0.01, 10.0, 100.0])
_MOST_SWEEPS, _ROWS_AT_ONCE = 4, 512


def grid_start(objective: Objective, region: Region, held: np.ndarray, attempt: int = 0) -> np.ndarray:
    """The best that it finds, which may still leave some rows impossible. Each `attempt` but 0 is a random one.

    The `held` coefficients are those of a mixture's weights, which a greedy search would all give to one class.
    """
    predictors = {tuple(each.places): each for each in objective.predictors}
    aims, rng = [(each.places, *_aim(each)) for each in predictors.values()], np.random.default_rng(attempt)
    grid, levels = _grid(objective), np.arange(1, len(aims) + 1) / (len(aims) + 1)  # rising, as cuts must be
    candidates = np.zeros((len(_FIRST_SCALES), len(held)))
    for level, (places, base, direction) in zip(rng.permutation(levels) if attempt else levels, aims, strict=True):
        scales = np.full(len(_FIRST_SCALES), 0.4) if held[places].all() else _FIRST_SCALES * level
        candidates[:, places] = base + np.outer(scales, direction)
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


def _grid(objective: Objective) -> np.ndarray:
    """Round numbers, and those that the outcome's own size suggests; the smallest first."""
    outcome = np.concatenate([part.outcome[np.isfinite(part.outcome)] for part in objective.row_parts])
    with np.errstate(all="ignore"):
        typical = np.r_[outcome.mean(), outcome.std(), np.quantile(outcome, [0.1, 0.5, 0.9])] if len(outcome) else 1.0
        grid = np.unique(np.r_[_GRID, typical, 1 / typical, np.log(typical), -np.log(typical)])
    grid = grid[np.isfinite(grid)]
    return grid[np.lexsort((-grid, np.abs(grid)))]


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
