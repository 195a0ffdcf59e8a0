"""`Empirical` with its values in a caller's table."""

import numpy as np
import pandas as pd
import pytest

import paribus as pb

GIVEN = "given v[row], w[row], other[row], wide[a, b]\n"
SPARE = {"v": [3, 1, 2], "w": [1, 1, 2], "other": [10, 20, 30], "wide": [[1]]}


def drawn(line, inputs=None, **options):
    model = pb.Model(f"{GIVEN}x ~ {line}")
    return model.simulate(n=3000, seed=1, inputs=SPARE | (inputs or {}), **options).people.x.to_numpy()


@pytest.mark.parametrize("size", [1, 2, 40, 5000])
@pytest.mark.parametrize("bounds", [(-np.inf, np.inf), (0.5, 30)])
def test_a_draw_is_the_weighted_quantile_of_its_noise(size, bounds):
    rng = np.random.default_rng(size)
    values = np.r_[1, np.round(rng.standard_cauchy(size - 1) ** 3, 2)]
    weights = np.r_[1, rng.lognormal(0, 3, size - 1) * (rng.random(size - 1) < 0.9)]
    limits = f", lower={bounds[0]}, upper={bounds[1]}" * (bounds[0] > -np.inf)
    u, kept = drawn("Uniform(0, 1)"), (bounds[0] <= values) & (values <= bounds[1])
    for text, masses in (("", np.ones(size)), (", weights=w", weights)):
        expected = np.quantile(values[kept], u, weights=masses[kept], method="inverted_cdf")
        np.testing.assert_array_equal(drawn(f"Empirical(v{text}{limits})", {"v": values, "w": weights}), expected)


def test_weights_go_by_key_and_the_draws_are_those_of_a_list():
    inputs = {"v": {"ann": 5, "bo": -1e308, "cy": 1e308}, "w": {"cy": 3, "ann": 1, "bo": 2}}
    expected = drawn("Empirical([5, -1e308, 1e308], weights=[1, 2, 3])")
    np.testing.assert_array_equal(drawn("Empirical(v, weights=w)", inputs), expected)


def test_it_serves_as_a_dwell_time_in_a_copied_run():
    text = 's[0] = "ill"\ns: ill -> well after Empirical({})'
    runs = [
        pb.Model(GIVEN + text.format(each)).start(n=200, steps=4, seed=1, inputs=SPARE).advance(1).copy(5).finish()
        for each in ("v", "[1, 2, 3]")
    ]
    assert runs[0].series.equals(runs[1].series)


def test_a_counterfactual_keeps_each_rank_in_another_sample():
    model = pb.Model(f"{GIVEN}x ~ Empirical(v)")
    observed = pd.DataFrame({"x": [2, 3, 1]})
    found = pb.counterfactual(model, observed, "x ~ Empirical(other)", draws=1, seed=1, inputs=SPARE)
    assert list(found.x) == [20, 30, 10]


@pytest.mark.parametrize(
    ("inputs", "words"),
    [
        ({"v": [1, None, 2]}, "`v` has no finite value for row = 1"),
        ({"v": pd.Series([], dtype=float)}, "no values"),
        ({"w": [1, 1]}, "`w` has no weight of zero or more for row = 2"),
        ({"w": [1, -1, 1]}, "row = 1"),
        ({"w": [0, 0, 0]}, "is zero"),
    ],
)
def test_a_bad_table_is_refused(inputs, words):
    with pytest.raises(pb.DataError, match=words):
        drawn("Empirical(v, weights=w)", inputs)


@pytest.mark.parametrize("line", ["Empirical(wide)", "Empirical(id)", "Empirical(v, weights=[1, 1, 2])"])
def test_only_tables_with_one_key_will_do(line):
    with pytest.raises(pb.ModelError, match="one key"):
        pb.Model(f"{GIVEN}x ~ {line}")
