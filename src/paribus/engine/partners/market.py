"""The stages in Python that form and end partnerships: a step of them, and the equilibrium that they start from."""

from collections.abc import Callable, Iterator
from functools import cache
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from ...kernels.maths.hashing import key_each, uniform_each
from ...kernels.partners import proposals
from ...kernels.partners import table as kernels
from ...kernels.partners.table import CAPACITY, ENDS, LENGTH, ONSET, RECORD, SECOND, TERMINUS
from ...language.domains import PERSON
from ...limits import require_memory
from ..data.sorting import marked_rows
from ..ir.stages import Check, CheckError
from .seating import anchor_for

__all__ = ["MOST_PER_PARTNERSHIP", "Desk", "People", "Records", "Rules", "advance", "records_of", "settle"]

_ROUNDS, _LIFETIMES = 8, 3  # the burn-in's rounds in a mean lifetime, and its length after the first filling
_STRATA, _LOWEST_SCORE, _HIGHEST_SCORE = 25, -2.0, 6.0
_CHOICE, _AGE = -1, -2  # keys; those of the strata count from 0
MOST_PER_PARTNERSHIP = _ROUNDS * proposals.MOST_EXPECTED  # a person's proposals in the time that one lasts


class People(NamedTuple):
    """As resources in a plan, and as arrays in a run."""

    eligible: Any
    expected: Any  # proposals in a step
    most: Any
    keys: Any
    numbers: Any  # whose noise each replicate takes
    stream: Any
    founders: Any


class Desk(NamedTuple):
    """Working space. The two routines read the first `count` pairs, and leave their results in `values`."""

    count: Any
    proposers: Any
    targets: Any
    values: Any
    words: Any
    available: Any
    held: Any
    heads: Any


class Rules(NamedTuple):
    """The checks that the kernels make themselves."""

    rate: Any
    most: Any
    lasts: Any


class Records(NamedTuple):
    """Partnerships, in order of replicate and onset. Members count from their replicate's first row."""

    replicates: np.ndarray
    proposers: np.ndarray
    targets: np.ndarray
    onsets: np.ndarray
    termini: np.ndarray


def records_of(table: np.ndarray) -> Records:
    replicates, places = np.nonzero(np.arange(table.shape[1] - 1) < table[:, :1, LENGTH])
    ends, onsets, termini = table[replicates, places + 1].T.copy()
    return Records(replicates, ends >> 32, ends & SECOND, onsets.view(np.float64), termini.view(np.float64))


def advance(routines: list[Any], fields: list[Any], table: np.ndarray, step: int, remembered: int) -> list[np.ndarray]:
    """The table at the end of a step."""
    market = _Market(routines, *fields)

    def termini(proposers: np.ndarray, onsets: np.ndarray, uniforms: np.ndarray) -> np.ndarray:
        return onsets + market.lengths(proposers, uniforms)

    return [market.advanced(table, market.people.expected, termini, step, remembered)]


def settle(routines: list[Any], fields: list[Any]) -> list[np.ndarray]:
    """The table at step 0.

    At equilibrium, who is with whom depends on `rate` and `lasts` only through the product of their means.
    So a burn-in can give all partnerships one exponential lifetime, which forgets its start the soonest. Each then
    gets a length in proportion to its chance of covering step 0, and a uniform point of that length is now.
    """
    market = _Market(routines, *fields)
    people, filled = market.people, -_ROUNDS * _LIFETIMES
    rows, expected = marked_rows(people.eligible), np.zeros(people.expected.shape)
    rates = people.expected.ravel()[rows]
    _require(market.rules.rate, rows, rates, proposals.MOST_EXPECTED)
    means = np.zeros(expected.size)
    for lengths, chances in market.strata(rows):
        means[rows] += lengths * chances
    _require(market.rules.lasts, rows, rates * means[rows], MOST_PER_PARTNERSHIP)
    expected.ravel()[rows] = rates * means[rows] / _ROUNDS

    def termini(_: np.ndarray, onsets: np.ndarray, uniforms: np.ndarray) -> np.ndarray:
        return np.maximum(onsets, filled) - _ROUNDS * np.log(uniforms)

    table = _with_room(np.zeros((len(expected), 1, RECORD), np.int64), 1)
    for step in range(filled - _ROUNDS + 1, 1):
        table = market.advanced(table, expected, termini, step, 1)
    return [market.in_real_time(table, means)]


