"""Each query against its definition, by brute force and NetworkX, on small random graphs."""

import pickle
import random
from itertools import combinations, pairwise, product

import networkx as nx
import numpy as np
import pytest
from support import SIGMAS

from paribus import Dag, Model, ModelError


def random_dags(count, size=7, bidirected=0.08):
    rng = random.Random(2)
    for _ in range(count):
        names, density = rng.sample("abcdefghij"[:size], size), rng.uniform(0.2, 0.55)
        edges = [
            (*pair, rng.choice([-1, 1]) * rng.uniform(0.1, 0.2))
            for pair in combinations(names, 2)
            if rng.random() < density
        ]
        hidden = [(*pair, rng.uniform(0.1, 0.15)) for pair in combinations(names, 2) if rng.random() < bidirected]
        yield Dag.from_edges(edges, names, bidirected=hidden), rng


def subsets(names):
    return [set(each) for size in range(len(names) + 1) for each in combinations(sorted(names), size)]


def minimal(sets):
    return sorted(sorted(each) for each in sets if not any(other < each for other in sets))


def without_arrows_out(graph, nodes):
    return nx.restricted_view(graph, [], list(graph.out_edges(nodes)))


def test_open_paths_are_those_of_the_definition():
    total = 0
    for dag, rng in random_dags(120):
        x, y, *given = rng.sample(dag.nodes, rng.randint(2, 5))
        graph = dag.to_networkx()
        opening = set(given).union(*(nx.ancestors(graph, each) for each in given))
        expected = [
            tuple(node for node in path if node in dag.nodes)
            for path in nx.all_simple_paths(graph.to_undirected(), x, y)
            if all(
                b in opening if graph.has_edge(a, b) and graph.has_edge(c, b) else b not in given
                for (a, b), (_, c) in pairwise(pairwise(path))
            )
        ]
        found = dag.open_paths(x, y, given, limit=None)
        assert sorted(path.nodes for path in found) == sorted(expected)
        assert len(set(found)) == len(found)
        assert dag.d_separated(x, y, given) == nx.is_d_separator(graph, x, y, set(given))
        total += len(found)
    assert total > 300


def test_valid_sets_are_those_whose_regression_gives_the_joint_effect():
    """With two exposures, and with selection, neither of which the oracle has."""
    verdicts = set()
    for dag, rng in random_dags(80):
        *xs, y = sorted(rng.sample(dag.order, rng.randint(2, 3)), key=dag.order.index)
        rest = [name for name in dag.nodes if name not in (*xs, y)]
        selected = rng.sample(rest, rng.randint(0, 1))
        set_by_us = Dag.from_edges([(*edge, beta) for edge, beta in dag.betas.items() if edge[1] not in xs], dag.order)
        betas = nx.to_numpy_array(set_by_us.to_networkx(), dag.order, weight="beta")
        truth = [np.linalg.inv(np.eye(len(betas)) - betas)[dag.order.index(x), dag.order.index(y)] for x in xs]
        correlation, study, valid = dag.linear().correlation, dag.marked(selected=selected), []
        for given in subsets(set(rest) - set(selected)):
            rows = [dag.order.index(name) for name in (*xs, *given, *selected)]
            slopes = np.linalg.solve(correlation[np.ix_(rows, rows)], correlation[rows, dag.order.index(y)])
            check = study.check_adjustment(xs, y, given)
            assert check.valid == np.allclose(slopes[: len(xs)], truth, rtol=0, atol=1e-13), (study, xs, y, given)
            valid += [given] * check.valid
            verdicts.add(check.valid)
        assert (
            minimal(study.adjustment_sets(xs, y)) == minimal(valid) == sorted(map(sorted, study.adjustment_sets(xs, y)))
        )
        assert len(study.adjustment_sets(xs, y, kind="canonical")) == bool(valid)
    assert verdicts == {True, False}


