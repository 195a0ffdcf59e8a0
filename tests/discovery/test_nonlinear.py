"""Columns that are not linear in each other: curves, changes of scale, and exact functions.

`STRICT` makes a chance edge need a chi-squared above 30, which has probability under 1e-6.
"""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import paribus as pb

STRICT = {"edge_penalty": 12}
SCALES = {
    "percentage": lambda z: 100 * expit(1.5 * z),
    "whole percentage": lambda z: np.round(100 * expit(z)),
    "explosive": lambda z: np.exp(12 * z) - 1,
    "falling": lambda z: -np.tanh(z),
    "cube root": np.cbrt,
    "rank": lambda z: (z.argsort().argsort() + 0.5) / len(z),
}
CURVES = {"U": np.square, "V": lambda x: 2 * np.abs(x), "wave": lambda x: 2 * np.sin(3 * x), "J": lambda x: x + x * x}


def noise(count, rows=3000):
    return np.random.default_rng(1).normal(size=(count, rows))


def joined(graph):
    return {"".join(sorted(edge)) for edge in (*graph.edges, *graph.undirected)}


@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize("changed", ["m", "mx", "mwxy"])
def test_a_monotone_change_of_scale_changes_no_edge(scale, changed):
    x, w, e, f = noise(4)
    m = (x + w + e) / 1.5
    columns = {"x": x, "w": w, "m": m, "y": m + f / 2}
    found = pb.learn({name: SCALES[scale](z) if name in changed else z for name, z in columns.items()}, **STRICT)
    assert found.edges == (("m", "y"), ("w", "m"), ("x", "m"))


@pytest.mark.parametrize("curve", CURVES)
@pytest.mark.parametrize("options", [{}, {"method": "tabu"}, {"bootstrap": 3}, {"starts": 2}])
def test_a_curved_cause_is_found_and_nothing_is_joined_across_it(curve, options):
    v, w, e, f, g = noise(5)
    x = (v + e) / 1.4
    y = CURVES[curve](x) + w + f
    found = pb.learn({"v": v, "w": w, "x": x, "y": y, "z": y + g}, seed=1, **STRICT, **options)
    assert (found.edges, found.undirected) == ((("w", "y"), ("x", "y"), ("y", "z")), (("v", "x"),))
    assert (found.strength.gain[found.strength.edge != ""] > 100).all()


@pytest.mark.parametrize("curve", CURVES)
@pytest.mark.parametrize("binary", ["", "a", "ab"])
def test_the_effects_of_a_curved_common_cause_are_not_joined(curve, binary):
    x, *errors = noise(3)
    effects = {name: CURVES[curve](x) + error for name, error in zip("ab", errors, strict=True)}
    found = pb.learn({"x": x} | {name: y > 1 if name in binary else y for name, y in effects.items()}, **STRICT)
    assert joined(found) == {"ax", "bx"}


def test_a_u_shape_is_reported_and_keeps_to_the_rules():
    x, e = noise(2)
    data = {"x": x, "y": x * x + e}
    found = pb.learn(data)
    assert (found.undirected, found.nonlinear) == ((("x", "y"),), (("x", "y"),))
    assert "`y against x`" in str(found)
    assert pb.learn(data, tiers=["x", "y"]).edges == (("x", "y"),)
    assert not joined(pb.learn(data, forbidden=["x -> y", "y -> x"]))
    assert not joined(pb.learn(data, score="bic", **STRICT))


@pytest.mark.parametrize("setting", ["x ~ Normal(0, 1)", "x = 2", "y ~ Normal(1, 1)"])
def test_an_experiment_directs_a_u_shape(setting):
    model = pb.Model(f"target ~ Categorical(none=0.6, {setting[0]}=0.4)\nx ~ Normal(0, 1)\ny ~ Normal(x*x, 1)")
    run = model.do(f'{setting} where target == "{setting[0]}"').simulate(n=3000, seed=1)
    assert pb.learn(run, "target", **STRICT).edges == (("x", "y"),)


TOTALS = {
    "sum": lambda a, b: a + b,
    "weighted": lambda a, b: 0.001 * (3 * a - b) + 7,
    "single precision": lambda a, b: (a + b).astype(np.float32).astype(float),
    "product": lambda a, b: a * b,
    "index": lambda a, b: a / b**2,
    "greater": np.maximum,
}


@pytest.mark.parametrize("total", TOTALS)
@pytest.mark.parametrize("method", ["exact", "order"])
def test_an_exact_function_does_not_join_its_independent_parts(total, method):
    a, b, e = noise(3)
    a, b = np.exp(a / 4), np.exp(b / 4)
    t = TOTALS[total](a, b)
    found = pb.learn({"a": a, "b": b, "t": t, "y": t + t.std() * e}, method=method, **STRICT)
    assert found.edges == (("a", "t"), ("b", "t"), ("t", "y"))


def test_sums_of_counts_and_of_categories():
    rng = np.random.default_rng(1)
    data = pd.DataFrame({"a": rng.poisson(20, 3000), "b": rng.poisson(9, 3000), "g": rng.integers(0, 2, 3000)})
    data["x"] = rng.normal(size=3000)
    found = pb.learn(data.assign(s=data.a + data.b, t=data.x / 3 + data.g), **STRICT)
    assert found.edges == (("a", "s"), ("b", "s"), ("g", "t"), ("x", "t"))


def test_groupings_of_a_category_are_not_joined_to_each_other_as_they_are_by_bde():
    rng = np.random.default_rng(1)
    region = rng.integers(0, 12, 5000)
    groups = {"a": region % 2, "b": region // 4, "c": region % 5}
    effects = {name.upper(): (group + (rng.random(5000) < 0.3)) % 5 for name, group in groups.items()}
    data = pd.DataFrame({"r": region, "y": (region + rng.integers(0, 3, 5000)) % 12} | groups | effects).astype(str)
    truth = {"ar", "br", "cr", "ry", "Aa", "Bb", "Cc"}
    assert pb.learn(data.assign(target=["y"] * 100 + [""] * 4900), "target").scoring == "BDq"
    assert joined(pb.learn(data)) == truth != joined(pb.learn(data, score="bde"))


def test_two_effects_that_stand_in_for_their_curved_cause_do_not_hide_it():
    x, e, f = noise(3, 600)
    assert joined(pb.learn({"x": x, "a": x * x + e / 2, "b": x * x + f / 2}, **STRICT)) == {"ax", "bx"}


def test_the_parts_of_two_sums_are_the_columns_that_are_independent():
    a, b = noise(2)
    assert joined(pb.learn({"a": a, "b": b, "s": a + 3 * b, "d": a - 3 * b}, **STRICT)) == {"as", "bs", "ad", "bd"}


def test_a_grand_total_is_the_effect_of_its_subtotals():
    a, b, c, d = noise(4)
    found = pb.learn({"a": a, "b": b, "c": c, "d": d, "s": a + b, "t": c + d, "z": a + b + c + d}, **STRICT)
    assert found.edges == (("a", "s"), ("b", "s"), ("c", "t"), ("d", "t"), ("s", "z"), ("t", "z"))