class _Market:
    def __init__(self, routines: list[Callable[[], None]], *fields: list[Any]) -> None:
        self._judge, self._measure = routines
        self.people, self._desk, self._index, self.rules = (
            People(*fields[0]),
            Desk(*fields[1]),
            fields[2],
            Rules(*fields[3]),
        )
        self._keys, (self._replicates, self._size) = self.people.keys.view(np.int64), self.people.keys.shape

    def advanced(
        self, table: np.ndarray, expected: np.ndarray, termini: Callable[..., np.ndarray], step: int, remembered: int
    ) -> np.ndarray:
        people, desk = self.people, self._desk
        kernels.end_partnerships(table, people.eligible, desk.held, self._size, self._replicates, step, remembered)
        wrong = kernels.mark_available(desk.available, people.eligible, desk.held, people.most, len(desk.available))
        if wrong >= 0:
            raise CheckError(self.rules.most, PERSON, wrong, [people.most.flat[wrong]])
        proposers, targets, shares, uniforms = self._accepted(expected, step)
        if not len(proposers):
            return table
        replicates = proposers // self._size
        order = (replicates + shares / 2).argsort()
        proposers, targets, onsets = proposers[order], targets[order], step - 1 + shares[order]
        table = _with_room(table, int((table[:, 0, LENGTH] + np.bincount(replicates, minlength=len(table))).max()))
        offers = proposers, targets, onsets, termini(proposers, onsets, uniforms[order]), len(order)
        lists = np.zeros_like(desk.available), desk.heads, np.empty(2 * table.shape[1], np.int32)
        kernels.form(table, *offers, people.most, *lists, self._size)
        return table

    def lengths(self, proposers: np.ndarray, uniforms: np.ndarray) -> np.ndarray:
        """`lasts`, in steps."""
        desk, lengths = self._desk, np.empty(len(proposers))
        for first in range(0, len(proposers), proposals.ENOUGH):
            part = slice(first, first + proposals.ENOUGH)
            count = desk.count[0] = len(lengths[part])
            desk.proposers[:count], desk.values[:count] = proposers[part], uniforms[part]
            self._measure()
            lengths[part] = desk.values[:count]
        return lengths

    def strata(self, rows: np.ndarray) -> Iterator[tuple[np.ndarray, float]]:
        """For each stratum of the noise of `lasts`, a length for each of the rows, and the stratum's probability."""
        words, edges = self._words(rows), _edges_of_strata()
        for stratum, chance in enumerate(np.diff(edges)):
            yield self.lengths(rows, edges[stratum] + chance * _uniforms(words, stratum)), chance

    def in_real_time(self, table: np.ndarray, means: np.ndarray) -> np.ndarray:
        """The partnerships that the burn-in left, with their real onsets and termini."""
        records = records_of(table)
        replicates, proposers, targets = (each[records.termini > 0] for each in records[:3])
        rows = replicates * self._size + proposers
        words = _keyed(self._words(rows), self._keys[replicates, targets])
        left, chosen = means[rows] * _uniforms(words, _CHOICE), np.zeros(len(rows))
        for lengths, chance in self.strata(rows):
            chosen = np.where(left > 0, lengths, chosen)
            left -= lengths * chance
        onsets = -chosen * _uniforms(words, _AGE)
        order, counts = np.lexsort([onsets, replicates]), np.bincount(replicates, minlength=len(table))
        places = 1 + np.arange(len(rows)) - (np.cumsum(counts) - counts)[replicates]
        table[:, 0, LENGTH] = counts
        table[replicates, places, ENDS] = (proposers << 32 | targets)[order]
        table[replicates, places, ONSET] = onsets[order].view(np.int64)
        table[replicates, places, TERMINUS] = (onsets + chosen)[order].view(np.int64)
        return table

    def _accepted(self, expected: np.ndarray, step: int) -> list[np.ndarray]:
        """The proposers and targets, how far into the step each proposal falls, and the noise of its length."""
        people, desk, cursor, parts = self.people, self._desk, np.zeros(1, np.int64), []
        noise = self._keys, people.numbers, self._size, self._replicates, people.stream, step
        listed = desk.proposers, desk.targets, desk.words
        while cursor[0] < self._keys.size:
            count = proposals.propose(cursor, desk.proposers, desk.words, desk.available, expected, *noise)
            if count < 0:
                raise CheckError(self.rules.rate, PERSON, int(cursor[0]), [expected.flat[cursor[0]]])
            desk.count[0] = proposals.aim(*listed, count, desk.available, anchor_for(people.founders), *self._index)
            self._judge()
            count = proposals.keep_accepted(*listed, desk.values, desk.count[0])
            shares, uniforms = np.empty((2, count))
            proposals.draw_times(shares, uniforms, desk.targets, desk.words, self._keys, count)
            parts.append([desk.proposers[:count].copy(), desk.targets[:count].copy(), shares, uniforms])
        return parts[0] if len(parts) == 1 else [np.concatenate(each) for each in zip(*parts, strict=True)]

    def _words(self, rows: np.ndarray) -> np.ndarray:
        """One for each row, keyed as if by the step before the burn-in."""
        salts = _keyed(np.full(self._replicates, self.people.stream), self.people.numbers.ravel().astype(np.int64))
        salts = _keyed(salts, np.full(len(salts), -_ROUNDS * (_LIFETIMES + 1)))
        return _keyed(salts[rows // self._size], self._keys.ravel()[rows])


def _with_room(table: np.ndarray, records: int) -> np.ndarray:
    if records < table.shape[1]:
        return table
    capacity = 2 + records * 3 // 2
    require_memory(8.0 * RECORD * capacity * len(table), "The partnerships", "Lower `rate`, `lasts` or `most`.")
    larger = np.zeros((len(table), capacity, RECORD), np.int64)
    larger[:, : table.shape[1]] = table
    larger[:, 0, CAPACITY] = capacity
    return larger


def _require(check: Check, rows: np.ndarray, values: np.ndarray, most: float) -> None:
    for at in np.flatnonzero(~((values >= 0) & (values <= most)))[:1]:
        raise CheckError(check, PERSON, int(rows[at]), [values[at]])


@cache
def _edges_of_strata() -> np.ndarray:
    """Even in the normal score, so that a long tail has many."""
    return np.array([0, *map(NormalDist().cdf, np.linspace(_LOWEST_SCORE, _HIGHEST_SCORE, _STRATA))])


def _keyed(words: np.ndarray, keys: np.ndarray) -> np.ndarray:
    key_each(words, keys, len(words))
    return words


def _uniforms(words: np.ndarray, key: int) -> np.ndarray:
    out = np.empty(len(words))
    uniform_each(out, words, len(words), key)
    return out
