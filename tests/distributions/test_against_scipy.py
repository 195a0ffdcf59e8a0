"""Each distribution against SciPy's, on arrays and through the engine."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from support import FALSE_ALARM

import paribus as pb
from paribus.distributions import ARRAYS, DISTRIBUTIONS
from paribus.distributions.moments import BY_MOMENTS


def ordinal(location, cuts):
    return stats.rv_discrete(
        values=(range(len(cuts) + 1), np.diff([0, *special.expit(np.subtract(cuts, location)), 1]))
    )


def empirical(values, weights=None):
    masses = pd.Series(weights or [1] * len(values), index=values).groupby(level=0).sum()
    return stats.rv_discrete(values=(masses.index, masses / masses.sum()))


SCIPY = {
    "Normal": stats.norm,
    "LogNormal": lambda meanlog, sdlog: stats.lognorm(sdlog, scale=np.exp(meanlog)),
    "Uniform": lambda low, high: stats.uniform(low, high - low),
    "Logistic": stats.logistic,
    "StudentT": stats.t,
    "Gamma": lambda shape, scale: stats.gamma(shape, scale=scale),
    "Beta": stats.beta,
    "Exponential": lambda rate, ratio=1: stats.expon(scale=1 / (rate * ratio)),
    "Weibull": lambda shape, scale, ratio=1: stats.weibull_min(shape, scale=scale * ratio ** (-1 / shape)),
    "LogLogistic": lambda shape, scale, ratio=1: stats.burr12(shape, ratio, scale=scale),
    "Gompertz": lambda shape, rate, ratio=1: stats.gompertz(ratio * rate / shape, scale=1 / shape),
    "PiecewiseExponential": lambda rates, cuts: stats.expon(scale=1 / rates[0]),  # with equal rates
    "Bernoulli": stats.bernoulli,
    "Poisson": stats.poisson,
    "Binomial": stats.binom,
    "NegativeBinomial": lambda mean, size: stats.nbinom(size, size / (size + mean)),
    "DiscreteUniform": lambda low, high: stats.randint(low, high + 1),
    "Ordinal": ordinal,
    "Empirical": empirical,
}
CASES = [
    (name, arguments)
    for name, cases in {
        "Normal": [(3, 2)],
        "LogNormal": [(1, 0.7)],
        "Uniform": [(0, 5)],
        "Logistic": [(1, 2)],
        "StudentT": [(0.6, 0, 1), (1, 0, 1), (4.5, 2, 3), (3000, 0, 1)],
        "Gamma": [(0.05, 1), (0.3, 2), (1, 1), (4, 2), (900, 0.1)],
        "Beta": [(0.3, 0.6), (1, 1), (2, 5), (800, 3), (0.03, 2), (20000, 30000)],
        "Exponential": [(0.2,), (0.2, 3)],
        "Weibull": [(0.6, 2), (3, 10, 0.4)],
        "LogLogistic": [(2, 3), (0.8, 3, 2.5)],
        "Gompertz": [(0.1, 0.001), (2, 3, 0.5)],
        "PiecewiseExponential": [((0.3, 0.3, 0.3), (1, 4))],
        "Bernoulli": [(0.3,), (1e-9,)],
        "Poisson": [(1e-6,), (3,), (15.9,), (17,), (800,), (123456.7,)],
        "Binomial": [(1, 0.4), (20, 0.3), (50, 0.999), (1000, 0.5), (10**7, 0.9), (10**9, 1e-8)],
        "NegativeBinomial": [(3, 0.2), (20, 4), (800, 5000), (300, 2), (10**6, 1.5)],
        "DiscreteUniform": [(-2, 4)],
        "Ordinal": [(0.4, (-1, 0.5, 2))],
        "Empirical": [((5, 1, 2, 2, 9.5),), ((1, 2, 5), (3, 0, 4))],
    }.items()
    for arguments in cases
]
each_case = pytest.mark.parametrize(("name", "arguments"), CASES, ids=str)
LEVELS = np.concatenate([np.geomspace(1.1e-16, 0.011, 45), np.linspace(0.0213, 0.4987, 60)])


@pytest.fixture(autouse=True)
def quiet_edges():
    with np.errstate(all="ignore"):
        yield


def call(name, arguments, spell=repr, extra=""):
    written = [f"[{', '.join(map(spell, each))}]" if isinstance(each, tuple) else spell(each) for each in arguments]
    return f"{name}({', '.join(map('='.join, zip(DISTRIBUTIONS[name].ranges, written, strict=False)))}{extra})"


def assert_quantiles(name, theirs, x, p, q):
    """By their definition, in the nearer tail: SciPy's own quantiles of counts are not exact out there."""
    if DISTRIBUTIONS[name].has_atoms:
        below, above = (x - 1, x) if name != "Empirical" else (x - 1e-9, x)
    else:
        below, above = x - 3e-9 * np.abs(x) - 1e-300, x + 3e-9 * np.abs(x) + 1e-300
    slack = 1 + 1e-9
    summed = 4e-16 * (name in ("Ordinal", "Empirical"))  # SciPy's tails of these are differences
    from_below = (theirs.cdf(below) <= p * slack) & (p <= theirs.cdf(above) * slack)
    from_above = (theirs.sf(above) <= q * slack + summed) & (q <= theirs.sf(below) * slack + summed)
    wrong = ~np.where(p <= 0.5, from_below, from_above)
    assert not wrong.any(), (x[wrong], p[wrong], q[wrong])


