"""Checks of the numbers that callers pass as options."""

import math
import numbers
import secrets
from typing import Any

import numpy as np

from .errors import ModelError
from .limits import MAX_REPLICATES
from .rounding import nearly_whole

__all__ = ["replicate_numbers", "require_number", "seed_or_fresh", "whole_number"]


def seed_or_fresh(seed: Any) -> int:
    """The caller's seed, or else a new one, for the result to record."""
    return secrets.randbits(32) if seed is None else whole_number("seed", seed, 0, 2**128)


def whole_number(name: str, value: Any, least: int, most: int) -> int:
    if isinstance(value, float) and math.isfinite(value):
        value = nearly_whole(value)
    is_whole = isinstance(value, numbers.Integral) or (isinstance(value, numbers.Real) and float(value).is_integer())
    if not is_whole or isinstance(value, bool) or not least <= value <= most:
        shown = f"{value:,.15g}" if isinstance(value, float) else repr(value)[:60]
        limit = f"2**{most.bit_length() - 1}" if most > 2**53 else f"{most:,}"
        raise ModelError(f"`{name}` must be a whole number from {least:,} to {limit}, but it is {shown}.")
    return int(value)


def require_number(name: str, value: object, low: float = -math.inf, high: float = math.inf, hint: str = "") -> None:
    """Refuse anything but a number strictly between `low` and `high`."""
    if not isinstance(value, int | float | np.number) or isinstance(value, bool) or not low < value < high:
        limits = [f" {word} {x:g}" for word, x in (("above", low), ("below", high)) if math.isfinite(x)]
        raise ModelError(f"`{name}` must be a finite number{' and'.join(limits)}, but it is {value!r:.60}.", hint=hint)


def replicate_numbers(asked: Any) -> np.ndarray:
    """The replicates' numbers, from a list of them or from how many there are."""
    if isinstance(asked, range | list | tuple | np.ndarray):
        whole_number("replicates", len(asked), 1, MAX_REPLICATES)
        chosen = np.asarray(asked)
        if chosen.dtype.kind not in "iu" or chosen.ndim != 1 or chosen.min() < 0 or chosen.max() >= 2**32:
            raise ModelError("Replicates are numbered with whole numbers from 0 to 2**32 - 1.")
    else:
        chosen = np.arange(whole_number("replicates", asked, 1, MAX_REPLICATES))
    return chosen.astype(np.int64, copy=False)
