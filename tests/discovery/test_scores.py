"""Scores against plain NumPy, and against the laws that they must keep."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

from paribus.discovery import node_scores
from paribus.discovery.problem import read_problem
from paribus.discovery.scores import Scorer
from paribus.kernels.discovery.families import run_callee

CASES = [("ddddd", "bde"), ("ddddd", "k2"), ("ddddd", "bic"), ("ccccc", "bic"), ("ccccc", "bge"), ("dcdcc", "cg")]
CASES += [("dcdcc", "cg-full"), ("ddddd", "bdq")]


def regression(rows, child, parents, everyone, factors=()):
    groups = rows.groupby(list(factors)).ngroup() if factors else np.zeros(len(rows), int)
    design = np.c_[np.eye(groups.max() + 1)[groups], rows[parents]]
    residuals = rows[child] - design @ np.linalg.lstsq(design, rows[child])[0]
    sd = np.sqrt((residuals**2).sum() / (len(rows) - design.shape[1]))
    return stats.norm.logpdf(residuals, 0, sd).sum() - (design.shape[1] + 1) / 2 * np.log(everyone)


@pytest.fixture(scope="module")
def mixed():
    rng = np.random.default_rng(1)
    table = pd.DataFrame({"g": rng.choice(list("abc"), 900), "h": rng.random(900) < 0.4, "x": rng.normal(1e4, 2, 900)})
    table["y"] = table.x * (table.g == "a") / 1000 + table.x + rng.normal(size=900)
    return table.assign(target=rng.choice(["", "y", "h", "x, h"], 900))


def test_a_continuous_node_has_an_intercept_or_a_regression_for_each_level_and_skips_the_rows_that_set_it(mixed):
    natural, edges = mixed[mixed.target != "y"], ["g -> y", "h -> y", "x -> y"]
    apart = sum(regression(rows, "y", ["x"], len(natural)) for _, rows in natural.groupby(["g", "h"]))
    assert node_scores(mixed, edges, "target", score="cg-full")["y"] == pytest.approx(apart, rel=1e-9)
    shared = regression(natural, "y", ["x"], len(natural), ["g", "h"])
    assert node_scores(mixed, edges, "target")["y"] == pytest.approx(shared, rel=1e-9)


@pytest.mark.parametrize("options", [{"soft": "y"}, {"interventions": "nodes"}])
def test_a_soft_target_keeps_its_parents_with_new_coefficients(mixed, options):
    expected = sum(regression(rows, "y", ["x"], 900, ["g"]) for _, rows in mixed.groupby(mixed.target == "y"))
    assert node_scores(mixed, ["x -> y", "g -> y"], "target", **options)["y"] == pytest.approx(expected, rel=1e-9)
    marked = mixed.replace({"target": {"y": "~y"}})
    assert node_scores(marked, ["x -> y", "g -> y"], "target")["y"] == pytest.approx(expected, rel=1e-9)


def test_a_discrete_node_with_a_continuous_parent_follows_bayes_rule(mixed):
    natural = mixed[~mixed.target.str.contains("h")]
    counts, size = natural.h.value_counts(), len(natural)
    alone = (counts * np.log(counts / size)).sum() - np.log(size) / 2
    given = regression(natural, "y", [], size, ["h"])
    expected = alone + given - regression(natural, "y", [], size)
    assert node_scores(mixed, "y -> h", "target")["h"] == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize(("kinds", "score"), CASES)
def test_a_set_node_is_scored_on_the_other_rows_and_a_soft_one_on_both_parts(random_data, kinds, score):
    table, edges = random_data(kinds, 600, 2, targets=[4])
    (name,) = set(table.target) - {"none"}
    natural, changed = (table[(table.target == name) == side].drop(columns="target") for side in (False, True))
    apart = [node_scores(rows, edges, score=score)[name] for rows in (natural, changed)]
    assert node_scores(table, edges, "target", score=score)[name] == pytest.approx(apart[0], rel=1e-10)
    if score in ("bde", "k2", "bge"):  # BIC's penalty is shared between the parts
        assert node_scores(table, edges, "target", score=score, soft=True)[name] == pytest.approx(sum(apart))


@pytest.mark.parametrize("rows", [40, 1500])  # so that rows are pooled in one case, and groups are tiny in the other
@pytest.mark.parametrize(("kinds", "score"), [*CASES, ("d" * 22, "bde")])
def test_scoring_all_candidates_at_once_gives_each_familys_own_score(random_data, kinds, score, rows):
    table, _ = random_data(kinds, rows, 3, chance=2 / len(kinds), targets=[1, 3])
    problem = read_problem(table, "target", score=score, soft=table.columns[1])
    scorer = Scorer(problem.sample.resampled(np.random.default_rng(1)), problem.score)
    for node, size in itertools.product(range(5), [0, 1, 3, len(kinds) - 2]):
        others = np.random.default_rng(size).permutation(np.delete(np.arange(len(kinds)), node)).tolist()
        parents, candidates = others[:size], sorted(others[size:])
        expected = [scorer(node, [*parents, each]) for each in candidates]
        own = scorer(node, parents)
        scorer.wanted[: 1 + len(candidates)] = len(candidates), *candidates
        run_callee(scorer.callee)
        assert scorer.out[: 1 + len(candidates)] == pytest.approx([own, *expected], rel=1e-7)


@pytest.mark.parametrize(
    ("kinds", "score"),
    [("ddd", "bdq"), ("ddd", "bde"), ("ddd", "bic"), ("ccc", "bge"), ("dcc", "cg"), ("cdd", "cg"), ("cdc", "cg-full")],
)
def test_equivalent_graphs_score_alike(random_data, kinds, score):
    table, _ = random_data(kinds, 500, 4, chance=1)
    totals = [
        node_scores(table, list(itertools.combinations(order, 2)), score=score).sum()
        for order in itertools.permutations(table.columns)
    ]
    assert np.ptp(totals) < 1e-7


def test_a_family_with_more_configurations_than_rows_is_counted_exactly():
    table = pd.DataFrame(np.random.default_rng(5).integers(0, 4, (200, 41))).add_prefix("v")
    table = pd.concat([table, table.assign(v0=0)])
    found = node_scores(table, [(name, "v0") for name in table.columns[1:]], score="k2")["v0"]
    same = (table.v0 == 0).sum() - 200
    assert found == pytest.approx(same * np.log(1 / 4 * 2 / 5) + (200 - same) * np.log(1 / 4 * 1 / 5))


def test_skew_and_a_few_extreme_interventions_join_no_category_to_a_measurement():
    """A difference in means needs a chi-squared of 30 to gain 10.5 here, which has probability under 1e-6."""
    rng, target = np.random.default_rng(7), np.where(np.arange(10_000) < 50, "dose", "")
    table = pd.DataFrame({"dose": np.where(target != "", -30, rng.normal(size=10_000)), "target": target})
    table = table.assign(income=rng.lognormal(0, 1.5, 10_000), **{f"g{k}": rng.random(10_000) < 0.5 for k in range(4)})
    edges = [(name, f"g{k}") for name in ("dose", "income") for k in range(4)]
    empty, *joined = (node_scores(table, each, "target").sum() for each in [[], *([edge] for edge in edges)])
    assert max(joined) < empty + 10.5


def test_a_rare_level_with_tied_values_is_no_evidence_of_an_edge():
    rng = np.random.default_rng(6)
    table = pd.DataFrame({"visits": rng.poisson(5, 2000), "rare": np.arange(2000) < 3})
    table.loc[:2, "visits"] = 5
    assert node_scores(table, "rare -> visits", score="cg-full").sum() < node_scores(table, []).sum()


@pytest.mark.parametrize("parents", [0, 2, 11, 13])
def test_bdq_is_the_likelihood_of_the_familys_table_over_that_of_the_parents(parents):
    table = pd.DataFrame(np.random.default_rng(2).integers(0, 3, (500, 14))).add_prefix("v")
    names = list(table.columns[1 : 1 + parents])

    def likelihood(columns):
        counts, cells = table.value_counts(columns) if columns else np.array([500]), 3 ** len(columns)
        rising = (special.gammaln(counts + 1 / 8) - special.gammaln(1 / 8)).sum()
        return rising - np.log(cells / 8 + np.arange(500)).sum() - cells * np.log(500) / 500

    found = node_scores(table, [(name, "v0") for name in names])
    assert (found.name, found["v0"]) == ("bdq", pytest.approx(likelihood([*names, "v0"]) - likelihood(names), rel=1e-9))


def test_an_imaginary_sample_size_asks_for_bde(random_data):
    table, edges = random_data("ddd", 100, 1)
    assert node_scores(table, edges, iss=1).equals(node_scores(table, edges, score="bde"))