def test_every_distribution_has_cases():
    assert {name for name, _ in CASES} == set(DISTRIBUTIONS) - set(BY_MOMENTS)


@each_case
def test_quantiles_in_both_tails(name, arguments):
    p, q = np.r_[LEVELS, 1 - LEVELS], np.r_[1 - LEVELS, LEVELS]
    x = np.asarray(DISTRIBUTIONS[name].quantile(ARRAYS, p, q, *arguments), float)
    assert_quantiles(name, SCIPY[name](*arguments), x, p, q)


@each_case
def test_cdf_survival_and_log_density(name, arguments):
    ours, theirs = DISTRIBUTIONS[name], SCIPY[name](*arguments)
    x = np.r_[ours.quantile(ARRAYS, LEVELS, 1 - LEVELS, *arguments), -3, -0.5, 0.5, 2.5, 1e3]
    x = np.r_[x, ours.quantile(ARRAYS, 1 - LEVELS, LEVELS, *arguments)]
    x = x[(x != 1) | (name != "Beta")]
    np.testing.assert_allclose(ours.cdf(ARRAYS, x, *arguments), theirs.cdf(x), rtol=1e-7, atol=1e-300)
    floor = 1e-15 if name in ("Uniform", "Ordinal", "Empirical") else 1e-300
    np.testing.assert_allclose(ours.survival(ARRAYS, x, *arguments), theirs.sf(x), rtol=1e-7, atol=floor)
    expected = np.log(theirs.pmf(x)) if ours.has_atoms else theirs.logpdf(x)
    found = ours.log_density(ARRAYS, x, *arguments)
    np.testing.assert_allclose(np.maximum(found, -700), np.maximum(expected, -700), rtol=1e-9, atol=1e-7)


