"""`Dirichlet` priors: their line, their draws, and each method that takes priors."""

import numpy as np
import pytest
from scipy import stats

import paribus as pb
from paribus.cli.app import run
from paribus.uncertainty.priors import priors_of

LINE = "param a, b, c = 0.7, 0.2, 1/10 ~ Dirichlet(7, 2, 1)"
MODEL = pb.Model(f"param n = 1\n{LINE}\nparam x = 0 ~ Normal(0, 0.1)\noutcome y = a + x\noutcome z = b + c + a")
FALSE_ALARM = 1e-6


def test_the_line_declares_each_parameter_and_prints_once():
    assert [MODEL.params[name] for name in "abc"] == [0.7, 0.2, 0.1]
    for text in (MODEL.equations(), str(pb.Model("k = 1") + LINE)):
        assert text.count("Dirichlet") == 1
        assert pb.Model(text).system.dirichlets == (("a", "b", "c"),)
    assert MODEL.do("a = 0.5").simulate().outcomes["y"][0] == 0.5


@pytest.mark.parametrize("counts", [(7, 2, 1), (0.05, 0.5, 0.2, 3), (1, 1e6)])
def test_draws_have_the_marginals_and_covariance_of_a_dirichlet(counts):
    names = ", ".join("pqrs"[: len(counts)])
    priors = priors_of(print, {"x": (0, 1), names: f"Dirichlet{counts}"}, {})
    scores = np.random.default_rng(1).normal(size=(20_000, len(priors)))
    _, *shares = priors.at_scores(scores).values()
    np.testing.assert_allclose(list(priors.at_shares(stats.norm.cdf(scores)).values())[1:], shares, atol=1e-9)
    np.testing.assert_allclose(sum(shares), 1)
    for count, values in zip(counts, shares, strict=True):
        assert stats.kstest(values, stats.beta(count, sum(counts) - count).cdf).pvalue > FALSE_ALARM
    truth = stats.dirichlet(counts).cov()
    np.testing.assert_allclose(np.corrcoef(shares), truth / np.sqrt(np.outer(*[truth.diagonal()] * 2)), atol=0.05)


def test_sweeps_and_runs_over_the_priors_keep_the_sum():
    np.testing.assert_allclose(pb.sweep(MODEL, points=16, seed=1).runs["z"], 1)
    outcomes = MODEL.simulate(params="priors", replicates=16, seed=1).outcomes
    assert outcomes["y"].nunique() == 16
    np.testing.assert_allclose(outcomes["z"], 1)
    assert pb.sweep(MODEL, points=4, params={"a": 1, "b": 0, "c": 0}).runs["z"].eq(1).all()


def test_sensitivity_gives_the_shares_one_index():
    indices = pb.sensitivity(MODEL, "y", points=2048, seed=1).indices
    share = (variance := stats.beta(7, 3).var()) / (variance + 0.01)
    assert indices["total"].to_dict() == pytest.approx({"a, b, c": share, "x": 1 - share}, abs=0.02)


def test_a_posterior_is_the_conjugate_one():
    """Each limit is over five standard errors away."""
    counts = {"a": 3, "b": 10, "c": 7}
    posterior = pb.calibrate(
        pb.Model(f"{LINE}\noutcome y = a"),
        loglik=lambda params: sum(count * np.log(params[name]) for name, count in counts.items()),
        draws=4000,
        seed=1,
    )
    truth = stats.dirichlet([10, 12, 8])
    np.testing.assert_allclose(posterior.draws[list("abc")].mean(), truth.mean(), atol=0.025)
    np.testing.assert_allclose(posterior.draws[list("abc")].std(), np.sqrt(truth.var()), rtol=0.2)


def test_the_command_takes_one(tmp_path, capsys):
    (model := tmp_path / "two.model").write_text("param a = 0\nparam b = 0\noutcome y = a + b")
    assert run(["sweep", str(model), "--prior", "a,b=Dirichlet(1, 2)", "--points", "4", "--out", "-"]) == 0
    assert [float(row.split(",")[-1]) for row in capsys.readouterr().out.split()[1:]] == pytest.approx([1] * 4)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("param a, b = 0.5, 0.5", "a line of its own"),
        ("param a, b = 1 ~ Dirichlet(1, 1)", "a line of its own"),
        ("param a, b = 0.5, 0.5 ~ Beta(1, 1)", "Only `Dirichlet`"),
        ("param a, b = 0.5, 0.5 ~ Dirichlet(1, 1, 1)", "takes 2 numbers"),
        ("param a, b = 0.5, 0.5 ~ Dirichlet(b=1, a=2)", "without names"),
        ("param a, b = 0.5, 0.5 ~ Dirichlet(1, 0)", "positive number"),
        ("param k = 2\nparam a, b = 0.5, 0.5 ~ Dirichlet(1, k)", "positive number"),
        ("param a, b = 0.5, 0.4 ~ Dirichlet([1, 1])", "sum to 0.9"),
        ("param a, a = 0.5, 0.5 ~ Dirichlet(1, 1)", "defined twice"),
        ("param a, dt = 0.5, 0.5 ~ Dirichlet(1, 1)", "size of a run"),
        ("param a = 0.5 ~ Dirichlet(1, 1)", "prior of several parameters"),
        ("a ~ Dirichlet(1, 1)", "prior of several parameters"),
    ],
)
def test_a_bad_line_is_named(text, message):
    with pytest.raises(pb.ModelError, match=message) as caught:
        pb.Model(text)
    assert caught.value.lines[0] == text.count("\n") + 1


@pytest.mark.parametrize(
    "job",
    [
        lambda: pb.sweep(MODEL, method="grid"),
        lambda: pb.sweep(MODEL, params={"a": 0.5}),
        lambda: pb.sweep(MODEL, priors={"b": (0, 1)}),
        lambda: pb.calibrate(MODEL, loglik=lambda params: 0, method="evolution"),
    ],
)
def test_what_would_move_one_share_alone_is_refused(job):
    with pytest.raises(pb.ModelError, match="`a`, `b` and `c` share a `Dirichlet` prior"):
        job()
