"""`synthesize` against SciPy's distributions and correlations that are worked out by hand."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import FALSE_ALARM, SIGMAS

import paribus as pb
from paribus.populations import correlation_report

DAG = pb.Dag("a -> b [beta=0.4]; b -> c [beta=-0.5]; a -> c [beta=0.1]; d")
IMPLIED = np.array([[1, 0.4, -0.1, 0], [0.4, 1, -0.46, 0], [-0.1, -0.46, 1, 0], [0, 0, 0, 1]])
MIXED = {"a": "LogNormal(0, 0.7)", "b": "Bernoulli(0.3)", "c": "Uniform(0, 90)", "d": "Poisson(2)"}


@pytest.mark.parametrize("n", [300, 1500, 120_000])
def test_the_columns_have_the_implied_correlations_and_their_marginals(n):
    people = pb.synthesize(DAG, MIXED, n=n, seed=1)
    gap = abs(people.corr().to_numpy() - IMPLIED).max()
    assert list(people) == list("abcd")
    assert gap < 0.01
    assert people.attrs == {"seed": 1, "largest_gap": pytest.approx(gap)}
    assert stats.kstest(people.a, stats.lognorm(0.7).cdf).pvalue > FALSE_ALARM
    assert stats.kstest(people.c, stats.uniform(0, 90).cdf).pvalue > FALSE_ALARM
    assert stats.binomtest(int(people.b.sum()), n, 0.3).pvalue > FALSE_ALARM


def test_rare_conditions():
    rare = {"a": "Bernoulli(0.01)", "b": "Bernoulli(0.02)"}
    people = pb.synthesize("a -> b [beta=0.5]", rare, n=20_000, seed=1)
    assert people.a.corr(people.b) == pytest.approx(0.5, abs=0.01)


def test_a_plain_copula_attenuates_as_theory_says():
    halves, n = {"a": "Bernoulli(0.5)", "b": "Bernoulli(0.5)"}, 50_000
    people = pb.synthesize("a -> b [beta=0.6]", halves, n=n, seed=1, method="copula")
    assert people.a.corr(people.b) == pytest.approx(2 / math.pi * math.asin(0.6), abs=SIGMAS / math.sqrt(n))
    assert people.attrs["largest_gap"] == pytest.approx(0.6 - people.a.corr(people.b))


def test_an_impossible_pair_is_reported_and_spoils_no_other():
    dag, marginals = "a -> b [beta=0.5]; c -> d [beta=0.3]", {"a": "Bernoulli(0.02)", "b": "Bernoulli(0.5)"}
    with pytest.warns(UserWarning, match=r"`a` and `b` is 0\.1\d+, and the DAG implies 0\.500. Their marginals allow"):
        people = pb.synthesize(dag, marginals, n=20_000, seed=1)
    report = correlation_report(dag, people)
    p, q = people.a.mean(), people.b.mean()
    assert report.iloc[0, :3].tolist() == ["a", "b", 0.5]
    assert report.achieved[0] == pytest.approx(math.sqrt(p * (1 - q) / (q * (1 - p))), abs=0.01)
    assert report.gap[1:].abs().max() < 0.01


@pytest.mark.parametrize("holes", [False, True])
def test_the_report_has_pandas_correlations_whatever_the_types(holes):
    rng = np.random.default_rng(1)
    x = rng.normal(size=20_001)
    data = pd.DataFrame({"a": 1e9 + x, "b": x + rng.normal(size=len(x)) > 1, "c": (x * 9).astype(np.int8), "d": 0.1})
    if holes:
        data["c"] = data.c.astype("Int8").mask(x > 1)
    report, expected = correlation_report(DAG, data), (data.astype(float) - [1e9, 0, 0, 0]).corr()
    for row in report.itertuples():
        assert row.achieved == pytest.approx(expected.loc[row.first, row.second], abs=1e-6, nan_ok=True)
    assert report.gap[:3].isna().all()
    assert report.gap[3:].abs().is_monotonic_decreasing


def test_a_constant_column_is_reported():
    with pytest.warns(UserWarning, match="allow only 0.000 to 0.000"):
        people = pb.synthesize("a -> b [beta=0.5]", {"a": "Normal(3, 0)"}, seed=1)
    assert set(people.a) == {3}


def test_categories_keep_their_written_order_and_samples_their_values():
    marginals = {"a": "Categorical(low=0.3, mid=0.4, high=0.3)", "b": [1, 5, 20, None]}
    people = pb.synthesize("a -> b [beta=0.5]", marginals, n=5000, seed=1)
    assert people.a.cat.categories.tolist() == ["low", "mid", "high"]
    assert set(people.b) == {1, 5, 20}
    assert people.a.cat.codes.corr(people.b) == pytest.approx(0.5, abs=0.01)
    assert correlation_report("a -> b [beta=0.5]", people).gap.abs().max() < 0.01


def test_a_latent_cause_shows_only_in_its_effects_unless_it_has_a_marginal():
    dag = "u [latent]; u -> {a b} [beta=0.6]"
    people = pb.synthesize(dag, seed=1)
    assert list(people) == ["a", "b"]
    assert people.a.corr(people.b) == pytest.approx(0.36, abs=0.01)
    assert list(pb.synthesize(dag, {"u": "Uniform(0, 1)"}, seed=1)) == ["u", "a", "b"]


def test_the_seed_fixes_it_and_the_order_of_lines_does_not_matter():
    first = pb.synthesize(DAG, MIXED)
    reordered = "d; a -> c [beta=0.1]; b -> c [beta=-0.5]; a -> b [beta=0.4]"
    pd.testing.assert_frame_equal(pb.synthesize(reordered, MIXED, seed=first.attrs["seed"])[list(first)], first)


@pytest.mark.parametrize(
    ("dag", "options", "message"),
    [
        ("{a b} -> c [beta=0.8]", {}, "`c` are impossible"),
        ("a -> b", {}, "no beta"),
        (DAG, {"marginals": {"A ": "Normal(0, 1)"}}, "no node `A `"),
        (DAG, {"marginals": {"a": "Unifrom(0, 1)"}}, r"marginal of `a`[\s\S]*Did you mean `Uniform`"),
        (DAG, {"marginals": {"a": "Bernoulli(30)"}}, "between 0 and 1"),
        (DAG, {"marginals": {"a": "Normal(0, 1)\nz = 1"}}, "one expression"),
        (DAG, {"marginals": {"a": 3}}, "cannot be int"),
        (DAG, {"marginals": {"a": ["x", "y"]}}, "put in order"),
        (DAG, {"marginals": {"a": [1, math.inf]}}, "infinite"),
        (DAG, {"method": "coupla"}, "Did you mean `copula`"),
        (DAG, {"n": 0}, "`n` must be"),
    ],
)
def test_bad_input(dag, options, message):
    with pytest.raises(pb.ParibusError, match=message):
        pb.synthesize(dag, **options)
