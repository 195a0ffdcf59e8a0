"""Relations that are not straight lines: the edges that they hide from a linear score, and those that they fake."""

import math
from collections.abc import Container, Iterable
from functools import cache

import numpy as np

from .classes import Pair
from .logistic import greatest_likelihood
from .terms import Products, Terms

__all__ = ["Bends"]

_MARGIN = 5.0  # of log likelihood: every pair has two more chances to be joined by a bend, in several shapes
_EXPLAINED = 3  # curves explain an edge if they leave this many times less evidence for it than lines do
_STRONG, _ROWS_FOR_STRONG = 0.1, 700  # a share of the variance, and enough rows to see it
_MOST_NEIGHBOURS = 12
_ROWS_PER_TERM = 4
_MOST_SUSPECTS = 4  # for one child at a time


class Bends:
    """Tests by regression on smooth terms. `found` has the causes and effects that a line does not suit."""

    def __init__(self, terms: Terms, edge_penalty: float) -> None:
        self._terms, self._penalty = terms, edge_penalty
        self.found, self.bent = set[Pair](), set[int]()  # `bent` is those that are not linear in their neighbours
        self._tried, self._worth = set[Pair](), cache(self._worth_of)

    def suspects(self, blankets: dict[int, set[int]], children: dict[int, set[int]]) -> list[Pair]:
        """Untried causes and effects, likeliest first, in which the effect's Markov blanket leaves a bend.

        A strong bend counts even if the blanket hides it, since another effect of the cause may stand in for it.
        """
        size, rows = self._terms.size, {node: self._terms.calm_rows(node, *children[node]) for node in blankets}
        bar = math.log(size) / 2 + self._penalty + _MARGIN
        hits = self._screened({node: self._residuals(node, blankets[node], rows[node]) for node in blankets}, bar)
        bent = sorted({effect for _, _, effect in hits})
        self.bent.update(bent)
        hits = [(evidence, cause, effect) for evidence, cause, effect in hits if cause in blankets[effect]]
        hits += self._screened({x: self._residuals(x, blankets[x], rows[x], smooth=True) for x in bent}, bar)
        whole = {node: self._residuals(node, set(), rows[node]) for node in blankets}
        hits += self._screened(whole, max(bar, _STRONG * size / 2), step=math.ceil(size / _ROWS_FOR_STRONG))
        pairs, counts = [], dict.fromkeys(blankets, 0)
        for _, cause, effect in sorted(hits, reverse=True):
            if (cause, effect) not in self._tried and counts[effect] < _MOST_SUSPECTS:
                self._tried.add((cause, effect))
                pairs.append((cause, effect))
                counts[effect] += 1
        return pairs

    def admits(self, cause: int, effect: int, joined: np.ndarray) -> bool:
        """Whether the pair is joined by a bend that a trend mostly misses, and that no other variables explain."""
        test = self._test(cause, effect, joined)
        shared = test.affordable([each for each in test.neighbours if joined[each, [cause, effect]].all()])
        if joined[cause, effect] and not (test.is_mostly_bend(shared) and test.is_mostly_bend([])):
            return False
        given = test.separator([(cause, effect)])
        if given is None:
            if not test.is_mostly_bend(shared):
                return False
            if self._terms.is_category(effect) and not self._holds_for_log_odds(cause, effect, joined):
                return False
        elif len(given) != 1 or not test.is_mostly_bend([]):
            return False
        elif test.bend(cause, effect, []) < self._test(given[0], effect, joined).trend([]):
            return False  # or else what separates them is only a stand-in, which explains less
        self.found.add((cause, effect))
        return True

    def separator(self, parent: int, child: int, others: Container[int], joined: np.ndarray) -> list[int] | None:
        """Variables whose curves explain an edge, where straight lines in them clearly do not.

        Among many sets one may cancel a true edge by chance. So the edge must also be of no use given all its
        neighbours, or given the child's `others` parents.
        """
        if not self.bent & {parent, child}:
            return None
        test, bends = self._test(parent, child, joined), sorted(self.found & {(parent, child), (child, parent)})
        plain_sets = test.neighbours, [each for each in test.neighbours if each in others]
        if all(test.gain(bends, test.affordable(given)) > 0 for given in plain_sets):
            return None
        given = test.separator(bends)
        if given is None or bends:
            return given
        with_lines, with_curves = (test.line(given, smooth) + test.cost for smooth in (False, True))
        return given if with_lines > max(test.cost, _EXPLAINED * with_curves) else None

    def worth(self, node: int, parents: frozenset[int]) -> float:
        """What the node's log likelihood gains when those of its parents that bend may do so."""
        return self._worth(node, parents) if any((each, node) in self.found for each in parents) else 0.0

    def _worth_of(self, node: int, parents: frozenset[int]) -> float:
        terms = self._terms
        curves = [terms.smooth(each)[1:] for each in sorted(parents) if (each, node) in self.found]
        blocks = [terms.straight(node), np.concatenate(curves), *map(terms.straight, sorted(parents))]
        products = Products(blocks, self._terms.calm_rows(node))
        own, bent, *lines = products.places
        evidence = products.evidence(own, bent, [term for each in lines for term in each])[-1]
        return float(evidence - len(own) * len(bent) / 2) * terms.sample.size / terms.size

    def _test(self, a: int, b: int, joined: np.ndarray) -> "_PairTest":
        """Of too many neighbours, it keeps those that lie on the most short paths between the two."""
        around, first = joined[a] | joined[b], self._terms.sample.interventions
        near = [each for each in np.flatnonzero(around).tolist() if each >= first and each not in (a, b)]
        near.sort(key=lambda each: (not joined[each, [a, b]].all(), -np.count_nonzero(joined[each] & around)))
        return _PairTest(self._terms, a, b, near[:_MOST_NEIGHBOURS], self._terms.calm_rows(a, b), self._penalty)

    def _holds_for_log_odds(self, cause: int, effect: int, joined: np.ndarray) -> bool:
        """A probability bends even if its log odds are straight."""
        terms, rows = self._terms, self._terms.calm_rows(effect)
        curve = terms.smooth(cause)[:, rows]
        lines = [terms.straight(each)[:, rows] for each in np.flatnonzero(joined[effect]) if each != cause]
        codes, starts = terms.recorded(effect)[rows], np.flatnonzero(np.diff(terms.environments[rows], prepend=-1))
        straight, parabola, free = (
            greatest_likelihood(codes, np.concatenate([*lines, curve[:count]]), np.ones(len(codes)), starts)
            - len(curve[:count]) * len(terms.straight(effect)) * math.log(len(codes)) / 2
            for count in (1, 2, None)
        )
        return max(parabola, free) > straight + self._penalty + _MARGIN

    def _screened(self, residuals: dict[int, np.ndarray], least: float, step: int = 1) -> list[tuple[float, int, int]]:
        """The rough evidence, cause and effect of each bend in the effects' residuals, on every `step`th row."""
        if not residuals:
            return []
        terms, hits = self._terms, []
        causes = range(len(terms.sample.levels), terms.sample.variables)
        effects = np.repeat(list(residuals), [len(each) for each in residuals.values()])
        table = step * np.concatenate([each[:, ::step] for each in residuals.values()])
        for cause, shapes in zip(causes, terms.bends(causes, step), strict=True):
            gains = np.ascontiguousarray((table @ shapes).T) ** 2 / 2
            evidence = np.maximum(gains.max(0, initial=0), (gains - math.log(terms.size) / 2).sum(0))
            found = np.flatnonzero((evidence > least) & (effects != cause))
            hits += [(float(evidence[at]), cause, int(effects[at])) for at in found]
        return hits

    def _residuals(self, node: int, given: set[int], rows: np.ndarray, smooth: bool = False) -> np.ndarray:
        """Of a regression on these rows, with a length of 1, and 0 on the other rows."""
        terms = self._terms
        blocks = [(terms.smooth if smooth else terms.straight)(each) for each in sorted(given)]
        own, table = terms.straight(node) * rows, np.concatenate([np.zeros((0, terms.size)), *blocks]) * rows
        if _ROWS_PER_TERM * (len(table) + 4) > rows.sum():
            return np.zeros(own.shape, np.float32)
        own -= np.linalg.solve(table @ table.T + 1e-9 * terms.size * np.eye(len(table)), table @ own.T).T @ table
        return (own / (np.linalg.norm(own, axis=1, keepdims=True) + 1e-9)).astype(np.float32)


