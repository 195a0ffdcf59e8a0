"""Logs of changes, put in order of exact time."""

from typing import NamedTuple

import numpy as np

from ...kernels.tape.logs import find_latest
from .stepping import STEP_BITS, STEP_OF, Changes

__all__ = ["Timeline", "Timelines"]

_LATENESS_BITS = 2  # of two changes at one time, the one that shows later comes later


class Timeline(NamedTuple):
    """One variable's values at each person's first step and at each change, in order of key. Times are in steps."""

    keys: np.ndarray
    times: np.ndarray
    values: np.ndarray

    def at(self, keys: np.ndarray) -> np.ndarray:
        """Its values at keys that are in order."""
        found = np.empty(len(keys), np.int64)
        find_latest(found, self.keys, len(self.keys), keys, len(keys))
        return self.values[found]


class Timelines:
    """Gives each change in a batch one integer, its key, which sorts by row and then by time."""

    def __init__(self, rows: int, steps: int) -> None:
        self._time_bits = 62 - rows.bit_length()
        self._ticks = 2.0 ** min(self._time_bits - _LATENESS_BITS - (steps + 1).bit_length(), 40)  # in a step

    def key(self, rows: np.ndarray, times: np.ndarray | int, lateness: np.ndarray | int = 0) -> np.ndarray:
        ticks = np.ceil(times * self._ticks).astype(np.int64)
        return rows << self._time_bits | ticks << _LATENESS_BITS | lateness

    def rows(self, keys: np.ndarray) -> np.ndarray:
        return keys >> self._time_bits

    def exact(self, log: Changes) -> Timeline:
        if log.times is None:
            return self.on_grid(log)
        lateness = ((log.moments & STEP_OF) - log.times).astype(np.int64)
        keys = self.key(log.moments >> STEP_BITS, log.times, lateness)
        return Timeline(np.maximum.accumulate(keys), log.times, log.values)  # never before the change that it undoes

    def on_grid(self, log: Changes, early: bool = False) -> Timeline:
        """With each change at its step; or, if `early`, at the start of the time that its step shows."""
        times = (log.moments & STEP_OF) - (early & ~log.are_first)
        return Timeline(self.key(log.moments >> STEP_BITS, times), times, log.values)