@each_case
def test_the_engine_draws_the_quantile_of_its_noise(name, arguments):
    """With literal arguments, with arguments for each person, and truncated at both ends."""
    theirs = SCIPY[name](*arguments)
    u = pb.Model("x ~ Uniform(0, 1)").simulate(n=1500, seed=1).people.x.to_numpy()
    personal = (lambda each: f"{each!r} + 0*id") if name != "Empirical" or len(arguments) > 1 else repr
    for spell in (repr, personal):
        x = pb.Model(f"x ~ {call(name, arguments, spell)}").simulate(n=len(u), seed=1).people.x.to_numpy(float)
        assert_quantiles(name, theirs, x, u, 1 - u)
    lower, upper = (float(each) for each in theirs.ppf([0.6, 0.99]))
    text = f"x ~ {call(name, arguments, extra=f', lower={lower!r}, upper={upper!r}')}"
    x = pb.Model(text).simulate(n=len(u), seed=1).people.x.to_numpy(float)
    below = theirs.cdf(lower - 1e-6 * DISTRIBUTIONS[name].has_atoms)
    p = below + u * (theirs.cdf(upper) - below)
    assert lower <= x.min() <= x.max() <= upper
    assert_quantiles(name, theirs, x, p, 1 - p)


@pytest.mark.parametrize(
    ("text", "theirs"),
    [
        ("Normal(0, 1, lower=30)", stats.truncnorm(30, np.inf)),
        ("Normal(0, 1, lower=-21, upper=-20)", stats.truncnorm(-21, -20)),
        ("Exponential(2, lower=100)", stats.expon(100, 0.5)),
        ("Gamma(1, 1, lower=200)", stats.expon(200)),
        ("Weibull(2, 1, lower=8, upper=8.1)", stats.truncweibull_min(2, 8, 8.1)),
    ],
)
def test_truncation_far_out_in_a_tail(text, theirs):
    u, x = (pb.Model(f"x ~ {each}").simulate(n=500, seed=2).people.x for each in ("Uniform(0, 1)", text))
    np.testing.assert_allclose(x, theirs.ppf(u), rtol=1e-9)


@pytest.mark.parametrize(("mean", "lower"), [(1e-10, 1), (1e-200, 1), (1e-110, 2), (2, 40), (800, 1500)])
def test_a_count_truncated_far_above_its_mean(mean, lower):
    texts = "Uniform(0, 1)", f"Poisson({mean}, lower={lower})"
    u, x = (pb.Model(f"x ~ {each}").simulate(n=500, seed=2).people.x.to_numpy() for each in texts)
    q = (1 - u) * stats.poisson.sf(lower - 1, mean)
    assert_quantiles("Poisson", stats.poisson(mean), x, 1 - q, q)


@pytest.mark.parametrize(
    ("text", "bounds"),
    [
        ("Normal(id, 0.1*id*(id > 9)", "lower=0"),
        ("Normal(3, 0", "upper=3"),
        ("LogNormal(0, 0", "lower=1"),
        ("Uniform(0, id", "lower=0"),
        ("Uniform(7, 7", "lower=7, upper=8"),
        ("Exponential(id % 2", "upper=1/0"),
        ("Gompertz(id % 2 - 1, 1", "upper=1/0"),
        ("PiecewiseExponential([1, 0], [1]", "lower=-1/0, upper=1/0"),
    ],
)
def test_bounds_that_exclude_nothing_change_nothing(text, bounds):
    """Even where a value without spread lies on one, or a time never comes."""
    free, bounded = (pb.Model(f"x ~ {text}{end})").simulate(n=300, seed=2).people.x for end in ("", f", {bounds}"))
    np.testing.assert_allclose(bounded, free, rtol=1e-12)


def random_arguments(name, rng, size):
    def spread(low, high):
        return np.exp(rng.uniform(np.log(low), np.log(high), size))

    return {
        "Gamma": (spread(0.03, 1e5), 1.0),
        "StudentT": (spread(0.5, 1e6), 0.0, 1.0),
        "Beta": (spread(0.1, 1e4), spread(0.5, 1e4)),
        "Poisson": (spread(1e-3, 1e5),),
        "Binomial": (np.floor(spread(1, 1e6)), special.expit(rng.normal(0, 4, size))),
        "NegativeBinomial": (spread(1e-2, 1e5), spread(0.02, 1e4)),
    }[name]


