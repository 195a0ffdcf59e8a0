"""Student's t interval. Each function takes numbers or arrays."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

__all__ = ["margin", "one_sided_margin"]


def margin(error: ArrayLike, freedom: ArrayLike, level: float = 0.95) -> Any:
    """Half the width of the interval around an estimate with this standard error and these degrees of freedom.

    >>> round(float(margin(1.0, 9)), 3)
    2.262
    """
    return one_sided_margin(error, freedom, (1 - level) / 2)


def one_sided_margin(error: ArrayLike, freedom: ArrayLike, chance: ArrayLike) -> Any:
    """How far the truth lies above the estimate with only this chance. It is NaN with no degrees of freedom."""
    from scipy.special import stdtrit

    if np.ndim(freedom) and not np.ndim(chance):  # the quantile is slow, and thousands of means share a few sizes
        distinct, places = np.unique(freedom, return_inverse=True)
        return -stdtrit(distinct, chance)[places] * error
    return -stdtrit(freedom, chance) * error
