"""Numbers that differ only by rounding are equal, and no others are. The truth is exact arithmetic on fractions."""

import math
import operator
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

import paribus as pb

COMPARISONS = {"<": operator.lt, "<=": operator.le, "==": operator.eq, "!=": operator.ne, ">=": operator.ge}
COMPARISONS[">"] = operator.gt


def series(text, dt, steps, **options):
    return pb.Model(f"param dt = {dt}\nparam steps = {steps}\n{text}").simulate(n=2, seed=1, **options).series


def value(expression):
    """Whether written as numbers, which are folded, or read from people, which the kernels compute."""
    model = pb.Model(f"a = {expression.format(one='1')}\nb = {expression.format(one='(id*0 + 1)')}")
    people = model.simulate(n=2, seed=1).people
    assert people.a[0] == people.b[0]
    return people.a[0]


@pytest.mark.parametrize(("dt", "steps"), [("1/10", 300), ("3/10", 100), ("1/12", 400), ("1/52", 900), ("1/365", 9000)])
def test_times_and_ages_behave_as_exact_fractions_do(dt, steps):
    step, middle = Fraction(dt), steps // 3
    clocks = {  # each with its exact value at step t
        "t*dt": lambda t: t * step,
        "age[t]": lambda t: 64 + t * step,
        "left[t]": lambda t: (middle - t) * step,
        "unborn[t]": lambda t: (t - 9) * step,
        "(age[t] - 65)": lambda t: t * step - 1,
        f"(t*dt - {middle * step})": lambda t: (t - middle) * step,
        "(age[t] % 1)": lambda t: t * step % 1,
    }
    lines = ["age[0] = 64", "age[t] = age[t-1] + dt", f"left[0] = {middle * step}", "left[t] = left[t-1] - dt"]
    lines += [f"unborn[0] = {-9 * step}", "unborn[t] = unborn[t-1] + dt"]
    cases = {}
    for clock, exact in clocks.items():
        bound = exact(9 if "unborn" in clock else middle)
        for symbol, holds in COMPARISONS.items():
            cases[f"{clock} {symbol} {bound}"] = exact, lambda x, holds=holds, bound=bound: holds(x, bound)
            cases[f"{bound} {symbol} {clock}"] = exact, lambda x, holds=holds, bound=bound: holds(bound, x)
    for clock in ("t*dt", "age[t]"):
        for text, function in {
            "floor({})": math.floor,
            "ceil({})": math.ceil,
            "round({})": round,
            "floor({} / 5)": lambda x: x // 5,
            "ceil({} / 0.5)": lambda x: math.ceil(2 * x),
            "{} // 0.25": lambda x: x // Fraction(1, 4),
            "{} % 1 == 0": lambda x: x % 1 == 0,
            "{} % 0.6 == 0": lambda x: x % Fraction(3, 5) == 0,
        }.items():
            cases[text.format(clock)] = clocks[clock], function
    found = series("\n".join([*lines, *(f"c{i}[t] = {text}" for i, text in enumerate(cases))]), dt, steps)
    looked_at = sorted({*range(0, steps, max(steps // 150, 1)), *range(0, steps, step.denominator), 8, 9, 10})
    looked_at += [middle - 1, middle, middle + 1]
    for i, (text, (exact, function)) in enumerate(cases.items()):
        assert found[f"c{i}"][looked_at].tolist() == [function(exact(t)) for t in looked_at], text


def test_a_duration_reaches_a_multiple_of_the_step():
    found = series('s[0] = "a"\ns: a -> b when duration(s[t-1]) >= 0.9', "0.3", 6)
    assert found.s_b.tolist() == [0, 0, 0, 0, 2, 2, 2]


@pytest.mark.parametrize("keys", [[0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7], range(8)], ids=["tenths", "whole"])
def test_a_key_that_is_off_by_rounding_finds_its_row(keys):
    text = f"given rate[time]\nx[t] = rate[t*dt * {10 * keys[1]:g}]"
    assert series(text, 0.1, 7, inputs={"rate": dict(zip(keys, range(8), strict=True))}).x.tolist() == [*range(8)]
    with pytest.raises(pb.ModelError, match="has no row"):
        series(text, 0.1 + 1e-9, 7, inputs={"rate": dict.fromkeys(keys, 1)})


@pytest.mark.parametrize(
    "claim",
    [
        "{one}*1e15 + 1 > 1e15",
        "{one}*4503599627370495 != 4503599627370496",
        "{one}*1e11 + 0.01 > 1e11",
        "({one}*1e15 + 1) - 1e15 == 1",
        "floor({one}*123456999999 / 1e6) == 123456",
        "ceil({one}*123456000001 / 1e6) == 123457",
        "{one}*999999999999999 // 1e9 == 999999",
        "{one}*999999999999999 % 1e9 == 999999999",
        "floor({one}*1e13 - 0.5) == 1e13 - 1",
        "{one}*1e-300 > 0",
        "{one}*1e-20 < 2e-20",
        "ceil({one}*1e-20) == 1",
        "1 - exp(-{one}*1e-14) > 0",
        "{one} + 1e-10 > 1",
        "{one}/0 == 1/0",
        "{one}/0 >= 1e308",
        "is_missing({one}*missing == 0.5)",
    ],
)
def test_distinct_numbers_stay_distinct(claim):
    assert value(claim)


def test_a_default_divides_as_an_equation_does():
    model = pb.Model("param whole = 0.3 // 0.1\nparam rest = 0.3 % 0.1")
    assert model.system.defaults == {"whole": value("{one}*0.3 // 0.1"), "rest": 0} == {"whole": 3, "rest": 0}


ROUNDED = "param below = 1 - 0.9 - 0.1\nparam above = 0.1 + 0.2 + 0.3 + 0.3 + 0.1 + 2e-16\nparam many = 0.57*100\n"


@pytest.mark.parametrize(
    ("draw", "expected"),
    [
        ("Bernoulli(1 - 0.9 - 0.1)", 0),
        ("Bernoulli(below)", 0),
        ("Bernoulli(above)", 1),
        ("Poisson(below)", 0),
        ("NegativeBinomial(below, 2)", 0),
        ("Normal(3, below)", 3),
        ("Binomial(0.57*100, 1)", 57),
        ("Binomial(many, above)", 57),
        ("Binomial(many, below)", 0),
        ("Binomial(below, 0.5)", 0),
        ("DiscreteUniform(many, 57)", 57),
        ("Poisson(50, lower=0.07*100 + 50, upper=many)", 57),
        ("Categorical({0: above, 1: below})", 0),
        ("Empirical([1, 2], weights=[below, 1])", 2),
    ],
)
def test_an_argument_may_be_off_by_rounding(draw, expected):
    model = pb.Model(f"{ROUNDED}x ~ {draw}")
    assert (model.simulate(n=100, seed=1).people.x == expected).all()


@pytest.mark.parametrize("draw", ["Bernoulli(-1e-9)", "Bernoulli(1 + 1e-9)", "Binomial(57.000001, 1)", "Gamma(0, 1)"])
def test_an_argument_may_not_be_off_by_more(draw):
    with pytest.raises(pb.ModelError, match="must be"):
        pb.Model(f"x ~ {draw}").simulate(n=1)


@pytest.mark.parametrize("factor", ["", " * (t > 0)", " * (t + id > 0)"], ids=["constant", "common", "personal"])
@pytest.mark.parametrize(
    ("trigger", "moved"),
    [
        ("with probability below{}", 0),
        ("with probability above{}", 9),
        ("with probability 1 - below**(2{})", 9),
        ("at rate below{}", 0),
        ("after below{}", 9),
    ],
)
def test_a_transition_may_be_off_by_rounding(trigger, moved, factor):
    model = pb.Model(f'{ROUNDED}s[0] = "a"\ns: a -> b {trigger.format(factor)}')
    assert model.simulate(n=9, steps=1, seed=1).series.s_b[1] == moved


def test_sizes_may_be_off_by_rounding():
    model = pb.Model("""
        param n = 1.14*100
        param steps = 0.3/0.1
        contacts team = Groups(size=0.57*100)
        contacts ring = SmallWorld(degree=0.6/0.1, rewire=1 - 0.9 - 0.1)
        contacts near = Nearby(0.1*id, 0, radius=0.1)
        mates[t] = count(True, over=team)
        friends = count(True, over=ring)
        neighbours = count(True, over=near)
        chosen = rank(id) <= 0.57*100
    """)
    run = model.simulate(seed=1)
    assert (len(run.people), len(run.series), run.people.chosen.sum()) == (114, 4, 57)
    assert (set(run.people.mates), set(run.people.friends), set(run.people.neighbours[1:-1])) == ({56}, {6}, {2})


def test_a_fit_and_a_counterfactual_compare_as_the_engine_does():
    data = pd.DataFrame({"x": np.tile([0.1 * 3, 0.2], 50), "y": np.tile([5.0, 1, 7, 3], 25)})
    fitted = pb.fit(pb.Model("given x\ny ~ Normal(?*(x == 0.3) + ?*(x < 0.3), ?)"), data)
    assert fitted.to_frame().estimate[:2].tolist() == pytest.approx([6, 2])
    model = pb.Model("x ~ Normal(0, 1)\nz ~ Bernoulli(0.5)\ny ~ Normal(4*z*(x <= 0.3), 1)")
    found = pb.counterfactual(model, data.assign(z=1), "z = 0", draws=1, seed=1)
    assert found.y.tolist() == pytest.approx((data.y - 4).tolist())
