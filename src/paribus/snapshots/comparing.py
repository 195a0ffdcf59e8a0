"""One variable in two worlds: levels that mean the same in both, and how each person's values differ."""

from collections.abc import Sequence
from enum import IntEnum

import numpy as np

from ..language import Kind
from ..plots.looks import in_key_order
from ..rounding import MOST_LEEWAY, ROUNDING
from .taking import Values

__all__ = ["Difference", "differences", "in_common"]


class Difference(IntEnum):
    """How a person's value in the first world stands to theirs in the second."""

    SAME = 0
    LOWER = 1
    HIGHER = 2
    OTHER = 3  # another level, or missing in one
    ALONE = 4  # they are in only one of the worlds


def in_common(worlds: Sequence[Values]) -> tuple[list[np.ndarray], list[str] | None]:
    """Each world's array, and the levels that they all now count; or None, if they hold numbers."""
    kinds = [each.type for each in worlds]
    if all(kind.two_valued for kind in kinds):
        is_truth = any(kind.kind == Kind.TRUTH for kind in kinds)
        return [each.array for each in worlds], ["false", "true"] if is_truth else ["0", "1"]
    if not any(kind.kind == Kind.CATEGORY for kind in kinds):
        return [each.array for each in worlds], None
    levels = in_key_order(level for kind in kinds for level in kind.levels)
    position = {level: i for i, level in enumerate(levels)}

    def recoded(values: Values) -> np.ndarray:
        table = np.array([*(position[level] for level in values.type.levels), np.nan])
        return table[np.nan_to_num(values.array, nan=-1).astype(np.int32)]

    return [recoded(each) for each in worlds], levels


def differences(worlds: Sequence[Values], present: Sequence[np.ndarray]) -> np.ndarray:
    """A `Difference` for each frame and person. As in a model, numbers that differ only by rounding are the same."""
    (first, second), _ = in_common(worlds)
    with np.errstate(invalid="ignore"):  # between two infinities
        gap = first - second
    leeway = np.minimum(ROUNDING * np.abs(first), MOST_LEEWAY)
    is_same = (first == second) | (np.abs(gap) <= leeway) | (np.isnan(first) & np.isnan(second))
    is_unordered = np.isnan(gap) | (worlds[0].type.kind in (Kind.CATEGORY, Kind.REFERENCE))
    cases = {
        Difference.ALONE: present[0] != present[1],
        Difference.SAME: is_same | ~present[0],
        Difference.OTHER: is_unordered,
        Difference.LOWER: gap < 0,
    }
    return np.select([*cases.values()], [np.uint8(each) for each in cases], np.uint8(Difference.HIGHER))