@pytest.mark.parametrize("name", ["Gamma", "StudentT", "Beta", "Poisson", "Binomial", "NegativeBinomial"])
def test_fast_quantiles_over_their_whole_range_and_whatever_their_neighbours(name):
    rng, ours = np.random.default_rng(1), DISTRIBUTIONS[name]
    z = rng.normal(0, 2.5, 6000).clip(-8, 8)
    columns = np.broadcast_arrays(special.ndtr(z), special.ndtr(-z), *random_arguments(name, rng, len(z)))
    x = ours.quantile(ARRAYS, *columns)
    assert_quantiles(name, SCIPY[name](*columns[2:]), x, *columns[:2])
    order = rng.permutation(len(z))[:700]
    np.testing.assert_array_equal(ours.quantile(ARRAYS, *(each[order] for each in columns)), x[order])


@pytest.mark.parametrize(("mean", "size"), [(300, 2), (100, 1), (99, 1), (120, 4), (62, 0.5), (200, 200)])
def test_the_negative_binomial_kernel_finds_every_count_for_round_arguments(mean, size):
    """Which can make a denominator of its continued fraction exactly zero."""
    theirs, k = stats.nbinom(size, size / (size + mean)), np.arange(5000)
    k = k[(theirs.cdf(k - 1) > 1e-6) & (theirs.sf(k) > 1e-6)]
    for share in (1e-3, 1 - 1e-3):
        p, q = theirs.cdf(k) - share * theirs.pmf(k), theirs.sf(k) + share * theirs.pmf(k)
        np.testing.assert_array_equal(ARRAYS.negative_binomial_quantile(p, q, mean, size), k)


@pytest.mark.parametrize(("trials", "chance"), [(33, 0.5), (54, 0.3), (170, 0.9), (16100, 0.001), (10**8, 1.61e-7)])
def test_the_expansion_for_counts_is_right_on_both_sides_of_each_step(trials, chance):
    theirs, k = stats.binom(trials, chance), np.arange(200)
    k = k[(theirs.cdf(k) > 1e-5) & (theirs.sf(k) > 1e-5)]
    for nudge in np.geomspace(1e-4, 0.5, 60):  # in steps, across the expansion's bound on its error
        for shift, expected in ((-nudge * theirs.pmf(k), k), (nudge * theirs.pmf(k + 1), k + 1)):
            found = DISTRIBUTIONS["Binomial"].quantile(
                ARRAYS, theirs.cdf(k) + shift, theirs.sf(k) - shift, trials, chance
            )
            np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("text", ["Poisson(1e12)", "Binomial(1e12, 0.3)", "Gamma(1e12, 1)"])
def test_the_largest_means_are_normal(text):
    mean, variance = (3e11, 2.1e11) if "Binomial" in text else (1e12, 1e12)
    z, x = (pb.Model(f"x ~ {each}").simulate(n=8, seed=3).people.x for each in ("Normal(0, 1)", text))
    np.testing.assert_allclose(x, mean + z * np.sqrt(variance), rtol=0, atol=3)


@pytest.mark.parametrize("text", ["Gamma(k, 2)", "Beta(k, 2)", "StudentT(k, 0, 1)", "NegativeBinomial(9, k)"])
def test_a_draw_does_not_depend_on_whether_its_shape_is_shared(text):
    model = pb.Model(f"param k = 2.5\nx ~ {text}")
    shared, personal = (each.simulate(n=600, seed=4).people.x for each in (model, model.do("k = 0.01 where id < 9")))
    np.testing.assert_array_equal(shared[9:], personal[9:])


