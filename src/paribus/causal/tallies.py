"""The one estimator of every effect: ratios of totals over replicates, with their errors by the delta method."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from ..kernels.statistics.tallies import FIELDS, MEANS, tally_pairs
from .results import Effect

__all__ = ["LEAST_UNITS", "Pair", "Tally", "estimated"]

LEAST_UNITS = 30  # replicates, for a reliable interval

Pair = tuple[np.ndarray, np.ndarray, np.ndarray | None]  # two outcomes as `(replicate, person)`, and who is counted

_LEAST_DIFFERING = 100
_MOST_RELATIVE_ERROR = 0.07  # of each mean in a ratio
_ROUNDING = 1e-14  # an error that is this small beside the means is the arithmetic's


class Tally(NamedTuple):
    """A row for each replicate and a column for each effect. `gap` is the first outcome less the second."""

    people: np.ndarray  # how many are counted
    gap: np.ndarray  # their means
    second: np.ndarray
    powers: np.ndarray | None = None  # the rest of what `tally_pairs` gives, if the unit may be the person
    grain: np.ndarray | None = None  # what one rare event would add to the total of `gap`, where such may be unseen

    @staticmethod
    def of(pairs: Sequence[Pair], by_person: bool) -> "Tally":
        """A column for each pair."""
        fields, everyone = FIELDS if by_person else MEANS, cache(lambda shape: np.ones(shape, bool))
        sums = np.empty((len(pairs), len(pairs[0][0]), fields))
        for out, (first, second, counted) in zip(sums, pairs, strict=True):
            shape = len(out), max(first.shape[1], second.shape[1], 1 if counted is None else counted.shape[1])
            dtype = np.int8 if first.itemsize == second.itemsize == 1 else np.float64
            columns = (first, dtype), (second, dtype), (everyone(shape) if counted is None else counted, np.int8)
            tally_pairs.of(dtype)(out, *(_filled(x, kind, shape) for x, kind in columns), *shape, fields)
        sums = sums.swapaxes(0, 1)
        return Tally(sums[..., 0], sums[..., 1], sums[..., 2], sums[..., MEANS:] if by_person else None)

    @staticmethod
    def joined(parts: "Sequence[Tally]") -> "Tally":
        """All their replicates, laid out so that each column is summed in one order, however they were batched."""
        fields = zip(*parts, strict=True)
        return Tally._make(None if each[0] is None else np.asfortranarray(np.concatenate(each)) for each in fields)


def estimated(tally: Tally, blanks: Sequence[Effect], by_person: bool, keep_draws: bool, **run: int) -> list[Effect]:
    """Each blank with the numbers of its column, and with `run`."""
    with np.errstate(all="ignore"):  # of columns with too few units, which are left blank
        numbers = _numbers(tally, np.array([each.is_ratio for each in blanks]), by_person)
    results = []
    for column, (blank, row) in enumerate(zip(blanks, zip(*(x.tolist() for x in numbers), strict=True), strict=True)):
        units, gap, second, mcse, reliable, cases = row
        found: dict[str, Any] = {"unit": "person" if by_person else "replicate", "units": int(units), **run}
        if units >= 2:
            found["means"] = second + gap, second
        if units >= 2 and (second or not blank.is_ratio):
            found |= {"estimate": _on_scale(blank.scale, gap, second), "mcse": mcse}
            found |= {"reliable": reliable, "cases": int(cases)}
            if keep_draws:
                people, gaps, seconds = (each[:, column] for each in tally[:3])
                usable = (people > 0) & ((seconds != 0) | (not blank.is_ratio))
                found["draws"] = tuple(_on_scale(blank.scale, gaps[usable], seconds[usable]).tolist())
        results.append(replace(blank, **found))
    return results


def _numbers(tally: Tally, is_ratio: np.ndarray, by_person: bool) -> tuple[np.ndarray, ...]:
    """For each column: the units, the two means, the error, whether it is reliable, and `Effect.cases`."""
    people, total = tally.people, tally.people.sum(axis=0)
    units = total if by_person else np.count_nonzero(people, axis=0)
    # Work in a power of two near the outcomes' size, so that no square or cube leaves the range of a float.
    largest = np.maximum(np.abs(tally.gap), np.abs(tally.second))
    if by_person:
        assert tally.powers is not None
        own_unit, xx, xy, yy, xxx, differing = np.moveaxis(tally.powers, 2, 0)
        largest = np.maximum(largest, own_unit)
    unit = np.ldexp(0.5, np.frexp(largest.max(axis=0))[1])
    gap, second = (np.sum(people * (each / unit), axis=0) / total for each in (tally.gap, tally.second))
    shifts, second_shifts = tally.gap / unit - gap, tally.second / unit - second
    slope = np.where(is_ratio, gap / second, 0)

    def squares(a: float, b: float | np.ndarray) -> np.ndarray:
        """Over the units, of `a*gap + b*second` about its mean."""
        between = a * shifts + b * second_shifts
        if not by_person:
            return np.sum((people * between) ** 2, axis=0)
        within = (a * a * xx + 2 * a * b * xy + b * b * yy) * (own_unit / unit) ** 2
        return np.maximum(np.sum(within + people * between**2, axis=0), 0)

    spread = squares(1, -slope)
    if tally.grain is not None:  # as if one such event had been seen each way, as Agresti and Coull add to a count
        spread += 2 * np.nan_to_num(np.sum((tally.grain / unit) ** 2, axis=0) / np.count_nonzero(tally.grain, axis=0))
    error = np.sqrt(spread * units / (units - 1)) / total
    if by_person:
        size, cases = own_unit / unit, differing.sum(axis=0)
        cubes = np.sum(xxx * size**3 + 3 * shifts * xx * size**2 + people * shifts**3, axis=0)
        reliable = (cases >= _LEAST_DIFFERING) & _is_nearly_normal(squares(1, 0), cubes)
    else:
        pulls, cases = people * (shifts - slope * second_shifts), np.count_nonzero(tally.second, axis=0)
        reliable = (units >= LEAST_UNITS) & (error > 0) & _is_nearly_normal(spread, np.sum(pulls**2 * pulls, axis=0))
    for a in (1, 0) if is_ratio.any() else ():  # the delta method needs both means to be well known
        reliable &= ~is_ratio | (np.sqrt(squares(a, 1)) / total <= _MOST_RELATIVE_ERROR * np.abs(second + a * gap))
    is_exact = (gap != 0) & (error < _ROUNDING * (np.abs(gap) + np.abs(second)))  # everyone moved by the same amount
    vanished = is_exact & is_ratio & (second + gap == 0)  # or to 0, which may only be rarer than could be seen
    reliable = np.where(vanished, cases >= _LEAST_DIFFERING, np.where(is_exact, units >= LEAST_UNITS, reliable))
    mcse = np.where(is_exact, 0, np.where(is_ratio, error / np.abs(second), error * unit))
    return units, gap * unit, second * unit, mcse, reliable, cases * vanished


def _is_nearly_normal(squares: np.ndarray, cubes: np.ndarray) -> np.ndarray:
    """Cochran's rule for a mean, from sums of powers about it: the units number 25 times their squared skewness."""
    return 5 * np.abs(cubes) <= squares * np.sqrt(squares)


def _on_scale(scale: str, gap: Any, second: Any) -> Any:
    return 1 + gap / second if scale == "ratio" else 0 - gap / second if scale == "effectiveness" else gap


def _filled(values: np.ndarray, dtype: type, shape: tuple[int, ...]) -> np.ndarray:
    values = values.view(np.int8) if values.dtype == bool else values
    return np.ascontiguousarray(values if values.shape == shape else np.broadcast_to(values, shape), dtype)
