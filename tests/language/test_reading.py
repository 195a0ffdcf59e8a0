"""Text to a model and back: precedence, keywords as names, pasted text, printing and pickling."""

import math
import pickle
import random
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import paribus as pb
from paribus.language import parse
from paribus.language.written import EquationLine


def meaning(text):
    return [replace(line, span=None, name_span=None) for line in parse(text)]


def arithmetic(rng, depth):
    """Mostly without brackets, so that precedence decides."""
    if not depth:
        return rng.choice(["a", "b", "c", "2", "3", "0.5"])
    left, right = arithmetic(rng, depth - 1), arithmetic(rng, rng.randrange(depth))
    sign = rng.choice(["+", "-", "*", "/", "//", "%", "**", "+", "-", "*"])
    return rng.choice([f"{left} {sign} {right}"] * 4 + [f"-{left}", f"({left}) {sign} -{right}"])


def logic(rng, depth):
    if not depth:
        signs = rng.choices(["<", "<=", ">", ">=", "==", "!="], k=rng.choice([1, 1, 2]))
        chained = arithmetic(rng, 1) + "".join(f" {sign} {arithmetic(rng, 0)}" for sign in signs)
        return rng.choice([chained, chained, "a + 1 in (2, 3)", "b not in (2,)"])
    a, b, c = (logic(rng, rng.randrange(depth)) for _ in range(3))
    return rng.choice([f"{a} and {b}", f"{a} or {b}", f"not {a}", f"{a} if ({b}) else {c}"])


def test_expressions_have_the_value_that_python_gives_them():
    rng, people = random.Random(1), [{"a": 1.0, "b": 2.0, "c": -4.0}, {"a": -0.5, "b": 8.0, "c": 2.0}]
    expected = {}
    while len(expected) < 300:
        text = rng.choice([arithmetic, logic])(rng, 3)
        if text.count("**") > 1 or ("**" in text and any(sign in text for sign in ("%", "//", "<", ">", "="))):
            continue  # a power may be inexact in its last bit, and these would magnify that
        try:
            expected[text] = [float(eval(text, dict(row))) for row in people]
        except (ArithmeticError, TypeError):
            continue
    model = pb.Model("given a, b, c\n" + "\n".join(f"y{i} = 0*a + ({text})" for i, text in enumerate(expected)))
    found = model.simulate(population=pd.DataFrame(people)).people
    for i, (text, values) in enumerate(expected.items()):
        assert found[f"y{i}"].tolist() == pytest.approx(values, rel=1e-12, abs=1e-12), text


@pytest.mark.parametrize(
    ("text", "value"),
    [
        *[("2**3**2", 512), ("-2**2", -4), ("2**-1", 0.5), ("2^3^2", 512), ("-2^2", -4), ("6 ^ 3", 216)],
        *[("True + True", 2), ("1_000 + .5 + 1. + 1e-1", 1001.6), ("pi", math.pi), ("n + steps + dt", 3)],
        *[("exp(1)", math.e), ("log(8)", math.log(8)), ("sqrt(9)", 3), ("abs(-2)", 2), ("floor(-1.5)", -2)],
        *[("ceil(-1.5)", -1), ("round(2.5)", 2), ("round(1234, -2)", 1200), ("sin(pi/6)", 0.5), ("cos(pi)", -1)],
        *[("expit(log(3))", 0.75), ("logit(0.75)", math.log(3)), ("normal_cdf(1.959963984540054)", 0.975)],
        *[("clip(5, 0, 2)", 2), ("minimum(3, 1, 2)", 1), ("maximum(3, 1, 4)", 4)],
    ],
)
def test_known_values(text, value):
    assert pb.Model(f"outcome y = {text}").simulate(n=2, steps=0).outcomes.y[0] == pytest.approx(value, rel=1e-12)


KEYWORDS = "param given contacts outcome latent selected do where when after with at rate probability duration count"


@pytest.mark.parametrize("word", [*KEYWORDS.split(), "exp", "Normal", "per", "lambda", "\u03b2", "R\u2080", "\u00e2ge"])
def test_a_keyword_or_a_function_is_a_legal_name(word):
    model = pb.Model(f"{word} = id + 1\ns[0] = '{word}'\ns: {word} -> B after {word}\noutcome y = first(s[t] == 'B')")
    changed = model.do(f"{word} = {word} + 1 where {word} > 1")
    assert pb.Model(str(changed)).simulate(n=2, steps=3).people.y.tolist() == [1, 3]
    (line,) = parse(f"{word}[t] = {word}[t-1]")
    assert (type(line), line.name, line.step) == (EquationLine, word, "t")


