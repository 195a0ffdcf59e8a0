"""The Bayesian bootstrap (Rubin 1981): each unit gets a random weight, so no rare level is ever left out."""

from collections.abc import Sequence

import numpy as np

from ...errors import DataError, listing
from ...numerics.newton import Ending
from ...progress import Progress
from ..data.units import Units
from ..search.maximum import Maximum, ascend
from .sandwich import Scatter, square_root

__all__ = ["bootstrap"]

_MOST_FAILURES = 0.025  # as a share: more could move the end of a 95% interval anywhere


def bootstrap(
    maxima: Sequence[Maximum],
    scatters: Sequence[Scatter],
    units: Units,
    count: int,
    seed: int,
    progress: Progress | None,
) -> np.ndarray:
    """How each coefficient departs from its estimate, on the scale of its `space`, with a column for each resample.

    Resampling few units shows too little variance, as their uncorrected scores do. Noise makes up the difference.
    """
    rng, columns, failures = np.random.default_rng(seed), list[np.ndarray](), 0
    lacking = [
        each.variance - each.uncorrected * units.size / (units.size + 1) * (each.scores is not None)
        for each in scatters
    ]
    roots = [each.root @ square_root(variance) for each, variance in zip(maxima, lacking, strict=True)]
    while len(columns) < count:
        weights, column = rng.standard_exponential(units.size), []
        for maximum, scatter, root in zip(maxima, scatters, roots, strict=True):
            step = root @ rng.standard_normal(root.shape[1]) / maximum.space.slopes(maximum.at)
            moved = maximum.at if scatter.scores is None else _refitted(maximum, units, weights)
            if moved is None:
                failures += 1
                if failures > _MOST_FAILURES * count:
                    raise _unstable(maximum)
                break
            column.append(maximum.basis @ (step + maximum.space.step_between(maximum.at, moved)))
        else:
            columns.append(np.concatenate(column))
        if progress:
            progress(len(columns) / count)
    return np.array(columns).T


def _refitted(maximum: Maximum, units: Units, weights: np.ndarray) -> np.ndarray | None:
    objective = maximum.objective.changed(lambda part: part.weighted(weights[units.of(part.rows)]))
    result = ascend(objective, maximum.at, maximum.space, tolerance=1e-4)
    return result.at if result.ending == Ending.MAXIMUM else None


def _unstable(maximum: Maximum) -> DataError:
    terms = maximum.objective.terms
    return DataError(
        f"In many resamples, the equation of {listing(dict.fromkeys(each.label for each in terms))} has no best fit.",
        *(span for each in terms for span in each.spans),
        hint="The data barely settle it. Simplify it, or write a number in place of a `?`.",
    )
