"""What `docs/language.md` says of small cases, worked out by hand."""

import math

import pandas as pd
import pytest
from support import SIGMAS

import paribus as pb

PEOPLE = {"x": [1, 2, None], "house": [1, 1, 2], "sex": ["F", "M", "F"]}
GIVEN = "given x, house, sex\ncontacts home = Groups(by=house)\n"


def cells(column):
    return [None if pd.isna(each) else each for each in column]


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("-2**2 + 7 // 2 + -1 % 3 + id", [1, 2, 3]),
        ('0 < id < 2 or sex not in ("F", "M")', [False, True, False]),
        ("round(id + 0.5)", [0, 2, 2]),
        ("round(id / 3, 2)", [0, 0.33, 0.67]),
        ("id / id", [None, 1, 1]),
        ("maximum(x, 0, 1.5)", [1.5, 2, None]),
        ("x > 1 and id < 2", [False, True, False]),
        ("x > 1 or id == 2", [False, True, True]),
        ("x if id < 2 else 0", [1, 2, 0]),
        ("5 if x > 1 else 6", [6, 5, None]),
        ("id + sum(x)", [None, None, None]),
        ("id + sum(x, among=not is_missing(x)) + count(True, among=x > 0)", [5, 6, 7]),
        ("mean(id, over=home)", [1, 0, None]),
        ("max(id, over=home, default=9)", [1, 0, 9]),
        ("sum(id - self.id, over=home)", [1, -1, 0]),
        ("rank(-id, among=id > 0)", [math.inf, 2, 1]),
        ("rank(-id, per=home)", [2, 1, 1]),
        ("mean(id, per=home)", [0.5, 0.5, 2]),
    ],
)
def test_values(expression, expected):
    assert cells(pb.Model(f"{GIVEN}y = {expression}").simulate(population=PEOPLE).people.y) == expected


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ("x[t] = t + 5\ny[t] = x[t-2]", [None, 5, 5, 6, 7]),
        ("y[0] = 3", [3] * 5),
        ("x[t] = t + 5\ny[t] = total(x[t-2])", [0, 0, 5, 11, 18]),
        ("param dt = 0.5\ny[t] = total(1)", [1, 2, 3, 4, 5]),
        ("param dt = 0.5\ny[t] = first(t >= 3)", [None, None, None, 1.5, 1.5]),
        ("param dt = 0.5\nx[t] = t >= 3\ny[t] = duration(x[t])", [0, 0.5, 1, 0, 0.5]),
        ('y[0] = "A"\ny: A -> B after 0\ny: B -> C after 1.6', [*"ABCCC"]),
        ('param dt = 0.5\ny[0] = "A"\ny: A -> B after 1.5', [*"AAABB"]),
        ('y[0] = "A"\ny: A -> B after 1\ny: A -> C at rate 1e9\ny: A -> D with probability 1', [*"ADDDD"]),
        ('y[0] = "A"\ny: A -> B with probability 1\ny: A -> C when True\ny: C -> D when True', [*"ACDDD"]),
        ('y[0] = "A"\ny: A -> B after 3\ndo y[t] = "A" where t < 3', [*"AAABB"]),
        ("y[0] = 0\ny[t] = y[t-1]\ndo y[t] = y[t] + 1", [1, 2, 3, 4, 5]),
        ("y[0] = 0\ny[t] = 9\ndo y[t] = y[t-1] + 1", [0, 1, 2, 3, 4]),
        ("param p = 1\ny[t] = p\ndo p = 2 where t >= 3\ndo[2] p = p * 10", [10, 10, 10, 20, 20]),
    ],
)
def test_time(lines, expected):
    assert cells(pb.Model(lines).simulate(n=1, steps=4, record="y", seed=1).panel.y) == expected


@pytest.mark.parametrize(
    "lines",
    [
        "y ~ Normal(x, 1)",
        "y ~ Normal(?, 1)",
        "y ~ Categorical(a=0.5, b=0.4)",
        'y = sex == "f"',
        'do sex = "X"',
        "do n = 5",
        "y = 1 where x > 0",
        "a[t] = t\nb[t] = a[t-1]\nc[t] = b[t-1]",
        's[0] = "A"\ns: A -> B with probability 0.6\ns: A -> C with probability 0.6',
        "a[t] = t\nb[t] = a[t-10001]",
        "y = " + "(" * 101 + "1" + ")" * 101,
    ],
)
def test_errors(lines):
    with pytest.raises(pb.ModelError):
        pb.Model(GIVEN + lines).simulate(population=PEOPLE, steps=2)


def test_a_rate_is_for_each_unit_of_time():
    model = pb.Model('param dt = 0.5\ns[0] = "A"\ns: A -> B at rate 0.4\noutcome left = s[t] == "B"')
    share, truth = model.simulate(n=10_000, steps=4, seed=1).outcomes.left[0], 1 - math.exp(-0.8)
    assert abs(share - truth) < SIGMAS * math.sqrt(truth * (1 - truth) / 10_000)
