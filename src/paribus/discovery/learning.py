"""Learning a causal graph from observations and experiments."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, Unpack

import numpy as np
import pandas as pd

from ..errors import ModelError, suggest
from ..kernels.discovery.families import REQUIRED
from ..kernels.discovery.gaussian_scores import MAX_VARIABLES
from ..limits import available_threads
from ..tables.targets import Spellings
from ..validation import seed_or_fresh, whole_number
from .averaging import Network, Votes
from .classes import Pair, Pattern, kinds_of
from .confirmation import confirmed
from .methods import Method, Strategy
from .problem import DataOptions, Problem, one_of, read_problem
from .result import LearnedGraph
from .rules import read_edges, refuse_cycle
from .scales import Gains, on_best_scales
from .scores import Scorer, number_within
from .search import Search
from .workers import Pause, Workers

__all__ = ["learn", "node_scores"]

MAX_NETWORKS = 100_000


def learn(
    data: Any,
    targets: str | None = None,
    *,
    method: Method = "auto",
    required: Any = (),
    forbidden: Any = (),
    tiers: Sequence[str | Iterable[str]] = (),
    max_parents: int | None = None,
    edge_penalty: float | None = None,
    tabu: int = 50,
    bootstrap: int = 0,
    starts: int = 0,
    threshold: float = 0.5,
    seed: int | None = None,
    threads: int | None = None,
    progress: Callable[[float], None] | None = None,
    **options: Unpack[DataOptions],
) -> LearnedGraph:
    """The causal graph that best explains a table, with each edge directed only if the data can direct it.

    It assumes independent rows, no cycle, and no hidden common cause. It also takes `DataOptions`.

    Args:
        data: A table with a column for each variable, or a `Run`.
        targets: The column that names the variables that were set in each row. A cell may be empty or `none`.
        method: `exact`, `order`, `tabu` or `hill`. `auto` takes the first of these that is affordable.
        required: Edges that the graph must have, as pairs or as texts such as "a -> b".
        forbidden: Edges that it must not have.
        tiers: Lists of variables, earliest first. None causes one of an earlier tier.
        max_parents: The most that a variable may have.
        edge_penalty: Taken from the score for each edge. By default, it grows with the number of variables.
        tabu: How many steps tabu search takes without finding a better graph.
        bootstrap: Average over this many resamplings of the rows, which gives each edge a strength.
        starts: Average over searches of the same rows from this many random starts.
        threshold: The strength that an edge must pass to enter an average.

    >>> from paribus import Model
    >>> model = Model('''
    ... target ~ Categorical(none=0.9, a=0.1)
    ... a ~ Normal(0, 1)
    ... b ~ Normal(a, 1)''').do('a = 2 where target == "a"')
    >>> learn(model.simulate(n=2000, seed=1), targets="target").edges
    (('a', 'b'),)
    """
    _refuse_unknown(options, learn)
    one_of("method", method, Method)
    bootstrap = whole_number("bootstrap", bootstrap, 0, MAX_NETWORKS)
    starts = whole_number("starts", starts, 0, MAX_NETWORKS)
    if bootstrap and starts:
        raise ModelError("`bootstrap` and `starts` are two ways to average.", hint="Give only one.")
    threshold, tabu = number_within("threshold", threshold, 0, 1), whole_number("tabu", tabu, 0, 10_000)
    most = None if max_parents is None else whole_number("max_parents", max_parents, 0, MAX_VARIABLES)
    penalty = None if edge_penalty is None else number_within("edge_penalty", edge_penalty, 0, 1e9)
    seed = seed_or_fresh(seed)
    workers = Workers(available_threads() if threads is None else whole_number("threads", threads, 1, 1024), progress)
    problem = read_problem(data, targets, required, forbidden, tiers, **options)
    strategy = Strategy.of(problem, method, most, penalty, tabu, runs=max(1, bootstrap))
    strategy = strategy.for_random_starts(method) if starts else strategy

    problem, graph = _on_best_scales(problem, strategy, workers) if problem.may_bend else (problem, None)
    sample = problem.sample
    if graph is not None and (bootstrap or starts):  # each network looks for bends only if the table shows some
        straight = replace(problem, may_bend=False)
        with_bends, without = (confirmed(graph, on, strategy, sample, workers.pause) for on in (problem, straight))
        problem = straight if with_bends == without else problem

    def resample(pause: Pause) -> Callable[[int], Network]:
        def job(number: int) -> Network:
            rows = sample.resampled(np.random.default_rng([number, seed]))
            return confirmed(strategy.best(rows, Workers(pause=pause)), problem, strategy, rows, pause)

        return job

    def restart(pause: Pause) -> Callable[[int], Network]:
        search, score = Search(strategy.scorer(sample), problem.rules, pause), cache(strategy.scorer(sample))
        return lambda number: confirmed(
            strategy.from_random_start(search, np.random.default_rng([number, seed])),
            problem,
            strategy,
            sample,
            pause,
            score=score,
        )

    if bootstrap or starts:
        networks = workers.map(resample if bootstrap else restart, bootstrap or starts)
    else:
        graph = strategy.best(sample, workers) if graph is None else graph
        networks = [confirmed(graph, problem, strategy, sample, workers.pause)]
    over = "bootstrap samples" if bootstrap else "random starts" if starts else ""
    return _result(problem, strategy.method, networks, threshold, over, seed if over else None)


def node_scores(
    data: Any, graph: Any, targets: str | None = None, **options: Unpack[DataOptions]
) -> "pd.Series[float]":
    """Each variable's share of the score of a DAG, which is given as `against` takes one."""
    _refuse_unknown(options, node_scores)
    problem = read_problem(data, targets, **options)
    edges = read_edges(graph, Spellings(problem.variables), "The graph")
    refuse_cycle(edges, "graph's edges")
    first, scorer = len(problem.nodes), Scorer(problem.sample, problem.score)
    place = {name: first + at for at, name in enumerate(problem.variables)}
    parents = {name: np.flatnonzero(problem.rules[at] == REQUIRED).tolist() for name, at in place.items()}
    for parent, child in edges:
        parents[child].append(place[parent])
    return pd.Series({name: scorer(place[name], parents[name]) for name in sorted(place)}, name=problem.score.name)


