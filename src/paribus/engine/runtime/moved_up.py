"""The notice that a run's steps are too long for its shortest stays."""

import math
from collections.abc import Mapping

import numpy as np

from ..transitions.stay_noise import Stay
from .batch import Batch

__all__ = ["StayTotals", "notes_on_moving_up", "stay_totals"]

StayTotals = dict[Stay, np.ndarray]  # for each replicate: the lengths of its stays, and what moving up added to them

_MOST_ADDED = 0.05


def stay_totals(batch: Batch) -> StayTotals:
    totals: StayTotals = {}
    for each in batch.plan.stay_tallies:  # a plan may hold a variable in several worlds
        own = np.hstack([batch.view(each.lengths), batch.view(each.added)]).astype(np.float64)
        totals[each.stay] = totals.get(each.stay, 0) + own
    return totals


def notes_on_moving_up(totals: Mapping[Stay, np.ndarray], dt: float) -> dict[Stay, str]:
    """One for each state whose mean stay is over 5% too long.

    A transition is moved up by less than a step, so what that adds shrinks at least in proportion to `dt`.
    """
    notes = {}
    for stay, each in totals.items():
        lengths, added = each.sum(axis=0)
        if added <= _MOST_ADDED * lengths:
            continue
        cause = f"A person shows one transition a step, and stays in `{stay.level}` of `{stay.variable}`"
        if lengths:
            finer = _round_below(dt * _MOST_ADDED * lengths / added)
            remedy = f"Use `dt = {finer:g}`, with {dt / finer:.3g} times the steps."
            notes[stay] = f"{cause} are so short that this makes them {added / lengths:,.0%} longer. {remedy}"
        else:
            notes[stay] = f"{cause} take no time, so this adds up to a step to each. No `dt` would do: leave it out."
    return notes


def _round_below(x: float) -> float:
    """The greatest of 1, 2 and 5 times a power of ten that is no more than `x`."""
    unit = 10.0 ** math.floor(math.log10(x))
    return unit * max(each for each in (1, 2, 5) if each == 1 or each * unit <= x)
