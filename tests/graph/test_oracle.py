"""Agreement with dagitty 0.3.4, on 120 random graphs and on diagrams that people saved."""

import json
import math
from itertools import pairwise

import networkx as nx
import numpy as np
import pytest

from paribus import Dag


@pytest.fixture
def cases(shared):
    graphs = json.loads((shared / "data/dagitty/oracle.json").read_text())["graphs"]
    assert len(graphs) == 120
    return [(Dag(case["text"]), case) for case in graphs]


def as_lists(sets):
    return sorted(sorted(each) for each in sets)


def test_reading(cases):
    for dag, case in cases:
        assert sorted(dag.nodes) == sorted(case["nodes"])
        assert dag.betas == {(tail, head): beta for tail, head, beta in case["directed"]}
        assert as_lists(dag.bidirected) == as_lists(edge[:2] for edge in case["bidirected"])
        assert (dag.latent, dag.exposure, dag.outcome) == (set(case["latent"]), {case["exposure"]}, {case["outcome"]})


def test_d_separation(cases):
    for dag, case in cases:
        for x, y, given, separated in case["dsep"]:
            assert dag.d_separated(x, y, given) == separated
            assert (dag.open_paths(x, y, given) == []) == separated


@pytest.mark.parametrize(
    ("field", "options"), [("total", {}), ("direct", {"effect": "direct"}), ("canonical", {"kind": "canonical"})]
)
def test_adjustment_sets(cases, field, options):
    for dag, case in cases:
        assert as_lists(dag.adjustment_sets(**options)) == as_lists(case[f"adjust_{field}"]), case["id"]


def test_proposed_sets(cases):
    for dag, case in cases:
        for given, valid in case["is_adjustment"]:
            assert dag.check_adjustment(adjust=given).valid == valid, case["id"]


def test_implied_correlations(cases):
    for dag, case in cases:
        names, found = case["cov"]["names"], dag.implied_correlation()
        assert sorted(found) == sorted(names)
        np.testing.assert_allclose(found.loc[names, names], case["cov"]["matrix"], atol=1e-8)


def test_real_texts(shared):
    folder = shared / "data/dagitty/real"
    expected = json.loads((folder / "expected.json").read_text())
    assert len(expected) == 10
    for name, case in expected.items():
        dag = Dag.load(folder / name)
        assert sorted(dag.nodes) == sorted(case["nodes"])
        assert sorted([tail, "->", head] for tail, head in dag.edges) == sorted(case["edges"])
        for role in "exposure", "outcome", "latent", "adjusted":
            assert getattr(dag, role) == set(case[role])
        if case["adjust_total"] is not None:
            assert as_lists(dag.adjustment_sets()) == as_lists(case["adjust_total"])
            unflagged = dag.marked(adjusted=()).adjustment_sets()
            assert as_lists(unflagged) == as_lists(case["adjust_total_ignoring_adjusted"])


def test_implied_independencies(cases):
    for dag, case in cases:
        found = sorted((sorted([x, y]), sorted(given)) for x, y, given in dag.implied_independencies())
        assert found == sorted((sorted(x + y), sorted(given)) for x, y, given in case["implied_ci"]), case["id"]


def test_instruments_are_the_same_and_give_the_effect(cases):
    for dag, case in cases:
        found, x, y = dag.instruments(), case["exposure"], case["outcome"]
        assert sorted(name for name, _ in found) == sorted(name for name, _ in case["instruments"]), case["id"]
        effect = sum(
            math.prod(map(dag.betas.get, pairwise(path))) for path in nx.all_simple_paths(dag.to_networkx(), x, y)
        )
        correlation = dag.implied_correlation()
        for name, given in found:
            slopes = np.linalg.solve(
                correlation.loc[[name, *given], [name, *given]], correlation.loc[[name, *given], [y, x]]
            )
            assert slopes[0, 0] / slopes[0, 1] == pytest.approx(effect, abs=1e-8)


def test_equivalence_classes(cases):
    for dag, case in cases:
        if case["cpdag"] is not None:
            found = dag.equivalence_class()
            assert sorted(map(list, found.edges)) == sorted(case["cpdag"]["directed"])
            assert as_lists(found.undirected) == as_lists(case["cpdag"]["undirected"])