def test_front_door_sets_are_the_minimal_ones_of_pearls_criterion():
    useful = 0
    for dag, _ in random_dags(150, bidirected=0.03):
        x, y, graph = dag.order[0], dag.order[-1], dag.to_networkx()
        valid = [
            z
            for z in subsets(set(dag.nodes) - {x, y})
            if not nx.has_path(nx.restricted_view(graph, z, []), x, y)
            and nx.is_d_separator(without_arrows_out(graph, [x]), {x}, z, set())
            and nx.is_d_separator(without_arrows_out(graph, z), z, {y}, {x})
        ]
        assert sorted(map(sorted, dag.front_door_sets(x, y))) == minimal(valid), dag
        useful += any(minimal(valid))
    assert useful > 15


def test_equivalent_dags_are_those_with_the_same_skeleton_and_colliders():
    def colliders(edges):
        joined = {frozenset(edge) for edge in edges}
        return {(a, b, c) for a, b in edges for c, d in edges if b == d and a < c and {a, c} not in joined}

    for dag, _ in random_dags(40, size=5, bidirected=0):
        every = product(*((edge, edge[::-1]) for edge in dag.edges))
        same = {
            frozenset(edges)
            for edges in every
            if colliders(edges) == colliders(dag.edges) and nx.is_directed_acyclic_graph(nx.DiGraph(edges))
        }
        found = dag.equivalent_dags(limit=None)
        assert (len(found), {frozenset(each.edges) for each in found}) == (len(same), same)
        assert set(dag.equivalence_class().edges) == frozenset.intersection(*same)


def test_no_set_is_not_no_adjustment():
    assert Dag("x -> y").adjustment_sets("x", "y") == [set()]
    assert Dag("x -> y").adjustment_set("x", "y") == set()
    confounded = Dag("x [e] y [o] u [latent] u -> {x -> y}")
    assert confounded.adjustment_sets() == confounded.adjustment_sets(kind="canonical") == []
    with pytest.raises(ModelError, match="x <- u -> y"):
        confounded.adjustment_set()
    with pytest.raises(ModelError, match=r"`x <-> c <-> y`, and the conditioning that opens it"):
        Dag("x -> y; x <-> c <-> y; c -> s; s [selected]").adjustment_set("x", "y")


def test_paths_know_their_shape():
    paths = Dag("x -> m -> y; x -> c <-> d <- e -> y").open_paths("x", "y", ["c", "d"])
    assert [(path.causal, path.colliders) for path in paths] == [(True, ()), (False, ("c", "d"))]


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ("m", "`m` lies on or after a causal path"),
        ("u", "`u` is latent"),
        ("x", "`x` is the exposure or the outcome"),
        ("c", "the path `x <-> c <- u -> y` is open"),
    ],
)
def test_a_check_says_what_is_wrong(given, words):
    check = Dag("x -> m -> y; x <-> c <- u -> y; u [latent]").check_adjustment("x", "y", given)
    assert not check
    assert words in str(pickle.loads(pickle.dumps(check)))


def test_queries_condition_on_selection():
    dag = Dag("x [e] y [o] s [selected] x -> y; x <- a -> s <- b -> y; b [latent]")
    assert dag.adjustment_sets() == [{"a"}]
    assert dag.marked(selected=()).adjustment_sets() == [set()]
    assert not dag.d_separated("a", "b")
    assert dag.implied_independencies() == []
    for flags in {"selected": "y"}, {"exposure": "b", "outcome": "x", "latent": (), "selected": "x"}:
        assert dag.marked(**flags).adjustment_sets() == []
    assert Dag("z -> x -> m -> y -> s; x <-> y; s [selected]").instruments("x", "y") == []
    assert Dag("z -> x -> m -> y -> s; x <-> y; s [selected]").front_door_sets("x", "y") == []


def test_listing_is_bounded_and_says_so():
    dag = Dag("x [e] y [o] x -> y\n" + "\n".join(f"x <- a{i} -> b{i} -> y" for i in range(40)))  # 2**40 sets
    found = dag.adjustment_sets(limit=5)
    assert (len(set(found)), found.complete) == (5, False)
    assert "more" in repr(pickle.loads(pickle.dumps(found)))
    assert all(dag.check_adjustment(adjust=each) for each in [*found, next(dag.iter_adjustment_sets())])
    assert Dag("x <- a -> b -> y").adjustment_sets("x", "y", limit=2).complete