class _PairTest:
    """What an edge between two variables would add to the score, given some of their neighbours."""

    def __init__(self, terms: Terms, a: int, b: int, neighbours: list[int], rows: np.ndarray, penalty: float) -> None:
        self._terms, self._ends, self.neighbours, self._penalty = terms, (a, b), neighbours, penalty
        variables, measured = [a, b, *neighbours], [each for each in (a, b) if not terms.is_category(each)]
        scales = map(terms.scales, measured)
        self._products = products = Products([*map(terms.smooth, variables), *scales], rows)
        self._smooth = dict(zip(variables, products.places, strict=False))
        self._straight = {each: self._smooth[each][: len(terms.straight(each))] for each in variables}
        self._scales = dict(zip(measured, products.places[len(variables) :], strict=True))
        self._per_term = math.log(max(products.rows, 2)) / 2
        self.cost = len(self._straight[a]) * len(self._straight[b]) * self._per_term + penalty

    def line(self, given: Iterable[int], smooth: bool = True) -> float:
        a, b = (self._straight[end] for end in self._ends)
        return float(self._products.evidence(a, b, self._columns(given, smooth))[-1:].sum()) - self.cost

    def trend(self, given: Iterable[int]) -> float:
        """The better of a line, and a line between normal scores."""
        a, b = (self._scales[end][:1] if end in self._scales else self._straight[end] for end in self._ends)
        return max(self.line(given), self._products.evidence(a, b, self._columns(given, smooth=True))[-1] - self.cost)

    def bend(self, cause: int, effect: int, given: Iterable[int]) -> float:
        """The least over the effect's scales, since a wrong scale makes bends of its own."""
        responses = [[each] for each in self._scales[effect]] if effect in self._scales else [self._straight[effect]]
        curve, known = self._smooth[cause], self._columns(given, smooth=True)
        costs = np.arange(1, len(curve) + 1) * len(responses[0]) * self._per_term + self._penalty + _MARGIN / 2
        return float(min((self._products.evidence(each, curve, known) - costs).max() for each in responses))

    def is_mostly_bend(self, given: list[int]) -> bool:
        """Whether the second variable is a curve of the first, with twice the evidence of any trend."""
        return self.bend(*self._ends, given) >= max(0, 2 * self.trend(given))

    def gain(self, bends: list[Pair], given: list[int]) -> float:
        return max([self.line(given), *(self.bend(*pair, given) for pair in bends)])

    def separator(self, bends: list[Pair]) -> list[int] | None:
        """Add the neighbour that leaves the least dependence, until none is left."""
        given, left = list[int](), self.gain(bends, [])
        while left >= 0:
            larger = [[*given, each] for each in self.neighbours if each not in given]
            options = [(self.gain(bends, each), each) for each in larger if self.affordable(each) == each]
            if not options or min(options)[0] >= left:
                return None
            left, given = min(options)
        return given

    def affordable(self, given: list[int]) -> list[int]:
        """The first of them, as far as there are rows to fit their terms."""
        needed = _ROWS_PER_TERM * np.cumsum([len(self._smooth[each]) for each in given])
        return given[: np.count_nonzero(needed <= self._products.rows)]

    def _columns(self, given: Iterable[int], smooth: bool) -> list[int]:
        return [term for each in given for term in (self._smooth if smooth else self._straight)[each]]
