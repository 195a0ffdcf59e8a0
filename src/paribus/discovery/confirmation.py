"""Checking a graph by regressions too slow for the whole search: on smooth terms, and of categories on measurements.

The search's score takes a category's measured parents to be normal within each level, which is quick and scores
equivalent graphs alike. The logistic likelihood cannot simply replace it: a mixture fits any odd shape better than one
normal does, so categories would pass for causes. Here it only compares fits of one category, or predicts rows with
interventions; unless a measurement is skewed, when it is scored by the shape that it has.
"""

import ctypes
from collections.abc import Callable, Iterator
from functools import cache, lru_cache, partial
from itertools import combinations, groupby, islice

import numpy as np

from ..kernels.discovery.families import COUNT, FORBIDDEN, FREE, NODE, PARENTS, run_callee
from .averaging import Network
from .bends import Bends
from .classes import Pattern, reachable
from .directions import FamilyScore
from .logistic import LogisticScorer
from .methods import Strategy
from .problem import Problem
from .sample import Sample
from .scores import Scorer
from .search import Search, graph_of, parents_of
from .shapes import gain_from_shape, skewed_measurements
from .terms import Terms
from .workers import Pause

__all__ = ["confirmed"]

_MOST_SETS = 64  # tried for one end of an edge, the smallest first
_SCREENING_ROWS, _CLEAR_GAIN = 1000, 5.0  # an edge that gains this much on a few rows needs no fit to them all
_SAMPLES_KEPT = 4
_MOST_ROUNDS = 5  # of looking for bends
_COST_OF_A_COLLIDER = 10  # a row


def confirmed(
    graph: np.ndarray,
    problem: Problem,
    strategy: Strategy,
    sample: Sample,
    pause: Pause,
    shapes: bool = True,
    score: FamilyScore | None = None,
) -> Network:
    """The graph's class, after adding the edges that bends hid, dropping those of no use, and searching the rest.

    With `shapes`, edges are also turned to suit any skewed measurement that is beside a category. `score` is
    the strategy's, if the caller keeps one for this sample.
    """
    mixed = strategy.score.name == "cg" and len(sample.levels) not in (sample.interventions, sample.variables)
    if not mixed and not problem.may_bend:
        return Network.of(graph, problem, sample, score or cache(strategy.scorer(sample)))
    referee = _Referee(problem, strategy, sample, pause, graph)
    graph = referee.pruned(referee.searched(graph, _joined(graph)))
    for _ in range(_MOST_ROUNDS if problem.may_bend else 0):
        graph, before = referee.bent(graph), graph
        if (_joined(graph) == _joined(before)).all():
            break
    if mixed and shapes and referee.notes_skew(graph):
        graph = referee.pruned(referee.searched(graph, _joined(graph)))
    return referee.network(graph)


