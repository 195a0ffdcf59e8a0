"""A variable as the colours of a key, which is the same for every world and step."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..plots.looks import MISSING, MOST_LOOKS, MOST_SHADES, Look, looks, shades
from ..plots.text import distinct_labels
from .comparing import in_common
from .taking import Values

__all__ = ["ABSENT", "Colouring", "colouring"]

ABSENT = 255  # the code of someone who is not in a world at a step
_MOST_SAMPLED = 100_000


class Colouring(NamedTuple):
    codes: list[np.ndarray]  # for each world, frame and person: a position in the key, or `ABSENT`
    key: list[tuple[str, Look]]


def colouring(worlds: Sequence[Values], present: Sequence[np.ndarray]) -> Colouring:
    """A colour for each level; or for numbers, a shade for each value if they are few, and else for each range."""
    arrays, levels = in_common(worlds)
    if levels is None:
        edges, labels = _ranges([_among(*each) for each in zip(arrays, present, strict=True)])
        key = list(zip(labels, shades(len(labels)), strict=True))
        positions = [np.searchsorted(edges, each, "right") for each in arrays]
    else:
        if len(levels) > MOST_LOOKS:
            levels[MOST_LOOKS - 1 :] = [f"{len(levels) - MOST_LOOKS + 1:,} others"]
        key = list(zip(levels, looks(levels), strict=True))
        positions = [np.minimum(each, len(key) - 1) for each in arrays]
    codes = [
        np.where(here, np.where(np.isnan(array), len(key), position).astype(np.uint8), np.uint8(ABSENT))
        for array, position, here in zip(arrays, positions, present, strict=True)
    ]
    if any((each == len(key)).any() for each in codes):
        key.append(("missing", MISSING))
    return Colouring(codes, key)


def _among(array: np.ndarray, present: np.ndarray) -> np.ndarray:
    """The values, in a row, of those who are present and have one."""
    known = present & ~np.isnan(array)
    return np.broadcast_to(array, known.shape)[known]


def _ranges(worlds: Sequence[np.ndarray]) -> tuple[np.ndarray, list[str]]:
    """Where one shade ends and the next begins, and their labels."""
    values = np.concatenate(worlds)
    sample = values[:: 1 + len(values) // _MOST_SAMPLED]
    distinct = pd.unique(sample)
    if len(distinct) <= MOST_SHADES and len(distinct := np.sort(pd.unique(values))) <= MOST_SHADES:
        return distinct[1:], distinct_labels(distinct, 4)
    sample = np.concatenate([sample, distinct[: 2 * MOST_SHADES]])  # so that it holds some of the rare values too
    sample = sample[np.isfinite(sample)]
    above = sample[sample > sample.min()]
    if len(above) > (1 - 1 / MOST_SHADES) * len(sample):
        cuts = np.quantile(sample, np.arange(1, MOST_SHADES) / MOST_SHADES, method="lower")
    else:  # many share the least value, as with a count of sick contacts, so it has a shade of its own
        cuts = np.quantile(above, np.arange(MOST_SHADES - 1) / (MOST_SHADES - 1), method="lower")
    words = distinct_labels([sample.min(), *np.unique(cuts), sample.max()], 3)[1:-1]
    labels = [f"under {words[0]}", *(f"{low} to under {high}" for low, high in pairwise(words)), f"{words[-1]} or more"]
    return np.array(words, float), labels
