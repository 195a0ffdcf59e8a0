"""How a state's rates and dwells share one step of a panel, averaged over when the stay may have begun.

Times are in steps since the stay began. Causes that can strike at any time are taken to be spread alike over half
a step, which is exact for rates. A fixed or whole-numbered dwell strikes at one time, and the others around it.
"""

import math
from collections.abc import Sequence
from functools import reduce
from itertools import pairwise, starmap
from typing import NamedTuple

import numpy as np

from ...engine.constructs.densities import BoundDraw, alternatives
from ...engine.ir.nodes import Node
from ...errors import ModelError
from ...language.nodes import Arm, Draw, Exit, Transitions
from ..data.layout import NO_ROW
from .density import ObservedDensity
from .head_starts import HeadStarts, PanelStays, Piece

__all__ = ["TimedRace"]

_INSTANT = 1e-9
_JUST_OVER = 1 + _INSTANT
_Shares = tuple[list[Node], Node]  # the chance of leaving by each line, and that of staying


class _Drawn(NamedTuple):
    line: int
    applies: Node
    draw: BoundDraw


class TimedRace:
    """Its lines are `rates`, each with whether it reads other people, and then `dwells`."""

    def __init__(
        self,
        density: ObservedDensity,
        name: str,
        exits: Sequence[Exit],
        rates: Sequence[tuple[Node, bool]],
        dwells: Sequence[tuple[Node, Arm]],
    ) -> None:
        self.m, scope, self._rates, self._lines = density.scope.m, density.scope, rates, len(rates) + len(dwells)
        m, observed, self.checks = self.m, scope.observed, list[Node]()
        self._dt, self._has_dwell = observed.params["dt"], bool(dwells)
        if dwells and (again := [each.span for each in exits if each.route.origin in each.route.destinations]):
            message = "A dwell time cannot be fitted in a state that can be entered from itself."
            hint = "The data cannot show when a stay begins again. Lead the transition through another state."
            raise ModelError(message, *again, hint=hint)
        machines = (each.step for each in observed.variables.values() if isinstance(each.step, Transitions))
        stays = PanelStays(observed, next(each for each in machines if each.name == name))
        previous = observed.layout.earlier(scope.rows, 1)
        own = stays.of_rows[previous]
        entry = scope.at(np.where(previous == NO_ROW, NO_ROW, stays.first_rows[own]))
        self._shown = scope.t - entry.t if dwells else np.where(scope.t - entry.t == 1, 1.0, 2.0)  # steps so far
        scope.noted("the step on which this stay began", m.holding(self._shown))
        self._stays, self._of_rows = stays.head_starts(), own
        self._fixed: list[tuple[int, np.ndarray]] = []
        self._smooth, self._whole = list[_Drawn](), list[_Drawn]()
        for line, (guard, arm) in enumerate(dwells, len(rates)):
            for applies, branch in alternatives(m, entry.known, arm.argument):
                if isinstance(branch, Draw):
                    bound, valid = ObservedDensity(entry, density.arguments).bound(branch)
                    self.checks.append(m.select(applies, valid, 1.0))
                    (self._smooth if branch.is_continuous else self._whole).append(_Drawn(line, applies * guard, bound))
                else:
                    wait = m.select(applies * guard, entry.known(branch) / self._dt, math.inf)
                    self._fixed.append((line, np.broadcast_to(m.numbers(wait), own.shape)))
        self._longest = reduce(np.minimum, [wait for _, wait in self._fixed], np.full(len(own), math.inf))

    def chances(self) -> _Shares:
        m, pieces = self.m, self._pieces()
        if len(pieces) == 1:
            return self._given(pieces[0][0].head, pieces[0][1])
        weights = [m.holding(piece.weight) * self._lasted(piece.head) for piece, _ in pieces]
        given = [[*lines, stays] for lines, stays in (self._given(piece.head, due) for piece, due in pieces)]
        total = reduce(m.add, weights)
        *lines, stays = (reduce(m.add, map(m.multiply, weights, each)) / total for each in zip(*given, strict=True))
        return lines, stays

    def _pieces(self) -> list[tuple[Piece, bool]]:
        """The head starts that the stay so far allows, each with whether a fixed dwell then ends in this step."""
        if not self._fixed:
            pieces = [Piece(*(each[self._of_rows] for each in piece)) for piece in self._stays.between(0.0, math.inf)]
            return [(each, False) for each in pieces]
        heads, reach = HeadStarts(*(each[self._of_rows] for each in self._stays)), self._longest - self._shown
        early, due = heads.between(0.0, reach), heads.between(reach, np.where(self._shown > 1, reach + 1, math.inf))
        overdue = sum(each.weight for each in (*early, *due)) == 0  # as when an intervention has held someone
        due = [each._replace(weight=np.where(np.isnan(reach), np.nan, each.weight + overdue)) for each in due]
        return [*((each, False) for each in early), *((each, True) for each in due)]

    def _opening(self, head: np.ndarray) -> np.ndarray:
        return np.where(self._shown == 1, 0.0, self._shown - 1 + head)

    def _lasted(self, head: np.ndarray) -> Node:
        """In proportion to the chance of having stayed until this step. Rates alone forget the head start."""
        m = self.m
        if not self._has_dwell:
            return m.true
        factors = [self._survival(each, self._opening(head)) for each in (*self._smooth, *self._whole)]
        factors += [m.exp(rate * m.holding(-self._dt * head * (self._shown > 1))) for rate, _ in self._rates]
        return reduce(m.multiply, factors, m.true)

    def _given(self, head: np.ndarray, is_due: bool) -> _Shares:
        m, start, stop = self.m, self._opening(head), self._shown + head
        cut = np.clip(self._longest, start, stop) if is_due else stop
        if self._whole:
            cut = np.minimum(cut, (np.floor(start * self._dt * _JUST_OVER) + 1) / self._dt)
        at_cut = [(line, m.holding(1.0 * (wait <= self._longest * _JUST_OVER))) for line, wait in self._fixed if is_due]
        begun = np.maximum(start, _INSTANT)  # a dwell of 0 comes before all else
        at_cut += [(each.line, self._ends(each, begun, cut if is_due else stop)) for each in self._whole]
        turns = [self._shared([(each.line, self._ends(each, start, begun)) for each in self._whole])]
        has_rivals = len(self._smooth) + bool(self._rates) > 1
        turns += starmap(self._at_any_time, pairwise([start, *[(start + cut) / 2] * has_rivals, cut]))
        turns.append(self._shared(at_cut))
        turns += [self._at_any_time(cut, stop)] if self._whole and not is_due else []
        (lines, stays), *others = [each for each in turns if each[1] is not m.true] or turns
        for later, still in others:
            lines, stays = [a + stays * b for a, b in zip(lines, later, strict=True)], stays * still
        return lines, stays

    def _at_any_time(self, start: np.ndarray, stop: np.ndarray) -> _Shares:
        """By the rates and the continuous dwells, over a stretch of time."""
        m, causes = self.m, [(each.line, self._ends(each, start, stop)) for each in self._smooth]
        if not self._rates:
            return self._shared(causes)
        unexposed = self._stays.late[self._of_rows] * (start == 0)  # to others, in the step by which entry was late
        spans = {False: stop - start, True: np.maximum(stop - start - unexposed, 0)}
        hazards = [rate * m.holding(spans[by_contact] * self._dt) for rate, by_contact in self._rates]
        total = reduce(m.add, hazards)
        lines, _ = self._shared([(0, -m.expm1(-total)), *causes])
        if len(hazards) > 1:
            per_hazard = m.select(m.less(0.0, total), lines[0] / total, 1.0)
            lines[: len(hazards)] = [each * per_hazard for each in hazards]
        return lines, reduce(m.multiply, [1 - chance for _, chance in causes], m.exp(-total))

    def _shared(self, causes: Sequence[tuple[int, Node]]) -> _Shares:
        """For independent causes, of which any that come together draw lots."""
        lines, chances = [self.m.false] * self._lines, [chance for _, chance in causes]
        for (line, _), share in zip(causes, _fair_ties(chances), strict=True):
            lines[line] = share if lines[line] is self.m.false else lines[line] + share
        return lines, reduce(self.m.multiply, [1 - each for each in chances], self.m.true)

    def _ends(self, dwell: _Drawn, start: np.ndarray, stop: np.ndarray) -> Node:
        """The chance that it ends by `stop`, if it has not by `start`."""
        return 1 - self._survival(dwell, stop) / self._survival(dwell, start)

    def _survival(self, dwell: _Drawn, time: np.ndarray) -> Node:
        m, is_over = self.m, time > 0
        beyond = dwell.draw.inside(m.holding(np.where(is_over, time, 1.0) * self._dt * _JUST_OVER))
        lasts = m.select(m.holding(np.where(np.isnan(time), np.nan, is_over)), beyond, dwell.draw.inside())
        return m.select(dwell.applies, m.maximum(lasts, 1e-300), 1.0)


def _fair_ties(due: Sequence[Node]) -> list[Node]:
    """The chance that each is due and wins the lot among those that are: an integral over its lot, done exactly."""
    if len(due) < 2:
        return list(due)
    lots, weights = np.polynomial.legendre.leggauss((len(due) + 1) // 2)
    chances = []
    for own, chance in enumerate(due):
        rivals = [each for other, each in enumerate(due) if other != own]
        unbeaten = [
            math.prod((1 - each * ((lot + 1) / 2) for each in rivals), start=weight / 2)
            for lot, weight in zip(lots, weights, strict=True)
        ]
        chances.append(chance * sum(unbeaten[1:], unbeaten[0]))
    return chances