def test_a_long_chain_needs_no_recursion():
    dag = Dag.from_edges([("x", "y"), ("v0", "x"), ("v3000", "y"), *((f"v{i}", f"v{i + 1}") for i in range(3000))])
    assert dag.adjustment_set("x", "y") == {"v0"}
    assert len(dag.check_adjustment("x", "y", []).open_path.nodes) == 3003


@pytest.mark.parametrize(
    ("ask", "words"),
    [
        (lambda dag: dag.d_separated("smokng", "cancer"), "Did you mean `smoking`"),
        (lambda dag: dag.d_separated("smoking", "cancer", "cancer"), "two places"),
        (lambda dag: dag.d_separated([], "cancer"), "each side"),
        (lambda dag: dag.adjustment_sets(), "no exposure"),
        (lambda dag: dag.adjustment_sets("cancer", "cancer"), "both"),
        (lambda dag: dag.adjustment_sets("smoking", "cancer", "dirct"), "Did you mean `direct`"),
        (lambda dag: dag.adjustment_sets("smoking", "cancer", limit=0), "whole number"),
        (lambda dag: dag.marked(latnet="cancer"), "Did you mean `latent`"),
        (lambda dag: dag.marked(colour="cancer"), "flags are"),
        (lambda dag: dag.implied_correlation(), "no beta on `smoking -> cancer`"),
        (lambda dag: Dag("a <-> b").equivalence_class(), "latent node"),
        (lambda dag: Dag.from_edges(["ab"]), "not an edge"),
    ],
)
def test_bad_questions(ask, words):
    with pytest.raises(ModelError, match=words):
        ask(Dag("smoking -> cancer"))


@pytest.mark.parametrize(
    "text",
    [
        "{a b} -> y [beta=0.8]; y -> z [beta=0.1]",
        "a -> y [beta=1e200]",
        "a -> y [beta=0.7]; a <-> y [beta=0.5]",
        "b <-> c [beta=0.9]; c <-> y [beta=0.9]; b <-> y [beta=-0.9]",
    ],
)
@pytest.mark.parametrize("use", [Dag.implied_correlation, Model.from_dag])
def test_impossible_coefficients_name_the_variable(text, use):
    with pytest.raises(ModelError, match="coefficients of `y` are impossible"):
        use(Dag(text))


@pytest.mark.parametrize(
    "text",
    [
        "u [latent] u -> {a b} [beta=0.5] a -> c [beta=-0.4] b -> c [beta=0.6] a <-> c [beta=0.2] b <-> d [beta=-0.7]",
        "a <-> b <-> c <-> a [beta=0.8] c -> d [beta=1]",  # too strong for a common cause to each pair
    ],
)
def test_the_linear_model_has_the_implied_correlations(text):
    dag, n = Dag(text), 50_000
    model = Model.from_dag(dag)
    people = model.simulate(n=n, seed=1).people[["a", "b", "c", "d"]]
    expected = dag.implied_correlation().loc[list(people), list(people)]
    np.testing.assert_allclose(people.cov(), expected, atol=SIGMAS * np.sqrt(2 / n))
    assert set(dag.edges) <= set(model.dag.edges)
    assert model.dag.observed == dag.observed


def test_the_linear_model_keeps_the_independencies_and_respells_names():
    for dag, _ in random_dags(15, bidirected=0.15):
        derived = Model.from_dag(dag).dag
        assert all(derived.d_separated(*each) for each in dag.implied_independencies())
    model = Model.from_dag('"blood pressure" -> t -> "2.x" -> blood_pressure -> "if" -> "é = 1 #" [beta=0.5]')
    assert model.dag.order == ("blood_pressure_", "t_", "x2_x", "blood_pressure", "if_", "é_1")
    with pytest.raises(ModelError, match="selects on `s`"):
        Model.from_dag("a -> s [beta=0.5] s [selected]")
