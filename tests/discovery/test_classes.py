"""Equivalence classes, advice and consensus, against their definitions."""

import itertools
from collections import defaultdict

import networkx as nx
import numpy as np
import pytest

from paribus.discovery.advice import edges_directed
from paribus.discovery.averaging import Network, Votes
from paribus.discovery.classes import Pattern, kinds_of
from paribus.kernels.discovery.families import FORBIDDEN

FREE = np.ones((5, 5))


def marks(dag, experiments):
    """Two DAGs are equivalent if they share colliders, and skeletons under every experiment (Hauser and Bühlmann)."""
    skeletons = [frozenset(frozenset(edge) for edge in dag if edge[1] not in each) for each in [(), *experiments]]
    colliders = {
        (a, b, c) for (a, b), (c, d) in itertools.permutations(dag, 2) if b == d and {a, c} not in skeletons[0]
    }
    return frozenset(colliders), *skeletons


def orientations(rng):
    """Every DAG on a random skeleton of five nodes."""
    pairs = [pair for pair in itertools.combinations(range(5), 2) if rng.random() < 0.65]
    ranks = itertools.permutations(range(5))
    return sorted({tuple(sorted((a, b) if rank[a] < rank[b] else (b, a) for a, b in pairs)) for rank in ranks})


def classes(dags, experiments):
    found = defaultdict(list)
    for dag in dags:
        found[marks(dag, experiments)].append(dag)
    return list(found.values())


def shared(members):
    return set.intersection(*map(set, members))


@pytest.mark.parametrize("seed", range(40))
def test_an_edge_is_directed_just_where_all_equivalent_dags_agree(seed):
    rng = np.random.default_rng(seed)
    experiments = [set(rng.choice(5, rng.integers(1, 4)).tolist()) for _ in range(seed % 3)]
    regimes = np.array([[0] + [-(node in each) for each in experiments] for node in range(5)])
    rules = (rng.random((5, 5)) > 0.12 * (seed % 2)).astype(int)
    dags = [dag for dag in orientations(rng) if all(rules[b, a] != FORBIDDEN for a, b in dag)]
    for members in classes(dags, experiments):
        pattern = Pattern.class_of(members[-1], kinds_of(regimes, []), rules)
        assert set(pattern.directed) == shared(members)
        assert tuple(pattern.member()) in members


@pytest.mark.parametrize("seed", range(12))
def test_advice_gives_the_worst_and_best_outcome_of_each_experiment(seed):
    for members in classes(orientations(np.random.default_rng(seed)), []):
        pattern = Pattern.class_of(members[0], [0] * 5, FREE)
        for node in range(5):
            gained = [len(shared(part)) - len(shared(members)) for part in classes(members, [{node}])]
            assert edges_directed(pattern, node) == (min(gained), max(gained))


def test_advice_on_a_large_clique_falls_back_to_bounds():
    assert edges_directed(Pattern.of(30, (), itertools.combinations(range(30), 2)), 0) == (29, 435)


def test_soft_changes_tell_variables_apart_only_if_they_split_the_rows_differently():
    kinds = kinds_of(np.array([[0, 1], [1, 0], [0, 0], [0, -1], [0, 0]]), [(0, 4)])
    assert kinds[0] == kinds[1]
    assert len(set(kinds)) == 4


def test_strength_and_direction_count_an_undirected_edge_as_half():
    votes = Votes.of([Network([(1, 0)], [], [])] * 2 + [Network([], [(0, 1)], []), Network([], [], [])])
    assert (votes.pairs, votes.joined(0, 1), votes.direction(1, 0)) == ([(1, 0)], 3, pytest.approx(2.5 / 3))
    assert votes.consensus(0.5, FREE).directed == [(1, 0)]
    assert votes.consensus(0.75, FREE) == Network([], [], [])


def test_a_consensus_has_no_cycle_though_the_majorities_do():
    orders = [(0, 1, 2)] * 3 + [(1, 2, 0)] * 3 + [(2, 0, 1)] * 2
    votes = Votes.of(Network(list(itertools.combinations(order, 2)), [], []) for order in orders)
    consensus = votes.consensus(0.5, FREE)
    assert (consensus.directed, consensus.undirected) == ([(0, 1), (1, 2)], [(0, 2)])
    assert nx.is_directed_acyclic_graph(nx.DiGraph(Pattern.of(3, *consensus[:2]).member()))