def test_a_piecewise_hazard_with_a_gap_and_an_end():
    text = "PiecewiseExponential([0.5, 0, 2, 0], [1, 3, 4], hazard_ratio=0.5)"
    u, x = (pb.Model(f"x ~ {each}").simulate(n=2000, seed=5).people.x for each in ("Uniform(0, 1)", text))
    hazard = -2 * np.log1p(-u)
    np.testing.assert_allclose(x, np.select([hazard < 0.5, hazard < 2.5], [2 * hazard, 2.75 + hazard / 2], np.inf))
    ours, arguments = DISTRIBUTIONS["PiecewiseExponential"], ((0.5, 0, 2, 0), (1, 3, 4), 0.5)
    np.testing.assert_allclose(
        ours.log_density(ARRAYS, np.array([0.5, 2, 3.5]), *arguments), [-0.125 - np.log(4), -np.inf, -0.75]
    )


@pytest.mark.parametrize(("shape", "never"), [(-0.5, np.exp(-2)), (0, 0)])
def test_a_falling_gompertz_hazard_spares_some_for_ever(shape, never):
    u, x = (pb.Model(f"x ~ {e}").simulate(n=2000, seed=6).people.x for e in ("Uniform(0, 1)", f"Gompertz({shape}, 1)"))
    assert (np.isinf(x) == (1 - u < never)).all()
    finite = np.isfinite(x)
    np.testing.assert_allclose(DISTRIBUTIONS["Gompertz"].cdf(ARRAYS, x[finite], shape, 1.0), u[finite])


@pytest.mark.parametrize(
    "text", ["Categorical(a=0.2, b=0, c=0.5, d=0.3)", "Softmax(a=900, b=-5, c=900.91629, d=900.405465)"]
)
def test_categories_have_their_probabilities(text):
    counts = pb.Model(f"x ~ {text}").simulate(n=50_000, seed=7).people.x.value_counts()
    assert counts["b"] == 0
    assert stats.chisquare(counts[["a", "c", "d"]], [10_000, 25_000, 15_000]).pvalue > FALSE_ALARM


@pytest.mark.parametrize(
    ("name", "weights"),
    [
        ("Categorical", [0.375, 0.1, 0, 0.525]),
        ("Categorical", [1 - 1e-5, 1e-5]),
        ("Categorical", [1]),
        ("Softmax", [0, -3, 2.5, -95, -800]),
        ("Softmax", [0] * 40),
    ],
    ids=str,
)
@pytest.mark.parametrize("ids", [np.arange(1, 200_000), np.arange(20_000) * 3], ids=["consecutive", "scattered"])
def test_constant_weights_give_the_race_that_varying_ones_do(name, weights, ids):
    """About one lane in 10,000 is too close for the kernel's bounds."""
    lines = [f"x ~ {name}({', '.join(f'l{k}={w!r}{end}' for k, w in enumerate(weights))})" for end in ("", " + 0*id")]
    fixed, varying = (pb.Model(each).simulate(population={"id": ids}, seed=8).people.x for each in lines)
    assert fixed.equals(varying)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Ordinal(0, cuts=[1, 0])", "rising order"),
        ("PiecewiseExponential([1, 2], [1, 2])", "one more"),
        ("Empirical([1, 2], weights=[1])", "as many"),
        ("Empirical([1, 2], weights=[0, 0])", "above zero"),
        ("Empirical([id, 2])", "rising order"),
        ("Weibull(1, 1, hazard_ratio=1 - id)", "hazard_ratio"),
        ("NegativeBinomial(3, 2 - id)", "size"),
        ("Beta(2 - id, 1)", "`a`"),
        ("Normal(0, 1, lower=2, upper=1)", "bounds"),
        ("Normal(0, 0, lower=1e-9)", "bounds"),
        ("Normal(0, 1, upper=missing if id == 3 else 1)", "`upper` of `Normal` must be a number, but it is missing"),
        ("Empirical([1, 2], weights=[1e308, 1e308])", "finite"),
    ],
)
def test_bad_arguments_are_refused_with_their_line(text, words):
    with pytest.raises(pb.ModelError, match=words) as error:
        pb.Model(f"# a comment\nx ~ {text}").simulate(n=5, seed=1)
    assert error.value.lines == (2,)
