"""Each distribution, defined once: its arguments, their ranges, and its quantile, CDF and log density."""

from .base import NON_NEGATIVE, PROBABILITY, REAL, WAITING, Distribution, Range
from .categorical import CATEGORICALS, Categorical, first_smallest
from .continuous import CONTINUOUS
from .discrete import DISCRETE
from .empirical import Empirical
from .lifetimes import LIFETIMES
from .moments import BY_MOMENTS, by_moments
from .operations import ARRAYS, Operations, Rare

DISTRIBUTIONS: dict[str, Distribution] = {
    type(each).__name__: each for each in (*CONTINUOUS, *LIFETIMES, *DISCRETE, Empirical())
} | BY_MOMENTS

__all__ = [
    "ARRAYS",
    "CATEGORICALS",
    "DISTRIBUTIONS",
    "NON_NEGATIVE",
    "PROBABILITY",
    "REAL",
    "WAITING",
    "Categorical",
    "Distribution",
    "Operations",
    "Range",
    "Rare",
    "by_moments",
    "first_smallest",
]