@pytest.mark.parametrize(
    "word", ["t", "id", "n", "steps", "dt", "pi", "missing", "self", "edge", "population", "replicate"]
)
def test_reserved_names(word):
    with pytest.raises(pb.ModelError, match="reserved"):
        pb.Model(f"{word} = 1")


@pytest.mark.parametrize(
    ("pasted", "typed"),
    [
        ("y = s == \u201cI\u201d or s == \u2018R\u2019", 'y = s == "I" or s == "R"'),
        ("y = s == \u201eI\u201c or s == \u201dR\u201d", 'y = s == "I" or s == "R"'),
        ("y[t] = \u22122 \u00d7 x[t\u20131] \u00f7 a\u00b7b", "y[t] = -2 * x[t-1] / a*b"),
        ("y = x1\u20132 + 1e\u22123", "y = x1-2 + 1e-3"),
        ("y = 1 \u2264 x \u2260 3 \u2265 z", "y = 1 <= x != 3 >= z"),
        ("y \u223c Normal(-x^2, 1)", "y ~ Normal(-x**2, 1)"),
        ("s: S \u2192 I at\u00a0rate\u202f0.1", "s: S -> I at rate 0.1"),
        ("\ufeffy\u200b = e\ufb03cacy * \U0001d6fd * a\u0302ge", "y = efficacy * \u03b2 * \u00e2ge"),
        ("y <- TRUE\nparam z<-FALSE\nx[t] <- -1 # a <- b", "y = True\nparam z = False\nx[t] = -1"),
        ("a = 1 # one\rb = 2 # two\u2028c = 3 # three\vd = 4\r\n", "a = 1\nb = 2\nc = 3\nd = 4"),
        ("  y = (1 + # it\u2019s \u201csplit\n\n\t2,)", "y = (1 + 2,)"),
    ],
)
def test_pasted_text_means_what_typed_text_does(pasted, typed):
    assert meaning(pasted) == meaning(typed)


def test_a_level_is_never_respelt():
    levels = ["18\u201324", "x^2 <- #", "don\u2019t know", "\u226565"]
    model = pb.Model(f"y ~ Categorical({{{', '.join(f'{level!r}: 0.25' for level in levels)}}})")
    assert list(model.simulate(n=1).people.y.cat.categories) == levels


@pytest.mark.parametrize("text", ["y = count(\nx<-1)", "y = x<-1", "y \u223c Bernoulli(1) if x<-1 else 0", "y <- x<-1"])
def test_an_arrow_inside_an_expression_is_never_guessed_at(text):
    with pytest.raises(pb.ModelError, match="two ways"):
        pb.Model(f"x = 1\n{text}")


def test_a_model_prints_as_text_that_gives_the_same_world():
    model = pb.Model("dose <- id^2 # no line end").do("dose = (dose + # a comment\n 1) where id \u2265 1")
    model = (model + "given age\ny = dose * age").do("dose = dose * 2\nage = 10")
    copies = [pb.Model(str(model)), pb.Model(model.equations()), pickle.loads(pickle.dumps(model))]
    for each in [model, *copies, eval(repr(model), {"Model": pb.Model})]:
        assert each.simulate(population={"age": [1, 2, 3]}).people.y.tolist() == [0, 40, 100]


def test_the_order_of_lines_never_matters():
    lines = [line for line in str(pb.example("vaccine")).splitlines() if line]
    forward, backward = (pb.Model("\n".join(each)).simulate(n=300, steps=9, seed=1) for each in (lines, lines[::-1]))
    pd.testing.assert_frame_equal(forward.people, backward.people, check_like=True, check_categorical=False)


def test_a_python_function_gets_whole_columns_once_for_each_replicate_and_step():
    calls = []

    def running(x):
        calls.append(x.tolist())
        return np.cumsum(x)

    model = pb.Model("y[t] = running(id + t + 10*replicate)", {"running": running})
    assert model.simulate(n=3, steps=1, replicates=2, people=True).people.y.tolist() == [1, 3, 6, 11, 23, 36]
    assert sorted(calls) == [[0, 1, 2], [1, 2, 3], [10, 11, 12], [11, 12, 13]]


def test_functions_stay_with_a_model():
    model = pb.Model("x = id\ny = hypot(x, 4)", {"hypot": np.hypot}).do("x = 3")
    assert pickle.loads(pickle.dumps(model)).simulate(n=2).people.y.tolist() == [5, 5]