def _on_best_scales(problem: Problem, strategy: Strategy, workers: Workers) -> tuple[Problem, np.ndarray]:
    """The problem on the scales that suit a linear score best, and its graph."""
    tried: list[tuple[Problem, np.ndarray]] = []

    def gains_on(scaled: Problem) -> Gains:
        graph, straight = strategy.best(scaled.sample, workers), replace(scaled, may_bend=False)
        tried.append((scaled, graph))
        return _gains(scaled, confirmed(graph, straight, strategy, scaled.sample, workers.pause, shapes=False))[1]

    best = on_best_scales(problem, gains_on)
    return next((each for each in tried if each[0] is best), None) or (best, strategy.best(best.sample, workers))


def _refuse_unknown(options: Iterable[str], function: Callable[..., object]) -> None:
    known = [*(function.__kwdefaults__ or ()), *DataOptions.__annotations__]
    if unknown := [option for option in options if option not in known]:
        raise ModelError(f"Unknown option `{unknown[0]}`.", hint=suggest(unknown[0], known, "options"))


def _result(
    problem: Problem, method: str, networks: list[Network], threshold: float, averaged_over: str, seed: int | None
) -> LearnedGraph:
    names, nodes, votes = problem.variables, problem.nodes, Votes.of(networks)
    rules = problem.rules[len(nodes) :, len(nodes) :]
    network = votes.consensus(threshold, rules)
    score, gains = _gains(problem, network)
    bends = _bends(networks, network)
    gains |= {frozenset(len(nodes) + end for end in pair): gain for pair, gain in bends.items()}
    hit: dict[str, list[str]] = {node.label: [] for node in nodes if node.open}
    for node, variable in network.hits:
        if names[variable] not in nodes[node].targets:
            hit[nodes[node].label].append(names[variable])
    return LearnedGraph(
        variables=tuple(sorted(names)),
        edges=tuple(sorted((names[a], names[b]) for a, b in network.directed)),
        undirected=tuple(sorted((min(names[a], names[b]), max(names[a], names[b])) for a, b in network.undirected)),
        found_targets={label: tuple(sorted(each)) for label, each in hit.items()},
        score=score,
        scoring=str(problem.score),
        logged=problem.logged,
        curved=problem.curved,
        nonlinear=tuple(sorted((names[a], names[b]) for a, b in bends)),
        method=method,
        rows=problem.sample.size,
        networks=votes.networks,
        averaged_over=averaged_over,
        seed=seed,
        _strength=_strengths(problem, votes, network, gains, bool(averaged_over)),
        _kinds=dict(zip(names, kinds_of(problem.regimes, network.hits), strict=True)),
        _rules=rules,
        _networks=tuple(networks),
    )