class _Referee:
    def __init__(self, problem: Problem, strategy: Strategy, sample: Sample, pause: Pause, graph: np.ndarray) -> None:
        self._problem, self._strategy, self._sample, self._pause = problem, strategy, sample, pause
        self._discrete, self._logistic = len(sample.levels), LogisticScorer(sample)
        self._screen = LogisticScorer(sample.thinned(_SCREENING_ROWS)) if sample.size > 2 * _SCREENING_ROWS else None
        self._changed = np.pad(problem.regimes != 0, ((len(problem.nodes), 0), (0, 0)))
        hits = [(node, child) for child, node in np.argwhere(_matrix(graph)[:, : len(problem.nodes)]).tolist()]
        self._bends = Bends(Terms(problem, sample, hits), strategy.edge_penalty)
        self._changed[: self._discrete] = False  # only measurements matter
        self._separates: dict[int, list[set[int]]] = {}  # for a variable, the dropped pairs that were tested given it
        self._plain, self._predicted = strategy.scorer(sample), cache(self._predict)
        self._skewed, self._shape = list[int](), cache(partial(gain_from_shape, sample))
        self._within = lru_cache(_SAMPLES_KEPT)(self._scorers_within)

    def score(self, node: int, family: frozenset[int]) -> float:
        straight = self._predicted if self._is_predicted(node, family) else self._plain
        return straight(node, family) + self._bends.worth(node, family)

    def network(self, graph: np.ndarray) -> Network:
        first, parents = len(self._problem.nodes), [frozenset(each) for each in parents_of(graph)]

        def total(node: int, family: frozenset[int]) -> float:
            return self._plain(node, family) + self._bends.worth(node, family)

        bends = tuple(
            ((cause - first, effect - first), total(effect, parents[effect]) - total(effect, parents[effect] - {cause}))
            for cause, effect in sorted(self._bends.found)
            if cause in parents[effect]
        )
        return Network.of(graph, self._problem, self._sample, self.score)._replace(bends=bends)

    def bent(self, graph: np.ndarray) -> np.ndarray:
        """The graph with the edges that smooth terms find, and without those that they explain."""
        first, matrix, joined = len(self._problem.nodes), _matrix(graph), _joined(graph)
        children = {node: set(np.flatnonzero(matrix[:, node]).tolist()) for node in range(first, len(graph))}
        blankets = {
            node: {each for each in np.flatnonzero(joined[node] | matrix[list(own)].any(0)).tolist() if each >= first}
            - {node}
            for node, own in children.items()
        }
        admitted = False
        for cause, effect in self._bends.suspects(blankets, children):
            self._pause()
            if self._problem.rules[effect, cause] != FORBIDDEN and self._bends.admits(cause, effect, joined):
                joined[cause, effect] = joined[effect, cause] = admitted = True
        if admitted:
            graph = self.searched(graph, joined)
        return self.pruned(graph) if admitted or self._bends.bent else graph

    def notes_skew(self, graph: np.ndarray) -> bool:
        """Whether a skewed measurement is beside a category. From then on, searches allow for its shape."""
        skewed = skewed_measurements(self._sample)
        self._skewed = skewed if _joined(graph)[self._sample.interventions : self._discrete, skewed].any() else []
        return bool(self._skewed)

    def pruned(self, graph: np.ndarray) -> np.ndarray:
        while ((kept := self._upheld(graph)) != _joined(graph)).any():
            graph = self.searched(graph_of(_matrix(graph) & kept, self._strategy.most_parents), kept)
        return graph

    def _upheld(self, graph: np.ndarray) -> np.ndarray:
        """The pairs that stay joined. An edge goes if it adds nothing to a category's other parents, which stay."""
        first, network = len(self._problem.nodes), Network.of(graph, self._problem, self._sample, self.score)
        directed = [(first + a, first + b) for a, b in network.directed]
        undirected = [(first + a, first + b) for a, b in network.undirected]
        pattern = Pattern.of(len(graph), directed + [(node, first + b) for node, b in network.hits], undirected)
        tests = sorted(
            (len(given), child, other, given)
            for child in range(first, self._discrete)
            for other in pattern.parents[child] | pattern.neighbours[child]
            if self._problem.rules[child, other] == FREE and self._problem.rules[other, child] in (FREE, FORBIDDEN)
            for given in islice(_other_parents(pattern, child, other), _MOST_SETS)
            if max(given, default=0) >= self._discrete and (other, child) not in self._bends.found
        )
        joined = _joined(graph)
        for _, alike in groupby(tests, key=lambda test: test[0]):
            left = [(child, other, given) for _, child, other, given in alike if joined[child, [other, *given]].all()]
            for gain, (child, other, given) in sorted((self._gain(*test), test) for test in left):
                if gain < 0 and joined[child, [other, *given]].all():
                    self._part(joined, child, other, given)
        if self._bends.bent:
            self._drop_what_bends_explain(graph, joined)
        return joined

    def _drop_what_bends_explain(self, graph: np.ndarray, joined: np.ndarray) -> None:
        """Only an edge whose ends have another path between them can be false."""
        links, parents = [set(np.flatnonzero(row).tolist()) for row in joined], parents_of(graph)
        for child, parent in np.argwhere(_matrix(graph) & joined & (self._problem.rules == FREE)).tolist():
            self._pause()
            links[parent].remove(child)
            doubtful = parent >= len(self._problem.nodes) and child in reachable(links, parent)
            if doubtful and (given := self._bends.separator(parent, child, parents[child], joined)) is not None:
                self._part(joined, parent, child, given)
                links[child].remove(parent)
            else:
                links[parent].add(child)

    def _part(self, joined: np.ndarray, a: int, b: int, given: list[int]) -> None:
        joined[a, b] = joined[b, a] = False
        for each in given:
            self._separates.setdefault(each, []).append({a, b})

    def searched(self, graph: np.ndarray, joined: np.ndarray) -> np.ndarray:
        """The best graph among these pairs, with the rows that changed a category's parents scored logistically."""
        beside_categories = joined[self._sample.interventions : self._discrete].any(0)
        if not (self._separates or self._skewed or self._bends.found or self._changed[beside_categories].any()):
            return graph
        scorer, failures = self._strategy.scorer(self._sample), list[BaseException]()
        plain = scorer.callee

        def pause() -> None:
            if failures:
                raise failures[0]
            self._pause()

        def score() -> None:
            try:
                run_callee(plain)
                pause()
                self._correct(scorer)
            except BaseException as error:  # it cannot pass through the kernel that called
                failures.append(error)

        callback: Callable[[], None] = ctypes.CFUNCTYPE(None)(score)
        scorer.callee = np.zeros_like(plain)
        scorer.callee[0] = ctypes.cast(callback, ctypes.c_void_p).value  # type: ignore[arg-type]
        rules = np.where(joined, self._strategy.rules, FORBIDDEN)
        graph = self._strategy.improved(Search(scorer, rules, pause), graph)
        pause()
        return graph

    def _gain(self, child: int, other: int, given: list[int]) -> float:
        self._pause()

        def by(logistic: LogisticScorer) -> float:
            return logistic(child, [*given, other]) - logistic(child, given) - self._strategy.edge_penalty

        return gain if self._screen and (gain := by(self._screen)) > _CLEAR_GAIN else by(self._logistic)

    def _correct(self, scorer: Scorer) -> None:
        """Rewrite the scores that `scorer` has just given."""
        node, parents = int(scorer.family[NODE]), scorer.family[PARENTS : PARENTS + scorer.family[COUNT]].tolist()
        added = [[], *([each] for each in scorer.wanted[1 : 1 + scorer.wanted[0]].tolist())]
        for at, more in enumerate(added):
            family = frozenset(parents + more)
            if node in self._skewed:
                scorer.out[at] += self._shape(node, family)
            elif self._skewed and node < self._discrete:
                scorer.out[at] = self._logistic(node, family)
            elif self._is_predicted(node, family):
                scorer.out[at] = self._predicted(node, family)
            scorer.out[at] += self._bends.worth(node, family)
            # What separates two variables is not their common effect. That costs more than any edge could gain.
            colliders = sum(pair <= family for pair in self._separates.get(node, ()))
            scorer.out[at] -= colliders * _COST_OF_A_COLLIDER * self._sample.size

    def _is_predicted(self, node: int, parents: frozenset[int]) -> bool:
        return node < self._discrete and bool(self._changed[list(parents)].any())

    def _predict(self, node: int, parents: frozenset[int]) -> float:
        """The search's score on the rows that left the parents alone, plus what the rest add to the logistic one."""
        score, alone = self._logistic(node, parents), np.asarray(~self._changed[list(parents)].any(0))
        if not alone[self._sample.environments].any():
            return score
        normal, logistic = self._within(alone.tobytes())
        return normal(node, parents) + score - logistic(node, parents)

    def _scorers_within(self, environments: bytes) -> tuple[Scorer, LogisticScorer]:
        rows = self._sample.within(np.frombuffer(environments, bool))
        return self._strategy.scorer(rows), LogisticScorer(rows)


def _other_parents(pattern: Pattern, child: int, other: int) -> Iterator[list[int]]:
    """The sets given which the class could lose the edge, as in greedy equivalence search (Chickering, 2002)."""
    shared = sorted(each for each in pattern.neighbours[child] if pattern.adjacent(each, other))
    for size in range(len(shared) + 1):
        for more in combinations(shared, size):
            yield sorted(pattern.parents[child].union(more) - {other})


def _joined(graph: np.ndarray) -> np.ndarray:
    matrix = _matrix(graph)
    joined: np.ndarray = matrix | matrix.T
    return joined


def _matrix(graph: np.ndarray) -> np.ndarray:
    """A true or false for each child and parent."""
    matrix = np.zeros((len(graph), len(graph)), bool)
    for child, parents in enumerate(parents_of(graph)):
        matrix[child, parents] = True
    return matrix