def _gains(problem: Problem, network: Network) -> tuple[float, Gains]:
    """The score of one member of the class, and what each edge adds to it, by the search's numbers."""
    first, scorer = len(problem.nodes), Scorer(problem.sample, problem.score)
    edges = Pattern.of(len(problem.variables), network.directed, network.undirected).member()
    pairs = [(first + a, first + b) for a, b in edges] + [(node, first + b) for node, b in network.hits]
    parents = Pattern.of(len(problem.rules), pairs).parents
    scores = {node: scorer(node, parents[node]) for node in range(first, len(parents))}
    return math.fsum(scores.values()), {frozenset((a, b)): scores[b] - scorer(b, parents[b] - {a}) for a, b in pairs}


def _bends(networks: list[Network], consensus: Network) -> dict[Pair, float]:
    """The edges that bend in most of the networks, with their median gains."""
    gains, edges = defaultdict[Pair, list[float]](list), set(map(frozenset, consensus.directed + consensus.undirected))
    for pair, gain in (bend for network in networks for bend in network.bends):
        gains[pair].append(gain)
    return {
        pair: float(np.median(each))
        for pair, each in gains.items()
        if 2 * len(each) > len(networks) and frozenset(pair) in edges
    }


def _strengths(problem: Problem, votes: Votes, network: Network, gains: Gains, averaged: bool) -> pd.DataFrame:
    first, names, rows = len(problem.nodes), problem.variables, []
    arrows: dict[Pair, str] = dict.fromkeys(network.directed, "->")
    arrows |= {pair: "--" for a, b in network.undirected for pair in ((a, b), (b, a))}
    for a, b in votes.pairs:
        if votes.directed[a, b] == votes.directed[b, a] and names[a] > names[b]:
            a, b = b, a
        gain = gains.get(frozenset((first + a, first + b)), math.nan)
        rows.append((names[a], names[b], arrows.get((a, b), ""), votes.joined(a, b), votes.direction(a, b), gain))
    for (node, b), count in votes.hits.items():
        gain = gains.get(frozenset((node, first + b)), math.nan)
        rows.append(
            (f"do({problem.nodes[node].label})", names[b], "->" * ((node, b) in network.hits), count, 1.0, gain)
        )
    rows.sort(key=lambda row: (-row[3], row[:2]))
    texts = {name: pd.Series([row[at] for row in rows], dtype="str") for at, name in enumerate(("from", "to", "edge"))}
    joined, directions, gained = np.array([row[3:] for row in rows], float).reshape(-1, 3).T
    shares = (joined / votes.networks, directions) if averaged else np.full((2, len(rows)), np.nan)
    return pd.DataFrame(texts | {"strength": shares[0], "direction": shares[1], "gain": gained})
